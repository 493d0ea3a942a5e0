//! Watches this machine for a while.

use std::io::ErrorKind;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use iogauge_core::activity::{Scope, Snapshot};
use iogauge_core::runner::Cancel;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::units::show_seconds;
use iogauge_core::{Error, Location, Refusal};
use iogauge_engine::random_u64;
use iogauge_host::prelude::*;
use iogauge_host::{ActivitySampler, Effort, OperationTimer};
use iogauge_study::diagnose::{Diagnosis, MIN_LOOKS, of_snapshots, of_unresponsive_path};
use jiff::Timestamp;

use super::DiagnoseRequest;
use crate::folder_survey::{FolderSurvey, SurveyGoal};
use crate::observer::Notice;
use crate::session::Session;

const MIN_DURATION_S: f64 = 1.0;
const MAX_DURATION_S: f64 = 3600.0;
/// A longer observation has longer intervals, which bounds its memory.
const MAX_SNAPSHOTS: f64 = 300.0;
/// The time between looks is random within this range. A fixed one could keep in step with a
/// throttle's slices, or with a timer of the application.
const LOOK_INTERVAL_US: std::ops::Range<u64> = 10_000..50_000;
/// On an overloaded machine, the observation goes on until there have been enough looks at the
/// application's threads, but for at most this many times its duration.
const MAX_DURATION_FACTOR: f64 = 5.0;
const INSPECTION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum Storage {
    Found(Vec<Target>),
    /// The named path does not answer, which is a diagnosis in itself.
    Unresponsive(Box<Diagnosis>),
}

pub fn find_storage(request: &DiagnoseRequest) -> Result<Storage, Error> {
    let Some(path) = &request.storage else {
        return Ok(Storage::Found(ActivitySampler::default_storage(&System::live())));
    };
    let started = Timestamp::now();
    let (sender, receiver) = mpsc::channel();
    let inspected_path = path.clone();
    std::thread::Builder::new()
        .name("iogauge-inspect".into())
        .spawn(move || sender.send(System::live().inspect(&inspected_path)).is_ok())
        .map_err(|error| Error::Failed(format!("cannot start a thread: {error}")))?;
    match receiver.recv_timeout(INSPECTION_TIMEOUT) {
        Ok(inspected) => Ok(Storage::Found(vec![inspected?.description])),
        Err(mpsc::RecvTimeoutError::Timeout) => {
            let waited_s = INSPECTION_TIMEOUT.as_secs_f64();
            let diagnosis = of_unresponsive_path(&path.to_string_lossy(), waited_s);
            Ok(Storage::Unresponsive(Box::new(with_origin(diagnosis, started))))
        }
        Err(mpsc::RecvTimeoutError::Disconnected) => {
            Err(Error::Failed(format!("cannot examine {}", path.display())))
        }
    }
}

pub fn diagnose(
    session: &Session,
    request: &DiagnoseRequest,
    targets: &[Target],
) -> Result<Diagnosis, Error> {
    check_duration(request.duration_s)?;
    let (targets, mut notes) = with_volumes_inside(request, targets);
    let system = System::live();
    let new_sampler = || ActivitySampler::new(&system, &targets, request.pid, Effort::Thorough);
    let scope = new_sampler().scope().clone();
    notes.extend(check_application(request.pid, &scope)?);
    let cancel = session.observer.listen_for_stop_request();
    session.notice(Notice::Watching { duration_s: request.duration_s });

    let mut timer = match OperationTimer::start(&system, &scope, request.duration_s) {
        Ok(timer) => Some(timer),
        Err(error) => {
            notes.extend(why_not_traced(&error));
            None
        }
    };
    // Starting the trace took a moment, which must not be part of the first interval.
    let mut sampler = new_sampler();
    let started = Timestamp::now();
    let snapshots = record(&mut sampler, timer.as_mut(), request.duration_s, &cancel);
    let trace = timer.map(OperationTimer::finish);
    if sampler.has_application_ended() {
        notes.push("The application ended while it was watched.".to_owned());
    }

    let mut diagnosis = of_snapshots(&scope, &snapshots, trace.as_ref());
    diagnosis.notes.extend(notes);
    Ok(with_origin(diagnosis, started))
}

