//! Collects what a run records: its setup, its samples and its ending.
//!
//! A journal holds the same three things, so a killed run is rebuilt by the code that builds a
//! live one.

use std::collections::BTreeSet;

use crate::schema::v1::OpKind;
use crate::schema::v1::bucket::RequestCounts;
use crate::schema::v1::environment::Target;
use crate::schema::v1::evidence::{
    Ending, Gauge, Gauges, Sample, SetupRecord, StreamTarget, Suspension, Tally,
};
use crate::schema::v1::result::{Interval, time_after};
use crate::stats::{RateInterval, Series, flexible_rate_interval, rate_interval};
use crate::units::seconds;
use crate::workload::{EngineKind, Playback, Stream, Test};

/// What is known when a run starts.
pub type Setup = SetupRecord<Test>;

impl Setup {
    /// How the run plays the test's profile, if it has one.
    pub fn playback(&self) -> Option<Playback> {
        self.test.playback_of(self.profile_stretches_ns.clone())
    }

    pub(super) fn stream_of(&self, stream_target: &StreamTarget) -> Option<&Stream> {
        self.test.streams().get(stream_target.stream_index)
    }

    /// The targets that at least one stream works on, each with its index.
    pub(super) fn used_targets(&self) -> impl Iterator<Item = (usize, &Target)> {
        self.targets.iter().enumerate().filter(|(index, _)| {
            self.stream_targets.iter().any(|stream_target| stream_target.target_index == *index)
        })
    }

    /// Whether the run's operations go to any storage, and do not merely exercise iogauge.
    pub(super) fn does_io(&self) -> bool {
        self.test.engine != EngineKind::Null
    }
}

/// What a test sent to one group of devices.
#[derive(Debug, Clone)]
pub(super) struct TestTraffic {
    pub top_names: BTreeSet<String>,
    pub leaf_names: BTreeSet<String>,
    /// This includes what the page cache read ahead.
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The sizes of the test's operations, added up.
    pub completed_bytes: u64,
    pub max_in_flight_bytes: u64,
    pub max_file_system_write_bytes: u64,
}

/// The record of one run.
#[derive(Debug, Clone)]
pub struct Evidence {
    pub setup: Setup,
    pub ending: Ending,
    /// All samples after the warm-up, merged into one.
    pub(super) measured: Sample,
    pub(super) warmup_ns: u64,
    /// The operations that completed after the warm-up, over time.
    pub(super) series: Series,
    pub(super) intervals: Vec<Interval>,
    /// This includes the suspensions during the warm-up, because they delay all that follows.
    pub(super) suspensions: Vec<Suspension>,
    /// The requests to buckets during the warm-up.
    pub(super) warmup_requests: RequestCounts,
    /// What the test's other hosts did on the devices of this machine.
    pub(super) peer_traffic: Vec<TestTraffic>,
}

impl Evidence {
    /// The run counts as interrupted until it is given an ending.
    pub fn new(setup: Setup) -> Self {
        let tallies = vec![Tally::default(); setup.stream_targets.len()];
        Evidence {
            setup,
            ending: Ending { is_missing: true, ..Ending::default() },
            measured: Sample { tallies, ..Sample::default() },
            warmup_ns: 0,
            series: Series::default(),
            intervals: Vec::new(),
            suspensions: Vec::new(),
            warmup_requests: RequestCounts::default(),
            peer_traffic: Vec::new(),
        }
    }

    /// Adds a sample to the totals, and keeps it as an interval of the result.
    pub fn push(&mut self, sample: &Sample) {
        self.intervals.push(Interval::from_sample(sample));
        self.add_to_totals(sample);
    }

    /// Adds a sample to the totals only, so that memory use does not grow with the run's length.
    pub fn add_to_totals(&mut self, sample: &Sample) {
        self.suspensions.extend(&sample.suspensions);
        if sample.warmup {
            self.warmup_ns = self.warmup_ns.saturating_add(sample.duration_ns);
            for tally in &sample.tallies {
                self.warmup_requests.merge(&tally.requests);
            }
            return;
        }
        for tick in &sample.ticks {
            self.series.push(tick.duration_ns, tick.ops);
        }
        self.measured.merge(sample);
        self.measured.ticks.clear();
    }

