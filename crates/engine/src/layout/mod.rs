//! Decides on which stores each stream runs, and where its working set lies there. This does no
//! I/O.

mod alignment;
mod byte_ranges;
mod free_space;
mod object_rules;
mod planner;
mod regions;
mod shared_duplicates;
mod test_layout;

pub use byte_ranges::{DEFAULT_SIZE_BYTES, HostShare};
pub use free_space::fills_directory;
pub use planner::{LayoutPlanner, Machine};
pub use test_layout::TestLayout;
