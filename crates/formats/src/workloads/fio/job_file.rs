//! Splits a fio job file into jobs and their options. The file may have been copied from a
//! terminal or a script, with the commands that showed it and ran it.

use iogauge_core::Refusal;
use iogauge_core::workload::KEYS;

use super::call::{self, PROGRAM};
use super::job::{Job, JobList};
use super::options;
use crate::pattern::{first_group, pattern, starts_with_any};
use crate::source_line::SourceLine;
use crate::workloads::assemble::check_test_count;
use crate::workloads::command_line::{self, Paste, is_code_fence, starts_with_prompt};
use crate::workloads::environment::WorkloadFile;
use crate::workloads::notes::{ImportNotes, describe_lines};
use crate::workloads::script_variables::{self, LineRole};

const LINES_TO_RECOGNIZE: usize = 2000;

/// A job file looks much like a faulty TOML file, so this counts whose keys it uses.
pub fn is_job_file(text: &str) -> bool {
    let mut fio_key_count = 0;
    let mut iogauge_key_count = 0;
    for line in text.lines().take(LINES_TO_RECOGNIZE) {
        let key = line.trim().split(['=', ' ']).next().unwrap_or_default();
        fio_key_count += usize::from(options::is_known(key) || included_name(line).is_some());
        iogauge_key_count += usize::from(KEYS.iter().any(|known| known.name == key));
    }
    let section_names: Vec<&str> = text.lines().filter_map(section_name).collect();

    if section_names.is_empty() {
        fio_key_count > iogauge_key_count + 1
            && !text.contains(" = ")
            && !command_line::has_calls(text, &PROGRAM)
    } else if fio_key_count == 0 && command_line::has_calls(text, &PROGRAM) {
        // The output of a pasted command may have lines in brackets.
        false
    } else if fio_key_count == iogauge_key_count {
        let is_iogauge_section = |name: &&str| starts_with_any(name, &["test", "sweep"]);
        text.contains('=') && !section_names.iter().all(is_iogauge_section)
    } else {
        fio_key_count > iogauge_key_count
    }
}

fn section_name(line: &str) -> Option<&str> {
    let line = line.trim();
    let name = first_group(pattern!(r"^\[([^\[]+)\]$"), without_comment(line))?;
    (!starts_with_prompt(line)).then_some(name.trim())
}

fn included_name(line: &str) -> Option<&str> {
    first_group(pattern!(r"^include\s+(.+)"), without_comment(line))
}

fn without_comment(line: &str) -> &str {
    line.split([';', '#']).next().unwrap_or_default().trim()
}

pub fn read_jobs(file: WorkloadFile<'_>, notes: &mut ImportNotes) -> Result<Vec<Job>, Refusal> {
    let mut lines = file.lines_with_includes(included_name)?;
    let roles = roles_in_script(&lines);
    if roles.contains(&LineRole::ExpandedText) {
        lines = script_variables::fill_in(lines, &roles, file.environment, notes);
    }
    let mut list = JobList::default();
    let mut other_lines = Vec::new();
    // In a script, the job ends at the word that follows `<<`.
    let mut end_of_here_document = None;
    for line in &lines {
        let text = without_comment(&line.text);
        let (key, value) =
            text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
        let key = key.trim();
        if text.is_empty() || is_code_fence(text) || end_of_here_document == Some(text) {
            continue;
        }
        if let Some(name) = section_name(&line.text) {
            list.start_section(name, line)?;
        } else if pattern!(r"^\[[^\]]*$").is_match(text) && !starts_with_prompt(&line.text) {
            let fix = "add the ], and leave `#` and `;` out of the name";
            return Err(line.refusal("this section's name has no closing ]", fix));
        } else if list.has_sections() && pattern!(r"^\w[\w-]*$").is_match(key) {
            list.set_option(key, value.map(str::trim), line)?;
        } else {
            let end_word = first_group(pattern!(r#"<<-? *['"]?(\w+)"#), &line.text);
            end_of_here_document = end_word.or(end_of_here_document);
            other_lines.push(line.clone());
        }
    }
    if list.jobs.is_empty() {
        let refusal = Refusal::new(
            format!("{} has fio options but no job", file.name),
            "use the job file that includes this one, or add a section such as [job1]",
        );
        return Err(refusal.at(lines.last().map(SourceLine::location)));
    }
    report_other_lines(other_lines, notes)?;
    Ok(list.jobs)
}

/// Tells the lines of here-documents from the commands around them.
fn roles_in_script(lines: &[SourceLine]) -> Vec<LineRole> {
    let mut roles = Vec::new();
    let mut open_document: Option<(String, LineRole)> = None;
    for line in lines {
        roles.push(open_document.as_ref().map_or(LineRole::Command, |(_, role)| *role));
        if open_document.is_some() {
            open_document.take_if(|(end_word, _)| **end_word == *line.text);
        } else if let Some(start) =
            pattern!(r#"<<-? *(['"\\]?)(\w+)"#).captures(without_comment(&line.text))
        {
            let role =
                if start[1].is_empty() { LineRole::ExpandedText } else { LineRole::LiteralText };
            open_document = Some((start[2].to_owned(), role));
        }
    }
    roles
}

/// A line that may have been meant as an option or a section is unmapped. The others are named.
fn report_other_lines(lines: Vec<SourceLine>, notes: &mut ImportNotes) -> Result<(), Refusal> {
    if lines.is_empty() {
        return Ok(());
    }
    notes.add_note(format!(
        "The text on {} is not an option of a job, so it is ignored.",
        describe_lines(lines.iter().map(|line| line.number))
    ));
    let calls = Paste::parse(lines.clone(), &PROGRAM).calls;
    if let Some(last_call) = calls.last() {
        check_test_count(calls.len(), &last_call.line)?;
    }
    for line in &lines {
        let text = without_comment(&line.text);
        let name = first_group(pattern!(r"^\W*(\w+)(?:\s*=|\s*:?\s+\w+$)"), text);
        let is_damaged_section = pattern!(r"^\W*\[[\w.-]+\]").is_match(text);
        if (name.is_some_and(options::is_known) && !text.starts_with('-')) || is_damaged_section {
            let reason = "fio would not accept this line where it stands, or as it is written";
            notes.add_unmapped(line, text, reason);
        } else if calls.is_empty() && call::is_option(text.split(' ').next().unwrap_or_default()) {
            notes.add_unmapped(line, text, "in a job file, an option has no dashes before it");
        }
    }
    for call in &calls {
        call::report_options_beside_job_file(call, notes);
    }
    Ok(())
}
