//! A grid of verdicts as a heat map.

use iogauge_core::schema::v1::comparison::Comparisons;
use iogauge_core::schema::v1::result::{Judgement, Table};
use serde_json::json;

use super::comparison::verdict_colour;
use super::plotly::{Chart, escape_label, merge, row_axis, with_title};
use crate::formatting::{Quantity, optional_text};
use crate::pages::sweep::compared_metric;
use crate::verdict_grid::{
    Grid, group_cell_text, group_column_headings, group_grid, pivot_cell_text, pivot_grid,
};

const MAX_CELLS: usize = 600;
const MARGINS_HEIGHT_PX: usize = 90;
const CELL_HEIGHT_PX: usize = 52;
/// A grid up to this height can still be read when it is squeezed into the chart of an answer.
pub const MAX_GRID_HEIGHT_PX: usize = MARGINS_HEIGHT_PX + 9 * CELL_HEIGHT_PX;

struct Cell {
    verdict: Judgement,
    /// The lines of its text.
    text: Vec<String>,
}

/// Only a change gets a strong colour, so that it stands out on paper too.
fn cell_colour(verdict: Judgement) -> &'static str {
    match verdict {
        Judgement::Equivalent => "#CFE6F5",
        Judgement::Undecided => "#E3E7EC",
        _ => verdict_colour(verdict),
    }
}

pub fn of_groups(document: &Comparisons) -> Option<Chart> {
    let (_, line_axes) = document.by.split_last()?;
    let grid = group_grid(document);
    let headings = group_column_headings(document, &grid);
    heat_map(&grid, line_axes, headings, "The verdict on each group", |group| Cell {
        verdict: group.verdicts.verdict,
        text: group_cell_text(document, group).split(": ").map(str::to_owned).collect(),
    })
}

pub fn of_pivot(table: &Table) -> Option<Chart> {
    let (across, line_axes) = table.axes.split_last()?;
    let grid = pivot_grid(table);
    let headings = grid.columns.iter().map(|value| format!("{across}={value}")).collect();
    let quantity = Quantity::of_metric(&table.metric);
    let title = format!("The change in {} from each row's baseline", compared_metric(table));
    heat_map(&grid, line_axes, headings, &title, |row| Cell {
        verdict: row.change.unwrap_or_default().verdict,
        text: vec![optional_text(row.value, |value| quantity.show(value)), pivot_cell_text(row)],
    })
}

fn heat_map<T>(
    grid: &Grid<'_, T>,
    line_axes: &[String],
    column_headings: Vec<String>,
    title: &str,
    cell_of: impl Fn(&T) -> Cell,
) -> Option<Chart> {
    if grid.lines.len() < 2
        || grid.columns.len() < 2
        || grid.lines.len() * grid.columns.len() > MAX_CELLS
    {
        return None;
    }
    let mut colour_indexes = Vec::new();
    let mut texts = Vec::new();
    for line in &grid.lines {
        let cells: Vec<Option<Cell>> = line.cells.iter().map(|item| item.map(&cell_of)).collect();
        colour_indexes.push(Vec::from_iter(cells.iter().map(|cell| {
            let verdict = cell.as_ref()?.verdict;
            Judgement::BY_WEIGHT.iter().position(|listed| *listed == verdict)
        })));
        texts.push(Vec::from_iter(cells.iter().map(|cell| {
            let lines = cell.iter().flat_map(|cell| &cell.text).filter(|line| !line.is_empty());
            Vec::from_iter(lines.map(|line| escape_label(line))).join("<br>")
        })));
    }
    let last_index = Judgement::BY_WEIGHT.len() - 1;
    let colour_scale = Judgement::BY_WEIGHT
        .into_iter()
        .enumerate()
        .map(|(index, verdict)| json!([index as f64 / last_index as f64, cell_colour(verdict)]));
    let trace = json!({
        "type": "heatmap",
        "colorscale": Vec::from_iter(colour_scale),
        "zmin": 0,
        "zmax": last_index,
        "showscale": false,
        "xgap": 3,
        "ygap": 3,
        "z": colour_indexes,
        "text": texts,
        "texttemplate": "%{text}",
        "textfont": { "size": 13 },
        "hoverinfo": "skip",
    });
    let left_to_right = json!({ "range": [-0.5, grid.columns.len() as f64 - 0.5] });
    let line_names = grid.lines.iter().map(|line| line.values.join(", "));
    let layout = json!({
        "xaxis": merge(row_axis(column_headings), left_to_right),
        "yaxis": with_title(row_axis(line_names), &line_axes.join(", ")),
    });
    let height_px = MARGINS_HEIGHT_PX + CELL_HEIGHT_PX * grid.lines.len();
    Some(Chart::new(title, "", vec![trace], layout).with_height(height_px))
}
