//! The worker loop. It never allocates, locks or logs, and reads the clock once for each batch
//! submitted and once for each batch reaped.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use iogauge_core::evidence::Pause;
use iogauge_core::workload::OpKind;

use crate::backend::{Backend, Completion, Op, Wait};
use crate::board::{Board, Fault, NEVER, Page, Pen};
use crate::footprint::Footprint;
use crate::job::{Job, Orders};
use crate::schedule::Schedule;
use crate::source::Source;

/// Operations that are ready go out once this much data has been made for later ones.
const BATCH_PAYLOAD_BYTES: u32 = 128 << 10;
/// A device that answers in batches would stand idle while a whole batch is handed back to it.
/// So the first few operations go out at once, and then twice as many each time.
const FIRST_SUBMIT: usize = 2;
/// A shorter time without a completion is not reported as a pause.
pub const PAUSE_NS: u64 = 500_000_000;
/// An idle worker looks at its orders this often.
const LONGEST_SLEEP_NS: u64 = 50_000_000;
const LONGEST_SPIN_NS: u64 = 300_000;

#[derive(Debug, Clone, Copy)]
struct Slot {
    op: Op,
    /// `NEVER` until submission, for an operation that is due when it is submitted.
    due_ns: u64,
    submitted_ns: u64,
    /// For a flush: when the write before it was due and was submitted.
    commit_ns: (u64, u64),
}

/// All of a worker but its pen, which is borrowed apart.
struct State<B> {
    backend: B,
    source: Source,
    schedule: Schedule,
    board: Arc<Board>,
    orders: Arc<Orders>,
    footprint: Option<Footprint>,
    slots: Vec<Slot>,
    free: Vec<u32>,
    /// Slots to be submitted next.
    batch: Vec<u32>,
    /// How much of a batch goes out ahead of the rest.
    first_submit: usize,
    flush_every: u32,
    /// Writes to each file since its last flush.
    unflushed: Vec<u32>,
    start_ns: u64,
    now_ns: u64,
    /// Since when a slot has been free.
    room_since_ns: u64,
    /// Operations in flight over time, not yet put on a page.
    depth_ns: u64,
    /// Nothing more is issued.
    ending: bool,
}

pub struct Worker<B> {
    state: State<B>,
    pen: Pen,
    done: Vec<Completion>,
    /// How long before a due time to stop sleeping. `None` if the worker may not spin.
    spin_margin_ns: Option<u64>,
    spin_ns: u64,
}

impl<B: Backend> Worker<B> {
    pub fn new(mut job: Job, backend: B, start_ns: u64, may_spin: bool) -> Self {
        let depth = job.depth as usize;
        job.schedule.start(start_ns);
        let state = State {
            backend,
            source: job.source,
            schedule: job.schedule,
            board: job.pen.board(),
            orders: job.orders,
            footprint: job.footprint,
            slots: vec![
                Slot {
                    op: Op::flush(0),
                    due_ns: NEVER,
                    submitted_ns: 0,
                    commit_ns: (NEVER, NEVER)
                };
                depth
            ],
            free: (0..job.depth).rev().collect(),
            batch: Vec::with_capacity(depth),
            first_submit: if job.feeds_device { FIRST_SUBMIT } else { usize::MAX },
            flush_every: job.flush_every.unwrap_or(0),
            unflushed: vec![0; job.flush_every.map_or(0, |_| job.files as usize)],
            start_ns,
            now_ns: start_ns,
            room_since_ns: start_ns,
            depth_ns: 0,
            ending: false,
        };
        let spin_margin_ns = may_spin.then_some(LONGEST_SPIN_NS);
        Worker { state, pen: job.pen, done: Vec::with_capacity(depth), spin_margin_ns, spin_ns: 0 }
    }

    pub fn run(mut self) -> Option<Footprint> {
        while let Some(wait) = self.issue() {
            self.collect(wait);
        }
        self.finish()
    }

