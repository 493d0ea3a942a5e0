//! fio job files and command lines.

mod job;
mod load;
mod options;
pub(crate) mod values;

use std::collections::BTreeSet;

use iogauge_core::Refusal;
use iogauge_core::workload::{EngineKind, KEYS, Test};

use super::parts::{Findings, check_count, gather};
use super::{Surroundings, command, lines_of};
use crate::line::Line;
use crate::pattern;
pub(crate) use job::Job;
pub(crate) use load::Load;

/// A fio file can look like a faulty TOML file, so the keys have a vote.
pub fn is_job_file(text: &str) -> bool {
    let keys = text.lines().take(2000).filter_map(|line| line.trim().split(['=', ' ']).next());
    let lead: i64 = keys
        .map(|key| {
            i64::from(options::is_known(key)) - i64::from(KEYS.iter().any(|own| own.name == key))
        })
        .sum();
    let mut sections =
        pattern!(r"(?m)^\s*\[([^\[\n]+)\]\s*([;#].*)?$").captures_iter(text).peekable();
    match sections.peek() {
        None => lead > 1 && !text.contains(" = "),
        Some(_) => {
            lead > 0
                || (lead == 0
                    && text.contains('=')
                    && sections
                        .any(|name| !name[1].starts_with("test") && !name[1].starts_with("sweep")))
        }
    }
}

/// Jobs, and the defaults for those to come.
#[derive(Debug, Default)]
struct Jobs {
    global: Option<Job>,
    jobs: Vec<Job>,
    is_global: bool,
}

impl Jobs {
    fn open(&mut self, name: &str, line: &Line) -> Result<(), Refusal> {
        let global = self.global.get_or_insert_with(|| Job::new("global", line));
        self.is_global = name == "global";
        self.jobs.extend((!self.is_global).then(|| global.inherited_by(name, line)));
        check_count(self.jobs.len(), line)
    }

    fn set(&mut self, key: &str, value: Option<&str>, line: &Line) -> Result<(), Refusal> {
        let job = self.jobs.last_mut().filter(|_| !self.is_global);
        job.unwrap_or_else(|| self.global.get_or_insert_with(|| Job::new("global", line)))
            .set(key, value, line)
    }
}

fn without_comment(line: &str) -> &str {
    line.split([';', '#']).next().unwrap_or_default().trim()
}

pub fn read_file(
    name: &str,
    text: &str,
    around: &dyn Surroundings,
    findings: &mut Findings,
) -> Result<Vec<Test>, Refusal> {
    let lines = lines_of(name, text, around, |line| {
        without_comment(line).strip_prefix("include ").map(str::trim)
    })?;
    let mut jobs = Jobs::default();
    for line in &lines {
        let text = without_comment(&line.text);
        let (key, value) = text
            .split_once('=')
            .map_or((text, None), |(key, value)| (key.trim(), Some(value.trim())));
        if let Some(section) = text.strip_prefix('[') {
            jobs.open(
                section
                    .strip_suffix(']')
                    .ok_or_else(|| line.refuse("this section's name has no closing ]", "close it"))?
                    .trim(),
                line,
            )?;
        } else if pattern!(r"^[\w-]+$").is_match(key) && jobs.global.is_some() {
            jobs.set(key, value, line)?;
        } else if !text.is_empty() && (jobs.global.is_some() || options::is_known(key)) {
            findings
                .note(format!("Line {} is no option of a job, and is passed over.", line.number));
        }
    }
    if jobs.jobs.is_empty() {
        return Err(Refusal::new(
            format!("{name} has fio options but no job"),
            "name the file that includes it, or add a section such as [job1]",
        )
        .at(lines.last().map(Line::place)));
    }
    tests(&jobs.jobs, around, findings)
}

pub fn read_commands(
    name: &str,
    text: &str,
    around: &dyn Surroundings,
    findings: &mut Findings,
) -> Result<Vec<Test>, Refusal> {
    let mut all = Vec::new();
    for (line, words) in command::calls(name, text, "fio") {
        let (mut jobs, mut words) = (Jobs::default(), words.iter().peekable());
        while let Some(word) = words.next() {
            let Some(option) = word.strip_prefix('-').map(|word| word.trim_start_matches('-'))
            else {
                return Err(line.refuse(
                    format!("this command runs the job file {word}"),
                    "name that file as the workload",
                ));
            };
            let (key, value) =
                option.split_once('=').map_or((option, None), |(key, value)| (key, Some(value)));
            let value = value.or_else(|| {
                words
                    .next_if(|next| !next.starts_with('-') && options::takes_next_word(key, next))
                    .map(String::as_str)
            });
            match key {
                "name" => jobs.open(value.unwrap_or("job"), &line)?,
                _ => jobs.set(key, value, &line)?,
            }
        }
        if jobs.jobs.is_empty() {
            return Err(line
                .refuse("this command has no --name, so fio would run no job", "add --name=test"));
        }
        all.extend(tests(&jobs.jobs, around, findings)?);
        check_count(all.len(), &line)?;
    }
    Ok(all)
}

/// Jobs run together until one has `stonewall`.
fn tests(
    jobs: &[Job],
    around: &dyn Surroundings,
    findings: &mut Findings,
) -> Result<Vec<Test>, Refusal> {
    let mut groups: Vec<Vec<Load>> = Vec::new();
    for job in jobs {
        let load = Load::of(job, around, findings)?;
        match groups.last_mut().filter(|_| !load.waits) {
            Some(group) => group.push(load),
            None => groups.push(vec![load]),
        }
    }
    groups.into_iter().map(|group| test(group, findings)).collect()
}

fn test(group: Vec<Load>, findings: &mut Findings) -> Result<Test, Refusal> {
    let longest = |of: fn(&Load) -> Option<f64>| group.iter().filter_map(of).reduce(f64::max);
    let line = group[0].line.clone();
    if let Some(odd) = group.iter().find(|load| load.times != group[0].times) {
        findings.unmapped(&odd.line, &format!("[{}]", odd.stream.name), "its runtime, ramp_time or startdelay is not that of the jobs beside it, and here all have the longest");
    }
    let engines = BTreeSet::from_iter(group.iter().map(|load| load.engine.name()));
    if engines.len() > 1 && engines.contains("null") {
        findings.unmapped(
            &line,
            "ioengine=null",
            "the other jobs beside it do real I/O, and here it would too",
        );
    }
    if group.len() > 1 {
        findings.note("Jobs without `stonewall` between them run at the same time, as in fio.");
    }
    let test = Test {
        name: Vec::from_iter(group.iter().map(|load| load.stream.name.as_str())).join("+"),
        duration_s: longest(|load| load.times.runtime_s),
        warmup_s: longest(|load| load.times.ramp_s).or(Some(0.0)),
        engine: if engines.len() == 1 { group[0].engine } else { EngineKind::Auto },
        ..Test::default()
    };
    gather(test, group.into_iter().map(|load| (load.stream, load.path)).collect(), &line, findings)
}
