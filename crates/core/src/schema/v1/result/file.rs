//! The top level of a saved result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capacity::Capacity;
use super::empty_as_null;
use super::events::{ClusterGroup, OutsideEvent};
use super::quick::{QuickAnswer, answer_if_understood};
use super::status::Status;
use super::sweep::{Sweep, Table};
use super::watch::Watch;
use super::xray::XrayFinding;
use crate::schema::v1::environment::Environment;

/// The value of `format` in every result.
pub const FORMAT: &str = "iogauge-result";
/// The value of `version` in the results that this build writes.
pub const VERSION: u32 = 1;

/// The values of `kind` that this build knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ResultKind {
    Runs,
    Quick,
    Sweep,
    Capacity,
    Xray,
    Verify,
    Imported,
    ClusterEvents,
    Watch,
}

/// Why a result had to be read from its journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JournalState {
    /// The command ended before it could save its result.
    Killed,
    /// The command has not ended yet.
    Running,
}

// `R` is the type that holds a run. It is a parameter so that runs can be written without being
// copied, and read without their details.
/// All the runs of one command.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ResultFile<R> {
    #[schemars(extend("const" = "iogauge-result"))]
    pub format: String,
    pub version: u32,
    /// What the result is: `runs`, `quick`, `sweep`, `capacity`, `xray`, `verify`, `watch`,
    /// `imported` or `cluster-events`. Later releases may add values. It is absent in older results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    pub id: String,
    pub label: Option<String>,
    /// The time in UTC, as RFC 3339. It is null if another tool's file does not state it.
    #[serde(with = "empty_as_null")]
    #[schemars(with = "Option<String>")]
    pub started_at: String,
    /// The tool that measured the runs, unless that was iogauge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_by: Option<String>,
    pub status: Status,
    /// It is set if the result was read from a journal. The `status` is then `interrupted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal_state: Option<JournalState>,
    /// What went wrong outside any run, such as while the test files were written.
    pub error: Option<String>,
    /// Everything that differed from what was asked for, and why.
    #[serde(default)]
    pub notes: Vec<String>,
    pub environment: Environment,
    /// It is equal for results of the same tests in the same order, and null if the loads were varied.
    #[serde(default)]
    pub fingerprint: Option<String>,
    pub runs: Vec<R>,
    /// What the figures of `quick` mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "answer_if_understood")]
    pub quick: Option<QuickAnswer>,
    /// The answer of `capacity`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
    /// The record of a `sweep`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    /// The objectives and the log of a `watch`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<Watch>,
    /// What `xray` found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<XrayFinding>>,
    /// What `xray` looked for but did not find, and how far it looked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_found: Vec<XrayFinding>,
    /// The tables of `sweep` and of `report --by`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<Table>,
    /// The events from `report --events` that happened during the runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<OutsideEvent>,
    /// The resource groups of failover clusters that `report --events` found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_groups: Vec<ClusterGroup>,
}
