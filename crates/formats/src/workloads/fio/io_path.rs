//! Reads how a fio job reaches the storage: its engine, caching, queue depth, flushes and priority.

use iogauge_core::Refusal;
use iogauge_core::workload::{DropCache, EngineKind, FlushKind, IoPriority, OpKind, Poll, Stream};

use super::file_names::FileNames;
use super::timing::JobTiming;
use super::values::JobValues;
use crate::pattern::{first_chars, pattern};
use crate::workloads::notes::ImportNotes;

const DEFAULT_ENGINE: &str = "psync";
const DEFAULT_ENGINE_ON_WINDOWS: &str = "windowsaio";
/// These engines wait for each operation before they start the next.
const BLOCKING_ENGINES: &[&str] = &["sync", "psync", "pvsync", "pvsync2", "vsync", "mmap"];
/// These engines make the same requests to the storage as iogauge does.
const EQUIVALENT_ENGINES: &[&str] = &[
    "sync",
    "psync",
    "pvsync",
    "pvsync2",
    "libaio",
    "aio",
    "io_uring",
    "posixaio",
    "windowsaio",
    "solarisaio",
    "mmap",
    "null",
];

/// A queue that drains by no more than this share of its depth counts as full.
const MAX_DRAINED_SHARE: f64 = 0.25;
const MAX_PRIORITY_LEVEL: u32 = 7;
/// One pasted line can hold thousands of commands, and each of their jobs would search all of it.
const MAX_SEARCHED_COMMAND_CHARS: usize = 400;

/// What a job asks of the engine, which all streams of a test share.
#[derive(Debug, Clone, Copy)]
pub struct Engine {
    pub kind: EngineKind,
    pub poll: Poll,
}

/// Sets the stream's queue depth and I/O options.
pub fn apply(
    values: JobValues<'_>,
    names: &FileNames,
    timing: &JobTiming,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<Engine, Refusal> {
    let engine = values.read("ioengine", "libaio", parse_engine_name)?;
    let engine = match &engine {
        Some(name) => name.as_str(),
        None => default_engine(values, names, notes)?,
    };
    if !EQUIVALENT_ENGINES.contains(&engine) {
        let reason = "iogauge does plain reads and writes of a file or device instead";
        values.job.report_unmapped("ioengine", reason, notes);
    }
    stream.io.memory_map = engine == "mmap" && !stream.trims();
    stream.io.buffered = stream.io.memory_map || (engine != "null" && is_buffered(values)?);
    if stream.io.buffered {
        apply_caching(values, timing, stream, notes)?;
    }
    apply_depth(values, engine, stream, notes)?;
    report_draining(values, stream, notes)?;
    apply_flushes(values, stream, notes)?;
    apply_last_flush(values, stream, notes)?;
    if stream.io.memory_map {
        // With `direct=1`, fio follows each write to mapped memory with msync. It ignores `sync`.
        stream.io.write_through = stream.writes() && !is_buffered(values)?;
        if stream.io.flush_every.is_none() {
            stream.io.flush_kind = FlushKind::default();
        }
        if !is_buffered(values)? && stream.pct_of(OpKind::Read) > 0.0 {
            let reason = "with mapped memory, iogauge does not drop each page after reading it";
            values.job.report_unmapped("direct", reason, notes);
        }
    }
    stream.io.priority = read_priority(values)?;

    let poll = read_poll(values, engine, stream, notes)?;
    let blocks = BLOCKING_ENGINES.contains(&engine) && stream.depth == 1;
    // At depth 1 iogauge would choose blocking calls, and Linux follows those with an extra flush.
    let needs_own_engine =
        stream.io.write_through && !stream.io.buffered && stream.depth == 1 && !stream.trims();
    let kind = if engine == "null" {
        EngineKind::Null
    } else if needs_own_engine && engine == "io_uring" {
        EngineKind::IoUring
    } else if needs_own_engine && engine == "libaio" {
        EngineKind::Aio
    } else if blocks && poll == Poll::Off && !stream.io.memory_map {
        EngineKind::Threads
    } else {
        EngineKind::Auto
    };
    Ok(Engine { kind, poll })
}

/// The default depends on the system, which only the job's paths or its command can show.
fn default_engine(
    values: JobValues<'_>,
    names: &FileNames,
    notes: &mut ImportNotes,
) -> Result<&'static str, Refusal> {
    let windows_command = pattern!(r"(?i)fio\.exe|\\fio\s|^(PS )?[a-z]:\\");
    let command_start = first_chars(&values.job.line.text, MAX_SEARCHED_COMMAND_CHARS);
    let is_for_windows = names.are_on_windows() || windows_command.is_match(command_start);
    if values.read_count("iodepth")?.is_some_and(|depth| depth > 1) {
        notes.add_note(if is_for_windows {
            "The job has no `ioengine` and is written for Windows, where fio uses windowsaio."
        } else {
            "The job has no `ioengine`, so it is read as on Linux. If it is for fio on Windows, \
             add `ioengine=windowsaio`."
        });
    }
    Ok(if is_for_windows { DEFAULT_ENGINE_ON_WINDOWS } else { DEFAULT_ENGINE })
}

