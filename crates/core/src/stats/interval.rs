//! The 95% interval on a run's mean rate, and the rule that ends an automatic duration.

use super::{Series, mean, mean_interval, sum_of_squares, t95};

/// The least and most time that an automatic duration takes.
pub const AUTO_DURATION_S: (f64, f64) = (10.0, 60.0);
const WANTED_HALF_WIDTH: f64 = 0.02;
const BATCHES: usize = 5;

/// The 95% interval on operations a second; `None` for a run too short to have one.
///
/// A slow second tends to follow a slow second, so seconds are not independent samples. Two
/// estimates allow for that in different ways, and the wider one is used.
pub fn rate_interval(series: &Series) -> Option<(f64, f64)> {
    let duration_s = series.duration_s();
    if series.len() < BATCHES || series.ops() == 0 || duration_s <= 0.0 {
        return None;
    }
    let (rate, by_batches) = mean_interval(&series.rates(0.0, BATCHES))?;
    let slices = (duration_s.round() as usize).clamp(BATCHES, 120);
    // On a capped disk every second is alike; the count is still uncertain by one operation.
    let half_width =
        by_batches.max(autoregressive(&series.rates(0.0, slices))).max(1.0 / duration_s);
    Some(((rate - half_width).max(0.0), rate + half_width))
}

/// The half-width if each slice remembers a fixed share of the one before.
fn autoregressive(rates: &[f64]) -> f64 {
    let (n, mean, squares) = (rates.len() as f64, mean(rates), sum_of_squares(rates));
    if squares <= 0.0 {
        return 0.0;
    }
    let seen =
        rates.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)).sum::<f64>() / squares;
    // A short series understates its own memory by about (1 + 4ρ) / n.
    // Ten slices cannot show that memory is absent either, so some is assumed until more can.
    let memory = (seen + (1.0 + 4.0 * seen) / n).clamp((14.0 / n).min(0.65), 0.95);
    let independent = (n * (1.0 - memory) / (1.0 + memory)).max(2.0);
    t95((independent - 1.0).max(3.0)) * (squares / n / (independent - 1.0)).sqrt()
}

/// Whether an automatic duration may end.
///
/// Stopping at the first narrow interval would favour lucky stretches, so the earlier the run,
/// the further inside 2% it has to be.
pub fn is_precise(series: &Series) -> bool {
    let duration_s = series.duration_s();
    let wanted = WANTED_HALF_WIDTH * (duration_s / 40.0).min(1.0);
    duration_s >= AUTO_DURATION_S.0 - 0.01
        && rate_interval(series).is_some_and(|(low, high)| {
            (high - low) / 2.0 <= (wanted * (high + low) / 2.0).max(1.001 / duration_s)
                && high - low <= WANTED_HALF_WIDTH * (high + low)
        })
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, StandardNormal};

    use super::*;

    /// The share of 500 automatic runs whose interval holds the true rate.
    fn coverage(memory: f64, deviation: f64) -> f64 {
        let covered = (0..500).filter(|&seed| {
            let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
            let mut noise = || -> f64 { StandardNormal.sample(&mut rng) };
            let (mut series, mut level) = (Series::default(), noise());
            while series.duration_s() < AUTO_DURATION_S.1 && !is_precise(&series) {
                level = memory * level + (1.0 - memory * memory).sqrt() * noise();
                series.push(1_000_000_000, (1e5 * (1.0 + deviation * level)).round() as u64);
            }
            let (low, high) = rate_interval(&series).unwrap();
            (low..=high).contains(&1e5)
        });
        covered.count() as f64 / 500.0
    }

    #[test]
    fn the_interval_covers_the_truth_on_autocorrelated_load_with_the_stopping_rule_on() {
        for memory in [0.0, 0.5, 0.8] {
            for deviation in [0.01, 0.03, 0.1] {
                let share = coverage(memory, deviation);
                assert!(share >= 0.9, "memory {memory}, deviation {deviation}: {share}");
            }
        }
    }

    #[test]
    fn a_flat_disk_has_a_narrow_interval_and_ends_at_ten_seconds() {
        let mut series = Series::default();
        while !is_precise(&series) {
            series.push(100_000_000, 50);
        }
        let (low, high) = rate_interval(&series).unwrap();
        assert_eq!(series.duration_s(), 10.0);
        assert!(low < 500.0 && 500.0 < high && high - low < 1.0, "{low} to {high}");
    }
}
