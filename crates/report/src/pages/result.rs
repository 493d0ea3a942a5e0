//! The page of a result. Its kind of study gives the answer, and all kinds share what qualifies it.

use iogauge_core::judge::{CheckId, Outcome, Run, Study};
use iogauge_core::schema::v1::result::{Integrity, JournalState, Status, Verdict};
use iogauge_core::units::grouped;

use super::conclusion::conclusion;
use super::objectives::{self, ObjectivesVerdict, worst_objectives};
use super::{
    bucket, capacity, checks, events, figures, method, pods, quick, quick_bucket, run_figures,
    sweep, table_answer, verification, watch, xray,
};
use crate::charts::answer_of_runs;
use crate::formatting::{utc_time, with_short_words};
use crate::names::{run_title, short_name};
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Tone};

const MAX_TARGETS_IN_SUBTITLE: usize = 2;
/// A longer error is shortened in the answer or left out of it, and given among the warnings.
const MAX_ERROR_CHARS: usize = 110;

pub fn page(outcome: &Outcome, detail: DetailLevel) -> Page {
    if matches!(outcome.study, Study::ClusterEvents) && !outcome.cluster_groups.is_empty() {
        return events::cluster_page(outcome, detail);
    }
    let mut page = match outcome.study.watch().filter(|_| outcome.tables.is_empty()) {
        Some(watched) => watch::page(outcome, watched, detail),
        None => page_of_runs(outcome, detail),
    };
    page.set_title(&title(outcome), &subtitle(outcome));
    page.set_full_conclusion(&conclusion(outcome));
    page.command_that_unfolds = "`iogauge report --verbose`";
    write_details(&mut page, outcome);
    page
}

/// The sections that any kind of result may have.
fn write_details(page: &mut Page, outcome: &Outcome) {
    events::write(page, outcome);
    verification::write_damage(page, &outcome.runs);
    bucket::write_first_bytes(page, outcome);
    method::write(page, outcome);
    pods::write(page, &outcome.environment.pods);
}

fn page_of_runs(outcome: &Outcome, detail: DetailLevel) -> Page {
    let runs: Vec<&Run> = outcome.decisive_runs().collect();
    let measured_runs: Vec<&Run> =
        runs.iter().copied().filter(|run| run.duration_s > 0.0).collect();
    let mut page = page_of_study(outcome, &measured_runs, detail);
    if outcome.tables.is_empty() && outcome.study.xray().is_none() {
        method::write_loads(page.evidence(FIGURES_TITLE), outcome);
    }
    objectives::write(&mut page, &worst_objectives(&runs), runs.len());
    checks::write(&mut page, &runs, outcome);
    checks::qualify_answer(&mut page.answer, &measured_runs, outcome);
    write_ending(&mut page, outcome);
    page
}

fn page_of_study(outcome: &Outcome, measured_runs: &[&Run], detail: DetailLevel) -> Page {
    if measured_runs.is_empty() && outcome.tables.is_empty() {
        return page_without_measurements(outcome, detail);
    }
    let mut page = match &outcome.study {
        Study::Xray(result) => xray::page(result, detail),
        Study::Capacity(capacity) => capacity::page(outcome, capacity, detail),
        _ if !outcome.tables.is_empty() => table_answer::page(outcome, detail),
        _ => page_of_plain_runs(outcome, measured_runs, detail),
    };
    sweep::write_tables(&mut page, &outcome.tables);
    page
}

/// Several verifications are shown by the one that fared worst.
fn page_without_measurements(outcome: &Outcome, detail: DetailLevel) -> Page {
    let verified = outcome.runs.iter().filter_map(|run| Some((run, run.integrity.as_ref()?)));
    match verified.max_by_key(|(run, _)| (run.worst_check(), run.status)) {
        Some((run, integrity)) => verification::page(outcome, run, integrity, detail),
        None => Page::new(detail, Answer::new(Tone::Warning, "Nothing was measured")),
    }
}

