//! Finds the parts of a pasted script that do not simply run once from top to bottom: branches,
//! loops, functions, and lines that never run.

use super::notes::{ImportNotes, describe_lines};
use crate::pattern::{first_chars, first_group, pattern};
use crate::source_line::SourceLine;

/// Blocks that lie deeper are not seen, so that any text is read in linear time.
const MAX_DEPTH: usize = 32;
const HEAD_CHARS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    Branch,
    Loop,
    Function,
}

#[derive(Debug, Clone, Copy)]
pub struct Block {
    pub kind: BlockKind,
    pub first_line: usize,
    pub last_line: usize,
}

/// The blocks of a script. One that is never closed is prose, and does not count.
#[derive(Debug, Default)]
pub struct Blocks {
    /// The blocks that start after the current line, with the nearest one last.
    ahead: Vec<Block>,
    /// The blocks that hold the current line, with the innermost one last.
    pub around: Vec<Block>,
}

impl Blocks {
    pub fn find(lines: &[SourceLine]) -> Blocks {
        let mut finder = Finder::default();
        let mut previous_text = "";
        for line in lines.iter().filter(|line| !line.text.starts_with('#')) {
            finder.line_number = line.number;
            finder.read_keywords(&line.text);
            finder.read_brackets(&line.text, previous_text);
            previous_text = &line.text;
        }
        // Of two blocks that start on one line, the inner one was closed first, and stays first.
        finder.closed.sort_by_key(|block| std::cmp::Reverse(block.first_line));
        Blocks { ahead: finder.closed, around: Vec::new() }
    }

    /// Goes forward to a line.
    pub fn move_to(&mut self, line_number: usize) {
        while let Some(block) = self.ahead.pop_if(|block| block.first_line <= line_number) {
            self.around.push(block);
        }
        self.around.retain(|block| block.last_line >= line_number);
    }

    pub fn is_within(&self, kind: BlockKind) -> bool {
        self.around.iter().any(|block| block.kind == kind)
    }
}

#[derive(Default)]
struct Finder {
    line_number: usize,
    /// Each block with the word that will close it.
    open: Vec<(&'static str, Block)>,
    closed: Vec<Block>,
}

impl Finder {
    fn read_keywords(&mut self, text: &str) {
        for command in text.split(';') {
            // `> ` is the prompt of a continued line.
            match command.trim_start_matches([' ', '\t', '>']).split_whitespace().next() {
                Some("then") => self.begin("fi", BlockKind::Branch),
                Some("case") => self.begin("esac", BlockKind::Branch),
                Some("do") => self.begin("done", BlockKind::Loop),
                Some("else") => self.begin_next_arm("fi"),
                Some("elif") => _ = self.end("fi"),
                Some(word @ ("fi" | "esac" | "done")) => _ = self.end(word),
                _ => {}
            }
        }
        if text.ends_with(";;") {
            self.begin_next_arm("esac");
        }
    }

    fn read_brackets(&mut self, text: &str, previous_text: &str) {
        let code = text.split(" #").next().unwrap_or(text).trim_end();
        for (opening, closing) in [("{", "}"), ("(", ")")] {
            if code.starts_with(closing) {
                self.end(closing);
            }
            if code.ends_with(opening) {
                let head = if code == opening { previous_text } else { code };
                self.begin(closing, kind_of_head(first_chars(head, HEAD_CHARS)));
            }
        }
        let is_function_on_one_line = code.ends_with('}')
            && kind_of_head(first_chars(code, HEAD_CHARS)) == BlockKind::Function;
        if is_function_on_one_line {
            self.begin("}", BlockKind::Function);
            self.end("}");
        }
    }

    fn begin(&mut self, closing_word: &'static str, kind: BlockKind) {
        if self.open.len() < MAX_DEPTH {
            let block = Block { kind, first_line: self.line_number, last_line: self.line_number };
            self.open.push((closing_word, block));
        }
    }

    fn begin_next_arm(&mut self, closing_word: &'static str) {
        if self.end(closing_word) {
            self.begin(closing_word, BlockKind::Branch);
        }
    }

    /// Returns whether the word closed a block.
    fn end(&mut self, word: &str) -> bool {
        let Some(index) = self.open.iter().rposition(|(closing, _)| *closing == word) else {
            return false;
        };
        self.closed.push(Block { last_line: self.line_number, ..self.open[index].1 });
        self.open.truncate(index);
        true
    }
}

fn kind_of_head(head: &str) -> BlockKind {
    if pattern!(r"(?i)^(function\s|[\w-]+ *\(\))").is_match(head) {
        BlockKind::Function
    } else if pattern!(r"(?i)(^@?|\| *)(for|foreach|while|do)\b|\| *%").is_match(head) {
        BlockKind::Loop
    } else {
        BlockKind::Branch
    }
}

/// Leaves out comments of several lines, and what follows the `exit` of a shell script.
pub fn without_dead_lines(lines: Vec<SourceLine>, notes: &mut ImportNotes) -> Vec<SourceLine> {
    let mut blocks = Blocks::find(&lines);
    // In a terminal or a here-document, `exit` ends only another shell.
    let mut exit_ends_all = lines.first().is_some_and(|line| line.text.starts_with("#!"));
    let mut has_exited = false;
    let mut comment_end: Option<String> = None;
    let (mut live_lines, mut dead_numbers) = (Vec::new(), Vec::new());
    for line in lines {
        let text = &*line.text;
        if let Some(end) = &comment_end {
            if text == end || (end == "#>" && text.contains("#>")) {
                comment_end = None;
            }
        } else if text.starts_with("<#") {
            comment_end = (!text.contains("#>")).then(|| "#>".to_owned());
        } else if let Some(end) = first_group(pattern!(r#"^:? *<<-? *['"\\]?(\w+)['"]?$"#), text) {
            comment_end = Some(end.to_owned());
        } else if !has_exited {
            blocks.move_to(line.number);
            let follows_condition = live_lines
                .last()
                .is_some_and(|last: &SourceLine| last.text.ends_with(['|', '&', '\\']));
            exit_ends_all &= !text.contains("<<");
            has_exited = exit_ends_all
                && !follows_condition
                && blocks.around.is_empty()
                && pattern!(r"^exit( \d+)?$").is_match(text);
            live_lines.push(line);
            continue;
        }
        dead_numbers.push(line.number);
    }
    if !dead_numbers.is_empty() {
        notes.add_note(format!(
            "The text on {} is in a comment or after `exit`, so it is left out.",
            describe_lines(dead_numbers)
        ));
    }
    live_lines
}
