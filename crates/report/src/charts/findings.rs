//! The evidence of what `xray` found, and of what it did not.

use iogauge_core::result::{Finding, Line, Outcome, Unit};
use iogauge_core::units::show_bytes;
use serde_json::{Value, json};

use super::{COLOURS, Chart, GREY, MAX_OVERVIEWS, in_legend, line, rule, short, with};

fn rate(unit: Unit) -> Option<super::Unit> {
    match unit {
        Unit::Iops => Some(super::Unit::Iops),
        Unit::BytesPerS => Some(super::Unit::BytesPerS),
        Unit::Ns => Some(super::Unit::Ns),
        _ => None,
    }
}

fn plotted(unit: Unit, value: f64) -> f64 {
    rate(unit).map_or(short(value), |unit| unit.plotted(value))
}

fn axis(unit: Unit, values: &[f64]) -> Value {
    let titled = |title: &str, more: Value| with(json!({ "title": { "text": title } }), more);
    let powers = || {
        let (least, most) = values
            .iter()
            .fold((f64::MAX, 1.0), |(least, most), value| (value.min(least), value.max(most)));
        let (first, last) = (least.max(1.0).log2() as u32, (most.log2().ceil() as u32).min(62));
        Vec::from_iter(
            (first..=last).step_by(if last > first + 6 { 2 } else { 1 }).map(|power| 1u64 << power),
        )
    };
    match unit {
        Unit::Ns => super::Unit::Ns.log_axis(),
        Unit::Iops | Unit::BytesPerS => rate(unit).map_or(Value::Null, super::Unit::axis),
        Unit::Bytes => titled(
            "Size",
            json!({ "type": "log", "tickvals": powers(), "ticktext": Vec::from_iter(powers().into_iter().map(show_bytes)) }),
        ),
        Unit::Depth => titled("Depth", json!({ "type": "log", "tickvals": powers() })),
        Unit::S => titled("Seconds", json!({ "rangemode": "tozero" })),
        Unit::Pct => titled("Share of operations", json!({ "range": [0, 104], "ticksuffix": "%" })),
        Unit::Ratio => titled("Number", json!({ "dtick": 1 })),
    }
}

fn chart(finding: &Finding) -> Option<Chart> {
    let curve = finding.evidence.as_ref()?;
    let xs = Vec::from_iter(curve.lines.iter().flat_map(|own| &own.points).map(|point| point.0));
    let is_single = curve.lines.iter().all(|own| own.points.len() == 1);
    let data = curve.lines.iter().zip(COLOURS.iter().cycle()).map(|(Line { name, points }, colour)| {
        let points = Vec::from_iter(points.iter().step_by(points.len().div_ceil(600).max(1)));
        let trace = line(name, colour, points.iter().map(|point| Some(plotted(curve.y_unit, point.1))));
        with(trace, match is_single {
            true => json!({ "type": "bar", "x": [super::label(name)], "marker": { "color": colour } }),
            false => json!({ "x": Vec::from_iter(points.iter().map(|point| plotted(curve.x_unit, point.0))), "mode": if points.len() < 20 { "lines+markers" } else { "lines" } }),
        })
    });
    let mark = finding.unit.zip(finding.value).and_then(|(unit, value)| {
        let axis = [("y", curve.y_unit), ("x", curve.x_unit)]
            .into_iter()
            .find(|own| own.1 == unit && unit != Unit::Ratio)?
            .0;
        Some(in_legend(rule(axis, json!(plotted(unit, value)), GREY), &unit.show(value)))
    });
    let x_axis = if is_single { json!({ "type": "category" }) } else { axis(curve.x_unit, &xs) };
    let layout = json!({ "xaxis": x_axis, "yaxis": axis(curve.y_unit, &[]), "shapes": Vec::from_iter(mark), "showlegend": !is_single });
    let title =
        format!("{}{}", finding.id, if finding.value.is_some() { "" } else { ": not found" });
    Some(Chart::new(&title, &format!("{}.", curve.title), data.collect(), layout))
}

pub fn charts(outcome: &Outcome) -> Vec<Chart> {
    outcome
        .findings
        .iter()
        .flatten()
        .chain(&outcome.not_found)
        .filter_map(chart)
        .take(MAX_OVERVIEWS)
        .collect()
}