/// Adds the other volumes that the named folder leads to, such as that of a database's log. Also
/// returns notes that say so.
fn with_volumes_inside(
    request: &DiagnoseRequest,
    targets: &[Target],
) -> (Vec<Target>, Vec<String>) {
    let mut notes = Vec::new();
    let mut all_targets = targets.to_vec();
    if let (Some(_), [folder]) = (&request.storage, targets) {
        let survey = FolderSurvey::of(folder, SurveyGoal::OtherVolumes);
        notes.extend(survey.note_if_unfinished());
        for volume in survey.other_volumes {
            notes.push(format!("{}, so that was watched too.", volume.describe()));
            all_targets.push(volume.target);
        }
    }
    (all_targets, notes)
}

fn with_origin(diagnosis: Diagnosis, started: Timestamp) -> Diagnosis {
    let hostname = System::live().environment().hostname;
    Diagnosis { hostname, started: Some(format!("{started:.3}")), ..diagnosis }
}

fn check_duration(duration_s: f64) -> Result<(), Refusal> {
    if (MIN_DURATION_S..=MAX_DURATION_S).contains(&duration_s) {
        return Ok(());
    }
    Err(Refusal::new(
        format!("--duration is {}, but must be from 1 s to 1 h", show_seconds(duration_s)),
        "give a time such as 15s. To catch a rare stall, use `iogauge watch`",
    ))
}

/// Returns a note if the system cannot follow a process.
fn check_application(pid: Option<u32>, scope: &Scope) -> Result<Option<String>, Refusal> {
    let Some(pid) = pid.filter(|_| scope.application.is_none()) else { return Ok(None) };
    if !ActivitySampler::SEES_PROCESSES {
        return Ok(Some(
            "This system does not show what a process waits for, so --pid was not used.".to_owned(),
        ));
    }
    let fix = if scope.hides_processes {
        "run diagnose as root or as that process's user, since this user cannot see the others"
    } else {
        "look up its process id with ps or pgrep"
    };
    let refusal = Refusal::new(format!("there is no process {pid}"), fix);
    Err(refusal.at(Location::Flag(format!("--pid {pid}"))))
}

fn why_not_traced(error: &std::io::Error) -> Option<String> {
    match error.kind() {
        ErrorKind::Unsupported => None,
        ErrorKind::PermissionDenied => Some(
            "As root, diagnose also shows who does the I/O and on which files, latency percentiles, \
             and where the slowest operations spent their time."
                .to_owned(),
        ),
        _ => Some(format!("Single operations could not be traced: {error}.")),
    }
}

/// An interval that Ctrl-C or the application's end cuts short is left out.
fn record(
    sampler: &mut ActivitySampler,
    mut timer: Option<&mut OperationTimer>,
    duration_s: f64,
    cancel: &Cancel,
) -> Vec<Snapshot> {
    let interval = Duration::from_secs_f64(duration_s / duration_s.floor().min(MAX_SNAPSHOTS));
    let start = Instant::now();
    let mut snapshots = Vec::new();
    let mut interval_end = start + interval;
    while !cancel.is_requested() && !sampler.has_application_ended() {
        let spread_us = LOOK_INTERVAL_US.end - LOOK_INTERVAL_US.start;
        let pause = Duration::from_micros(LOOK_INTERVAL_US.start + random_u64() % spread_us);
        std::thread::sleep(pause.min(interval_end.saturating_duration_since(Instant::now())));
        let now = Instant::now();
        if now < interval_end {
            sampler.look();
        } else {
            snapshots.push(sampler.snapshot());
            let look_count: u32 = snapshots.iter().map(|one: &Snapshot| one.look_count).sum();
            let lacks_looks = sampler.scope().application.is_some() && look_count < MIN_LOOKS;
            let factor = if lacks_looks { MAX_DURATION_FACTOR } else { 1.0 };
            if (now - start + interval / 2).as_secs_f64() > factor * duration_s {
                break;
            }
            // After a delay, the next interval is not cut short to catch up.
            interval_end = (interval_end + interval).max(now + interval / 2);
        }
        if let Some(timer) = &mut timer {
            timer.poll();
        }
    }
    snapshots
}
