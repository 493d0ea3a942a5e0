//! What happened outside iogauge while it ran.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Stall;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OutsideEvent {
    /// UTC, as RFC 3339.
    pub at: String,
    pub text: String,
    /// Its number in a Windows event log.
    pub id: Option<u32>,
    pub node: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GroupState {
    #[default]
    Online,
    Offline,
    Failed,
    Degraded,
}

impl GroupState {
    pub fn name(self) -> &'static str {
        ["online", "offline", "failed", "degraded"][self as usize]
    }
}

/// A resource group of a failover cluster. Times are the latest of their kind, in UTC.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClusterGroup {
    pub cluster: String,
    pub group: String,
    /// Where its latest event was logged.
    pub node: Option<String>,
    pub state: GroupState,
    pub online_at: Option<String>,
    pub offline_at: Option<String>,
    pub failed_at: Option<String>,
    pub degraded_at: Option<String>,
    /// The pause in I/O that went with its latest event to have one.
    pub stall: Option<Stall>,
}
