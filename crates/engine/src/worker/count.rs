//! The second half of a worker's iteration: from completions to statistics and free slots.

use iogauge_core::schema::v1::evidence::Pause;
use iogauge_core::workload::OpKind;

use super::state::{TimedOp, WorkerState};
use crate::backend::{Backend, Completion, RequestReport, Slot};
use crate::clock::{MIN_PAUSE_NS, NEVER};
use crate::stats::StatsBuffer;

/// Operations of one kind that were submitted together and completed together. They took the same
/// time, so they are recorded in one step.
#[derive(Debug, Clone, Copy)]
struct OpGroup {
    kind: OpKind,
    submitted_ns: u64,
    ops: u64,
    bytes: u64,
}

impl<B: Backend> WorkerState<B> {
    pub fn pass_successes_to_source(&mut self, completions: &[Completion]) {
        for Completion { slot, result } in completions {
            let timed_op = &self.timed_ops[slot.index()];
            if timed_op.has_succeeded(*result) {
                let buffer = self.backend.buffers().get(slot, timed_op.op.bytes);
                self.source.handle_success(&timed_op.op, buffer);
            }
        }
    }

    pub fn count_requests(
        &mut self,
        report: &RequestReport,
        completions: &[Completion],
        buffer: &mut StatsBuffer,
    ) {
        buffer.requests.merge(&report.counts);
        for Completion { slot, .. } in completions {
            if let Some(first_byte_ns) = self.backend.first_byte_ns(slot) {
                let due_ns = self.timed_ops[slot.index()].due_ns;
                buffer.first_byte.record(first_byte_ns.saturating_sub(due_ns), 1);
            }
        }
        if report.has_progressed {
            self.stats.transfer_steps.add(1);
            self.end_pause(buffer);
        }
    }

    /// Counts the completions and takes their slots back, which leaves `completions` empty.
    #[inline(always)]
    pub fn count_completions(
        &mut self,
        completions: &mut Vec<Completion>,
        buffer: &mut StatsBuffer,
    ) {
        let free_before = self.free_slots.len();
        let mut success_count = self.record_leading_successes(completions, buffer);
        if success_count == completions.len() {
            self.release_slots(completions.drain(..), buffer);
        } else {
            success_count = self.count_with_failures(completions, success_count, buffer);
        }
        self.count_depth(buffer);
        if free_before == 0 {
            self.has_free_slot_since_ns = self.now_ns;
        }
        self.schedule.count_freed_slots(self.free_slots.len() - free_before, self.now_ns);
        if success_count > 0 {
            self.end_pause(buffer);
        }
    }

    /// Takes the successes and the failures in their order. The first `recorded_count` completions
    /// are successes that have been recorded already. Returns the number of all successes.
    #[cold]
    fn count_with_failures(
        &mut self,
        completions: &mut Vec<Completion>,
        mut recorded_count: usize,
        buffer: &mut StatsBuffer,
    ) -> usize {
        let mut remaining = completions.drain(..);
        let mut success_count = 0;
        loop {
            success_count += recorded_count;
            self.release_slots(remaining.by_ref().take(recorded_count), buffer);
            let Some(failure) = remaining.next() else { return success_count };
            self.handle_failure(failure, buffer);
            recorded_count = self.record_leading_successes(remaining.as_slice(), buffer);
        }
    }

    /// Records the completions up to the first that failed, and returns their number.
    ///
    /// Each optional statistic has a short loop of its own, so that its condition is tested once
    /// for the batch and not once for each operation.
    #[inline(always)]
    fn record_leading_successes(
        &mut self,
        completions: &[Completion],
        buffer: &mut StatsBuffer,
    ) -> usize {
        let success_count = self.record_service_times(completions, buffer);
        let timed_ops = &self.timed_ops[..];
        let successes =
            completions[..success_count].iter().map(|success| &timed_ops[success.slot.index()]);
        if self.schedule.is_paced() {
            for timed_op in successes.clone() {
                buffer.of_kind(timed_op.op.kind).latency.record(self.now_ns - timed_op.due_ns, 1);
            }
        }
        if self.control.is_measuring()
            && let Some(touched_units) = &mut self.touched_units
        {
            touched_units.add(successes.map(|timed_op| &timed_op.op));
        }
        success_count
    }

