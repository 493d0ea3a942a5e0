//! The charts of a comparison: the change in each metric, the latency curves of capacity searches,
//! and a log's counter over time.

use iogauge_core::schema::v1::comparison::{
    Comparison, Comparisons, LogPairing, MetricChange, MetricUnit, Side,
};
use iogauge_core::schema::v1::result::Judgement;
use serde_json::{Value, json};

use super::plotly::{
    BLUE, Chart, ErrorBar, GREEN, GREY, LabelPlace, ORANGE, PURPLE, RED, axis_label, error_bars,
    labelled, limit_trace, line_trace, merge, round_for_chart, row_axis, shaded_band, thin_out,
    vertical_line, with_dash, with_legend_entry, with_title,
};
use super::verdict_grid::MAX_GRID_HEIGHT_PX;
use crate::formatting::{Quantity, shortened};
use crate::names::metric_label;
use crate::pages::comparison::{change_name, spoken_title_of, telling_changes, value_text};

const MAX_ROWS_OF_ANSWER: usize = 9;
const MAX_ROW_NAME_CHARS: usize = 60;
const MARGINS_HEIGHT_PX: usize = 120;
const METRIC_HEIGHT_PX: usize = 36;
/// The axis reaches this many times the largest change, and at least this many margins. It does
/// not follow the intervals, because one very wide interval would squeeze the others into a point.
const AXIS_REACH_IN_CHANGES: f64 = 1.8;
const AXIS_REACH_IN_MARGINS: f64 = 6.0;
/// Nothing falls by over 100%, and the rest is room for a marker there.
const MAX_REACH_OF_FALL_PCT: f64 = 115.0;
const MAX_TIMELINE_POINTS: usize = 800;
const CURVES_HEIGHT_PX: usize = 380;
/// The axis of loads is logarithmic if the highest load is more than this many times the capacity.
const MAX_LINEAR_RATIO: f64 = 8.0;

pub fn verdict_colour(verdict: Judgement) -> &'static str {
    match verdict {
        Judgement::Better => GREEN,
        Judgement::Worse => RED,
        Judgement::Changed => PURPLE,
        Judgement::Equivalent => BLUE,
        Judgement::Undecided => GREY,
    }
}

fn side_colour(side: Side) -> &'static str {
    if side == Side::Before { BLUE } else { ORANGE }
}

fn side_dash(side: Side) -> &'static str {
    if side == Side::Before { "dot" } else { "solid" }
}

/// The one chart that shows the verdict.
pub fn answer_chart(document: &Comparisons) -> Option<Chart> {
    if let Some(grid) = super::verdict_grid::of_groups(document)
        && grid.height <= MAX_GRID_HEIGHT_PX
    {
        return Some(grid);
    }
    let margin_pct = document.margin_pct;
    if let [comparison] = &document.comparisons[..]
        && comparison.metrics.len() <= MAX_ROWS_OF_ANSWER
    {
        return latency_curves(comparison).or_else(|| changes(comparison, margin_pct));
    }
    let rows = telling_changes(document).into_iter().take(MAX_ROWS_OF_ANSWER);
    let rows: Vec<ChangeRow<'_>> =
        rows.map(|it| (change_name(document, it.0, it.1), it.1)).collect();
    changes_chart("The main change in each comparison, worst first", &rows, margin_pct)
}

/// A row's name, and its metric.
type ChangeRow<'a> = (String, &'a MetricChange);

pub fn changes(comparison: &Comparison, margin_pct: f64) -> Option<Chart> {
    let name_of = |metric: &MetricChange| metric_label(&metric.name);
    let rows = Vec::from_iter(comparison.metrics.iter().map(|metric| (name_of(metric), metric)));
    let title = format!("The change in each figure of {}", spoken_title_of(comparison));
    changes_chart(&title, &rows, margin_pct)
}

