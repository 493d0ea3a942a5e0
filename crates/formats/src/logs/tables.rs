//! Perfmon's and esxtop's CSV and TSV, and any other table with a time in each row.

use iogauge_core::Refusal;

use super::Builder;
use crate::line::{decimal, grouped_decimal};
use crate::stamp::Stamp;
use crate::table::Table;
use crate::{DateOrder, Input, pattern};

/// The time in the first cells, and the number of cells that it takes.
fn stamp(table: &Table<'_>) -> Option<(Stamp, usize)> {
    let alone = Stamp::parse(table.cell(0))
        .or_else(|| Stamp::from_number(table.cell(0)))
        .map(|stamp| (stamp, 1));
    alone
        .or_else(|| Some((Stamp::parse(&format!("{} {}", table.cell(0), table.cell(1)))?, 2)))
        .or_else(|| Some((Stamp::parse(&format!("{} 0:00", table.cell(0)))?, 1)))
}

pub fn is_timed(start: &str) -> bool {
    let Ok(mut table) = Input::new("", start.as_bytes()).map(Table::new) else { return false };
    (0..20).any(|_| {
        table.advance().is_ok_and(|has_row| has_row) && table.width() > 1 && stamp(&table).is_some()
    })
}

/// Takes `\\host\Object(instance)\Counter` apart, and drops the host.
fn parts(path: &str) -> [&str; 3] {
    let found = pattern!(r"^(?:\\\\[^\\]*)?\\([^\\(]+)(?:\((.*)\))?\\([^\\]+)$").captures(path);
    found.map_or(["", "", path], |parts| {
        [1, 2, 3].map(|at| parts.get(at).map_or("", |part| part.as_str()))
    })
}

pub fn read(input: Input<'_>, builder: &mut Builder<'_>) -> Result<(), Refusal> {
    let (mut table, mut header, mut columns, mut damaged) =
        (Table::new(input), Vec::<String>::new(), None, None);
    while table.advance()? {
        let Some((stamp, taken)) = stamp(&table) else {
            let filled = table.cells().filter(|cell| !cell.is_empty()).count();
            if filled > 1 && (columns.is_none() || table.cell(0).contains("(PDH-")) {
                (header, columns) = (table.cells().map(Into::into).collect(), None);
            } else if filled > 1 && !table.cells().eq(header.iter().map(String::as_str)) {
                damaged = damaged.or(Some(table.place()));
            }
            continue;
        };
        if damaged.is_some() {
            return Err(Refusal::new(
                "this row has no time that can be read, or too few cells",
                "mend or remove it",
            )
            .at(damaged));
        }
        let columns = columns.get_or_insert_with(|| {
            // Perfmon itself puts the month first. A spreadsheet that saves the file again drops the milliseconds.
            builder.usual = (builder.log.tool == "Perfmon"
                && pattern!(r":\d\d[.,]\d{3}$").is_match(table.cell(0)))
            .then_some(DateOrder::MonthFirst);
            let name =
                |at: usize| header.get(at).cloned().unwrap_or_else(|| format!("column {}", at + 1));
            Vec::from_iter((0..header.len().max(table.width())).map(|at| {
                let path = name(at);
                let [object, instance, name] = parts(&path);
                (at >= taken).then(|| builder.counter(object, instance, name)).flatten()
            }))
        });
        if builder.log.tool == "Perfmon" && table.width() + 1 < header.len() {
            damaged = Some(table.place());
            continue;
        }
        let row = builder.row(Some(stamp));
        // Between semicolons or tabs a comma marks decimals; Perfmon never marks thousands.
        let number = if table.delimiter == b',' && builder.log.tool != "Perfmon" {
            grouped_decimal
        } else {
            decimal
        };
        for (&counter, cell) in
            columns.iter().zip(table.cells()).filter(|(counter, _)| counter.is_some())
        {
            builder.put(counter, row, number(cell.trim_end_matches('%')));
        }
    }
    builder.log.notes.extend(damaged.map(|_| {
        "The last rows of the log are cut off or hold no samples, and are left out.".to_owned()
    }));
    Ok(())
}
