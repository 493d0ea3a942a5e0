//! The full conclusion of a result: the answer, and all that limits how far it can be trusted.

use iogauge_core::judge::{CheckId, Outcome, Run, Study, capture_caveats};
use iogauge_core::schema::v1::result::{JournalState, Status, Verdict};
use iogauge_core::stats::mean;
use iogauge_core::text::{counted, listed};
use iogauge_core::units::{show_ns, show_number};

use super::checks::{WorstCheck, worst_checks};
use super::figures::{RepeatedIops, group_by_test};
use super::objectives::ObjectivesVerdict;
use super::{capacity, events, quick, sweep, xray};
use crate::formatting::optional_text;
use crate::names::run_title;
use crate::summary::run_summary;

/// The conclusion stays short. The rest of the page has all the tables and all the checks.
const MAX_CONCLUDED_TABLES: usize = 3;
const MAX_EXPLAINED_CHECKS: usize = 2;

pub fn conclusion(outcome: &Outcome) -> String {
    if let Some(watch) = outcome.study.watch() {
        return super::watch::conclusion(outcome, watch);
    }
    let measured_runs: Vec<&Run> =
        outcome.decisive_runs().filter(|run| run.duration_s > 0.0).collect();
    let mut sentences = Vec::from_iter(status_sentence(outcome));
    if measured_runs.is_empty() {
        sentences.extend(unmeasured_sentence(outcome));
        return sentences.join(" ");
    }

    // A failed check comes before the figures, because it may make them meaningless.
    let checks = CheckSentences::new(&measured_runs);
    sentences.extend(checks.about_failures());
    sentences.extend(events::suspension_sentence(&measured_runs));
    sentences.extend(events::stall_sentence(&measured_runs));
    if let Study::Capacity(capacity) = &outcome.study {
        sentences.push(capacity::conclusion(outcome, capacity));
    } else {
        sentences.extend(ObjectivesVerdict::of(&measured_runs).map(|verdict| verdict.sentence()));
        sentences.extend(answer_sentences(outcome, &measured_runs));
        if let [run] = measured_runs[..]
            && let Some(resource) = run.bottleneck
        {
            sentences.push(format!("The limit was {}.", resource.name()));
        }
    }
    sentences.extend(checks.about_the_rest());
    // No other warning may crowd out the limits of the capture behind a verdict.
    for caveat in measured_runs.iter().flat_map(|run| capture_caveats(&run.test)) {
        if !sentences.iter().any(|sentence| sentence.contains(&caveat)) {
            sentences.push(caveat);
        }
    }
    sentences.join(" ")
}

/// Says how the command ended, unless it ended normally.
fn status_sentence(outcome: &Outcome) -> Option<String> {
    let first_run_error = outcome.runs.iter().find_map(|run| run.error.as_ref());
    let cause =
        optional_text(outcome.error.as_ref().or(first_run_error), |error| format!(": {error}"));
    let is_corrupt = |run: &&Run| run.integrity.as_ref().is_some_and(|it| it.damaged_blocks > 0);
    if !outcome.tables.is_empty()
        && let Some(error) =
            outcome.runs.iter().filter(is_corrupt).find_map(|run| run.error.as_ref())
    {
        return Some(format!("The test failed: {error}."));
    }
    let sentence = match outcome.status {
        Status::Complete => return None,
        Status::Interrupted if outcome.journal_state == Some(JournalState::Running) => {
            format!("The test is still running, so this result is partial{cause}.")
        }
        Status::Interrupted if outcome.study.sweep().is_some() => format!(
            "The test was interrupted, so this result is partial{cause}. To continue the sweep, \
             give the same command again with --resume."
        ),
        Status::Interrupted => {
            format!("The test was interrupted, so this result is partial{cause}.")
        }
        Status::Failed if outcome.error.is_none() && !outcome.tables.is_empty() => {
            "Some combinations failed; the warnings give the reasons.".to_owned()
        }
        Status::Failed => format!("The test failed{cause}."),
    };
    Some(sentence)
}

