//! Tells storage that has hung from storage that is only slow.

use iogauge_core::units::NS_PER_S;
use iogauge_core::workload::OpKind;

use super::describe::oldest_operation;
use crate::worker_group::WorkerGroup;

/// One flush may have gigabytes to write, and shows no progress meanwhile.
const FLUSH_TIMEOUT_NS: u64 = 300 * NS_PER_S;

/// While storage works, at least one of these numbers keeps changing.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Progress {
    completed_ops: u64,
    transfer_steps: u64,
    in_flight_ops: usize,
}

#[derive(Debug)]
pub struct HangDetector {
    timeout_ns: u64,
    last_progress: Progress,
    last_change_ns: u64,
}

impl HangDetector {
    pub fn new(timeout_s: u64, now_ns: u64) -> Self {
        HangDetector {
            timeout_ns: timeout_s * NS_PER_S,
            last_progress: Progress::default(),
            last_change_ns: now_ns,
        }
    }

    /// Looks at the workers, and returns whether they have made no progress for too long.
    pub fn has_timed_out(&mut self, group: &WorkerGroup, now_ns: u64) -> bool {
        let progress = Progress {
            completed_ops: group.completed_ops(|_| true),
            transfer_steps: group.all_stats().map(|stats| stats.transfer_steps.get()).sum(),
            in_flight_ops: group.all_stats().map(|stats| stats.in_flight().count()).sum(),
        };
        if progress != self.last_progress {
            self.last_progress = progress;
            self.last_change_ns = now_ns;
        }
        let is_flushing = oldest_operation(group).is_some_and(|(op, _)| op.kind == OpKind::Flush);
        let timeout_ns = if is_flushing { FLUSH_TIMEOUT_NS } else { self.timeout_ns };
        now_ns.saturating_sub(self.last_change_ns) > timeout_ns
    }
}
