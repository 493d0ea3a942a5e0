//! What the threads of a watch share: a monitor for each target, and the log of their events.

use std::collections::VecDeque;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use iogauge_core::Refusal;
use iogauge_core::judge::{Moment, Observation, Outcome, Study, TargetMonitor};
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::schema::v1::result::{Status, Watch, WatchEvent};
use iogauge_core::units::nanos;

use super::clock::Clock;
use super::diagnoser::DiagnoserMessage;
use super::hosts::CoordinatorLink;
use super::plan::WatchPlan;
use crate::measurement::new_result;
use crate::observer::{Notice, Observer};
use crate::request::{Labels, Naming};
use crate::session::Session;

/// The result holds this many of the latest events.
pub const MAX_LOGGED_EVENTS: usize = 1000;
const MAX_NOTES: usize = 100;

/// The queues of the threads that act on events. An event is dropped if its queue is full, and a
/// thread ends when its queue is closed.
#[derive(Debug, Default)]
pub struct Outlets {
    pub lines: Option<SyncSender<WatchEvent>>,
    pub alerts: Option<SyncSender<WatchEvent>>,
    /// One for each target, or none.
    pub diagnosers: Vec<SyncSender<DiagnoserMessage>>,
    /// On an agent, this gets every observation.
    pub coordinator: Option<CoordinatorLink>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct AlertCounts {
    pub succeeded: u64,
    pub failed: u64,
    pub suppressed: u64,
}

#[derive(Debug)]
pub struct WatchState {
    pub monitors: Vec<TargetMonitor>,
    /// For each target, when its `--duration` is over.
    pub deadlines_ns: Vec<Option<u64>>,
    pub outlets: Outlets,
    pub event_count: u64,
    /// The events that standard output did not take in time, since it was last told so.
    pub unprinted_events: u64,
    pub alert_counts: AlertCounts,
    /// This is set if a probe finds, before it has measured anything, that it cannot work.
    pub refusal: Option<Refusal>,
    /// The result without its runs and its log.
    pub outcome: Outcome,
    log: VecDeque<WatchEvent>,
    tags: Labels,
    window_s: f64,
}

impl WatchState {
    pub fn has_ended(&self) -> bool {
        self.monitors.iter().all(TargetMonitor::has_ended)
    }

    pub fn announce(&mut self, event: WatchEvent) {
        if let Some(lines) = &self.outlets.lines
            && lines.try_send(event.clone()).is_err()
        {
            self.unprinted_events += 1;
        }
        if let Some(alerts) = &self.outlets.alerts
            && alerts.try_send(event.clone()).is_err()
        {
            self.alert_counts.suppressed += 1;
        }
        if self.log.len() == MAX_LOGGED_EVENTS {
            self.log.pop_front();
        }
        self.log.push_back(event);
        self.event_count += 1;
    }

    /// Gives an observation to a target's monitor, and passes on the events that follow from it.
    pub fn observe(&mut self, target_index: usize, now: Moment, observation: &Observation) {
        let monitor = &mut self.monitors[target_index];
        if monitor.has_ended() {
            return;
        }
        monitor.observe(now, observation);
        for event in monitor.take_events() {
            self.tell_diagnoser(target_index, DiagnoserMessage::Event(Box::new(event.clone())));
            self.announce(event);
        }
        if let Some(coordinator) = &self.outlets.coordinator {
            coordinator.send_observation(target_index, now, observation);
        }
    }

    fn tell_diagnoser(&self, target_index: usize, message: DiagnoserMessage) {
        if let Some(diagnoser) = self.outlets.diagnosers.get(target_index) {
            let _ = diagnoser.try_send(message);
        }
    }
}

#[derive(Clone)]
pub struct SharedWatch {
    state: Arc<Mutex<WatchState>>,
    clock: Arc<dyn Clock>,
    observer: Arc<dyn Observer>,
}

impl SharedWatch {
    pub fn new(
        session: &Session,
        naming: &Naming,
        plan: &WatchPlan,
        clock: Arc<dyn Clock>,
    ) -> SharedWatch {
        let mut outcome = new_result(session, naming, Study::Runs);
        outcome.notes.clone_from(&plan.notes);
        let mut monitors = Vec::new();
        for planned in &plan.targets {
            outcome.add_target(&planned.target);
            let monitor = TargetMonitor::new(
                planned.target.path.clone(),
                planned.probe.clone(),
                &plan.slos,
                nanos(plan.window_s),
                clock.now(),
            );
            monitors.push(monitor.on_host(planned.hostname.clone()));
        }
        let state = WatchState {
            deadlines_ns: vec![plan.duration_s.map(nanos); monitors.len()],
            monitors,
            outlets: Outlets::default(),
            event_count: 0,
            unprinted_events: 0,
            alert_counts: AlertCounts::default(),
            refusal: None,
            outcome,
            log: VecDeque::new(),
            tags: naming.tags.clone(),
            window_s: plan.window_s,
        };
        SharedWatch {
            state: Arc::new(Mutex::new(state)),
            clock,
            observer: session.observer.clone(),
        }
    }

    /// The caller must do nothing that can block while it holds this.
    pub fn lock(&self) -> MutexGuard<'_, WatchState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now(&self) -> Moment {
        self.clock.now()
    }

    pub fn sleep(&self, duration: Duration) {
        self.clock.sleep(duration);
    }

    pub fn observer(&self) -> &dyn Observer {
        &*self.observer
    }

    /// Reports something that is seen now, on this machine.
    pub fn observe(&self, target_index: usize, observation: &Observation) {
        let mut state = self.lock();
        // The time is read under the lock, so that a monitor never sees it go backwards.
        state.observe(target_index, self.clock.now(), observation);
    }

    pub fn observe_on_all(&self, observation: &Observation) {
        let target_count = self.lock().monitors.len();
        for target_index in 0..target_count {
            self.observe(target_index, observation);
        }
    }

    /// Is called when a target has been inspected again, because other devices may be below it now.
    pub fn replace_target(&self, target_index: usize, target: &Target) {
        let message = DiagnoserMessage::NewTarget(Box::new(target.clone()));
        self.lock().tell_diagnoser(target_index, message);
    }

    /// Tells the user something at once, and keeps it in the result. A note is told only once.
    pub fn add_note(&self, note: &str) {
        let mut state = self.lock();
        let notes = &mut state.outcome.notes;
        if notes.len() < MAX_NOTES && notes.iter().all(|earlier| earlier != note) {
            notes.push(note.to_owned());
            self.observer.notice(Notice::Remark(note));
        }
    }

    /// The result up to now.
    pub fn outcome(&self, is_stopped_early: bool) -> Outcome {
        let state = self.lock();
        let now = self.clock.now();
        let mut outcome = state.outcome.clone();
        for monitor in &state.monitors {
            let mut run = monitor.to_run(is_stopped_early);
            run.labels.clone_from(&state.tags);
            outcome.runs.push(run);
        }
        outcome.status = outcome.runs.iter().map(|run| run.status).max().unwrap_or(Status::Failed);
        outcome.study = Study::Watch(Watch {
            window_s: state.window_s,
            is_passive: state.monitors.iter().all(TargetMonitor::is_passive),
            updated_at: now.utc_text_of(now.ns),
            targets: state.monitors.iter().map(TargetMonitor::summary).collect(),
            log: state.log.iter().cloned().collect(),
            dropped_events: state.event_count - state.log.len() as u64,
        });
        outcome
    }
}
