//! Checks that the load that ran is the load that was requested, and that it is a realistic one.

use crate::judge::check_id::CheckId;
use crate::judge::evidence::Evidence;
use crate::judge::finding::Finding;
use crate::judge::reason::{Depth, DepthReason, RateReason, RealisticReason, StreamName};
use crate::schema::v1::evidence::{StreamTarget, Tally};
use crate::schema::v1::result::Cpu;
use crate::schema::v1::result::Verdict::{Fail, Pass, Unknown, Warn};
use crate::units::{KIB, seconds};
use crate::workload::{PlayedRate, Stream};

/// `depth-held` warns if the queue held a smaller share of the requested depth.
pub const DEPTH_WARN_SHARE: f64 = 0.8;
/// `depth-held` fails if the queue held a smaller share of the requested depth.
pub const DEPTH_FAIL_SHARE: f64 = 0.5;
/// `rate-held` warns if a smaller share of the requested operations completed.
const RATE_WARN_SHARE: f64 = 0.99;
/// `rate-held` fails if a smaller share of the requested operations completed.
const RATE_FAIL_SHARE: f64 = 0.95;

/// A stream with its totals over all of its targets.
struct MeasuredStream<'a> {
    stream: &'a Stream,
    name: StreamName,
    stream_targets: Vec<&'a StreamTarget>,
    tally: Tally,
    /// The requested queue depth, over all workers and targets.
    requested_depth: f64,
    /// The number of workers over all targets.
    worker_count: f64,
    /// The mean time for which one worker was running. Workers that end after an amount of I/O do
    /// not all end together.
    running_ns: f64,
    is_on_bucket: bool,
}

fn measured_streams(evidence: &Evidence) -> impl Iterator<Item = MeasuredStream<'_>> {
    let streams = evidence.setup.test.streams();
    streams.iter().enumerate().map(move |(index, stream)| {
        let is_of_stream = |stream_target: &StreamTarget| stream_target.stream_index == index;
        let stream_targets: Vec<&StreamTarget> = evidence
            .setup
            .stream_targets
            .iter()
            .filter(|stream_target| is_of_stream(stream_target))
            .collect();
        let depth_per_target = f64::from(stream.depth) * f64::from(stream.workers);
        let tally = evidence.tally_where(is_of_stream);
        let worker_count = (f64::from(stream.workers) * stream_targets.len() as f64).max(1.0);
        let running_ns = if evidence.has_lifetime(stream) {
            tally.running.map_or(0.0, |running| running.worker_ns as f64 / worker_count)
        } else {
            evidence.loaded_ns() as f64
        };
        MeasuredStream {
            stream,
            worker_count,
            running_ns,
            is_on_bucket: stream_targets.iter().any(|it| evidence.setup.is_on_bucket(it)),
            name: StreamName((streams.len() > 1).then(|| stream.name.clone())),
            tally,
            requested_depth: depth_per_target * stream_targets.len() as f64,
            stream_targets,
        }
    })
}

/// A stream that has a weight is held back on purpose whenever it is ahead of the others.
fn keeps_queue_full(stream: &Stream) -> bool {
    stream.is_flat_out() && stream.weight.is_none()
}

pub fn depth_held(evidence: &Evidence) -> Vec<Finding> {
    if !evidence.setup.does_io() {
        return Vec::new();
    }
    // A replay is not checked, because a short trace is over before its queue is full.
    measured_streams(evidence)
        .filter(|measured| keeps_queue_full(measured.stream) && measured.stream.replay().is_none())
        .map(|measured| judge_depth(evidence, &measured))
        .collect()
}

