//! Judges storage that is watched without an end: its stalls, and objectives over a rolling window.
//!
//! All times are nanoseconds on the caller's clock, from the start of the watch. Nothing here grows
//! with the length of the watch.

mod monitor;
mod observation;
mod probe_load;
mod rolling_objective;
mod stall_tracker;
#[cfg(test)]
mod tests;
mod timeline;
mod wording;

pub use monitor::{Moment, TargetMonitor};
pub use observation::Observation;
