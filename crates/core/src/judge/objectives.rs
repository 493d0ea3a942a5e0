//! Decides whether a run met its service-level objectives.
//!
//! An objective is met only if it holds whatever became of the operations whose latency is not
//! fully known. If it depends on them, it is undecided.

mod falling_rate;
mod throttling;

use super::checks::bucket::LOOKUP_KINDS;
use super::checks::profile::has_left_out_peaks;
use super::evidence::Evidence;
use crate::schema::v1::OpKind;
use crate::schema::v1::evidence::{Counts, Gauge, Step, Tally, UncertainOps};
use crate::schema::v1::result::{Objective, Status};
use crate::stats::supports_percentile;
use crate::workload::{Slo, SloMetric};

/// In a database test, an objective that names this stream is about the server's log writes.
/// The only other stream that it can name is `database`, which stands for the page reads.
const SERVER_LOG_STREAM: &str = "log";

pub fn judge_all(evidence: &Evidence) -> Vec<Objective> {
    let slos = &evidence.setup.test.slo;
    let mut objectives: Vec<Objective> = slos.iter().map(|slo| judge(evidence, slo)).collect();
    for (objective, slo) in objectives.iter_mut().zip(slos) {
        throttling::withhold_if_throttled(objective, slo, evidence);
        falling_rate::withhold_if_rate_fell(objective, slo, evidence);
    }
    if !objectives.is_empty() && has_left_out_peaks(evidence) {
        for objective in objectives.iter_mut().filter(|objective| objective.met) {
            objective.met = false;
            objective.undecided = true;
            objective.peaks_left_out = true;
        }
    }
    objectives
}

fn judge(evidence: &Evidence, slo: &Slo) -> Objective {
    let is_command = evidence.setup.test.load.command().is_some();
    let tally = match slo.stream_name() {
        _ if is_command => evidence.totals(),
        Some(name) if evidence.setup.server.is_some() => server_tally(evidence, name),
        Some(name) => evidence.tally_of_stream(name),
        None => evidence.totals(),
    };
    let is_application = evidence.setup.test.is_application();
    let is_about_all_requests = !tally.requests.is_empty() && slo.op_key().is_none();
    let all_requests = || with_wrong_answers(tally.all_but_commits(), &tally);
    let is_rate = matches!(slo.metric(), SloMetric::Iops | SloMetric::Throughput);
    let mut counts = match slo.step() {
        Ok(Some(step)) if is_command => step_counts(step, &tally),
        _ if is_about_all_requests && (is_rate || tally.total().latency.is_empty()) => {
            all_requests()
        }
        _ => covered_counts(slo, &tally),
    };
    if is_application {
        // An application's user gives up a failed transaction, so it has no latency at all. A
        // stream either retries a failed operation or fails the run.
        counts.uncertain.add(tally.errors, UncertainOps::UNBOUNDED_NS);
    }
    let rate_time_s = evidence.rate_time_s_where(|stream_target| {
        let stream_name =
            evidence.setup.stream_of(stream_target).map(|stream| stream.name.as_str());
        slo.stream_name().is_none_or(|name| Some(name) == stream_name)
    });
    let mut objective = judge_counts(slo, counts, rate_time_s);
    // A store may throttle one kind of request alone, so a limit on the latency of the whole load
    // must also hold with the stats, creates, listings and deletes.
    if objective.met && is_about_all_requests && slo.limit_ns().is_some() {
        let of_all_kinds = judge_counts(slo, all_requests(), rate_time_s);
        if !of_all_kinds.met {
            objective = of_all_kinds;
        }
    }

    if is_application && tally.kinds.values().all(|counts| counts.ops == 0) {
        // If an application finished nothing, only a lower bound of its latency is known.
        return Objective { value: None, met: false, undecided: false, ..objective };
    }
    // An operation that failed, or was in flight when the run was killed, has no latency.
    let has_lost_ops = evidence.ending.status == Status::Failed || evidence.ending.is_missing;
    // A final flush may be long because it has much to write, or because the storage stalled.
    let may_hide_stall =
        evidence.ending.final_flush_ns.is_some_and(|flush_ns| is_missed_by_flush(slo, flush_ns));
    if objective.met && (has_lost_ops || may_hide_stall || slo.needs_baseline()) {
        return Objective { met: false, undecided: true, ..objective };
    }
    objective
}

/// The database server's own I/O as a tally. Only its counts and its mean latency are true.
fn server_tally(evidence: &Evidence, stream_name: &str) -> Tally {
    let (kind, count_gauge, time_gauge) = if stream_name == SERVER_LOG_STREAM {
        (OpKind::Write, Gauge::LogWrites, Gauge::LogWriteNs)
    } else {
        (OpKind::Read, Gauge::PageReads, Gauge::PageReadNs)
    };
    let gauges = evidence.server_gauges();
    let mut tally = Tally::default();
    if let Some(ops) = gauges.get(count_gauge)
        && let Some(mean_ns) = gauges.ratio(time_gauge, count_gauge)
    {
        let counts = tally.counts_mut(kind);
        counts.ops = ops as u64;
        counts.latency.record(mean_ns as u64, counts.ops);
    }
    tally
}

