//! Service-level objectives, which are written as `[STREAM.][KIND.]METRIC<VALUE` or with `>`.

mod relative;
mod slips;

use std::fmt;

use relative::RelativeLimit;
use serde::{Deserialize, Serialize};
pub use slips::LikelySlip;

use crate::schema::v1::evidence::{OpKey, Step, Transaction};
use crate::units::{
    is_bit_rate, parse_number, parse_seconds, parse_throughput_limit, show_bit_rate, show_ns,
    show_number, show_throughput, throughput_note,
};
use crate::{Location, Refusal};

/// The figure that an objective sets a limit on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SloMetric {
    Iops,
    Throughput,
    MeanLatency,
    /// A percentile of the latency, above 0 and up to 100.
    Percentile(f64),
}

impl SloMetric {
    pub(crate) const MAX_LATENCY: SloMetric = SloMetric::Percentile(100.0);

    fn from_name(name: &str) -> Option<SloMetric> {
        match name.to_lowercase().as_str() {
            "iops" => Some(SloMetric::Iops),
            "throughput" | "bandwidth" | "bytes_per_s" => Some(SloMetric::Throughput),
            "mean" => Some(SloMetric::MeanLatency),
            "max" => Some(SloMetric::MAX_LATENCY),
            other => {
                let pct: f64 = other.strip_prefix('p')?.replace('_', ".").parse().ok()?;
                (pct > 0.0 && pct <= 100.0).then_some(SloMetric::Percentile(pct))
            }
        }
    }

