//! The charts of a sweep's table: a bar for each row, and a heat map over the axes.

use std::collections::BTreeMap;

use iogauge_core::schema::v1::result::{Judgement, Table, TableRow};
use iogauge_core::units::show_ns;
use iogauge_core::workload::Slo;
use serde_json::{Value, json};

use super::bars::{Bar, BarChart, MAX_BARS_OF_ANSWER};
use super::plotly::{
    Chart, GREEN, LIGHT_BLUE, RED, hover_label, merge, row_axis, shaded_band, vertical_line,
    with_legend_entry, with_title,
};
use super::verdict_grid::{self, MAX_GRID_HEIGHT_PX};
use crate::formatting::{Estimate, Quantity, optional_text};
use crate::names::{metric_label, spoken_name};
use crate::pages::sweep::{compared_metric, is_grouped_by_tags, setting, verdict_text};

const MAX_HEAT_MAP_ROWS_OF_TABLE: usize = 2400;
const MAX_HEAT_MAP_CELLS: usize = 12_000;
const MARGINS_HEIGHT_PX: usize = 100;
const CELL_HEIGHT_PX: usize = 45;
const MAX_HEIGHT_PX: usize = 1200;

fn metric_title(table: &Table) -> String {
    metric_label(compared_metric(table))
}

pub fn charts(table: &Table) -> Vec<Chart> {
    let all_rows = Vec::from_iter(0..table.rows.len());
    grid_chart(table).into_iter().chain(bar_chart(table, &all_rows, &[])).collect()
}

fn grid_chart(table: &Table) -> Option<Chart> {
    if table.across.is_some() {
        return verdict_grid::of_pivot(table);
    }
    heat_map(table, &metric_title(table), Quantity::of_metric(&table.metric))
}

/// The one chart that shows the answer. `slos` are the objectives that all of its runs have.
pub fn answer_chart(table: &Table, slos: &[Slo]) -> Option<Chart> {
    let prefers_grid = table.across.is_some() || table.rows.len() > MAX_BARS_OF_ANSWER;
    let grid = grid_chart(table).filter(|grid| prefers_grid && grid.height <= MAX_GRID_HEIGHT_PX);
    grid.or_else(|| {
        let mut chart = bar_chart(table, &telling_rows(table), slos)?;
        if table.rows.len() > MAX_BARS_OF_ANSWER {
            let count = table.rows.len();
            chart.caption += &format!(" {MAX_BARS_OF_ANSWER} of {count} rows are drawn.");
        }
        Some(chart)
    })
}

/// The sweet spot or the worse rows, and the rows that come closest to the best, in the table's order.
fn telling_rows(table: &Table) -> Vec<usize> {
    let best_value = best_value(table).unwrap_or(0.0);
    let rank = |index: usize| {
        let row = &table.rows[index];
        let is_worse = row.change.is_some_and(|change| change.verdict == Judgement::Worse);
        let is_answer = table.sweet_spot == Some(index) || (is_grouped_by_tags(table) && is_worse);
        (!is_answer, row.value.map_or(u64::MAX, |value| (value - best_value).abs() as u64))
    };
    let mut indexes = Vec::from_iter(0..table.rows.len());
    indexes.sort_by_key(|&index| rank(index));
    indexes.truncate(MAX_BARS_OF_ANSWER);
    indexes.sort_unstable();
    indexes
}

fn best_value(table: &Table) -> Option<f64> {
    table.rows.get(table.best?)?.value
}

fn hover_text(row: &TableRow) -> String {
    let latency =
        optional_text(row.mean_ns, |mean_ns| format!(", mean latency {}", show_ns(mean_ns)));
    format!("{}{latency}", row.load)
}

/// What became of a row, in a word or two.
fn row_remark(table: &Table, index: usize) -> Option<&'static str> {
    let row = &table.rows[index];
    if table.sweet_spot == Some(index) {
        Some("sweet spot")
    } else if !row.missed_objectives.is_empty() {
        Some("missed")
    } else if is_grouped_by_tags(table) || row.value.is_none() {
        verdict_text(row)
    } else {
        None
    }
}

fn bar_chart(table: &Table, row_indexes: &[usize], slos: &[Slo]) -> Option<Chart> {
    if row_indexes.iter().filter(|&&index| table.rows[index].value.is_some()).count() < 2 {
        return None;
    }
    let bars = row_indexes.iter().map(|&index| {
        let row = &table.rows[index];
        let remark = optional_text(row_remark(table, index), |remark| format!(" ({remark})"));
        Bar {
            name: setting(table, row) + &remark,
            value: row.value,
            interval: row.value_ci95,
            hover_text: hover_text(row),
            is_highlighted: table.sweet_spot == Some(index),
        }
    });
    let quantity = Quantity::of_metric(&table.metric);
    let metric_title = metric_title(table);
    let test = optional_text(table.name.as_deref(), |name| format!(" in {}", spoken_name(name)));
    let has_intervals = table.rows.iter().any(|row| row.value_ci95.is_some());
    let bar_chart = BarChart {
        title: &format!("{metric_title}{test} by {}", table.axes.join(", ")),
        caption: if has_intervals { "The error bars are 95% intervals across runs." } else { "" },
        axis_title: if quantity == Quantity::Throughput {
            quantity.axis_title()
        } else {
            &metric_title
        },
        quantity,
        bars: bars.collect(),
    };
    let mut chart = bar_chart.into_chart();
    chart.layout["shapes"] = json!(limit_shapes(table, slos, quantity));
    chart.layout["showlegend"] = json!(true);
    chart.data[0]["showlegend"] = json!(false);
    Some(chart)
}

