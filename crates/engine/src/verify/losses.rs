//! Works out what a dataset's state and record demand of its data, and which of that is missing.

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use iogauge_core::judge::{CheckedDataset, RecordedTimes};
use iogauge_core::schema::v1::result::WriteRecord;

use super::history::History;
use super::record_format::{Entry, SegmentHeader, Write};
use super::recorder::APPEND_PAUSE;
use super::state_file::{SavedState, StateFolder};
use super::survey::{DataOrigin, Survey};
use super::tracker::{Accuracy, BlockTracker};
use crate::region::Region;

const US_PER_S: u64 = 1_000_000;
/// The delays in this much of the end of a record tell how far it was behind at a crash.
const FINAL_STRETCH_US: u64 = 200_000;

/// A series of write numbers, and the index of a file.
type FileInSeries = (u64, u32);

/// A dataset that an earlier command left. Read its blocks through `tracker`, then call `compare`.
#[derive(Debug)]
pub struct KeptDataset {
    /// Its generations are those of the last writes that are known to have completed.
    pub tracker: Arc<BlockTracker>,
    survey: Arc<Survey>,
    history: History,
    /// The state demands every write that completed before this time.
    state_covers_until_us: Option<u64>,
    /// The writes of the last run, and how many of them were durable.
    pub run_writes: u64,
    demanded_writes: u64,
}

impl KeptDataset {
    pub fn load(
        folder: &StateFolder,
        salt: u64,
        was_filled: bool,
        is_copy: bool,
    ) -> io::Result<KeptDataset> {
        // If the run is still going on, this order makes the record at least as new as the state.
        let SavedState { header, generations: mut demanded } = folder.load(salt)?;
        let region = header.parameters.region;
        let history = History::load(folder, salt, region)?;
        let flushed_writes = flushed_writes_by_file(&history);

        let mut latest = demanded.clone();
        let mut accuracy = header.accuracy();
        let mut run_writes = 0;
        let mut demanded_writes = 0;
        history.for_each_entry(|run, entry, _| {
            let Entry::Write(write) = entry else { return };
            let flushed_count = flushed_writes.get(&file_of(&write, run, region));
            let is_durable =
                write.is_write_through || flushed_count.is_some_and(|count| write.number < *count);
            for block in blocks_of(&write) {
                if write.generation > latest[block] {
                    latest[block] = write.generation;
                    accuracy = Accuracy::DurableOnly;
                }
                if is_durable {
                    demanded[block] = demanded[block].max(write.generation);
                }
            }
            if history.is_last_run(run) && !write.is_later_part {
                let is_in_state = write.generation <= demanded[write.first_block as usize];
                run_writes += 1;
                demanded_writes += u64::from(is_durable || is_in_state);
            }
        });
        if history.last_header().is_none() {
            // The state alone knows only the durable writes, and counts them by blocks.
            let filling_writes = u32::from(was_filled);
            let writes_by_block = demanded.iter().map(|it| it.saturating_sub(filling_writes));
            run_writes = writes_by_block.map(u64::from).sum();
            demanded_writes = run_writes;
        }

        let survey = Arc::new(Survey::new(demanded, DataOrigin { was_filled, is_copy }));
        let tracker = BlockTracker::with_generations(header.parameters.clone(), latest, accuracy);
        Ok(KeptDataset {
            tracker: Arc::new(tracker.with_survey(survey.clone())),
            survey,
            history,
            state_covers_until_us: header.covers_until_us,
            run_writes,
            demanded_writes,
        })
    }

    /// Whether the state was saved together with a record, of which nothing is left.
    pub fn has_lost_its_record(&self) -> bool {
        self.history.last_header().is_none() && self.state_covers_until_us.is_some()
    }

    pub fn demands_any_block(&self) -> bool {
        self.survey.demanded.iter().any(|&generation| generation > 0)
    }