fn judge_depth(evidence: &Evidence, measured: &MeasuredStream<'_>) -> Finding {
    /// The most of the requested depth that the start and the end of the run can excuse.
    const MAX_EXCUSED_SHARE: f64 = 0.2;
    /// How far IOPS times the mean service time may differ from the measured depth.
    const TOLERATED_MISMATCH_SHARE: f64 = 0.02;
    /// A stream that ends before it has filled its queue this often spends much of its time in
    /// filling and emptying it.
    const MIN_QUEUE_FILLS: f64 = 20.0;

    let finding = |verdict, reason| Finding::new(CheckId::DepthHeld, verdict, reason);
    let stream = measured.name.clone();
    let counts = measured.tally.all_but_commits();
    // A worker has nothing in flight while it drops the cache.
    let loaded_ns =
        measured.running_ns - measured.tally.cache_drop_ns as f64 / measured.worker_count;
    if counts.ops == 0 || loaded_ns <= 0.0 {
        return finding(Unknown, DepthReason::NothingCompleted { stream });
    }
    let achieved = measured.tally.depth_ns / loaded_ns;
    let depth =
        Depth { achieved_depth_ops: achieved, requested_depth_ops: measured.requested_depth };

    // Such an operation counts as queued, but nothing else is issued until it has finished.
    let synchronous_share = (measured.tally.synchronous_ops as f64 / counts.ops as f64).min(1.0);
    if measured.stream.depth > 1 && 1.0 - synchronous_share < DEPTH_WARN_SHARE {
        let verdict = if 1.0 - synchronous_share < DEPTH_FAIL_SHARE { Fail } else { Warn };
        let synchronous_pct = 100.0 * synchronous_share;
        return finding(verdict, DepthReason::Synchronous { stream, depth, synchronous_pct });
    }

    // An operation that was in flight when measuring started or stopped is only partly counted.
    let edge_share = 2.0 * counts.service.max_ns().unwrap_or(0) as f64 / loaded_ns;
    let held_share = achieved / measured.requested_depth + edge_share.min(MAX_EXCUSED_SHARE);
    if held_share < DEPTH_WARN_SHARE {
        let has_few_ops = (counts.ops as f64) < MIN_QUEUE_FILLS * measured.requested_depth;
        if measured.stream.lifetime.has_amount() && has_few_ops {
            return finding(Unknown, DepthReason::TooFewOperations { stream, depth });
        }
        // An application with as many threads would reach no higher depth, so this is no failure.
        if is_cpu_bound_thread_pool(evidence, measured) {
            return finding(Warn, DepthReason::CpuBound { stream, depth });
        }
        let verdict = if held_share < DEPTH_FAIL_SHARE { Fail } else { Warn };
        return finding(verdict, DepthReason::NotRefilled { stream, depth });
    }
    if measured.stream_targets.iter().any(|stream_target| stream_target.serializes_trims) {
        return finding(Unknown, DepthReason::TrimsSerialized { stream, depth });
    }
    // The sum of the service times would include operations from after the measured time. There are
    // many of those if the system was slow to give its counters before the workers were stopped.
    let implied_depth_ops = counts.service.mean_ns().unwrap_or(0.0) * counts.ops as f64 / loaded_ns;
    if (implied_depth_ops - achieved).abs() > (TOLERATED_MISMATCH_SHARE + edge_share) * achieved {
        return finding(Warn, DepthReason::Inconsistent { stream, depth, implied_depth_ops });
    }
    finding(Pass, DepthReason::Held { stream, depth })
}

fn is_cpu_bound_thread_pool(evidence: &Evidence, measured: &MeasuredStream<'_>) -> bool {
    const CPU_BOUND_PCT: f64 = 50.0;
    let mut stream_targets = measured.stream_targets.iter();
    let is_thread_pool =
        stream_targets.any(|stream_target| stream_target.threads > measured.stream.workers);
    let cpu = Cpu::from_usage(&evidence.measured.usage, evidence.loaded_ns());
    is_thread_pool && cpu.busiest_worker_pct.is_some_and(|pct| pct >= CPU_BOUND_PCT)
}

pub fn rate_held(evidence: &Evidence) -> Vec<Finding> {
    measured_streams(evidence)
        .filter(|measured| measured.stream.is_paced())
        .map(|measured| judge_rate(evidence, &measured))
        .collect()
}

fn judge_rate(evidence: &Evidence, measured: &MeasuredStream<'_>) -> Finding {
    /// A queue that held more than this share of its depth on average counts as full.
    const FULL_QUEUE_SHARE: f64 = 0.8;

    let stream = measured.name.clone();
    let has_lifetime = evidence.has_lifetime(measured.stream);
    if has_lifetime && measured.running_ns == 0.0 {
        return Finding::new(CheckId::RateHeld, Unknown, RateReason::NeverStarted { stream });
    }
    let loaded_s = measured.running_ns / 1e9;
    let completed_ops = measured.tally.scheduled().ops as f64;
    let achieved_iops = completed_ops / loaded_s;
    let requested_iops = requested_iops(evidence, measured.stream);
    let due_ops = requested_iops * loaded_s;

    // Random arrivals, and operations that are in flight at the end, are no shortfall.
    let in_flight_ops = measured.requested_depth.min(due_ops / 10.0);
    // The workers take turns, so each may end by itself up to one operation after the first.
    let rounding_ops = if has_lifetime { measured.worker_count } else { 1.0 };
    let credited_ops = completed_ops
        + arrival_tolerance_ops(measured.stream, due_ops)
        + in_flight_ops
        + rounding_ops;
    let held_share = credited_ops / due_ops;
    if held_share >= RATE_WARN_SHARE {
        let mean_lateness_ns = measured.tally.lateness.mean_ns();
        let reason = RateReason::Held { stream, achieved_iops, requested_iops, mean_lateness_ns };
        return Finding::new(CheckId::RateHeld, Pass, reason);
    }

    // A profile fills the queue only in its peaks. By Little's law, it was full in those if the
    // peak rate times the service time reaches the depth.
    let peak_to_mean_ratio = peak_to_mean_ratio(measured.stream);
    let mean_depth = measured.tally.depth_ns / measured.running_ns;
    let was_queue_full =
        mean_depth * peak_to_mean_ratio > FULL_QUEUE_SHARE * measured.requested_depth;
    let achieved_pct = 100.0 * completed_ops / due_ops;
    let reason = RateReason::Missed {
        stream,
        achieved_iops,
        requested_iops,
        achieved_pct,
        was_queue_full,
        is_bucket: measured.is_on_bucket,
    };
    let verdict = if held_share < RATE_FAIL_SHARE { Fail } else { Warn };
    Finding::new(CheckId::RateHeld, verdict, reason)
}

