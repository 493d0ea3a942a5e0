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

pub fn percentile_text(latency_ns: f64, has_enough_samples: bool) -> String {
    let mark = if has_enough_samples { "" } else { FEW_SAMPLES_MARK };
    format!("{mark}{}", show_ns(latency_ns))
}

/// A change in percent, with its sign.
pub fn signed_pct(pct: f64) -> String {
    const MAX_PCT_WITH_DECIMAL: f64 = 99.95;
    const MAX_SHOWN_PCT: f64 = 1e6;
    if pct.abs() < MAX_PCT_WITH_DECIMAL {
        format!("{pct:+.1}%")
    } else if pct < MAX_SHOWN_PCT {
        format!("{pct:+.0}%")
    } else {
        "far more".to_owned()
    }
}

/// The half-width of a confidence interval, such as `±1.2%`. It is never shown as zero.
pub fn plus_minus_pct(half_width_pct: f64) -> String {
    const MAX_PCT_WITH_DECIMAL: f64 = 9.95;
    if half_width_pct < MAX_PCT_WITH_DECIMAL {
        format!("±{:.1}%", half_width_pct.max(0.1))
    } else {
        format!("±{half_width_pct:.0}%")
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
        format!("{} to {}", signed_pct(low_pct), signed_pct(high_pct))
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
