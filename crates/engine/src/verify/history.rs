//! Reads the record of a dataset: its writes and flushes in their order, and the gaps between them.

use std::io;
use std::ops::Range;

use iogauge_core::state_store::StoreClock;

use super::record_format::{Entry, Frame, SegmentHeader, Write, is_torn_tail, take_chunk};
use super::stamp::SECTOR_BYTES;
use super::state_file::StateFolder;
use crate::region::Region;

/// The writer starts a new segment long before this. Only a damaged or foreign file is longer.
const MAX_SEGMENT_BYTES: u64 = 256 << 20;
/// This much of a segment is read to recognise a dataset or its run.
const RECOGNITION_RECORD_BYTES: u64 = 256 << 10;
/// To recognise a dataset, this many of its oldest writes are tried, and as many other blocks.
const RECOGNITION_BLOCKS: usize = 64;
const RECOGNITION_BYTES_PER_BLOCK: u64 = 4096;

#[derive(Debug)]
struct Segment {
    header: SegmentHeader,
    bytes: Vec<u8>,
    /// Each frame, with the place of its entries in `bytes`.
    frames: Vec<(Frame, Range<usize>)>,
    /// Whether the frames are followed by more than an interrupted append would leave.
    is_damaged: bool,
}

impl Segment {
    fn decode(bytes: Vec<u8>, salt: u64) -> Option<Segment> {
        let mut rest = &bytes[..];
        let header = SegmentHeader::decode(take_chunk(&mut rest)?).filter(|it| it.salt == salt)?;
        let mut frames = Vec::new();
        while let Some(mut chunk) = take_chunk(&mut rest) {
            let frame = Frame::decode(&mut chunk)?;
            let start = chunk.as_ptr().addr() - bytes.as_ptr().addr();
            frames.push((frame, start..start + chunk.len()));
        }
        let is_damaged = !is_torn_tail(rest);
        Some(Segment { header, bytes, frames, is_damaged })
    }
}

/// All that is left of a dataset's record. Its times are on the clock of the record's machine.
#[derive(Debug)]
pub struct History {
    region: Region,
    segments: Vec<Segment>,
    /// Whether the run is known to have gone on after the last frame that could be read.
    pub is_cut_short: bool,
}

impl History {
    pub fn load(folder: &StateFolder, salt: u64, region: Region) -> io::Result<History> {
        let mut history = History { region, segments: Vec::new(), is_cut_short: false };
        for stored in folder.segments(salt)? {
            let bytes = folder.store.read(&stored.file.name, 0, MAX_SEGMENT_BYTES)?;
            let segment = Segment::decode(bytes, salt);
            // Damage to any segment but the last shows as a gap, or as writes without a time.
            history.is_cut_short = segment.as_ref().is_none_or(|segment| segment.is_damaged);
            history.segments.extend(segment);
        }
        history.is_cut_short |= folder.is_marked_behind(salt)?;
        Ok(history)
    }

    pub fn last_header(&self) -> Option<&SegmentHeader> {
        self.segments.last().map(|segment| &segment.header)
    }

    pub fn is_last_run(&self, header: &SegmentHeader) -> bool {
        self.last_header().is_some_and(|last| is_same_run(last, header))
    }

    /// Each frame, with the header of its segment.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = (&SegmentHeader, Frame)> {
        self.segments
            .iter()
            .flat_map(|segment| segment.frames.iter().map(|(frame, _)| (&segment.header, *frame)))
    }

    /// The stretches of runs whose operations are missing in whole or in part, apart from the ends
    /// of the runs.
    pub fn gaps_us(&self) -> Vec<Range<u64>> {
        let mut gaps = Vec::new();
        let mut previous: Option<(&SegmentHeader, Frame)> = None;
        for (header, frame) in self.frames() {
            let covered_until_us = match previous {
                Some((earlier, frame)) if is_same_run(earlier, header) => frame.until_us,
                _ => header.run_started_us,
            };
            let gap_end_us = if frame.has_gap { frame.until_us } else { frame.since_us };
            if gap_end_us > covered_until_us {
                let clock = frame.clock;
                gaps.push(clock.earliest_us(covered_until_us)..clock.latest_us(gap_end_us));
            }
            previous = Some((header, frame));
        }
        gaps
    }

    /// Visits the entries in their order, with the time at which each was recorded. A start is the
    /// earliest that it can have been, and a completion the latest.
    pub fn for_each_entry(&self, mut visit: impl FnMut(&SegmentHeader, Entry, u64)) {
        for segment in &self.segments {
            for (frame, range) in &segment.frames {
                let recorded_us = frame.clock.latest_us(frame.until_us);
                let mut bytes = &segment.bytes[range.clone()];
                while let Some(entry) = Entry::decode(frame.since_us, &mut bytes) {
                    if let Some(entry) = self.on_store_clock(entry, frame.clock) {
                        visit(&segment.header, entry, recorded_us);
                    }
                }
            }
        }
    }

    /// Returns `None` for a write outside the region.
    fn on_store_clock(&self, entry: Entry, clock: StoreClock) -> Option<Entry> {
        // The clock counts whole microseconds, so an operation may have completed one later.
        let latest_us = |time_us: u64| clock.latest_us(time_us).saturating_add(1);
        match entry {
            Entry::Flush(mut flush) => {
                flush.completed_us = latest_us(flush.completed_us);
                Some(Entry::Flush(flush))
            }
            Entry::Write(write) => {
                let end_block = write.first_block.checked_add(write.block_count.into())?;
                // The clocks were compared after the write, and may have drifted while it lasted.
                let latency_us = write.completed_us - write.started_us;
                let drift_us =
                    if clock.error_us > 0 { latency_us / StoreClock::DRIFT_DIVISOR } else { 0 };
                let is_inside = write.block_count > 0 && end_block <= self.region.unit_count();
                is_inside.then_some(Entry::Write(Write {
                    started_us: clock.earliest_us(write.started_us).saturating_sub(drift_us),
                    completed_us: latest_us(write.completed_us),
                    ..write
                }))
            }
        }
    }
}

