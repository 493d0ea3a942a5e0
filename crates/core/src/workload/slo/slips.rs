//! Limits that are valid, but so far below what was meant that any storage would meet them.
//!
//! Only what a user writes is checked, so that a saved result with such a limit still opens.

use super::{Slo, SloMetric};
use crate::Refusal;
use crate::units::parse_number;

/// A bare throughput below this is a figure in MB/s, and not one in bytes a second.
const MIN_BARE_BYTES_PER_S: f64 = 100_000.0;

impl Slo {
    pub(crate) fn refuse_likely_slip(&self) -> Result<(), Refusal> {
        let text = self.limit_text().trim();
        let Ok(number) = parse_number(text) else { return Ok(()) };
        let names_its_unit = self.subject().to_lowercase().ends_with("bytes_per_s");
        match self.metric {
            SloMetric::Throughput
                if !names_its_unit && number > 0.0 && number < MIN_BARE_BYTES_PER_S =>
            {
                Err(Refusal::new(
                    format!("the throughput `{text}` has no unit"),
                    format!("write {text}MB/s or {text}MiB/s, or {text}B/s for bytes a second"),
                ))
            }
            // Nobody pads a rate to three decimals, so `88.200` has a thousands separator.
            SloMetric::Iops if matches!(text.as_bytes(), [b'1'..=b'9', .., b'.', _, _, b'0']) => {
                Err(Refusal::new(
                    format!(
                        "the point in `{text}` could be a decimal mark or a thousands separator"
                    ),
                    format!("write {} or {number}", text.replace('.', "")),
                ))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal_of(text: &str) -> Option<Refusal> {
        Slo::parse(text).unwrap().refuse_likely_slip().err()
    }

    #[test]
    fn a_forgotten_unit_and_a_point_between_thousands_are_refused() {
        assert!(refusal_of("throughput>495").unwrap().fix.contains("495MB/s"));
        assert!(refusal_of("log.write.bandwidth>= 650").unwrap().fix.contains("650MB/s"));
        assert_eq!(refusal_of("iops>88.200").unwrap().fix, "write 88200 or 88.2");
    }

    #[test]
    fn limits_that_can_be_meant_are_accepted() {
        let throughputs = ["throughput>495B/s", "throughput>5000000", "throughput>0"];
        let others = ["bytes_per_s>495", "iops>88.2", "iops>0.500", "iops>88200", "p99<1.500ms"];
        for text in throughputs.into_iter().chain(others) {
            assert!(refusal_of(text).is_none(), "{text}");
        }
    }
}
