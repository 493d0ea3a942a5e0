//! Records seeded runs, and checks their data after power cuts, rollbacks and snapshots. What was
//! durable is worked out here in the plainest way, apart from the code under test.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use iogauge_core::judge::{CheckId, CheckedData, Run, verification_run};
use iogauge_core::schema::v1::result::{Recovery, Verdict};
use iogauge_core::state_store::{StateStore, StoreClock, StoreLocation, StoredFile};
use iogauge_core::workload::OpKind;
use iogauge_host::steady_time_us;

use super::stamp::SECTOR_BYTES;
use super::*;
use crate::op::Op;
use crate::random::scramble;
use crate::region::Region;

const SALT: u64 = 9;
const BLOCKS_PER_FILE: usize = 12;
const BLOCK_COUNT: usize = 2 * BLOCKS_PER_FILE;
const SECTORS_PER_BLOCK: usize = 2;
const BLOCK_BYTES: usize = SECTORS_PER_BLOCK * SECTOR_BYTES;
const PARAMETERS: VerifyParameters = VerifyParameters {
    pattern: None,
    is_pattern_only: false,
    salt: SALT,
    compress_ratio: 1.0,
    region: Region {
        file_count: 2,
        start_bytes: 0,
        file_bytes: (BLOCKS_PER_FILE * BLOCK_BYTES) as u64,
        unit_bytes: BLOCK_BYTES as u64,
    },
};

#[derive(Debug, Default)]
struct MemoryStore {
    files: Mutex<BTreeMap<String, Vec<u8>>>,
    /// A write then stores half of its bytes, and fails.
    is_full: AtomicBool,
}

impl StateStore for MemoryStore {
    fn describe(&self) -> String {
        "memory".to_owned()
    }

    fn locate(&self) -> Option<StoreLocation> {
        None
    }

    fn clock(&self) -> StoreClock {
        StoreClock::default()
    }

    fn list(&self) -> io::Result<Vec<StoredFile>> {
        let files = self.files.lock().unwrap();
        let describe = |(name, bytes): (&String, &Vec<u8>)| StoredFile {
            name: name.clone(),
            size_bytes: bytes.len() as u64,
        };
        Ok(files.iter().map(describe).collect())
    }

    fn read(&self, name: &str, offset_bytes: u64, max_bytes: u64) -> io::Result<Vec<u8>> {
        let files = self.files.lock().unwrap();
        let bytes = files.get(name).ok_or(ErrorKind::NotFound)?;
        Ok(bytes.iter().skip(offset_bytes as usize).take(max_bytes as usize).copied().collect())
    }

