//! What the worker loop asks of every backend.

use std::io;

use iogauge_core::schema::v1::bucket::RequestCounts;
use iogauge_core::workload::Poll;

use super::buffers::{Buffers, Slot};
use crate::clock::{self, NEVER};
use crate::op::{Op, OpResult};

/// What a backend is built for.
#[derive(Debug, Clone, Copy)]
pub struct BackendSpec {
    pub depth: u32,
    pub largest_block_bytes: usize,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub poll: Poll,
}

/// An operation that has ended. It gives the operation's slot back.
#[derive(Debug)]
pub struct Completion {
    pub slot: Slot,
    pub result: OpResult,
}

/// What a backend that makes HTTP requests has to tell besides its completions.
#[derive(Debug)]
pub struct RequestReport {
    pub counts: RequestCounts,
    /// Whether a long transfer has moved on. The storage has then not stalled.
    pub has_progressed: bool,
}

/// How long [`Backend::reap`] may wait for a first completion.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wait {
    No,
    /// Until this time on the backend's clock, in nanoseconds.
    Until(u64),
    /// This is allowed only while operations are in flight.
    Forever,
}

impl Wait {
    /// The time at which the wait ends if nothing completes.
    pub fn deadline_ns(self) -> u64 {
        match self {
            Wait::No => 0,
            Wait::Until(until_ns) => until_ns,
            Wait::Forever => NEVER,
        }
    }
}

/// A backend has one slot and one buffer for each unit of queue depth. It owns the buffers, and
/// does not free them while an operation is in flight.
pub trait Backend {
    /// The clock by which the operations are timed.
    #[inline]
    fn now_ns(&self) -> u64 {
        clock::now_ns()
    }

    fn buffers(&mut self) -> &mut Buffers;

    /// Queues an operation on the slot's buffer. It starts no later than the next `submit` or
    /// `reap`. The backend keeps the slot until it returns it in a [`Completion`].
    fn queue(&mut self, slot: Slot, op: &Op);

    /// Starts the operations that are queued.
    fn submit(&mut self) -> io::Result<()>;

    /// Starts the operations that are queued, and appends those that have ended to `completions`.
    /// It may return early with none. An error means that the backend itself is broken.
    fn reap(&mut self, wait: Wait, completions: &mut Vec<Completion>) -> io::Result<()>;

    /// Opens a file again after an error, for the operations that are queued from now on. If that
    /// is not possible yet, the old handle stays in use.
    fn reopen_file(&mut self, _file_index: u32) {}

    /// Cuts a file to a length of zero, so that appending can start again.
    fn truncate_file(&mut self, _file_index: u32) -> io::Result<()> {
        Ok(())
    }

    /// How many operations the system has finished within the call that was only meant to start
    /// them, since this was last asked.
    #[inline(always)]
    fn take_synchronous_count(&mut self) -> u64 {
        0
    }

    /// Whether the backend makes the data of writes itself, so that the buffers need no filling.
    #[inline(always)]
    fn makes_own_data(&self) -> bool {
        false
    }

    /// What has happened since this was last asked. It is `Some` after each completed request.
    #[inline(always)]
    fn take_request_report(&mut self) -> Option<RequestReport> {
        None
    }

    /// When the first byte of data arrived, for a read that has just completed in this slot.
    fn first_byte_ns(&self, _slot: &Slot) -> Option<u64> {
        None
    }

    /// What the user should know about how this backend was set up.
    fn setup_note(&self) -> Option<String> {
        None
    }

    /// When the next operation will complete. Only a simulated backend can know that.
    #[cfg(feature = "sim")]
    fn next_completion_ns(&self) -> u64 {
        NEVER
    }
}

/// Waits until no operation uses the backend's buffers. A backend calls this when it is dropped.
#[cfg(not(target_os = "macos"))]
pub fn wait_for_all_completions(backend: &mut impl Backend) {
    let mut completions = Vec::new();
    while backend.buffers().lent_count() > 0 {
        if backend.reap(Wait::Forever, &mut completions).is_err() {
            return;
        }
        completions.clear();
    }
}

/// Decodes the result of an operation as Linux reports it: a byte count, or a negated error code.
#[cfg(target_os = "linux")]
#[inline(always)]
pub fn decode_kernel_result(result: i32) -> OpResult {
    if result >= 0 { Ok(result as u32) } else { Err(crate::op::OpError::System(-result)) }
}

/// The flags of `pwritev2` that an operation asks for.
#[cfg(target_os = "linux")]
#[inline(always)]
pub fn write_flags(op: &Op) -> u32 {
    u32::from(op.is_atomic) * iogauge_host::RWF_ATOMIC
}
