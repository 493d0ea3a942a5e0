//! Turns observed rates into curves that are small enough for a workload file.
//!
//! Steps are joined as long as the count of operations so far stays within a tolerance of the true
//! count. The backlog on any disk then differs by at most twice that tolerance.

use std::ops::Range;

use iogauge_core::units::{NS_PER_S, nanos, seconds};
use iogauge_core::workload::{MAX_AUTO_PROFILE_S, RateCurve, RateStep, worst_stretches};

use super::fitted::round_to_three_digits;

/// This leaves room for the other keys within 256 KiB.
const MAX_TEXT_BYTES: usize = 200 << 10;
/// The busiest stretches may take this much of it.
const MAX_STRETCH_TEXT_BYTES: usize = MAX_TEXT_BYTES * 2 / 3;
/// A step takes about this much text, at most.
const BYTES_PER_STEP: usize = 16;
/// The tolerance is the operations of this much time at the mean rate.
const TOLERANCE_S: f64 = 0.002;
/// Whole operations that are evenly spaced deviate by up to 1 from a straight line.
const MIN_TOLERANCE_OPS: f64 = 1.5;
const TOLERANCE_GROWTH: f64 = 1.5;
/// With a tolerance that has grown by more than this factor, bursts that matter may be lost.
const MAX_HARMLESS_GROWTH: f64 = 6.0;
/// The busiest windows can move a little when the curves are simplified.
const STRETCH_MARGIN_NS: u64 = NS_PER_S;
const MAX_STEP_IOPS: f64 = 1e9;
const MIN_STEP_IOPS: f64 = 0.001;

#[derive(Debug)]
pub struct Simplified {
    pub curves: Vec<RateCurve>,
    /// Only the busiest stretches have kept their short bursts.
    pub is_condensed: bool,
}

/// `curves` are all that one file will hold, and `total` is the whole load. They are equally long.
pub fn simplify(curves: &[RateCurve], total: &RateCurve) -> Simplified {
    let searched_curves = [std::slice::from_ref(total), curves].concat();
    let stretches = with_margins(worst_stretches(&searched_curves, nanos(MAX_AUTO_PROFILE_S)));
    let mut stretch_growth = 1.0;
    let mut rest_growth = 1.0;
    loop {
        let mut simplified = Vec::new();
        let mut stretch_step_count = 0;
        for curve in curves {
            let tolerance_ops = (curve.mean_iops() * TOLERANCE_S).max(MIN_TOLERANCE_OPS);
            let mut steps = Vec::new();
            for (part_ns, is_stretch) in parts(&stretches, curve.length_ns()) {
                let growth = if is_stretch { stretch_growth } else { rest_growth };
                let joined = join_steps(&curve.excerpt(&[part_ns]), tolerance_ops * growth);
                if is_stretch {
                    stretch_step_count += joined.len();
                }
                steps.extend(joined);
            }
            simplified.push(RateCurve::new(without_repeated_rates(steps)));
        }

        let step_count: usize = simplified.iter().map(|curve| curve.steps().len()).sum();
        let text_bytes = || simplified.iter().map(|curve| curve.to_string().len()).sum::<usize>();
        let is_far_too_large = step_count > MAX_TEXT_BYTES / 2;
        if !is_far_too_large && text_bytes() <= MAX_TEXT_BYTES {
            let is_condensed = rest_growth > MAX_HARMLESS_GROWTH;
            return Simplified { curves: simplified, is_condensed };
        }
        if stretch_step_count * BYTES_PER_STEP > MAX_STRETCH_TEXT_BYTES {
            stretch_growth *= TOLERANCE_GROWTH;
        }
        rest_growth *= if is_far_too_large { TOLERANCE_GROWTH.powi(2) } else { TOLERANCE_GROWTH };
    }
}

