//! Parses an Iometer configuration file (ICF). A line that starts with `'` is a key, which names
//! the values on the lines below it.

use iogauge_core::Refusal;

use super::access_spec::AccessSpec;
use super::fields::{self, read_numbers};
use crate::pattern::first_chars;
use crate::source_line::{SourceLine, is_placeholder};
use crate::workloads::notes::ImportNotes;

const SECTIONS: [&str; 4] =
    ["test setup", "results display", "access specifications", "manager list"];

const KEYS_OF_ONE_CELL: [&str; 10] = [
    "run time",
    "ramp up time (s)",
    "worker cycling",
    "disk cycling",
    "queue depth cycling",
    "test type",
    "worker",
    "worker type",
    "assigned access specs",
    "target",
];
const MAX_QUOTED_CHARS: usize = 40;

#[derive(Debug, Default)]
pub struct Config {
    /// 0 means that Iometer runs until it is stopped.
    pub run_time_s: f64,
    pub ramp_up_s: f64,
    pub test_type_line: Option<SourceLine>,
    pub worker_cycle: Cycle,
    pub target_cycle: Cycle,
    pub depth_cycle: Cycle,
    pub specs: Vec<AccessSpec>,
    pub workers: Vec<Worker>,
    manager_count: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Worker {
    /// A manager is Iometer's agent on one machine. They are numbered from 1.
    pub manager_number: usize,
    pub is_network: bool,
    pub depth: u32,
    /// 0 means the whole target.
    pub sector_count: u64,
    pub first_sector: u64,
    pub writes_random_data: bool,
    /// The lines that name the worker's access specifications, one for each test in turn.
    pub assigned_specs: Vec<SourceLine>,
    pub targets: Vec<String>,
}

/// How a cycling test raises a count from step to step.
#[derive(Debug, Clone, Copy)]
pub struct Cycle {
    start: u32,
    /// Only the cycle of queue depths has an end.
    pub end: u32,
    step: u32,
    is_exponential: bool,
}

impl Default for Cycle {
    fn default() -> Self {
        Cycle { start: 1, end: 32, step: 1, is_exponential: false }
    }
}

impl Cycle {
    fn read_with_end(line: &SourceLine) -> Result<Cycle, Refusal> {
        let [start, end, step] = read_numbers(line, 3, "cycle", "1 32 2 EXPONENTIAL")?;
        Ok(Cycle { end: end as u32, ..Cycle::new(start, step, line) })
    }

    fn read_without_end(line: &SourceLine) -> Result<Cycle, Refusal> {
        let [start, step] = read_numbers(line, 2, "cycle", "1 1 LINEAR")?;
        Ok(Cycle::new(start, step, line))
    }

    fn new(start: f64, step: f64, line: &SourceLine) -> Cycle {
        let is_exponential = line.text.to_uppercase().contains("EXP");
        Cycle { start: start as u32, end: 0, step: step as u32, is_exponential }
    }

    /// The count in each step. The caller decides where to stop.
    pub fn counts(self) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(self.start.max(1)), move |count| {
            if self.is_exponential && self.step > 1 {
                count.checked_mul(self.step)
            } else {
                count.checked_add(self.step.max(1))
            }
        })
    }
}

impl Config {
    pub fn parse(lines: &[SourceLine], notes: &mut ImportNotes) -> Result<Config, Refusal> {
        let mut config = Config::default();
        let mut open_section = None;
        let mut key = String::new();
        for line in lines {
            check_has_no_extra_column(line)?;
            let Some(key_text) = fields::trim(&line.text).strip_prefix('\'') else {
                // The version stands between the sections, and so may any other text.
                let value = SourceLine { text: fields::trim(&line.text).into(), ..line.clone() };
                if open_section.is_some() && !value.text.is_empty() {
                    config.read_value(&key, &value, notes)?;
                }
                continue;
            };
            let new_key = fields::normalize_key(key_text);
            if let Some(section) = section_named(&new_key) {
                let is_end = new_key.starts_with("end");
                if is_end && open_section.is_none() {
                    return Err(line.refusal(
                        format!("the {section} ends here, but its heading is missing or damaged"),
                        format!("put the line '{} before that section", section.to_uppercase()),
                    ));
                }
                open_section = if is_end { None } else { Some(section) };
            } else if new_key.starts_with("manager id") {
                config.manager_count += 1;
            } else if new_key == "worker" {
                let manager_number = config.manager_count;
                config.workers.push(Worker { manager_number, depth: 1, ..Worker::default() });
            }
            // An indented key only names the columns of the key above it.
            if !key_text.starts_with([' ', '\t', '"']) {
                key = new_key;
            }
        }
        if let (Some(section), Some(last_line)) = (open_section, lines.last()) {
            return Err(last_line.cut_off(&format!("the {section}")));
        }
        Ok(config)
    }

