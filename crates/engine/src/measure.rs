//! Supervises a run: keeps its time, and turns the workers' pages into samples.

use std::sync::atomic::Ordering::Relaxed;

use iogauge_core::evidence::{Evidence, Pause, Sample, Tally, Usage};
use iogauge_core::result::SteadyState;
use iogauge_core::runner::{Cancel, Event, Sink};
use iogauge_core::stats::{AUTO_DURATION_S, AUTO_WARMUP_S, Series, has_settled, is_precise};
use iogauge_core::stats::{STEADY_ROUNDS, is_steady};
use iogauge_core::units::{NS_PER_S, nanos};
use iogauge_core::workload::{OpKind, Stream};

use crate::board::NEVER;
use crate::job::{Team, Watch};
use crate::stage::{Site, Stage, TICK_NS};
use crate::worker::PAUSE_NS;

/// This many intervals last one second. The rest of a run is divided into as many again, which
/// bounds the memory, the journal and the result.
const FINE_INTERVALS: u64 = 1800;
const SLOW_NOTICE_NS: u64 = 5 * NS_PER_S;

pub struct Supervisor<'a> {
    site: &'a dyn Site,
    stage: &'a mut dyn Stage,
    team: &'a mut Team,
    sink: &'a mut dyn Sink,
    evidence: &'a mut Evidence,
    /// When the last sample ended, and the machine's totals then.
    sampled: (u64, Usage),
    /// When the last tick ended, and the operations completed by then.
    ticked: (u64, u64),
    ticks: Vec<(u64, u64)>,
    /// Seconds that are not yet an interval.
    pending: Sample,
    intervals: u64,
    wide_interval_ns: u64,
    noticed_slow: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        site: &'a dyn Site,
        stage: &'a mut dyn Stage,
        team: &'a mut Team,
        sink: &'a mut dyn Sink,
        evidence: &'a mut Evidence,
    ) -> Self {
        let test = &evidence.setup.test;
        let longest_s = test.warmup_range_s().1 + test.duration_range_s().1;
        let wide_interval_ns =
            (longest_s as u64).saturating_sub(FINE_INTERVALS).div_ceil(FINE_INTERVALS) * NS_PER_S;
        let start_ns = stage.start_ns();
        let usage = Usage { worker_cpu_ns: stage.worker_cpu_ns(), ..site.usage() };
        let (ticks, pending) = (Vec::new(), Sample::default());
        Supervisor {
            site,
            stage,
            team,
            sink,
            evidence,
            sampled: (start_ns, usage),
            ticked: (start_ns, 0),
            ticks,
            pending,
            intervals: 0,
            wide_interval_ns,
            noticed_slow: false,
        }
    }

    /// Runs the warm-up and the measured time, or until something stops them. Returns when the
    /// last sample ended, and the machine's totals then.
    pub fn run(mut self, cancel: &Cancel) -> (u64, Usage) {
        let test = &self.evidence.setup.test;
        // A trace runs to its end, however long the storage takes.
        let (warmup_s, duration_s) =
            (test.warmup_s, test.duration_s.or(test.replay().map(|_| 1e9)));
        let warmed_up = match test.steady_round_s {
            Some(round_s) => self.rounds(round_s, cancel),
            None => warmup_s == Some(0.0) || self.phase(true, warmup_s, cancel),
        };
        if warmed_up {
            self.team.orders.measuring.store(true, Relaxed);
            self.phase(false, duration_s, cancel);
        }
        self.sampled
    }

    /// Warms up under the SNIA rule. Returns whether the rounds ran to their end.
    fn rounds(&mut self, round_s: u64, cancel: &Cancel) -> bool {
        let (mut state, mut goes_on) = (SteadyState::default(), true);
        while goes_on && !state.reached && state.rounds_iops.len() < STEADY_ROUNDS.1 {
            let before = self.ticked;
            goes_on = self.phase(true, Some(round_s as f64), cancel);
            let iops =
                (self.ticked.1 - before.1) as f64 * 1e9 / (self.ticked.0 - before.0).max(1) as f64;
            state.rounds_iops.extend(goes_on.then_some(iops));
            state.reached = is_steady(&state.rounds_iops);
        }
        self.evidence.ending.steady_state = Some(state);
        goes_on
    }

    /// Returns whether the phase ran to its end.
    fn phase(&mut self, warmup: bool, fixed_s: Option<f64>, cancel: &Cancel) -> bool {
        let start_ns = self.sampled.0;
        let end_ns = start_ns
            + nanos(fixed_s.unwrap_or(if warmup { AUTO_WARMUP_S.1 } else { AUTO_DURATION_S.1 }));
        let mut series = Series::default();
        loop {
            let after = |step_ns: u64, at_ns: u64| {
                (start_ns + ((at_ns - start_ns) / step_ns + 1) * step_ns).min(end_ns)
            };
            let (tick_ns, second_ns) =
                (after(TICK_NS, self.ticked.0), after(NS_PER_S, self.sampled.0));
            self.stage.advance(tick_ns);
            let now_ns = self.site.now_ns().max(self.ticked.0);
            let broken = cancel.is_requested()
                || self.team.is_finished()
                || self.team.boards().any(|board| board.fault.get().is_some());
            if now_ns < tick_ns && !broken {
                continue;
            }
            let tick = self.tick(now_ns);
            series.push(tick.0, tick.1);
            if now_ns < second_ns && !broken {
                continue;
            }
            let satisfied = fixed_s.is_none()
                && if warmup { has_settled(&series) } else { is_precise(&series) };
            let over = broken || satisfied || now_ns >= end_ns;
            self.sample(now_ns, warmup, over, broken || (over && !warmup));
            if over {
                if warmup && fixed_s.is_none() {
                    self.evidence.ending.settled = Some(satisfied);
                }
                return !broken;
            }
        }
    }

    fn tick(&mut self, now_ns: u64) -> (u64, u64) {
        let ops = self.team.ops(OpKind::is_scheduled);
        let tick = (now_ns - self.ticked.0, ops - self.ticked.1);
        self.ticked = (now_ns, ops);
        self.ticks.push(tick);
        tick
    }

    fn sample(&mut self, now_ns: u64, warmup: bool, ends_phase: bool, ends_run: bool) {
        let mut lanes = vec![Tally::default(); self.team.spots.len()];
        if ends_run {
            // Before the pages turn, so that nothing is in the footprint without being counted.
            self.team.orders.measuring.store(false, Relaxed);
        }
        self.team.watches.iter_mut().for_each(|watch| watch.reader.turn());
        for watch in &mut self.team.watches {
            let depth_ns = watch.reader.board.unwritten_depth_ns(now_ns);
            lanes[watch.spot].depth_ns +=
                depth_ns - std::mem::replace(&mut watch.advanced_depth_ns, depth_ns);
        }
        if ends_run {
            for watch in &self.team.watches {
                let stream = &self.evidence.setup.test.streams[self.team.spots[watch.spot].stream];
                lanes[watch.spot].merge(&unfinished(watch, stream, self.stage.start_ns(), now_ns));
            }
        }
        let totals = Usage { worker_cpu_ns: self.stage.worker_cpu_ns(), ..self.site.usage() };
        self.team.orders.stop.store(ends_run, Relaxed);
        let mut usage = totals.since(&self.sampled.1);
        for (at, watch) in self.team.watches.iter_mut().enumerate() {
            let tally = watch.reader.take();
            if let Some(cpu_ns) = usage.worker_cpu_ns.get_mut(at) {
                *cpu_ns = cpu_ns.saturating_sub(tally.spin_ns);
            }
            lanes[watch.spot].merge(&tally);
        }
        let (start_ns, duration_ns) =
            (self.sampled.0 - self.stage.start_ns(), now_ns - self.sampled.0);
        let ticks = std::mem::take(&mut self.ticks);
        self.sampled = (now_ns, totals);
        self.publish(
            Sample { start_ns, duration_ns, warmup, lanes, ticks, usage, ..Sample::default() },
            ends_phase,
        );
    }

    fn publish(&mut self, mut second: Sample, ends_phase: bool) {
        self.sink.event(Event::Second(&second));
        let wanted_ns = if self.intervals < FINE_INTERVALS { 0 } else { self.wide_interval_ns };
        if wanted_ns > NS_PER_S {
            second.ticks = vec![(second.duration_ns, second.ticks.iter().map(|tick| tick.1).sum())];
        }
        self.pending.merge(&second);
        if ends_phase || self.pending.duration_ns + NS_PER_S / 2 >= wanted_ns {
            let interval = std::mem::take(&mut self.pending);
            self.sink.event(Event::Interval(&interval));
            self.evidence.push(&interval);
            self.intervals += 1;
        }
        let slow = self.team.describe_oldest(self.site, SLOW_NOTICE_NS);
        if let Some(slow) = slow.as_ref().filter(|_| !self.noticed_slow) {
            self.sink.event(Event::Notice(slow));
        }
        self.noticed_slow = slow.is_some();
    }
}

