//! Diagnoses a machine from snapshots of it.

use iogauge_core::activity::{Scope, Snapshot, Trace};

use super::answer::{Answer, Doubt, Finding};
use super::document::{Basis, CauseId, Diagnosis, ProcessFigures};
use super::evidence::Evidence;
use super::reason::{Reason, numbers_in};
use super::volume::VolumeState;
use super::whole_storage::all_troubles;
use super::{application, long_waits, trace_figures, whole_storage, wording};

const MAX_LISTED_PROCESSES: usize = 8;
/// A shorter observation can fall between two bursts of I/O.
const MIN_DURATION_S: f64 = 0.9;

/// The caller adds the host's name and the starting time.
pub fn of_snapshots(scope: &Scope, snapshots: &[Snapshot], trace: Option<&Trace>) -> Diagnosis {
    let evidence = Evidence::new(scope, snapshots, trace);
    let volumes = VolumeState::all_in(&evidence);
    document(judge(&evidence, &volumes), &evidence, &volumes)
}

/// Diagnoses the seconds around a stall that is known to have happened. A brief trouble is enough
/// to blame the storage then, and the absence of one does not clear it.
pub fn of_stall(scope: &Scope, snapshots: &[Snapshot]) -> Diagnosis {
    let evidence = Evidence::new(scope, snapshots, None);
    let volumes = VolumeState::all_in(&evidence);
    let mut answer = judge(&evidence, &volumes);
    if answer.finding != Finding::Storage && !blames_swapping(&answer) {
        let was_slow = |volume: &&VolumeState<'_>| {
            volume.slow_s > 0.0
                || volume.frozen(evidence.threads).is_some()
                || volume.completed_nothing(&evidence).is_some()
                || volume.limits.iter().any(|limit| limit.reached_s > 0.0)
        };
        let slow_volumes = volumes.iter().filter(was_slow);
        let troubles: Vec<Reason> =
            slow_volumes.flat_map(|volume| all_troubles(&evidence, volume)).collect();
        answer.reasons.retain(|reason| {
            !matches!(reason.id(), CauseId::Healthy | CauseId::Idle | CauseId::WaitingElsewhere)
        });
        answer = if troubles.is_empty() {
            Answer::unknown(Doubt::StallUnexplained, answer.reasons)
        } else {
            Answer::storage(troubles)
        };
    }
    document(answer, &evidence, &volumes)
}

/// The diagnosis of a path that could not even be examined, because its storage did not answer.
pub fn of_unresponsive_path(path: &str, waited_s: f64) -> Diagnosis {
    let reason = Reason::PathUnresponsive { path: path.to_owned(), waited_s };
    Diagnosis { duration_s: Some(waited_s), ..Answer::storage(vec![reason]).into_diagnosis("") }
}

fn judge(evidence: &Evidence<'_>, volumes: &[VolumeState<'_>]) -> Answer {
    if evidence.duration_s < MIN_DURATION_S {
        return Answer::unknown(Doubt::TooShort, Vec::new());
    }
    let mut answer = if evidence.scope.application.is_some() {
        application::judge(evidence, volumes)
    } else {
        whole_storage::judge(evidence, volumes)
    };
    if answer.finding == Finding::NotStorage
        && !blames_swapping(&answer)
        && let Some(long_wait) = long_waits::find(evidence, volumes)
    {
        return Answer::unknown(Doubt::LongWait, [vec![long_wait], answer.reasons].concat());
    }
    if answer.finding == Finding::Unknown(Doubt::PartlyWaiting) {
        answer.reasons.extend(long_waits::find(evidence, volumes));
    }
    answer
}

fn blames_swapping(answer: &Answer) -> bool {
    answer.reasons.first().is_some_and(|first| first.id() == CauseId::Swapping)
}

fn document(answer: Answer, evidence: &Evidence<'_>, volumes: &[VolumeState<'_>]) -> Diagnosis {
    let mut notes = Vec::new();
    if answer.finding == Finding::NotStorage {
        for volume in volumes {
            let first_trouble = volume.troubles(evidence).into_iter().next();
            notes.extend(first_trouble.map(|trouble| wording::harmless_trouble(&trouble)));
        }
    }
    if answer.finding == Finding::Storage
        && let Some((process_id, name)) = application::only_waiting_child(evidence)
    {
        notes.push(wording::only_one_waited(name, process_id));
    }
    for volume in volumes.iter().filter(|volume| !volume.is_measurable()) {
        notes.push(wording::no_counters(&volume.volume.target.path));
    }
    if evidence.scope.hides_processes {
        notes.push(wording::HIDDEN_PROCESSES.to_owned());
    }
    if let Some(trace) = evidence.trace {
        notes.extend(wording::partial_trace(trace, evidence.duration_s));
    }
    let application = evidence.scope.application.as_ref();
    Diagnosis {
        basis: if evidence.trace.is_some() { Basis::Tracing } else { Basis::Counters },
        duration_s: Some(evidence.duration_s),
        application: application.map(|application| application::time_of(evidence, application)),
        storage: volumes.iter().map(VolumeState::figures).collect(),
        machine: numbers_in(serde_json::to_value(evidence.machine).unwrap_or_default()),
        processes: busiest_processes(evidence),
        trace: evidence.trace.map(|trace| trace_figures::summarize(trace, evidence, volumes)),
        notes,
        ..answer.into_diagnosis("")
    }
}

fn busiest_processes(evidence: &Evidence<'_>) -> Vec<ProcessFigures> {
    let on_storage = evidence.programs.iter().filter(|program| {
        program.bytes_per_s() > 0.0 && (program.is_application || !program.volumes.is_empty())
    });
    let figures = on_storage.map(|program| ProcessFigures {
        pid: program.process_id,
        process: program.name.clone(),
        is_application: program.is_application,
        read_bytes_per_s: program.read_bytes_per_s,
        write_bytes_per_s: program.write_bytes_per_s,
    });
    figures.take(MAX_LISTED_PROCESSES).collect()
}
