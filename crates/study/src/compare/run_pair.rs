//! Compares the runs of one test before a change with those after it.
//!
//! Each run counts as one sample, because the seconds within one run are correlated.

use iogauge_core::judge::{CheckId, Run};
use iogauge_core::schema::v1::OpKind;
use iogauge_core::schema::v1::comparison::{Comparison, MetricChange};
use iogauge_core::schema::v1::result::Verdict;
use iogauge_core::workload::Stream;

use super::document::combined_verdicts;
use super::earlier::EarlierResults;
use super::kinds::{kind_latency_ns, kinds_to_compare};
use super::run_groups::TestPair;
use super::steps::{step_mean_ns, steps_of};
use crate::metric::{Metric, MetricSample, VerdictRule};

/// A run counts as limited by the CPU if one worker, or the whole machine, was this busy.
const BUSY_WORKER_PCT: f64 = 90.0;
const BUSY_MACHINE_PCT: f64 = 95.0;

/// What a metric is measured on.
#[derive(Clone, Copy, PartialEq)]
enum Part<'a> {
    WholeLoad,
    Kind(OpKind),
    /// One step of a script.
    Step(&'a str),
}

impl Part<'_> {
    fn value_in(self, run: &Run, metric: Metric) -> Option<f64> {
        match self {
            Part::WholeLoad => metric.value_in(run),
            Part::Kind(kind) => kind_latency_ns(run, kind, metric),
            Part::Step(step) => step_mean_ns(run, step),
        }
    }

    fn name_of(self, metric: Metric) -> String {
        match self {
            Part::WholeLoad => metric.to_string(),
            Part::Kind(kind) => format!("{}.{metric}", kind.name()),
            Part::Step(step) => format!("{step}.{metric}"),
        }
    }
}

/// One metric of one test on both sides.
struct SamplePair<'a> {
    metric: Metric,
    part: Part<'a>,
    before: MetricSample,
    after: MetricSample,
}

/// Throughput rises and falls with IOPS, so it adds no chance of a false alarm.
pub fn interval_count(pair: TestPair<'_>) -> usize {
    samples(pair).iter().filter(|samples| samples.metric != Metric::Throughput).count()
}

pub fn compare_runs(
    pair: TestPair<'_>,
    rule: VerdictRule,
    earlier: &EarlierResults<'_>,
) -> Comparison {
    let samples = samples(pair);
    let interleaved =
        samples.first().and_then(|first| first.before.is_interleaved_with(&first.after));
    let no_results = EarlierResults::default();
    let earlier = if interleaved == Some(true) { &no_results } else { earlier };
    let has_too_few_samples_for_p99 = pair.measurements().any(|measurement| {
        !measurement.run.ops.main_stats_of_whole_load().latency_ns.supports(99.0)
    });

    let mut metrics = Vec::new();
    for SamplePair { metric, part, before, after } in samples {
        let drift_variance =
            earlier.drift_variance(|measurement| part.value_in(measurement.run, metric));
        metrics.push(MetricChange {
            name: part.name_of(metric),
            before: before.geometric_mean(),
            after: after.geometric_mean(),
            aspect: metric.aspect(),
            few_samples: part == Part::WholeLoad
                && metric == Metric::P99
                && has_too_few_samples_for_p99,
            change: before.change_with_known_drift(&after, rule, drift_variance),
            ..MetricChange::default()
        });
    }
    let verdicts = combined_verdicts(metrics.iter(), true);
    Comparison {
        name: pair.before.key.name.clone(),
        labels: pair.before.key.labels.clone(),
        load: pair.before.first_run().test.describe_fully(),
        runs: pair.counts(),
        interleaved,
        earlier_results: earlier.count,
        latency_verdict: verdicts.speed_verdict.unwrap_or_default(),
        cpu_verdict: verdicts.capacity_verdict.unwrap_or_default(),
        ceiling: ceiling_warning(pair).map(str::to_owned),
        metrics,
        ..Comparison::default()
    }
}

