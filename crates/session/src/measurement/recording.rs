//! Makes the runs of one command, and records them in its journal and its result.

use iogauge_core::judge::{self, Outcome, Run};
use iogauge_core::runner::{Cancel, Event, Plan, Runner, Sink};
use iogauge_core::schema::v1::result::Status;
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};
use iogauge_engine::random_u64;
use iogauge_host::prelude::*;
use iogauge_study::cost::DeclaredDisk;

use super::baselines::{BaselineContext, Baselines};
use super::publish::publish;
use crate::cloud::declared_disk;
use crate::conclusion::{Conclusion, RunOutcome};
use crate::observer::{Notice, Progress, Schedule};
use crate::outputs::ReportFiles;
use crate::request::{Labels, RunRequest};
use crate::results::{Journal, ResultLock, ResultsFolder};
use crate::session::Session;

/// What a command has worked out before its measurement starts.
#[derive(Debug)]
pub struct MeasurementStart {
    /// A new result, or the result of the sweep that is resumed.
    pub outcome: Outcome,
    /// The lock on a resumed result, which was taken before the result was read.
    pub resume_lock: Option<ResultLock>,
    pub schedule: Schedule,
    pub report_files: ReportFiles,
}

/// A result that is being measured. If the process is killed, the journal has its runs.
#[derive(Debug)]
pub struct Measurement<'a> {
    pub outcome: Outcome,
    session: &'a Session,
    request: &'a RunRequest,
    cancel: Cancel,
    folder: ResultsFolder<'a>,
    journal: Journal,
    report_files: ReportFiles,
    cloud_disk: Option<DeclaredDisk>,
    /// `None` if the command measures the baselines of its objectives itself.
    baselines: Option<Baselines>,
}

