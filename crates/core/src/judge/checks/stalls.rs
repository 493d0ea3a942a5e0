//! Checks for times in which the storage, or iogauge itself, stood still.

use crate::histogram::Histogram;
use crate::judge::check_id::CheckId;
use crate::judge::evidence::Evidence;
use crate::judge::finding::Finding;
use crate::judge::reason::{Outages, StallReason, SuspendedReason};
use crate::schema::v1::OpKind;
use crate::schema::v1::evidence::{Pause, Tally};
use crate::schema::v1::result::Stall;
use crate::schema::v1::result::Verdict::{self, Fail, Pass, Unknown, Warn};
use crate::units::seconds;
use crate::workload::{FileTree, OnError, Stream};

/// Nothing that is shorter than this counts as a stall.
pub const MIN_STALL_NS: u64 = 500_000_000;
/// A pause is a stall if it is this many times longer than the p90 service time.
const STALL_TO_P90_RATIO: u64 = 5;
/// A single operation has stalled if it took this many times longer than the median of its kind.
const SLOW_OP_TO_MEDIAN_RATIO: u64 = 20;

/// The pauses that were long for this load, and all outages. Storage that is merely slow all the
/// time has no stalls.
pub fn find_stalls(evidence: &Evidence) -> Vec<Stall> {
    let mut combined = Tally::default();
    for (stream_target, tally) in evidence.tallies() {
        let service = tally.sum(|_| true).service;
        let percentile_ns = |pct| service.percentile_ns(pct).unwrap_or(0);
        let mut limit_ns = percentile_ns(90.0).saturating_mul(STALL_TO_P90_RATIO);
        if evidence.setup.stream_of(stream_target).is_some_and(Stream::is_paced) {
            // A gentle load has so few operations that frequent stalls set its p90 themselves.
            limit_ns = limit_ns.min(percentile_ns(50.0).saturating_mul(SLOW_OP_TO_MEDIAN_RATIO));
        }
        let is_stall = |pause: &Pause| pause.errors > 0 || pause.duration_ns > limit_ns;
        let stalled_pauses: Vec<Pause> = tally.pauses.iter().copied().filter(is_stall).collect();
        combined.add_pauses(&stalled_pauses);
    }
    let to_stall = |pause: &Pause| Stall {
        started_at: evidence.time_at(pause.start_ns),
        start_s: seconds(pause.start_ns),
        duration_s: seconds(pause.duration_ns),
        errors: pause.errors,
    };
    combined.pauses.iter().map(to_stall).collect()
}

pub fn stalls(evidence: &Evidence) -> Vec<Finding> {
    let (verdict, reason) = judge_stalls(evidence);
    vec![Finding::new(CheckId::Stalls, verdict, reason)]
}

fn judge_stalls(evidence: &Evidence) -> (Verdict, StallReason) {
    if let Some(description) = evidence.ending.hung.clone() {
        return (Fail, StallReason::Hung { description });
    }
    let streams = evidence.setup.test.streams();
    let stalls = find_stalls(evidence);
    let failed_ops = evidence.totals().errors;
    if failed_ops > 0 && streams.iter().any(|stream| stream.io.on_error == OnError::Retry) {
        return (Warn, StallReason::Retried { outages: outages(&stalls), retried_ops: failed_ops });
    }
    if let Some(longest) = longest_stall(stalls.iter()) {
        let reason = StallReason::Stalled {
            stall_count: stalls.len() as u64,
            longest_s: longest.duration_s,
            longest_start_s: longest.start_s,
            is_paced: streams.iter().all(Stream::is_paced),
        };
        return (Warn, reason);
    }

    // No worker saw all of its operations stop, but a stall can show in other ways.
    if evidence.series.ops() == 0 {
        return (Unknown, StallReason::NothingCompleted);
    }
    if let Some(reason) = stalled_operation(evidence).or_else(|| idle_end_of_killed_run(evidence)) {
        return (Warn, reason);
    }
    match evidence.ending.final_flush_ns {
        Some(flush_ns) if flush_ns >= MIN_STALL_NS => {
            (Unknown, StallReason::LongFinalFlush { final_flush_s: seconds(flush_ns) })
        }
        _ => (Pass, StallReason::NoStall),
    }
}

fn longest_stall<'a>(stalls: impl Iterator<Item = &'a Stall>) -> Option<&'a Stall> {
    stalls.max_by(|a, b| a.duration_s.total_cmp(&b.duration_s))
}

