//! Statistics on a run's rate: when it has settled, how precise its mean is, and where it changed.

mod basic;
mod interval;
mod queue;
mod series;
mod shift;
mod snia;
mod warmup;

pub use basic::{
    CorrelatedMean, MeanInterval, correlated_mean, mean, mean_interval, supports_percentile,
    t_value, variance,
};
pub use interval::{
    MAX_AUTO_DURATION_S, MIN_AUTO_DURATION_S, RateInterval, flexible_rate_interval, is_precise,
    rate_interval,
};
pub use queue::Queue;
pub use series::Series;
pub(crate) use shift::{MIN_SHIFT_SHARE, Shift, find_shift};
pub(crate) use snia::excursions;
pub use snia::{MAX_STEADY_ROUNDS, MIN_STEADY_ROUNDS, is_steady};
pub use warmup::{MAX_AUTO_WARMUP_S, MIN_AUTO_WARMUP_S, has_settled};
