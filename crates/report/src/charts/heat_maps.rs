//! The heat maps of one run over time: its latencies, and the load on each CPU core.

use std::collections::BTreeMap;

use iogauge_core::judge::Run;
use serde_json::{Value, json};

use super::plotly::{Chart, PALETTE, line_trace};
use super::time_axis::x_value;
use super::time_slices::{LatencySource, TimeSlice, time_slices};
use crate::formatting::Quantity;

/// A column of the latency heat map holds many cells, so it covers several points of a line.
const POINTS_PER_LATENCY_COLUMN: usize = 3;
const MIN_LATENCY_COLUMNS: usize = 30;
/// The heat map of the cores has about as many cells as this many lines have points.
const CORE_CELLS_PER_POINT: usize = 8;
const MIN_CORE_COLUMNS: usize = 10;
const CORE_CHART_TITLE: &str = "CPU per core";

/// The x values at which the columns start, and the one at which the last column ends.
fn column_edges(run: &Run, columns: &[TimeSlice<'_>]) -> Vec<Value> {
    let starts_s = columns.iter().map(|column| column.start_s());
    let end_s = columns.last().map(|last| last.start_s() + last.duration_s());
    starts_s.chain(end_s).map(|offset_s| x_value(run, offset_s)).collect()
}

fn colour_bar(title: &str) -> Value {
    json!({ "title": { "text": title, "side": "right" }, "thickness": 10, "outlinewidth": 0 })
}

/// There are two rows for each power of two, as in the histograms of the intervals.
fn latency_row(latency_ns: u64) -> u32 {
    let latency_ns = latency_ns.max(2);
    let power = latency_ns.ilog2();
    let second_highest_bit = (latency_ns >> (power - 1)) & 1;
    2 * power + second_highest_bit as u32
}

/// The lowest latency of a row: a power of two, or 1.5 times that.
fn row_start_ns(row: u32) -> f64 {
    let factor = if row.is_multiple_of(2) { 1.0 } else { 1.5 };
    factor * 2f64.powi(row as i32 / 2)
}

pub fn latency_heat_map(run: &Run, max_points: usize) -> Option<Chart> {
    let source = LatencySource::of(run);
    let max_columns = (max_points / POINTS_PER_LATENCY_COLUMN).max(MIN_LATENCY_COLUMNS);
    let columns = time_slices(&run.intervals, max_columns);
    let empty_row = || vec![0_u64; columns.len()];
    let mut counts_by_row: BTreeMap<u32, Vec<u64>> = BTreeMap::new();
    for (column, slice) in columns.iter().enumerate() {
        let buckets = source.latencies(slice.intervals).flat_map(|latency| &latency.histogram);
        for &(latency_ns, count) in buckets {
            let counts = counts_by_row.entry(latency_row(latency_ns)).or_insert_with(empty_row);
            counts[column] = counts[column].saturating_add(count);
        }
    }
    let first_row = *counts_by_row.keys().next()?;
    let last_row = *counts_by_row.keys().next_back().filter(|row| **row > first_row)?;
    let row_edges =
        (first_row..=last_row + 1).map(|row| Quantity::Latency.to_axis_unit(row_start_ns(row)));
    let counts = (first_row..=last_row)
        .map(|row| counts_by_row.get(&row).cloned().unwrap_or_else(empty_row));

    // `"meta": "counts"` tells `report.js` to colour the cells by the logarithm of their counts.
    let mut colour_bar = colour_bar("Operations");
    colour_bar["tickvals"] = json!(Vec::from_iter(0..10));
    colour_bar["ticktext"] =
        json!(["1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G"]);
    let trace = json!({
        "type": "heatmap",
        "meta": "counts",
        "colorscale": "Viridis",
        "colorbar": colour_bar,
        "x": column_edges(run, &columns),
        "y": Vec::from_iter(row_edges),
        "z": Vec::from_iter(counts),
        "zmin": 0,
        "hovertemplate": "%{customdata:,} operations near %{y}<extra></extra>",
        "hoverongaps": false,
    });
    let layout = json!({ "yaxis": Quantity::Latency.log_axis(), "hovermode": "closest", "showlegend": false });
    let caption = "The colour shows how many operations had each latency. Separate bands point to a \
        cache or a throttle.";
    Some(Chart::new("Latency heat map", caption, vec![trace], layout))
}

fn busy_pct(slice: &TimeSlice<'_>, core: usize) -> Option<f64> {
    let mean_pct = slice.mean(|interval| interval.cpu.cores_pct.get(core)?.map(f64::from));
    mean_pct.map(f64::round)
}

/// A line for each core if there are enough colours, and otherwise a heat map.
pub fn core_chart(run: &Run, slices: &[TimeSlice<'_>]) -> Option<Chart> {
    let core_count = run.intervals.iter().map(|interval| interval.cpu.cores_pct.len()).max()?;
    if core_count == 0 {
        None
    } else if core_count <= PALETTE.len() {
        Some(core_lines(slices, core_count))
    } else {
        let max_columns = (slices.len() * CORE_CELLS_PER_POINT / core_count).max(MIN_CORE_COLUMNS);
        Some(core_heat_map(run, max_columns, core_count))
    }
}

fn core_lines(slices: &[TimeSlice<'_>], core_count: usize) -> Chart {
    let traces = (0..core_count).zip(PALETTE).map(|(core, colour)| {
        line_trace(
            &format!("core {core}"),
            colour,
            slices.iter().map(|slice| busy_pct(slice, core)),
        )
    });
    let layout = json!({ "yaxis": { "title": { "text": "Busy (%)" }, "range": [0, 102] } });
    Chart::new(CORE_CHART_TITLE, "", traces.collect(), layout)
}

fn core_heat_map(run: &Run, max_columns: usize, core_count: usize) -> Chart {
    let columns = time_slices(&run.intervals, max_columns);
    // Integers take less room in the page than floats.
    let row_of = |core: usize| -> Vec<Option<u8>> {
        columns.iter().map(|column| busy_pct(column, core).map(|pct| pct as u8)).collect()
    };
    let trace = json!({
        "type": "heatmap",
        "colorscale": "Viridis",
        "colorbar": colour_bar("Busy (%)"),
        "x": column_edges(run, &columns),
        "z": Vec::from_iter((0..core_count).map(row_of)),
        "zmin": 0,
        "zmax": 100,
        "hovertemplate": "core %{y}: %{z}%<extra></extra>",
    });
    let layout = json!({ "yaxis": { "title": { "text": "Core" } }, "hovermode": "closest", "showlegend": false });
    Chart::new(CORE_CHART_TITLE, "", vec![trace], layout)
}
