//! The top of the page of a comparison: the verdict, the large figures and the next step.

use iogauge_core::schema::v1::comparison::{Comparisons, LogPairing, MetricChange};
use iogauge_core::schema::v1::result::Judgement;
use iogauge_core::text::counted;

use super::conclusion::{NoChange, largest_undecided, leading_change, scope};
use super::open_figures::worst_case_step;
use super::{change_name, telling_changes, value_text};
use crate::formatting::{Estimate, Quantity, signed_pct};
use crate::names::{metric_phrase, short_name, spoken_name};
use crate::page::{Answer, Figure, Page, Tone};

pub fn tone_of(verdict: Judgement) -> Tone {
    match verdict {
        Judgement::Worse => Tone::Bad,
        Judgement::Changed | Judgement::Undecided => Tone::Warning,
        Judgement::Better | Judgement::Equivalent => Tone::Good,
    }
}

/// Among several figures, those that did not change should not catch the eye.
pub fn remark_tone(verdict: Judgement) -> Tone {
    if verdict == Judgement::Equivalent { Tone::Plain } else { tone_of(verdict) }
}

pub fn answer(document: &Comparisons) -> Answer {
    if let Some(failure) = document.failures.first() {
        let claim = if failure.is_corrupt {
            format!("Corrupt data was found on the {} side", failure.side)
        } else {
            format!("After is worse: a run of {} failed", short_name(&failure.test))
        };
        return Answer::new(Tone::Bad, &claim);
    }
    let mut answer = verdict_answer(document);
    let verdict = document.verdicts.verdict;
    if let Some(check_id) = document.failed_checks.first()
        && verdict != Judgement::Undecided
    {
        answer.add_doubt(Tone::Warning, &format!("the check {check_id} failed in some runs"));
    }
    let has_undecided_figure = document.has(Judgement::Undecided);
    let is_in_doubt_anyway = verdict == Judgement::Undecided && has_undecided_figure;
    if !document.left_out.is_empty() && verdict != Judgement::Worse && !is_in_doubt_anyway {
        answer.add_doubt(Tone::Warning, "not everything could be compared");
    }
    if verdict == Judgement::Better && largest_undecided(document).is_some() {
        answer.add_doubt(Tone::Warning, "a large change in another figure is undecided");
    }
    if matches!(verdict, Judgement::Worse | Judgement::Better)
        && document.pairing == Some(LogPairing::TimeOfDay)
    {
        answer.add_doubt(Tone::Plain, "the days may have differed in load");
    }
    let is_undecided = |metric: &&MetricChange| metric.change.verdict == Judgement::Undecided;
    let undecided_count = document.metrics().filter(is_undecided).count() as u64;
    if verdict == Judgement::Better && undecided_count > 0 {
        let figures = counted(undecided_count, "other figure");
        answer.add_doubt(Tone::Plain, &format!("a loss in {figures} is not ruled out"));
    }
    answer
}

fn verdict_answer(document: &Comparisons) -> Answer {
    let words = [
        (Judgement::Worse, "worse"),
        (Judgement::Changed, "different"),
        (Judgement::Better, "better"),
    ];
    for (verdict, word) in words {
        let Some((comparison, metric)) = leading_change(document, verdict) else { continue };
        let subject = if document.of_logs {
            // A Windows counter is called `Object(Instance)\Name`.
            let counter = comparison.name.rsplit('\\').next().unwrap_or_default();
            format!("the {} of {}", metric.name.replace('_', " "), short_name(counter))
        } else {
            metric_phrase(&metric.name)
        };
        let has_other_tests = document.comparisons.iter().any(|it| it.name != comparison.name);
        let place = match &document.per {
            Some(_) => " at equal load".to_owned(),
            None if has_other_tests && !document.of_logs && document.groups.is_empty() => {
                format!(" in {}", short_name(&spoken_name(&comparison.name)))
            }
            None => String::new(),
        };
        let scope = scope(document, verdict);
        let claim = format!("After is {word}{scope}: {subject} {}{place}", movement(metric));
        return Answer::new(tone_of(verdict), &claim);
    }
    let NoChange { mut claim, is_about_runs, .. } = NoChange::of(document);
    if let Some(metric) = largest_undecided(document).filter(|_| is_about_runs) {
        claim += &format!(", though {} {}", metric_phrase(&metric.name), movement(metric));
    }
    Answer::new(tone_of(document.verdicts.verdict), &claim)
}

/// For example, `rose by 41%`.
fn movement(metric: &MetricChange) -> String {
    const MAX_PCT_AS_SHARE: f64 = 200.0;
    let pct = metric.change.change_pct;
    match pct {
        _ if metric.before == 0.0 => "rose".to_owned(),
        MAX_PCT_AS_SHARE.. => {
            format!("rose {}-fold", Estimate::rough_text(Quantity::Iops, 1.0 + pct / 100.0))
        }
        10.0.. => format!("rose by {pct:.0}%"),
        0.0.. => format!("rose by {pct:.1}%"),
        -99.0..-10.0 => format!("fell by {:.0}%", -pct),
        _ => format!("fell by {:.1}%", -pct),
    }
}

pub fn write_figures(page: &mut Page, document: &Comparisons) {
    for (comparison, metric) in telling_changes(document) {
        let verdict = metric.change.verdict;
        let [before, after] = [metric.before, metric.after].map(|value| value_text(metric, value));
        let label = short_name(&change_name(document, comparison, metric));
        let figure = Figure::new(&label, &signed_pct(metric.change.change_pct));
        let remark = format!("{}: {before} to {after}", verdict.name());
        page.add_figure(figure.with_remark(&remark).with_tone(remark_tone(verdict)));
    }
}

pub fn write_next_steps(page: &mut Page, document: &Comparisons) {
    if !document.failures.is_empty() {
        page.next_step("Find the cause of the failure before you judge any figure.");
        return;
    }
    match document.verdicts.verdict {
        Judgement::Worse if document.differences.is_empty() => {
            page.next_step("Hold the change back, or plan for this loss.");
        }
        Judgement::Worse => page.next_step(
            "Hold the change back, unless something else that differed between the sides explains \
             the loss.",
        ),
        Judgement::Changed => page.next_step(
            "Say which direction is good, with `--higher-is-better` or `--lower-is-better`.",
        ),
        Judgement::Undecided => {
            if let Some(step) = worst_case_step(document) {
                page.next_step(&step);
            }
            page.next_step(&NoChange::of(document).remedy);
        }
        Judgement::Better | Judgement::Equivalent => page.next_step(
            "Make sure that the compared load is like your real one, because the verdict holds only \
             for that load.",
        ),
    }
    if document.pairing == Some(LogPairing::TimeOfDay) && document.has(Judgement::Worse) {
        page.next_step("To allow for a difference in load, name a counter of work with `--per`.");
    }
}
