//! What a stream's operations work on: blocks, whole files, or the offsets in a trace.

use std::fmt;
use std::sync::Arc;

use crate::observe::TracedOp;
use crate::schema::v1::FileSize;

/// Where a stream's operations come from, and what they work on.
#[derive(Debug, Clone, PartialEq)]
pub enum Ops {
    /// Operations from the mix, on blocks of a file or device.
    Blocks(Blocks),
    /// Operations from the mix, on the whole files of a tree.
    Files(FileTree),
    /// The operations of a trace. The mix only describes them.
    Replay(Replay),
}

impl Default for Ops {
    fn default() -> Self {
        Ops::Blocks(Blocks::default())
    }
}

/// How a stream chooses the offsets of its blocks.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Blocks {
    /// Random offsets are multiples of this. `None` is the largest size that divides every block
    /// size.
    pub align_bytes: Option<u64>,
    /// Sequential workers all start at the beginning, instead of each in a separate part.
    pub overlap: bool,
    /// Reads continue where the last read ended, and writes where the last write ended.
    pub split_cursors: bool,
    /// Files start empty, and are emptied again when they are full.
    pub append: bool,
    /// Only for a probe of `xray`: each worker stops after this many operations. A probe uses the
    /// ordinary test files, even if it writes compressible or duplicate data.
    pub probe_ops: Option<u64>,
}

/// A directory tree of many files.
#[derive(Debug, Clone, PartialEq)]
pub struct FileTree {
    /// There is at least one size, and the percentages add up to 100.
    pub file_sizes: Vec<FileSize>,
}

impl FileTree {
    pub fn mean_file_bytes(&self) -> u64 {
        self.mean_of(|file_bytes| file_bytes)
    }

    /// The mean, over all files, of a number of bytes that follows from a file's size.
    pub fn mean_of(&self, bytes_of: impl Fn(u64) -> u64) -> u64 {
        let weighted_sizes =
            self.file_sizes.iter().map(|size| bytes_of(size.bytes) as f64 * size.pct / 100.0);
        weighted_sizes.sum::<f64>().round() as u64
    }
}

/// Reads a trace from its start, and passes each operation to a callback until the callback
/// returns false. The error says why the trace could not be read.
pub type TraceSource = dyn Fn(&mut dyn FnMut(TracedOp) -> bool) -> Result<(), String> + Send + Sync;

/// A trace that is replayed.
#[derive(Clone)]
pub struct Replay {
    /// A multiple of the trace's original speed. `None` is flat out.
    pub speed: Option<f64>,
    /// The time that the trace covers. `None` if the trace has no timestamps.
    pub span_s: Option<f64>,
    /// The number of operations in the trace.
    pub ops: u64,
    /// `None` in a test that was read from JSON, which does not contain the trace.
    pub source: Option<Arc<TraceSource>>,
}

impl Replay {
    /// How long the replay takes if the storage keeps up. `None` if it runs flat out.
    pub fn time_s(&self) -> Option<f64> {
        Some(self.span_s? / self.speed?)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay")
            .field("speed", &self.speed)
            .field("span_s", &self.span_s)
            .field("ops", &self.ops)
            .finish_non_exhaustive()
    }
}

/// The source is left out, because functions cannot be compared.
impl PartialEq for Replay {
    fn eq(&self, other: &Self) -> bool {
        self.speed == other.speed && self.span_s == other.span_s && self.ops == other.ops
    }
}
