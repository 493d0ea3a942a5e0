//! fio's jobs, with their options as they were written.

use std::collections::BTreeMap;
use std::rc::Rc;

use iogauge_core::Refusal;
use iogauge_core::text::nearest;

use super::options::{self, Effect};
use crate::pattern::first_chars;
use crate::source_line::SourceLine;
use crate::workloads::assemble::check_test_count;
use crate::workloads::notes::ImportNotes;

/// fio has fewer options than this.
const MAX_OPTIONS: usize = 400;
const MAX_QUOTED_CHARS: usize = 80;
/// A section whose name starts like this holds the defaults for the jobs after it.
const GLOBAL_SECTION: &str = "global";

#[derive(Debug)]
pub struct Setting {
    pub value: String,
    pub line: SourceLine,
    /// A later option has a higher number. Of two options that set the same thing, it wins.
    sequence_number: usize,
}

#[derive(Debug, Clone)]
pub struct Job {
    pub name: String,
    /// The name of the job's section, which the option `name` does not change.
    pub section_name: String,
    /// The line on which the job starts.
    pub line: SourceLine,
    /// Thousands of jobs may inherit the same options, so they share them instead of copying them.
    settings: BTreeMap<Rc<str>, Rc<Setting>>,
    last_sequence_number: usize,
}

impl Job {
    pub fn new(name: &str, line: &SourceLine) -> Job {
        Job {
            name: name.to_owned(),
            section_name: name.to_owned(),
            line: line.clone(),
            settings: BTreeMap::new(),
            last_sequence_number: 0,
        }
    }

    pub fn with_defaults(name: &str, line: &SourceLine, defaults: &Job) -> Job {
        Job {
            settings: defaults.settings.clone(),
            last_sequence_number: defaults.last_sequence_number,
            ..Job::new(name, line)
        }
    }

    /// An option without a value is a switch, and is turned on.
    pub fn set(
        &mut self,
        key: &str,
        value: Option<&str>,
        line: &SourceLine,
    ) -> Result<(), Refusal> {
        let value = value.unwrap_or("1");
        // In a pattern, quotes tell a text from a number.
        let value =
            if key.ends_with("_pattern") { value } else { value.trim_matches('"') }.to_owned();
        if key == "name" {
            self.name.clone_from(&value);
        }
        self.last_sequence_number += 1;
        let setting =
            Setting { value, line: line.clone(), sequence_number: self.last_sequence_number };
        self.settings.insert(options::main_name(key).into(), Rc::new(setting));
        if self.settings.len() > MAX_OPTIONS {
            return Err(line.refusal(
                "this job has more options than fio knows",
                "check that this is the right file",
            ));
        }
        Ok(())
    }

    pub(super) fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.get(key).map(Rc::as_ref)
    }

    /// The value as it was written, with any variables still in it.
    pub fn raw_value(&self, key: &str) -> Option<&str> {
        self.setting(key).map(|setting| setting.value.as_str())
    }

    /// The file in which an option stands. The files that the option names are looked for beside it.
    pub fn file_name_of(&self, key: &str) -> &str {
        &self.setting(key).map_or(&self.line, |setting| &setting.line).file_name
    }

    /// Whether `key` is set, and `other_key` is either set earlier or not at all.
    pub fn overrides(&self, key: &str, other_key: &str) -> bool {
        let sequence_number = |key| self.setting(key).map(|setting| setting.sequence_number);
        sequence_number(key) > sequence_number(other_key)
    }

    /// Lists an option as unmapped, if the job has it.
    pub fn report_unmapped(&self, key: &str, reason: &str, notes: &mut ImportNotes) {
        if let Some(setting) = self.setting(key) {
            notes.add_unmapped(&setting.line, &format!("{key}={}", setting.value), reason);
        }
    }

    /// Says that an option is not used although it leaves the load the same, if the job has it.
    pub fn note_unused(&self, key: &str, reason: &str, notes: &mut ImportNotes) {
        if let Some(setting) = self.setting(key) {
            let option = first_chars(&setting.value, MAX_QUOTED_CHARS);
            notes.add_note(format!("`{key}={option}` is not used: {reason}."));
        }
    }

    /// Accounts for the options that no other module reads.
    pub fn report_unread_options(&self, notes: &mut ImportNotes) {
        for (key, setting) in &self.settings {
            match *options::effect(key) {
                Effect::Read | Effect::Harmless => {}
                Effect::Noted { neutral_value, .. } | Effect::Unsupported { neutral_value, .. }
                    if setting.value == neutral_value
                        || (neutral_value == "none" && setting.value == "0") => {}
                Effect::Noted { reason, .. } => self.note_unused(key, reason, notes),
                Effect::Unsupported { reason, .. } => self.report_unmapped(key, reason, notes),
                Effect::Unknown => {
                    let mut reason = "this is not a known fio option".to_owned();
                    if let Some(similar_name) = nearest(key, options::main_names()) {
                        reason += &format!("; `{similar_name}` may be meant");
                    }
                    self.report_unmapped(key, &reason, notes);
                }
            }
        }
    }

    /// The options that other modules read, with their values as they were written.
    pub fn read_options(&self) -> impl Iterator<Item = (&str, &str)> {
        let options = self.settings.iter().map(|(key, setting)| (&**key, setting.value.as_str()));
        options.filter(|(key, _)| *options::effect(key) == Effect::Read)
    }
}

/// The jobs of one file or command, while its options are being read.
#[derive(Debug, Default)]
pub struct JobList {
    /// The defaults for later jobs. `None` until the first section or option.
    global: Option<Job>,
    pub jobs: Vec<Job>,
    is_in_global_section: bool,
}

impl JobList {
    pub fn has_sections(&self) -> bool {
        self.global.is_some()
    }

    pub fn start_section(&mut self, name: &str, line: &SourceLine) -> Result<(), Refusal> {
        let global = self.global.get_or_insert_with(|| Job::new(GLOBAL_SECTION, line));
        self.is_in_global_section = name.starts_with(GLOBAL_SECTION);
        if !self.is_in_global_section {
            self.jobs.push(Job::with_defaults(name, line, global));
        }
        check_test_count(self.jobs.len(), line)
    }

    pub fn set_option(
        &mut self,
        key: &str,
        value: Option<&str>,
        line: &SourceLine,
    ) -> Result<(), Refusal> {
        let job = match self.jobs.last_mut() {
            Some(job) if !self.is_in_global_section => job,
            _ => self.global.get_or_insert_with(|| Job::new(GLOBAL_SECTION, line)),
        };
        job.set(key, value, line)
    }
}