/// An outage is a stall in which operations failed.
fn outages(stalls: &[Stall]) -> Option<Outages> {
    let outages = || stalls.iter().filter(|stall| stall.errors > 0);
    let longest = longest_stall(outages())?;
    Some(Outages {
        outage_count: outages().count() as u64,
        longest_s: longest.duration_s,
        longest_start_s: longest.start_s,
    })
}

/// The slowest operation that took far longer than others of its kind.
fn stalled_operation(evidence: &Evidence) -> Option<StallReason> {
    let mut slowest: Option<(u64, OpKind)> = None;
    for (stream_target, tally) in evidence.tallies() {
        let stream = evidence.setup.stream_of(stream_target);
        let objects = stream.filter(|_| evidence.setup.is_on_bucket(stream_target));
        let size_ratio = objects.and_then(Stream::tree).map_or(1, largest_to_median_size_ratio);
        for (key, counts) in &tally.kinds {
            // Transactions differ too much in size for one slow transaction to be a stall. A commit
            // only repeats the times of its write and its flush.
            let Some(kind) = key.io_kind().filter(|kind| *kind != OpKind::Commit) else { continue };
            // A large object takes longer than the median one, but its first byte does not.
            let size_ratio = if kind.moves_data() || kind.carries_data() { size_ratio } else { 1 };
            let max_ratio = SLOW_OP_TO_MEDIAN_RATIO.max(2 * size_ratio);
            let longest_ns = outlier_ns(&counts.service, max_ratio).or_else(|| {
                outlier_ns(&counts.first_byte, SLOW_OP_TO_MEDIAN_RATIO).filter(|_| size_ratio > 1)
            });
            slowest = slowest.max(longest_ns.map(|longest_ns| (longest_ns, kind)));
        }
    }
    let (longest_ns, kind) = slowest?;
    Some(StallReason::SlowOperation { kind, longest_s: seconds(longest_ns) })
}

/// The longest time, if it is long enough for a stall and over `max_ratio` times the median. This
/// uses the median, because a stall can delay a large share of one kind.
fn outlier_ns(times: &Histogram, max_ratio: u64) -> Option<u64> {
    let longest_ns = times.max_ns()?;
    let median_ns = times.percentile_ns(50.0)?;
    (longest_ns >= MIN_STALL_NS && longest_ns / max_ratio > median_ns).then_some(longest_ns)
}

fn largest_to_median_size_ratio(tree: &FileTree) -> u64 {
    let mut sizes = tree.file_sizes.clone();
    sizes.sort_by_key(|size| size.bytes);
    let largest_bytes = sizes.last().map_or(0, |size| size.bytes);
    let mut covered_pct = 0.0;
    for size in sizes {
        covered_pct += size.pct;
        if covered_pct >= 50.0 {
            return largest_bytes / size.bytes.max(1);
        }
    }
    1
}

/// A killed run has no record of a stall that was still going on, except for its empty intervals.
fn idle_end_of_killed_run(evidence: &Evidence) -> Option<StallReason> {
    const MIN_IDLE_S: f64 = 0.9;
    /// A load that would have completed fewer operations in that time may be idle by chance.
    const MIN_EXPECTED_OPS: f64 = 100.0;
    let idle_s: f64 = evidence
        .intervals
        .iter()
        .rev()
        .take_while(|interval| interval.ops.kinds().next().is_none())
        .map(|interval| interval.duration_s)
        .sum();
    // Only the streams that were still running at the end can be expected to complete anything.
    let last_stretch;
    let series = if evidence.setup.test.has_lifetimes() {
        last_stretch = evidence.stretches().pop()?;
        let end_s = last_stretch.start_s + last_stretch.series.duration_s();
        if end_s + MIN_IDLE_S / 2.0 < evidence.series.duration_s() {
            return None;
        }
        &last_stretch.series
    } else {
        &evidence.series
    };
    let expected_ops = idle_s * series.ops() as f64 / series.duration_s();
    let is_stalled =
        evidence.ending.is_missing && idle_s >= MIN_IDLE_S && expected_ops >= MIN_EXPECTED_OPS;
    is_stalled.then_some(StallReason::IdleAtEnd { idle_s })
}

/// The check applies only if iogauge was paused after the warm-up.
pub fn suspended(evidence: &Evidence) -> Vec<Finding> {
    let suspensions = &evidence.measured.suspensions;
    let Some(first) = suspensions.first() else { return Vec::new() };
    let reason = SuspendedReason {
        pause_count: suspensions.len() as u64,
        paused_s: suspensions.iter().map(|suspension| seconds(suspension.duration_ns)).sum(),
        first_start_s: seconds(first.start_ns),
        by_signal: suspensions.iter().all(|suspension| suspension.by_signal),
    };
    vec![Finding::new(CheckId::Suspended, Warn, reason)]
}
