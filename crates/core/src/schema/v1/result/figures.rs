//! The figures that runs, streams, targets, hosts and intervals all have.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::histogram::Histogram;
use crate::schema::v1::OpKind;
use crate::schema::v1::bucket::RequestCounts;
use crate::schema::v1::counts::{CoreTime, Counts, DeviceCounts, Gauge, Sample, Tally, Usage};
use crate::stats::supports_percentile;
use crate::units::seconds;

/// How much of a histogram a result keeps.
#[derive(Debug, Clone, Copy)]
pub(crate) enum HistogramDetail {
    Full,
    /// Two buckets for each doubling. That is enough for a heat map, and small enough to keep for
    /// every second.
    Coarse,
}

impl HistogramDetail {
    /// How many neighbouring buckets are saved as one.
    fn group_size(self) -> u16 {
        match self {
            HistogramDetail::Full => 1,
            HistogramDetail::Coarse => 64,
        }
    }
}

/// A distribution of times in nanoseconds. Without samples, every figure is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Spread")]
pub struct Distribution {
    pub mean: Option<f64>,
    pub p50: Option<u64>,
    pub p90: Option<u64>,
    pub p99: Option<u64>,
    pub p99_9: Option<u64>,
    pub p99_99: Option<u64>,
    pub max: Option<u64>,
    /// Each bucket's upper bound and count. An interval has wider buckets, but its percentiles are
    /// as precise as those of a run.
    pub histogram: Vec<(u64, u64)>,
    /// The number of samples, if another tool measured them and gave no histogram.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

impl Distribution {
    pub fn from_histogram(histogram: &Histogram) -> Self {
        Distribution::with_detail(histogram, HistogramDetail::Full)
    }

    fn with_detail(histogram: &Histogram, detail: HistogramDetail) -> Self {
        Distribution {
            mean: histogram.mean_ns(),
            p50: histogram.percentile_ns(50.0),
            p90: histogram.percentile_ns(90.0),
            p99: histogram.percentile_ns(99.0),
            p99_9: histogram.percentile_ns(99.9),
            p99_99: histogram.percentile_ns(99.99),
            max: histogram.max_ns(),
            histogram: histogram.bounds(detail.group_size()),
            count: None,
        }
    }

    /// The number of samples.
    pub fn samples(&self) -> u64 {
        let bucket_counts = self.histogram.iter().map(|&(_, count)| count);
        bucket_counts.fold(self.count.unwrap_or(0), u64::saturating_add)
    }

    /// Whether there are enough samples to trust this percentile.
    pub fn supports(&self, pct: f64) -> bool {
        supports_percentile(self.samples(), pct)
    }

    /// The 95% confidence interval of a percentile, if the samples are independent. Its upper end is
    /// infinite if there are too few samples to bound it. It is `None` without a histogram.
    pub fn percentile_interval_ns(&self, pct: f64) -> Option<(f64, f64)> {
        const STANDARD_ERRORS: f64 = 1.96;
        self.histogram.first()?;
        let samples = self.samples() as f64;
        let share = pct / 100.0;
        // The extra rank makes up for the skew of a binomial count that is near its limit.
        let spread = STANDARD_ERRORS * (samples * share * (1.0 - share)).sqrt() + 1.0;
        let low_rank = (samples * share - spread).floor();
        let high_rank = (samples * share + spread).ceil() + 1.0;
        let low_ns = if low_rank < 1.0 { 0.0 } else { self.time_at_rank_ns(low_rank)? };
        Some((low_ns, self.time_at_rank_ns(high_rank).unwrap_or(f64::INFINITY)))
    }

    /// The shortest sample has rank 1.
    fn time_at_rank_ns(&self, rank: f64) -> Option<f64> {
        let mut samples_so_far = 0.0;
        for &(upper_bound_ns, count) in &self.histogram {
            samples_so_far += count as f64;
            if samples_so_far >= rank {
                return Some(upper_bound_ns as f64);
            }
        }
        None
    }
}

/// The figures of one kind of operation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stats {
    /// Operations that completed in full.
    pub ops: u64,
    pub bytes: u64,
    pub iops: Option<f64>,
    pub bytes_per_s: Option<f64>,
    /// Operations that were unfinished at the end. They count in the latency, but not in the rates.
    pub unfinished: u64,
    /// How long an application would wait. In a paced run, this starts when the operation is due.
    pub latency_ns: Distribution,
    /// The time from submitting an operation to its completion.
    pub service_ns: Distribution,
    /// For the reads of a bucket: the part of the latency before the first byte of data arrived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_byte_ns: Option<Box<Distribution>>,
}

impl Stats {
    fn from_counts(counts: &Counts, duration_s: f64, detail: HistogramDetail) -> Self {
        let per_second = |count: u64| (duration_s > 0.0).then(|| count as f64 / duration_s);
        Stats {
            ops: counts.ops,
            bytes: counts.bytes,
            iops: per_second(counts.ops),
            bytes_per_s: per_second(counts.bytes),
            unfinished: counts.unfinished(),
            latency_ns: Distribution::with_detail(&counts.latency, detail),
            service_ns: Distribution::with_detail(&counts.service, detail),
            first_byte_ns: (!counts.first_byte.is_empty())
                .then(|| Box::new(Distribution::with_detail(&counts.first_byte, detail))),
        }
    }

    /// Whether any operation of this kind occurred.
    pub fn is_used(&self) -> bool {
        self.ops > 0 || self.unfinished > 0
    }
}

