//! What `compare --json` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::result::{Change, Judgement};

/// All the comparisons that one `compare` command made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparisons {
    #[schemars(extend("const" = "iogauge-comparison"))]
    pub format: String,
    pub version: u32,
    /// A change that is smaller than this counts as no change.
    pub margin_pct: f64,
    /// Whether monitoring logs were compared, and not runs.
    #[serde(default)]
    pub of_logs: bool,
    /// What was compared. It is absent in older documents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sides: Vec<ComparedSide>,
    /// One verdict for the whole document.
    #[serde(flatten)]
    pub verdicts: Verdicts,
    /// The runs that found corrupt data, and those that failed only after the change.
    #[serde(default)]
    pub failures: Vec<FailedRun>,
    /// The ids of the checks that failed in a compared run, whose figures may then not describe the
    /// storage. The notes say on which side.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<String>,
    /// The tags by which the runs were divided into `groups`.
    #[serde(default)]
    pub by: Vec<String>,
    #[serde(default)]
    pub groups: Vec<TagGroup>,
    /// How the samples of monitoring logs were paired.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pairing: Option<LogPairing>,
    /// The counter that `--per` named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per: Option<LoadCounter>,
    pub comparisons: Vec<Comparison>,
    /// The tests and counters that could not be compared. The notes say why. If there are any, the
    /// document's verdict is not `equivalent`.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// What differed between the two sides in the environment and the workload.
    pub differences: Vec<String>,
    /// What would decide an undecided verdict, if more runs or interleaving would not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// Remarks on runs that were left out or cannot be trusted.
    pub notes: Vec<String>,
}

impl Comparisons {
    pub fn metrics(&self) -> impl Iterator<Item = &MetricChange> + Clone {
        self.comparisons.iter().flat_map(|comparison| &comparison.metrics)
    }

    /// Whether any metric of any comparison has this verdict.
    pub fn has(&self, verdict: Judgement) -> bool {
        self.metrics().any(|metric| metric.change.verdict == verdict)
    }

    pub fn comparisons_in<'a>(
        &'a self,
        group: &'a TagGroup,
    ) -> impl Iterator<Item = &'a Comparison> + Clone {
        self.comparisons.iter().filter(|comparison| {
            self.by.iter().all(|key| comparison.labels.get(key) == group.tags.get(key))
        })
    }
}

/// The verdicts on several metrics together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Verdicts {
    /// `worse` if any metric is worse, and `equivalent` only if all are and nothing was left out.
    pub verdict: Judgement,
    /// The same for the metrics of speed. It is null if there are none.
    pub speed_verdict: Option<Judgement>,
    /// The same for the metrics of capacity. It is null if there are none.
    pub capacity_verdict: Option<Judgement>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Before,
    After,
}

/// The results or the logs of one side.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComparedSide {
    pub side: Side,
    /// The labels of the results, the ids of those without one, or the paths of the logs.
    pub names: Vec<String>,
    pub hostnames: Vec<String>,
    /// When the first of the results began, if that is known.
    pub started_at: Option<String>,
}

/// A run that matters more than any figure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailedRun {
    pub side: Side,
    /// The id of its result.
    pub result: String,
    /// The name of its test, with its labels.
    pub test: String,
    /// Whether it read data that was not what had been written.
    pub is_corrupt: bool,
    pub error: Option<String>,
}

/// The runs that have the same values for the tags in `by`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TagGroup {
    /// A tag that the group's runs do not have is absent.
    pub tags: BTreeMap<String, String>,
    /// It is set if the other side has no complete run with these tags.
    pub only_on: Option<Side>,
    #[serde(flatten)]
    pub verdicts: Verdicts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LogPairing {
    /// The logs cover the same time.
    Timestamp,
    /// The logs cover the same hours of different days.
    TimeOfDay,
    /// The sides are compared where the counter of `per` had the same values.
    Load,
    /// The mean of one side is compared with the mean of the other.
    Unpaired,
    /// The logs have no hours in common, so their means are shown without verdicts.
    NoCommonHours,
}

/// The counter that measures how much work a system had to do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadCounter {
    pub name: String,
    /// Its mean before.
    pub before: f64,
    /// Its mean after.
    pub after: f64,
    /// Whether the two means differ by more than the margin.
    pub differs: bool,
}

/// The runs of one test before a change, compared with those after it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub name: String,
    /// The varied values and the tags by which the runs were paired.
    pub labels: BTreeMap<String, String>,
    /// A description of the load.
    pub load: String,
    /// The number of runs before and after. For capacities it is the number of searches, and for
    /// monitoring logs the number of samples.
    pub runs: (usize, usize),
    /// Whether the two sides took turns. It is null for logs, and if a run has no time.
    #[serde(default)]
    pub interleaved: Option<bool>,
    /// How many earlier results of the same test the intervals take their drift from.
    #[serde(default)]
    pub earlier_results: usize,
    pub metrics: Vec<MetricChange>,
    /// How the latency changed.
    pub latency_verdict: Judgement,
    /// How the CPU time per operation changed.
    pub cpu_verdict: Judgement,
    /// It is set if both sides ran at a limit that would hide a difference in IOPS.
    pub ceiling: Option<String>,
    /// The values over time, before and after, for a counter of a monitoring log that has times.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timelines: Vec<Timeline>,
    /// The latency curve of each capacity search.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<LatencyCurve>,
}

/// A counter over time. Each point is a pair of the hours since the log began and a value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    /// The time of day at which the log began, in hours since midnight.
    #[serde(default)]
    pub start_hours: f64,
    pub moving_average: Vec<(f64, f64)>,
    pub hourly_peaks: Vec<(f64, f64)>,
}

/// The latency at each load that one capacity search tried.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LatencyCurve {
    pub side: Side,
    /// Which latency this is, such as `p99`. It is that of the first latency objective.
    pub latency: String,
    /// The limit of that objective.
    pub limit_ns: Option<f64>,
    pub points: Vec<LatencyPoint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LatencyPoint {
    /// The offered load, in the unit of the metric `capacity`.
    pub load: f64,
    pub latency_ns: Option<f64>,
    /// Whether the load met the objectives.
    pub met: bool,
}

/// How one metric changed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricChange {
    pub name: String,
    /// The geometric mean before, in `unit`, or else in operations a second, bytes a second or
    /// nanoseconds.
    pub before: f64,
    /// The geometric mean after, in the same unit.
    pub after: f64,
    /// The unit of a capacity, or of a counter that iogauge knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<MetricUnit>,
    /// Which of the two verdicts `speed_verdict` and `capacity_verdict` this metric counts in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aspect: Option<Aspect>,
    /// Whether the metric is a percentile for which some run had too few samples.
    pub few_samples: bool,
    /// Whether `before` and `after` are arithmetic means of a log's counter, in the counter's unit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_counter: bool,
    #[serde(flatten)]
    pub change: Change,
}

impl MetricChange {
    /// The name of the metric that compares the answers of capacity searches.
    pub const CAPACITY: &str = "capacity";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Aspect {
    /// How long each request takes.
    Speed,
    /// How much a system can carry: the answer of a search, or the CPU that the work takes.
    Capacity,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MetricUnit {
    Users,
    Iops,
    Percent,
    PerSecond,
    Seconds,
    Milliseconds,
    Microseconds,
    Bytes,
    /// 512 bytes.
    Sectors,
    Kibibytes,
    Mebibytes,
    BytesPerSecond,
    SectorsPerSecond,
    KibibytesPerSecond,
    MebibytesPerSecond,
}
