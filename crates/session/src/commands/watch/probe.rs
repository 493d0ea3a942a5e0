//! Keeps a gentle load on one target, as a series of short runs.
//!
//! Each run opens the probe's file again, so a volume that has gone is noticed, and the evidence
//! of a run never grows large. If runs keep failing, the probe lets go of the storage altogether, so
//! that it can be unmounted and repaired, and then starts again with a new runner.

use std::collections::BTreeSet;
use std::time::Duration;

use iogauge_core::judge::{CheckId, Evidence, Observation};
use iogauge_core::runner::{Cancel, Event, Runner, Sink};
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::schema::v1::evidence::{Sample, UncertainOps};
use iogauge_core::schema::v1::result::{Status, Verdict};
use iogauge_core::units::{NS_PER_S, nanos, seconds};
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};

use super::plan::check_still_mounted;
use super::state::SharedWatch;
use crate::measurement::random_seed;
use crate::observer::Notice;

const RUN_S: f64 = 10.0;
/// A run that ends on hung storage leaves its threads behind. So the next run waits for the storage
/// to come back, and ends only then, or after this time.
const WAITING_RUN_S: f64 = 86_400.0;
const MIN_RUN_S: f64 = 0.2;
/// After a failure, this many more runs are tried with the same runner and the same file.
const MAX_QUICK_RETRIES: u32 = 4;
const QUICK_RETRY_DELAY: Duration = Duration::from_millis(250);
/// A run that lasted this long before it failed has shown that its runner still works.
const WORKING_RUN_NS: u64 = 2 * NS_PER_S;
const MIN_RETRY_DELAY: Duration = Duration::from_secs(1);
/// Attempts that write the probe's file again are a load, so they become rarer.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// Asks a probe to stop.
#[derive(Debug, Clone, Default)]
pub struct ProbeControl {
    stop: Cancel,
    /// The probe also uses this itself, to end one run.
    cancel_run: Cancel,
}

impl ProbeControl {
    /// Repeat this until the probe has stopped, because it may just be starting another run.
    pub fn request_stop(&self) {
        self.stop.request();
        self.cancel_run.request();
    }

    pub fn is_stop_requested(&self) -> bool {
        self.stop.is_requested()
    }
}

pub struct Probe {
    watch: SharedWatch,
    target_index: usize,
    target: Target,
    test: Test,
    control: ProbeControl,
    has_prepared_before: bool,
    has_checked_a_run: bool,
    /// How often the probe's file has been written since the last complete run.
    rewrite_count: u32,
}

impl Probe {
    pub fn new(
        watch: SharedWatch,
        target_index: usize,
        target: Target,
        test: Test,
        control: ProbeControl,
    ) -> Probe {
        Probe {
            watch,
            target_index,
            target,
            test,
            control,
            has_prepared_before: false,
            has_checked_a_run: false,
            rewrite_count: 0,
        }
    }

    /// For a target that another agent has probed before its host was lost. Whatever keeps this
    /// probe from starting is then an outage, and no longer a mistake in the command.
    pub fn resumed(self) -> Probe {
        Probe { has_prepared_before: true, ..self }
    }

    /// Returns when the watch is over and the probe's files are removed.
    pub fn run(mut self, create_runner: &dyn Fn() -> Box<dyn Runner>) {
        loop {
            let runner = match self.plan(create_runner) {
                Ok(mut runner) => {
                    let result = self.prepare_and_measure(runner.as_mut());
                    self.report_ending(result);
                    Some(runner)
                }
                Err(refusal) => {
                    self.report_ending(Err(refusal.into()));
                    None
                }
            };
            // The result must not wait for the clean-up, which can hang.
            let is_over = self.end_if_over();
            if let Some(runner) = runner {
                self.tear_down(runner, is_over);
            }
            let delay = MIN_RETRY_DELAY.saturating_mul(2u32.saturating_pow(self.rewrite_count));
            self.wait(delay.min(MAX_RETRY_DELAY));
            if self.end_if_over() {
                return;
            }
        }
    }

