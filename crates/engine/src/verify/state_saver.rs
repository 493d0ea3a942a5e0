//! Keeps a dataset's state file up to date while a run writes to the dataset.
//!
//! The file lists only the writes that are known to be durable. After a power cut, the data must
//! therefore be at least as new as the file says.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use iogauge_host::steady_time_us;

use super::record_health::RecordHealth;
use super::state_file::{Coverage, StateFolder};
use super::tracker::{Accuracy, BlockTracker};

const MIN_SAVE_INTERVAL: Duration = Duration::from_secs(2);
/// The pause after a save is at least this many times as long as the save took, so that saving a
/// large state does not become a load of its own.
const PAUSE_PER_SAVE_TIME: u32 = 50;

/// When a write that has completed is durable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// At once, because the streams write through.
    OnCompletion,
    AfterFlush,
}

/// The handle on the thread that saves the state. If it is dropped, the thread saves what is
/// durable once more and ends, and nobody waits for it.
#[derive(Debug)]
pub struct StateSaver {
    tracker: Arc<BlockTracker>,
    stop_sender: Sender<Accuracy>,
    thread: JoinHandle<()>,
}

impl StateSaver {
    /// The state is saved once before this returns, so that it no longer claims to be exact when
    /// the first write is issued.
    pub fn start(
        folder: StateFolder,
        target_path: Option<String>,
        tracker: Arc<BlockTracker>,
        durability: Durability,
        health: Arc<RecordHealth>,
    ) -> io::Result<StateSaver> {
        let mut durable = DurableWrites::new(&tracker, durability);
        if tracker.has_unflushed_writes() {
            // An earlier run of this command has failed, so only its state knows what is durable.
            durable.start_from(folder.load(tracker.parameters.salt)?.generations);
        }
        let saving = SavingThread { folder, target_path, tracker: tracker.clone(), durable };
        saving.save_durable_writes()?;
        let (stop_sender, stop_receiver) = channel();
        let thread = std::thread::Builder::new()
            .name("iogauge-state".into())
            .spawn(move || saving.run(&stop_receiver, &health))?;
        Ok(StateSaver { tracker, stop_sender, thread })
    }

    /// Saves the state for the last time. `is_flushed` says whether the dataset has been flushed
    /// since its last write. The health has any error.
    pub fn finish(self, is_flushed: bool) {
        let is_exact = is_flushed
            && !self.tracker.has_unflushed_writes()
            && !self.tracker.has_unfinished_writes();
        let _ =
            self.stop_sender.send(if is_exact { Accuracy::Exact } else { Accuracy::DurableOnly });
        let _ = self.thread.join();
    }
}

struct SavingThread {
    folder: StateFolder,
    target_path: Option<String>,
    tracker: Arc<BlockTracker>,
    durable: DurableWrites,
}

impl SavingThread {
    /// A save that fails is tried again, since the folder may be full only for a moment.
    fn run(mut self, stop_receiver: &Receiver<Accuracy>, health: &RecordHealth) {
        let mut pause = MIN_SAVE_INTERVAL;
        let mut is_saved = true;
        loop {
            let stop_request = stop_receiver.recv_timeout(pause);
            let save_start = Instant::now();
            let result = if stop_request == Ok(Accuracy::Exact) {
                self.save(&self.tracker.generations(), Coverage::Exact)
            } else if self.durable.update(&self.tracker) || !is_saved {
                self.save_durable_writes()
            } else {
                Ok(())
            };
            is_saved = result.inspect_err(|error| health.note_error(error)).is_ok();
            if stop_request != Err(RecvTimeoutError::Timeout) {
                return;
            }
            pause = MIN_SAVE_INTERVAL.max(save_start.elapsed() * PAUSE_PER_SAVE_TIME);
        }
    }

    fn save_durable_writes(&self) -> io::Result<()> {
        let time_us = self.folder.store.clock().earliest_us(self.durable.covers_until_us());
        self.save(&self.durable.generations, Coverage::DurableUntil { time_us })
    }

    fn save(&self, generations: &[u32], coverage: Coverage) -> io::Result<()> {
        let target_path = self.target_path.as_deref();
        self.folder.save(target_path, &self.tracker.parameters, generations, coverage)
    }
}

/// The writes that are known to be durable, and those that the next flush will make durable.
#[derive(Debug)]
struct DurableWrites {
    /// For each block, the generation that is durable.
    generations: Vec<u32>,
    /// For each block, the generation that had been written when its file was last looked at.
    pending_generations: Vec<u32>,
    files: Vec<FileProgress>,
    durability: Durability,
}