/// The metrics that every run on both sides has, and the kinds and the steps that both sides have.
fn samples(pair: TestPair<'_>) -> Vec<SamplePair<'_>> {
    // HammerDB takes its transaction rate from the server's counter, so that rate cannot be
    // compared with ours. Its NOPM can.
    let counts_same_operations =
        pair.before.first_run().test.load.app_kind() == pair.after.first_run().test.load.app_kind();
    let before_runs = pair.before.runs();
    let after_runs = pair.after.runs();
    let mut samples = Vec::new();
    for metric in Metric::ALL {
        if metric == Metric::Iops && !counts_same_operations {
            continue;
        }
        if let Some(before) = MetricSample::new(metric, &before_runs)
            && let Some(after) = MetricSample::new(metric, &after_runs)
        {
            samples.push(SamplePair { metric, part: Part::WholeLoad, before, after });
        }
    }
    let of_kinds = kinds_to_compare(&before_runs, &after_runs)
        .into_iter()
        .flat_map(|kind| [Metric::Mean, Metric::P99].map(|metric| (Part::Kind(kind), metric)));
    let of_steps = steps_of(&before_runs).into_iter().map(|step| (Part::Step(step), Metric::Mean));
    for (part, metric) in of_kinds.chain(of_steps) {
        let sample_of =
            |runs| MetricSample::of_time(metric, runs, |run| part.value_in(run, metric));
        if let Some((before, after)) = sample_of(&before_runs).zip(sample_of(&after_runs)) {
            samples.push(SamplePair { metric, part, before, after });
        }
    }
    samples
}

/// Warns if every run was held at a limit that hides a difference in IOPS.
fn ceiling_warning(pair: TestPair<'_>) -> Option<&'static str> {
    let mut runs = pair.measurements().map(|measurement| measurement.run);
    if runs.clone().all(held_its_paced_rate) {
        Some(
            "Both sides ran at their paced rate, so IOPS cannot show a difference in the storage. \
             Compare the latency instead.",
        )
    } else if runs.clone().all(had_saturated_worker) {
        Some(
            "Both sides were limited by the CPU, which hides a difference in the storage. Add \
             workers, or use a lower rate.",
        )
    } else if runs.all(was_limited_by_cpu) {
        Some(
            "The CPUs were fully busy on both sides, which can hide a difference in the storage. \
             Stop other work, or use a lower rate.",
        )
    } else {
        None
    }
}

fn held_its_paced_rate(run: &Run) -> bool {
    run.test.streams().iter().all(Stream::is_paced)
        && run.check(CheckId::RateHeld).is_some_and(|check| check.status == Verdict::Pass)
}

fn had_saturated_worker(run: &Run) -> bool {
    run.cpu.busiest_worker_pct.is_some_and(|pct| pct >= BUSY_WORKER_PCT)
}

fn was_limited_by_cpu(run: &Run) -> bool {
    had_saturated_worker(run) || run.cpu.busy_pct.is_some_and(|pct| pct >= BUSY_MACHINE_PCT)
}

/// What to do if iogauge was short of CPU time in at least half of a side's runs. Its figures then
/// vary with the CPU time that it got, in whatever order the runs are made.
pub fn cpu_remedy(pair: TestPair<'_>) -> Option<&'static str> {
    let holds_for_half_of_a_side = |holds: fn(&Run) -> bool| {
        [pair.before.runs(), pair.after.runs()]
            .iter()
            .any(|runs| 2 * runs.iter().filter(|run| holds(run)).count() >= runs.len())
    };
    let lacked_headroom = |run: &Run| {
        run.check(CheckId::GeneratorHeadroom).is_some_and(|check| check.status == Verdict::Warn)
    };
    if !holds_for_half_of_a_side(lacked_headroom) {
        None
    } else if holds_for_half_of_a_side(had_saturated_worker) {
        Some("iogauge was short of CPU time. Measure both sides again with more `--workers`.")
    } else {
        Some(
            "iogauge was short of CPU time. Stop other work on this machine, or use one with more \
             cores, and measure both sides again.",
        )
    }
}
