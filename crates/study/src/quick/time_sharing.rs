//! Shares a time among a list of runs: one whose rate has settled ends early, and a noisy one gets
//! what the others leave.
//!
//! Each test runs once and in its usual place, so the order of the reads and writes never depends
//! on the storage. That means that a run's time is decided before the later runs have shown whether
//! they are noisy. The share of noisy runs so far stands in for that.

use iogauge_core::judge::Run;
use iogauge_core::workload::{FlexibleTime, Test};

use super::disk_tests::DiskTest;

/// A run is measured for at least this part of its equal share.
const MIN_PART_OF_SHARE: f64 = 0.5;
/// The check `steady` needs this long, so a run gets it if that is at most the part below.
const STEADY_CHECK_S: f64 = 2.0;
const MAX_PART_FOR_STEADY_CHECK: f64 = 0.8;
/// A run that is judged by a percentile gets between these multiples of its equal share.
const MIN_PERCENTILE_SHARES: f64 = 1.25;
const MAX_PERCENTILE_SHARES: f64 = 3.0;
/// See [`FlexibleTime`].
const SETTLED_PCT: f64 = 2.5;
const MAX_SETTLED_PCT: f64 = 5.0;

/// A percentile needs many samples, however steady the rate is.
pub fn is_judged_by_percentile(test: &Test) -> bool {
    test.name == DiskTest::LogAppends.name()
}

#[derive(Debug)]
pub struct TimeSharing {
    /// The runs that are still to be made, with the last one first.
    waiting: Vec<Test>,
    can_end_early: bool,
    finished_count: u32,
    noisy_count: u32,
}

impl TimeSharing {
    /// `runs` has a test for each run, in order. The `duration_s` of each is its equal share.
    ///
    /// Hosts must agree beforehand on when to stop. Without `can_end_early`, each run therefore
    /// gets a fixed time.
    pub fn new(mut runs: Vec<Test>, can_end_early: bool) -> TimeSharing {
        runs.reverse();
        TimeSharing { waiting: runs, can_end_early, finished_count: 0, noisy_count: 0 }
    }

    /// The least time that the remaining runs take, with their warm-ups.
    pub fn min_time_s(&self) -> f64 {
        self.waiting.iter().map(|test| test.warmup_range().max_s + min_measured_s(test)).sum()
    }

    /// The test of the next run, with its time. `time_left_s` is for this run and all later ones.
    pub fn next_test(&mut self, time_left_s: f64) -> Option<Test> {
        let spare_s = (time_left_s - self.min_time_s()).max(0.0);
        let mut test = self.waiting.pop()?;
        let later_claims = self.waiting.len() as f64 * self.expected_noisy_share();
        let mut min_s = min_measured_s(&test);
        let mut max_s = min_s + spare_s / (1.0 + later_claims);
        if is_judged_by_percentile(&test) {
            max_s = max_s.min(MAX_PERCENTILE_SHARES * equal_share_s(&test));
        }
        max_s = whole_steps(max_s).max(min_s);
        if is_judged_by_percentile(&test) || !self.can_end_early {
            min_s = max_s;
        }
        test.flexible_time = Some(FlexibleTime {
            min_s,
            max_s,
            settled_pct: SETTLED_PCT,
            max_settled_pct: MAX_SETTLED_PCT,
        });
        Some(test)
    }

    pub fn record(&mut self, run: &Run) {
        let wanted_s = run.test.duration_range().max_s.min(equal_share_s(&run.test));
        self.finished_count += 1;
        if run.duration_s >= wanted_s {
            self.noisy_count += 1;
        }
    }

    /// This is Laplace's rule of succession, which starts at one half.
    fn expected_noisy_share(&self) -> f64 {
        if !self.can_end_early {
            return 1.0;
        }
        f64::from(self.noisy_count + 1) / f64::from(self.finished_count + 2)
    }
}

fn equal_share_s(test: &Test) -> f64 {
    test.duration_s.unwrap_or(test.duration_range().min_s)
}

fn min_measured_s(test: &Test) -> f64 {
    let share_s = equal_share_s(test);
    if is_judged_by_percentile(test) {
        return MIN_PERCENTILE_SHARES * share_s;
    }
    (MIN_PART_OF_SHARE * share_s).max(STEADY_CHECK_S.min(MAX_PART_FOR_STEADY_CHECK * share_s))
}

/// Rounds down to half seconds, so that no run ends with a sliver of an interval.
fn whole_steps(time_s: f64) -> f64 {
    let steps_per_s = if time_s < STEADY_CHECK_S { 100.0 } else { 2.0 };
    (time_s * steps_per_s).floor() / steps_per_s
}
