//! The state of a worker. The files beside this one hold the steps that work on it.

use std::io;
use std::sync::Arc;

use super::timers::LifetimeState;
use crate::backend::{Backend, Completion, Slot};
use crate::clock::NEVER;
use crate::job::{CachedFiles, WorkerControl, WorkerJob};
use crate::op::{Op, OpResult};
use crate::schedule::Schedule;
use crate::source::OpSource;
use crate::stats::{StatsWriter, WorkerFault, WorkerStats};
use crate::touched_units::TouchedUnits;

/// The memory that a worker needs to keep track of one slot.
pub const MEMORY_BYTES_PER_SLOT: u64 =
    (size_of::<TimedOp>() + size_of::<Completion>() + 2 * size_of::<Slot>()) as u64;

/// The operation that a slot holds, and the times from which its latency is counted.
#[derive(Debug, Clone, Copy)]
pub(super) struct TimedOp {
    pub op: Op,
    /// For an operation that is due when it is submitted, this is `NEVER` until then.
    pub due_ns: u64,
    pub submitted_ns: u64,
    /// For the flush that follows a write: when that write was due. The two are timed together as
    /// a commit.
    pub commit_due_ns: u64,
    /// For the flush that follows a write: when that write was submitted.
    pub commit_submitted_ns: u64,
}

impl TimedOp {
    const UNUSED: TimedOp = TimedOp {
        op: Op::UNUSED,
        due_ns: NEVER,
        submitted_ns: 0,
        commit_due_ns: NEVER,
        commit_submitted_ns: NEVER,
    };

    /// An operation has succeeded only if it moved all of its bytes.
    #[inline(always)]
    pub fn has_succeeded(&self, result: OpResult) -> bool {
        matches!(result, Ok(moved_bytes) if moved_bytes == self.op.bytes)
    }
}

/// The failed operations of a worker that tries them again.
#[derive(Debug)]
pub(super) struct RetryState {
    /// The operations that wait for their next attempt, each with the result of its last.
    pub waiting: Vec<Completion>,
    pub next_attempt_ns: u64,
    /// For each slot, whether its operation has failed and has not succeeded since.
    pub is_failing: Box<[bool]>,
    pub failing_count: u32,
    /// When the first operation that failed in the present outage was submitted, or `NEVER`.
    pub outage_start_ns: u64,
    pub outage_errors: u64,
    pub give_up_ns: u64,
}

impl RetryState {
    fn new(depth: usize) -> Self {
        RetryState {
            waiting: Vec::with_capacity(depth),
            next_attempt_ns: NEVER,
            is_failing: vec![false; depth].into(),
            failing_count: 0,
            outage_start_ns: NEVER,
            outage_errors: 0,
            give_up_ns: NEVER,
        }
    }
}

/// Worker state without the stats writer, so that both can be borrowed mutably.
pub(super) struct WorkerState<B> {
    pub backend: B,
    pub source: OpSource,
    pub schedule: Schedule,
    pub stats: Arc<WorkerStats>,
    pub control: Arc<WorkerControl>,
    pub touched_units: Option<TouchedUnits>,
    pub retry_state: Option<RetryState>,
    pub lifetime: Option<Box<LifetimeState>>,
    /// Whether `run_timers` can have anything to do. Other workers need only this one test.
    pub has_timers: bool,
    /// Whether a success needs nothing more than its slot to be freed.
    pub frees_slots_at_once: bool,
    pub counts_priorities: bool,
    pub cached_files: CachedFiles,
    /// One for each slot, by its index.
    pub timed_ops: Vec<TimedOp>,
    pub free_slots: Vec<Slot>,
    /// The slots whose operations are queued next.
    pub batch: Vec<Slot>,
    pub reaches_device: bool,
    pub appends: bool,
    /// Zero means that writes are not followed by flushes.
    pub writes_per_flush: u32,
    /// For each file, the writes since its last flush. This is empty without `writes_per_flush`.
    pub unflushed_writes: Vec<u32>,
    pub start_ns: u64,
    /// The last reading of the clock.
    pub now_ns: u64,
    /// Since when at least one slot has been free.
    pub has_free_slot_since_ns: u64,
    /// The operations in flight, summed over the time that is in no stats buffer yet.
    pub uncounted_depth_ns: i64,
    /// When the storage stalled before the next batch could be queued, or `NEVER`.
    pub stall_start_ns: u64,
    /// Operations that are due later than this are not issued.
    pub last_due_ns: u64,
    /// After the request to stop: when the time for issuing overdue operations runs out.
    pub catch_up_deadline_ns: u64,
    /// Whether the worker issues nothing more, and only waits for what is in flight.
    pub is_ending: bool,
}

