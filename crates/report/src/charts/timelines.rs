//! The line charts of one run's rates and latency over time.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::evidence::DeviceCounts;
use iogauge_core::schema::v1::result::{Distribution, Interval, Stats};
use iogauge_core::units::show_seconds;
use iogauge_core::workload::{OpKind, SloMetric};
use serde_json::{Value, json};

use super::plotly::{
    BLUE, Chart, DASHES, GREY, LIGHT_BLUE, MIN_LINE_POINTS, ORANGE, PALETTE, line_trace, merge,
    with_dash, with_title,
};
use super::time_axis::x_value;
use super::time_slices::{LatencySource, RateRange, TimeSlice, stats_of_kind, time_slices};
use crate::formatting::{FEW_SAMPLES_MARK, Quantity, optional_text};

/// A point that stands for more time than this is explained in the caption.
const MAX_UNEXPLAINED_STEP_S: f64 = 1.2;
const P99: SloMetric = SloMetric::Percentile(99.0);
/// The latencies that are known for each interval.
pub const LATENCY_LINES: [SloMetric; 3] =
    [SloMetric::MeanLatency, P99, SloMetric::Percentile(100.0)];
const TRANSLUCENT_LIGHT_BLUE: &str = "rgba(86,180,233,0.25)";

/// Takes the IOPS or the throughput from some figures.
type RateOf = fn(&Stats) -> Option<f64>;

#[derive(Debug)]
pub struct Timelines<'a> {
    run: &'a Run,
    /// Each becomes one point of each line.
    pub slices: Vec<TimeSlice<'a>>,
}

/// Tells `report.js` to offer a moving average of this trace.
fn with_moving_average(trace: Value) -> Value {
    merge(trace, json!({ "meta": "averaged" }))
}

