//! The load generator: the supervisor of a run, the worker loop, its backends, and the stores that
//! they work on.
//!
//! This crate is an internal part of the iogauge program. It has no stable API.
//!
//! A good place to start reading is [`StreamRunner`]. It lays each test out on its stores
//! (`layout`, `store`), starts the workers (`executor`, `worker`), and lets the [`supervisor`]
//! turn their counts (`stats`) into evidence (`run`).

mod assignment;
mod backend;
mod capabilities;
mod clock;
mod data_thread;
mod dataset;
mod executor;
mod free_space;
mod io_path;
mod job;
mod kept_data_check;
mod layout;
mod lifetime;
mod op;
mod payload;
mod pinning;
mod profile_schedule;
mod random;
mod region;
mod repeated_pattern;
mod run;
mod runner;
mod schedule;
#[cfg(feature = "sim")]
pub mod sim;
mod source;
mod stats;
mod storage;
mod store;
pub mod supervisor;
mod touched_units;
mod trace_reader;
mod verify;
mod worker;
mod worker_group;
mod zoned;

pub use free_space::{SpaceUser, check_free_space, check_plan_fits};
pub use kept_data_check::{KeptDataCheck, KeptDataRequest};
pub use layout::HostShare;
pub use random::random_u64;
pub use runner::{ShrinkToFit, StorageOptions, StreamRunner};
pub use store::directory::{
    AppFolders, CleanOptions, CleanOutcome, ReadyFolder, SkipReason, clean,
};
pub use store::null::uses_named_targets;
pub use store::s3::clean_bucket;
pub use verify::LocalStateStore;
