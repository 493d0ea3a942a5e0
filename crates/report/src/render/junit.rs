//! Renders JUnit XML. Whatever decides the exit code becomes a test case for a CI system.

use std::collections::BTreeMap;

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::comparison::{Comparison, Comparisons, MetricChange};
use iogauge_core::schema::v1::result::{Check, Fit, Judgement, Objective, Status, Verdict};
use iogauge_core::text::printable;
use iogauge_study::diagnose::{Diagnosis, DiagnosisVerdict};
use maud::{Markup, PreEscaped, html};

use crate::formatting::{change_interval_text, signed_pct};
use crate::pages::comparison::{failure_sentence, title, value_text};
use crate::pages::conclusion::conclusion;
use crate::pages::objectives::JudgedObjective;
use crate::subject::Subject;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum CaseResult {
    Passed,
    Failure,
    Error,
    Skipped,
}

#[derive(Debug)]
struct TestCase {
    name: String,
    result: CaseResult,
    evidence: String,
}

#[derive(Debug)]
struct TestSuite {
    name: String,
    time_s: f64,
    cases: Vec<TestCase>,
}

impl TestSuite {
    fn count(&self, result: CaseResult) -> usize {
        self.cases.iter().filter(|case| case.result == result).count()
    }
}

/// With `is_strict`, a failed check or an undecided comparison is a failure, and not skipped.
pub fn render(subject: Subject<'_>, is_strict: bool) -> String {
    let doubtful_result = if is_strict { CaseResult::Failure } else { CaseResult::Skipped };
    let suites = match subject {
        Subject::Result(outcome) => result_suites(outcome, doubtful_result),
        Subject::Comparison(document) => comparison_suites(document, doubtful_result),
        Subject::Diagnosis(diagnosis) => vec![diagnosis_suite(diagnosis, doubtful_result)],
        Subject::History(_) | Subject::Plan(_) | Subject::Cost(_) => Vec::new(),
    };
    let case_count: usize = suites.iter().map(|suite| suite.cases.len()).sum();
    let total = |result| suites.iter().map(|suite| suite.count(result)).sum::<usize>();
    let markup = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites
            name="iogauge"
            tests=(case_count)
            failures=(total(CaseResult::Failure))
            errors=(total(CaseResult::Error))
        {
            @for suite in &suites { "\n" (render_suite(suite)) }
        }
        "\n"
    };
    markup.into_string()
}

fn render_suite(suite: &TestSuite) -> Markup {
    html! {
        testsuite
            name=(printable(&suite.name))
            tests=(suite.cases.len())
            failures=(suite.count(CaseResult::Failure))
            errors=(suite.count(CaseResult::Error))
            skipped=(suite.count(CaseResult::Skipped))
            time=(format!("{:.3}", suite.time_s))
        {
            @for case in &suite.cases { "\n" (render_case(&suite.name, case)) }
        }
    }
}

fn render_case(suite_name: &str, case: &TestCase) -> Markup {
    let evidence = printable(&case.evidence);
    html! {
        testcase classname=(printable(suite_name)) name=(printable(&case.name)) {
            @match case.result {
                CaseResult::Passed => system-out { (evidence) },
                CaseResult::Failure => failure message=(evidence) { (evidence) },
                CaseResult::Error => error message=(evidence) { (evidence) },
                CaseResult::Skipped => skipped message=(evidence) {},
            }
        }
    }
}

fn diagnosis_suite(diagnosis: &Diagnosis, storage_result: CaseResult) -> TestSuite {
    let result = match diagnosis.verdict {
        DiagnosisVerdict::Storage => storage_result,
        DiagnosisVerdict::NotStorage => CaseResult::Passed,
        DiagnosisVerdict::Unknown => CaseResult::Skipped,
    };
    let evidence = diagnosis.summary.clone();
    let cases = vec![TestCase { name: "not-storage".to_owned(), result, evidence }];
    TestSuite { name: "diagnose".to_owned(), time_s: diagnosis.duration_s.unwrap_or(0.0), cases }
}

