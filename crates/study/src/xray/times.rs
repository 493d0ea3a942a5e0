//! A probe's service times, summed up in ways that a few slow operations do not move.

use iogauge_core::result::Spread;

#[derive(Debug, Clone)]
pub struct Times {
    /// Each bucket's upper bound, and the share of the operations up to it.
    shares: Vec<(f64, f64)>,
    pub count: f64,
}

impl Times {
    pub fn of(spread: &Spread) -> Option<Times> {
        let count = spread.samples() as f64;
        let shares = spread.histogram.iter().scan(0.0, |sum, &(ns, ops)| {
            *sum += ops as f64;
            Some((ns.max(1) as f64, *sum / count))
        });
        (count >= 4.0).then(|| Times { shares: shares.collect(), count })
    }

    pub fn quantile_ns(&self, share: f64) -> f64 {
        self.shares
            .iter()
            .find(|own| own.1 >= share)
            .or(self.shares.last())
            .map_or(0.0, |own| own.0)
    }

    pub fn median_ns(&self) -> f64 {
        self.quantile_ns(0.5)
    }

    pub fn share_within(&self, ns: f64) -> f64 {
        self.shares.iter().rfind(|own| own.0 <= ns).map_or(0.0, |own| own.1)
    }

    /// The spread over the median. It is near 1 where times are exponential.
    pub fn variation(&self) -> f64 {
        ((self.quantile_ns(0.75) - self.quantile_ns(0.25)) / self.median_ns() / 1.35)
            .clamp(0.02, 1.5)
    }

    /// The standard error of the median's logarithm. Few samples understate their own spread.
    pub fn error(&self) -> f64 {
        1.25 * self.variation() * (1.0 + 8.0 / self.count) / self.count.sqrt()
    }

    /// Whether the median is `factor` times the other's or more, and beyond chance longer.
    pub fn is_slower(&self, other: &Times, factor: f64) -> bool {
        let gap = (self.median_ns() / other.median_ns()).ln();
        gap > factor.ln() && gap > 3.5 * self.error().hypot(other.error())
    }

    /// For a chart: each time, and the percentage within it.
    pub fn points(&self) -> Vec<(f64, f64)> {
        (1..40)
            .map(|step| f64::from(step) * 2.5)
            .map(|pct| (self.quantile_ns(pct / 100.0), pct))
            .collect()
    }
}
