//! Draws the block operations of a stream: their kinds, sizes and offsets.

use std::ops::Range;

use iogauge_core::workload::{Blocks, OpGroup, OpKind, Stream};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::offset_walk::OffsetWalk;
use super::picker::{IndexPicker, scale_draw};
use super::worker_part::WorkerPart;
use crate::op::Op;
use crate::region::Region;

/// Choices are made by 32-bit random draws, so every draw is below this threshold.
const CERTAIN: u64 = 1 << 32;

/// One entry of the stream's mix, with its percentages turned into thresholds for a draw.
#[derive(Debug, Clone, Copy)]
struct MixChoice {
    kind: OpKind,
    bytes: u32,
    unit_count: u32,
    /// How many of the possible draws choose the entry.
    weight: u64,
    /// A draw below this chooses the entry, unless it has chosen an earlier one.
    chosen_below: u64,
    /// A second draw below this gives the operation a random offset.
    random_below: u64,
}

impl MixChoice {
    /// Sets the kind and the size of an operation.
    #[inline(always)]
    fn describe(&self, op: &mut Op) {
        op.kind = self.kind;
        op.bytes = self.bytes;
        op.unit_count = self.unit_count;
    }
}

/// A position in the region.
#[derive(Debug, Clone, Copy)]
struct Position {
    file_index: u64,
    unit_in_file: u64,
}

#[derive(Debug)]
pub struct Pattern {
    choices: Vec<MixChoice>,
    /// This is false if the mix has one entry, which is always random or always sequential.
    needs_draw: bool,
    rng: Xoshiro256PlusPlus,
    region: Region,
    units_per_file: u64,
    /// Picks among the possible random offsets, which are `units_per_step` apart.
    pub(super) picker: IndexPicker,
    units_per_step: u64,
    /// The units that sequential operations pass through before they start again.
    sequential_range: Range<u64>,
    /// The unit at which the next sequential operation starts. With separate cursors, the first is
    /// for reads and the second for all other operations. Otherwise only the first is used.
    cursors: [u64; 2],
    has_separate_cursors: bool,
    last_op_was_random: bool,
    /// If this is set, it places the operations, and the cursors above are not used.
    walk: Option<Box<OffsetWalk>>,
}

impl Pattern {
    /// The pattern of one of a stream's workers on one target.
    pub fn new(
        stream: &Stream,
        blocks: &Blocks,
        region: Region,
        worker_index: u32,
        seed: u64,
    ) -> Self {
        let choices = mix_choices(stream, region);
        let units_per_step = stream.step_bytes() / region.unit_bytes;
        let part = WorkerPart::new(stream, region, worker_index);
        let step_count = (part.random.end - part.random.start) / units_per_step;
        Pattern {
            needs_draw: !matches!(choices[..], [MixChoice { random_below: 0 | CERTAIN, .. }]),
            choices,
            rng: SeedableRng::seed_from_u64(seed),
            region,
            units_per_file: region.file_bytes / region.unit_bytes,
            picker: IndexPicker::for_stream(stream, step_count),
            units_per_step,
            sequential_range: part.sequential.clone(),
            cursors: [part.first_unit; 2],
            has_separate_cursors: blocks.split_cursors,
            last_op_was_random: false,
            walk: OffsetWalk::is_needed_by(stream)
                .then(|| Box::new(OffsetWalk::new(stream, region, part, seed))),
        }
    }

    /// Whether [`Pattern::next_plain`] may be used.
    pub fn is_plain(&self) -> bool {
        self.walk.is_none()
    }

    /// Writes the next operation of a plain pattern to `op`.
    #[inline(always)]
    pub fn next_plain(&mut self, op: &mut Op) {
        let is_random = self.draw_kind_and_size(op);
        self.set_plain_offset(op, is_random);
    }

    /// Writes the next operation to `op`.
    pub fn next(&mut self, op: &mut Op) {
        let is_random = self.draw_kind_and_size(op);
        self.set_offset(op, is_random);
    }

    /// From now on, each block is visited once again.
    pub fn begin_random_pass(&mut self) {
        if let Some(walk) = &mut self.walk {
            walk.begin_random_pass();
        }
    }

    /// Returns whether the operation goes to a random offset.
    #[inline(always)]
    fn draw_kind_and_size(&mut self, op: &mut Op) -> bool {
        let mut choice_index = 0;
        let mut offset_draw = 0;
        if self.needs_draw
            && let Some((_, earlier_choices)) = self.choices.split_last()
        {
            // One 64-bit number gives both 32-bit draws.
            let random_bits = self.rng.next_u64();
            let choice_draw = random_bits / CERTAIN;
            offset_draw = random_bits % CERTAIN;
            // Counting, unlike searching, gives the processor no branch to mispredict.
            choice_index =
                earlier_choices.iter().filter(|choice| choice_draw >= choice.chosen_below).count();
        }
        let choice = &self.choices[choice_index];
        choice.describe(op);
        offset_draw < choice.random_below
    }

    /// Draws an entry of the mix from among those of a group, and returns its index.
    pub(super) fn draw_choice(&mut self, group: OpGroup) -> usize {
        let members =
            || self.choices.iter().enumerate().filter(|(_, choice)| group.includes(choice.kind));
        let total_weight = members().map(|(_, choice)| choice.weight).sum();
        let mut draw = scale_draw(self.rng.next_u64(), total_weight);
        for (index, choice) in members() {
            if draw < choice.weight {
                return index;
            }
            draw -= choice.weight;
        }
        0
    }

