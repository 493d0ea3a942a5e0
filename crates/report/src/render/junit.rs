//! JUnit XML: what decides the exit code, as test cases for a CI system.

use iogauge_core::result::{Comparisons, Judgement, Outcome, Run, Status, Verdict};
use iogauge_core::text::printable;
use maud::{PreEscaped, html};

use crate::Subject;
use crate::pages::{comparison, conclusion, result};

#[derive(Debug, Clone, Copy, PartialEq)]
enum End {
    Passed,
    Failed,
    Broke,
    Skipped,
}

#[derive(Debug)]
struct Suite {
    name: String,
    time_s: f64,
    /// A name, its end and the evidence.
    cases: Vec<(String, End, String)>,
}

pub fn of(subject: Subject<'_>, strict: bool) -> String {
    let suites = match subject {
        Subject::Result(outcome) => of_result(outcome, strict),
        Subject::Comparison(document) => of_comparison(document, strict),
        Subject::History(_) | Subject::Plan(_) | Subject::Cost(_) => Vec::new(),
    };
    let count = |suites: &[Suite], end: Option<End>| {
        suites
            .iter()
            .flat_map(|suite| &suite.cases)
            .filter(|case| end.is_none_or(|end| case.1 == end))
            .count()
    };
    let markup = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="iogauge" tests=(count(&suites, None)) failures=(count(&suites, Some(End::Failed))) errors=(count(&suites, Some(End::Broke))) {
            @for suite in &suites {
                @let own = |end| count(std::slice::from_ref(suite), end);
                "\n"
                testsuite name=(printable(&suite.name)) tests=(own(None)) failures=(own(Some(End::Failed))) errors=(own(Some(End::Broke))) skipped=(own(Some(End::Skipped))) time=(format!("{:.3}", suite.time_s)) {
                    @for (name, end, evidence) in &suite.cases {
                        @let evidence = printable(evidence);
                        "\n"
                        testcase classname=(printable(&suite.name)) name=(printable(name)) {
                            @match end {
                                End::Passed => system-out { (evidence) },
                                End::Failed => failure message=(evidence) { (evidence) },
                                End::Broke => error message=(evidence) { (evidence) },
                                End::Skipped => skipped message=(evidence) {},
                            }
                        }
                    }
                }
            }
        }
        "\n"
    };
    markup.into_string()
}

fn of_result(outcome: &Outcome, strict: bool) -> Vec<Suite> {
    let has_no_answer = outcome.capacity.as_ref().is_some_and(|found| found.iops.is_none());
    let end = match outcome.status {
        Status::Complete if has_no_answer => End::Failed,
        Status::Complete => End::Passed,
        _ => End::Broke,
    };
    let whole = Suite {
        name: "result".into(),
        time_s: 0.0,
        cases: vec![("completes".into(), end, conclusion::conclusion(outcome))],
    };
    let mut seen = std::collections::BTreeMap::new();
    let runs = outcome.decisive_runs().map(|run| {
        let number = seen.entry(run.title()).and_modify(|count| *count += 1).or_insert(1);
        let name = if *number > 1 { format!("{}, run {number}", run.title()) } else { run.title() };
        Suite { name, time_s: run.duration_s, cases: cases(run, strict) }
    });
    std::iter::once(whole).chain(runs).collect()
}

fn cases(run: &Run, strict: bool) -> Vec<(String, End, String)> {
    let objectives = run.objectives.iter().map(|objective| {
        let evidence =
            format!("{}, with {}", result::measured(objective), run.test.describe_fully());
        (objective.slo.clone(), if objective.met { End::Passed } else { End::Failed }, evidence)
    });
    let checks = run.checks.iter().map(|check| {
        let end = match check.status {
            Verdict::Pass => End::Passed,
            Verdict::Fail if strict => End::Failed,
            // Not a pass, and not what fails the command either.
            _ => End::Skipped,
        };
        (format!("check {}", check.id), end, format!("{}: {}", check.status.name(), check.message))
    });
    objectives.chain(checks).collect()
}

fn of_comparison(document: &Comparisons, strict: bool) -> Vec<Suite> {
    let suites = document.comparisons.iter().map(|pair| {
        let cases = pair.metrics.iter().map(|metric| {
            let end = match metric.change.verdict {
                Judgement::Worse => End::Failed,
                Judgement::Undecided if strict => End::Failed,
                Judgement::Undecided => End::Skipped,
                Judgement::Better | Judgement::Equivalent => End::Passed,
            };
            let [_, before, after, change, interval, verdict] = comparison::cells(metric);
            (
                metric.name.clone(),
                end,
                format!(
                    "{verdict}: from {before} to {after}, {change} [{interval}], with {}",
                    pair.load
                ),
            )
        });
        Suite { name: comparison::title(pair), time_s: 0.0, cases: cases.collect() }
    });
    suites.collect()
}
