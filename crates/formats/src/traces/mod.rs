//! Traces of single operations. They are streamed, so their size does not matter.

mod blkparse;
mod columns;
mod iolog;
pub(crate) mod procmon;
mod strace;

use iogauge_core::Refusal;
use iogauge_core::observe::{Io, Names};

use crate::input::place;
use crate::{Input, pattern};

const MOST_DISKS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Blkparse,
    Strace,
    Iolog,
    Procmon,
    Columns,
}

impl Kind {
    pub fn of(head: &str) -> Option<Kind> {
        let start = &head[..head.char_indices().nth(20_000).map_or(head.len(), |(at, _)| at)];
        let kinds = [
            (pattern!(r"(?m)^fio version [23] iolog").is_match(start), Kind::Iolog),
            (
                start.contains("Operation") && start.contains("Detail") && start.contains("Result"),
                Kind::Procmon,
            ),
            (
                pattern!(r"(?m)^ *\d+,\d+ +\d+ +\d+ +\d+[.,]\d+ +\d+ +[A-Za-z]").is_match(start),
                Kind::Blkparse,
            ),
            (
                pattern!(r"(?m)^(\[pid +\d+\] |\d+ +)?[\d:. ]*[a-z_0-9]+\(.*(\) += |<unfinished)")
                    .is_match(start),
                Kind::Strace,
            ),
            (columns::is_trace(start), Kind::Columns),
        ];
        kinds.into_iter().find(|kind| kind.0).map(|kind| kind.1)
    }

    pub fn name(self) -> &'static str {
        ["blkparse trace", "strace log", "fio iolog", "Process Monitor trace", "CSV block trace"]
            [self as usize]
    }

    /// Whether it shows calls on files, and not requests to a disk.
    pub fn is_of_files(self) -> bool {
        matches!(self, Kind::Strace | Kind::Procmon)
    }
}

/// One view of one disk. A trace of files has just one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Disk {
    pub name: String,
    /// For blkparse: the events. A lower rank is nearer to the application.
    pub view: (u8, &'static str),
}

/// What is known once a trace has been read.
#[derive(Debug, Default)]
pub struct Summary {
    pub disks: Vec<Disk>,
    pub names: Names,
    pub notes: Vec<String>,
    /// By disk: the mean time from dispatch to completion, where operations do not carry their own.
    pub latencies_ns: Vec<(String, f64)>,
    /// Whether times count from a midnight.
    pub is_time_of_day: bool,
}

/// Takes a disk's number and an operation on it. Returns whether to go on.
pub type Taker<'a> = dyn FnMut(usize, Io) -> bool + 'a;

pub fn read(kind: Kind, input: Input<'_>, take: &mut Taker<'_>) -> Result<Summary, Refusal> {
    let mut summary = Summary::default();
    summary
        .disks
        .extend(matches!(kind, Kind::Strace | Kind::Procmon | Kind::Iolog).then(Disk::default));
    match kind {
        Kind::Blkparse => blkparse::read(input, &mut summary, take),
        Kind::Strace => strace::read(input, &mut summary, take),
        Kind::Iolog => iolog::read(input, &mut summary, take),
        Kind::Procmon => procmon::read(input, &mut summary, take),
        Kind::Columns => columns::read(input, &mut summary, take),
    }?;
    Ok(summary)
}

impl Summary {
    fn disk(&mut self, name: &str, view: (u8, &'static str)) -> Option<usize> {
        let known = self.disks.iter().position(|disk| disk.view.0 == view.0 && disk.name == name);
        if known.is_none() && self.disks.len() >= MOST_DISKS {
            self.note("The trace has more than 256 disks; the later ones are left out.");
            return None;
        }
        self.disks.extend(known.is_none().then(|| Disk { name: name.to_owned(), view }));
        Some(known.unwrap_or(self.disks.len() - 1))
    }

    fn note(&mut self, text: &str) {
        if self.notes.iter().all(|note| note != text) {
            self.notes.push(text.to_owned());
        }
    }

    /// A last line may be cut off. Any other that cannot be read is an error.
    fn damaged(
        &mut self,
        file: &str,
        number: usize,
        line: &str,
        is_open: bool,
    ) -> Result<bool, Refusal> {
        self.note(&format!("The trace is cut off within line {number}, which is left out."));
        if is_open {
            Ok(true)
        } else {
            Err(Refusal::new("this event cannot be read", "mend or remove the line")
                .at(place(file, number, line)))
        }
    }

    fn space(&mut self, path: &str) -> u64 {
        let space = xxhash_rust::xxh3::xxh3_64(path.as_bytes()) | 1;
        self.names.add(space, path);
        space
    }
}

/// `12.5` or `12,5`, times `10^digits`. Floats would lose the nanoseconds of a date.
fn scaled(text: &str, digits: u32) -> Option<u64> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let kept = fraction.get(..fraction.len().min(digits as usize))?;
    let part = if kept.is_empty() {
        0
    } else {
        kept.parse::<u64>().ok()? * 10u64.pow(digits - kept.len() as u32)
    };
    whole.parse::<u64>().ok()?.checked_mul(10u64.pow(digits))?.checked_add(part)
}

/// Times of day, which go on counting past midnight.
#[derive(Debug, Default)]
pub(crate) struct DayClock {
    last_ns: u64,
}

impl DayClock {
    const DAY_NS: u64 = 86_400_000_000_000;

    /// Reads `13:05:09.25` or `1:05:09,25 PM`.
    pub fn read(&mut self, text: &str) -> Option<u64> {
        let (time, half) = text.split_once([' ', '\u{a0}', '\u{202f}']).unwrap_or((text, ""));
        let (hours, rest) = time.split_once(':')?;
        let (minutes, seconds) = rest.split_once(':')?;
        let hours = u64::from(hours.parse::<u8>().ok()?);
        let hours = if half.is_empty() {
            hours
        } else {
            hours % 12 + if half.starts_with(['P', 'p']) { 12 } else { 0 }
        };
        let own_ns = ((hours * 60 + u64::from(minutes.parse::<u8>().ok()?)) * 60_000_000_000)
            .checked_add(scaled(seconds, 9).filter(|ns| *ns < Self::DAY_NS)?)?;
        let days =
            self.last_ns.saturating_add(Self::DAY_NS / 2).saturating_sub(own_ns) / Self::DAY_NS;
        self.last_ns = own_ns.checked_add(days * Self::DAY_NS)?;
        Some(self.last_ns)
    }
}