/// One suite for the result as a whole, and one for each run whose checks matter.
fn result_suites(outcome: &Outcome, failed_check_result: CaseResult) -> Vec<TestSuite> {
    let has_no_capacity = outcome.study.capacity().is_some_and(|capacity| capacity.iops.is_none());
    let fit = outcome.study.capacity().and_then(|capacity| capacity.verdict);
    let result = match outcome.status {
        Status::Complete if has_no_capacity => CaseResult::Failure,
        Status::Complete if outcome.is_undecided_verification() => CaseResult::Failure,
        Status::Complete if fit.is_some_and(|fit| fit != Fit::Yes) => failed_check_result,
        Status::Complete => CaseResult::Passed,
        Status::Failed | Status::Interrupted => CaseResult::Error,
    };
    let completion =
        TestCase { name: "completes".to_owned(), result, evidence: conclusion(outcome) };
    let mut suites =
        vec![TestSuite { name: "result".to_owned(), time_s: 0.0, cases: vec![completion] }];

    let mut run_counts_by_title: BTreeMap<String, usize> = BTreeMap::new();
    for run in outcome.decisive_runs() {
        let run_number = run_counts_by_title.entry(run.title()).or_default();
        *run_number += 1;
        let name = if *run_number > 1 {
            format!("{}, run {run_number}", run.title())
        } else {
            run.title()
        };
        let objectives = run.objectives.iter().map(|objective| objective_case(objective, run));
        let checks = run.checks.iter().map(|check| check_case(check, failed_check_result));
        suites.push(TestSuite {
            name,
            time_s: run.duration_s,
            cases: objectives.chain(checks).collect(),
        });
    }
    suites
}

fn objective_case(objective: &Objective, run: &Run) -> TestCase {
    TestCase {
        name: objective.slo.clone(),
        result: if objective.met { CaseResult::Passed } else { CaseResult::Failure },
        evidence: format!(
            "{}, with {}",
            JudgedObjective::new(run, objective).evidence_text(),
            run.test.describe_fully()
        ),
    }
}

fn check_case(check: &Check, failed_check_result: CaseResult) -> TestCase {
    let result = match check.status {
        Verdict::Pass => CaseResult::Passed,
        Verdict::Fail => failed_check_result,
        // These do not fail the command, but must not look like a pass either.
        Verdict::Warn | Verdict::Unknown => CaseResult::Skipped,
    };
    let evidence = format!("{}: {}", check.status.name(), check.message);
    TestCase { name: format!("check {}", check.id), result, evidence }
}

/// One suite for the failed runs and for what was left out, if there are any, and one for each test.
fn comparison_suites(document: &Comparisons, undecided_result: CaseResult) -> Vec<TestSuite> {
    let failures = document.failures.iter().map(|failure| TestCase {
        name: format!("{} completes", failure.test),
        result: CaseResult::Error,
        evidence: failure_sentence(failure),
    });
    let left_out = document.left_out.iter().map(|name| TestCase {
        name: name.clone(),
        result: undecided_result,
        evidence: "it could not be compared".to_owned(),
    });
    let cases: Vec<TestCase> = failures.chain(left_out).collect();
    let mut suites = Vec::new();
    if !cases.is_empty() {
        suites.push(TestSuite { name: "comparison".to_owned(), time_s: 0.0, cases });
    }
    suites.extend(document.comparisons.iter().map(|it| comparison_suite(it, undecided_result)));
    suites
}

fn comparison_suite(comparison: &Comparison, undecided_result: CaseResult) -> TestSuite {
    let metric_case = |metric: &MetricChange| TestCase {
        name: metric.name.clone(),
        result: match metric.change.verdict {
            Judgement::Worse => CaseResult::Failure,
            Judgement::Undecided | Judgement::Changed => undecided_result,
            Judgement::Better | Judgement::Equivalent => CaseResult::Passed,
        },
        evidence: format!(
            "{}: from {} to {}, {} [{}], with {}",
            metric.change.verdict.name(),
            value_text(metric, metric.before),
            value_text(metric, metric.after),
            signed_pct(metric.change.change_pct),
            change_interval_text(&metric.change),
            comparison.load
        ),
    };
    let cases = comparison.metrics.iter().map(metric_case).collect();
    TestSuite { name: title(comparison), time_s: 0.0, cases }
}