/// The edge of a stretch may have cut a step in two.
fn without_repeated_rates(mut steps: Vec<RateStep>) -> Vec<RateStep> {
    steps.dedup_by(|step, previous| {
        let is_repeated = step.iops == previous.iops;
        if is_repeated {
            previous.duration_ns += step.duration_ns;
        }
        is_repeated
    });
    steps
}

/// The stretches are widened to whole seconds, so that the file has round times.
fn with_margins(stretches: Vec<Range<u64>>) -> Vec<Range<u64>> {
    let widen = |stretch: Range<u64>| {
        let start_ns = stretch.start.saturating_sub(STRETCH_MARGIN_NS) / NS_PER_S * NS_PER_S;
        start_ns..(stretch.end + STRETCH_MARGIN_NS).next_multiple_of(NS_PER_S)
    };
    stretches.into_iter().map(widen).collect()
}

/// The whole length in parts, each with whether it is one of the stretches.
fn parts(stretches: &[Range<u64>], length_ns: u64) -> Vec<(Range<u64>, bool)> {
    let mut parts = Vec::new();
    let mut time_ns = 0;
    for stretch in stretches {
        let start_ns = stretch.start.clamp(time_ns, length_ns);
        let end_ns = stretch.end.clamp(start_ns, length_ns);
        parts.push((time_ns..start_ns, false));
        parts.push((start_ns..end_ns, true));
        time_ns = end_ns;
    }
    parts.push((time_ns..length_ns, false));
    parts.retain(|(part_ns, _)| !part_ns.is_empty());
    parts
}

fn join_steps(curve: &RateCurve, tolerance_ops: f64) -> Vec<RateStep> {
    let mut steps = Vec::new();
    let mut duration_ns = 0;
    let mut ops = 0.0;
    // The rates at which the joined step passes all of its inner points within the tolerance.
    let mut lowest_iops = 0.0;
    let mut highest_iops = f64::INFINITY;
    for step in curve.steps() {
        let step_ops = step.iops * seconds(step.duration_ns);
        let joined_iops = (ops + step_ops) / seconds(duration_ns + step.duration_ns);
        if !(lowest_iops..=highest_iops).contains(&joined_iops) {
            steps.extend(rounded_steps(duration_ns, ops));
            duration_ns = 0;
            ops = 0.0;
            lowest_iops = 0.0;
            highest_iops = f64::INFINITY;
        }
        duration_ns += step.duration_ns;
        ops += step_ops;
        lowest_iops = f64::max(lowest_iops, (ops - tolerance_ops) / seconds(duration_ns));
        highest_iops = f64::min(highest_iops, (ops + tolerance_ops) / seconds(duration_ns));
    }
    steps.extend(rounded_steps(duration_ns, ops));
    steps
}

/// Hours at the lowest rate would add operations that never were, so such a step starts idle.
fn rounded_steps(duration_ns: u64, ops: f64) -> Vec<RateStep> {
    let iops = round_to_three_digits(ops / seconds(duration_ns));
    let iops = if iops > 0.0 { iops.clamp(MIN_STEP_IOPS, MAX_STEP_IOPS) } else { 0.0 };
    let busy_ns = nanos((ops / MIN_STEP_IOPS).ceil());
    if iops == 0.0 || busy_ns >= duration_ns {
        return vec![RateStep { duration_ns, iops }];
    }
    let idle = RateStep { duration_ns: duration_ns - busy_ns, iops: 0.0 };
    vec![idle, RateStep { duration_ns: busy_ns, iops }]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_operation_after_hours_of_idleness_stays_one() {
        let step = |duration_s, iops| RateStep { duration_ns: nanos(duration_s), iops };
        let curve = RateCurve::new(vec![step(0.2, 400.0), step(11_000.0, 0.0), step(1.0, 1.0)]);
        let simplified = &simplify(std::slice::from_ref(&curve), &curve).curves[0];
        assert_eq!(simplified.length_ns(), curve.length_ns());
        assert!((simplified.total_ops() - 81.0).abs() < 0.5, "{simplified}");
    }
}
