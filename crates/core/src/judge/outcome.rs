//! The result of one command, and its conversion to and from the version 1 JSON.

use std::borrow::Cow;
use std::collections::BTreeSet;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::run::{MeasuredLoad, Run};
use super::study::{Study, XrayResult};
use crate::schema::v1::environment::{Environment, Target};
use crate::schema::v1::result::{
    Capacity, ClusterGroup, FORMAT, JournalState, MAIN_PROBE, OutsideEvent, QuickAnswer,
    ResultFile, ResultKind, Status, Table, VERSION,
};
use crate::workload::Stream;

/// All the runs of one command.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    pub id: String,
    pub label: Option<String>,
    /// The time in UTC, as RFC 3339. It is empty if another tool's file does not state it.
    pub started_at: String,
    pub study: Study,
    pub status: Status,
    /// It is set if the result was read from a journal.
    pub journal_state: Option<JournalState>,
    /// What went wrong outside any run, such as while the test files were written.
    pub error: Option<String>,
    /// Everything that differed from what was asked for, and why.
    pub notes: Vec<String>,
    pub environment: Environment,
    /// It is equal for results of the same tests in the same order.
    pub fingerprint: Option<String>,
    pub runs: Vec<Run>,
    /// What the figures mean, if `quick` measured them on a disk.
    pub quick: Option<QuickAnswer>,
    /// The tables of a sweep. `report --by` can add tables to any kind of result.
    pub tables: Vec<Table>,
    /// The events from `report --events` that happened during the runs.
    pub events: Vec<OutsideEvent>,
    pub cluster_groups: Vec<ClusterGroup>,
    /// Whether the result came from a file without a `kind`. It is then written back without one.
    pub omits_kind: bool,
}

/// Why a text could not be read as a result.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    NotJson(serde_json::Error),
    #[error("its `format` is not {}", FORMAT)]
    WrongFormat,
    #[error("it is a version {0} result, and this iogauge reads up to version {newest}", newest = VERSION)]
    NewerVersion(u64),
    /// The format and the version are right, but a field is missing or has a wrong value.
    #[error(transparent)]
    Damaged(serde_json::Error),
}

impl Outcome {
    /// Reads a saved result, after checking that this build knows its format and its version.
    pub fn from_json(text: &str) -> Result<Outcome, ReadError> {
        #[derive(Deserialize)]
        struct Heading {
            format: Option<String>,
            version: Option<u64>,
        }

        let heading: Heading = serde_json::from_str(text).map_err(ReadError::NotJson)?;
        if heading.format.as_deref() != Some(FORMAT) {
            return Err(ReadError::WrongFormat);
        }
        if let Some(version) = heading.version
            && version > u64::from(VERSION)
        {
            return Err(ReadError::NewerVersion(version));
        }
        serde_json::from_str(text).map_err(ReadError::Damaged)
    }

    /// Adds a target to the environment, unless it is there already.
    pub fn add_target(&mut self, target: &Target) {
        let is_listed = self.environment.targets.iter().any(|listed| {
            listed.path == target.path
                && listed.has_same_devices_as(target)
                && listed.file_system == target.file_system
        });
        if !is_listed {
            self.environment.targets.push(target.clone());
        }
    }

    /// Adds a note, unless it is there already.
    pub fn add_note(&mut self, note: &str) {
        if self.notes.iter().all(|listed| listed != note) {
            self.notes.push(note.to_owned());
        }
    }

    /// A digest of the runs' fingerprints. With only one test, it is that test's fingerprint.
    /// Returns `None` if the loads were varied.
    pub fn fingerprint_of_runs(&self) -> Option<String> {
        if self.study.xray().is_some() || self.runs.iter().any(|run| !run.varied.is_empty()) {
            return None;
        }
        let mut seen = BTreeSet::new();
        let mut fingerprints = Vec::new();
        for run in &self.runs {
            // The first release of `quick` had no test of appends, and its digest must stay valid.
            let is_left_out =
                self.study == Study::Quick && run.test.streams().iter().any(Stream::appends);
            if !is_left_out && seen.insert(&run.fingerprint) {
                fingerprints.push(run.fingerprint.as_str());
            }
        }
        match fingerprints[..] {
            [] => None,
            [only] => Some(only.to_owned()),
            _ => Some(format!("{:016x}", xxh3_64(fingerprints.concat().as_bytes()))),
        }
    }

    /// The runs whose checks matter. A capacity search and an x-ray overload the storage on
    /// purpose, so only one of their runs counts.
    pub fn decisive_runs(&self) -> impl Iterator<Item = &Run> {
        let answer_index = self.study.capacity().and_then(index_of_decisive_run);
        let is_xray = self.study.xray().is_some();
        self.runs
            .iter()
            .enumerate()
            .filter(move |(index, _)| answer_index.is_none_or(|answer| answer == *index))
            .map(|(_, run)| run)
            .filter(move |run| !is_xray || run.name == MAIN_PROBE)
    }

