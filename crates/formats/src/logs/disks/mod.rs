//! Reads the rates of one disk from a log of any size.
//!
//! Only the samples of that disk are held in memory. To find the busiest disk, the log is therefore
//! read twice: once to sum the load of every disk, and once for the samples.

mod choice;
mod collector;
mod disk_row;
pub mod history;
mod intervals;
mod period;
mod roles;
mod samples;

use std::collections::BTreeSet;
use std::fmt;

use iogauge_core::Refusal;
use iogauge_core::observe::DiskRates;
use iogauge_core::text::listed;
use iogauge_core::units::show_number;

use super::builder::{LogOutline, ReadOptions};
use super::cell_notes::notes_on_cells;
use super::counter_log::Counter;
use super::counter_names::{CounterMeaning, Quantity, is_disk_counter};
use super::source_facts::{AccessPattern, WHOLE_DATABASE};
use super::{NamedColumns, cloud_metrics, named_columns};
use crate::{DateOrder, TextInput};
use choice::{Candidate, DiskKind, is_called};
use collector::{DiskCollector, DiskId, LoggedDisk};
use period::Period;
pub use roles::RoleSamples;

const TYPEPERF_COMMAND: &str = r#"typeperf "\PhysicalDisk(*)\*" -si 1 -sc 600 -o disks.csv"#;
const IOSTAT_COMMAND: &str = "iostat -dxty 1 600 > disks.txt";
const MAX_LISTED_DISKS: usize = 30;
/// Both are several times what the fastest hosts reach.
const MAX_POSSIBLE_IOPS: f64 = 1e9;
const MAX_POSSIBLE_BYTES_PER_S: f64 = 1e13;

#[derive(Clone, Copy, Default)]
pub struct DiskRequest<'a> {
    /// `None` asks for the busiest disk.
    pub name: Option<&'a str>,
    /// `None` asks for the whole log.
    pub period: Option<Period<'a>>,
    pub date_order: Option<DateOrder>,
    /// Whether the period depends on the dates. If it does, an ambiguous date is refused.
    pub needs_dates: bool,
    /// What the columns of a table mean, if the user has said so.
    pub columns: Option<&'a NamedColumns>,
    /// Opens the log again. For a pipe this is `None`, and every disk that may be chosen is held.
    pub reopen: Option<&'a dyn Fn() -> Result<TextInput<'static>, Refusal>>,
}

impl fmt::Debug for DiskRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DiskRequest").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What a log shows about one disk.
#[derive(Debug, Default)]
pub struct DiskLog {
    pub name: String,
    /// The tool that wrote the log.
    pub tool: &'static str,
    pub samples: Vec<DiskRates>,
    /// The time from the first sample to the last.
    pub duration_s: Option<f64>,
    pub notes: Vec<String>,
    /// Whether the source states how long each sample lasted.
    pub states_intervals: bool,
    /// For a database, the parts of which `samples` is the sum.
    pub roles: Vec<RoleSamples>,
    pub pattern: Option<AccessPattern>,
}

/// Reads the disk that the user asked for, or else the busiest one.
pub fn read_disk(input: TextInput<'_>, request: &DiskRequest<'_>) -> Result<DiskLog, Refusal> {
    let reopen = request.reopen.filter(|_| request.name.is_none());
    let may_be_chosen = |id: &DiskId| request.name.is_none_or(|name| is_called(id, name));
    let wants_all_roles = request.name == Some(WHOLE_DATABASE);
    let keeps_samples_of = |id: &DiskId| reopen.is_none() && (wants_all_roles || may_be_chosen(id));
    let mut pass = Pass::read(input, request, &is_disk_counter, &keeps_samples_of)?;
    let (id, choice_note) = pass.choose(request)?;
    if let Some(reopen) = reopen {
        let has_roles = pass.outline.facts.has_roles;
        drop(pass);
        let wants_counter =
            |counter: &Counter| (has_roles || id.owns(counter)) && is_disk_counter(counter);
        pass = Pass::read(reopen()?, request, &wants_counter, &|_| true)?;
    }

    let Pass { outline, disks } = pass;
    let roles = roles::samples_of_roles(&disks, &id, &outline, request.period);
    let Some(disk) = disks.into_iter().find(|disk| disk.id == id) else {
        let cause = format!("{} changed while iogauge read it", outline.file_name);
        return Err(Refusal::new(cause, "copy the log, and name the copy"));
    };
    let mut log = samples::to_disk_log(disk, &outline, request.period);
    check_rates_are_possible(&log, &outline.file_name)?;
    let mut notes = Vec::from_iter(choice_note);
    if !outline.facts.has_roles {
        notes.extend(missing_counters_note(&log));
    }
    notes.append(&mut log.notes);
    notes.extend(notes_on_cells(outline.columns.iter().filter(|column| id.owns(&column.counter))));
    notes.extend(outline.notes);
    let pattern = outline.facts.patterns.get(&id.name).cloned();
    let states_intervals = !outline.facts.row_durations_s.is_empty();
    Ok(DiskLog { notes, states_intervals, roles, pattern, ..log })
}

