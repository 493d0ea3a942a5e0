//! The page of `quick` on a bucket.

use std::collections::BTreeSet;

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::Stats;
use iogauge_core::stats::mean;
use iogauge_core::text::{listed, shell_word};
use iogauge_core::units::{grouped, show_bytes};
use iogauge_core::workload::FileTree;

use super::few_samples::FewSamplesFootnote;
use super::quick::main_figures::{estimate_of, headline, large_figure};
use crate::charts::bars::{Bar, BarChart};
use crate::charts::plotly::Chart;
use crate::formatting::{Estimate, Quantity, optional_text};
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Section, Tone};
use crate::summary::run_summary;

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

/// On a slow link, a test of large objects can end before any of them has arrived.
fn empty_tests_clause(runs: &[&Run]) -> Option<String> {
    let empty_runs = runs.iter().filter(|run| only_kind(run).is_none());
    let names = Vec::from_iter(BTreeSet::from_iter(empty_runs.map(|run| run.name.as_str())));
    names.first()?;
    Some(format!("was too slow for this budget to finish any request in {}", listed(&names)))
}

/// Returns `None` if no large read was measured.
fn answer(runs: &[&Run]) -> Option<Answer> {
    if let Some(clause) = empty_tests_clause(runs) {
        return Some(Answer::new(Tone::Warning, &format!("This bucket {clause}")));
    }
    let large_reads = headline(estimate_of(runs, LARGE_READS, Quantity::Throughput)?);
    let time = estimate_of(runs, SINGLE_READS, Quantity::Latency);
    let small_read = optional_text(time.filter(|time| !time.is_very_uncertain()), |time| {
        format!(", and a small one in {}", headline(time))
    });
    let claim = format!("This bucket reads large objects at {large_reads}{small_read}");
    Some(Answer::new(Tone::Plain, &claim))
}

/// Returns `None` if no large read was measured.
pub fn page(outcome: &Outcome, runs: &[&Run], detail: DetailLevel) -> Option<Page> {
    let mut page = Page::new(detail, answer(runs)?);
    let large_reads = estimate_of(runs, LARGE_READS, Quantity::Throughput);
    if empty_tests_clause(runs).is_some() || large_reads.is_some_and(Estimate::is_very_uncertain) {
        page.next_step("For surer figures, allow more time, as with `--budget 5m`.");
    }
    for (test, quantity, writing_test) in [
        (LARGE_READS, Quantity::Throughput, Some(LARGE_WRITES)),
        (SMALL_READS, Quantity::Iops, Some(SMALL_WRITES)),
        (SINGLE_READS, Quantity::Latency, None),
    ] {
        let Some(run) = runs.iter().find(|run| run.name == test) else { continue };
        page.add_figures(large_figure(runs, &row_name(run), test, quantity, writing_test));
    }
    let listing = runs.iter().find(|run| run.name == LISTING);
    if let Some(time_ns) = listing.and_then(|run| only_kind(run)?.latency_ns.mean) {
        let time = Estimate::rough_text(Quantity::Latency, time_ns);
        page.add_figure(Figure::new("A listing of 100 objects", &time));
    }
    page.set_chart(Some(throughput_chart(runs)));
    write_table(page.evidence(FIGURES_TITLE), runs);
    let target = outcome.environment.targets.first().map_or("s3://BUCKET/PREFIX", |it| &it.path);
    page.next_step(&format!(
        "To get a yes or a no, run your application's load with what it needs, as in `iogauge run \
         {} --tree read:90,write:10 --file-size 64KiB --rate 500 --slo \"p99<100ms\"` with your \
         other flags for the bucket.",
        shell_word(target)
    ));
    Some(page)
}

