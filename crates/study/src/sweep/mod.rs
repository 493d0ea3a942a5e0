//! Sweeps: the combinations to run, and the tables that compare them.

mod matrix;
mod remarks;
mod row_size;
mod scaling;
mod sweet_spot;
mod table;

pub use matrix::{Combination, ScheduledRun, SweepMatrix};
pub use row_size::{SmallerRows, has_only_named_settings};
pub use scaling::low_depth_warning;
pub use table::{Pivot, TableBuilder};
