//! Keeps the last seconds of the machine's activity, and diagnoses each stall from them.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use iogauge_core::activity::Snapshot;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::schema::v1::result::{WatchEvent, WatchEventKind};
use iogauge_core::units::{NS_PER_S, nanos};
use iogauge_host::prelude::*;
use iogauge_host::{ActivitySampler, Effort};
use iogauge_study::diagnose::{self, Diagnosis};

use super::state::SharedWatch;

/// A diagnosis also covers this much of the time before its stall.
const LEAD_NS: u64 = NS_PER_S;
/// A stall that goes on is diagnosed after this long, because that is when the answer is needed.
const MAX_WAIT_FOR_END_NS: u64 = 15 * NS_PER_S;
const SNAPSHOT_INTERVAL_NS: u64 = NS_PER_S;
/// What a thread is seen to do counts for its whole snapshot, so shorter ones time a stall better.
const SNAPSHOT_INTERVAL_IN_STALL_NS: u64 = NS_PER_S / 2;
const MAX_SNAPSHOTS: usize = 45;

#[derive(Debug)]
pub enum DiagnoserMessage {
    Event(Box<WatchEvent>),
    NewTarget(Box<Target>),
}

/// Takes the number of a stall, and its diagnosis.
pub type DiagnosisReceiver = Box<dyn FnMut(u64, Diagnosis) + Send>;

#[derive(Debug)]
struct UndiagnosedStall {
    number: u64,
    /// The snapshots that end after this belong to it.
    from_ns: u64,
    due_ns: u64,
}

pub struct Diagnoser {
    watch: SharedWatch,
    sampler: ActivitySampler,
    /// The probe is the application whose waits are examined. A passive watch has none.
    application: Option<u32>,
    deliver: DiagnosisReceiver,
    /// Each with the time at which it ended.
    snapshots: VecDeque<(u64, Snapshot)>,
    stalls: Vec<UndiagnosedStall>,
}

impl Diagnoser {
    pub fn new(
        watch: SharedWatch,
        target: &Target,
        has_probe: bool,
        deliver: DiagnosisReceiver,
    ) -> Self {
        let application = has_probe.then(std::process::id);
        Diagnoser {
            watch,
            sampler: start_sampler(target, application),
            application,
            deliver,
            snapshots: VecDeque::new(),
            stalls: Vec::new(),
        }
    }

    /// Returns when the queue is closed.
    pub fn run(mut self, messages: &Receiver<DiagnoserMessage>) {
        let mut last_snapshot_ns = self.watch.now().ns;
        loop {
            let due_ns = last_snapshot_ns + self.snapshot_interval_ns();
            let timeout_ns = due_ns.saturating_sub(self.watch.now().ns);
            match messages.recv_timeout(Duration::from_nanos(timeout_ns)) {
                Ok(message) => self.handle(message),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let now_ns = self.watch.now().ns;
            if now_ns >= last_snapshot_ns + self.snapshot_interval_ns() {
                last_snapshot_ns = now_ns;
                self.take_snapshot();
                self.diagnose_stalls_due_by(now_ns);
            }
        }
        if !self.stalls.is_empty() {
            self.take_snapshot();
            self.diagnose_stalls_due_by(u64::MAX);
        }
    }

    fn snapshot_interval_ns(&self) -> u64 {
        if self.stalls.is_empty() { SNAPSHOT_INTERVAL_NS } else { SNAPSHOT_INTERVAL_IN_STALL_NS }
    }

    fn handle(&mut self, message: DiagnoserMessage) {
        let event = match message {
            DiagnoserMessage::Event(event) => event,
            DiagnoserMessage::NewTarget(target) => {
                // The snapshots so far are of the old devices, and only the old sampler knows those.
                self.diagnose_stalls_due_by(u64::MAX);
                self.snapshots.clear();
                self.sampler = start_sampler(&target, self.application);
                return;
            }
        };
        let now_ns = self.watch.now().ns;
        match (event.kind, event.stall_number) {
            (WatchEventKind::Stall, Some(number)) => {
                // The stall may be over before the next snapshot.
                self.sampler.look();
                let age_ns = nanos(event.duration_s.unwrap_or(0.0));
                self.stalls.push(UndiagnosedStall {
                    number,
                    from_ns: now_ns.saturating_sub(age_ns + LEAD_NS),
                    due_ns: now_ns + MAX_WAIT_FOR_END_NS,
                });
            }
            (WatchEventKind::Recovery, Some(number)) => {
                if let Some(stall) = self.stalls.iter_mut().find(|stall| stall.number == number) {
                    stall.due_ns = now_ns;
                }
            }
            _ => {}
        }
    }

    fn take_snapshot(&mut self) {
        if self.snapshots.len() == MAX_SNAPSHOTS {
            self.snapshots.pop_front();
        }
        let snapshot = self.sampler.snapshot();
        self.snapshots.push_back((self.watch.now().ns, snapshot));
    }

    fn diagnose_stalls_due_by(&mut self, time_ns: u64) {
        let due: Vec<_> = self.stalls.extract_if(.., |stall| stall.due_ns <= time_ns).collect();
        for stall in due {
            self.diagnose(stall);
        }
    }

    fn diagnose(&mut self, stall: UndiagnosedStall) {
        let around_stall = || self.snapshots.iter().filter(|(end_ns, _)| *end_ns > stall.from_ns);
        let snapshots: Vec<Snapshot> =
            around_stall().map(|(_, snapshot)| snapshot.clone()).collect();
        let now = self.watch.now();
        let mut diagnosis = diagnose::of_stall(self.sampler.scope(), &snapshots);
        diagnosis.hostname.clone_from(&self.watch.lock().outcome.environment.hostname);
        diagnosis.started = around_stall()
            .next()
            .map(|(end_ns, first)| now.utc_text_of(end_ns.saturating_sub(nanos(first.duration_s))));
        (self.deliver)(stall.number, diagnosis);
    }
}

fn start_sampler(target: &Target, application: Option<u32>) -> ActivitySampler {
    let targets = std::slice::from_ref(target);
    ActivitySampler::new(&System::live(), targets, application, Effort::Background)
}
