//! Takes a load source through the warm-up and the measured time.

use iogauge_core::judge::Evidence;
use iogauge_core::runner::{Cancel, Event, Sink};
use iogauge_core::schema::v1::evidence::{self, Sample};
use iogauge_core::schema::v1::result::SteadyState;
use iogauge_core::stats::{
    MAX_AUTO_DURATION_S, MAX_AUTO_WARMUP_S, MAX_STEADY_ROUNDS, Series, has_settled, is_precise,
    is_steady,
};
use iogauge_core::units::{NS_PER_S, nanos};
use iogauge_core::workload::FlexibleTime;

use super::intervals::IntervalBuilder;
use super::load_source::{EndReason, FinishContext, LoadSource, Tick};
use super::timing::{MeasuredTime, RunTiming, Warmup};
use crate::clock::NEVER;

/// The time between two ticks.
pub const TICK_NS: u64 = 100_000_000;

/// Runs the load until its time is over, it stops by itself, or the user cancels it.
///
/// The samples go to `evidence` and to `sink`. The caller sends [`Event::Ready`] and
/// [`Event::Started`] before this. Afterwards it sets the status of the run, and sends
/// [`Event::Ended`].
pub fn supervise(
    source: &mut dyn LoadSource,
    timing: RunTiming,
    evidence: &mut Evidence,
    sink: &mut dyn Sink,
    cancel: &Cancel,
) -> EndReason {
    let mut supervisor = Supervisor {
        intervals: IntervalBuilder::new(&evidence.setup.test),
        start_ns: source.begin(),
        source,
        evidence,
        sink,
        cancel,
        last_tick_ns: 0,
        last_sample_ns: 0,
        ticks_in_sample: Vec::new(),
        total_ops: 0,
        has_reported_slow_operation: false,
        end_reason: None,
    };
    supervisor.warm_up(timing.warmup);
    if supervisor.end_reason.is_none() {
        supervisor.measure(timing.measured);
    }
    let reason = supervisor.end_reason.unwrap_or(EndReason::Completed);
    tracing::debug!(?reason, duration_ns = supervisor.last_sample_ns, "the run has ended");
    reason
}

/// A period of a run: the warm-up, one round of it, or the measured time.
#[derive(Debug, Clone, Copy)]
struct Phase {
    is_warmup: bool,
    /// The phase ends after this time at the latest.
    max_duration_ns: u64,
    early_end: EarlyEnd,
}

/// The condition on which a phase ends before its longest duration.
#[derive(Debug, Clone, Copy)]
enum EarlyEnd {
    Never,
    WhenRateHasSettled,
    WhenRateIsPrecise,
    WhenFlexibleTimeIsOver(FlexibleTime),
    WhenSourceHasEnough { min_duration_ns: u64 },
}

impl Phase {
    fn fixed_warmup(duration_s: f64) -> Phase {
        Phase { is_warmup: true, max_duration_ns: nanos(duration_s), early_end: EarlyEnd::Never }
    }
}

/// Apart from `start_ns`, all times here are counted from the start of the run.
struct Supervisor<'a> {
    source: &'a mut dyn LoadSource,
    evidence: &'a mut Evidence,
    sink: &'a mut dyn Sink,
    cancel: &'a Cancel,
    intervals: IntervalBuilder,
    /// The start of the run, on the source's clock.
    start_ns: u64,
    /// When the last tick ended.
    last_tick_ns: u64,
    /// When the last sample ended.
    last_sample_ns: u64,
    ticks_in_sample: Vec<evidence::Tick>,
    /// The operations completed in all ticks so far.
    total_ops: u64,
    has_reported_slow_operation: bool,
    /// This is set when the run has ended.
    end_reason: Option<EndReason>,
}

