//! Tracks which write each block of a dataset should hold, and which blocks are in flight. All
//! workers on the dataset share one tracker.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use iogauge_core::schema::v1::result::Integrity;
use iogauge_core::workload::{DataPattern, OpKind};
use iogauge_host::steady_time_us;
use serde::{Deserialize, Serialize};

use super::block_state::{
    IS_BEING_WRITTEN, IS_DAMAGED, IS_UNREAD, ONE_READER, READER_COUNT_MASK, after_write,
    generation_in, next_generation, predates_outage,
};
use super::damage::DamagedBlock;
use super::events::{EventQueue, IoEvent};
use super::record_format::{Flush, Write};
use super::stamp::{ExpectedBlock, SECTOR_BYTES, Stamper};
use super::survey::Survey;
use crate::op::Op;
use crate::region::Region;

/// All that is needed to check a dataset, apart from the generations of its blocks.
///
/// Saved states hold this struct as JSON, so its JSON names must not change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VerifyParameters {
    /// The random number that identifies the dataset. See `DatasetState::salt`.
    pub salt: u64,
    #[serde(rename = "compress")]
    pub compress_ratio: f64,
    pub region: Region,
    /// It starts again in each block. `None` is random data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<DataPattern>,
    /// Whether blocks hold the pattern without stamps. No state is saved for such data.
    #[serde(skip)]
    pub is_pattern_only: bool,
}

impl VerifyParameters {
    pub(super) fn stamper(&self) -> Stamper {
        let stamper = Stamper::new(self.salt, self.compress_ratio);
        match &self.pattern {
            Some(pattern) => {
                stamper.with_pattern(pattern, self.region.unit_bytes, !self.is_pattern_only)
            }
            None => stamper,
        }
    }
}

/// How well a set of generations describes the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Accuracy {
    /// Every write had completed and had been flushed.
    Exact,
    /// The generations are those of the writes that are known to be durable. The data may be newer,
    /// as it is after a crash.
    DurableOnly,
}

#[derive(Debug)]
pub struct BlockTracker {
    pub parameters: VerifyParameters,
    pub accuracy: Accuracy,
    stamper: Stamper,
    /// A block of generation 0 has never been written, and is not checked.
    block_states: Box<[AtomicU64]>,
    are_checks_disabled: AtomicBool,
    /// By file index.
    file_writes: Box<[FileWrites]>,
    /// This is set once the dataset's writes are being recorded.
    event_queue: OnceLock<EventQueue>,
    /// This is set when `iogauge verify` reads the dataset.
    survey: Option<Arc<Survey>>,
    /// How often a worker has come out of a stall or an outage.
    outage_count: AtomicU64,
    counts: BlockCounts,
    /// By block index.
    damaged_blocks: Mutex<BTreeMap<u64, DamagedBlock>>,
}

/// The writes to a file are numbered as they complete. A flush reads that count when it begins, and
/// so knows exactly which writes it makes durable.
#[derive(Debug, Default)]
struct FileWrites {
    completed: AtomicU64,
    flushed: AtomicU64,
}

/// These mean the same as the fields of `Integrity`.
#[derive(Debug, Default)]
struct BlockCounts {
    written: AtomicU64,
    checked: AtomicU64,
    damaged: AtomicU64,
    overwritten_unread: AtomicU64,
    overwritten_after_outage: AtomicU64,
    read_after_outage: AtomicU64,
}

/// Most of these counts are zero for most operations, and all workers share the totals.
fn add_unless_zero(total: &AtomicU64, count: u64) {
    if count > 0 {
        total.fetch_add(count, Relaxed);
    }
}

impl BlockTracker {
    /// The memory that each block costs, including the two copies that saving the state needs.
    pub const MEMORY_BYTES_PER_BLOCK: u64 = 16;

    /// A tracker for a dataset of which nothing has been written yet.
    pub fn unwritten(parameters: VerifyParameters) -> Self {
        BlockTracker::with_generations(parameters, std::iter::repeat(0), Accuracy::Exact)
    }

