//! The first half of a worker's iteration: from operations that are due to the backend's queue.

use super::state::WorkerState;
use crate::backend::Backend;
use crate::clock::{MIN_PAUSE_NS, NEVER};
use crate::job::CatchUp;
use crate::source::NextOp;
use crate::stats::{StatsWriter, WorkerFault};

/// Making data takes time. A batch is queued once this much has been made for it, so that its
/// first operations do not wait for the data of its later ones.
const MAX_BATCH_DATA_BYTES: u32 = 128 << 10;
/// A device that completes in batches would stand idle while a whole new batch is being queued.
/// So this many operations are submitted at once, and then twice as many each time.
const FIRST_SUBMIT_COUNT: usize = 2;

/// Why no more operations were put in a batch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum BatchEnd {
    /// No more operations are due, or no slot is free.
    NothingMore,
    /// The batch has reached `MAX_BATCH_DATA_BYTES`.
    EnoughData,
    /// The next operation has to wait for another.
    Blocked,
}

impl<B: Backend> WorkerState<B> {
    #[cold]
    pub fn handle_stop_request(&mut self) {
        self.end_after_catching_up(self.control.catch_up());
    }

    /// Ends the worker, unless it may still catch up on operations that are overdue.
    #[cold]
    pub fn end_after_catching_up(&mut self, catch_up: CatchUp) {
        self.last_due_ns = self.last_due_ns.min(catch_up.end_ns.saturating_sub(1));
        if !self.schedule.is_paced() || self.schedule.next_due_ns() >= catch_up.end_ns {
            self.is_ending = true;
        } else if !self.free_slots.is_empty() {
            let deadline_ns = self.now_ns + catch_up.time_limit_ns;
            self.catch_up_deadline_ns = self.catch_up_deadline_ns.min(deadline_ns);
            self.is_ending = self.now_ns >= self.catch_up_deadline_ns;
        }
    }

    /// Puts the operations that are due in free slots, and those slots in the batch.
    #[inline(always)]
    pub fn fill_batch(&mut self) -> BatchEnd {
        let mut data_bytes = 0;
        self.source.set_elapsed_ns(self.now_ns - self.start_ns);
        while !self.is_ending && self.schedule.is_due(self.now_ns.min(self.last_due_ns)) {
            // The slot stays in the free list until it is certain that it gets an operation.
            let Some(slot) = self.free_slots.last() else { break };
            if data_bytes >= MAX_BATCH_DATA_BYTES {
                return BatchEnd::EnoughData;
            }
            let slot_index = slot.index();
            let is_only_op = self.busy_slot_count() == 0;
            let timed_op = &mut self.timed_ops[slot_index];
            match self.source.next(&mut timed_op.op, &self.schedule) {
                // An earlier write that ended after the truncation would make the file long again.
                NextOp::Ready if self.appends && timed_op.op.offset == 0 && !is_only_op => {
                    self.source.postpone(timed_op.op);
                    return BatchEnd::Blocked;
                }
                NextOp::Ready => timed_op.due_ns = self.schedule.issue_next(),
                NextOp::Blocked => return BatchEnd::Blocked,
                NextOp::Finished => {
                    self.is_ending = true;
                    break;
                }
            }
            if timed_op.op.kind.carries_data() && !self.backend.makes_own_data() {
                data_bytes += timed_op.op.bytes;
                self.source.fill_buffer(&timed_op.op, slot, self.backend.buffers());
                if self.appends && timed_op.op.offset == 0 {
                    self.truncate_before_append(slot_index);
                }
            }
            if let Some(slot) = self.free_slots.pop() {
                self.batch.push(slot);
            }
        }
        BatchEnd::NothingMore
    }

    /// An appended file starts again from a length of zero, as a new segment of a log would.
    #[cold]
    fn truncate_before_append(&mut self, slot_index: usize) {
        let op = self.timed_ops[slot_index].op;
        // The storage can stall here too, so the supervisor must see that the worker is waiting.
        let truncate_start_ns = self.now_ns;
        self.stats.in_flight_cells[slot_index].set(&op, truncate_start_ns, truncate_start_ns);
        self.stats.waiting_since_ns.lower_to(truncate_start_ns);
        if let Err(error) = self.backend.truncate_file(op.file_index) {
            self.give_up(WorkerFault::FailedOp { op, result: Err(error.into()) });
        }
        // Truncating is not part of the load, but a stall in it counts in the write's latency.
        if self.backend.now_ns().saturating_sub(truncate_start_ns) >= MIN_PAUSE_NS {
            self.read_clock_with_depth(1);
            self.stall_start_ns = truncate_start_ns;
        }
    }

    /// Hands the batch to the backend.
    #[inline(always)]
    pub fn queue_batch(&mut self, stats_writer: &mut StatsWriter) {
        self.read_clock_with_depth(self.busy_slot_count() - self.batch.len());
        let submitted_ns = self.now_ns.min(std::mem::replace(&mut self.stall_start_ns, NEVER));
        if self.schedule.is_paced() {
            self.count_lateness(submitted_ns, stats_writer);
        }
        self.stats.waiting_since_ns.lower_to(submitted_ns);

        let timed_ops = &mut self.timed_ops[..];
        let in_flight_cells = &self.stats.in_flight_cells[..];
        let mut next_submit_count =
            if self.reaches_device { FIRST_SUBMIT_COUNT } else { usize::MAX };
        for (queued_count, slot) in self.batch.drain(..).enumerate() {
            if queued_count == next_submit_count {
                next_submit_count *= 2;
                // A broken backend reports its error again when it is reaped.
                let _ = self.backend.submit();
            }
            let timed_op = &mut timed_ops[slot.index()];
            timed_op.due_ns = timed_op.due_ns.min(submitted_ns);
            timed_op.submitted_ns = submitted_ns;
            in_flight_cells[slot.index()].set(&timed_op.op, timed_op.due_ns, submitted_ns);
            self.backend.queue(slot, &timed_op.op);
        }
    }

    /// Records how late the worker itself was with each operation of the batch.
    #[inline(always)]
    fn count_lateness(&self, submitted_ns: u64, stats_writer: &mut StatsWriter) {
        stats_writer.write(|buffer| {
            for slot in &self.batch {
                let due_ns = self.timed_ops[slot.index()].due_ns;
                if due_ns != NEVER {
                    // Waiting for a free slot is caused by the storage, so it is not lateness.
                    let could_start_ns = due_ns.max(self.has_free_slot_since_ns);
                    buffer.lateness.record(submitted_ns.saturating_sub(could_start_ns), 1);
                }
            }
        });
    }
}
