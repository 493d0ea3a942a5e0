//! Changes of level: the end of a warm-up, and a shift within the measured time.

use super::{Series, mean, sum_of_squares};

/// The least and most time that an automatic warm-up takes.
pub const AUTO_WARMUP_S: (f64, f64) = (2.0, 30.0);

/// Whether the latest stretch of a warm-up matches the stretch before it.
pub fn has_settled(series: &Series) -> bool {
    const SLICES: usize = 5;
    let duration_s = series.duration_s();
    if duration_s < AUTO_WARMUP_S.0 - 0.01 {
        return false;
    }
    // The stretches grow with the warm-up, so that a slow slide is still seen.
    let stretch_s = (duration_s / 3.0).max(1.0);
    let rates = series.rates((duration_s - 2.0 * stretch_s).max(0.0), 2 * SLICES);
    let (before, latest) = (mean(&rates[..SLICES]), mean(&rates[SLICES..]));
    // The median step between neighbours measures noise without being fooled by a trend.
    let mut steps: Vec<f64> = rates.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    steps.sort_by(f64::total_cmp);
    let noise = 1.4 * steps[steps.len() / 2] + 1.0 / stretch_s;
    latest > 0.0 && (latest - before).abs() <= noise.max(0.03 * latest)
}

/// A lasting change in the rate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Shift {
    /// From the start of the series.
    pub at_s: f64,
    pub before_iops: f64,
    pub after_iops: f64,
    /// The rate was still moving the same way afterwards.
    pub ongoing: bool,
}

/// The best split of the series into two levels, if they differ by far more than the noise.
pub(crate) fn find_shift(series: &Series) -> Option<Shift> {
    const LEAST_CHANGE: f64 = 0.3;
    let duration_s = series.duration_s();
    let slices = (duration_s.round() as usize).clamp(8, 1000);
    let rates = series.rates(0.0, slices);
    let edge = (slices / 50).max(2);
    let residue = |at: usize| sum_of_squares(&rates[..at]) + sum_of_squares(&rates[at..]);
    let (at, residue) =
        (edge..=slices - edge).map(|at| (at, residue(at))).min_by(|a, b| a.1.total_cmp(&b.1))?;
    let (before_iops, after_iops) = (mean(&rates[..at]), mean(&rates[at..]));
    let change = after_iops - before_iops;
    // Counting adds noise of its own when a slice holds few operations.
    let counting = (before_iops.max(after_iops) * slices as f64 / duration_s).sqrt();
    let noise = (residue / (slices - 2) as f64).sqrt().max(counting);
    let (early, late) = rates[at..].split_at((slices - at) / 2);
    (change.abs() > LEAST_CHANGE * before_iops.max(after_iops) && change.abs() > 3.0 * noise).then(
        || Shift {
            at_s: duration_s * at as f64 / slices as f64,
            before_iops,
            after_iops,
            ongoing: (mean(late) - mean(early)) / change > 0.2,
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(seconds: u64, iops_at: impl Fn(f64) -> f64) -> Series {
        let mut series = Series::default();
        for tick in 0..seconds * 10 {
            series.push(100_000_000, (iops_at(tick as f64 / 10.0) / 10.0) as u64);
        }
        series
    }

    #[test]
    fn warm_up_lasts_until_the_ramp_is_over() {
        let ramp = |at_s: f64| 10_000.0 * (at_s / 8.0).min(1.0);
        let settled_s = (1..=30).find(|&seconds| has_settled(&series(seconds, ramp))).unwrap();
        assert!((9..=24).contains(&settled_s), "{settled_s}");
        assert!(!has_settled(&series(1, |_| 500.0)) && has_settled(&series(2, |_| 500.0)));
    }

    #[test]
    fn a_step_is_found_with_both_levels() {
        let shift =
            find_shift(&series(3000, |at_s| if at_s < 2000.0 { 3000.0 } else { 300.0 })).unwrap();
        assert!((shift.at_s - 2000.0).abs() < 4.0 && !shift.ongoing, "{shift:?}");
        assert!(
            (shift.before_iops - 3000.0).abs() < 10.0 && (shift.after_iops - 300.0).abs() < 10.0
        );
    }

    #[test]
    fn a_slide_is_ongoing_and_a_wobble_is_no_shift() {
        assert!(find_shift(&series(60, |at_s| 10_000.0 - 120.0 * at_s)).unwrap().ongoing);
        assert_eq!(find_shift(&series(60, |at_s| 10_000.0 + 4000.0 * at_s.sin())), None);
    }
}
