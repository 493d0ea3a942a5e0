//! `iogauge quick`: a fixed set of tests, fitted into a time budget.

mod shared_time;

use iogauge_core::judge::Study;
use iogauge_core::units::show_seconds;
use iogauge_core::workload::{Overrides, Test};
use iogauge_core::{Error, Refusal};
use iogauge_engine::{ShrinkToFit, uses_named_targets};
use iogauge_study::quick::{DiskTest, disk_tests, is_judged_by_percentile};
pub(super) use shared_time::SharedTime;

use super::run::{count_runs, run_tests_sharing_time};
use crate::conclusion::RunOutcome;
use crate::measurement::SelectedTests;
use crate::request::{Budget, RunRequest};
use crate::session::Session;

const DEFAULT_BUDGET: &str = "60s";
/// These two are shares of the budget. The rest is for flushing, draining queues and cleaning up.
const PREPARATION_SHARE: f64 = 0.17;
const TESTING_SHARE: f64 = 0.75;
/// The share of each run's time that is warm-up.
const WARMUP_SHARE: f64 = 0.2;
const MIN_RUN_S: f64 = 0.1;

const WRITES_SKIPPED_NOTE: &str =
    "The write tests are skipped: a file or device is only read, unless `--overwrite` names it.";

pub fn run(
    session: &Session,
    request: &RunRequest,
    chosen_budget: Option<Budget>,
) -> Result<RunOutcome, Error> {
    let overrides = &request.workload.overrides;
    // A size that the user chose is kept as it is, unless they chose a budget too.
    let may_shrink = !overrides.has("size") || chosen_budget.is_some();
    let budget = match chosen_budget {
        Some(budget) => budget,
        None => Budget::parse(DEFAULT_BUDGET)?,
    };
    let has_chosen_times = overrides.has("warmup") || overrides.has("duration");
    let shared_time = (!has_chosen_times).then_some(SharedTime {
        testing_s: budget.time_s * TESTING_SHARE,
        preparation_s: budget.time_s * PREPARATION_SHARE,
        can_end_early: request.hosts.is_none(),
    });

    if let Some(mut tests) = super::quick_bucket::tests(request)? {
        fit_times_to_budget(&mut tests, &budget, overrides)?;
        // A dry run counts the requests of a load with a rate or an end, so its time must not change.
        let is_countable = |test: &Test| {
            test.has_lifetimes() || test.streams().iter().any(|stream| stream.is_paced())
        };
        let shared_time = shared_time.filter(|_| !tests.iter().any(is_countable));
        let selected = SelectedTests { tests, notes: Vec::new() };
        let storage = request.storage_options();
        return run_tests_sharing_time(
            session,
            request,
            selected,
            storage,
            Study::Quick,
            shared_time,
        );
    }
    let mut tests = disk_tests(overrides)?;
    let mut notes = Vec::new();
    if is_target_read_only(request, &tests) {
        tests.retain(|test| !test.writes());
        notes.push(WRITES_SKIPPED_NOTE.to_owned());
    }
    if !can_append(request) {
        tests.retain(|test| test.name != DiskTest::LogAppends.name());
    }
    fit_times_to_budget(&mut tests, &budget, overrides)?;

    let mut storage = request.storage_options();
    if may_shrink {
        let max_prepare_s = budget.time_s * PREPARATION_SHARE;
        storage.shrink_to_fit = Some(ShrinkToFit { max_prepare_s });
    }
    let selected = SelectedTests { tests, notes };
    run_tests_sharing_time(session, request, selected, storage, Study::Quick, shared_time)
}

/// Only a file in a directory can be appended to.
fn can_append(request: &RunRequest) -> bool {
    match request.hosts {
        // The tests write, so any other target on a host would have to be named by `--overwrite`.
        Some(_) => request.consent.overwrite.is_empty(),
        None => request.targets.iter().all(|target| target.is_dir()),
    }
}

/// An existing file or device is not written without the user's consent.
fn is_target_read_only(request: &RunRequest, tests: &[Test]) -> bool {
    // On other hosts, only the agents can tell whether a path is a directory.
    let uses_local_target = request.hosts.is_none() && tests.iter().any(uses_named_targets);
    let has_file_or_device = request.targets.iter().any(|target| !target.is_dir());
    uses_local_target && has_file_or_device && request.consent.overwrite.is_empty()
}

/// Gives all runs an equal share of the time, except for times that the user chose.
fn fit_times_to_budget(
    tests: &mut [Test],
    budget: &Budget,
    overrides: &Overrides,
) -> Result<(), Refusal> {
    // The shares are a part of the fingerprints, so a test that the first release did not have must
    // not change them. Its time comes from what the other tests leave.
    let sharing = tests.iter().filter(|test| !is_judged_by_percentile(test));
    let run_count = count_runs(&Vec::from_iter(sharing.cloned()));
    let run_s = budget.time_s * TESTING_SHARE / run_count as f64;
    if run_s < MIN_RUN_S {
        let min_budget_s = (MIN_RUN_S * run_count as f64 / TESTING_SHARE).ceil();
        let refusal = Refusal::new(
            format!("the budget is too short for {run_count} runs"),
            format!("allow {} or more", show_seconds(min_budget_s)),
        );
        return Err(refusal.at(budget.location.clone()));
    }
    for test in tests {
        if !overrides.has("warmup") {
            test.warmup_s = Some(round_to_hundredths(run_s * WARMUP_SHARE));
        }
        if !overrides.has("duration") {
            test.duration_s = Some(round_to_hundredths(run_s * (1.0 - WARMUP_SHARE)));
        }
    }
    Ok(())
}

fn round_to_hundredths(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
