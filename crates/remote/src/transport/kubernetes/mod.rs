//! Runs agents in Kubernetes pods, through the user's own `kubectl`.
//!
//! Each pod belongs to a Job of its own, which also owns the pod's claim. The cluster removes a Job
//! soon after it has ended, and the pod and the claim with it. A Job always ends, even if the
//! coordinator dies: it has a deadline until its agent runs, and from then on it ends with the
//! agent.

mod agents;
mod clean;
mod facts;
mod in_pod;
mod kubectl;
mod labels;
mod libraries;
mod manifests;
mod object;
mod options;
mod pod_group;
mod pod_set;
mod program;
mod sizing;
mod startup;
mod targets;
#[cfg(test)]
mod tests;
mod volumes;

pub use clean::{CleanedObject, ObjectOutcome, clean_namespace};
pub use in_pod::wait_for_agent;
pub(crate) use in_pod::{advise_on_access, tie_pod_to_agent};
pub use options::{PodOptions, RunAs, Toleration, parse_volume_mode};
pub use pod_group::{PodGroup, PodPurpose};
pub use pod_set::Notify;

/// The name by which messages and results know a pod. It is the same in every command.
fn host_name(pod_index: usize) -> String {
    format!("pod-{pod_index}")
}
