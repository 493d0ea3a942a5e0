//! The full conclusion of a comparison: the verdict, and whether speed or capacity was hit.

use iogauge_core::schema::v1::comparison::{
    Comparison, Comparisons, FailedRun, LogPairing, MetricChange, TagGroup, Verdicts,
};
use iogauge_core::schema::v1::result::Judgement;
use iogauge_core::text::{counted, listed};
use iogauge_core::units::show_number;

use super::open_figures::runs_needed_sentence;
use super::{title, tone_of, value_text};
use crate::formatting::{optional_text, signed_pct};
use crate::names::first_names;
use crate::names::metric_phrase;
use crate::page::Section;
use crate::verdict_grid::{LARGE_CHANGE_PCT, largest_change, size_of_change};

const MAX_NAMES_IN_CONCLUSION: usize = 3;
const MAX_GROUPS_IN_ITEM: usize = 9;

pub fn text(document: &Comparisons) -> String {
    if let Some(failure) = document.failures.first() {
        let figures = optional_text(describe_change(document, Judgement::Worse), |change| {
            format!(" In the runs that completed, {change}.")
        });
        return format!("{}{figures}", failure_sentence(failure));
    }
    let mut sentences = vec![verdict_sentences(document)];
    sentences.extend(large_undecided_sentence(document));
    let has_change = matches!(document.verdicts.verdict, Judgement::Worse | Judgement::Better);
    if has_change && document.pairing == Some(LogPairing::TimeOfDay) {
        sentences
            .push("The days may also have differed in load; --per allows for that.".to_owned());
    }
    sentences.extend(load_difference_sentence(document));
    sentences.extend(left_out_sentence(document));
    sentences.join(" ")
}

/// A large difference is worth a look even if the runs were too noisy to prove it.
pub fn largest_undecided(document: &Comparisons) -> Option<&MetricChange> {
    if document.has(Judgement::Worse) || document.metrics().count() < 2 {
        return None;
    }
    let size = |metric: &&MetricChange| size_of_change(metric.change.change_pct);
    document
        .metrics()
        .filter(|metric| metric.change.verdict == Judgement::Undecided && !metric.few_samples)
        .max_by(|a, b| size(a).total_cmp(&size(b)))
        .filter(|metric| size(metric) >= size_of_change(LARGE_CHANGE_PCT))
}

pub fn large_undecided_sentence(document: &Comparisons) -> Option<String> {
    let change = describe_metric(document, largest_undecided(document)?)?;
    Some(format!("It is undecided whether this is noise: {change}."))
}

pub fn left_out_sentence(document: &Comparisons) -> Option<String> {
    let left_out = &document.left_out;
    let mut names = left_out[..left_out.len().min(MAX_NAMES_IN_CONCLUSION)].to_vec();
    if left_out.len() > names.len() {
        names.push(format!("{} more", left_out.len() - names.len()));
    }
    (!names.is_empty())
        .then(|| format!("This does not cover {}, which could not be compared.", listed(&names)))
}

pub fn load_difference_sentence(document: &Comparisons) -> Option<String> {
    let load = document.per.as_ref().filter(|load| load.differs)?;
    Some(format!(
        "The sides had different loads: {} was {} before and {} after.",
        load.name,
        show_number(load.before),
        show_number(load.after)
    ))
}

pub fn failure_sentence(failure: &FailedRun) -> String {
    let FailedRun { side, test, .. } = failure;
    let error = optional_text(failure.error.as_ref(), |error| format!(": {error}"));
    if failure.is_corrupt {
        format!("Corrupt data was found on the {side} side, in {test}{error}.")
    } else {
        format!("After is worse: a run of {test} failed, and none did before{error}.")
    }
}

fn verdict_sentences(document: &Comparisons) -> String {
    if let Some(change) = describe_change(document, Judgement::Worse) {
        let scope = scope(document, Judgement::Worse);
        return format!("After is worse{scope}: {change}.{}", what_got_worse(document));
    }
    if let Some(change) = describe_change(document, Judgement::Changed) {
        let gain = optional_text(describe_change(document, Judgement::Better), |change| {
            format!(" For the better, {change}.")
        });
        return format!(
            "After is different: {change}, and iogauge cannot tell whether that is good or bad.{gain}"
        );
    }
    if let Some(change) = describe_change(document, Judgement::Better) {
        let scope = scope(document, Judgement::Better);
        return format!("After is better{scope}: {change}, and nothing was shown to be worse.");
    }
    let NoChange { claim, remedy, .. } = NoChange::of(document);
    format!("{claim}. {remedy}").trim_end().to_owned()
}

