//! Block traces as CSV: with named columns, or in the layouts of the MSR, Alibaba and SPC traces.

use iogauge_core::Refusal;
use iogauge_core::observe::Io;
use iogauge_core::workload::OpKind;

use super::{Summary, Taker, scaled};
use crate::Input;
use crate::table::Table;

#[derive(Debug, Clone, Copy, Default)]
struct Columns {
    time: Option<usize>,
    /// The decimal places from its unit to nanoseconds, once that is known.
    time_digits: Option<u32>,
    kind: usize,
    /// With the bytes in their unit.
    offset: (usize, u64),
    size: (usize, u64),
    disk: Option<usize>,
    latency: Option<usize>,
}

fn kind_of(text: &str) -> Option<OpKind> {
    let is_word = text.len() <= 8 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    match text.as_bytes().first().filter(|_| is_word)?.to_ascii_lowercase() {
        b'r' => Some(OpKind::Read),
        b'w' => Some(OpKind::Write),
        b'f' | b's' => Some(OpKind::Flush),
        b'd' | b't' => Some(OpKind::Trim),
        _ => None,
    }
}

impl Columns {
    fn named(cells: &[&str]) -> Option<Columns> {
        let names = Vec::from_iter(cells.iter().map(|cell| {
            cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " ").trim().to_owned()
        }));
        let find = |starts: &[&str]| {
            starts.iter().find_map(|start| {
                names.iter().position(|name| name.replace(' ', "").starts_with(start))
            })
        };
        let in_units = |at: usize| {
            (at, if names[at].contains("sector") || names[at].contains("lba") { 512 } else { 1 })
        };
        let time = find(&["timestamp", "time", "ts"]);
        let digits = |at: usize| {
            [("ns", 0), ("us", 3), ("ms", 6), ("s", 9), ("sec", 9)]
                .into_iter()
                .find(|unit| names[at].rsplit(' ').next() == Some(unit.0))
                .map(|unit| unit.1)
        };
        Some(Columns {
            time,
            time_digits: time.and_then(digits),
            kind: find(&["type", "iotype", "op", "rw", "direction", "kind"])?,
            offset: in_units(
                find(&["offset", "lba", "startsector", "address"])
                    .or(names.iter().position(|name| name == "sector"))?,
            ),
            size: in_units(find(&["size", "iosize", "len", "bytes", "sectors"])?),
            disk: find(&["disk", "dev", "volume", "lun", "asu"]),
            latency: find(&["responsetime", "latency", "duration"]),
        })
    }

    fn unnamed(cells: &[&str]) -> Option<Columns> {
        let at = |time, time_digits, kind, offset, size, disk| Columns {
            time: Some(time),
            time_digits,
            kind,
            offset,
            size: (size, 1),
            disk: Some(disk),
            latency: None,
        };
        let layout = match cells.len() {
            7 => Columns { latency: Some(6), ..at(0, None, 3, (4, 1), 5, 2) },
            5 if kind_of(cells[1]).is_some() => at(4, Some(3), 1, (2, 1), 3, 0),
            5 => at(4, Some(9), 3, (1, 512), 2, 0),
            _ => return None,
        };
        let is_number = |at: usize| cells[at].parse::<u64>().is_ok();
        (kind_of(cells[layout.kind]).is_some()
            && is_number(layout.offset.0)
            && is_number(layout.size.0))
        .then_some(layout)
    }

    /// A date tells its unit by its size. Windows counts in 100 ns from 1601.
    fn settle_time(&mut self, table: &Table<'_>) -> Result<(), Refusal> {
        let Some(text) = self.time.map(|at| table.cell(at)).filter(|_| self.time_digits.is_none())
        else {
            return Ok(());
        };
        self.time_digits = Some(match text.find(['.', ',']).unwrap_or(text.len()) {
            19 => 0,
            18 => 2,
            16 => 3,
            13 => 6,
            10 => 9,
            _ if text.contains(['.', ',']) => 9,
            _ => {
                return Err(Refusal::new(
                    "the unit of this time cannot be told",
                    "end the column's name in _s, _ms, _us or _ns",
                )
                .at(table.place()));
            }
        });
        Ok(())
    }

    fn io(&self, table: &Table<'_>) -> Option<Io> {
        let bytes =
            |(at, unit): (usize, u64)| table.cell(at).parse::<u64>().ok()?.checked_mul(unit);
        let time = |at: Option<usize>| {
            at.zip(self.time_digits).map(|(at, digits)| scaled(table.cell(at), digits))
        };
        let io = Io::new(
            kind_of(table.cell(self.kind))?,
            time(self.time).map_or(Some(None), |ns| ns.map(Some))?,
            Some(bytes(self.offset)?),
            bytes(self.size).filter(|bytes| *bytes < 1 << 40)?,
        );
        // Only Windows traces are known to give a latency in the unit of the time.
        Some(Io {
            latency_ns: time(self.latency.filter(|_| self.time_digits == Some(2))).flatten(),
            ..io
        })
    }
}

fn find(table: &Table<'_>) -> Option<(Columns, bool)> {
    let cells = Vec::from_iter(table.cells().take(100));
    Columns::named(&cells)
        .map(|columns| (columns, true))
        .or_else(|| Some((Columns::unnamed(&cells)?, false)))
}

pub fn is_trace(start: &str) -> bool {
    let Ok(mut table) = Input::new("", start.as_bytes()).map(Table::new) else { return false };
    (0..5).any(|_| table.advance().is_ok_and(|has_row| has_row) && find(&table).is_some())
}

pub fn read(input: Input<'_>, summary: &mut Summary, take: &mut Taker<'_>) -> Result<(), Refusal> {
    let (mut table, mut known, mut damaged) = (Table::new(input), None::<Columns>, None);
    let (mut has_requests, unreadable) = (
        false,
        Refusal::new(
            "this request cannot be read",
            "write whole numbers in plain digits, or remove the row",
        ),
    );
    while table.advance()? {
        if known.is_none()
            && let Some((columns, has_header)) = find(&table)
        {
            known = Some(columns);
            if has_header {
                continue;
            }
        }
        let Some(columns) = &mut known else { continue };
        let has_time = columns.time.is_some_and(|at| scaled(table.cell(at), 0).is_some());
        if has_time && table.cell(columns.size.0).parse::<u64>().is_ok() {
            columns.settle_time(&table)?;
        }
        let Some(io) = columns.io(&table) else {
            let is_row = table.cells().filter(|cell| !cell.is_empty()).count() > 1
                && find(&table).is_none_or(|(_, has_header)| !has_header);
            damaged = damaged.or(is_row.then(|| table.place()));
            continue;
        };
        if damaged.is_some() {
            return Err(unreadable.at(damaged));
        }
        has_requests = true;
        let name = columns.disk.map_or("", |at| table.cell(at));
        if summary.disk(name, (0, "")).is_some_and(|disk| !take(disk, io)) {
            break;
        }
    }
    if damaged.is_some() && !has_requests {
        return Err(unreadable.at(damaged));
    }
    damaged.iter().for_each(|_| {
        summary.note("The last rows of the trace are no requests, and are left out.")
    });
    Ok(())
}