fn apply_caching(
    values: JobValues<'_>,
    timing: &JobTiming,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    notes.add_note(
        "Without `direct=1`, fio uses the page cache, and so does iogauge here. The figures may \
         show the speed of memory. Use --buffered=false to bypass the cache.",
    );
    if values.job.raw_value("invalidate").is_none() || values.is_switched_on("invalidate")? {
        // Independent random offsets never complete a pass, so only time ends them.
        let has_passes = !timing.is_time_based || !stream.seeks() || stream.offsets.each_block_once;
        stream.io.drop_cache = if has_passes { DropCache::EachPass } else { DropCache::First };
    }
    if stream.pct_of(OpKind::Read) > 0.0 && values.job.raw_value("fadvise_hint") != Some("0") {
        notes.add_note(
            "fio tells the kernel whether its reads are random or sequential, which changes the \
             read-ahead. iogauge gives no such hint, as with `fadvise_hint=0`.",
        );
    }
    Ok(())
}

/// With these options, fio lets several operations complete before it sends the next.
fn report_draining(
    values: JobValues<'_>,
    stream: &Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    const REASON: &str = "iogauge sends an operation as soon as another one completes";
    let depth = stream.depth;
    let batch_count = values.read_count("iodepth_batch_complete_min")?.unwrap_or(1).min(depth);
    let low_count = depth.saturating_sub(values.read_count("iodepth_low")?.unwrap_or(depth));
    for (key, count) in [("iodepth_batch_complete_min", batch_count), ("iodepth_low", low_count)] {
        if count > 1 && f64::from(count) > MAX_DRAINED_SHARE * f64::from(depth) {
            values.job.report_unmapped(key, REASON, notes);
        } else if count > 1 {
            values.job.note_unused(key, REASON, notes);
        }
    }
    Ok(())
}

fn read_poll(
    values: JobValues<'_>,
    engine: &str,
    stream: &Stream,
    notes: &mut ImportNotes,
) -> Result<Poll, Refusal> {
    let can_poll = matches!(engine, "io_uring" | "pvsync2") && !stream.trims();
    let can_poll_device = can_poll && !stream.io.buffered && stream.io.flush_every.is_none();
    let polls_some = values.read_pct("hipri_percentage")?.is_some_and(|pct| pct < 100.0);
    let mut poll = Poll::Off;
    if values.is_switched_on("hipri")? {
        if can_poll_device && !polls_some {
            poll = Poll::Device;
        } else {
            let reason =
                "iogauge polls a device for all direct reads and writes of a test, or for none";
            values.job.report_unmapped("hipri", reason, notes);
        }
    }
    if values.is_switched_on("sqthread_poll")? {
        if can_poll && poll == Poll::Off {
            poll = Poll::Submit;
        } else {
            let reason = "iogauge does one kind of polling at a time, and only in io_uring";
            values.job.report_unmapped("sqthread_poll", reason, notes);
        }
    }
    Ok(poll)
}

/// A level without a class is one of the best-effort class.
fn read_priority(values: JobValues<'_>) -> Result<Option<IoPriority>, Refusal> {
    let read_up_to = |key: &str, max: u32, example: &str| {
        values.read(key, example, |text| {
            text.parse().ok().filter(|number: &u8| u32::from(*number) <= max)
        })
    };
    let level = read_up_to("prio", MAX_PRIORITY_LEVEL, "0 to 7")?;
    Ok(match read_up_to("prioclass", 3, "1, 2 or 3")? {
        Some(1) => Some(IoPriority::Realtime(level.unwrap_or(0))),
        Some(2) => Some(IoPriority::BestEffort(level.unwrap_or(0))),
        Some(3) => Some(IoPriority::Idle),
        _ => level.map(IoPriority::BestEffort),
    })
}