/// Figures for each kind of operation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Breakdown {
    /// Reads and writes together. In an application test, the transactions or executions.
    pub total: Stats,
    pub read: Stats,
    pub write: Stats,
    pub flush: Stats,
    /// Every other kind that occurred. For example, `commit` is a write together with its flush.
    pub other: BTreeMap<String, Stats>,
    /// Operations that failed or moved fewer bytes than requested. They count in no other figure.
    pub errors: u64,
    /// It is present only for a bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<RequestCounts>,
}

impl Breakdown {
    pub(crate) fn from_tally(tally: &Tally, duration_s: f64, detail: HistogramDetail) -> Self {
        let stats = |counts: &Counts| Stats::from_counts(counts, duration_s, detail);
        let mut other = BTreeMap::new();
        for (key, counts) in &tally.kinds {
            if !matches!(key.io_kind(), Some(OpKind::Read | OpKind::Write | OpKind::Flush)) {
                other.insert(key.name().to_owned(), stats(counts));
            }
        }
        Breakdown {
            total: stats(&tally.total()),
            read: stats(&tally.of(OpKind::Read)),
            write: stats(&tally.of(OpKind::Write)),
            flush: stats(&tally.of(OpKind::Flush)),
            other,
            errors: tally.errors,
            requests: (!tally.requests.is_empty()).then_some(tally.requests),
        }
    }

    /// The figures of the commits, if the load reads nothing and flushes over 90% of its writes.
    fn dominant_commits(&self) -> Option<&Stats> {
        let commits = self.other.get(OpKind::Commit.name())?;
        let is_dominant = !self.read.is_used() && commits.ops > self.write.ops / 10 * 9;
        is_dominant.then_some(commits)
    }

    /// Whether the load flushes nearly every write, so that an application would wait for commits.
    pub fn is_commit_bound(&self) -> bool {
        self.dominant_commits().is_some()
    }

    /// The figures whose latency stands for the load: the commits if it is commit-bound, and
    /// otherwise the total.
    pub fn main_stats(&self) -> &Stats {
        self.dominant_commits().unwrap_or(&self.total)
    }

    /// What to call the latency of [`Self::main_stats`].
    pub fn main_latency_name(&self) -> &'static str {
        if self.is_commit_bound() { "commit latency" } else { "latency" }
    }

    /// The name and the figures of each kind of operation that occurred.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, &Stats)> {
        let common = [("read", &self.read), ("write", &self.write), ("flush", &self.flush)];
        let others = self.other.iter().map(|(name, stats)| (name.as_str(), stats));
        common.into_iter().chain(others).filter(|(_, stats)| stats.is_used())
    }
}

/// What the processors of the whole machine did.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cpu {
    pub busy_pct: Option<f64>,
    /// The time that the hypervisor gave to other virtual machines.
    pub steal_pct: Option<f64>,
    /// How busy each core was.
    pub cores_pct: Vec<Option<f32>>,
    /// The share of one core that the busiest worker used. It leaves out the busy loop in which a
    /// worker waits for an operation to be due.
    pub busiest_worker_pct: Option<f64>,
    pub context_switches: Option<u64>,
    /// The time in which a CPU quota, such as a pod's limit, stopped iogauge. On several hosts, each
    /// second counts that of the worst one. It is absent if there was none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_pct: Option<f64>,
}

impl Cpu {
    /// From this much throttling on, the figures of a run are the quota's as much as the storage's.
    pub const THROTTLED_PCT: f64 = 5.0;

    pub fn is_throttled(&self) -> bool {
        self.throttled_pct.is_some_and(|pct| pct >= Self::THROTTLED_PCT)
    }

    pub(crate) fn from_usage(usage: &Usage, duration_ns: u64) -> Self {
        let core_pct = |core: &CoreTime| {
            (core.total > 0).then(|| 100.0 * core.busy as f32 / core.total as f32)
        };
        let busiest_worker_pct = match usage.worker_cpu_ns.iter().max() {
            Some(&cpu_ns) if duration_ns > 0 => {
                Some((100.0 * cpu_ns as f64 / duration_ns as f64).min(100.0))
            }
            _ => None,
        };
        Cpu {
            busy_pct: usage.cores_pct(|core| core.busy),
            steal_pct: usage.cores_pct(|core| core.steal),
            cores_pct: usage.cores.iter().map(core_pct).collect(),
            busiest_worker_pct,
            context_switches: usage.context_switches,
            throttled_pct: (usage.cpu_throttled_ns.filter(|&ns| ns > 0 && duration_ns > 0))
                .map(|ns| (100.0 * ns as f64 / duration_ns as f64).min(100.0)),
        }
    }
}

/// One second of a run. Late in a run of more than an hour, an interval covers several seconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Interval {
    /// When the interval began, from the start of the warm-up.
    pub start_s: f64,
    pub duration_s: f64,
    /// Whether the interval is part of the warm-up.
    pub warmup: bool,
    #[serde(flatten)]
    pub ops: Breakdown,
    /// The IOPS of the slowest and of the fastest second, if the interval covers several seconds.
    pub iops_range: Option<(f64, f64)>,
    /// How many checkpoints a database started in the interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoints: Option<f64>,
    pub cpu: Cpu,
    /// The operating system's counters for each device, by name.
    pub devices: BTreeMap<String, DeviceCounts>,
}

impl Interval {
    pub fn from_sample(sample: &Sample) -> Self {
        let duration_s = seconds(sample.duration_ns);
        Interval {
            start_s: seconds(sample.start_ns),
            duration_s,
            warmup: sample.warmup,
            ops: Breakdown::from_tally(&sample.totals(), duration_s, HistogramDetail::Coarse),
            iops_range: sample.iops_range,
            checkpoints: sample.gauges.get(Gauge::Checkpoints),
            cpu: Cpu::from_usage(&sample.usage, sample.duration_ns),
            devices: sample.usage.devices.clone(),
        }
    }
}
