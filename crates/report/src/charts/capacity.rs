//! The chart of a capacity search: the latency at each load, against the objectives.

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::{Capacity, CapacityPoint};
use iogauge_core::workload::Slo;
use serde_json::{Value, json};

use super::plotly::{
    BLUE, Chart, GREEN, GREY, LabelPlace, ORANGE, PURPLE, RED, labelled, limit_trace, line_trace,
    merge, round_for_chart, shaded_band, vertical_line, with_dash, with_legend_entry, with_title,
};
use crate::formatting::Quantity;

const OBJECTIVE_COLOURS: [&str; 3] = [RED, PURPLE, GREY];
const CANDIDATE_COLOURS: [&str; 3] = [PURPLE, GREY, ORANGE];
/// The x axis is logarithmic if the highest load is more than this many times the answer, which
/// would otherwise be squeezed against the y axis.
const MAX_LINEAR_RATIO: f64 = 8.0;
/// Loads up to this many times the answer are always in view.
const SHOWN_RATIO: f64 = 2.0;
const HEIGHT_PX: usize = 380;

pub fn latency_by_load(outcome: &Outcome, capacity: &Capacity) -> Chart {
    let answer_run = outcome.decisive_runs().next();
    let counts_users = capacity.curve.iter().any(|point| point.users.is_some());
    // The line is drawn at the offered load, as the points are.
    let answer_point = capacity.curve.iter().find(|point| {
        let run = outcome.runs.get(point.run);
        point.missed.is_none() && run.zip(answer_run).is_some_and(|(a, b)| std::ptr::eq(a, b))
    });
    let answer_load = answer_point.map(offered_load);

    let mut shapes = Vec::new();
    let is_knee = |point: &&CapacityPoint| point.iops.is_some() && point.iops == capacity.knee_iops;
    if let Some(knee) = capacity.curve.iter().find(is_knee)
        && !counts_users
    {
        shapes.push(with_legend_entry(
            with_dash(vertical_line(json!(offered_load(knee)), GREY), "dot"),
            "knee",
        ));
    }
    if let Some(answer_load) = answer_load {
        shapes.push(labelled(
            vertical_line(json!(answer_load), GREEN),
            "capacity",
            LabelPlace::Top,
        ));
        shapes.extend(interval_band(capacity, answer_load));
    }
    // The first probe is at the stated load. On many hosts, its users are those of one host.
    let first_point = capacity.curve.iter().min_by_key(|point| point.run);
    let stated_load = first_point.filter(|_| capacity.stated_load.is_some()).map(offered_load);
    if let Some(stated_load) = stated_load {
        let line = vertical_line(json!(stated_load), ORANGE);
        shapes.push(labelled(line, "your load", LabelPlace::Bottom));
    }

    let x_axis = load_axis(capacity, answer_load, stated_load);
    let layout = json!({
        "xaxis": with_title(x_axis, if counts_users { "Users" } else { "Offered load (IOPS)" }),
        "yaxis": Quantity::Latency.log_axis(),
        "shapes": shapes,
        "showlegend": true,
        "hovermode": "x unified",
    });
    let caption = "A cross marks a load that was too high.";
    let objectives = answer_run.map_or(&[][..], |run| &run.test.slo);
    let mut traces = latency_traces(&outcome.runs, capacity, objectives);
    traces.extend(other_candidates_traces(outcome, capacity, objectives));
    Chart::new("Latency against load", caption, traces, layout).with_height(HEIGHT_PX)
}

/// It reaches the stated load and the first load above the answer, but not the far overloads with
/// which a search starts.
fn load_axis(capacity: &Capacity, answer_load: Option<f64>, stated_load: Option<f64>) -> Value {
    let Some(answer) = answer_load else { return Quantity::Iops.axis() };
    let loads = capacity.curve.iter().map(offered_load);
    let next_load = loads.clone().find(|load| *load > answer);
    let near_loads = loads.filter(|load| *load <= SHOWN_RATIO * answer);
    let highest_load = near_loads.chain(next_load).chain(stated_load).fold(answer, f64::max);
    if highest_load > MAX_LINEAR_RATIO * answer {
        return Quantity::Iops.log_axis();
    }
    // The room to the right is for the names of the lines.
    merge(Quantity::Iops.axis(), json!({ "range": [-0.02 * highest_load, 1.25 * highest_load] }))
}