/// For a result without measured time, which may still have checked some data.
fn unmeasured_sentence(outcome: &Outcome) -> Option<String> {
    if let Some(answer) = outcome.runs.first().and_then(Run::verification_answer) {
        return Some(answer);
    }
    let Some(integrity) = outcome.runs.first().and_then(|run| run.integrity.as_ref()) else {
        return Some("Nothing was measured.".to_owned());
    };
    let is_inconsistent =
        integrity.recovery.as_ref().is_some_and(|it| it.consistent == Some(false));
    if integrity.damaged_blocks > 0 || is_inconsistent {
        // The run has failed, and the sentence about its status describes the damage.
        None
    } else if integrity.read_back {
        Some(format!(
            "The data is intact: all {} checked are as they were written.",
            counted(integrity.blocks_checked, "block")
        ))
    } else {
        Some("Not all of the data was checked.".to_owned())
    }
}

/// For example, `the check steady` or `the checks steady and stalls`.
fn noun_and_names(noun: &str, names: &[&str]) -> String {
    let plural = if names.len() > 1 { "s" } else { "" };
    format!("the {noun}{plural} {}", listed(names))
}

fn answer_sentences(outcome: &Outcome, measured_runs: &[&Run]) -> Vec<String> {
    match &outcome.study {
        Study::Xray(result) => vec![xray::conclusion(&result.findings)],
        _ if !outcome.tables.is_empty() => {
            outcome.tables.iter().take(MAX_CONCLUDED_TABLES).map(sweep::conclusion).collect()
        }
        Study::Quick if super::quick_bucket::is_on_bucket(&outcome.runs) => {
            vec![super::quick_bucket::conclusion(measured_runs)]
        }
        Study::Quick => {
            vec![
                quick::conclusion(outcome, measured_runs)
                    .unwrap_or_else(|| figures_sentence(&outcome.runs)),
            ]
        }
        _ => vec![figures_sentence(&outcome.runs)],
    }
}

fn figures_sentence(all_runs: &[Run]) -> String {
    let tests = group_by_test(all_runs);
    let [runs] = &tests[..] else {
        return format!(
            "{} ran; the table has their figures.",
            counted(tests.len() as u64, "test")
        );
    };
    let first_run = runs[0];
    let load = first_run.test.describe();
    let Some(repeated) = RepeatedIops::of(runs) else {
        return format!("With {load}, the result was {}.", run_summary(first_run));
    };
    let unit = match first_run.test.load.operation_noun() {
        Some(noun) => format!("{noun}s a second"),
        None => "IOPS".to_owned(),
    };
    let mean_latencies: Vec<f64> =
        runs.iter().filter_map(|run| run.ops.main_stats_of_whole_load().latency_ns.mean).collect();
    format!(
        "Over {} runs of {load}, the result was {} {unit} ±{}%, mean {} {}.",
        runs.len(),
        show_number(repeated.mean_iops),
        show_number(repeated.half_width_pct),
        first_run.ops.main_latency_name(),
        show_ns(mean(&mean_latencies))
    )
}

/// What the conclusion says about the checks.
struct CheckSentences<'a> {
    /// The checks that have the worst verdict of all.
    worst: Vec<WorstCheck<'a>>,
    verdict: Verdict,
    run_count: u64,
}

