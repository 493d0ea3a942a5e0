//! The capacity search: which load to try next, and when to stop.
//!
//! A load is given by its scale, the factor by which the workload's rates or users are multiplied.
//! Short probes bisect the scale, more of them narrow its interval, a longer run confirms the
//! answer, and any time that is left goes to lighter loads, which complete the latency curve.

use iogauge_core::judge::{Run, adopt_baselines, missed_rare_size};
use iogauge_core::schema::v1::result::{Capacity, CapacityPoint};
use iogauge_core::units::{show_bytes, show_seconds};
use iogauge_core::workload::{Slo, Stream, Test};
use iogauge_core::{Error, Refusal};

use super::answer::{ROUGH_RATIO, SearchFindings};
use super::overload::{find_overload, scheduled_iops, sustained_share};
use super::prepare::prepare_test;
use super::probes::{Probe, RunVerdict};
use super::scaled_load::ScaledLoad;
use super::threshold::Threshold;
use super::timing::{RunLengths, SearchTimes, whole_load_s};

/// The bisection ends when the ratio of the failing load to the passing load is down to this.
const PRECISE_RATIO: f64 = 1.02;
const MAX_BISECTION_PROBES: usize = 18;

/// The interval is narrowed until the ratio of its ends is down to this.
const NARROW_INTERVAL_RATIO: f64 = 1.03;
const MAX_NARROWING_PROBES: usize = 16;
/// The quantiles that are probed in turn, so that both ends of the interval move.
const HIGH_PROBE_QUANTILE: f64 = 0.9;
const LOW_PROBE_QUANTILE: f64 = 0.1;
/// On noisy storage the load to confirm is at this quantile, where a run is likely to pass.
const CONFIRMATION_QUANTILE: f64 = 0.3;

/// How the load grows until a probe fails. An application's load grows more slowly, because each
/// of its users takes a thread, and a process or a connection.
const GROWTH_FACTOR: f64 = 8.0;
const APPLICATION_GROWTH_FACTOR: f64 = 3.0;
/// Storage that fell behind has shown its limit, and the answer is often just below that.
const JUST_BELOW_LIMIT: f64 = 0.85;
/// How the load shrinks after that, until a probe passes.
const SHRINK_FACTOR: f64 = 0.3;
/// A paced load is assumed to fail at this multiple of the rate that was reached flat out.
const ABOVE_FLAT_OUT_RATE: f64 = 1.1;
/// The load is multiplied by the next of these each time that a confirmation fails.
const CONFIRMATION_BACKOFFS: [f64; 5] = [0.97, 0.9, 0.85, 0.7, 0.5];
/// The shares of the answer at which the curve gets more points, the most useful first.
const CURVE_SHARES: [f64; 4] = [0.5, 0.75, 0.25, 0.1];
/// Such a point is left out if an earlier probe is within this share of the answer from it.
const MIN_CURVE_SPACING: f64 = 0.08;

/// A finished run, and its index among the runs of the result.
#[derive(Debug)]
pub struct RecordedRun {
    pub index: usize,
    pub run: Run,
}

/// Runs one test for the search, and adds the run to the result.
pub type RunProbe<'a> = dyn FnMut(&Test) -> Result<RecordedRun, Error> + 'a;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Purpose {
    Search,
    Confirm { duration_s: f64 },
    CompleteCurve,
}

#[derive(Debug)]
pub struct CapacitySearch {
    load: ScaledLoad,
    is_load_stated: bool,
    times: SearchTimes,
    lengths: RunLengths,
    remaining_s: f64,
    probes: Vec<Probe>,
    verdicts: Vec<RunVerdict>,
    /// The highest scale that passed, or zero.
    passing_scale: f64,
    /// The lowest scale that is known to be too high, or infinity.
    failing_scale: f64,
    notes: Vec<String>,
}

impl CapacitySearch {
    /// Checks that a workload can be searched, and returns the test to plan.
    pub fn prepare_test(tests: Vec<Test>) -> Result<Test, Refusal> {
        prepare_test(tests)
    }

    /// Whether a test has rates or a number of users, which are then the load that it asks about.
    pub fn states_load(test: &Test) -> bool {
        let has_rate = |stream: &Stream| stream.rate_iops().is_some();
        test.load.users().is_some() || test.streams().iter().any(has_rate)
    }