    /// All that was counted after the warm-up.
    pub fn totals(&self) -> Tally {
        self.tally_where(|_| true)
    }

    /// What was counted after the warm-up for the streams and targets that `is_included` accepts.
    pub(super) fn tally_where(&self, is_included: impl Fn(&StreamTarget) -> bool) -> Tally {
        let mut sum = Tally::default();
        for (stream_target, tally) in self.tallies() {
            if is_included(stream_target) {
                sum.merge(tally);
            }
        }
        sum
    }

    /// What was counted after the warm-up for the stream with this name.
    pub(super) fn tally_of_stream(&self, name: &str) -> Tally {
        self.tally_where(|stream_target| {
            self.setup.stream_of(stream_target).is_some_and(|stream| stream.name == name)
        })
    }

    pub(super) fn tallies(&self) -> impl Iterator<Item = (&StreamTarget, &Tally)> {
        self.setup.stream_targets.iter().zip(&self.measured.tallies)
    }

    /// The longest latency since the warm-up, for one kind of operation of one stream on one target.
    pub fn longest_latency_ns(&self, stream_target_index: usize, kind: OpKind) -> Option<u64> {
        self.measured.tallies.get(stream_target_index)?.kinds.get(&kind.into())?.latency.max_ns()
    }

    /// The time of day, as RFC 3339, at which the run's clock showed `offset_ns`.
    pub(super) fn time_at(&self, offset_ns: u64) -> Option<String> {
        let suspended_s: f64 = self
            .suspensions
            .iter()
            .filter(|suspension| suspension.start_ns < offset_ns)
            .map(|suspension| seconds(suspension.duration_ns))
            .sum();
        let time = time_after(self.setup.started_at.as_deref(), seconds(offset_ns) + suspended_s)?;
        Some(format!("{time:.3}"))
    }

    /// The confidence interval of the mean rate in `series`, which is a part of this run.
    pub(super) fn rate_interval(&self, series: &Series) -> Option<RateInterval> {
        match self.setup.test.flexible_time {
            Some(time) => flexible_rate_interval(series, time.max_s),
            None => rate_interval(series),
        }
    }

    /// The measured time, which includes a final flush.
    pub(super) fn duration_s(&self) -> f64 {
        seconds(self.measured.duration_ns)
    }

    /// The measured time in which workers were issuing operations. It leaves out a final flush.
    pub(super) fn loaded_ns(&self) -> u64 {
        self.measured.duration_ns.saturating_sub(self.ending.final_flush_ns.unwrap_or(0))
    }

    /// The mean number of the tally's operations that were in flight.
    pub(super) fn mean_depth(&self, tally: &Tally) -> Option<f64> {
        let running_ns = self.running_ns_where(|_| true);
        (running_ns > 0).then(|| tally.depth_ns / running_ns as f64)
    }

    /// The CPU time per operation. In an application test, it is the application's and not iogauge's.
    pub(super) fn cpu_ns_per_op(&self, totals: &Tally) -> Option<f64> {
        let cpu_ns = if self.setup.test.is_application() {
            self.measured.gauges.get(Gauge::CpuNs)? as u64
        } else {
            self.measured.usage.process_cpu_ns?
        };
        let ops = totals.scheduled().ops;
        (ops > 0).then(|| cpu_ns.saturating_sub(totals.spin_ns) as f64 / ops as f64)
    }

    /// Whether a database server's statistics miss too much of the measured time to stand for it.
    pub(super) fn lacks_server_statistics(&self) -> bool {
        // The statistics are read twice a second, so the last moments are always missing.
        const ALLOWED_GAP_NS: f64 = 2e9;
        const ALLOWED_GAP_SHARE: f64 = 0.1;
        let Some(covered_ns) = self.measured.gauges.get(Gauge::StatisticsNs) else { return false };
        let duration_ns = self.measured.duration_ns as f64;
        duration_ns - covered_ns > ALLOWED_GAP_NS.max(ALLOWED_GAP_SHARE * duration_ns)
    }

    /// The measured gauges. They are all absent if the server's statistics cover too little time.
    pub(super) fn server_gauges(&self) -> &Gauges {
        static NO_GAUGES: Gauges = Gauges::new();
        if self.lacks_server_statistics() { &NO_GAUGES } else { &self.measured.gauges }
    }
}
