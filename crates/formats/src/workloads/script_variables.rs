//! Fills in the variables that a pasted script sets for itself, in the syntax of a POSIX shell,
//! cmd.exe or PowerShell.
//!
//! A variable whose value depends on how the script runs is left as it was written. The reader of
//! the command then takes it from the environment, or refuses it by name.

use std::collections::HashMap;

use regex_lite::{Captures, Regex};

use super::environment::ReaderEnvironment;
use super::notes::ImportNotes;
use super::script_blocks::{BlockKind, Blocks};
use crate::pattern::{group, pattern};
use crate::source_line::SourceLine;

/// Longer lines and values are left alone, so that values which double each other stay small.
const MAX_TEXT_BYTES: usize = 4096;
const MAX_VARIABLES: usize = 200;
/// Stands for `$1`, `$2` and so on, which change together.
const ARGUMENTS: &str = "@";

#[derive(Debug)]
struct Variable {
    /// `None` if the script computes the value, or chooses among several.
    value: Option<String>,
    line_number: usize,
    /// The end of the block that sets it. The script may skip that block, so later lines cannot
    /// rely on the value.
    last_valid_line: usize,
    ignores_case: bool,
    is_used: bool,
}

/// What the shell does with a line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LineRole {
    Command,
    /// It fills in the variables, as in a here-document.
    ExpandedText,
    /// It changes nothing, as in a here-document whose end word has quotes.
    LiteralText,
}

/// The lines with their variables filled in, and without the lines that only set one.
///
/// `roles` has an entry for each line, or is empty if all lines are commands.
pub fn fill_in(
    lines: Vec<SourceLine>,
    roles: &[LineRole],
    environment: &dyn ReaderEnvironment,
    notes: &mut ImportNotes,
) -> Vec<SourceLine> {
    let has_reference =
        |line: &SourceLine| line.text.contains(['$', '%']) && references().is_match(&line.text);
    // A `#` is root's prompt, unless variables are also used on lines without one.
    let hash_is_comment =
        lines.iter().any(|line| !line.text.starts_with('#') && has_reference(line));
    let is_code = |line: &SourceLine| {
        let is_comment = (hash_is_comment && line.text.starts_with('#'))
            || pattern!(r"(?i)^(@?rem\s|::)").is_match(&line.text);
        line.text.len() <= MAX_TEXT_BYTES && !is_comment
    };
    let mut setting_lines = HashMap::<String, Vec<usize>>::new();
    let has_references = lines.iter().any(has_reference);
    let role_of = |index: usize| roles.get(index).copied().unwrap_or(LineRole::Command);
    let commands =
        lines.iter().enumerate().filter(|(index, _)| role_of(*index) == LineRole::Command);
    for (_, line) in commands.filter(|(_, line)| has_references && is_code(line)) {
        for name in names_set_within(&line.text) {
            // Only a POSIX shell tells `bs` from `BS`, and it sets neither with `$` nor `set`.
            let ignores_case = pattern!(r"(?i)^(\$\w|@?set )").is_match(&line.text);
            let key = if ignores_case { name.to_lowercase() } else { name.to_owned() };
            setting_lines.entry(key).or_default().push(line.number);
        }
    }
    let mut script = Script {
        variables: HashMap::new(),
        setting_lines,
        blocks: Blocks::find(&lines),
        line_number: 0,
        sourcing_line: None,
        environment,
        notes,
    };
    let mut filled_lines = Vec::new();
    for (index, line) in lines.into_iter().enumerate() {
        script.line_number = line.number;
        script.blocks.move_to(line.number);
        if !is_code(&line) || role_of(index) == LineRole::LiteralText {
            filled_lines.push(line);
        } else if role_of(index) == LineRole::ExpandedText {
            let text = script.expand(&line.text, &[]).into();
            filled_lines.push(SourceLine { text, ..line });
        } else if !script.read_assignment(&line) {
            script.forget_variables_set_within(&line.text);
            if has_references
                && pattern!(r"(?i)^(source\s+\S|\.\s+\S|@?call\s.*\.(cmd|bat)\b)")
                    .is_match(&line.text)
            {
                script.sourcing_line = Some(line.clone());
            }
            let may_have_defaults = line.text.contains("${") && !line.text.contains(":=");
            let names_set_here =
                if may_have_defaults { names_set_within(&line.text) } else { Vec::new() };
            let text = script.expand(&line.text, &names_set_here).into();
            filled_lines.push(SourceLine { text, ..line });
        }
    }
    filled_lines
}