/// The margin around the best row, and each objective that is about the table's metric.
fn limit_shapes(table: &Table, slos: &[Slo], quantity: Quantity) -> Vec<Value> {
    let position = |value: f64| json!(quantity.to_axis_unit(value));
    let mut shapes = Vec::new();
    if let Some(best) = best_value(table).filter(|_| !is_grouped_by_tags(table)) {
        let sign = if quantity == Quantity::Latency { 1.0 } else { -1.0 };
        let edge = best * (1.0 + sign * table.margin_pct / 100.0);
        let band = shaded_band(position(best), position(edge), GREEN);
        shapes.push(with_legend_entry(band, &format!("within {}% of the best", table.margin_pct)));
    }
    for slo in slos.iter().filter(|slo| slo.subject() == table.metric && !slo.needs_baseline()) {
        let line = vertical_line(position(slo.limit()), RED);
        shapes.push(with_legend_entry(line, &format!("objective {slo}")));
    }
    shapes
}

/// The rows of a table in a grid. The last axis gives the column, and the others give the line.
#[derive(Debug, Default)]
struct Grid<'a> {
    column_names: Vec<String>,
    line_names: Vec<String>,
    /// The keys are the index of the line and the index of the column.
    cells: BTreeMap<(usize, usize), &'a TableRow>,
}

/// The index of a name in a list. The name is added if it is new.
fn index_of(names: &mut Vec<String>, name: String) -> usize {
    if let Some(index) = names.iter().position(|known| *known == name) {
        return index;
    }
    names.push(name);
    names.len() - 1
}

impl<'a> Grid<'a> {
    fn of(table: &'a Table) -> Option<Grid<'a>> {
        let mut grid = Grid::default();
        for row in table.rows.iter().take(MAX_HEAT_MAP_ROWS_OF_TABLE) {
            let (last_value, other_values) = row.values.split_last()?;
            let line = index_of(&mut grid.line_names, other_values.join(", "));
            let column = index_of(&mut grid.column_names, last_value.clone());
            grid.cells.insert((line, column), row);
        }
        Some(grid)
    }

    /// A value for every cell, line by line. A cell without a row is null.
    fn matrix(&self, value_of: impl Fn(&TableRow) -> Value) -> Vec<Vec<Value>> {
        let cell = |line: usize, column: usize| {
            self.cells.get(&(line, column)).map_or(Value::Null, |row| value_of(row))
        };
        (0..self.line_names.len())
            .map(|line| (0..self.column_names.len()).map(|column| cell(line, column)).collect())
            .collect()
    }
}

fn heat_map(table: &Table, metric_title: &str, quantity: Quantity) -> Option<Chart> {
    let (last_axis, other_axes) = table.axes.split_last()?;
    let grid = Grid::of(table)?;
    let column_count = grid.column_names.len();
    let line_count = grid.line_names.len();
    if column_count < 2 || line_count < 2 || column_count * line_count > MAX_HEAT_MAP_CELLS {
        return None;
    }
    let sweet_spot = table.sweet_spot.and_then(|index| table.rows.get(index));
    let cell_text = |row: &TableRow| {
        let estimate = row.value.map(|value| Estimate::within(quantity, value, row.value_ci95));
        let value = optional_text(estimate, Estimate::text);
        if sweet_spot.is_some_and(|sweet_spot| std::ptr::eq(sweet_spot, row)) {
            format!("<b>{value}<br>sweet spot</b>")
        } else if row.missed_objectives.is_empty() {
            value
        } else {
            format!("{value}<br>missed")
        }
    };
    let trace = json!({
        "type": "heatmap",
        "colorscale": [[0, "#e8f3fb"], [1, LIGHT_BLUE]],
        "textfont": { "color": "#1b222b" },
        "showscale": false,
        "xgap": 2,
        "ygap": 2,
        "z": grid.matrix(|row| json!(row.value.map(|value| quantity.to_axis_unit(value)))),
        "text": grid.matrix(|row| json!(cell_text(row))),
        "texttemplate": "%{text}",
        "customdata": grid.matrix(|row| json!(hover_label(&hover_text(row)))),
        "hovertemplate": "<b>%{text}</b><br>%{customdata}<extra></extra>",
        "hoverongaps": false,
    });
    let left_to_right = json!({ "range": [-0.5, column_count as f64 - 0.5] });
    let layout = json!({
        "xaxis": with_title(merge(row_axis(grid.column_names), left_to_right), last_axis),
        "yaxis": with_title(row_axis(grid.line_names), &other_axes.join(", ")),
    });
    let title = format!("{metric_title} as a heat map");
    let chart = Chart::new(&title, "A darker colour is a higher value.", vec![trace], layout);
    Some(chart.with_height((MARGINS_HEIGHT_PX + CELL_HEIGHT_PX * line_count).min(MAX_HEIGHT_PX)))
}
