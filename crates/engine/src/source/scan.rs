//! One pass over a region, in order: to fill it, to read it back, or to flush its files.

use iogauge_core::units::MIB;
use iogauge_core::workload::OpKind;

use crate::backend::Op;
use crate::layout::Region;
use crate::verify::Ledger;

#[derive(Debug)]
pub struct Scan {
    kind: OpKind,
    region: Region,
    /// A read-back passes over blocks written fewer times than this.
    least_generation: u32,
    file: u32,
    within_bytes: u64,
}

impl Scan {
    pub const DEPTH: u32 = 8;

    pub fn new(kind: OpKind, region: Region, least_generation: u32) -> Self {
        Scan { kind, region, least_generation, file: 0, within_bytes: 0 }
    }

    /// Whole grains, about a mebibyte of them.
    pub fn block_bytes(&self) -> u64 {
        let grain_bytes = self.region.grain_bytes;
        if self.kind == OpKind::Flush { 1 } else { (MIB / grain_bytes).max(1) * grain_bytes }
    }

    pub fn next(&mut self, ledger: Option<&Ledger>) -> Option<Op> {
        let Some(ledger) = ledger.filter(|_| self.kind == OpKind::Read) else {
            return self.next_block();
        };
        loop {
            let op = self.next_block()?;
            let mut wanted = (0..op.grains)
                .filter(|&at| ledger.generation(op.grain + u64::from(at)) >= self.least_generation);
            let Some(first) = wanted.next() else { continue };
            let (grains, grain_bytes) =
                (wanted.next_back().unwrap_or(first) - first + 1, self.region.grain_bytes);
            let (grain, offset) =
                (op.grain + u64::from(first), op.offset + u64::from(first) * grain_bytes);
            return Some(Op { offset, bytes: grains * grain_bytes as u32, grain, grains, ..op });
        }
    }

    fn next_block(&mut self) -> Option<Op> {
        let Region { files, start_bytes, file_bytes, grain_bytes } = self.region;
        let (file, within_bytes) = (self.file, self.within_bytes);
        if file >= files {
            return None;
        }
        let bytes = self.block_bytes().min(file_bytes - within_bytes);
        self.within_bytes += bytes;
        if self.kind == OpKind::Flush || self.within_bytes >= file_bytes {
            (self.file, self.within_bytes) = (file + 1, 0);
        }
        Some(match self.kind {
            OpKind::Flush => Op::flush(file),
            kind => Op {
                kind,
                file,
                offset: start_bytes + within_bytes,
                bytes: bytes as u32,
                grain: (u64::from(file) * file_bytes + within_bytes) / grain_bytes,
                grains: (bytes / grain_bytes) as u32,
            },
        })
    }
}
