//! What a worker's operations are.

mod pattern;
mod scan;

pub use pattern::Pattern;
pub use scan::Scan;

use crate::backend::Op;
use crate::payload::Payload;

#[derive(Debug)]
pub enum Ops {
    /// A stream's mix, without end.
    Pattern(Pattern),
    /// Each block or file once.
    Scan(Scan),
}

#[derive(Debug)]
pub struct Source {
    pub ops: Ops,
    pub payload: Payload,
}

impl Source {
    /// `None` when there is nothing more to do.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Op> {
        match &mut self.ops {
            Ops::Pattern(pattern) => Some(pattern.next()),
            Ops::Scan(scan) => scan.next(),
        }
    }

    /// Makes the data for a write.
    #[inline]
    pub fn fill(&mut self, _op: &Op, buffer: &mut [u8]) {
        self.payload.fill(buffer);
    }
}