fn page_of_plain_runs(outcome: &Outcome, runs: &[&Run], detail: DetailLevel) -> Page {
    let verdict = ObjectivesVerdict::of(runs);
    let is_quick = matches!(outcome.study, Study::Quick) && verdict.is_none();
    let quick_page = if !is_quick {
        None
    } else if quick_bucket::is_on_bucket(&outcome.runs) {
        quick_bucket::page(outcome, runs, detail)
    } else {
        quick::page(outcome, runs, detail)
    };
    let mut page = quick_page.unwrap_or_else(|| {
        let answer =
            verdict.as_ref().map_or_else(|| run_figures::answer(runs), |it| it.answer(runs));
        let objectives = worst_objectives(runs);
        let mut page = Page::new(detail, answer);
        let of_objectives = objectives::figures(&objectives);
        let mut others = run_figures::figures(runs, &objectives);
        others.retain(|other| of_objectives.iter().all(|figure| figure.label != other.label));
        page.add_figures(of_objectives);
        write_intact_data(&mut page, runs);
        page.add_figures(events::pause_figure(runs));
        page.add_figures(others);
        page.set_chart(answer_of_runs::chart(outcome, runs, &objectives));
        quick::write_details(&mut page, outcome);
        match &verdict {
            Some(verdict) => verdict.write_advice(&mut page, runs),
            None => page.next_step(step_without_objective(outcome)),
        }
        page
    });
    if !page.has_evidence(FIGURES_TITLE) {
        figures::write(page.evidence(FIGURES_TITLE), &outcome.runs);
    }
    page
}

/// Whoever asked for data to be verified signs on that too.
fn write_intact_data(page: &mut Page, runs: &[&Run]) {
    let verified = || runs.iter().filter_map(|run| Some((run, run.integrity.as_ref()?)));
    let has_passed =
        |run: &Run| run.check(CheckId::Integrity).is_some_and(|it| it.status == Verdict::Pass);
    let checked_blocks: u64 = verified().map(|(_, integrity)| integrity.blocks_checked).sum();
    if verified().any(|(_, integrity)| integrity.unwritten_blocks > 0) {
        let doubt = "the blocks that the writing run left out could not be checked";
        page.answer.add_doubt(Tone::Warning, doubt);
        return;
    }
    let holds_pattern = |it: &Integrity| it.pattern_only && it.read_back && it.damaged_blocks == 0;
    if checked_blocks == 0 || !verified().all(|(run, it)| has_passed(run) || holds_pattern(it)) {
        return;
    }
    if matches!(page.answer.tone(), Tone::Good | Tone::Plain) {
        page.answer.add_to_claim(if verified().all(|(run, _)| has_passed(run)) {
            ", and the data is intact"
        } else {
            ", and every block that was checked holds its pattern"
        });
    }
    let remark = format!("of {} checked", grouped(checked_blocks));
    let is_bucket = runs.iter().all(|run| run.ops.requests.is_some());
    let label = if is_bucket { "Damaged objects" } else { "Damaged blocks" };
    page.add_figure(Figure::new(label, "0").with_remark(&remark));
}

fn step_without_objective(outcome: &Outcome) -> &'static str {
    if outcome.study.imported_from().is_some() {
        "To set another result against this one, use `iogauge compare`."
    } else {
        "To get a yes or a no, state what the application needs, as in `--slo \"p99<5ms\"`."
    }
}