    /// A capacity search misses its objectives on purpose, so it counts as a miss only if no load
    /// met them.
    pub fn has_missed_objective(&self) -> bool {
        match self.study.capacity() {
            Some(capacity) => capacity.iops.is_none(),
            None => self.runs.iter().any(Run::has_missed_objective),
        }
    }

    fn to_file(&self) -> ResultFile<&Run> {
        let xray = self.study.xray();
        ResultFile {
            format: FORMAT.to_owned(),
            version: VERSION,
            kind: (!self.omits_kind).then(|| kind_of(&self.study).to_string()),
            id: self.id.clone(),
            label: self.label.clone(),
            started_at: self.started_at.clone(),
            measured_by: self.study.imported_from().map(str::to_owned),
            status: self.status,
            journal_state: self.journal_state,
            error: self.error.clone(),
            notes: self.notes.clone(),
            environment: self.environment.clone(),
            fingerprint: self.fingerprint.clone(),
            runs: self.runs.iter().collect(),
            quick: self.quick.clone(),
            capacity: self.study.capacity().cloned(),
            sweep: self.study.sweep().cloned(),
            watch: self.study.watch().cloned(),
            findings: xray.map(|xray| xray.findings.clone()),
            not_found: xray.map(|xray| xray.not_found.clone()).unwrap_or_default(),
            tables: self.tables.clone(),
            events: self.events.clone(),
            cluster_groups: self.cluster_groups.clone(),
        }
    }

    pub(super) fn from_file<R>(file: ResultFile<R>, into_run: impl Fn(R) -> Run) -> Outcome {
        let runs: Vec<Run> = file.runs.into_iter().map(into_run).collect();
        let study = if let Some(findings) = file.findings {
            Study::Xray(XrayResult { findings, not_found: file.not_found })
        } else if let Some(capacity) = file.capacity {
            Study::Capacity(Box::new(capacity))
        } else if let Some(sweep) = file.sweep {
            Study::Sweep(sweep)
        } else if let Some(watch) = file.watch {
            Study::Watch(watch)
        } else if let Some(tool) = file.measured_by {
            Study::Imported { tool }
        } else if let Some(kind) = &file.kind {
            study_without_data(kind)
        } else {
            infer_study_of_old_file(&runs, &file.cluster_groups)
        };
        Outcome {
            id: file.id,
            label: file.label,
            started_at: file.started_at,
            study,
            status: file.status,
            journal_state: file.journal_state,
            error: file.error,
            notes: file.notes,
            environment: file.environment,
            fingerprint: file.fingerprint,
            runs,
            quick: file.quick,
            tables: file.tables,
            events: file.events,
            cluster_groups: file.cluster_groups,
            omits_kind: file.kind.is_none(),
        }
    }
}

/// The run that gave a search's answer. Without an answer, it is the run with the lightest load.
fn index_of_decisive_run(capacity: &Capacity) -> Option<usize> {
    let answer = capacity.curve.iter().rfind(|point| {
        point.missed.is_none()
            && point.iops == capacity.iops
            && point.confirms == capacity.confirmed
    });
    Some(answer.or(capacity.curve.first())?.run)
}

fn kind_of(study: &Study) -> ResultKind {
    match study {
        Study::Runs => ResultKind::Runs,
        Study::Quick => ResultKind::Quick,
        Study::Sweep(_) => ResultKind::Sweep,
        Study::Capacity(_) => ResultKind::Capacity,
        Study::Xray(_) => ResultKind::Xray,
        Study::Watch(_) => ResultKind::Watch,
        Study::Verify => ResultKind::Verify,
        Study::Imported { .. } => ResultKind::Imported,
        Study::ClusterEvents => ResultKind::ClusterEvents,
    }
}

/// A kind that only a newer build knows is shown as plain runs.
fn study_without_data(kind: &str) -> Study {
    match kind.parse() {
        Ok(ResultKind::Quick) => Study::Quick,
        Ok(ResultKind::Verify) => Study::Verify,
        Ok(ResultKind::ClusterEvents) => Study::ClusterEvents,
        _ => Study::Runs,
    }
}

/// Older builds saved no `kind`, so it has to be recognised from the runs.
fn infer_study_of_old_file(runs: &[Run], cluster_groups: &[ClusterGroup]) -> Study {
    // `quick` runs these two tests on every kind of target.
    const QUICK_TESTS: [&str; 2] = ["sequential-read-1MiB-depth8", "random-read-4KiB-depth32"];
    let has_run_named = |name: &&str| runs.iter().any(|run| run.name == *name);
    match runs {
        [] if !cluster_groups.is_empty() => Study::ClusterEvents,
        [run] if matches!(run.measured_load(), MeasuredLoad::Verification { .. }) => Study::Verify,
        _ if QUICK_TESTS.iter().all(has_run_named) => Study::Quick,
        _ => Study::Runs,
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_file().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Outcome {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let file = ResultFile::<Run>::deserialize(deserializer)?;
        Ok(Outcome::from_file(file, |run| run))
    }
}

impl JsonSchema for Outcome {
    fn schema_name() -> Cow<'static, str> {
        "Outcome".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        ResultFile::<Run>::json_schema(generator)
    }
}