    fn plan(
        &mut self,
        create_runner: &dyn Fn() -> Box<dyn Runner>,
    ) -> Result<Box<dyn Runner>, Refusal> {
        let mut runner = create_runner();
        if let Some(planned) = runner.plan(std::slice::from_ref(&self.test))?.targets.pop() {
            check_still_mounted(&self.target, &planned.target)?;
            if planned.target.devices != self.target.devices {
                self.watch.replace_target(self.target_index, &planned.target);
            }
            self.target = planned.target;
        }
        Ok(runner)
    }

    fn prepare_and_measure(&mut self, runner: &mut dyn Runner) -> Result<(), Error> {
        let mut last_progress = None;
        let mut has_written = false;
        let mut sink = |event: Event<'_>| {
            if let Event::UnmeasuredTask { done_bytes, total_bytes, .. } = event
                && last_progress.replace((done_bytes, total_bytes))
                    != Some((done_bytes, total_bytes))
            {
                has_written |= total_bytes > 0;
                self.observe(&Observation::Progress);
            }
        };
        let prepared = runner.prepare(&mut sink, &self.control.stop);
        self.rewrite_count = self.rewrite_count.saturating_add(has_written.into());
        let test = prepared?.tests.pop().unwrap_or_else(|| self.test.clone());
        if !std::mem::replace(&mut self.has_prepared_before, true) {
            // The first writing of the probe's file does not count toward the duration.
            let now_ns = self.watch.now().ns;
            if let Some(deadline_ns) = &mut self.watch.lock().deadlines_ns[self.target_index] {
                *deadline_ns += now_ns;
            }
        }
        self.measure(runner, &test)
    }

    fn measure(&mut self, runner: &mut dyn Runner, test: &Test) -> Result<(), Error> {
        let mut is_hung = false;
        let mut retry_count = 0;
        while !self.is_over() {
            let start_ns = self.watch.now().ns;
            let result = self.run_once(runner, test, is_hung);
            is_hung = result == Ok(true);
            if self.watch.now().ns >= start_ns + WORKING_RUN_NS {
                retry_count = 0;
            }
            if let Err(error) = result {
                if retry_count == MAX_QUICK_RETRIES {
                    return Err(error);
                }
                retry_count += 1;
                self.report_ending(Err(error));
                self.wait(QUICK_RETRY_DELAY);
            }
        }
        Ok(())
    }

    /// Returns whether the storage was hung when the run ended.
    fn run_once(
        &mut self,
        runner: &mut dyn Runner,
        test: &Test,
        was_hung: bool,
    ) -> Result<bool, Error> {
        let remaining_s = self.remaining_s();
        let wanted_s = if was_hung { WAITING_RUN_S } else { RUN_S };
        let duration_s = if remaining_s < wanted_s + 1.0 { remaining_s } else { wanted_s };
        let test = Test { duration_s: Some(duration_s), ..test.clone() };
        let cancel = &self.control.cancel_run;
        cancel.withdraw();
        let mut sink = RunSink {
            watch: &self.watch,
            target_index: self.target_index,
            cancel,
            awaited_streams: was_hung.then(|| (0..test.streams().len()).collect()),
        };
        let evidence = runner.run(&test, random_seed(), &mut sink, cancel)?;
        if evidence.ending.hung.is_some() {
            self.observe(&Observation::Hang);
            return Ok(true);
        }
        match (evidence.ending.status, &evidence.ending.error) {
            (Status::Complete, _) => self.after_complete_run(&evidence),
            (Status::Interrupted, None) if cancel.is_requested() => {}
            (_, error) => {
                let reason = error.as_deref().unwrap_or("the probe's run ended early");
                return Err(Error::Failed(reason.to_owned()));
            }
        }
        Ok(false)
    }

    fn after_complete_run(&mut self, evidence: &Evidence) {
        self.rewrite_count = 0;
        if self.is_over() {
            self.observe(&Observation::CleanEnd);
        }
        if !std::mem::replace(&mut self.has_checked_a_run, true) {
            // Reads that never reach the storage would meet any objective.
            for check in evidence.concerns() {
                let is_about_reach =
                    check.is(CheckId::ReachedDevice) || check.is(CheckId::DataWritten);
                if is_about_reach && check.status == Verdict::Fail {
                    self.watch.add_note(&format!("On {}: {}", self.target.path, check.message));
                }
            }
        }
    }

    fn report_ending(&self, result: Result<(), Error>) {
        let reason = match result {
            Ok(()) => return,
            Err(Error::Interrupted) if self.control.is_stop_requested() => return,
            Err(Error::Refused(refusal)) if !self.has_prepared_before => {
                self.watch.lock().refusal.get_or_insert(refusal);
                return self.control.request_stop();
            }
            Err(Error::Refused(refusal)) => refusal.cause,
            Err(error) => error.to_string(),
        };
        self.observe(&Observation::Outage { reason });
    }

    fn observe(&self, observation: &Observation) {
        self.watch.observe(self.target_index, observation);
    }

    /// Files that cannot be removed during an outage are replaced after it, so only the last
    /// clean-up is worth a message.
    fn tear_down(&self, mut runner: Box<dyn Runner>, is_last: bool) {
        let tell = |text: &str| {
            if is_last {
                self.watch.observer().notice(Notice::Remark(text));
            }
        };
        let mut sink = |event: Event<'_>| {
            if let Event::Notice(text) = event {
                tell(text);
            }
        };
        if let Err(error) = runner.teardown(&mut sink) {
            tell(&error.to_single_line());
        }
    }

    fn remaining_s(&self) -> f64 {
        let deadline_ns = self.watch.lock().deadlines_ns[self.target_index];
        let now_ns = self.watch.now().ns;
        deadline_ns.map_or(f64::INFINITY, |deadline_ns| seconds(deadline_ns.saturating_sub(now_ns)))
    }

    fn is_over(&self) -> bool {
        self.control.is_stop_requested() || self.remaining_s() < MIN_RUN_S
    }

    fn end_if_over(&self) -> bool {
        let is_over = self.is_over();
        if is_over {
            self.observe(&Observation::End);
        }
        is_over
    }

    fn wait(&self, delay: Duration) {
        let until_ns = self.watch.now().ns + nanos(delay.as_secs_f64());
        while !self.is_over() && self.watch.now().ns < until_ns {
            self.watch.sleep(STOP_CHECK_INTERVAL);
        }
    }
}