    /// Stops at the first completion that failed, and returns the number of those before it.
    #[inline(always)]
    fn record_service_times(&self, completions: &[Completion], buffer: &mut StatsBuffer) -> usize {
        let timed_ops = &self.timed_ops[..];
        let in_flight_cells = &self.stats.in_flight_cells[..];
        let mut group = OpGroup { kind: OpKind::Read, submitted_ns: NEVER, ops: 0, bytes: 0 };
        let mut success_count = 0;
        for Completion { slot, result } in completions {
            let timed_op = &timed_ops[slot.index()];
            if !timed_op.has_succeeded(*result) {
                break;
            }
            let TimedOp { op, submitted_ns, .. } = *timed_op;
            in_flight_cells[slot.index()].clear();
            if op.kind != group.kind || submitted_ns != group.submitted_ns {
                self.record_group(group, buffer);
                group = OpGroup { kind: op.kind, submitted_ns, ops: 0, bytes: 0 };
            }
            group.ops += 1;
            group.bytes += u64::from(op.bytes);
            success_count += 1;
        }
        self.record_group(group, buffer);
        success_count
    }

    #[inline(always)]
    fn record_group(&self, group: OpGroup, buffer: &mut StatsBuffer) {
        if group.ops > 0 {
            let kind_stats = buffer.of_kind(group.kind);
            kind_stats.bytes += group.bytes;
            kind_stats.service.record(self.now_ns - group.submitted_ns, group.ops);
            self.stats.completed_ops(group.kind).add(group.ops);
            self.stats.completed_bytes.add(group.bytes);
        }
    }

    /// Frees the slots of operations that succeeded, except for those that a flush needs next.
    #[inline(always)]
    fn release_slots(
        &mut self,
        successes: impl Iterator<Item = Completion>,
        buffer: &mut StatsBuffer,
    ) {
        let slots = successes.map(|success| success.slot);
        if self.frees_slots_at_once {
            self.free_slots.extend(slots);
            return;
        }
        for slot in slots {
            if self.counts_priorities {
                let TimedOp { op, due_ns, submitted_ns, .. } = &self.timed_ops[slot.index()];
                buffer.priorities.record(op, self.now_ns - submitted_ns, self.now_ns - due_ns);
            }
            self.count_recovery(&slot, buffer);
            self.flush_or_free(slot, buffer);
        }
    }

    /// If a flush is due after this write, it takes over the write's slot, and the two are timed
    /// together as a commit. Otherwise the slot is freed.
    fn flush_or_free(&mut self, slot: Slot, buffer: &mut StatsBuffer) {
        let timed_op = &mut self.timed_ops[slot.index()];
        let file_index = timed_op.op.file_index;
        let Some(unflushed_writes) = self.unflushed_writes.get_mut(file_index as usize) else {
            self.free_slots.push(slot);
            return;
        };
        match timed_op.op.kind {
            OpKind::Write => *unflushed_writes += 1,
            OpKind::Flush => {
                let commits = buffer.of_kind(OpKind::Commit);
                commits.latency.record(self.now_ns - timed_op.commit_due_ns, 1);
                commits.service.record(self.now_ns - timed_op.commit_submitted_ns, 1);
            }
            _ => {}
        }
        if *unflushed_writes < self.writes_per_flush || self.stats.fault().is_some() {
            self.free_slots.push(slot);
            return;
        }
        *unflushed_writes = 0;
        *timed_op = TimedOp {
            op: self.source.flush_op(file_index),
            due_ns: NEVER,
            submitted_ns: 0,
            commit_due_ns: timed_op.due_ns,
            commit_submitted_ns: timed_op.submitted_ns,
        };
        self.stats.in_flight_cells[slot.index()].set_commit_due_ns(timed_op.commit_due_ns);
        self.batch.push(slot);
    }

    #[inline(always)]
    pub fn count_depth(&mut self, buffer: &mut StatsBuffer) {
        buffer.depth_ns += std::mem::take(&mut self.uncounted_depth_ns);
        self.stats.depth_counted_until_ns.set(self.now_ns);
    }

    /// An operation has succeeded. If none had for a long time, that time is recorded as a pause.
    #[inline(always)]
    fn end_pause(&mut self, buffer: &mut StatsBuffer) {
        let waiting_since_ns = self.stats.waiting_since_ns.get();
        let duration_ns = self.now_ns.saturating_sub(waiting_since_ns);
        if duration_ns >= MIN_PAUSE_NS {
            let start_ns = waiting_since_ns - self.start_ns;
            buffer.add_pause(Pause { start_ns, duration_ns, errors: 0 });
            self.source.note_outage();
        }
        let is_still_waiting = self.busy_slot_count() > 0;
        self.stats.waiting_since_ns.set(if is_still_waiting { self.now_ns } else { NEVER });
    }
}
