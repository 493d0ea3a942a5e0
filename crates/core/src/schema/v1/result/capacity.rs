//! What a capacity search found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::application::Resource;

/// The two ends of a 95% interval. The upper end is null if no load was too high.
pub type CapacityInterval = (f64, Option<f64>);

/// The answer of a capacity search.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Capacity {
    /// The highest load that met the objectives. It is null if no load met them.
    pub iops: Option<f64>,
    /// The same load as a number of users. It is null unless the workload states rates per user.
    pub users: Option<u64>,
    /// Whether a longer run at this load met the objectives too.
    pub confirmed: bool,
    /// What went wrong at the next higher load. It is null if no load was too high.
    pub limit: Option<String>,
    /// What limited an application at that higher load.
    pub bottleneck: Option<Resource>,
    /// Whether a CPU quota throttled iogauge at a load that failed, so that the storage may carry
    /// more.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cpu_throttled: bool,
    /// How much higher the true capacity may be. It is set if the time budget ran out while this
    /// was over 15%.
    pub untried_percent: Option<f64>,
    /// The load, up to the capacity, at which IOPS divided by the mean latency is highest.
    pub knee_iops: Option<f64>,
    /// The loads that were tried, from the lowest to the highest.
    pub curve: Vec<CapacityPoint>,
    /// The 95% interval of the capacity. It holds `iops`, and its upper end is null if no load was
    /// too high. It is absent for an application, if no load met the objectives, and in older results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iops_ci95: Option<CapacityInterval>,
    /// The same interval in whole users. It is absent if the workload does not count users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub users_ci95: Option<CapacityInterval>,
    /// The load that the workload states. It is absent if the workload runs flat out, or is an
    /// application without a number of users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stated_load: Option<StatedLoad>,
    /// The capacity divided by `stated_load`. It is 0 if no load met the objectives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_factor: Option<f64>,
    /// The 95% interval of `load_factor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_factor_ci95: Option<CapacityInterval>,
    /// Whether the storage carries `stated_load`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Fit>,
    /// For a workload that states `latency-today`, the mean latencies of today and of this storage.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub latency_changes: Vec<LatencyChange>,
    /// It is set if the targets had less free space than the data of the captured folder takes.
    /// `verdict` is only about speed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lack_of_space: Option<LackOfSpace>,
    /// With `--each`, every target, from the highest capacity to the lowest. The other fields are
    /// then those of the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
}

/// The application's data would not fit on the targets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LackOfSpace {
    pub data_bytes: u64,
    pub free_bytes: u64,
}

/// The load that a workload asks for, before the search scales it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StatedLoad {
    /// The sum of the paced streams' mean rates. It is null for an application.
    pub iops: Option<f64>,
    /// It is null if the workload does not count users.
    pub users: Option<u64>,
}

/// The mean latency of one kind of operation, today and on the storage that was tested.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LatencyChange {
    pub stream: String,
    /// `read`, `write`, or `commit` for the durable writes to a log.
    pub kind: String,
    pub today_ns: f64,
    pub candidate_ns: f64,
    /// The load at which `candidate_ns` was measured, divided by the stated load.
    pub load_factor: f64,
}

/// Whether storage carries a load.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Fit {
    Yes,
    No,
    Undecided,
}

/// One of the targets that `capacity --each` searched.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Candidate {
    /// The target as it was typed.
    pub path: String,
    /// Why its search ended early.
    pub error: Option<String>,
    pub capacity: Capacity,
}

/// One load that a capacity search tried.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Point")]
pub struct CapacityPoint {
    /// The index of its run in the result's `runs`.
    pub run: usize,
    /// The sum of the paced streams' rates. For an application, the rate that it achieved.
    pub offered_iops: f64,
    /// The number of users, for an application.
    pub users: Option<u32>,
    pub iops: Option<f64>,
    pub mean_ns: Option<f64>,
    pub p99_ns: Option<f64>,
    /// Whether this was a longer run that was made to confirm the answer.
    pub confirms: bool,
    /// Why this load is too high. It is null if the load met the objectives.
    pub missed: Option<String>,
}
