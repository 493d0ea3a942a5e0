//! Estimates how long the remaining runs will take.

use iogauge_core::units::{TimeRange, show_time_range};
use iogauge_core::workload::Test;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Warmup,
    Measuring,
}

/// Each part is a range, because a warm-up or a run may end as soon as its figures have settled.
#[derive(Debug, Default)]
pub struct TimeLeft {
    /// What is left of the current run's warm-up.
    warmup: TimeRange,
    /// What is left of the current run's measured time.
    measuring: TimeRange,
    later_runs: TimeRange,
    elapsed_s: f64,
    /// Whether the later runs get the time that the current run leaves.
    is_time_shared: bool,
}

impl TimeLeft {
    pub fn new(all_runs: TimeRange) -> TimeLeft {
        TimeLeft { later_runs: all_runs, ..TimeLeft::default() }
    }

    pub fn start_run(&mut self, test: &Test) {
        if self.is_time_shared {
            self.later_runs.max_s += self.measuring.max_s;
        }
        self.is_time_shared = test.flexible_time.is_some();
        self.warmup = test.warmup_range();
        self.measuring = test.duration_range();
        self.later_runs = subtract(self.later_runs, self.warmup + self.measuring);
    }

    pub fn advance(&mut self, phase: Phase, duration_s: f64) {
        let passed = TimeRange::exactly(duration_s);
        match phase {
            Phase::Warmup => self.warmup = subtract(self.warmup, passed),
            Phase::Measuring => {
                self.warmup = TimeRange::default();
                self.measuring = subtract(self.measuring, passed);
            }
        }
        self.elapsed_s += duration_s;
    }

    /// A run that ends after an amount of I/O learns from its own rate how long it has left.
    pub fn set_estimate(&mut self, measuring_s: f64) {
        self.measuring.max_s = measuring_s.max(self.measuring.min_s);
    }

    /// From 0 to 1, if every run takes as long as it can.
    pub fn fraction_done(&self) -> f64 {
        let whole_s = self.elapsed_s + self.total().max_s;
        if whole_s > 0.0 { self.elapsed_s / whole_s } else { 0.0 }
    }

    /// For example, `measuring, 20 s to 50 s left`.
    pub fn describe(&self, phase: Phase) -> String {
        let total = self.total();
        let max_s = total.max_s.round();
        let time = show_time_range(TimeRange { min_s: total.min_s.round().min(max_s), max_s });
        match phase {
            Phase::Warmup => format!("warming up, {time} left"),
            Phase::Measuring => format!("measuring, {time} left"),
        }
    }

    fn total(&self) -> TimeRange {
        self.warmup + self.measuring + self.later_runs
    }
}

/// Neither end of the range goes below zero.
fn subtract(range: TimeRange, amount: TimeRange) -> TimeRange {
    TimeRange {
        min_s: (range.min_s - amount.min_s).max(0.0),
        max_s: (range.max_s - amount.max_s).max(0.0),
    }
}