impl<'a> Timelines<'a> {
    pub fn new(run: &'a Run, max_points: usize) -> Timelines<'a> {
        Timelines { run, slices: time_slices(&run.intervals, max_points) }
    }

    pub fn step_s(&self) -> f64 {
        (self.run.warmup_s + self.run.duration_s) / self.slices.len().max(1) as f64
    }

    /// The time that a point stands for, if that is clearly more than a second.
    fn joined_step_text(&self) -> Option<String> {
        (self.step_s() > MAX_UNEXPLAINED_STEP_S).then(|| show_seconds(self.step_s().round()))
    }

    /// The middle of each slice on the time axis.
    pub fn x_values(&self) -> Vec<Value> {
        let middle_s = |slice: &TimeSlice<'_>| slice.start_s() + slice.duration_s() / 2.0;
        self.slices.iter().map(|slice| x_value(self.run, middle_s(slice))).collect()
    }

    pub fn has_enough_points(&self) -> bool {
        self.slices.len() >= MIN_LINE_POINTS
    }

    pub fn charts(&self) -> Vec<Chart> {
        let mut charts = Vec::from_iter(self.chart_of(Quantity::Iops));
        charts.extend(self.chart_of(Quantity::Throughput));
        // An application's operations have no size, so its devices are shown instead.
        if self.run.test.is_application() && self.has_enough_points() {
            charts.extend(self.device_chart("Device IOPS", Quantity::Iops, device_iops));
            charts.extend(self.device_chart(
                "Device latency",
                Quantity::Latency,
                device_latency_ns,
            ));
        }
        charts.extend(self.chart_of(Quantity::Latency));
        charts
    }

    pub fn chart_of(&self, quantity: Quantity) -> Option<Chart> {
        if !self.has_enough_points() {
            return None;
        }
        let axis_title = quantity.axis_title();
        let chart = match (quantity, self.run.test.load.operation_noun()) {
            (Quantity::Latency, _) => self.latency_chart(&LATENCY_LINES),
            (Quantity::Iops, Some(noun)) => {
                let title = format!("The {noun}s over time");
                self.rate_chart(&title, "Per second", quantity, |stats| stats.iops)
            }
            (Quantity::Iops, None) => {
                self.rate_chart("IOPS over time", axis_title, quantity, |stats| stats.iops)
            }
            (Quantity::Throughput, Some(_)) => return None,
            (Quantity::Throughput, None) => {
                self.rate_chart("Throughput over time", axis_title, quantity, |it| it.bytes_per_s)
            }
        };
        Some(chart)
    }

    /// A line through one value of each slice.
    fn line(
        &self,
        name: &str,
        colour: &str,
        quantity: Quantity,
        value_of: impl Fn(TimeSlice<'a>) -> Option<f64>,
    ) -> Value {
        let values = self
            .slices
            .iter()
            .map(|slice| value_of(*slice).map(|value| quantity.to_axis_unit(value)));
        line_trace(name, colour, values)
    }

    fn rate_chart(
        &self,
        title: &str,
        axis_title: &str,
        quantity: Quantity,
        rate_of: RateOf,
    ) -> Chart {
        let joined_step = self.joined_step_text();
        let mut traces = Vec::new();
        if joined_step.is_some() {
            traces.extend(self.range_band(quantity, rate_of));
        }

        let total_name = self.total_name();
        let total_rate = |interval: &Interval| rate_of(&interval.ops.total);
        traces.push(with_moving_average(
            self.line(total_name, BLUE, quantity, |slice| slice.mean(total_rate)),
        ));

        // A commit is a write together with its flush, so its line would repeat theirs.
        let other_kinds = self.run.ops.kinds().filter(|(name, stats)| {
            ![total_name, OpKind::Commit.name()].contains(name)
                && rate_of(stats).is_some_and(|rate| rate > 0.0)
        });
        let styles = PALETTE[1..].iter().cycle().zip(DASHES[1..].iter().cycle());
        for ((kind_name, _), (colour, dash)) in other_kinds.zip(styles) {
            let kind_rate = |interval: &Interval| {
                stats_of_kind(&interval.ops, kind_name).map_or(Some(0.0), rate_of)
            };
            let line = self.line(kind_name, colour, quantity, |slice| slice.mean(kind_rate));
            traces.push(with_dash(line, dash));
        }

        let caption = optional_text(joined_step, |step| {
            format!(
                "Each point covers about {step}. The band spans its slowest and fastest second."
            )
        });
        Chart::new(
            title,
            &caption,
            traces,
            json!({ "yaxis": with_title(quantity.axis(), axis_title) }),
        )
    }

    /// What the line of the total rate is called.
    fn total_name(&self) -> &'static str {
        let ops = &self.run.ops;
        if self.run.test.is_application() {
            "all"
        } else if ops.read.is_used() == ops.write.is_used() {
            "reads and writes"
        } else if ops.read.is_used() {
            OpKind::Read.name()
        } else {
            OpKind::Write.name()
        }
    }

    /// Two lines for the slowest and the fastest second of each point, and the area between them.
    fn range_band(&self, quantity: Quantity, rate_of: RateOf) -> [Value; 2] {
        let edge = |name: &str, end_of: fn(RateRange) -> f64| {
            let trace = self
                .line(name, LIGHT_BLUE, quantity, |slice| slice.rate_range(rate_of).map(end_of));
            merge(
                trace,
                json!({ "showlegend": false, "line": { "color": LIGHT_BLUE, "width": 0.7 } }),
            )
        };
        let filled_to_previous = json!({ "fill": "tonexty", "fillcolor": TRANSLUCENT_LIGHT_BLUE });
        [
            edge("slowest second", |range| range.lowest),
            merge(edge("fastest second", |range| range.highest), filled_to_previous),
        ]
    }

    /// What the devices did by their own counters. Returns `None` if they were idle.
    fn device_chart(
        &self,
        title: &str,
        quantity: Quantity,
        figure_of: fn(&DeviceCounts, f64) -> Option<f64>,
    ) -> Option<Chart> {
        let is_active = |counts| figure_of(counts, 1.0).is_some_and(|figure| figure > 0.0);
        if !self.run.devices.values().any(is_active) {
            return None;
        }
        let mut traces = Vec::new();
        for (device_name, colour) in self.run.devices.keys().zip(PALETTE) {
            let figure = |interval: &Interval| {
                figure_of(interval.devices.get(device_name)?, interval.duration_s)
            };
            traces.push(self.line(device_name, colour, quantity, |slice| slice.mean(figure)));
        }
        Some(Chart::new(title, "", traces, json!({ "yaxis": quantity.axis() })))
    }

    /// `shown` holds some of [`LATENCY_LINES`].
    pub fn latency_chart(&self, shown: &[SloMetric]) -> Chart {
        let source = LatencySource::of(self.run);
        let worst_line = |name: &str,
                          colour: &str,
                          latency_of: fn(&Distribution) -> Option<u64>| {
            self.line(name, colour, Quantity::Latency, |slice| {
                source.latencies(slice.intervals).filter_map(latency_of).max().map(|ns| ns as f64)
            })
        };
        let latencies: Vec<&Distribution> = source.latencies(&self.run.intervals).collect();
        let reliable_p99_count = latencies.iter().filter(|latency| latency.supports(99.0)).count();
        let is_p99_uncertain = shown.contains(&P99) && reliable_p99_count * 2 < latencies.len();
        let p99_mark = if is_p99_uncertain { FEW_SAMPLES_MARK } else { "" };

        let mean_line =
            self.line("mean", BLUE, Quantity::Latency, |slice| slice.mean_latency_ns(source));
        let max_line = worst_line("max", GREY, |latency| latency.max);
        let lines = [
            with_moving_average(mean_line),
            with_dash(worst_line(&format!("{p99_mark}p99"), ORANGE, |it| it.p99), "dot"),
            merge(max_line, json!({ "line": { "color": GREY, "width": 1.4 } })),
        ];

        let shown_lines = LATENCY_LINES.iter().zip(lines).filter(|(it, _)| shown.contains(it));
        let mut traces: Vec<Value> = shown_lines.map(|(_, line)| line).collect();
        // A watch of the disks' counters knows only the mean.
        traces.retain(|trace| trace["y"].as_array().into_iter().flatten().any(Value::is_number));

        let mut caption = Vec::new();
        if let Some(step) = self.joined_step_text() {
            caption.push(format!(
                "Each point covers about {step}, and shows its worst p99 and maximum."
            ));
        }
        if is_p99_uncertain {
            caption.push(format!(
                "{p99_mark} Most points have fewer than ten samples beyond their p99."
            ));
        }
        let title = match source {
            LatencySource::Total => "Latency over time".to_owned(),
            LatencySource::Kind(kind_name) => format!("Latency over time: {kind_name}"),
        };
        Chart::new(
            &title,
            &caption.join(" "),
            traces,
            json!({ "yaxis": Quantity::Latency.log_axis() }),
        )
    }
}

fn device_iops(counts: &DeviceCounts, duration_s: f64) -> Option<f64> {
    Some((counts.read_ops + counts.write_ops) as f64 / duration_s)
}

fn device_latency_ns(counts: &DeviceCounts, _duration_s: f64) -> Option<f64> {
    Some(counts.wait_ns?.checked_div(counts.read_ops + counts.write_ops)? as f64)
}
