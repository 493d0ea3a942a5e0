//! Curves: latency by percentile, latency by load, and a test over the months.

use iogauge_core::histogram::Histogram;
use iogauge_core::result::{Brief, Capacity, History, Outcome, Point, Run, Spread};
use iogauge_core::slo::Slo;
use serde_json::{Value, json};

use super::{
    ALARM, COLOURS, Chart, GREY, Unit, in_legend, label, line, rule, short, with, wrapped,
};
use crate::pages::history;

/// Percentiles and their times: from the histogram, or else the few that another tool gave.
fn points(spread: &Spread) -> Vec<(f64, u64)> {
    // Buckets without percentiles are too coarse to have any.
    if spread.histogram.is_empty() || spread.p50.is_none() {
        let named = [
            (50.0, spread.p50),
            (90.0, spread.p90),
            (99.0, spread.p99),
            (99.9, spread.p99_9),
            (99.99, spread.p99_99),
        ];
        return named.into_iter().filter_map(|(pct, ns)| Some((pct, ns?))).collect();
    }
    let mut all = Histogram::default();
    spread.histogram.iter().for_each(|&(ns, count)| all.record(ns, count));
    let tail = (1..)
        .map(|step| 0.1 * 10f64.powf(-f64::from(step) / 6.0))
        .take_while(|left| left * all.count() as f64 >= 1.0);
    let pcts = [10.0, 25.0, 50.0, 65.0, 75.0, 85.0, 90.0]
        .into_iter()
        .chain(tail.map(|left| 100.0 - short(100.0 * left)));
    pcts.filter_map(|pct| Some((pct, all.percentile_ns(pct)?))).collect()
}

pub fn percentiles(run: &Run) -> Option<Chart> {
    let is_paced = run.test.streams.iter().any(|stream| stream.is_paced());
    let kinds = run.ops.kinds().map(|(name, stats)| (name, &stats.latency_ns));
    let spreads = kinds.chain(is_paced.then_some(("service time", &run.ops.felt().1.service_ns)));
    let trace = |((name, spread), colour): ((&str, &Spread), &&str)| {
        let points = points(spread);
        let marks = points
            .iter()
            .map(|(pct, _)| if spread.supports(*pct) { "circle" } else { "circle-open" });
        (!points.is_empty()).then(|| with(line(name, colour, points.iter().map(|(_, ns)| Some(Unit::Ns.plotted(*ns as f64)))), json!({
            "mode": "lines+markers", "marker": { "symbol": Vec::from_iter(marks), "size": 6 },
            "x": Vec::from_iter(points.iter().map(|(pct, _)| short(100.0 / (100.0 - pct)))),
            "text": Vec::from_iter(points.iter().map(|(pct, _)| (pct * 1e6).round() / 1e6)),
            "hovertemplate": "p%{text}: %{y}",
        })))
    };
    let data = Vec::from_iter(spreads.zip(COLOURS.iter().cycle()).filter_map(trace));
    let axis = json!({
        "title": { "text": "Percentile" }, "type": "log",
        "tickvals": [2.0, 10.0, 100.0, 1e3, 1e4, 1e5, 1e6, 1e7],
        "ticktext": ["50%", "90%", "99%", "99.9%", "99.99%", "99.999%", "99.9999%", "99.99999%"],
    });
    let layout = json!({ "xaxis": axis, "yaxis": Unit::Ns.log_axis(), "showlegend": true });
    (!data.is_empty()).then(|| {
        Chart::new(
            "Latency by percentile",
            "A hollow point has fewer than ten samples beyond it.",
            data,
            layout,
        )
    })
}

