//! Reads `read_iolog`, with which a fio job takes its operations from a log.

use std::collections::BTreeMap;
use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::observe::TracedOp;
use iogauge_core::units::{MIB, seconds};
use iogauge_core::workload::{
    MAX_BLOCK_BYTES, MixEntry, OpKind, Ops, Replay, Size, Stream, TraceSource,
};

use super::load::JobLoad;
use super::values::JobValues;
use crate::workloads::mix::{self, DEFAULT_BLOCK_BYTES};
use crate::workloads::notes::ImportNotes;

const KEY: &str = "read_iolog";

/// These change a replay in fio, and iogauge cannot do the same.
const UNMAPPED_KEYS: &str = "dedupe_percentage fdatasync flow fsync io_size latency_target \
    merge_blktrace_file number_ios numjobs rate rate_iops steadystate thinktime time_based verify \
    verify_pattern";

/// The mix that describes a log has this many exact sizes. Further ones are rounded up.
const MAX_EXACT_SIZES: usize = 64;

/// A rarer entry of the mix would be rounded to nothing. The buffers and the right to write are
/// decided from the mix, so it must name even one operation among billions.
const MIN_SHARE: f64 = 1e-7;

/// Gives the stream the operations of the job's log. Returns false if the job has none, or if it has
/// been listed as unmapped.
pub fn apply(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<bool, Refusal> {
    let job = values.job;
    let Some(name) = values.read(KEY, "trace.log", |text| Some(text.to_owned()))? else {
        return Ok(false);
    };
    let changes = Changes::read(values)?;
    let opened = values.environment.open_iolog(job.file_name_of(KEY), &name);
    let surveyed = opened.and_then(|source| Ok((Survey::of(source.as_ref(), &changes)?, source)));
    let (survey, source) = match surveyed {
        Ok(surveyed) => surveyed,
        Err(error) => {
            let reason = format!("cannot replay {name} from the folder of the job file: {error}");
            job.report_unmapped(KEY, &reason, notes);
            return Ok(false);
        }
    };
    report_other_options(values, notes)?;
    if survey.has_oversized_op {
        let reason = "iogauge replays reads and writes of up to 256 MiB, and trims of under 4 GiB";
        job.report_unmapped(KEY, reason, notes);
    }
    stream.workers = 1;
    stream.mix = survey.mix();
    let (file_starts, total_bytes) = survey.lay_out_files();
    let size_bytes = total_bytes.checked_next_multiple_of(stream.largest_block_bytes());
    stream.working_set.size = Some(Size::Bytes(size_bytes.unwrap_or(total_bytes)));
    if file_starts.len() > 1 {
        notes.add_note(
            "The log names several files. iogauge lays them one after another in one file.",
        );
    }
    notes.add_note(
        "iogauge replays the log at its recorded times, if it has any, and measures latency from \
         those times. Direct operations are rounded to whole sectors, and `sync` is a flush of the \
         data only.",
    );
    let speed_pct = values.read_count("replay_time_scale")?.unwrap_or(100);
    let keeps_times = !values.is_switched_on("replay_no_stall")?;
    if keeps_times && survey.times_ns.is_some() {
        let reason = "fio may also skip the time before each such operation, and iogauge keeps the \
                      recorded times; `replay_no_stall=1` removes them in both";
        job.report_unmapped("replay_skip", reason, notes);
    }
    stream.ops = Ops::Replay(Replay {
        speed: keeps_times.then(|| f64::from(speed_pct) / 100.0),
        span_s: survey
            .times_ns
            .map(|(first_ns, last_ns)| seconds(last_ns.saturating_sub(first_ns))),
        ops: survey.op_count(),
        source: Some(changed_source(source, changes, file_starts)),
    });
    Ok(true)
}

fn report_other_options(values: JobValues<'_>, notes: &mut ImportNotes) -> Result<(), Refusal> {
    const REASON: &str = "iogauge replays a log once, with one worker, and as it is";
    for key in UNMAPPED_KEYS.split(' ') {
        let neutral_value = if key == "numjobs" { "1" } else { "0" };
        if values.job.raw_value(key) != Some(neutral_value) {
            values.job.report_unmapped(key, REASON, notes);
        }
    }
    if values.read_count("loops")?.is_some_and(|loops| loops > 1) {
        values.job.report_unmapped("loops", REASON, notes);
    }
    Ok(())
}

/// A test that replays a trace has no other streams.
pub fn check_runs_alone(group: &mut [JobLoad], notes: &mut ImportNotes) {
    if group.len() == 1 {
        return;
    }
    for load in group.iter_mut().filter(|load| load.stream.replay().is_some()) {
        load.stream.ops = Ops::default();
        load.job.report_unmapped(KEY, "iogauge replays a log only in a job that runs alone", notes);
    }
}

/// What the job's options do to the operations of the log.
#[derive(Debug)]
struct Changes {
    skipped_kinds: Vec<OpKind>,
    offset_divisor: u64,
    align_bytes: u64,
    has_one_file: bool,
}

impl Changes {
    fn read(values: JobValues<'_>) -> Result<Changes, Refusal> {
        let parse_kind = |name: &str| match name.trim() {
            "read" => Some(OpKind::Read),
            "write" => Some(OpKind::Write),
            "trim" => Some(OpKind::Trim),
            "sync" => Some(OpKind::Flush),
            _ => None,
        };
        let parse_kinds = |text: &str| text.split(',').map(parse_kind).collect();
        Ok(Changes {
            skipped_kinds: values
                .read("replay_skip", "write,trim", parse_kinds)?
                .unwrap_or_default(),
            offset_divisor: values.read_large_count("replay_scale")?.unwrap_or(1),
            align_bytes: values.read_large_count("replay_align")?.unwrap_or(1),
            has_one_file: values.job.raw_value("replay_redirect").is_some(),
        })
    }

    /// Returns `None` for an operation that is skipped.
    fn apply(&self, mut op: TracedOp) -> Option<TracedOp> {
        op.offset_bytes = op
            .offset_bytes
            .map(|bytes| bytes / self.offset_divisor / self.align_bytes * self.align_bytes);
        if self.has_one_file {
            op.file_id = 0;
        }
        (!self.skipped_kinds.contains(&op.kind)).then_some(op)
    }
}

/// What one reading of the whole log has found.
#[derive(Debug, Default)]
struct Survey {
    counts_by_kind_and_size: BTreeMap<(OpKind, u64), u64>,
    /// The operations that do not start where the one before them ended.
    seek_count: u64,
    last_end_bytes: u64,
    end_bytes_by_file: BTreeMap<u64, u64>,
    /// Of the first operation and of the last.
    times_ns: Option<(u64, u64)>,
    has_oversized_op: bool,
}

impl Survey {
    fn of(source: &TraceSource, changes: &Changes) -> Result<Survey, String> {
        let mut survey = Survey::default();
        source(&mut |op| {
            if let Some(op) = changes.apply(op) {
                survey.add(&op);
            }
            true
        })?;
        if survey.op_count() == 0 {
            return Err("it has no read, write or trim".to_owned());
        }
        Ok(survey)
    }

    fn add(&mut self, op: &TracedOp) {
        if let Some(time_ns) = op.time_ns {
            self.times_ns.get_or_insert((time_ns, time_ns)).1 = time_ns;
        }
        if op.kind == OpKind::Flush {
            return;
        }
        self.has_oversized_op |=
            op.offset_bytes.is_none() || (op.kind.moves_data() && op.bytes > MAX_BLOCK_BYTES);
        let Some(offset_bytes) = op.offset_bytes else { return };
        self.seek_count += u64::from(offset_bytes != self.last_end_bytes);
        self.last_end_bytes = offset_bytes.saturating_add(op.bytes);
        let file_end_bytes = self.end_bytes_by_file.entry(op.file_id).or_default();
        *file_end_bytes = self.last_end_bytes.max(*file_end_bytes);
        let counts = &mut self.counts_by_kind_and_size;
        let mut bytes = op.bytes.clamp(1, MAX_BLOCK_BYTES);
        if counts.len() >= MAX_EXACT_SIZES && !counts.contains_key(&(op.kind, bytes)) {
            bytes = bytes.next_power_of_two();
        }
        *counts.entry((op.kind, bytes)).or_default() += 1;
    }

    fn op_count(&self) -> u64 {
        self.counts_by_kind_and_size.values().sum()
    }

    fn mix(&self) -> Vec<MixEntry> {
        let op_count = self.op_count() as f64;
        // Buffers are as large as the largest entry, and a trim needs none.
        let transfers = self.counts_by_kind_and_size.keys().filter(|(kind, _)| kind.moves_data());
        let largest_bytes = transfers.map(|&(_, bytes)| bytes).max().unwrap_or(DEFAULT_BLOCK_BYTES);
        mix::normalize(self.counts_by_kind_and_size.iter().map(|(&(op, bytes), &count)| MixEntry {
            op,
            bytes: bytes.min(largest_bytes),
            pct: (count as f64 / op_count).max(MIN_SHARE),
            random_pct: (100.0 * self.seek_count as f64 / op_count).round(),
        }))
    }

    /// Where each file starts if they lie one after another, and where the last one ends.
    fn lay_out_files(&self) -> (BTreeMap<u64, u64>, u64) {
        let mut starts_bytes = BTreeMap::new();
        let mut end_bytes: u64 = 0;
        for (&file_id, &file_bytes) in &self.end_bytes_by_file {
            let start_bytes = end_bytes.checked_next_multiple_of(MIB).unwrap_or(end_bytes);
            starts_bytes.insert(file_id, start_bytes);
            end_bytes = start_bytes.saturating_add(file_bytes);
        }
        (starts_bytes, end_bytes)
    }
}

/// The operations name no file, so the engine keeps their offsets.
fn changed_source(
    source: Arc<TraceSource>,
    changes: Changes,
    file_starts_bytes: BTreeMap<u64, u64>,
) -> Arc<TraceSource> {
    Arc::new(move |accept: &mut dyn FnMut(TracedOp) -> bool| {
        source(&mut |op| {
            let Some(op) = changes.apply(op) else { return true };
            let Some(offset_bytes) = op.offset_bytes else { return true };
            let start_bytes = file_starts_bytes.get(&op.file_id).copied().unwrap_or(0);
            let offset_bytes = Some(start_bytes.saturating_add(offset_bytes));
            accept(TracedOp { file_id: 0, offset_bytes, ..op })
        })
    })
}
