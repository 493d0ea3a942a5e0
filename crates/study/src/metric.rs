//! The figures that runs are compared on, and the statistical test of whether one has changed.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::comparison::Aspect;
use iogauge_core::schema::v1::result::{Change, Judgement};
use iogauge_core::stats::t_value;

use crate::drift::{Observation, Observations, Uncertainty};

/// The chance that any of a document's confidence intervals misses the true value.
const FALSE_ALARM_RISK: f64 = 0.05;
/// The relative error of a percentile that comes from the width of the histogram's buckets.
const PERCENTILE_RESOLUTION: f64 = 0.003;
/// The standard deviation, in operations, that comes from counting only whole operations.
const COUNTING_ERROR_OPS: f64 = 0.3;
/// Keeps the upper end of a very wide interval finite, because JSON cannot hold infinity.
const MAX_LOG_RATIO: f64 = 50.0;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
pub enum Metric {
    #[strum(serialize = "iops")]
    Iops,
    #[strum(serialize = "throughput")]
    Throughput,
    #[strum(serialize = "mean")]
    Mean,
    #[strum(serialize = "p50")]
    P50,
    #[strum(serialize = "p99")]
    P99,
    #[strum(serialize = "p99_9")]
    P99_9,
    #[strum(serialize = "cpu_ns_per_op")]
    Cpu,
    /// New orders per minute, in a database test.
    #[strum(serialize = "nopm")]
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

    /// The name in flags and in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_higher_better(self) -> bool {
        matches!(self, Self::Iops | Self::Throughput | Self::Nopm)
    }

    pub(crate) fn aspect(self) -> Option<Aspect> {
        match self {
            Self::Mean | Self::P50 | Self::P99 | Self::P99_9 => Some(Aspect::Speed),
            Self::Cpu => Some(Aspect::Capacity),
            Self::Iops | Self::Throughput | Self::Nopm => None,
        }
    }

    fn good_direction(self) -> GoodDirection {
        if self.is_higher_better() { GoodDirection::Higher } else { GoodDirection::Lower }
    }

    fn is_percentile(self) -> bool {
        matches!(self, Self::P50 | Self::P99 | Self::P99_9)
    }

    /// The run's value, if it has one above zero.
    pub(crate) fn value_in(self, run: &Run) -> Option<f64> {
        let main_stats = run.ops.main_stats_of_whole_load();
        let latency = &main_stats.latency_ns;
        let rates = run.ops.whole_load();
        let value = match self {
            Self::Iops => rates.iops,
            Self::Throughput => rates.bytes_per_s,
            Self::Mean => latency.mean,
            Self::P50 => latency.p50.map(|ns| ns as f64),
            Self::P99 => latency.p99.map(|ns| ns as f64),
            Self::P99_9 => latency.p99_9.filter(|_| latency.supports(99.9)).map(|ns| ns as f64),
            Self::Cpu => run.cpu_ns_per_op,
            Self::Nopm => run.database.as_ref().and_then(|database| database.nopm),
        };
        value.filter(|value| *value > 0.0)
    }
}

/// One metric over the repeated runs of a test.
///
/// It works with logarithms, because a change is a ratio and the noise grows with the value.
#[derive(Debug, Clone)]
pub(crate) struct MetricSample {
    metric: Metric,
    observations: Observations,
}

impl MetricSample {
    /// Returns `None` unless there are runs, and every one of them has a value for the metric.
    pub fn new(metric: Metric, runs: &[&Run]) -> Option<MetricSample> {
        let observe = |run: &&Run| {
            Some(Observation {
                started_at: run.time_at(0.0),
                logarithm: metric.value_in(run)?.ln(),
            })
        };
        let observations = runs.iter().map(observe).collect::<Option<_>>()?;
        let ops_of = |run: &&Run| run.ops.whole_load().ops;
        let fewest_ops = runs.iter().map(ops_of).min()?.max(1);
        let resolution = if metric.is_percentile() {
            PERCENTILE_RESOLUTION
        } else {
            COUNTING_ERROR_OPS / fewest_ops as f64
        };
        Some(MetricSample { metric, observations: Observations::new(observations, resolution) })
    }

