//! Puts slow and failed operations into words.

use iogauge_core::runner::{Event, Sink};
use iogauge_core::units::show_ns;
use iogauge_core::workload::OpKind;

use crate::assignment::Assignment;
use crate::clock::MIN_PAUSE_NS;
use crate::stats::{InFlightOp, WorkerFault};
use crate::storage::Storage;
use crate::worker_group::WorkerGroup;
use crate::zoned::{ZONE_ADVICE, ZONE_RULE, is_zoned};

/// An operation that has been in flight for this long is worth telling the user about.
pub const SLOW_OPERATION_NS: u64 = 5_000_000_000;

/// The operation that has been in flight the longest, and the assignment that it belongs to.
pub fn oldest_operation(group: &WorkerGroup) -> Option<(InFlightOp, &Assignment)> {
    let operations = group.monitors.iter().flat_map(|monitor| {
        monitor.reader.stats().in_flight().map(|op| (op, group.assignment_of(monitor)))
    });
    operations.min_by_key(|(op, _)| op.submitted_ns)
}

/// Describes the oldest operation in flight, if it is at least `min_age_ns` old.
pub fn describe_oldest_operation(
    storage: &Storage,
    group: &WorkerGroup,
    min_age_ns: u64,
) -> Option<String> {
    let (op, assignment) = oldest_operation(group)?;
    let age_ns = storage.now_ns().checked_sub(op.submitted_ns)?;
    if age_ns < min_age_ns {
        return None;
    }
    let operation = describe_operation(storage, assignment, op.kind, op.file_index, op.offset);
    Some(format!("{operation} has not completed after {}", show_ns(age_ns as f64)))
}

/// Tells the sink of each worker that is in a pause.
pub fn report_waits(storage: &Storage, group: &WorkerGroup, sink: &mut dyn Sink) {
    let now_ns = storage.now_ns();
    for monitor in &group.monitors {
        let waited_ns = now_ns.saturating_sub(monitor.reader.stats().waiting_since_ns.get());
        if waited_ns >= MIN_PAUSE_NS {
            sink.event(Event::Waiting { stream_target_index: monitor.assignment_index, waited_ns });
        }
    }
}

/// Describes why the first worker that gave up did so.
pub fn describe_fault(storage: &Storage, group: &WorkerGroup) -> Option<String> {
    if let Some(reason) = group.trace_error.get() {
        return Some(format!("the trace could not be read to its end: {reason}"));
    }
    let (fault, assignment) = group.monitors.iter().find_map(|monitor| {
        monitor.reader.stats().fault().map(|fault| (fault, group.assignment_of(monitor)))
    })?;
    Some(match fault {
        WorkerFault::BrokenBackend(error) => format!("the I/O engine failed: {error}"),
        WorkerFault::Panic => {
            "a worker crashed, which is a bug in iogauge and not a fault of the storage".to_owned()
        }
        WorkerFault::FailedOp { op, result } => {
            let operation =
                describe_operation(storage, assignment, op.kind, op.file_index, op.offset);
            match result {
                Ok(moved_bytes) => format!(
                    "{operation} moved only {moved_bytes} of {} bytes; the target shrank, or the \
                     disk is full",
                    op.bytes
                ),
                Err(error) if op.kind == OpKind::Write && is_zoned(storage, assignment) => {
                    format!("{operation} failed: {error}. {ZONE_RULE}; {ZONE_ADVICE}")
                }
                Err(error) => {
                    let store = storage.store_of(assignment);
                    let reason = store.describe_failure(assignment, op.offset);
                    format!("{operation} failed: {}", reason.unwrap_or_else(|| error.to_string()))
                }
            }
        }
    })
}

fn describe_operation(
    storage: &Storage,
    assignment: &Assignment,
    kind: OpKind,
    file_index: u32,
    offset: u64,
) -> String {
    let store = storage.store_of(assignment);
    let file_name = store.file_name(assignment, file_index);
    if let Some(object_name) = store.object_name(assignment, offset) {
        format!("a {} of {object_name}", kind.name())
    } else if kind == OpKind::Flush {
        format!("a flush of {file_name}")
    } else if assignment.is_tree() {
        // In a tree, the offset of an operation is the index of its entry.
        format!("a {} of file {offset} in {file_name}", kind.name())
    } else {
        format!("a {} at offset {offset} of {file_name}", kind.name())
    }
}
