//! The chart of a run's latency by percentile.

use iogauge_core::histogram::Histogram;
use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::Distribution;
use iogauge_core::workload::{Slo, Stream};
use serde_json::{Value, json};

use super::plotly::{
    BLUE, Chart, DASHES, MIN_LINE_POINTS, PALETTE, RED, limit_trace, line_trace, merge,
    round_for_chart, with_dash,
};
use crate::formatting::Quantity;

const FEW_SAMPLES: &str = "A hollow point has fewer than ten samples beyond it.";
const PERCENTILES_UP_TO_90: [f64; 7] = [10.0, 25.0, 50.0, 65.0, 75.0, 85.0, 90.0];
/// Beyond the 90th percentile, there are this many points for each further nine.
const POINTS_PER_NINE: f64 = 6.0;

#[derive(Debug, Clone, Copy)]
struct Percentile {
    pct: f64,
    latency_ns: u64,
}

pub fn chart(run: &Run) -> Option<Chart> {
    let mut distributions: Vec<(&str, &Distribution)> =
        run.ops.kinds().map(|(kind_name, stats)| (kind_name, &stats.latency_ns)).collect();
    if run.test.streams().iter().any(Stream::is_paced) {
        distributions.push(("service time", &run.ops.main_stats().service_ns));
    }
    let traces: Vec<Value> = distributions
        .into_iter()
        .zip(PALETTE.into_iter().cycle())
        .zip(DASHES.into_iter().cycle())
        .filter_map(|(((name, distribution), colour), dash)| {
            Some(with_dash(trace(name, colour, distribution)?, dash))
        })
        .collect();
    (!traces.is_empty()).then(|| Chart::new("Latency by percentile", FEW_SAMPLES, traces, layout()))
}

/// The curve with the limit across it, and a mark at the percentile `pct`, where the limit applies.
pub fn against_objective(distribution: &Distribution, pct: f64, slo: &Slo) -> Option<Chart> {
    let curve = trace("latency", BLUE, distribution)?;
    let position = x_position(pct);
    let curve_end = curve["x"].as_array()?.last()?.as_f64()?;
    let ends = [x_position(PERCENTILES_UP_TO_90[0]), curve_end.max(position)].map(|x| json!(x));
    let limit = Quantity::Latency.to_axis_unit(slo.limit());
    let mark = json!({
        "x": [position],
        "y": [limit],
        "mode": "markers",
        "marker": { "symbol": "diamond", "size": 13, "color": RED },
        "showlegend": false,
        "hoverinfo": "skip",
    });
    let traces = vec![curve, limit_trace(&format!("objective {slo}"), RED, ends, limit), mark];
    let side = if slo.is_upper_limit() { "below" } else { "above" };
    let caption = format!("The curve must pass {side} the diamond. {FEW_SAMPLES}");
    Some(Chart::new("Latency against the objective", &caption, traces, layout()))
}

/// The x value of a percentile is n if one operation in n is slower.
fn x_position(pct: f64) -> f64 {
    round_for_chart(100.0 / (100.0 - pct))
}

fn layout() -> Value {
    let x_axis = json!({
        "title": { "text": "Percentile" },
        "type": "log",
        "tickvals": [2.0, 10.0, 100.0, 1e3, 1e4, 1e5, 1e6, 1e7],
        "ticktext": ["50%", "90%", "99%", "99.9%", "99.99%", "99.999%", "99.9999%", "99.99999%"],
    });
    json!({ "xaxis": x_axis, "yaxis": Quantity::Latency.log_axis(), "showlegend": true })
}

fn trace(name: &str, colour: &str, distribution: &Distribution) -> Option<Value> {
    // Another tool may give a histogram that is too coarse to derive percentiles from.
    let has_fine_histogram = !distribution.histogram.is_empty() && distribution.p50.is_some();
    let points = if has_fine_histogram {
        percentiles_from_histogram(distribution)
    } else {
        stated_percentiles(distribution)
    };
    if points.len() < MIN_LINE_POINTS {
        return None;
    }
    let latencies =
        points.iter().map(|point| Some(Quantity::Latency.to_axis_unit(point.latency_ns as f64)));
    let symbols = points
        .iter()
        .map(|point| if distribution.supports(point.pct) { "circle" } else { "circle-open" });
    let x_values = points.iter().map(|point| x_position(point.pct));
    let rounded_pcts = points.iter().map(|point| (point.pct * 1e6).round() / 1e6);
    let markers = json!({
        "mode": "lines+markers",
        "marker": { "symbol": Vec::from_iter(symbols), "size": 6 },
        "x": Vec::from_iter(x_values),
        "text": Vec::from_iter(rounded_pcts),
        "hovertemplate": "p%{text}: %{y}",
    });
    Some(merge(line_trace(name, colour, latencies), markers))
}

fn stated_percentiles(distribution: &Distribution) -> Vec<Percentile> {
    let stated = [
        (50.0, distribution.p50),
        (90.0, distribution.p90),
        (99.0, distribution.p99),
        (99.9, distribution.p99_9),
        (99.99, distribution.p99_99),
    ];
    stated
        .into_iter()
        .filter_map(|(pct, latency_ns)| Some(Percentile { pct, latency_ns: latency_ns? }))
        .collect()
}

/// Follows the tail for as long as at least one sample lies beyond the percentile.
fn percentiles_from_histogram(distribution: &Distribution) -> Vec<Percentile> {
    let mut histogram = Histogram::default();
    for &(latency_ns, count) in &distribution.histogram {
        histogram.record(latency_ns, count);
    }
    let sample_count = histogram.count() as f64;
    let tail_pcts = (1..)
        .map(|step| 0.1 * 10f64.powf(-f64::from(step) / POINTS_PER_NINE))
        .take_while(|share_beyond| share_beyond * sample_count >= 1.0)
        .map(|share_beyond| 100.0 - round_for_chart(100.0 * share_beyond));
    PERCENTILES_UP_TO_90
        .into_iter()
        .chain(tail_pcts)
        .filter_map(|pct| Some(Percentile { pct, latency_ns: histogram.percentile_ns(pct)? }))
        .collect()
}
