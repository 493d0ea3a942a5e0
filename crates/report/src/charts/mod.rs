//! The charts of the HTML report, as Plotly figures. `render/report.js` draws them.

mod bars;
mod curves;
mod findings;
mod thin;
mod timeline;

use iogauge_core::result::{Outcome, Run};
use iogauge_core::text::printable;
use iogauge_core::units::{MIB, show_ns, show_number, show_throughput};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Subject;

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
pub const COLOURS: [&str; 7] =
    ["#1A85C8", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8894A2"];
const ALARM: &str = COLOURS[5];
const GREY: &str = COLOURS[6];

/// These keep a page within its size, however many runs there are and however long.
const MAX_VIEWS: usize = 60;
const POINTS_IN_ALL: usize = 3000;
const MAX_OVERVIEWS: usize = 24;

#[derive(Debug, Serialize)]
struct Chart {
    title: String,
    caption: String,
    height: usize,
    data: Vec<Value>,
    layout: Value,
}

impl Chart {
    fn new(title: &str, caption: &str, data: Vec<Value>, layout: Value) -> Chart {
        Chart {
            title: printable(title).into(),
            caption: printable(caption).into(),
            height: 290,
            data,
            layout,
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Charts {
    overview: Vec<Chart>,
    /// The charts of each run, of which the page shows one set at a time.
    views: Vec<timeline::View>,
    first_view: usize,
}

impl Charts {
    pub fn is_empty(&self) -> bool {
        self.overview.is_empty() && self.views.is_empty()
    }
}

pub fn of(subject: Subject<'_>) -> Charts {
    let overview = |overview| Charts { overview, ..Charts::default() };
    match subject {
        Subject::Result(outcome) => of_result(outcome),
        Subject::Comparison(document) => overview(
            document
                .comparisons
                .iter()
                .take(MAX_OVERVIEWS)
                .flat_map(|pair| {
                    curves::timelines(pair)
                        .into_iter()
                        .chain([bars::changes(pair, document.margin_pct)])
                })
                .collect(),
        ),
        Subject::History(history) => overview(curves::trend(history)),
        Subject::Plan(_) | Subject::Cost(_) => Charts::default(),
    }
}

fn of_result(outcome: &Outcome) -> Charts {
    let overview = match (&outcome.capacity, &outcome.tables[..]) {
        _ if outcome.findings.is_some() => findings::charts(outcome),
        (Some(capacity), _) => vec![curves::load(outcome, capacity)],
        (None, []) => bars::runs(&outcome.runs)
            .into_iter()
            .chain(outcome.runs.iter().filter_map(bars::hosts))
            .take(MAX_OVERVIEWS)
            .collect(),
        (None, tables) => tables.iter().flat_map(bars::table).take(MAX_OVERVIEWS).collect(),
    };
    // Where not all runs fit, those that went wrong or gave the answer do.
    let answer = outcome.decisive_runs().next();
    let interest = |run: &Run| {
        (!run.stalls.is_empty(), answer.is_some_and(|answer| std::ptr::eq(answer, run)))
    };
    let has_detail = |run: &Run| {
        !run.intervals.is_empty()
            || run.ops.kinds().any(|(_, stats)| stats.latency_ns.p50.is_some())
    };
    let mut runs =
        Vec::from_iter(outcome.runs.iter().enumerate().filter(|(_, run)| has_detail(run)));
    runs.retain(|(_, run)| {
        outcome.findings.is_none() || run.intervals.len() > 3 && run.name.starts_with("sustained")
    });
    runs.sort_by_key(|(_, run)| std::cmp::Reverse(interest(run)));
    runs.truncate(MAX_VIEWS);
    let first = runs.first().map(|(at, _)| *at);
    runs.sort_by_key(|(at, _)| *at);
    let points = (POINTS_IN_ALL / runs.len().max(1)).min(600);
    let view = |&(at, run): &(usize, &Run)| {
        let number = if outcome.runs.len() > 1 {
            format!("{} of {}: ", at + 1, outcome.runs.len())
        } else {
            String::new()
        };
        timeline::View::of(run, format!("{number}{}", run.title()), &outcome.events, points)
    };
    let first_view = runs.iter().position(|(at, _)| Some(*at) == first).unwrap_or(0);
    Charts { overview, views: runs.iter().map(view).collect(), first_view }
}

/// Plotly reads tags and links in its labels, so users' text has to be escaped for it.
fn label(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace("%{", "%&#123;")
}

/// The same in lines, for a hover box or beside an axis.
fn wrapped(text: &str, width: usize) -> String {
    let text = printable(text);
    Vec::from_iter(textwrap::wrap(&text, width).iter().take(8).map(|line| label(line))).join("<br>")
}

/// Five digits are more than a chart shows, and far fewer than a float prints.
fn short(value: f64) -> f64 {
    format!("{value:.4e}").parse().unwrap_or(value)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Iops,
    BytesPerS,
    Ns,
}

impl Unit {
    pub fn of(metric: &str) -> Unit {
        match metric {
            "iops" | "nopm" => Unit::Iops,
            "throughput" => Unit::BytesPerS,
            _ => Unit::Ns,
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Unit::Iops => show_number(value),
            Unit::BytesPerS => show_throughput(value),
            Unit::Ns => show_ns(value),
        }
    }

    /// In the unit of its axis. Times are in seconds, to which Plotly adds the prefixes.
    fn plotted(self, value: f64) -> f64 {
        short(match self {
            Unit::Iops => value,
            Unit::BytesPerS => value / MIB as f64,
            Unit::Ns => value / 1e9,
        })
    }

    fn axis(self) -> Value {
        match self {
            Unit::Iops => {
                json!({ "title": { "text": "IOPS" }, "rangemode": "tozero", "hoverformat": ",.4~r" })
            }
            Unit::BytesPerS => {
                json!({ "title": { "text": "Throughput (MiB/s)" }, "rangemode": "tozero", "hoverformat": ",.4~r" })
            }
            Unit::Ns => {
                json!({ "title": { "text": "Latency" }, "rangemode": "tozero", "tickformat": "~s", "hoverformat": ".3~s", "ticksuffix": "s" })
            }
        }
    }

    fn log_axis(self) -> Value {
        with(self.axis(), json!({ "type": "log" }))
    }
}

/// An object with more fields.
fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

fn line(name: &str, colour: &str, y: impl IntoIterator<Item = Option<f64>>) -> Value {
    let y = Vec::from_iter(y);
    // A line needs two points.
    let mode = if y.iter().flatten().count() < 2 { "markers" } else { "lines" };
    json!({ "name": label(name), "mode": mode, "line": { "color": colour, "width": 1.8 }, "y": y })
}

/// A dashed line across a chart, at a value of the axis `x` or `y`.
fn rule(axis: &str, at: Value, colour: &str) -> Value {
    let ends = match axis {
        "x" => json!({ "x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1 }),
        _ => json!({ "y0": at, "y1": at, "xref": "paper", "x0": 0, "x1": 1 }),
    };
    with(json!({ "type": "line", "line": { "color": colour, "width": 1.2, "dash": "dash" } }), ends)
}

/// A shaded range of the x axis.
fn band(from: Value, to: Value, colour: &str) -> Value {
    json!({ "type": "rect", "x0": from, "x1": to, "yref": "paper", "y0": 0, "y1": 1, "fillcolor": colour, "opacity": 0.2, "line": { "width": 0 }, "layer": "below" })
}

fn in_legend(shape: Value, name: &str) -> Value {
    with(shape, json!({ "showlegend": true, "name": label(name) }))
}
