//! Things side by side: tests, the rows of a sweep, and the changes of a comparison.

use iogauge_core::result::{Comparison, Judgement, Row, Run, Table};
use iogauge_core::units::show_ns;
use serde_json::{Value, json};

use super::{ALARM, COLOURS, Chart, GREY, Unit, band, in_legend, label, with, wrapped};
use crate::pages::{comparison, studies};
use crate::summary;

const MAX_BARS: usize = 120;

struct Bar {
    name: String,
    value: Option<f64>,
    interval: Option<(f64, f64)>,
    /// The load and the latency, without which the figure means nothing.
    about: String,
    stands_out: bool,
}

/// Rows go by number, so that equal or numeric names stay apart and in order.
fn rows_axis(names: impl Iterator<Item = String>) -> Value {
    let names = Vec::from_iter(names.map(|name| wrapped(&name, 32)));
    json!({ "tickvals": Vec::from_iter(0..names.len()), "ticktext": names, "range": [names.len() as f64 - 0.5, -0.5], "showgrid": false, "zeroline": false, "ticklabelstandoff": 8 })
}

fn whiskers(reaches: impl Iterator<Item = Option<(f64, f64)>>) -> Value {
    let (below, above): (Vec<_>, Vec<_>) = reaches.map(Option::unzip).unzip();
    json!({ "type": "data", "array": above, "arrayminus": below, "color": GREY, "thickness": 1.6 })
}

fn bars(title: &str, caption: &str, axis: Value, unit: Unit, bars: &[Bar]) -> Chart {
    let cut = if bars.len() > MAX_BARS {
        format!(" Only the first {MAX_BARS} are drawn.")
    } else {
        String::new()
    };
    let bars = &bars[..bars.len().min(MAX_BARS)];
    let reach = |bar: &Bar| {
        bar.value
            .zip(bar.interval)
            .map(|(value, (low, high))| (unit.plotted(value - low), unit.plotted(high - value)))
    };
    let trace = json!({
        "type": "bar", "orientation": "h", "hovertemplate": "<b>%{x}</b><br>%{customdata}<extra></extra>",
        "y": Vec::from_iter(0..bars.len()),
        "x": Vec::from_iter(bars.iter().map(|bar| bar.value.map(|value| unit.plotted(value)))),
        "customdata": Vec::from_iter(bars.iter().map(|bar| wrapped(&bar.about, 50))),
        "marker": { "color": Vec::from_iter(bars.iter().map(|bar| COLOURS[usize::from(bar.stands_out)])) },
        "error_x": whiskers(bars.iter().map(reach)),
    });
    let layout = json!({ "xaxis": axis, "yaxis": rows_axis(bars.iter().map(|bar| bar.name.clone())), "bargap": 0.35 });
    Chart {
        height: 100 + 30 * bars.len(),
        ..Chart::new(title, &format!("{caption}{cut}"), vec![trace], layout)
    }
}

pub fn runs(runs: &[Run]) -> Vec<Chart> {
    let runs = Vec::from_iter(runs.iter().filter(|run| run.ops.total.is_used()));
    let chart = |(title, unit): (&str, Unit)| {
        let bar = |run: &&Run| {
            let total = &run.ops.total;
            let scale =
                if unit == Unit::Iops { 1.0 } else { total.bytes as f64 / total.ops.max(1) as f64 };
            Bar {
                name: run.title(),
                value: if unit == Unit::Iops { total.iops } else { total.bytes_per_s },
                interval: run.iops_ci95.map(|(low, high)| (low * scale, high * scale)),
                about: format!("{}: {}", run.test.describe_fully(), summary(run)),
                stands_out: false,
            }
        };
        bars(
            title,
            "With 95% intervals, where a run has one. The table above has each latency.",
            unit.axis(),
            unit,
            &Vec::from_iter(runs.iter().map(bar)),
        )
    };
    [("IOPS of each run", Unit::Iops), ("Throughput of each run", Unit::BytesPerS)]
        .into_iter()
        .filter(|_| runs.len() > 1)
        .map(chart)
        .collect()
}

pub fn hosts(run: &Run) -> Option<Chart> {
    let bar = |host: &iogauge_core::result::Host| Bar {
        name: host.name.clone(),
        value: host.ops.total.iops,
        interval: None,
        about: format!(
            "{}, mean latency {}",
            run.test.describe_fully(),
            host.ops.total.latency_ns.mean.map_or("unknown".into(), show_ns)
        ),
        stands_out: host.is_straggler,
    };
    let mut all = Vec::from_iter(run.hosts.iter().map(bar));
    all.sort_by(|a, b| a.value.unwrap_or(0.0).total_cmp(&b.value.unwrap_or(0.0)));
    (!all.is_empty()).then(|| {
        bars(
            &format!("Each host in {}", run.title()),
            "Slowest first. Stragglers are orange.",
            Unit::Iops.axis(),
            Unit::Iops,
            &all,
        )
    })
}

fn about(row: &Row) -> String {
    row.mean_ns.map_or(row.load.clone(), |ns| format!("{}, mean latency {}", row.load, show_ns(ns)))
}

