//! The page of a comparison between "before" and "after".

mod answer;
mod conclusion;
mod open_figures;

use std::collections::BTreeSet;

use iogauge_core::schema::v1::comparison::{ComparedSide, Comparison, Comparisons, MetricChange};
use iogauge_core::schema::v1::result::{Judgement, title_with_labels};
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_number};

use iogauge_study::Metric;

pub use self::answer::{remark_tone, tone_of};
pub use self::conclusion::failure_sentence;
use super::few_samples::FewSamplesFootnote;
use crate::charts::comparison::answer_chart;
use crate::formatting::{
    FEW_SAMPLES_MARK, Quantity, change_interval_text, optional_text, signed_pct, utc_time,
    value_with_unit,
};
use crate::names::{capitalised, first_names, metric_label, metric_phrase, spoken_title};
use crate::page::{DetailLevel, FIGURES_TITLE, Page, Section, Tone};
use crate::verdict_grid::{
    group_cell_text, group_column_headings, group_grid, group_values, size_of_change,
};

const MAX_NAMED_TESTS: usize = 3;

pub fn title(comparison: &Comparison) -> String {
    title_with_labels(&comparison.name, &comparison.labels)
}

/// The value of a metric before or after, with its unit.
pub fn value_text(metric: &MetricChange, value: f64) -> String {
    let mark = if metric.few_samples { FEW_SAMPLES_MARK } else { "" };
    let text = match metric.unit {
        Some(unit) => value_with_unit(value, unit),
        None if metric.is_counter => show_number(value),
        None => Quantity::of_metric(&metric.name).show(value),
    };
    format!("{mark}{text}")
}

pub fn spoken_title_of(comparison: &Comparison) -> String {
    spoken_title(&comparison.name, &comparison.labels)
}

/// The metric, and the test if there are several.
pub fn change_name(
    document: &Comparisons,
    comparison: &Comparison,
    metric: &MetricChange,
) -> String {
    let has_one_test = document.comparisons.iter().all(|other| other.name == comparison.name);
    let metric_name = metric_label(&metric.name);
    if document.of_logs {
        format!("{}, {}", comparison.name, metric.name.replace('_', " "))
    } else if document.comparisons.len() == 1 {
        metric_name
    } else if has_one_test {
        format!("{metric_name} at{}", title_with_labels("", &comparison.labels))
    } else {
        format!("{}: {}", spoken_title_of(comparison), metric_phrase(&metric.name))
    }
}

/// The changes that tell most, with the worst first: all those of a single comparison, or else the
/// leading one of each.
pub fn telling_changes(document: &Comparisons) -> Vec<(&Comparison, &MetricChange)> {
    let weight = |metric: &MetricChange| {
        Judgement::BY_WEIGHT.iter().position(|verdict| *verdict == metric.change.verdict)
    };
    let mut changes = Vec::new();
    for comparison in &document.comparisons {
        let mut metrics: Vec<&MetricChange> = comparison.metrics.iter().collect();
        // A rate that was paced or capped says least.
        let is_held = |metric: &MetricChange| {
            let rates = [Metric::Iops.name(), Metric::Throughput.name()];
            comparison.ceiling.is_some() && rates.contains(&metric.name.as_str())
        };
        metrics.sort_by_key(|metric| (weight(metric), is_held(metric)));
        if document.comparisons.len() > 1 {
            metrics.truncate(1);
        } else if metrics.iter().any(|metric| metric.name == Metric::Iops.name()) {
            // The throughput only repeats the IOPS.
            metrics.retain(|metric| metric.name != Metric::Throughput.name());
        }
        changes.extend(metrics.into_iter().map(|metric| (comparison, metric)));
    }
    if document.comparisons.len() > 1 {
        let size = |metric: &MetricChange| size_of_change(metric.change.change_pct);
        changes
            .sort_by(|(_, a), (_, b)| weight(a).cmp(&weight(b)).then(size(b).total_cmp(&size(a))));
    }
    changes
}

pub fn page(document: &Comparisons, detail: DetailLevel) -> Page {
    let mut page = Page::new(detail, answer::answer(document));
    let mut subtitle = Vec::from_iter(document.sides.iter().map(describe_side));
    subtitle.push(format!("Changes within {}% count as equivalent", document.margin_pct));
    page.set_title("Before and after", &subtitle.join(" · "));
    page.set_full_conclusion(&conclusion::text(document));
    answer::write_figures(&mut page, document);
    page.set_chart(answer_chart(document));
    answer::write_next_steps(&mut page, document);
    write_warnings(&mut page, document);

    if !document.groups.is_empty() {
        let section = page.evidence("The verdict on each group");
        write_groups(section, document);
        section.blank_line();
        conclusion::write_aspects(section, document);
    }
    for comparison in &document.comparisons {
        write_comparison(page.evidence(FIGURES_TITLE), comparison, document.of_logs);
    }
    for difference in &document.differences {
        page.evidence("What else differed").fact("Differs", difference);
    }
    page
}

