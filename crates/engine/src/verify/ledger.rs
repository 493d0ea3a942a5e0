//! Which write each block should hold, shared by all workers on the same data.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};

use iogauge_core::result::{Damage, DamageKind, Integrity};
use iogauge_core::text::counted;
use iogauge_core::workload::OpKind;
use serde::{Deserialize, Serialize};

use super::stamp::{Clue, Flaw, SECTOR_BYTES, Stamp};
use crate::backend::Op;
use crate::layout::Region;

/// A cell holds a block's generation in its low half, and above that its readers and flags.
const READER: u64 = 1 << 32;
const DAMAGED: u64 = 1 << 62;
const WRITING: u64 = 1 << 63;
const READERS: u64 = DAMAGED - READER;
const LISTED_FLAWS: usize = 1000;

/// All that is needed, besides the generations, to check the data.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub salt: u64,
    pub compress: f64,
    pub region: Region,
}

#[derive(Debug)]
pub struct Ledger {
    pub terms: Terms,
    stamp: Stamp,
    /// Generation 0 has never been written, and is not checked.
    cells: Box<[AtomicU64]>,
    /// The generations are only those known to be durable; the data may be newer.
    pub after_crash: bool,
    /// Nothing is really stored, so nothing can be checked.
    pub is_blind: AtomicBool,
    /// Counts the snapshots taken. A flush makes durable what was in those before it began.
    epoch: AtomicU64,
    flushed_epochs: Box<[AtomicU64]>,
    written: AtomicU64,
    checked: AtomicU64,
    damaged: AtomicU64,
    /// By block, with the generation that was expected.
    flaws: Mutex<BTreeMap<u64, (Flaw, u32)>>,
}

impl Ledger {
    /// The memory that each block costs, with the two snapshots that saving its state takes.
    pub const BYTES_PER_BLOCK: u64 = 16;

    pub fn new(terms: Terms, generations: impl Iterator<Item = u32>, after_crash: bool) -> Self {
        let generations =
            generations.chain(std::iter::repeat(0)).take(terms.region.grains() as usize);
        Ledger {
            terms,
            stamp: Stamp::new(terms.salt, terms.compress),
            cells: generations.map(|generation| AtomicU64::new(generation.into())).collect(),
            after_crash,
            is_blind: AtomicBool::new(false),
            epoch: AtomicU64::new(0),
            flushed_epochs: (0..terms.region.files).map(|_| AtomicU64::new(0)).collect(),
            written: AtomicU64::new(0),
            checked: AtomicU64::new(0),
            damaged: AtomicU64::new(0),
            flaws: Mutex::default(),
        }
    }

    fn cells_of(&self, op: &Op) -> &[AtomicU64] {
        self.cells
            .get(op.grain as usize..)
            .and_then(|rest| rest.get(..op.grains as usize))
            .unwrap_or_default()
    }

    pub fn generation(&self, grain: u64) -> u32 {
        self.cells.get(grain as usize).map_or(0, |cell| cell.load(Acquire) as u32)
    }

    /// Claims an operation's blocks: alone for a write, with other readers for a read.
    pub fn reserve(&self, op: &Op) -> bool {
        let (claim, conflicts) =
            if op.kind == OpKind::Write { (WRITING, WRITING | READERS) } else { (READER, WRITING) };
        let cells = self.cells_of(op);
        let take = |cell: &&AtomicU64| {
            cell.fetch_update(AcqRel, Acquire, |was| (was & conflicts == 0).then(|| was + claim))
                .is_ok()
        };
        let taken = cells.iter().take_while(take).count();
        if taken < cells.len() {
            for cell in &cells[..taken] {
                cell.fetch_sub(claim, Release);
            }
        }
        taken == cells.len()
    }

    fn first_sector(&self, grain: u64) -> u64 {
        grain * (self.terms.region.grain_bytes / SECTOR_BYTES as u64)
    }

    fn next_generation(cell: u64) -> u32 {
        (cell as u32).checked_add(1).unwrap_or(1)
    }

    /// Fills the buffer of a reserved write.
    pub fn stamp(&self, op: &Op, buffer: &mut [u8]) {
        let blocks = buffer.chunks_mut(self.terms.region.grain_bytes as usize);
        for ((block, cell), grain) in blocks.zip(self.cells_of(op)).zip(op.grain..) {
            self.stamp.write(
                block,
                self.first_sector(grain),
                Self::next_generation(cell.load(Relaxed)),
            );
        }
    }

