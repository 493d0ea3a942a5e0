//! The objectives and the checks of a result. Each is shown once, with its worst verdict.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use iogauge_core::judge::{CheckId, Run};
use iogauge_core::schema::v1::result::{Check, Objective, Verdict};
use iogauge_core::text::counted;
use iogauge_core::workload::Slo;

use crate::formatting::{FEW_SAMPLES_MARK, optional_text};
use crate::page::{DetailLevel, Page, Tone};

pub fn write(page: &mut Page, runs: &[&Run]) {
    if runs.iter().all(|run| run.checks.is_empty() && run.objectives.is_empty()) {
        return;
    }
    page.section("Checks");
    write_objectives(page, runs);
    write_checks(page, runs);
}

/// The measured value of an objective, with its unit.
pub fn objective_value_text(objective: &Objective) -> String {
    let (Some(value), Ok(slo)) = (objective.value, Slo::parse(&objective.slo)) else {
        return "not measured".to_owned();
    };
    let mark = if objective.few_samples { FEW_SAMPLES_MARK } else { "" };
    let doubt = if objective.peaks_left_out {
        ", but the run left out peaks of the load"
    } else if objective.cpu_throttled {
        ", but a CPU quota throttled iogauge"
    } else if objective.undecided {
        ", but not every operation could be timed in full"
    } else {
        ""
    };
    let limit = optional_text(objective.limit_ns, |ns| format!(" against {}", slo.show(ns)));
    format!("{mark}{}{limit}{doubt}", slo.show(value))
}

fn write_objectives(page: &mut Page, runs: &[&Run]) {
    let mut objectives: Vec<(&Run, &Objective)> = Vec::new();
    for run in runs {
        objectives.extend(run.objectives.iter().map(|objective| (*run, objective)));
    }
    // Missed objectives come first and undecided ones next, so the worst run of a test is shown.
    objectives.sort_by_key(|(_, objective)| (objective.met, objective.undecided));

    let mut shown = BTreeSet::new();
    for (run, objective) in objectives {
        if !shown.insert((run.title(), &objective.slo)) {
            continue;
        }
        let which_run =
            if runs.len() > 1 { format!(" in a run of {}", run.title()) } else { String::new() };
        let text = format!("{}: {}{which_run}", objective.slo, objective_value_text(objective));
        if objective.met {
            page.item(Tone::Good, "met", &text);
        } else if objective.undecided {
            page.item(Tone::Warning, "undecided", &text);
        } else {
            page.item(Tone::Bad, "MISSED", &text);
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

fn write_checks(page: &mut Page, runs: &[&Run]) {
    let mut passed_ids = Vec::new();
    for worst in worst_checks(runs) {
        let check = worst.check;
        // Whoever asked for data to be verified wants to know how much of it was.
        let is_only_named = check.status == Verdict::Pass
            && page.detail == DetailLevel::Brief
            && !check.is(CheckId::Integrity);
        if is_only_named {
            passed_ids.push(check.id.as_str());
            continue;
        }
        let which_runs = if runs.len() > 1 { worst.describe_runs() } else { String::new() };
        let text = format!("{}{which_runs}: {}", check.id, check.message);
        page.item(check.status.into(), verdict_label(check.status), &text);
    }
    if !passed_ids.is_empty() {
        page.item(Tone::Good, verdict_label(Verdict::Pass), &passed_ids.join(", "));
    }
}

impl WorstCheck<'_> {
    fn describe_runs(&self) -> String {
        if self.check.status == Verdict::Pass {
            format!(", in {}; for example", counted(self.run_count, "run"))
        } else if self.run_count == 1 {
            format!(", in {}", self.run.title())
        } else {
            format!(", in {} and {}", self.run.title(), counted(self.run_count - 1, "more run"))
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
