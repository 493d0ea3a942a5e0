//! Reads how a fio job verifies, and connects the jobs that only check data to those that wrote it.

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::workload::{OpKind, Stream, gcd};

use super::data_pattern;
use super::load::JobLoad;
use super::values::JobValues;
use crate::numbers::SECTOR_BYTES;
use crate::pattern::pattern;
use crate::workloads::mix;
use crate::workloads::notes::ImportNotes;

const DIFFERENT_DATA: &str = "iogauge checks data only after the job that wrote it has ended, and \
    only if that job has `verify` and the same files, size, offset, block sizes and pattern";

/// The value of `verify`, unless it is off. `verify_pattern` alone turns it on.
pub fn kind(values: JobValues<'_>) -> Option<String> {
    let default = || values.job.raw_value("verify_pattern").map(|_| "pattern_hdr".to_owned());
    values
        .read_path("verify")
        .or_else(default)
        .filter(|kind| !matches!(kind.as_str(), "0" | "null"))
}

/// With `verify_only`, fio reads the blocks that the job would have written.
pub fn apply_verify_only(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    if !values.is_switched_on("verify_only")? {
        return Ok(());
    }
    if kind(values).is_none() {
        values.job.report_unmapped("verify_only", "the job has no `verify`", notes);
        return Ok(());
    }
    let as_read = |kind| if kind == OpKind::Write { OpKind::Read } else { kind };
    for entry in &mut stream.mix {
        entry.op = as_read(entry.op);
    }
    stream.mix = mix::normalize(std::mem::take(&mut stream.mix));
    for alignment in &mut stream.offsets.alignments {
        alignment.op = alignment.op.map(as_read);
    }
    if let Some(blocks) = stream.blocks_mut() {
        blocks.split_cursors = false;
    }
    Ok(())
}

/// `kind` is the value of `verify`. The stream must have its ratios already.
pub fn apply(
    values: JobValues<'_>,
    kind: &str,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let job = values.job;
    let key = if job.raw_value("verify").is_some() { "verify" } else { "verify_pattern" };
    let reads_back = job.raw_value("do_verify") != Some("0");
    stream.content.pattern = data_pattern::read(values, "verify_pattern", notes)?;
    if stream.content.pattern.is_some() {
        stream.content.compress = 1.0;
        stream.content.dedupe = 1.0;
        stream.content.dedupe_across_streams = false;
    }
    stream.content.verify = stream.content.dedupe == 1.0
        && !stream.trims()
        && stream.grain_bytes().is_multiple_of(SECTOR_BYTES);
    if !stream.content.verify {
        if reads_back || !stream.writes() {
            let reason = "iogauge cannot verify duplicate data, trims, or parts of sectors";
            job.report_unmapped(key, reason, notes);
        }
        return Ok(());
    }
    stream.verify_existing = !stream.writes();
    stream.content.verify_pattern_only = kind == "pattern" && stream.content.pattern.is_some();
    if stream.content.verify_pattern_only {
        check_pattern_restarts(values, stream, notes)?;
    } else if kind == "pattern" && job.raw_value("verify_pattern").is_none() {
        job.report_unmapped(key, "the job has no `verify_pattern`", notes);
    } else {
        notes.add_note(
            "`verify` uses iogauge's own checksums. Reading the data back at the end is not part \
             of the figures.",
        );
    }
    if stream.writes() && !reads_back {
        notes.add_note(
            "With `do_verify=0`, fio does not read its writes back. iogauge always does. In a \
             directory it then removes the data, so add --keep if a later job is to check it.",
        );
    }
    for key in ["buffer_pattern", "zero_buffers"] {
        job.note_unused(key, "`verify` decides the data, in fio and in iogauge", notes);
    }
    Ok(())
}

/// fio starts the pattern again in each operation or interval, and iogauge in each smallest block.
/// That gives the same bytes if those are equal, or if they hold whole patterns.
fn check_pattern_restarts(
    values: JobValues<'_>,
    stream: &Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let pattern_bytes = stream.content.pattern.as_ref().map_or(1, |it| it.bytes().len() as u64);
    let grain_bytes = stream.grain_bytes();
    let gives_same_bytes =
        |bytes: u64| bytes == grain_bytes || gcd(bytes, grain_bytes).is_multiple_of(pattern_bytes);
    let interval_bytes = values.read_large_count("verify_pattern_interval")?;
    if !stream.block_sizes().chain(interval_bytes).all(gives_same_bytes) {
        let reason = "with these sizes, iogauge would start the pattern again at other places";
        values.job.report_unmapped("verify_pattern", reason, notes);
    }
    Ok(())
}

/// The name of verified data. It depends only on fio's files and the offset in them, so that a later
/// job or job file finds the same data by it.
pub fn data_name(load: &JobLoad) -> String {
    let path = pattern!(r"@\d+").replace_all(&load.path, "");
    let offset_bytes = load.stream.working_set.offset_bytes.unwrap_or(0);
    let hash = xxhash_rust::xxh3::xxh3_64(format!("{path} at {offset_bytes}").as_bytes());
    format!("verified-{:08x}", hash as u32)
}

/// Gives each job that only checks the data of the last job that wrote there. If there is no such
/// job, the data must come from an earlier command.
pub fn connect_checks_to_writers(groups: &mut [Vec<JobLoad>], notes: &mut ImportNotes) {
    let mut last_writers: BTreeMap<String, &mut JobLoad> = BTreeMap::new();
    for group in groups {
        let (writers, readers): (Vec<_>, Vec<_>) =
            group.iter_mut().partition(|load| load.stream.writes());
        let written_names: Vec<String> = writers.iter().map(|load| data_name(load)).collect();
        for reader in readers.into_iter().filter(|load| load.stream.verify_existing) {
            let name = data_name(reader);
            let is_mapped = if written_names.contains(&name) {
                reader.stream.verify_existing = false;
                false
            } else if let Some(writer) = last_writers.get_mut(&name) {
                connect(&mut writer.stream, &mut reader.stream)
            } else {
                notes.add_note(
                    "A job only checks data, and no job before it in its file or command writes \
                     that data. iogauge checks what an earlier iogauge run left on the target, \
                     with --keep in a directory, and refuses if there is nothing.",
                );
                true
            };
            if !is_mapped {
                let has_verify = reader.job.raw_value("verify").is_some();
                let key = if has_verify { "verify" } else { "verify_pattern" };
                reader.job.report_unmapped(key, DIFFERENT_DATA, notes);
            }
        }
        last_writers.extend(written_names.into_iter().zip(writers));
    }
}

/// Returns false if the reader cannot check what the writer wrote.
fn connect(writer: &mut Stream, reader: &mut Stream) -> bool {
    // Without a `size`, fio reads the whole file that it finds.
    reader.working_set.size = reader.working_set.size.or(writer.working_set.size);
    let layout = |stream: &Stream| {
        let working_set = &stream.working_set;
        (working_set.size, working_set.files, stream.grain_bytes(), stream.largest_block_bytes())
    };
    if layout(writer) != layout(reader) || writer.trims() || writer.appends() {
        return false;
    }
    // A pattern without stamps is the same data whether or not its writer verifies.
    if reader.content.verify_pattern_only
        && !writer.content.verify
        && writer.content.pattern == reader.content.pattern
    {
        writer.content = reader.content.clone();
    }
    if reader.content.pattern.is_none()
        && writer.content.verify
        && !writer.content.verify_pattern_only
    {
        reader.content = writer.content.clone();
    }
    reader.content == writer.content
}