/// It is 1 for a steady rate.
fn peak_to_mean_ratio(stream: &Stream) -> f64 {
    let curves = stream.rate_curves().into_iter();
    curves.map(|(_, curve)| curve.peak_iops() / curve.mean_iops()).fold(1.0, f64::max)
}

/// A stream that follows another takes its rate from what that stream completed.
fn requested_iops(evidence: &Evidence, stream: &Stream) -> f64 {
    if stream.profile().is_some()
        && let Some(playback) = evidence.setup.playback()
    {
        let start_ns = evidence.warmup_ns;
        let end_ns = start_ns + evidence.loaded_ns();
        let due_ops = |rate: &PlayedRate| rate.ops_until(end_ns) - rate.ops_until(start_ns);
        let total_ops: f64 = playback.rates(stream).iter().map(due_ops).sum();
        return total_ops / seconds(evidence.loaded_ns());
    }
    if let Some(iops) = stream.rate_iops() {
        return iops;
    }
    let Some(follow) = stream.follow() else { return 0.0 };
    let followed_counts = evidence
        .tally_of_stream(&follow.stream)
        .sum(|key| key.io_kind().is_some_and(|kind| follow.follows(kind)));
    let leader_ns = evidence.running_ns_where(|stream_target| {
        evidence.setup.stream_of(stream_target).is_some_and(|leader| leader.name == follow.stream)
    });
    followed_counts.ops as f64 * follow.ratio / seconds(leader_ns.max(1))
}

/// How many fewer operations than `due_ops` the schedule itself may have produced.
fn arrival_tolerance_ops(stream: &Stream, due_ops: f64) -> f64 {
    const STANDARD_DEVIATIONS: f64 = 4.0;
    let burst_ops = f64::from(stream.burst_ops().unwrap_or(1));
    if stream.arrival().is_poisson() {
        STANDARD_DEVIATIONS * (due_ops * burst_ops).sqrt()
    } else {
        burst_ops - 1.0
    }
}

/// Looks for settings whose figures are correct but still mislead.
pub fn realistic(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    // Hundreds of requests at once, each of over 10 ms, are usual on a bucket.
    for measured in measured_streams(evidence).filter(|measured| !measured.is_on_bucket) {
        // The sizes of a captured load are those of a real application.
        let is_captured = evidence.setup.test.captured.is_some();
        let size_problem = if is_captured { None } else { tiny_blocks(&measured) };
        let problem =
            size_problem.or_else(|| deep_queue(&measured)).or_else(|| patterned_data(&measured));
        findings.push(match problem {
            Some(reason) => Finding::new(CheckId::Realistic, Warn, reason),
            None => Finding::new(CheckId::Realistic, Pass, RealisticReason::Realistic),
        });
    }
    findings
}

fn patterned_data(measured: &MeasuredStream<'_>) -> Option<RealisticReason> {
    let has_pattern = measured.stream.content.pattern.is_some();
    has_pattern.then(|| RealisticReason::PatternedData { stream: measured.name.clone() })
}

fn tiny_blocks(measured: &MeasuredStream<'_>) -> Option<RealisticReason> {
    const TINY_BLOCK_BYTES: u64 = KIB;
    let stream = measured.stream;
    let tiny_entries = stream.mix.iter().filter(|entry| entry.bytes <= TINY_BLOCK_BYTES);
    let tiny_pct: f64 = tiny_entries.map(|entry| entry.pct).sum();
    // Tiny files are common, so they are no reason to warn.
    if stream.is_tree() || tiny_pct < 50.0 {
        return None;
    }
    Some(RealisticReason::TinyBlocks {
        stream: measured.name.clone(),
        smallest_block_bytes: stream.block_sizes().min().unwrap_or(0),
    })
}

fn deep_queue(measured: &MeasuredStream<'_>) -> Option<RealisticReason> {
    const DEEP_QUEUE_OPS: u64 = 64;
    const SLOW_LATENCY_NS: f64 = 10e6;
    let stream = measured.stream;
    let depth_per_target = u64::from(stream.depth) * u64::from(stream.workers);
    let is_deep = keeps_queue_full(stream) && depth_per_target > DEEP_QUEUE_OPS;
    let counts = measured.tally.scheduled();
    let is_slow = counts.ops > 0 && counts.latency.mean_ns().is_some_and(|ns| ns > SLOW_LATENCY_NS);
    if !(is_deep && is_slow) {
        return None;
    }
    let achieved_iops = 1e9 * counts.ops as f64 / measured.running_ns;
    Some(RealisticReason::DeepQueue {
        stream: measured.name.clone(),
        requested_depth_ops: measured.requested_depth,
        achieved_iops,
        queue_time_ns: 1e9 * measured.requested_depth / achieved_iops,
    })
}
