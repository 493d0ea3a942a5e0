//! Fills buffers with a data pattern.

use std::sync::Arc;

use iogauge_core::workload::DataPattern;

/// However short a pattern is, a buffer is filled in pieces of this size.
const PIECE_BYTES: usize = 4096;

#[derive(Debug, Clone)]
pub struct RepeatedPattern {
    /// The pattern, repeated so that a whole piece follows each of its bytes.
    bytes: Arc<[u8]>,
    period_bytes: usize,
}

impl RepeatedPattern {
    pub fn new(pattern: &DataPattern) -> Self {
        let period_bytes = pattern.bytes().len();
        let bytes = pattern.bytes().iter().copied().cycle().take(period_bytes + PIECE_BYTES);
        RepeatedPattern { bytes: bytes.collect(), period_bytes }
    }

    /// Fills a buffer that begins `position_bytes` after a start of the pattern.
    #[inline(never)]
    pub fn fill(&self, buffer: &mut [u8], position_bytes: usize) {
        for (index, piece) in buffer.chunks_mut(PIECE_BYTES).enumerate() {
            let start = (position_bytes + index * PIECE_BYTES) % self.period_bytes;
            piece.copy_from_slice(&self.bytes[start..start + piece.len()]);
        }
    }
}
