//! The Kubernetes pods that ran a test, and their volumes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A pod that was one of the hosts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pod {
    /// Its name as a host in this result, such as `pod-0`.
    pub host: String,
    /// Its name in the cluster.
    pub name: String,
    pub namespace: String,
    /// The context of kubectl's configuration.
    pub context: Option<String>,
    pub node: String,
    pub image: String,
    /// The limit that the pod really had, which may be a default of its namespace.
    pub cpu_limit_cores: Option<f64>,
    pub memory_limit_bytes: Option<u64>,
    /// The time from asking for the pod until it was seen running.
    pub start_s: f64,
    /// It is null if the targets need no volume.
    pub volume: Option<PodVolume>,
}

/// The volume of a pod. What the user's role may not read is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PodVolume {
    /// The name of the PersistentVolumeClaim.
    pub claim: String,
    /// The name of the PersistentVolume.
    pub volume_name: Option<String>,
    pub storage_class: Option<String>,
    pub provisioner: Option<String>,
    /// The parameters of the storage class, with any secrets masked.
    pub parameters: Option<BTreeMap<String, String>>,
    pub mode: VolumeMode,
    /// Whether all pods had this one volume.
    pub is_shared: bool,
    /// Whether the claim existed before the command.
    pub existed: bool,
    pub size_bytes: Option<u64>,
    /// `Delete` or `Retain`.
    pub reclaim_policy: Option<String>,
    /// The time from making the claim until it was seen bound. It is null if the claim existed.
    pub bind_s: Option<f64>,
    /// The time from scheduling the pod until its volume was attached and mounted. It comes from
    /// the cluster's events, which have whole seconds.
    pub attach_s: Option<f64>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum VolumeMode {
    #[default]
    #[strum(to_string = "file", serialize = "filesystem")]
    File,
    Block,
}
