//! Fills in the variables that a pasted script sets for itself, in the syntax of a POSIX shell,
//! cmd.exe or PowerShell.
//!
//! A variable whose value depends on how the script runs is left as it was written. The reader of
//! the command then takes it from the environment, or refuses it by name.

use std::collections::HashMap;

use regex_lite::Captures;

use super::environment::ReaderEnvironment;
use super::notes::ImportNotes;
use crate::pattern::{group, pattern};
use crate::source_line::SourceLine;

/// Longer lines and values are left alone, so that values which double each other stay small.
const MAX_TEXT_BYTES: usize = 4096;
const MAX_VARIABLES: usize = 200;

#[derive(Debug)]
struct Variable {
    /// `None` if the script computes the value, or chooses among several.
    value: Option<String>,
    line_number: usize,
    is_used: bool,
}

/// The lines with their variables filled in, and without the lines that only set one.
pub fn fill_in(
    lines: Vec<SourceLine>,
    environment: &dyn ReaderEnvironment,
    notes: &mut ImportNotes,
) -> Vec<SourceLine> {
    let mut script = Script { variables: HashMap::new(), environment, notes };
    let mut filled_lines = Vec::new();
    for line in lines {
        let may_involve_variables =
            line.text.contains(['=', '$', '%']) || !script.variables.is_empty();
        if line.text.len() > MAX_TEXT_BYTES || !may_involve_variables {
            filled_lines.push(line);
        } else if !script.read_assignment(&line) {
            script.forget_variables_set_within(&line.text);
            let text = script.expand(&line.text).into();
            filled_lines.push(SourceLine { text, ..line });
        }
    }
    filled_lines
}

struct Script<'a> {
    variables: HashMap<String, Variable>,
    environment: &'a dyn ReaderEnvironment,
    notes: &'a mut ImportNotes,
}

impl Script<'_> {
    /// Returns whether the line does nothing but give a variable a plain value.
    fn read_assignment(&mut self, line: &SourceLine) -> bool {
        let Some((name, written_value)) = split_assignment(&line.text) else { return false };
        if self.variables.len() >= MAX_VARIABLES && !self.variables.contains_key(&name) {
            return false;
        }
        let value = self.expand(written_value);
        let is_plain = value.len() <= MAX_TEXT_BYTES
            && !value.contains(['$', '`', '(', ';', '|', '&', '>', '"', '\''])
            && !pattern!(r"%\w+%").is_match(&value);
        // Two values with no use between them are the branches of an `if`.
        let is_one_of_several = self
            .variables
            .get(&name)
            .is_some_and(|earlier| !earlier.is_used && earlier.value.as_ref() != Some(&value));
        let value = (is_plain && !is_one_of_several).then_some(value);
        let is_known = value.is_some();
        self.variables.insert(name, Variable { value, line_number: line.number, is_used: false });
        is_known
    }

    /// A loop, a `read` or a condition on this line may give a variable another value.
    fn forget_variables_set_within(&mut self, text: &str) {
        if self.variables.is_empty() {
            return;
        }
        let setters = pattern!(concat!(
            r#"(?i)\b(?:for|read(?: -r)?) +(\w+)|foreach *\(\$(\w+)|\bset +(?:/[ap] +)?"?(\w+)="#,
            r"|\$(\w+) *[-+*/]?=|(?:^|[\s;(])(\w+)\+?=",
        ));
        for captures in setters.captures_iter(text) {
            let Some(name) = (1..captures.len()).find_map(|index| group(&captures, index)) else {
                continue;
            };
            for spelling in [name.to_owned(), name.to_lowercase()] {
                if let Some(variable) = self.variables.get_mut(&spelling) {
                    variable.value = None;
                }
            }
        }
    }

    fn expand(&mut self, text: &str) -> String {
        if !text.contains(['$', '%']) {
            return text.to_owned();
        }
        let references = pattern!(r"\$\{(\w+)(?::?[-=]([\w.]*))?\}|\$(\w+)|%(\w+)%");
        let expanded = references.replace_all(text, |reference: &Captures<'_>| {
            self.value_of(reference).unwrap_or_else(|| reference[0].to_owned())
        });
        expanded.into_owned()
    }

    fn value_of(&mut self, reference: &Captures<'_>) -> Option<String> {
        let name = group(reference, 1).or(group(reference, 3)).or(group(reference, 4))?;
        let key =
            if self.variables.contains_key(name) { name.to_owned() } else { name.to_lowercase() };
        if let Some(variable) = self.variables.get_mut(&key) {
            variable.is_used = true;
            let value = variable.value.clone()?;
            let line_number = variable.line_number;
            self.notes.add_note(format!("{name} is `{value}`, as line {line_number} sets it."));
            return Some(value);
        }
        let default = group(reference, 2)?;
        let value = self.environment.variable(name).unwrap_or_else(|| default.to_owned());
        self.notes.add_note(format!("`{}` is taken as `{value}`.", &reference[0]));
        Some(value)
    }
}

/// The name and the value, without quotes. The names of cmd.exe and PowerShell are in lower case,
/// since those shells ignore case.
fn split_assignment(text: &str) -> Option<(String, &str)> {
    let posix = pattern!(concat!(
        r"^(?:\$ |\[[^\]]*\][#$] |\S+@\S+[#$] )?(?:export |local |readonly )?",
        r#"([A-Za-z_]\w*)=(?:"([^"]*)"|'([^']*)'|([^\s;\\]*));?(?:\s+#.*)?$"#,
    ));
    let cmd = pattern!(r#"(?i)^(?:[a-z]:\\[^>]*>)?@?set +"?(\w+)=([^"]*)"?$"#);
    let powershell = pattern!(
        r#"^(?:PS [^>]*> ?)?\$(\w+) *= *(?:"([^"]*)"|'([^']*)'|(\d[\d.]*));?(?:\s+#.*)?$"#
    );
    let posix_captures = posix.captures(text);
    let ignores_case = posix_captures.is_none();
    let captures =
        posix_captures.or_else(|| cmd.captures(text)).or_else(|| powershell.captures(text))?;
    let name = if ignores_case { captures[1].to_lowercase() } else { captures[1].to_owned() };
    Some((name, (2..captures.len()).find_map(|index| group(&captures, index))?))
}
