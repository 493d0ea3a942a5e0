//! The statistics that one worker shares with the supervisor.
//!
//! There are two buffers. The worker counts in one while the supervisor reads the other. The worker
//! never waits for the supervisor, and never makes a system call while it is writing to a buffer.
//! So the supervisor can swap the buffers even when the storage has hung.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use iogauge_core::schema::v1::evidence::Tally;
use iogauge_core::workload::OpKind;

use super::buffer::StatsBuffer;
use super::fault::WorkerFault;
use super::in_flight::{InFlightCell, InFlightOp};
use super::priorities::PriorityName;
use crate::clock::NEVER;

/// A number that one thread writes and others read. With one writer, adding to it needs no locked
/// instruction.
#[derive(Debug, Default)]
pub struct SharedNumber(AtomicU64);

impl SharedNumber {
    fn new(value: u64) -> Self {
        SharedNumber(AtomicU64::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    /// Sets the number to `value` if that is lower.
    #[inline(always)]
    pub fn lower_to(&self, value: u64) {
        self.set(self.get().min(value));
    }
}

/// What a worker's statistics need room for.
#[derive(Debug, Clone, Default)]
pub struct StatsSpec {
    pub depth: u32,
    /// The kinds of operation whose times are recorded.
    pub measured_kinds: Vec<OpKind>,
    pub is_paced: bool,
    pub times_first_bytes: bool,
    /// The priorities whose reads and writes are also counted apart. Usually there are none.
    pub priorities: Vec<PriorityName>,
}

impl StatsSpec {
    pub fn memory_bytes(&self) -> u64 {
        let kind_count = self.measured_kinds.len() + 2 * self.priorities.len();
        let histogram_bytes = 2 * StatsBuffer::histogram_memory_bytes(kind_count, self.is_paced);
        let in_flight_bytes = self.depth as usize * size_of::<InFlightCell>();
        (size_of::<WorkerStats>() + histogram_bytes + in_flight_bytes) as u64
    }
}

/// The value of [`WorkerStats::write_state`]: the lowest bit is the buffer that the worker writes
/// to, and the other bits count the writes that it has begun. Both are in one number so that one
/// atomic instruction begins a write and learns its buffer.
#[derive(Debug, Clone, Copy)]
struct WriteState(u64);

impl WriteState {
    const BUFFER_BIT: u64 = 1;
    const ONE_WRITE: u64 = 2;

    #[inline(always)]
    fn buffer_index(self) -> usize {
        (self.0 & Self::BUFFER_BIT) as usize
    }

    #[inline(always)]
    fn writes_begun(self) -> u64 {
        self.0 / Self::ONE_WRITE
    }
}

/// The alignment keeps the statistics of two workers off the same cache line.
#[derive(Debug)]
#[repr(align(128))]
pub struct WorkerStats {
    /// A [`WriteState`].
    write_state: AtomicU64,
    writes_ended: AtomicU64,
    buffers: [UnsafeCell<StatsBuffer>; 2],
    /// One for each slot.
    pub in_flight_cells: Box<[InFlightCell]>,
    completed_ops_by_kind: [SharedNumber; OpKind::COUNT],
    pub completed_bytes: SharedNumber,
    /// This goes up while a long transfer moves on, although nothing completes.
    pub transfer_steps: SharedNumber,
    /// When the oldest operation that is not yet issued is due.
    pub next_due_ns: SharedNumber,
    /// For a worker that follows others: how many operations are due and not yet issued.
    pub backlog_ops: SharedNumber,
    /// Since when operations have been in flight without one succeeding, or `NEVER`.
    pub waiting_since_ns: SharedNumber,
    /// The time up to which the queue depth has been counted in the buffers.
    pub depth_counted_until_ns: SharedNumber,
    /// All the time that the worker has spent dropping the cache between passes.
    pub cache_drop_ns: SharedNumber,
    /// When the worker's last operation ended, or `NEVER` while it is still running.
    pub ended_ns: SharedNumber,
    /// Whether the buffers count each priority apart.
    pub counts_priorities: bool,
    fault: OnceLock<WorkerFault>,
    is_finished: AtomicBool,
    has_panicked: AtomicBool,
}

// SAFETY: only `StatsWriter` and `StatsReader` reach the buffers. There is one of each, and
// `write_state` and `writes_ended` keep them on different buffers.
unsafe impl Sync for WorkerStats {}

impl WorkerStats {
    pub fn create(spec: &StatsSpec) -> (StatsWriter, StatsReader) {
        let new_buffer = || UnsafeCell::new(StatsBuffer::new(spec));
        let stats = Arc::new(WorkerStats {
            write_state: AtomicU64::new(0),
            writes_ended: AtomicU64::new(0),
            buffers: [new_buffer(), new_buffer()],
            in_flight_cells: (0..spec.depth).map(|_| InFlightCell::default()).collect(),
            completed_ops_by_kind: Default::default(),
            completed_bytes: SharedNumber::new(0),
            transfer_steps: SharedNumber::new(0),
            next_due_ns: SharedNumber::new(NEVER),
            backlog_ops: SharedNumber::new(0),
            waiting_since_ns: SharedNumber::new(NEVER),
            depth_counted_until_ns: SharedNumber::new(0),
            cache_drop_ns: SharedNumber::new(0),
            ended_ns: SharedNumber::new(NEVER),
            counts_priorities: !spec.priorities.is_empty(),
            fault: OnceLock::new(),
            is_finished: AtomicBool::new(false),
            has_panicked: AtomicBool::new(false),
        });
        (StatsWriter { stats: stats.clone() }, StatsReader { stats, state_at_swap: None })
    }

    /// The running total of completed operations of one kind.
    #[inline(always)]
    pub fn completed_ops(&self, kind: OpKind) -> &SharedNumber {
        &self.completed_ops_by_kind[kind.index()]
    }

    pub fn in_flight(&self) -> impl Iterator<Item = InFlightOp> {
        self.in_flight_cells.iter().filter_map(InFlightCell::get)
    }

    /// The queue depth over time that is in no buffer yet, because the worker is still waiting.
    pub fn uncounted_depth_ns(&self, now_ns: u64) -> f64 {
        let counted_until_ns = self.depth_counted_until_ns.get();
        self.in_flight()
            .map(|op| now_ns.saturating_sub(op.submitted_ns.max(counted_until_ns)) as f64)
            .sum()
    }

    /// Why the worker gave up, if it did.
    pub fn fault(&self) -> Option<&WorkerFault> {
        self.fault.get()
    }

    /// Only the first fault is kept, because later ones usually follow from it.
    pub fn record_fault(&self, fault: WorkerFault) {
        let _ = self.fault.set(fault);
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Acquire)
    }

    pub fn mark_finished(&self) {
        self.is_finished.store(true, Release);
    }

    pub fn has_panicked(&self) -> bool {
        self.has_panicked.load(Acquire)
    }

    /// Every thread that runs the worker holds this guard while it does so.
    pub fn panic_guard(&self) -> PanicGuard<'_> {
        PanicGuard(self)
    }
}

