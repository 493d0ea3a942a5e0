//! The ways to start agents on hosts and to connect them to the coordinator.

mod agent_process;
pub(crate) mod kubernetes;
mod launcher;
mod parallel;
mod remote_shell;
mod ssh;
mod user_command;

use iogauge_core::Refusal;
use iogauge_core::runner::Cancel;

pub use launcher::LauncherTransport;
pub(crate) use launcher::{connect_to_coordinator, rank_from_environment};
pub use ssh::{SshHost, SshTransport};

use crate::agent_pool::AgentPool;
use crate::connected_agent::ConnectedAgent;
use crate::protocol::HostSettings;

/// Starts an agent on each host, and gives each a link to the coordinator.
pub trait Transport: std::fmt::Debug {
    /// Refuses settings that this transport must not carry. It is called before any agent starts.
    fn check_settings(&self, _settings: &HostSettings) -> Result<(), Refusal> {
        Ok(())
    }

    /// Returns when every agent has connected. A wait that has no time limit must end on `cancel`.
    fn start_agents(&self, cancel: &Cancel) -> Result<AgentPool, Refusal>;

    /// A transport that starts a new agent on one of the hosts, if that is possible after it was
    /// lost.
    fn for_one_host(&self, _host_index: usize) -> Option<Box<dyn Transport + Send>> {
        None
    }

    /// Notes for the result about the agents that will run a test.
    fn notes(&self, _agents: &[&ConnectedAgent]) -> Vec<String> {
        Vec::new()
    }

    /// Whether a target that was given for one host alone is a bucket.
    fn names_bucket(&self) -> bool {
        false
    }
}
