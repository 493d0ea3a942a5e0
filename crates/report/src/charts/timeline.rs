//! One run over time.

use iogauge_core::evidence::DeviceCounts;
use std::collections::BTreeMap;

use iogauge_core::result::{Breakdown, OutsideEvent, Run, Spread, Stats};
use iogauge_core::text::printable;
use iogauge_core::units::show_seconds;
use serde::Serialize;
use serde_json::{Value, json};

use super::thin::{Slice, slices};
use super::{
    ALARM, COLOURS, Chart, GREY, Unit, band, curves, in_legend, line, rule, short, with, wrapped,
};
use crate::summary;

/// Stalls, and events, that one chart marks.
const MAX_MARKS: usize = 100;

#[derive(Debug, Serialize)]
pub struct View {
    label: String,
    caption: String,
    /// For the traces that have no x of their own.
    x: Vec<Value>,
    step_s: f64,
    /// For the charts that have no x axis of their own.
    layout: Value,
    charts: Vec<Chart>,
}

struct Timeline<'a> {
    run: &'a Run,
    slices: Vec<Slice<'a>>,
    /// The kind of operation whose latency speaks for the run.
    kind: &'a str,
    /// Says what a point stands for, if it is more than a second.
    thinned: Option<String>,
}

impl View {
    pub fn of(run: &Run, label: String, events: &[OutsideEvent], points: usize) -> View {
        let (slices, end_s) = (slices(&run.intervals, points), run.warmup_s + run.duration_s);
        let step_s = end_s / slices.len().max(1) as f64;
        let kind = match run.ops.felt() {
            ("commit latency", _) => "commit",
            (_, total) if total.is_used() => "total",
            _ => run.ops.kinds().next().map_or("total", |(name, _)| name),
        };
        let thinned =
            (step_s > 1.2).then(|| format!("Each point is about {}", show_seconds(step_s.round())));
        let timeline = Timeline { run, slices, kind, thinned };
        let (layout, markers) = timeline.frame(events);
        let mut charts = Vec::new();
        if !timeline.slices.is_empty() {
            charts = vec![
                timeline.rate(Unit::Iops, |stats| stats.iops),
                timeline.rate(Unit::BytesPerS, |stats| stats.bytes_per_s),
                timeline.latency(),
            ];
            if run.test.app.is_some() {
                charts.splice(1..2, timeline.devices());
            }
            charts.iter_mut().for_each(|chart| chart.data.extend(markers.clone()));
        }
        charts.extend(
            [timeline.heat_map(points / 3), curves::percentiles(run), timeline.cores()]
                .into_iter()
                .flatten(),
        );
        View {
            caption: printable(&format!(
                "{label}. {}: {}.",
                run.test.describe_fully(),
                summary(run)
            ))
            .into(),
            label: printable(&label).into(),
            x: timeline
                .slices
                .iter()
                .map(|slice| timeline.at(slice.start_s() + slice.duration_s() / 2.0))
                .collect(),
            step_s,
            layout,
            charts,
        }
    }
}

