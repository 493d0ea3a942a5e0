//! The figures that runs are compared on, and the test of whether one has changed.

use iogauge_core::result::{Change, Judgement, Run};
use iogauge_core::stats::{mean_variance, t_value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    Iops,
    Throughput,
    Mean,
    P50,
    P99,
    P99_9,
    Cpu,
    Nopm,
}

impl Metric {
    pub const ALL: [Metric; 8] = [
        Self::Iops,
        Self::Throughput,
        Self::Mean,
        Self::P50,
        Self::P99,
        Self::P99_9,
        Self::Cpu,
        Self::Nopm,
    ];

    pub fn name(self) -> &'static str {
        ["iops", "throughput", "mean", "p50", "p99", "p99_9", "cpu_ns_per_op", "nopm"]
            [self as usize]
    }

    pub(crate) fn is_rate(self) -> bool {
        matches!(self, Self::Iops | Self::Throughput | Self::Nopm)
    }

    pub(crate) fn of(self, run: &Run) -> Option<f64> {
        let latency = &run.ops.felt().1.latency_ns;
        let value = match self {
            Self::Iops => run.ops.total.iops,
            Self::Throughput => run.ops.total.bytes_per_s,
            Self::Mean => latency.mean,
            Self::P50 => latency.p50.map(|ns| ns as f64),
            Self::P99 => latency.p99.map(|ns| ns as f64),
            Self::P99_9 => latency.p99_9.filter(|_| latency.supports(99.9)).map(|ns| ns as f64),
            Self::Cpu => run.cpu_ns_per_op,
            Self::Nopm => run.db.as_ref().and_then(|db| db.nopm),
        };
        value.filter(|value| *value > 0.0)
    }

    /// The figure of each run; nothing unless every run has it.
    pub(crate) fn sample(self, runs: &[&Run]) -> Option<Sample> {
        let logs: Vec<f64> =
            runs.iter().map(|run| self.of(run).map(f64::ln)).collect::<Option<_>>()?;
        let fewest_ops = runs.iter().map(|run| run.ops.total.ops).min()?.max(1);
        // Runs that agree to the last digit still differ by what counting and buckets hide.
        let resolution = if matches!(self, Self::P50 | Self::P99 | Self::P99_9) {
            0.003
        } else {
            0.3 / fewest_ops as f64
        };
        let (mean, variance) = mean_variance(&logs);
        Some(Sample {
            metric: self,
            runs: logs.len() as f64,
            mean,
            variance: variance.max(resolution * resolution),
        })
    }
}

/// One side's runs, in logarithms: a change is a ratio, and noise grows with the figure.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample {
    metric: Metric,
    runs: f64,
    mean: f64,
    variance: f64,
}

impl Sample {
    pub fn value(&self) -> f64 {
        self.mean.exp()
    }

    /// Higher is better, for every metric.
    pub fn merit(&self) -> f64 {
        if self.metric.is_rate() { self.mean } else { -self.mean }
    }

    /// Welch's interval on the change to `after`, widened so that `questions` such intervals all
    /// hold together 95% of the time.
    pub fn change_to(&self, after: &Sample, margin_pct: f64, questions: usize) -> Change {
        let pct = |log: f64| 100.0 * log.min(50.0).exp_m1();
        let shift = after.mean - self.mean;
        let interval_pct = (self.runs >= 2.0 && after.runs >= 2.0).then(|| {
            let (a, b) = (self.variance / self.runs, after.variance / after.runs);
            let freedom =
                (a + b).powi(2) / (a * a / (self.runs - 1.0) + b * b / (after.runs - 1.0));
            let half = t_value(freedom, 0.05 / questions.max(1) as f64) * (a + b).sqrt();
            (pct(shift - half), pct(shift + half))
        });
        let verdict = judge(interval_pct, margin_pct, after.merit() > self.merit());
        Change { change_pct: pct(shift), interval_pct, verdict }
    }

    /// Whether this is shown to be at most the margin short of `best`.
    pub fn is_near(&self, best: &Sample, margin_pct: f64) -> bool {
        let interval = best.change_to(self, margin_pct, 1).interval_pct;
        interval.is_some_and(|(low, high)| {
            if self.metric.is_rate() { low >= -margin_pct } else { high <= margin_pct }
        })
    }
}

pub(crate) fn judge(interval_pct: Option<(f64, f64)>, margin_pct: f64, is_gain: bool) -> Judgement {
    match interval_pct {
        Some((low, high)) if low >= -margin_pct && high <= margin_pct => Judgement::Equivalent,
        Some((low, high)) if low > 0.0 || high < 0.0 => {
            if is_gain {
                Judgement::Better
            } else {
                Judgement::Worse
            }
        }
        _ => Judgement::Undecided,
    }
}
