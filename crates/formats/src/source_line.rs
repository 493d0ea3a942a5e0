//! A line of a file with its line number, and the refusals that point to such a line.

use std::fmt::Display;
use std::rc::Rc;

use iogauge_core::{Location, Refusal};

use crate::pattern::{first_chars, pattern};

const MAX_EXCERPT_CHARS: usize = 160;
const MAX_QUOTED_VALUE_CHARS: usize = 80;
pub const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Debug, Clone)]
pub struct SourceLine {
    pub file_name: Rc<str>,
    /// Counts from 1.
    pub number: usize,
    pub text: Rc<str>,
}

impl SourceLine {
    /// All lines of a file that are not blank, without the white space at their ends.
    pub fn split_file(file_name: &str, file_text: &str) -> Vec<SourceLine> {
        let file_name = Rc::<str>::from(file_name);
        let mut lines = Vec::new();
        for (number, line) in (1..).zip(file_text.lines()) {
            // Files that were joined together can have a byte order mark on any line.
            let text = line.trim_matches(|character: char| {
                character.is_whitespace() || character == BYTE_ORDER_MARK
            });
            if !text.is_empty() {
                lines.push(SourceLine { file_name: file_name.clone(), number, text: text.into() });
            }
        }
        lines
    }

    /// The line of a file that has this number.
    pub fn numbered(file_name: &str, file_text: &str, number: usize) -> SourceLine {
        let text = file_text.lines().nth(number - 1).unwrap_or_default();
        SourceLine { file_name: file_name.into(), number, text: text.into() }
    }

    /// The last line that is not blank, of a file that has such a line.
    pub fn last_of_file(file_name: &str, file_text: &str) -> SourceLine {
        SourceLine::numbered(file_name, file_text, file_text.trim_end().lines().count())
    }

    pub fn location(&self) -> Location {
        line_location(&self.file_name, self.number, &self.text)
    }

    pub fn refusal(&self, cause: impl Into<String>, fix: impl Into<String>) -> Refusal {
        Refusal::new(cause, fix).at(self.location())
    }

    /// The refusal for a `value` of a `setting` that cannot be read. `example` is a valid value.
    pub fn invalid_value(&self, setting: &str, value: &str, example: &str) -> Refusal {
        let value = first_chars(value, MAX_QUOTED_VALUE_CHARS);
        if is_placeholder(value) {
            self.refusal(
                format!(
                    "`{value}` is a placeholder from a template: the {setting} value was never \
                     filled in"
                ),
                format!("replace it with a value such as {example}"),
            )
        } else {
            self.refusal(
                format!("`{value}` is not a valid {setting} value"),
                format!("write it like {example}"),
            )
        }
    }

    /// The refusal for a file that ends on this line, in the middle of `unfinished_part`.
    pub fn cut_off(&self, unfinished_part: &str) -> Refusal {
        self.refusal(
            format!("the file is cut off: it ends in the middle of {unfinished_part}"),
            "copy the whole file again",
        )
    }

    pub fn unset_variable(&self, name: &str) -> Refusal {
        self.refusal(
            format!("the variable {name} is not set, or not in a way that iogauge can follow"),
            format!(
                "set it in the environment, as in `{name}=VALUE iogauge ...`, or write its value \
                 in the file"
            ),
        )
    }
}

/// Whether a value looks like a blank in a template, such as `<size>`, `{{size}}` or `%SIZE%`.
pub fn is_placeholder(value: &str) -> bool {
    pattern!(r"<[\w -]+>|\[\*|\{\{|\$[@\w{(]|%\w+%|@\w+@|^TBD$").is_match(value)
}

pub fn line_location(file_name: &str, line_number: usize, line_text: &str) -> Location {
    Location::File {
        name: file_name.to_owned(),
        line: line_number,
        column: 1,
        excerpt: first_chars(line_text, MAX_EXCERPT_CHARS).to_owned(),
    }
}

pub fn unreadable_file(file_name: &str, error: impl Display) -> Refusal {
    Refusal::new(
        format!("cannot read {file_name}: {error}"),
        "check that this is the right file, and that you have permission to read it",
    )
}

pub fn unknown_format(file_name: &str, fix: &str) -> Refusal {
    Refusal::new(format!("iogauge does not recognise the format of {file_name}"), fix)
}

pub fn count_line_ends(text: &str) -> usize {
    text.matches('\n').count()
}