    /// `generations` must give at least one value for each block.
    pub fn with_generations(
        parameters: VerifyParameters,
        generations: impl IntoIterator<Item = u32>,
        accuracy: Accuracy,
    ) -> Self {
        let generations = generations.into_iter().take(parameters.region.unit_count() as usize);
        BlockTracker {
            accuracy,
            stamper: parameters.stamper(),
            block_states: generations.map(|generation| AtomicU64::new(generation.into())).collect(),
            are_checks_disabled: AtomicBool::new(false),
            file_writes: (0..parameters.region.file_count).map(|_| FileWrites::default()).collect(),
            event_queue: OnceLock::new(),
            survey: None,
            outage_count: AtomicU64::new(0),
            counts: BlockCounts::default(),
            damaged_blocks: Mutex::default(),
            parameters,
        }
    }

    /// The survey then decides what each block that is read should hold.
    pub(super) fn with_survey(self, survey: Arc<Survey>) -> Self {
        BlockTracker { survey: Some(survey), ..self }
    }

    /// From the first call on, every write and flush is sent to this queue.
    pub(super) fn event_queue(&self) -> &EventQueue {
        self.event_queue.get_or_init(EventQueue::new)
    }

    /// For a store that keeps no data. Blocks are still stamped, but what is read is not checked.
    pub fn disable_checks(&self) {
        self.are_checks_disabled.store(true, Relaxed);
    }

    pub fn generation(&self, block_index: u64) -> u32 {
        let state = self.block_states.get(block_index as usize);
        state.map_or(0, |state| generation_in(state.load(Acquire)))
    }

    /// The generations of all blocks, counting the writes that have completed so far.
    pub fn generations(&self) -> Vec<u32> {
        self.block_states.iter().map(|state| generation_in(state.load(Acquire))).collect()
    }

    /// How many blocks have never been written, and so cannot be checked.
    pub fn unwritten_block_count(&self) -> u64 {
        let generations = self.block_states.iter().map(|state| generation_in(state.load(Acquire)));
        generations.filter(|generation| *generation == 0).count() as u64
    }

    fn states_of(&self, op: &Op) -> &[AtomicU64] {
        let from_first_block = self.block_states.get(op.first_unit as usize..).unwrap_or_default();
        from_first_block.get(..op.unit_count as usize).unwrap_or_default()
    }

    fn block_bytes(&self) -> usize {
        self.parameters.region.unit_bytes as usize
    }

    fn first_sector_of(&self, block_index: u64) -> u64 {
        block_index * (self.block_bytes() / SECTOR_BYTES) as u64
    }

    /// Reserves all of an operation's blocks, or none. A write needs its blocks alone, and a read
    /// can share them with other reads. Returns whether it succeeded.
    pub fn try_reserve(&self, op: &Op) -> bool {
        let is_write = op.kind == OpKind::Write;
        let reservation = if is_write { IS_BEING_WRITTEN } else { ONE_READER };
        let max_readers = if is_write { 0 } else { READER_COUNT_MASK - ONE_READER };
        let reserve = |state: u64| {
            let is_free = state & IS_BEING_WRITTEN == 0 && state & READER_COUNT_MASK <= max_readers;
            is_free.then(|| state + reservation)
        };
        let states = self.states_of(op);
        for (reserved_count, state) in states.iter().enumerate() {
            if state.fetch_update(AcqRel, Acquire, reserve).is_err() {
                for reserved_state in &states[..reserved_count] {
                    reserved_state.fetch_sub(reservation, Release);
                }
                return false;
            }
        }
        true
    }

    /// Fills the buffer of a write whose blocks have been reserved.
    pub fn stamp_blocks(&self, op: &Op, buffer: &mut [u8]) {
        let blocks = buffer.chunks_mut(self.block_bytes());
        for ((block, state), block_index) in blocks.zip(self.states_of(op)).zip(op.first_unit..) {
            let generation = next_generation(state.load(Relaxed));
            self.stamper.write_block(block, self.first_sector_of(block_index), generation);
        }
        if let Some(queue) = self.event_queue.get() {
            let time_us = steady_time_us();
            for (first_block, _) in self.runs_of_equal_generations(op) {
                queue.send(IoEvent::WriteStarted { first_block, time_us });
            }
        }
    }

