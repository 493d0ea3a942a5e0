//! Decides whether a worker may have another operation. It may have done its amount of I/O, be at
//! the end of a pass, or be ahead of the streams that it keeps in proportion with.

use std::sync::Arc;

use iogauge_core::workload::{OpKind, Stream};

use super::op_source::NextOp;
use super::worker_part::share_of;
use crate::job::WorkerControl;
use crate::op::Op;
use crate::stats::{SharedNumber, WorkerStats};

/// Besides its queue depth, a worker may be this many operations ahead of its weight, and this share
/// of all that it has done. It cannot be woken by the others, so without a lead it would hold back
/// even the slowest of them.
const LEAD_OPS: f64 = 32.0;
const LEAD_SHARE: f64 = 0.002;

/// The I/O after which one worker ends, and how much of it the worker has issued.
#[derive(Debug)]
pub struct Amount {
    max_bytes: u64,
    max_ops: u64,
    issued_bytes: SharedNumber,
    issued_ops: SharedNumber,
}

impl Amount {
    /// One worker's share of what its stream does on one target.
    pub fn of_worker(stream: &Stream, worker_index: u32, pass_bytes: u64) -> Amount {
        let share = |total: u64| {
            let range = share_of(total, stream.workers, worker_index);
            range.end - range.start
        };
        // Shares of whole blocks add up to the amount, where each would otherwise be rounded up.
        let block_bytes = stream.only_block_bytes().unwrap_or(1);
        let lifetime = stream.lifetime;
        let limits_bytes = [
            lifetime.amount_bytes.map(|bytes| share(bytes.div_ceil(block_bytes)) * block_bytes),
            lifetime.passes.map(|passes| pass_bytes.saturating_mul(passes.into())),
        ];
        Amount {
            max_bytes: limits_bytes.into_iter().flatten().min().unwrap_or(u64::MAX),
            max_ops: lifetime.ops.map_or(u64::MAX, share),
            issued_bytes: SharedNumber::default(),
            issued_ops: SharedNumber::default(),
        }
    }

    pub fn is_issued(&self) -> bool {
        self.issued_bytes.get() >= self.max_bytes || self.issued_ops.get() >= self.max_ops
    }

    /// From 0 to 1.
    pub fn issued_share(&self) -> f64 {
        if self.is_issued() {
            return 1.0;
        }
        let share_of_bytes = self.issued_bytes.get() as f64 / self.max_bytes as f64;
        share_of_bytes.max(self.issued_ops.get() as f64 / self.max_ops as f64)
    }
}

/// A worker of a stream that has a weight.
#[derive(Debug)]
pub struct WeightedWorker {
    pub stats: Arc<WorkerStats>,
    /// Its part of the stream's weight.
    pub weight: f64,
}

impl WeightedWorker {
    fn ops_per_weight(&self) -> f64 {
        let kinds = OpKind::ALL.into_iter().filter(|kind| kind.is_scheduled());
        kinds.map(|kind| self.stats.completed_ops(kind).get()).sum::<u64>() as f64 / self.weight
    }
}

/// Keeps one worker from getting ahead of the slowest of the weighted workers.
#[derive(Debug)]
pub struct WeightLimit {
    all_workers: Arc<[WeightedWorker]>,
    weight: f64,
    depth: u32,
    issued_ops: u64,
    /// The other workers are looked at again only when this many operations have been issued.
    allowed_ops: u64,
}

impl WeightLimit {
    pub fn new(all_workers: Arc<[WeightedWorker]>, weight: f64, depth: u32) -> Self {
        WeightLimit { all_workers, weight, depth, issued_ops: 0, allowed_ops: 0 }
    }

    fn is_ahead(&mut self) -> bool {
        if self.issued_ops >= self.allowed_ops {
            let running = self.all_workers.iter().filter(|worker| !worker.stats.is_finished());
            let slowest = running.map(WeightedWorker::ops_per_weight).fold(f64::INFINITY, f64::min);
            let fair_ops = slowest * self.weight;
            self.allowed_ops =
                (fair_ops * (1.0 + LEAD_SHARE) + LEAD_OPS + f64::from(self.depth)) as u64;
        }
        self.issued_ops >= self.allowed_ops
    }
}

#[derive(Debug, Default)]
pub struct Gate {
    pub amount: Option<Arc<Amount>>,
    /// This is set during a warm-up, whose operations do not count towards the amount.
    pub warmup_control: Option<Arc<WorkerControl>>,
    /// This is set if the cache is dropped after each pass.
    pub pass_bytes: Option<u64>,
    bytes_in_pass: u64,
    pub weight_limit: Option<WeightLimit>,
}

impl Gate {
    /// Returns true once, when the warm-up has just ended.
    pub fn notice_end_of_warmup(&mut self) -> bool {
        self.warmup_control.take_if(|control| control.is_measuring()).is_some()
    }

    pub fn admit(&mut self) -> NextOp {
        if self.has_issued_amount() {
            NextOp::Finished
        } else if self.is_at_end_of_pass()
            || self.weight_limit.as_mut().is_some_and(WeightLimit::is_ahead)
        {
            NextOp::Blocked
        } else {
            NextOp::Ready
        }
    }

    pub fn take_end_of_pass(&mut self) -> bool {
        let is_between_passes = self.is_at_end_of_pass() && !self.has_issued_amount();
        if is_between_passes {
            self.bytes_in_pass = 0;
        }
        is_between_passes
    }

    fn has_issued_amount(&self) -> bool {
        self.amount.as_ref().is_some_and(|amount| amount.is_issued())
    }

    fn is_at_end_of_pass(&self) -> bool {
        self.pass_bytes.is_some_and(|bytes| self.bytes_in_pass >= bytes.max(1))
    }

    #[inline]
    pub fn count_towards_weight(&mut self) {
        if let Some(limit) = &mut self.weight_limit {
            limit.issued_ops += 1;
        }
    }

    pub fn count(&mut self, op: &Op) {
        let bytes = u64::from(op.bytes);
        self.bytes_in_pass += bytes;
        self.count_towards_weight();
        if let (Some(amount), None) = (&self.amount, &self.warmup_control) {
            amount.issued_bytes.add(bytes);
            amount.issued_ops.add(1);
        }
    }
}
