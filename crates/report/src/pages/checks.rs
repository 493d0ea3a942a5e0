//! The checks of a result. Each is shown once, with its worst verdict.

use std::cmp::Reverse;

use iogauge_core::judge::{CheckId, Outcome, Run, Study, capture_caveats};
use iogauge_core::schema::v1::result::{Check, Fit, Status, Verdict};
use iogauge_core::text::counted;

use super::events;
use crate::names::run_title;
use crate::page::{Answer, FIGURES_TITLE, Page, Tone};

/// The advice of this many checks becomes a next step.
const MAX_ADVISING_CHECKS: usize = 2;
/// What these checks find is bad news about the storage or the load, and no doubt about the figures.
const PROBLEM_CHECKS: [CheckId; 8] = [
    CheckId::Integrity,
    CheckId::MediaErrors,
    CheckId::RateHeld,
    CheckId::Stalls,
    CheckId::Executions,
    CheckId::Transactions,
    CheckId::Consistency,
    CheckId::Stragglers,
];
/// What these checks look for makes no figure too good, so an unknown verdict undoes no answer.
const HARMLESS_IF_UNKNOWN: [CheckId; 11] = [
    CheckId::LinkRate,
    CheckId::OtherLoad,
    CheckId::DriveTemperature,
    CheckId::EbsLimits,
    CheckId::DepthHeld,
    CheckId::GeneratorHeadroom,
    CheckId::Numa,
    CheckId::Bottleneck,
    CheckId::ServerStatistics,
    CheckId::Stragglers,
    CheckId::VmLimit,
];

fn is_among(check: &Check, ids: &[CheckId]) -> bool {
    ids.iter().any(|id| check.is(*id))
}

/// In a capacity search, a lack of CPU time matters only if it may have ended the search too early.
fn is_beside_the_answer(check: &Check, outcome: &Outcome) -> bool {
    let Study::Capacity(capacity) = &outcome.study else { return false };
    let is_paced = capacity.curve.iter().all(|point| point.users.is_none());
    if !is_paced || !check.is(CheckId::GeneratorHeadroom) {
        return false;
    }
    let lightest_miss = capacity.curve.iter().find(|point| point.missed.is_some());
    let its_check = lightest_miss
        .and_then(|point| outcome.runs.get(point.run)?.check(CheckId::GeneratorHeadroom));
    capacity.verdict == Some(Fit::Yes) || its_check.is_none_or(|it| it.status == Verdict::Pass)
}

/// Adds to the answer whatever may undo it. The answer shows the gravest of those.
pub fn qualify_answer(answer: &mut Answer, runs: &[&Run], outcome: &Outcome) {
    let study = &outcome.study;
    let is_quick =
        matches!(study, Study::Quick) && runs.iter().all(|run| run.objectives.is_empty());
    let mut checks = worst_checks(runs);
    checks.retain(|worst| !is_beside_the_answer(worst.check, outcome));
    // Of equal verdicts, one that may make the figures too good matters most.
    checks.sort_by_key(|it| (Reverse(it.check.status), is_among(it.check, &HARMLESS_IF_UNKNOWN)));
    if let Some(stalls) = events::stall_clause(runs) {
        answer.add_problem(Tone::Warning, &stalls);
    }
    if runs.iter().any(|run| !capture_caveats(&run.test).is_empty()) {
        answer.add_doubt(Tone::Warning, "the capture may not show the application's real demand");
    }
    if runs.iter().any(|run| !run.suspensions.is_empty()) {
        answer.add_doubt(Tone::Warning, "iogauge itself was paused for part of the time");
    }
    for WorstCheck { run, check, run_count } in checks {
        let tone = match check.status {
            Verdict::Fail => Tone::Bad,
            // The verdicts of `quick` allow for whatever makes its figures too low, and for doubt.
            Verdict::Warn if is_quick && is_among(check, &HARMLESS_IF_UNKNOWN) => continue,
            Verdict::Unknown if is_quick => continue,
            // An answer that is in doubt already stays short, and the warnings say the rest.
            Verdict::Warn if answer.tone() == Tone::Warning => continue,
            Verdict::Warn => Tone::Warning,
            Verdict::Unknown if matches!(answer.tone(), Tone::Warning | Tone::Bad) => continue,
            Verdict::Unknown if !is_among(check, &HARMLESS_IF_UNKNOWN) => Tone::Plain,
            Verdict::Unknown | Verdict::Pass => continue,
        };
        // The summary of a check may hold the figures of one run, or a list of hosts.
        let clause = match runs.len() as u64 {
            1 if run.hosts.is_empty() => check.clause(),
            total if total == run_count => check.general_clause(),
            total => format!("in {run_count} of {total} runs {}", check.general_clause()),
        };
        if is_among(check, &PROBLEM_CHECKS) {
            answer.add_problem(tone, &clause);
        } else {
            answer.add_doubt(tone, &clause);
        }
    }
}

/// One check over all the runs, at its worst.
#[derive(Debug)]
pub struct WorstCheck<'a> {
    /// The first run in which the check had its worst verdict, and the check in that run.
    pub run: &'a Run,
    pub check: &'a Check,
    /// How many runs had that verdict.
    pub run_count: u64,
}

