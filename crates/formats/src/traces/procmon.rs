//! Process Monitor's CSV.

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::observe::{Counter, Io, Log};
use iogauge_core::workload::OpKind;

use super::{DayClock, Summary, Taker, scaled};
use crate::Input;
use crate::table::Table;

const NAMES: [&str; 6] = ["Operation", "Result", "Detail", "Path", "Time of Day", "Duration"];

/// Reads up to the header. A column that is missing is past the end of every row.
fn columns(table: &mut Table<'_>) -> Result<[usize; 6], Refusal> {
    while table.advance()? {
        let columns =
            NAMES.map(|name| table.cells().position(|cell| cell == name).unwrap_or(usize::MAX));
        if columns[..3].iter().all(|at| *at != usize::MAX) {
            return Ok(columns);
        }
    }
    Err(Refusal::new(
        format!("{} lacks the columns Operation, Result and Detail", table.name()),
        "select them in Process Monitor, and save it again as CSV",
    ))
}

/// Thousands are marked with whatever the region uses, a comma included.
fn number_after(detail: &str, label: &str) -> Option<u64> {
    let text = detail[detail.find(label)? + label.len()..].split(", ").next()?;
    let mut digits = text
        .chars()
        .take_while(|c| !c.is_alphabetic() || !c.is_ascii())
        .filter_map(|c| c.to_digit(10))
        .peekable();
    digits.peek().filter(|_| !text.starts_with('-'))?;
    digits.try_fold(0u64, |number, digit| number.checked_mul(10)?.checked_add(digit.into()))
}

pub fn read(input: Input<'_>, summary: &mut Summary, take: &mut Taker<'_>) -> Result<(), Refusal> {
    let (mut table, mut clock, mut damaged) = (Table::new(input), DayClock::default(), None);
    let [operation, result, detail, path, time, duration] = columns(&mut table)?;
    summary.is_time_of_day = true;
    while table.advance()? {
        if damaged.is_some() {
            return Err(
                Refusal::new("this event has no length", "mend or remove the row").at(damaged)
            );
        }
        let kind = match table.cell(operation) {
            _ if table.cell(result) != "SUCCESS" => continue,
            "ReadFile" | "IRP_MJ_READ" | "FASTIO_READ" => OpKind::Read,
            "WriteFile" | "IRP_MJ_WRITE" | "FASTIO_WRITE" => OpKind::Write,
            "FlushBuffersFile" | "IRP_MJ_FLUSH_BUFFERS" => OpKind::Flush,
            _ => continue,
        };
        let detail = table.cell(detail);
        let Some(bytes) = number_after(detail, "Length: ")
            .filter(|bytes| *bytes < 1 << 32)
            .or((kind == OpKind::Flush).then_some(0))
        else {
            damaged = Some(table.place());
            continue;
        };
        if detail.contains("Paging I/O") {
            summary.note("The trace has paging I/O, which repeats some cached reads and writes. Filter it out in Process Monitor to see only the application's.");
        }
        let io = Io {
            space: summary.space(table.cell(path)),
            latency_ns: scaled(table.cell(duration), 9),
            buffered: !detail.contains("Non-cached"),
            durable: detail.contains("Write Through"),
            ..Io::new(kind, clock.read(table.cell(time)), number_after(detail, "Offset: "), bytes)
        };
        if !take(0, io) {
            break;
        }
    }
    damaged
        .iter()
        .for_each(|_| summary.note("The trace is cut off within its last row, which is left out."));
    Ok(())
}

/// How long each operation took, by its kind. Failed ones count too, since they take time.
pub fn durations(input: Input<'_>) -> Result<Log, Refusal> {
    let mut table = Table::new(input);
    let [operation, .., duration] = columns(&mut table)?;
    if duration == usize::MAX {
        return Err(Refusal::new(
            format!("{} has no Duration column", table.name()),
            "in Process Monitor, tick Duration under Options, Select Columns, and save it again",
        ));
    }
    let mut kinds: BTreeMap<String, Vec<(u32, f64)>> = BTreeMap::new();
    while table.advance()? {
        let Some(ns) = scaled(table.cell(duration), 9) else { continue };
        // These wait for something to happen, so their time is no cost.
        if !table.cell(operation).contains("Notify") {
            kinds.entry(table.cell(operation).to_owned()).or_default().push((0, ns as f64));
        }
    }
    let counters = kinds
        .into_iter()
        .map(|(name, points)| Counter { name, points, ..Counter::default() })
        .collect();
    Ok(Log { tool: "Process Monitor", counters, is_of_operations: true, ..Log::default() })
}