/// For example, ` in 2 of 9 groups`.
pub fn scope(document: &Comparisons, verdict: Judgement) -> String {
    let count = document.groups.iter().filter(|group| group.verdicts.verdict == verdict).count();
    match document.groups.len() {
        0 | 1 => String::new(),
        group_count => format!(" in {count} of {group_count} groups"),
    }
}

/// The verdict when no change was shown.
pub struct NoChange {
    /// One clause without a full stop.
    pub claim: String,
    /// A sentence on what would decide it. It is empty if the sides are equivalent.
    pub remedy: String,
    /// Whether the claim is only that there are too few runs, or runs that vary too much.
    pub is_about_runs: bool,
}

impl NoChange {
    pub fn of(document: &Comparisons) -> NoChange {
        const OTHER_REASON: &str = "unless a note below gives another reason";
        let count_of = |verdict: Judgement| {
            document.metrics().filter(|metric| metric.change.verdict == verdict).count()
        };
        let equivalent_count = count_of(Judgement::Equivalent);
        let undecided_count = count_of(Judgement::Undecided);
        let has_single_run = document.comparisons.iter().any(|comparison| {
            let (before_count, after_count) = comparison.runs;
            before_count.min(after_count) < 2 && comparison.curves.is_empty()
        });
        let margin_pct = document.margin_pct;
        let is_sequential = document.comparisons.iter().any(|it| it.interleaved != Some(true));
        let more_evidence = match (document.of_logs, is_sequential) {
            (true, _) => "Longer logs",
            (false, true) => "Measuring the sides in turns",
            (false, false) => "More runs",
        };
        let narrowing = if document.notes.is_empty() {
            let runs_needed = optional_text(runs_needed_sentence(document), |it| format!(" {it}"));
            format!("{more_evidence} would narrow the intervals.{runs_needed}")
        } else {
            format!("{more_evidence} would narrow the intervals, {OTHER_REASON}.")
        };

        let (claim, remedy) = if document.verdicts.verdict == Judgement::Equivalent {
            let claim = "Before and after are equivalent: every figure is within";
            (format!("{claim} {margin_pct}%"), String::new())
        } else if equivalent_count > 0 && undecided_count == 0 {
            (
                format!("Undecided: the figures that were compared are within {margin_pct}%"),
                "Measure what could not be compared on both sides.".to_owned(),
            )
        } else if document.pairing == Some(LogPairing::NoCommonHours) {
            (
                "Undecided: the logs have no hours in common".to_owned(),
                "The time of day alone could explain any difference, so record the same hours on \
                 both sides."
                    .to_owned(),
            )
        } else if document.remedy.is_some() && equivalent_count == 0 {
            ("Undecided: these runs cannot settle it".to_owned(), String::new())
        } else if has_single_run && !document.of_logs {
            (
                "Undecided: one run cannot tell a change from noise".to_owned(),
                "Repeat each side, for example with `--repeat 8`.".to_owned(),
            )
        } else if let [comparison] = &document.comparisons[..]
            && let [metric] = &comparison.metrics[..]
            && metric.name == MetricChange::CAPACITY
        {
            (
                "Undecided: these searches neither show a change in capacity nor rule one out"
                    .to_owned(),
                format!(
                    "A longer `--budget`, or three searches of each side in turns, would narrow the \
                     interval, {OTHER_REASON}."
                ),
            )
        } else if equivalent_count == 0 {
            ("Undecided: no change was shown, and none was ruled out".to_owned(), narrowing)
        } else {
            let figure_count = equivalent_count + undecided_count;
            let verb = if equivalent_count == 1 { "is" } else { "are" };
            let claim = format!(
                "Undecided: {equivalent_count} of {figure_count} figures {verb} within \
                 {margin_pct}%, but a change in {} is not ruled out",
                undecided_names(document)
            );
            (claim, narrowing)
        };
        let is_about_runs = !document.of_logs
            && document.remedy.is_none()
            && (has_single_run || equivalent_count == 0);
        NoChange { claim, remedy: document.remedy.clone().unwrap_or(remedy), is_about_runs }
    }
}

/// Names the undecided figures if they are few and of one comparison.
fn undecided_names(document: &Comparisons) -> String {
    let undecided = document.metrics().filter(|it| it.change.verdict == Judgement::Undecided);
    let names = Vec::from_iter(undecided.map(|metric| metric_phrase(&metric.name)));
    match names.len() {
        1 | 2 if document.comparisons.len() == 1 && !document.of_logs => names.join(" or "),
        1 => "the other".to_owned(),
        _ => "the others".to_owned(),
    }
}

