//! One module for each command.

pub mod agent;
pub mod capacity;
pub mod capture;
pub mod clean;
pub mod compare;
pub mod convert;
pub mod cost;
pub mod diagnose;
pub mod history;
pub mod presets;
pub mod quick;
mod quick_bucket;
pub mod report;
pub mod run;
pub mod step;
pub mod sweep;
pub mod verify;
pub mod watch;
pub mod xray;
