//! Withholds the verdict on an objective that a CPU quota may have decided.
//!
//! A quota stops all of iogauge's threads until its period ends. That adds latency and costs
//! throughput, neither of which the storage caused. It also lightens a load that has no fixed rate.

use crate::judge::evidence::Evidence;
use crate::schema::v1::result::{Cpu, Objective};
use crate::workload::{Slo, SloMetric, Stream};

/// The period of a quota, unless it was changed. No single pause is longer.
const QUOTA_PERIOD_NS: f64 = 100e6;

pub fn withhold_if_throttled(objective: &mut Objective, slo: &Slo, evidence: &Evidence) {
    let throttled_ns = evidence.measured.usage.cpu_throttled_ns.unwrap_or(0) as f64;
    let Some(value) = objective.value.filter(|_| throttled_ns > 0.0 && !objective.undecided) else {
        return;
    };
    let throttled_share = (throttled_ns / evidence.loaded_ns().max(1) as f64).min(1.0);
    let is_in_doubt = if objective.met {
        let test = &evidence.setup.test;
        let has_fixed_rate = !test.is_application() && test.streams().iter().all(Stream::is_paced);
        slo.is_upper_limit() && !has_fixed_rate && 100.0 * throttled_share >= Cpu::THROTTLED_PCT
    } else {
        slo.is_met_by(best_value(slo.metric(), value, throttled_ns, throttled_share))
    };
    if is_in_doubt {
        objective.met = false;
        objective.undecided = true;
        objective.cpu_throttled = true;
    }
}

/// The best that a figure can have been without the pauses.
fn best_value(metric: SloMetric, value: f64, throttled_ns: f64, throttled_share: f64) -> f64 {
    // A backlog can outlast a pause, so a pause may delay more operations than were due in it.
    const BACKLOG_FACTOR: f64 = 4.0;
    let delayed_share = BACKLOG_FACTOR * throttled_share;
    let is_heavy = 100.0 * throttled_share >= Cpu::THROTTLED_PCT;
    match metric {
        SloMetric::Iops | SloMetric::Throughput => {
            value / (1.0 - throttled_share).max(f64::EPSILON)
        }
        SloMetric::MeanLatency if !is_heavy => value - delayed_share * QUOTA_PERIOD_NS,
        SloMetric::Percentile(pct) if !is_heavy && 100.0 * delayed_share < 100.0 - pct => value,
        // No operation can have been delayed by more than all the pauses together.
        SloMetric::MeanLatency | SloMetric::Percentile(_) => value - throttled_ns,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::judge::Setup;
    use crate::schema::v1::OpKind;
    use crate::schema::v1::evidence::{Ending, Sample, StreamTarget, Tally, Usage};
    use crate::schema::v1::result::Status;
    use crate::workload::Test;

    /// The verdict on 10 s at 1,000 IOPS, in which every operation took 20 ms.
    fn verdict(slo: &str, is_paced: bool, throttled_ms: u64) -> &'static str {
        let mut stream = Stream::default();
        if is_paced {
            stream.set_rate_iops(1000.0);
        }
        let test = Test { slo: vec![Slo::parse(slo).unwrap()], ..Test::of_streams(vec![stream]) };
        let stream_targets = vec![StreamTarget::default()];
        let mut evidence = Evidence::new(Setup { test, stream_targets, ..Setup::default() });
        let mut tally = Tally::default();
        let counts = tally.counts_mut(OpKind::Read);
        counts.ops = 10_000;
        counts.latency.record(20_000_000, 10_000);
        evidence.push(&Sample {
            duration_ns: 10_000_000_000,
            tallies: vec![tally],
            usage: Usage { cpu_throttled_ns: Some(throttled_ms * 1_000_000), ..Usage::default() },
            ..Sample::default()
        });
        evidence.ending = Ending { status: Status::Complete, ..Ending::default() };
        match evidence.assess(BTreeMap::new()).objectives[0] {
            Objective { met: true, .. } => "met",
            Objective { undecided: true, cpu_throttled: true, .. } => "undecided",
            _ => "missed",
        }
    }

    #[test]
    fn a_miss_is_blamed_on_the_storage_only_if_the_pauses_cannot_explain_it() {
        assert_eq!(verdict("p99<5ms", true, 0), "missed");
        assert_eq!(verdict("p99<5ms", true, 100), "undecided");
        assert_eq!(verdict("p50<5ms", true, 100), "missed");
        assert_eq!(verdict("max<5ms", true, 10), "missed");
        assert_eq!(verdict("max<5ms", true, 16), "undecided");
        assert_eq!(verdict("mean<5ms", true, 100), "missed");
        assert_eq!(verdict("mean<5ms", true, 3000), "undecided");
        assert_eq!(verdict("iops>1500", false, 2000), "missed");
        assert_eq!(verdict("iops>1500", false, 5000), "undecided");
    }

    #[test]
    fn a_latency_is_not_met_under_a_load_that_the_quota_made_lighter() {
        assert_eq!(verdict("p99<50ms", false, 100), "met");
        assert_eq!(verdict("p99<50ms", false, 3000), "undecided");
        assert_eq!(verdict("p99<50ms", true, 3000), "met");
        assert_eq!(verdict("iops>500", false, 3000), "met");
    }
}