#[derive(Debug, Clone, Copy)]
struct FileProgress {
    /// The pending generations are durable once a flush has covered this many writes.
    pending_writes: u64,
    /// The pending generations hold every write that completed before this time.
    pending_until_us: u64,
    /// The same for the durable generations.
    durable_until_us: u64,
}

impl DurableWrites {
    /// No write may be in flight.
    fn new(tracker: &BlockTracker, durability: Durability) -> Self {
        let now_us = steady_time_us();
        let generations = tracker.generations();
        let files = (0..tracker.parameters.region.file_count).map(|file_index| FileProgress {
            pending_writes: tracker.completed_writes(file_index),
            pending_until_us: now_us,
            durable_until_us: now_us,
        });
        DurableWrites {
            pending_generations: generations.clone(),
            generations,
            files: files.collect(),
            durability,
        }
    }

    /// Takes only these generations as durable, until a flush covers the others.
    fn start_from(&mut self, durable_generations: Vec<u32>) {
        self.generations = durable_generations;
        self.durability = Durability::AfterFlush;
    }

    fn covers_until_us(&self) -> u64 {
        self.files.iter().map(|file| file.durable_until_us).min().unwrap_or(0)
    }

    /// Returns whether more writes are durable than before.
    fn update(&mut self, tracker: &BlockTracker) -> bool {
        let mut has_changed = false;
        for file_index in 0..self.files.len() {
            has_changed |= self.update_file(file_index, tracker);
        }
        has_changed
    }

    fn update_file(&mut self, file_index: usize, tracker: &BlockTracker) -> bool {
        let blocks_per_file = self.generations.len() / self.files.len();
        let blocks = file_index * blocks_per_file..(file_index + 1) * blocks_per_file;
        let file = &mut self.files[file_index];
        let needs_flush = self.durability == Durability::AfterFlush;
        if needs_flush && tracker.flushed_writes(file_index as u32) < file.pending_writes {
            return false;
        }
        let now_us = steady_time_us();
        let mut has_changed = false;
        for block_index in blocks {
            let latest = tracker.generation(block_index as u64);
            let durable = if needs_flush { self.pending_generations[block_index] } else { latest };
            has_changed |= self.generations[block_index] != durable;
            self.generations[block_index] = durable;
            self.pending_generations[block_index] = latest;
        }
        *file = FileProgress {
            // This is read after the generations, so it counts every write that they show.
            pending_writes: tracker.completed_writes(file_index as u32),
            pending_until_us: now_us,
            durable_until_us: if needs_flush { file.pending_until_us } else { now_us },
        };
        has_changed
    }
}

#[cfg(test)]
mod tests {
    use iogauge_core::workload::OpKind;

    use super::*;
    use crate::op::Op;
    use crate::region::Region;
    use crate::verify::tracker::VerifyParameters;

    #[test]
    fn only_a_flush_that_began_after_a_write_makes_it_durable() {
        let region = Region { file_count: 2, start_bytes: 0, file_bytes: 1024, unit_bytes: 512 };
        let tracker = BlockTracker::unwritten(VerifyParameters {
            salt: 9,
            compress_ratio: 1.0,
            region,
            pattern: None,
            is_pattern_only: false,
        });
        let mut durable = DurableWrites::new(&tracker, Durability::AfterFlush);
        let begin_flush =
            |file_index| Op::flush_in_epoch(file_index, tracker.completed_writes(file_index));

        let flush_of_second_file_before_writes = begin_flush(1);
        for (file_index, first_unit) in [(0, 0), (1, 3)] {
            let write =
                Op { kind: OpKind::Write, file_index, first_unit, unit_count: 1, ..Op::UNUSED };
            assert!(tracker.try_reserve(&write));
            assert!(!tracker.try_reserve(&write));
            tracker.handle_success(&write, &[], false);
        }
        assert!(!durable.update(&tracker));

        let flush_of_first_file_after_writes = begin_flush(0);
        assert!(!durable.update(&tracker));

        tracker.handle_success(&flush_of_second_file_before_writes, &[], false);
        tracker.handle_success(&flush_of_first_file_after_writes, &[], false);
        assert!(durable.update(&tracker));
        assert_eq!(durable.generations, [1, 0, 0, 0]);
    }
}
