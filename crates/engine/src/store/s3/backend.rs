//! The backend for a bucket. One thread keeps a request in flight for each slot.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use iogauge_core::workload::ObjectTransfer;
use iogauge_host::prelude::*;
use iogauge_s3::{Bucket, Client, EventLoop, RetryLimits};

use super::dataset::ObjectTree;
use super::object_ops::ObjectWorker;
use crate::backend::{Backend, BackendSpec, Buffers, Completion, RequestReport, Slot, Wait};
use crate::clock::time_until;
use crate::io_path::IoPath;
use crate::op::{Op, OpError};
use crate::worker::{BackendFactory, BuiltBackend};

/// A worker opens up to this many connections before the run, as an application that has been
/// running would have them.
const MAX_EARLY_CONNECTIONS: u32 = 64;
const EARLY_CONNECTION_TIME_LIMIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct BucketBackends {
    pub bucket: Arc<Bucket>,
    pub tree: Arc<ObjectTree>,
    pub transfer: ObjectTransfer,
    /// After a failure, the other workers leave it to the run to find out what is wrong.
    pub has_failed_to_connect: AtomicBool,
}

impl BackendFactory for BucketBackends {
    fn build(&self, _: IoPath, spec: &BackendSpec) -> io::Result<BuiltBackend> {
        let event_loop = EventLoop::new(System::use_precise_timers)?;
        let client = Client::new(self.bucket.clone(), RetryLimits::PATIENT);
        if !self.has_failed_to_connect.load(Relaxed) {
            let openings = (0..spec.depth.min(MAX_EARLY_CONNECTIONS))
                .map(|_| client.open_spare_connection(EARLY_CONNECTION_TIME_LIMIT));
            let has_failed = event_loop.run_all(openings).contains(&false);
            self.has_failed_to_connect.store(has_failed, Relaxed);
        }
        Ok(BuiltBackend::queued(BucketBackend {
            worker: Rc::new(ObjectWorker {
                client,
                tree: self.tree.clone(),
                transfer: self.transfer,
                has_progressed: Cell::new(false),
            }),
            event_loop,
            // They serve only as slots, because the data never is in memory as a whole.
            buffers: Buffers::new(spec.depth, 1)?,
            ended: Vec::with_capacity(spec.depth as usize),
            first_byte_times_ns: vec![None; spec.depth as usize],
        }))
    }
}

struct EndedOp {
    completion: Completion,
    first_byte_ns: Option<u64>,
}

struct BucketBackend {
    worker: Rc<ObjectWorker>,
    event_loop: EventLoop<EndedOp>,
    buffers: Buffers,
    ended: Vec<EndedOp>,
    /// For the operation that last ended in each slot.
    first_byte_times_ns: Vec<Option<u64>>,
}

impl Backend for BucketBackend {
    fn buffers(&mut self) -> &mut Buffers {
        &mut self.buffers
    }

    fn queue(&mut self, slot: Slot, op: &Op) {
        let worker = self.worker.clone();
        let op = *op;
        self.event_loop.add(async move {
            let (result, first_byte_ns) = match worker.carry_out(op).await {
                Ok(first_byte_ns) => (Ok(op.bytes), first_byte_ns),
                Err(error) => {
                    worker.tree.record_failure(op.tree_entry_index(), error.to_string());
                    (Err(OpError::Other(io::ErrorKind::Other)), None)
                }
            };
            EndedOp { completion: Completion { slot, result }, first_byte_ns }
        });
    }

    /// The worker reaps straight after it has queued, and that sends the requests.
    fn submit(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn reap(&mut self, wait: Wait, completions: &mut Vec<Completion>) -> io::Result<()> {
        if self.worker.tree.is_abandoned.load(Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let timeout = (wait != Wait::Forever).then(|| time_until(wait.deadline_ns()));
        self.event_loop.run(timeout, &mut self.ended);
        for EndedOp { completion, first_byte_ns } in self.ended.drain(..) {
            self.first_byte_times_ns[completion.slot.index()] = first_byte_ns;
            completions.push(completion);
        }
        Ok(())
    }

    #[inline(always)]
    fn makes_own_data(&self) -> bool {
        true
    }

    fn take_request_report(&mut self) -> Option<RequestReport> {
        let counts = self.worker.client.take_counts();
        let has_progressed = self.worker.has_progressed.take();
        (has_progressed || !counts.is_empty()).then_some(RequestReport { counts, has_progressed })
    }

    fn first_byte_ns(&self, slot: &Slot) -> Option<u64> {
        self.first_byte_times_ns[slot.index()]
    }
}
