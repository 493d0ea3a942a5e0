//! Decides on which stores each stream runs, and where its working set lies there. This does no
//! I/O.

mod alignment;
mod byte_ranges;
mod object_rules;
mod planner;
mod regions;
mod test_layout;

pub use byte_ranges::{DEFAULT_SIZE_BYTES, HostShare};
pub use planner::{LayoutPlanner, Machine};
pub use test_layout::TestLayout;