    /// The first half of a turn: queues what is due. Returns how long to wait in the second
    /// half, or `None` when the worker is done.
    #[inline(always)]
    pub fn issue(&mut self) -> Option<Wait> {
        let state = &mut self.state;
        state.ending |= state.orders.stop.load(Relaxed);
        let cut_short = state.fill_batch();
        if !state.batch.is_empty() {
            state.queue_batch(&mut self.pen);
        }
        let due_ns = state.schedule.next_due_ns();
        state.board.next_due_ns.set(due_ns);
        if state.ending && state.in_flight() == 0 {
            return None;
        }
        if state.ending || state.free.is_empty() {
            return Some(Wait::Forever);
        }
        // Sleeping always overshoots, so the last stretch before a due time is spent awake.
        let wake_ns = due_ns.saturating_sub(self.spin_margin_ns.unwrap_or(0));
        Some(if cut_short || wake_ns <= state.now_ns {
            Wait::No
        } else {
            Wait::Until(wake_ns.min(state.now_ns + LONGEST_SLEEP_NS))
        })
    }

    /// The second half of a turn: submits, waits, and counts what has completed.
    #[inline(always)]
    pub fn collect(&mut self, wait: Wait) {
        let state = &mut self.state;
        let before_ns = state.now_ns;
        self.done.clear();
        if let Err(error) = state.backend.reap(wait, &mut self.done) {
            return state.abandon(error);
        }
        state.read_clock(state.in_flight());
        if self.done.is_empty() {
            return self.idled(wait, before_ns);
        }
        let (done, spin_ns) = (&self.done, std::mem::take(&mut self.spin_ns));
        self.pen.write(|page| {
            page.spin_ns += spin_ns;
            state.count(done, page);
        });
    }

    fn idled(&mut self, wait: Wait, before_ns: u64) {
        let (now_ns, state) = (self.state.now_ns, &mut self.state);
        match (wait, &mut self.spin_margin_ns) {
            (Wait::Until(wake_ns), Some(margin_ns)) if now_ns >= wake_ns => {
                let wanted_ns = (2 * (now_ns - wake_ns)).min(LONGEST_SPIN_NS);
                *margin_ns = (*margin_ns * 7 + wanted_ns) / 8;
            }
            // A longer turn was spent submitting or descheduled, not spinning.
            (Wait::No, Some(_)) if now_ns - before_ns < 5000 => self.spin_ns += now_ns - before_ns,
            _ => {}
        }
        if wait != Wait::No && state.depth_ns > 0 {
            self.pen.write(|page| page.depth_ns += std::mem::take(&mut state.depth_ns));
        }
    }

    pub fn finish(self) -> Option<Footprint> {
        let State { backend, board, footprint, .. } = self.state;
        drop(backend);
        board.finished.store(true, Release);
        footprint
    }

    pub fn backend(&mut self) -> &mut B {
        &mut self.state.backend
    }
}

impl<B: Backend> State<B> {
    #[inline(always)]
    fn in_flight(&self) -> u64 {
        (self.slots.len() - self.free.len()) as u64
    }

    #[inline(always)]
    fn read_clock(&mut self, in_flight: u64) {
        let now_ns = self.backend.now_ns().max(self.now_ns);
        self.depth_ns += in_flight * (now_ns - self.now_ns);
        self.now_ns = now_ns;
    }

    /// Puts due operations in free slots. Returns whether it stopped with more to do.
    #[inline(always)]
    fn fill_batch(&mut self) -> bool {
        let mut payload_bytes = 0;
        while !self.ending && self.schedule.is_due(self.now_ns) {
            let Some(&slot) = self.free.last() else { break };
            if payload_bytes >= BATCH_PAYLOAD_BYTES {
                return true;
            }
            let Some(op) = self.source.next() else {
                self.ending = true;
                break;
            };
            if op.kind == OpKind::Write {
                self.source.fill(&op, self.backend.buffers().get(slot, op.bytes));
                payload_bytes += op.bytes;
            }
            let place = &mut self.slots[slot as usize];
            (place.op, place.due_ns) = (op, self.schedule.take());
            self.free.pop();
            self.batch.push(slot);
        }
        false
    }

