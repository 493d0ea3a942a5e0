//! A job's options, and the reading of their values. A value that has no bearing on the load is
//! never read, so an unset variable in the name of a log does no harm.

use std::collections::BTreeMap;
use std::rc::Rc;

use iogauge_core::Refusal;
use iogauge_core::text::nearest;

use super::options::{self, Effect};
use super::values::{Scale, number};
use crate::line::Line;
use crate::pattern;
use crate::workloads::Surroundings;
use crate::workloads::parts::Findings;

const MAX_OPTIONS: usize = 400;

#[derive(Debug)]
struct Setting {
    value: String,
    line: Line,
    /// Of two options that say the same, the later wins.
    order: usize,
}

#[derive(Debug, Clone)]
pub struct Job {
    pub name: String,
    pub line: Line,
    settings: BTreeMap<Rc<str>, Rc<Setting>>,
    count: usize,
}

impl Job {
    pub fn new(name: &str, line: &Line) -> Job {
        Job { name: name.to_owned(), line: line.clone(), settings: BTreeMap::new(), count: 0 }
    }

    pub fn inherited_by(&self, name: &str, line: &Line) -> Job {
        Job { name: name.to_owned(), line: line.clone(), ..self.clone() }
    }

    pub fn set(&mut self, key: &str, value: Option<&str>, line: &Line) -> Result<(), Refusal> {
        let value = value.unwrap_or("1").trim_matches('"').to_owned();
        if key == "name" {
            self.name.clone_from(&value);
        }
        self.count += 1;
        self.settings.insert(
            options::canonical(key).into(),
            Rc::new(Setting { value, line: line.clone(), order: self.count }),
        );
        match self.settings.len() > MAX_OPTIONS {
            true => Err(line.refuse(
                "this job has more options than fio knows",
                "check that this is the right file",
            )),
            false => Ok(()),
        }
    }

    /// As it was written.
    pub fn raw(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|setting| setting.value.as_str())
    }

    pub fn is_later(&self, key: &str, other: &str) -> bool {
        let order = |key| self.settings.get(key).map(|setting| setting.order);
        order(key) > order(other)
    }

    pub fn unmapped(&self, key: &str, why: &str, findings: &mut Findings) {
        if let Some(setting) = self.settings.get(key) {
            findings.unmapped(&setting.line, &format!("{key}={}", setting.value), why);
        }
    }

    /// Lists the options that nothing here stands for.
    pub fn list_others(&self, findings: &mut Findings) {
        for (key, setting) in &self.settings {
            match options::effect(key) {
                Effect::Unmapped(idle) if setting.value != "0" && setting.value != idle => {
                    self.unmapped(key, "iogauge has no such option", findings)
                }
                Effect::Unknown => {
                    let guess = nearest(key, options::names())
                        .map(|name| format!("; `{name}` may be meant"));
                    self.unmapped(
                        key,
                        &format!("this is not a known fio option{}", guess.unwrap_or_default()),
                        findings,
                    );
                }
                _ => {}
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub job: &'a Job,
    around: &'a dyn Surroundings,
    pub bytes: Scale,
}

impl<'a> Values<'a> {
    pub fn new(job: &'a Job, around: &'a dyn Surroundings) -> Result<Self, Refusal> {
        let values = Values { job, around, bytes: Scale::Bytes(1024.0) };
        let base = values.read("kb_base", "1000 or 1024", |text| {
            text.parse().ok().filter(|base| [1000.0, 1024.0].contains(base))
        })?;
        Ok(Values { bytes: base.map_or(values.bytes, Scale::Bytes), ..values })
    }

    fn expand(&self, setting: &Setting) -> Result<String, Refusal> {
        let mut unset = None;
        let text = pattern!(r"\$\{([^}]*)\}|\$(\w+)").replace_all(
            &setting.value,
            |parts: &regex_lite::Captures<'_>| {
                let name = parts.get(1).or(parts.get(2)).map_or("", |name| name.as_str());
                let machine = parts
                    .get(2)
                    .and_then(|_| self.around.machine(name))
                    .map(|number| number.to_string());
                machine.or_else(|| self.around.variable(name)).unwrap_or_else(|| {
                    unset.get_or_insert(name.to_owned());
                    String::new()
                })
            },
        );
        unset.map_or(Ok(text.trim().to_owned()), |name| {
            Err(setting.line.refuse(
                format!("the variable {name} is not set"),
                format!(
                    "set it in the environment, as in {name}=... iogauge ..., or write the value in"
                ),
            ))
        })
    }

    /// For a name, in which a variable that is not set can stand for itself.
    pub fn name(&self, key: &str) -> Option<String> {
        self.job
            .settings
            .get(key)
            .map(|setting| self.expand(setting).unwrap_or_else(|_| setting.value.clone()))
    }

    pub fn read<T>(
        &self,
        key: &str,
        example: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let read = |setting: &Rc<Setting>| {
            parse(&self.expand(setting)?)
                .ok_or_else(|| setting.line.bad_value(key, &setting.value, example))
        };
        self.job.settings.get(key).map(read).transpose()
    }

    /// A size or a count; 0 is as good as none.
    pub fn count(&self, key: &str) -> Result<Option<u64>, Refusal> {
        Ok(self
            .read(key, "16 or 4k", |text| number(text, self.bytes))?
            .map(|count| count as u64)
            .filter(|count| *count > 0))
    }

    pub fn pct(&self, key: &str) -> Result<Option<f64>, Refusal> {
        self.read(key, "70", |text| self.share(text))
    }

    pub fn share(&self, text: &str) -> Option<f64> {
        number(text.trim_end_matches('%'), self.bytes).filter(|pct| *pct <= 100.0)
    }

    pub fn switch(&self, key: &str) -> Result<bool, Refusal> {
        Ok(self.read(key, "0 or 1", |text| number(text, self.bytes))?.is_some_and(|on| on > 0.0))
    }

    pub fn seconds(&self, key: &str, bare_s: f64) -> Result<Option<f64>, Refusal> {
        Ok(self
            .read(key, "60 or 5m", |text| number(text, Scale::Time(bare_s)))?
            .filter(|seconds| *seconds > 0.0))
    }

    /// Values for reads, writes and trims. The last that is given also stands for those after it.
    pub fn each_way<T>(
        &self,
        key: &str,
        example: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<[Option<T>; 3], Refusal> {
        let each = self.read(key, example, |text| {
            let parts = Vec::from_iter(text.splitn(3, ',').map(str::trim));
            let way = |at: usize| match parts[at.min(parts.len() - 1)] {
                "" if parts.len() > 1 => Some(None),
                part => parse(part).map(Some),
            };
            Some([way(0)?, way(1)?, way(2)?])
        })?;
        Ok(each.unwrap_or([None, None, None]))
    }
}
