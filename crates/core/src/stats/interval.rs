//! The 95% confidence interval of a run's mean rate, and the rule that ends an automatic duration.

use super::basic::{mean, mean_interval, sum_of_squares, t_value_95};
use super::series::{DURATION_TOLERANCE_S, Series};

/// The shortest time that an automatic duration takes.
pub const MIN_AUTO_DURATION_S: f64 = 10.0;
/// The longest time that an automatic duration takes.
pub const MAX_AUTO_DURATION_S: f64 = 60.0;
/// An automatic duration aims to know the mean rate to within this share of itself.
const TARGET_HALF_WIDTH_SHARE: f64 = 0.02;
const BATCH_COUNT: usize = 5;
const MAX_SLICES: usize = 120;

/// A 95% confidence interval, in operations a second.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RateInterval {
    mean: f64,
    /// This is never below zero, so it can be nearer to the mean than `high` is.
    pub low: f64,
    pub high: f64,
}

impl RateInterval {
    fn around(mean: f64, half_width: f64) -> RateInterval {
        RateInterval { mean, low: (mean - half_width).max(0.0), high: mean + half_width }
    }

    /// Whether the interval reaches further from its middle than `share` of that middle.
    pub(crate) fn is_wider_than(self, share: f64) -> bool {
        self.high - self.low > share * (self.high + self.low)
    }

    /// How far the interval reaches from the mean, as a percentage of the mean.
    pub(crate) fn half_width_pct(self) -> f64 {
        100.0 * (self.high - self.mean) / self.mean
    }
}

/// The confidence interval of the mean rate. The value is `None` if the run is too short to have
/// one.
///
/// A slow second tends to follow a slow second, so the seconds are not independent samples. Batch
/// means and an autoregressive model allow for that in different ways, and the wider result is
/// used.
pub fn rate_interval(series: &Series) -> Option<RateInterval> {
    let slice_count = (series.duration_s().round() as usize).clamp(BATCH_COUNT, MAX_SLICES);
    interval_from_slices(series, slice_count)
}

/// The confidence interval of a run that may last until `max_s`, and ends earlier if it is calm.
///
/// From 5 to about 20 s, [`rate_interval`] hardly narrows: its slices stay one second long, and
/// are too few to show that they are independent. Here the slices grow with the run instead.
pub fn flexible_rate_interval(series: &Series, max_s: f64) -> Option<RateInterval> {
    const ENOUGH_SECONDS_S: f64 = 24.0;
    // A run that ends early was chosen for its narrow interval, which may be narrow by chance.
    // `cargo xtask quick-coverage` shows that this factor makes up for that.
    const EARLY_END_FACTOR: f64 = 2.0;
    let duration_s = series.duration_s();
    let interval = if duration_s < ENOUGH_SECONDS_S {
        interval_from_slices(series, BATCH_COUNT)?
    } else {
        rate_interval(series)?
    };
    if duration_s >= max_s - DURATION_TOLERANCE_S {
        return Some(interval);
    }
    Some(RateInterval::around(interval.mean, EARLY_END_FACTOR * (interval.high - interval.mean)))
}

fn interval_from_slices(series: &Series, slice_count: usize) -> Option<RateInterval> {
    let duration_s = series.duration_s();
    if series.point_count() < BATCH_COUNT || series.ops() == 0 || duration_s <= 0.0 {
        return None;
    }
    let batches = mean_interval(&series.rates(0.0, BATCH_COUNT))?;
    let model_half_width = autoregressive_half_width(&series.rates(0.0, slice_count));
    // On a throttled disk every second is alike, but the count is still uncertain by one operation.
    let counting_half_width = 1.0 / duration_s;
    let half_width = batches.half_width.max(model_half_width).max(counting_half_width);
    Some(RateInterval::around(batches.mean, half_width))
}