pub fn load(outcome: &Outcome, capacity: &Capacity) -> Chart {
    let x = Vec::from_iter(
        capacity.curve.iter().map(|point| point.users.map_or(short(point.offered_iops), f64::from)),
    );
    let of_users = capacity.curve.iter().any(|point| point.users.is_some());
    let (most, knee) = if of_users {
        (capacity.users.map(|users| users as f64), None)
    } else {
        (capacity.iops, capacity.knee_iops)
    };
    let marks = Vec::from_iter(
        capacity.curve.iter().map(|point| if point.missed.is_some() { "x" } else { "circle" }),
    );
    let trace = |name: &str, colour: &str, of: &dyn Fn(&Point) -> Option<f64>| {
        let y = capacity.curve.iter().map(|point| of(point).map(|ns| Unit::Ns.plotted(ns)));
        with(
            line(name, colour, y),
            json!({ "x": x, "mode": "lines+markers", "marker": { "symbol": marks, "size": 8 } }),
        )
    };
    let (mut data, mut shapes) = (Vec::new(), Vec::<Value>::new());
    let answer = outcome.decisive_runs().next();
    let limits = answer
        .iter()
        .flat_map(|run| &run.test.slo)
        .filter_map(|slo: &Slo| Some((slo.to_string(), slo.limit_ns()?)));
    let mut names = Vec::new();
    for ((slo, limit_ns), colour) in limits.zip([ALARM, COLOURS[3], COLOURS[1]].into_iter().cycle())
    {
        let value = |point: &Point| {
            outcome
                .runs
                .get(point.run)?
                .objectives
                .iter()
                .find(|objective| objective.slo == slo)?
                .value
        };
        let name = slo.split(['<', '>']).next().unwrap_or_default().trim().to_owned();
        data.push(trace(&name, colour, &value));
        // As a trace, so that the axis reaches it.
        let level =
            line(&format!("objective {slo}"), colour, [Some(Unit::Ns.plotted(limit_ns)); 2]);
        data.push(with(level, json!({ "x": [x.first(), x.last()], "hoverinfo": "skip", "line": { "color": colour, "width": 1.2, "dash": "dash" } })));
        names.push(name);
    }
    data.extend(
        (!names.iter().any(|name| name == "mean"))
            .then(|| trace("mean", COLOURS[0], &|point| point.mean_ns)),
    );
    shapes.extend(knee.map(|iops| in_legend(rule("x", json!(iops), GREY), "knee")));
    shapes.extend(most.map(|iops| in_legend(rule("x", json!(iops), COLOURS[2]), "capacity")));
    // An answer far below the first probe would be squeezed against the axis.
    let is_wide = most.zip(x.last()).is_some_and(|(iops, most)| *most > 8.0 * iops);
    let axis = if is_wide { Unit::Iops.log_axis() } else { Unit::Iops.axis() };
    let layout = json!({
        "xaxis": with(axis, json!({ "title": { "text": if of_users { "Users" } else { "Offered load (IOPS)" } } })),
        "yaxis": Unit::Ns.log_axis(), "shapes": shapes, "showlegend": true, "hovermode": "x unified",
    });
    let load = answer.map(|run| run.test.describe_fully()).unwrap_or_default();
    let caption = format!("A cross marks a load that was too high. At the capacity: {load}.");
    Chart { height: 380, ..Chart::new("Latency against load", &caption, data, layout) }
}

pub fn trend(history: &History) -> Vec<Chart> {
    let runs = history::trend(history);
    if history.test.is_none() || runs.is_empty() {
        return Vec::new();
    }
    let trace = |name: &str, colour: &str, unit: Unit, of: fn(&Brief) -> Option<f64>| {
        let about = |(entry, run): &(&iogauge_core::result::Entry, &Brief)| {
            let mean = run.mean_ns.map(|ns| format!(", mean latency {}", Unit::Ns.show(ns)));
            format!(
                "{}<br>{}",
                label(entry.label.as_ref().unwrap_or(&entry.id)),
                wrapped(&format!("{}{}", run.load, mean.unwrap_or_default()), 50)
            )
        };
        with(
            line(
                name,
                colour,
                runs.iter().map(|(_, run)| of(run).map(|value| unit.plotted(value))),
            ),
            json!({
                "mode": "lines+markers",
                "x": Vec::from_iter(runs.iter().map(|(entry, _)| label(entry.started_at.trim_end_matches('Z')))),
                "text": Vec::from_iter(runs.iter().map(about)),
            }),
        )
    };
    let layout = |unit: Unit| json!({ "xaxis": { "title": { "text": "Started (UTC)" }, "type": "date" }, "yaxis": unit.axis() });
    let latencies = vec![
        trace("mean", COLOURS[0], Unit::Ns, |run| run.mean_ns),
        trace("p99", COLOURS[1], Unit::Ns, |run| run.p99_ns.map(|ns| ns as f64)),
    ];
    vec![
        Chart::new(
            "IOPS",
            &runs[runs.len() - 1].1.load,
            vec![trace("IOPS", COLOURS[0], Unit::Iops, |run| run.iops)],
            layout(Unit::Iops),
        ),
        Chart::new("Latency", "", latencies, layout(Unit::Ns)),
    ]
}

/// A counter of two monitoring logs.
pub fn timelines(pair: &iogauge_core::result::Comparison) -> Option<Chart> {
    let trace = |name: String, colour: &str, points: &[(f64, f64)]| {
        let points = Vec::from_iter(points.iter().step_by(points.len().div_ceil(800).max(1)));
        with(
            line(&name, colour, points.iter().map(|point| Some(short(point.1)))),
            json!({ "x": Vec::from_iter(points.iter().map(|point| short(point.0))) }),
        )
    };
    let sides = pair.timelines.iter().zip(["before", "after"]).zip(COLOURS).flat_map(
        |((own, side), colour)| {
            let peaks = with(
                trace(format!("{side}, hourly peak"), colour, &own.hourly_peaks),
                json!({ "mode": "markers" }),
            );
            [trace(format!("{side}, moving average"), colour, &own.moving_average), peaks]
        },
    );
    let layout = json!({ "xaxis": { "title": { "text": "Hours since the log began" } }, "yaxis": { "title": { "text": wrapped(pair.name.rsplit('\\').next()?, 30) }, "rangemode": "tozero" } });
    (pair.timelines.len() == 2).then(|| {
        Chart::new(
            &format!("{} over time", pair.name),
            "The average moves over a fiftieth of each log.",
            sides.collect(),
            layout,
        )
    })
}
