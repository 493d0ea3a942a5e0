//! Chooses the one chart that shows the answer of plain runs, or of a watch.

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::{Distribution, Fit};
use iogauge_core::workload::{Slo, SloMetric};
use serde_json::{Value, json};

use super::limits::{LimitChart, LimitRow};
use super::plotly::{Chart, RED, limit_trace, merge};
use super::time_axis::TimeAxis;
use super::time_slices::{LatencySource, stats_of_kind};
use super::timelines::{LATENCY_LINES, Timelines};
use super::{MAX_POINTS_PER_VIEW, bars, percentiles};
use crate::formatting::Quantity;
use crate::names::run_title;
use crate::pages::objectives::JudgedObjective;
use crate::pages::run_figures::is_about_throughput;

const HEIGHT_PX: usize = 340;

pub fn chart(
    outcome: &Outcome,
    runs: &[&Run],
    objectives: &[JudgedObjective<'_>],
) -> Option<Chart> {
    let of_objectives = match (objectives, runs) {
        ([objective], [run]) => objective.slo.as_ref().and_then(|slo| against(outcome, run, slo)),
        _ => None,
    };
    let of_objectives = of_objectives.or_else(|| against_limits(objectives, runs.len() > 1));
    of_objectives.or_else(|| match runs {
        [run] => without_objective(outcome, run),
        _ => bars::main_run_chart(runs),
    })
}

/// The latency over time, with the first objective that is about the latencies that it shows.
pub fn of_watch(outcome: &Outcome, run: &Run, slos: &[Slo]) -> Option<Chart> {
    let slo =
        slos.iter().find(|slo| LATENCY_LINES.contains(&slo.metric()) && covers_timeline(run, slo));
    over_time(outcome, run, Quantity::Latency, slo)
}

fn without_objective(outcome: &Outcome, run: &Run) -> Option<Chart> {
    let has_moments_to_show = !run.stalls.is_empty() || !outcome.events.is_empty();
    let of_hosts = bars::hosts_chart(run).filter(|_| !has_moments_to_show);
    let quantity = if is_about_throughput(run) { Quantity::Throughput } else { Quantity::Iops };
    of_hosts.or_else(|| over_time(outcome, run, quantity, None)).or_else(|| percentiles::chart(run))
}

/// Returns `None` if no chart of the run shows the very operations that the objective is about.
fn against(outcome: &Outcome, run: &Run, slo: &Slo) -> Option<Chart> {
    let is_about_total = slo.stream_name().is_none() && slo.op_key().is_none();
    let timeline = |quantity| over_time(outcome, run, quantity, Some(slo));
    match slo.metric() {
        _ if slo.needs_baseline() => None,
        SloMetric::Iops if is_about_total => timeline(Quantity::Iops),
        SloMetric::Throughput if is_about_total => timeline(Quantity::Throughput),
        SloMetric::MeanLatency | SloMetric::Percentile(100.0) if covers_timeline(run, slo) => {
            timeline(Quantity::Latency)
        }
        SloMetric::Percentile(99.0) if !run.stalls.is_empty() && covers_timeline(run, slo) => {
            timeline(Quantity::Latency)
        }
        SloMetric::Percentile(pct @ ..100.0) => {
            let chart = percentiles::against_objective(latencies_under(run, slo)?, pct, slo);
            Some(chart?.with_height(HEIGHT_PX))
        }
        _ => None,
    }
}

fn covers_timeline(run: &Run, slo: &Slo) -> bool {
    let source = slo.op_key().map_or(LatencySource::Total, |key| LatencySource::Kind(key.name()));
    // A limit on the longest wait also covers flushes and file operations, which the total leaves out.
    let covers_more = slo.metric() == SloMetric::Percentile(100.0)
        && slo.op_key().is_none()
        && !run.test.is_application()
        && (run.ops.flush.is_used() || !run.ops.other.is_empty());
    slo.stream_name().is_none() && source == LatencySource::of(run) && !covers_more
}

fn latencies_under<'a>(run: &'a Run, slo: &Slo) -> Option<&'a Distribution> {
    let ops = match slo.stream_name() {
        Some(name) => &run.streams.iter().find(|stream| stream.name == name)?.ops,
        None => &run.ops,
    };
    let stats = slo.op_key().map_or(Some(&ops.total), |key| stats_of_kind(ops, key.name()))?;
    Some(&stats.latency_ns)
}

fn over_time(outcome: &Outcome, run: &Run, quantity: Quantity, slo: Option<&Slo>) -> Option<Chart> {
    let timelines = Timelines::new(run, MAX_POINTS_PER_VIEW);
    let mut chart = timelines.chart_of(quantity)?;
    if let Some(slo) = slo.filter(|_| quantity == Quantity::Latency) {
        // Any other latency that crossed the limit would look like a miss.
        chart = timelines.latency_chart(&[slo.metric()]);
    }
    let times = timelines.x_values();
    for trace in &mut chart.data {
        trace["x"] = json!(times);
    }
    if let Some(slo) = slo {
        let ends = [times.first(), times.last()].map(|time| time.cloned().unwrap_or(Value::Null));
        let limit = quantity.to_axis_unit(slo.limit());
        chart.data.push(limit_trace(&format!("objective {slo}"), RED, ends, limit));
    }
    let time_axis = TimeAxis::new(run, &outcome.events);
    chart.data.extend(time_axis.event_trace());
    chart.layout = merge(time_axis.layout(), chart.layout);
    Some(chart.with_height(HEIGHT_PX))
}

fn against_limits(objectives: &[JudgedObjective<'_>], names_runs: bool) -> Option<Chart> {
    let row_of = |judged: &JudgedObjective<'_>| {
        let objective = judged.objective;
        let verdict = match (objective.met, objective.undecided) {
            (true, _) => Fit::Yes,
            (false, true) => Fit::Undecided,
            (false, false) => Fit::No,
        };
        let mut text = judged.value_text();
        if names_runs {
            text += &format!(" in {}", run_title(judged.run));
        }
        Some(LimitRow { name: objective.slo.clone(), headroom: judged.headroom()?, text, verdict })
    };
    let chart = LimitChart {
        title: "Each figure against its objective",
        caption: "A bar to the right is better than the objective, and one to the left is worse.",
        limit_name: "objective",
        rows: objectives.iter().filter_map(row_of).collect(),
    };
    chart.into_chart()
}
