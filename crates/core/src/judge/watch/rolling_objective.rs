//! One objective, judged again and again on the latest window of time.

use std::collections::VecDeque;

use crate::judge::objectives::{covered_counts, judge_counts};
use crate::schema::v1::evidence::{Counts, Tally};
use crate::schema::v1::result::{Objective, WatchedObjective, WindowVerdict};
use crate::units::{NS_PER_S, seconds};
use crate::workload::Slo;

/// The window moves on in this many steps, so its memory does not depend on its length.
const SLICES_PER_WINDOW: u64 = 60;

#[derive(Debug, Default)]
struct Slice {
    start_ns: u64,
    end_ns: u64,
    /// The sum of the samples' own durations.
    sampled_ns: u64,
    counts: Counts,
    has_failures: bool,
}

/// The situation in which a window is judged.
#[derive(Debug, Clone, Copy)]
pub struct Circumstances<'a> {
    pub now_ns: u64,
    /// During a stall, the operations that are waiting.
    pub waiting: Option<&'a Tally>,
    /// Whether the watch ends now, so that a window that is not full never will be.
    pub is_final: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ObjectiveChange {
    Missed,
    Recovered { missed_ns: u64 },
}

#[derive(Debug)]
pub struct RollingObjective {
    pub slo: Slo,
    pub record: WatchedObjective,
    window_ns: u64,
    slices: VecDeque<Slice>,
    /// The counts of all slices together.
    window_counts: Counts,
    first_sample_ns: Option<u64>,
    last_judged_ns: u64,
    /// This stays set while the verdict is undecided, so that one miss is announced once.
    missed_since_ns: Option<u64>,
    /// The worst figure of any window.
    worst: Option<Objective>,
    /// Whether some window may have missed the objective without that being measured.
    has_lasting_doubt: bool,
}

impl RollingObjective {
    pub fn new(slo: Slo, window_ns: u64) -> Self {
        RollingObjective {
            record: WatchedObjective { slo: slo.to_string(), ..WatchedObjective::default() },
            slo,
            window_ns,
            slices: VecDeque::new(),
            window_counts: Counts::default(),
            first_sample_ns: None,
            last_judged_ns: 0,
            missed_since_ns: None,
            worst: None,
            has_lasting_doubt: false,
        }
    }

    /// Adds what was counted in the `duration_ns` before `end_ns`.
    pub fn add(&mut self, tally: &Tally, duration_ns: u64, end_ns: u64) {
        let start_ns = end_ns.saturating_sub(duration_ns);
        self.first_sample_ns.get_or_insert(start_ns);
        let slice_ns = (self.window_ns / SLICES_PER_WINDOW).max(NS_PER_S);
        if self.slices.back().is_none_or(|last| end_ns > last.start_ns + slice_ns + NS_PER_S / 2) {
            self.slices.push_back(Slice { start_ns, ..Slice::default() });
        }
        let counts = covered_counts(&self.slo, tally);
        self.window_counts.merge(&counts);
        if let Some(slice) = self.slices.back_mut() {
            slice.end_ns = slice.end_ns.max(end_ns);
            slice.sampled_ns += duration_ns;
            slice.counts.merge(&counts);
            slice.has_failures |= tally.errors > 0;
        }
        self.has_lasting_doubt |= tally.errors > 0;
    }

    /// Nothing is known from `time_ns` on. The next sample starts a new first window.
    pub fn abandon_window(&mut self, time_ns: u64) {
        self.count_time_until(time_ns.max(self.last_judged_ns));
        self.slices.clear();
        self.window_counts = Counts::default();
        self.first_sample_ns = None;
        self.record.state = WindowVerdict::Undecided;
        self.record.value = None;
        self.has_lasting_doubt = true;
    }

    /// The time that the figure of the latest verdict covers.
    pub fn covered_ns(&self) -> u64 {
        let first_ns = self.first_sample_ns.unwrap_or(self.last_judged_ns);
        self.last_judged_ns.saturating_sub(first_ns).min(self.window_ns)
    }

    pub fn judge(&mut self, circumstances: Circumstances<'_>) -> Option<ObjectiveChange> {
        let now_ns = circumstances.now_ns.max(self.last_judged_ns);
        self.count_time_until(now_ns);
        self.drop_slices_before(now_ns.saturating_sub(self.window_ns));
        self.record.state = self.judge_window(circumstances);
        match (self.record.state, self.missed_since_ns) {
            (WindowVerdict::Missed, None) => {
                self.missed_since_ns = Some(now_ns);
                self.record.miss_count += 1;
                Some(ObjectiveChange::Missed)
            }
            (WindowVerdict::Met, Some(since_ns)) => {
                self.missed_since_ns = None;
                Some(ObjectiveChange::Recovered { missed_ns: now_ns - since_ns })
            }
            _ => None,
        }
    }