fn is_same_run(a: &SegmentHeader, b: &SegmentHeader) -> bool {
    (a.series, a.run_started_us) == (b.series, b.run_started_us)
}

/// A run that wrote a dataset.
#[derive(Debug)]
pub struct RecordedRun {
    /// On the clock of the record's machine, because a power cut can reset that of the writer.
    pub started_us: u64,
    /// The salt and the target of each dataset that it wrote.
    pub datasets: Vec<(u64, String)>,
}

/// Returns `None` if the dataset has no record that can be read.
pub fn last_recorded_run(folder: &StateFolder, salt: u64) -> Option<RecordedRun> {
    let newest = folder.segments(salt).ok()?.pop()?;
    let bytes = folder.store.read(&newest.file.name, 0, RECOGNITION_RECORD_BYTES).ok()?;
    let Segment { header, frames, .. } = Segment::decode(bytes, salt)?;
    let clock = frames.first().map_or(StoreClock::default(), |(frame, _)| frame.clock);
    let started_us = clock.latest_us(header.run_started_us);
    Some(RecordedRun { started_us, datasets: header.run.datasets })
}

/// Whether a file or device holds a dataset, however far behind its state. That is so if any sector
/// that is tried was written for that place in that dataset. `read_at` reads at an offset.
pub fn holds_dataset(
    folder: &StateFolder,
    salt: u64,
    read_at: impl Fn(&mut [u8], u64) -> io::Result<usize>,
) -> bool {
    let Ok(state) = folder.load(salt) else { return false };
    let region = state.header.parameters.region;
    let stamper = state.header.parameters.stamper();
    let mut bytes = vec![0; region.unit_bytes.min(RECOGNITION_BYTES_PER_BLOCK) as usize];
    let mut is_stamped = |block_index: u64| {
        let position_bytes = block_index * region.unit_bytes;
        let first_sector = position_bytes / SECTOR_BYTES as u64;
        read_at(&mut bytes, region.start_bytes + position_bytes).is_ok()
            && stamper.generations_in(&bytes, first_sector).any(|found| found.is_some())
    };

    let written_blocks =
        || (0..).zip(&state.generations).filter(|(_, generation)| **generation > 0);
    let step = written_blocks().count() / RECOGNITION_BLOCKS + 1;
    written_blocks().step_by(step).any(|(block_index, _)| is_stamped(block_index))
        || first_recorded_blocks(folder, salt, region).into_iter().any(is_stamped)
}

/// Even a copy that is far behind holds the blocks that were written first.
fn first_recorded_blocks(folder: &StateFolder, salt: u64, region: Region) -> Vec<u64> {
    let oldest_segment = folder.segments(salt).ok().and_then(|segments| {
        let bytes = folder.store.read(&segments.first()?.file.name, 0, RECOGNITION_RECORD_BYTES);
        Segment::decode(bytes.ok()?, salt)
    });
    let start = History { region, segments: Vec::from_iter(oldest_segment), is_cut_short: true };
    let mut blocks = Vec::new();
    start.for_each_entry(|_, entry, _| match entry {
        Entry::Write(write) if blocks.len() < RECOGNITION_BLOCKS => blocks.push(write.first_block),
        _ => {}
    });
    blocks
}