struct Script<'a> {
    variables: HashMap<String, Variable>,
    /// For each name, the ascending numbers of all the lines that may set it.
    setting_lines: HashMap<String, Vec<usize>>,
    blocks: Blocks,
    line_number: usize,
    /// The last line that ran another script in this one's shell.
    sourcing_line: Option<SourceLine>,
    environment: &'a dyn ReaderEnvironment,
    notes: &'a mut ImportNotes,
}

impl Script<'_> {
    /// Returns whether the line does nothing but give a variable a plain value.
    fn read_assignment(&mut self, line: &SourceLine) -> bool {
        let Some((name, ignores_case, written_value)) = split_assignment(&line.text) else {
            return false;
        };
        if self.variables.len() >= MAX_VARIABLES && !self.variables.contains_key(&name) {
            return false;
        }
        let value = self.expand(written_value, &[]);
        let is_plain = value.len() <= MAX_TEXT_BYTES
            && !value.contains(['$', '`', '(', ';', '|', '&', '>', '"', '\''])
            && !pattern!(r"%\w+%").is_match(&value);
        // Of two values with no use between them, a `goto` or a condition may skip the second.
        let is_one_of_several = self
            .variables
            .get(&name)
            .is_some_and(|earlier| !earlier.is_used && earlier.value.as_ref() != Some(&value));
        let value = (is_plain && !is_one_of_several).then_some(value);
        let is_known = value.is_some();
        let variable = Variable {
            value,
            line_number: line.number,
            last_valid_line: self.blocks.around.last().map_or(usize::MAX, |block| block.last_line),
            ignores_case,
            is_used: false,
        };
        self.variables.insert(name, variable);
        is_known
    }

    fn forget_variables_set_within(&mut self, text: &str) {
        if self.variables.is_empty() {
            return;
        }
        for name in names_set_within(text) {
            if let Some(variable) = self.variable_named(name) {
                variable.value = None;
            }
        }
    }

    fn variable_named(&mut self, name: &str) -> Option<&mut Variable> {
        if self.variables.contains_key(name) {
            return self.variables.get_mut(name);
        }
        self.variables.get_mut(&name.to_lowercase()).filter(|variable| variable.ignores_case)
    }

    /// Whether another line may set a variable after `since_line` and before the current line runs.
    /// In a loop or a function, that can be a line further down.
    fn may_have_changed(&self, name: &str, since_line: usize) -> bool {
        let later_blocks = self.blocks.around.iter().filter(|block| block.first_line > since_line);
        let last_line = later_blocks.fold(self.line_number, |last_line, block| match block.kind {
            BlockKind::Branch => last_line,
            BlockKind::Loop => last_line.max(block.last_line),
            BlockKind::Function => usize::MAX,
        });
        let numbers = self.setting_lines.get(name).map_or(&[][..], Vec::as_slice);
        numbers[numbers.partition_point(|&number| number <= since_line)..]
            .iter()
            .find(|&&number| number != self.line_number)
            .is_some_and(|&number| number <= last_line)
    }

    /// The defaults of `names_set_here` are not used, as in `for BS in 8k; do fio --bs=${BS:-4k}`.
    fn expand(&mut self, text: &str, names_set_here: &[&str]) -> String {
        if !text.contains(['$', '%']) {
            return text.to_owned();
        }
        let expanded = references().replace_all(text, |reference: &Captures<'_>| {
            let is_set_here =
                group(reference, 1).is_some_and(|name| names_set_here.contains(&name));
            let value = if is_set_here { None } else { self.value_of(reference) };
            value.unwrap_or_else(|| match group(reference, 1) {
                // The script may have set the variable, so its default must not be used.
                Some(name) => format!("${{{name}}}"),
                None => reference[0].to_owned(),
            })
        });
        expanded.into_owned()
    }

    fn value_of(&mut self, reference: &Captures<'_>) -> Option<String> {
        let name = group(reference, 1).or(group(reference, 4)).or(group(reference, 5))?;
        let default = group(reference, 3);
        let replaces_empty = group(reference, 2) == Some(":");
        let current_line = self.line_number;
        if let Some(variable) = self.variable_named(name) {
            variable.is_used = true;
            let line_number = variable.line_number;
            let key = if variable.ignores_case { name.to_lowercase() } else { name.to_owned() };
            let value =
                variable.value.clone().filter(|_| current_line <= variable.last_valid_line)?;
            if self.may_have_changed(&key, line_number) {
                return None;
            }
            self.report_sourcing_after(line_number);
            if !(value.is_empty() && replaces_empty) {
                self.notes.add_note(format!("{name} is `{value}`, as line {line_number} sets it."));
                return Some(value);
            }
            return default.map(str::to_owned);
        }
        let default = default?;
        let is_argument = name.bytes().all(|byte| byte.is_ascii_digit());
        if self.may_have_changed(if is_argument { ARGUMENTS } else { name }, 0)
            || (is_argument && self.blocks.is_within(BlockKind::Function))
        {
            return None;
        }
        self.report_sourcing_after(0);
        let value = self.environment.variable(name).unwrap_or_else(|| default.to_owned());
        self.notes.add_note(format!("`{}` is taken as `{value}`.", &reference[0]));
        Some(value)
    }

    fn report_sourcing_after(&mut self, line_number: usize) {
        if let Some(line) = self.sourcing_line.take_if(|line| line.number > line_number) {
            let reason = "that script may set the variables, and iogauge does not read it";
            self.notes.add_unmapped(&line, &line.text, reason);
        }
    }
}

