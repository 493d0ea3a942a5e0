//! Reads the I/O of one disk from a trace file, and makes a workload that replays it.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::observe::TracedOp;
use iogauge_core::units::MIB;
use iogauge_core::workload::{Replay, Stream, Test, TraceSource, Workload, to_toml};
use iogauge_formats::TextInput;
use iogauge_formats::traces::{self, TraceFormat, TraceSummary, TracedDisk};
use iogauge_formats::workloads::LoadedWorkload;
use iogauge_study::capture::IoProfile;

use super::files::{open_text, reopen_text};
use crate::session::Session;

/// A replay needs a deep queue to keep up with the bursts of a trace. These limit its depth.
const MAX_REPLAY_DEPTH: u64 = 128;
const MAX_REPLAY_BUFFER_BYTES: u64 = 256 * MIB;

const TEST_NAME: &str = "replay";

const REPLAY_NOTE: &str = "In the replay, offsets past the end of the working set wrap around to \
    its start, sizes are rounded up to what direct I/O allows, and trims are left out.";

/// The I/O of one disk of a trace.
#[derive(Debug)]
pub struct DiskProfile {
    /// The disk's index in `summary.disks`.
    pub disk_index: usize,
    pub profile: IoProfile,
    pub summary: TraceSummary,
}

/// Profiles `requested_disk`, or else the busiest disk. Each disk's profile starts as a copy of
/// `empty_profile`, and gets the operations that `is_wanted` accepts.
pub fn profile_disk(
    format: TraceFormat,
    input: TextInput<'_>,
    requested_disk: Option<&str>,
    empty_profile: &IoProfile,
    is_wanted: &mut dyn FnMut(&TracedOp) -> bool,
) -> Result<DiskProfile, Refusal> {
    let file_name = input.name.clone();
    let mut profiles: Vec<IoProfile> = Vec::new();
    let mut summary = traces::read(format, input, &mut |disk_index, operation| {
        if profiles.len() <= disk_index {
            profiles.resize_with(disk_index + 1, || empty_profile.clone());
        }
        if is_wanted(&operation) {
            profiles[disk_index].record(&operation);
        }
        ControlFlow::Continue(())
    })?;

    let disk_names = distinct_disk_names(&summary.disks);
    let requested_name = match requested_disk {
        Some(typed_name) => Some(find_disk_name(&file_name, &disk_names, typed_name)?),
        None => None,
    };
    let disk_index = choose_disk(&summary.disks, &profiles, requested_name).ok_or_else(|| {
        Refusal::new(
            format!("{file_name} shows no reads or writes"),
            "record the trace while the application is busy. If you gave --start or --end, \
                 check that they cover that time",
        )
    })?;
    let disk = &summary.disks[disk_index];
    if disk_names.len() > 1 && requested_name.is_none() {
        summary.notes.push(format!(
            "{} is the busiest disk, so it was used. With `capture --device` you can choose any of these: {}.",
            disk.name,
            disk_names.join(" ")
        ));
    }
    if let Some(stage) = disk.stage {
        summary.notes.push(stage.note().to_owned());
    }
    Ok(DiskProfile { disk_index, profile: profiles.swap_remove(disk_index), summary })
}

fn distinct_disk_names(disks: &[TracedDisk]) -> Vec<String> {
    let names: BTreeSet<&String> = disks.iter().map(|disk| &disk.name).collect();
    names.into_iter().cloned().collect()
}

/// A device number may be typed as `8:16`, although blkparse writes it as `8,16`.
fn find_disk_name<'a>(
    file_name: &str,
    disk_names: &'a [String],
    typed_name: &str,
) -> Result<&'a str, Refusal> {
    let wanted_name = typed_name.replace(':', ",");
    if let Some(name) = disk_names.iter().find(|name| **name == wanted_name) {
        return Ok(name);
    }
    let has_one_unnamed_disk = disk_names == [""];
    let fix = if has_one_unnamed_disk {
        "leave --device out".to_owned()
    } else {
        format!("name one of these: {}", disk_names.join(" "))
    };
    Err(Refusal::new(format!("{file_name} has no disk called {typed_name}"), fix))
}

/// Returns the index of the busiest disk among those with the requested name.
///
/// blkparse lists a disk once for each stage that its requests pass. Of those entries, the stage
/// that is nearest to the application is chosen.
fn choose_disk(
    disks: &[TracedDisk],
    profiles: &[IoProfile],
    requested_name: Option<&str>,
) -> Option<usize> {
    let active_disks =
        (0..disks.len().min(profiles.len())).filter(|&index| profiles[index].operation_count() > 0);
    let busiest = active_disks
        .clone()
        .filter(|&index| requested_name.is_none_or(|name| disks[index].name == name))
        .max_by_key(|&index| profiles[index].operation_count())?;
    active_disks
        .filter(|&index| disks[index].name == disks[busiest].name)
        .min_by_key(|&index| disks[index].stage)
}

/// Reads the trace once to describe it. Each run of the workload reads it again.
pub fn replay_workload(
    session: &Session,
    path: &Path,
    format: TraceFormat,
) -> Result<LoadedWorkload, Refusal> {
    let input = open_text(session, path)?;
    let DiskProfile { disk_index, profile, summary } =
        profile_disk(format, input, None, &IoProfile::default(), &mut |_| true)?;

    let stream = profile.replay_stream();
    let depth = (MAX_REPLAY_BUFFER_BYTES / stream.largest_block_bytes()).clamp(1, MAX_REPLAY_DEPTH);
    let test = Test {
        name: TEST_NAME.to_owned(),
        warmup_s: Some(0.0),
        ..Test::of_streams(vec![Stream { depth: depth as u32, ..stream }])
    };
    // Going through TOML lets flags override the test's keys, as they do for any workload file.
    let workload = Workload::parse("the trace", to_toml(&[test]).as_bytes())?;
    let replay = Replay {
        speed: Some(1.0),
        span_s: profile.observed(None, None).duration_s,
        ops: profile.operation_count(),
        source: Some(trace_source(path.to_owned(), format, disk_index)),
    };
    let mut notes = summary.notes;
    notes.push(REPLAY_NOTE.to_owned());
    Ok(LoadedWorkload {
        workload: workload.replaying(TEST_NAME, replay),
        notes,
        ..LoadedWorkload::default()
    })
}

/// Passes the operations of one disk to the engine, until the engine wants no more.
pub fn trace_source(path: PathBuf, format: TraceFormat, replayed_disk: usize) -> Arc<TraceSource> {
    Arc::new(move |accept: &mut dyn FnMut(TracedOp) -> bool| {
        let input = reopen_text(&path).map_err(|refusal| refusal.cause)?;
        let mut pass_on = |disk_index, operation| {
            if disk_index == replayed_disk && !accept(operation) {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        traces::read(format, input, &mut pass_on).map_err(|refusal| refusal.cause)?;
        Ok(())
    })
}
