//! What each command of iogauge does, without the command line and the terminal.
//!
//! This crate is an internal part of the iogauge program. It has no stable API.
//!
//! Each command is a module with one entry point, which takes a [`Session`] and a request. Nothing
//! here prints: progress and notices go to the session's [`Observer`], and the command returns a
//! typed outcome. All the commands that put load on storage take the same [`RunRequest`].
#![forbid(unsafe_code)]

mod cloud;
mod commands;
mod conclusion;
mod file_writing;
mod folder_survey;
mod inputs;
mod measurement;
mod observer;
mod outputs;
mod protected_files;
mod request;
mod results;
mod runners;
mod session;
#[cfg(test)]
mod tests;
pub mod time_values;
mod tracker;

pub use commands::{
    agent, capacity, capture, clean, compare, convert, cost, diagnose, history, presets, quick,
    report, run, step, sweep, verify, watch, xray,
};
pub use conclusion::{CommandOutput, Conclusion, RunOutcome};
pub use file_writing::write_ascii_json_line;
pub use iogauge_remote::{PodOptions, RunAs, Toleration, parse_volume_mode};
pub use observer::{Notice, NoticeKind, Observer, Progress, Schedule};
pub use request::{
    Budget, CloudDiskRequest, CloudOptions, HostList, Hosts, Labels, Naming, OutputRequest,
    RunRequest, TableOptions, Throughput, WorkloadRequest,
};
pub use results::LATEST_RESULT;
pub use session::Session;
pub use tracker::{LiveView, LogLines, ProgressTracker, RecentSeconds, RunStatus, Warning};
