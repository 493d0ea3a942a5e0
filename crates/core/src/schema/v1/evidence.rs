//! What a run records before it is judged. These are also the lines of a journal.
//!
//! A run records one [`SetupRecord`], a [`Sample`] for each interval, and one [`Ending`].

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use super::counts::{
    CoreTime, Counts, DeviceCounts, Gauge, Gauges, OpKey, Pause, RunningTime, Sample, Step,
    Suspension, Tally, Tick, Transaction, UncertainOps, Usage,
};
use super::environment::{DeviceState, PowerPlan, Target};
use super::result::{Check, Drive, HostResult, Integrity, Status, SteadyState};

/// One stream on one target. The workers of each such pair share a tally.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamTarget {
    /// An index into the streams of the test.
    #[serde(rename = "stream")]
    pub stream_index: usize,
    /// An index into the targets of the setup.
    #[serde(rename = "target")]
    pub target_index: usize,
    /// Where the working set starts.
    pub offset_bytes: u64,
    /// The size of the working set.
    pub size_bytes: u64,
    /// How much of the working set was never written. The value is `None` where that cannot be
    /// known.
    pub unwritten_bytes: Option<u64>,
    /// How the operations reached the operating system, such as `blocking` or `io_uring`.
    pub engine: Option<String>,
    /// How many threads issued the operations, over all workers.
    pub threads: u32,
    /// The NUMA nodes that the workers were confined to. It is empty if they could run on any.
    pub numa_nodes: Vec<u32>,
    /// Whether the system carries out the trims one at a time, whatever the queue depth.
    pub serializes_trims: bool,
}

/// What is known about a database server before a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    pub version: String,
    /// Whether iogauge started the server itself, on this machine and on the targets.
    pub is_private: bool,
    pub data_bytes: u64,
    pub cache_bytes: u64,
    /// The settings that are turned off although committed data needs them to be safe.
    pub unsafe_settings: Vec<String>,
    /// For a server whose settings are not just on or off, each that was checked, as `name=value`.
    /// `unsafe_settings` then has that form too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checked_settings: Vec<String>,
    /// It is absent for a page of 8 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_bytes: Option<u64>,
    /// The server's `wal_sync_method`, if on its system that leaves commits in the drive's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unflushed_log_method: Option<String>,
}

/// What is known when a run starts. `T` is the type that holds the test.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SetupRecord<T> {
    pub test: T,
    pub seed: u64,
    /// The time in UTC, as RFC 3339.
    pub started_at: Option<String>,
    pub engine: String,
    /// Remarks for the user, such as why the engine is not the first choice.
    pub notes: Vec<String>,
    /// The system call behind each flush.
    pub flush_call: Option<String>,
    pub virtual_machine: Option<bool>,
    /// An agent sets this. Hosts that have the same value run on one kernel, as do the pods of a node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_plan: Option<PowerPlan>,
    pub targets: Vec<Target>,
    #[serde(rename = "lanes")]
    pub stream_targets: Vec<StreamTarget>,
    /// It is set in a database test.
    pub server: Option<Server>,
    /// How many CPUs an application's processes may use.
    pub cpus: Option<u32>,
    /// Whether the samples are the sums of several hosts. They then have one tally for each stream.
    pub is_group: bool,
    /// The parts of the test's profile that the run plays. It is empty if it plays all of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub profile_stretches_ns: Vec<Range<u64>>,
}

/// What is known only when a run is over.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    pub status: Status,
    pub error: Option<String>,
    /// A description of an operation that never completed.
    pub hung: Option<String>,
    /// Whether the rate settled during an automatic warm-up.
    pub settled: Option<bool>,
    pub steady_state: Option<SteadyState>,
    /// The time that flushing buffered writes added to the run.
    pub final_flush_ns: Option<u64>,
    /// The bytes that were read or written at least once. Data that streams share counts once.
    pub distinct_bytes: Option<u64>,
    /// The same for each stream. It is empty if that is not known.
    pub distinct_bytes_by_stream: Vec<Option<u64>>,
    pub integrity: Option<Integrity>,
    /// The checks whose facts are not recorded elsewhere: those of an application's failures and
    /// data, and all those of a group of hosts.
    pub checks: Vec<Check>,
    /// What the drives reported about themselves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drives: Vec<Drive>,
    /// The arrays and multipath disks that were watched during the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub device_states: Vec<DeviceState>,
    /// Each host's part, in the run of a group.
    pub hosts: Vec<HostResult>,
    /// Whether the run has recorded no ending. It is still going on or was killed, so nothing is
    /// known about the operations that it had in flight.
    #[serde(skip)]
    pub is_missing: bool,
}
