//! The charts of `history --test`: one test's IOPS and latency over its saved results.

use iogauge_core::schema::v1::history::{History, RunSummary};
use iogauge_core::units::show_ns;
use serde_json::{Value, json};

use super::plotly::{
    BLUE, Chart, MIN_LINE_POINTS, ORANGE, escape_label, hover_label, line_trace, merge, with_dash,
};
use crate::formatting::{Quantity, optional_text};
use crate::pages::history::{SavedRun, trend_runs};

const CAPTION: &str = "A cross marks a run that missed an objective.";

/// The chart of the IOPS, and then that of the latency.
pub fn charts(history: &History) -> Vec<Chart> {
    if history.test.is_none() {
        return Vec::new();
    }
    let runs = trend_runs(history);
    // The runs of one result share their place on the time axis.
    if runs.chunk_by(|a, b| a.result.started_at == b.result.started_at).count() < MIN_LINE_POINTS {
        return Vec::new();
    }
    let iops_traces = vec![trace(&runs, "IOPS", BLUE, Quantity::Iops, |run| run.iops)];
    let p99_of = |run: &RunSummary| run.p99_ns.map(|ns| ns as f64);
    let latency_traces = vec![
        trace(&runs, "mean", BLUE, Quantity::Latency, |run| run.mean_ns),
        with_dash(trace(&runs, "p99", ORANGE, Quantity::Latency, p99_of), "dot"),
    ];
    vec![
        Chart::new("IOPS of each run", CAPTION, iops_traces, layout(Quantity::Iops)),
        Chart::new("Latency of each run", CAPTION, latency_traces, layout(Quantity::Latency)),
    ]
}

fn layout(quantity: Quantity) -> Value {
    json!({
        "xaxis": { "title": { "text": "Started (UTC)" }, "type": "date" },
        "yaxis": quantity.axis(),
    })
}

fn trace(
    runs: &[SavedRun<'_>],
    name: &str,
    colour: &str,
    quantity: Quantity,
    figure: fn(&RunSummary) -> Option<f64>,
) -> Value {
    let values =
        runs.iter().map(|saved| figure(saved.run).map(|value| quantity.to_axis_unit(value)));
    // Without its zone, Plotly shows a time as it is written.
    let times =
        runs.iter().map(|saved| escape_label(saved.result.started_at.trim_end_matches('Z')));
    let symbols =
        runs.iter().map(|it| if it.run.missed_objectives.is_empty() { "circle" } else { "x" });
    let markers = json!({
        "marker": { "symbol": Vec::from_iter(symbols), "size": 9 },
        "mode": "lines+markers",
        "x": Vec::from_iter(times),
        "text": Vec::from_iter(runs.iter().map(hover_text)),
    });
    merge(line_trace(name, colour, values), markers)
}

fn hover_text(SavedRun { result, run }: &SavedRun<'_>) -> String {
    let result_name = escape_label(result.label.as_ref().unwrap_or(&result.id));
    let latency =
        optional_text(run.mean_ns, |mean_ns| format!(", mean latency {}", show_ns(mean_ns)));
    format!("{result_name}<br>{}", hover_label(&format!("{}{latency}", run.load)))
}
