//! Summarises results for `history`.

use super::outcome::Outcome;
use super::run::Run;
use crate::schema::v1::history::{HistoryEntry, RunSummary};
use crate::schema::v1::result::{FORMAT, ResultFile, RunWithoutDetails, VERSION};
use crate::workload::Test;

impl Outcome {
    pub fn history_entry(&self) -> HistoryEntry {
        HistoryEntry {
            id: self.id.clone(),
            label: self.label.clone(),
            started_at: self.started_at.clone(),
            status: self.status.into(),
            hostname: self.environment.hostname.clone(),
            targets: self.environment.targets.iter().map(|target| target.path.clone()).collect(),
            runs: self.decisive_runs().map(summarise_run).collect(),
        }
    }
}

/// The entry of a saved result. This is several times faster than reading the whole result.
/// Returns `None` if the text cannot be read, and [`Outcome::from_json`] then tells why.
pub fn history_entry_from_json(text: &str) -> Option<HistoryEntry> {
    let file: ResultFile<RunWithoutDetails<Test>> = serde_json::from_str(text).ok()?;
    if file.format != FORMAT || file.version > VERSION {
        return None;
    }
    Some(Outcome::from_file(file, |RunWithoutDetails(run)| run).history_entry())
}

fn summarise_run(run: &Run) -> RunSummary {
    let latency = &run.ops.main_stats().latency_ns;
    let unmet_slos = |is_undecided: bool| {
        let unmet = run.objectives.iter().filter(|it| !it.met && it.undecided == is_undecided);
        unmet.map(|objective| objective.slo.clone()).collect()
    };
    RunSummary {
        name: run.name.clone(),
        status: run.status.into(),
        labels: run.labels.clone(),
        load: run.test.describe_fully(),
        fingerprint: run.fingerprint.clone(),
        iops: run.ops.total.iops,
        bytes_per_s: run.ops.total.bytes_per_s,
        mean_ns: latency.mean,
        p99_ns: latency.p99,
        samples: latency.samples(),
        worst_check: run.worst_check(),
        missed_objectives: unmet_slos(false),
        undecided_objectives: unmet_slos(true),
    }
}