fn changes_chart(title: &str, rows: &[ChangeRow<'_>], margin_pct: f64) -> Option<Chart> {
    if rows.is_empty() {
        return None;
    }
    let traces = Judgement::BY_WEIGHT
        .into_iter()
        .filter_map(|verdict| verdict_trace(rows, verdict))
        .collect();
    let row_names = rows.iter().map(|(name, _)| shortened(name, MAX_ROW_NAME_CHARS));
    let reach_pct = rows
        .iter()
        .map(|(_, metric)| AXIS_REACH_IN_CHANGES * metric.change.change_pct.abs())
        .fold(AXIS_REACH_IN_MARGINS * margin_pct.max(1.0), f64::max);
    let margin_band = shaded_band(json!(-margin_pct), json!(margin_pct), GREY);
    let layout = json!({
        "xaxis": {
            "title": { "text": "Change from before to after (%)" },
            "range": [-reach_pct.min(MAX_REACH_OF_FALL_PCT), reach_pct],
            "zerolinecolor": GREY,
        },
        "yaxis": row_axis(row_names),
        "showlegend": true,
        "shapes": [with_legend_entry(margin_band, &format!("margin of {margin_pct}%"))],
    });
    let has_interval = rows.iter().any(|(_, metric)| metric.change.interval_pct.is_some());
    let caption = if has_interval { "The bars are confidence intervals." } else { "" };
    let height_px = MARGINS_HEIGHT_PX + METRIC_HEIGHT_PX * rows.len();
    Some(Chart::new(title, caption, traces, layout).with_height(height_px))
}

/// The markers of all the metrics that have this verdict, if any has it.
fn verdict_trace(all_rows: &[ChangeRow<'_>], verdict: Judgement) -> Option<Value> {
    let mut rows = Vec::new();
    let mut changes_pct = Vec::new();
    let mut intervals = Vec::new();
    for (row, (_, metric)) in all_rows.iter().enumerate() {
        let change = metric.change;
        if change.verdict == verdict {
            rows.push(row);
            changes_pct.push(change.change_pct);
            intervals.push(change.interval_pct.map(|(low_pct, high_pct)| ErrorBar {
                below: change.change_pct - low_pct,
                above: high_pct - change.change_pct,
            }));
        }
    }
    if rows.is_empty() {
        return None;
    }
    // Each verdict also has its own symbol, so that the chart can be read without colour.
    let symbol = match verdict {
        Judgement::Better => "triangle-up",
        Judgement::Worse => "triangle-down",
        Judgement::Changed => "diamond",
        Judgement::Equivalent => "square",
        Judgement::Undecided => "circle",
    };
    let colour = verdict_colour(verdict);
    Some(json!({
        "name": verdict.name(),
        "mode": "markers",
        "marker": { "color": colour, "symbol": symbol, "size": 11 },
        "y": rows,
        "x": changes_pct,
        "error_x": error_bars(&intervals, colour),
        "hovertemplate": "%{x:+.1f}%",
    }))
}

/// The latency at each load that the searches of both sides tried.
pub fn latency_curves(comparison: &Comparison) -> Option<Chart> {
    let first_curve = comparison.curves.first()?;
    let capacity = comparison.metrics.first()?;
    let mut traces = Vec::new();
    for curve in &comparison.curves {
        let points = &curve.points;
        let latencies =
            points.iter().map(|it| Some(Quantity::Latency.to_axis_unit(it.latency_ns?)));
        let symbols = points.iter().map(|point| if point.met { "circle" } else { "x" });
        let markers = json!({
            "x": Vec::from_iter(points.iter().map(|point| round_for_chart(point.load))),
            "mode": "lines+markers",
            "marker": { "symbol": Vec::from_iter(symbols), "size": 8 },
        });
        let name = format!("{}, {}", curve.side, curve.latency);
        let line = merge(line_trace(&name, side_colour(curve.side), latencies), markers);
        traces.push(with_dash(line, side_dash(curve.side)));
    }
    let loads = comparison.curves.iter().flat_map(|curve| &curve.points).map(|point| point.load);
    let highest_load = loads.clone().fold(0.0, f64::max);
    if let Some(limit_ns) = first_curve.limit_ns {
        let ends = [loads.fold(highest_load, f64::min), highest_load].map(|load| json!(load));
        traces.push(limit_trace("objective", RED, ends, Quantity::Latency.to_axis_unit(limit_ns)));
    }

    let answers = [(Side::Before, capacity.before), (Side::After, capacity.after)];
    let shapes = answers.into_iter().filter(|(_, load)| *load > 0.0).map(|(side, load)| {
        let name = format!("{side}: {}", value_text(capacity, load));
        let place = if side == Side::Before { LabelPlace::Bottom } else { LabelPlace::Top };
        labelled(vertical_line(json!(load), side_colour(side)), &name, place)
    });
    let x_axis = if highest_load > MAX_LINEAR_RATIO * capacity.before.max(capacity.after) {
        Quantity::Iops.log_axis()
    } else {
        Quantity::Iops.axis()
    };
    let counts_users = capacity.unit == Some(MetricUnit::Users);
    let layout = json!({
        "xaxis": with_title(x_axis, if counts_users { "Users" } else { "Offered load (IOPS)" }),
        "yaxis": Quantity::Latency.log_axis(),
        "shapes": Vec::from_iter(shapes),
        "showlegend": true,
    });
    let title = format!("Latency against load: {}", spoken_title_of(comparison));
    let caption = "A cross marks a load that was too high. The vertical lines are the capacities.";
    Some(Chart::new(&title, caption, traces, layout).with_height(CURVES_HEIGHT_PX))
}

/// A counter over time in both monitoring logs, if both have times.
pub fn counter_timelines(comparison: &Comparison, pairing: Option<LogPairing>) -> Option<Chart> {
    let [before, after] = &comparison.timelines[..] else { return None };
    // Counting from midnight puts the same time of day at the same place on both sides.
    let counts_from_midnight = pairing != Some(LogPairing::Unpaired);
    let mut traces = Vec::new();
    for (side, timeline) in [(Side::Before, before), (Side::After, after)] {
        let start_hours = if counts_from_midnight { timeline.start_hours } else { 0.0 };
        let trace = |name: &str, points: &[(f64, f64)]| {
            timeline_trace(&format!("{side}, {name}"), side_colour(side), points, start_hours)
        };
        traces.push(with_dash(trace("moving average", &timeline.moving_average), side_dash(side)));
        traces.push(merge(
            trace("hourly peak", &timeline.hourly_peaks),
            json!({ "mode": "markers" }),
        ));
    }
    // A Windows counter is called `Object(Instance)\Name`.
    let mut y_title = comparison.name.rsplit('\\').next().unwrap_or_default().to_owned();
    if let Some(unit) = comparison.metrics.first().and_then(|metric| metric.unit) {
        y_title += &format!(" ({})", <&str>::from(unit).replace('_', " "));
    }
    let x_title = if counts_from_midnight {
        "Hours since midnight of each side's first day"
    } else {
        "Hours since the log began"
    };
    let layout = json!({
        "xaxis": { "title": { "text": x_title } },
        "yaxis": { "title": { "text": axis_label(&y_title) }, "rangemode": "tozero" },
    });
    let caption = "The window of the moving average is a fiftieth of each log.";
    Some(Chart::new(&format!("{} over time", comparison.name), caption, traces, layout))
}

fn timeline_trace(name: &str, colour: &str, points: &[(f64, f64)], start_hours: f64) -> Value {
    let (hours, values): (Vec<f64>, Vec<Option<f64>>) = thin_out(points, MAX_TIMELINE_POINTS)
        .map(|(hours, value)| (round_for_chart(start_hours + hours), Some(round_for_chart(value))))
        .unzip();
    merge(line_trace(name, colour, values), json!({ "x": hours }))
}
