//! Decides from one run whether its load was too high.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::{Stats, StreamResult};
use iogauge_core::workload::OpKind;

/// A paced stream that completes less than this share of what was due has a growing backlog.
const MIN_COMPLETED_SHARE: f64 = 0.97;
/// This many operations may be in flight at the end of a run without being a backlog.
const NORMALLY_UNFINISHED_OPS: f64 = 3.0;
/// If 1% more operations are due than complete, the latency grows by 10 ms in each second.
pub const MAX_LATENCY_GROWTH_PER_S: f64 = 0.01;

/// Why a load is too high. Its text is saved in the result, and completes "At this load, ...".
#[derive(Debug, Clone, PartialEq, strum::Display)]
pub enum Overload {
    #[strum(to_string = "some attempts fail")]
    FailedAttempts,
    #[strum(to_string = "the backlog grows")]
    GrowingBacklog,
    #[strum(to_string = "{slo} is missed")]
    MissedObjective { slo: String },
    #[strum(to_string = "nothing that {slo} applies to completes")]
    UnmeasuredObjective { slo: String },
}

pub fn find_overload(run: &Run) -> Option<Overload> {
    if run.test.is_application() {
        // Each user of an application waits for its answer, so no backlog can build up.
        if run.ops.errors > 0 {
            return Some(Overload::FailedAttempts);
        }
    } else if latency_keeps_growing(run)
        || completed_shares(run).any(|share| share < MIN_COMPLETED_SHARE)
    {
        return Some(Overload::GrowingBacklog);
    }
    // A search may steer by runs that are too short for the peaks, since they cannot give a "yes".
    let missed =
        run.objectives.iter().find(|objective| !objective.met && !objective.peaks_left_out)?;
    let slo = missed.slo.clone();
    Some(match missed.value {
        Some(_) => Overload::MissedObjective { slo },
        None => Overload::UnmeasuredObjective { slo },
    })
}

/// For each paced stream, the share of its due operations that it completed.
fn completed_shares(run: &Run) -> impl Iterator<Item = f64> {
    // A run can end in a burst of its profile. Those operations are unfinished, but they are no
    // backlog if none of their kind had to wait for long.
    let min_wait_ns =
        if run.test.has_profile() { MAX_LATENCY_GROWTH_PER_S * run.duration_s * 1e9 } else { 0.0 };
    run.streams
        .iter()
        .zip(run.test.streams())
        .filter(|(_, stream)| stream.is_paced())
        .map(move |(stream_result, _)| completed_share(stream_result, min_wait_ns))
}

/// The share of its load that a run's storage got through. It cannot keep up with more than that.
///
/// Overload slows streams unevenly, so only the most successful one gives a safe bound. The rates
/// are compared, because the unfinished operations include the backlog of the warm-up.
pub fn sustained_share(run: &Run) -> f64 {
    if run.test.has_profile() {
        return run.ops.total.iops.unwrap_or(0.0) / run.test.played_demand().mean().iops();
    }
    let streams = run.streams.iter().zip(run.test.streams());
    let shares =
        streams.filter_map(|(result, stream)| Some(scheduled_iops(result) / stream.rate_iops()?));
    shares.fold(0.0, f64::max)
}

/// What a stream achieved of what its rate counts. That leaves out flushes, which follow from writes.
pub fn scheduled_iops(stream_result: &StreamResult) -> f64 {
    stream_result
        .ops
        .kinds()
        .filter(|(name, _)| OpKind::from_name(name).is_some_and(OpKind::is_scheduled))
        .filter_map(|(_, stats)| stats.iops)
        .sum()
}

fn completed_share(stream_result: &StreamResult, min_wait_ns: f64) -> f64 {
    let has_waited =
        |stats: &&Stats| stats.latency_ns.max.is_none_or(|ns| ns as f64 >= min_wait_ns);
    let completed: u64 = stream_result.ops.kinds().map(|(_, stats)| stats.ops).sum();
    let waiting_kinds = stream_result.ops.kinds().map(|(_, stats)| stats).filter(has_waited);
    let unfinished: u64 = waiting_kinds.map(|stats| stats.unfinished).sum();
    (completed as f64 + NORMALLY_UNFINISHED_OPS)
        / (completed as f64 + (unfinished as f64).max(NORMALLY_UNFINISHED_OPS))
}

/// The median latency in one interval of a run.
struct LatencyReading {
    start_s: f64,
    median_s: f64,
}

/// Whether the median latency grew in the first half of the run, and again in the second half.
fn latency_keeps_growing(run: &Run) -> bool {
    // The latency of a load that rises may grow, and fall again with that load.
    if run.test.has_profile() {
        return false;
    }
    let mut readings = Vec::new();
    for interval in run.intervals.iter().filter(|interval| !interval.warmup) {
        if let Some(median_ns) = interval.ops.total.latency_ns.p50 {
            let median_s = median_ns as f64 / 1e9;
            readings.push(LatencyReading { start_s: interval.start_s, median_s });
        }
    }
    let [first, _, .., last] = &readings[..] else {
        return false;
    };
    let middle = &readings[readings.len() / 2];
    let grows = |from: &LatencyReading, to: &LatencyReading| {
        to.median_s - from.median_s > MAX_LATENCY_GROWTH_PER_S * (to.start_s - from.start_s)
    };
    grows(first, middle) && grows(middle, last)
}

#[cfg(test)]
mod tests {
    use iogauge_core::workload::{Overrides, Workload};

    use super::*;

    #[test]
    fn a_burst_at_the_end_of_a_run_is_a_backlog_only_if_it_had_to_wait() {
        let overload = |longest_ms: u64| {
            let workload = Workload::parse("test", b"profile = '10ms: 9000, 5s: 50'").unwrap();
            let test = workload.tests(&Overrides::default()).unwrap().remove(0);
            let mut stream = StreamResult::default();
            stream.ops.read.ops = 242;
            stream.ops.read.unfinished = 28;
            stream.ops.read.latency_ns.max = Some(longest_ms * 1_000_000);
            find_overload(&Run { test, streams: vec![stream], duration_s: 5.0, ..Run::default() })
        };
        assert_eq!(overload(2), None);
        assert_eq!(overload(500), Some(Overload::GrowingBacklog));
    }
}