/// For example, `After: patched, on db1, from 2026-03-10 10:00:00 UTC`.
fn describe_side(side: &ComparedSide) -> String {
    const MAX_NAMES: usize = 2;
    let mut parts = vec![first_names(&side.names, MAX_NAMES)];
    parts.retain(|names| *names != side.side.to_string());
    if !side.hostnames.is_empty() {
        parts.push(format!("on {}", first_names(&side.hostnames, MAX_NAMES)));
    }
    parts.extend(side.started_at.as_ref().map(|time| format!("from {} UTC", utc_time(time))));
    format!("{}: {}", capitalised(&side.side.to_string()), parts.join(", "))
}

fn write_warnings(page: &mut Page, document: &Comparisons) {
    for failure in &document.failures {
        let label = if failure.is_corrupt { "CORRUPT" } else { "FAILED" };
        let error = optional_text(failure.error.as_ref(), |error| format!(": {error}"));
        let text =
            format!("{}, {}, in the result {}{error}", failure.side, failure.test, failure.result);
        page.alert(Tone::Bad, label, &text);
    }
    if let Some(sentence) = conclusion::left_out_sentence(document) {
        page.warning(&sentence);
    }
    if let Some(sentence) = conclusion::large_undecided_sentence(document) {
        page.warning(&sentence);
    }
    let ceilings: BTreeSet<&String> =
        document.comparisons.iter().filter_map(|comparison| comparison.ceiling.as_ref()).collect();
    for ceiling in ceilings {
        let held = document.comparisons.iter().filter(|it| it.ceiling.as_ref() == Some(ceiling));
        let titles: Vec<String> = held.map(spoken_title_of).collect();
        if titles.len() == document.comparisons.len() {
            page.warning(ceiling);
        } else {
            page.warning(&format!("In {}: {ceiling}", first_names(&titles, MAX_NAMED_TESTS)));
        }
    }
    if document.has(Judgement::Worse) && document.groups.is_empty() {
        page.note(conclusion::what_got_worse(document).trim_start());
    }
    page.notes(&conclusion::load_difference_sentence(document));
    page.notes(&document.notes);
}

/// With one tag, each group is a line. With more, the last tag makes the columns.
fn write_groups(section: &mut Section, document: &Comparisons) {
    let mut header = document.by.clone();
    let mut rows: Vec<Vec<String>> = Vec::new();
    let owned = |values: &[&str]| Vec::from_iter(values.iter().map(|value| (*value).to_owned()));
    if document.by.len() == 1 {
        header.extend(owned(&["Verdict", "Speed", "Capacity"]));
        for group in &document.groups {
            let aspects = [group.verdicts.speed_verdict, group.verdicts.capacity_verdict];
            let mut cells = owned(&group_values(document, group));
            cells.push(group_cell_text(document, group));
            cells.extend(owned(&aspects.map(|verdict| verdict.map_or("", Judgement::name))));
            rows.push(cells);
        }
    } else {
        let grid = group_grid(document);
        header.pop();
        header.extend(group_column_headings(document, &grid));
        for line in &grid.lines {
            let mut cells = owned(&line.values);
            for &group in &line.cells {
                cells.push(optional_text(group, |group| group_cell_text(document, group)));
            }
            rows.push(cells);
        }
    }
    section.table(&header, &rows, header.len());
}

fn write_comparison(section: &mut Section, comparison: &Comparison, of_logs: bool) {
    let (before_count, after_count) = comparison.runs;
    let before_text = match before_count {
        _ if of_logs => counted(before_count as u64, "sample"),
        _ if comparison.curves.is_empty() => counted(before_count as u64, "run"),
        1 => "1 search".to_owned(),
        _ => format!("{before_count} searches"),
    };
    let order = if comparison.interleaved == Some(true) { ", interleaved" } else { "" };
    let heading = format!(
        "{}: {}; {before_text} before and {} after{order}",
        spoken_title_of(comparison),
        comparison.load,
        grouped(after_count as u64),
    );
    section.paragraph(Tone::Plain, &heading);

    let mut rows = Vec::new();
    for metric in &comparison.metrics {
        rows.push(vec![
            if of_logs {
                capitalised(&metric.name.replace('_', " "))
            } else {
                metric_label(&metric.name)
            },
            value_text(metric, metric.before),
            value_text(metric, metric.after),
            signed_pct(metric.change.change_pct),
            change_interval_text(&metric.change),
            metric.change.verdict.name().to_owned(),
        ]);
    }
    section.table(&["", "Before", "After", "Change", "Interval", ""], &rows, 1);
    let is_needed = comparison.metrics.iter().any(|metric| metric.few_samples);
    FewSamplesFootnote { is_needed }.write(section);
    section.blank_line();
}
