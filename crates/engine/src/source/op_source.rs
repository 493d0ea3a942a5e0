//! One worker's source of operations and of data, whatever generates them.

use std::sync::Arc;

use iogauge_core::workload::{OpKind, Stream};
use iogauge_host::prelude::*;

use super::gate::Gate;
use super::marker::OpMarker;
use super::pattern::Pattern;
use super::read_backs::ReadBackQueue;
use super::scan::Scan;
use super::shaped_pattern::ShapedPattern;
use super::tree::{TreeOps, TreeScan};
use super::trimmed_writes::TrimmedWrites;
use crate::assignment::Assignment;
use crate::backend::{Buffers, Slot};
use crate::data_thread::DataThread;
use crate::dataset::{DuplicatePool, ObjectContents};
use crate::op::Op;
use crate::payload::PayloadGenerator;
use crate::schedule::Schedule;
use crate::trace_reader::TraceReader;
use crate::verify::BlockTracker;

/// A random operation on verified data that overlaps one in flight tries this many other offsets.
/// After that it waits.
const MAX_OTHER_OFFSETS: u32 = 16;

#[derive(Debug)]
pub enum OpGenerator {
    /// A stream's mix of block operations, without end. The pattern must be plain.
    Pattern(Pattern),
    /// The same for a pattern that is not plain, or in a source that has a gate.
    GeneralPattern(Pattern),
    /// The same, for a fixed number of operations.
    LimitedPattern {
        pattern: Pattern,
        remaining_ops: u64,
    },
    /// The same without end, with kinds that the schedule decides or with blocks that are reused.
    Shaped(ShapedPattern),
    /// Each block or file of a region once.
    Scan(Scan),
    /// A stream's mix of operations on whole files, without end.
    Tree(TreeOps),
    /// Creates each file of a new tree, or reads its objects back.
    TreeScan(TreeScan),
    Trace(TraceReader<Op>),
}

/// The answer to a request for the next operation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NextOp {
    Ready,
    /// There is none at the moment, usually because it has to wait for one in flight.
    Blocked,
    /// There are no more.
    Finished,
}

#[derive(Debug)]
pub struct OpSource {
    generator: OpGenerator,
    payload: PayloadGenerator,
    /// This is set for verified data.
    tracker: Option<Arc<BlockTracker>>,
    objects: Option<Arc<ObjectContents>>,
    /// Whether a write is durable as soon as it completes.
    is_write_through: bool,
    data_thread: Option<DataThread>,
    /// An operation that is waiting for others to complete. It is the next to be issued.
    postponed_op: Option<Op>,
    gate: Option<Box<Gate>>,
    extras: Option<Box<Extras>>,
    /// Whether `handle_success` has anything to do.
    needs_completions: bool,
}

/// What few streams need. It is kept together so that the others make only one test for it.
#[derive(Debug)]
struct Extras {
    marker: Option<OpMarker>,
    read_backs: Option<ReadBackQueue>,
    trimmed_writes: Option<TrimmedWrites>,
}

impl OpSource {
    pub fn new(generator: OpGenerator, assignment: &Assignment) -> Self {
        let Assignment { content, region, state, .. } = assignment;
        let stream_pool = DuplicatePool { data_bytes: region.total_bytes(), salt: state.salt };
        let pool = content.shared_duplicates.unwrap_or(stream_pool);
        let payload = PayloadGenerator::new(
            content.compress_ratio,
            content.dedupe_ratio,
            pool.data_bytes,
            pool.salt,
        )
        .with_pattern(content.pattern.as_ref());
        let tracker = state.tracker.clone();
        let is_write_through = assignment.access.write_through && System::IS_WRITE_THROUGH_DURABLE;
        OpSource {
            needs_completions: tracker.is_some() || matches!(generator, OpGenerator::Tree(_)),
            generator,
            payload,
            tracker,
            objects: state.objects.clone(),
            is_write_through,
            data_thread: None,
            postponed_op: None,
            gate: None,
            extras: None,
        }
    }

    /// Whether the stream's operations must be marked, or its writes read back or trimmed first.
    pub fn needs_extras(stream: &Stream) -> bool {
        OpMarker::is_needed_by(stream) || stream.reads_writes_back() || stream.trims_each_write()
    }

    /// The generator must not be a plain [`OpGenerator::Pattern`] if the stream needs extras.
    pub fn add_extras(&mut self, stream: &Stream, seed: u64) {
        if OpSource::needs_extras(stream) {
            debug_assert!(!matches!(self.generator, OpGenerator::Pattern(_)));
            self.extras = Some(Box::new(Extras {
                marker: OpMarker::is_needed_by(stream).then(|| OpMarker::new(stream, seed)),
                read_backs: ReadBackQueue::for_stream(stream),
                trimmed_writes: TrimmedWrites::for_stream(stream),
            }));
            self.needs_completions |= stream.trims_each_write();
        }
    }

