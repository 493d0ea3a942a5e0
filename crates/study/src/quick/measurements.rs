//! Finds the runs of each test in a result, and their figures with confidence intervals.

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::schema::v1::result::{Breakdown, Interval, NeedMetric, Status};
use iogauge_core::stats::{mean, mean_interval};
use iogauge_core::units::seconds;
use strum::IntoEnumIterator;

use super::disk_tests::DiskTest;

/// A shorter run gives no interval here. This is just under two seconds, to allow for inexact timing.
const MIN_DURATION_S: f64 = 1.9;
/// The end of a run can be a part of a second that is too short to stand for one.
const MIN_INTERVAL_S: f64 = 0.45;
/// The histogram of a host or a target has buckets whose ends differ by up to this factor.
const COARSE_BUCKET_FACTOR: f64 = 1.5;

/// Where a figure was measured. A total can hide a slow host or target, so each is judged by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place<'a> {
    Everywhere,
    Host(&'a str),
    Target(&'a str),
}

impl Place<'_> {
    pub fn ops_in(self, run: &Run) -> Option<&Breakdown> {
        match self {
            Place::Everywhere => Some(&run.ops),
            Place::Host(name) => Some(&run.hosts.iter().find(|host| host.name == name)?.ops),
            Place::Target(path) => Some(&run.targets.iter().find(|it| it.path == path)?.ops),
        }
    }
}

/// A value with its 95% confidence interval. An unknown end is zero or infinite.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bounded {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Bounded {
    fn unbounded(value: f64) -> Bounded {
        Bounded { value, low: 0.0, high: f64::INFINITY }
    }
}

/// The complete runs of a result of `quick`.
#[derive(Debug)]
pub struct Measurements<'a> {
    pub outcome: &'a Outcome,
    /// There is at least one.
    pub places: Vec<Place<'a>>,
    first_run: &'a Run,
}

impl<'a> Measurements<'a> {
    /// Returns `None` if no test of a disk was completed.
    pub fn of(outcome: &'a Outcome) -> Option<Measurements<'a>> {
        let first_run = DiskTest::iter().find_map(|test| complete_runs(outcome, test).next())?;
        let places = if first_run.hosts.len() > 1 {
            first_run.hosts.iter().map(|host| Place::Host(&host.name)).collect()
        } else if first_run.targets.len() > 1 {
            first_run.targets.iter().map(|target| Place::Target(&target.path)).collect()
        } else {
            vec![Place::Everywhere]
        };
        Some(Measurements { outcome, places, first_run })
    }

    pub fn runs(&self, test: DiskTest) -> impl Iterator<Item = &'a Run> + use<'a> {
        complete_runs(self.outcome, test)
    }

    pub fn targets(&self) -> &'a [Target] {
        &self.outcome.environment.targets
    }

    pub fn host_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.first_run.hosts.iter().map(|host| host.name.as_str())
    }

    /// It is `None` on other hosts, because a result describes only the coordinator's machine.
    pub fn is_virtual_machine(&self) -> Option<bool> {
        self.outcome.environment.virtual_machine.filter(|_| self.first_run.hosts.is_empty())
    }

    /// Whether the tests are not the ones that the rules were made for, or a slow target of a host
    /// could hide in that host's total.
    pub fn has_changed_load(&self) -> bool {
        let mut streams = self.first_run.test.streams().iter();
        let host_count = self.first_run.hosts.len();
        streams.any(|stream| stream.workers > 1 || stream.io.buffered)
            || (host_count > 0 && self.targets().len() > host_count)
    }

    /// The mean of a figure over the repeats of a test.
    pub fn mean_of(
        &self,
        test: DiskTest,
        place: Place<'_>,
        figure: impl Fn(&Breakdown) -> Option<f64>,
    ) -> Option<f64> {
        let values: Vec<f64> =
            self.runs(test).filter_map(|run| figure(place.ops_in(run)?)).collect();
        (!values.is_empty()).then(|| mean(&values))
    }

    /// With repeats, the interval spans those of all runs, so a verdict must hold for each.
    pub fn bounded(&self, metric: NeedMetric, place: Place<'_>) -> Option<Bounded> {
        let of_runs = self.runs(test_of(metric)).map(|run| self.bounded_in(run, metric, place));
        let of_runs: Vec<Bounded> = of_runs.collect::<Option<_>>()?;
        Some(Bounded {
            value: mean(&Vec::from_iter(of_runs.iter().map(|it| it.value))),
            low: of_runs.iter().map(|it| it.low).reduce(f64::min)?,
            high: of_runs.iter().map(|it| it.high).reduce(f64::max)?,
        })
    }

    fn bounded_in(&self, run: &Run, metric: NeedMetric, place: Place<'_>) -> Option<Bounded> {
        let ops = place.ops_in(run)?;
        let value = match metric {
            NeedMetric::LogFlushP99Ns => return flush_p99(run, ops, place),
            NeedMetric::CommitMeanNs => ops.main_stats().latency_ns.mean?,
            _ => ops.total.iops?,
        };
        let Some(share) = rate_uncertainty(run) else { return Some(Bounded::unbounded(value)) };
        // Only the total has an interval. One of several equal, independent parts varies this much
        // more, and a part that is far slower than the others is uncertain by its small count.
        let share = match self.places.len() {
            1 => share,
            count => (share * (count as f64).sqrt()).max(2.0 / (ops.total.ops as f64).sqrt()),
        };
        let (slowest, fastest) = ((1.0 - share).max(0.0), 1.0 + share);
        Some(if metric.is_latency() {
            // With one operation at a time, the mean latency is the inverse of the rate.
            let edge_ns = value * longest_operation_share(run);
            Bounded { value, low: value / fastest - edge_ns, high: value / slowest + edge_ns }
        } else {
            Bounded { value, low: value * slowest, high: value * fastest }
        })
    }
}

