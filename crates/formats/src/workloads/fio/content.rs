//! Reads what a fio job writes: compressible data, duplicate data, a pattern, or data that is verified.

use iogauge_core::Refusal;
use iogauge_core::workload::{DataPattern, MAX_VERIFY_EVERY, OpKind, Size, Stream};

use super::load::JobLoad;
use super::values::JobValues;
use super::working_set::{Region, read_amount};
use super::{data_pattern, verification};
use crate::workloads::mix::{DEDUPE_BLOCK_BYTES, MAX_COMPRESSION_RATIO, round_to_millionths};
use crate::workloads::notes::ImportNotes;

const MAX_DEDUPE_RATIO: f64 = 1000.0;
/// This keeps the ratio finite when a job asks for a saving of 100%.
const MIN_REMAINING_PCT: f64 = 1e-6;

pub fn apply(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    stream.content.compress =
        read_ratio(values, "buffer_compress_percentage", MAX_COMPRESSION_RATIO, notes)?;
    let can_dedupe = stream.grain_bytes().is_multiple_of(DEDUPE_BLOCK_BYTES);
    let max_dedupe_ratio = if can_dedupe { MAX_DEDUPE_RATIO } else { 1.0 };
    stream.content.dedupe = read_ratio(values, "dedupe_percentage", max_dedupe_ratio, notes)?;
    stream.content.dedupe_across_streams = stream.content.dedupe > 1.0 && is_global(values, notes)?;
    match verification::kind(values) {
        Some(kind) => verification::apply(values, &kind, stream, notes),
        None => apply_pattern(values, stream, notes),
    }
}

/// In fio, a ratio wins over `zero_buffers`, and so does `buffer_pattern`.
fn apply_pattern(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let job = values.job;
    if stream.pct_of(OpKind::Write) == 0.0 {
        return Ok(());
    }
    job.report_unmapped("verify_pattern", "`verify` is off; use `buffer_pattern`", notes);
    if stream.content.compress > 1.0 || stream.content.dedupe > 1.0 {
        let reason = "iogauge's data has either a pattern or a ratio of compression or duplicates";
        job.report_unmapped("buffer_pattern", reason, notes);
        job.note_unused("zero_buffers", "the ratio decides the data, in fio and in iogauge", notes);
        return Ok(());
    }
    let zeros = values.is_switched_on("zero_buffers")?.then(DataPattern::zeros);
    stream.content.pattern = data_pattern::read(values, "buffer_pattern", notes)?.or(zeros);
    if stream.content.pattern.is_some() && values.is_switched_on("scramble_buffers")? {
        job.report_unmapped("scramble_buffers", "iogauge writes a pattern unchanged", notes);
    }
    Ok(())
}

/// `dedupe_global` does nothing unless the duplicates come from a working set.
fn is_global(values: JobValues<'_>, notes: &mut ImportNotes) -> Result<bool, Refusal> {
    const DEFAULT_WORKING_SET_PCT: f64 = 5.0;
    if !values.is_switched_on("dedupe_global")?
        || values.job.raw_value("dedupe_mode") != Some("working_set")
    {
        return Ok(false);
    }
    let working_set_pct =
        values.read_pct("dedupe_working_set_percentage")?.unwrap_or(DEFAULT_WORKING_SET_PCT);
    if working_set_pct + values.read_pct("dedupe_percentage")?.unwrap_or(0.0) > 100.0 {
        let reason = "fio would write fewer duplicates than `dedupe_percentage` says, because their \
                      working set is larger than its unique data; iogauge writes that percentage";
        values.job.report_unmapped("dedupe_working_set_percentage", reason, notes);
    }
    Ok(true)
}

/// In iogauge, the streams of one test share their duplicates, and only if their data is alike.
pub fn check_global_duplicates(groups: &mut [Vec<JobLoad>], notes: &mut ImportNotes) {
    let is_global = |load: &JobLoad| load.stream.content.dedupe_across_streams;
    let global_group_count = groups.iter().filter(|group| group.iter().any(is_global)).count();
    for group in groups {
        let first_content =
            group.iter().find(|load| is_global(load)).map(|load| load.stream.content.clone());
        for load in group.iter_mut().filter(|load| is_global(load)) {
            let is_alike = Some(&load.stream.content) == first_content.as_ref();
            load.stream.content.dedupe_across_streams = is_alike;
            if !is_alike || global_group_count > 1 {
                let reason = "iogauge shares duplicates only among jobs that run together, and \
                              have the same percentages of duplicates and of compression";
                load.job.report_unmapped("dedupe_global", reason, notes);
            }
        }
    }
}

/// Turns the percentage that is saved into a ratio, so that 75 becomes 4.
fn read_ratio(
    values: JobValues<'_>,
    key: &str,
    max_ratio: f64,
    notes: &mut ImportNotes,
) -> Result<f64, Refusal> {
    let saved_pct = values.read_pct(key)?.unwrap_or(0.0);
    let ratio = round_to_millionths(100.0 / (100.0 - saved_pct).max(MIN_REMAINING_PCT));
    if ratio > max_ratio {
        let reason = format!("for this load, iogauge's highest ratio is {max_ratio}:1");
        values.job.report_unmapped(key, &reason, notes);
    }
    Ok(ratio.min(max_ratio))
}

/// Reads `verify_backlog`. The stream must have its `verify` and its amount already.
pub fn apply_backlog(
    values: JobValues<'_>,
    region: &Region,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    const KEY: &str = "verify_backlog";
    let job = values.job;
    let Some(write_count) = values.read_count(KEY)? else { return Ok(()) };
    let has_verify =
        verification::kind(values).is_some() || job.raw_value("verify") == Some("null");
    if !stream.writes() || !has_verify {
        return Ok(());
    }
    let obstacle = if !stream.content.verify || job.raw_value("do_verify") == Some("0") {
        Some("iogauge reads nothing back during this job")
    } else if write_count > MAX_VERIFY_EVERY {
        Some("iogauge reads back after at most 1,048,576 writes")
    } else if !stream.is_flat_out() {
        Some("iogauge would count the reads in the rate, or pause after them")
    } else {
        None
    };
    if let Some(reason) = obstacle {
        job.report_unmapped(KEY, reason, notes);
        return Ok(());
    }
    stream.verify_every = Some(write_count);
    if values.read_count("verify_backlog_batch")?.is_some_and(|count| count != write_count) {
        let reason = "iogauge reads each write back once, when the backlog is full";
        job.report_unmapped("verify_backlog_batch", reason, notes);
    }
    let exceeds_size = match read_amount(values, "io_size", "10g")? {
        Some(Size::Bytes(bytes)) => region.bytes_per_worker.is_some_and(|size| bytes > size),
        Some(Size::TargetPct(pct)) => pct > 100.0,
        _ => false,
    };
    let reason = "fio counts the reads of `verify_backlog` in it, and iogauge does not";
    if stream.lifetime.ops.is_some() {
        job.report_unmapped("number_ios", reason, notes);
    }
    if exceeds_size && stream.lifetime.has_amount() {
        job.report_unmapped("io_size", reason, notes);
    }
    Ok(())
}
