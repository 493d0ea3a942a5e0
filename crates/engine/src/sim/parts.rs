//! The state of a simulated disk's caches and throttles.

use std::collections::{BTreeMap, HashSet};

use super::Throttle;
use crate::payload::CHUNK_BYTES;

#[derive(Debug, Default)]
pub struct Pages {
    /// Pages by their last use, and the other way round.
    by_use: BTreeMap<u64, u64>,
    by_page: BTreeMap<u64, u64>,
}

impl Pages {
    /// Returns whether the whole range was held. It is afterwards.
    pub fn look_up(&mut self, offset: u64, bytes: u32, entries: usize) -> bool {
        let pages = offset / 4096..(offset + u64::from(bytes)).div_ceil(4096);
        pages.filter(|page| !self.touch(*page, entries)).count() == 0
    }

    fn touch(&mut self, page: u64, entries: usize) -> bool {
        let used = self.by_use.last_key_value().map_or(0, |(used, _)| used + 1);
        self.by_use.insert(used, page);
        let before = self.by_page.insert(page, used).and_then(|before| self.by_use.remove(&before));
        if let Some((_, oldest)) =
            (self.by_use.len() > entries).then(|| self.by_use.pop_first()).flatten()
        {
            self.by_page.remove(&oldest);
        }
        before.is_some()
    }
}

#[derive(Debug)]
pub struct Bucket {
    throttle: Throttle,
    /// When it would be full again.
    full_ns: f64,
}

impl Bucket {
    pub fn new(throttle: Throttle) -> Self {
        Bucket { throttle, full_ns: 0.0 }
    }

    /// From when it is out of debt.
    pub fn opens_ns(&self) -> u64 {
        (self.full_ns - self.throttle.bucket / self.throttle.per_s * 1e9) as u64
    }

    pub fn spend(&mut self, at_ns: u64, bytes: u32) {
        let tokens = if self.throttle.counts_bytes { bytes.into() } else { 1.0 };
        self.full_ns = self.full_ns.max(at_ns as f64) + tokens / self.throttle.per_s * 1e9;
    }
}

/// The first word of each chunk that was written.
#[derive(Debug, Default)]
pub struct Reducer(HashSet<Vec<u8>>);

impl Reducer {
    pub fn left_bytes(&mut self, data: &[u8], compresses: bool, dedupes: bool) -> usize {
        let left =
            |chunk: &[u8]| match dedupes && !self.0.insert(chunk[..chunk.len().min(8)].to_vec()) {
                true => 0,
                false if compresses => {
                    512 * chunk.chunks(512).filter(|sector| !sector.starts_with(&[0; 8])).count()
                }
                false => chunk.len(),
            };
        data.chunks(CHUNK_BYTES).map(left).sum()
    }
}
