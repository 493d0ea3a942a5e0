//! Reads fio's iolog. A line is `FILE ACTION OFFSET LENGTH`.
//!
//! In version 3, each line starts with its time in microseconds. Version 2 has no times, but it
//! may have lines that wait.

use iogauge_core::Refusal;
use iogauge_core::observe::TracedOp;
use iogauge_core::workload::OpKind;

use super::TraceFormat;
use super::summary::{ONLY_DISK, OperationSink, TraceSummary};
use crate::TextInput;
use crate::pattern::pattern;

pub const FORMAT: TraceFormat =
    TraceFormat { name: "fio iolog", shows_file_calls: false, recognizes, read };

const NS_PER_US: u64 = 1000;

fn recognizes(start: &str) -> bool {
    pattern!(r"(?m)^fio version [23] iolog").is_match(start)
}

#[derive(Debug, Clone, Copy)]
enum Version {
    Two,
    Three,
}

fn read(mut input: TextInput<'_>, sink: &mut OperationSink<'_>) -> Result<TraceSummary, Refusal> {
    let mut summary = TraceSummary::with_one_disk();
    let mut version = None;
    // The sum of the waits so far is the time in a version 2 log, if that log has any waits.
    let mut waited_ns = if input.preview().contains(" wait ") { Some(0) } else { None };
    while let Some(line) = input.next_line()? {
        if line.text.starts_with("fio version") {
            version = Some(if line.text.contains(" 3 ") { Version::Three } else { Version::Two });
        }
        let (Some(version), Some(fields)) = (version, Fields::split(line.text)) else { continue };
        let kind = match fields.action {
            "read" => OpKind::Read,
            "write" => OpKind::Write,
            "trim" => OpKind::Trim,
            "sync" | "datasync" => OpKind::Flush,
            "wait" => {
                waited_ns = add_wait(waited_ns, fields.offset);
                continue;
            }
            // If the length is missing, the action stands where the offset should be.
            _ if matches!(fields.offset, "read" | "write") => {
                summary.report_unreadable_line(line)?;
                continue;
            }
            _ => continue,
        };
        let operation = match fields.to_operation(kind, version, waited_ns, &mut summary) {
            Some(operation) => operation,
            // The length of a trim may not fit in 32 bits, and the trim is still counted.
            None if kind == OpKind::Trim => TracedOp::new(kind, None, None, 0),
            None => {
                summary.report_unreadable_line(line)?;
                continue;
            }
        };
        if sink(ONLY_DISK, operation).is_break() {
            break;
        }
    }
    Ok(summary)
}

fn add_wait(waited_ns: Option<u64>, wait_us: &str) -> Option<u64> {
    let wait_ns = wait_us.parse::<u64>().ok()?.saturating_mul(NS_PER_US);
    Some(waited_ns?.saturating_add(wait_ns))
}

#[derive(Debug)]
struct Fields<'a> {
    /// The path, which in version 3 follows the time.
    time_and_path: &'a str,
    action: &'a str,
    offset: &'a str,
    length: &'a str,
}

impl<'a> Fields<'a> {
    /// Splits from the end of the line, since a path may have spaces.
    fn split(line: &'a str) -> Option<Fields<'a>> {
        let mut words_from_end = line.trim_end().rsplitn(4, ' ');
        let length = words_from_end.next()?;
        let offset = words_from_end.next()?;
        let action = words_from_end.next().unwrap_or_default();
        let time_and_path = words_from_end.next().unwrap_or_default();
        Some(Fields { time_and_path, action, offset, length })
    }

    fn to_operation(
        &self,
        kind: OpKind,
        version: Version,
        waited_ns: Option<u64>,
        summary: &mut TraceSummary,
    ) -> Option<TracedOp> {
        let (time_ns, path) = match version {
            Version::Two => (waited_ns, self.time_and_path),
            Version::Three => {
                let (time_us, path) = self.time_and_path.split_once(' ')?;
                (Some(time_us.parse::<u64>().ok()?.checked_mul(NS_PER_US)?), path)
            }
        };
        let offset_bytes: u64 = self.offset.parse().ok()?;
        let bytes: u32 = self.length.parse().ok()?;
        Some(TracedOp {
            file_id: summary.file_id(path),
            ..TracedOp::new(kind, time_ns, Some(offset_bytes), bytes.into())
        })
    }
}