    /// The source's gate, which is made if it has none. The generator must not be a plain
    /// [`OpGenerator::Pattern`], whose operations do not pass through the gate.
    pub fn gate_mut(&mut self) -> &mut Gate {
        debug_assert!(!matches!(self.generator, OpGenerator::Pattern(_)));
        self.gate.get_or_insert_default()
    }

    /// Whether the source is blocked after each pass, until `take_end_of_pass` is called.
    pub fn waits_between_passes(&self) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.pass_bytes.is_some())
    }

    /// If a pass has ended and another follows, this lets that one begin and returns true.
    pub fn take_end_of_pass(&mut self) -> bool {
        self.gate.as_mut().is_some_and(|gate| gate.take_end_of_pass())
    }

    /// Tells the source the time since the start of the run, by which hot spots drift.
    #[inline(always)]
    pub fn set_elapsed_ns(&mut self, elapsed_ns: u64) {
        match &mut self.generator {
            OpGenerator::Pattern(pattern) | OpGenerator::GeneralPattern(pattern) => {
                pattern.picker.set_elapsed_ns(elapsed_ns);
            }
            OpGenerator::Shaped(shaped) => shaped.pattern.picker.set_elapsed_ns(elapsed_ns),
            OpGenerator::Tree(tree) => tree.picker.set_elapsed_ns(elapsed_ns),
            _ => {}
        }
    }

    /// Writes the next operation to `op`. Writing it in place saves the worker loop a copy.
    #[inline(always)]
    pub fn next(&mut self, op: &mut Op, schedule: &Schedule) -> NextOp {
        match (&mut self.generator, &self.tracker) {
            // The most common case is kept small enough to be inlined into the worker loop.
            (OpGenerator::Pattern(pattern), None) if self.postponed_op.is_none() => {
                pattern.next_plain(op);
                NextOp::Ready
            }
            _ => self.next_in_general(op, schedule),
        }
    }

    fn next_in_general(&mut self, op: &mut Op, schedule: &Schedule) -> NextOp {
        if self.extras.is_some() {
            return self.next_with_extras(op, schedule);
        }
        if let Some(postponed_op) = self.postponed_op.take() {
            *op = postponed_op;
        } else {
            let next = self.generate_if_admitted(op, schedule);
            if next != NextOp::Ready {
                return next;
            }
        }
        if op.kind == OpKind::Flush {
            *op = self.flush_op(op.file_index);
        }
        self.reserve_verified_blocks(op)
    }

    /// The extras are taken out meanwhile, so `next_in_general` then gives the load's own operations.
    #[cold]
    #[inline(never)]
    fn next_with_extras(&mut self, op: &mut Op, schedule: &Schedule) -> NextOp {
        let Some(mut extras) = self.extras.take() else { return NextOp::Finished };
        // Verified data is never trimmed, so a stream has at most one of these.
        let next = match (&mut extras.read_backs, &mut extras.trimmed_writes) {
            (Some(read_backs), _) => self.next_or_read_back(read_backs, op, schedule),
            (None, Some(trimmed_writes)) => {
                self.next_or_trimmed_write(trimmed_writes, op, schedule)
            }
            (None, None) => self.next_in_general(op, schedule),
        };
        if let (Some(marker), NextOp::Ready) = (&mut extras.marker, next) {
            marker.mark(op);
        }
        self.extras = Some(extras);
        next
    }

    /// A read that is due goes first, unless its write is still in flight. It does not pass through
    /// the gate, so it counts towards no amount.
    fn next_or_read_back(
        &mut self,
        read_backs: &mut ReadBackQueue,
        op: &mut Op,
        schedule: &Schedule,
    ) -> NextOp {
        if let (Some(read), Some(tracker)) = (read_backs.first_due(), &self.tracker)
            && tracker.try_reserve(&read)
        {
            read_backs.remove_first_due();
            *op = read;
            return NextOp::Ready;
        }
        if read_backs.is_full() {
            return NextOp::Blocked;
        }
        match self.next_in_general(op, schedule) {
            NextOp::Ready if op.kind == OpKind::Write => {
                read_backs.add_write(op);
                NextOp::Ready
            }
            NextOp::Finished if read_backs.first_due().is_some() => NextOp::Blocked,
            next => next,
        }
    }

    /// A write whose trim has completed goes first. Its trim has already counted towards the amount.
    fn next_or_trimmed_write(
        &mut self,
        trimmed_writes: &mut TrimmedWrites,
        op: &mut Op,
        schedule: &Schedule,
    ) -> NextOp {
        if let Some(write) = trimmed_writes.take_due_write() {
            if let Some(gate) = &mut self.gate {
                gate.count_towards_weight();
            }
            *op = write;
            return NextOp::Ready;
        }
        match self.next_in_general(op, schedule) {
            NextOp::Ready if op.kind == OpKind::Write => {
                trimmed_writes.replace_by_trim(op);
                NextOp::Ready
            }
            NextOp::Finished if trimmed_writes.has_trims_in_flight() => NextOp::Blocked,
            next => next,
        }
    }

    fn generate_if_admitted(&mut self, op: &mut Op, schedule: &Schedule) -> NextOp {
        if let Some(gate) = &mut self.gate {
            if gate.notice_end_of_warmup()
                && let OpGenerator::GeneralPattern(pattern) = &mut self.generator
            {
                // The passes that are measured must be whole ones.
                pattern.begin_random_pass();
            }
            let answer = gate.admit();
            if answer != NextOp::Ready {
                return answer;
            }
        }
        let next = self.generate(op, schedule);
        if let (Some(gate), NextOp::Ready) = (&mut self.gate, next) {
            gate.count(op);
        }
        next
    }

    fn generate(&mut self, op: &mut Op, schedule: &Schedule) -> NextOp {
        let (generated_op, answer_if_none) = match &mut self.generator {
            OpGenerator::Pattern(pattern) => {
                pattern.next_plain(op);
                return NextOp::Ready;
            }
            OpGenerator::GeneralPattern(pattern) => {
                pattern.next(op);
                return NextOp::Ready;
            }
            OpGenerator::Shaped(shaped) => {
                shaped.next(op, schedule.next_group());
                return NextOp::Ready;
            }
            OpGenerator::LimitedPattern { remaining_ops: 0, .. } => return NextOp::Finished,
            OpGenerator::LimitedPattern { pattern, remaining_ops } => {
                *remaining_ops -= 1;
                pattern.next(op);
                return NextOp::Ready;
            }
            OpGenerator::Scan(scan) => (scan.next(self.tracker.as_deref()), NextOp::Finished),
            OpGenerator::Tree(tree) => (tree.next(), NextOp::Blocked),
            OpGenerator::TreeScan(scan) => (scan.next(), NextOp::Finished),
            OpGenerator::Trace(reader) => {
                let traced_op = reader.take();
                (traced_op, if reader.has_ended() { NextOp::Finished } else { NextOp::Blocked })
            }
        };
        let Some(generated_op) = generated_op else { return answer_if_none };
        *op = generated_op;
        NextOp::Ready
    }

    /// When a write overlaps another operation in flight, the outcome is not defined. So on
    /// verified data such an operation is moved to another offset, or else postponed.
    fn reserve_verified_blocks(&mut self, op: &mut Op) -> NextOp {
        let Some(tracker) = &self.tracker else { return NextOp::Ready };
        let mut offsets_tried = 0;
        while !tracker.try_reserve(op) {
            match &mut self.generator {
                OpGenerator::Pattern(pattern)
                | OpGenerator::GeneralPattern(pattern)
                | OpGenerator::Shaped(ShapedPattern { pattern, .. })
                    if pattern.last_op_was_random() && offsets_tried < MAX_OTHER_OFFSETS =>
                {
                    pattern.move_to_random_offset(op);
                    offsets_tried += 1;
                }
                _ => {
                    self.postponed_op = Some(*op);
                    return NextOp::Blocked;
                }
            }
        }
        NextOp::Ready
    }

    /// Takes an operation back, to offer it again next. The data must not be verified.
    pub fn postpone(&mut self, op: Op) {
        self.postponed_op = Some(op);
    }

    /// A flush of one file, marked with the verified writes that it will make durable.
    pub fn flush_op(&self, file_index: u32) -> Op {
        let epoch = self.tracker.as_ref().map_or(0, |tracker| tracker.completed_writes(file_index));
        Op::flush_in_epoch(file_index, epoch)
    }

    /// From now on, makes the data ahead on another thread, if one can be started. The backend must
    /// have one slot, and must allow its buffer to be replaced.
    pub fn make_data_ahead(&mut self, block_bytes: u32) {
        self.data_thread = DataThread::spawn(self.payload.independent_copy(), block_bytes).ok();
    }

    /// Puts the data for a write in the slot's buffer.
    #[inline]
    pub fn fill_buffer(&mut self, op: &Op, slot: &Slot, buffers: &mut Buffers) {
        if let Some(tracker) = &self.tracker {
            tracker.stamp_blocks(op, buffers.get(slot, op.bytes));
            return;
        }
        if let Some(data_thread) = &self.data_thread
            && data_thread.try_swap(buffers)
        {
            return;
        }
        self.payload.fill(buffers.get(slot, op.bytes));
    }

    /// Whether `handle_success` has anything to do.
    #[inline(always)]
    pub fn needs_completions(&self) -> bool {
        self.needs_completions
    }

    /// Checks what an operation has read, and releases what was reserved for it.
    pub fn handle_success(&mut self, op: &Op, buffer: &[u8]) {
        if let OpGenerator::Tree(tree) = &mut self.generator {
            tree.handle_success(op);
        }
        if let Some(tracker) = &self.tracker {
            tracker.handle_success(op, buffer, self.is_write_through);
        }
        if let Some(Extras { trimmed_writes: Some(writes), .. }) = self.extras.as_deref_mut() {
            writes.handle_success(op);
        }
    }

    /// Is called when the worker has come out of a stall or an outage.
    #[cold]
    pub fn note_outage(&self) {
        if let Some(tracker) = &self.tracker {
            tracker.note_outage();
        }
        if let Some(objects) = &self.objects {
            objects.note_outage();
        }
    }
}
