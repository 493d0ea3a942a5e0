//! What each object of a tree in a bucket should hold, and what verification has found in them.
//!
//! An object's data follows from its entry and from the number of its write. So it can be made and
//! checked piece by piece, and nothing of it is kept.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use iogauge_core::schema::v1::result::{Damage, DamageKind, Integrity};

use super::content::DatasetContent;
use crate::payload::{CHUNK_BYTES, PayloadGenerator};

/// An object is under 4 GiB, so this many bits number its chunks.
const CHUNK_BITS: u32 = 20;
/// The data repeats after this many bits' worth of writes to one object.
const WRITE_BITS: u32 = 20;
/// The value of `unread_since` for an object that holds no unread write.
const NOT_UNREAD: u32 = 0;

/// One write of one object.
#[derive(Debug, Clone, Copy)]
pub struct ObjectVersion {
    pub entry_index: u64,
    /// This counts from 1.
    pub write_number: u32,
    pub bytes: u64,
}

/// What is wrong with an object.
#[derive(Debug, Clone, PartialEq)]
pub struct ObjectFlaw {
    pub kind: DamageKind,
    pub offset_bytes: u64,
    pub detail: String,
}

#[derive(Debug, Default)]
struct EntryState {
    write_number: AtomicU32,
    /// For a write that nothing has read in full: the value of `epoch` when it was made.
    unread_since: AtomicU32,
}

#[derive(Debug, Default)]
struct Counters {
    written: AtomicU64,
    checked: AtomicU64,
    damaged: AtomicU64,
    overwritten_unread: AtomicU64,
    overwritten_after_outage: AtomicU64,
    read_after_outage: AtomicU64,
}

/// The workers share this, but only one operation at a time is on each entry.
#[derive(Debug)]
pub struct ObjectContents {
    pub is_verified: bool,
    salt: u64,
    payload: PayloadGenerator,
    entries: Box<[EntryState]>,
    /// This goes up after each stall or outage.
    epoch: AtomicU32,
    counters: Counters,
    flaws: Mutex<Vec<(u64, ObjectFlaw)>>,
}

impl ObjectContents {
    pub fn new(content: &DatasetContent, entry_count: u64, total_bytes: u64, salt: u64) -> Self {
        let DatasetContent { compress_ratio, dedupe_ratio, is_verified, .. } = *content;
        ObjectContents {
            is_verified,
            salt,
            payload: PayloadGenerator::new(compress_ratio, dedupe_ratio, total_bytes, salt),
            entries: (0..entry_count).map(|_| EntryState::default()).collect(),
            epoch: AtomicU32::new(NOT_UNREAD + 1),
            counters: Counters::default(),
            flaws: Mutex::default(),
        }
    }

    fn entry(&self, entry_index: u64) -> &EntryState {
        &self.entries[entry_index as usize]
    }

    /// The number of the latest write to an entry.
    pub fn write_number(&self, entry_index: u64) -> u32 {
        self.entry(entry_index).write_number.load(Relaxed)
    }

    /// Returns the number of the new write.
    pub fn begin_write(&self, entry_index: u64) -> u32 {
        self.note_loss_of_content(entry_index);
        self.entry(entry_index).write_number.fetch_add(1, Relaxed).wrapping_add(1)
    }

    pub fn note_written(&self, entry_index: u64) {
        if self.is_verified {
            self.counters.written.fetch_add(1, Relaxed);
            self.entry(entry_index).unread_since.store(self.epoch.load(Relaxed), Relaxed);
        }
    }

    /// Is called when an object is about to be overwritten or deleted.
    pub fn note_loss_of_content(&self, entry_index: u64) {
        if let Some(has_been_outage) = self.take_unread_write(entry_index) {
            self.counters.overwritten_unread.fetch_add(1, Relaxed);
            self.counters.overwritten_after_outage.fetch_add(has_been_outage.into(), Relaxed);
        }
    }

    /// After the read of a range, the object still has to be read back.
    pub fn note_checked(&self, entry_index: u64, is_whole_object: bool) {
        self.counters.checked.fetch_add(1, Relaxed);
        if is_whole_object && self.take_unread_write(entry_index) == Some(true) {
            self.counters.read_after_outage.fetch_add(1, Relaxed);
        }
    }