/// Each check once. Failed checks come first, and those that passed come last.
pub fn worst_checks<'a>(runs: &[&'a Run]) -> Vec<WorstCheck<'a>> {
    let mut all_checks: Vec<WorstCheck<'a>> = Vec::new();
    for &run in runs {
        all_checks.extend(run.checks.iter().map(|check| WorstCheck { run, check, run_count: 1 }));
    }
    all_checks.sort_by_key(|entry| Reverse(entry.check.status));

    let mut worst_checks: Vec<WorstCheck<'a>> = Vec::new();
    for entry in all_checks {
        match worst_checks.iter_mut().find(|worst| worst.check.id == entry.check.id) {
            Some(worst) if worst.check.status == entry.check.status => worst.run_count += 1,
            Some(_) => {}
            None => worst_checks.push(entry),
        }
    }
    worst_checks
}

pub fn write(page: &mut Page, runs: &[&Run], outcome: &Outcome) {
    let mut checks = worst_checks(runs);
    for worst in &checks {
        let check = worst.check;
        let which_runs = if runs.len() > 1 { worst.describe_runs() } else { String::new() };
        let text = format!("{}{which_runs}: {}", check.id, check.message);
        let label = verdict_label(check.status);
        if check.status != Verdict::Pass {
            page.alert(check.status.into(), label, &text);
        } else if is_among(check, &[CheckId::Integrity, CheckId::RecoveryPoint]) {
            // Whoever asked for data to be verified wants to know how much of it was.
            page.evidence(FIGURES_TITLE).item(Tone::Good, label, &text);
        } else {
            page.folded("The checks that passed").item(Tone::Good, label, &text);
        }
    }
    let mut caveats: Vec<String> = runs.iter().flat_map(|run| capture_caveats(&run.test)).collect();
    caveats.sort_unstable();
    caveats.dedup();
    for caveat in caveats {
        if !checks.iter().any(|worst| worst.check.message.contains(&caveat)) {
            page.warning(&caveat);
        }
    }
    checks.retain(|worst| !is_beside_the_answer(worst.check, outcome));
    write_advice(page, &checks, runs, &outcome.study);
}

/// The advice names keys, which the fixed tests of `quick` and `xray` and other tools do not have.
fn write_advice(page: &mut Page, checks: &[WorstCheck<'_>], runs: &[&Run], study: &Study) {
    let has_fixed_tests = matches!(study, Study::Quick | Study::Xray(_));
    let has_missed_rate =
        checks.iter().any(|it| it.check.is(CheckId::RateHeld) && it.check.status == Verdict::Fail);
    let has_fallen_below_objective =
        runs.iter().flat_map(|run| &run.objectives).any(|it| it.value_after_fall.is_some());
    let needs_advice = |check: &&Check| match (check.status, study) {
        (Verdict::Pass, _) | (_, Study::Imported { .. }) => false,
        // Both checks would say to raise the depth.
        _ if check.is(CheckId::Connections) && has_missed_rate => false,
        // The objective has its own step.
        _ if check.is(CheckId::Steady) && has_fallen_below_objective => false,
        (Verdict::Fail, _) => !(has_fixed_tests && check.is(CheckId::DepthHeld)),
        (Verdict::Warn, _) => !has_fixed_tests,
        (Verdict::Unknown, Study::Runs) => {
            check.is(CheckId::Steady) && runs.iter().all(|run| could_simply_run_longer(run))
        }
        (Verdict::Unknown, _) => false,
    };
    let advising = checks.iter().map(|worst| worst.check).filter(needs_advice);
    let advising: Vec<&Check> = advising.take(MAX_ADVISING_CHECKS).collect();
    for check in advising.iter().rev() {
        match check.advice() {
            _ if check.status == Verdict::Unknown => page.urgent_step(
                "To see whether this speed lasts, run for longer, as with `--duration 2m`.",
            ),
            Some(advice) => page.urgent_step(&advice),
            None => {}
        }
    }
    if advising
        .iter()
        .any(|check| check.status == Verdict::Fail && !is_among(check, &PROBLEM_CHECKS))
    {
        page.keep_only_urgent_steps();
    }
}

/// A longer run is no cure for one that failed or stalled, and a paced run has the speed that was set.
fn could_simply_run_longer(run: &Run) -> bool {
    const ADVISED_DURATION_S: f64 = 120.0;
    run.status == Status::Complete
        && run.duration_s < ADVISED_DURATION_S
        && run.stalls.is_empty()
        && run.check(CheckId::RateHeld).is_none()
}

impl WorstCheck<'_> {
    fn describe_runs(&self) -> String {
        if self.check.status == Verdict::Pass {
            format!(", in {}; for example", counted(self.run_count, "run"))
        } else if self.run_count == 1 {
            format!(", in {}", run_title(self.run))
        } else {
            format!(", in {} and {}", run_title(self.run), counted(self.run_count - 1, "more run"))
        }
    }
}

fn verdict_label(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "pass",
        Verdict::Unknown => "unknown",
        Verdict::Warn => "WARN",
        Verdict::Fail => "FAIL",
    }
}
