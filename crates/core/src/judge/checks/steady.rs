//! Checks that a run's rate was steady, so that its mean describes the whole run.

use super::stalls::find_stalls;
use crate::judge::check_id::CheckId;
use crate::judge::evidence::Evidence;
use crate::judge::finding::Finding;
use crate::judge::reason::{
    ChangeTime, RateChange, RateUnit, SteadyReason, SteadyStateReason, ThroughputChange,
};
use crate::schema::v1::result::Interval;
use crate::schema::v1::result::Verdict::{self, Pass, Unknown, Warn};
use crate::stats::{MAX_AUTO_DURATION_S, MIN_SHIFT_SHARE, Series, Shift, excursions, find_shift};
use crate::units::{nanos, seconds};

/// A shorter run is not judged. This is just under two seconds, to allow for inexact timing.
const MIN_DURATION_S: f64 = 1.9;
/// An automatic duration that reaches its limit warns if its mean is more uncertain than this.
const IMPRECISE_SHARE: f64 = 0.15;
/// A run whose mean is more uncertain than this is too noisy to judge.
const TOO_NOISY_SHARE: f64 = 0.5;
/// If streams start or end during a run, this share of its time must be shown to be steady.
const MIN_STEADY_SHARE: f64 = 0.8;
/// Another tool's result needs this many intervals for a change to be looked for.
const MIN_IMPORTED_INTERVALS: usize = 5;

