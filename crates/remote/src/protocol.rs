//! The messages between the coordinator and its agents.
//!
//! Both ends must have the same version, so any version may change these, except for [`Hello`].

use std::path::PathBuf;

use iogauge_core::bucket_access::BucketAccess;
use iogauge_core::judge::{CheckedData, Setup};
use iogauge_core::runner::Plan;
use iogauge_core::schema::v1::evidence::{Ending, Sample};
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};
use serde::{Deserialize, Serialize};

use crate::clock::ClockReading;
use crate::cpu_counts::CpuCounts;
use crate::shared_states::{StoreAnswer, StoreCall};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const MAX_HELLO_BYTES: u64 = 64 << 10;

/// The options of the command line, as they apply to one host. Paths reach a host in this message,
/// and never through a shell.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HostSettings {
    pub targets: Vec<PathBuf>,
    /// Each role of `--bind`, with its path.
    pub bindings: Vec<(String, PathBuf)>,
    /// The paths of `--overwrite`.
    pub overwrite: Vec<PathBuf>,
    /// The values of `--erase`.
    pub erase: Vec<String>,
    pub keep: bool,
    /// Each host adds its number to this.
    pub work_directory_id: Option<String>,
    pub skips_telemetry: bool,
    /// It may hold a password.
    pub database_url: Option<String>,
    /// The value of `--database`.
    pub database_product: Option<String>,
    /// It may hold credentials, but only if a target is a bucket.
    pub bucket_access: BucketAccess,
    /// If this is set, test files shrink so that writing them takes no longer.
    pub max_prepare_s: Option<f64>,
    /// Whether no other host can reach this host's devices, so that it may use all of each.
    pub has_own_devices: bool,
    /// Whether the host is a pod, whose name and paths are the same whichever volume it has.
    pub is_pod: bool,
    /// The coordinator fills this in for each host.
    pub host: HostIdentity,
}

impl std::fmt::Debug for HostSettings {
    /// Leaves out the URL, because of its password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HostSettings").field("targets", &self.targets).finish_non_exhaustive()
    }
}

/// One host's part of `iogauge verify`.
#[derive(Debug, Serialize, Deserialize)]
pub struct DataCheck {
    pub settings: HostSettings,
    /// Whether the targets are snapshots or replicas.
    pub is_copy: bool,
    pub other_host_names: Vec<String>,
}

/// Which of the group's hosts an agent is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HostIdentity {
    /// The name by which the user knows the host.
    pub name: String,
    /// Counts from 0.
    pub index: u32,
    pub host_count: u32,
}

/// An agent's first line. Every version must be able to read it, in order to report that the
/// versions differ, so it may only gain optional fields.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hello {
    #[serde(rename = "iogauge_agent")]
    pub version: String,
    pub hostname: String,
    /// Only a launcher gives a rank.
    pub rank: Option<Rank>,
    #[serde(default)]
    pub cpus: Option<CpuCounts>,
}

/// A process's position among those that a launcher started. Its JSON is `[index, count]`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "[usize; 2]", into = "[usize; 2]")]
pub struct Rank {
    pub index: usize,
    pub count: usize,
}

impl From<[usize; 2]> for Rank {
    fn from([index, count]: [usize; 2]) -> Rank {
        Rank { index, count }
    }
}

impl From<Rank> for [usize; 2] {
    fn from(rank: Rank) -> [usize; 2] {
        [rank.index, rank.count]
    }
}

/// From the coordinator to an agent.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The agent answers with [`Reply::Planned`].
    Plan { settings: Box<HostSettings>, tests: Vec<Test> },
    /// The agent answers with [`Reply::Planned`].
    Prepare,
    /// The agent answers with [`Reply::Ready`], and then waits for [`Request::StartAt`].
    Run { test: Box<Test>, seed: u64 },
    /// The agent answers with [`Reply::Clocks`] at once, whatever else it is doing.
    ReadClocks,
    /// The time is on the agent's clock.
    StartAt { monotonic_ns: i64 },
    /// Stops the present request, and any that follow it.
    Cancel,
    /// Takes back [`Request::Cancel`], so that the next test can run.
    WithdrawCancel,
    /// The agent answers with [`Reply::TornDown`].
    Teardown,
    /// Has the runner record its verified data in the coordinator's folder. It gets no answer.
    SaveStatesOnCoordinator,
    /// The agent answers with [`Reply::DataChecked`].
    CheckData(Box<DataCheck>),
    /// The agent may send [`Reply::WatchReport`]s, and then answers with [`Reply::WatchAnswer`].
    Watch(Box<crate::group::WatchOrder>),
    /// The answer to a [`Reply::StoreCall`].
    StoreAnswer(StoreAnswer),
}

/// From an agent to the coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Planned(Plan),
    Clocks(ClockReading),
    /// The progress of unmeasured work, such as writing the test files.
    Progress {
        description: String,
        done_bytes: u64,
        total_bytes: u64,
    },
    Notice(String),
    Ready,
    /// The time is on the agent's clock.
    Started {
        setup: Box<Setup>,
        monotonic_ns: i64,
    },
    Interval(Box<Sample>),
    Ended(Box<Ending>),
    TornDown,
    DataChecked(Box<CheckedData>),
    WatchReport(serde_json::Value),
    WatchAnswer(serde_json::Value),
    /// The agent can send this at any time, to use the coordinator's folder of states.
    StoreCall(StoreCall),
    /// This can take the place of the answer to any request.
    Error(AgentError),
}

/// An [`Error`] in a form that can be sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum AgentError {
    Refused { cause: String, fix: String },
    Failed(String),
    Interrupted,
}

impl From<Error> for AgentError {
    fn from(error: Error) -> AgentError {
        match error {
            Error::Refused(Refusal { cause, fix, .. }) => AgentError::Refused { cause, fix },
            Error::Failed(reason) => AgentError::Failed(reason),
            Error::Interrupted => AgentError::Interrupted,
        }
    }
}

impl AgentError {
    /// The error for the user, which names the host.
    pub fn on_host(&self, host_name: &str) -> Error {
        match self {
            AgentError::Refused { cause, fix } => {
                Refusal::new(format!("on {host_name}, {cause}"), fix).into()
            }
            AgentError::Failed(reason) => Error::Failed(format!("on {host_name}, {reason}")),
            AgentError::Interrupted => Error::Interrupted,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hello_keeps_the_form_that_every_version_reads() {
        let line = r#"{"iogauge_agent":"0.1.0","hostname":"db1","rank":[2,4],"cpus":null}"#;
        let hello: Hello = serde_json::from_str(line).unwrap();
        assert_eq!(hello.rank, Some(Rank { index: 2, count: 4 }));
        assert_eq!(serde_json::to_string(&hello).unwrap(), line);
    }
}
