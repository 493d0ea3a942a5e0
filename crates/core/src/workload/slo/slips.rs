//! Limits that are valid, but so far below what was probably meant that any storage would meet them.

use super::{Slo, SloMetric};
use crate::units::parse_number;

/// A bare throughput below this is probably a figure in MB/s, and not one in bytes a second.
const MIN_BARE_BYTES_PER_S: f64 = 100_000.0;

/// How a limit was read, and how to write what was probably meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LikelySlip {
    /// Such as `495 bytes a second`.
    pub reading: String,
    /// Such as `495MB/s`.
    pub probable_limit: String,
}

impl Slo {
    pub fn likely_slip(&self) -> Option<LikelySlip> {
        let text = self.limit_text().trim();
        let number = parse_number(text).ok()?;
        let names_its_unit = self.subject().to_lowercase().ends_with("bytes_per_s");
        let (reading, probable_limit) = match self.metric {
            SloMetric::Throughput
                if !names_its_unit && number > 0.0 && number < MIN_BARE_BYTES_PER_S =>
            {
                (format!("{text} bytes a second"), format!("{text}MB/s"))
            }
            // Nobody pads a rate to three decimals, so `88.200` has a thousands separator.
            SloMetric::Iops if matches!(text.as_bytes(), [b'1'..=b'9', .., b'.', _, _, b'0']) => {
                (format!("{number} IOPS"), text.replace('.', ""))
            }
            _ => return None,
        };
        Some(LikelySlip { reading, probable_limit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probable_limit(text: &str) -> Option<String> {
        Some(Slo::parse(text).unwrap().likely_slip()?.probable_limit)
    }

    #[test]
    fn a_forgotten_unit_and_a_point_between_thousands_are_slips() {
        assert_eq!(probable_limit("throughput>495").unwrap(), "495MB/s");
        assert_eq!(probable_limit("log.write.bandwidth>= 650").unwrap(), "650MB/s");
        assert_eq!(probable_limit("iops>88.200").unwrap(), "88200");
    }

    #[test]
    fn limits_that_can_be_meant_are_no_slips() {
        let throughputs = ["throughput>495B/s", "throughput>5000000", "throughput>0"];
        let others = ["bytes_per_s>495", "iops>88.2", "iops>0.500", "iops>88200", "p99<1.500ms"];
        for text in throughputs.into_iter().chain(others) {
            assert_eq!(probable_limit(text), None, "{text}");
        }
    }
}
