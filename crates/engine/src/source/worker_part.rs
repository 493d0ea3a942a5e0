//! The part of a region that one worker goes through, and how much I/O one pass over it is.

use std::ops::Range;

use iogauge_core::workload::Stream;

use crate::region::Region;

/// All of its positions are in units of the region.
#[derive(Debug, Clone)]
pub struct WorkerPart {
    /// What the worker covers in one pass. Without `overlap` or a `worker-offset`, the parts of a
    /// stream's workers divide the region.
    pub pass: Range<u64>,
    /// Where its sequential operations go.
    pub sequential: Range<u64>,
    /// Where its random operations go.
    pub random: Range<u64>,
    pub first_unit: u64,
    /// Where sequential operations start again when they have reached the end.
    pub restart_unit: u64,
}

impl WorkerPart {
    pub fn new(stream: &Stream, region: Region, worker_index: u32) -> WorkerPart {
        let whole = 0..region.unit_count();
        let offsets = &stream.offsets;
        let Some(offset_bytes) = offsets.worker_offset_bytes else {
            let overlaps = stream.blocks().is_some_and(|blocks| blocks.overlap);
            let pass =
                if overlaps { whole.clone() } else { equal_part(stream, region, worker_index) };
            // Purely sequential workers each keep to their own part. One would otherwise read what
            // another has just brought into a cache.
            let sequential = if stream.seeks() { whole.clone() } else { pass.clone() };
            return WorkerPart {
                random: if stream.visits_each_block_once() { pass.clone() } else { whole },
                first_unit: pass.start,
                restart_unit: sequential.start,
                sequential,
                pass,
            };
        };
        let first_unit = offset_bytes / region.unit_bytes * u64::from(worker_index);
        let (range, restart_unit) = match offsets.worker_size_bytes {
            Some(size_bytes) => {
                let end_unit = whole.end.min(first_unit + size_bytes / region.unit_bytes);
                (first_unit..end_unit, first_unit)
            }
            None => {
                // Workers that interleave their strides go on doing so in later passes.
                let stride_bytes = offsets.stride_bytes.map(i64::unsigned_abs);
                let period_bytes = stride_bytes.unwrap_or(stream.largest_block_bytes());
                (whole, first_unit.checked_rem(period_bytes / region.unit_bytes).unwrap_or(0))
            }
        };
        WorkerPart {
            pass: range.clone(),
            sequential: range.clone(),
            random: range,
            first_unit,
            restart_unit,
        }
    }

    /// The bytes that the worker moves in one pass. A stride leaves some of its part out.
    pub fn pass_bytes(&self, stream: &Stream, region: Region) -> u64 {
        let part_bytes = (self.pass.end - self.pass.start) * region.unit_bytes;
        let stride_bytes = stream.offsets.stride_bytes.map_or(0, i64::unsigned_abs);
        if stride_bytes == 0 || stream.seeks() {
            return part_bytes + rewritten_bytes(stream, part_bytes);
        }
        let trip_bytes = (self.sequential.end - self.restart_unit) * region.unit_bytes;
        if let Some(run_bytes) = stream.offsets.stride_after_bytes {
            return trip_bytes / stride_bytes * run_bytes
                + run_bytes.min(trip_bytes % stride_bytes);
        }
        let block_bytes = stream.mean_block_bytes().round() as u64;
        (trip_bytes.saturating_sub(block_bytes) / stride_bytes + 1).saturating_mul(block_bytes)
    }

    /// The indexes of the files that the worker's operations can go to.
    pub fn files(&self, stream: &Stream, region: Region) -> Range<u32> {
        let units = if stream.has_sequential_ops() { &self.sequential } else { &self.random };
        let units_per_file = region.file_bytes / region.unit_bytes;
        (units.start / units_per_file) as u32..units.end.div_ceil(units_per_file) as u32
    }
}

/// What a pass of `ssd-aging` writes beyond the size of its part.
fn rewritten_bytes(stream: &Stream, part_bytes: u64) -> u64 {
    let block_count = part_bytes / stream.step_bytes();
    (stream.blocks_in_pass(block_count) - block_count) * stream.step_bytes()
}

/// The units of one worker, when the region is divided evenly among the workers in whole blocks.
fn equal_part(stream: &Stream, region: Region, worker_index: u32) -> Range<u64> {
    let units_per_block = (stream.largest_block_bytes() / region.unit_bytes).max(1);
    let blocks = share_of(region.unit_count() / units_per_block, stream.workers, worker_index);
    blocks.start * units_per_block..blocks.end * units_per_block
}

/// One worker's share of `0..count`. The shares differ in length by at most one.
pub fn share_of(count: u64, worker_count: u32, worker_index: u32) -> Range<u64> {
    let start_of =
        |index: u32| (u128::from(count) * u128::from(index) / u128::from(worker_count)) as u64;
    start_of(worker_index)..start_of(worker_index + 1)
}
