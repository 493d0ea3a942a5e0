//! How numbers, times and metrics are written in reports.

mod estimate;

use iogauge_core::schema::v1::comparison::MetricUnit;
use iogauge_core::schema::v1::result::Change;
use iogauge_core::units::{KIB, MIB, show_bytes, show_ns, show_number, show_throughput};
use iogauge_study::Metric;
use jiff::Timestamp;

pub use estimate::Estimate;

/// Marks a percentile that has too few samples above it to be reliable.
pub const FEW_SAMPLES_MARK: &str = "~";

/// A larger change comes from a figure that was next to zero.
const MAX_SHOWN_CHANGE_PCT: f64 = 1e8;
/// An interval that reaches this far to each side holds zero, so its width tells a reader nothing.
const MIN_MEANINGLESS_HALF_WIDTH_PCT: f64 = 99.5;
const TOO_WIDE: &str = "too wide";

pub fn percentile_text(latency_ns: f64, has_enough_samples: bool) -> String {
    let mark = if has_enough_samples { "" } else { FEW_SAMPLES_MARK };
    format!("{mark}{}", show_ns(latency_ns))
}

/// A change in percent, with its sign. A rise to ten times or more is a factor, such as `58×`.
pub fn signed_pct(pct: f64) -> String {
    const MIN_PCT_WITH_SIGN: f64 = 0.05;
    const MAX_PCT_WITH_DECIMAL: f64 = 99.95;
    const MIN_PCT_AS_FACTOR: f64 = 900.0;
    if pct.abs() < MIN_PCT_WITH_SIGN {
        "0.0%".to_owned()
    } else if pct.abs() < MAX_PCT_WITH_DECIMAL {
        format!("{pct:+.1}%")
    } else if pct < MIN_PCT_AS_FACTOR {
        format!("{pct:+.0}%")
    } else if pct < MAX_SHOWN_CHANGE_PCT {
        format!("{}×", Estimate::rough_text(Quantity::Iops, 1.0 + pct / 100.0))
    } else {
        "far more".to_owned()
    }
}

/// The half-width of a confidence interval, such as `±1.2%`. It is never shown as zero.
pub fn plus_minus_pct(half_width_pct: f64) -> String {
    const MAX_PCT_WITH_DECIMAL: f64 = 9.95;
    if half_width_pct < MAX_PCT_WITH_DECIMAL {
        format!("±{:.1}%", half_width_pct.max(0.1))
    } else if half_width_pct < MIN_MEANINGLESS_HALF_WIDTH_PCT {
        format!("±{half_width_pct:.0}%")
    } else {
        TOO_WIDE.to_owned()
    }
}

/// The confidence interval of a rate as `±1.2%`, or an empty text if it has none.
pub fn rate_interval_text(rate: Option<f64>, interval: Option<(f64, f64)>) -> String {
    match (rate, interval) {
        (Some(rate), Some((_, high))) => plus_minus_pct(100.0 * (high / rate - 1.0)),
        _ => String::new(),
    }
}

/// The confidence interval of a change as `-3.0% to +1.5%`, or an empty text if it has none.
pub fn change_interval_text(change: &Change) -> String {
    optional_text(change.interval_pct, |(low_pct, high_pct)| {
        if high_pct < MAX_SHOWN_CHANGE_PCT {
            format!("{} to {}", signed_pct(low_pct), signed_pct(high_pct))
        } else {
            TOO_WIDE.to_owned()
        }
    })
}

/// The text of a value, or an empty text if there is no value.
pub fn optional_text<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

/// Formats an RFC 3339 time in UTC. A text that is not such a time is returned unchanged.
pub fn utc_time_as(rfc_3339: &str, strftime_format: &str) -> String {
    match rfc_3339.parse::<Timestamp>() {
        Ok(time) => time.strftime(strftime_format).to_string(),
        Err(_) => rfc_3339.to_owned(),
    }
}

/// The date and the time in UTC, to the second.
pub fn utc_time(rfc_3339: &str) -> String {
    utc_time_as(rfc_3339, "%Y-%m-%d %H:%M:%S")
}

/// Cuts a text off after `max_chars` characters, and marks the cut with an ellipsis.
pub fn shortened(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Keeps only the end of each long word, which for a path is the part that tells most.
pub fn with_short_words(text: &str) -> String {
    const MAX_WORD_CHARS: usize = 24;
    let words = text.split(' ').map(|word| match word.char_indices().nth_back(MAX_WORD_CHARS) {
        Some((start, _)) if start > 0 => format!("…{}", &word[start..]),
        _ => word.to_owned(),
    });
    Vec::from_iter(words).join(" ")
}

/// A metric's name in a sentence. A name that this version does not know is returned unchanged.
pub fn metric_in_words(metric_name: &str) -> &str {
    match metric_name.parse() {
        Ok(Metric::Iops) => "IOPS",
        Ok(Metric::Throughput) => "throughput",
        Ok(Metric::Mean) => "mean latency",
        Ok(Metric::P50) => "median latency",
        Ok(Metric::P99) => "p99 latency",
        Ok(Metric::P99_9) => "p99.9 latency",
        Ok(Metric::Cpu) => "CPU time per operation",
        Ok(Metric::Nopm) => "NOPM",
        Err(_) => metric_name,
    }
}

/// A capacity, or the value of a counter, in the unit that suits its size.
pub fn value_with_unit(value: f64, unit: MetricUnit) -> String {
    const SECTOR_BYTES: f64 = 512.0;
    let size = |unit_bytes: f64| show_bytes((value * unit_bytes).round() as u64);
    match unit {
        MetricUnit::Users if value == 1.0 => "1 user".to_owned(),
        MetricUnit::Users => format!("{} users", show_number(value)),
        MetricUnit::Iops => format!("{} IOPS", show_number(value)),
        MetricUnit::Percent => format!("{}%", show_number(value)),
        MetricUnit::PerSecond => format!("{}/s", show_number(value)),
        MetricUnit::Seconds => show_ns(value * 1e9),
        MetricUnit::Milliseconds => show_ns(value * 1e6),
        MetricUnit::Microseconds => show_ns(value * 1e3),
        MetricUnit::Bytes => size(1.0),
        MetricUnit::Sectors => size(SECTOR_BYTES),
        MetricUnit::Kibibytes => size(KIB as f64),
        MetricUnit::Mebibytes => size(MIB as f64),
        MetricUnit::BytesPerSecond => show_throughput(value),
        MetricUnit::SectorsPerSecond => show_throughput(value * SECTOR_BYTES),
        MetricUnit::KibibytesPerSecond => show_throughput(value * KIB as f64),
        MetricUnit::MebibytesPerSecond => show_throughput(value * MIB as f64),
    }
}

/// What a metric measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    /// Operations per second, or any other plain number.
    Iops,
    /// Bytes per second.
    Throughput,
    /// Nanoseconds.
    Latency,
}

impl Quantity {
    pub fn of_metric(metric_name: &str) -> Quantity {
        match metric_name.parse() {
            Ok(Metric::Iops | Metric::Nopm) => Quantity::Iops,
            Ok(Metric::Throughput) => Quantity::Throughput,
            _ => Quantity::Latency,
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Quantity::Iops => show_number(value),
            Quantity::Throughput => show_throughput(value),
            Quantity::Latency => show_ns(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_a_share_or_a_factor_and_zero_has_no_sign() {
        let shown = [-0.01, -31.24, 592.0, 5658.0, 363_458.0, f64::INFINITY].map(signed_pct);
        assert_eq!(shown, ["0.0%", "-31.2%", "+592%", "58×", "3,600×", "far more"]);
    }
}
