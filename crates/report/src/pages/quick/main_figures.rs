//! The main figures of `quick`, each over all the repeats of its test.

use iogauge_core::judge::Run;
use iogauge_core::stats::{mean, mean_interval};
use iogauge_core::text::listed;
use iogauge_study::quick::{DiskTest, longest_operation_share, rate_uncertainty};

use crate::formatting::{Estimate, Quantity};
use crate::names::test_name;
use crate::page::{Figure, Tone};

/// Each has a test, what is shown of it, and the test of the same load that writes.
const MAIN_FIGURES: [(DiskTest, Quantity, Option<DiskTest>); 4] = [
    (DiskTest::LargeReads, Quantity::Throughput, Some(DiskTest::LargeWrites)),
    (DiskTest::RandomReads, Quantity::Iops, Some(DiskTest::RandomWrites)),
    (DiskTest::SingleReads, Quantity::Latency, Some(DiskTest::SingleWrites)),
    (DiskTest::Commits, Quantity::Latency, None),
];

pub fn large_figures(runs: &[&Run]) -> Vec<Figure> {
    let mut figures = Vec::new();
    for (test, quantity, writing_test) in MAIN_FIGURES {
        let Some(run) = runs.iter().find(|run| run.name == test.name()) else { continue };
        let writing_test = writing_test.map(DiskTest::name);
        figures.extend(large_figure(runs, &test_name(run), test.name(), quantity, writing_test));
    }
    figures
}

/// The figure of one test. That of `writing_test` goes into the remark.
pub fn large_figure(
    runs: &[&Run],
    label: &str,
    test: &str,
    quantity: Quantity,
    writing_test: Option<&str>,
) -> Option<Figure> {
    let estimate = estimate_of(runs, test, quantity)?;
    let unit = if quantity == Quantity::Iops { " IOPS" } else { "" };
    let (mut remark, tone) = match estimate.uncertainty {
        None => ("too short to be certain".to_owned(), Tone::Warning),
        Some(1.0..) => ("very uncertain".to_owned(), Tone::Warning),
        Some(_) if estimate.is_very_uncertain() => {
            (format!("uncertain by {}", estimate.interval_text()), Tone::Warning)
        }
        Some(_) => (estimate.interval_text(), Tone::Plain),
    };
    if let Some(writes) = writing_test.and_then(|test| estimate_of(runs, test, quantity)) {
        let is_rough = writes.uncertainty.is_none() || writes.is_very_uncertain();
        remark +=
            &format!(" · writes: {}{}", if is_rough { "roughly " } else { "" }, digits(writes));
    }
    let figure = Figure::new(label, &format!("{}{unit}", digits(estimate)));
    Some(figure.with_remark(&remark).with_tone(tone))
}

/// Returns `None` if `quick` ended before it had measured anything.
pub fn sentence(runs: &[&Run]) -> Option<String> {
    let clauses = [
        (DiskTest::LargeReads, Quantity::Throughput, "reads large files at", ""),
        (DiskTest::RandomReads, Quantity::Iops, "does", " random 4 KiB reads a second"),
        (DiskTest::SingleReads, Quantity::Latency, "answers a single read in", ""),
        (DiskTest::Commits, Quantity::Latency, "commits a write in", ""),
    ];
    let clauses = Vec::from_iter(clauses.into_iter().filter_map(|(test, quantity, start, end)| {
        Some(format!("{start} {}{end}", headline(estimate_of(runs, test.name(), quantity)?)))
    }));
    (!clauses.is_empty()).then(|| format!("It {}.", listed(&clauses)))
}

/// A figure without an interval comes from a run so short that it counts as very uncertain.
pub fn headline(estimate: Estimate) -> String {
    match estimate.uncertainty {
        Some(_) => estimate.headline(),
        None => format!("roughly {}", digits(estimate)),
    }
}

fn digits(estimate: Estimate) -> String {
    match estimate.uncertainty {
        Some(_) => estimate.text(),
        None => Estimate::rough_text(estimate.quantity, estimate.value),
    }
}

pub fn estimate_of(all_runs: &[&Run], test: &str, quantity: Quantity) -> Option<Estimate> {
    let runs = Vec::from_iter(all_runs.iter().filter(|run| run.name == test));
    let values = Vec::from_iter(runs.iter().filter_map(|run| match quantity {
        Quantity::Iops => run.ops.total.iops,
        Quantity::Throughput => run.ops.total.bytes_per_s,
        Quantity::Latency => run.ops.main_stats().latency_ns.mean,
    }));
    values.first()?;
    let uncertainty = match mean_interval(&values) {
        Some(of_repeats) => Some(of_repeats.half_width / of_repeats.mean),
        None if quantity == Quantity::Latency => {
            rate_uncertainty(runs[0]).map(|share| share + longest_operation_share(runs[0]))
        }
        None => rate_uncertainty(runs[0]),
    };
    Some(Estimate::new(quantity, mean(&values), uncertainty))
}
