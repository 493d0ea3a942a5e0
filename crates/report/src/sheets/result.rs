//! The sheets of a result.

use iogauge_core::result::{ClusterGroup, Interval, Outcome, Run, Stats};
use iogauge_core::workload::{OpKind, Stream};

use super::{Plot, Record, Sheet, studies, time};
use crate::summary;

/// Runs that get charts of their own, and that one chart has bars for.
const PLOTTED: (usize, usize) = (9, 60);

pub fn sheets(outcome: &Outcome) -> Vec<Sheet> {
    // `run` is the key that joins the sheets.
    let keyed = || {
        (1..).zip(&outcome.runs).map(|(number, run): (usize, _)| {
            (Record::default().with("run", number).with("test", &run.name), run)
        })
    };
    let each = |name, records: fn(Record, &Run) -> Vec<Record>| {
        Sheet::new(name, keyed().flat_map(|(key, run)| records(key, run)))
    };
    let mut runs = Sheet::new(
        "Runs",
        keyed().map(|(key, run)| {
            whole(key, run).with("result", &outcome.id).with("result_label", outcome.label.as_ref())
        }),
    );
    if outcome.runs.len() > 1 && outcome.tables.is_empty() && outcome.capacity.is_none() {
        let rows = 0..outcome.runs.len().min(PLOTTED.1);
        runs.plots.push(Plot {
            title: "IOPS of each run; the sheet Runs has its load and latency".into(),
            is_bars: true,
            x: "test",
            y: &["iops"],
            rows,
        });
    }
    let mut intervals = each("Intervals", |key, run| {
        run.intervals.iter().map(|own| interval(key.clone(), run, own)).collect()
    });
    intervals.plots = timelines(&outcome.runs);
    let events = outcome.events.iter().map(|event| {
        Record::default()
            .with("at", time(Some(&event.at)))
            .with("node", event.node.as_ref())
            .with("id", event.id.map(u64::from))
            .with("text", &event.text)
    });
    vec![
        runs,
        studies::tables(&outcome.tables),
        studies::curve(outcome),
        studies::findings(outcome),
        each("Streams", streams),
        each("Hosts", hosts),
        intervals,
        each("Checks", checks),
        each("Objectives", objectives),
        each("Stalls", stalls),
        Sheet::new("Events", events),
        Sheet::new("Groups", outcome.cluster_groups.iter().map(group)),
    ]
}

fn hosts(key: Record, run: &Run) -> Vec<Record> {
    let record = |host: &iogauge_core::result::Host| {
        let record = key
            .clone()
            .with("host", &host.name)
            .with("status", host.status.name())
            .with("straggler", host.is_straggler);
        figures(record, &host.ops.total).with("start_offset_s", host.start_offset_s).with(
            "worst_check",
            host.checks.iter().map(|check| check.status).max().map(|worst| worst.name()),
        )
    };
    run.hosts.iter().map(record).collect()
}

fn checks(key: Record, run: &Run) -> Vec<Record> {
    run.checks
        .iter()
        .map(|check| {
            key.clone()
                .with("check", &check.id)
                .with("status", check.status.name())
                .with("message", &check.message)
        })
        .collect()
}

fn objectives(key: Record, run: &Run) -> Vec<Record> {
    run.objectives
        .iter()
        .map(|own| key.clone().with("slo", &own.slo).with("value", own.value).with("met", own.met))
        .collect()
}

fn stalls(key: Record, run: &Run) -> Vec<Record> {
    let stalls = run.stalls.iter().map(|stall| {
        let record = key
            .clone()
            .with("started_at", time(stall.started_at.as_ref()))
            .with("start_s", stall.start_s);
        record.with("duration_s", stall.duration_s).with("errors", stall.errors)
    });
    stalls.collect()
}

fn timelines(runs: &[Run]) -> Vec<Plot> {
    let (mut plots, mut first) = (Vec::new(), 0);
    for (number, run) in (1..).zip(runs).take(PLOTTED.0) {
        let rows = first..first + run.intervals.len();
        first = rows.end;
        let about = format!("run {number}: {}; {}", run.test.describe(), summary(run));
        plots.push(Plot {
            title: format!("IOPS in {about}"),
            is_bars: false,
            x: "start_s",
            y: &["iops"],
            rows: rows.clone(),
        });
        plots.push(Plot {
            title: format!("Latency in {about}"),
            is_bars: false,
            x: "start_s",
            y: &["mean_ns", "p99_ns"],
            rows,
        });
    }
    plots
}

