//! The page of `quick` on a bucket.

use std::collections::BTreeSet;

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::Stats;
use iogauge_core::stats::mean;
use iogauge_core::text::{listed, shell_word};
use iogauge_core::units::{grouped, show_bytes};
use iogauge_core::workload::FileTree;
use iogauge_study::quick::rate_uncertainty;

use super::few_samples::FewSamplesFootnote;
use super::quick::main_figures::{estimate_of, headline, large_figure};
use super::slow_link::{replaced, with_rates_from_times};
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
    let names =
        Vec::from_iter(BTreeSet::from_iter(empty_runs.map(|run| run.name.replace('-', " "))));
    names.first()?;
    let names = names.join(" or ");
    Some(format!("finished no {names} in so short a test, so their speed is not known"))
}

/// Whether a run of this test ended before any of its requests. Its rate is then unknown, not zero.
fn is_empty_test(runs: &[&Run], test: &str) -> bool {
    runs.iter().any(|run| run.name == test && only_kind(run).is_none())
}

/// The requests that were under way at the end still show how long one takes.
fn unknown_rate_figure(run: &Run) -> Figure {
    let remark = optional_text(run.ops.total.latency_ns.mean, |mean_ns| {
        format!("each took {} or more", Estimate::rough_text(Quantity::Latency, mean_ns))
    });
    Figure::new(&row_name(run), "not known").with_remark(&remark).with_tone(Tone::Warning)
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
    let timed_runs = Vec::from_iter(runs.iter().map(|run| with_rates_from_times(run)));
    let runs = &replaced(runs, &timed_runs)[..];
    let mut page = Page::new(detail, answer(runs)?);
    let has_timed_run = timed_runs.iter().any(Option::is_some);
    if has_timed_run {
        page.note(
            "Some tests finished too few requests to count them, so their speed is worked out from \
             the time that each request took. The JSON has the counts.",
        );
    }
    let large_reads = estimate_of(runs, LARGE_READS, Quantity::Throughput);
    if has_timed_run
        || empty_tests_clause(runs).is_some()
        || large_reads.is_some_and(Estimate::is_very_uncertain)
    {
        page.next_step("For surer figures, allow more time, as with `--budget 5m`.");
    }
    for (test, quantity, writing_test) in [
        (LARGE_READS, Quantity::Throughput, Some(LARGE_WRITES)),
        (SMALL_READS, Quantity::Iops, Some(SMALL_WRITES)),
        (SINGLE_READS, Quantity::Latency, None),
    ] {
        let Some(run) = runs.iter().find(|run| run.name == test) else { continue };
        if is_empty_test(runs, test) {
            page.add_figure(unknown_rate_figure(run));
            continue;
        }
        let writing_test = writing_test.filter(|test| !is_empty_test(runs, test));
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
    let timed_runs = Vec::from_iter(runs.iter().map(|run| with_rates_from_times(run)));
    let runs = &replaced(runs, &timed_runs)[..];
    let figure = |test, quantity| {
        estimate_of(runs, test, quantity).filter(|_| !is_empty_test(runs, test)).map(headline)
    };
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
    let tests = [LARGE_READS, LARGE_WRITES, SMALL_READS, SMALL_WRITES];
    for test in tests.into_iter().filter(|test| !is_empty_test(runs, test)) {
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
        // A run of few requests has no interval of its own, and is the least certain of all.
        let uncertainty = Estimate::iops_of(run).and_then(|rate| rate.uncertainty);
        let uncertainty = uncertainty.or_else(|| rate_uncertainty(run));
        let digits = |quantity, value| match uncertainty {
            None if stats.bytes > 0 => Estimate::rough_text(quantity, value),
            _ => Estimate::new(quantity, value, uncertainty).text(),
        };
        let iops = stats.iops.filter(|_| stats.ops > 0);
        let bytes_per_s = stats.bytes_per_s.filter(|_| stats.bytes > 0);
        let first_byte_ns = stats.first_byte_ns.as_ref().and_then(|times| times.mean);
        rows.push(vec![
            row_name(run),
            optional_text(iops, |iops| digits(Quantity::Iops, iops)),
            optional_text(iops, |iops| {
                Estimate::new(Quantity::Iops, iops, uncertainty).interval_text()
            }),
            optional_text(bytes_per_s, |rate| digits(Quantity::Throughput, rate)),
            optional_text(first_byte_ns, |ns| digits(Quantity::Latency, ns)),
            optional_text(latency.mean, |ns| digits(Quantity::Latency, ns)),
            footnote.percentile_cell(latency.p99.map(|ns| ns as f64), latency.supports(99.0)),
        ]);
    }
    section.table(&["", "Per second", "95%", "Throughput", "First byte", "Mean", "p99"], &rows, 1);
    footnote.write(section);
}

#[cfg(test)]
mod tests {
    use iogauge_core::schema::v1::result::Status;
    use iogauge_core::workload::{Overrides, Workload};

    use super::*;

    #[test]
    fn a_slow_link_gets_its_speed_from_the_times_of_the_requests() {
        let workload = Workload::parse("test", b"tree = 'read:100'\nfile-size = '8MiB'").unwrap();
        let test = workload.tests(&Overrides::default()).unwrap().remove(0);
        let name = LARGE_READS.to_owned();
        let mut run = Run { name, test, status: Status::Complete, ..Run::default() };
        run.depth_achieved = Some(8.0);
        run.ops.read.unfinished = 8;
        run.ops.read.latency_ns.mean = Some(16e9);
        run.ops.total = run.ops.read.clone();
        assert_eq!(conclusion(&[&run]), "This bucket reads large objects at roughly 4 MiB/s.");
    }

    #[test]
    fn a_test_that_finished_no_request_has_no_speed_of_zero() {
        let mut run = Run { name: LARGE_READS.to_owned(), ..Run::default() };
        run.ops.total.bytes_per_s = Some(0.0);
        assert_eq!(
            conclusion(&[&run]),
            "This bucket finished no large reads in so short a test, so their speed is not known."
        );
    }
}
