//! Withholds the verdict on a rate that was met only until the storage slowed down.
//!
//! A drive whose write cache fills during a run can have a mean above the limit, and a lasting rate
//! far below it.

use crate::judge::checks::steady::steady;
use crate::judge::evidence::Evidence;
use crate::judge::reason::{Reason, SteadyReason};
use crate::schema::v1::result::Objective;
use crate::workload::{Slo, SloMetric};

pub fn withhold_if_rate_fell(objective: &mut Objective, slo: &Slo, evidence: &Evidence) {
    let is_rate = matches!(slo.metric(), SloMetric::Iops | SloMetric::Throughput);
    if !objective.met || !is_rate || slo.is_upper_limit() || !follows_total_rate(slo, evidence) {
        return;
    }
    let Some((value, share)) = objective.value.zip(share_of_mean_after_fall(evidence)) else {
        return;
    };
    let value_after_fall = value * share;
    if !slo.is_met_by(value_after_fall) {
        objective.met = false;
        objective.undecided = true;
        objective.value_after_fall = Some(value_after_fall);
    }
}

/// Only the total rate is known over time, and one of several streams need not fall with it.
fn follows_total_rate(slo: &Slo, evidence: &Evidence) -> bool {
    let test = &evidence.setup.test;
    let covers_all_streams = slo.stream_name().is_none() && slo.op_key().is_none();
    test.streams().len() == 1 || (covers_all_streams && !test.has_lifetimes())
}

/// The rate after a lasting fall, as a share of the run's mean. A stall is not such a fall.
fn share_of_mean_after_fall(evidence: &Evidence) -> Option<f64> {
    let Reason::Steady(SteadyReason::Changed(change)) = steady(evidence).pop()?.reason else {
        return None;
    };
    let has_fallen = change.after_ops_per_s < change.before_ops_per_s && !change.is_caused_by_stall;
    let mean_ops_per_s = evidence.series.ops() as f64 / evidence.rate_time_s();
    has_fallen.then_some(change.after_ops_per_s / mean_ops_per_s)
}
