//! Turns evidence into a run, with its figures, checks and objectives.

mod priorities;

use std::collections::BTreeMap;

use self::priorities::{figures_by_priority, notes_on_priorities};
use super::application_figures::{command_figures, database_figures, remove_io_figures};
use super::evidence::Evidence;
use super::run::Run;
use super::{checks, objectives};
use crate::schema::v1::evidence::StreamTarget;
use crate::schema::v1::result::{
    Breakdown, Check, Cpu, Distribution, HistogramDetail, Resource, Stall, StreamResult,
    SuspendedTime, TargetResult,
};
use crate::units::seconds;

/// A run with fewer operations than this gets no confidence interval.
const MIN_OPS_FOR_INTERVAL: u64 = 10;
/// If streams start or end during a run, one stretch must have this share of the time for the run
/// to get a confidence interval.
const MIN_STRETCH_SHARE_FOR_INTERVAL: f64 = 0.9;

impl Evidence {
    /// The checks that warn or fail so far, among those that need not wait for the end of the run.
    pub fn concerns(&self) -> Vec<Check> {
        checks::concerns_so_far(self)
    }

    /// The stalls that have ended so far, in order of time.
    pub fn stalls(&self) -> Vec<Stall> {
        checks::stalls::find_stalls(self)
    }

    /// A percentile of one stream's latency. The operations that were in flight at the end count too.
    pub fn latency_percentile_ns(&self, stream_name: &str, pct: f64) -> Option<u64> {
        let mut counts = self.tally_of_stream(stream_name).scheduled();
        counts.latency.merge(&counts.in_flight_at_end);
        counts.latency.percentile_ns(pct)
    }

    /// The run that this evidence supports.
    pub fn assess(self, labels: BTreeMap<String, String>) -> Run {
        let totals = self.totals();
        let duration_s = self.duration_s();
        let rate_time_s = self.rate_time_s();
        let lifetime_notes = self.notes_on_lifetimes();
        let streams = self.stream_results();
        let priority_notes = notes_on_priorities(&streams);
        let lateness = &totals.lateness;
        let mut run = Run {
            name: self.setup.test.name.clone(),
            status: self.ending.status,
            labels,
            varied: Vec::new(),
            fingerprint: self.setup.test.fingerprint(),
            seed: Some(self.setup.seed),
            warmup_s: seconds(self.warmup_ns),
            duration_s,
            final_flush_s: self.ending.final_flush_ns.map(seconds),
            idle_s: self.setup.test.has_lifetimes().then_some((duration_s - rate_time_s).max(0.0)),
            ops: Breakdown::from_tally(&totals, rate_time_s, HistogramDetail::Full),
            iops_ci95: self.iops_interval(totals.total().ops),
            depth_achieved: self.mean_depth(&totals),
            cpu_ns_per_op: self.cpu_ns_per_op(&totals),
            lateness_ns: (!lateness.is_empty()).then(|| Distribution::from_histogram(lateness)),
            distinct_bytes: self.ending.distinct_bytes,
            cpu: Cpu::from_usage(&self.measured.usage, self.measured.duration_ns),
            streams,
            targets: self.target_results(),
            stalls: checks::stalls::find_stalls(&self),
            suspensions: self.suspended_times(),
            database: database_figures(&self, &totals),
            command: command_figures(&self, &totals),
            bottleneck: self.bottleneck(),
            checks: checks::all_checks(&self),
            objectives: objectives::judge_all(&self),
            // The remaining fields are moved out of the evidence, so they have to come last.
            devices: self.measured.usage.devices,
            drives: self.ending.drives,
            steady_state: self.ending.steady_state,
            integrity: self.ending.integrity,
            error: self.ending.error,
            hosts: self.ending.hosts,
            test: self.setup.test,
            started_at: self.setup.started_at,
            engine: self.setup.engine,
            notes: [self.setup.notes, lifetime_notes, priority_notes].concat(),
            flush_call: self.setup.flush_call,
            intervals: self.intervals,
        };
        if run.test.is_application() {
            remove_io_figures(&mut run);
        }
        tracing::debug!(test = %run.name, worst_check = ?run.worst_check(), "assessed a run");
        run
    }

    fn iops_interval(&self, total_ops: u64) -> Option<(f64, f64)> {
        // The changes that a profile makes are not noise.
        if total_ops < MIN_OPS_FOR_INTERVAL || self.setup.test.has_profile() {
            return None;
        }
        let series = if self.setup.test.has_lifetimes() {
            let min_s = MIN_STRETCH_SHARE_FOR_INTERVAL * seconds(self.running_ns_where(|_| true));
            &self.stretches().into_iter().find(|part| part.series.duration_s() >= min_s)?.series
        } else {
            &self.series
        };
        let interval = self.rate_interval(series)?;
        // The series counts every kind of operation and leaves out a final flush, so its rate
        // differs from the run's IOPS.
        let run_iops = total_ops as f64 / self.rate_time_s();
        let series_iops = series.ops() as f64 / series.duration_s();
        let scale = run_iops / series_iops;
        Some((interval.low * scale, interval.high * scale))
    }

    fn bottleneck(&self) -> Option<Resource> {
        if self.setup.is_group {
            self.ending.hosts.iter().find_map(|host| host.bottleneck)
        } else {
            checks::bottleneck::limiting_resource(self)
        }
    }

    fn stream_results(&self) -> Vec<StreamResult> {
        let mut results = Vec::new();
        for (index, stream) in self.setup.test.streams().iter().enumerate() {
            let is_of_stream = |stream_target: &StreamTarget| stream_target.stream_index == index;
            let tally = self.tally_where(is_of_stream);
            let rate_time_s = self.rate_time_s_where(is_of_stream);
            let running_ns = self.running_ns_where(is_of_stream);
            let mut stream_targets = self.setup.stream_targets.iter();
            let first = stream_targets.find(|stream_target| stream_target.stream_index == index);
            results.push(StreamResult {
                name: stream.name.clone(),
                engine: first.and_then(|stream_target| stream_target.engine.clone()),
                running_s: self.has_lifetime(stream).then_some(rate_time_s),
                ops: Breakdown::from_tally(&tally, rate_time_s, HistogramDetail::Full),
                depth_achieved: (running_ns > 0).then(|| tally.depth_ns / running_ns as f64),
                distinct_bytes: self.ending.distinct_bytes_by_stream.get(index).copied().flatten(),
                priorities: figures_by_priority(&tally, rate_time_s),
            });
        }
        results
    }

    fn target_results(&self) -> Vec<TargetResult> {
        let mut results = Vec::new();
        for (index, target) in self.setup.used_targets() {
            let is_on_target = |stream_target: &StreamTarget| stream_target.target_index == index;
            let tally = self.tally_where(is_on_target);
            let rate_time_s = self.rate_time_s_where(is_on_target);
            results.push(TargetResult {
                path: target.path.clone(),
                ops: Breakdown::from_tally(&tally, rate_time_s, HistogramDetail::Coarse),
            });
        }
        results
    }

    fn suspended_times(&self) -> Vec<SuspendedTime> {
        self.suspensions
            .iter()
            .map(|suspension| SuspendedTime {
                started_at: self.time_at(suspension.start_ns),
                start_s: seconds(suspension.start_ns),
                duration_s: seconds(suspension.duration_ns),
            })
            .collect()
    }
}