/// A spreadsheet that expects a decimal comma takes the point in `1200.123456` for a thousands
/// separator, and saves a number that is a million times too large.
fn check_rates_are_possible(log: &DiskLog, file_name: &str) -> Result<(), Refusal> {
    for (sample_number, rates) in (1..).zip(&log.samples) {
        let rates_and_limits = [
            (rates.combined_iops(), MAX_POSSIBLE_IOPS, "operations"),
            (rates.total_bytes_per_s, MAX_POSSIBLE_BYTES_PER_S, "bytes"),
        ];
        for (rate, limit, unit) in rates_and_limits {
            let Some(rate) = rate.filter(|&rate| rate > limit) else { continue };
            return Err(Refusal::new(
                format!(
                    "sample {sample_number} in {file_name} has {} {unit} a second, which no disk \
                     can do. A spreadsheet may have taken decimal points for thousands separators, \
                     or a counter may have overflowed",
                    show_number(rate)
                ),
                "use the log as it was recorded, or leave that time out with --start and --end",
            ));
        }
    }
    Ok(())
}

/// What one reading of a log found.
struct Pass {
    outline: LogOutline,
    disks: Vec<LoggedDisk>,
}

impl Pass {
    fn read(
        input: TextInput<'_>,
        request: &DiskRequest<'_>,
        wants_counter: &dyn Fn(&Counter) -> bool,
        keeps_samples_of: &dyn Fn(&DiskId) -> bool,
    ) -> Result<Pass, Refusal> {
        let DiskRequest { period, date_order, needs_dates, .. } = *request;
        let mut collector = DiskCollector::new(keeps_samples_of, period);
        let options = ReadOptions { wants_counter, date_order, needs_dates };
        let outline = super::read_disks_into(input, request.columns, options, &mut collector)?;
        if period.is_some() && outline.rows.time(0).is_none() {
            return Err(Refusal::new(
                format!("{} has no times", outline.file_name),
                "leave --start and --end out, or record the log with times, as `iostat -t` does",
            ));
        }
        Ok(Pass { disks: collector.finish(&outline.rows), outline })
    }

    /// Returns the disk, and a note if iogauge had a choice.
    fn choose(&self, request: &DiskRequest<'_>) -> Result<(DiskId, Option<String>), Refusal> {
        let LogOutline { file_name, tool, rows, .. } = &self.outline;
        if self.disks.is_empty() {
            let cause = format!("{file_name} has no disk counters");
            return Err(Refusal::new(cause, how_to_record(tool)));
        }
        let names: BTreeSet<&str> = self.disks.iter().map(|disk| disk.id.name.as_str()).collect();
        let names: Vec<&str> =
            names.into_iter().filter(|name| !name.is_empty()).take(MAX_LISTED_DISKS).collect();

        let candidates =
            choice::candidates(self.disks.iter().map(|disk| (&disk.id, disk.load(rows))));
        let wanted_name = request.name.or(self.outline.facts.has_roles.then_some(WHOLE_DATABASE));
        let is_requested =
            |disk: &Candidate<'_>| wanted_name.is_none_or(|name| is_called(disk.id, name));
        let Some(chosen) = choice::best(candidates.iter().copied().filter(is_requested)) else {
            let cause =
                format!("{file_name} has no disk called {}", request.name.unwrap_or_default());
            if names.is_empty() {
                return Err(Refusal::new(cause, "leave --device out"));
            }
            return Err(Refusal::new(cause, format!("name one of {}", names.join(", "))));
        };
        self.check_counts_are_readable(chosen.id)?;
        self.check_has_load(chosen, request.name)?;

        let mut note = None;
        if wanted_name.is_none() && names.len() > 1 {
            let reason = reason_for_choice(chosen, &candidates);
            note =
                Some(format!("{reason} Use --device to choose another of {}.", names.join(", ")));
        }
        Ok((chosen.id.clone(), note))
    }

