//! What `capture --json` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::workload::Test;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Capture {
    #[schemars(extend("const" = "iogauge-capture"))]
    pub format: &'static str,
    pub version: u32,
    /// What was observed, and how.
    pub source: String,
    pub observed: Observed,
    pub tests: Vec<Test>,
    /// Whether each key of the workload was measured or assumed.
    pub values: BTreeMap<&'static str, Value>,
    pub notes: Vec<String>,
    /// The busiest first. Empty unless files were traced.
    pub files: Vec<FileUse>,
    /// Of the command, if there was one.
    pub wall_s: Option<f64>,
    pub exit_code: Option<i32>,
    /// Empty without `--fidelity`.
    pub fidelity: Vec<Fidelity>,
    /// The workload file.
    pub text: String,
}

/// Averages over the time observed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Observed {
    pub duration_s: Option<f64>,
    pub reads: Option<u64>,
    pub writes: Option<u64>,
    pub read_iops: Option<f64>,
    pub write_iops: Option<f64>,
    pub total_iops: Option<f64>,
    /// In the busiest second, or the log's busiest interval.
    pub peak_iops: Option<f64>,
    pub read_pct: Option<f64>,
    pub bytes_per_read: Option<f64>,
    pub bytes_per_write: Option<f64>,
    pub bytes_per_op: Option<f64>,
    pub random_pct: Option<f64>,
    pub flushes_per_s: Option<f64>,
    /// Operations in flight.
    pub depth: Option<f64>,
    /// The variance of the gaps between operations over their squared mean: 0 is even, 1 is Poisson.
    pub burstiness: Option<f64>,
    pub working_set_bytes: Option<u64>,
    /// The share of the seeks that go to the hottest tenth of the working set.
    pub hottest_tenth_pct: Option<f64>,
    pub drift_pct_per_min: Option<f64>,
    /// Events that the kernel dropped.
    pub lost_events: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Measured,
    Assumed,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Value {
    pub basis: Basis,
    pub remark: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct FileUse {
    pub path: String,
    pub kinds: BTreeMap<&'static str, KindUse>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, JsonSchema)]
pub struct KindUse {
    pub ops: u64,
    pub bytes: u64,
    pub time_ns: Option<u64>,
}

/// One property of the original and of the copy.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Fidelity {
    pub name: String,
    pub original: Option<f64>,
    pub copy: Option<f64>,
    /// In points for a percentage; else 100 × (copy / original − 1).
    pub error_pct: Option<f64>,
}
