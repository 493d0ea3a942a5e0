//! `iogauge run`: runs each test of a workload as often as it says.

use iogauge_core::judge::Study;
use iogauge_core::runner::Runner;
use iogauge_core::schema::v1::result::Status;
use iogauge_core::text::counted;
use iogauge_core::workload::{MAX_RUNS, Test};
use iogauge_core::{Error, Refusal};
use iogauge_engine::StorageOptions;
use iogauge_study::PlanDocument;

use super::quick::SharedTime;
use crate::conclusion::RunOutcome;
use crate::measurement::{
    Measurement, MeasurementStart, SelectedTests, add_plan_to_result, check_output_files,
    dry_run_outcome, new_result, select_tests,
};
use crate::observer::Schedule;
use crate::request::{Labels, RunRequest};
use crate::runners::create_runner;
use crate::session::Session;

pub fn run(session: &Session, request: &RunRequest) -> Result<RunOutcome, Error> {
    let selected = select_tests(session, request)?;
    run_tests(session, request, selected, request.storage_options(), Study::Runs)
}

/// Plans the tests, and runs them unless the request is a dry run.
fn run_tests(
    session: &Session,
    request: &RunRequest,
    selected: SelectedTests,
    storage: StorageOptions,
    study: Study,
) -> Result<RunOutcome, Error> {
    run_tests_sharing_time(session, request, selected, storage, study, None)
}

/// With `shared_time`, the duration of each test is only its equal share of that time.
pub(super) fn run_tests_sharing_time(
    session: &Session,
    request: &RunRequest,
    selected: SelectedTests,
    storage: StorageOptions,
    study: Study,
    shared_time: Option<SharedTime>,
) -> Result<RunOutcome, Error> {
    let report_files = check_output_files(session, request, &[])?;
    let mut runner = create_runner(session, request, storage)?;
    let run_count = count_runs(&selected.tests);
    if run_count > MAX_RUNS {
        let cause = format!(
            "this would be {}, which is more than the limit of {}",
            counted(run_count, "run"),
            counted(MAX_RUNS, "run")
        );
        return Err(Refusal::new(cause, "use a lower `repeat`").into());
    }
    let mut plan = runner.plan(&selected.tests)?;
    plan.notes.extend(selected.notes);
    let time = shared_time.map_or(plan.time_range(), |shared| shared.time_range(&plan.tests));
    if request.dry_run {
        let document = PlanDocument { time_s: (time.min_s, time.max_s), ..plan.into() };
        return dry_run_outcome(session, request, document, report_files);
    }

    let mut outcome = new_result(session, &request.naming, study);
    add_plan_to_result(&mut outcome, &plan);
    let schedule = Schedule::of_runs(run_count, time);
    let start = MeasurementStart { outcome, resume_lock: None, schedule, report_files };
    let mut measurement = Measurement::start(session, request, start)?;
    let ending = match shared_time {
        Some(shared_time) => shared_time.run(&mut measurement, runner.as_mut()),
        None => run_in_rounds(&mut measurement, runner.as_mut()),
    };
    measurement.finish(ending, |sink| runner.teardown(sink))
}

pub(super) fn count_runs(tests: &[Test]) -> u64 {
    tests.iter().map(|test| u64::from(test.repeat)).sum()
}

/// Each round runs every test once, so that a disk whose speed drifts affects all tests alike.
pub(super) fn in_rounds(tests: &[Test]) -> impl Iterator<Item = (u32, &Test)> {
    let round_count = tests.iter().map(|test| test.repeat).max().unwrap_or(0);
    (0..round_count).flat_map(move |round| {
        tests.iter().filter(move |test| round < test.repeat).map(move |test| (round, test))
    })
}

/// The first run that is not complete ends the command.
fn run_in_rounds(measurement: &mut Measurement<'_>, runner: &mut dyn Runner) -> Result<(), Error> {
    let tests = measurement.prepare(runner)?.tests;
    for (round, test) in in_rounds(&tests) {
        let run = measurement.run(runner, test, round, Labels::new())?;
        if run.status != Status::Complete {
            return Ok(());
        }
    }
    Ok(())
}
