//! The writes that a worker has yet to read back during the run.

use std::collections::VecDeque;

use iogauge_core::workload::{OpKind, Stream};

use crate::op::Op;

#[derive(Debug)]
pub struct ReadBackQueue {
    /// The reads that are due, in their order.
    due_reads: VecDeque<Op>,
    /// The reads of the writes since the last group became due.
    next_group: Vec<Op>,
    group_size: usize,
    /// While the first due read waits for its write, other writes go on until this many are due.
    max_due_count: usize,
    /// Independent random offsets are read back in ascending order, as in fio.
    sorts_groups: bool,
}

impl ReadBackQueue {
    /// `None` if the stream reads nothing back.
    pub fn for_stream(stream: &Stream) -> Option<Self> {
        let (group_size, max_due_count) = Self::sizes(stream)?;
        Some(ReadBackQueue {
            due_reads: VecDeque::with_capacity(max_due_count + group_size),
            next_group: Vec::with_capacity(group_size),
            group_size,
            max_due_count,
            sorts_groups: stream.seeks() && !stream.visits_each_block_once(),
        })
    }

    /// The memory that one worker of the stream needs for this.
    pub fn memory_bytes(stream: &Stream) -> u64 {
        let (group_size, max_due_count) = Self::sizes(stream).unwrap_or_default();
        ((max_due_count + 2 * group_size) * size_of::<Op>()) as u64
    }

    fn sizes(stream: &Stream) -> Option<(usize, usize)> {
        let group_size = stream.verify_every.filter(|_| stream.reads_writes_back())? as usize;
        Some((group_size, group_size + 2 * stream.depth as usize))
    }

    pub fn first_due(&self) -> Option<Op> {
        self.due_reads.front().copied()
    }

    pub fn remove_first_due(&mut self) {
        self.due_reads.pop_front();
    }

    pub fn is_full(&self) -> bool {
        self.due_reads.len() >= self.max_due_count
    }

    pub fn add_write(&mut self, write: &Op) {
        self.next_group.push(Op { kind: OpKind::Read, ..*write });
        if self.next_group.len() == self.group_size {
            if self.sorts_groups {
                self.next_group.sort_unstable_by_key(|read| read.first_unit);
            }
            self.due_reads.extend(self.next_group.drain(..));
        }
    }
}