/// Ends the worker with a fault if its thread panics. The supervisor would otherwise go on
/// measuring a worker that no longer exists, and then report the storage as hung.
#[derive(Debug)]
pub struct PanicGuard<'a>(&'a WorkerStats);

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.has_panicked.store(true, Release);
            self.0.record_fault(WorkerFault::Panic);
            self.0.mark_finished();
        }
    }
}

/// The worker's side of its statistics.
#[derive(Debug)]
pub struct StatsWriter {
    stats: Arc<WorkerStats>,
}

impl StatsWriter {
    pub fn stats(&self) -> Arc<WorkerStats> {
        self.stats.clone()
    }

    /// `update` must not block, because the supervisor may be waiting for it.
    #[inline(always)]
    pub fn write(&mut self, update: impl FnOnce(&mut StatsBuffer)) {
        let state = WriteState(self.stats.write_state.fetch_add(WriteState::ONE_WRITE, Acquire));
        let _end_of_write =
            EndOfWrite { writes_ended: &self.stats.writes_ended, count: state.writes_begun() + 1 };
        // SAFETY: the reader touches this buffer only after it has swapped away from it and has
        // then seen `writes_ended` include this write, which happens after `update` returns.
        update(unsafe { &mut *self.stats.buffers[state.buffer_index()].get() });
    }
}

