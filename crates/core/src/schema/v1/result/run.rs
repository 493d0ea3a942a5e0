//! One run of a test, as a result saves it.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::application::{CommandFigures, DatabaseFigures, Resource};
use super::check::{Check, Objective, Verdict};
use super::drive::Drive;
use super::empty_as_null;
use super::figures::{Breakdown, Cpu, Distribution, Interval};
use super::host::HostResult;
use super::integrity::Integrity;
use super::status::Status;
use crate::schema::v1::counts::DeviceCounts;

// `T` is the type that holds the test. It is a parameter so that the schema need not know the
// workload's model.
/// One execution of a test. Its figures cover the time after the warm-up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Run", bound = "T: JsonSchema + Default + Serialize")]
pub struct RunRecord<T> {
    pub name: String,
    pub status: Status,
    pub error: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// The names of the labels that a sweep or a search varied. `compare` pairs runs by these.
    pub varied: Vec<String>,
    pub test: T,
    /// It is equal for runs of the same load.
    #[serde(with = "empty_as_null")]
    #[schemars(with = "Option<String>")]
    pub fingerprint: String,
    pub seed: Option<u64>,
    /// When the warm-up began, in UTC.
    pub started_at: Option<String>,
    #[serde(with = "empty_as_null")]
    #[schemars(with = "Option<String>")]
    pub engine: String,
    /// Remarks on the run, such as why the engine is not the first choice.
    pub notes: Vec<String>,
    /// The system call behind each flush.
    pub flush_call: Option<String>,
    pub warmup_s: f64,
    /// It is null unless the warm-up followed the SNIA rule.
    pub steady_state: Option<SteadyState>,
    pub duration_s: f64,
    /// The part of `duration_s` that was spent flushing buffered writes at the end.
    pub final_flush_s: Option<f64>,
    /// The part of `duration_s` in which no stream was running, which the rates leave out. It is
    /// present only if a stream has a start or an end of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_s: Option<f64>,
    #[serde(flatten)]
    pub ops: Breakdown,
    /// The 95% confidence interval of the total IOPS.
    pub iops_ci95: Option<(f64, f64)>,
    /// The mean number of operations in flight, over all workers.
    pub depth_achieved: Option<f64>,
    /// The CPU time per operation. It leaves out the busy loop in which a worker waits for an
    /// operation to be due.
    pub cpu_ns_per_op: Option<f64>,
    /// How late iogauge itself started paced operations.
    pub lateness_ns: Option<Distribution>,
    /// How much of the working set was read or written at least once.
    pub distinct_bytes: Option<u64>,
    pub cpu: Cpu,
    /// The operating system's counters for each device, by name.
    pub devices: BTreeMap<String, DeviceCounts>,
    /// What the NVMe drives below the targets reported about themselves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drives: Vec<Drive>,
    pub streams: Vec<StreamResult>,
    pub targets: Vec<TargetResult>,
    /// Each host's part, in a run on several hosts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostResult>,
    pub stalls: Vec<Stall>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suspensions: Vec<SuspendedTime>,
    /// It is null unless a stream verifies its data.
    pub integrity: Option<Integrity>,
    /// The figures of a database test.
    #[serde(rename = "db", skip_serializing_if = "Option::is_none")]
    pub database: Option<DatabaseFigures>,
    /// The figures of a test of a command.
    #[serde(rename = "task", skip_serializing_if = "Option::is_none")]
    pub command: Option<CommandFigures>,
    /// What limited an application's speed, if the run showed that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottleneck: Option<Resource>,
    pub checks: Vec<Check>,
    pub objectives: Vec<Objective>,
    pub intervals: Vec<Interval>,
}

