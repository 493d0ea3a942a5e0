//! The threads that watch the targets of this machine, and the loop that keeps their time.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use iogauge_core::Error;
use iogauge_core::bucket_access::BucketAccess;
use iogauge_core::judge::Observation;
use iogauge_core::runner::Cancel;
use iogauge_core::units::NS_PER_S;
use iogauge_host::clock::SuspensionWatch;

use super::background::BackgroundThread;
use super::diagnoser::{Diagnoser, DiagnosisReceiver};
use super::passive::PassiveWatcher;
use super::plan::{RunnerFactory, WatchedPath};
use super::probe::{Probe, ProbeControl};
use super::state::SharedWatch;
use super::{END_TIMEOUT, QUEUE_LENGTH, TICK};
use crate::observer::Notice;

/// A target that is stalled at the end of the duration is waited for this much longer.
const OVERTIME_NS: u64 = 3 * NS_PER_S;
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(5);

/// How this process came to watch its targets, and how it reaches them.
#[derive(Debug, Clone, Default)]
pub struct LocalRole {
    /// Only an agent has one.
    pub host_index: Option<u32>,
    /// Whether another agent watched them before, until its host was lost.
    pub is_resumed: bool,
    pub bucket_access: BucketAccess,
}

struct TargetThread {
    path: String,
    control: ProbeControl,
    thread: BackgroundThread,
}

pub struct LocalTargets {
    watch: SharedWatch,
    targets: Vec<TargetThread>,
    diagnosers: Vec<BackgroundThread>,
    /// The length of each time in which the whole process was paused.
    pauses_ns: Receiver<u64>,
    _suspension_watch: SuspensionWatch,
}

impl LocalTargets {
    /// `diagnosis_receiver` is called once with the index of each target.
    pub fn start(
        watch: &SharedWatch,
        paths: Vec<WatchedPath>,
        role: &LocalRole,
        diagnosis_receiver: impl Fn(usize) -> DiagnosisReceiver,
    ) -> Result<LocalTargets, Error> {
        let (pause_sender, pauses_ns) = mpsc::channel();
        let on_pause = move |_, duration_ns| _ = pause_sender.send(duration_ns);
        let suspension_watch = SuspensionWatch::start(Arc::new(on_pause))
            .map_err(|error| Error::Failed(format!("cannot start a thread: {error}")))?;
        let mut running = LocalTargets {
            watch: watch.clone(),
            targets: Vec::new(),
            diagnosers: Vec::new(),
            pauses_ns,
            _suspension_watch: suspension_watch,
        };
        for (target_index, path) in paths.iter().enumerate() {
            let diagnoser = start_diagnoser(watch, path, diagnosis_receiver(target_index))?;
            running.diagnosers.push(diagnoser);
        }
        for (target_index, path) in paths.into_iter().enumerate() {
            match start_target(watch.clone(), target_index, path, role) {
                Ok(target) => running.targets.push(target),
                Err(error) => {
                    running.stop_measuring();
                    running.clean_up();
                    return Err(error);
                }
            }
        }
        Ok(running)
    }

    /// Returns when measuring has stopped, and the last stalls have been diagnosed.
    pub fn keep_time_until_end(&self, stop_request: &Cancel) {
        while !stop_request.is_requested() && !self.is_over() {
            std::thread::sleep(TICK);
            for duration_ns in self.pauses_ns.try_iter() {
                self.watch.observe_on_all(&Observation::Pause { duration_ns });
            }
            self.watch.observe_on_all(&Observation::Tick);
        }
        self.stop_measuring();
        self.watch.lock().outlets.diagnosers.clear();
        let deadline = Instant::now() + END_TIMEOUT;
        for diagnoser in &self.diagnosers {
            diagnoser.wait_until(deadline);
        }
    }

    fn is_over(&self) -> bool {
        let state = self.watch.lock();
        let now_ns = self.watch.now().ns;
        let mut monitors = state.monitors.iter().zip(&state.deadlines_ns);
        state.refusal.is_some()
            || monitors.all(|(monitor, deadline_ns)| {
                let is_overdue = deadline_ns.is_some_and(|ns| now_ns >= ns + OVERTIME_NS);
                monitor.has_ended() || (is_overdue && monitor.is_stalled())
            })
    }

    fn stop_measuring(&self) {
        const CHECK_INTERVAL: Duration = Duration::from_millis(20);
        let deadline = Instant::now() + END_TIMEOUT;
        loop {
            for target in &self.targets {
                target.control.request_stop();
            }
            if self.watch.lock().has_ended() || Instant::now() >= deadline {
                break;
            }
            std::thread::sleep(CHECK_INTERVAL);
        }
        self.watch.observe_on_all(&Observation::End);
    }

    /// Waits a while for the probes to remove their files.
    pub fn clean_up(self) {
        let deadline = Instant::now() + CLEAN_UP_TIMEOUT;
        for target in &self.targets {
            if !target.thread.wait_until(deadline) {
                self.watch.observer().notice(Notice::Remark(&format!(
                    "{} does not answer; if the probe left a file there, `iogauge clean` removes it",
                    target.path
                )));
            }
        }
    }
}

fn start_diagnoser(
    watch: &SharedWatch,
    path: &WatchedPath,
    deliver: DiagnosisReceiver,
) -> Result<BackgroundThread, Error> {
    let (sender, messages) = mpsc::sync_channel(QUEUE_LENGTH);
    watch.lock().outlets.diagnosers.push(sender);
    let watch = watch.clone();
    let target = path.target.clone();
    let has_probe = !path.probe.streams().is_empty();
    BackgroundThread::start("diagnose", move || {
        Diagnoser::new(watch, &target, has_probe, deliver).run(&messages);
    })
}

fn start_target(
    watch: SharedWatch,
    target_index: usize,
    path: WatchedPath,
    role: &LocalRole,
) -> Result<TargetThread, Error> {
    let control = ProbeControl::default();
    let shown_path = path.target.path.clone();
    let thread = if path.probe.streams().is_empty() {
        let watcher = PassiveWatcher { watch, target_index, path, control: control.clone() };
        BackgroundThread::start("passive", move || watcher.run())?
    } else {
        let factory = RunnerFactory::new(&path.named_path, role);
        let mut probe = Probe::new(watch, target_index, path.target, path.probe, control.clone());
        if role.is_resumed {
            probe = probe.resumed();
        }
        BackgroundThread::start("probe", move || probe.run(&|| factory.create()))?
    };
    Ok(TargetThread { path: shown_path, control, thread })
}