/// An external engine is named by its path.
fn parse_engine_name(text: &str) -> Option<String> {
    let is_allowed = |character: char| character.is_alphanumeric() || "_-:./".contains(character);
    text.chars().all(is_allowed).then(|| text.to_owned())
}

fn is_buffered(values: JobValues<'_>) -> Result<bool, Refusal> {
    if values.job.overrides("buffered", "direct") {
        values.is_switched_on("buffered")
    } else {
        Ok(!values.is_switched_on("direct")?)
    }
}

/// fio accepts any `iodepth`, even with an engine that does only one operation at a time.
fn apply_depth(
    values: JobValues<'_>,
    engine: &str,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let requested_depth = values.read_count("iodepth")?.unwrap_or(1);
    stream.depth = requested_depth;
    if values.job.raw_value("io_submit_mode") == Some("offload") {
        return Ok(());
    }
    let serial_engine = match engine {
        "libaio" | "aio" if stream.io.buffered => "libaio without `direct=1`".to_owned(),
        // The C library works on one request at a time for each file.
        "posixaio" => "posixaio on Linux".to_owned(),
        _ if BLOCKING_ENGINES.contains(&engine) => format!("the {engine} engine"),
        _ => return Ok(()),
    };
    stream.depth = 1;
    if requested_depth > 1 {
        notes.add_note(format!(
            "`iodepth={requested_depth}` does nothing with {serial_engine}: fio would run at queue \
             depth 1, and so does iogauge here. Use --depth to override this."
        ));
    }
    Ok(())
}

fn apply_flushes(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let fsync_every = values.read_count("fsync")?;
    let fdatasync_every = values.read_count("fdatasync")?;
    let mut periodic_kind = None;
    if stream.writes()
        && let Some(flush_every) = fsync_every.into_iter().chain(fdatasync_every).min()
    {
        stream.io.flush_every = Some(flush_every);
        if stream.pct_of(OpKind::Read) > 0.0 {
            notes.add_note(
                "Older versions of fio, 3.33 among them, flush again after each read that follows \
                 a flush. iogauge flushes only after writes, as later versions do.",
            );
        }
        let is_fsync = fsync_every == Some(flush_every);
        periodic_kind = Some(if is_fsync { FlushKind::Fsync } else { FlushKind::Fdatasync });
    }

    let parse_sync = |text: &str| match text {
        "0" | "none" => Some(None),
        "1" | "sync" => Some(Some(FlushKind::Fsync)),
        "dsync" => Some(Some(FlushKind::Fdatasync)),
        _ => None,
    };
    let write_through_kind = values.read("sync", "0, 1 or dsync", parse_sync)?.flatten();
    stream.io.write_through = write_through_kind.is_some();

    if [periodic_kind, write_through_kind].contains(&Some(FlushKind::Fsync)) {
        stream.io.flush_kind = FlushKind::Fsync;
    }
    if periodic_kind.is_some() && stream.io.write_through && periodic_kind != write_through_kind {
        notes.add_note(
            "The job mixes two kinds of flush. iogauge uses the stronger kind, that of fsync and \
             O_SYNC, for both `flush` and `write-through`.",
        );
    }
    Ok(())
}

/// iogauge always ends buffered writes with a flush.
fn apply_last_flush(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let mut flushes = false;
    for key in ["end_fsync", "end_syncfs", "fsync_on_close"] {
        flushes |= values.is_switched_on(key)?;
    }
    if stream.pct_of(OpKind::Write) == 0.0 {
        return Ok(());
    }
    let has_other_flushes = stream.io.flush_every.is_some() || stream.io.write_through;
    if flushes && !stream.io.buffered {
        stream.io.flush_at_end = true;
        if !has_other_flushes {
            stream.io.flush_kind = FlushKind::Fsync;
        }
    } else if !flushes && stream.io.buffered && !has_other_flushes {
        notes.add_note(
            "fio would stop with its last writes still in the page cache. iogauge flushes them and \
             counts that time, as with `end_fsync=1`.",
        );
    }
    if flushes && values.read_count("loops")?.is_some_and(|loops| loops > 1) {
        notes.add_note(
            "fio flushes at the end of each of the `loops`, and iogauge only after the last.",
        );
    }
    Ok(())
}