/// What is known about a run's rate over time. It decides which rule can be applied.
pub enum RateRecord<'a> {
    /// iogauge measured the run, so the noise of its rate and its warm-up are known too.
    Measured(&'a Evidence),
    /// Another tool counted the I/O in each interval, so a change can be compared with the noise.
    ImportedIo(&'a [Interval]),
    /// A database benchmark printed a few rates, so only its start and its end are compared.
    ImportedTransactions(&'a [Interval]),
}

/// The check does not apply to a profile, which changes the rate on purpose.
pub fn steady(evidence: &Evidence) -> Vec<Finding> {
    if evidence.setup.test.has_profile() {
        return Vec::new();
    }
    judge_steady(RateRecord::Measured(evidence)).into_iter().collect()
}

/// Returns `None` if the check does not apply.
pub fn judge_steady(record: RateRecord<'_>) -> Option<Finding> {
    let (verdict, reason) = match record {
        RateRecord::Measured(evidence) if evidence.setup.test.has_lifetimes() => {
            judge_stretches(evidence)
        }
        RateRecord::Measured(evidence) => judge_series(evidence, &evidence.series, 0.0),
        RateRecord::ImportedIo(intervals) => judge_imported_io(intervals),
        RateRecord::ImportedTransactions(intervals) => judge_thirds(intervals)?,
    };
    Some(Finding::new(CheckId::Steady, verdict, reason))
}

/// Judges each part of the run in which the same workers were running.
fn judge_stretches(evidence: &Evidence) -> (Verdict, SteadyReason) {
    let running_s = seconds(evidence.running_ns_where(|_| true));
    let mut steady_reasons = Vec::new();
    let mut steady_s = 0.0;
    for stretch in evidence.stretches() {
        let duration_s = stretch.series.duration_s();
        match judge_series(evidence, &stretch.series, stretch.start_s) {
            (Pass, reason) => {
                steady_reasons.push(reason);
                steady_s += duration_s;
            }
            (Unknown, _) if duration_s < MIN_STEADY_SHARE * running_s => {}
            judgement => return judgement,
        }
    }
    if running_s < MIN_DURATION_S {
        return (Unknown, SteadyReason::TooShort);
    }
    if steady_s < MIN_STEADY_SHARE * running_s {
        let judged_pct = 100.0 * steady_s / running_s;
        return (Unknown, SteadyReason::FewLongStretches { judged_pct });
    }
    let stretch_count = steady_reasons.len() as u64;
    match steady_reasons.pop() {
        Some(only_reason) if stretch_count == 1 => (Pass, only_reason),
        _ => (Pass, SteadyReason::SteadyStretches { stretch_count, duration_s: steady_s }),
    }
}

/// `series` is the part of the run that begins `start_s` after the end of the warm-up.
fn judge_series(evidence: &Evidence, series: &Series, start_s: f64) -> (Verdict, SteadyReason) {
    let duration_s = series.duration_s();
    if duration_s < MIN_DURATION_S {
        return (Unknown, SteadyReason::TooShort);
    }
    if series.ops() == 0 {
        return (Unknown, SteadyReason::NothingCompleted);
    }
    let Some(interval) = evidence.rate_interval(series) else {
        return (Unknown, SteadyReason::TooShort);
    };
    if let Some(shift) = find_shift(series) {
        let is_caused_by_stall = is_caused_by_stall(evidence, shift, duration_s);
        let change = measured_change(evidence, Shift { time_s: start_s + shift.time_s, ..shift });
        return (Warn, SteadyReason::Changed(RateChange { is_caused_by_stall, ..change }));
    }

    let uncertainty_pct = interval.half_width_pct();
    if evidence.ending.settled == Some(false) {
        return (Warn, SteadyReason::UnsettledWarmup { uncertainty_pct });
    }
    let test = &evidence.setup.test;
    let reached_automatic_limit = test.duration_s.is_none()
        && !test.has_lifetimes()
        && duration_s > MAX_AUTO_DURATION_S - 1.0;
    if reached_automatic_limit && interval.is_wider_than(IMPRECISE_SHARE) {
        return (Warn, SteadyReason::Imprecise { uncertainty_pct });
    }
    if interval.is_wider_than(TOO_NOISY_SHARE) {
        return (Unknown, SteadyReason::TooNoisy { uncertainty_pct });
    }
    let written_bytes = evidence.totals().written_bytes();
    let reason = SteadyReason::Steady {
        duration_s,
        uncertainty_pct: Some(uncertainty_pct),
        written_bytes: (written_bytes > 0 && evidence.setup.does_io()).then_some(written_bytes),
    };
    (Pass, reason)
}

fn measured_change(evidence: &Evidence, shift: Shift) -> RateChange {
    let change = change_of_iops(shift);
    if evidence.setup.test.is_application() {
        return RateChange { unit: RateUnit::Transactions, ..change };
    }
    // The series counts only operations, so the bytes are estimated from their mean size.
    let totals = evidence.totals();
    let ops = evidence.series.ops().max(1) as f64;
    let bytes_per_op = totals.total().bytes as f64 / ops;
    let written_bytes =
        totals.written_bytes() as f64 * evidence.series.ops_until(shift.time_s) / ops;
    RateChange {
        throughput: Some(ThroughputChange {
            before_bytes_per_s: shift.before_iops * bytes_per_op,
            after_bytes_per_s: shift.after_iops * bytes_per_op,
        }),
        written_bytes: (written_bytes > 0.0).then_some(written_bytes as u64),
        ..change
    }
}

fn is_caused_by_stall(evidence: &Evidence, shift: Shift, duration_s: f64) -> bool {
    let (slow_period_s, slow_share) = if shift.after_iops < shift.before_iops {
        (duration_s - shift.time_s, shift.after_iops / shift.before_iops)
    } else {
        (shift.time_s, shift.before_iops / shift.after_iops)
    };
    let lost_s = slow_period_s * (1.0 - slow_share);
    let stalled_s: f64 = find_stalls(evidence).iter().map(|stall| stall.duration_s).sum();
    stalled_s > lost_s / 2.0
}

fn change_of_iops(shift: Shift) -> RateChange {
    RateChange {
        unit: RateUnit::Iops,
        before_ops_per_s: shift.before_iops,
        after_ops_per_s: shift.after_iops,
        throughput: None,
        time: ChangeTime::After { changed_after_s: shift.time_s },
        written_bytes: None,
        is_ongoing: shift.is_ongoing,
        is_caused_by_stall: false,
    }
}

fn judge_imported_io(intervals: &[Interval]) -> (Verdict, SteadyReason) {
    if intervals.len() < MIN_IMPORTED_INTERVALS {
        return (Unknown, SteadyReason::NoIntervals);
    }
    let mut series = Series::default();
    for interval in intervals {
        series.push(nanos(interval.duration_s), interval.ops.total.ops);
    }
    if let Some(shift) = find_shift(&series) {
        return (Warn, SteadyReason::Changed(change_of_iops(shift)));
    }
    let duration_s = series.duration_s();
    (Pass, SteadyReason::Steady { duration_s, uncertainty_pct: None, written_bytes: None })
}

/// Compares the first third of the intervals with the last third.
fn judge_thirds(intervals: &[Interval]) -> Option<(Verdict, SteadyReason)> {
    let third_length = intervals.len() / 3;
    if third_length == 0 {
        return None;
    }
    let mean_rate = |third: &[Interval]| {
        let rates = third.iter().filter_map(|interval| interval.ops.total.iops);
        rates.sum::<f64>() / third_length as f64
    };
    let before_ops_per_s = mean_rate(&intervals[..third_length]);
    let after_ops_per_s = mean_rate(&intervals[intervals.len() - third_length..]);
    let unit = RateUnit::Transactions;
    let higher_rate = before_ops_per_s.max(after_ops_per_s);
    if (after_ops_per_s - before_ops_per_s).abs() > MIN_SHIFT_SHARE * higher_rate {
        let change = RateChange {
            unit,
            before_ops_per_s,
            after_ops_per_s,
            throughput: None,
            time: ChangeTime::BetweenThirds,
            written_bytes: None,
            is_ongoing: false,
            is_caused_by_stall: false,
        };
        return Some((Warn, SteadyReason::Changed(change)));
    }
    Some((Pass, SteadyReason::SteadyThirds { unit, before_ops_per_s, after_ops_per_s }))
}

/// The check applies only if the warm-up followed the SNIA rule.
pub fn steady_state(evidence: &Evidence) -> Vec<Finding> {
    let Some(state) = &evidence.ending.steady_state else { return Vec::new() };
    let warmup_rounds = state.rounds_iops.len() as u64;
    let Some(excursions) = excursions(&state.rounds_iops) else {
        let reason = SteadyStateReason::TooFewRounds { warmup_rounds };
        return vec![Finding::new(CheckId::SteadyState, Unknown, reason)];
    };
    let reason = SteadyStateReason::Judged {
        is_reached: state.reached,
        warmup_rounds,
        range_pct: 100.0 * excursions.range_share,
        trend_pct: 100.0 * excursions.trend_share,
    };
    vec![Finding::new(CheckId::SteadyState, if state.reached { Pass } else { Warn }, reason)]
}
