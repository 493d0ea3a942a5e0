//! Shows a measured value with no more digits than its confidence interval supports.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::Distribution;
use iogauge_core::units::grouped;
use iogauge_core::workload::Stream;
use iogauge_study::quick::longest_operation_share;

use super::{MIN_MEANINGLESS_HALF_WIDTH_PCT, Quantity, plus_minus_pct};

/// A headline names the uncertainty of a value from this share on.
const VERY_UNCERTAIN_SHARE: f64 = 0.2;
/// A value gets at most this many more digits to set it apart from a limit.
const MAX_EXTRA_DIGITS: i32 = 9;

/// A measured value, and how well it is known.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub quantity: Quantity,
    pub value: f64,
    /// How far the 95% confidence interval reaches from the value, as a share of the value. Without
    /// an interval, the value is shown with the usual three digits.
    pub uncertainty: Option<f64>,
}

impl Estimate {
    pub fn new(quantity: Quantity, value: f64, uncertainty: Option<f64>) -> Estimate {
        Estimate { quantity, value, uncertainty: uncertainty.filter(|share| *share >= 0.0) }
    }

    /// `interval` holds the two ends of the confidence interval.
    pub fn within(quantity: Quantity, value: f64, interval: Option<(f64, f64)>) -> Estimate {
        let uncertainty = interval.map(|(low, high)| (high - value).max(value - low) / value);
        Estimate::new(quantity, value, uncertainty)
    }

    pub fn iops_of(run: &Run) -> Option<Estimate> {
        Some(Estimate::within(Quantity::Iops, run.ops.total.iops?, run.iops_ci95))
    }

    pub fn throughput_of(run: &Run) -> Option<Estimate> {
        let uncertainty = Estimate::iops_of(run).and_then(|iops| iops.uncertainty);
        Some(Estimate::new(Quantity::Throughput, run.ops.whole_load().bytes_per_s?, uncertainty))
    }

    /// By Little's law, the mean latency of a full queue is as uncertain as its rate. The rate of
    /// any other load says nothing about that.
    pub fn mean_latency_of(run: &Run) -> Option<Estimate> {
        let streams = run.test.streams();
        let is_flat_out = !streams.is_empty() && streams.iter().all(Stream::is_flat_out);
        let of_rate = Estimate::iops_of(run).and_then(|iops| iops.uncertainty);
        let uncertainty =
            of_rate.filter(|_| is_flat_out).map(|share| share + longest_operation_share(run));
        let mean_ns = run.ops.main_stats_of_whole_load().latency_ns.mean?;
        Some(Estimate::new(Quantity::Latency, mean_ns, uncertainty))
    }

    /// `latency_ns` is the percentile `pct` of the distribution.
    pub fn percentile(distribution: &Distribution, pct: f64, latency_ns: f64) -> Estimate {
        Estimate::within(Quantity::Latency, latency_ns, distribution.percentile_interval_ns(pct))
    }

    /// Two digits, for a figure whose size matters and whose interval is not at hand.
    pub fn rough_text(quantity: Quantity, value: f64) -> String {
        // A tenth of any number has its first digit in the place of that number's second digit.
        Estimate::new(quantity, value, Some(0.1)).text()
    }

    pub fn is_very_uncertain(self) -> bool {
        self.uncertainty.is_some_and(|share| share >= VERY_UNCERTAIN_SHARE)
    }

    /// For example, `48,000` for 48,213 ±3%.
    pub fn text(self) -> String {
        self.text_beside(&[])
    }

    /// Adds as many digits as it takes to show on which side of each limit the value lies. So
    /// 10.04 ms beside a limit of 10 ms is never `10 ms`.
    pub fn text_beside(self, limits: &[f64]) -> String {
        if !(self.value.is_finite() && self.value > 0.0) {
            return self.quantity.show(self.value);
        }
        let (unit_size, unit_name) = unit_for(self.quantity, self.value);
        let number = self.value / unit_size;
        let supported_place = self.last_supported_place(number);
        let keeps_sides = |place: &i32| {
            let shown = rounded_at(number, *place);
            limits
                .iter()
                .map(|limit| limit / unit_size)
                .all(|limit| shown.partial_cmp(&limit) == number.partial_cmp(&limit))
        };
        let finest_place = supported_place - MAX_EXTRA_DIGITS;
        let mut places = (finest_place..=supported_place).rev();
        let place = places.find(keeps_sides).unwrap_or(finest_place);
        let shown = rounded_at(number, place);
        if self.quantity == Quantity::Latency && shown == 1000.0 {
            return self.quantity.show(shown * unit_size);
        }
        format!("{}{unit_name}", digits_down_to(shown, place))
    }

    /// The text for an answer or a large figure, such as `roughly 4 GiB/s (±72%)`. A value that is
    /// known well enough has only its digits.
    pub fn headline(self) -> String {
        self.headline_beside(&[])
    }

