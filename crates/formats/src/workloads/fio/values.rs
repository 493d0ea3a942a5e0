//! Reads the values of a job's options, and fills in their variables.
//!
//! A value is read only when it is needed. So an unset variable does no harm in an option that
//! does not change the load, such as the name of a log.

use iogauge_core::Refusal;
use iogauge_core::workload::OpKind;

use super::expression::{Units, evaluate};
use super::job::{Job, Setting};
use crate::numbers::{if_positive, parse_decimal};
use crate::pattern::{group, pattern};
use crate::workloads::environment::ReaderEnvironment;
use crate::workloads::notes::ImportNotes;

/// One value each for reads, writes and trims, in that order.
pub type PerDirection<T> = [T; 3];
pub const DIRECTIONS: PerDirection<OpKind> = [OpKind::Read, OpKind::Write, OpKind::Trim];

#[derive(Clone, Copy)]
pub struct JobValues<'a> {
    pub job: &'a Job,
    pub environment: &'a dyn ReaderEnvironment,
    kb_base: f64,
}

impl<'a> JobValues<'a> {
    pub fn new(job: &'a Job, environment: &'a dyn ReaderEnvironment) -> Result<Self, Refusal> {
        let mut values = JobValues { job, environment, kb_base: 1024.0 };
        let parse_base =
            |text: &str| text.parse().ok().filter(|base| [1000.0, 1024.0].contains(base));
        if let Some(kb_base) = values.read("kb_base", "1000 or 1024", parse_base)? {
            values.kb_base = kb_base;
        }
        Ok(values)
    }

    /// The value of an option, or `None` if the job does not have it.
    ///
    /// A value that `parse` does not accept is refused, and `example` is shown as a valid one.
    pub fn read<T>(
        &self,
        key: &str,
        example: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let Some(setting) = self.job.setting(key) else { return Ok(None) };
        match parse(&self.expand_variables(setting)?) {
            Some(value) => Ok(Some(value)),
            None => Err(setting.line.invalid_value(key, &setting.value, example)),
        }
    }

