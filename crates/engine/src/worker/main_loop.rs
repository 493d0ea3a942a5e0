//! The worker's loop, and how it waits between iterations.
//!
//! Each iteration has two halves: `issue` queues the operations that are due, and `collect` waits
//! for completions and counts them.

use std::time::Duration;

use iogauge_host::prelude::*;

use super::issue::BatchEnd;
use super::state::WorkerState;
use crate::backend::{Backend, Completion, Wait};
use crate::clock::{NEVER, now_ns, time_until};
use crate::job::WorkerJob;
use crate::stats::StatsWriter;
use crate::touched_units::TouchedUnits;

/// An idle worker wakes at least this often, to see whether it should stop.
const MAX_SLEEP_NS: u64 = 50_000_000;
/// How often a worker looks for events that cannot wake it, such as another worker's progress.
const POLL_INTERVAL_NS: u64 = 250_000;
/// The longest time before a due time that a worker spends spinning instead of sleeping.
const MAX_SPIN_MARGIN_NS: u64 = System::MAX_SLEEP_OVERSHOOT_NS;
/// After this long without a completion, a worker stops spinning. The thread that would complete
/// its operations, such as a hypervisor's I/O thread, may be waiting for the same CPU. On
/// Windows it spins on, because a sleep there would make the next operation up to 0.5 ms late.
const MAX_SPIN_WITHOUT_PROGRESS_NS: u64 = if cfg!(windows) { NEVER } else { 100_000 };
/// An iteration that took longer than this was spent submitting or waiting for a CPU, not spinning.
const MAX_SPIN_TURN_NS: u64 = 5000;
/// A worker spins for this long before the start of the run.
const START_SPIN_TIME: Duration = Duration::from_nanos(MAX_SPIN_MARGIN_NS * 2 / 3);

/// How a worker starts.
#[derive(Debug, Clone, Copy)]
pub struct WorkerStart {
    /// All workers of a group start at this time.
    pub start_ns: u64,
    /// Whether the worker may spin before a due time, which makes it punctual but takes a CPU.
    pub may_spin: bool,
}

pub struct Worker<B> {
    pub(super) state: WorkerState<B>,
    stats_writer: StatsWriter,
    /// The completions that are being counted. This is empty between iterations.
    pub(super) completions: Vec<Completion>,
    /// How long before a due time the worker stops sleeping. `None` if it may not spin.
    spin_margin_ns: Option<u64>,
    /// Time spent spinning that is in no stats buffer yet.
    uncounted_spin_ns: u64,
    /// When an operation last completed, or none was in flight.
    last_progress_ns: u64,
}

impl<B: Backend> Worker<B> {
    pub fn new(job: WorkerJob, backend: B, start: WorkerStart) -> Self {
        let (state, stats_writer) = WorkerState::new(job, backend, start.start_ns);
        Worker {
            completions: Vec::with_capacity(state.depth()),
            state,
            stats_writer,
            spin_margin_ns: start.may_spin.then_some(MAX_SPIN_MARGIN_NS),
            uncounted_spin_ns: 0,
            last_progress_ns: start.start_ns,
        }
    }

    /// Runs the worker on this thread, from its start time until it is done.
    pub fn run(mut self) -> Option<TouchedUnits> {
        self.wait_for_start();
        while let Some(wait) = self.issue() {
            self.collect(wait);
        }
        self.finish()
    }

    /// Sleeping always overshoots, so the last moments are spent awake.
    pub(super) fn wait_for_start(&self) {
        std::thread::sleep(time_until(self.state.start_ns).saturating_sub(START_SPIN_TIME));
        while now_ns() < self.state.start_ns {
            std::thread::yield_now();
        }
    }

