//! The depth past which only latency grows.

use iogauge_core::result::Unit;
use iogauge_core::units::{show_bytes, show_ns, show_number};
use iogauge_core::workload::OpKind::Read;

use super::probe::{Load, Stop};
use super::{Xray, curve, details};

impl Xray<'_> {
    pub(super) fn depth_knee(&mut self) -> Result<(), Stop> {
        let (bytes, full_iops) = (
            self.small.block_bytes,
            Some(self.small.iops).filter(|iops| *iops > 0.0).ok_or(Stop::Idle)?,
        );
        let top = self.small.depth.max(8).next_power_of_two();
        let (mut points, mut best_iops) = (Vec::new(), full_iops);
        // From the top down, so that no credits gather.
        for depth in (0..=top.ilog2()).rev().map(|power| 1u32 << power) {
            let rate = self.flat_out(
                Load::new(&format!("depth-{depth}"), Read, bytes, depth),
                full_iops,
                0.4,
            )?;
            points.push((f64::from(depth), rate.iops));
            best_iops = if rate.iops > 1.25 * best_iops { rate.iops } else { best_iops };
            if rate.iops < 0.45 * best_iops {
                break;
            }
        }
        let knee = points
            .iter()
            .copied()
            .rfind(|point| point.1 >= 0.87 * best_iops)
            .filter(|point| point.0 < f64::from(top));
        let reads = format!("{} random reads", show_bytes(bytes));
        let evidence =
            curve(format!("{reads}, by depth"), (Unit::Depth, Unit::Iops), vec![("reads", points)]);
        let Some((depth, iops)) = knee else {
            let message = format!(
                "{reads} were still gaining at depth {top}. Look further with `iogauge sweep --vary depth=...`."
            );
            self.absent("depth-knee", message, evidence);
            return Ok(());
        };
        let [near_ns, far_ns] =
            [depth / iops, f64::from(top) / best_iops].map(|seconds| seconds * 1e9);
        let message = format!(
            "{reads} reach {} IOPS at depth {depth}, with a mean latency of {}. Past that, latency grows and the rate hardly does: {} at depth {top}.",
            show_number(iops),
            show_ns(near_ns),
            show_ns(far_ns)
        );
        self.found("depth-knee", (depth, Unit::Depth), message, evidence).details =
            details([("iops", iops), ("mean_ns", near_ns)]);
        Ok(())
    }
}