    pub fn new(test: Test, times: SearchTimes) -> Self {
        CapacitySearch {
            is_load_stated: Self::states_load(&test),
            times,
            lengths: RunLengths::new(&test, times),
            load: ScaledLoad::new(test),
            remaining_s: times.budget_s,
            probes: Vec::new(),
            verdicts: Vec::new(),
            passing_scale: 0.0,
            failing_scale: f64::INFINITY,
            notes: Vec::new(),
        }
    }

    /// For an application whose number of users is only a default, and so only a starting point.
    pub fn forget_stated_load(&mut self) {
        self.is_load_stated = false;
    }

    /// Searches until the answer is precise, the time is up, or a run fails. In each case,
    /// [`Self::capacity`] then gives what is known.
    pub fn run(&mut self, run_probe: &mut RunProbe<'_>) -> Result<(), Error> {
        if self.load.test.needs_baseline() {
            self.measure_baselines(run_probe)?;
        }
        self.note_partial_profile();
        let mut first_scale = 1.0;
        if self.load.was_flat_out() {
            self.measure_flat_out_rates(run_probe)?;
            first_scale = JUST_BELOW_LIMIT;
        }
        self.bisect(first_scale, run_probe)?;
        self.narrow_interval(run_probe)?;
        match self.confirm(run_probe)? {
            Some(answer_scale) => {
                self.note_missed_rare_size();
                self.complete_curve(answer_scale, run_probe)
            }
            None => Ok(()),
        }
    }

    pub fn capacity(&self) -> Capacity {
        let findings = SearchFindings {
            load: &self.load,
            is_load_stated: self.is_load_stated,
            probes: &self.probes,
            threshold: self.threshold(),
            failing_scale: self.failing_scale,
        };
        findings.capacity()
    }

