//! `iogauge capacity`: searches for the highest load that meets the objectives.

mod candidates;
mod search;
mod space;

use iogauge_core::judge::Study;
use iogauge_core::runner::Plan;
use iogauge_core::schema::v1::result::Candidate;
use iogauge_core::units::show_seconds;
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};
use iogauge_engine::ShrinkToFit;
use iogauge_study::{CapacitySearch, rank_candidates, time_for_whole_runs_s};
use search::{TargetSearch, search_share};

use crate::conclusion::RunOutcome;
use crate::measurement::{
    Measurement, MeasurementStart, add_plan_to_result, check_output_files, dry_run_outcome,
    new_result, search_plan, select_tests,
};
use crate::observer::Schedule;
use crate::request::{Budget, RunRequest};
use crate::runners::create_runner;
use crate::session::Session;

const MIN_BUDGET_S: f64 = 5.0;
const DEFAULT_BUDGET_S: f64 = 300.0;
/// The share of the budget that writing a working set of the default size may take.
const PREPARATION_SHARE: f64 = 0.2;
/// A budget must hold at least this share of the time that a search with a logon window needs.
const MIN_SHARE_FOR_LOGONS: f64 = 0.5;

#[derive(Debug, Default)]
pub struct CapacityOptions {
    /// The time for all targets together. `None` allows as much as the workload needs.
    pub budget: Option<Budget>,
    /// Whether to search each target by itself, and rank them.
    pub each_target: bool,
}

pub fn run(
    session: &Session,
    request: &RunRequest,
    options: &CapacityOptions,
) -> Result<RunOutcome, Error> {
    let mut selected = select_tests(session, request)?;
    if selected.tests.iter().any(Test::has_lifetimes) {
        selected.notes.push(
            "The search runs every stream for the whole of each run, so the streams' own starts \
             and ends, such as `passes` or `start-delay`, are left out."
                .to_owned(),
        );
    }
    let test = CapacitySearch::prepare_test(selected.tests)?;
    let storages = if options.each_target {
        candidates::separate_targets(request)?
    } else {
        vec![request.storage_options()]
    };
    let search_count = storages.len() as f64;
    let budget_s = budget_per_search_s(&test, request, options.budget.as_ref(), search_count)?;
    let report_files = check_output_files(session, request, &[])?;

    // All targets are planned first, so that a refusal comes before anything is written.
    let mut searches = Vec::new();
    let mut plan = Plan::default();
    for mut storage in storages {
        if has_default_working_set(&test) {
            let max_prepare_s = budget_s * PREPARATION_SHARE;
            storage.shrink_to_fit = Some(ShrinkToFit { max_prepare_s });
        }
        let first_target = storage.targets.first().map(|path| path.display().to_string());
        let mut runner = create_runner(session, request, storage)?;
        let candidate_plan = runner.plan(std::slice::from_ref(&test))?;
        let targets = candidate_plan.targets.iter().map(|planned| &planned.target);
        let lack_of_space = space::lack_of_space(&test, targets);
        plan.merge(candidate_plan);
        searches.push(TargetSearch {
            runner,
            candidate_path: first_target.filter(|_| options.each_target),
            is_load_stated: CapacitySearch::states_load(&test),
            lack_of_space,
            budget_s,
            overrides: &request.workload.overrides,
        });
    }
    plan.notes.extend(selected.notes);
    let total_s = budget_s * search_count;
    if request.dry_run {
        return dry_run_outcome(session, request, search_plan(plan, total_s), report_files);
    }

    // The result becomes a capacity study once the search has something to report.
    let mut outcome = new_result(session, &request.naming, Study::Runs);
    add_plan_to_result(&mut outcome, &plan);
    let schedule = Schedule::of_search(total_s);
    let start = MeasurementStart { outcome, resume_lock: None, schedule, report_files };
    let mut measurement = Measurement::start(session, request, start)?;
    measurement.leave_baselines_to_caller();
    if let [only_search] = &mut searches[..] {
        let (capacity, ending) = only_search.run(&mut measurement);
        measurement.outcome.study = capacity.map(Box::new).map_or(Study::Runs, Study::Capacity);
        return measurement.finish(ending, |sink| only_search.runner.teardown(sink));
    }
    search_each(session, measurement, searches)
}

/// A target that fails does not stop the others, but the command fails in the end.
fn search_each(
    session: &Session,
    mut measurement: Measurement<'_>,
    mut searches: Vec<TargetSearch<'_>>,
) -> Result<RunOutcome, Error> {
    let mut candidates = Vec::new();
    let mut ending = Ok(());
    let last_index = searches.len() - 1;
    let mut undeleted_index = None;
    for (index, search) in searches.iter_mut().enumerate() {
        let (capacity, mut search_ending) = search.run(&mut measurement);
        if search_ending.is_ok() && index < last_index {
            // The next target may need the space.
            search_ending = search.runner.teardown(&mut session.progress_sink());
        } else {
            // Removing files can hang on storage that has failed, so the result comes first.
            undeleted_index = Some(undeleted_index.unwrap_or(index));
        }
        let path = search.candidate_path.clone().unwrap_or_default();
        let error = search_ending.as_ref().err().map(Error::to_single_line);
        if search_ending == Err(Error::Interrupted) {
            ending = search_ending;
        } else if let Some(error) = &error {
            ending = ending.and(Err(Error::Failed(format!("{path}: {error}"))));
        }
        candidates.push(Candidate { path, error, capacity: capacity.unwrap_or_default() });
        if ending == Err(Error::Interrupted) {
            break;
        }
    }
    measurement.outcome.study = Study::Capacity(Box::new(rank_candidates(candidates)));
    measurement.finish(ending, |sink| {
        let mut all_removed = Ok(());
        for search in &mut searches[undeleted_index.unwrap_or(last_index)..] {
            all_removed = all_removed.and(search.runner.teardown(sink));
        }
        all_removed
    })
}

fn budget_per_search_s(
    test: &Test,
    request: &RunRequest,
    budget: Option<&Budget>,
    search_count: f64,
) -> Result<f64, Refusal> {
    let has_fixed_probes = request.workload.overrides.has("duration");
    let needed_s = match time_for_whole_runs_s(test) {
        Some(runs_s) if !has_fixed_probes => (runs_s / search_share(test)).ceil(),
        _ => 0.0,
    };
    let Some(budget) = budget else { return Ok(needed_s.max(DEFAULT_BUDGET_S)) };
    budget.require_at_least(MIN_BUDGET_S * search_count)?;
    let min_s = (MIN_SHARE_FOR_LOGONS * needed_s * search_count).ceil();
    if test.load.logon_window_s().is_some() && budget.time_s < min_s {
        let refusal = Refusal::new(
            "the budget is too short, because every trial run goes through the logon window",
            format!("allow {} or more, or leave --budget out", show_seconds(min_s)),
        );
        return Err(refusal.at(budget.location.clone()));
    }
    Ok(budget.time_s / search_count)
}

fn has_default_working_set(test: &Test) -> bool {
    match test.streams() {
        [stream] => stream.working_set.size.is_none() && stream.has_plain_data(),
        _ => false,
    }
}