impl<T> RunRecord<T> {
    /// The labels that were varied, with their values.
    pub fn varied_labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.labels.clone();
        labels.retain(|name, _| self.varied.contains(name));
        labels
    }

    /// The name of the test, followed by the values that were varied.
    pub fn title(&self) -> String {
        title_with_labels(&self.name, &self.varied_labels())
    }

    /// The time of day at which the run's clock showed `offset_s`. That clock starts with the
    /// warm-up, and stands still while iogauge is suspended.
    pub fn time_at(&self, offset_s: f64) -> Option<Timestamp> {
        let suspended_s: f64 = self
            .suspensions
            .iter()
            .filter(|suspension| suspension.start_s < offset_s)
            .map(|suspension| suspension.duration_s)
            .sum();
        time_after(self.started_at.as_deref(), offset_s + suspended_s)
    }

    pub fn worst_check(&self) -> Option<Verdict> {
        self.checks.iter().map(|check| check.status).max()
    }

    pub fn has_failed_check(&self) -> bool {
        self.checks.iter().any(|check| check.status == Verdict::Fail)
    }

    pub fn has_missed_objective(&self) -> bool {
        self.objectives.iter().any(|objective| !objective.met)
    }
}

/// A test's name followed by labels, such as `random-read depth=4`.
pub fn title_with_labels(name: &str, labels: &BTreeMap<String, String>) -> String {
    let mut title = name.to_owned();
    for (label, value) in labels {
        title += &format!(" {label}={value}");
    }
    title
}

/// The time that is `offset_s` after `start`, which is written as RFC 3339.
pub fn time_after(start: Option<&str>, offset_s: f64) -> Option<Timestamp> {
    let start: Timestamp = start?.parse().ok()?;
    let offset = SignedDuration::try_from_secs_f64(offset_s).ok()?;
    start.checked_add(offset).ok()
}

/// The figures of one stream, over all of its targets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StreamResult {
    pub name: String,
    /// How its operations reached the operating system: `blocking`, `threads`, `io_uring`, `aio`,
    /// `iocp`, `mmap` or `null`.
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub engine: Option<String>,
    /// The time that its rates are for, if it has a start or an end of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_s: Option<f64>,
    #[serde(flatten)]
    pub ops: Breakdown,
    pub depth_achieved: Option<f64>,
    pub distinct_bytes: Option<u64>,
    /// With `priority-shares`, the figures of each priority. They cover the reads and writes that
    /// completed in the measured time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub priorities: BTreeMap<String, Breakdown>,
}

/// The figures of one target, over all streams.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TargetResult {
    pub path: String,
    #[serde(flatten)]
    pub ops: Breakdown,
}

/// A time in which operations were outstanding and none succeeded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stall {
    /// The time in UTC, as RFC 3339.
    pub started_at: Option<String>,
    /// When the stall began, from the start of the warm-up.
    pub start_s: f64,
    pub duration_s: f64,
    /// How many operations failed during the stall. If any did, the stall was an outage.
    pub errors: u64,
}

/// A time in which iogauge or its machine was paused. It counts in no figure and in no later offset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SuspendedTime {
    /// The time in UTC, as RFC 3339.
    pub started_at: Option<String>,
    /// When the pause began, from the start of the warm-up.
    pub start_s: f64,
    pub duration_s: f64,
}

/// The rounds of a warm-up that followed the SNIA rule.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SteadyState {
    pub reached: bool,
    pub rounds_iops: Vec<f64>,
}

/// The lists that make up most of a run's JSON, and that a summary does not need.
const DETAIL_FIELDS: [&str; 4] = ["streams", "targets", "hosts", "intervals"];

/// A run that is read with its `DETAIL_FIELDS` left empty, which is several times faster.
pub(crate) struct RunWithoutDetails<T>(pub RunRecord<T>);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for RunWithoutDetails<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RunVisitor(PhantomData))
    }
}

struct RunVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for RunVisitor<T> {
    type Value = RunWithoutDetails<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a run")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        let remaining_fields = MapAccessDeserializer::new(SkipDetailFields(fields));
        RunRecord::deserialize(remaining_fields).map(RunWithoutDetails)
    }
}

/// Passes on every field of a JSON object except the `DETAIL_FIELDS`.
struct SkipDetailFields<A>(A);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for SkipDetailFields<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(name) = self.0.next_key::<String>()? {
            if !DETAIL_FIELDS.contains(&name.as_str()) {
                return seed.deserialize(name.into_deserializer()).map(Some);
            }
            self.0.next_value::<IgnoredAny>()?;
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.0.next_value_seed(seed)
    }
}
