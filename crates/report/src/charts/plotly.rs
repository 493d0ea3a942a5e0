//! The building blocks of a Plotly figure: traces, axes, shapes and labels, all as JSON.

use iogauge_core::text::printable;
use iogauge_core::units::MIB;
use serde::Serialize;
use serde_json::{Value, json};

use crate::formatting::Quantity;

// The colours follow Okabe and Ito's palette, which colour-blind readers can tell apart.
pub const BLUE: &str = "#1A85C8";
pub const ORANGE: &str = "#E69F00";
pub const GREEN: &str = "#009E73";
pub const PURPLE: &str = "#CC79A7";
pub const LIGHT_BLUE: &str = "#56B4E9";
pub const RED: &str = "#D55E00";
pub const GREY: &str = "#8894A2";
pub const PALETTE: [&str; 7] = [BLUE, ORANGE, GREEN, PURPLE, LIGHT_BLUE, RED, GREY];

/// Lines that share a chart take these in turn. Plain dashes are kept for limits.
pub const DASHES: [&str; 4] = ["solid", "dot", "dashdot", "longdash"];
/// A line through fewer points than this shows no course, so it is not drawn.
pub const MIN_LINE_POINTS: usize = 3;

const DEFAULT_HEIGHT_PX: usize = 290;
const MAX_LABEL_LINES: usize = 8;
const HOVER_WIDTH_CHARS: usize = 50;
const AXIS_LABEL_WIDTH_CHARS: usize = 30;

/// `report.js` reads these fields by their names.
#[derive(Debug, Clone, Serialize)]
pub struct Chart {
    pub title: String,
    pub caption: String,
    pub height: usize,
    /// The traces.
    pub data: Vec<Value>,
    pub layout: Value,
}

impl Chart {
    pub fn new(title: &str, caption: &str, traces: Vec<Value>, layout: Value) -> Chart {
        Chart {
            title: printable(title).into_owned(),
            caption: printable(caption).into_owned(),
            height: DEFAULT_HEIGHT_PX,
            data: traces,
            layout,
        }
    }

    pub fn with_height(self, height_px: usize) -> Chart {
        Chart { height: height_px, ..self }
    }
}

/// Plotly interprets tags, links and `%{...}` in its labels, so users' text must be escaped.
pub fn escape_label(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace("%{", "%&#123;")
}

fn wrapped_label(text: &str, width_chars: usize) -> String {
    let text = printable(text);
    let lines = textwrap::wrap(&text, width_chars);
    let lines: Vec<String> =
        lines.iter().take(MAX_LABEL_LINES).map(|line| escape_label(line)).collect();
    lines.join("<br>")
}

/// Escaped and wrapped for the box that appears under the mouse.
pub fn hover_label(text: &str) -> String {
    wrapped_label(text, HOVER_WIDTH_CHARS)
}

/// Escaped and wrapped to stand beside an axis.
pub fn axis_label(text: &str) -> String {
    wrapped_label(text, AXIS_LABEL_WIDTH_CHARS)
}

/// Rounds to five significant digits. That is more than a chart shows, and keeps the page small.
pub fn round_for_chart(value: f64) -> f64 {
    format!("{value:.4e}").parse().unwrap_or(value)
}

/// Every nth point, so that at most `max_points` are left.
pub fn thin_out(points: &[(f64, f64)], max_points: usize) -> impl Iterator<Item = (f64, f64)> {
    points.iter().copied().step_by(points.len().div_ceil(max_points).max(1))
}

/// Adds fields to a JSON object, or replaces those that it has.
pub fn merge(mut object: Value, more_fields: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more_fields)) = (&mut object, more_fields) {
        fields.extend(more_fields);
    }
    object
}

/// Gives an axis a title.
pub fn with_title(axis: Value, title: &str) -> Value {
    merge(axis, json!({ "title": { "text": escape_label(title) } }))
}

impl Quantity {
    /// Converts to the unit of the axis. Latency is in seconds, to which Plotly adds the prefixes.
    pub(crate) fn to_axis_unit(self, value: f64) -> f64 {
        round_for_chart(match self {
            Quantity::Iops => value,
            Quantity::Throughput => value / MIB as f64,
            Quantity::Latency => value / 1e9,
        })
    }

