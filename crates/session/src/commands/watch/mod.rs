//! `iogauge watch`: probes or observes storage until it is stopped, and tells when it stalls.
//!
//! Whatever can block has a thread of its own: each target, the results folder, the metrics file,
//! standard output and the alert commands. They share one [`state::SharedWatch`], whose lock is
//! never held during I/O. The calling thread only keeps the time, so it notices a probe that hangs.
//!
//! On other hosts, agents do the watching and send what they observe. See [`hosts`].

mod alerts;
mod background;
mod bucket_probe;
mod clock;
mod diagnoser;
mod diagnosis_files;
mod hosts;
mod lines;
mod local_targets;
mod metrics;
mod passive;
mod plan;
mod probe;
mod refreshing;
mod running;
mod saving;
#[cfg(any(test, feature = "sim"))]
mod simulation;
mod state;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Duration;

pub(crate) use hosts::serve_order;
use iogauge_core::Error;
#[cfg(any(test, feature = "sim"))]
pub use simulation::simulate;

use self::local_targets::{LocalRole, LocalTargets};
use crate::conclusion::Conclusion;
use crate::measurement::{check_output_files, publish};
use crate::request::RunRequest;
use crate::results::ResultsFolder;
use crate::session::Session;

/// How many alert commands may start in any minute, unless the user chooses another number.
pub const DEFAULT_ALERT_LIMIT: u32 = 10;

const TICK: Duration = Duration::from_millis(250);
const QUEUE_LENGTH: usize = 1000;
/// At the end, each kind of thread is waited for this long.
const END_TIMEOUT: Duration = Duration::from_secs(2);

/// What `watch` needs besides a [`RunRequest`]. The request's overrides hold the objectives, and
/// any changes to the probe.
#[derive(Debug, Clone, Default)]
pub struct WatchOptions {
    /// `None` watches until the user stops it.
    pub duration_s: Option<f64>,
    /// `None` is five minutes, or the duration if that is shorter.
    pub window_s: Option<f64>,
    /// Whether to read the devices' counters, and add no load.
    pub is_passive: bool,
    /// A script for the system's shell.
    pub alert_command: Option<String>,
    /// `None` is [`DEFAULT_ALERT_LIMIT`].
    pub alert_limit: Option<u32>,
    /// A port, or an address with a port.
    pub metrics_address: Option<String>,
    pub metrics_file: Option<PathBuf>,
}

pub fn run(
    session: &Session,
    request: &RunRequest,
    options: &WatchOptions,
) -> Result<Conclusion, Error> {
    let (plan, load) = plan::plan_without_targets(request, options)?;
    let report_files = check_output_files(session, request, &[])?;
    let metrics = metrics::MetricsOutputs::check(session, request, options)?;
    let role = LocalRole { bucket_access: request.bucket_access.clone(), ..LocalRole::default() };
    let (plan, mut hosts) = match &request.hosts {
        None => (plan::plan_targets(plan, &load, &request.targets, &role)?, None),
        Some(hosts) => {
            let (plan, hosts) = hosts::WatchedHosts::plan(session, request, hosts, plan, load)?;
            (plan, Some(hosts))
        }
    };
    let folder = ResultsFolder::for_saving(session)?;
    let stop_request = session.observer.listen_for_stop_request();

    let setup = running::WatchSetup { session, request, options, folder: &folder };
    let running = running::RunningWatch::start(setup, &plan, metrics)?;
    let mut local_targets = None;
    let watched = match &mut hosts {
        Some(hosts) => hosts.follow_until_end(&running, &stop_request),
        None => start_local_targets(&running, plan, &role)
            .map(|targets| local_targets.insert(targets).keep_time_until_end(&stop_request)),
    };
    let ended = running.end(stop_request.is_requested());
    let published = watched.and(ended.map_err(Error::from)).and_then(|outcome| {
        let conclusion = Conclusion::of_result(&outcome, request.output.strict);
        publish(session, outcome, &folder, None, report_files, || {})?;
        Ok(conclusion)
    });
    running.clean_up();
    if let Some(targets) = local_targets {
        targets.clean_up();
    }
    if let Some(hosts) = hosts {
        hosts.clean_up();
    }
    published
}

fn start_local_targets(
    running: &running::RunningWatch,
    plan: plan::WatchPlan,
    role: &LocalRole,
) -> Result<LocalTargets, Error> {
    LocalTargets::start(&running.watch, plan.targets, role, |target_index| {
        let watch = running.watch.clone();
        let mut files = running.diagnosis_files(target_index);
        Box::new(move |stall_number, diagnosis| {
            files.save_and_announce(&watch, stall_number, diagnosis);
        })
    })
}
