//! Finds the runs that matter more than any figure: those with corrupt data, and new failures.

use iogauge_core::judge::{CheckId, Outcome, Run};
use iogauge_core::schema::v1::comparison::{FailedRun, Side};
use iogauge_core::schema::v1::result::Status;

use super::run_groups::{Measurement, TestKey, TestPair};

/// Failed executions count as new if chance would put them all on the after side less often.
const MAX_CHANCE_OF_NEW_FAILURES: f64 = 0.05;

#[derive(Debug)]
pub struct Failure {
    pub key: TestKey,
    pub run: FailedRun,
}

/// Corrupt data on either side comes first. Then come the failures of the after side, unless the
/// same test failed before too.
pub fn find_failures(before: &[Outcome], after: &[Outcome], by: &[String]) -> Vec<Failure> {
    let mut failures = failures_of_side(Side::After, after, by);
    let earlier_failures = failures_of_side(Side::Before, before, by);
    failures.retain(|failure| {
        failure.run.is_corrupt || earlier_failures.iter().all(|earlier| earlier.key != failure.key)
    });
    failures.extend(earlier_failures.into_iter().filter(|failure| failure.run.is_corrupt));
    failures.sort_by_key(|failure| !failure.run.is_corrupt);
    failures
}

/// The executions of a user's command in some runs.
#[derive(Debug, Clone, Copy, Default)]
pub struct ExecutionCounts {
    pub failed: u64,
    pub total: u64,
}

impl ExecutionCounts {
    pub fn of(runs: &[&Run]) -> ExecutionCounts {
        let mut counts = ExecutionCounts::default();
        for run in runs.iter().filter(|run| run.check(CheckId::Executions).is_some()) {
            counts.failed += run.ops.errors;
            counts.total += run.ops.errors + run.ops.total.ops;
        }
        counts
    }

    pub fn failed_share(self) -> f64 {
        self.failed as f64 / self.total.max(1) as f64
    }
}

/// A run completes although some of its executions fail. That is a failure too, if it is new.
pub fn new_execution_failure(pair: TestPair<'_>) -> Option<Failure> {
    let [before, after] = [pair.before, pair.after].map(|group| ExecutionCounts::of(&group.runs()));
    let after_share = after.total as f64 / (before.total + after.total).max(1) as f64;
    let chance = after_share.powf(after.failed as f64);
    if pair.after.key.is_search || before.failed > 0 || chance >= MAX_CHANCE_OF_NEW_FAILURES {
        return None;
    }
    let first = pair.after.measurements.iter().find(|it| it.run.ops.errors > 0)?;
    let run = FailedRun {
        side: Side::After,
        result: first.outcome.id.clone(),
        test: pair.after.key.title(),
        is_corrupt: false,
        error: Some(format!("{} of {} executions failed", after.failed, after.total)),
    };
    Some(Failure { key: pair.after.key.clone(), run })
}

fn failures_of_side(side: Side, outcomes: &[Outcome], by: &[String]) -> Vec<Failure> {
    let mut failures = Vec::new();
    for outcome in outcomes {
        for run in outcome.runs.iter().filter(|run| is_corrupt(run) || run.status == Status::Failed)
        {
            let key = Measurement { outcome, run }.key(by);
            let run = FailedRun {
                side,
                result: outcome.id.clone(),
                test: key.title(),
                is_corrupt: is_corrupt(run),
                error: run.error.clone(),
            };
            failures.push(Failure { key, run });
        }
    }
    failures
}

fn is_corrupt(run: &Run) -> bool {
    run.integrity.as_ref().is_some_and(|integrity| integrity.damaged_blocks > 0)
}
