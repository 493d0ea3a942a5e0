//! The pivot table of `report --across`, and the conclusion of any table of tags.

use iogauge_core::schema::v1::result::{Judgement, Table, TableRow};
use iogauge_core::text::{counted, listed};

use super::comparison::tone_of;
use super::sweep::{compared_metric, setting, verdict_text};
use crate::formatting::{Quantity, change_interval_text, optional_text, signed_pct};
use crate::names::{short_name, spoken_name};
use crate::page::{Answer, Section, Tone};
use crate::verdict_grid::{LARGE_CHANGE_PCT, baseline_value, pivot_grid, size_of_change};

/// With more columns than this, the intervals would make the table too wide.
const MAX_COLUMNS_WITH_INTERVALS: usize = 3;

pub fn rows_with(table: &Table, verdict: Judgement) -> impl Iterator<Item = &TableRow> {
    table.rows.iter().filter(move |row| row.change.is_some_and(|change| change.verdict == verdict))
}

fn baseline_text(table: &Table) -> String {
    let last_axis = table.axes.last().map_or("", String::as_str);
    let mut baselines = table.rows.iter().filter_map(|row| table.rows.get(row.baseline?));
    match baseline_value(table) {
        Some(value) if baselines.all(|row| row.values.last().is_some_and(|it| it == value)) => {
            format!("{last_axis}={value}")
        }
        _ => format!("the first value of {last_axis}"),
    }
}

pub fn answer(table: &Table) -> Answer {
    let count_of = |verdict| rows_with(table, verdict).count();
    let Some(verdict) = Judgement::BY_WEIGHT.into_iter().find(|it| count_of(*it) > 0) else {
        return Answer::new(Tone::Warning, "No two sets of runs could be compared");
    };
    let change_count = table.rows.iter().filter(|row| row.change.is_some()).count();
    let scope = match count_of(verdict) {
        _ if change_count == 1 => String::new(),
        count if count == change_count => format!(" in all {count} cases"),
        count => format!(" in {count} of {change_count} cases"),
    };
    let test =
        optional_text(table.name.as_deref(), |it| format!(" of {}", short_name(&spoken_name(it))));
    let claim = format!(
        "Compared with {}, the {}{}{test} is {}{scope}",
        short_name(&baseline_text(table)),
        if verdict == Judgement::Undecided { "change in " } else { "" },
        compared_metric(table),
        verdict.name()
    );
    let mut answer = Answer::new(tone_of(verdict), &claim);
    if verdict == Judgement::Worse {
        return answer;
    }
    let undecided_count = count_of(Judgement::Undecided);
    if verdict != Judgement::Undecided && undecided_count > 0 {
        answer.add_doubt(Tone::Warning, &format!("undecided in {undecided_count}"));
    }
    let is_left_out = |row: &&TableRow| row.value.is_none() || row.baseline.is_none();
    let left_out_count = table.rows.iter().filter(is_left_out).count() as u64;
    if left_out_count > 0 {
        let sets = counted(left_out_count, "set");
        answer.add_doubt(Tone::Warning, &format!("{sets} of runs could not be compared"));
    }
    if !table.warnings.is_empty() {
        answer.add_doubt(Tone::Warning, "a warning below limits that");
    }
    answer
}

pub fn conclusion(table: &Table) -> String {
    let metric = compared_metric(table);
    let test = optional_text(table.name.as_ref(), |name| format!(" of {name}"));
    let last_axis = table.axes.last().map_or("", String::as_str);
    let change_count = table.rows.iter().filter(|row| row.change.is_some()).count();
    if change_count == 0 {
        return format!(
            "No two sets of runs{test} differ only in {last_axis}, so none are compared."
        );
    }
    let mut counts = Vec::new();
    for verdict in Judgement::BY_WEIGHT {
        let count = rows_with(table, verdict).count();
        if count > 0 {
            counts.push(format!("{} in {count} of {change_count}", verdict.name()));
        }
    }
    let baseline = baseline_text(table);
    let size = |row: &&TableRow| row.change.map_or(0.0, |change| size_of_change(change.change_pct));
    let largest = |verdict| rows_with(table, verdict).max_by(|a, b| size(a).total_cmp(&size(b)));
    let describe = |row: &TableRow| {
        let change = optional_text(row.change, |change| signed_pct(change.change_pct));
        format!("{change}, at {}", setting(table, row))
    };
    let largest_loss = optional_text(largest(Judgement::Worse), |row| {
        format!(" The largest loss is {}.", describe(row))
    });
    let large_undecided =
        largest(Judgement::Undecided).filter(|row| size(row) >= size_of_change(LARGE_CHANGE_PCT));
    let open_question = optional_text(large_undecided, |row| {
        format!(" The largest undecided difference is {}.", describe(row))
    });
    format!(
        "Compared with {baseline}, the {metric}{test} is {}.{largest_loss}{open_question}",
        listed(&counts)
    )
}

pub fn write_table(section: &mut Section, table: &Table) {
    let Some((across, line_axes)) = table.axes.split_last() else { return };
    let grid = pivot_grid(table);
    let quantity = Quantity::of_metric(&table.metric);
    let baseline = baseline_value(table);
    let shows_intervals = grid.columns.len() <= MAX_COLUMNS_WITH_INTERVALS;

    let mut header = line_axes.to_vec();
    for &column in &grid.columns {
        header.push(format!("{across}={column}"));
        if Some(column) != baseline {
            header.push("Change".to_owned());
            if shows_intervals {
                header.push("Interval".to_owned());
            }
            header.push(String::new());
        }
    }
    let mut rows = Vec::new();
    for line in &grid.lines {
        let mut cells: Vec<String> = line.values.iter().map(|value| (*value).to_owned()).collect();
        for (&column, &row) in grid.columns.iter().zip(&line.cells) {
            cells.push(optional_text(row.and_then(|row| row.value), |value| quantity.show(value)));
            if Some(column) != baseline {
                let change = row.and_then(|row| row.change);
                cells.push(optional_text(change, |change| signed_pct(change.change_pct)));
                if shows_intervals {
                    cells.push(optional_text(change.as_ref(), change_interval_text));
                }
                let verdict = row.map_or(Some("not run"), verdict_text);
                cells.push(verdict.unwrap_or("no baseline").to_owned());
            }
        }
        rows.push(cells);
    }
    let heading =
        format!("The table shows the {}. Each row has its own baseline.", compared_metric(table));
    section.paragraph(Tone::Plain, &heading);
    section.table(&header, &rows, line_axes.len());
}
