//! Decides what a worker's operations are, and what data they carry.

mod block_map;
mod gate;
mod offset_walk;
mod op_source;
mod pattern;
mod picker;
mod scan;
mod shaped_pattern;
mod shuffle;
mod tree;
mod worker_part;

#[cfg(test)]
mod tests;

pub use gate::{Amount, WeightLimit, WeightedWorker};
pub use op_source::{NextOp, OpGenerator, OpSource};
pub use pattern::Pattern;
pub use scan::{Scan, ScanKind};
pub use shaped_pattern::ShapedPattern;
pub use shuffle::BlockShuffle;
pub use tree::{TreeOps, TreeScan};
pub use worker_part::WorkerPart;