/// The 95% interval, scaled to the axis on which the answer is at `answer_load`.
fn interval_band(capacity: &Capacity, answer_load: f64) -> Option<Value> {
    let (answer, (low, high)) = match capacity.users_ci95 {
        Some(interval) => (capacity.users? as f64, interval),
        None => (capacity.iops?, capacity.iops_ci95?),
    };
    let on_axis = |end: f64| json!(round_for_chart(answer_load * end / answer));
    let band = shaded_band(on_axis(low), on_axis(high?), GREEN);
    Some(with_legend_entry(band, "95% interval"))
}

/// The first latency objective's curve on each candidate but the best.
fn other_candidates_traces(outcome: &Outcome, capacity: &Capacity, slos: &[Slo]) -> Vec<Value> {
    let Some(slo) = slos.iter().find(|slo| slo.limit_ns().is_some()) else { return Vec::new() };
    let mut traces = Vec::new();
    for (candidate, colour) in
        capacity.candidates.iter().skip(1).zip(CANDIDATE_COLOURS.iter().cycle())
    {
        let name = format!("{} on {}", slo.subject(), candidate.path);
        let latency_ns = |point: &CapacityPoint| measured_ns(&outcome.runs, point, slo);
        let curve = curve_trace(&candidate.capacity, &name, colour, latency_ns);
        traces.push(with_dash(curve, "dashdot"));
    }
    traces
}

fn measured_ns(runs: &[Run], point: &CapacityPoint, slo: &Slo) -> Option<f64> {
    let slo_text = slo.to_string();
    let objectives = &runs.get(point.run)?.objectives;
    objectives.iter().find(|objective| objective.slo == slo_text)?.value
}

/// The users of an application, or else the offered IOPS.
fn offered_load(point: &CapacityPoint) -> f64 {
    point.users.map_or(round_for_chart(point.offered_iops), f64::from)
}

/// The measured value and the limit of each latency objective, and the mean latency.
fn latency_traces(runs: &[Run], capacity: &Capacity, objectives: &[Slo]) -> Vec<Value> {
    let known_objectives = objectives.iter().filter(|slo| !slo.needs_baseline());
    let latency_objectives = known_objectives.filter_map(|slo| Some((slo, slo.limit_ns()?)));
    let mut traces = Vec::new();
    let mut shows_mean = false;
    for ((slo, limit_ns), colour) in latency_objectives.zip(OBJECTIVE_COLOURS.into_iter().cycle()) {
        let latency_ns = |point: &CapacityPoint| measured_ns(runs, point, slo);
        traces.push(curve_trace(capacity, slo.subject(), colour, latency_ns));
        let ends = [capacity.curve.first(), capacity.curve.last()];
        let ends = ends.map(|point| json!(point.map(offered_load)));
        let limit = Quantity::Latency.to_axis_unit(limit_ns);
        traces.push(limit_trace(&format!("objective {slo}"), colour, ends, limit));
        shows_mean |= slo.subject() == "mean";
    }
    if !shows_mean {
        traces.push(with_dash(curve_trace(capacity, "mean", BLUE, |point| point.mean_ns), "dot"));
    }
    traces
}

fn curve_trace(
    capacity: &Capacity,
    name: &str,
    colour: &str,
    latency_ns: impl Fn(&CapacityPoint) -> Option<f64>,
) -> Value {
    let points = &capacity.curve;
    let latencies =
        points.iter().map(|point| latency_ns(point).map(|ns| Quantity::Latency.to_axis_unit(ns)));
    let symbols = points.iter().map(|point| if point.missed.is_some() { "x" } else { "circle" });
    let markers = json!({
        "x": Vec::from_iter(points.iter().map(offered_load)),
        "mode": "lines+markers",
        "marker": { "symbol": Vec::from_iter(symbols), "size": 8 },
    });
    merge(line_trace(name, colour, latencies), markers)
}
