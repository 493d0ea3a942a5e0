//! Studies: they decide which tests to run, and draw conclusions from the runs.
//!
//! Nothing here does I/O. Each study therefore works with any runner, and can be tested on the
//! simulated disk.
//!
//! This crate is an internal part of the iogauge program, and has no stable API.
#![forbid(unsafe_code)]

mod capacity;
pub mod capture;
mod compare;
pub mod cost;
pub mod diagnose;
mod drift;
mod label_order;
mod metric;
pub mod quick;
mod sweep;
pub mod xray;

pub use capacity::{
    CapacitySearch, RecordedRun, RunProbe, SearchTimes, rank_candidates, time_for_whole_runs_s,
};
pub use compare::{
    ComparisonOptions, CounterDirections, LogComparisonOptions, MonitoringLog, compare,
    compare_logs,
};
pub use cost::plan_document::PlanDocument;
pub use label_order::ordered_values;
pub use metric::Metric;
pub use sweep::{
    Combination, Pivot, ScheduledRun, SmallerRows, SweepMatrix, TableBuilder,
    has_only_named_settings, low_depth_warning,
};