impl<'a> CheckSentences<'a> {
    fn new(runs: &[&'a Run]) -> CheckSentences<'a> {
        let mut worst = worst_checks(runs);
        let verdict = worst.first().map_or(Verdict::Pass, |worst| worst.check.status);
        worst.retain(|worst| worst.check.status == verdict);
        CheckSentences { worst, verdict, run_count: runs.len() as u64 }
    }

    fn about_failures(&self) -> Vec<String> {
        if self.verdict != Verdict::Fail {
            return Vec::new();
        }
        let mut sentences = self.explanations();
        sentences
            .push(format!("Read why {} failed before you rely on these figures.", self.names()));
        sentences
    }

    fn about_the_rest(&self) -> Vec<String> {
        match self.verdict {
            Verdict::Fail => Vec::new(),
            Verdict::Warn => {
                let mut sentences =
                    vec![format!("No check failed, but {} gave a warning.", self.names())];
                sentences.extend(self.explanations());
                sentences
            }
            Verdict::Unknown if self.worst.len() <= MAX_EXPLAINED_CHECKS => self.explanations(),
            Verdict::Unknown => {
                vec![format!("No check failed, but {} had too little evidence.", self.names())]
            }
            Verdict::Pass => vec!["Every check passed.".to_owned()],
        }
    }

    fn names(&self) -> String {
        let mut ids: Vec<String> =
            self.worst.iter().map(|worst| format!("\"{}\"", worst.check.id)).collect();
        ids.sort_unstable();
        noun_and_names("check", &ids.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// One sentence for each of the first checks.
    fn explanations(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for WorstCheck { run, check, run_count } in &self.worst {
            // The conclusion has separate sentences for stalls, captures and suspensions.
            let is_already_told = (check.is(CheckId::Stalls) && !run.stalls.is_empty())
                || check.is(CheckId::Capture)
                || (check.is(CheckId::Suspended) && !run.suspensions.is_empty());
            if is_already_told {
                continue;
            }
            let Some(sentence) = check.conclusion() else { continue };
            // The sentence of a warning or a failure may hold the figures of one run.
            let is_true_of_all_runs = self.run_count == 1
                || (self.verdict == Verdict::Unknown && *run_count == self.run_count);
            if is_true_of_all_runs {
                sentences.push(sentence);
            } else {
                sentences.push(format!("In {}: {sentence}", run_title(run)));
            }
        }
        sentences.truncate(MAX_EXPLAINED_CHECKS);
        sentences
    }
}

#[cfg(test)]
mod tests {
    use iogauge_core::schema::v1::result::{Check, Sweep};

    use super::*;

    const SUMMARY: &str = "This volume cannot keep up.";

    fn outcome_with_check(status: Verdict, summary: Option<&str>) -> Outcome {
        let check = Check {
            id: CheckId::RateHeld.name().to_owned(),
            status,
            message: "The full message.".to_owned(),
            summary: summary.map(str::to_owned),
            ..Check::default()
        };
        let run = Run {
            status: Status::Complete,
            duration_s: 1.0,
            checks: vec![check],
            ..Run::default()
        };
        Outcome { status: Status::Complete, runs: vec![run], ..Outcome::default() }
    }

    #[test]
    fn a_failed_check_is_explained_before_the_figures() {
        let text = conclusion(&outcome_with_check(Verdict::Fail, Some(SUMMARY)));
        assert!(
            text.starts_with(&format!("{SUMMARY} Read why the check \"rate-held\" failed")),
            "{text}"
        );
    }

    #[test]
    fn a_check_that_did_not_pass_is_never_hidden_even_if_it_has_no_summary() {
        let passed = conclusion(&outcome_with_check(Verdict::Pass, None));
        assert!(passed.ends_with("Every check passed."), "{passed}");
        for verdict in [Verdict::Unknown, Verdict::Warn, Verdict::Fail] {
            let outcome = outcome_with_check(verdict, None);
            let text = conclusion(&outcome);
            assert!(text.contains(&outcome.runs[0].checks[0].conclusion().unwrap()), "{text}");
            assert!(!text.contains("Every check passed"), "{text}");
        }
    }

    #[test]
    fn an_interrupted_sweep_says_how_to_continue_unless_it_is_still_running() {
        let mut outcome = Outcome {
            status: Status::Interrupted,
            study: Study::Sweep(Sweep::default()),
            ..Outcome::default()
        };
        assert!(conclusion(&outcome).contains("--resume"));
        outcome.journal_state = Some(JournalState::Running);
        let text = conclusion(&outcome);
        assert!(text.contains("still running") && !text.contains("--resume"), "{text}");
    }
}
