//! Reads `latency_target`, with which a fio job searches for its queue depth.

use iogauge_core::Refusal;
use iogauge_core::workload::{DepthSearch, LatencyTarget, Lifetime, Stream, Test};

use super::expression::MICROSECOND_S;
use super::load::JobLoad;
use super::values::JobValues;
use crate::numbers::parse_decimal;
use crate::workloads::notes::ImportNotes;

const KEY: &str = "latency_target";
/// iogauge measures no shorter time.
const MIN_WINDOW_S: f64 = 0.01;

pub fn apply(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let Some(limit_s) = values.read_seconds(KEY, MICROSECOND_S)? else { return Ok(()) };
    let window_s = values.read_seconds("latency_window", MICROSECOND_S)?.unwrap_or(0.0);
    let parse_pct = |text: &str| parse_decimal(text).filter(|&pct| pct > 0.0 && pct <= 100.0);
    let pct = values.read("latency_percentile", "99.9", parse_pct)?.unwrap_or(100.0);
    let obstacle = if values.is_switched_on("latency_run")? {
        Some("with `latency_run`, fio goes on changing the depth; iogauge measures at one depth")
    } else if window_s < MIN_WINDOW_S {
        Some("iogauge needs a `latency_window` of 10 ms or more")
    } else if stream.workers > 1 {
        Some("each of the `numjobs` would search by itself, but iogauge gives them one depth")
    } else if stream.is_paced() || stream.content.verify {
        Some("iogauge searches for a depth only in a job without a rate and without `verify`")
    } else {
        None
    };
    match obstacle {
        Some(reason) => values.job.report_unmapped(KEY, reason, notes),
        None => {
            let limit_ns = ((limit_s * 1e9).round() as u64).max(1);
            let target = Some(LatencyTarget { pct, limit_ns });
            stream.depth_search = DepthSearch { target, window_s: Some(window_s), max_depth: None };
        }
    }
    Ok(())
}

/// When fio has found the depth, it measures one more window there and ends the job.
pub fn apply_to_test(group: &mut [JobLoad], test: &mut Test, notes: &mut ImportNotes) {
    let is_alone = group.len() == 1 && test.steady_round_s.is_none();
    for JobLoad { stream, job, objectives, .. } in group {
        let Some(target) = stream.depth_search.target else { continue };
        if !is_alone {
            stream.depth_search = DepthSearch::default();
            let reason = "iogauge searches for a depth only in a job that runs alone, and without \
                          `steadystate`";
            job.report_unmapped(KEY, reason, notes);
            continue;
        }
        stream.lifetime = Lifetime::default();
        test.duration_s = stream.depth_search.window_s;
        objectives.push(target.to_string());
        notes.add_note(
            "As in fio, the search for the queue depth comes first, and one `latency_window` at \
             that depth is measured. The target is also an objective. iogauge always finishes the \
             search, where fio stops at the end of its `runtime` or its `size`.",
        );
    }
}