    /// Compares the blocks that have been read with the record. The caller adds the path, and the
    /// damage that the tracker has found.
    pub fn compare(&self) -> CheckedDataset {
        let after_crash = self.tracker.accuracy == Accuracy::DurableOnly;
        let mut missing_block_writes = 0;
        let mut unrecorded_block_writes = 0;
        for (block, demanded) in self.survey.demanded.iter().enumerate() {
            let Some(found) = self.survey.found(block) else { continue };
            let latest = self.tracker.generation(block as u64);
            missing_block_writes += u64::from(demanded.saturating_sub(found.oldest));
            unrecorded_block_writes += u64::from(found.newest.saturating_sub(latest));
        }
        let losses = self.recorded_losses();
        let undated_writes = missing_block_writes.saturating_sub(losses.block_writes);
        let mut checked = CheckedDataset {
            salt: self.tracker.parameters.salt,
            run_writes: self.run_writes,
            demanded_writes: self.demanded_writes,
            lost_writes: losses.writes + undated_writes,
            undated_writes,
            ..CheckedDataset::default()
        };
        let Some(SegmentHeader { run, run_started_us, .. }) = self.history.last_header() else {
            checked.is_record_cut_short = after_crash && self.has_lost_its_record();
            return checked;
        };

        let last_frame_us = self
            .history
            .frames()
            .next_back()
            .map(|(_, frame)| frame.clock.latest_us(frame.until_us));
        let pace = RecordPace::of_last_run(&self.history, last_frame_us.unwrap_or(0));
        let end_us = if after_crash { last_frame_us } else { pace.last_write_us.or(last_frame_us) };
        let end_us = end_us.unwrap_or(*run_started_us);
        let gaps_us = self.history.gaps_us();
        let mut times = RecordedTimes {
            end_us,
            last_possible_start_us: if unrecorded_block_writes > 0 {
                u64::MAX
            } else {
                losses.times.last_held_start_us.max(gaps_us.last().map_or(0, |gap| gap.end))
            },
            clock_error_us: self.clock_error_us(&losses.times),
            ..losses.times
        };
        if after_crash {
            let late_block_writes =
                unrecorded_block_writes.saturating_sub(run.max_blocks_in_flight);
            let tail_s = pace.unrecorded_tail_s(late_block_writes);
            checked.is_record_cut_short = self.history.is_cut_short || tail_s.is_none();
            times.unchecked_s = tail_s.unwrap_or(0.0) + self.uncovered_s(&gaps_us);
            checked.integrity.record = Some(Box::new(WriteRecord {
                shares_storage_with: run.shares_storage_with.clone(),
                is_in_memory: run.is_in_memory,
                ..WriteRecord::default()
            }));
        }
        checked.times = Some(times);
        checked.datasets_of_run = run.datasets.clone();
        checked
    }

    /// The total length of the gaps in the record that the state does not make up for.
    fn uncovered_s(&self, gaps_us: &[Range<u64>]) -> f64 {
        let covered_us = self.state_covers_until_us.unwrap_or(0);
        gaps_us
            .iter()
            .map(|gap| to_seconds(gap.end.saturating_sub(gap.start.max(covered_us))))
            .sum()
    }

    /// How well the clocks were known at the moment that the data shows.
    fn clock_error_us(&self, times: &RecordedTimes) -> u64 {
        let mut frames = self.history.frames().map(|(_, frame)| frame);
        let frame =
            frames.find(|frame| frame.clock.latest_us(frame.until_us) >= times.last_held_start_us);
        frame.map_or(0, |frame| frame.clock.error_us)
    }

    fn recorded_losses(&self) -> RecordedLosses {
        let region = self.tracker.parameters.region;
        let mut losses = RecordedLosses::default();
        let times = &mut losses.times;
        // For each file, the lowest number of a lost write.
        let mut first_lost_numbers: HashMap<FileInSeries, u64> = HashMap::new();
        let mut counted_split_writes = HashSet::new();
        self.history.for_each_entry(|run, entry, _| match entry {
            Entry::Flush(flush) => {
                let first_lost = first_lost_numbers.get(&(run.series, flush.file_index));
                if first_lost.is_some_and(|number| *number < flush.covered_writes) {
                    lower_to(&mut times.first_lost_durable_us, flush.completed_us);
                }
            }
            Entry::Write(write) => {
                let fate = self.fate_of(&write);
                if fate.is_any_part_held {
                    times.last_held_start_us = times.last_held_start_us.max(write.started_us);
                }
                if fate.is_any_part_missing && !run.run.flushes {
                    lower_to(&mut times.oldest_missing_without_flushes_us, write.completed_us);
                }
                if fate.lost_blocks == 0 {
                    return;
                }
                let file = file_of(&write, run, region);
                losses.block_writes += fate.lost_blocks;
                if !write.is_split || counted_split_writes.insert((file, write.number)) {
                    losses.writes += 1;
                }
                lower_to(&mut times.oldest_lost_us, write.completed_us);
                if write.is_write_through {
                    lower_to(&mut times.first_lost_durable_us, write.completed_us);
                }
                let first_lost = first_lost_numbers.entry(file).or_insert(write.number);
                *first_lost = write.number.min(*first_lost);
            }
        });
        losses
    }

