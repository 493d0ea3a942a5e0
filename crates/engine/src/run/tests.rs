//! Whole runs on real threads, against a store that has a bug.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use iogauge_core::Error;
use iogauge_core::runner::{Cancel, Event, Runner};
use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_core::schema::v1::result::Status;
use iogauge_core::units::MIB;
use iogauge_core::workload::{FlushKind, Overrides, Workload};

use crate::assignment::Assignment;
use crate::backend::BackendSpec;
use crate::backend::blocking::{BlockingBackend, BlockingTarget};
use crate::capabilities::{Capabilities, IoMethod};
use crate::executor::ThreadExecutor;
use crate::io_path::IoPath;
use crate::op::Op;
use crate::runner::StreamRunner;
use crate::storage::Storage;
use crate::store::Store;
use crate::worker::{BackendFactory, BuiltBackend};

/// A store whose hundredth operation panics.
#[derive(Debug, Clone)]
struct PanickingStore {
    target: Target,
    op_count: Arc<AtomicU32>,
}

impl Store for PanickingStore {
    fn target(&self) -> &Target {
        &self.target
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            stores_data: true,
            is_one_byte_range: true,
            holds_objects: false,
            serializes_trims: false,
            io_method: IoMethod::SystemCalls,
            replaces_targets_for: None,
        }
    }

    fn unwritten_bytes(&self, _: &Assignment) -> Option<u64> {
        None
    }

    fn open(&self, _: &Assignment) -> Result<Arc<dyn BackendFactory>, Error> {
        Ok(Arc::new(self.clone()))
    }

    fn flush_call_name(&self, _: FlushKind) -> &'static str {
        "flush"
    }
}

impl BackendFactory for PanickingStore {
    fn build(&self, _: IoPath, spec: &BackendSpec) -> io::Result<BuiltBackend> {
        BlockingBackend::new(spec, vec![Arc::new(self.clone())]).map(BuiltBackend::Blocking)
    }
}

impl BlockingTarget for PanickingStore {
    fn execute(&self, op: &Op, _: &mut [u8]) -> io::Result<usize> {
        assert_ne!(self.op_count.fetch_add(1, Relaxed), 99, "a bug in the store");
        Ok(op.bytes as usize)
    }
}

#[test]
fn a_worker_that_panics_fails_the_run_at_once_and_is_not_taken_for_hung_storage() {
    // At depth 1 the worker has one thread, and at depth 4 it has a pool.
    for depth in [1, 4] {
        let target = Target {
            kind: TargetKind::Device,
            size_bytes: MIB,
            alignment_bytes: 512,
            ..Target::default()
        };
        let mut runner = StreamRunner::with_fixed_storage(Storage {
            stores: vec![Box::new(PanickingStore { target, op_count: Arc::default() })],
            default_store_count: 1,
            executor: Box::new(ThreadExecutor::new(&[])),
        });
        let keys = format!("engine = 'threads'\ndepth = {depth}\nwarmup = 0\nduration = 60");
        let workload = Workload::parse("test", keys.as_bytes()).unwrap();
        let plan = runner.plan(&workload.tests(&Overrides::default()).unwrap()).unwrap();

        let mut ignore_events = |_: Event<'_>| {};
        let evidence =
            runner.run(&plan.tests[0], 1, &mut ignore_events, &Cancel::default()).unwrap();
        assert_eq!(evidence.ending.status, Status::Failed);
        assert_eq!(evidence.ending.hung, None);
        assert!(evidence.ending.error.as_ref().unwrap().contains("a worker crashed"));
        assert!(evidence.assess(Default::default()).duration_s < 30.0);
    }
}