impl Supervisor<'_> {
    fn warm_up(&mut self, warmup: Warmup) {
        match warmup {
            Warmup::Fixed { duration_s: 0.0 } => {}
            Warmup::Fixed { duration_s } => {
                self.run_phase(Phase::fixed_warmup(duration_s));
            }
            Warmup::UntilSettled => {
                let rates = self.run_phase(Phase {
                    is_warmup: true,
                    max_duration_ns: nanos(MAX_AUTO_WARMUP_S),
                    early_end: EarlyEnd::WhenRateHasSettled,
                });
                self.evidence.ending.settled = Some(has_settled(&rates));
            }
            Warmup::SteadyStateRounds { round_s } => {
                self.evidence.ending.steady_state = Some(self.run_steady_state_rounds(round_s));
            }
        }
    }

    fn run_steady_state_rounds(&mut self, round_s: u64) -> SteadyState {
        let mut state = SteadyState::default();
        while !state.reached && state.rounds_iops.len() < MAX_STEADY_ROUNDS {
            let round_start_ns = self.last_tick_ns;
            let ops_before = self.total_ops;
            self.run_phase(Phase::fixed_warmup(round_s as f64));
            if self.end_reason.is_some() {
                break;
            }
            let round_ns = (self.last_tick_ns - round_start_ns).max(1);
            state.rounds_iops.push((self.total_ops - ops_before) as f64 * 1e9 / round_ns as f64);
            state.reached = is_steady(&state.rounds_iops);
        }
        state
    }

    fn measure(&mut self, measured: MeasuredTime) {
        let (max_duration_ns, early_end) = match measured {
            MeasuredTime::Fixed { duration_s } => (nanos(duration_s), EarlyEnd::Never),
            MeasuredTime::UntilPrecise => (nanos(MAX_AUTO_DURATION_S), EarlyEnd::WhenRateIsPrecise),
            MeasuredTime::Flexible(time) => {
                (nanos(time.max_s), EarlyEnd::WhenFlexibleTimeIsOver(time))
            }
            MeasuredTime::UntilSourceStops => (NEVER, EarlyEnd::Never),
            MeasuredTime::UntilEnough { min_duration_s } => {
                (NEVER, EarlyEnd::WhenSourceHasEnough { min_duration_ns: nanos(min_duration_s) })
            }
        };
        self.source.begin_measuring();
        self.run_phase(Phase { is_warmup: false, max_duration_ns, early_end });
    }

    /// Returns the operations of each tick of the phase.
    fn run_phase(&mut self, phase: Phase) -> Series {
        let phase_start_ns = self.last_sample_ns;
        let phase_end_ns = phase_start_ns.saturating_add(phase.max_duration_ns);
        // Ticks and samples end at whole steps from the start of the phase, so that being late for
        // one does not move the others.
        let next_step_after = |time_ns: u64, step_ns: u64| {
            let steps_done = (time_ns - phase_start_ns) / step_ns;
            (phase_start_ns + (steps_done + 1) * step_ns).min(phase_end_ns)
        };
        let mut rates = Series::default();
        loop {
            let sample_due_ns = next_step_after(self.last_sample_ns, NS_PER_S);
            let now_ns = self.wait_for_tick(next_step_after(self.last_tick_ns, TICK_NS));
            let tick = self.take_tick(now_ns, phase);
            rates.push(tick.duration_ns, tick.ops);
            self.source.report_waits(self.sink);

            let is_sample_due = now_ns >= sample_due_ns;
            let ends_early = match phase.early_end {
                EarlyEnd::Never => false,
                EarlyEnd::WhenRateHasSettled => is_sample_due && has_settled(&rates),
                EarlyEnd::WhenRateIsPrecise => is_sample_due && is_precise(&rates),
                EarlyEnd::WhenFlexibleTimeIsOver(time) => is_sample_due && time.is_over(&rates),
                EarlyEnd::WhenSourceHasEnough { min_duration_ns } => {
                    now_ns - phase_start_ns >= min_duration_ns && self.source.has_enough()
                }
            };
            let is_phase_complete = ends_early || now_ns >= phase_end_ns;
            if self.must_stop() || (is_phase_complete && !phase.is_warmup) {
                self.end_run(phase);
                return rates;
            }
            if is_sample_due || is_phase_complete {
                let mut sample = self.close_sample(phase);
                self.source.fill_sample(&mut sample, false);
                self.report_sample(sample, is_phase_complete);
            }
            if is_phase_complete {
                return rates;
            }
        }
    }

    fn must_stop(&self) -> bool {
        self.cancel.is_requested() || self.source.has_stopped()
    }

    /// Waits until the tick is due or the run must stop, and returns the time.
    fn wait_for_tick(&mut self, due_ns: u64) -> u64 {
        loop {
            self.source.wait_until(self.start_ns + due_ns);
            // The run may be set to start a moment from now, so the clock can be before its start.
            let now_ns = self.source.now_ns().saturating_sub(self.start_ns).max(self.last_tick_ns);
            if now_ns >= due_ns || self.must_stop() {
                return now_ns;
            }
        }
    }

    fn take_tick(&mut self, end_ns: u64, phase: Phase) -> evidence::Tick {
        let start_ns = self.last_tick_ns;
        let ops = self.source.tick(Tick { start_ns, end_ns, is_warmup: phase.is_warmup });
        let tick = evidence::Tick { duration_ns: end_ns - start_ns, ops };
        self.last_tick_ns = end_ns;
        self.total_ops += ops;
        self.ticks_in_sample.push(tick);
        tick
    }

    /// Ends the present sample at the last tick. The source has yet to fill in its counts.
    fn close_sample(&mut self, phase: Phase) -> Sample {
        let sample = Sample {
            start_ns: self.last_sample_ns,
            duration_ns: self.last_tick_ns - self.last_sample_ns,
            warmup: phase.is_warmup,
            ticks: std::mem::take(&mut self.ticks_in_sample),
            ..Sample::default()
        };
        self.last_sample_ns = self.last_tick_ns;
        sample
    }

    fn end_run(&mut self, phase: Phase) {
        let reason = if self.cancel.is_requested() {
            EndReason::Cancelled
        } else if self.source.has_stopped() {
            EndReason::SourceStopped
        } else {
            EndReason::Completed
        };
        let mut sample = self.close_sample(phase);
        self.source.fill_sample(&mut sample, true);
        let context =
            FinishContext { reason, evidence: self.evidence, sink: self.sink, cancel: self.cancel };
        self.source.finish(&mut sample, context);
        self.report_sample(sample, true);
        self.end_reason = Some(reason);
    }

    /// An interval never spans two phases, so the last sample of a phase also ends its interval.
    fn report_sample(&mut self, sample: Sample, ends_phase: bool) {
        self.sink.event(Event::Second(&sample));
        self.intervals.add(sample);
        if ends_phase || self.intervals.is_full() {
            let interval = self.intervals.take_interval();
            self.sink.event(Event::Interval(&interval));
            self.evidence.push(&interval);
        }
        let slow_operation = self.source.describe_slow_operation();
        if let Some(notice) = &slow_operation
            && !self.has_reported_slow_operation
        {
            self.sink.event(Event::Notice(notice));
        }
        self.has_reported_slow_operation = slow_operation.is_some();
    }
}