    /// A time, from those runs that have it. Returns `None` if none has.
    pub fn of_time(
        metric: Metric,
        runs: &[&Run],
        time_ns_in: impl Fn(&Run) -> Option<f64>,
    ) -> Option<MetricSample> {
        let observations = Vec::from_iter(runs.iter().filter_map(|run| {
            Some(Observation { started_at: run.time_at(0.0), logarithm: time_ns_in(run)?.ln() })
        }));
        (!observations.is_empty()).then(|| MetricSample {
            metric,
            observations: Observations::new(observations, PERCENTILE_RESOLUTION),
        })
    }

    pub fn geometric_mean(&self) -> f64 {
        self.observations.mean().exp()
    }

    /// A number that is higher for the better sample, whatever the metric.
    pub fn score(&self) -> f64 {
        let log_mean = self.observations.mean();
        if self.metric.is_higher_better() { log_mean } else { -log_mean }
    }

    /// Returns `None` if a run has no time.
    pub fn is_interleaved_with(&self, other: &MetricSample) -> Option<bool> {
        self.observations.is_interleaved_with(&other.observations)
    }

    /// The change from this sample to `after`, with its confidence interval.
    pub fn change_to(&self, after: &MetricSample, rule: VerdictRule) -> Change {
        self.change_with_known_drift(after, rule, 0.0)
    }

    /// `drift_variance` is how much the logarithm of the metric is known to vary between results.
    pub fn change_with_known_drift(
        &self,
        after: &MetricSample,
        rule: VerdictRule,
        drift_variance: f64,
    ) -> Change {
        let log_ratio = after.observations.mean() - self.observations.mean();
        let uncertainty = self.observations.uncertainty_of_change(&after.observations);
        let half_width = uncertainty.map(|uncertainty| {
            let variance = uncertainty.variance.max(drift_variance);
            rule.half_width(Uncertainty { variance, ..uncertainty })
        });
        let interval = half_width.map(|width| (log_ratio - width, log_ratio + width));
        rule.judge(log_ratio, interval, Some(self.metric.good_direction()))
    }

    /// Whether the runs show that this sample is worse than `best` by no more than the margin.
    pub fn is_within_margin_of(&self, best: &MetricSample, margin_pct: f64) -> bool {
        let rule = VerdictRule { margin_pct, interval_count: 1 };
        let Some((low_pct, high_pct)) = best.change_to(self, rule).interval_pct else {
            return false;
        };
        if self.metric.is_higher_better() { low_pct >= -margin_pct } else { high_pct <= margin_pct }
    }
}

/// Which values of a figure are the better ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GoodDirection {
    Higher,
    Lower,
}

/// What turns a measured change into a verdict.
#[derive(Debug, Clone, Copy)]
pub(crate) struct VerdictRule {
    pub margin_pct: f64,
    /// The number of intervals that are reported together.
    pub interval_count: usize,
}

impl VerdictRule {
    /// With the Bonferroni correction, so that all intervals hold together 95% of the time.
    pub fn half_width(self, uncertainty: Uncertainty) -> f64 {
        let risk = FALSE_ALARM_RISK / self.interval_count.max(1) as f64;
        t_value(uncertainty.degrees_of_freedom, risk) * uncertainty.variance.sqrt()
    }

    /// `log_ratio` and `interval` are logarithms of after ÷ before. They may be infinite.
    pub fn judge(
        self,
        log_ratio: f64,
        interval: Option<(f64, f64)>,
        good_direction: Option<GoodDirection>,
    ) -> Change {
        let interval_pct = interval.map(|(low, high)| (change_pct(low), change_pct(high)));
        let verdict = match interval_pct {
            Some((low_pct, high_pct))
                if low_pct >= -self.margin_pct && high_pct <= self.margin_pct =>
            {
                Judgement::Equivalent
            }
            Some((low_pct, high_pct)) if low_pct > 0.0 || high_pct < 0.0 => {
                let has_risen = low_pct > 0.0;
                match good_direction {
                    None => Judgement::Changed,
                    Some(good) if has_risen == (good == GoodDirection::Higher) => Judgement::Better,
                    Some(_) => Judgement::Worse,
                }
            }
            _ => Judgement::Undecided,
        };
        Change { change_pct: change_pct(log_ratio), interval_pct, verdict }
    }
}

fn change_pct(log_ratio: f64) -> f64 {
    100.0 * log_ratio.min(MAX_LOG_RATIO).exp_m1()
}
