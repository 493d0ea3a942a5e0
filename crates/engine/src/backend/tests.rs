//! One suite of tests for every backend that works on real files.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use iogauge_core::workload::{OpKind, Poll};
use iogauge_host::Access;
use iogauge_host::prelude::*;

use super::blocking::{BlockingBackend, BlockingTarget};
use super::{Backend, BackendSpec, Buffers, LocalFile, Slot, Wait};
use crate::clock::now_ns;
use crate::op::{Op, OpResult};

const BLOCK_BYTES: u32 = 4096;

type BuildBackend<B> = fn(&BackendSpec, &[Arc<LocalFile>]) -> io::Result<B>;

fn create_empty_file(path: &Path) -> LocalFile {
    File::create(path).unwrap();
    let access = Access { write: true, ..Access::default() };
    LocalFile::reopenable(System::open_file(path, access).unwrap(), access, path.to_owned())
}

/// Two empty files. Reopening the first gives a third file, so that a test can tell the handles
/// apart.
fn create_test_files(directory: &Path) -> [Arc<LocalFile>; 2] {
    let origin = create_empty_file(&directory.join("reopened")).origin;
    let first = LocalFile { origin, ..create_empty_file(&directory.join("first")) };
    [Arc::new(first), Arc::new(create_empty_file(&directory.join("second")))]
}

/// Each slot has a block of its own, and the slots alternate between the two files.
fn op_for_slot(kind: OpKind, slot_index: usize) -> Op {
    Op {
        kind,
        file_index: slot_index as u32 % 2,
        offset: slot_index as u64 / 2 * u64::from(BLOCK_BYTES),
        bytes: BLOCK_BYTES,
        unit_count: 1,
        ..Op::UNUSED
    }
}

fn read(slot_index: usize) -> Op {
    op_for_slot(OpKind::Read, slot_index)
}

fn write(slot_index: usize) -> Op {
    op_for_slot(OpKind::Write, slot_index)
}

struct TestedBackend<B> {
    backend: B,
    /// In the order of their indexes.
    free_slots: Vec<Slot>,
}

impl<B: Backend> TestedBackend<B> {
    /// Runs one operation in each of the first `count` slots, and returns the results in that
    /// order.
    fn run(&mut self, count: usize, make_op: impl Fn(usize) -> Op) -> Vec<OpResult> {
        for slot in self.free_slots.drain(..count) {
            let op = make_op(slot.index());
            self.backend.queue(slot, &op);
        }
        let foreign_slot = Buffers::new(1, 1).unwrap().take_slots().remove(0);
        let lent_buffer = self.backend.buffers().get(&foreign_slot, BLOCK_BYTES);
        assert!(lent_buffer.is_empty(), "a lent buffer must be out of reach");

        self.backend.submit().unwrap();
        let mut completions = Vec::new();
        while completions.len() < count {
            self.backend.reap(Wait::Forever, &mut completions).unwrap();
        }
        completions.sort_by_key(|completion| completion.slot.index());
        assert!(completions.iter().map(|completion| completion.slot.index()).eq(0..count));

        let results = completions.iter().map(|completion| completion.result).collect();
        self.free_slots.splice(..0, completions.into_iter().map(|completion| completion.slot));
        results
    }

    fn fill_buffers(&mut self, byte_for_slot: impl Fn(usize) -> u8) {
        for slot in &self.free_slots {
            self.backend.buffers().get(slot, BLOCK_BYTES).fill(byte_for_slot(slot.index()));
        }
    }

    fn assert_written_data_is_read_back(&mut self) {
        let depth = self.free_slots.len();
        let whole_blocks = vec![Ok(BLOCK_BYTES); depth];
        let byte_for_slot = |slot_index: usize| slot_index as u8 | 1;

        self.fill_buffers(byte_for_slot);
        assert_eq!(self.run(depth, write), whole_blocks);
        assert_eq!(self.run(1, |_| Op::flush(0)), [Ok(0)]);
        self.fill_buffers(|_| 0);
        assert_eq!(self.run(depth, read), whole_blocks);
        for slot in &self.free_slots {
            let expected = [byte_for_slot(slot.index()); BLOCK_BYTES as usize];
            assert_eq!(self.backend.buffers().get(slot, BLOCK_BYTES), expected);
        }
    }

    fn assert_waiting_while_idle_returns_nothing(&mut self) {
        let until_ns = now_ns() + 2_000_000;
        let mut completions = Vec::new();
        self.backend.reap(Wait::No, &mut completions).unwrap();
        while now_ns() < until_ns {
            self.backend.reap(Wait::Until(until_ns), &mut completions).unwrap();
        }
        assert!(completions.is_empty());
    }
}

fn run_suite<B: Backend>(build: BuildBackend<B>, depths: &[u32], poll: Poll) {
    for &depth in depths {
        let directory = tempfile::tempdir().unwrap();
        let spec = BackendSpec { depth, largest_block_bytes: BLOCK_BYTES as usize, poll };
        let mut backend = build(&spec, &create_test_files(directory.path())).unwrap();
        let free_slots = backend.buffers().take_slots();
        let mut tested = TestedBackend { backend, free_slots };

        assert_eq!(tested.run(1, read), [Ok(0)], "the file is empty");
        tested.assert_written_data_is_read_back();

        tested.backend.reopen_file(0);
        assert_eq!(tested.run(1, read), [Ok(0)], "the reopened file is empty");

        assert_eq!(tested.run(1, write), [Ok(BLOCK_BYTES)]);
        tested.backend.truncate_file(0).unwrap();
        assert_eq!(tested.run(1, read), [Ok(0)], "the truncated file is empty");

        let impossible_write = |slot_index| Op { offset: 1 << 63, ..write(slot_index) };
        assert!(tested.run(1, impossible_write)[0].is_err(), "an error is a completion");

        tested.assert_waiting_while_idle_returns_nothing();

        // Dropping the backend with an operation still queued must be safe.
        tested.backend.queue(tested.free_slots.remove(0), &read(0));
    }
}

#[test]
fn blocking() {
    let build: BuildBackend<_> = |spec, files| {
        let targets = files.iter().map(|file| file.clone() as Arc<dyn BlockingTarget>);
        BlockingBackend::new(spec, targets.collect())
    };
    run_suite(build, &[1, 8], Poll::Off);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Linux AIO, which some sandboxes lack"]
fn aio() {
    run_suite(super::aio::AioBackend::new, &[1, 8], Poll::Off);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs io_uring, which containers often block"]
fn io_uring() {
    use super::uring::UringBackend;
    run_suite(UringBackend::new, &[1, 7, 5000], Poll::Off);
    run_suite(UringBackend::new, &[8], Poll::Spin);
    run_suite(UringBackend::new, &[8], Poll::Submit);
}

#[test]
#[cfg(windows)]
fn iocp() {
    run_suite(super::iocp::IocpBackend::new, &[1, 7, 300], Poll::Off);
}
