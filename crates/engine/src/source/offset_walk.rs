//! Places the operations of a stream that has strides, several alignments, offsets for its workers,
//! or an order of its random blocks. Other streams take a shorter way, in [`super::Pattern`].

use std::ops::Range;

use iogauge_core::workload::{Offsets, OpKind, Stream};

use super::block_order::BlockOrder;
use super::shuffle::BlockShuffle;
use super::ssd_aging::SsdAging;
use super::worker_part::WorkerPart;
use crate::op::Op;
use crate::region::Region;

/// The alignment of one entry of the mix.
#[derive(Debug, Clone, Copy)]
struct EntryAlignment {
    kind: OpKind,
    bytes: u64,
    align_units: u64,
}

#[derive(Debug, Clone, Copy)]
struct Cursor {
    /// It may lie outside the worker's part, and the next operation then starts a new pass.
    next_unit: i64,
    /// How far the present run of `stride-after` has gone.
    run_units: u64,
}

#[derive(Debug)]
pub struct OffsetWalk {
    part: WorkerPart,
    units_per_file: u64,
    alignments: Vec<EntryAlignment>,
    stride_units: Option<i64>,
    /// The length of a run between two strides.
    run_units: Option<u64>,
    cursors: [Cursor; 2],
    shuffle: Option<BlockShuffle>,
    special_order: Option<Box<SpecialOrder>>,
    /// Whether the random operations have an order, from which none may be moved.
    pub has_order: bool,
}

/// The orders of random operations that few streams have.
#[derive(Debug)]
enum SpecialOrder {
    Listed(BlockOrder),
    Aging(SsdAging),
}

impl SpecialOrder {
    fn of_stream(stream: &Stream, region: Region, units: Range<u64>, seed: u64) -> Option<Self> {
        let listed = BlockOrder::for_stream(stream, region.unit_bytes, units.end - units.start);
        listed
            .map(SpecialOrder::Listed)
            .or_else(|| SsdAging::for_stream(stream, region, units, seed).map(SpecialOrder::Aging))
    }

    /// The distance of the next operation from the start of the worker's part.
    #[cold]
    fn next_units(&mut self, op: &Op, part: &WorkerPart, units_per_file: u64) -> u64 {
        match self {
            SpecialOrder::Listed(listed) => listed.next_units(),
            SpecialOrder::Aging(aging) => {
                aging.next_unit(op.unit_count.into(), units_per_file) - part.random.start
            }
        }
    }
}

impl OffsetWalk {
    pub fn is_needed_by(stream: &Stream) -> bool {
        stream.offsets != Offsets::default()
    }

    pub fn new(stream: &Stream, region: Region, part: WorkerPart, seed: u64) -> Self {
        let unit_bytes = region.unit_bytes;
        let alignments = stream.mix.iter().map(|entry| EntryAlignment {
            kind: entry.op,
            bytes: entry.bytes,
            align_units: stream.alignment_of(entry) / unit_bytes,
        });
        let stride_units = stream.offsets.stride_bytes.map(|bytes| bytes / unit_bytes as i64);
        let goes_backwards = stride_units.is_some_and(i64::is_negative);
        // A worker that goes backwards from the very start of its part begins at the end of it.
        let starts_at_end = goes_backwards && part.first_unit == part.sequential.start;
        let next_unit = if starts_at_end { -1 } else { part.first_unit as i64 };
        let special_order = SpecialOrder::of_stream(stream, region, part.random.clone(), seed);
        OffsetWalk {
            units_per_file: region.file_bytes / unit_bytes,
            alignments: alignments.collect(),
            stride_units,
            run_units: stream.offsets.stride_after_bytes.map(|bytes| bytes / unit_bytes),
            cursors: [Cursor { next_unit, run_units: 0 }; 2],
            shuffle: stream
                .visits_each_block_once()
                .then(|| BlockShuffle::new(stream, region, part.random.clone(), seed)),
            has_order: stream.visits_each_block_once() || special_order.is_some(),
            special_order: special_order.map(Box::new),
            part,
        }
    }