    pub fn headline_beside(self, limits: &[f64]) -> String {
        let text = self.text_beside(limits);
        match self.uncertainty {
            Some(f64::INFINITY) => format!("roughly {text} (too few samples)"),
            _ if self.is_very_uncertain() => format!("roughly {text} ({})", self.interval_text()),
            _ => text,
        }
    }

    /// For example, `±1.2%`. It is empty if the value has no bounded interval.
    pub fn interval_text(self) -> String {
        match self.uncertainty.filter(|share| share.is_finite()).map(|share| 100.0 * share) {
            Some(MIN_MEANINGLESS_HALF_WIDTH_PCT..) => "very uncertain".to_owned(),
            Some(half_width_pct) => plus_minus_pct(half_width_pct),
            None => String::new(),
        }
    }

    /// The power of ten of the last digit to show. That is the place of the first digit of the
    /// interval's half-width, so rounding moves the value by at most half of that half-width.
    fn last_supported_place(self, number: f64) -> i32 {
        let first_place = place_of_first_digit(number);
        let usual_place = (first_place - 2).min(0);
        match self.uncertainty {
            Some(share) if share > 0.0 => {
                place_of_first_digit(number * share.min(1.0)).clamp(usual_place, first_place)
            }
            _ => usual_place,
        }
    }
}

/// The size of the unit that suits the value, and its name with a leading space.
fn unit_for(quantity: Quantity, value: f64) -> (f64, &'static str) {
    let (step, names): (f64, &[&str]) = match quantity {
        Quantity::Iops => return (1.0, ""),
        Quantity::Throughput => (1024.0, &[" B/s", " KiB/s", " MiB/s", " GiB/s", " TiB/s"]),
        Quantity::Latency => (1000.0, &[" ns", " µs", " ms", " s"]),
    };
    let power = (1..names.len()).take_while(|power| value >= step.powi(*power as i32)).count();
    (step.powi(power as i32), names[power])
}

fn place_of_first_digit(number: f64) -> i32 {
    number.log10().floor() as i32
}

fn rounded_at(number: f64, place: i32) -> f64 {
    // Whole powers of ten are exact, and their reciprocals are not.
    let scale = 10f64.powi(place.abs());
    if place < 0 { (number * scale).round() / scale } else { (number / scale).round() * scale }
}

/// With thousands separators, and without zeros at the end of the decimals.
fn digits_down_to(number: f64, place: i32) -> String {
    let decimals = (-place).max(0) as usize;
    let text = format!("{number:.decimals$}");
    let fraction = text.split_once('.').map_or("", |(_, digits)| digits.trim_end_matches('0'));
    let whole = grouped(number as u64);
    if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") }
}

#[cfg(test)]
mod tests {
    use iogauge_core::units::GIB;

    use super::*;

    fn latency(ns: f64, uncertainty: f64) -> Estimate {
        Estimate::new(Quantity::Latency, ns, Some(uncertainty))
    }

    #[test]
    fn the_last_digit_is_the_first_that_is_in_doubt() {
        let iops = |uncertainty| Estimate::new(Quantity::Iops, 48_213.4, uncertainty).text();
        assert_eq!(iops(None), "48,213");
        assert_eq!(iops(Some(0.0)), "48,213");
        assert_eq!(iops(Some(0.005)), "48,200");
        assert_eq!(iops(Some(0.03)), "48,000");
        assert_eq!(iops(Some(3.0)), "50,000");
        assert_eq!(latency(31_840_000.0, 0.0001).text(), "31.8 ms");
        assert_eq!(latency(31_840_000.0, 0.05).text(), "32 ms");
        assert_eq!(latency(970_000.0, 0.3).text(), "1 ms");
        assert_eq!(latency(0.0, 0.3).text(), "0 ns");
    }

    #[test]
    fn a_headline_says_when_its_figure_is_very_uncertain() {
        let speed = |share| Estimate::new(Quantity::Throughput, 4.39 * GIB as f64, Some(share));
        assert_eq!(speed(0.72).headline(), "roughly 4 GiB/s (±72%)");
        assert_eq!(speed(2.85).headline(), "roughly 4 GiB/s (very uncertain)");
        assert_eq!(speed(0.05).headline(), "4.4 GiB/s");
        assert_eq!(latency(12e6, f64::INFINITY).headline(), "roughly 10 ms (too few samples)");
    }

    #[test]
    fn rounding_never_moves_a_value_onto_or_across_a_limit() {
        assert_eq!(latency(10.04e6, 0.3).text_beside(&[10e6]), "10.04 ms");
        assert_eq!(latency(999_800.0, 0.3).text_beside(&[1e6]), "999.8 µs");
        for limit in [1000.0, 1250.0, 999.5] {
            for step in -400..=400 {
                let value = limit + f64::from(step) * 0.37;
                for uncertainty in [None, Some(0.004), Some(0.09), Some(0.8)] {
                    let text =
                        Estimate::new(Quantity::Iops, value, uncertainty).text_beside(&[limit]);
                    let shown: f64 = text.replace(',', "").parse().unwrap();
                    assert_eq!(shown.total_cmp(&limit), value.total_cmp(&limit), "{value}: {text}");
                }
            }
        }
    }
}