    fn write(&self, name: &str, offset_bytes: u64, bytes: &[u8]) -> io::Result<()> {
        let mut files = self.files.lock().unwrap();
        let file = files.entry(name.to_owned()).or_default();
        let fails = self.is_full.load(Relaxed) && !bytes.is_empty();
        file.truncate(offset_bytes as usize);
        file.extend(if fails { &bytes[..bytes.len() / 2] } else { bytes });
        if fails { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn flush(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut files = self.files.lock().unwrap();
        let bytes = files.remove(from).ok_or(ErrorKind::NotFound)?;
        files.insert(to.to_owned(), bytes);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.files.lock().unwrap().remove(name);
        Ok(())
    }
}

/// A write, with the generation that it gives to each of its blocks.
type BlockWrites = Vec<(usize, u32)>;

enum InFlight {
    Write(BlockWrites),
    /// The indexes of the completed writes that the flush covers.
    Flush(Vec<usize>),
}

/// A run on a device with two files, with operations of several sizes in flight together.
struct RecordedRun {
    store: Arc<MemoryStore>,
    folder: StateFolder,
    tracker: Arc<BlockTracker>,
    recorder: Option<WriteRecorder>,
    health: Arc<RecordHealth>,
    flushes: bool,
    random: u64,
    in_flight: Vec<(Op, InFlight)>,
    /// Each with whether it is durable.
    completed: Vec<(BlockWrites, bool)>,
    /// For each block, the generation of the last write that has begun.
    begun: Vec<u32>,
}

impl RecordedRun {
    fn start(seed: u64, flushes: bool) -> Self {
        let store = Arc::new(MemoryStore::default());
        let folder = StateFolder { store: store.clone(), host_name: None };
        let tracker = Arc::new(BlockTracker::unwritten(PARAMETERS));
        let health = Arc::new(RecordHealth::default());
        let run = RunDescription { flushes, max_blocks_in_flight: 24, ..Default::default() };
        let pause = Duration::ZERO;
        let recorder =
            WriteRecorder::start(folder.clone(), tracker.clone(), run, pause, health.clone());
        let coverage = Coverage::DurableUntil { time_us: steady_time_us() };
        folder.save(Some("disk"), &PARAMETERS, &tracker.generations(), coverage).unwrap();
        RecordedRun {
            store,
            folder,
            tracker,
            recorder: Some(recorder.unwrap()),
            health,
            flushes,
            random: seed,
            in_flight: Vec::new(),
            completed: Vec::new(),
            begun: vec![0; BLOCK_COUNT],
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random = scramble(self.random.wrapping_add(1));
        (self.random % limit as u64) as usize
    }

    fn take_steps(&mut self, count: usize) {
        for _ in 0..count {
            let file_index = self.below(2);
            match self.below(8) {
                0 if self.flushes => self.begin_flush(file_index),
                0..=3 => self.begin_write(file_index),
                _ if !self.in_flight.is_empty() => {
                    let index = self.below(self.in_flight.len());
                    self.complete(index);
                }
                _ => {}
            }
        }
    }

    fn begin_write(&mut self, file_index: usize) {
        let count = 1 + self.below(3);
        let first = file_index * BLOCKS_PER_FILE + self.below(BLOCKS_PER_FILE - count + 1);
        let op = Op {
            kind: OpKind::Write,
            file_index: file_index as u32,
            first_unit: first as u64,
            unit_count: count as u32,
            ..Op::UNUSED
        };
        if self.tracker.try_reserve(&op) {
            self.tracker.stamp_blocks(&op, &mut vec![0; count * BLOCK_BYTES]);
            let mut blocks = Vec::new();
            for block in first..first + count {
                self.begun[block] += 1;
                blocks.push((block, self.begun[block]));
            }
            self.in_flight.push((op, InFlight::Write(blocks)));
        }
    }

    fn begin_flush(&mut self, file_index: usize) {
        let is_in_file =
            |&index: &usize| self.completed[index].0[0].0 / BLOCKS_PER_FILE == file_index;
        let covered = (0..self.completed.len()).filter(is_in_file).collect();
        let file_index = file_index as u32;
        let op = Op::flush_in_epoch(file_index, self.tracker.completed_writes(file_index));
        self.in_flight.push((op, InFlight::Flush(covered)));
    }

    fn complete(&mut self, index: usize) {
        let (op, in_flight) = self.in_flight.swap_remove(index);
        self.tracker.handle_success(&op, &[], false);
        match in_flight {
            InFlight::Write(blocks) => self.completed.push((blocks, false)),
            InFlight::Flush(covered) => {
                for index in covered {
                    self.completed[index].1 = true;
                }
            }
        }
    }

    /// Completes and flushes all that is in flight, and lets some time pass.
    fn settle(&mut self) {
        for file_index in [0, 1] {
            while !self.in_flight.is_empty() {
                self.complete(0);
            }
            self.begin_flush(file_index);
            self.complete(0);
        }
        std::thread::sleep(Duration::from_micros(20));
    }

    fn durable_writes(&self) -> impl Iterator<Item = &BlockWrites> {
        self.completed.iter().filter(|(_, is_durable)| *is_durable).map(|(blocks, _)| blocks)
    }

    /// For each sector, its generation after a power cut on honest storage.
    fn honest_power_cut(&mut self) -> Vec<u32> {
        let mut durable = [0; BLOCK_COUNT];
        for &(block, generation) in self.durable_writes().flatten() {
            durable[block] = generation.max(durable[block]);
        }
        let blocks = (0..BLOCK_COUNT).flat_map(|block| [block; SECTORS_PER_BLOCK]);
        let choose = |block: usize| {
            durable[block] + self.below((self.begun[block] - durable[block]) as usize + 1) as u32
        };
        blocks.map(choose).collect()
    }

    fn stop_recording(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            recorder.finish();
        }
    }

    fn verify(&mut self, sectors: &[u32], is_copy: bool) -> Run {
        self.stop_recording();
        verify_sectors(&self.folder, sectors, is_copy)
    }

    fn wait_until(&self, condition: impl Fn(&Self) -> bool) {
        while !condition(self) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn verify_sectors(folder: &StateFolder, sectors: &[u32], is_copy: bool) -> Run {
    let dataset = KeptDataset::load(folder, SALT, false, is_copy).unwrap();
    let mut bytes = vec![0; BLOCK_COUNT * BLOCK_BYTES];
    for ((sector, &generation), number) in bytes.chunks_mut(SECTOR_BYTES).zip(sectors).zip(0..) {
        if generation > 0 {
            PARAMETERS.stamper().write_block(sector, number, generation);
        }
    }
    let read = Op { kind: OpKind::Read, unit_count: BLOCK_COUNT as u32, ..Op::UNUSED };
    assert!(dataset.tracker.try_reserve(&read));
    dataset.tracker.handle_success(&read, &bytes, false);
    let mut checked = dataset.compare();
    checked.integrity.read_back = true;
    dataset.tracker.move_findings_to(&mut checked.integrity, |_| "disk".to_owned());
    verification_run(CheckedData { datasets: vec![checked], ..CheckedData::default() }, is_copy)
}

fn recovery(run: &Run) -> &Recovery {
    run.integrity.as_ref().unwrap().recovery.as_ref().unwrap()
}

fn verdict(run: &Run, id: CheckId) -> Verdict {
    run.check(id).unwrap().status
}

#[test]
fn honest_storage_is_never_accused_and_exactly_the_durable_writes_are_demanded() {
    for seed in 0..200 {
        let mut run = RecordedRun::start(seed, true);
        run.take_steps(20 + seed as usize);
        let sectors = run.honest_power_cut();
        let result = run.verify(&sectors, false);
        assert_eq!(result.error, None, "seed {seed}");
        assert_eq!(recovery(&result).run_writes, run.completed.len() as u64, "seed {seed}");
        assert_eq!(recovery(&result).demanded_writes, run.durable_writes().count() as u64);
    }
}

#[test]
fn a_rollback_loses_exactly_the_durable_writes_since_and_is_a_consistent_copy() {
    let mut losing_count = 0;
    for seed in 0..200 {
        let mut run = RecordedRun::start(seed, true);
        run.take_steps(100);
        let sectors = run.honest_power_cut();
        run.take_steps(seed as usize);
        let is_missing = |&(block, generation): &(usize, u32)| {
            let mut block_sectors =
                sectors[block * SECTORS_PER_BLOCK..].iter().take(SECTORS_PER_BLOCK);
            block_sectors.any(|found| *found < generation)
        };
        let lost_count = run.durable_writes().filter(|write| write.iter().any(is_missing)).count();
        losing_count += u32::from(lost_count > 0);

        let as_original = run.verify(&sectors, false);
        assert_eq!(recovery(&as_original).lost_writes, lost_count as u64, "seed {seed}");
        assert_eq!(as_original.error.is_some(), lost_count > 0, "seed {seed}");
        let as_copy = run.verify(&sectors, true);
        assert_eq!(as_copy.error, None, "seed {seed}");
        // A write that never completed is not in the record, so its place in the order is unknown.
        if !run.in_flight.iter().any(|(op, _)| op.kind == OpKind::Write) {
            assert_eq!(recovery(&as_copy).consistent, Some(true), "seed {seed}");
        }
    }
    assert!(losing_count > 150, "{losing_count}");
}

/// The first file from an earlier moment than the second.
fn copy_of_two_moments(run: &mut RecordedRun, between: impl Fn(&mut RecordedRun)) -> Vec<u32> {
    let whole_blocks = |run: &RecordedRun| -> Vec<u32> {
        run.begun.iter().flat_map(|&generation| [generation; SECTORS_PER_BLOCK]).collect()
    };
    run.take_steps(100);
    let early = whole_blocks(run);
    run.take_steps(100);
    between(run);
    run.take_steps(100);
    let late = whole_blocks(run);
    run.settle();
    [&early[..early.len() / 2], &late[late.len() / 2..]].concat()
}

#[test]
fn files_from_two_moments_are_not_consistent() {
    for seed in 0..50 {
        let mut run = RecordedRun::start(seed, true);
        let sectors = copy_of_two_moments(&mut run, RecordedRun::settle);
        let result = run.verify(&sectors, true);
        assert_eq!(verdict(&result, CheckId::RecoveryPoint), Verdict::Fail, "seed {seed}");
        assert!(result.error.unwrap().contains("not one consistent moment"));
    }
}

#[test]
fn without_flushes_files_from_two_moments_are_undecided_and_not_consistent() {
    let mut run = RecordedRun::start(1, false);
    let sectors = copy_of_two_moments(&mut run, |_| std::thread::sleep(Duration::from_millis(1)));
    assert_eq!(verdict(&run.verify(&sectors, true), CheckId::RecoveryPoint), Verdict::Unknown);
}

/// A run whose record has several frames. Returns the data too, and the name of the segment.
fn run_with_frames() -> (RecordedRun, Vec<u32>, String) {
    let mut run = RecordedRun::start(3, true);
    let name = StateFolder::segment_name(SALT, 0);
    let size_bytes = |run: &RecordedRun| run.store.files.lock().unwrap()[&name].len();
    for _ in 0..4 {
        let earlier_bytes = size_bytes(&run);
        run.take_steps(30);
        run.settle();
        run.wait_until(|run| size_bytes(run) > earlier_bytes);
    }
    let sectors = run.honest_power_cut();
    run.stop_recording();
    (run, sectors, name)
}

#[test]
fn a_torn_or_damaged_record_never_accuses_the_storage() {
    let (mut run, sectors, name) = run_with_frames();
    let intact = run.store.read(&name, 0, u64::MAX).unwrap();
    let mut cut_short_count = 0;
    for position in 0..intact.len() {
        let mut with_flipped_bit = intact.clone();
        with_flipped_bit[position] ^= 4;
        let with_zeroed_tail = [&intact[..position], &vec![0; intact.len() - position]].concat();
        for damaged in [&intact[..position], &with_zeroed_tail, &with_flipped_bit] {
            run.store.write(&name, 0, damaged).unwrap();
            let result = run.verify(&sectors, false);
            assert_eq!(result.error, None, "at byte {position}");
            cut_short_count += usize::from(recovery(&result).is_record_cut_short);
        }
    }
    assert!(cut_short_count > intact.len() / 2, "damage in the middle must be named");
}

#[test]
fn losses_older_than_the_record_are_counted_but_give_no_consistent_moment() {
    let (mut run, _, name) = run_with_frames();
    run.folder
        .save(Some("disk"), &PARAMETERS, &run.tracker.generations(), Coverage::Exact)
        .unwrap();
    run.store.remove(&name).unwrap();
    let result = run.verify(&[1; BLOCK_COUNT * SECTORS_PER_BLOCK], true);
    let later_writes: u32 = run.begun.iter().map(|count| count.saturating_sub(1)).sum();
    assert_eq!(recovery(&result).undated_writes, u64::from(later_writes));
    assert_eq!(recovery(&result).behind_s, None);
    assert_eq!(verdict(&result, CheckId::RecoveryPoint), Verdict::Unknown);
}

#[test]
fn a_full_folder_is_tried_again_and_until_then_the_gap_is_not_claimed() {
    for has_room_again in [false, true] {
        let mut run = RecordedRun::start(5, true);
        run.take_steps(100);
        run.settle();
        let has_recorded_all = |run: &RecordedRun| {
            let dataset = KeptDataset::load(&run.folder, SALT, false, false).unwrap();
            dataset.run_writes == run.completed.len() as u64
        };
        run.wait_until(has_recorded_all);
        let sectors = run.honest_power_cut();
        run.store.is_full.store(true, Relaxed);
        run.take_steps(100);
        run.settle();
        run.wait_until(|run| run.folder.is_marked_behind(SALT).unwrap());
        assert!(run.health.so_far().error.is_some());
        run.store.is_full.store(!has_room_again, Relaxed);

        let result = run.verify(&sectors, false);
        let expected = if has_room_again { Verdict::Fail } else { Verdict::Unknown };
        assert_eq!(verdict(&result, CheckId::Integrity), expected);
        assert_eq!(recovery(&result).is_record_cut_short, !has_room_again);
    }
}

#[test]
fn data_that_is_far_ahead_of_its_record_is_no_pass() {
    let (mut run, sectors, _) = run_with_frames();
    let much_later: Vec<u32> = sectors.iter().map(|generation| generation + 1_000_000).collect();
    let result = run.verify(&much_later, false);
    assert_eq!(verdict(&result, CheckId::Integrity), Verdict::Unknown);
    assert!(recovery(&result).unchecked_s > Some(1.0));
}

#[test]
fn a_copy_from_before_or_long_after_its_record_is_not_called_consistent() {
    let (mut run, sectors, _) = run_with_frames();
    let much_later: Vec<u32> = sectors.iter().map(|generation| generation + 1_000_000).collect();
    let blank = vec![0; sectors.len()];
    for (copy, words) in [(&much_later, "not known how far"), (&blank, "It is at least")] {
        let result = run.verify(copy, true);
        assert_eq!(recovery(&result).consistent, None);
        let check = result.check(CheckId::RecoveryPoint).unwrap();
        assert_eq!(check.status, Verdict::Unknown);
        assert!(check.message.contains(words), "{}", check.message);
    }
    let check = run.verify(&blank, false).checks.remove(0);
    assert_eq!(check.status, Verdict::Fail);
    assert!(check.message.contains("the volume that the run wrote to"), "{}", check.message);
}

#[test]
fn a_state_that_release_0_1_saved_before_a_crash_is_still_demanded() {
    let mut state = concat!(
        r#"{"format":"iogauge-verify-state","version":1,"target":"disk","terms":{"salt":9,"#,
        r#""compress":1.0,"region":{"files":2,"start_bytes":0,"file_bytes":12288,"#,
        r#""grain_bytes":1024}},"exact":false}"#,
        "\n"
    )
    .as_bytes()
    .to_vec();
    state.extend([2u32; BLOCK_COUNT].map(u32::to_le_bytes).as_flattened());
    state.extend(xxhash_rust::xxh3::xxh3_64(&state).to_le_bytes());
    let folder = StateFolder { store: Arc::new(MemoryStore::default()), host_name: None };
    folder.store.write(&StateFolder::state_name(SALT), 0, &state).unwrap();

    let mut sectors = [3; BLOCK_COUNT * SECTORS_PER_BLOCK];
    let check = verify_sectors(&folder, &sectors, false).checks.remove(0);
    assert_eq!(check.status, Verdict::Pass);
    assert!(check.message.contains("last 4 s or more could not be checked"), "{}", check.message);
    sectors[5] = 1;
    assert_eq!(recovery(&verify_sectors(&folder, &sectors, false)).lost_writes, 1);
}

#[test]
fn a_dataset_is_recognised_by_its_first_write_alone() {
    let mut run = RecordedRun::start(7, true);
    run.begin_write(0);
    run.settle();
    run.take_steps(300);
    run.stop_recording();
    let (first_block, generation) = run.completed[0].0[0];
    for salt in [SALT, SALT + 1] {
        let read_at = |bytes: &mut [u8], offset: u64| {
            bytes.fill(0);
            if offset == (first_block * BLOCK_BYTES) as u64 {
                let stamper = VerifyParameters { salt, ..PARAMETERS }.stamper();
                stamper.write_block(bytes, offset / SECTOR_BYTES as u64, generation);
            }
            Ok(bytes.len())
        };
        assert_eq!(holds_dataset(&run.folder, SALT, read_at), salt == SALT);
    }
}