    /// What the reader of the answer should know about how it was found.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    fn measure_baselines(&mut self, run_probe: &mut RunProbe<'_>) -> Result<(), Error> {
        let lightest = self.load.test.at_lightest_load();
        let run = self.run_test(lightest, self.lengths.baseline_s, run_probe)?.run;
        self.notes.extend(adopt_baselines(&mut self.load.test, &run)?);
        // The length of an application's probes depends on the limits, which are known now.
        let times = SearchTimes { budget_s: self.remaining_s, ..self.times };
        self.lengths = RunLengths::new(&self.load.test, times);
        Ok(())
    }

    fn note_partial_profile(&mut self) {
        if self.load.test.has_profile()
            && let Some(whole_s) = whole_load_s(&self.load.test)
            && self.lengths.probe_s < whole_s
        {
            let test = Test { duration_s: Some(self.lengths.probe_s), ..self.load.test.clone() };
            let effect = if test.playback().is_some_and(|played| played.cuts_peak_short(&test)) {
                "The peak lasts longer than that, so the capacity may be lower"
            } else {
                "That is a harder test of its bursts, so the capacity may be greater"
            };
            self.notes.push(format!(
                "Each trial run played only the worst {} of the profile, and not {}. {effect}. \
                 Leave out --budget and --duration to play all of it.",
                show_seconds(self.lengths.probe_s),
                show_seconds(whole_s)
            ));
        }
    }

    /// The last probe must be the one that confirmed the answer.
    fn note_missed_rare_size(&mut self) {
        if let Some(entry) = self.probes.last().and_then(|probe| missed_rare_size(&probe.run)) {
            self.notes.push(format!(
                "The load has rare operations of {}, and by chance the longer run had few or none \
                 of them. They can stall slow storage, so the capacity may be lower.",
                show_bytes(entry.bytes)
            ));
        }
    }

    /// Gives a workload without rates the rates that it reaches when it runs flat out.
    fn measure_flat_out_rates(&mut self, run_probe: &mut RunProbe<'_>) -> Result<(), Error> {
        let test = Test { slo: Vec::new(), ..self.load.test.clone() };
        let run = self.run_test(test, self.lengths.probe_s, run_probe)?.run;
        for (stream, stream_result) in self.load.test.streams_mut().iter_mut().zip(&run.streams) {
            if stream.is_flat_out() {
                stream.set_rate_iops(scheduled_iops(stream_result).max(1.0));
            }
        }
        self.failing_scale = ABOVE_FLAT_OUT_RATE;
        Ok(())
    }

    fn bisect(&mut self, mut scale: f64, run_probe: &mut RunProbe<'_>) -> Result<(), Error> {
        let RunLengths { probe_s, confirmation_s, .. } = self.lengths;
        for _ in 0..MAX_BISECTION_PROBES {
            self.probe(scale, Purpose::Search, run_probe)?;
            scale = self.runnable(self.next_scale());

            let ratio = self.failing_scale / self.passing_scale;
            // Time is kept for a second confirmation only when the answer is already close.
            let has_time = if ratio > ROUGH_RATIO {
                self.has_time_for(&[probe_s, confirmation_s])
            } else {
                self.has_time_for(&[probe_s, confirmation_s, confirmation_s])
            };
            let was_tried = self.probes.iter().any(|probe| probe.scale == scale);
            if was_tried || ratio <= PRECISE_RATIO || !has_time {
                break;
            }
        }
        Ok(())
    }

    fn next_scale(&self) -> f64 {
        if self.passing_scale <= 0.0 {
            let factor = if self.probes.len() == 1 { JUST_BELOW_LIMIT } else { SHRINK_FACTOR };
            self.failing_scale * factor
        } else if self.failing_scale.is_finite() {
            let geometric_mean = (self.passing_scale * self.failing_scale).sqrt();
            geometric_mean.max(self.passing_scale + self.load.scale_of_one_user())
        } else if self.load.test.is_application() {
            self.passing_scale * APPLICATION_GROWTH_FACTOR
        } else {
            self.passing_scale * GROWTH_FACTOR
        }
    }

    /// Probes on both sides of the answer. This also undoes a bisection that one stray verdict misled.
    fn narrow_interval(&mut self, run_probe: &mut RunProbe<'_>) -> Result<(), Error> {
        if self.failing_scale.is_infinite() {
            return Ok(());
        }
        let RunLengths { probe_s, confirmation_s, short_confirmation_s, .. } = self.lengths;
        for probe_index in 0..MAX_NARROWING_PROBES {
            let Some(threshold) = self.threshold() else { break };
            let is_narrow = match threshold.interval() {
                (low, Some(high)) => {
                    self.load.rounded_down(high)
                        <= NARROW_INTERVAL_RATIO * self.load.rounded_down(low)
                }
                (_, None) => false,
            };
            let runs_to_come = [probe_s, confirmation_s, confirmation_s, short_confirmation_s];
            if is_narrow || !self.has_time_for(&runs_to_come) {
                break;
            }
            let scale = if probe_index.is_multiple_of(2) {
                // Whole users are rounded down, which would put this probe below the threshold.
                threshold.quantile(HIGH_PROBE_QUANTILE) + self.load.scale_of_one_user()
            } else {
                threshold.cautious_quantile(LOW_PROBE_QUANTILE)
            };
            self.probe(self.runnable(scale), Purpose::Search, run_probe)?;
        }
        Ok(())
    }

    /// Repeats the best load in a longer run, whose result overrules those of the short probes.
    /// Returns the scale that was confirmed.
    fn confirm(&mut self, run_probe: &mut RunProbe<'_>) -> Result<Option<f64>, Error> {
        let Some(threshold) = self.threshold() else { return Ok(None) };
        let likely_scale = if threshold.is_noisy() {
            threshold.quantile(CONFIRMATION_QUANTILE)
        } else {
            threshold.median()
        };
        let mut scale = self.runnable(likely_scale).min(self.passing_scale);
        for backoff in CONFIRMATION_BACKOFFS {
            let affordable_s = [self.lengths.confirmation_s, self.lengths.short_confirmation_s]
                .into_iter()
                .find(|duration_s| self.has_time_for(&[*duration_s]));
            let Some(duration_s) = affordable_s else { break };
            if self.probe(scale, Purpose::Confirm { duration_s }, run_probe)? {
                return Ok(Some(scale));
            }
            let lower_scale = self.runnable(scale * backoff);
            if lower_scale >= scale {
                break;
            }
            scale = lower_scale;
        }
        Ok(None)
    }

    /// Adds lighter loads to the curve.
    fn complete_curve(
        &mut self,
        answer_scale: f64,
        run_probe: &mut RunProbe<'_>,
    ) -> Result<(), Error> {
        let min_spacing = MIN_CURVE_SPACING * answer_scale;
        for share in CURVE_SHARES {
            let scale = self.runnable(answer_scale * share);
            let fills_gap =
                self.probes.iter().all(|probe| (probe.scale - scale).abs() > min_spacing);
            if fills_gap && self.has_time_for(&[self.lengths.probe_s]) {
                self.probe(scale, Purpose::CompleteCurve, run_probe)?;
            }
        }
        Ok(())
    }

    /// Runs the test at a scale, records the point for the curve, and returns whether it passed.
    fn probe(
        &mut self,
        scale: f64,
        purpose: Purpose,
        run_probe: &mut RunProbe<'_>,
    ) -> Result<bool, Error> {
        let test = self.load.test_at(scale);
        let application_users = test.load.users();
        let duration_s = match purpose {
            Purpose::Confirm { duration_s } => duration_s,
            Purpose::Search | Purpose::CompleteCurve => self.lengths.probe_s,
        };
        let RecordedRun { index, run } = self.run_test(test, duration_s, run_probe)?;
        let overload = find_overload(&run);
        tracing::debug!(scale, ?purpose, ?overload, "finished a capacity probe");

        let offered_iops = match run.ops.total.iops {
            // An application has no offered rate, so the rate that it achieved stands in.
            Some(achieved_iops) if application_users.is_some() => achieved_iops,
            _ => self.load.base_iops() * scale,
        };
        let main_stats = run.ops.main_stats_of_whole_load();
        let latency = &main_stats.latency_ns;
        let point = CapacityPoint {
            run: index,
            users: application_users,
            offered_iops,
            iops: run.ops.whole_load().iops,
            mean_ns: latency.mean,
            p99_ns: latency.p99.map(|ns| ns as f64),
            confirms: matches!(purpose, Purpose::Confirm { .. }),
            missed: overload.as_ref().map(ToString::to_string),
        };
        let passed = overload.is_none();
        // A light load misses a lower limit on the IOPS, which says nothing about the threshold.
        let has_only_upper_limits = run.test.slo.iter().all(Slo::is_upper_limit);
        if purpose != Purpose::CompleteCurve || has_only_upper_limits {
            self.record_verdict(scale, passed, &run);
        }
        self.probes.push(Probe { scale, point, run });
        Ok(passed)
    }

    fn record_verdict(&mut self, scale: f64, passed: bool, run: &Run) {
        let sustained_scale = scale * (sustained_share(run) * PRECISE_RATIO).min(1.0);
        let verdict = RunVerdict { scale, passed, sustained_scale };
        if passed {
            self.passing_scale = self.passing_scale.max(scale);
        } else {
            self.failing_scale = self.failing_scale.min(verdict.trial(self.passing_scale).scale);
        }
        self.verdicts.push(verdict);
    }

    fn threshold(&self) -> Option<Threshold> {
        let trials = self.verdicts.iter().map(|verdict| verdict.trial(self.passing_scale));
        Threshold::estimate(&Vec::from_iter(trials))
    }

    fn run_test(
        &mut self,
        mut test: Test,
        duration_s: f64,
        run_probe: &mut RunProbe<'_>,
    ) -> Result<RecordedRun, Error> {
        test.warmup_s = Some(self.lengths.warmup_s);
        test.duration_s = Some(duration_s);
        let recorded = run_probe(&test)?;
        self.remaining_s -= recorded.run.warmup_s + recorded.run.duration_s;
        if test.steady_round_s.is_some() {
            // Only one run waits for the storage to reach a steady state.
            self.load.test.steady_round_s = None;
        }
        Ok(recorded)
    }

    /// Whether the budget has room for runs of these lengths, with their warm-ups.
    fn has_time_for(&self, durations_s: &[f64]) -> bool {
        let warmups_s = durations_s.len() as f64 * self.lengths.warmup_s;
        self.remaining_s >= warmups_s + durations_s.iter().sum::<f64>()
    }

    fn runnable(&self, scale: f64) -> f64 {
        self.load.nearest_runnable_scale(scale, self.lengths.probe_s)
    }
}