impl Timeline<'_> {
    /// Without a zone, so that Plotly shows it as it is.
    fn at(&self, offset_s: f64) -> Value {
        self.run.time_at(offset_s).map_or(json!(short(offset_s)), |at| {
            json!(at.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string())
        })
    }

    /// The time axis with its warm-up, stalls and events, and the trace that names those events.
    fn frame(&self, events: &[OutsideEvent]) -> (Value, Option<Value>) {
        let (run, end_s) = (self.run, self.run.warmup_s + self.run.duration_s);
        let offset_s = |event: &OutsideEvent| {
            Some(
                event
                    .at
                    .parse::<jiff::Timestamp>()
                    .ok()?
                    .duration_since(run.time_at(0.0)?)
                    .as_secs_f64(),
            )
        };
        let events = events.iter().filter_map(|event| Some((offset_s(event)?, event)));
        let events = Vec::from_iter(
            events.filter(|(at_s, _)| (-1.0..=end_s + 1.0).contains(at_s)).take(MAX_MARKS),
        );
        let mut stalls = Vec::from_iter(&run.stalls);
        stalls.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
        let mut shapes = Vec::from_iter(
            (run.warmup_s > 0.0)
                .then(|| in_legend(band(self.at(0.0), self.at(run.warmup_s), GREY), "warm-up")),
        );
        for (number, stall) in stalls.iter().take(MAX_MARKS).enumerate() {
            // The outline keeps a short stall visible in a long run.
            let shape = with(
                band(self.at(stall.start_s), self.at(stall.start_s + stall.duration_s), ALARM),
                json!({ "line": { "color": ALARM, "width": 2 } }),
            );
            shapes.push(if number == 0 { in_legend(shape, "stall") } else { shape });
        }
        shapes.extend(events.iter().map(|(at_s, _)| rule("x", self.at(*at_s), COLOURS[3])));
        let checkpoints =
            run.intervals.iter().filter(|own| own.checkpoints > Some(0.0)).take(MAX_MARKS);
        for (number, interval) in checkpoints.enumerate() {
            let shape = rule("x", self.at(interval.start_s), COLOURS[2]);
            shapes.push(if number == 0 { in_legend(shape, "checkpoint") } else { shape });
        }
        let markers = (!events.is_empty()).then(|| json!({
            "name": "event", "mode": "markers", "yaxis": "y2", "cliponaxis": false, "hovertemplate": "%{text}<extra></extra>",
            "marker": { "symbol": "triangle-down", "size": 11, "color": COLOURS[3] },
            "x": Vec::from_iter(events.iter().map(|(at_s, _)| self.at(*at_s))),
            "y": vec![0.97; events.len()],
            "text": Vec::from_iter(events.iter().map(|(_, event)| wrapped(&event.text, 50))),
        }));
        let title = if run.time_at(0.0).is_some() { "Time (UTC)" } else { "Time (s)" };
        let (from_s, to_s) = events
            .iter()
            .fold((0.0, end_s), |(from_s, to_s), (at_s, _)| (at_s.min(from_s), at_s.max(to_s)));
        let layout = json!({
            "xaxis": { "title": { "text": title }, "range": [self.at(from_s), self.at(to_s)] },
            "yaxis2": { "overlaying": "y", "range": [0, 1], "visible": false, "fixedrange": true },
            "shapes": shapes, "hovermode": "x unified", "showlegend": true,
        });
        (layout, markers)
    }

    fn rate(&self, unit: Unit, figure: fn(&Stats) -> Option<f64>) -> Chart {
        let means = |of: &dyn Fn(&Breakdown) -> Option<f64>| {
            Vec::from_iter(self.slices.iter().map(|slice| {
                slice.mean(|interval| of(&interval.ops)).map(|value| unit.plotted(value))
            }))
        };
        let mut data = Vec::new();
        if self.thinned.is_some() {
            let ranges = Vec::from_iter(
                self.slices.iter().map(|slice| slice.range(|ops| figure(&ops.total))),
            );
            let edge = |name, side: fn((f64, f64)) -> f64| {
                let y = ranges.iter().map(|range| range.map(|range| unit.plotted(side(range))));
                with(
                    line(name, COLOURS[4], y),
                    json!({ "showlegend": false, "line": { "color": COLOURS[4], "width": 0.7 } }),
                )
            };
            data.push(edge("slowest second", |range| range.0));
            data.push(with(
                edge("fastest second", |range| range.1),
                json!({ "fill": "tonexty", "fillcolor": "rgba(86,180,233,0.25)" }),
            ));
        }
        let kinds = self
            .run
            .ops
            .kinds()
            .filter(|(name, stats)| *name != "commit" && figure(stats) > Some(0.0));
        let kinds = Vec::from_iter(kinds.map(|(name, _)| name));
        let whole = if self.run.test.app.is_some() {
            "all"
        } else if self.run.ops.read.is_used() == self.run.ops.write.is_used() {
            "reads and writes"
        } else if self.run.ops.read.is_used() {
            "read"
        } else {
            "write"
        };
        data.push(with(
            line(whole, COLOURS[0], means(&|ops| figure(&ops.total))),
            json!({ "meta": "averaged" }),
        ));
        for (kind, colour) in
            kinds.into_iter().filter(|kind| *kind != whole).zip(COLOURS[1..].iter().cycle())
        {
            let of = |ops: &Breakdown| {
                ops.kinds()
                    .find(|(name, _)| *name == kind)
                    .map_or(Some(0.0), |(_, stats)| figure(stats))
            };
            data.push(line(kind, colour, means(&of)));
        }
        let caption = self
            .thinned
            .as_ref()
            .map(|each| format!("{each}; the band spans its slowest and fastest second."));
        if let Some(app) = &self.run.test.app {
            let axis = with(unit.axis(), json!({ "title": { "text": "A second" } }));
            return Chart::new(
                &format!("The {}s over time", app.noun()),
                &caption.unwrap_or_default(),
                data,
                json!({ "yaxis": axis }),
            );
        }
        let title = if unit == Unit::Iops { "IOPS over time" } else { "Throughput over time" };
        Chart::new(title, &caption.unwrap_or_default(), data, json!({ "yaxis": unit.axis() }))
    }

    /// What the devices below an application did meanwhile, by their own counters.
    fn devices(&self) -> Vec<Chart> {
        let chart = |title: &str, unit: Unit, figure: fn(&DeviceCounts, f64) -> Option<f64>| {
            let trace = |(name, colour): (&String, &str)| {
                let mean = |slice: &Slice<'_>| {
                    slice.mean(|interval| figure(interval.devices.get(name)?, interval.duration_s))
                };
                line(
                    name,
                    colour,
                    self.slices.iter().map(|slice| mean(slice).map(|value| unit.plotted(value))),
                )
            };
            let data = Vec::from_iter(self.run.devices.keys().zip(COLOURS).map(trace));
            let is_used = self.run.devices.values().any(|own| figure(own, 1.0) > Some(0.0));
            is_used.then(|| Chart::new(title, "", data, json!({ "yaxis": unit.axis() })))
        };
        let iops = chart("Device IOPS", Unit::Iops, |own, seconds| {
            Some((own.read_ops + own.write_ops) as f64 / seconds)
        });
        let latency = chart("Device latency", Unit::Ns, |own, _| {
            Some(own.wait_ns?.checked_div(own.read_ops + own.write_ops)? as f64)
        });
        iops.into_iter().chain(latency).collect()
    }

    fn latency(&self) -> Chart {
        let worst = |of: fn(&Spread) -> Option<u64>| {
            self.slices.iter().map(move |slice| {
                slice
                    .latencies(self.kind)
                    .filter_map(of)
                    .max()
                    .map(|ns| Unit::Ns.plotted(ns as f64))
            })
        };
        let means =
            self.slices.iter().map(|slice| slice.mean_ns(self.kind).map(|ns| Unit::Ns.plotted(ns)));
        let spreads = Vec::from_iter(Slice(&self.run.intervals).latencies(self.kind));
        let is_thin =
            spreads.iter().filter(|spread| spread.supports(99.0)).count() * 2 < spreads.len();
        let data = vec![
            with(line("mean", COLOURS[0], means), json!({ "meta": "averaged" })),
            line(if is_thin { "~p99" } else { "p99" }, COLOURS[1], worst(|spread| spread.p99)),
            with(
                line("max", GREY, worst(|spread| spread.max)),
                json!({ "line": { "color": GREY, "width": 1 } }),
            ),
        ];
        let caption = [
            self.thinned
                .as_ref()
                .map(|each| format!("{each}, and shows its worst p99 and maximum.")),
            is_thin
                .then(|| "~ Most points have fewer than ten samples beyond their p99.".to_owned()),
        ];
        let title = if self.kind == "total" {
            "Latency over time".to_owned()
        } else {
            format!("Latency over time: {}", self.kind)
        };
        Chart::new(
            &title,
            &Vec::from_iter(caption.into_iter().flatten()).join(" "),
            data,
            json!({ "yaxis": Unit::Ns.log_axis() }),
        )
    }

    fn edges(&self, slices: &[Slice<'_>]) -> Vec<Value> {
        let end_s = slices.last().map(|last| last.start_s() + last.duration_s());
        slices.iter().map(|slice| slice.start_s()).chain(end_s).map(|at_s| self.at(at_s)).collect()
    }

    fn heat_map(&self, columns: usize) -> Option<Chart> {
        // Two rows to each doubling, as in the intervals' histograms.
        let row_of = |ns: u64| {
            let doubling = ns.max(2).ilog2();
            2 * doubling + (ns.max(2) >> (doubling - 1) & 1) as u32
        };
        let edge_ns = |row: u32| f64::from(2 + row % 2) * 2f64.powi(row as i32 / 2 - 1);
        let (slices, mut counts) =
            (slices(&self.run.intervals, columns.max(30)), BTreeMap::<u32, Vec<u64>>::new());
        for (column, slice) in slices.iter().enumerate() {
            for &(ns, count) in slice.latencies(self.kind).flat_map(|spread| &spread.histogram) {
                let cell =
                    &mut counts.entry(row_of(ns)).or_insert_with(|| vec![0; slices.len()])[column];
                *cell = cell.saturating_add(count);
            }
        }
        let (low, high) = (*counts.first_key_value()?.0, *counts.last_key_value()?.0);
        let trace = json!({
            "type": "heatmap", "meta": "counts", "colorscale": "Viridis", "hoverongaps": false, "zmin": 0,
            "hovertemplate": "%{customdata:,} operations near %{y}<extra></extra>",
            "colorbar": { "title": { "text": "Operations", "side": "right" }, "thickness": 10, "outlinewidth": 0,
                "tickvals": Vec::from_iter(0..10), "ticktext": ["1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G"] },
            "x": self.edges(&slices),
            "y": Vec::from_iter((low..=high + 1).map(|row| Unit::Ns.plotted(edge_ns(row)))),
            "z": Vec::from_iter((low..=high).map(|row| counts.remove(&row).unwrap_or_else(|| vec![0; slices.len()]))),
        });
        let layout =
            json!({ "yaxis": Unit::Ns.log_axis(), "hovermode": "closest", "showlegend": false });
        Some(Chart::new(
            "Latency heat map",
            "How many operations took how long. Separate bands point to a cache or a throttle.",
            vec![trace],
            layout,
        ))
    }

    fn cores(&self) -> Option<Chart> {
        let cores = self
            .run
            .intervals
            .iter()
            .map(|interval| interval.cpu.cores_pct.len())
            .max()
            .filter(|cores| *cores > 0)?;
        let busy = |slice: &Slice<'_>, core: usize| {
            slice
                .mean(|interval| interval.cpu.cores_pct.get(core).copied().flatten().map(f64::from))
                .map(|pct| pct.round())
        };
        if cores <= COLOURS.len() {
            let trace = |core: usize| {
                line(
                    &format!("core {core}"),
                    COLOURS[core],
                    self.slices.iter().map(|slice| busy(slice, core)),
                )
            };
            let axis = json!({ "title": { "text": "Busy (%)" }, "range": [0, 102] });
            return Some(Chart::new(
                "CPU per core",
                "",
                (0..cores).map(trace).collect(),
                json!({ "yaxis": axis }),
            ));
        }
        let slices = slices(&self.run.intervals, (self.slices.len() * 8 / cores).max(10));
        let trace = json!({
            "type": "heatmap", "colorscale": "Viridis", "zmin": 0, "zmax": 100, "hovertemplate": "core %{y}: %{z}%<extra></extra>",
            "colorbar": { "title": { "text": "Busy (%)", "side": "right" }, "thickness": 10, "outlinewidth": 0 },
            "x": self.edges(&slices),
            "z": Vec::from_iter((0..cores).map(|core| Vec::from_iter(slices.iter().map(|slice| busy(slice, core).map(|pct| pct as u8))))),
        });
        let layout = json!({ "yaxis": { "title": { "text": "Core" } }, "hovermode": "closest", "showlegend": false });
        Some(Chart::new("CPU per core", "", vec![trace], layout))
    }
}
