//! One pass over a region, in order: for filling it, or for flushing its files.

use iogauge_core::units::MIB;
use iogauge_core::workload::OpKind;

use crate::backend::Op;
use crate::layout::Region;

#[derive(Debug)]
pub struct Scan {
    kind: OpKind,
    region: Region,
    file: u32,
    within_bytes: u64,
}

impl Scan {
    pub const DEPTH: u32 = 8;

    pub fn new(kind: OpKind, region: Region) -> Self {
        Scan { kind, region, file: 0, within_bytes: 0 }
    }

    /// Whole grains, about a mebibyte of them.
    pub fn block_bytes(&self) -> u64 {
        let grain_bytes = self.region.grain_bytes;
        if self.kind == OpKind::Flush { 1 } else { (MIB / grain_bytes).max(1) * grain_bytes }
    }

    pub fn next(&mut self) -> Option<Op> {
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
