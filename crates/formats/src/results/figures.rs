//! Adds up what other tools report. Rates add, means are weighted, and percentiles are never averaged.

use iogauge_core::histogram::Histogram;
use iogauge_core::result::{Breakdown, Reported, Run, Spread, Stats, Status};
use iogauge_core::workload::Test;

/// One direction of one job, or the sum of several.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Flow {
    pub ops: u64,
    pub bytes: u64,
    pub iops: Option<f64>,
    pub bytes_per_s: f64,
    pub mean_ns: Option<f64>,
    pub max_ns: Option<f64>,
    pub percentiles_ns: Vec<(f64, f64)>,
    pub histogram: Option<Histogram>,
}

impl Flow {
    pub fn counted(ops: f64, bytes: f64, duration_s: f64) -> Flow {
        Flow {
            ops: ops as u64,
            bytes: bytes as u64,
            iops: Some(ops / duration_s),
            bytes_per_s: bytes / duration_s,
            ..Flow::default()
        }
    }

    pub fn sum<'a>(flows: impl IntoIterator<Item = &'a Flow>) -> Flow {
        let used = flows.into_iter().filter(|flow| flow.ops > 0).cloned();
        used.reduce(Flow::join).unwrap_or(Flow { iops: Some(0.0), ..Flow::default() })
    }

    fn join(self, other: Flow) -> Flow {
        let (ours, theirs) = (self.ops as f64, other.ops as f64);
        Flow {
            ops: self.ops.saturating_add(other.ops),
            bytes: self.bytes.saturating_add(other.bytes),
            iops: self.iops.zip(other.iops).map(|(a, b)| a + b),
            bytes_per_s: self.bytes_per_s + other.bytes_per_s,
            mean_ns: self
                .mean_ns
                .zip(other.mean_ns)
                .map(|(a, b)| (a * ours + b * theirs) / (ours + theirs)),
            max_ns: self.max_ns.zip(other.max_ns).map(|(a, b)| a.max(b)),
            percentiles_ns: Vec::new(),
            histogram: self.histogram.zip(other.histogram).map(|(mut all, more)| {
                all.merge(&more);
                all
            }),
        }
    }

    pub fn stats(&self) -> Stats {
        let known = self.histogram.as_ref().map(Spread::of_all).unwrap_or_default();
        let at = |pct: f64| {
            self.percentiles_ns
                .iter()
                .find(|own| (own.0 - pct).abs() < 1e-6)
                .map(|own| own.1.round() as u64)
        };
        let spread = Spread {
            mean: self.mean_ns,
            p50: at(50.0).or(known.p50),
            p90: at(90.0).or(known.p90),
            p99: at(99.0).or(known.p99),
            p99_9: at(99.9).or(known.p99_9),
            p99_99: at(99.99).or(known.p99_99),
            max: self.max_ns.map(|ns| ns.round() as u64),
            count: known.histogram.is_empty().then_some(self.ops),
            histogram: known.histogram,
        };
        let latency_ns = if self.ops > 0 { spread } else { Spread::default() };
        Stats {
            ops: self.ops,
            bytes: self.bytes,
            iops: self.iops,
            bytes_per_s: Some(self.bytes_per_s),
            unfinished: 0,
            service_ns: latency_ns.clone(),
            latency_ns,
        }
    }
}

pub fn breakdown(read: &Flow, write: &Flow) -> Breakdown {
    Breakdown {
        total: Flow::sum([read, write]).stats(),
        read: read.stats(),
        write: write.stats(),
        ..Breakdown::default()
    }
}

/// A complete run of `test`, whose name it takes if it has one.
pub fn run(mut test: Test, duration_s: f64, ops: Breakdown) -> Run {
    if test.name.is_empty() {
        test.name = Some(test.default_name())
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "test".to_owned());
    }
    let test = test.with_stated_sizes();
    Run {
        name: test.name.clone(),
        status: Status::Complete,
        fingerprint: test.fingerprint(),
        warmup_s: test.warmup_s.unwrap_or(0.0),
        depth_achieved: ops
            .total
            .iops
            .zip(ops.total.latency_ns.mean)
            .map(|(iops, mean_ns)| iops * mean_ns / 1e9),
        test,
        duration_s,
        ops,
        ..Run::default()
    }
}

/// What the load itself says about caching and depth.
pub fn reported(test: &Test) -> Reported {
    let streams = || test.streams.iter();
    let is_flat_out = streams().all(|stream| {
        !stream.is_paced() && stream.think_s.is_none() && stream.flush_every.is_none()
    });
    Reported {
        buffered: streams().map(|stream| stream.buffered).max(),
        depth: is_flat_out.then(|| {
            streams().map(|stream| f64::from(stream.depth) * f64::from(stream.workers)).sum()
        }),
        ..Reported::default()
    }
}

/// Gives a run its checks, from the use of each core among the rest.
pub fn with_cores(mut run: Run, cores_pct: &[f64], reported: Reported) -> Run {
    run.cpu.cores_pct = cores_pct.iter().map(|pct| Some(*pct as f32)).collect();
    run.cpu.busy_pct =
        (!cores_pct.is_empty()).then(|| cores_pct.iter().sum::<f64>() / cores_pct.len() as f64);
    run.checks = Reported { busiest_pct: cores_pct.iter().copied().reduce(f64::max), ..reported }
        .checks(&run);
    run
}