/// The operations that an objective is about.
pub(super) fn covered_counts(slo: &Slo, tally: &Tally) -> Counts {
    let counts = match slo.op_key() {
        Some(key) => tally.of(key.clone()),
        // A limit on the longest wait must not overlook a flush or a create that stalled.
        None if slo.metric() == SloMetric::MAX_LATENCY => tally.all_but_commits(),
        None => tally.total(),
    };
    let covers_lookups = slo.op_key().is_none_or(|key| LOOKUP_KINDS.iter().any(|kind| key == kind));
    if covers_lookups { with_wrong_answers(counts, tally) } else { counts }
}

/// An application would not have got its object from a bucket that missed it or gave a wrong one,
/// however soon the answer came.
fn with_wrong_answers(mut counts: Counts, tally: &Tally) -> Counts {
    let requests = &tally.requests;
    let wrong_ops = requests.missing.saturating_add(requests.wrong).saturating_add(requests.stale);
    counts.uncertain.add(wrong_ops, UncertainOps::UNBOUNDED_NS);
    counts
}

/// An execution that never finished has reported no steps, and any of them may be where it hung.
fn step_counts(step: Step, tally: &Tally) -> Counts {
    let mut counts = tally.of(step);
    let executions = tally.total().uncertain;
    counts.uncertain.add(executions.ops, executions.extra_ns);
    counts
}

pub(super) fn judge_counts(slo: &Slo, mut counts: Counts, duration_s: f64) -> Objective {
    let holds = |value: Option<f64>| value.is_some_and(|value| slo.is_met_by(value));
    let mut value = measure(slo.metric(), &counts, duration_s);

    // The operations in flight at the end are in no figure, but the objective must hold with them.
    counts.latency.merge(&counts.in_flight_at_end);
    let value_with_in_flight = measure(slo.metric(), &counts, duration_s);
    if holds(value) && !holds(value_with_in_flight) {
        value = value_with_in_flight;
    }

    let worst_value = worst_latency_ns(slo.metric(), &counts).or(value);
    let undecided = holds(value) && !holds(worst_value);
    Objective {
        slo: slo.to_string(),
        value,
        met: holds(value) && !undecided,
        undecided,
        few_samples: lacks_samples(slo.metric(), &counts),
        limit_ns: slo.baseline_ns().and(slo.limit_ns()),
        ..Objective::default()
    }
}

/// The measured value, in nanoseconds, operations a second or bytes a second.
fn measure(metric: SloMetric, counts: &Counts, duration_s: f64) -> Option<f64> {
    let is_measured = duration_s > 0.0 && !counts.latency.is_empty();
    let per_second = |count: u64| is_measured.then(|| count as f64 / duration_s);
    match metric {
        SloMetric::Iops => per_second(counts.ops),
        SloMetric::Throughput => per_second(counts.bytes),
        SloMetric::MeanLatency => counts.latency.mean_ns(),
        SloMetric::Percentile(pct) => counts.latency.percentile_ns(pct).map(|ns| ns as f64),
    }
}

/// The highest that a latency can be, if every uncertain operation took as long as it may have.
fn worst_latency_ns(metric: SloMetric, counts: &Counts) -> Option<f64> {
    let Counts { latency, uncertain, .. } = counts;
    let extra_ns = uncertain.extra_ns as f64;
    match metric {
        SloMetric::Iops | SloMetric::Throughput => None,
        SloMetric::MeanLatency => {
            let uncertain_share = (uncertain.ops as f64 / latency.count() as f64).min(1.0);
            Some(latency.mean_ns()? + uncertain_share * extra_ns)
        }
        SloMetric::Percentile(pct) => {
            // There are two bounds. No sample can grow by more than `extra_ns`, and each uncertain
            // operation can push the percentile up by only one rank.
            let bound_by_time_ns = latency.percentile_ns(pct)? as f64 + extra_ns;
            match latency.ranked_above_percentile_ns(pct, uncertain.ops) {
                Some(bound_by_rank_ns) => Some(bound_by_time_ns.min(bound_by_rank_ns as f64)),
                None => Some(bound_by_time_ns),
            }
        }
    }
}

fn lacks_samples(metric: SloMetric, counts: &Counts) -> bool {
    match metric {
        SloMetric::Percentile(pct) if pct < 100.0 => {
            !supports_percentile(counts.latency.count(), pct)
        }
        _ => false,
    }
}

/// Whether a single flush that took this long would miss the objective.
fn is_missed_by_flush(slo: &Slo, flush_ns: u64) -> bool {
    let covers_flushes = slo.op_key().is_none_or(|key| *key == OpKind::Flush);
    covers_flushes
        && slo.is_upper_limit()
        && slo.metric() == SloMetric::MAX_LATENCY
        && !slo.is_met_by(flush_ns as f64)
}