/// Ends a write when it is dropped. That also happens during a panic, so the supervisor is never
/// left waiting for a write that will not end.
struct EndOfWrite<'a> {
    writes_ended: &'a AtomicU64,
    count: u64,
}

impl Drop for EndOfWrite<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.writes_ended.store(self.count, Release);
    }
}

/// The supervisor's side of a worker's statistics.
#[derive(Debug)]
pub struct StatsReader {
    stats: Arc<WorkerStats>,
    /// This is set after a swap, until the old buffer's counts are taken.
    state_at_swap: Option<WriteState>,
}

impl StatsReader {
    pub fn stats(&self) -> &WorkerStats {
        &self.stats
    }

    /// Makes the worker write to the other buffer from now on. This is quick, so that all workers
    /// can end a sample at nearly the same time.
    pub fn swap_buffers(&mut self) {
        if self.state_at_swap.is_none() {
            let state = self.stats.write_state.fetch_xor(WriteState::BUFFER_BIT, AcqRel);
            self.state_at_swap = Some(WriteState(state));
        }
    }

    /// Takes what was counted up to the last swap.
    pub fn take_tally(&mut self) -> Tally {
        let Some(state) = self.state_at_swap.take() else { return Tally::default() };
        while self.stats.writes_ended.load(Acquire) < state.writes_begun() {
            std::thread::yield_now();
        }
        // SAFETY: every write that began before the swap has ended, later writes use the other
        // buffer, and only this reader can swap back.
        let buffer = unsafe { &mut *self.stats.buffers[state.buffer_index()].get() };
        buffer.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stats_for_reads() -> (StatsWriter, StatsReader) {
        let spec =
            StatsSpec { depth: 1, measured_kinds: vec![OpKind::Read], ..StatsSpec::default() };
        WorkerStats::create(&spec)
    }

    #[test]
    fn swapping_buffers_under_a_busy_worker_loses_and_splits_no_operation() {
        let (mut writer, mut reader) = stats_for_reads();
        let worker = std::thread::spawn(move || {
            for time_ns in 0..2_000_000 {
                writer.write(|buffer| {
                    buffer.of_kind(OpKind::Read).service.record(time_ns, 1);
                    buffer.of_kind(OpKind::Read).bytes += 512;
                });
            }
        });
        let mut total_ops = 0;
        loop {
            let is_last_sample = worker.is_finished();
            reader.swap_buffers();
            let counts = reader.take_tally().total();
            assert_eq!(counts.bytes, counts.ops * 512);
            total_ops += counts.ops;
            if is_last_sample {
                break;
            }
        }
        assert_eq!(total_ops, 2_000_000);
    }

    #[test]
    fn a_panic_in_the_middle_of_a_write_does_not_leave_the_supervisor_waiting() {
        let (mut writer, mut reader) = stats_for_reads();
        let worker = std::thread::spawn(move || {
            let stats = writer.stats();
            let _guard = stats.panic_guard();
            writer.write(|buffer| {
                buffer.errors += 1;
                panic!("a bug in the worker");
            });
        });
        assert!(worker.join().is_err());
        reader.swap_buffers();
        assert_eq!(reader.take_tally().errors, 1);
        assert!(reader.stats().is_finished());
        assert!(matches!(reader.stats().fault(), Some(WorkerFault::Panic)));
    }
}
