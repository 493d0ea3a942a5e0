//! The store of the null engine. It completes every operation at once and keeps no data, so a run
//! on it measures only the cost of iogauge itself.

use std::io;
use std::sync::Arc;

use iogauge_core::Error;
use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_core::units::GIB;
use iogauge_core::workload::{EngineKind, FlushKind, Test};
use iogauge_host::prelude::*;

use super::interface::Store;
use crate::assignment::Assignment;
use crate::backend::{Backend, BackendSpec, Buffers, Completion, Slot, Wait};
use crate::capabilities::{Capabilities, IoMethod};
use crate::clock::time_until;
use crate::io_path::IoPath;
use crate::op::Op;
use crate::worker::{BackendFactory, BuiltBackend};

/// A `size` that is given as a percentage is taken of this.
const NOMINAL_SIZE_BYTES: u64 = 4 * GIB;

pub(super) const UNUSED_TARGETS_NOTE: &str =
    "The null engine uses no target, so the one named is left alone.";

/// Whether a test runs on the targets that the user names, so that it matters what they are.
pub fn uses_named_targets(test: &Test) -> bool {
    test.engine != EngineKind::Null
}

#[derive(Debug)]
pub(super) struct NullStore {
    target: Target,
}

impl NullStore {
    pub fn new() -> Self {
        let target = Target {
            path: "no target".to_owned(),
            kind: TargetKind::None,
            size_bytes: NOMINAL_SIZE_BYTES,
            alignment_bytes: 1,
            ..Target::default()
        };
        NullStore { target }
    }
}

impl Store for NullStore {
    fn target(&self) -> &Target {
        &self.target
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            stores_data: false,
            is_one_byte_range: false,
            holds_objects: false,
            serializes_trims: false,
            io_method: IoMethod::OwnBackend { name: "null" },
            replaces_targets_for: Some(EngineKind::Null),
        }
    }

    fn unwritten_bytes(&self, _: &Assignment) -> Option<u64> {
        None
    }

    fn open(&self, _: &Assignment) -> Result<Arc<dyn BackendFactory>, Error> {
        Ok(Arc::new(NullBackendFactory))
    }

    fn file_name(&self, _: &Assignment, _: u32) -> String {
        "the null engine".to_owned()
    }

    /// Results name the call that the same test would make on a real target.
    fn flush_call_name(&self, kind: FlushKind) -> &'static str {
        System::flush_call_name(kind)
    }
}

#[derive(Debug)]
struct NullBackendFactory;

impl BackendFactory for NullBackendFactory {
    fn build(&self, _: IoPath, spec: &BackendSpec) -> io::Result<BuiltBackend> {
        Ok(BuiltBackend::queued(NullBackend {
            buffers: Buffers::new(spec.depth, spec.largest_block_bytes)?,
            completed: Vec::with_capacity(spec.depth as usize),
        }))
    }
}

struct NullBackend {
    buffers: Buffers,
    completed: Vec<Completion>,
}

impl Backend for NullBackend {
    #[inline]
    fn buffers(&mut self) -> &mut Buffers {
        &mut self.buffers
    }

    #[inline]
    fn queue(&mut self, slot: Slot, op: &Op) {
        // The optimiser must not skip the work of making an operation that nothing reads.
        let op = std::hint::black_box(op);
        self.completed.push(Completion { slot, result: Ok(op.bytes) });
    }

    fn submit(&mut self) -> io::Result<()> {
        Ok(())
    }

    #[inline]
    fn reap(&mut self, wait: Wait, completions: &mut Vec<Completion>) -> io::Result<()> {
        if self.completed.is_empty()
            && let Wait::Until(until_ns) = wait
        {
            std::thread::sleep(time_until(until_ns));
        }
        completions.append(&mut self.completed);
        Ok(())
    }
}