    /// Without this, a disk whose writes cannot be read would pass for one that only reads.
    fn check_counts_are_readable(&self, id: &DiskId) -> Result<(), Refusal> {
        for column in self.outline.columns.iter().filter(|column| id.owns(&column.counter)) {
            let meaning = CounterMeaning::of(&column.counter);
            if let Some(cell) = &column.first_unreadable_cell
                && column.reading_count == 0
                && meaning.is_some_and(|meaning| meaning.quantity == Quantity::OpsPerSecond)
            {
                return Err(Refusal::new(
                    format!(
                        "no cell of the column {} in {} can be read as a number; the first is {}",
                        column.counter.title(),
                        self.outline.file_name,
                        cell.describe()
                    ),
                    "write the numbers in plain digits, or use the log as it was recorded",
                ));
            }
        }
        Ok(())
    }

    fn check_has_load(
        &self,
        disk: Candidate<'_>,
        requested_name: Option<&str>,
    ) -> Result<(), Refusal> {
        let file_name = &self.outline.file_name;
        match disk.load.iops {
            None if disk.load.row_count == 0 => Err(Refusal::new(
                format!("{file_name} has no disk samples in the chosen period"),
                "check --start and --end, or record for longer",
            )),
            None => Err(Refusal::new(
                format!(
                    "{file_name} has disk counters, but none that counts reads, writes or transfers"
                ),
                how_to_record(self.outline.tool),
            )),
            Some(0.0) => Err(Refusal::new(
                format!(
                    "{} was idle throughout {file_name}",
                    requested_name.unwrap_or("every disk")
                ),
                "record while the application is busy",
            )),
            Some(_) => Ok(()),
        }
    }
}

fn reason_for_choice(chosen: Candidate<'_>, candidates: &[Candidate<'_>]) -> String {
    let name = &chosen.id.name;
    if chosen.kind == DiskKind::VolumeOnSeveralDisks {
        return format!(
            "{name} moved more data than any one disk, so it was chosen as a volume that lies on \
             several disks."
        );
    }
    let others = candidates.iter().filter(|disk| disk.kind != DiskKind::SumOfAllDisks);
    match others.max_by(|one, other| one.iops().total_cmp(&other.iops())) {
        Some(busiest) if busiest.iops() > chosen.iops() => format!(
            "{name} is the busiest disk, so it was chosen. {} did more operations, but it is a \
             partition, a volume or a virtual device.",
            busiest.id.name
        ),
        _ => format!("{name} is the busiest disk, so it was chosen."),
    }
}

fn how_to_record(tool: &str) -> String {
    if let Some(advice) = cloud_metrics::how_to_record(tool) {
        return advice.to_owned();
    }
    let is_from_unix = matches!(tool, "iostat" | "sar" | "nmon");
    let command = if is_from_unix { IOSTAT_COMMAND } else { TYPEPERF_COMMAND };
    if tool == named_columns::TOOL {
        return format!("{}, or record them with: {command}", named_columns::HOW_TO_RECORD);
    }
    format!("record them with: {command}")
}

fn missing_counters_note(log: &DiskLog) -> Option<String> {
    let samples = &log.samples;
    let mut missing = Vec::new();
    if !samples.iter().any(|rates| rates.read_iops.is_some() && rates.write_iops.is_some()) {
        missing.push("separate reads and writes");
    }
    if !samples.iter().any(|rates| rates.total_bytes_per_s.is_some()) {
        missing.push("bytes");
    }
    if !samples.iter().any(|rates| rates.depth.is_some()) {
        missing.push("the queue length");
    }
    if missing.is_empty() {
        return None;
    }
    Some(format!("The log has no counters for {}; {}", listed(&missing), how_to_record(log.tool)))
}
