//! One run of streams from start to end, and the unmeasured tasks around it. All of this is the
//! same on real and on simulated storage.

mod context;
mod depth_search;
mod describe;
mod execute;
mod hang_detector;
mod lifetimes;
mod read_back;
mod setup;
mod stop;
mod unfinished;
mod unmeasured;
mod worker_load;

#[cfg(test)]
mod tests;

pub use context::{RunContext, TaskError};
pub use depth_search::{note_on_search_time, search_depths};
pub use execute::execute;
pub use read_back::{collect_findings, read_back, verified_datasets};
pub use unmeasured::{TimeBudget, UnmeasuredTask, flush};