    /// A write that a later one has replaced counts as held.
    fn fate_of(&self, write: &Write) -> WriteFate {
        let mut fate = WriteFate::default();
        for block in blocks_of(write) {
            let Some(found) = self.survey.found(block) else { continue };
            fate.is_any_part_held |= found.newest >= write.generation;
            if found.oldest < write.generation {
                fate.is_any_part_missing = true;
                fate.lost_blocks += u64::from(write.generation <= self.survey.demanded[block]);
            }
        }
        fate
    }
}

#[derive(Default)]
struct WriteFate {
    is_any_part_held: bool,
    is_any_part_missing: bool,
    /// The blocks that lack the write although it was demanded.
    lost_blocks: u64,
}

#[derive(Default)]
struct RecordedLosses {
    writes: u64,
    /// The same writes, counted once for each block that lacks them.
    block_writes: u64,
    times: RecordedTimes,
}

/// How fast the last run wrote, and how closely its record followed.
#[derive(Default)]
struct RecordPace {
    last_write_us: Option<u64>,
    peak_blocks_per_s: f64,
    /// The longest time from an operation to its frame, at the end of the record.
    final_delay_us: u64,
}

impl RecordPace {
    fn of_last_run(history: &History, record_end_us: u64) -> RecordPace {
        let mut pace = RecordPace::default();
        let mut first_start_us = None;
        let mut second_end_us = 0;
        let mut blocks_in_second = 0;
        let mut peak_blocks = 0;
        history.for_each_entry(|run, entry, recorded_us| {
            let Entry::Write(write) = entry else { return };
            if !history.is_last_run(run) {
                return;
            }
            first_start_us.get_or_insert(write.started_us);
            pace.last_write_us = Some(write.completed_us);
            if write.completed_us >= second_end_us {
                second_end_us = write.completed_us.saturating_add(US_PER_S);
                blocks_in_second = 0;
            }
            blocks_in_second += u64::from(write.block_count);
            peak_blocks = blocks_in_second.max(peak_blocks);
            if record_end_us.saturating_sub(recorded_us) <= FINAL_STRETCH_US {
                let delay_us = recorded_us.saturating_sub(write.completed_us);
                pace.final_delay_us = pace.final_delay_us.max(delay_us);
            }
        });
        if let (Some(start_us), Some(end_us)) = (first_start_us, pace.last_write_us) {
            let peak_us = end_us.saturating_sub(start_us).clamp(1, US_PER_S);
            pace.peak_blocks_per_s = peak_blocks as f64 / to_seconds(peak_us);
        }
        pace
    }

    /// About how long the run went on after its record ends. Writes in the data that the record
    /// does not know are evidence of that. Returns `None` if there is no rate to judge them by.
    fn unrecorded_tail_s(&self, unrecorded_block_writes: u64) -> Option<f64> {
        let usual_s = to_seconds(self.final_delay_us).max(APPEND_PAUSE.as_secs_f64());
        if unrecorded_block_writes == 0 {
            return Some(usual_s);
        }
        let shown_s = unrecorded_block_writes as f64 / self.peak_blocks_per_s;
        shown_s.is_finite().then_some(usual_s.max(shown_s))
    }
}

/// For each file, how many of its writes a flush has made durable.
fn flushed_writes_by_file(history: &History) -> HashMap<FileInSeries, u64> {
    let mut flushed_writes = HashMap::new();
    history.for_each_entry(|run, entry, _| {
        if let Entry::Flush(flush) = entry {
            let count = flushed_writes.entry((run.series, flush.file_index)).or_default();
            *count = flush.covered_writes.max(*count);
        }
    });
    flushed_writes
}

fn file_of(write: &Write, run: &SegmentHeader, region: Region) -> FileInSeries {
    let blocks_per_file = region.file_bytes / region.unit_bytes;
    (run.series, (write.first_block / blocks_per_file) as u32)
}

fn blocks_of(write: &Write) -> Range<usize> {
    write.first_block as usize..write.first_block as usize + write.block_count as usize
}

fn lower_to(earliest_us: &mut Option<u64>, time_us: u64) {
    *earliest_us = Some(earliest_us.map_or(time_us, |earliest_us| earliest_us.min(time_us)));
}

fn to_seconds(duration_us: u64) -> f64 {
    duration_us as f64 / US_PER_S as f64
}
