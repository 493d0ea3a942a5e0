//! One pass over a region from start to end: to fill it, to read it back, or to flush its files.

use iogauge_core::units::MIB;
use iogauge_core::workload::OpKind;

use crate::op::Op;
use crate::region::Region;
use crate::verify::BlockTracker;

/// Reads and writes are about this large.
const TRANSFER_BYTES: u64 = MIB;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ScanKind {
    Write,
    /// Reads the verified blocks that have been written at least this many times.
    ReadBack {
        min_generation: u32,
    },
    /// Flushes each file once.
    Flush,
}

#[derive(Debug)]
pub struct Scan {
    kind: ScanKind,
    region: Region,
    /// The file that the next operation is on.
    file_index: u32,
    /// How much of that file has been passed.
    passed_bytes: u64,
}

impl Scan {
    pub const DEPTH: u32 = 8;

    pub fn new(kind: ScanKind, region: Region) -> Self {
        Scan { kind, region, file_index: 0, passed_bytes: 0 }
    }

    /// The size of the buffer that an operation needs.
    pub fn block_bytes(&self) -> u64 {
        if self.kind == ScanKind::Flush {
            // A flush moves no data, so the smallest buffer is enough.
            return 1;
        }
        let unit_bytes = self.region.unit_bytes;
        (TRANSFER_BYTES / unit_bytes).max(1) * unit_bytes
    }

    /// Returns `None` at the end of the region.
    pub fn next(&mut self, tracker: Option<&BlockTracker>) -> Option<Op> {
        while self.file_index < self.region.file_count {
            let op = match self.kind {
                ScanKind::Flush => Some(self.next_flush()),
                ScanKind::Write => Some(self.next_transfer(OpKind::Write)),
                ScanKind::ReadBack { min_generation } => {
                    let read = self.next_transfer(OpKind::Read);
                    match tracker {
                        Some(tracker) => self.narrow_to_written(read, tracker, min_generation),
                        None => Some(read),
                    }
                }
            };
            if op.is_some() {
                return op;
            }
        }
        None
    }

    fn next_flush(&mut self) -> Op {
        let flush = Op::flush(self.file_index);
        self.file_index += 1;
        flush
    }

    fn next_transfer(&mut self, kind: OpKind) -> Op {
        let Region { start_bytes, file_bytes, unit_bytes, .. } = self.region;
        let bytes = self.block_bytes().min(file_bytes - self.passed_bytes);
        let op = Op {
            kind,
            file_index: self.file_index,
            offset: start_bytes + self.passed_bytes,
            bytes: bytes as u32,
            first_unit: (u64::from(self.file_index) * file_bytes + self.passed_bytes) / unit_bytes,
            unit_count: (bytes / unit_bytes) as u32,
            ..Op::UNUSED
        };
        self.passed_bytes += bytes;
        if self.passed_bytes >= file_bytes {
            self.file_index += 1;
            self.passed_bytes = 0;
        }
        op
    }

    /// Shortens a read at both ends to the blocks that need checking. Returns `None` if none does.
    fn narrow_to_written(
        &self,
        read: Op,
        tracker: &BlockTracker,
        min_generation: u32,
    ) -> Option<Op> {
        let mut wanted_units = (read.first_unit..read.first_unit + u64::from(read.unit_count))
            .filter(|&unit| tracker.generation(unit) >= min_generation);
        let first_unit = wanted_units.next()?;
        let last_unit = wanted_units.next_back().unwrap_or(first_unit);
        let unit_count = last_unit - first_unit + 1;
        Some(Op {
            offset: read.offset + (first_unit - read.first_unit) * self.region.unit_bytes,
            bytes: (unit_count * self.region.unit_bytes) as u32,
            first_unit,
            unit_count: unit_count as u32,
            ..read
        })
    }
}