/// Passes the events of one run to the target's monitor.
struct RunSink<'a> {
    watch: &'a SharedWatch,
    target_index: usize,
    cancel: &'a Cancel,
    /// In a run that waits for hung storage: the streams that have completed nothing yet.
    awaited_streams: Option<BTreeSet<usize>>,
}

impl RunSink<'_> {
    fn add_sample(&mut self, sample: &Sample) {
        let observed = if self.cancel.is_requested() {
            without_unissued_doubt(sample)
        } else {
            sample.clone()
        };
        self.watch.observe(self.target_index, &Observation::Sample(Box::new(observed)));
        if let Some(awaited) = &mut self.awaited_streams {
            awaited.retain(|index| sample.tallies.get(*index).is_none_or(|it| it.total().ops == 0));
            if awaited.is_empty() {
                self.cancel.request();
            }
        }
    }
}

impl Sink for RunSink<'_> {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Started(_) => self.watch.observe(self.target_index, &Observation::Start),
            Event::Waiting { stream_target_index, waited_ns } => {
                let wait = Observation::Wait { stream_index: Some(stream_target_index), waited_ns };
                self.watch.observe(self.target_index, &wait);
            }
            Event::Second(sample) => self.add_sample(sample),
            _ => {}
        }
    }
}

/// An operation that was just due when its run was cancelled is never issued, which says nothing
/// about the storage. One that really hangs shows as a stall.
fn without_unissued_doubt(sample: &Sample) -> Sample {
    let mut sample = sample.clone();
    for counts in sample.tallies.iter_mut().flat_map(|tally| tally.kinds.values_mut()) {
        if counts.uncertain.extra_ns == UncertainOps::UNBOUNDED_NS {
            counts.uncertain = UncertainOps::default();
        }
    }
    sample
}
