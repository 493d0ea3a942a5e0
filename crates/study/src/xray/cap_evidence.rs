//! The rates at different block sizes, and the signs that a flat rate is caused by a cap.

use std::cmp::Reverse;

use iogauge_core::stats::{mean, variance};

use super::findings::RateKind;
use super::probe::MeasuredRate;
use super::service_times::ServiceTimes;
use super::statistics::{is_close, median_deviation};

/// The rates on a plateau are within this of each other.
const PLATEAU_TOLERANCE: f64 = 0.04;
/// Rates from probes of different kinds count as the same within this.
pub const SAME_RATE_TOLERANCE: f64 = 1.5 * PLATEAU_TOLERANCE;
/// A difference is significant at this many standard errors.
const SIGNIFICANT_ERRORS: f64 = 3.0;

/// The rate of random operations of one size at full load.
#[derive(Debug, Clone, Copy)]
pub struct SizePoint {
    pub block_bytes: u64,
    pub measured: MeasuredRate,
}

impl SizePoint {
    pub fn rate(&self, rate_kind: RateKind) -> f64 {
        rate_kind.rate(self.measured.iops, self.block_bytes)
    }
}

/// Sorts the points so that the one most likely to be at a cap comes first. That is the smallest
/// size for a cap on operations, and the largest for a cap on bytes.
pub fn most_capped_first(points: &[SizePoint], rate_kind: RateKind) -> Vec<SizePoint> {
    let mut points = points.to_vec();
    match rate_kind {
        RateKind::Operations => points.sort_by_key(|point| point.block_bytes),
        RateKind::Bytes => points.sort_by_key(|point| Reverse(point.block_bytes)),
    }
    points
}

/// The points, in that order, for as long as they have the rate of the first.
pub fn plateau(points: &[SizePoint], rate_kind: RateKind) -> Vec<SizePoint> {
    let points = most_capped_first(points, rate_kind);
    let first_rate = points.first().map_or(0.0, |point| point.rate(rate_kind));
    points
        .into_iter()
        .take_while(|point| {
            is_close(point.rate(rate_kind), first_rate, PLATEAU_TOLERANCE)
                && !point.measured.is_cpu_bound
        })
        .collect()
}

/// The points that are so far above the rate of a supposed cap that they speak against it.
pub fn points_above(points: &[SizePoint], rate_kind: RateKind, cap_rate: f64) -> Vec<SizePoint> {
    const MAX_SHARE_OF_CAP: f64 = 1.3;
    points.iter().copied().filter(|it| it.rate(rate_kind) > MAX_SHARE_OF_CAP * cap_rate).collect()
}

/// One block size, measured both at full load and one operation at a time.
pub struct LoadedAndIdle {
    pub loaded: MeasuredRate,
    pub idle_times: ServiceTimes,
}

impl LoadedAndIdle {
    /// Whether one operation at a time would be clearly faster than the full queue was. Only a
    /// throttle explains that.
    pub fn is_throttled(&self) -> bool {
        /// The storage must be idle for a fifth of the time or more.
        const MAX_LOG_BUSY_SHARE: f64 = -0.25;
        /// Where the times vary, their mean is above their median by up to this much.
        const LOG_MEAN_ABOVE_MEDIAN: f64 = 0.4;
        let times = &self.idle_times;
        let log_busy_share = (times.median_ns() / 1e9 * self.loaded.iops).ln();
        log_busy_share + SIGNIFICANT_ERRORS * times.log_median_error()
            < MAX_LOG_BUSY_SHARE - LOG_MEAN_ABOVE_MEDIAN * times.variation()
    }

    /// Without a cap, the rate multiplied by the service time is the storage's parallelism, which
    /// is the same for all sizes. Returns whether it is clearly different for `other`.
    pub fn has_different_parallelism(&self, other: &LoadedAndIdle) -> bool {
        let difference = (other.log_parallelism() - self.log_parallelism()).abs();
        let error = self.log_parallelism_error().hypot(other.log_parallelism_error());
        difference > (SIGNIFICANT_ERRORS * error).max(SAME_RATE_TOLERANCE)
    }

    fn log_parallelism(&self) -> f64 {
        (self.idle_times.median_ns() * self.loaded.iops).ln()
    }

    fn log_parallelism_error(&self) -> f64 {
        let rate_error = self.idle_times.variation() / self.loaded.operation_count.sqrt();
        self.idle_times.log_median_error().hypot(rate_error)
    }
}

/// Whether a typical second of a sustained load is within 0.6%, plus one operation, of its rate.
pub fn is_even(iops_each_second: &[f64], iops: f64) -> bool {
    const MAX_RELATIVE_DEVIATION: f64 = 0.006;
    median_deviation(iops_each_second, iops) < MAX_RELATIVE_DEVIATION * iops + 1.0
}

/// Whether the count varies far less from second to second than operations with such varying
/// service times would make it vary. A throttle evens the count out.
pub fn is_steadier_than_chance(iops_each_second: &[f64], idle_times: &ServiceTimes) -> bool {
    const MIN_SECONDS: usize = 6;
    const MANY_SECONDS: usize = 12;
    const MIN_VARIATION: f64 = 0.15;
    /// The share of the expected variance below which the count is too steady for chance.
    const MAX_SHARE_WITH_MANY_SECONDS: f64 = 0.12;
    const MAX_SHARE_WITH_FEW_SECONDS: f64 = 0.04;

    // The first second serves as the warm-up.
    let counts = iops_each_second.get(1..).unwrap_or_default();
    if counts.len() < MIN_SECONDS || idle_times.variation() <= MIN_VARIATION {
        return false;
    }
    let expected_dispersion = idle_times.variation().min(1.0).powi(2);
    let max_share = if counts.len() >= MANY_SECONDS {
        MAX_SHARE_WITH_MANY_SECONDS
    } else {
        MAX_SHARE_WITH_FEW_SECONDS
    };
    variance(counts) / mean(counts) < max_share * expected_dispersion
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_moved_twice_as_much_speaks_against_a_plateau() {
        let point = |block_bytes: u64, bytes_per_s: f64| {
            let iops = bytes_per_s / block_bytes as f64;
            let measured = MeasuredRate {
                iops,
                operation_count: iops,
                is_cpu_bound: false,
                requests_per_operation: 1.0,
            };
            SizePoint { block_bytes, measured }
        };
        // A disk without a cap gave these rates while other programs kept the CPUs busy.
        let points =
            [point(4096, 349e6), point(8192, 211e6), point(16384, 173e6), point(65536, 179e6)];
        assert_eq!(plateau(&points, RateKind::Bytes).len(), 2);
        let above = points_above(&points, RateKind::Bytes, 176e6);
        assert_eq!(Vec::from_iter(above.iter().map(|point| point.block_bytes)), [4096]);
    }
}
