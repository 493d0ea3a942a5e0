//! The write penalty: how many reads a small write costs.

use iogauge_core::Refusal;
use iogauge_core::result::Unit;
use iogauge_core::units::{show_bytes, show_number};
use iogauge_core::workload::OpKind::Write;

use super::probe::{Load, Stop};
use super::{Xray, curve, details};

/// A declared RAID level.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Raid {
    name: &'static str,
    penalty: f64,
}

impl Raid {
    pub fn parse(text: &str) -> Result<Raid, Refusal> {
        let (name, penalty) =
            match text.to_lowercase().trim_start_matches("raid").trim_start_matches(['-', ' ']) {
                "0" | "none" | "stripe" => ("A stripe", 1.0),
                "1" | "10" | "1+0" | "mirror" => ("A mirror", 2.0),
                "5" | "50" => ("RAID 5", 4.0),
                "6" | "60" => ("RAID 6", 6.0),
                _ => {
                    return Err(Refusal::new(
                        format!("`{text}` is no RAID level"),
                        "use 0, 1, 10, 5, 50, 6 or 60",
                    ));
                }
            };
        Ok(Raid { name, penalty })
    }
}

impl Xray<'_> {
    /// Measured early, before any cliff. It is judged once the caps on writes are known.
    pub(super) fn small_writes(&mut self) -> Result<(), Stop> {
        let load = Load::new("small-writes", Write, self.small_bytes(), self.small.depth.max(3));
        self.small_write_iops = self.flat_out(load, self.small.iops / 2.0, 2.0)?.iops;
        Ok(())
    }

    pub(super) fn penalty(&mut self) -> Result<(), Stop> {
        let (reads, writes) = (self.small.iops, self.small_write_iops);
        if writes == 0.0 {
            return Ok(());
        }
        let (penalty, size) = (reads / writes, self.small_bytes());
        let lines =
            vec![("reads", vec![(size as f64, reads)]), ("writes", vec![(size as f64, writes)])];
        let evidence = curve(
            format!("Random reads and writes, apart, at depth {}", self.small.depth),
            (Unit::Bytes, Unit::Iops),
            lines,
        );
        let seen = format!(
            "Random {} reads reach {} IOPS and writes {}",
            show_bytes(size),
            show_number(reads),
            show_number(writes)
        );
        let shown = show_number((penalty * 10.0).round() / 10.0);
        let (meaning, warns) = match self.terms.raid {
            _ if self.is_capped[1] || (self.is_capped[0] && penalty < 1.5) => {
                self.absent(
                    "write-penalty",
                    format!("{seen}, but a cap sets that, which hides any penalty."),
                    evidence,
                );
                return Ok(());
            }
            None if penalty < 1.5 => {
                self.absent("write-penalty", format!("{seen}: a write costs about a read or less. --raid holds that against a RAID level."), evidence);
                return Ok(());
            }
            None => (
                format!(
                    "A write costs {shown} reads. A mirror shows 2, RAID 5 shows 4 and RAID 6 shows 6; flash may show as much by itself"
                ),
                false,
            ),
            Some(Raid { name, penalty: due }) => {
                let (cause, warns) = match penalty / due {
                    ..0.72 => (
                        ", so a cache absorbs the writes. The figure for writes holds only until it is full",
                        due > 1.0,
                    ),
                    1.4.. => (
                        ", so something else slows writes, such as a rebuild or the medium itself",
                        true,
                    ),
                    _ => (", which agrees", false),
                };
                (format!("{name} should show {due}; this shows {shown}{cause}"), warns)
            }
        };
        let finding = self.found(
            "write-penalty",
            (penalty, Unit::Ratio),
            format!("{seen}. {meaning}."),
            evidence,
        );
        (finding.warns, finding.details) =
            (warns, details([("read_iops", reads), ("write_iops", writes)]));
        Ok(())
    }
}