    /// The first half of an iteration: queues the operations that are due. Returns how long the
    /// second half may wait, or `None` when the worker is done.
    #[inline(always)]
    pub fn issue(&mut self) -> Option<Wait> {
        let state = &mut self.state;
        let must_poll = state.schedule.poll_other_threads(state.now_ns);
        if state.control.is_stop_requested() && !state.is_ending {
            state.handle_stop_request();
        }
        if state.busy_slot_count() == 0 {
            self.last_progress_ns = state.now_ns;
        }
        let next_timer_ns = if state.has_timers { state.run_timers() } else { NEVER };
        let batch_end = state.fill_batch();
        if !state.batch.is_empty() {
            state.queue_batch(&mut self.stats_writer);
        }
        let next_due_ns = state.schedule.publish_backlog(&state.stats);
        if state.is_ending && state.busy_slot_count() == 0 {
            return None;
        }

        let state = &self.state;
        let wake_ns = match batch_end {
            BatchEnd::EnoughData => return Some(Wait::No),
            BatchEnd::Blocked => state.now_ns + POLL_INTERVAL_NS,
            BatchEnd::NothingMore if must_poll && !state.is_ending => {
                state.now_ns + POLL_INTERVAL_NS
            }
            BatchEnd::NothingMore if state.is_ending || state.free_slots.is_empty() => NEVER,
            // The worker has caught up after the request to stop, and ends on its next iteration.
            BatchEnd::NothingMore if next_due_ns > state.last_due_ns => return Some(Wait::No),
            BatchEnd::NothingMore => self.wake_time_before(next_due_ns),
        };
        Some(match wake_ns.min(next_timer_ns) {
            NEVER => Wait::Forever,
            wake_ns if wake_ns <= state.now_ns => Wait::No,
            wake_ns => Wait::Until(wake_ns),
        })
    }

    /// Sleeping always overshoots, so the worker wakes a little early and spins, if it may.
    #[inline(always)]
    fn wake_time_before(&self, due_ns: u64) -> u64 {
        let now_ns = self.state.now_ns;
        let spin_ns = match self.spin_margin_ns {
            Some(margin_ns) if now_ns - self.last_progress_ns < MAX_SPIN_WITHOUT_PROGRESS_NS => {
                margin_ns
            }
            _ => 0,
        };
        due_ns.saturating_sub(spin_ns).min(now_ns + MAX_SLEEP_NS)
    }

    /// The second half of an iteration: submits, waits, and counts what has completed.
    #[inline(always)]
    pub fn collect(&mut self, wait: Wait) {
        let wait_start_ns = self.state.now_ns;
        if let Err(error) = self.state.backend.reap(wait, &mut self.completions) {
            self.completions.clear();
            self.state.abandon_broken_backend(error);
            return;
        }
        self.state.read_clock();
        if let Some(report) = self.state.backend.take_request_report() {
            let Worker { state, stats_writer, completions, .. } = self;
            stats_writer.write(|buffer| state.count_requests(&report, completions, buffer));
        }
        if self.completions.is_empty() {
            self.count_idle_turn(wait, wait_start_ns);
        } else {
            self.count_completions();
        }
    }

    #[inline(always)]
    pub(super) fn count_completions(&mut self) {
        let state = &mut self.state;
        self.last_progress_ns = state.now_ns;
        // Checking data can take a while, so it is done before the stats buffer is entered.
        if state.source.needs_completions() {
            state.pass_successes_to_source(&self.completions);
        }
        let spin_ns = std::mem::take(&mut self.uncounted_spin_ns);
        let completions = &mut self.completions;
        self.stats_writer.write(
            #[inline(always)]
            |buffer| {
                buffer.spin_ns += spin_ns;
                buffer.synchronous_ops += state.backend.take_synchronous_count();
                state.count_completions(completions, buffer);
            },
        );
    }

    /// Accounts for an iteration in which nothing completed.
    pub(super) fn count_idle_turn(&mut self, wait: Wait, wait_start_ns: u64) {
        let state = &mut self.state;
        if let Some(margin_ns) = &mut self.spin_margin_ns {
            let turn_ns = state.now_ns - wait_start_ns;
            match wait {
                // The margin is a moving average of twice the time by which sleeps overshoot.
                Wait::Until(wake_ns) if state.now_ns >= wake_ns => {
                    let wanted_margin_ns = (2 * (state.now_ns - wake_ns)).min(MAX_SPIN_MARGIN_NS);
                    *margin_ns = (*margin_ns * 7 + wanted_margin_ns) / 8;
                }
                Wait::No if turn_ns < MAX_SPIN_TURN_NS => self.uncounted_spin_ns += turn_ns,
                _ => {}
            }
        }
        if wait != Wait::No && state.uncounted_depth_ns != 0 {
            self.stats_writer.write(|buffer| state.count_depth(buffer));
        }
    }

    /// Releases the backend, and tells the supervisor that the worker has finished.
    pub fn finish(self) -> Option<TouchedUnits> {
        let WorkerState { backend, stats, touched_units, now_ns, .. } = self.state;
        stats.ended_ns.set(now_ns);
        drop(backend);
        stats.mark_finished();
        touched_units
    }

    #[cfg(feature = "sim")]
    pub fn backend(&self) -> &B {
        &self.state.backend
    }
}
