//! Turns the probes of a search into its answer, with an interval.

use iogauge_core::judge::judge_fit;
use iogauge_core::schema::v1::result::{Candidate, Capacity, CapacityInterval, StatedLoad};

use super::latency_changes::latency_changes;
use super::overload::MAX_LATENCY_GROWTH_PER_S;
use super::probes::{LoadCurve, Probe};
use super::scaled_load::ScaledLoad;
use super::threshold::Threshold;

/// While the ratio of the failing load to the passing load is above this, the answer is rough.
pub const ROUGH_RATIO: f64 = 1.15;

/// What a search knows at some moment.
pub struct SearchFindings<'a> {
    pub load: &'a ScaledLoad,
    /// Whether scale 1 is a load that the user asked about.
    pub is_load_stated: bool,
    pub probes: &'a [Probe],
    pub threshold: Option<Threshold>,
    /// The lowest scale that is known to be too high, or infinity.
    pub failing_scale: f64,
}

impl SearchFindings<'_> {
    pub fn capacity(&self) -> Capacity {
        let curve = LoadCurve::new(self.probes);
        let answer = curve.answer(self.threshold.as_ref().map(Threshold::median));
        let answer_scale = answer.map_or(0.0, |probe| probe.scale);
        let mut capacity = Capacity {
            iops: answer.and_then(|probe| probe.point.iops),
            users: self.load.total_users(answer_scale),
            confirmed: answer.is_some_and(|probe| probe.point.confirms),
            limit: curve.limit_above(answer_scale),
            untried_percent: answer.and_then(|probe| self.untried_pct_above(probe.scale)),
            bottleneck: curve.bottleneck(),
            cpu_throttled: self
                .probes
                .iter()
                .any(|it| it.scale > answer_scale && was_held_back(it)),
            knee_iops: curve.knee_iops(answer_scale),
            curve: curve.points(),
            ..Capacity::default()
        };
        if self.probes.is_empty() {
            return capacity;
        }

        let (low_scale, high_scale) = self.scale_interval(answer_scale);
        let interval_in = |unit: &dyn Fn(f64) -> f64| (unit(low_scale), high_scale.map(unit));
        let is_application = self.load.test.is_application();
        if let Some(iops) = capacity.iops.filter(|_| !is_application) {
            capacity.iops_ci95 = Some(interval_in(&|scale| iops * (scale / answer_scale)));
        }
        if self.load.has_whole_users() {
            let users = |scale| self.load.total_users(scale).unwrap_or(0) as f64;
            capacity.users_ci95 = Some(interval_in(&users));
        }
        if self.is_load_stated {
            capacity.stated_load = Some(StatedLoad {
                iops: (!is_application).then(|| self.load.base_iops()),
                users: self.load.total_users(1.0).filter(|_| self.load.has_whole_users()),
            });
            capacity.latency_changes = latency_changes(self.probes);
            capacity.load_factor = Some(answer_scale);
            capacity.load_factor_ci95 = Some((low_scale, high_scale));
            let decisive_run = &answer.unwrap_or(&self.probes[0]).run;
            capacity.verdict = judge_fit(&capacity, decisive_run).map(|judged| judged.fit());
        }
        capacity
    }

    /// The interval always holds the answer. So it reaches down to the load that a longer run
    /// confirmed, if the short runs were too kind.
    fn scale_interval(&self, answer_scale: f64) -> CapacityInterval {
        let Some(threshold) = &self.threshold else {
            let lowest_scale = self.probes.iter().map(|probe| probe.scale).fold(f64::MAX, f64::min);
            return (0.0, Some(lowest_scale - self.load.scale_of_one_user()));
        };
        let (mut low_scale, high_scale) = threshold.interval();
        if !self.load.test.is_application() {
            // A backlog that grows more slowly than this goes unnoticed.
            low_scale *= 1.0 - MAX_LATENCY_GROWTH_PER_S;
        }
        (
            self.load.rounded_down(low_scale).min(answer_scale),
            high_scale.map(|scale| self.load.rounded_down(scale).max(answer_scale)),
        )
    }

    /// How far the untried loads reach above the answer, if that is enough to make it rough.
    fn untried_pct_above(&self, answer_scale: f64) -> Option<f64> {
        let ratio = (self.failing_scale - self.load.scale_of_one_user()) / answer_scale;
        (ratio.is_finite() && ratio > ROUGH_RATIO).then_some(100.0 * (ratio - 1.0))
    }
}

/// Whether a CPU quota may be why this load failed.
fn was_held_back(probe: &Probe) -> bool {
    let run = &probe.run;
    !probe.passed()
        && (run.cpu.is_throttled()
            || run.objectives.iter().any(|objective| objective.cpu_throttled))
}

/// The answer for several targets: that of the best one, with all of them from best to worst.
pub fn rank_candidates(mut candidates: Vec<Candidate>) -> Capacity {
    let merit = |candidate: &Candidate| {
        let capacity = &candidate.capacity;
        let users = capacity.users_ci95.and(capacity.users).map(|users| users as f64);
        let load = capacity.load_factor.or(users).or(capacity.iops);
        if candidate.error.is_some() { -1.0 } else { load.unwrap_or(0.0) }
    };
    candidates.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    let best = candidates.first().map(|best| best.capacity.clone()).unwrap_or_default();
    Capacity { candidates, ..best }
}
