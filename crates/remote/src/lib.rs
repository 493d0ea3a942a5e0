//! Runs tests on many hosts as if they were one runner.
//!
//! The iogauge process that the user starts is the *coordinator*. A [`Transport`] starts an *agent*
//! on each host, and connects it to the coordinator with a *link*. The agent runs its host's share
//! of each test, and exits when its link ends.
//!
//! This crate is an internal part of the iogauge program. It has no stable API.
#![forbid(unsafe_code)]

mod agent;
mod agent_pool;
mod clock;
mod connected_agent;
mod cpu_counts;
mod group;
mod link;
mod protocol;
mod shared_states;
mod transport;

pub use agent::{HostWork, serve_as_agent};
pub use group::{
    HostGroup, HostNews, WatchAgents, WatchAnswer, WatchFollower, WatchOrder, WatchReporter,
};
pub use protocol::{DataCheck, HostIdentity, HostSettings};
pub use transport::kubernetes::{
    CleanedObject, Notify, ObjectOutcome, PodGroup, PodOptions, PodPurpose, RunAs, Toleration,
    clean_namespace, parse_volume_mode, wait_for_agent,
};
pub use transport::{LauncherTransport, SshHost, SshTransport, Transport};

/// A message lists this many hosts at most.
const MAX_LISTED_HOSTS: usize = 20;

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