    /// The states of a write's reserved blocks in runs, each with the index of its first block.
    fn runs_of_equal_generations(&self, write: &Op) -> impl Iterator<Item = (u64, &[AtomicU64])> {
        let generation = |state: &AtomicU64| generation_in(state.load(Relaxed));
        let runs = self.states_of(write).chunk_by(move |a, b| generation(a) == generation(b));
        runs.scan(write.first_unit, |next_block, states| {
            let first_block = *next_block;
            *next_block += states.len() as u64;
            Some((first_block, states))
        })
    }

    /// Records that an operation has succeeded, and releases its blocks. A write that never
    /// succeeds keeps its blocks reserved, because their content is then unknown.
    pub fn handle_success(&self, op: &Op, buffer: &[u8], is_write_through: bool) {
        let Some(file_writes) = self.file_writes.get(op.file_index as usize) else { return };
        match op.kind {
            OpKind::Write => {
                // This comes before the new generations, so that whoever sees one of those and
                // then reads the count gets a count that includes its write.
                let number = file_writes.completed.fetch_add(1, AcqRel);
                self.record_write(op, number, is_write_through);
                self.release_written(op);
            }
            OpKind::Read => self.check_and_release(op, buffer),
            // Verified data allows no other operation than a flush.
            _ => {
                let covered_writes = op.flush_epoch();
                file_writes.flushed.fetch_max(covered_writes, AcqRel);
                if let Some(queue) = self.event_queue.get() {
                    let completed_us = steady_time_us();
                    let flush = Flush { file_index: op.file_index, covered_writes, completed_us };
                    queue.send(IoEvent::FlushCompleted(flush));
                }
            }
        }
    }

    fn record_write(&self, write: &Op, number: u64, is_write_through: bool) {
        let Some(queue) = self.event_queue.get() else { return };
        let completed_us = steady_time_us();
        for (first_block, states) in self.runs_of_equal_generations(write) {
            queue.send(IoEvent::WriteCompleted(Write {
                first_block,
                block_count: states.len() as u32,
                generation: next_generation(states[0].load(Relaxed)),
                number,
                started_us: 0,
                completed_us,
                is_write_through,
                is_split: states.len() as u32 != write.unit_count,
                is_later_part: first_block != write.first_unit,
            }));
        }
    }

    fn release_written(&self, write: &Op) {
        let outage_count = self.outage_count.load(Relaxed);
        let mut unread_count = 0;
        let mut unread_since_outage_count = 0;
        for state in self.states_of(write) {
            let old_state = state.load(Relaxed);
            if old_state & IS_UNREAD != 0 {
                unread_count += 1;
                unread_since_outage_count += u64::from(predates_outage(old_state, outage_count));
            }
            state.store(after_write(old_state, outage_count), Release);
        }
        self.counts.written.fetch_add(write.unit_count.into(), Relaxed);
        add_unless_zero(&self.counts.overwritten_unread, unread_count);
        add_unless_zero(&self.counts.overwritten_after_outage, unread_since_outage_count);
    }

    fn check_and_release(&self, read: &Op, buffer: &[u8]) {
        let blocks = buffer.chunks(self.block_bytes());
        let outage_count = self.outage_count.load(Relaxed);
        let mut checked_count = 0;
        let mut unread_since_outage_count = 0;
        for ((block, state), block_index) in blocks.zip(self.states_of(read)).zip(read.first_unit..)
        {
            let old_state = state.load(Acquire);
            if !self.are_checks_disabled.load(Relaxed) {
                checked_count += u64::from(self.check_block(block, block_index, state));
            }
            // Of several reads in flight, only one finds the flag still set.
            if old_state & IS_UNREAD != 0 && state.fetch_and(!IS_UNREAD, Relaxed) & IS_UNREAD != 0 {
                unread_since_outage_count += u64::from(predates_outage(old_state, outage_count));
            }
            state.fetch_sub(ONE_READER, Release);
        }
        self.counts.checked.fetch_add(checked_count, Relaxed);
        add_unless_zero(&self.counts.read_after_outage, unread_since_outage_count);
    }

