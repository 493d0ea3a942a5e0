//! The table of a sweep, and its recommendation.

use iogauge_core::schema::v1::result::{NoSweetSpot, Table, TableRow};
use iogauge_core::stats::supports_percentile;
use iogauge_core::text::listed;
use iogauge_core::units::{show_ns, show_number, show_throughput};
use iogauge_core::workload::KEYS;
use iogauge_study::{Metric, SmallerRows, has_only_named_settings};

use super::few_samples::FewSamplesFootnote;
use super::pivot;
use crate::formatting::{
    Estimate, Quantity, change_interval_text, metric_in_words, optional_text, rate_interval_text,
    signed_pct,
};
use crate::names::spoken_name;
use crate::page::{FIGURES_TITLE, Page, Section, Tone};

const MAX_SHOWN_LOADS: usize = 20;

/// The values of a row's axes, such as `disks=4 depth=16`.
pub fn setting(table: &Table, row: &TableRow) -> String {
    let axis_values = table.axes.iter().zip(&row.values);
    axis_values.map(|(axis, value)| format!("{axis}={value}")).collect::<Vec<_>>().join(" ")
}

/// Whether the rows are groups of runs to compare, and not settings to choose from.
pub fn is_grouped_by_tags(table: &Table) -> bool {
    table.no_sweet_spot == Some(NoSweetSpot::GroupedByTags)
}

pub fn conclusion(table: &Table) -> String {
    let row_at = |index: Option<usize>| table.rows.get(index?);
    let Some(best) = row_at(table.best) else {
        return "No combination was measured.".to_owned();
    };
    if is_grouped_by_tags(table) {
        return pivot::conclusion(table);
    }
    let opening = match &table.name {
        Some(test_name) => format!("For {test_name}, the"),
        None => "The".to_owned(),
    };
    let metric = compared_metric(table);
    let margin_pct = table.margin_pct;
    let Some(sweet_spot) = row_at(table.sweet_spot) else {
        return no_sweet_spot_sentences(table, best);
    };

    let recommendation = format!("{opening} sweet spot is {}.", describe_row(table, sweet_spot));
    let among = among_acceptable_rows(table);
    let is_named = has_only_named_settings(table);
    if table.sweet_spot != table.best {
        let smallest = if is_named { "first" } else { "smallest" };
        return format!(
            "{recommendation} It is the {smallest} setting whose {metric} is shown to be within \
             {margin_pct}% of the best setting{among}, {}.",
            setting(table, best)
        );
    }
    if is_named {
        return format!("{recommendation} It has the best {metric}{among}.");
    }
    let about_smaller_settings = match SmallerRows::of(table, best) {
        SmallerRows::None => "It is also the smallest setting.".to_owned(),
        SmallerRows::AllWorse => {
            format!("Every smaller setting in the table is more than {margin_pct}% worse.")
        }
        SmallerRows::WorseOrMissed => format!(
            "Every smaller setting missed an objective, or is more than {margin_pct}% worse."
        ),
        SmallerRows::Undecided => format!(
            "A smaller setting may be within {margin_pct}% of it, but these runs do not show that."
        ),
    };
    format!("{recommendation} It has the best {metric}{among}. {about_smaller_settings}")
}

fn among_acceptable_rows(table: &Table) -> &'static str {
    let has_miss = table.rows.iter().any(|row| !row.missed_objectives.is_empty());
    if has_miss { " among those that met the objectives" } else { "" }
}

fn no_sweet_spot_sentences(table: &Table, best: &TableRow) -> String {
    let test = optional_text(table.name.as_ref(), |name| format!(" for {name}"));
    let metric = compared_metric(table);
    let among = among_acceptable_rows(table);
    let best = describe_row(table, best);
    match table.no_sweet_spot {
        Some(NoSweetSpot::NoneAcceptable) => format!(
            "There is no sweet spot{test}, because every setting missed an objective or had a \
             failed run."
        ),
        Some(NoSweetSpot::NoDifference) => format!(
            "There is no sweet spot{test}, because no setting was shown to differ in {metric} from \
             the others."
        ),
        Some(NoSweetSpot::BestRowFailed) => format!(
            "The best {metric}{test}{among} was at {best}, but a run failed there, so no sweet \
             spot is named."
        ),
        Some(NoSweetSpot::SmallerUndecided) => format!(
            "The best {metric}{test}{among} was at {best}, but a smaller setting may be as good. \
             Repeat the runs more often to find the sweet spot."
        ),
        _ => format!(
            "The best {metric}{test}{among} was at {best}. A single run cannot tell a difference \
             from noise, so repeat the runs to find the sweet spot."
        ),
    }
}

/// The metric in words. An application's operations are not I/O, so their rate is not called IOPS.
pub fn compared_metric(table: &Table) -> &str {
    if table.of_app && table.metric.parse() == Ok(Metric::Iops) {
        "rate"
    } else {
        metric_in_words(&table.metric)
    }
}

