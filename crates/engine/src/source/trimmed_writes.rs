//! The writes that wait for a trim of their range.

use std::collections::VecDeque;

use iogauge_core::workload::{OpKind, Stream};

use crate::op::Op;

#[derive(Debug)]
pub struct TrimmedWrites {
    /// The writes whose trims have completed, in that order. Each trim has freed a slot, so there
    /// are never more of them than the queue depth.
    due_writes: VecDeque<Op>,
    trims_in_flight: u32,
}

impl TrimmedWrites {
    /// `None` if the stream does not trim before it writes.
    pub fn for_stream(stream: &Stream) -> Option<Self> {
        stream.trims_each_write().then(|| TrimmedWrites {
            due_writes: VecDeque::with_capacity(stream.depth as usize),
            trims_in_flight: 0,
        })
    }

    /// Turns a write into its trim. The write becomes due when that has succeeded.
    pub fn replace_by_trim(&mut self, write: &mut Op) {
        write.kind = OpKind::Trim;
        self.trims_in_flight += 1;
    }

    pub fn handle_success(&mut self, op: &Op) {
        if op.kind == OpKind::Trim {
            self.trims_in_flight -= 1;
            self.due_writes.push_back(Op { kind: OpKind::Write, ..*op });
        }
    }

    pub fn take_due_write(&mut self) -> Option<Op> {
        self.due_writes.pop_front()
    }

    pub fn has_trims_in_flight(&self) -> bool {
        self.trims_in_flight > 0
    }
}
