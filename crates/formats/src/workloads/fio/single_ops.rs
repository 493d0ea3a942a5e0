//! Reads what a fio job asks of single operations: a priority of their own, or atomicity.

use iogauge_core::Refusal;
use iogauge_core::workload::{IoPriority, MAX_PRIORITY_SHARES, OpKind, PriorityShare, Stream};

use super::values::JobValues;
use crate::workloads::notes::ImportNotes;

const KINDS: [OpKind; 2] = [OpKind::Read, OpKind::Write];
const REALTIME_CLASS: u16 = 1;
const BEST_EFFORT_CLASS: u16 = 2;
const IDLE_CLASS: u16 = 3;
const MAX_LEVEL: u16 = 7;

/// A priority in fio's numbers.
#[derive(Debug, Clone, Copy)]
struct Priority {
    class: u16,
    level: u16,
    hint: u16,
}

/// One entry of `cmdprio_bssplit`, or a `cmdprio_percentage`.
#[derive(Debug, Clone, Copy)]
struct Entry {
    block_bytes: Option<u64>,
    pct: f64,
    /// `None` is the priority of `cmdprio_class`, `cmdprio` and `cmdprio_hint`.
    priority: Option<Priority>,
}

/// The stream must have its mix, its offsets and its I/O options already.
pub fn apply(
    values: JobValues<'_>,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) -> Result<(), Refusal> {
    let engine = values.read_path("ioengine").unwrap_or_default();
    let has_kernel_queue = matches!(engine.as_str(), "libaio" | "aio" | "io_uring");
    stream.priority_shares = read_shares(values, stream)?;
    if let Some(reason) = obstacle_to_shares(stream, has_kernel_queue) {
        stream.priority_shares.clear();
        for key in ["cmdprio_percentage", "cmdprio_bssplit"] {
            values.job.report_unmapped(key, reason, notes);
        }
    }
    if values.is_switched_on("atomic")? && stream.pct_of(OpKind::Write) > 0.0 {
        apply_atomic(values, has_kernel_queue || engine == "pvsync2", stream, notes);
    }
    Ok(())
}

fn apply_atomic(
    values: JobValues<'_>,
    is_engine_able: bool,
    stream: &mut Stream,
    notes: &mut ImportNotes,
) {
    stream.io.atomic =
        is_engine_able && !stream.io.buffered && stream.are_writes_naturally_aligned();
    if !stream.io.atomic {
        let reason = "it needs libaio, io_uring or pvsync2, `direct=1`, and writes that are aligned \
                      to their size, which must be a power of two";
        values.job.report_unmapped("atomic", reason, notes);
    } else if stream.content.verify && stream.workers > 1 {
        notes.add_note(
            "With `verify`, iogauge never has two writes to one block in flight. So it does not \
             test whether atomic writes that race each other stay whole, as fio may.",
        );
    }
}

fn obstacle_to_shares(stream: &Stream, has_kernel_queue: bool) -> Option<&'static str> {
    let shares = &stream.priority_shares;
    let total_pct = |share: &PriorityShare| -> f64 {
        let alike = shares
            .iter()
            .filter(|other| (other.op, other.block_bytes) == (share.op, share.block_bytes));
        alike.map(|other| other.pct).sum()
    };
    if shares.is_empty() {
        None
    } else if !has_kernel_queue || stream.io.buffered || stream.trims() {
        Some("single operations have priorities only with libaio or io_uring, and `direct=1`")
    } else if shares.len() > MAX_PRIORITY_SHARES {
        Some("iogauge takes at most 64 shares")
    } else if shares.iter().any(|share| total_pct(share) > 100.0) {
        Some("the percentages of one block size add up to more than 100, which fio refuses too")
    } else {
        None
    }
}

/// Only the shares that apply to some operation of the stream.
fn read_shares(values: JobValues<'_>, stream: &Stream) -> Result<Vec<PriorityShare>, Refusal> {
    let read_up_to = |key: &str, max: u16, example: &str| {
        values.read_numbers_per_direction(key, example, |text| {
            values.parse_size(text).filter(|number| *number <= f64::from(max))
        })
    };
    let pcts = read_up_to("cmdprio_percentage", 100, "20")?;
    let classes = read_up_to("cmdprio_class", IDLE_CLASS, "1, 2 or 3")?;
    let levels = read_up_to("cmdprio", MAX_LEVEL, "0 to 7")?;
    let hints = read_up_to("cmdprio_hint", PriorityShare::MAX_HINT, "0 to 1023")?;
    let splits = values.read_per_direction("cmdprio_bssplit", "64k/25 or 64k/25/1/0", |text| {
        text.split(':').map(|entry| parse_entry(entry, values)).collect::<Option<Vec<_>>>()
    })?;
    if let Some(setting) = values.job.setting("cmdprio_bssplit")
        && pcts.iter().flatten().any(|pct| *pct > 0.0)
    {
        let cause = "fio takes either `cmdprio_percentage` or `cmdprio_bssplit`";
        return Err(setting.line.refusal(cause, "leave one of them out"));
    }

    let mut shares = Vec::new();
    for (index, op) in KINDS.into_iter().enumerate() {
        let number = |stated: Option<f64>| stated.unwrap_or(0.0) as u16;
        let usual_priority = Priority {
            class: number(classes[index]).max(REALTIME_CLASS),
            level: number(levels[index]),
            hint: number(hints[index]),
        };
        let of_all_sizes = pcts[index].map(|pct| Entry { block_bytes: None, pct, priority: None });
        for entry in splits[index].iter().flatten().chain(&of_all_sizes) {
            let Priority { class, level, hint } = entry.priority.unwrap_or(usual_priority);
            let priority = match class {
                REALTIME_CLASS => IoPriority::Realtime(level as u8),
                BEST_EFFORT_CLASS => IoPriority::BestEffort(level as u8),
                IDLE_CLASS => IoPriority::Idle,
                // Class 0 is the priority of the job itself.
                _ => continue,
            };
            let Entry { block_bytes, pct, .. } = *entry;
            shares.push(PriorityShare { op: Some(op), block_bytes, pct, priority, hint });
        }
    }
    shares.retain(|share| share.pct > 0.0 && stream.uses_share(share));
    Ok(shares)
}

/// `SIZE/PCT`, `SIZE/PCT/CLASS/LEVEL` or `SIZE/PCT/CLASS/LEVEL/HINT`. fio cuts a number that is
/// too large down to its limit.
fn parse_entry(text: &str, values: JobValues<'_>) -> Option<Entry> {
    let mut fields = text.trim().trim_end_matches('/').split('/');
    let block_bytes = Some(values.parse_size(fields.next()?)? as u64);
    let numbers: Vec<u16> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let priority = |class: u16, level: u16, hint: u16| Priority {
        class: class.min(IDLE_CLASS),
        level: level.min(MAX_LEVEL),
        hint: hint.min(PriorityShare::MAX_HINT),
    };
    let (pct, priority) = match numbers[..] {
        [] => (0, None),
        [pct] => (pct, None),
        [pct, class, level] => (pct, Some(priority(class, level, 0))),
        [pct, class, level, hint] => (pct, Some(priority(class, level, hint))),
        _ => return None,
    };
    Some(Entry { block_bytes, pct: pct.min(100).into(), priority })
}
