//! The keys that place a stream's blocks in other ways than the usual one.

use super::stream::{Stream, gcd};
use crate::schema::v1::{Alignment, MixEntry, OpKind};

pub const DEFAULT_SSD_AGING_STEPS: u32 = 100;
pub const MAX_SSD_AGING_STEPS: u32 = 100_000;

/// Where a stream's operations go. By default, a random operation may go to any block, and a
/// sequential one starts where the last one ended.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Offsets {
    /// The first of these that matches an entry of the mix gives the alignment of that entry.
    pub alignments: Vec<Alignment>,
    /// Random operations visit every block once before they visit any block again.
    pub each_block_once: bool,
    /// From the start of one sequential operation to the start of the next.
    pub stride_bytes: Option<i64>,
    /// Sequential operations go on for this long, and the stride is from one such run to the next.
    pub stride_after_bytes: Option<u64>,
    /// Each worker starts this much further into the working set than the one before it.
    pub worker_offset_bytes: Option<u64>,
    /// Each worker keeps to this much from its start. `None` is the whole working set.
    pub worker_size_bytes: Option<u64>,
    /// The numbers of the blocks that random operations go to, in turn.
    pub block_order: Vec<u64>,
    /// Each round of `block_order` starts as many blocks further on as the list is long.
    pub block_order_advances: bool,
    /// The writes age an SSD that has this much spare capacity, as a percentage of its size.
    pub ssd_aging_pct: Option<f64>,
    /// `None` is [`DEFAULT_SSD_AGING_STEPS`].
    pub ssd_aging_steps: Option<u32>,
}

impl Offsets {
    pub fn has_worker_offset(&self) -> bool {
        self.worker_offset_bytes.is_some()
    }

    /// The distances that the offset of an operation can be made of, each with its key.
    pub fn distances(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let distances = [
            ("stride", self.stride_bytes.map(i64::unsigned_abs)),
            ("stride-after", self.stride_after_bytes),
            ("worker-offset", self.worker_offset_bytes),
        ];
        distances.into_iter().filter_map(|(key, bytes)| Some((key, bytes?)))
    }
}

impl Stream {
    /// The random offsets of this entry of the mix are multiples of the result.
    pub fn alignment_of(&self, entry: &MixEntry) -> u64 {
        match self.offsets.alignments.iter().find(|alignment| alignment.matches(entry)) {
            Some(alignment) => alignment.align_bytes.unwrap_or(entry.bytes),
            None => self.align_bytes().unwrap_or_else(|| self.common_divisor_of_sizes()),
        }
    }

    /// The largest size that divides every block size.
    pub(super) fn common_divisor_of_sizes(&self) -> u64 {
        self.block_sizes().reduce(gcd).unwrap_or(1)
    }

    /// Whether any operation continues from the one before it.
    pub fn has_sequential_ops(&self) -> bool {
        self.mix.iter().any(|entry| entry.random_pct < 100.0)
    }

    /// Whether `each-block-once` can be used. The blocks must be evenly likely, and must tile the
    /// working set.
    pub fn can_visit_each_block_once(&self) -> bool {
        let block_bytes = self.common_divisor_of_sizes();
        self.blocks().is_some()
            && self.seeks()
            && self.hot_spots.skew.is_none()
            && self.hot_spots.reuse.is_empty()
            && self.offsets.block_order.is_empty()
            && self.mix.iter().all(|entry| self.alignment_of(entry) == block_bytes)
    }

    /// Whether `ssd-aging` can be used. One worker must decide the order of all writes.
    pub fn can_age_ssd(&self) -> bool {
        let is_random_write =
            |entry: &MixEntry| entry.op == OpKind::Write && entry.random_pct >= 100.0;
        self.can_visit_each_block_once()
            && self.mix.iter().all(is_random_write)
            && self.only_block_bytes().is_some()
            && self.workers == 1
            && !self.offsets.each_block_once
    }

    /// How many blocks one pass over this many transfers. `ssd-aging` writes some of them again.
    pub fn blocks_in_pass(&self, block_count: u64) -> u64 {
        let spare_share = self.offsets.ssd_aging_pct.unwrap_or(0.0) / 100.0;
        block_count.saturating_add((block_count as f64 * spare_share) as u64)
    }

    /// Whether `each-block-once` is set and has an effect.
    pub fn visits_each_block_once(&self) -> bool {
        self.offsets.each_block_once && self.can_visit_each_block_once()
    }
}
