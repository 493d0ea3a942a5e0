//! `iogauge sweep`: runs every combination of some settings, and compares them in a table.
//!
//! Combinations that need the same disk layout and the same set-up command form a *set-up group*.
//! Each group is set up once, its runs are made in mixed order, and it is torn down again.

mod definition;
mod execution;
mod pod_axes;
mod resume;
mod setup;
mod spare_disks;
mod user_commands;

use definition::SweepDefinition;
use iogauge_core::Error;
use iogauge_core::judge::Study;
use iogauge_core::runner::Plan;
use iogauge_core::workload::Axis;
use setup::SweepSetup;

use super::run::count_runs;
use crate::conclusion::RunOutcome;
use crate::measurement::{
    Measurement, MeasurementStart, RequestedWorkload, add_plan_to_result, check_output_files,
    dry_run_outcome, load_requested_workload, new_result,
};
use crate::observer::{Notice, Schedule};
use crate::request::{RunRequest, TableOptions};
use crate::session::Session;

/// What `sweep` needs besides a [`RunRequest`].
#[derive(Debug)]
pub struct SweepOptions {
    /// The settings to vary. They replace the workload's axes of the same name.
    pub axes: Vec<Axis>,
    /// The settings of the disk layout that are not varied, each as an axis with one value.
    pub layout: Vec<Axis>,
    /// The name of an unfinished sweep to continue. `latest` means the newest one that matches.
    pub resume: Option<String>,
    pub table: TableOptions,
}

pub fn run(
    session: &Session,
    request: &RunRequest,
    options: SweepOptions,
) -> Result<RunOutcome, Error> {
    let RequestedWorkload { workload, notes } =
        load_requested_workload(session, &request.workload)?;
    let sweep = SweepDefinition::new(request, &workload, options.axes, options.layout)?;
    let mut setup = SweepSetup::new(session, &sweep)?;
    let report_files = check_output_files(session, request, &sweep.varied_targets())?;
    let mut plan = setup.plan()?;
    plan.notes.extend(notes);
    if request.dry_run {
        return dry_run_outcome(session, request, plan.into(), report_files);
    }
    sweep.refuse_commands_without_consent()?;

    let record = sweep.to_record();
    let table_builder = options.table.builder(record.axes.clone());
    let mut order_seed = record.seed;
    let mut resume_lock = None;
    let mut outcome = match &options.resume {
        Some(name) => {
            let resumed = resume::claim(session, name, &record)?;
            order_seed = resumed.order_seed;
            resume_lock = resumed.lock;
            resumed.outcome
        }
        None => new_result(session, &request.naming, Study::Sweep(record)),
    };
    add_plan_to_result(&mut outcome, &plan);
    let schedule = remaining_schedule(&plan, outcome.runs.len() as u64);
    let combination_count = sweep.matrix.combinations.len() as u64;
    session.notice(Notice::SweepStarting { combination_count, schedule });
    for note in &plan.notes {
        session.notice(Notice::Remark(note));
    }
    // The plan has a copy of every test. Each group is planned again when its turn comes.
    drop(plan);

    let start = MeasurementStart { outcome, resume_lock, schedule, report_files };
    let mut measurement = Measurement::start(session, request, start)?;
    let ending =
        execution::run_all_groups(session, &mut measurement, &mut setup, &sweep.matrix, order_seed);
    measurement.outcome.tables = table_builder.tables(&measurement.outcome).unwrap_or_default();
    measurement.finish(ending, |sink| setup.tear_down(sink))
}

fn remaining_schedule(plan: &Plan, finished_runs: u64) -> Schedule {
    let run_count = count_runs(&plan.tests);
    let remaining_share = run_count.saturating_sub(finished_runs) as f64 / run_count.max(1) as f64;
    let remaining_time = plan.time_range() * remaining_share;
    Schedule { run_count: Some(run_count), finished_runs, remaining_time }
}