/// The setting with its figures, such as `depth=8 (500 IOPS, 1.95 MiB/s, mean latency 16 ms)`.
fn describe_row(table: &Table, row: &TableRow) -> String {
    let rate_unit = if table.of_app { "a second" } else { "IOPS" };
    let figures = [
        row.iops.map(|iops| format!("{} {rate_unit}", show_number(iops))),
        row.bytes_per_s.map(show_throughput),
        row.mean_ns.map(|mean_ns| format!("mean latency {}", show_ns(mean_ns))),
    ];
    let figures: Vec<String> = figures.into_iter().flatten().collect();
    format!("{} ({})", setting(table, row), figures.join(", "))
}

pub fn write_tables(page: &mut Page, tables: &[Table]) {
    for table in tables {
        let section = page.evidence(FIGURES_TITLE);
        if let Some(test_name) = &table.name {
            section.paragraph(Tone::Bold, &spoken_name(test_name));
        }
        if table.across.is_some() {
            pivot::write_table(section, table);
        } else {
            write_rows(section, table);
        }
        section.blank_line();
        write_loads(section, table);
        section.blank_line();
        write_problems(page, table);
    }
}

fn write_problems(page: &mut Page, table: &Table) {
    for row in &table.rows {
        if let Some(error) = &row.error {
            page.alert(Tone::Bad, "FAILED", &format!("{}: {error}", setting(table, row)));
        }
        if !row.missed_objectives.is_empty() {
            let text = format!(
                "{}: {} in {} of {} runs",
                setting(table, row),
                listed(&row.missed_objectives),
                row.runs_that_missed,
                row.runs
            );
            page.alert(Tone::Bad, "MISSED", &text);
        }
    }
    for warning in &table.warnings {
        page.warning(warning);
    }
    page.notes(&table.notes);
}

fn write_rows(section: &mut Section, table: &Table) {
    let has_scaling = table.rows.iter().any(|row| row.efficiency_pct.is_some());
    let rate_heading = if table.of_app { "Per second" } else { "IOPS" };
    let change_heading = format!("Change in {}", compared_metric(table));
    let mut header: Vec<&str> = table.axes.iter().map(String::as_str).collect();
    header.extend(["Runs", rate_heading, "95%", "Throughput", "Mean", "p99"]);
    header.extend([change_heading.as_str(), "Interval", ""]);
    if has_scaling {
        header.push("Scaling");
    }

    let mut footnote = FewSamplesFootnote::default();
    let mut rows = Vec::new();
    for (index, row) in table.rows.iter().enumerate() {
        let mut cells = row_cells(row, &mut footnote);
        if has_scaling {
            cells.push(optional_text(row.efficiency_pct, |pct| format!("{pct:.0}%")));
        }
        if table.sweet_spot == Some(index) {
            cells.push("<- sweet spot".to_owned());
        } else if !row.missed_objectives.is_empty() {
            cells.push("missed".to_owned());
        }
        rows.push(cells);
    }
    section.table(&header, &rows, table.axes.len());
    footnote.write(section);
}

/// The verdict on a row, or why it has no figure. It is `None` if the row is compared with no other.
pub fn verdict_text(row: &TableRow) -> Option<&'static str> {
    match row {
        TableRow { change: Some(change), .. } => Some(change.verdict.name()),
        TableRow { runs: 0, interrupted: true, .. } => Some("interrupted"),
        TableRow { runs: 0, .. } => Some("failed"),
        TableRow { value: None, .. } => Some("not measured"),
        _ => None,
    }
}

fn row_cells(row: &TableRow, footnote: &mut FewSamplesFootnote) -> Vec<String> {
    let verdict = verdict_text(row).unwrap_or("baseline");
    let uncertainty =
        row.iops.and_then(|iops| Estimate::within(Quantity::Iops, iops, row.iops_ci95).uncertainty);
    let mut cells = row.values.clone();
    cells.extend([
        row.runs.to_string(),
        optional_text(row.iops, |iops| {
            Estimate::within(Quantity::Iops, iops, row.iops_ci95).text()
        }),
        rate_interval_text(row.iops, row.iops_ci95),
        optional_text(row.bytes_per_s, |rate| {
            Estimate::new(Quantity::Throughput, rate, uncertainty).text()
        }),
        optional_text(row.mean_ns, show_ns),
        footnote.percentile_cell(row.p99_ns, supports_percentile(row.samples, 99.0)),
        optional_text(row.change, |change| signed_pct(change.change_pct)),
        optional_text(row.change.as_ref(), change_interval_text),
        verdict.to_owned(),
    ]);
    cells
}

/// Describes the load of the baseline, and any load whose difference the axes do not show.
fn write_loads(section: &mut Section, table: &Table) {
    let Some((baseline, other_rows)) = table.rows.split_first() else { return };
    // An axis such as `log.depth` ends with the name of a key, and so says how the loads differ.
    let axes_are_keys =
        table.axes.iter().all(|axis| KEYS.iter().any(|key| axis.ends_with(key.name)));
    let mut described_rows = vec![baseline];
    if !axes_are_keys {
        for row in other_rows {
            if described_rows.iter().all(|described| described.load != row.load) {
                described_rows.push(row);
            }
        }
    }
    if other_rows.iter().all(|row| row.load == baseline.load) {
        section.fact("Load", &baseline.load);
        return;
    }
    for row in described_rows.into_iter().take(MAX_SHOWN_LOADS) {
        section.fact("Load", &format!("{}: {}", setting(table, row), row.load));
    }
}