/// The largest change with this verdict.
pub fn leading_change(
    document: &Comparisons,
    verdict: Judgement,
) -> Option<(&Comparison, &MetricChange)> {
    // Each comparison lists its most telling metric first.
    let first_metrics = document.comparisons.iter().filter_map(|comparison| {
        comparison.metrics.iter().find(|metric| metric.change.verdict == verdict)
    });
    let metric = largest_change(first_metrics)?;
    Some((comparison_of(document, metric)?, metric))
}

fn comparison_of<'a>(document: &'a Comparisons, metric: &MetricChange) -> Option<&'a Comparison> {
    let mut comparisons = document.comparisons.iter();
    comparisons.find(|comparison| comparison.metrics.iter().any(|it| std::ptr::eq(it, metric)))
}

/// The largest change with this verdict, such as `mean latency changed by +12.0% in oltp`.
fn describe_change(document: &Comparisons, verdict: Judgement) -> Option<String> {
    describe_metric(document, leading_change(document, verdict)?.1)
}

fn describe_metric(document: &Comparisons, metric: &MetricChange) -> Option<String> {
    let title = title(comparison_of(document, metric)?);
    let subject = if document.of_logs {
        format!("the {} of {title}", metric.name.replace('_', " "))
    } else {
        metric_phrase(&metric.name)
    };
    let change = match metric.before {
        0.0 => "rose".to_owned(),
        _ => format!("changed by {}", signed_pct(metric.change.change_pct)),
    };
    let place = match &document.per {
        Some(load) => format!(" at equal {}", load.name),
        None if !document.of_logs && document.comparisons.len() > 1 => format!(" in {title}"),
        None => String::new(),
    };
    let before = value_text(metric, metric.before);
    let after = value_text(metric, metric.after);
    Some(format!("{subject} {change}{place}, from {before} to {after}"))
}

/// What the verdict on capacity rests on.
fn capacity_measure(document: &Comparisons) -> &'static str {
    let has_search = document.metrics().any(|metric| metric.name == MetricChange::CAPACITY);
    let has_runs = document.comparisons.iter().any(|comparison| comparison.curves.is_empty());
    match (has_search, has_runs) {
        _ if document.of_logs => "CPU use",
        (true, true) => "the highest load that meets the objectives, or CPU time per operation",
        (true, false) => "the highest load that meets the objectives",
        (false, _) => "CPU time per operation",
    }
}

/// Latency decides how fast each request is, and capacity how much a machine can carry.
pub fn what_got_worse(document: &Comparisons) -> String {
    let Verdicts { speed_verdict, capacity_verdict, .. } = document.verdicts;
    let measure = capacity_measure(document);
    let state = |verdict: Option<Judgement>| match verdict {
        Some(Judgement::Equivalent) => "is equivalent",
        Some(_) => "was not shown to be worse",
        None => "was not compared",
    };
    match [speed_verdict, capacity_verdict].map(|verdict| verdict == Some(Judgement::Worse)) {
        [true, true] => format!(" Both speed (latency) and capacity ({measure}) got worse."),
        [true, false] => {
            format!(" Speed (latency) got worse. Capacity ({measure}) {}.", state(capacity_verdict))
        }
        [false, true] => {
            format!(" Capacity ({measure}) got worse. Speed (latency) {}.", state(speed_verdict))
        }
        [false, false] => String::new(),
    }
}

/// One line each for speed and capacity, which names the groups that changed.
pub fn write_aspects(section: &mut Section, document: &Comparisons) {
    write_aspect(section, document, "Speed", |verdicts| verdicts.speed_verdict);
    write_aspect(section, document, "Capacity", |verdicts| verdicts.capacity_verdict);
}

fn write_aspect(
    section: &mut Section,
    document: &Comparisons,
    label: &str,
    verdict_of: fn(Verdicts) -> Option<Judgement>,
) {
    let Some(overall_verdict) = verdict_of(document.verdicts) else { return };
    let mut parts = Vec::new();
    for verdict in Judgement::BY_WEIGHT {
        let groups = document.groups.iter().filter(|it| verdict_of(it.verdicts) == Some(verdict));
        let names: Vec<String> = groups.map(|group| group_name(document, group)).collect();
        let places = match verdict {
            _ if names.is_empty() => continue,
            Judgement::Worse | Judgement::Better => first_names(&names, MAX_GROUPS_IN_ITEM),
            _ => counted(names.len() as u64, "group"),
        };
        parts.push(format!("{} in {places}", verdict.name()));
    }
    section.item(tone_of(overall_verdict), label, &parts.join("; "));
}

/// Such as `system=a users=20`.
fn group_name(document: &Comparisons, group: &TagGroup) -> String {
    let tags = document.by.iter().filter_map(|key| Some(format!("{key}={}", group.tags.get(key)?)));
    let name = Vec::from_iter(tags).join(" ");
    if name.is_empty() { "the runs without these tags".to_owned() } else { name }
}
