//! The verdicts on a run: its checks and its objectives.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a check concluded. The values are in order from best to worst.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Pass,
    #[default]
    Unknown,
    Warn,
    Fail,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Numbers by name. Each name ends with its unit.
pub type Figures = BTreeMap<String, serde_json::Number>;

/// One check on whether a run's figures can be trusted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub id: String,
    pub status: Verdict,
    /// What was found and, if something is wrong, what to do. The wording may change between releases.
    pub message: String,
    /// The same in one short sentence. It is absent if the check passed, and in older results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What to do about a warning or a failure, if that is more specific than the check's general
    /// advice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
    /// The numbers behind the message. Each name ends with its unit. If the message covers several
    /// streams or targets, these are the numbers of the first. It is absent in older results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figures: Option<Figures>,
}

impl Check {
    pub fn figure(&self, name: &str) -> Option<f64> {
        self.figures.as_ref()?.get(name)?.as_f64()
    }
}

/// Whether a run met one service-level objective.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Objective {
    /// The objective as it was written, such as `p99<5ms`.
    pub slo: String,
    /// The measured value in nanoseconds, operations a second or bytes a second. It is null if it
    /// was not measured.
    pub value: Option<f64>,
    pub met: bool,
    /// The value meets the objective, but operations whose latency is not known, or that the run
    /// left out, could change that. Such an objective is not `met`.
    #[serde(default)]
    #[schemars(skip_serializing_if = "std::ops::Not::not")]
    pub undecided: bool,
    /// The objective is undecided only because the run left out peaks of its profile.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub peaks_left_out: bool,
    /// The objective is undecided because a CPU quota throttled iogauge, which may have made the
    /// value better or worse.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cpu_throttled: bool,
    /// The objective is undecided because the rate fell during the run, to this value that misses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_after_fall: Option<f64>,
    /// Whether the value is a percentile with fewer than ten samples above it.
    #[serde(default)]
    pub few_samples: bool,
    /// The limit that followed from the baseline. It is absent if the limit is fixed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_ns: Option<f64>,
}
