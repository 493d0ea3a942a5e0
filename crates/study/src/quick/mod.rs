//! `quick`: its tests of a disk, how any list of tests shares a budget, and what the figures mean.

mod class;
mod commands;
mod disk_tests;
mod doubts;
mod measurements;
mod needs;
mod time_sharing;
mod verdict;

use iogauge_core::judge::{Outcome, Study};
use iogauge_core::schema::v1::result::QuickAnswer;

pub use commands::needs_power_cut;
pub use disk_tests::{DiskTest, disk_tests};
use measurements::Measurements;
pub use measurements::{longest_operation_share, rate_uncertainty};
pub use needs::{DESKTOP_COUNT, IOPS_PER_DESKTOP_AT_SIGN_IN};
pub use time_sharing::{TimeSharing, is_judged_by_percentile};
pub use verdict::verdict_of_figure;

/// What the figures of a result mean. It is `None` unless `quick` completed a test of a disk.
pub fn answer(outcome: &Outcome) -> Option<QuickAnswer> {
    if outcome.study != Study::Quick {
        return None;
    }
    let measurements = Measurements::of(outcome)?;
    let behaviour = class::behaviour(&measurements);
    let uses =
        needs::USES.iter().map(|published| verdict::judge(published, &measurements, &behaviour));
    Some(QuickAnswer {
        behaves_like: behaviour.class,
        class_figures: behaviour.figures,
        memory_sign: behaviour.memory_sign,
        looks_like_host_memory: behaviour.looks_like_host_memory,
        uses: uses.collect(),
        not_shown: commands::not_shown(&measurements),
    })
}
