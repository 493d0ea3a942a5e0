//! Accounts for the operations whose latency the workers' counts would miss: those that outlast the
//! measured time, and those that were in flight while iogauge itself was paused.

use iogauge_core::schema::v1::evidence::{Pause, Suspension, Tally};
use iogauge_core::units::seconds;
use iogauge_core::workload::{OpGroup, OpKind, Stream};

use crate::clock::{MIN_PAUSE_NS, NEVER};
use crate::profile_schedule::WorkerProfile;
use crate::stats::InFlightOp;
use crate::worker_group::WorkerMonitor;

/// An operation that is this old when iogauge is paused may be the first of a stall.
const POSSIBLE_STALL_NS: u64 = 50_000_000;
/// The operations of a backlog are recorded with at most this many different ages.
const MAX_BACKLOG_AGES: u64 = 2000;

/// Times on the executor's clock.
#[derive(Debug, Clone, Copy)]
pub struct RunTimes {
    /// When the warm-up began.
    pub start_ns: u64,
    /// When the measured time ended.
    pub end_ns: u64,
    /// When the wait for the last operations ended.
    pub wait_end_ns: u64,
}

impl RunTimes {
    fn age_at_wait_end_ns(&self, since_ns: u64) -> u64 {
        self.wait_end_ns.saturating_sub(since_ns)
    }
}

/// Keeps only the latencies of the operations that completed after the measured time, so that they
/// do not change the rates. `longest_latency_ns` gives the longest of a kind within that time.
pub fn finished_late(
    late: Tally,
    stream: &Stream,
    longest_latency_ns: impl Fn(OpKind) -> u64,
) -> Tally {
    // An unpaced stream always has operations in flight at the end. They enter the figures only if
    // one of them was slow.
    let is_any_slow = OpKind::ALL.into_iter().any(|kind| {
        let max_ns = late.of(kind).latency.max_ns();
        max_ns.is_some_and(|max_ns| max_ns >= MIN_PAUSE_NS || max_ns > longest_latency_ns(kind))
    });
    let mut tally = Tally {
        errors: late.errors,
        pauses: late.pauses,
        requests: late.requests,
        ..Tally::default()
    };
    for (kind, late_counts) in late.kinds {
        let counts = tally.counts_mut(kind);
        if is_any_slow {
            counts.service = late_counts.service;
        }
        if is_any_slow || stream.is_paced() {
            counts.latency = late_counts.latency;
            counts.first_byte = late_counts.first_byte;
        } else {
            counts.in_flight_at_end = late_counts.latency;
        }
    }
    tally
}

/// The operations that a worker has not completed when the wait for it ends, each counted at the
/// age that it has reached by then.
pub fn never_finished(monitor: &WorkerMonitor, stream: &Stream, times: RunTimes) -> Tally {
    let stats = monitor.reader.stats();
    let mut tally = Tally::default();
    for op in stats.in_flight() {
        let counts = tally.counts_mut(op.kind);
        counts.record_never_finished(times.age_at_wait_end_ns(op.due_ns), 1);
        counts.service.record(times.age_at_wait_end_ns(op.submitted_ns), 1);
        if let Some(due_ns) = commit_due_ns(&op, stream) {
            let age_ns = times.age_at_wait_end_ns(due_ns);
            tally.counts_mut(OpKind::Commit).record_never_finished(age_ns, 1);
        }
    }
    match &monitor.lifetime {
        _ if !stream.is_paced() => {}
        None => add_backlog(&mut tally, monitor, stream, times),
        Some(lifetime) if lifetime.has_issued_its_amount() => {}
        Some(lifetime) => {
            // Nothing became due after the stream's own end, and nothing waited after its worker's.
            let own_times = RunTimes {
                start_ns: times.start_ns,
                end_ns: times.end_ns.min(times.start_ns.saturating_add(lifetime.end_ns)),
                wait_end_ns: times.wait_end_ns.min(stats.ended_ns.get()),
            };
            add_backlog(&mut tally, monitor, stream, own_times);
        }
    }
    let waiting_since_ns = stats.waiting_since_ns.get();
    let duration_ns = times.age_at_wait_end_ns(waiting_since_ns);
    if waiting_since_ns != NEVER && duration_ns >= MIN_PAUSE_NS {
        let start_ns = waiting_since_ns - times.start_ns;
        tally.pauses.push(Pause { start_ns, duration_ns, errors: 0 });
    }
    tally
}

/// Adds the operations that were due in the measured time and were never issued. Their due times
/// are taken as evenly spread from the oldest one to the end of that time.
fn add_backlog(tally: &mut Tally, monitor: &WorkerMonitor, stream: &Stream, times: RunTimes) {
    let stats = monitor.reader.stats();
    let oldest_due_ns = stats.next_due_ns.get();
    if oldest_due_ns >= times.end_ns {
        return;
    }
    if let Some(profile) = &monitor.profile {
        add_profile_backlog(tally, profile, stream, oldest_due_ns, times);
        return;
    }
    let span_ns = times.end_ns - oldest_due_ns;
    let backlog_ops = match monitor.rate_iops {
        Some(rate_iops) => {
            let one_burst = f64::from(stream.burst_ops().unwrap_or(1));
            (seconds(span_ns) * rate_iops).ceil().max(one_burst)
        }
        None => stats.backlog_ops.get() as f64,
    };
    for KindCount { kind, ops } in divide_among_kinds(stream, OpGroup::All, backlog_ops) {
        let counts = tally.counts_mut(kind);
        let step_count = ops.min(MAX_BACKLOG_AGES);
        let ops_before_step =
            |step: u64| (u128::from(ops) * u128::from(step) / u128::from(step_count)) as u64;
        for step in 0..step_count {
            let due_ns = oldest_due_ns + (span_ns as f64 * step as f64 / step_count as f64) as u64;
            let ops_in_step = ops_before_step(step + 1) - ops_before_step(step);
            counts.record_never_finished(times.age_at_wait_end_ns(due_ns), ops_in_step);
        }
    }
}

