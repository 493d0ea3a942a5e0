//! A device's rates and latencies over some time, whether they come from counters or from a log.

use iogauge_core::activity::{DeviceActivity, Operations};
use iogauge_formats::logs::DiskSample;

use super::document::StorageFigures;

pub const NS_PER_S: f64 = 1e9;

/// A figure is `None` if it is not counted. A latency is also `None` without operations.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Load {
    pub duration_s: f64,
    /// Reads and writes together.
    pub all: Flow,
    pub reads: Flow,
    pub writes: Flow,
    pub flushes: Flow,
    /// The mean number of requests in flight.
    pub depth: Option<f64>,
    /// The share of the time with a request in flight, from 0 to 1.
    pub busy_share: Option<f64>,
    /// The longest time for which requests were in flight and none completed.
    pub silence_s: f64,
}

/// The operations of one kind.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Flow {
    pub per_s: Option<f64>,
    pub bytes_per_s: Option<f64>,
    pub latency_s: Option<f64>,
}

impl Flow {
    fn of_operations(operations: Operations, duration_s: f64) -> Flow {
        let wait_s = operations.wait_s.filter(|_| operations.count > 0.0);
        Flow {
            per_s: Some(operations.count / duration_s),
            bytes_per_s: Some(operations.bytes / duration_s),
            latency_s: wait_s.map(|wait_s| wait_s / operations.count),
        }
    }

    /// By Little's law, the mean number of operations in flight is the rate times the latency.
    pub fn depth(&self) -> Option<f64> {
        Some(self.per_s? * self.latency_s?)
    }

    fn mean(loads: &[Load], flow_of: fn(&Load) -> Flow) -> Flow {
        let operation_count = |load: &Load| flow_of(load).per_s.unwrap_or(1.0) * load.duration_s;
        Flow {
            per_s: mean_over_time(loads, |load| flow_of(load).per_s),
            bytes_per_s: mean_over_time(loads, |load| flow_of(load).bytes_per_s),
            latency_s: weighted_mean(
                loads.iter().map(|load| (flow_of(load).latency_s, operation_count(load))),
            ),
        }
    }
}

impl Load {
    pub fn of_activity(activity: &DeviceActivity, duration_s: f64) -> Load {
        let all = Operations {
            count: activity.operation_count(),
            bytes: activity.bytes(),
            wait_s: activity.wait_s,
        };
        let flushes = activity.flushes.map(|flushes| Flow::of_operations(flushes, duration_s));
        Load {
            duration_s,
            all: Flow::of_operations(all, duration_s),
            reads: Flow::of_operations(activity.reads, duration_s),
            writes: Flow::of_operations(activity.writes, duration_s),
            flushes: flushes.unwrap_or_default(),
            depth: activity.wait_s.map(|wait_s| wait_s / duration_s),
            busy_share: activity.busy_s.map(|busy_s| (busy_s / duration_s).min(1.0)),
            silence_s: activity.silence_s,
        }
    }

    pub fn of_sample(sample: &DiskSample, duration_s: f64) -> Load {
        /// A disk that is busy for this share of an interval and completes nothing has paused.
        const MIN_PAUSED_BUSY_SHARE: f64 = 0.9;

        let rates = &sample.rates;
        // A log shows a latency of zero for an interval without operations.
        let flow = |per_s: Option<f64>, bytes_per_s, latency_s: Option<f64>| Flow {
            per_s,
            bytes_per_s,
            latency_s: latency_s.filter(|_| per_s != Some(0.0)),
        };
        let reads = flow(rates.read_iops, rates.read_bytes_per_s, sample.read_latency_s);
        let writes = flow(rates.write_iops, rates.write_bytes_per_s, sample.write_latency_s);
        let iops = rates.combined_iops();
        let of_both_kinds = weighted_mean(
            [reads, writes].into_iter().map(|flow| (flow.latency_s, flow.per_s.unwrap_or(1.0))),
        );
        let from_depth = || Some(rates.depth? / iops.filter(|iops| *iops > 0.0)?);
        let latency_s = sample.latency_s.or(of_both_kinds).or_else(from_depth);
        let all = flow(iops, rates.total_bytes_per_s, latency_s);
        let busy_share = sample.busy_pct.map(|pct| (pct / 100.0).clamp(0.0, 1.0));
        let has_paused = iops == Some(0.0)
            && rates.flushes_per_s.unwrap_or(0.0) == 0.0
            && busy_share.or(rates.depth).is_some_and(|busy| busy >= MIN_PAUSED_BUSY_SHARE);
        Load {
            duration_s,
            all,
            reads,
            writes,
            flushes: flow(rates.flushes_per_s, None, sample.flush_latency_s),
            depth: all.depth().or(rates.depth),
            busy_share,
            silence_s: if has_paused { duration_s } else { 0.0 },
        }
    }

