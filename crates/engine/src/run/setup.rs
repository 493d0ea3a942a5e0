//! Gathers the facts that are known when a run starts.

use std::collections::BTreeSet;

use iogauge_core::judge::Setup;
use iogauge_core::schema::v1::evidence::StreamTarget;
use iogauge_core::workload::{EngineKind, Stream};
use iogauge_host::FileMapping;
use iogauge_host::prelude::*;

use crate::assignment::Assignment;
use crate::executor::RunningWorkers;
use crate::io_path::IoPath;
use crate::layout::TestLayout;
use crate::storage::Storage;
use crate::worker_group::WorkerGroup;

const SERIAL_TRIMS_NOTE: &str = "Linux carries out the trims of one file or device one at a time, \
    whatever the depth, so their latency includes waiting for each other.";

/// All of the setup except what [`describe_workers`] adds.
pub fn describe_test(storage: &Storage, layout: &TestLayout, seed: u64) -> Setup {
    let stream_targets: Vec<StreamTarget> = layout
        .assignments
        .iter()
        .map(|assignment| stream_target(storage, assignment, layout.stream_of(assignment)))
        .collect();
    let mut notes = layout.run_notes.clone();
    if stream_targets.iter().any(|stream_target| stream_target.serializes_trims) {
        notes.push(SERIAL_TRIMS_NOTE.to_owned());
    }
    for assignment in &layout.assignments {
        let target = storage.store_of(assignment).target();
        for note in System::io_notes(target, layout.stream_of(assignment)) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
    let mut setup = Setup {
        test: layout.test.clone(),
        seed,
        notes,
        stream_targets,
        flush_call: flush_call_names(storage, layout),
        targets: storage.targets(),
        ..Setup::default()
    };
    storage.executor.describe_run(&mut setup);
    setup
}

fn stream_target(storage: &Storage, assignment: &Assignment, stream: &Stream) -> StreamTarget {
    let has_concurrent_trims = stream.trims() && (stream.depth > 1 || stream.workers > 1);
    StreamTarget {
        stream_index: assignment.stream_index,
        target_index: assignment.store_index,
        offset_bytes: assignment.region.start_bytes,
        size_bytes: assignment.region.total_bytes(),
        unwritten_bytes: storage.store_of(assignment).unwritten_bytes(assignment),
        serializes_trims: has_concurrent_trims && assignment.capabilities.serializes_trims,
        ..StreamTarget::default()
    }
}

/// The calls behind the test's flushes, during the run or after it. `None` if it has none.
fn flush_call_names(storage: &Storage, layout: &TestLayout) -> Option<String> {
    let has_flushes = |stream: &Stream| {
        (stream.writes() && stream.io.flush_every.is_some()) || stream.has_final_flush()
    };
    if !layout.test.streams().iter().any(has_flushes) {
        return None;
    }
    let mut names = BTreeSet::new();
    for assignment in &layout.assignments {
        let stream = layout.stream_of(assignment);
        let io = &stream.io;
        let flushes_mapping = io.memory_map && io.flush_every.is_some();
        if stream.writes() && flushes_mapping {
            names.insert(FileMapping::FLUSH_CALL_NAME);
        } else if stream.writes() && (io.flush_every.is_some() || io.buffered || io.flush_at_end) {
            names.insert(storage.store_of(assignment).flush_call_name(stream.io.flush_kind));
        }
    }
    Some(Vec::from_iter(names).join(" and "))
}

/// Records which path the operations take, and where the workers run.
pub fn describe_workers(setup: &mut Setup, group: &WorkerGroup, workers: &dyn RunningWorkers) {
    let mut engine_names = Vec::new();
    for (monitor, worker) in group.monitors.iter().zip(workers.setups()) {
        let stream_target = &mut setup.stream_targets[monitor.assignment_index];
        stream_target.engine = Some(worker.path.name().to_owned());
        stream_target.threads += worker.thread_count;
        stream_target.numa_nodes.extend(worker.numa_nodes);
        stream_target.numa_nodes.sort_unstable();
        stream_target.numa_nodes.dedup();
        // At depth 1, the engine `threads` needs no pool. The run still names it as it was asked
        // for.
        let engine_name = match (setup.test.engine, worker.path) {
            (EngineKind::Threads, IoPath::Blocking) => EngineKind::Threads.name(),
            _ => worker.path.name(),
        };
        if !engine_names.contains(&engine_name) {
            engine_names.push(engine_name);
        }
    }
    setup.engine = engine_names.join(" and ");
    setup.notes.extend(workers.notes());
}