    #[inline(always)]
    fn queue_batch(&mut self, pen: &mut Pen) {
        self.read_clock(self.in_flight() - self.batch.len() as u64);
        let now_ns = self.now_ns;
        if self.schedule.is_paced() {
            let due = self
                .batch
                .iter()
                .map(|&slot| self.slots[slot as usize].due_ns)
                .filter(|ns| *ns != NEVER);
            // Waiting for a free slot is the storage's doing, not the generator's.
            pen.write(|page| {
                due.for_each(|ns| {
                    page.lateness.record(now_ns.saturating_sub(ns.max(self.room_since_ns)), 1)
                })
            });
        }
        let mut next_submit = self.first_submit;
        for (queued, &slot) in self.batch.iter().enumerate() {
            if queued == next_submit {
                next_submit *= 2;
                // A backend that is broken says so again when it is reaped.
                let _ = self.backend.submit();
            }
            let place = &mut self.slots[slot as usize];
            (place.due_ns, place.submitted_ns) = (place.due_ns.min(now_ns), now_ns);
            self.board.flights[slot as usize].show(&place.op, place.due_ns, now_ns);
            self.backend.queue(slot, &place.op);
        }
        self.batch.clear();
        self.board.quiet_since_ns.set(self.board.quiet_since_ns.get().min(now_ns));
    }

    #[inline(always)]
    fn count(&mut self, done: &[Completion], page: &mut Page) {
        let now_ns = self.now_ns;
        let (paced, measuring) = (self.schedule.is_paced(), self.orders.measuring.load(Relaxed));
        let (mut ops, mut bytes) = (0, 0);
        if self.free.is_empty() {
            self.room_since_ns = now_ns;
        }
        for &Completion { slot, result } in done {
            let Slot { op, due_ns, submitted_ns, .. } = self.slots[slot as usize];
            self.board.flights[slot as usize].clear();
            if result != op.bytes as i32 {
                self.fail(slot, result, page);
                continue;
            }
            let counts = &mut page.kinds[op.kind as usize];
            counts.bytes += u64::from(op.bytes);
            counts.service.record(now_ns - submitted_ns, 1);
            if paced {
                counts.latency.record(now_ns - due_ns, 1);
            }
            if let (true, Some(footprint)) = (measuring, &mut self.footprint) {
                footprint.touch(op.grain, op.grains);
            }
            ops += u64::from(op.kind.is_scheduled());
            bytes += u64::from(op.bytes);
            if self.flush_every == 0 || !self.goes_on_to_flush(slot, page) {
                self.free.push(slot);
            }
        }
        page.depth_ns += std::mem::take(&mut self.depth_ns);
        self.board.ops.add(ops);
        self.board.bytes.add(bytes);
        self.end_quiet(page);
    }

    /// Turns a write's slot into the flush that is due after it, and times the two as a commit.
    fn goes_on_to_flush(&mut self, slot: u32, page: &mut Page) -> bool {
        let place = &mut self.slots[slot as usize];
        if place.op.kind == OpKind::Flush {
            let commit = &mut page.kinds[OpKind::Commit as usize];
            commit.latency.record(self.now_ns - place.commit_ns.0, 1);
            commit.service.record(self.now_ns - place.commit_ns.1, 1);
        }
        let unflushed = &mut self.unflushed[place.op.file as usize];
        *unflushed += u32::from(place.op.kind == OpKind::Write);
        if *unflushed < self.flush_every || self.ending {
            return false;
        }
        *unflushed = 0;
        let commit_ns = (place.due_ns, place.submitted_ns);
        *place = Slot { op: Op::flush(place.op.file), due_ns: NEVER, submitted_ns: 0, commit_ns };
        self.batch.push(slot);
        true
    }

    #[inline(always)]
    fn end_quiet(&mut self, page: &mut Page) {
        let since_ns = self.board.quiet_since_ns.get();
        let duration_ns = self.now_ns.saturating_sub(since_ns);
        if duration_ns >= PAUSE_NS {
            page.add_pause(Pause { start_ns: since_ns - self.start_ns, duration_ns, errors: 0 });
        }
        self.board.quiet_since_ns.set(if self.in_flight() > 0 { self.now_ns } else { NEVER });
    }

    #[cold]
    fn fail(&mut self, slot: u32, result: i32, page: &mut Page) {
        page.errors += 1;
        let _ = self.board.fault.set(Fault::Op(self.slots[slot as usize].op, result));
        self.ending = true;
        self.free.push(slot);
    }

    /// The backend itself is broken, so nothing more will complete.
    #[cold]
    fn abandon(&mut self, error: std::io::Error) {
        let _ = self.board.fault.set(Fault::Backend(error));
        self.ending = true;
        self.free.clear();
        self.free.extend(0..self.slots.len() as u32);
    }
}