    /// The intervals of one device, taken together.
    pub fn combined(loads: &[Load]) -> Load {
        Load {
            duration_s: total_duration_s(loads),
            all: Flow::mean(loads, |load| load.all),
            reads: Flow::mean(loads, |load| load.reads),
            writes: Flow::mean(loads, |load| load.writes),
            flushes: Flow::mean(loads, |load| load.flushes),
            depth: mean_over_time(loads, |load| load.depth),
            busy_share: mean_over_time(loads, |load| load.busy_share),
            silence_s: loads.iter().map(|load| load.silence_s).fold(0.0, f64::max),
        }
    }

    /// The mean latency of the slowest kind of operation. Many fast writes must not hide slow
    /// reads, but a kind whose operations take little time in all is left out.
    pub fn worst_latency_s(&self) -> Option<f64> {
        const MIN_DEPTH_OF_A_KIND: f64 = 0.1;
        let kinds = [self.reads, self.writes, self.flushes];
        let notable =
            kinds.iter().filter(|flow| flow.depth().is_none_or(|d| d >= MIN_DEPTH_OF_A_KIND));
        notable.chain([&self.all]).filter_map(|flow| flow.latency_s).reduce(f64::max)
    }

    /// The operations whose latency is [`Load::worst_latency_s`]. They are `requests` if the mean
    /// of all kinds is about the same.
    pub fn slowest_kind(&self) -> &'static str {
        const SAME_LATENCY_RATIO: f64 = 1.02;
        let worst_s = self.worst_latency_s();
        if worst_s <= self.all.latency_s.map(|mean_s| mean_s * SAME_LATENCY_RATIO) {
            return "requests";
        }
        let kinds = [("reads", self.reads), ("writes", self.writes), ("flushes", self.flushes)];
        let slowest = kinds.into_iter().find(|(_, flow)| flow.latency_s == worst_s);
        slowest.map_or("requests", |(name, _)| name)
    }

    /// Whether the device did next to nothing. It is false if the counters cannot show that.
    pub fn is_idle(&self) -> bool {
        const MAX_IDLE_IOPS: f64 = 2.0;
        const MAX_IDLE_DEPTH: f64 = 0.1;
        self.all.per_s.is_some_and(|iops| iops < MAX_IDLE_IOPS)
            && self.depth.is_none_or(|depth| depth < MAX_IDLE_DEPTH)
    }

    pub fn figures(&self, device: &str) -> StorageFigures {
        let to_ns = |flow: Flow| flow.latency_s.map(|latency_s| latency_s * NS_PER_S);
        StorageFigures {
            path: None,
            device: device.to_owned(),
            source: None,
            iops: self.all.per_s,
            bytes_per_s: self.all.bytes_per_s,
            mean_latency_ns: to_ns(self.all),
            read_latency_ns: to_ns(self.reads),
            write_latency_ns: to_ns(self.writes),
            flush_latency_ns: to_ns(self.flushes),
            depth: self.depth,
            busy_pct: self.busy_share.map(|share| 100.0 * share),
        }
    }
}

pub fn total_duration_s(loads: &[Load]) -> f64 {
    sum(loads.iter().map(|load| load.duration_s))
}

/// The standard library gives an empty sum as -0, which would be shown with its sign.
pub fn sum(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, |total, value| total + value)
}

fn mean_over_time(loads: &[Load], figure: impl Fn(&Load) -> Option<f64>) -> Option<f64> {
    weighted_mean(loads.iter().map(|load| (figure(load), load.duration_s)))
}

/// Takes pairs of a value and its weight. `None` if no value with a weight is known.
pub fn weighted_mean(pairs: impl Iterator<Item = (Option<f64>, f64)>) -> Option<f64> {
    let mut weighted_sum = 0.0;
    let mut total_weight = 0.0;
    for (value, weight) in pairs {
        if let Some(value) = value {
            weighted_sum += value * weight;
            total_weight += weight;
        }
    }
    (total_weight > 0.0).then(|| weighted_sum / total_weight)
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