/// What a worker still owes at the end of a run, counted at its age so that no wait is left out.
fn unfinished(watch: &Watch, stream: &Stream, start_ns: u64, end_ns: u64) -> Tally {
    let (board, mut tally) = (&watch.reader.board, Tally::default());
    for flight in board.in_flight().filter(|flight| flight.due_ns < end_ns) {
        let age_ns = end_ns - flight.due_ns;
        // Unpaced, some operations are always in flight; only one that is stuck tells anything.
        if stream.is_paced() || age_ns >= PAUSE_NS {
            let counts = tally.kinds.entry(flight.kind).or_default();
            counts.latency.record(age_ns, 1);
            counts.service.record(age_ns, u64::from(!stream.is_paced()));
        }
    }
    let oldest_ns = end_ns.saturating_sub(board.next_due_ns.get());
    if stream.is_paced() && oldest_ns > 0 {
        let ops = watch
            .rate_iops
            .map_or(board.owed.get() as f64, |rate| (oldest_ns as f64 * rate / 1e9).ceil());
        add_backlog(&mut tally, stream, ops, oldest_ns);
    }
    let since_ns = board.quiet_since_ns.get();
    if since_ns != NEVER && end_ns.saturating_sub(since_ns) >= PAUSE_NS {
        tally.pauses.push(Pause {
            start_ns: since_ns - start_ns,
            duration_ns: end_ns - since_ns,
            errors: 0,
        });
    }
    tally
}

/// Counts operations that were due and never issued, spread evenly up to the oldest's age.
fn add_backlog(tally: &mut Tally, stream: &Stream, ops: f64, oldest_ns: u64) {
    let mut before = 0.0;
    for kind in OpKind::ALL.into_iter().filter(|&kind| stream.pct_of(kind) > 0.0) {
        let through = before + ops * stream.pct_of(kind) / 100.0;
        let count = (through.round() - f64::round(before)) as u64;
        before = through;
        let steps = count.min(2000);
        for step in 0..steps {
            let share =
                |step: u64| (u128::from(count) * u128::from(step) / u128::from(steps)) as u64;
            let age_ns = oldest_ns as f64 * (steps - step) as f64 / steps as f64;
            tally
                .kinds
                .entry(kind)
                .or_default()
                .latency
                .record(age_ns as u64, share(step + 1) - share(step));
        }
    }
}
