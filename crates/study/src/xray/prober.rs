//! Runs single probes, within the budget of time and the limit on written bytes.

use iogauge_core::Error;
use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::Status;
use iogauge_core::workload::{Size, Stream, Test};

use super::options::{ProbeRunner, XrayOptions};
use super::probe::{MeasuredRate, Probe, StopReason};
use super::service_times::ServiceTimes;

/// An ordinary probe lasts `REFERENCE_PROBE_S` in a budget of `REFERENCE_BUDGET_S`. It grows more
/// slowly than the budget, so that most of a long budget goes to the sustained loads.
const REFERENCE_PROBE_S: f64 = 0.47;
const REFERENCE_BUDGET_S: f64 = 40.0;
const PROBE_GROWTH_EXPONENT: f64 = 0.8;
const MIN_PROBE_S: f64 = 0.3;
const MAX_PROBE_S: f64 = 10.0;
/// The time that it takes to start a probe and to drain its queue.
const PROBE_OVERHEAD_S: f64 = 0.2;
const MIN_WARMUP_S: f64 = 0.12;

/// By default, a probe may write the remaining bytes divided by this.
const DEFAULT_WRITE_DIVISOR: u64 = 40;
pub const MIN_WRITES_PER_PROBE: u64 = 4;

/// At this share of the storage's highest rate, an operation still meets no queue and no throttle.
const LIGHT_LOAD_SHARE: f64 = 0.45;
/// A light probe is made longer, up to a limit, to collect this many service times.
const WANTED_LIGHT_OPS: f64 = 16.0;
const MAX_LIGHT_PROBE_LENGTHS: f64 = 3.0;

pub struct Prober<'a> {
    runner: &'a mut dyn ProbeRunner,
    options: &'a XrayOptions,
    /// When the budget ends, on the runner's clock.
    deadline_s: f64,
    written_bytes: u64,
}

impl<'a> Prober<'a> {
    pub fn new(runner: &'a mut dyn ProbeRunner, options: &'a XrayOptions) -> Prober<'a> {
        let deadline_s = runner.now_s() + options.budget_s;
        Prober { runner, options, deadline_s, written_bytes: options.prepared_bytes }
    }

    /// The length of an ordinary probe. The steps give other lengths as multiples of it.
    pub fn probe_s(&self) -> f64 {
        let growth = (self.options.budget_s / REFERENCE_BUDGET_S).powf(PROBE_GROWTH_EXPONENT);
        (REFERENCE_PROBE_S * growth).clamp(MIN_PROBE_S, MAX_PROBE_S)
    }

    pub fn remaining_s(&self) -> f64 {
        self.deadline_s - self.runner.now_s()
    }

    /// The bytes that were written so far, including the preparation.
    pub fn written_bytes(&self) -> u64 {
        self.written_bytes
    }

    pub fn remaining_write_bytes(&self) -> u64 {
        self.options.write_limit_bytes.unwrap_or(0).saturating_sub(self.written_bytes)
    }

    /// Runs a probe for a fixed time, without a warm-up.
    pub fn run_for(&mut self, probe: Probe, duration_s: f64) -> Result<Run, StopReason> {
        self.run(probe, 0.0, duration_s)
    }

    /// Measures the rate of a probe that runs flat out. `expected_iops` tells how long the queue
    /// takes to turn over once, which the warm-up must cover.
    pub fn measure_rate(
        &mut self,
        probe: Probe,
        expected_iops: f64,
        probe_lengths: f64,
    ) -> Result<MeasuredRate, StopReason> {
        let turnover_s = (f64::from(probe.stream.depth) / expected_iops).min(self.probe_s());
        let duration_s = (probe_lengths * self.probe_s()).max(2.0 * turnover_s);
        MeasuredRate::of(&self.run(probe, MIN_WARMUP_S + turnover_s, duration_s)?)
    }

    /// Measures how long operations take one at a time, at a rate well below `max_iops`.
    pub fn measure_service_times(
        &mut self,
        mut probe: Probe,
        max_iops: f64,
        probe_lengths: f64,
    ) -> Result<ServiceTimes, StopReason> {
        let iops = LIGHT_LOAD_SHARE * max_iops;
        probe.stream.set_rate_iops(iops);
        probe.stream.depth = 1;
        let wanted_s = (WANTED_LIGHT_OPS / iops).min(MAX_LIGHT_PROBE_LENGTHS * self.probe_s());
        let run = self.run_for(probe, (probe_lengths * self.probe_s()).max(wanted_s))?;
        ServiceTimes::new(&run.ops.main_stats().service_ns).ok_or(StopReason::TooFewOperations)
    }

    fn run(&mut self, mut probe: Probe, warmup_s: f64, duration_s: f64) -> Result<Run, StopReason> {
        let writes = probe.stream.writes();
        let block_bytes = probe.stream.largest_block_bytes();
        if writes {
            let default_limit_bytes = self.remaining_write_bytes() / DEFAULT_WRITE_DIVISOR;
            let limit_bytes = *probe.limit_bytes.get_or_insert(default_limit_bytes);
            if limit_bytes / block_bytes < MIN_WRITES_PER_PROBE {
                return Err(StopReason::WriteLimitReached);
            }
        }
        if warmup_s + duration_s + PROBE_OVERHEAD_S > self.remaining_s() {
            return Err(StopReason::OutOfTime);
        }

        let round_to_hundredths = |seconds: f64| (seconds * 100.0).round() / 100.0;
        let streams = probe.targets.clone().map(|index| self.stream_on_target(&probe, index));
        let test = Test {
            name: probe.name.clone(),
            warmup_s: Some(round_to_hundredths(warmup_s)),
            duration_s: Some(round_to_hundredths(duration_s)),
            ..Test::of_streams(streams.collect())
        };
        let run = self.runner.run(&test).map_err(StopReason::Error)?;

        if writes {
            let completed_bytes: u64 =
                run.intervals.iter().map(|interval| interval.ops.write.bytes).sum();
            // The writes that were still in flight at the end are in no interval.
            let in_flight_bytes = u64::from(probe.stream.depth) * block_bytes;
            self.written_bytes +=
                (completed_bytes + in_flight_bytes).min(probe.limit_bytes.unwrap_or(0));
        }
        match run.status {
            Status::Complete if run.cpu.is_throttled() => Err(StopReason::CpuThrottled),
            Status::Complete => Ok(run),
            Status::Interrupted => Err(StopReason::Error(Error::Interrupted)),
            Status::Failed => Err(StopReason::Error(Error::Failed(run.error.unwrap_or_default()))),
        }
    }

    fn stream_on_target(&self, probe: &Probe, target_index: usize) -> Stream {
        let mut stream = probe.stream.clone();
        let block_bytes = stream.largest_block_bytes();
        if let Some(blocks) = stream.blocks_mut() {
            blocks.probe_ops = probe.limit_bytes.map(|limit_bytes| limit_bytes / block_bytes);
        }
        stream.working_set.size.get_or_insert(Size::Bytes(self.options.working_set_bytes));
        // Every probe names the same data, so that it uses the files that were prepared.
        stream.working_set.data = Some(probe.stream.name.clone());
        if let Some(role) = self.options.roles.get(target_index) {
            stream.name = role.clone();
            stream.working_set.target = Some(role.clone());
        }
        stream
    }
}
