//! Reads when a fio job starts and what ends it: a time, an amount of I/O, or a steady state.

use iogauge_core::Refusal;
use iogauge_core::workload::{OpKind, Size, Stream};

use super::expression::{Units, evaluate};
use super::values::JobValues;
use super::working_set::{Region, read_amount};
use crate::numbers::if_positive;
use crate::workloads::notes::ImportNotes;

#[derive(Debug, Clone)]
pub struct JobTiming {
    pub runtime_s: Option<f64>,
    /// Whether the job runs for its whole `runtime`, however much it transfers.
    pub is_time_based: bool,
    pub ramp_s: f64,
    pub start_delay_s: f64,
    /// If the job stops at a steady state, how long that state must last.
    pub steady_window_s: Option<f64>,
    pub waits_for_earlier_jobs: bool,
    /// The job's weight in its `flow`, for one of its `numjobs`.
    pub flow: Option<u32>,
}

impl JobTiming {
    pub fn read(values: JobValues<'_>, notes: &mut ImportNotes) -> Result<JobTiming, Refusal> {
        let runtime_s = values.read_seconds("runtime", 1.0)?;
        let steady_window_s = match values.job.raw_value("steadystate") {
            Some(_) => values.read_seconds("steadystate_duration", 1.0)?,
            None => None,
        };
        Ok(JobTiming {
            runtime_s,
            // fio ignores `time_based` without a time.
            is_time_based: runtime_s.is_some() && values.is_switched_on("time_based")?,
            ramp_s: values.read_seconds("ramp_time", 1.0)?.unwrap_or(0.0),
            start_delay_s: read_start_delay_s(values, notes)?,
            steady_window_s,
            waits_for_earlier_jobs: values.is_switched_on("stonewall")?,
            flow: read_flow(values, notes)?,
        })
    }
}

fn read_start_delay_s(values: JobValues<'_>, notes: &mut ImportNotes) -> Result<f64, Refusal> {
    let parse_time = |text: &str| evaluate(text, Units::Time { bare_unit_s: 1.0 });
    let range = values.read("startdelay", "10", |text| match text.split_once(['-', ':']) {
        Some((first, last)) if !text.starts_with('(') => parse_time(first).zip(parse_time(last)),
        _ => parse_time(text).map(|delay_s| (delay_s, delay_s)),
    })?;
    let (first_s, last_s) = range.unwrap_or_default();
    if first_s != last_s {
        let reason = "iogauge starts all of the `numjobs` in the middle of that range";
        values.job.report_unmapped("startdelay", reason, notes);
    }
    Ok(f64::midpoint(first_s, last_s))
}

fn read_flow(values: JobValues<'_>, notes: &mut ImportNotes) -> Result<Option<u32>, Refusal> {
    if values.job.raw_value("flow").is_some_and(|weight| weight.starts_with('-')) {
        let reason = "a negative weight is for old versions of fio; give each job a positive share";
        values.job.report_unmapped("flow", reason, notes);
        return Ok(None);
    }
    values.read_count("flow")
}

/// Ends the stream where a job that is not `time_based` would end.
pub fn apply_amount(
    values: JobValues<'_>,
    region: &Region,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let loops = values.read_count("loops")?.unwrap_or(1);
    let total =
        |per_loop: u64| per_loop.saturating_mul(loops.into()).saturating_mul(stream.workers.into());
    let ops = values.read_large_count("number_ios")?.map(total);
    let io_size = read_io_size(values, region, notes)?;
    // A stride that reaches the end of a file starts again, until `size` has been transferred.
    let wraps_around = stream.offsets.stride_bytes.is_some_and(|stride_bytes| {
        stride_bytes <= 0
            || stream.offsets.stride_after_bytes.is_some()
            || !region.ends_within_device
    });
    let amount_bytes = match (io_size, region.bytes_per_worker) {
        (Some(io_size), Some(size)) if io_size > size && !repeats_within_a_loop(stream) => {
            Some(total(size).max(io_size.saturating_mul(stream.workers.into())))
        }
        (Some(io_size), _) => Some(total(io_size)),
        (None, Some(size)) if wraps_around => Some(total(size)),
        (None, _) => region.transfer_limit_bytes.map(total),
    };
    if wraps_around && amount_bytes.is_none() {
        notes.add_note(
            "With gaps between its operations, fio goes through the target again until it has \
             transferred the target's size. iogauge goes through it once for each of the `loops`.",
        );
    }
    let exceeds_size =
        io_size.zip(region.bytes_per_worker).is_some_and(|(io_size, size)| io_size > size);
    note_differences_between_passes(values, loops > 1 || exceeds_size, stream, notes);
    stream.lifetime.ops = ops;
    stream.lifetime.amount_bytes = amount_bytes;
    stream.lifetime.passes = amount_bytes.is_none().then_some(loops);
    Ok(())
}

fn note_differences_between_passes(
    values: JobValues<'_>,
    has_several_passes: bool,
    stream: &Stream,
    notes: &mut ImportNotes,
) {
    let has_two_cursors = stream.blocks().is_some_and(|blocks| blocks.split_cursors);
    if stream.seeks() && stream.has_sequential_ops() {
        notes.add_note(
            "fio may end a partly random job early, when its offsets run out. iogauge transfers the \
             whole amount.",
        );
    } else if has_several_passes
        && stream.seeks()
        && values.job.raw_value("randrepeat") != Some("0")
    {
        notes.add_note(
            "fio may repeat the same random offsets in each pass. iogauge picks new \
             ones, as with `randrepeat=0`.",
        );
    } else if has_several_passes && has_two_cursors {
        notes.add_note(
            "fio starts the reads and the writes of each pass at the beginning. In iogauge they go \
             on from where they were.",
        );
    }
}

/// fio ends each loop after `size`, except for the writes that need no random map.
fn repeats_within_a_loop(stream: &Stream) -> bool {
    stream.pct_of(OpKind::Write) > 0.0 && !stream.offsets.each_block_once
}

fn read_io_size(
    values: JobValues<'_>,
    region: &Region,
    notes: &mut ImportNotes,
) -> Result<Option<u64>, Refusal> {
    Ok(match (read_amount(values, "io_size", "10g")?, region.bytes_per_worker) {
        (Some(Size::Bytes(bytes)), _) => if_positive(bytes),
        (Some(Size::TargetPct(pct)), Some(size)) => if_positive((size as f64 * pct / 100.0) as u64),
        (Some(_), _) => {
            let reason = "iogauge takes it as a percentage only with a `size` in bytes";
            values.job.report_unmapped("io_size", reason, notes);
            None
        }
        (None, _) => None,
    })
}