pub fn table(table: &Table) -> Vec<Chart> {
    let unit = Unit::of(&table.metric);
    let what = match (unit, table.metric.as_str()) {
        (Unit::Iops, _) => "IOPS".to_owned(),
        (Unit::BytesPerS, _) => "Throughput (MiB/s)".to_owned(),
        (_, "cpu_ns_per_op") => "CPU per operation".to_owned(),
        (_, metric) => format!("Latency, {metric}"),
    };
    let of = table.name.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    let bar = |(at, row): (usize, &Row)| Bar {
        name: studies::setting(table, row),
        value: row.value,
        interval: row.value_ci95,
        about: about(row),
        stands_out: table.sweet_spot == Some(at),
    };
    let caption = if table.sweet_spot.is_some() {
        "With 95% intervals across runs. The sweet spot is orange."
    } else {
        ""
    };
    let axis = with(unit.axis(), json!({ "title": { "text": label(&what) } }));
    let title = format!("{what}{of} by {}", table.axes.join(", "));
    let mut charts = vec![bars(
        &title,
        caption,
        axis,
        unit,
        &Vec::from_iter(table.rows.iter().enumerate().map(bar)),
    )];
    charts.extend(heat_map(table, &what, unit));
    charts
}

/// The last axis across, and the others down.
fn heat_map(table: &Table, what: &str, unit: Unit) -> Option<Chart> {
    let (across, down) = table.axes.split_last()?;
    let (mut xs, mut ys, mut cells) = (Vec::new(), Vec::new(), std::collections::BTreeMap::new());
    let index = |names: &mut Vec<String>, name: String| {
        names.iter().position(|own| *own == name).unwrap_or_else(|| {
            names.push(name);
            names.len() - 1
        })
    };
    for row in table.rows.iter().take(20 * MAX_BARS) {
        let (last, others) = row.values.split_last()?;
        cells.insert((index(&mut ys, others.join(", ")), index(&mut xs, last.clone())), row);
    }
    let grid = |of: &dyn Fn(&Row) -> Option<Value>| {
        Vec::from_iter(
            (0..ys.len()).map(|y| Vec::from_iter((0..xs.len()).map(|x| of(cells.get(&(y, x))?)))),
        )
    };
    let trace = json!({
        "type": "heatmap", "colorscale": "Viridis", "xgap": 2, "ygap": 2, "hoverongaps": false, "showscale": false,
        "texttemplate": "%{text}", "hovertemplate": "<b>%{text}</b><br>%{customdata}<extra></extra>",
        "z": grid(&|row| Some(json!(unit.plotted(row.value?)))),
        "text": grid(&|row| Some(json!(row.value.map_or(String::new(), |value| unit.show(value))))),
        "customdata": grid(&|row| Some(json!(wrapped(&about(row), 50)))),
    });
    let titled = |axis, title: &str| with(axis, json!({ "title": { "text": label(title) } }));
    let x_axis =
        with(rows_axis(xs.iter().cloned()), json!({ "range": [-0.5, xs.len() as f64 - 0.5] }));
    let layout = json!({ "xaxis": titled(x_axis, across), "yaxis": titled(rows_axis(ys.iter().cloned()), &down.join(", ")) });
    let chart =
        Chart::new(&format!("{what} as a heat map"), "Brighter is higher.", vec![trace], layout);
    (xs.len() * ys.len() <= 100 * MAX_BARS)
        .then_some(Chart { height: (100 + 45 * ys.len()).min(1200), ..chart })
}

pub fn changes(pair: &Comparison, margin_pct: f64) -> Chart {
    let looks = [
        (Judgement::Better, COLOURS[2], "triangle-up"),
        (Judgement::Worse, ALARM, "triangle-down"),
        (Judgement::Equivalent, COLOURS[0], "square"),
        (Judgement::Undecided, GREY, "circle"),
    ];
    let trace = |(verdict, colour, symbol): (Judgement, &str, &str)| {
        let (rows, metrics): (Vec<_>, Vec<_>) = pair
            .metrics
            .iter()
            .enumerate()
            .filter(|(_, metric)| metric.change.verdict == verdict)
            .unzip();
        let changes = || metrics.iter().map(|metric| metric.change);
        (!rows.is_empty()).then(|| json!({
            "name": verdict.name(), "mode": "markers", "marker": { "color": colour, "symbol": symbol, "size": 11 },
            "hovertemplate": "%{x:+.1f}%", "y": rows,
            "x": Vec::from_iter(changes().map(|change| change.change_pct)),
            "error_x": with(whiskers(changes().map(|change| change.interval_pct.map(|(low, high)| (change.change_pct - low, high - change.change_pct)))), json!({ "color": colour })),
        }))
    };
    let names = pair
        .metrics
        .iter()
        .map(comparison::cells)
        .map(|[name, before, after, ..]| format!("{name}: {before} → {after}"));
    // One very wide interval would squeeze all the others into a point.
    let reach = pair
        .metrics
        .iter()
        .map(|metric| 2.5 * metric.change.change_pct.abs())
        .fold(6.0 * margin_pct.max(1.0), f64::max);
    let layout = json!({
        "xaxis": { "title": { "text": "Change from before to after (%)" }, "range": [-reach.min(100.0), reach], "zerolinecolor": GREY },
        "yaxis": rows_axis(names), "showlegend": true,
        "shapes": [in_legend(band(json!(-margin_pct), json!(margin_pct), GREY), "margin")],
    });
    let data = looks.into_iter().filter_map(trace).collect();
    Chart {
        height: 120 + 36 * pair.metrics.len(),
        ..Chart::new(&comparison::title(pair), &pair.load, data, layout)
    }
}
