//! The charts with the evidence for what `xray` found, and for what it did not find.

use iogauge_core::schema::v1::result::{Curve, CurveLine, Unit, XrayFinding};
use iogauge_core::units::show_bytes;
use serde_json::{Value, json};

use super::plotly::{
    Chart, DASHES, GREY, PALETTE, escape_label, horizontal_line, line_trace, merge,
    round_for_chart, thin_out, vertical_line, with_dash, with_legend_entry, with_title,
};
use crate::formatting::Quantity;
use crate::pages::xray::finding_name;

const MAX_POINTS_PER_LINE: usize = 600;
/// A line with fewer points than this shows each of them.
const MIN_POINTS_WITHOUT_MARKERS: usize = 20;
/// An axis that spans more powers of two than this has a tick only at every second one.
const MAX_DENSE_POWERS: u32 = 6;
const MAX_POWER: u32 = 62;

pub fn evidence_chart(finding: &XrayFinding) -> Option<Chart> {
    let curve = finding.evidence.as_ref()?;
    // Lines of one point each are better shown as bars.
    let is_bar_chart = curve.lines.iter().all(|line| line.points.len() == 1);
    let mut traces = Vec::new();
    let styles = PALETTE.into_iter().cycle().zip(DASHES.into_iter().cycle());
    for (line, (colour, dash)) in curve.lines.iter().zip(styles) {
        let mut trace = with_dash(curve_trace(curve, line, colour), dash);
        if is_bar_chart {
            let bar = json!({ "type": "bar", "x": [escape_label(&line.name)], "marker": { "color": colour } });
            trace = merge(trace, bar);
        }
        traces.push(trace);
    }

    let x_values: Vec<f64> =
        curve.lines.iter().flat_map(|line| &line.points).map(|&(x, _)| x).collect();
    let x_axis =
        if is_bar_chart { json!({ "type": "category" }) } else { axis(curve.x_unit, &x_values) };
    let layout = json!({
        "xaxis": x_axis,
        "yaxis": axis(curve.y_unit, &[]),
        "shapes": Vec::from_iter(value_line(finding, curve)),
        "showlegend": !is_bar_chart,
    });
    let title = match finding.value {
        Some(_) => finding_name(finding),
        None => format!("{}: not found", finding_name(finding)),
    };
    Some(Chart::new(&title, &format!("{}.", curve.title), traces, layout))
}

fn curve_trace(curve: &Curve, line: &CurveLine, colour: &str) -> Value {
    let (x_values, y_values): (Vec<f64>, Vec<Option<f64>>) =
        thin_out(&line.points, MAX_POINTS_PER_LINE)
            .map(|(x, y)| (to_axis_unit(curve.x_unit, x), Some(to_axis_unit(curve.y_unit, y))))
            .unzip();
    let mode = if x_values.len() < MIN_POINTS_WITHOUT_MARKERS { "lines+markers" } else { "lines" };
    merge(line_trace(&line.name, colour, y_values), json!({ "x": x_values, "mode": mode }))
}

/// A dashed line at the finding's value, if one of the axes has its unit.
fn value_line(finding: &XrayFinding, curve: &Curve) -> Option<Value> {
    let value = finding.value?;
    // On an axis, the unit of a ratio only numbers the rounds or the targets.
    let unit = finding.unit.filter(|unit| *unit != Unit::Ratio)?;
    let position = json!(to_axis_unit(unit, value));
    let line = if unit == curve.y_unit {
        horizontal_line(position, GREY)
    } else if unit == curve.x_unit {
        vertical_line(position, GREY)
    } else {
        return None;
    };
    Some(with_legend_entry(line, &unit.show(value)))
}

fn to_axis_unit(unit: Unit, value: f64) -> f64 {
    match unit {
        Unit::BytesPerS => Quantity::Throughput.to_axis_unit(value),
        Unit::Ns => Quantity::Latency.to_axis_unit(value),
        _ => round_for_chart(value),
    }
}

fn axis(unit: Unit, values: &[f64]) -> Value {
    match unit {
        Unit::Ns => Quantity::Latency.log_axis(),
        Unit::Iops => Quantity::Iops.axis(),
        Unit::BytesPerS => Quantity::Throughput.axis(),
        Unit::Bytes => {
            let ticks = power_of_two_ticks(values);
            let labels: Vec<String> = ticks.iter().copied().map(show_bytes).collect();
            with_title(json!({ "type": "log", "tickvals": ticks, "ticktext": labels }), "Size")
        }
        Unit::Depth => with_title(
            json!({ "type": "log", "tickvals": power_of_two_ticks(values) }),
            "Queue depth",
        ),
        Unit::S => with_title(json!({ "rangemode": "tozero" }), "Seconds"),
        Unit::Pct => {
            with_title(json!({ "range": [0, 104], "ticksuffix": "%" }), "Share of operations")
        }
        Unit::Ratio => with_title(json!({ "dtick": 1 }), "Number"),
    }
}

/// The powers of two that span the values.
fn power_of_two_ticks(values: &[f64]) -> Vec<u64> {
    let lowest = values.iter().copied().fold(f64::MAX, f64::min).max(1.0);
    let highest = values.iter().copied().fold(1.0, f64::max);
    let first_power = lowest.log2() as u32;
    let last_power = (highest.log2().ceil() as u32).min(MAX_POWER);
    let step = if last_power > first_power + MAX_DENSE_POWERS { 2 } else { 1 };
    (first_power..=last_power).step_by(step).map(|power| 1 << power).collect()
}