    fn read_value(
        &mut self,
        key: &str,
        line: &SourceLine,
        notes: &mut ImportNotes,
    ) -> Result<(), Refusal> {
        match key {
            "run time" => {
                let [hours, minutes, seconds] = read_numbers(line, 3, "run time", "0 5 0")?;
                self.run_time_s = (hours * 60.0 + minutes) * 60.0 + seconds;
            }
            "ramp up time (s)" => [self.ramp_up_s] = read_numbers(line, 1, "ramp-up time", "30")?,
            "worker cycling" => self.worker_cycle = Cycle::read_without_end(line)?,
            "disk cycling" => self.target_cycle = Cycle::read_without_end(line)?,
            "queue depth cycling" => self.depth_cycle = Cycle::read_with_end(line)?,
            "test type" => self.test_type_line = Some(line.clone()),
            _ if key.starts_with("access specification name") => {
                self.specs.push(AccessSpec::from_name_line(line));
            }
            _ if key.starts_with("size,%") => {
                if let Some(spec) = self.specs.last_mut() {
                    spec.add_row(line)?;
                }
            }
            _ => {
                if let Some(worker) = self.workers.last_mut() {
                    worker.read_value(key, line, notes)?;
                }
            }
        }
        Ok(())
    }
}

/// With another cell on its line, a key would not be recognised, and its values would be lost.
fn check_has_no_extra_column(line: &SourceLine) -> Result<(), Refusal> {
    let cells =
        || line.text.split(fields::SEPARATORS).map(fields::trim).filter(|cell| !cell.is_empty());
    let stands_alone = |cell: &&str| {
        let key = cell.strip_prefix('\'').unwrap_or_default().to_lowercase();
        section_named(&key).is_some() || KEYS_OF_ONE_CELL.contains(&key.as_str())
    };
    let Some(key) = cells().find(stands_alone) else { return Ok(()) };
    match cells().find(|cell| *cell != key) {
        Some(extra_cell) => Err(line.refusal(
            format!(
                "this file has a column that Iometer did not write, with `{}` in it",
                first_chars(extra_cell, MAX_QUOTED_CHARS)
            ),
            "remove that column, or save the file from Iometer again",
        )),
        None => Ok(()),
    }
}

/// The section that a key starts or ends.
fn section_named(key: &str) -> Option<&'static str> {
    SECTIONS.into_iter().find(|section| key.trim_start_matches("end ").starts_with(section))
}

impl Worker {
    fn read_value(
        &mut self,
        key: &str,
        line: &SourceLine,
        notes: &mut ImportNotes,
    ) -> Result<(), Refusal> {
        match key {
            "worker type" => self.is_network = !line.text.to_uppercase().starts_with("DISK"),
            "assigned access specs" if is_placeholder(&line.text) => {
                return Err(line.invalid_value("access specification", &line.text, "Default"));
            }
            "assigned access specs" => self.assigned_specs.push(line.clone()),
            "target" => self.targets.push(line.text.to_string()),
            _ if key.starts_with("number of outstanding") => {
                let [depth] = read_numbers(line, 1, "outstanding I/Os", "16,DISABLED,1")?;
                self.depth = depth as u32;
                if fields::split(line).nth(1) == Some("ENABLED") {
                    let reason = "iogauge does not close and reopen its target";
                    notes.add_unmapped(line, "test connection rate", reason);
                }
            }
            _ if key.starts_with("disk maximum size") => {
                let [sector_count, first_sector, data_pattern] =
                    read_numbers(line, 2, "sector count", "15000000,0")?;
                self.sector_count = sector_count as u64;
                self.first_sector = first_sector as u64;
                self.writes_random_data = data_pattern > 0.0;
            }
            _ => {}
        }
        Ok(())
    }
}
