//! The metrics, in Prometheus's text format. Their names and labels are a public interface.

use std::fmt::Display;

use iogauge_core::histogram::Histogram;
use iogauge_core::judge::TargetMonitor;
use iogauge_core::schema::v1::result::WindowVerdict;
use iogauge_core::units::{nanos, seconds};

use crate::commands::watch::state::{SharedWatch, WatchState};
use crate::measurement::TOOL_VERSION;

const BUCKET_BOUNDS_S: [f64; 19] = [
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0,
    2.5, 5.0, 10.0, 30.0, 60.0,
];

#[derive(Debug, Clone, Copy)]
struct Family {
    name: &'static str,
    kind: &'static str,
    help: &'static str,
}

const fn gauge(name: &'static str, help: &'static str) -> Family {
    Family { name, kind: "gauge", help }
}

const fn counter(name: &'static str, help: &'static str) -> Family {
    Family { name, kind: "counter", help }
}

const BUILD: Family = gauge("iogauge_build_info", "The version of iogauge, in a label.");
const RUNNING: Family = gauge("iogauge_watch_running", "1 until the watch has ended.");
const UPDATED: Family =
    gauge("iogauge_watch_update_timestamp_seconds", "When these metrics were made.");
const ALERTS: Family =
    counter("iogauge_alerts_total", "Alerts for the alert command, by what became of them.");
const STALLED: Family = gauge("iogauge_stalled", "1 while a stall or an outage lasts.");
const HOST_LOST: Family =
    gauge("iogauge_host_lost", "1 while the host or pod of the target does not answer.");
const STALLS: Family = counter("iogauge_stalls_total", "Stalls and outages that have begun.");
const STALLED_TIME: Family =
    counter("iogauge_stalled_seconds_total", "The time spent in stalls and outages.");
const PROBE_ERRORS: Family =
    counter("iogauge_probe_errors_total", "Operations of the probe that failed.");
const PROBE_LATENCY: Family = Family {
    name: "iogauge_probe_latency_seconds",
    kind: "histogram",
    help: "The latency of the probe's operations, from when each was due.",
};
const DEVICE_OPS: Family =
    counter("iogauge_device_operations_total", "Requests that the target's disks completed.");
const DEVICE_BYTES: Family = counter("iogauge_device_bytes_total", "The size of those requests.");
const DEVICE_WAIT: Family =
    counter("iogauge_device_wait_seconds_total", "The latencies of those requests, added up.");
const MET: Family =
    gauge("iogauge_objective_met", "1 only if the latest window is known to meet the objective.");
const MISSED: Family =
    gauge("iogauge_objective_missed", "1 if the latest window is known to miss the objective.");
const MISSES: Family =
    counter("iogauge_objective_misses_total", "Separate times that the objective was missed.");
const OBJECTIVE_LATENCY: Family = gauge(
    "iogauge_objective_latency_seconds",
    "The latency that the objective limits, over the latest window.",
);

type Labels<'a> = [(&'a str, &'a str)];

/// The format wants all the lines of a family together, so they are collected by family.
#[derive(Debug, Default)]
struct Exposition {
    families: Vec<(Family, String)>,
}

impl Exposition {
    fn add(&mut self, family: Family, labels: &Labels<'_>, value: impl Display) {
        self.add_with_suffix(family, "", labels, value);
    }

    fn add_with_suffix(
        &mut self,
        family: Family,
        suffix: &str,
        labels: &Labels<'_>,
        value: impl Display,
    ) {
        let pairs: Vec<String> =
            labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
        let labels =
            if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        let line = format!("{}{suffix}{labels} {value}\n", family.name);
        match self.families.iter_mut().find(|(known, _)| known.name == family.name) {
            Some((_, lines)) => *lines += &line,
            None => self.families.push((family, line)),
        }
    }