fn references() -> &'static Regex {
    pattern!(r"\$\{(\w+)(?:(:?)[-=]([\w.]*))?\}|\$(\w+)|%(\w+)%")
}

/// The variables to which a line may give a value, in any of the three shells.
fn names_set_within(text: &str) -> Vec<&str> {
    if pattern!(r"(?i)^@?(echo|write-host)\s[^;&|]*$").is_match(text) {
        return Vec::new();
    }
    let setters = pattern!(concat!(
        r"(?i)\b(?:for|select|printf -v|(?:set|new)-variable(?: -name)?) +(\w+)",
        r#"|(?:^|[;|&#$>] *|(?:while|do|then|IFS=\S*) +)(?:read|unset) +((?:[-\w]+ *|"[^"]*" *|'[^']*' *)+)"#,
        r#"|foreach *\(\$(\w+)|\bset +(?:/[ap] +)?"?(\w+) *[-+*/]?="#,
        r"|^(?:function +[\w-]+|param) *\(([^)]*)|^((?:\$\w+ *, *)+\$\w+) *=",
        r"|\$(?:\w+:)?(\w+) *(?:[-+*/]?=|\+\+|--(?:$|[\s;)]))|\$\{(\w+):?=",
        r#"|(?:\(\(|\blet )[ "]*(\w+) *(?:(?:[-+*/]|<<|>>)?=|\+\+|--)"#,
        r"|(?:^|[\s;(])(\w+)(?:\[\w+\])?\+?=",
    ));
    let mut names: Vec<&str> = setters
        .captures_iter(text)
        .filter_map(|captures| (1..captures.len()).find_map(|index| group(&captures, index)))
        .flat_map(|list| pattern!(r"\w+").find_iter(list).map(|name| name.as_str()))
        .collect();
    if pattern!(r"(^|; *)(set -- |shift\b)").is_match(text) {
        names.push(ARGUMENTS);
    }
    names
}

/// The name, whether its shell ignores case, and the value without quotes. cmd.exe and PowerShell
/// do, so their names are in lower case.
fn split_assignment(text: &str) -> Option<(String, bool, &str)> {
    if !text.contains('=') {
        return None;
    }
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
    Some((name, ignores_case, (2..captures.len()).find_map(|index| group(&captures, index))?))
}