    /// An operation has succeeded. A write that never does keeps its blocks claimed.
    pub fn completed(&self, op: &Op, buffer: &[u8]) {
        match op.kind {
            OpKind::Write => {
                self.cells_of(op).iter().for_each(|cell| {
                    cell.store(Self::next_generation(cell.load(Relaxed)).into(), Release)
                });
                self.written.fetch_add(op.grains.into(), Relaxed);
            }
            OpKind::Read => self.check(op, buffer),
            _ => drop(
                self.flushed_epochs
                    .get(op.file as usize)
                    .map(|epoch| epoch.fetch_max(op.grain, AcqRel)),
            ),
        }
    }

    fn check(&self, op: &Op, buffer: &[u8]) {
        let (blocks, mut checked) = (buffer.chunks(self.terms.region.grain_bytes as usize), 0);
        for ((block, cell), grain) in blocks.zip(self.cells_of(op)).zip(op.grain..) {
            let generation = cell.load(Acquire) as u32;
            if generation > 0 && !self.is_blind.load(Relaxed) {
                checked += 1;
                if let Some(flaw) =
                    self.stamp.check(block, self.first_sector(grain), generation, self.after_crash)
                    && cell.fetch_or(DAMAGED, Relaxed) & DAMAGED == 0
                    && self.damaged.fetch_add(1, Relaxed) < LISTED_FLAWS as u64
                {
                    self.flaws
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .insert(grain, (flaw, generation));
                }
            }
            cell.fetch_sub(READER, Release);
        }
        self.checked.fetch_add(checked, Relaxed);
    }

    pub fn epoch(&self) -> u64 {
        self.epoch.load(Acquire)
    }

    /// The writes completed so far.
    pub fn snapshot(&self) -> Vec<u32> {
        self.cells.iter().map(|cell| cell.load(Acquire) as u32).collect()
    }

    /// The epoch of the flushes that will cover what has been read from the ledger until now.
    pub fn next_epoch(&self) -> u64 {
        self.epoch.fetch_add(1, AcqRel) + 1
    }

    pub fn is_flushed(&self, file: usize, epoch: u64) -> bool {
        self.flushed_epochs.get(file).is_some_and(|flushed| flushed.load(Acquire) >= epoch)
    }

    /// Whether no write was left with its outcome unknown.
    pub fn is_settled(&self) -> bool {
        self.cells.iter().all(|cell| cell.load(Acquire) & WRITING == 0)
    }

    /// Moves what has been counted and found since the last call into `integrity`.
    pub fn report(&self, integrity: &mut Integrity, file_name: impl Fn(u32) -> String) {
        integrity.blocks_written += self.written.swap(0, Relaxed);
        integrity.blocks_checked += self.checked.swap(0, Relaxed);
        integrity.damaged_blocks += self.damaged.swap(0, Relaxed);
        integrity.after_crash |= self.after_crash;
        let Region { start_bytes, file_bytes, grain_bytes, files } = self.terms.region;
        let locate =
            |position: u64| ((position / file_bytes) as u32, start_bytes + position % file_bytes);
        let damage = |(grain, (flaw, expected)): (u64, (Flaw, u32))| {
            let (file, offset_bytes) = locate(grain * grain_bytes);
            let flaw_offset_bytes = offset_bytes + flaw.at_bytes as u64;
            let detail = match flaw.clue {
                Clue::WrongBits(bits) => {
                    format!("{} wrong, from byte {flaw_offset_bytes}", counted(bits.into(), "bit"))
                }
                Clue::BelongsAt(sector) => match locate(sector.saturating_mul(SECTOR_BYTES as u64))
                {
                    (other, offset) if other == file || other >= files => {
                        format!("the data belongs at offset {offset}")
                    }
                    (other, offset) => {
                        format!("the data belongs at offset {offset} of {}", file_name(other))
                    }
                },
                Clue::Generation(found) if flaw.kind == DamageKind::Torn => {
                    format!(
                        "write {expected} of this block, but write {found} from byte {flaw_offset_bytes}"
                    )
                }
                Clue::Generation(found) => {
                    format!("write {found} of this block, in place of write {expected}")
                }
                Clue::None => format!("from byte {flaw_offset_bytes}"),
            };
            Damage {
                kind: flaw.kind,
                path: file_name(file),
                offset_bytes,
                flaw_offset_bytes,
                detail,
            }
        };
        let flaws = std::mem::take(&mut *self.flaws.lock().unwrap_or_else(PoisonError::into_inner));
        integrity.damage.extend(
            flaws.into_iter().map(damage).take(LISTED_FLAWS.saturating_sub(integrity.damage.len())),
        );
    }
}
