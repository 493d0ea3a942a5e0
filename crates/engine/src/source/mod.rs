//! Decides what a worker's operations are, and what data they carry.

mod block_map;
mod block_order;
mod gate;
mod marker;
mod offset_walk;
mod op_source;
mod pattern;
mod picker;
mod read_backs;
mod scan;
mod shaped_pattern;
mod shuffle;
mod ssd_aging;
mod tree;
mod trimmed_writes;
mod worker_part;

#[cfg(test)]
mod tests;

pub use gate::{Amount, WeightLimit, WeightedWorker};
pub use marker::OpMarker;
pub use op_source::{NextOp, OpGenerator, OpSource};
pub use pattern::Pattern;
pub use read_backs::ReadBackQueue;
pub use scan::{Scan, ScanKind};
pub use shaped_pattern::ShapedPattern;
pub use shuffle::BlockShuffle;
pub use ssd_aging::SsdAging;
pub use tree::{TreeOps, TreeScan};
pub use worker_part::WorkerPart;
