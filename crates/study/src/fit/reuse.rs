//! The hit rate that a cache would have had, from a sample of the pages that are touched.

use std::collections::{BTreeMap, HashMap};

use iogauge_core::observe::Io;

use super::locality::hash;

const PAGE_BYTES: u64 = 4096;
const MOST_TOUCHES: usize = 1 << 20;

#[derive(Debug, Clone, Default)]
pub struct Reuse {
    /// Every touch of one page in `2^halvings`.
    touches: Vec<u64>,
    halvings: u32,
}

impl Reuse {
    pub fn take(&mut self, io: &Io) {
        let Some(offset) = io.offset else { return };
        let pages =
            offset / PAGE_BYTES..offset.saturating_add(io.bytes.min(1 << 28)).div_ceil(PAGE_BYTES);
        self.touches.extend(
            pages
                .map(|page| hash(io.space, page + 1))
                .filter(|key| key.leading_zeros() >= self.halvings),
        );
        while self.touches.len() > MOST_TOUCHES && self.halvings < 64 {
            self.halvings += 1;
            self.touches.retain(|key| key.leading_zeros() >= self.halvings);
        }
    }

    /// For a cache that starts empty, and drops what was used longest ago.
    pub fn hit_pct(&self, cache_bytes: u64) -> Option<f64> {
        let room = (cache_bytes / PAGE_BYTES)
            .checked_shr(self.halvings)
            .filter(|pages| *pages > 0 && !self.touches.is_empty())? as usize;
        let (mut by_page, mut by_use, mut hits) = (HashMap::new(), BTreeMap::new(), 0u32);
        for (at, &page) in self.touches.iter().enumerate() {
            hits += u32::from(
                by_page.insert(page, at).and_then(|before| by_use.remove(&before)).is_some(),
            );
            by_use.insert(at, page);
            if by_use.len() > room {
                by_use.pop_first();
            }
        }
        Some(100.0 * f64::from(hits) / self.touches.len() as f64)
    }
}