    fn parse_limit(self, text: &str) -> Result<f64, Refusal> {
        match self {
            SloMetric::Iops => parse_number(text),
            SloMetric::Throughput => parse_throughput_limit(text),
            SloMetric::MeanLatency | SloMetric::Percentile(_) => parse_latency_ns(text),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Limit {
    /// The unit is nanoseconds, operations a second or bytes a second.
    Fixed(f64),
    /// The baseline is `None` until it has been measured.
    Relative { rule: RelativeLimit, baseline_ns: Option<f64> },
}

impl Limit {
    fn parse(text: &str, metric: SloMetric, is_upper_limit: bool) -> Result<Limit, Refusal> {
        let Some(rule) = RelativeLimit::parse(text)? else {
            return metric.parse_limit(text).map(Limit::Fixed);
        };
        if !is_upper_limit || matches!(metric, SloMetric::Iops | SloMetric::Throughput) {
            return Err(Refusal::new(
                "only an upper limit on a latency can be relative to the baseline",
                r#"write it like "p90<baseline+1s", or give a fixed limit"#,
            ));
        }
        Ok(Limit::Relative { rule, baseline_ns: None })
    }

    /// A run without a baseline is the one that measures it, and nothing is too slow for that.
    fn value(self) -> f64 {
        match self {
            Limit::Fixed(value) => value,
            Limit::Relative { rule, baseline_ns } => {
                baseline_ns.map_or(f64::INFINITY, |baseline_ns| rule.limit_ns(baseline_ns))
            }
        }
    }
}

/// A limit on one figure of a run. In JSON it is the text that the user wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Slo {
    text: String,
    stream_name: Option<String>,
    op_key: Option<OpKey>,
    metric: SloMetric,
    /// Whether the figure must be below the limit, and not above it.
    is_upper_limit: bool,
    /// Whether a figure that equals the limit meets the objective.
    is_inclusive: bool,
    limit: Limit,
    origin: Option<Location>,
}

impl Slo {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let text = text.trim();
        let Some(operator_index) = text.rfind(['<', '>']) else {
            return Err(Refusal::new(
                format!("the objective `{text}` has no < or >"),
                r#"write it like "p99<5ms", in double quotes so that no shell interprets the <"#,
            ));
        };
        let (subject, comparison) = text.split_at(operator_index);
        let (operator, limit_text) = comparison.split_at(1);
        let (scope, metric) = split_off_metric(subject.trim())?;

        // The last part of the scope is a kind of operation if it names one. The rest is the stream.
        let (before_last_part, last_part) = scope.rsplit_once('.').unwrap_or(("", scope));
        let op_key = OpKey::from_known_name(last_part);
        let stream_name = if op_key.is_some() { before_last_part } else { scope };
        let is_upper_limit = operator == "<";
        let limit =
            Limit::parse(limit_text.trim_start_matches('=').trim(), metric, is_upper_limit)?;
        Ok(Slo {
            text: text.to_owned(),
            stream_name: (!stream_name.is_empty()).then(|| stream_name.to_owned()),
            op_key,
            metric,
            is_upper_limit,
            is_inclusive: limit_text.starts_with('='),
            limit,
            origin: None,
        })
    }

    /// The left side as it was written, such as `log.p99`.
    pub fn subject(&self) -> &str {
        let left_side = self.text.rsplit_once(['<', '>']).map_or("", |(left_side, _)| left_side);
        left_side.trim()
    }

    /// The stream that the objective is limited to, if it names one.
    pub fn stream_name(&self) -> Option<&str> {
        self.stream_name.as_deref()
    }

    /// The kind of operation that the objective is limited to, if it names one.
    pub fn op_key(&self) -> Option<&OpKey> {
        self.op_key.as_ref()
    }

    pub fn metric(&self) -> SloMetric {
        self.metric
    }

    pub fn is_upper_limit(&self) -> bool {
        self.is_upper_limit
    }

    /// In a test of a command, the step that the objective is limited to. A step may have the
    /// same name as a kind of I/O.
    pub(crate) fn step(&self) -> Result<Option<Step>, Refusal> {
        let (scope, _) = split_off_metric(self.subject())?;
        if scope.is_empty() || scope == Transaction::EXECUTION.name() {
            return Ok(None);
        }
        Step::parse(scope).map(Some)
    }

    /// Whether the limit is relative to a baseline that has not been measured yet.
    pub fn needs_baseline(&self) -> bool {
        matches!(self.limit, Limit::Relative { baseline_ns: None, .. })
    }

    /// The measured baseline of a relative limit.
    pub fn baseline_ns(&self) -> Option<f64> {
        match self.limit {
            Limit::Relative { baseline_ns, .. } => baseline_ns,
            Limit::Fixed(_) => None,
        }
    }

    /// This has no effect on a fixed limit.
    pub(crate) fn set_baseline_ns(&mut self, measured_ns: f64) {
        if let Limit::Relative { baseline_ns, .. } = &mut self.limit {
            *baseline_ns = Some(measured_ns);
        }
    }

    /// The limit in nanoseconds, operations a second or bytes a second. It is infinite while its
    /// baseline has not been measured.
    pub fn limit(&self) -> f64 {
        self.limit.value()
    }

    /// The limit if the baseline were this. A fixed limit does not depend on it.
    pub fn limit_with_baseline(&self, baseline_ns: f64) -> f64 {
        match self.limit {
            Limit::Fixed(value) => value,
            Limit::Relative { rule, .. } => rule.limit_ns(baseline_ns),
        }
    }

    /// The limit, if it is a limit on a latency.
    pub fn limit_ns(&self) -> Option<f64> {
        match self.metric {
            SloMetric::MeanLatency | SloMetric::Percentile(_) => Some(self.limit()),
            SloMetric::Iops | SloMetric::Throughput => None,
        }
    }

    /// The limit as it was written.
    fn limit_text(&self) -> &str {
        self.text.rsplit(['<', '>', '=']).next().unwrap_or_default()
    }

    /// A note on how the limit was read, if its unit could mean either bits or bytes.
    pub fn unit_note(&self) -> Option<String> {
        if self.metric == SloMetric::Throughput { throughput_note(self.limit_text()) } else { None }
    }

    /// Whether the figure needs more than the number of operations and the sum of their times.
    pub(crate) fn needs_samples(&self) -> bool {
        matches!(self.metric, SloMetric::Percentile(_) | SloMetric::Throughput)
    }

    /// Records where the objective was set, so that a refusal can point there.
    pub(crate) fn with_origin(self, origin: Location) -> Self {
        Slo { origin: Some(origin), ..self }
    }

    pub(crate) fn origin(&self) -> Option<Location> {
        self.origin.clone()
    }

    pub fn is_met_by(&self, value: f64) -> bool {
        if value == self.limit() {
            return self.is_inclusive;
        }
        (value < self.limit()) == self.is_upper_limit
    }

    /// A measured value with its unit, for people to read.
    pub fn show(&self, value: f64) -> String {
        match self.metric {
            SloMetric::Iops => format!("{} IOPS", show_number(value)),
            SloMetric::Throughput => self.show_throughput_in_limit_unit(value),
            SloMetric::MeanLatency | SloMetric::Percentile(_) => show_ns(value),
        }
    }

    /// Data sheets count in bits or in powers of 1000. A limit in such a unit gets its measured
    /// value in the same unit, so that the two can be compared.
    fn show_throughput_in_limit_unit(&self, bytes_per_s: f64) -> String {
        if is_bit_rate(self.limit_text()) {
            return show_bit_rate(bytes_per_s);
        }
        let limit_text = self.limit_text().to_lowercase();
        let size_text = limit_text.trim_end_matches("/s");
        if size_text.ends_with("gb") {
            format!("{} GB/s", show_number(bytes_per_s / 1e9))
        } else if size_text.ends_with("mb") {
            format!("{} MB/s", show_number(bytes_per_s / 1e6))
        } else {
            show_throughput(bytes_per_s)
        }
    }
}

/// Splits a subject such as `log.write.p99.9` into what comes before the metric, and the metric.
fn split_off_metric(subject: &str) -> Result<(&str, SloMetric), Refusal> {
    // A percentile may hold a dot, so the metric is either the last part or the last two parts.
    let part_starts = subject.rmatch_indices('.').map(|(dot_index, _)| dot_index + 1).chain([0]);
    for start in part_starts.take(2) {
        if let Some(metric) = SloMetric::from_name(&subject[start..]) {
            return Ok((&subject[..start.saturating_sub(1)], metric));
        }
    }
    Err(Refusal::new(
        format!("`{subject}` does not end in a metric"),
        "use mean, max, a percentile such as p99 or p99.9, iops or throughput",
    ))
}

/// Reads a time that must have a unit.
pub fn parse_latency_ns(text: &str) -> Result<f64, Refusal> {
    // A number without a unit would be read as seconds, which nobody means for a latency.
    if parse_number(text).is_ok() {
        return Err(Refusal::new(
            format!("the latency `{text}` has no unit"),
            format!("write {text}ms or {text}us"),
        ));
    }
    Ok((parse_seconds(text)? * 1e9).round())
}

impl PartialEq for Slo {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Slo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for Slo {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        Slo::parse(&text)
    }
}

impl From<Slo> for String {
    fn from(slo: Slo) -> String {
        slo.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Slo {
        Slo::parse(text).unwrap()
    }

    #[test]
    fn the_stream_and_the_kind_of_operation_are_optional() {
        for (text, stream_name, op_name, metric, limit) in [
            ("p99<5ms", None, None, SloMetric::Percentile(99.0), 5e6),
            ("flush.p99.9 < 1s", None, Some("flush"), SloMetric::Percentile(99.9), 1e9),
            ("log.write.mean<10ms", Some("log"), Some("write"), SloMetric::MeanLatency, 1e7),
            ("new-order.max<1s", None, Some("new-order"), SloMetric::MAX_LATENCY, 1e9),
            ("a.b.iops>1000", Some("a.b"), None, SloMetric::Iops, 1000.0),
        ] {
            let slo = parse(text);
            assert_eq!(slo.stream_name(), stream_name, "{text}");
            assert_eq!(slo.op_key().map(OpKey::name), op_name, "{text}");
            assert_eq!(slo.metric, metric, "{text}");
            assert_eq!(slo.limit(), limit, "{text}");
        }
        assert_eq!(parse("flush.p99.9 <= 1s").subject(), "flush.p99.9");
    }

    #[test]
    fn a_throughput_limit_may_count_bytes_or_bits() {
        assert_eq!(parse("throughput>1MB/s").limit(), 1e6);
        assert_eq!(parse("throughput>1Mb/s").limit(), 125e3);
        assert_eq!(parse("bytes_per_s>1000").limit(), 1000.0);
    }

    #[test]
    fn a_value_at_the_limit_meets_only_an_inclusive_objective() {
        assert!(parse("iops>10").is_met_by(11.0));
        assert!(!parse("iops>10").is_met_by(10.0));
        assert!(parse("iops>=10").is_met_by(10.0));
        assert!(parse("max<1us").is_met_by(999.0));
        assert!(!parse("max<1us").is_met_by(1001.0));
    }

    #[test]
    fn a_relative_limit_follows_its_baseline_and_is_only_for_latencies() {
        let mut slo = parse("logon.p90<baseline+1s");
        assert!(slo.needs_baseline());
        slo.set_baseline_ns(2e8);
        assert!(slo.is_met_by(1.19e9) && !slo.is_met_by(1.21e9));
        assert!(Slo::parse("iops<2xbaseline").is_err());
        assert!(Slo::parse("p99>2xbaseline").is_err());
    }

    #[test]
    fn unclear_objectives_are_refused() {
        for text in ["p99", "p99<5", "p999<5ms", "speed>1", "iops>fast", "<5ms", "p99<"] {
            assert!(Slo::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_throughput_is_shown_in_the_same_kind_of_unit_as_its_limit() {
        assert_eq!(parse("throughput>6.1GB/s").show(4.82e9), "4.82 GB/s");
        assert_eq!(parse("throughput>=25Gb/s").show(4.82e9), "38.6 Gbit/s");
        assert_eq!(parse("throughput>6GiB/s").show(4.82e9), "4.49 GiB/s");
    }
}
