//! Whether several targets draw on one limit.

use iogauge_core::result::Unit;
use iogauge_core::units::show_bytes;
use iogauge_core::workload::OpKind::Read;

use super::probe::{Load, Stop};
use super::{Xray, curve, details};

impl Xray<'_> {
    pub(super) fn shared_cap(&mut self) -> Result<(), Stop> {
        let count = self.terms.roles.len();
        if count < 2 {
            return Ok(());
        }
        let mut totals = Vec::new();
        for (level, unit) in
            [(self.small.clone(), Unit::Iops), (self.large.clone(), Unit::BytesPerS)]
        {
            let scale = if unit == Unit::Iops { 1.0 } else { level.block_bytes as f64 };
            let load = Load::new(
                "alone",
                Read,
                level.block_bytes.max(self.small_bytes()),
                level.depth.max(3),
            );
            let mut points = Vec::new();
            for at in 0..count {
                let alone = self
                    .flat_out(Load { targets: at..at + 1, ..load.clone() }, level.iops, 0.7)?
                    .iops
                    * scale;
                points.push((
                    (at + 1) as f64,
                    alone + points.last().map_or(0.0, |last: &(f64, f64)| last.1),
                ));
            }
            let together = self.flat_out(
                Load { name: "together".into(), targets: 0..count, ..load },
                level.iops,
                1.5,
            )?;
            let (sum, all) = (points[count - 1].1, together.iops * scale);
            let reads = format!("{} random reads", show_bytes(level.block_bytes));
            totals.push(format!("{} of {}", unit.show(all), unit.show(sum)));
            if all < 0.8 * sum && !together.is_cpu_bound {
                let lines = vec![
                    ("together", vec![points[0], (count as f64, all)]),
                    ("each alone, added up", points),
                ];
                let message = format!(
                    "The {count} targets together do {} of {reads}, and alone {} in all. They share a limit, such as a VM's, a link's or one disk's; more or faster disks behind it will not help.",
                    unit.show(all),
                    unit.show(sum)
                );
                let evidence =
                    curve(format!("{reads}, by the number of targets"), (Unit::Ratio, unit), lines);
                self.found("shared-cap", (all, unit), message, evidence).details =
                    details([("share_of_sum_pct", 100.0 * all / sum)]);
            }
        }
        self.absent(
            "shared-cap",
            format!("Together the targets did {} that they did alone.", totals.join(", and ")),
            None,
        );
        Ok(())
    }
}
