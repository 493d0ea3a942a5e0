//! What sweeps, comparisons and capacity searches conclude.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    Better,
    Worse,
    /// The whole interval lies within the margin.
    Equivalent,
    #[default]
    Undecided,
}

impl Judgement {
    pub fn name(self) -> &'static str {
        ["better", "worse", "equivalent", "undecided"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// 100 × (after / before − 1).
    pub change_pct: f64,
    /// Null with fewer than two runs on a side.
    pub interval_pct: Option<(f64, f64)>,
    pub verdict: Judgement,
}

/// What `compare` prints.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparisons {
    #[schemars(extend("const" = "iogauge-comparison"))]
    pub format: String,
    pub version: u32,
    pub margin_pct: f64,
    /// Whether monitoring logs were compared, and not runs.
    #[serde(default)]
    pub of_logs: bool,
    pub comparisons: Vec<Comparison>,
    /// What differed in the environment and the workload.
    pub differences: Vec<String>,
    /// Runs that were left out, or cannot be trusted.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub name: String,
    /// The varied values that the runs were paired by.
    pub labels: BTreeMap<String, String>,
    /// The load in words.
    pub load: String,
    /// Before and after. Of monitoring logs, the samples.
    pub runs: (usize, usize),
    pub metrics: Vec<MetricChange>,
    /// What became of latency.
    pub latency_verdict: Judgement,
    /// What became of the CPU time for each operation.
    pub cpu_verdict: Judgement,
    /// Set when both sides sat at a limit that hides a difference in IOPS.
    pub ceiling: Option<String>,
    /// Before and after, for a counter of a monitoring log that has times.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timelines: Vec<Timeline>,
}

/// Pairs of hours since the log began, and a value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    pub moving_average: Vec<(f64, f64)>,
    pub hourly_peaks: Vec<(f64, f64)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricChange {
    pub name: String,
    /// Geometric means, in operations a second, bytes a second or nanoseconds.
    pub before: f64,
    pub after: f64,
    /// A percentile that some run had too few samples for.
    pub few_samples: bool,
    /// The figures are arithmetic means of a log's counter, in its own unit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_counter: bool,
    #[serde(flatten)]
    pub change: Change,
}

impl Comparisons {
    pub fn has(&self, verdict: Judgement) -> bool {
        self.comparisons
            .iter()
            .flat_map(|pair| &pair.metrics)
            .any(|metric| metric.change.verdict == verdict)
    }
}

/// What a sweep needs in order to be resumed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sweep {
    pub axes: Vec<String>,
    /// Every combination, in the order typed. The first is the baseline.
    pub combinations: Vec<Vec<String>>,
    /// Fixes the order of the runs.
    pub seed: u64,
    /// Equal for commands that ask for the same sweep.
    pub fingerprint: String,
    /// What tells each target that is a device from any other.
    pub devices: Vec<String>,
}

/// Runs grouped by the values of some labels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Table {
    /// The test, when there are several.
    pub name: Option<String>,
    pub axes: Vec<String>,
    /// What the rows are compared on.
    pub metric: String,
    /// Whether `iops` stands for an application's transactions or executions.
    pub of_app: bool,
    pub margin_pct: f64,
    /// The first that has figures is the baseline.
    pub rows: Vec<Row>,
    /// The index of the best row.
    pub best: Option<usize>,
    /// The index of the smallest row that is shown to be within the margin of the best.
    pub sweet_spot: Option<usize>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Row {
    /// One for each axis.
    pub values: Vec<String>,
    /// Complete runs.
    pub runs: usize,
    pub error: Option<String>,
    /// The load in words.
    pub load: String,
    /// The mean of the table's metric.
    pub value: Option<f64>,
    pub value_ci95: Option<(f64, f64)>,
    /// The latencies behind `p99_ns`.
    pub samples: u64,
    pub iops: Option<f64>,
    pub iops_ci95: Option<(f64, f64)>,
    pub bytes_per_s: Option<f64>,
    pub mean_ns: Option<f64>,
    pub p99_ns: Option<f64>,
    /// Against the baseline.
    pub change: Option<Change>,
    /// IOPS for each disk, against the row with the fewest disks.
    pub efficiency_pct: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Capacity {
    /// The highest load that met the objectives; null if none did.
    pub iops: Option<f64>,
    /// The same in users; null unless the workload has rates of its own.
    pub users: Option<u64>,
    /// Whether a longer run met the objectives too.
    pub confirmed: bool,
    /// What went wrong at the next higher load; null if no load was too high.
    pub limit: Option<String>,
    /// What an application ran out of there.
    pub bottleneck: Option<super::Resource>,
    /// How much higher the true capacity may be, if the budget ran out while that was over 15%.
    pub untried_percent: Option<f64>,
    /// Where IOPS divided by mean latency peaks.
    pub knee_iops: Option<f64>,
    /// By rising load.
    pub curve: Vec<Point>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Point {
    /// The index of its run.
    pub run: usize,
    /// The sum of the paced streams' rates. Of an application, what it achieved.
    pub offered_iops: f64,
    /// Of an application.
    pub users: Option<u32>,
    pub iops: Option<f64>,
    pub mean_ns: Option<f64>,
    pub p99_ns: Option<f64>,
    pub confirms: bool,
    /// Why this load is too high; null if it is not.
    pub missed: Option<String>,
}

/// The rounds of a warm-up under the SNIA rule.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SteadyState {
    pub reached: bool,
    pub rounds_iops: Vec<f64>,
}