    /// Returns whether anything was demanded of the block.
    fn check_block(&self, block: &[u8], block_index: u64, state: &AtomicU64) -> bool {
        let latest = self.expected_block(block_index, generation_in(state.load(Acquire)));
        let index = block_index as usize;
        let (expected_generation, flaw) = match &self.survey {
            Some(survey) => {
                (survey.demanded[index], survey.examine(&self.stamper, index, block, latest))
            }
            None if latest.generation == 0 => return false,
            None => (latest.generation, self.stamper.check_block(block, latest)),
        };
        if let Some(flaw) = flaw {
            self.record_damage(state, DamagedBlock { block_index, expected_generation, flaw });
        }
        expected_generation > 0
    }

    /// Storage that comes back from a stall or an outage may have gone back in time.
    pub fn note_outage(&self) {
        self.outage_count.fetch_add(1, Relaxed);
    }

    /// Call this before a run, so that it counts only its own writes as overwritten unread.
    pub fn forget_unread_writes(&self) {
        for state in self.block_states.iter().filter(|state| state.load(Relaxed) & IS_UNREAD != 0) {
            state.fetch_and(!IS_UNREAD, Relaxed);
        }
        self.counts.overwritten_unread.store(0, Relaxed);
        self.counts.overwritten_after_outage.store(0, Relaxed);
    }

    fn expected_block(&self, block_index: u64, generation: u32) -> ExpectedBlock {
        ExpectedBlock {
            first_sector: self.first_sector_of(block_index),
            generation,
            may_be_newer: self.accuracy == Accuracy::DurableOnly,
        }
    }

    /// A damaged block counts once, however often it is read, until it is written again.
    #[cold]
    fn record_damage(&self, state: &AtomicU64, damaged: DamagedBlock) {
        let was_known = state.fetch_or(IS_DAMAGED, Relaxed) & IS_DAMAGED != 0;
        if was_known {
            return;
        }
        let earlier_count = self.counts.damaged.fetch_add(1, Relaxed);
        if earlier_count < Integrity::MAX_LISTED_DAMAGE as u64 {
            self.lock_damaged_blocks().insert(damaged.block_index, damaged);
        }
    }

    fn lock_damaged_blocks(&self) -> MutexGuard<'_, BTreeMap<u64, DamagedBlock>> {
        self.damaged_blocks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many writes to the file have completed. A flush that begins now makes them durable.
    pub fn completed_writes(&self, file_index: u32) -> u64 {
        self.file_writes.get(file_index as usize).map_or(0, |writes| writes.completed.load(Acquire))
    }

    /// How many writes to the file a flush has made durable.
    pub(super) fn flushed_writes(&self, file_index: u32) -> u64 {
        self.file_writes.get(file_index as usize).map_or(0, |writes| writes.flushed.load(Acquire))
    }

    pub(super) fn has_unflushed_writes(&self) -> bool {
        let is_unflushed = |it: &FileWrites| it.flushed.load(Acquire) < it.completed.load(Acquire);
        self.file_writes.iter().any(is_unflushed)
    }

    /// Whether a write has failed or never completed, so that its outcome is unknown.
    pub fn has_unfinished_writes(&self) -> bool {
        self.block_states.iter().any(|state| state.load(Acquire) & IS_BEING_WRITTEN != 0)
    }

    /// Adds to `integrity` what has been counted and found since the last call.
    pub fn move_findings_to(&self, integrity: &mut Integrity, file_name: impl Fn(u32) -> String) {
        let counts = &self.counts;
        integrity.blocks_written += counts.written.swap(0, Relaxed);
        integrity.blocks_checked += counts.checked.swap(0, Relaxed);
        integrity.damaged_blocks += counts.damaged.swap(0, Relaxed);
        integrity.overwritten_unread_blocks += counts.overwritten_unread.swap(0, Relaxed);
        integrity.overwritten_after_outage_blocks +=
            counts.overwritten_after_outage.swap(0, Relaxed);
        integrity.read_after_outage_blocks += counts.read_after_outage.swap(0, Relaxed);
        integrity.after_crash |= self.accuracy == Accuracy::DurableOnly;
        integrity.pattern_only |= self.parameters.is_pattern_only;
        let damaged_blocks = std::mem::take(&mut *self.lock_damaged_blocks());
        let room_in_list = Integrity::MAX_LISTED_DAMAGE.saturating_sub(integrity.damage.len());
        for damaged in damaged_blocks.values().take(room_in_list) {
            integrity.damage.push(damaged.describe(self.parameters.region, &file_name));
        }
    }
}
