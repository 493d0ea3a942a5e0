//! Starts the threads that show and save a watch, and ends them in order.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use iogauge_core::judge::Outcome;
use iogauge_core::units::show_seconds;
use iogauge_core::{Error, Refusal};
use iogauge_host::prelude::*;

use super::alerts::AlertRunner;
use super::background::BackgroundThread;
use super::clock::RealClock;
use super::diagnosis_files::DiagnosisFiles;
use super::lines::print_lines;
use super::metrics::{MetricsOutputs, RunningMetrics};
use super::plan::{WatchPlan, WatchedPath};
use super::refreshing::repeat_until_closed;
use super::saving::ResultSaver;
use super::state::SharedWatch;
use super::{DEFAULT_ALERT_LIMIT, END_TIMEOUT, QUEUE_LENGTH, WatchOptions};
use crate::observer::Notice;
use crate::request::RunRequest;
use crate::results::{ResultsFolder, RunningResult};
use crate::session::Session;

const ALERTS_END_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct WatchSetup<'a> {
    pub session: &'a Session,
    pub request: &'a RunRequest,
    pub options: &'a WatchOptions,
    pub folder: &'a ResultsFolder<'a>,
}

pub struct RunningWatch {
    pub watch: SharedWatch,
    results_dir: PathBuf,
    stalls_folder_name: String,
    lines: BackgroundThread,
    alerts: Option<BackgroundThread>,
    metrics: RunningMetrics,
    saver: BackgroundThread,
    stop_saver: Sender<()>,
}

impl RunningWatch {
    pub fn start(
        setup: WatchSetup<'_>,
        plan: &WatchPlan,
        metrics: MetricsOutputs,
    ) -> Result<RunningWatch, Error> {
        let WatchSetup { session, request, options, folder } = setup;
        System::ignore_file_size_signal();
        let watch = SharedWatch::new(session, &request.naming, plan, Arc::new(RealClock::start()));
        let id = watch.lock().outcome.id.clone();
        announce_start(session, plan, &id);

        let result = RunningResult::new(folder, &id);
        let results_dir = result.results_dir().to_owned();
        let stalls_folder_name = result.stalls_folder_name();
        let (stop_saver, saver_channel) = mpsc::channel();
        let mut saver = ResultSaver::new(watch.clone(), result);
        Ok(RunningWatch {
            results_dir,
            stalls_folder_name,
            lines: start_lines(&watch, request.output.redact)?,
            alerts: start_alerts(&watch, options)?,
            metrics: metrics.start(&watch)?,
            saver: BackgroundThread::start("save", move || {
                repeat_until_closed(&saver_channel, || saver.save_if_due());
                saver.finish();
            })?,
            stop_saver,
            watch,
        })
    }

    pub fn diagnosis_files(&self, target_index: usize) -> DiagnosisFiles {
        DiagnosisFiles::new(self.results_dir.clone(), self.stalls_folder_name.clone(), target_index)
    }

    /// Lets the last events be acted on, and returns the result.
    pub fn end(&self, is_stopped_early: bool) -> Result<Outcome, Refusal> {
        self.watch.lock().outlets = Default::default();
        self.lines.wait_until(Instant::now() + END_TIMEOUT);
        let refusal = self.watch.lock().refusal.clone();
        refusal.map_or_else(|| Ok(self.watch.outcome(is_stopped_early)), Err)
    }

    /// Waits a while for the alert commands, and for the last files to be written.
    pub fn clean_up(self) {
        drop(self.stop_saver);
        if let Some(alerts) = &self.alerts {
            alerts.wait_until(Instant::now() + ALERTS_END_TIMEOUT);
        }
        self.metrics.finish(Instant::now() + END_TIMEOUT);
        self.saver.wait_until(Instant::now() + END_TIMEOUT);
    }
}

fn announce_start(session: &Session, plan: &WatchPlan, id: &str) {
    for WatchedPath { target, probe, .. } in &plan.targets {
        let method = if probe.streams().is_empty() {
            "through its disks' counters".to_owned()
        } else {
            let streams: Vec<String> = probe.streams().iter().map(|it| it.describe()).collect();
            format!("with {}", streams.join("; and "))
        };
        session.notice(Notice::Status(&format!("Watching {} {method}.", target.path)));
    }
    for note in &plan.notes {
        session.notice(Notice::Remark(note));
    }
    let ending = match plan.duration_s {
        Some(duration_s) => format!("This takes {}.", show_seconds(duration_s)),
        None => "Press Ctrl-C to stop.".to_owned(),
    };
    session.notice(Notice::Status(&format!("{ending} `iogauge report {id}` shows the state.")));
}

fn start_lines(watch: &SharedWatch, redacts: bool) -> Result<BackgroundThread, Error> {
    let (sender, events) = mpsc::sync_channel(QUEUE_LENGTH);
    watch.lock().outlets.lines = Some(sender);
    let watch = watch.clone();
    BackgroundThread::start("lines", move || print_lines(&watch, events, redacts))
}

fn start_alerts(
    watch: &SharedWatch,
    options: &WatchOptions,
) -> Result<Option<BackgroundThread>, Error> {
    let Some(script) = options.alert_command.clone() else { return Ok(None) };
    let (sender, events) = mpsc::sync_channel(QUEUE_LENGTH);
    watch.lock().outlets.alerts = Some(sender);
    let limit = options.alert_limit.unwrap_or(DEFAULT_ALERT_LIMIT);
    let runner = AlertRunner::new(watch.clone(), script, limit);
    BackgroundThread::start("alerts", move || runner.run(&events)).map(Some)
}
