//! The chart of `verify`: what became of the writes of the run.

use iogauge_core::schema::v1::result::Recovery;
use iogauge_core::units::grouped;

use super::bars::{Bar, BarChart};
use super::plotly::Chart;
use crate::formatting::Quantity;

/// Returns `None` if the record holds no durable write, or does not hold all of the lost ones.
pub fn fate_of_writes(recovery: &Recovery) -> Option<Chart> {
    if recovery.demanded_writes == 0 || recovery.undated_writes > 0 {
        return None;
    }
    let lacking = if recovery.is_copy { "Durable, not in the copy" } else { "Durable, and lost" };
    let counts = [
        ("Durable, and not lost", recovery.demanded_writes.checked_sub(recovery.lost_writes)?),
        (lacking, recovery.lost_writes),
        ("Not yet durable", recovery.run_writes.saturating_sub(recovery.demanded_writes)),
    ];
    let bars = counts.map(|(name, count)| Bar {
        name: name.to_owned(),
        value: Some(count as f64),
        interval: None,
        hover_text: name.to_owned(),
        is_highlighted: name == lacking,
    });
    let bar_chart = BarChart {
        title: "What became of the run's writes",
        caption: "A write is durable once the storage has said that it is safe. Others may be lost.",
        axis_title: "Writes",
        quantity: Quantity::Iops,
        bars: bars.into(),
    };
    Some(bar_chart.into_chart_with(counts.map(|(_, count)| grouped(count)).into()))
}
