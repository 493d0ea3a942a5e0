//! Feeds a recorded trace to a worker.
//!
//! A thread reads ahead, maps each traced operation into the working set, and hands the operations
//! over in chunks. So the worker never waits for the disk that holds the trace.

use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::sync::{Arc, OnceLock};

use iogauge_core::observe::TracedOp;
use iogauge_core::units::MIB;
use iogauge_core::workload::{OpKind, Replay, Stream};

use crate::op::Op;
use crate::random::scramble;
use crate::region::Region;

const OPS_PER_CHUNK: usize = 2048;
const CHUNKS_AHEAD: usize = 64;

/// The worker's end of a trace: either its operations, or their due times.
#[derive(Debug)]
pub struct TraceReader<T> {
    later_chunks: Receiver<Vec<T>>,
    current_chunk: std::vec::IntoIter<T>,
    has_ended: bool,
}

impl<T: Copy> TraceReader<T> {
    fn new(chunks: Receiver<Vec<T>>) -> Self {
        // Waiting here for the first chunk keeps the first operations from being late.
        let current_chunk = chunks.recv().unwrap_or_default().into_iter();
        TraceReader { later_chunks: chunks, current_chunk, has_ended: false }
    }

    /// Whether everything has been taken, and nothing more will come.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn peek(&self) -> Option<T> {
        self.current_chunk.as_slice().first().copied()
    }

    /// Moves on to the next chunk if the current one is used up and the next has arrived.
    pub fn refill(&mut self) {
        if self.current_chunk.len() == 0 {
            match self.later_chunks.try_recv() {
                Ok(chunk) => self.current_chunk = chunk.into_iter(),
                Err(error) => self.has_ended = error == TryRecvError::Disconnected,
            }
        }
    }

    /// Returns `None` at the end of the trace, and also while the reading thread is behind.
    pub fn take(&mut self) -> Option<T> {
        self.refill();
        let item = self.current_chunk.next();
        self.refill();
        item
    }
}

#[derive(Debug)]
pub struct TraceReaders {
    pub ops: TraceReader<Op>,
    /// When each operation is due, counted from the start. A replay that runs flat out has none.
    pub due_times_ns: Option<TraceReader<u64>>,
}

/// Starts the thread that reads a trace. If the trace cannot be read to its end, the reason is put
/// in `read_error`.
pub fn start_reading(
    replay: &Replay,
    region: Region,
    stream: &Stream,
    read_error: Arc<OnceLock<String>>,
) -> TraceReaders {
    let (op_sender, op_chunks) = sync_channel(CHUNKS_AHEAD);
    let (time_sender, time_chunks) = sync_channel(CHUNKS_AHEAD);
    let mut feeder = TraceFeeder {
        region,
        largest_block_bytes: stream.largest_block_bytes(),
        replays_trims: stream.trims(),
        speed: replay.speed,
        op_sender,
        time_sender,
        ops: Vec::new(),
        due_times_ns: Vec::new(),
        first_time_ns: None,
        last_due_ns: 0,
        last_end_bytes: 0,
    };
    let source = replay.source.clone();
    let thread_error = read_error.clone();
    let read_trace = move || {
        let result = match source {
            Some(source) => source(&mut |traced_op| feeder.add(&traced_op)),
            None => Err("the trace is no longer available".to_owned()),
        };
        if let Err(reason) = result {
            let _ = thread_error.set(reason);
        }
        feeder.send_chunk();
    };
    if let Err(error) = std::thread::Builder::new().name("iogauge-trace".into()).spawn(read_trace) {
        let _ = read_error.set(error.to_string());
    }
    TraceReaders {
        ops: TraceReader::new(op_chunks),
        due_times_ns: replay.speed.map(|_| TraceReader::new(time_chunks)),
    }
}

/// The state of the reading thread.
struct TraceFeeder {
    region: Region,
    largest_block_bytes: u64,
    /// Whether the stream's mix names trims, so that the run is prepared for them.
    replays_trims: bool,
    /// `None` means flat out.
    speed: Option<f64>,
    op_sender: SyncSender<Vec<Op>>,
    time_sender: SyncSender<Vec<u64>>,
    /// The chunk that is being gathered.
    ops: Vec<Op>,
    due_times_ns: Vec<u64>,
    /// The time of the first operation, on the trace's own clock.
    first_time_ns: Option<u64>,
    last_due_ns: u64,
    /// Where the last read or write ended, counted from the start of the region.
    last_end_bytes: u64,
}

impl TraceFeeder {
    /// Returns whether the worker still wants more.
    fn add(&mut self, traced_op: &TracedOp) -> bool {
        let due_ns = self.due_time_ns(traced_op);
        if let Some(op) = self.map_into_region(traced_op) {
            self.ops.push(op);
            self.due_times_ns.push(due_ns);
        }
        self.ops.len() < OPS_PER_CHUNK || self.send_chunk()
    }

    /// Returns whether the worker is still there to receive it.
    fn send_chunk(&mut self) -> bool {
        let ops = std::mem::take(&mut self.ops);
        let due_times_ns = std::mem::take(&mut self.due_times_ns);
        if self.op_sender.send(ops).is_err() {
            return false;
        }
        self.speed.is_none() || self.time_sender.send(due_times_ns).is_ok()
    }

    /// Due times never go backwards, even if the trace's times do.
    fn due_time_ns(&mut self, traced_op: &TracedOp) -> u64 {
        if let Some(time_ns) = traced_op.time_ns {
            let first_time_ns = *self.first_time_ns.get_or_insert(time_ns);
            let elapsed_ns = time_ns.saturating_sub(first_time_ns);
            let due_ns = (elapsed_ns as f64 / self.speed.unwrap_or(1.0)) as u64;
            self.last_due_ns = self.last_due_ns.max(due_ns);
        }
        self.last_due_ns
    }

    /// Each traced file starts at its own offset in the region, and wraps around at the region's
    /// end. Returns `None` for an operation that is not replayed.
    fn map_into_region(&mut self, traced_op: &TracedOp) -> Option<Op> {
        if traced_op.kind == OpKind::Flush {
            return Some(Op::flush(0));
        }
        let is_trim = traced_op.kind == OpKind::Trim && self.replays_trims;
        if !traced_op.kind.moves_data() && !is_trim {
            return None;
        }
        let Region { start_bytes, file_bytes: region_bytes, unit_bytes, .. } = self.region;
        // A trim needs no buffer, but its rounded length must still fit in an operation.
        let max_bytes = if is_trim {
            u64::from(u32::MAX) / unit_bytes * unit_bytes
        } else {
            self.largest_block_bytes
        };
        let bytes = traced_op.bytes.min(max_bytes).max(1);
        let bytes = bytes.next_multiple_of(unit_bytes).min(region_bytes);
        let wanted_offset = match traced_op.offset_bytes {
            Some(offset_in_file) => {
                let file_start = scramble(traced_op.file_id) % region_bytes / MIB * MIB;
                file_start + offset_in_file % region_bytes
            }
            None => self.last_end_bytes,
        };
        let offset = (wanted_offset % region_bytes).min(region_bytes - bytes);
        let offset = offset / unit_bytes * unit_bytes;
        self.last_end_bytes = offset + bytes;
        Some(Op {
            kind: traced_op.kind,
            offset: start_bytes + offset,
            bytes: bytes as u32,
            ..Op::UNUSED
        })
    }
}
