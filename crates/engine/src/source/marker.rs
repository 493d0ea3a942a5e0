//! Gives single operations a priority of their own, and makes writes atomic.

use iogauge_core::workload::{OpKind, PriorityShare, Stream};
use iogauge_host::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::op::Op;
use crate::random::scramble;
use crate::stats::PriorityName;

#[derive(Debug)]
pub struct OpMarker {
    /// Each with the system's code for its priority.
    shares: Vec<(PriorityShare, u16)>,
    makes_writes_atomic: bool,
    rng: Xoshiro256PlusPlus,
}

impl OpMarker {
    pub fn is_needed_by(stream: &Stream) -> bool {
        stream.has_priority_shares() || stream.has_atomic_writes()
    }

    pub fn new(stream: &Stream, seed: u64) -> Self {
        OpMarker {
            shares: coded_shares(stream).collect(),
            makes_writes_atomic: stream.has_atomic_writes(),
            // These draws must not follow those that choose the operations.
            rng: SeedableRng::seed_from_u64(scramble(!seed)),
        }
    }

    /// The priorities that the stream's operations can have. It is empty if they all have the same.
    pub fn priorities(stream: &Stream) -> Vec<PriorityName> {
        let mut priorities: Vec<PriorityName> = coded_shares(stream)
            .map(|(share, code)| PriorityName { code, name: share.priority_text() })
            .collect();
        if !priorities.is_empty() {
            let name =
                stream.io.priority.map_or("default".to_owned(), |priority| priority.to_string());
            priorities.push(PriorityName { code: 0, name });
        }
        priorities.sort_by_key(|priority| priority.code);
        priorities.dedup_by_key(|priority| priority.code);
        priorities
    }

    pub fn mark(&mut self, op: &mut Op) {
        op.is_atomic = self.makes_writes_atomic && op.kind == OpKind::Write;
        op.priority_code = 0;
        let mut draw_pct = 100.0 * self.rng.random::<f64>();
        for (share, code) in &self.shares {
            if share.matches(op.kind, op.bytes.into()) {
                if draw_pct < share.pct {
                    op.priority_code = *code;
                    return;
                }
                draw_pct -= share.pct;
            }
        }
    }
}

/// Planning has refused the stream if the system has no such codes.
fn coded_shares(stream: &Stream) -> impl Iterator<Item = (PriorityShare, u16)> {
    let used_shares = stream.priority_shares.iter().filter(|share| stream.uses_share(share));
    used_shares.filter_map(|share| {
        Some((*share, System::operation_priority_code(share.priority, share.hint)?))
    })
}