    /// Reads up to three values with commas between them. The last one also applies to the
    /// directions after it, and an empty one leaves its direction at the default.
    pub fn read_per_direction<T>(
        &self,
        key: &str,
        example: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<PerDirection<Option<T>>, Refusal> {
        let values = self.read(key, example, |text| parse_per_direction(text, &[','], &parse))?;
        Ok(values.unwrap_or([None, None, None]))
    }

    /// Like [`Self::read_per_direction`]. fio also takes a colon or a dash between plain numbers.
    pub fn read_numbers_per_direction(
        &self,
        key: &str,
        example: &str,
        parse: impl Fn(&str) -> Option<f64>,
    ) -> Result<PerDirection<Option<f64>>, Refusal> {
        let is_arithmetic = self.job.raw_value(key).is_some_and(is_arithmetic_for_fio);
        let separators: &[char] = if is_arithmetic { &[','] } else { &[',', ':', '-'] };
        let values =
            self.read(key, example, |text| parse_per_direction(text, separators, &parse))?;
        Ok(values.unwrap_or([None, None, None]))
    }

    /// A path is only compared and shown, so it stays as it was written if a variable is unset.
    pub fn read_path(&self, key: &str) -> Option<String> {
        let setting = self.job.setting(key)?;
        Some(self.expand_variables(setting).unwrap_or_else(|_| setting.value.clone()))
    }

    /// A count of 0 is the same as no count.
    pub fn read_count(&self, key: &str) -> Result<Option<u32>, Refusal> {
        let count = self.read_large_count(key)?;
        Ok(count.map(|count| u32::try_from(count).unwrap_or(u32::MAX)))
    }

    pub fn read_large_count(&self, key: &str) -> Result<Option<u64>, Refusal> {
        let count = self.read(key, "16 or 4k", |text| self.parse_size(text))?;
        Ok(count.and_then(|count| if_positive(count as u64)))
    }

    pub fn read_pct(&self, key: &str) -> Result<Option<f64>, Refusal> {
        self.read(key, "70", |text| self.parse_pct(text))
    }

    pub fn is_switched_on(&self, key: &str) -> Result<bool, Refusal> {
        let value = self.read(key, "0 or 1", |text| self.parse_size(text))?;
        Ok(value.is_some_and(|value| value > 0.0))
    }

    /// A number without a unit counts steps of `bare_unit_s`. A time of 0 is the same as no time.
    pub fn read_seconds(&self, key: &str, bare_unit_s: f64) -> Result<Option<f64>, Refusal> {
        let seconds =
            self.read(key, "60 or 5m", |text| evaluate(text, Units::Time { bare_unit_s }))?;
        Ok(seconds.and_then(if_positive))
    }

    /// Reads a size in bytes, or any other whole number.
    pub fn parse_size(&self, text: &str) -> Option<f64> {
        evaluate(text, Units::Size { kb_base: self.kb_base })
    }

    pub fn parse_pct(&self, text: &str) -> Option<f64> {
        self.parse_size(text.trim_end_matches('%')).filter(|&pct| pct <= 100.0)
    }

    /// `${NAME}` is an environment variable. `$NAME` is that too, unless it is a machine value.
    fn expand_variables(&self, setting: &Setting) -> Result<String, Refusal> {
        let mut expanded = String::new();
        let mut rest = setting.value.as_str();
        while let Some(captures) = pattern!(r"(?s)^(.*?)(?:\$\{([^}]*)\}|\$(\w+))").captures(rest) {
            let bare_name = group(&captures, 3);
            let name = group(&captures, 2).or(bare_name).unwrap_or_default();
            let machine_value =
                bare_name.and_then(|name| self.environment.machine_value(name.parse().ok()?));
            let value = machine_value
                .map(|number| number.to_string())
                .or_else(|| self.environment.variable(name))
                .ok_or_else(|| setting.line.unset_variable(name))?;
            expanded += &captures[1];
            expanded += &value;
            rest = &rest[captures[0].len()..];
        }
        expanded += rest;
        Ok(expanded.trim().to_owned())
    }
}

fn parse_per_direction<T>(
    text: &str,
    separators: &[char],
    parse: impl Fn(&str) -> Option<T>,
) -> Option<PerDirection<Option<T>>> {
    let items: Vec<&str> = text.splitn(3, separators).map(str::trim).collect();
    let mut values = [None, None, None];
    for (index, value) in values.iter_mut().enumerate() {
        let item = items.get(index).or(items.last())?;
        if !item.is_empty() || items.len() == 1 {
            *value = Some(parse(item)?);
        }
    }
    Some(values)
}

/// fio computes a value only if it is in parentheses or has a fact about the machine.
fn is_arithmetic_for_fio(value: &str) -> bool {
    pattern!(r"(^|,)\(|\$(ncpus|mb_memory|pagesize)").is_match(value)
}

/// Notes the values that fio accepts, but reads as something other than what they say.
pub fn note_misleading_values(job: &Job, notes: &mut ImportNotes) {
    const TIME_KEYS: [&str; 6] =
        ["runtime", "ramp_time", "startdelay", "thinktime", "max_latency", "steadystate_duration"];
    const COUNT_KEYS: [&str; 7] =
        ["size", "io_size", "offset", "numjobs", "iodepth", "nrfiles", "runtime"];
    for (key, value) in job.read_options().filter(|(_, value)| !is_arithmetic_for_fio(value)) {
        let has_long_unit = pattern!(r"(?i)\d\s*(se|mi|h[a-z]|da)").is_match(value);
        let is_decimal = ["size", "filesize", "bs"].contains(&key)
            && value.to_lowercase().ends_with("ib")
            && job.raw_value("kb_base") != Some("1000");
        if TIME_KEYS.contains(&key) && has_long_unit {
            notes.add_note(format!(
                "fio does not know the unit in `{key}={value}`, and would take it for \
                 microseconds. iogauge reads it as it is meant."
            ));
        } else if COUNT_KEYS.contains(&key) && value.contains(['*', '+', '-', '/', '^']) {
            notes.add_note(format!(
                "Without parentheses, fio reads only the first number of `{key}={value}`. iogauge \
                 computes the whole value."
            ));
        } else if key == "bs" && value.contains(['-', ':']) {
            notes.add_note(format!(
                "`bs={value}` is not a range. In fio and in iogauge, the first size is for reads \
                 and the second for writes. `bsrange` takes a range."
            ));
        } else if is_decimal {
            notes.add_note(
                "Unless `kb_base=1000` is set, fio reads KiB, MiB and GiB as powers of 1000, and so \
                 does iogauge here.",
            );
        }
    }
}

/// One entry of a list such as `4k/50:8k/50`.
#[derive(Debug, Clone, Copy)]
pub struct SplitEntry {
    pub value: f64,
    pub pct: f64,
}

/// Reads `4k/50:8k/:16k/`. The entries without a percentage share what the others leave.
pub fn parse_split(
    text: &str,
    parse_value: impl Fn(&str) -> Option<f64>,
) -> Option<Vec<SplitEntry>> {
    let mut entries = Vec::new();
    for entry in text.split(':').filter(|entry| !entry.is_empty()) {
        let (value, pct) = entry.split_once('/').unwrap_or((entry, ""));
        let pct = if pct.trim().is_empty() { 0.0 } else { parse_decimal(pct)? };
        entries.push(SplitEntry { value: parse_value(value)?, pct });
    }
    let remaining_pct = 100.0 - entries.iter().map(|entry| entry.pct).sum::<f64>();
    if entries.is_empty() || remaining_pct < 0.0 {
        return None;
    }
    let count_without_pct = entries.iter().filter(|entry| entry.pct == 0.0).count();
    for entry in entries.iter_mut().filter(|entry| entry.pct == 0.0) {
        entry.pct = remaining_pct / count_without_pct as f64;
    }
    Some(entries)
}
