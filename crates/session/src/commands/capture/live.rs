//! Captures from a device or a process while it works.

use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::time::Instant;

use iogauge_core::runner::Cancel;
use iogauge_core::{Error, Refusal};
use iogauge_host::TraceScope;
use iogauge_host::prelude::*;

use super::folder::CapturedFolder;
use super::observation::{Observation, WatchedCommand};
use super::request::{CaptureRequest, LiveSource, LiveSubject, WatchPeriod};
use super::watcher::{LoadTime, POLL_INTERVAL, WatchTarget, Watcher, device_below};
use crate::observer::Notice;
use crate::session::Session;

pub fn observe(
    session: &Session,
    request: &CaptureRequest,
    source: &LiveSource,
    cancel: &Cancel,
) -> Result<Observation, Error> {
    let target = watch_target(&source.subject)?;
    let folder = CapturedFolder::before_watching(&source.subject)?;
    let watcher = Watcher::start(target.clone(), request.empty_profile())?;
    let command = match &source.period {
        WatchPeriod::WhileCommandRuns { program, arguments } => {
            Some(run_command(program, arguments))
        }
        WatchPeriod::Fixed { duration_s } => {
            session.notice(Notice::Watching { duration_s: *duration_s });
            wait(*duration_s, &watcher, cancel);
            None
        }
    };
    // The watcher is stopped even if the command could not start.
    let recording = watcher.stop()?;
    let command = command.transpose()?;
    let load_time = if command.is_some() { LoadTime::OfCommand } else { LoadTime::WholeWatch };
    match recording.into_observation(request.rate_basis, load_time) {
        Some(mut observation) => {
            if matches!(source.subject, LiveSubject::Command) {
                observation.fitted.mark_as_whole();
            }
            if let Some(folder) = folder {
                folder.add_findings_to(&mut observation.fitted);
            }
            Ok(Observation { command, ..observation })
        }
        None if cancel.is_requested() => Err(Error::Interrupted),
        None => Err(no_io_seen(&target).into()),
    }
}

fn watch_target(subject: &LiveSubject) -> Result<WatchTarget, Refusal> {
    Ok(match subject {
        LiveSubject::Device { path, counters_only } => WatchTarget::Device {
            device: device_below(&System::live().inspect(path)?.description)?,
            counters_only: *counters_only,
        },
        LiveSubject::Process { pid } => {
            WatchTarget::Process { pid: *pid, scope: TraceScope::ProcessAndDescendants }
        }
        // The command will be a child of this process, so the trace has it from its first call.
        LiveSubject::Command => {
            WatchTarget::Process { pid: std::process::id(), scope: TraceScope::DescendantsOnly }
        }
    })
}

fn run_command(program: &OsStr, arguments: &[OsString]) -> Result<WatchedCommand, Refusal> {
    let started = Instant::now();
    // Standard output is reserved for the captured workload.
    match Command::new(program).args(arguments).stdout(std::io::stderr()).status() {
        Ok(status) => Ok(WatchedCommand { elapsed_s: started.elapsed().as_secs_f64(), status }),
        Err(error) => Err(Refusal::new(
            format!("cannot start {}: {error}", program.display()),
            "check its name and its permissions",
        )),
    }
}

fn wait(duration_s: f64, watcher: &Watcher, cancel: &Cancel) {
    let started = Instant::now();
    while started.elapsed().as_secs_f64() < duration_s
        && !cancel.is_requested()
        && !watcher.has_ended()
    {
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn no_io_seen(target: &WatchTarget) -> Refusal {
    let cause = match target {
        WatchTarget::Device { device, .. } => format!("{} was idle the whole time", device.name),
        WatchTarget::Process { .. } => "no read or write of a file was seen".to_owned(),
    };
    Refusal::new(cause, "capture while the application is busy, or for longer")
}
