//! Compares "before" with "after", from saved results or from monitoring logs.

mod advantages;
mod capacities;
mod differences;
mod document;
mod earlier;
mod failures;
mod kinds;
mod logs;
mod old_release;
mod requests;
mod results;
mod run_groups;
mod run_pair;
mod steps;
mod tags;

pub(crate) use advantages::advantages_in_runs;
pub use logs::{CounterDirections, LogComparisonOptions, MonitoringLog, compare_logs};
pub use results::{ComparisonOptions, compare};
