//! The sheets of a result.

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::{ClusterGroup, OutsideEvent, Stats, Verdict};
use iogauge_core::workload::{OpKind, Stream};

use super::sheet::{Record, Sheet, SheetChart, SheetChartKind};
use super::studies::{capacity_answer_sheet, capacity_sheet, findings_sheet, sweep_sheet};
use super::verdicts::pivot_sheet;
use super::watch::log_sheet;
use crate::summary::run_summary;

const MAX_RUNS_WITH_TIMELINES: usize = 9;
const MAX_RUNS_IN_BAR_CHART: usize = 60;

pub fn sheets(outcome: &Outcome) -> Vec<Sheet> {
    let runs = &outcome.runs;
    vec![
        runs_sheet(outcome),
        sweep_sheet(&outcome.tables),
        pivot_sheet(&outcome.tables),
        capacity_sheet(outcome),
        capacity_answer_sheet(outcome),
        findings_sheet(outcome),
        sheet_by_run("Streams", runs, stream_records),
        sheet_by_run("Hosts", runs, host_records),
        Sheet {
            charts: timeline_charts(runs),
            ..sheet_by_run("Intervals", runs, interval_records)
        },
        sheet_by_run("Checks", runs, check_records),
        sheet_by_run("Objectives", runs, objective_records),
        sheet_by_run("Stalls", runs, stall_records),
        log_sheet(outcome),
        Sheet::new("Events", outcome.events.iter().map(event_record)),
        Sheet::new("Groups", outcome.cluster_groups.iter().map(group_record)),
    ]
}

/// A sheet with some rows for each run. Each row starts with the run's key, whose column `run`
/// joins the sheets.
fn sheet_by_run(
    name: &'static str,
    runs: &[Run],
    records_of_run: impl Fn(&Record, &Run) -> Vec<Record>,
) -> Sheet {
    let records = runs.iter().enumerate().flat_map(|(index, run)| {
        let key = Record::default().with("run", index + 1).with("test", &run.name);
        records_of_run(&key, run)
    });
    Sheet::new(name, records)
}

impl Record {
    fn with_main_figures(self, column_prefix: &str, stats: &Stats) -> Record {
        self.with(format!("{column_prefix}iops"), stats.iops)
            .with(format!("{column_prefix}bytes_per_s"), stats.bytes_per_s)
            .with(format!("{column_prefix}mean_ns"), stats.latency_ns.mean)
            .with(format!("{column_prefix}p99_ns"), stats.latency_ns.p99)
    }

    /// The column `samples` tells a reader which of the high percentiles can be trusted.
    fn with_all_figures(self, stats: &Stats) -> Record {
        let latency = &stats.latency_ns;
        self.with_main_figures("", stats)
            .with("p50_ns", latency.p50)
            .with("p90_ns", latency.p90)
            .with("p99_9_ns", latency.p99_9)
            .with("p99_99_ns", latency.p99_99)
            .with("max_ns", latency.max)
            .with("samples", latency.samples())
            .with("ops", stats.ops)
            .with("bytes", stats.bytes)
            .with_first_byte(stats)
    }

    /// These columns are empty unless there is exactly one stream.
    fn with_load(self, streams: &[Stream]) -> Record {
        let only_stream = if streams.len() == 1 { streams.first() } else { None };
        self.with("block_bytes", only_stream.and_then(Stream::only_block_bytes))
            .with("read_pct", only_stream.map(|stream| stream.pct_of(OpKind::Read)))
            .with("random_pct", only_stream.map(Stream::random_pct))
            .with("depth", only_stream.map(|stream| stream.depth))
            .with("workers", only_stream.map(|stream| stream.workers))
    }
}

fn runs_sheet(outcome: &Outcome) -> Sheet {
    let mut sheet = sheet_by_run("Runs", &outcome.runs, |key, run| {
        let record = run_record(key, run);
        vec![record.with("result", &outcome.id).with("result_label", outcome.label.as_ref())]
    });
    let has_better_chart = !outcome.tables.is_empty() || outcome.study.capacity().is_some();
    if outcome.runs.len() > 1 && !has_better_chart {
        sheet.charts.push(SheetChart {
            title: "IOPS of each run (for load and latency, see the \"Runs\" sheet)".to_owned(),
            kind: SheetChartKind::Bars,
            x_column: "test",
            y_columns: &["iops"],
            rows: 0..outcome.runs.len().min(MAX_RUNS_IN_BAR_CHART),
        });
    }
    sheet
}

fn run_record(key: &Record, run: &Run) -> Record {
    let database = run.database.as_ref();
    let objectives_met = (!run.objectives.is_empty()).then(|| !run.has_missed_objective());
    key.clone()
        .with_labels(&run.labels)
        .with("status", run.status.name())
        .with("load", run.test.describe_fully())
        .with_load(run.test.streams())
        .with_all_figures(&run.ops.total)
        .with_interval("iops_ci95", run.iops_ci95)
        .with_main_figures("read_", &run.ops.read)
        .with_main_figures("write_", &run.ops.write)
        .with_main_figures("flush_", &run.ops.flush)
        .with("depth_achieved", run.depth_achieved)
        .with("cpu_ns_per_op", run.cpu_ns_per_op)
        .with("errors", run.ops.errors)
        .with_requests(&run.ops)
        .with("nopm", database.and_then(|database| database.nopm))
        .with("tpm", database.and_then(|database| database.tpm))
        .with("worst_check", run.worst_check().map(Verdict::name))
        .with("objectives_met", objectives_met)
        .with_time("started_at", run.started_at.as_deref())
        .with("duration_s", run.duration_s)
        .with("engine", &run.engine)
        .with("fingerprint", &run.fingerprint)
}

