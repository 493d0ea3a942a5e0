//! Collects what a reader of workloads has to tell the user.

use std::ops::RangeInclusive;

use crate::pattern::first_chars;
use crate::source_line::SourceLine;

const MAX_MESSAGES: usize = 500;
const MAX_TARGET_NOTES: usize = 3;
const MAX_OPTION_CHARS: usize = 120;

/// Reasons for an unmapped option that several tools share.
pub const NO_SUCH_OPTION: &str = "iogauge has no such option";

pub const RATE_AND_THINK_TIME: &str =
    "in iogauge, a stream with a rate cannot also have a think time";

#[derive(Debug, Default)]
pub struct ImportNotes {
    /// Things about the load that might surprise the user.
    pub notes: Vec<String>,
    /// The options that change the load, but have no equivalent in iogauge.
    pub unmapped: Vec<String>,
    /// Whether the tests are a choice to pick from, and not a list to run.
    pub is_menu: bool,
    target_note_count: usize,
}

impl ImportNotes {
    pub fn add_note(&mut self, text: impl Into<String>) {
        add_if_new(&mut self.notes, text.into());
    }

    /// `option` is the option as it was written, and `reason` says what iogauge does instead.
    pub fn add_unmapped(&mut self, line: &SourceLine, option: &str, reason: &str) {
        let option = first_chars(option, MAX_OPTION_CHARS);
        add_if_new(&mut self.unmapped, format!("`{option}` (line {}): {reason}", line.number));
    }

    /// Says that a path in the file is not used. Only the first few paths get a note.
    pub fn add_ignored_target(&mut self, path: &str) {
        if path.is_empty() || self.target_note_count >= MAX_TARGET_NOTES {
            return;
        }
        let earlier_count = self.notes.len();
        self.add_note(format!(
            "The file names the target {path}, which is not used: iogauge takes its targets from \
             the command line."
        ));
        self.target_note_count += self.notes.len() - earlier_count;
    }
}

fn add_if_new(messages: &mut Vec<String>, text: String) {
    if messages.len() < MAX_MESSAGES && !messages.contains(&text) {
        messages.push(text);
    }
}

/// Such as `line 2` or `lines 2 to 9, 12`. `numbers` must be in order.
pub fn describe_lines(numbers: impl IntoIterator<Item = usize>) -> String {
    const MAX_RANGES: usize = 10;
    let mut ranges: Vec<RangeInclusive<usize>> = Vec::new();
    for number in numbers {
        match ranges.last_mut() {
            Some(last) if number <= last.end() + 1 => *last = *last.start()..=number,
            _ => ranges.push(number..=number),
        }
    }
    let describe = |range: &RangeInclusive<usize>| match range.clone().into_inner() {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first} to {last}"),
    };
    let is_one_line = matches!(&ranges[..], [only] if only.start() == only.end());
    let listed: Vec<String> = ranges.iter().take(MAX_RANGES).map(describe).collect();
    let noun = if is_one_line { "line" } else { "lines" };
    let more = if ranges.len() > MAX_RANGES { " and others" } else { "" };
    format!("{noun} {}{more}", listed.join(", "))
}
