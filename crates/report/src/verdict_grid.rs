//! Verdicts in rows and columns, as `compare --by` and `report --across` show them.

use std::collections::BTreeMap;

use iogauge_core::schema::v1::comparison::{Comparisons, MetricChange, TagGroup};
use iogauge_core::schema::v1::result::{Judgement, Table, TableRow};
use iogauge_study::ordered_values;

use crate::formatting::{optional_text, signed_pct};
use crate::names::metric_phrase;

/// Stands for a label that some runs do not have.
pub const MISSING_VALUE: &str = "-";
/// A change of this size is mentioned in a conclusion even if it is undecided.
pub const LARGE_CHANGE_PCT: f64 = 30.0;

/// Items by the values of their labels. The last label gives the column, and the others the line.
#[derive(Debug)]
pub struct Grid<'a, T> {
    pub columns: Vec<&'a str>,
    pub lines: Vec<GridLine<'a, T>>,
}

#[derive(Debug)]
pub struct GridLine<'a, T> {
    pub values: Vec<&'a str>,
    /// One for each column.
    pub cells: Vec<Option<&'a T>>,
}

impl<'a, T> Grid<'a, T> {
    /// The lines keep the order of the items. `first_column` goes before the other columns.
    fn new(
        items: &'a [T],
        values_of: impl Fn(&'a T) -> Vec<&'a str>,
        first_column: Option<&str>,
    ) -> Grid<'a, T> {
        let mut columns = ordered_values(items.iter().filter_map(|item| values_of(item).pop()));
        columns.sort_by_key(|column| (Some(*column) != first_column, *column == MISSING_VALUE));
        let column_indexes: BTreeMap<&str, usize> = columns.iter().copied().zip(0..).collect();
        let mut line_indexes: BTreeMap<Vec<&str>, usize> = BTreeMap::new();
        let mut lines = Vec::new();
        for item in items {
            let mut values = values_of(item);
            let Some(column) = values.pop() else { continue };
            let line_index = *line_indexes.entry(values.clone()).or_insert(lines.len());
            if line_index == lines.len() {
                lines.push(GridLine { values, cells: vec![None; columns.len()] });
            }
            lines[line_index].cells[column_indexes[column]] = Some(item);
        }
        Grid { columns, lines }
    }
}

/// The column of the baselines comes first.
pub fn pivot_grid(table: &Table) -> Grid<'_, TableRow> {
    Grid::new(
        &table.rows,
        |row| row.values.iter().map(String::as_str).collect(),
        baseline_value(table),
    )
}

/// The value of the last axis in the first row that is a baseline.
pub fn baseline_value(table: &Table) -> Option<&str> {
    let baseline = table.rows.iter().find_map(|row| table.rows.get(row.baseline?))?;
    baseline.values.last().map(String::as_str)
}

pub fn group_grid(document: &Comparisons) -> Grid<'_, TagGroup> {
    Grid::new(&document.groups, |group| group_values(document, group), None)
}

pub fn group_values<'a>(document: &Comparisons, group: &'a TagGroup) -> Vec<&'a str> {
    let values = document.by.iter().map(|key| group.tags.get(key));
    values.map(|value| value.map_or(MISSING_VALUE, String::as_str)).collect()
}

/// Such as `users=20`. Capacity searches have no number of users, so they get a column of their own.
pub fn group_column_headings(document: &Comparisons, grid: &Grid<'_, TagGroup>) -> Vec<String> {
    let key = document.by.last().map_or("", String::as_str);
    let untagged = document.comparisons.iter().filter(|it| !it.labels.contains_key(key));
    let are_searches =
        untagged.clone().count() > 0 && untagged.clone().all(|it| !it.curves.is_empty());
    let heading = |value: &&str| match *value {
        MISSING_VALUE if are_searches => MetricChange::CAPACITY.to_owned(),
        MISSING_VALUE => format!("no {key}"),
        value => format!("{key}={value}"),
    };
    grid.columns.iter().map(heading).collect()
}

/// The group's verdict, with the change that it rests on, such as `worse: p99 latency +41.0%`.
pub fn group_cell_text(document: &Comparisons, group: &TagGroup) -> String {
    let verdict = group.verdicts.verdict;
    let metrics = document.comparisons_in(group).flat_map(|comparison| &comparison.metrics);
    let leading_metric = largest_change(metrics.filter(|metric| metric.change.verdict == verdict));
    match (verdict, group.only_on, leading_metric) {
        (Judgement::Worse, _, None) => "failed".to_owned(),
        (_, Some(side), _) => format!("{side} only"),
        (Judgement::Worse | Judgement::Better, _, Some(metric)) => {
            let change = signed_pct(metric.change.change_pct);
            format!("{}: {} {change}", verdict.name(), metric_phrase(&metric.name))
        }
        _ => verdict.name().to_owned(),
    }
}

/// Such as `+41.0% worse`.
pub fn pivot_cell_text(row: &TableRow) -> String {
    optional_text(row.change, |change| {
        format!("{} {}", signed_pct(change.change_pct), change.verdict.name())
    })
}

/// Halving is as large a change as doubling.
pub fn size_of_change(change_pct: f64) -> f64 {
    (change_pct / 100.0).ln_1p().abs()
}

/// The metric whose interval stays furthest from no change. That is the surest large change, and
/// not a noisy percentile.
pub fn largest_change<'a>(
    metrics: impl Iterator<Item = &'a MetricChange>,
) -> Option<&'a MetricChange> {
    let shown_size = |metric: &MetricChange| {
        let (low_pct, high_pct) = metric.change.interval_pct.unwrap_or_default();
        size_of_change(low_pct).min(size_of_change(high_pct))
    };
    metrics.reduce(|best, next| if shown_size(next) > shown_size(best) { next } else { best })
}
