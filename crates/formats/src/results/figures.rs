//! Adds up the figures that other tools report. Rates are added, means are weighted, and
//! percentiles are never averaged.

use iogauge_core::histogram::Histogram;
use iogauge_core::schema::v1::result::{Breakdown, Distribution, Stats};

/// Two tools may print the same percentile with different rounding.
const PERCENTILE_TOLERANCE_PCT: f64 = 1e-6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Percentile {
    pub pct: f64,
    pub latency_ns: f64,
}

/// The figures for the reads or the writes of one job, or the sum of several such figures.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct IoFigures {
    pub ops: u64,
    pub bytes: u64,
    pub iops: Option<f64>,
    pub bytes_per_s: f64,
    pub mean_latency_ns: Option<f64>,
    pub max_latency_ns: Option<f64>,
    pub percentiles: Vec<Percentile>,
    pub histogram: Option<Histogram>,
}

impl IoFigures {
    pub fn from_counts(ops: f64, bytes: f64, duration_s: f64) -> IoFigures {
        IoFigures {
            ops: ops as u64,
            bytes: bytes as u64,
            iops: Some(ops / duration_s),
            bytes_per_s: bytes / duration_s,
            ..IoFigures::default()
        }
    }

    /// For a tool that prints only rates.
    pub fn from_rates(iops: f64, bytes_per_s: f64, duration_s: f64) -> IoFigures {
        IoFigures {
            ops: (iops * duration_s).round() as u64,
            bytes: (bytes_per_s * duration_s).round() as u64,
            iops: Some(iops),
            bytes_per_s,
            ..IoFigures::default()
        }
    }

    /// The figures of a direction that had no operations.
    pub fn idle() -> IoFigures {
        IoFigures { iops: Some(0.0), ..IoFigures::default() }
    }

    /// The percentiles survive only if just one of the parts has any operations.
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a IoFigures>) -> IoFigures {
        let used_parts = parts.into_iter().filter(|part| part.ops > 0).cloned();
        used_parts.reduce(IoFigures::plus).unwrap_or_else(IoFigures::idle)
    }

    /// The sum has a figure only if both parts have it.
    fn plus(self, other: IoFigures) -> IoFigures {
        let weighted_mean = |(a, b): (f64, f64)| {
            (a * self.ops as f64 + b * other.ops as f64) / (self.ops as f64 + other.ops as f64)
        };
        let mut histogram = self.histogram;
        match (&mut histogram, &other.histogram) {
            (Some(sum), Some(part)) => sum.merge(part),
            _ => histogram = None,
        }
        IoFigures {
            ops: self.ops.saturating_add(other.ops),
            bytes: self.bytes.saturating_add(other.bytes),
            iops: self.iops.zip(other.iops).map(|(a, b)| a + b),
            bytes_per_s: self.bytes_per_s + other.bytes_per_s,
            mean_latency_ns: self.mean_latency_ns.zip(other.mean_latency_ns).map(weighted_mean),
            max_latency_ns: self.max_latency_ns.zip(other.max_latency_ns).map(|(a, b)| a.max(b)),
            percentiles: Vec::new(),
            histogram,
        }
    }

    pub fn to_stats(&self) -> Stats {
        let latency_ns = if self.ops > 0 { self.latency_ns() } else { Distribution::default() };
        Stats {
            first_byte_ns: None,
            ops: self.ops,
            bytes: self.bytes,
            iops: self.iops,
            bytes_per_s: Some(self.bytes_per_s),
            unfinished: 0,
            // Other tools measure from when an operation was sent, so the two are the same.
            service_ns: latency_ns.clone(),
            latency_ns,
        }
    }

    /// A percentile that the tool printed wins over one that is worked out from its histogram.
    fn latency_ns(&self) -> Distribution {
        let computed =
            self.histogram.as_ref().map(Distribution::from_histogram).unwrap_or_default();
        Distribution {
            mean: self.mean_latency_ns,
            p50: self.printed_percentile_ns(50.0).or(computed.p50),
            p90: self.printed_percentile_ns(90.0).or(computed.p90),
            p99: self.printed_percentile_ns(99.0).or(computed.p99),
            p99_9: self.printed_percentile_ns(99.9).or(computed.p99_9),
            p99_99: self.printed_percentile_ns(99.99).or(computed.p99_99),
            max: self.max_latency_ns.map(|ns| ns.round() as u64),
            count: computed.histogram.is_empty().then_some(self.ops),
            histogram: computed.histogram,
        }
    }

    fn printed_percentile_ns(&self, pct: f64) -> Option<u64> {
        let is_wanted =
            |percentile: &&Percentile| (percentile.pct - pct).abs() < PERCENTILE_TOLERANCE_PCT;
        Some(self.percentiles.iter().find(is_wanted)?.latency_ns.round() as u64)
    }
}

/// The total is the sum of the reads and the writes.
pub fn breakdown(reads: &IoFigures, writes: &IoFigures) -> Breakdown {
    breakdown_with_total(reads, writes, &IoFigures::sum([reads, writes]))
}

pub fn breakdown_with_total(reads: &IoFigures, writes: &IoFigures, total: &IoFigures) -> Breakdown {
    Breakdown {
        total: total.to_stats(),
        read: reads.to_stats(),
        write: writes.to_stats(),
        ..Breakdown::default()
    }
}

/// The figures of a database benchmark, which counts transactions and no bytes.
pub fn transactions(per_s: f64, duration_s: f64, mean_latency_ns: Option<f64>) -> Breakdown {
    let figures = IoFigures {
        ops: (per_s * duration_s).round() as u64,
        iops: Some(per_s),
        mean_latency_ns,
        ..IoFigures::default()
    };
    Breakdown { total: Stats { bytes_per_s: None, ..figures.to_stats() }, ..Breakdown::default() }
}
