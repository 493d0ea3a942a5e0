//! The answer of `quick` on a bucket, and its table.

use std::collections::BTreeSet;

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::Stats;
use iogauge_core::stats::mean;
use iogauge_core::text::listed;
use iogauge_core::units::{show_bytes, show_ns, show_number, show_throughput};
use iogauge_core::workload::{FileTree, Stream};

use super::few_samples::FewSamplesFootnote;
use crate::formatting::{optional_text, rate_interval_text};
use crate::page::Page;

// These are the names of the tests that `quick` runs on a bucket.
const LARGE_READS: &str = "large-reads";
const LARGE_WRITES: &str = "large-writes";
const SMALL_READS: &str = "small-reads";
const SMALL_WRITES: &str = "small-writes";
const SINGLE_READS: &str = "single-reads";
const LISTING: &str = "listing";

pub fn is_on_bucket(runs: &[Run]) -> bool {
    runs.iter().any(|run| run.name == LARGE_READS)
}

/// Each test has one kind of operation. The total would leave a listing out.
fn only_kind(run: &Run) -> Option<&Stats> {
    run.ops.kinds().map(|(_, stats)| stats).find(|stats| stats.ops > 0)
}

/// `runs` are those that were measured, and must not be empty.
pub fn conclusion(runs: &[&Run]) -> String {
    let mean_of = |test_name: &str, figure: fn(&Stats) -> Option<f64>| {
        let test_runs = runs.iter().filter(|run| run.name == test_name);
        let values: Vec<f64> = test_runs.filter_map(|run| figure(only_kind(run)?)).collect();
        (!values.is_empty()).then(|| mean(&values))
    };
    let throughput = |name| mean_of(name, |stats| stats.bytes_per_s).map(show_throughput);
    let rate = |name| mean_of(name, |stats| stats.iops).map(show_number);

    let mut clauses = Vec::new();
    if let Some(reads) = throughput(LARGE_READS) {
        let writes =
            optional_text(throughput(LARGE_WRITES), |rate| format!(" and writes them at {rate}"));
        clauses.push(format!("reads large objects at {reads}{writes}"));
    }
    if let Some(reads) = rate(SMALL_READS) {
        let writes = optional_text(rate(SMALL_WRITES), |writes| format!(" or writes {writes}"));
        clauses.push(format!("reads {reads}{writes} small objects a second"));
    }
    if let Some(time_ns) = mean_of(SINGLE_READS, |stats| stats.first_byte_ns.as_ref()?.mean) {
        clauses.push(format!("starts to answer a read after {}", show_ns(time_ns)));
    }
    if let Some(time_ns) = mean_of(LISTING, |stats| stats.latency_ns.mean) {
        clauses.push(format!("lists 100 objects in {}", show_ns(time_ns)));
    }
    // On a slow link, a test of large objects can end before any of them has arrived.
    let empty_runs = runs.iter().filter(|run| only_kind(run).is_none());
    let empty_tests: BTreeSet<&str> = empty_runs.map(|run| run.name.as_str()).collect();
    if !empty_tests.is_empty() {
        let names = listed(&Vec::from_iter(empty_tests));
        clauses.push(format!("was too slow for this budget to finish any request in {names}"));
    }
    format!("This bucket {}.", listed(&clauses))
}

pub fn write_table(page: &mut Page, runs: &[Run]) {
    let mut footnote = FewSamplesFootnote::default();
    let mut rows = Vec::new();
    for run in runs {
        let stream = run.test.streams().first();
        let stats = only_kind(run).unwrap_or(&run.ops.total);
        let latency = &stats.latency_ns;
        rows.push(vec![
            run.name.clone(),
            optional_text(stream.and_then(Stream::tree).map(FileTree::mean_file_bytes), show_bytes),
            optional_text(stream, |stream| (stream.depth * stream.workers).to_string()),
            optional_text(stats.iops, show_number),
            rate_interval_text(run.ops.total.iops, run.iops_ci95),
            optional_text(stats.bytes_per_s.filter(|_| stats.bytes > 0), show_throughput),
            optional_text(stats.first_byte_ns.as_ref().and_then(|times| times.mean), show_ns),
            optional_text(latency.mean, show_ns),
            footnote.percentile_cell(latency.p99.map(|ns| ns as f64), latency.supports(99.0)),
        ]);
    }
    let header =
        ["", "Size", "At once", "Per second", "95%", "Throughput", "First byte", "Mean", "p99"];
    page.table(&header, &rows, 1);
    footnote.write(page);
}