/// The same for a profile, which says when the operations were due.
fn add_profile_backlog(
    tally: &mut Tally,
    profile: &WorkerProfile,
    stream: &Stream,
    oldest_due_ns: u64,
    times: RunTimes,
) {
    for rate in &profile.rates {
        let ops_before = rate.ops_until(oldest_due_ns.saturating_sub(times.start_ns));
        let stream_ops = rate.ops_until(times.end_ns - times.start_ns) - ops_before;
        let worker_ops = stream_ops / profile.worker_count as f64;
        for KindCount { kind, ops } in divide_among_kinds(stream, rate.group, worker_ops) {
            let step_count = ops.min(MAX_BACKLOG_AGES);
            for step in 0..step_count {
                let share_before = step as f64 / step_count as f64;
                let run_ns = rate.time_after_ops_ns(ops_before + share_before * stream_ops);
                let due_ns = times.start_ns.saturating_add(run_ns.unwrap_or(0));
                let ops_in_step = ops / step_count + u64::from(step < ops % step_count);
                let age_ns = times.age_at_wait_end_ns(due_ns);
                tally.counts_mut(kind).record_never_finished(age_ns, ops_in_step);
            }
        }
    }
}

/// Marks the operations of a worker that may have been slower than they seem, because the clock
/// stood still. `suspensions` are all so far, on the executor's clock, and the last is the new one.
/// `in_flight` is what the worker had in flight during that one.
pub fn hidden_by_suspension(
    in_flight: &[InFlightOp],
    monitor: &WorkerMonitor,
    stream: &Stream,
    suspensions: &[Suspension],
) -> Tally {
    let mut tally = Tally::default();
    for op in in_flight {
        tally.counts_mut(op.kind).uncertain.add(1, suspended_since_ns(suspensions, op.due_ns));
        if let Some(due_ns) = commit_due_ns(op, stream) {
            let hidden_ns = suspended_since_ns(suspensions, due_ns);
            tally.counts_mut(OpKind::Commit).uncertain.add(1, hidden_ns);
        }
    }
    if let Some(latest) = suspensions.last()
        && may_hide_stall(latest, in_flight)
    {
        // An application's requests would have queued up during that stall.
        let missed_ops = match monitor.rate_iops {
            Some(rate_iops) => (rate_iops * seconds(latest.duration_ns)).ceil(),
            None => 1.0,
        };
        for KindCount { kind, ops } in divide_among_kinds(stream, OpGroup::All, missed_ops) {
            tally.counts_mut(kind).uncertain.add(ops, latest.duration_ns);
        }
    }
    tally
}

/// The total length of the suspensions since a time.
fn suspended_since_ns(suspensions: &[Suspension], since_ns: u64) -> u64 {
    // A worker's last reading of the clock can be a little later than a suspension's noted start.
    suspensions
        .iter()
        .filter(|suspension| suspension.start_ns + MIN_PAUSE_NS >= since_ns)
        .map(|suspension| suspension.duration_ns)
        .sum()
}

/// A hypervisor pauses a machine while its storage fails over, so a suspension with no known cause
/// may be a stall. A stop signal has another cause, but it can arrive during a stall.
fn may_hide_stall(suspension: &Suspension, in_flight: &[InFlightOp]) -> bool {
    !suspension.by_signal
        || in_flight.iter().any(|op| op.submitted_ns + POSSIBLE_STALL_NS <= suspension.start_ns)
}

/// In a stream that flushes, an unfinished write or flush is also an unfinished commit. This
/// returns when that commit was due.
fn commit_due_ns(op: &InFlightOp, stream: &Stream) -> Option<u64> {
    let has_commits = stream.io.flush_every.is_some();
    // The flushes that a trace itself holds belong to no write.
    let is_traced_flush = stream.replay().is_some() && op.commit_due_ns == 0;
    match op.kind {
        OpKind::Write if has_commits => Some(op.due_ns),
        OpKind::Flush if has_commits && !is_traced_flush => Some(op.commit_due_ns),
        _ => None,
    }
}

struct KindCount {
    kind: OpKind,
    ops: u64,
}

/// Divides operations that were never issued among a group of the mix, and adds their commits.
/// Each count is rounded up, because any one of the operations could have been of any kind.
fn divide_among_kinds(stream: &Stream, group: OpGroup, total_ops: f64) -> Vec<KindCount> {
    let mut counts = Vec::new();
    let is_in_group = |&kind: &OpKind| group.includes(kind) && stream.pct_of(kind) > 0.0;
    for kind in OpKind::ALL.into_iter().filter(is_in_group) {
        let ops = (total_ops * stream.pct_of(kind) / 100.0 / stream.share_of(group)).ceil() as u64;
        counts.push(KindCount { kind, ops });
        if kind == OpKind::Write
            && let Some(writes_per_flush) = stream.io.flush_every
        {
            let commits = ops.div_ceil(writes_per_flush.into());
            counts.push(KindCount { kind: OpKind::Commit, ops: commits });
        }
    }
    counts
}
