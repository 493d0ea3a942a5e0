//! The record of a sweep, and the tables that compare its runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a metric changed.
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
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Judgement {
    Better,
    Worse,
    /// A change was shown in a counter whose good direction is not known.
    Changed,
    /// The whole confidence interval of the change lies within the margin.
    Equivalent,
    #[default]
    Undecided,
}

impl Judgement {
    /// The verdict on several metrics together is the first of these that any of them has.
    pub const BY_WEIGHT: [Judgement; 5] =
        [Self::Worse, Self::Changed, Self::Better, Self::Undecided, Self::Equivalent];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How much a metric changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// 100 × (after / before − 1).
    pub change_pct: f64,
    /// The confidence interval of the change. It is null if a side has fewer than two runs.
    pub interval_pct: Option<(f64, f64)>,
    pub verdict: Judgement,
}

/// What is needed to resume a sweep.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sweep {
    /// The names of the settings that are varied.
    pub axes: Vec<String>,
    /// Every combination of values, in the order in which they were given. The first is the baseline.
    pub combinations: Vec<Vec<String>>,
    /// The seed that decides the order of the runs.
    pub seed: u64,
    /// It is equal for commands that ask for the same sweep.
    pub fingerprint: String,
    /// An identity for each target that is a device, so that no other device is mistaken for it.
    pub devices: Vec<String>,
}

/// Runs that are grouped by the values of some labels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Table {
    /// The name of the test, if the result has several tests.
    pub name: Option<String>,
    /// The labels by which the runs are grouped.
    pub axes: Vec<String>,
    /// The last of the axes, if it makes the columns of a pivot table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub across: Option<String>,
    /// The metric on which the rows are compared.
    pub metric: String,
    /// Whether `iops` stands for an application's transactions or executions.
    pub of_app: bool,
    /// A change that is smaller than this counts as no change.
    pub margin_pct: f64,
    pub rows: Vec<TableRow>,
    /// The index of the best row. If some rows met their objectives, it is the best of those.
    pub best: Option<usize>,
    /// The index of the smallest configuration that met its objectives and is shown to be within
    /// the margin of the best.
    pub sweet_spot: Option<usize>,
    /// Why there is no sweet spot. It is absent in older results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_sweet_spot: Option<NoSweetSpot>,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// Why a table names no sweet spot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoSweetSpot {
    /// The rows are not the settings of a sweep.
    GroupedByTags,
    /// Every row missed an objective or had a failed run.
    NoneAcceptable,
    /// The best row has only one run.
    SingleRun,
    /// No row was shown to differ from the best.
    NoDifference,
    /// A smaller row was shown neither to be as good as the best nor to be worse.
    SmallerUndecided,
    /// The best row had a failed run, and no other row was shown to be as good.
    BestRowFailed,
}

/// The runs of one combination of values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Row")]
pub struct TableRow {
    /// One value for each axis.
    pub values: Vec<String>,
    /// How many runs were complete.
    pub runs: usize,
    pub error: Option<String>,
    /// Whether one of its runs was interrupted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// A description of the load.
    pub load: String,
    /// The mean of the table's metric.
    pub value: Option<f64>,
    pub value_ci95: Option<(f64, f64)>,
    /// How many latencies `p99_ns` is based on.
    pub samples: u64,
    pub iops: Option<f64>,
    pub iops_ci95: Option<(f64, f64)>,
    pub bytes_per_s: Option<f64>,
    pub mean_ns: Option<f64>,
    pub p99_ns: Option<f64>,
    /// The objectives that any of its runs did not meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missed_objectives: Vec<String>,
    /// How many of its runs did not meet an objective.
    pub runs_that_missed: usize,
    /// The index of the row that `change` is measured from. A baseline has its own index. It is
    /// absent if the row has no baseline, and in older results, where the first row with figures is it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<usize>,
    /// The change from the baseline.
    pub change: Option<Change>,
    /// The IOPS per disk, as a percentage of that in the row with the fewest disks.
    pub efficiency_pct: Option<f64>,
}