    fn add_histogram(&mut self, family: Family, labels: &Labels<'_>, histogram: &Histogram) {
        let mut add_bucket = |bound: &str, count: u64| {
            self.add_with_suffix(family, "_bucket", &[labels, &[("le", bound)]].concat(), count);
        };
        for bound_s in BUCKET_BOUNDS_S {
            add_bucket(&bound_s.to_string(), histogram.count_up_to(nanos(bound_s)));
        }
        add_bucket("+Inf", histogram.count());
        self.add_with_suffix(family, "_sum", labels, histogram.sum_ns() / 1e9);
        self.add_with_suffix(family, "_count", labels, histogram.count());
    }

    fn into_text(self) -> String {
        let mut text = String::new();
        for (Family { name, kind, help }, lines) in self.families {
            text += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{lines}");
        }
        text
    }
}

fn escape(label_value: &str) -> String {
    label_value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

pub fn metrics_text(watch: &SharedWatch) -> String {
    let mut metrics = Exposition::default();
    let state = watch.lock();
    metrics.add(BUILD, &[("version", TOOL_VERSION)], 1);
    metrics.add(RUNNING, &[], u8::from(!state.has_ended()));
    metrics.add(UPDATED, &[], watch.now().utc.as_second());
    add_alerts(&mut metrics, &state);
    for monitor in &state.monitors {
        add_stalls_and_objectives(&mut metrics, monitor);
        add_operations(&mut metrics, monitor);
    }
    metrics.into_text()
}

fn add_alerts(metrics: &mut Exposition, state: &WatchState) {
    let counts = state.alert_counts;
    for (outcome, count) in [
        ("succeeded", counts.succeeded),
        ("failed", counts.failed),
        ("suppressed", counts.suppressed),
    ] {
        metrics.add(ALERTS, &[("outcome", outcome)], count);
    }
}

fn add_stalls_and_objectives(metrics: &mut Exposition, monitor: &TargetMonitor) {
    let summary = monitor.summary();
    let target = ("target", monitor.path());
    if summary.hostname.is_some() {
        metrics.add(HOST_LOST, &[target], u8::from(summary.is_host_lost));
    }
    // Nobody knows whether the storage of a lost host is stalled, so neither 0 nor 1 would be true.
    if !summary.is_host_lost {
        metrics.add(STALLED, &[target], u8::from(summary.is_stalled));
    }
    metrics.add(STALLS, &[target], summary.stall_count);
    metrics.add(STALLED_TIME, &[target], summary.stalled_s);
    for (slo, objective) in monitor.slos().zip(&summary.objectives) {
        let labels = [target, ("objective", objective.slo.as_str())];
        // A file outlives the watch, and must not go on saying that all is well.
        let is_met = objective.state == WindowVerdict::Met && !monitor.has_ended();
        metrics.add(MET, &labels, u8::from(is_met));
        metrics.add(MISSED, &labels, u8::from(objective.state == WindowVerdict::Missed));
        metrics.add(MISSES, &labels, objective.miss_count);
        if let Some(latency_ns) = slo.limit_ns().and(objective.value) {
            metrics.add(OBJECTIVE_LATENCY, &labels, latency_ns / 1e9);
        }
    }
}

fn add_operations(metrics: &mut Exposition, monitor: &TargetMonitor) {
    let totals = monitor.totals();
    let target = ("target", monitor.path());
    if !monitor.is_passive() {
        metrics.add(PROBE_ERRORS, &[target], totals.errors);
    }
    for (key, counts) in &totals.kinds {
        let labels = [target, ("op", key.name())];
        if monitor.is_passive() {
            metrics.add(DEVICE_OPS, &labels, counts.ops);
            metrics.add(DEVICE_BYTES, &labels, counts.bytes);
            metrics.add(DEVICE_WAIT, &labels, seconds(counts.latency.sum_ns() as u64));
        } else {
            metrics.add_histogram(PROBE_LATENCY, &labels, &counts.latency);
        }
    }
}