/// The interval's half-width if each slice's rate depends linearly on the rate before it.
fn autoregressive_half_width(rates: &[f64]) -> f64 {
    const MAX_CORRELATION: f64 = 0.95;
    let squares = sum_of_squares(rates);
    if squares <= 0.0 {
        return 0.0;
    }
    let n = rates.len() as f64;
    let mean = mean(rates);
    let products = rates.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean));
    let observed_correlation = products.sum::<f64>() / squares;
    // A short series understates its correlation ρ by about (1 + 4ρ) / n.
    let bias = (1.0 + 4.0 * observed_correlation) / n;
    // Few slices cannot show that there is no correlation, so some is assumed until there are more.
    let min_correlation = (14.0 / n).min(0.65);
    let correlation = (observed_correlation + bias).clamp(min_correlation, MAX_CORRELATION);
    let independent_samples = (n * (1.0 - correlation) / (1.0 + correlation)).max(2.0);
    let standard_error = (squares / n / (independent_samples - 1.0)).sqrt();
    t_value_95((independent_samples - 1.0).max(3.0)) * standard_error
}

/// Whether the mean rate is known well enough for an automatic duration to end.
pub fn is_precise(series: &Series) -> bool {
    // Stopping at the first narrow interval would favour periods that are calm by chance. So a
    // run that is shorter than this needs an interval that is narrower in proportion.
    const FULL_TOLERANCE_AFTER_S: f64 = 40.0;
    let duration_s = series.duration_s();
    if duration_s < MIN_AUTO_DURATION_S - DURATION_TOLERANCE_S {
        return false;
    }
    let Some(interval) = rate_interval(series) else { return false };
    let allowed_share = TARGET_HALF_WIDTH_SHARE * (duration_s / FULL_TOLERANCE_AFTER_S).min(1.0);
    // No interval is narrower than one operation, so that much is always allowed.
    let one_operation = 1.001 / duration_s;
    let allowed_half_width =
        (allowed_share * (interval.high + interval.low) / 2.0).max(one_operation);
    (interval.high - interval.low) / 2.0 <= allowed_half_width
        && !interval.is_wider_than(TARGET_HALF_WIDTH_SHARE)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, StandardNormal};

    use super::*;

    const TRUE_IOPS: f64 = 1e5;

    /// The interval of a run with an automatic duration, on a disk whose rate wanders at random.
    fn interval_of_noisy_run(seed: u64, correlation: f64, deviation: f64) -> RateInterval {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut noise = || -> f64 { StandardNormal.sample(&mut rng) };
        let mut series = Series::default();
        let mut level = noise();
        while series.duration_s() < MAX_AUTO_DURATION_S && !is_precise(&series) {
            level = correlation * level + (1.0 - correlation * correlation).sqrt() * noise();
            series.push(1_000_000_000, (TRUE_IOPS * (1.0 + deviation * level)).round() as u64);
        }
        rate_interval(&series).unwrap()
    }

    #[test]
    fn the_interval_holds_the_true_rate_despite_correlation_and_early_stopping() {
        const RUNS: u64 = 500;
        for correlation in [0.0, 0.5, 0.8] {
            for deviation in [0.01, 0.03, 0.1] {
                let hits = (0..RUNS)
                    .map(|seed| interval_of_noisy_run(seed, correlation, deviation))
                    .filter(|interval| (interval.low..=interval.high).contains(&TRUE_IOPS))
                    .count();
                let share = hits as f64 / RUNS as f64;
                assert!(share >= 0.9, "correlation {correlation}, deviation {deviation}: {share}");
            }
        }
    }

    #[test]
    fn a_constant_rate_has_a_narrow_interval_and_ends_at_ten_seconds() {
        let mut series = Series::default();
        while !is_precise(&series) {
            series.push(100_000_000, 50);
        }
        let RateInterval { low, high, .. } = rate_interval(&series).unwrap();
        assert_eq!(series.duration_s(), 10.0);
        assert!(low < 500.0 && 500.0 < high && high - low < 1.0, "{low} to {high}");
    }
}
