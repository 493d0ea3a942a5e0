//! What `history --json` prints: a summary of each saved result.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::result::{Status, Verdict};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct History {
    #[schemars(extend("const" = "iogauge-history"))]
    pub format: String,
    pub version: u32,
    /// The test whose trend was asked for. The results then hold only the runs of that test.
    pub test: Option<String>,
    /// The newest result comes first.
    pub results: Vec<HistoryEntry>,
    pub skipped: Vec<SkippedFile>,
}

/// A file in the results folder that could not be read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Skipped")]
pub struct SkippedFile {
    pub path: String,
    pub reason: String,
}

/// How a result or a run ended, or that it has not ended yet.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum HistoryStatus {
    Complete,
    Failed,
    Interrupted,
    Running,
}

impl HistoryStatus {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl From<Status> for HistoryStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Complete => HistoryStatus::Complete,
            Status::Failed => HistoryStatus::Failed,
            Status::Interrupted => HistoryStatus::Interrupted,
        }
    }
}

/// The summary of one result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct HistoryEntry {
    pub id: String,
    pub label: Option<String>,
    /// The time in UTC, as RFC 3339.
    pub started_at: String,
    pub status: HistoryStatus,
    pub hostname: Option<String>,
    /// The paths that were tested.
    pub targets: Vec<String>,
    pub runs: Vec<RunSummary>,
}

/// The summary of one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Brief")]
pub struct RunSummary {
    pub name: String,
    pub status: HistoryStatus,
    pub labels: BTreeMap<String, String>,
    /// A description of the load.
    pub load: String,
    pub fingerprint: String,
    pub iops: Option<f64>,
    pub bytes_per_s: Option<f64>,
    pub mean_ns: Option<f64>,
    pub p99_ns: Option<u64>,
    /// How many latencies `mean_ns` and `p99_ns` are based on.
    pub samples: u64,
    pub worst_check: Option<Verdict>,
    /// The objectives that the run missed, as they were written.
    #[serde(default)]
    pub missed_objectives: Vec<String>,
    /// The objectives of which it is not known whether the run met them.
    #[serde(default)]
    pub undecided_objectives: Vec<String>,
}

impl HistoryEntry {
    /// Marks the entry of a command that has not ended. Its journal alone looks the same as the
    /// journal of a command that was killed.
    pub fn mark_running(&mut self) {
        self.status = HistoryStatus::Running;
        if let Some(last_run) = self.runs.last_mut()
            && last_run.status == HistoryStatus::Interrupted
        {
            last_run.status = HistoryStatus::Running;
        }
    }
}
