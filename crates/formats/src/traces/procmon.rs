//! Reads the CSV that Process Monitor saves.

use iogauge_core::Refusal;
use iogauge_core::observe::TracedOp;
use iogauge_core::workload::OpKind;

use super::TraceFormat;
use super::summary::{AffectedLines, ONLY_DISK, OperationSink, TraceSummary};
use crate::TextInput;
use crate::columns::TableSurvey;
use crate::csv_table::CsvTable;
use crate::dates::TimeOfDayClock;
use crate::numbers::TimeUnit;

pub const FORMAT: TraceFormat =
    TraceFormat { name: "Process Monitor trace", shows_file_calls: true, recognizes, read };

/// Windows gives the length of a read or a write in 32 bits.
const MAX_LENGTH_BYTES: u64 = u32::MAX as u64;

const OPERATIONS: [(&str, OpKind); 8] = [
    ("ReadFile", OpKind::Read),
    ("IRP_MJ_READ", OpKind::Read),
    ("FASTIO_READ", OpKind::Read),
    ("WriteFile", OpKind::Write),
    ("IRP_MJ_WRITE", OpKind::Write),
    ("FASTIO_WRITE", OpKind::Write),
    ("FlushBuffersFile", OpKind::Flush),
    ("IRP_MJ_FLUSH_BUFFERS", OpKind::Flush),
];

fn recognizes(start: &str) -> bool {
    let start = start.to_ascii_lowercase();
    let is_header =
        |line: &str| ["operation", "result", "detail"].iter().all(|name| line.contains(name));
    start.lines().any(is_header)
}

fn read(input: TextInput<'_>, sink: &mut OperationSink<'_>) -> Result<TraceSummary, Refusal> {
    let mut summary = TraceSummary { has_time_of_day: true, ..TraceSummary::with_one_disk() };
    let mut table = CsvTable::new(input);
    let columns = Columns::read_header(&mut table)?;
    let mut durations = TableSurvey::of(&table).column(columns.duration.unwrap_or(0), None);
    let mut unreadable_times = AffectedLines::default();
    let mut unreadable_durations = AffectedLines::default();
    let mut unsuccessful_calls = AffectedLines::default();
    let mut unknown_transfers = AffectedLines::default();
    let mut clock = TimeOfDayClock::default();
    let mut damaged_row = None;
    while table.next_row()? {
        // Only the last row may be damaged, because the file may be cut off.
        if damaged_row.is_some() {
            let refusal = Refusal::new("this event has no length", "correct or remove the row");
            return Err(refusal.at(damaged_row));
        }
        let Some(kind) = columns.kind(&table) else {
            if columns.looks_like_transfer(&table) {
                unknown_transfers.count(table.line_number());
            }
            continue;
        };
        let result = table.cell(columns.result);
        if !result.eq_ignore_ascii_case("SUCCESS") {
            // Windows repeats a fast call that was disallowed as an ordinary one.
            if result != "FAST IO DISALLOWED" {
                unsuccessful_calls.count(table.line_number());
            }
            continue;
        }
        let detail = table.cell(columns.detail);
        let bytes = match number_after(detail, "Length: ") {
            Some(bytes @ ..=MAX_LENGTH_BYTES) => bytes,
            _ if kind == OpKind::Flush => 0,
            _ => {
                damaged_row = Some(table.row_location());
                continue;
            }
        };
        if detail.contains("Paging I/O") {
            summary.add_note(
                "The trace has paging I/O, which repeats some cached reads and writes. Filter it \
                 out in Process Monitor to see only the application's I/O.",
            );
        }
        let time = table.optional_cell(columns.time_of_day);
        let time_ns = clock.advance_to(time);
        if time_ns.is_none() && !time.is_empty() {
            unreadable_times.count(table.line_number());
        }
        let duration = table.optional_cell(columns.duration);
        let latency_ns = durations.read_time_ns(duration, TimeUnit::Seconds);
        if latency_ns.is_none() && !duration.is_empty() {
            unreadable_durations.count(table.line_number());
        }
        let operation = TracedOp {
            file_id: summary.file_id(table.optional_cell(columns.path)),
            latency_ns,
            buffered: !detail.contains("Non-cached"),
            durable: detail.contains("Write Through"),
            ..TracedOp::new(kind, time_ns, number_after(detail, "Offset: "), bytes)
        };
        if sink(ONLY_DISK, operation).is_break() {
            break;
        }
    }
    summary.notes.extend(unsuccessful_calls.note("A call whose result is not SUCCESS is left out"));
    summary.notes.extend(unknown_transfers.note(
        "An event with an offset and a length is left out, because its operation is no known read \
         or write,",
    ));
    summary.notes.extend(unreadable_times.note("The time of day could not be read"));
    summary.notes.extend(unreadable_durations.note("The duration could not be read"));
    if damaged_row.is_some() {
        summary.add_note(
            "The trace is cut off in the middle of its last row, so that row is left out.",
        );
    }
    Ok(summary)
}

#[derive(Debug)]
pub struct Columns {
    pub operation: usize,
    result: usize,
    detail: usize,
    path: Option<usize>,
    time_of_day: Option<usize>,
    pub duration: Option<usize>,
}

impl Columns {
    /// Reads rows up to and including the header.
    pub fn read_header(table: &mut CsvTable<'_>) -> Result<Columns, Refusal> {
        while table.next_row()? {
            if let Some(columns) = Columns::from_row(table) {
                return Ok(columns);
            }
        }
        Err(Refusal::new(
            format!("{} lacks the columns Operation, Result and Detail", table.file_name()),
            "select those columns in Process Monitor, and save the file again as CSV",
        ))
    }

    fn from_row(table: &CsvTable<'_>) -> Option<Columns> {
        let find = |name: &str| table.cells().position(|cell| cell.eq_ignore_ascii_case(name));
        Some(Columns {
            operation: find("Operation")?,
            result: find("Result")?,
            detail: find("Detail")?,
            path: find("Path"),
            time_of_day: find("Time of Day"),
            duration: find("Duration"),
        })
    }

    /// Apart from reads and writes, only the release of a lock starts its details with a range.
    fn looks_like_transfer(&self, table: &CsvTable<'_>) -> bool {
        let detail = table.cell(self.detail);
        detail.starts_with("Offset: ")
            && detail.contains("Length: ")
            && !table.cell(self.operation).to_ascii_lowercase().contains("unlock")
    }

    fn kind(&self, table: &CsvTable<'_>) -> Option<OpKind> {
        let operation = table.cell(self.operation);
        let mut known = OPERATIONS.iter();
        known.find(|(name, _)| name.eq_ignore_ascii_case(operation)).map(|&(_, kind)| kind)
    }
}

/// Reads one number from a text such as `Offset: 8,192, Length: 4,096`.
///
/// Each region has its own thousands separator, so everything between the digits is skipped.
fn number_after(detail: &str, label: &str) -> Option<u64> {
    let (_, after_label) = detail.split_once(label)?;
    let field = after_label.split(", ").next()?;
    if field.starts_with('-') {
        return None;
    }
    let digits: String = field
        .chars()
        .take_while(|character| !character.is_ascii_alphabetic())
        .filter(char::is_ascii_digit)
        .collect();
    digits.parse().ok()
}
