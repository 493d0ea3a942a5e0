//! Monitoring logs: Perfmon and esxtop, iostat, sar, and plain tables with a time in each row.

mod disks;
mod iostat;
mod sar;
mod tables;

use std::collections::HashMap;

pub use disks::{DiskLog, disk_log, is_disk_counter};
use iogauge_core::Refusal;
use iogauge_core::observe::{Counter, Log};

use crate::stamp::Stamp;
use crate::{DateOrder, Input, pattern, traces};

/// What to take from a log.
#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    /// Only the counters that are wanted are kept in memory.
    pub wanted: &'a dyn Fn(&Counter) -> bool,
    pub order: Option<DateOrder>,
    /// Whether it matters which day it was, so that a date with two readings has to be asked about.
    pub needs_dates: bool,
}

impl std::fmt::Debug for Wishes<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Wishes({:?}, {})", self.order, self.needs_dates)
    }
}

type Reader = fn(Input<'_>, &mut Builder<'_>) -> Result<(), Refusal>;

fn detect(head: &str) -> Option<(&'static str, Reader)> {
    let start = &head[..head.char_indices().nth(100_000).map_or(head.len(), |(at, _)| at)];
    let readers: [(bool, &str, Reader); 4] = [
        (start.contains("(PDH-"), "Perfmon", tables::read),
        (start.contains("\"sysstat\""), "iostat", iostat::read_json),
        (
            pattern!(r"(?m)^\s*(Device:? |avg-cpu:)|r/s.* Device\s*$").is_match(start),
            "iostat",
            iostat::read_text,
        ),
        (
            pattern!(r"(?m)^\d\d:\d\d:\d\d( [AP]M)? +(CPU|DEV|tps|\S+/s|kbmemfree|runq-sz) ")
                .is_match(start),
            "sar",
            sar::read,
        ),
    ];
    let plain = || tables::is_timed(start).then_some(("CSV", tables::read as Reader));
    readers
        .into_iter()
        .find(|reader| reader.0)
        .map(|(_, tool, reader)| (tool, reader))
        .or_else(plain)
}

pub fn is_known(head: &str) -> bool {
    traces::Kind::of(head)
        .map_or_else(|| detect(head).is_some(), |kind| kind == traces::Kind::Procmon)
}

pub fn read(input: Input<'_>, wishes: Wishes<'_>) -> Result<Log, Refusal> {
    if traces::Kind::of(input.head()) == Some(traces::Kind::Procmon) {
        let mut log = traces::procmon::durations(input)?;
        log.counters.retain(wishes.wanted);
        return Ok(log);
    }
    let name = input.name.clone();
    let fix = "name a Perfmon, esxtop, iostat or sar log, or a Process Monitor, blkparse, strace, fio or CSV trace. For a .blg file, first run: relog FILE.blg -f csv -o FILE.csv";
    let (tool, reader) = detect(input.head())
        .ok_or_else(|| Refusal::new(format!("{name} is in no format that iogauge knows"), fix))?;
    let mut builder = Builder {
        wanted: wishes.wanted,
        log: Log { tool, ..Log::default() },
        known: HashMap::new(),
        stamps: Vec::new(),
        rows: 0,
        usual: None,
    };
    reader(input, &mut builder)?;
    if builder.stamps.len() == builder.rows as usize {
        let usual = builder.usual.or((!wishes.needs_dates).then_some(DateOrder::MonthFirst));
        builder.log.times = Stamp::wall_times(&name, &builder.stamps, wishes.order, usual)?;
    }
    Ok(builder.log)
}

struct Builder<'a> {
    wanted: &'a dyn Fn(&Counter) -> bool,
    log: Log,
    /// Each counter's place in the log, if it is wanted.
    known: HashMap<[String; 3], Option<usize>>,
    stamps: Vec<Stamp>,
    rows: u32,
    /// The order of day and month, if the tool always has the same.
    usual: Option<DateOrder>,
}

impl Builder<'_> {
    fn counter(&mut self, object: &str, instance: &str, name: &str) -> Option<usize> {
        *self.known.entry([object, instance, name].map(Into::into)).or_insert_with(|| {
            let counter = Counter {
                object: object.into(),
                instance: instance.into(),
                name: name.into(),
                points: Vec::new(),
            };
            (self.wanted)(&counter).then(|| {
                self.log.counters.push(counter);
                self.log.counters.len() - 1
            })
        })
    }

    fn row(&mut self, stamp: Option<Stamp>) -> u32 {
        self.stamps.extend(stamp);
        self.rows += 1;
        self.rows - 1
    }

    fn put(&mut self, counter: Option<usize>, row: u32, value: Option<f64>) {
        if let Some((at, value)) = counter.zip(value) {
            self.log.counters[at].points.push((row, value));
        }
    }

    /// One line of a table with a column of names, as sysstat prints them.
    fn put_line(
        &mut self,
        object: &str,
        header: &[String],
        cells: &[&str],
        key: Option<usize>,
        row: u32,
    ) {
        let instance = key.and_then(|at| cells.get(at)).copied().unwrap_or(if object == "cpu" {
            "all"
        } else {
            ""
        });
        for (_, (name, cell)) in
            header.iter().zip(cells).enumerate().filter(|(at, _)| Some(*at) != key)
        {
            let counter = self.counter(object, instance, name);
            self.put(counter, row, crate::line::decimal(cell));
        }
    }
}
