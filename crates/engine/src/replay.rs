//! Streams a trace to a worker. A thread reads ahead, folds each operation into the working set,
//! and hands them over in chunks, so the worker never waits for the trace's own disk.

use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};
use std::sync::{Arc, OnceLock};

use iogauge_core::observe::Io;
use iogauge_core::workload::{OpKind, Replay};

use crate::backend::Op;
use crate::layout::Region;
use crate::scramble;

const CHUNK_OPS: usize = 2048;
const CHUNKS_AHEAD: usize = 64;

/// The receiving end of one column of the trace.
#[derive(Debug)]
pub struct Reel<T> {
    chunks: Receiver<Vec<T>>,
    chunk: std::vec::IntoIter<T>,
    pub has_ended: bool,
}

impl<T: Copy> Reel<T> {
    fn new(chunks: Receiver<Vec<T>>) -> Self {
        // Waiting for the first chunk keeps the start from being late.
        Reel { chunk: chunks.recv().unwrap_or_default().into_iter(), chunks, has_ended: false }
    }

    pub fn peek(&self) -> Option<T> {
        self.chunk.as_slice().first().copied()
    }

    /// Returns whether there is something to take.
    pub fn wind(&mut self) -> bool {
        if self.chunk.len() == 0 {
            match self.chunks.try_recv() {
                Ok(chunk) => self.chunk = chunk.into_iter(),
                Err(error) => self.has_ended = error == TryRecvError::Disconnected,
            }
        }
        self.chunk.len() > 0
    }

    pub fn take(&mut self) -> Option<T> {
        let next = self.wind().then(|| self.chunk.next()).flatten();
        self.wind();
        next
    }
}

/// The operations, and when each is due after the start.
#[derive(Debug)]
pub struct Reels {
    pub ops: Reel<Op>,
    pub times_ns: Option<Reel<u64>>,
}

/// `trouble` gets the reason if the trace cannot be read to its end.
pub fn start(
    replay: &Replay,
    region: Region,
    block_bytes: u64,
    trouble: Arc<OnceLock<String>>,
) -> Reels {
    let ((ops_out, ops), (times_out, times)) =
        (sync_channel(CHUNKS_AHEAD), sync_channel(CHUNKS_AHEAD));
    let (player, speed, failure) = (replay.player.clone(), replay.speed, trouble.clone());
    let feed = move || {
        let send = |chunk: Vec<(Op, u64)>| {
            let (ops, times): (Vec<_>, Vec<_>) = chunk.into_iter().unzip();
            ops_out.send(ops).is_ok() && (speed.is_none() || times_out.send(times).is_ok())
        };
        let (mut chunk, mut first_ns, mut due_ns, mut cursor) = (Vec::new(), None, 0, 0);
        let mut take = |io: Io| {
            let since_ns =
                io.at_ns.map_or(0, |at_ns| at_ns.saturating_sub(*first_ns.get_or_insert(at_ns)));
            due_ns = due_ns.max((since_ns as f64 / speed.unwrap_or(1.0)) as u64);
            chunk.extend(fold(&io, region, block_bytes, &mut cursor).map(|op| (op, due_ns)));
            chunk.len() < CHUNK_OPS || send(std::mem::take(&mut chunk))
        };
        if let Err(why) = player
            .ok_or_else(|| "the trace is no longer at hand".to_owned())
            .and_then(|player| player(&mut take))
        {
            let _ = failure.set(why);
        }
        send(chunk);
    };
    if let Err(error) = std::thread::Builder::new().name("iogauge-trace".into()).spawn(feed) {
        let _ = trouble.set(error.to_string());
    }
    Reels { ops: Reel::new(ops), times_ns: speed.map(|_| Reel::new(times)) }
}

/// Each file starts at a place of its own, and wraps round. Trims are left out.
fn fold(io: &Io, region: Region, block_bytes: u64, cursor: &mut u64) -> Option<Op> {
    let Region { start_bytes, file_bytes, grain_bytes, .. } = region;
    if !io.kind.moves_data() {
        return (io.kind == OpKind::Flush).then_some(Op::flush(0));
    }
    let bytes = io.bytes.min(block_bytes).max(1).next_multiple_of(grain_bytes).min(file_bytes);
    let base = (scramble(io.space) % file_bytes) & !0xf_ffff;
    let within = io.offset.map_or(*cursor, |offset| base + offset % file_bytes) % file_bytes;
    let within = within.min(file_bytes - bytes) / grain_bytes * grain_bytes;
    *cursor = within + bytes;
    Some(Op {
        kind: io.kind,
        file: 0,
        offset: start_bytes + within,
        bytes: bytes as u32,
        grain: 0,
        grains: 0,
    })
}
