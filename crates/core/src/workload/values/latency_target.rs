//! The value of `latency-target`.

use crate::Refusal;
use crate::schema::v1::LatencyTarget;
use crate::workload::slo::{Slo, SloMetric};

/// An upper limit on a percentile, written like an objective: `p99<5ms` or `max<=1s`.
pub fn latency_target(text: &str) -> Result<LatencyTarget, Refusal> {
    let limit = Slo::parse(text).ok().filter(|slo| {
        slo.is_upper_limit()
            && slo.stream_name().is_none()
            && slo.op_key().is_none()
            && !slo.needs_baseline()
            && slo.limit() > 0.0
    });
    match limit.map(|slo| (slo.metric(), slo.limit())) {
        Some((SloMetric::Percentile(pct), limit_ns)) => {
            Ok(LatencyTarget { pct, limit_ns: limit_ns as u64 })
        }
        _ => Err(Refusal::new(
            format!("the latency target `{}` is not a limit on a percentile", text.trim()),
            r#"write it like "p99<5ms" or "max<50ms", in double quotes"#,
        )),
    }
}