/// The test that measures a metric.
pub fn test_of(metric: NeedMetric) -> DiskTest {
    match metric {
        NeedMetric::LogFlushP99Ns | NeedMetric::LogAppendIops => DiskTest::LogAppends,
        NeedMetric::CommitMeanNs => DiskTest::Commits,
        NeedMetric::RandomReadIops => DiskTest::RandomReads,
        NeedMetric::RandomWriteIops => DiskTest::RandomWrites,
    }
}

fn complete_runs(outcome: &Outcome, test: DiskTest) -> impl Iterator<Item = &Run> {
    outcome.runs.iter().filter(move |run| run.name == test.name() && run.status == Status::Complete)
}

/// A figure of each measured second.
fn per_second(run: &Run, figure: impl Fn(&Interval) -> Option<f64>) -> Vec<f64> {
    let seconds = run.intervals.iter().filter(|it| !it.warmup && it.duration_s >= MIN_INTERVAL_S);
    seconds.filter_map(figure).collect()
}

/// The half-width of the interval of a run's rate, as a share of that rate.
pub fn rate_uncertainty(run: &Run) -> Option<f64> {
    // Neighbouring seconds are correlated, which the usual interval allows for by about this factor.
    const CORRELATION_FACTOR: f64 = 2.0;
    let iops = run.ops.total.iops.filter(|iops| *iops > 0.0 && run.duration_s >= MIN_DURATION_S)?;
    if let Some((_, high)) = run.iops_ci95 {
        return Some(high / iops - 1.0);
    }
    // A group of hosts is counted only once a second, so a short run of it has no interval.
    let of_seconds = mean_interval(&per_second(run, |second| second.ops.total.iops))?;
    Some((CORRELATION_FACTOR * of_seconds.half_width).max(1.0 / run.duration_s) / iops)
}

/// How much the operations that span the start or the end of a run can move its mean latency, as a
/// share of that mean. The interval of the rate does not show this.
pub fn longest_operation_share(run: &Run) -> f64 {
    run.ops.main_stats().latency_ns.max.map_or(0.0, |max_ns| seconds(max_ns) / run.duration_s)
}

fn flush_p99(run: &Run, ops: &Breakdown, place: Place<'_>) -> Option<Bounded> {
    const PCT: f64 = 99.0;
    let latency = &ops.flush.latency_ns;
    let value = latency.p99? as f64;
    let (mut low, mut high) = latency.percentile_interval_ns(PCT)?;
    if place != Place::Everywhere {
        low /= COARSE_BUCKET_FACTOR;
    }
    // Slow flushes come in spells, so the samples are not independent. The p99 of each second shows
    // how much that matters.
    let of_seconds = per_second(run, |second| Some(second.ops.flush.latency_ns.p99? as f64));
    match mean_interval(&of_seconds) {
        Some(interval) if latency.supports(PCT) && run.duration_s >= MIN_DURATION_S => {
            high = high.max(interval.mean + interval.half_width);
        }
        _ => high = f64::INFINITY,
    }
    Some(Bounded { value, low: low.min(value), high: high.max(value) })
}
