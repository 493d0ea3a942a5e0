//! Failed operations: giving up, or riding out an outage.

use std::sync::Arc;

use iogauge_core::evidence::Pause;

use super::State;
use crate::backend::Backend;
use crate::board::{Fault, NEVER, Page};

/// Between attempts. An outage is measured to within this.
const RETRY_NS: u64 = 50_000_000;
/// How long after the end of the run the storage still gets to come back.
const LAST_CHANCE_NS: u64 = 5_000_000_000;

#[derive(Debug)]
pub struct Retries {
    /// Slots that wait for their next attempt, and the result of their last.
    parked: Vec<(u32, i32)>,
    next_ns: u64,
    has_failed: Box<[bool]>,
    failing: u32,
    /// The present outage: when its first operation was submitted, and the errors since.
    outage: (u64, u64),
    give_up_ns: u64,
}

impl Retries {
    pub fn new(depth: usize) -> Self {
        let (parked, has_failed) = (Vec::with_capacity(depth), vec![false; depth].into());
        Retries {
            parked,
            next_ns: NEVER,
            has_failed,
            failing: 0,
            outage: (NEVER, 0),
            give_up_ns: NEVER,
        }
    }
}

impl<B: Backend> State<B> {
    #[cold]
    pub(super) fn fail(&mut self, slot: u32, result: i32, page: &mut Page) {
        page.errors += 1;
        let Some(retries) = &mut self.retries else { return self.drop_failed(slot, result) };
        retries.parked.push((slot, result));
        retries.next_ns = retries.next_ns.min(self.now_ns + RETRY_NS);
        retries.failing +=
            u32::from(!std::mem::replace(&mut retries.has_failed[slot as usize], true));
        retries.outage =
            (retries.outage.0.min(self.slots[slot as usize].submitted_ns), retries.outage.1 + 1);
    }

    fn drop_failed(&mut self, slot: u32, result: i32) {
        self.give_up(Fault::Op(self.slots[slot as usize].op, result));
        self.board.flights[slot as usize].clear();
        self.free.push(slot);
    }

    /// An outage is over when every operation that failed in it has succeeded.
    pub(super) fn recovered(&mut self, slot: u32, page: &mut Page) {
        let Some(retries) =
            self.retries.as_mut().filter(|retries| retries.has_failed[slot as usize])
        else {
            return;
        };
        retries.has_failed[slot as usize] = false;
        retries.failing -= 1;
        if retries.failing == 0 {
            let (since_ns, errors) = std::mem::replace(&mut retries.outage, (NEVER, 0));
            page.add_pause(Pause {
                start_ns: since_ns - self.start_ns,
                duration_ns: self.now_ns - since_ns,
                errors,
            });
        }
    }

    /// Tries parked operations again if it is time, and returns when it next is. They keep their
    /// buffers and their times, so the outage counts in their latency.
    pub(super) fn retry(&mut self) -> u64 {
        let Some(mut retries) = self.retries.take_if(|retries| retries.next_ns <= self.now_ns)
        else {
            return self.retries.as_ref().map_or(NEVER, |retries| retries.next_ns);
        };
        if self.ending {
            retries.give_up_ns = retries.give_up_ns.min(self.now_ns + LAST_CHANCE_NS);
        }
        retries.parked.sort_unstable_by_key(|&(slot, _)| self.slots[slot as usize].op.file);
        let mut reopened = None;
        for (slot, result) in retries.parked.drain(..) {
            let op = self.slots[slot as usize].op;
            if self.now_ns >= retries.give_up_ns {
                self.drop_failed(slot, result);
                continue;
            }
            // If the file cannot be opened yet, the old handle is tried again.
            if reopened.replace(op.file) != Some(op.file)
                && let Some(Ok(file)) = self.opener.as_ref().map(|opener| opener.open(op.file))
            {
                self.backend.replace_file(op.file, Arc::new(file));
            }
            self.backend.queue(slot, &op);
        }
        retries.next_ns = NEVER;
        self.retries = Some(retries);
        NEVER
    }
}
