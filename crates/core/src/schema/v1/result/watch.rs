//! What `watch` adds to a result. Each target also has a run, with its figures and its stalls.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Watch {
    /// The objectives are judged over this much of the latest time.
    pub window_s: f64,
    /// Whether the figures are those of the devices' counters, and not those of a probe.
    pub is_passive: bool,
    /// The time in UTC up to which the result goes.
    pub updated_at: String,
    /// In the same order as the runs.
    pub targets: Vec<WatchedTarget>,
    /// The latest events, with the oldest first.
    pub log: Vec<WatchEvent>,
    /// How many earlier events the log no longer holds.
    pub dropped_events: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WatchedTarget {
    pub path: String,
    /// The host or pod, if the target is not on the machine that saved the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
    /// Whether that host was lost at `updated_at`, so that nothing was known of its storage.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_host_lost: bool,
    /// The total time for which that host was lost. It is absent if the host never was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_lost_s: Option<f64>,
    /// All stalls and outages, also those that the run no longer lists.
    pub stall_count: u64,
    pub stalled_s: f64,
    pub longest_stall_s: Option<f64>,
    /// Whether a stall or an outage was going on at `updated_at`.
    pub is_stalled: bool,
    pub objectives: Vec<WatchedObjective>,
}

/// One objective on one target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WatchedObjective {
    pub slo: String,
    /// The verdict on the latest window.
    pub state: WindowVerdict,
    /// The figure of the latest window, in nanoseconds, operations a second or bytes a second.
    pub value: Option<f64>,
    /// How many separate times the objective was missed.
    pub miss_count: u64,
    /// The time for which the objective had each verdict.
    pub met_s: f64,
    pub missed_s: f64,
    pub undecided_s: f64,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WindowVerdict {
    Met,
    Missed,
    /// The storage is stalled, operations failed, or too little was measured.
    #[default]
    Undecided,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum WatchEventKind {
    /// A stall or an outage has begun.
    #[default]
    Stall,
    /// It has ended.
    Recovery,
    ObjectiveMissed,
    ObjectiveRecovered,
    /// Why nothing can be measured during an outage.
    Outage,
    /// The diagnosis of a stall is ready.
    Diagnosis,
    /// iogauge or its machine did not run for a time.
    Paused,
    /// The host or pod of the target no longer answers.
    HostLost,
    /// It is watched again.
    HostBack,
}

/// One line of `watch`. A field is absent if it does not apply to the kind of event.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WatchEvent {
    /// The time in UTC, as RFC 3339.
    pub at: String,
    pub kind: WatchEventKind,
    pub path: String,
    /// The host or pod, if the target is not on the machine that saved the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
    /// The event in words. The wording may change between releases.
    pub message: String,
    /// The stalls of each target are numbered from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall_number: Option<u64>,
    /// How long the stall, the miss, the pause or the loss of the host has lasted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_s: Option<f64>,
    /// How many operations have failed in the stall.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo: Option<String>,
    /// The objective's figure, in nanoseconds, operations a second or bytes a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// The `verdict` of the diagnosis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    /// The `id` of the diagnosis's first cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The file of the whole diagnosis, relative to the results folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}
