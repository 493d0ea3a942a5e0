//! Statistics on a run's throughput: when it has settled, how sure its mean is, where it shifted.

mod interval;
mod series;
mod shift;
mod snia;

pub use interval::{AUTO_DURATION_S, is_precise, rate_interval};
pub use series::Series;
pub use shift::{AUTO_WARMUP_S, has_settled};
pub(crate) use shift::{Shift, find_shift};

pub(crate) use snia::excursions;
pub use snia::{STEADY_ROUNDS, is_steady};
use statrs::distribution::{ContinuousCDF, StudentsT};

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn sum_of_squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// How many standard errors an interval spans on each side, if it may miss with `risk`.
pub fn t_value(freedom: f64, risk: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom.max(1.0))
        .map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - risk / 2.0))
}

fn t95(freedom: f64) -> f64 {
    t_value(freedom, 0.05)
}

/// The variance is zero for fewer than two values.
pub fn mean_variance(values: &[f64]) -> (f64, f64) {
    (mean(values), sum_of_squares(values) / values.len().saturating_sub(1).max(1) as f64)
}

/// The mean of independent samples and the half-width of its 95% interval; `None` below two.
pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    let n = values.len() as f64;
    (values.len() >= 2)
        .then(|| (mean(values), t95(n - 1.0) * (sum_of_squares(values) / (n - 1.0) / n).sqrt()))
}

/// The mean of a series whose neighbours resemble each other, its standard error, and the degrees
/// of freedom. The correlations are summed in pairs until they die out, as Geyer proposed.
pub fn correlated_mean(values: &[f64]) -> (f64, f64, f64) {
    let blocks = Vec::from_iter(values.chunks(values.len().div_ceil(2000).max(1)).map(mean));
    let (n, centre, squares) =
        (blocks.len() as f64, mean(&blocks), sum_of_squares(&blocks).max(f64::MIN_POSITIVE));
    let likeness = |lag: usize| {
        blocks
            .iter()
            .zip(blocks.iter().skip(lag))
            .map(|(a, b)| (a - centre) * (b - centre))
            .sum::<f64>()
            / squares
    };
    let pairs = (0..blocks.len() / 2).map(|pair| likeness(2 * pair) + likeness(2 * pair + 1));
    let memory = (2.0 * pairs.take_while(|sum| *sum > 0.0).sum::<f64>() - 1.0).max(1.0);
    // A series not much longer than its memory understates that, and its own variance.
    let independent = (n / memory - 3.0).max(1.0);
    (mean(values), (squares / n / independent).sqrt(), (independent / 2.0).max(2.0))
}