/// `runs` are those that were measured, and must not be empty.
pub fn conclusion(runs: &[&Run]) -> String {
    let figure = |test, quantity| estimate_of(runs, test, quantity).map(headline);
    let large_writes = optional_text(figure(LARGE_WRITES, Quantity::Throughput), |rate| {
        format!(" and writes them at {rate}")
    });
    let mut clauses = Vec::new();
    if let Some(large_reads) = figure(LARGE_READS, Quantity::Throughput) {
        clauses.push(format!("reads large objects at {large_reads}{large_writes}"));
    }
    if let Some(reads) = figure(SMALL_READS, Quantity::Iops) {
        let writes = optional_text(figure(SMALL_WRITES, Quantity::Iops), |writes| {
            format!(" or writes {writes}")
        });
        clauses.push(format!("reads {reads}{writes} small objects a second"));
    }
    let mean_time = |test_name: &str, time_ns: fn(&Stats) -> Option<f64>| {
        let test_runs = runs.iter().filter(|run| run.name == test_name);
        let times_ns = Vec::from_iter(test_runs.filter_map(|run| time_ns(only_kind(run)?)));
        (!times_ns.is_empty()).then(|| Estimate::rough_text(Quantity::Latency, mean(&times_ns)))
    };
    if let Some(time) = mean_time(SINGLE_READS, |stats| stats.first_byte_ns.as_ref()?.mean) {
        clauses.push(format!("starts to answer a read after {time}"));
    }
    if let Some(time) = mean_time(LISTING, |stats| stats.latency_ns.mean) {
        clauses.push(format!("lists 100 objects in {time}"));
    }
    clauses.extend(empty_tests_clause(runs));
    format!("This bucket {}.", listed(&clauses))
}

/// Such as `Reads, 4 KiB, 32 at once`.
fn row_name(run: &Run) -> String {
    let Some(stream) = run.test.streams().first() else { return run.name.clone() };
    let size = optional_text(stream.tree().map(FileTree::mean_file_bytes), show_bytes);
    let operations = match run.name.as_str() {
        LISTING => "Listings of 100 objects".to_owned(),
        LARGE_WRITES | SMALL_WRITES => format!("Writes, {size}"),
        _ => format!("Reads, {size}"),
    };
    match u64::from(stream.depth) * u64::from(stream.workers) * run.hosts.len().max(1) as u64 {
        1 => format!("{operations}, one at a time"),
        count => format!("{operations}, {} at once", grouped(count)),
    }
}

fn throughput_chart(runs: &[&Run]) -> Chart {
    let mut bars = Vec::new();
    for test in [LARGE_READS, LARGE_WRITES, SMALL_READS, SMALL_WRITES] {
        let Some(run) = runs.iter().find(|run| run.name == test) else { continue };
        let Some(estimate) = estimate_of(runs, test, Quantity::Throughput) else { continue };
        let value = estimate.value;
        bars.push(Bar {
            name: row_name(run),
            value: Some(value),
            interval: estimate
                .uncertainty
                .map(|share| (value * (1.0 - share), value * (1.0 + share))),
            hover_text: run_summary(run),
            is_highlighted: false,
        });
    }
    let caption = "Each request takes time, so small objects move far less data than large ones.";
    let quantity = Quantity::Throughput;
    BarChart { title: "Throughput by size of object", caption, axis_title: "MiB/s", quantity, bars }
        .into_chart()
}

fn write_table(section: &mut Section, runs: &[&Run]) {
    let mut footnote = FewSamplesFootnote::default();
    let mut rows = Vec::new();
    for run in runs {
        let stats = only_kind(run).unwrap_or(&run.ops.total);
        let latency = &stats.latency_ns;
        let uncertainty = Estimate::iops_of(run).and_then(|rate| rate.uncertainty);
        let digits = |quantity, value| Estimate::new(quantity, value, uncertainty).text();
        let bytes_per_s = stats.bytes_per_s.filter(|_| stats.bytes > 0);
        let first_byte_ns = stats.first_byte_ns.as_ref().and_then(|times| times.mean);
        rows.push(vec![
            row_name(run),
            optional_text(stats.iops, |iops| digits(Quantity::Iops, iops)),
            optional_text(Estimate::iops_of(run), Estimate::interval_text),
            optional_text(bytes_per_s, |rate| digits(Quantity::Throughput, rate)),
            optional_text(first_byte_ns, |ns| digits(Quantity::Latency, ns)),
            optional_text(latency.mean, |ns| digits(Quantity::Latency, ns)),
            footnote.percentile_cell(latency.p99.map(|ns| ns as f64), latency.supports(99.0)),
        ]);
    }
    section.table(&["", "Per second", "95%", "Throughput", "First byte", "Mean", "p99"], &rows, 1);
    footnote.write(section);
}
