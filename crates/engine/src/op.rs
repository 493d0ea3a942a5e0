//! One I/O operation, and the ways in which it can fail.

use std::ops::Range;
use std::{fmt, io};

use iogauge_core::workload::OpKind;

/// One operation.
///
/// The worker loop copies this struct for every operation, so it is kept small: a flush and an
/// operation on a tree of files store their own details in `offset` and `first_unit`. Make and read
/// those operations with the methods below.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Op {
    pub kind: OpKind,
    /// Which of the working set's files the operation is on.
    pub file_index: u32,
    /// In bytes from the start of that file.
    pub offset: u64,
    pub bytes: u32,
    /// The same range as `offset` and `bytes`, in the units of the working set's region.
    pub first_unit: u64,
    pub unit_count: u32,
    /// The system's code for the operation's own priority. Zero is the priority of its thread.
    pub priority_code: u16,
    /// Whether a write must be stored whole or not at all.
    pub is_atomic: bool,
}

const _: () = assert!(size_of::<Op>() == 32);

/// Which of its two possible names a file in a tree has. A rename changes it to the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TreeFileName {
    Original,
    Renamed,
}

impl TreeFileName {
    pub const BOTH: [TreeFileName; 2] = [TreeFileName::Original, TreeFileName::Renamed];

    pub fn other(self) -> TreeFileName {
        match self {
            TreeFileName::Original => TreeFileName::Renamed,
            TreeFileName::Renamed => TreeFileName::Original,
        }
    }
}

impl Op {
    /// A placeholder for a queue slot that has not been used yet.
    pub const UNUSED: Op = Op::flush(0);

    pub const fn flush(file_index: u32) -> Op {
        Op {
            kind: OpKind::Flush,
            file_index,
            offset: 0,
            bytes: 0,
            first_unit: 0,
            unit_count: 0,
            priority_code: 0,
            is_atomic: false,
        }
    }

    /// A flush of verified data. The epoch is the number of writes to the file that have completed,
    /// which are those that it makes durable.
    pub const fn flush_in_epoch(file_index: u32, epoch: u64) -> Op {
        Op { first_unit: epoch, ..Op::flush(file_index) }
    }

    /// The epoch of an operation made by [`Op::flush_in_epoch`].
    pub fn flush_epoch(&self) -> u64 {
        self.first_unit
    }

    /// An operation on one whole file of a tree.
    pub fn on_tree_file(kind: OpKind, entry_index: u64, name: TreeFileName, bytes: u32) -> Op {
        let first_unit = u64::from(name == TreeFileName::Renamed);
        Op { kind, offset: entry_index, bytes, first_unit, ..Op::UNUSED }
    }

    /// The same operation on one range of its file. All ranges of a file have the operation's size.
    pub fn with_tree_file_range(self, range_index: u32) -> Op {
        Op { unit_count: range_index, ..self }
    }

    /// The bytes of its file that an operation made by [`Op::on_tree_file`] covers.
    pub fn tree_file_range(&self) -> Range<u64> {
        let start = u64::from(self.unit_count) * u64::from(self.bytes);
        start..start + u64::from(self.bytes)
    }

    /// The entry index of an operation made by [`Op::on_tree_file`].
    pub fn tree_entry_index(&self) -> u64 {
        self.offset
    }

    /// The file name of an operation made by [`Op::on_tree_file`].
    pub fn tree_file_name(&self) -> TreeFileName {
        if self.first_unit == 0 { TreeFileName::Original } else { TreeFileName::Renamed }
    }
}

/// The bytes that an operation moved, or why it failed.
pub type OpResult = Result<u32, OpError>;

/// Why an operation failed. Unlike `io::Error`, it is `Copy` and never allocates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OpError {
    /// An error code of the operating system.
    System(i32),
    /// An error that has no such code.
    Other(io::ErrorKind),
}

impl From<io::Error> for OpError {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(code) => OpError::System(code),
            None => OpError::Other(error.kind()),
        }
    }
}

impl fmt::Display for OpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            OpError::System(code) => io::Error::from_raw_os_error(code).fmt(f),
            OpError::Other(kind) => kind.fmt(f),
        }
    }
}