    fn count_time_until(&mut self, now_ns: u64) {
        let time_s = match self.record.state {
            WindowVerdict::Met => &mut self.record.met_s,
            WindowVerdict::Missed => &mut self.record.missed_s,
            WindowVerdict::Undecided => &mut self.record.undecided_s,
        };
        *time_s += seconds(now_ns - self.last_judged_ns);
        self.last_judged_ns = now_ns;
    }

    fn drop_slices_before(&mut self, time_ns: u64) {
        let old_count = self.slices.iter().take_while(|slice| slice.end_ns < time_ns).count();
        if old_count > 0 {
            self.slices.drain(..old_count);
            self.window_counts = Counts::default();
            for slice in &self.slices {
                self.window_counts.merge(&slice.counts);
            }
        }
    }

    fn judge_window(&mut self, circumstances: Circumstances<'_>) -> WindowVerdict {
        let mut counts = self.window_counts.clone();
        if let Some(waiting) = circumstances.waiting {
            counts.merge(&covered_counts(&self.slo, waiting));
        }
        let is_complete = circumstances.is_final || self.covered_ns() >= self.window_ns;
        let objective = judge_counts(&self.slo, counts.clone(), self.duration_s());
        self.record.value = objective.value;

        let is_stalled = circumstances.waiting.is_some();
        if objective.value.is_none() || objective.undecided {
            // The end of a stall, or the rest of the first window, may still settle the doubt.
            self.has_lasting_doubt |= objective.undecided && is_complete && !is_stalled;
            return WindowVerdict::Undecided;
        }
        if !objective.met && !is_complete && self.may_yet_be_met(counts) {
            return WindowVerdict::Undecided;
        }
        let verdict = if !objective.met {
            WindowVerdict::Missed
        } else if is_stalled || self.slices.iter().any(|slice| slice.has_failures) {
            WindowVerdict::Undecided
        } else {
            WindowVerdict::Met
        };
        self.remember_if_worst(objective);
        verdict
    }

    /// A rate must also count the time in which nothing was sampled.
    fn duration_s(&self) -> f64 {
        let start_ns = self.slices.front().map_or(0, |first| first.start_ns);
        let sampled_ns: u64 = self.slices.iter().map(|slice| slice.sampled_ns).sum();
        seconds(sampled_ns.max(self.last_judged_ns.saturating_sub(start_ns)))
    }

    /// Whether the first window could still meet the objective, if the rest of it were perfect.
    /// Otherwise one slow operation among the first ten would miss a limit on the p99.
    fn may_yet_be_met(&self, mut counts: Counts) -> bool {
        if self.slo.limit_ns().is_none() || !self.slo.is_upper_limit() {
            return true;
        }
        let rest_share = self.window_ns as f64 / self.covered_ns().max(NS_PER_S) as f64 - 1.0;
        counts.latency.record(0, (counts.latency.count() as f64 * rest_share) as u64);
        let best_case = judge_counts(&self.slo, counts, self.duration_s());
        best_case.met || best_case.undecided
    }

    fn remember_if_worst(&mut self, objective: Objective) {
        let is_worse = |worst: &Objective| {
            if self.slo.is_upper_limit() {
                objective.value >= worst.value
            } else {
                objective.value <= worst.value
            }
        };
        if self.worst.as_ref().is_none_or(is_worse) {
            self.worst = Some(objective);
        }
    }

    /// The verdict on the whole watch, with the worst figure of any window. It is met only if
    /// `has_ended_well`: the watch is over, and the storage was working at its end.
    pub fn overall(&self, has_ended_well: bool) -> Objective {
        let Some(worst) = self.worst.clone() else {
            return Objective {
                slo: self.record.slo.clone(),
                value: self.record.value,
                met: false,
                undecided: self.record.value.is_some(),
                ..Objective::default()
            };
        };
        let is_missed = self.record.miss_count > 0;
        let met = !is_missed && has_ended_well && !self.has_lasting_doubt;
        Objective { met, undecided: !met && !is_missed, ..worst }
    }
}