/// Damaged data, a failure or an interruption takes the place of any other answer.
fn write_ending(page: &mut Page, outcome: &Outcome) {
    let first_run_error = outcome.runs.iter().find_map(|run| run.error.as_ref());
    let error = outcome.error.as_ref().or(first_run_error);
    let mut integrities = outcome.runs.iter().filter_map(|run| run.integrity.as_ref());
    if let Some(answer) = integrities.find_map(verification::harm_answer) {
        page.answer = answer;
        page.keep_only_urgent_steps();
        // The failed check describes the damage. Only an error outside the runs is news.
        write_error(page, outcome.error.as_ref());
        return;
    }
    let partial = |state: &str| {
        Answer::new(Tone::Warning, &format!("The test {state}, so this result is partial"))
    };
    match outcome.status {
        Status::Complete => {}
        Status::Interrupted if outcome.journal_state == Some(JournalState::Running) => {
            page.answer = partial("is still running");
            page.urgent_step("Report it again when it has ended.");
        }
        Status::Interrupted => {
            page.answer = partial("was interrupted");
            write_error(page, error);
            page.urgent_step(match outcome.study.sweep() {
                Some(_) => "To continue the sweep, give the same command again with `--resume`.",
                None => "Run the test to its end before you rely on these figures.",
            });
        }
        Status::Failed if outcome.error.is_none() && !outcome.tables.is_empty() => {
            page.answer.add_problem(Tone::Bad, "some combinations failed");
        }
        Status::Failed => {
            let fits = |error: &String| error.chars().count() <= MAX_ERROR_CHARS;
            let short_error =
                error.map(|it| if fits(it) { it.clone() } else { with_short_words(it) });
            let cause = short_error.filter(fits).map(|error| format!(": {error}"));
            let claim = format!("The test failed{}", cause.unwrap_or_default());
            page.answer = Answer::from_sentence(Tone::Bad, &claim);
            write_error(page, error.filter(|error| !fits(error)));
            page.keep_only_urgent_steps();
            page.next_step("Remove the cause of the failure, and run the test again.");
        }
    }
    if has_data_left_to_verify(outcome) {
        page.set_only_step(
            "If you cut the power, bring the storage back and run `iogauge verify` on the same \
             targets, with the same `--hosts` and `--results`. Do not start another run first, \
             because that replaces the data. If you did not, find the cause of the failure.",
        );
    }
}

/// A run that a power cut has ended, or that was killed to stand for one.
fn has_data_left_to_verify(outcome: &Outcome) -> bool {
    let is_abrupt =
        outcome.status == Status::Failed || outcome.journal_state == Some(JournalState::Killed);
    // A run whose host was lost has no check of its record, so only its test shows this.
    let mut streams = outcome.runs.iter().flat_map(|run| run.test.streams());
    is_abrupt
        && !matches!(outcome.study, Study::Verify | Study::Imported { .. })
        && streams.any(|stream| stream.content.verify)
}

fn write_error(page: &mut Page, error: Option<&String>) {
    if let Some(error) = error {
        page.alert(Tone::Bad, "ERROR", error);
    }
}

fn title(outcome: &Outcome) -> String {
    let kind = match outcome.study {
        Study::Xray(_) => "Storage x-ray",
        Study::Capacity(_) => "Storage capacity",
        Study::Watch(_) => "Storage watch",
        Study::Verify => "Data verification",
        _ if outcome.tables.is_empty() => "Storage test",
        _ => "Storage experiment",
    };
    let only_test = match &figures::group_by_test(&outcome.runs)[..] {
        [runs] if matches!(outcome.study, Study::Runs | Study::Imported { .. }) => {
            Some(run_title(runs[0]))
        }
        _ => None,
    };
    match outcome.label.clone().or(only_test) {
        Some(name) => format!("{kind}: {}", short_name(&name)),
        None => kind.to_owned(),
    }
}

fn subtitle(outcome: &Outcome) -> String {
    let mut parts = Vec::from_iter(outcome.environment.hostname.clone());
    for target in outcome.environment.targets.iter().take(MAX_TARGETS_IN_SUBTITLE) {
        parts.push(format!("{} ({})", target.path, target.describe_storage()));
    }
    if !outcome.started_at.is_empty() {
        parts.push(format!("{} UTC", utc_time(&outcome.started_at)));
    }
    parts.extend(outcome.study.imported_from().map(|tool| format!("measured by {tool}")));
    parts.join(" · ")
}