    /// If the entry held an unread write, this returns whether there has been an outage since.
    fn take_unread_write(&self, entry_index: u64) -> Option<bool> {
        let since = self.entry(entry_index).unread_since.swap(NOT_UNREAD, Relaxed);
        (since != NOT_UNREAD).then(|| since != self.epoch.load(Relaxed))
    }

    pub fn has_unread_write(&self, entry_index: u64) -> bool {
        self.entry(entry_index).unread_since.load(Relaxed) != NOT_UNREAD
    }

    /// The writes before a run, such as those that filled the tree, are not the run's to read back.
    pub fn forget_unread_writes(&self) {
        for entry in &self.entries {
            entry.unread_since.store(NOT_UNREAD, Relaxed);
        }
    }

    pub fn note_outage(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    pub fn record_flaw(&self, entry_index: u64, flaw: ObjectFlaw) {
        if !self.is_verified {
            return;
        }
        self.counters.damaged.fetch_add(1, Relaxed);
        let mut flaws = self.lock_flaws();
        if flaws.len() < Integrity::MAX_LISTED_DAMAGE {
            flaws.push((entry_index, flaw));
        }
    }

    fn lock_flaws(&self) -> MutexGuard<'_, Vec<(u64, ObjectFlaw)>> {
        self.flaws.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds what has been counted and found since the last call.
    pub fn move_findings_to(&self, integrity: &mut Integrity, name_of: impl Fn(u64) -> String) {
        let take = |counter: &AtomicU64| counter.swap(0, Relaxed);
        let describe = |(entry_index, flaw): (u64, ObjectFlaw)| Damage {
            kind: flaw.kind,
            path: name_of(entry_index),
            offset_bytes: flaw.offset_bytes,
            flaw_offset_bytes: flaw.offset_bytes,
            detail: flaw.detail,
        };
        integrity.merge(Integrity {
            blocks_written: take(&self.counters.written),
            blocks_checked: take(&self.counters.checked),
            damaged_blocks: take(&self.counters.damaged),
            damage: self.lock_flaws().drain(..).map(describe).collect(),
            overwritten_unread_blocks: take(&self.counters.overwritten_unread),
            overwritten_after_outage_blocks: take(&self.counters.overwritten_after_outage),
            read_after_outage_blocks: take(&self.counters.read_after_outage),
            read_back: true,
            ..Integrity::default()
        });
    }

    /// Fills the buffer with an object's bytes from this offset on. It must not pass the object's end.
    pub fn fill(&self, version: ObjectVersion, mut offset: u64, mut buffer: &mut [u8]) {
        const CHUNK: u64 = CHUNK_BYTES as u64;
        let write_bits = u64::from(version.write_number) & ((1 << WRITE_BITS) - 1);
        let first_chunk = ((version.entry_index << WRITE_BITS) | write_bits) << CHUNK_BITS;
        let position_of = |offset: u64| self.salt.wrapping_add(first_chunk + offset / CHUNK);
        while !buffer.is_empty() {
            let skipped_bytes = (offset % CHUNK) as usize;
            let reaches_end = offset + buffer.len() as u64 >= version.bytes;
            let whole_chunks_bytes =
                if reaches_end { buffer.len() } else { buffer.len() / CHUNK_BYTES * CHUNK_BYTES };
            let filled_bytes = if skipped_bytes == 0 && whole_chunks_bytes > 0 {
                self.payload.fill_at(position_of(offset), &mut buffer[..whole_chunks_bytes]);
                whole_chunks_bytes
            } else {
                // What a chunk holds depends on its length, so all of it is made.
                let chunk_bytes = (version.bytes - offset / CHUNK * CHUNK).min(CHUNK) as usize;
                let mut chunk = [0; CHUNK_BYTES];
                self.payload.fill_at(position_of(offset), &mut chunk[..chunk_bytes]);
                let used_bytes = buffer.len().min(chunk_bytes - skipped_bytes);
                buffer[..used_bytes].copy_from_slice(&chunk[skipped_bytes..][..used_bytes]);
                used_bytes
            };
            offset += filled_bytes as u64;
            buffer = &mut buffer[filled_bytes..];
        }
    }
}