/// One record for each kind of operation of each stream.
fn stream_records(key: &Record, run: &Run) -> Vec<Record> {
    let mut records = Vec::new();
    for (stream_result, stream) in run.streams.iter().zip(run.test.streams()) {
        let stream_key = key
            .clone()
            .with("stream", &stream.name)
            .with("load", stream.describe())
            .with_load(std::slice::from_ref(stream));
        for (kind_name, stats) in stream_result.ops.kinds() {
            records.push(stream_key.clone().with("kind", kind_name).with_all_figures(stats));
        }
    }
    records
}

fn host_records(key: &Record, run: &Run) -> Vec<Record> {
    let records = run.hosts.iter().map(|host| {
        let worst_check = host.checks.iter().map(|check| check.status).max();
        key.clone()
            .with("host", &host.name)
            .with("status", host.status.name())
            .with("straggler", host.is_straggler)
            .with_all_figures(&host.ops.total)
            .with("start_offset_s", host.start_offset_s)
            .with("worst_check", worst_check.map(Verdict::name))
    });
    records.collect()
}

fn interval_records(key: &Record, run: &Run) -> Vec<Record> {
    let records = run.intervals.iter().map(|interval| {
        key.clone()
            .with("at", run.time_at(interval.start_s))
            .with("start_s", interval.start_s)
            .with("duration_s", interval.duration_s)
            .with("warmup", interval.warmup)
            .with_load(run.test.streams())
            .with_main_figures("", &interval.ops.total)
            .with("max_ns", interval.ops.total.latency_ns.max)
            .with("read_iops", interval.ops.read.iops)
            .with("write_iops", interval.ops.write.iops)
            .with_interval("iops_range", interval.iops_range)
            .with("cpu_busy_pct", interval.cpu.busy_pct)
            .with_first_byte(&interval.ops.read)
            .with_requests(&interval.ops)
    });
    records.collect()
}

/// The charts of the sheet `Intervals`: the IOPS and the latency of each of the first runs.
fn timeline_charts(runs: &[Run]) -> Vec<SheetChart> {
    let mut charts = Vec::new();
    let mut first_row = 0;
    for (number, run) in (1..).zip(runs).take(MAX_RUNS_WITH_TIMELINES) {
        let end_row = first_row + run.intervals.len();
        let description = format!("run {number}: {}; {}", run.test.describe(), run_summary(run));
        let chart = |figure: &str, y_columns: &'static [&'static str]| SheetChart {
            title: format!("{figure} in {description}"),
            kind: SheetChartKind::Lines,
            x_column: "start_s",
            y_columns,
            rows: first_row..end_row,
        };
        charts.push(chart("IOPS", &["iops"]));
        charts.push(chart("Latency", &["mean_ns", "p99_ns"]));
        first_row = end_row;
    }
    charts
}

fn check_records(key: &Record, run: &Run) -> Vec<Record> {
    let records = run.checks.iter().map(|check| {
        key.clone()
            .with("check", &check.id)
            .with("status", check.status.name())
            .with("message", &check.message)
    });
    records.collect()
}

fn objective_records(key: &Record, run: &Run) -> Vec<Record> {
    let records = run.objectives.iter().map(|objective| {
        key.clone()
            .with("slo", &objective.slo)
            .with("value", objective.value)
            .with("met", objective.met)
    });
    records.collect()
}

fn stall_records(key: &Record, run: &Run) -> Vec<Record> {
    let records = run.stalls.iter().map(|stall| {
        key.clone()
            .with_time("started_at", stall.started_at.as_deref())
            .with("start_s", stall.start_s)
            .with("duration_s", stall.duration_s)
            .with("errors", stall.errors)
    });
    records.collect()
}

fn event_record(event: &OutsideEvent) -> Record {
    Record::default()
        .with_time("at", Some(&event.at))
        .with("node", event.node.as_ref())
        .with("id", event.id)
        .with("text", &event.text)
}

fn group_record(group: &ClusterGroup) -> Record {
    let stall = group.stall.as_ref();
    Record::default()
        .with("cluster", &group.cluster)
        .with("group", &group.group)
        .with("node", group.node.as_ref())
        .with("state", group.state.name())
        .with_time("online_at", group.online_at.as_deref())
        .with_time("offline_at", group.offline_at.as_deref())
        .with_time("failed_at", group.failed_at.as_deref())
        .with_time("degraded_at", group.degraded_at.as_deref())
        .with_time("stall_at", stall.and_then(|stall| stall.started_at.as_deref()))
        .with("stall_s", stall.map(|stall| stall.duration_s))
}