impl<B: Backend> WorkerState<B> {
    pub fn new(mut job: WorkerJob, mut backend: B, start_ns: u64) -> (Self, StatsWriter) {
        job.schedule.set_start_ns(start_ns);
        let lifetime = (job.lifetime.as_ref())
            .map(|lifetime| Box::new(LifetimeState::new(lifetime, start_ns, &mut job.schedule)));
        let mut free_slots = backend.buffers().take_slots();
        // Slots are taken from the end, and the first should be used first.
        free_slots.reverse();
        let depth = free_slots.len();
        let flushed_file_count = if job.writes_per_flush.is_some() { job.file_count } else { 0 };
        let counts_priorities = job.stats_writer.stats().counts_priorities;
        let state = WorkerState {
            backend,
            has_timers: job.retries || lifetime.is_some() || job.source.waits_between_passes(),
            frees_slots_at_once: job.writes_per_flush.is_none()
                && !job.retries
                && !counts_priorities,
            counts_priorities,
            source: job.source,
            schedule: job.schedule,
            stats: job.stats_writer.stats(),
            control: job.control,
            touched_units: job.touched_units,
            retry_state: job.retries.then(|| RetryState::new(depth)),
            lifetime,
            cached_files: job.cached_files,
            timed_ops: vec![TimedOp::UNUSED; depth],
            free_slots,
            batch: Vec::with_capacity(depth),
            reaches_device: job.reaches_device,
            appends: job.appends,
            writes_per_flush: job.writes_per_flush.unwrap_or(0),
            unflushed_writes: vec![0; flushed_file_count as usize],
            start_ns,
            now_ns: start_ns,
            has_free_slot_since_ns: start_ns,
            uncounted_depth_ns: 0,
            stall_start_ns: NEVER,
            last_due_ns: NEVER,
            catch_up_deadline_ns: NEVER,
            is_ending: false,
        };
        (state, job.stats_writer)
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.timed_ops.len()
    }

    /// The slots that are not free. That includes those in the batch and those waiting for a retry.
    #[inline(always)]
    pub fn busy_slot_count(&self) -> usize {
        self.timed_ops.len() - self.free_slots.len()
    }

    /// Reads the clock, and counts all busy slots as in flight since the last reading.
    #[inline(always)]
    pub fn read_clock(&mut self) {
        self.read_clock_with_depth(self.busy_slot_count());
    }

    /// Reads the clock, and counts this many operations as in flight since the last reading.
    #[inline(always)]
    pub fn read_clock_with_depth(&mut self, in_flight_count: usize) {
        let now_ns = self.backend.now_ns().max(self.now_ns);
        self.uncounted_depth_ns += (in_flight_count as u64 * (now_ns - self.now_ns)) as i64;
        self.now_ns = now_ns;
    }

    /// Issues nothing more. The worker ends when the operations in flight have completed.
    #[cold]
    pub fn give_up(&mut self, fault: WorkerFault) {
        self.stats.record_fault(fault);
        self.is_ending = true;
    }

    /// A broken backend will never give its slots back. The worker forgets all slots, so that none
    /// counts as busy and it ends at once.
    #[cold]
    pub fn abandon_broken_backend(&mut self, error: io::Error) {
        self.give_up(WorkerFault::BrokenBackend(error));
        self.retry_state = None;
        self.free_slots.clear();
        self.timed_ops.clear();
    }
}