    pub(crate) fn axis_title(self) -> &'static str {
        match self {
            Quantity::Iops => "IOPS",
            Quantity::Throughput => "Throughput (MiB/s)",
            Quantity::Latency => "Latency",
        }
    }

    pub(crate) fn axis(self) -> Value {
        let number_format = match self {
            Quantity::Iops | Quantity::Throughput => json!({ "hoverformat": ",.4~r" }),
            Quantity::Latency => {
                json!({ "tickformat": "~s", "hoverformat": ".3~s", "ticksuffix": "s" })
            }
        };
        with_title(merge(number_format, json!({ "rangemode": "tozero" })), self.axis_title())
    }

    pub(crate) fn log_axis(self) -> Value {
        merge(self.axis(), json!({ "type": "log" }))
    }
}

/// An axis with one named row for each position from 0, from the top down. Positions are used, and
/// not categories, so that names that are equal or look like numbers stay apart and in order.
pub fn row_axis(names: impl IntoIterator<Item = String>) -> Value {
    let labels: Vec<String> = names.into_iter().map(|name| axis_label(&name)).collect();
    json!({
        "tickvals": Vec::from_iter(0..labels.len()),
        "ticktext": labels,
        "range": [labels.len() as f64 - 0.5, -0.5],
        "showgrid": false,
        "zeroline": false,
        "ticklabelstandoff": 8,
    })
}

/// A line without x values. A missing y value leaves a gap.
pub fn line_trace(name: &str, colour: &str, y: impl IntoIterator<Item = Option<f64>>) -> Value {
    let y = Vec::from_iter(y);
    // A line through a single point would be invisible.
    let mode = if y.iter().flatten().count() < 2 { "markers" } else { "lines" };
    json!({
        "name": escape_label(name),
        "mode": mode,
        "line": { "color": colour, "width": 1.8 },
        "y": y,
    })
}

/// How far an error bar reaches on each side of its value.
#[derive(Debug, Clone, Copy)]
pub struct ErrorBar {
    pub below: f64,
    pub above: f64,
}

pub fn error_bars(bars: &[Option<ErrorBar>], colour: &str) -> Value {
    let below: Vec<Option<f64>> = bars.iter().map(|bar| bar.map(|bar| bar.below)).collect();
    let above: Vec<Option<f64>> = bars.iter().map(|bar| bar.map(|bar| bar.above)).collect();
    json!({ "visible": bars.iter().any(Option::is_some), "type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.6 })
}

pub fn dashed_line_style(colour: &str) -> Value {
    json!({ "color": colour, "width": 1.2, "dash": "dash" })
}

/// A limit is a trace and not a shape, so that the y axis is made long enough to show it.
pub fn limit_trace(name: &str, colour: &str, x_ends: [Value; 2], y: f64) -> Value {
    let dashed_across = json!({
        "x": x_ends,
        "hoverinfo": "skip",
        "line": { "color": colour, "width": 2, "dash": "dash" },
    });
    merge(line_trace(name, colour, [Some(y); 2]), dashed_across)
}

/// Gives a line one of Plotly's dash styles, so that it can be told from others without colour.
pub fn with_dash(mut trace: Value, dash: &str) -> Value {
    trace["line"]["dash"] = json!(dash);
    trace
}

pub fn vertical_line(x: Value, colour: &str) -> Value {
    json!({
        "type": "line", "line": dashed_line_style(colour),
        "x0": x, "x1": x,
        "yref": "paper", "y0": 0, "y1": 1,
    })
}

pub fn horizontal_line(y: Value, colour: &str) -> Value {
    json!({
        "type": "line", "line": dashed_line_style(colour),
        "y0": y, "y1": y,
        "xref": "paper", "x0": 0, "x1": 1,
    })
}

/// Shades a range of the x axis.
pub fn shaded_band(start: Value, end: Value, colour: &str) -> Value {
    json!({
        "type": "rect", "layer": "below",
        "x0": start, "x1": end,
        "yref": "paper", "y0": 0, "y1": 1,
        "fillcolor": colour, "opacity": 0.2, "line": { "width": 0 },
    })
}

/// Lists a shape in the legend.
pub fn with_legend_entry(shape: Value, name: &str) -> Value {
    merge(shape, json!({ "showlegend": true, "name": escape_label(name) }))
}

/// Where the name of a vertical line stands. Two lines that lie close together take one each.
#[derive(Debug, Clone, Copy)]
pub enum LabelPlace {
    Top,
    Bottom,
}

/// Writes a name beside a vertical line, so that it can be read without colour.
pub fn labelled(line: Value, name: &str, place: LabelPlace) -> Value {
    let (position, anchor) = match place {
        LabelPlace::Top => ("end", "top"),
        LabelPlace::Bottom => ("start", "bottom"),
    };
    let label = json!({
        "text": format!("<b>{}</b>", escape_label(name)),
        "textposition": position, "textangle": 0, "xanchor": "left", "yanchor": anchor,
    });
    merge(line, json!({ "label": label }))
}
