//! What single operations of a stream can have: a priority of their own, atomicity, or a trim before
//! them.

use super::stream::Stream;
use crate::schema::v1::{MixEntry, OpKind, PriorityShare};

impl Stream {
    /// Whether the share applies to an entry of the mix.
    pub fn uses_share(&self, share: &PriorityShare) -> bool {
        self.mix.iter().any(|entry| share.matches(entry.op, entry.bytes))
            || (self.reads_writes_back()
                && self.write_entries().any(|entry| share.matches(OpKind::Read, entry.bytes)))
    }

    /// Whether any operation has another priority than its stream.
    pub fn has_priority_shares(&self) -> bool {
        self.priority_shares.iter().any(|share| self.uses_share(share))
    }

    /// Whether `verify-every` is set and has an effect.
    pub fn reads_writes_back(&self) -> bool {
        self.verify_every.is_some() && self.content.verify && self.writes()
    }

    pub fn write_entries(&self) -> impl Iterator<Item = &MixEntry> {
        self.mix.iter().filter(|entry| entry.op == OpKind::Write)
    }

    /// Whether `trim-before-write` is set and has an effect.
    pub fn trims_each_write(&self) -> bool {
        self.trim_before_write && self.write_entries().next().is_some()
    }

    /// Whether the mix has a trim like each of its writes, and no other trims.
    pub fn has_a_trim_for_each_write(&self) -> bool {
        let trims = self.mix.iter().filter(|entry| entry.op == OpKind::Trim);
        trims.map(|trim| MixEntry { op: OpKind::Write, ..*trim }).eq(self.write_entries().copied())
    }

    /// Whether `atomic` is set and has an effect.
    pub fn has_atomic_writes(&self) -> bool {
        self.io.atomic && self.write_entries().next().is_some()
    }

    /// Whether each write has a size that is a power of two, and starts at a multiple of that size
    /// within the working set. Linux demands both of an atomic write.
    pub fn are_writes_naturally_aligned(&self) -> bool {
        let is_always_aligned = |entry: &MixEntry| {
            let is_drawn_by_itself = entry.random_pct >= 100.0
                && !self.visits_each_block_once()
                && self.hot_spots.reuse.is_empty()
                && !self.offsets.has_worker_offset();
            let step_bytes =
                if is_drawn_by_itself { self.alignment_of(entry) } else { self.grain_bytes() };
            step_bytes.is_multiple_of(entry.bytes)
        };
        self.write_entries().all(|entry| entry.bytes.is_power_of_two() && is_always_aligned(entry))
    }
}