    pub(super) fn kind_of(&self, choice_index: usize) -> OpKind {
        self.choices[choice_index].kind
    }

    /// Writes an operation of this entry of the mix to `op`.
    pub(super) fn write_op(&mut self, op: &mut Op, choice_index: usize) {
        let choice = self.choices[choice_index];
        choice.describe(op);
        let is_random = self.rng.next_u64() % CERTAIN < choice.random_below;
        self.set_offset(op, is_random);
    }

    /// The same at a given position. Sequential operations go on from where they were before.
    pub(super) fn write_op_at(&mut self, op: &mut Op, choice_index: usize, first_unit: u64) {
        self.choices[choice_index].describe(op);
        let mut position = self.position_of(first_unit);
        position.unit_in_file =
            position.unit_in_file.min(self.units_per_file - u64::from(op.unit_count));
        self.place(op, position);
        self.last_op_was_random = false;
    }

    pub fn last_op_was_random(&self) -> bool {
        self.last_op_was_random
    }

    pub fn move_to_random_offset(&mut self, op: &mut Op) {
        self.set_offset(op, true);
    }

    /// Decides where an operation goes, given its kind and its size.
    fn set_offset(&mut self, op: &mut Op, is_random: bool) {
        let cursor_index = self.cursor_index(op);
        let Some(walk) = &mut self.walk else { return self.set_plain_offset(op, is_random) };
        let units = if is_random {
            let draw_units = || self.picker.pick(&mut self.rng) * self.units_per_step;
            walk.random_units(op, cursor_index, draw_units)
        } else {
            walk.sequential_units(op, cursor_index)
        };
        // An operation of a shuffle must not be moved, because its blocks would then be left out.
        self.last_op_was_random = is_random && !walk.has_order;
        op.unit_count = (units.end - units.start) as u32;
        op.bytes = (u64::from(op.unit_count) * self.region.unit_bytes) as u32;
        self.place(op, self.position_of(units.start));
    }

    #[inline(always)]
    fn cursor_index(&self, op: &Op) -> usize {
        usize::from(self.has_separate_cursors & (op.kind != OpKind::Read))
    }

    #[inline(always)]
    fn set_plain_offset(&mut self, op: &mut Op, is_random: bool) {
        let unit_count = u64::from(op.unit_count);
        let cursor_index = self.cursor_index(op);
        let position = if is_random {
            self.random_position(unit_count)
        } else {
            self.sequential_position(self.cursors[cursor_index], unit_count)
        };
        self.place(op, position);
        self.cursors[cursor_index] = op.first_unit + unit_count;
        self.last_op_was_random = is_random;
    }

    #[inline(always)]
    fn place(&self, op: &mut Op, position: Position) {
        op.file_index = position.file_index as u32;
        op.first_unit = self.unit_at(position);
        op.offset = self.region.start_bytes + position.unit_in_file * self.region.unit_bytes;
    }

    #[inline(always)]
    fn random_position(&mut self, unit_count: u64) -> Position {
        let step = self.picker.pick(&mut self.rng);
        let mut position = self.position_of(step * self.units_per_step);
        // The operation must end within its file.
        position.unit_in_file = position.unit_in_file.min(self.units_per_file - unit_count);
        position
    }

    #[inline(always)]
    fn sequential_position(&self, cursor: u64, unit_count: u64) -> Position {
        let mut position = self.position_of(cursor);
        if position.unit_in_file + unit_count > self.units_per_file {
            position = Position { file_index: position.file_index + 1, unit_in_file: 0 };
        }
        if self.unit_at(position) + unit_count > self.sequential_range.end {
            position = self.position_of(self.sequential_range.start);
        }
        position
    }

    #[inline(always)]
    fn position_of(&self, unit: u64) -> Position {
        // Most working sets are one file, and this spares them a division.
        if unit < self.units_per_file {
            return Position { file_index: 0, unit_in_file: unit };
        }
        Position {
            file_index: unit / self.units_per_file,
            unit_in_file: unit % self.units_per_file,
        }
    }

    #[inline(always)]
    fn unit_at(&self, position: Position) -> u64 {
        position.file_index * self.units_per_file + position.unit_in_file
    }
}

fn mix_choices(stream: &Stream, region: Region) -> Vec<MixChoice> {
    let threshold = |share: f64| (share * CERTAIN as f64).round() as u64;
    // The source makes a trim from each write that is drawn, so such trims are not drawn.
    let entries =
        stream.mix.iter().filter(|entry| entry.op != OpKind::Trim || !stream.trims_each_write());
    let total_pct: f64 = entries.clone().map(|entry| entry.pct).sum();
    let mut cumulative_pct = 0.0;
    let mut choices = Vec::new();
    for entry in entries {
        cumulative_pct += entry.pct;
        choices.push(MixChoice {
            kind: entry.op,
            bytes: entry.bytes as u32,
            unit_count: (entry.bytes / region.unit_bytes) as u32,
            weight: threshold(entry.pct / total_pct).max(1),
            chosen_below: threshold(cumulative_pct / total_pct),
            random_below: threshold(entry.random_pct / 100.0),
        });
    }
    choices
}