    pub fn begin_random_pass(&mut self) {
        if let Some(shuffle) = &mut self.shuffle {
            shuffle.begin_pass();
        }
        match self.special_order.as_deref_mut() {
            Some(SpecialOrder::Listed(listed)) => listed.begin_pass(),
            Some(SpecialOrder::Aging(aging)) => aging.begin_pass(),
            None => {}
        }
    }

    /// The units of a random operation. `draw_units` gives an even or a skewed distance from the
    /// start of the worker's part.
    pub fn random_units(
        &mut self,
        op: &Op,
        cursor_index: usize,
        draw_units: impl FnOnce() -> u64,
    ) -> Range<u64> {
        let unit_count = u64::from(op.unit_count);
        let units = match &mut self.shuffle {
            Some(shuffle) => shuffle.next(unit_count, self.units_per_file),
            None => {
                let distance_units = match &mut self.special_order {
                    Some(order) => order.next_units(op, &self.part, self.units_per_file),
                    None => draw_units(),
                };
                let start_unit = self.aligned(op, self.part.random.start + distance_units);
                start_unit..start_unit + unit_count
            }
        };
        self.cursors[cursor_index].run_units = 0;
        self.advance(cursor_index, &units);
        units
    }

    /// Moves an operation back until it fits and is aligned. Its alignment counts from the start of
    /// its file's range, or from that of the worker's part if this is later.
    fn aligned(&self, op: &Op, unit: u64) -> u64 {
        let unit_count = u64::from(op.unit_count);
        let is_of_op =
            |entry: &&EntryAlignment| entry.kind == op.kind && entry.bytes == u64::from(op.bytes);
        let align_units =
            self.alignments.iter().find(is_of_op).map_or(1, |entry| entry.align_units);
        let unit = self.back_within_file(unit.min(self.part.random.end - unit_count), unit_count);
        let file_start_unit = unit - unit % self.units_per_file;
        let base_unit = file_start_unit.max(self.part.random.start).min(unit);
        unit - (unit - base_unit) % align_units
    }

    pub fn sequential_units(&mut self, op: &Op, cursor_index: usize) -> Range<u64> {
        let unit_count = u64::from(op.unit_count);
        let range = &self.part.sequential;
        let goes_backwards = self.stride_units.is_some_and(i64::is_negative);
        let within_file = |unit: u64| {
            if goes_backwards {
                self.back_within_file(unit, unit_count)
            } else {
                self.forward_within_file(unit, unit_count)
            }
        };
        let next_unit = u64::try_from(self.cursors[cursor_index].next_unit).ok().map(within_file);
        let start_unit = match next_unit {
            Some(unit) if unit >= range.start && unit + unit_count <= range.end => unit,
            _ => {
                let last_unit = range.end - unit_count;
                let restart_unit = if goes_backwards {
                    last_unit.saturating_sub(self.part.restart_unit - range.start)
                } else {
                    last_unit.min(self.part.restart_unit)
                };
                let start_unit = within_file(restart_unit);
                self.cursors[cursor_index].run_units = 0;
                start_unit
            }
        };
        let units = start_unit..start_unit + unit_count;
        self.advance(cursor_index, &units);
        units
    }

    /// Sets a cursor to where the operation after this one starts.
    fn advance(&mut self, cursor_index: usize, units: &Range<u64>) {
        let cursor = &mut self.cursors[cursor_index];
        let Some(stride_units) = self.stride_units else {
            cursor.next_unit = units.end as i64;
            return;
        };
        cursor.run_units += units.end - units.start;
        if cursor.run_units < self.run_units.unwrap_or(0) {
            cursor.next_unit = units.end as i64;
        } else {
            let run_start_unit = units.end as i64 - std::mem::take(&mut cursor.run_units) as i64;
            cursor.next_unit = run_start_unit + stride_units;
        }
    }

    fn back_within_file(&self, unit: u64, unit_count: u64) -> u64 {
        unit - (unit % self.units_per_file + unit_count).saturating_sub(self.units_per_file)
    }

    fn forward_within_file(&self, unit: u64, unit_count: u64) -> u64 {
        let fits = unit % self.units_per_file + unit_count <= self.units_per_file;
        if fits { unit } else { unit.next_multiple_of(self.units_per_file) }
    }
}
