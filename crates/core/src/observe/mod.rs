//! Somebody else's I/O: single operations, logs of counters, and what `capture` makes of them.

mod document;
mod log;

pub use document::{Basis, Capture, Fidelity, FileUse, KindUse, Observed, Value};
pub use log::{Counter, Log, Rates};

use crate::workload::OpKind;

/// One read, write, flush or trim.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Io {
    /// From any origin; None in a trace without times.
    pub at_ns: Option<u64>,
    pub kind: OpKind,
    /// Tells its file or device from others.
    pub space: u64,
    pub offset: Option<u64>,
    pub bytes: u64,
    pub latency_ns: Option<u64>,
    /// It went through the page cache.
    pub buffered: bool,
    /// It was durable when it completed.
    pub durable: bool,
}

impl Io {
    pub fn new(kind: OpKind, at_ns: Option<u64>, offset: Option<u64>, bytes: u64) -> Io {
        Io {
            at_ns,
            kind,
            space: 0,
            offset,
            bytes,
            latency_ns: None,
            buffered: false,
            durable: false,
        }
    }

    /// From a request to a Linux block device, with flags such as `FWFS`: its transfer, if it has
    /// one, and whether a flush comes first.
    pub fn of_request(flags: &[u8], at_ns: u64, offset: u64, bytes: u64) -> (Option<Io>, bool) {
        let own = flags.strip_prefix(b"F");
        let kind = match own.unwrap_or(flags) {
            [b'R', ..] => Some(OpKind::Read),
            [b'W', ..] => Some(OpKind::Write),
            [b'D', ..] => Some(OpKind::Trim),
            _ => None,
        };
        let durable = own.unwrap_or(flags).get(1) == Some(&b'F');
        (
            kind.filter(|_| bytes > 0)
                .map(|kind| Io { durable, ..Io::new(kind, Some(at_ns), Some(offset), bytes) }),
            own.is_some(),
        )
    }
}

/// The names of files, by their space. It stops growing, so that a trace takes bounded memory.
#[derive(Debug, Clone, Default)]
pub struct Names(std::collections::HashMap<u64, String>);

impl Names {
    pub const MOST: usize = 20_000;

    pub fn add(&mut self, space: u64, name: &str) {
        if self.0.len() < Self::MOST {
            self.0.entry(space).or_insert_with(|| name.chars().take(400).collect());
        }
    }

    pub fn get(&self, space: u64) -> Option<&str> {
        self.0.get(&space).map(String::as_str)
    }
}