fn rates(record: Record, prefix: &str, stats: &Stats) -> Record {
    let name = |figure: &str| format!("{prefix}{figure}");
    let record = record.with(name("iops"), stats.iops).with(name("bytes_per_s"), stats.bytes_per_s);
    record.with(name("mean_ns"), stats.latency_ns.mean).with(name("p99_ns"), stats.latency_ns.p99)
}

/// `samples` tells how far into the tail the percentiles can be trusted.
fn figures(record: Record, stats: &Stats) -> Record {
    let latency = &stats.latency_ns;
    let tail = [
        ("p50_ns", latency.p50),
        ("p90_ns", latency.p90),
        ("p99_9_ns", latency.p99_9),
        ("p99_99_ns", latency.p99_99),
        ("max_ns", latency.max),
    ];
    let record =
        tail.into_iter().fold(rates(record, "", stats), |record, (name, ns)| record.with(name, ns));
    record.with("samples", latency.samples()).with("ops", stats.ops).with("bytes", stats.bytes)
}

/// The figures of a load are left empty unless one stream with one block size has them.
fn load(record: Record, streams: &[Stream]) -> Record {
    let only = streams.first().filter(|_| streams.len() == 1);
    record
        .with("block_bytes", only.and_then(Stream::only_block_bytes))
        .with("read_pct", only.map(|stream| stream.pct_of(OpKind::Read)))
        .with("random_pct", only.map(Stream::random_pct))
        .with("depth", only.map(|stream| u64::from(stream.depth)))
        .with("workers", only.map(|stream| u64::from(stream.workers)))
}

fn whole(key: Record, run: &Run) -> Record {
    let record = key
        .with_labels(&run.labels)
        .with("status", run.status.name())
        .with("load", run.test.describe_fully());
    let record = figures(load(record, &run.test.streams), &run.ops.total)
        .with_interval("iops_ci95", run.iops_ci95);
    let kinds = [("read_", &run.ops.read), ("write_", &run.ops.write), ("flush_", &run.ops.flush)];
    kinds
        .into_iter()
        .fold(record, |record, (prefix, stats)| rates(record, prefix, stats))
        .with("depth_achieved", run.depth_achieved)
        .with("cpu_ns_per_op", run.cpu_ns_per_op)
        .with("errors", run.ops.errors)
        .with("nopm", run.db.as_ref().and_then(|db| db.nopm))
        .with("tpm", run.db.as_ref().and_then(|db| db.tpm))
        .with("worst_check", run.worst_check().map(|verdict| verdict.name()))
        .with("objectives_met", (!run.objectives.is_empty()).then(|| !run.has_missed_objective()))
        .with("started_at", time(run.started_at.as_ref()))
        .with("duration_s", run.duration_s)
        .with("engine", &run.engine)
        .with("fingerprint", &run.fingerprint)
}

fn streams(key: Record, run: &Run) -> Vec<Record> {
    let streams = run.streams.iter().zip(&run.test.streams).flat_map(|(measured, stream)| {
        let record = load(
            key.clone().with("stream", &stream.name).with("load", stream.describe()),
            std::slice::from_ref(stream),
        );
        measured
            .ops
            .kinds()
            .map(move |(kind, stats)| figures(record.clone().with("kind", kind), stats))
    });
    streams.collect()
}

fn interval(key: Record, run: &Run, interval: &Interval) -> Record {
    let record = key
        .with("at", run.time_at(interval.start_s))
        .with("start_s", interval.start_s)
        .with("duration_s", interval.duration_s);
    rates(load(record.with("warmup", interval.warmup), &run.test.streams), "", &interval.ops.total)
        .with("max_ns", interval.ops.total.latency_ns.max)
        .with("read_iops", interval.ops.read.iops)
        .with("write_iops", interval.ops.write.iops)
        .with_interval("iops_range", interval.iops_range)
        .with("cpu_busy_pct", interval.cpu.busy_pct)
}

fn group(group: &ClusterGroup) -> Record {
    let record = Record::default()
        .with("cluster", &group.cluster)
        .with("group", &group.group)
        .with("node", group.node.as_ref())
        .with("state", group.state.name());
    let stall_at = group.stall.as_ref().and_then(|stall| stall.started_at.clone());
    let times = [
        ("online_at", &group.online_at),
        ("offline_at", &group.offline_at),
        ("failed_at", &group.failed_at),
        ("degraded_at", &group.degraded_at),
        ("stall_at", &stall_at),
    ];
    let record =
        times.into_iter().fold(record, |record, (name, at)| record.with(name, time(at.as_ref())));
    record.with("stall_s", group.stall.as_ref().map(|stall| stall.duration_s))
}
