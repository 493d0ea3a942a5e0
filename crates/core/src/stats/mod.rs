//! Statistics on a run's throughput: when it has settled, how sure its mean is, where it shifted.

mod interval;
mod series;
mod shift;

pub use interval::{AUTO_DURATION_S, is_precise, rate_interval};
pub use series::Series;
pub use shift::{AUTO_WARMUP_S, has_settled};
pub(crate) use shift::{Shift, find_shift};

use statrs::distribution::{ContinuousCDF, StudentsT};

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn sum_of_squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// How many standard errors a two-sided 95% interval spans on each side.
fn t95(freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom.max(1.0)).map_or(f64::INFINITY, |t| t.inverse_cdf(0.975))
}

/// The mean of independent samples and the half-width of its 95% interval; `None` below two.
pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    let n = values.len() as f64;
    (values.len() >= 2)
        .then(|| (mean(values), t95(n - 1.0) * (sum_of_squares(values) / (n - 1.0) / n).sqrt()))
}
