//! Refuses the keys that this system, a target or the command cannot support.

use std::path::Path;

use iogauge_core::Refusal;
use iogauge_core::units::show_bytes;
use iogauge_core::workload::{IoPriority, PriorityShare, Stream};
use iogauge_host::prelude::*;

use super::options::StorageOptions;
use crate::assignment::Assignment;
use crate::capabilities::IoMethod;
use crate::layout::{TestLayout, fills_directory};
use crate::storage::Storage;

pub fn check_keys_are_supported(
    storage: &Storage,
    layouts: &[TestLayout],
    options: &StorageOptions,
) -> Result<(), Refusal> {
    for layout in layouts {
        for assignment in &layout.assignments {
            let stream = layout.stream_of(assignment);
            let target = storage.store_of(assignment).target();
            check_command(stream, assignment, fills_directory(stream, target), options)?;
            if stream.has_priority_shares() {
                check_priority_shares(stream, assignment)
                    .map_err(|refusal| refusal.at(stream.origins.of("priority-shares")))?;
            }
            if stream.has_atomic_writes() && assignment.capabilities.stores_data {
                check_atomic_writes(stream, assignment, &target.path)
                    .map_err(|refusal| refusal.at(stream.origins.of("atomic")))?;
            }
        }
    }
    Ok(())
}

fn check_command(
    stream: &Stream,
    assignment: &Assignment,
    fills_directory: bool,
    options: &StorageOptions,
) -> Result<(), Refusal> {
    let refuse = |key: &str, cause: &str, fix: &str| {
        Err(Refusal::new(cause, fix).at(stream.origins.of(key)))
    };
    if fills_directory && options.keep {
        let cause = "keeping the files of size = \"free\" would leave the file system nearly full";
        return refuse("size", cause, "leave `--keep` out, or give the size in bytes");
    }
    if fills_directory && options.host_share.is_some_and(|share| share.host_count > 1) {
        let cause = "hosts may share a file system, and each would take all of its free space";
        return refuse("size", cause, "give the size in bytes");
    }
    if assignment.content.shared_duplicates.is_some() && options.keep {
        let cause = "files whose duplicates are shared across streams cannot be used again later";
        return refuse("dedupe-across-streams", cause, "leave `--keep` out");
    }
    if stream.latency_target().is_some() && options.host_share.is_some() {
        let cause = "each host would search for a queue depth by itself, and at its own times";
        return refuse("latency-target", cause, "use `iogauge capacity`, or sweep over `depth`");
    }
    Ok(())
}

fn check_priority_shares(stream: &Stream, assignment: &Assignment) -> Result<(), Refusal> {
    if System::operation_priority_code(IoPriority::Idle, 0).is_none() {
        return Err(Refusal::new(
            "only Linux has priorities for single operations",
            "use a stream for each priority, with `priority` and `weight`",
        ));
    }
    if matches!(assignment.capabilities.io_method, IoMethod::OwnBackend { .. }) {
        return Ok(());
    }
    let is_realtime = |share: &&PriorityShare| matches!(share.priority, IoPriority::Realtime(_));
    let Some(share) = stream.priority_shares.iter().find(is_realtime) else { return Ok(()) };
    // An operation needs the same right as a thread, and this thread's priority must not change.
    let priority = share.priority;
    let trial = std::thread::Builder::new().spawn(move || System::set_thread_io_priority(priority));
    match trial.map(|thread| thread.join()) {
        Ok(Ok(Err(error))) => Err(Refusal::new(
            format!("this user cannot give operations the priority {priority}: {error}"),
            "run as root or with CAP_SYS_NICE, or use best-effort:0",
        )),
        _ => Ok(()),
    }
}

fn check_atomic_writes(
    stream: &Stream,
    assignment: &Assignment,
    path: &str,
) -> Result<(), Refusal> {
    let sizes_bytes = match assignment.capabilities.io_method {
        IoMethod::OwnBackend { .. } => Ok(None),
        _ => System::atomic_write_sizes_bytes(Path::new(path)),
    };
    let sizes_bytes = sizes_bytes.map_err(|error| {
        let cause = format!("cannot find out whether {path} takes atomic writes: {error}");
        Refusal::new(cause, "leave `atomic` out")
    })?;
    let Some(sizes_bytes) = sizes_bytes else {
        return Err(Refusal::new(
            format!("{path} does not take atomic writes"),
            "leave `atomic` out, or use a device that has them on Linux 6.11, XFS or ext4 on such a \
             device on 6.13, or XFS with reflinks on 6.16",
        ));
    };
    for entry in stream.write_entries() {
        let size = show_bytes(entry.bytes);
        if !sizes_bytes.contains(&entry.bytes) {
            let smallest = show_bytes(*sizes_bytes.start());
            let largest = show_bytes(*sizes_bytes.end());
            return Err(Refusal::new(
                format!("{path} takes atomic writes of {smallest} to {largest}, but not of {size}"),
                "use a block size in that range",
            ));
        }
        if !assignment.region.start_bytes.is_multiple_of(entry.bytes) {
            return Err(Refusal::new(
                format!(
                    "atomic writes of {size} need a working set that starts at a multiple of that"
                ),
                "give the stream such an `offset`",
            ));
        }
    }
    Ok(())
}