impl<'a> Measurement<'a> {
    pub fn start(
        session: &'a Session,
        request: &'a RunRequest,
        start: MeasurementStart,
    ) -> Result<Measurement<'a>, Refusal> {
        let MeasurementStart { outcome, resume_lock, schedule, report_files } = start;
        let cloud_disk = declared_disk(session, request, outcome.environment.targets.first())?;
        System::ignore_file_size_signal();
        let cancel = session.observer.listen_for_stop_request();
        let folder = ResultsFolder::for_saving(session)?;
        // A folder without locks should not stop a test. `history` then cannot see that it runs.
        let lock = resume_lock.or_else(|| folder.lock(&outcome.id).ok());
        tracing::info!(id = outcome.id, is_locked = lock.is_some(), "starting a measurement");
        let journal = folder.start_journal(&outcome, lock)?;
        session.progress(Progress::Scheduled(schedule));
        Ok(Measurement {
            outcome,
            session,
            request,
            cancel,
            folder,
            journal,
            report_files,
            cloud_disk,
            baselines: Some(Baselines::default()),
        })
    }

    /// For a command that keeps its baseline run in the result.
    pub fn leave_baselines_to_caller(&mut self) {
        self.baselines = None;
    }

    pub fn is_stop_requested(&self) -> bool {
        self.cancel.is_requested()
    }

    pub fn prepare(&mut self, runner: &mut dyn Runner) -> Result<Plan, Error> {
        runner.save_states_in(self.folder.verification_states());
        let plan = runner.prepare(&mut self.sink(), &self.cancel)?;
        add_plan_to_result(&mut self.outcome, &plan);
        Ok(plan)
    }

    /// Runs a test once. `round` counts its repeats from 0, and `varied_values` are the settings
    /// that a sweep or a search chose for it.
    pub fn run(
        &mut self,
        runner: &mut dyn Runner,
        test: &Test,
        round: u32,
        varied_values: Labels,
    ) -> Result<&Run, Error> {
        if self.is_stop_requested() {
            return Err(Error::Interrupted);
        }
        let seed = test.seed.map_or_else(random_seed, |seed| seed.wrapping_add(round.into()));
        tracing::info!(test = test.name, round, seed, "starting a run");
        self.session.progress(Progress::NextRun { varied_values: &varied_values });
        let context = BaselineContext {
            session: self.session,
            runner: &mut *runner,
            cancel: &self.cancel,
            outcome: &mut self.outcome,
        };
        let test = &match &mut self.baselines {
            Some(baselines) => baselines.fill_in(test, &varied_values, context)?,
            None => test.clone(),
        };
        let varied_names: Vec<String> = varied_values.keys().cloned().collect();
        let labels = self.with_tags(varied_values);
        self.journal.record_next_labels(&labels, &varied_names);

        let evidence = runner.run(test, seed, &mut self.sink(), &self.cancel)?;
        let mut run = Run { varied: varied_names, ..evidence.assess(labels) };
        if let Some(disk) = &mut self.cloud_disk {
            let disk_checks = disk.checks(&run);
            run.checks.extend(disk_checks);
        }
        judge::fail_if_empty(&mut run, &self.outcome.study);
        self.session.progress(Progress::RunFinished(&run));
        let index = self.outcome.runs.len();
        self.outcome.runs.push(run);
        Ok(&self.outcome.runs[index])
    }

    /// Records that a test could not be run.
    pub fn skip(&mut self, test: &Test, varied_values: Labels, reason: &str) {
        let run = Run {
            name: test.name.clone(),
            status: Status::Failed,
            error: Some(reason.to_owned()),
            varied: varied_values.keys().cloned().collect(),
            labels: self.with_tags(varied_values),
            test: test.clone().without_passwords(),
            ..Run::default()
        };
        self.journal.record_skipped_run(&run);
        self.outcome.runs.push(run);
    }

    /// Publishes the result, and calls `tear_down` to remove the test files. `ending` says how the
    /// command's runs ended.
    ///
    /// The result comes first, because removing files can hang on failing storage. But if nobody
    /// takes the output, the files are removed in the meantime, so that they do not stay behind.
    pub fn finish(
        self,
        ending: Result<(), Error>,
        tear_down: impl FnOnce(&mut dyn Sink) -> Result<(), Error>,
    ) -> Result<RunOutcome, Error> {
        let Measurement { mut outcome, session, request, folder, journal, report_files, .. } = self;
        session.progress(Progress::Idle);
        let mut teardown = Teardown { session, pending: Some(tear_down), result: Ok(()) };
        match ending {
            // Nothing was measured, so there is no result to keep.
            Err(refusal @ Error::Refused(_)) if outcome.runs.is_empty() => {
                journal.remove();
                teardown.run_once();
                return teardown.result.and(Err(refusal));
            }
            Err(Error::Interrupted) => outcome.status = Status::Interrupted,
            Err(error) => {
                outcome.status = Status::Failed;
                outcome.error = Some(error.to_single_line());
            }
            Ok(()) => {
                let worst_status = outcome.runs.iter().map(|run| run.status).max();
                outcome.status = worst_status.unwrap_or(Status::Complete);
            }
        }
        outcome.fingerprint = outcome.fingerprint_of_runs();
        outcome.quick = iogauge_study::quick::answer(&outcome);
        let conclusion = Conclusion::of_result(&outcome, request.output.strict);

        let published =
            publish(session, outcome, &folder, Some(journal), report_files, || teardown.run_once());
        teardown.run_once();
        if let Err(error) = published.and(teardown.result) {
            // An interrupted command stays interrupted, whatever fails afterwards.
            if conclusion != Conclusion::Interrupted {
                return Err(error);
            }
            session.notice(Notice::FailedAfterInterrupt(&error));
        }
        Ok(RunOutcome::Measured(conclusion))
    }

    /// A sink that passes a runner's events to both the journal and the observer.
    fn sink(&self) -> impl Sink {
        |event: Event<'_>| {
            self.journal.record_event(event);
            self.session.progress(Progress::Runner(event));
        }
    }

    fn with_tags(&self, varied_values: Labels) -> Labels {
        let mut labels = self.request.naming.tags.clone();
        labels.extend(varied_values);
        labels
    }
}

/// Removes the test files exactly once, at whichever of several moments comes first.
struct Teardown<'a, F> {
    session: &'a Session,
    pending: Option<F>,
    result: Result<(), Error>,
}

impl<F: FnOnce(&mut dyn Sink) -> Result<(), Error>> Teardown<'_, F> {
    fn run_once(&mut self) {
        if let Some(tear_down) = self.pending.take() {
            self.result = tear_down(&mut self.session.progress_sink());
            self.session.progress(Progress::Idle);
        }
    }
}

/// Adds those targets and notes of a plan that the result does not have yet.
pub fn add_plan_to_result(outcome: &mut Outcome, plan: &Plan) {
    for planned in &plan.targets {
        outcome.add_target(&planned.target);
    }
    for pod in &plan.pods {
        if !outcome.environment.pods.contains(pod) {
            outcome.environment.pods.push(pod.clone());
        }
    }
    for note in &plan.notes {
        outcome.add_note(note);
    }
}

/// The seed has only 32 bits, so that tools that read JSON numbers as floats keep it exactly.
pub fn random_seed() -> u64 {
    random_u64() >> 32
}
