//! Finds the calls of a program in pasted text, which may have prompts, continued lines, other
//! commands and output. Every line that is not part of a call is named.

use std::iter::Peekable;

use iogauge_core::Refusal;

use super::assemble::{MAX_TESTS, check_test_count};
use super::environment::{EmptyEnvironment, WorkloadFile};
use super::notes::{ImportNotes, describe_lines};
use super::script_blocks::{self, BlockKind, Blocks};
use super::script_variables;
use super::shell_words::{self, Ending};
use crate::pattern::{first_chars, first_group, pattern};
use crate::source_line::SourceLine;

/// These commands change where, how often or with what priority the program after them runs.
const WRAPPERS_THAT_CHANGE_THE_LOAD: &str =
    "cgexec chrt ionice mpiexec mpirun numactl parallel srun systemd-run taskset xargs";
/// These are `timeout` with its time, and the options by which a container's I/O is limited.
const LIMITS_PATTERN: &str = r"\b(timeout) +[-\d]|(--(?:device-(?:read|write)-(?:bps|iops)|blkio-weight|cpuset-cpus|cpus))\b";
/// To tell a call from prose, only this much of the text after the program's name is looked at.
const PEEKED_CHARS: usize = 400;
const PEEKED_WORDS: usize = 4;
/// A text is a paste if a call starts within this much of it.
const CHARS_TO_RECOGNIZE: usize = 100_000;

pub struct Program {
    /// As messages spell it. Its file has this name in any case, perhaps with digits or `.exe`.
    pub name: &'static str,
    /// Whether a word in any other text is clearly an option of this program.
    pub is_own_option: fn(&str) -> bool,
}

#[derive(Debug)]
pub struct Call {
    /// The line on which the call starts.
    pub line: SourceLine,
    pub arguments: Vec<String>,
    /// The command before the program's name, if it is one that changes the load.
    wrapper: Option<String>,
    /// The word that lets the script go on while the call runs.
    background_mark: Option<&'static str>,
    is_in_loop: bool,
    /// Whether the call is the text of an `echo`.
    is_printed: bool,
    /// The numbers of the lines that were joined to it although no mark says so.
    wrapped_lines: Vec<usize>,
}

/// Pasted text, divided into the calls of one program and everything else.
#[derive(Debug, Default)]
pub struct Paste {
    pub calls: Vec<Call>,
    /// Whole lines, and what follows a call on its line.
    other_text: Vec<SourceLine>,
    /// The numbers of the lines that only print a command.
    printing_lines: Vec<usize>,
    /// The numbers of the lines with a call that runs only if the call before it fails.
    fallback_lines: Vec<usize>,
    open_loop_count: usize,
}

type Lines = Peekable<std::vec::IntoIter<SourceLine>>;

pub fn has_calls(text: &str, program: &Program) -> bool {
    let start = first_chars(text, CHARS_TO_RECOGNIZE);
    let file = WorkloadFile { name: "", text: start, environment: &EmptyEnvironment };
    start.to_lowercase().contains(&program.name.to_lowercase())
        && !read_calls(file, program, &mut ImportNotes::default())
            .is_ok_and(|calls| calls.is_empty())
}

/// The number of the first line that prints a call, as `echo` does.
pub fn first_printing_line(text: &str, program: &Program) -> Option<usize> {
    let start = first_chars(text, CHARS_TO_RECOGNIZE);
    if !start.to_lowercase().contains(&program.name.to_lowercase()) {
        return None;
    }
    Paste::parse(SourceLine::split_file("", start), program).printing_lines.first().copied()
}

/// The calls in a paste, with its own variables filled in. The notes say what became of the rest.
pub fn read_calls(
    file: WorkloadFile<'_>,
    program: &Program,
    notes: &mut ImportNotes,
) -> Result<Vec<Call>, Refusal> {
    let lines = script_blocks::without_dead_lines(file.lines(), notes);
    let mut blocks = Blocks::find(&lines);
    let lines = script_variables::fill_in(lines, &[], file.environment, notes);
    let paste = Paste::parse(lines, program);
    if let Some(last_call) = paste.calls.last() {
        check_test_count(paste.calls.len(), &last_call.line)?;
    }
    paste.report(program, notes);
    for number in paste.calls.iter().map(|call| call.line.number) {
        blocks.move_to(number);
        if blocks.is_within(BlockKind::Function) {
            notes.add_note(format!(
                "The command on line {number} is in a function. iogauge runs it once, however \
                 often the script calls that."
            ));
        } else if blocks.is_within(BlockKind::Branch) {
            notes.add_note(format!(
                "The command on line {number} is in a branch. iogauge runs it whether or not the \
                 script would."
            ));
        }
    }
    Ok(paste.calls)
}

/// Whether a line starts with the prompt of a shell, such as `[root@db1 ~]#` or `PS C:\>`.
pub fn starts_with_prompt(line: &str) -> bool {
    pattern!(concat!(
        r"^(\(\S+\) )?(\[[^\]]*@[^\]]*\] ?[#$%]|\[[^\]]*\]\$|[\w.-]+@[\w.-]+[: ][^=]*[#$%](\s|$)",
        r"|(PS )?[A-Za-z]:\\[^>]*>|\$ )",
    ))
    .is_match(line)
}

/// Whether a line opens or closes a block of code in Markdown.
pub fn is_code_fence(line: &str) -> bool {
    pattern!(r"^(```|~~~)\w*$").is_match(line)
}

impl Paste {
    /// It stops after one call more than a workload may have tests. The caller must refuse that.
    pub fn parse(lines: Vec<SourceLine>, program: &Program) -> Paste {
        let mut paste = Paste::default();
        let mut lines = lines.into_iter().peekable();
        while let Some(line) = lines.next() {
            if !pattern!(r"(?i)^(@?rem\s|::)").is_match(&line.text) && !is_code_fence(&line.text) {
                paste.add_line(line, &mut lines, program);
            }
            if paste.has_too_many_calls() {
                return paste;
            }
        }
        // A `#` is root's prompt. But if other calls have none, this is a script and it is a comment.
        let starts_with_hash = |call: &Call| call.line.text.starts_with('#');
        if !paste.calls.iter().all(starts_with_hash) {
            paste.calls.retain(|call| !starts_with_hash(call));
        }
        // A command that is only printed does not run.
        let printed_calls = paste.calls.extract_if(.., |call| call.is_printed);
        paste.printing_lines = printed_calls.map(|call| call.line.number).collect();
        paste
    }

    pub fn has_too_many_calls(&self) -> bool {
        self.calls.len() > MAX_TESTS
    }

    /// Adds the calls that start on a line, and takes the lines that continue them.
    fn add_line(&mut self, first_line: SourceLine, lines: &mut Lines, program: &Program) {
        let mut line = first_line;
        let mut unread_start = 0;
        self.open_loop_count += usize::from(starts_loop(&line.text));
        while let Some(start) = find_start(&line.text[unread_start..], program) {
            if self.has_too_many_calls() {
                return;
            }
            let mut call = Call {
                line: line.clone(),
                arguments: Vec::new(),
                wrapper: start.wrapper,
                background_mark: start.is_started_apart.then_some("start"),
                is_in_loop: self.open_loop_count > 0,
                is_printed: start.is_printed,
                wrapped_lines: Vec::new(),
            };
            // The call before this one has taken the first `|` of `||`.
            let text_between = &line.text[unread_start..unread_start + start.arguments_index];
            let is_fallback = unread_start > 0 && pattern!(r"^\|[^;&]*$").is_match(text_between);
            unread_start += start.arguments_index;
            loop {
                let text = line.text.clone();
                let split = shell_words::split(&text[unread_start..], start.closing_quote);
                call.arguments.extend(split.words);
                unread_start = text.len();
                if let Ending::Separator { rest } | Ending::Ampersand { rest } = split.ending {
                    if matches!(split.ending, Ending::Ampersand { .. }) {
                        call.background_mark = Some("&");
                    }
                    unread_start -= rest.len();
                    break;
                }
                let has_mark = split.ending == Ending::ContinuationMark;
                let Some(next_line) = call.take_continuation(has_mark, lines, program) else {
                    break;
                };
                line = next_line;
                unread_start = 0;
            }
            if is_fallback {
                self.fallback_lines.push(call.line.number);
            } else {
                self.add_call(call);
            }
        }
        self.open_loop_count = self.open_loop_count.saturating_sub(ends_loop(&line.text).into());
        let rest = line.text[unread_start..].trim_matches([' ', '`']);
        if !rest.is_empty() {
            self.other_text.push(SourceLine { text: rest.into(), ..line.clone() });
        }
    }

    fn add_call(&mut self, call: Call) {
        // DiskSpd's output repeats the command that was typed above it.
        let is_repeated = call.line.text.starts_with("Command Line:")
            && self.calls.last().is_some_and(|last_call| last_call.arguments == call.arguments);
        if !is_repeated && !call.arguments.is_empty() {
            self.calls.push(call);
        }
    }

    /// Says what became of the text around the calls.
    fn report(&self, program: &Program, notes: &mut ImportNotes) {
        let name = program.name;
        for (index, call) in self.calls.iter().enumerate() {
            if let Some(wrapper) = &call.wrapper {
                let reason =
                    format!("it changes how {name} runs, and iogauge reads only {name}'s options");
                notes.add_unmapped(&call.line, wrapper, &reason);
            }
            match call.background_mark {
                Some(mark) if call.is_in_loop => {
                    let reason = "the loop runs several copies at once, and iogauge runs one";
                    notes.add_unmapped(&call.line, mark, reason);
                }
                Some(mark) if index + 1 < self.calls.len() => {
                    let reason =
                        "the commands may run at the same time, and iogauge runs them in turn";
                    notes.add_unmapped(&call.line, mark, reason);
                }
                _ if call.is_in_loop => notes.add_note(format!(
                    "The command on line {} is in a loop, but iogauge runs it once.",
                    call.line.number
                )),
                _ => {}
            }
            if !call.wrapped_lines.is_empty() {
                notes.add_note(format!(
                    "The options on {} are joined to the command on line {}.",
                    describe_lines(call.wrapped_lines.iter().copied()),
                    call.line.number
                ));
            }
        }
        if !self.fallback_lines.is_empty() {
            notes.add_note(format!(
                "The command after `||` on {} runs only if the one before it fails, so it is left \
                 out.",
                describe_lines(self.fallback_lines.iter().copied())
            ));
        }
        let mut ignored_numbers = self.printing_lines.clone();
        for line in self.other_text.iter().filter(|line| !line.text.starts_with('#')) {
            let mut words = line.text.split([' ', '\t', '`', '"', '\'']);
            if let Some(option) = words.find(|word| (program.is_own_option)(word)) {
                let reason = format!("it looks like an option of {name}, but is in no command");
                notes.add_unmapped(line, option, &reason);
            }
            ignored_numbers.push(line.number);
        }
        if !ignored_numbers.is_empty() {
            ignored_numbers.sort_unstable();
            notes.add_note(format!(
                "The text on {} is not part of a {name} command, so it is ignored.",
                describe_lines(ignored_numbers)
            ));
        }
    }
}

/// Whether a line has the head of a loop of a POSIX shell, cmd.exe or PowerShell.
fn starts_loop(line: &str) -> bool {
    pattern!(concat!(
        r"(^|[;>$@] *|\S# *)",
        r"(for \w+ in |while (true|:|\[|\()|(?i:for (/\w+ )?%+\w+ in |for(each)? ?\([$(]))",
    ))
    .is_match(first_chars(line, PEEKED_CHARS))
}

/// A loop of cmd.exe without brackets ends with its line.
fn ends_loop(line: &str) -> bool {
    let start = first_chars(line, PEEKED_CHARS);
    pattern!(r"(?i)^[})]|(^|[;&>] *)done\b|\}$|%\w+ in .* do +[^( ]").is_match(start)
}

impl Call {
    /// The next line without its prompt, if it goes on with this call.
    fn take_continuation(
        &mut self,
        has_mark: bool,
        lines: &mut Lines,
        program: &Program,
    ) -> Option<SourceLine> {
        let is_after_hash = self.line.text.starts_with('#');
        let is_comment = |line: &SourceLine| shell_words::is_comment(&line.text);
        while !is_after_hash
            && lines
                .next_if(|line| is_comment(line) && find_start(&line.text, program).is_none())
                .is_some()
        {}

        let next_line = lines.peek()?;
        if !is_after_hash && is_comment(next_line) {
            return None;
        }
        let prompt = pattern!(r"^(>+\s*|More\?\s*|[a-z]*quote>\s*|#\s+)+").find(&next_line.text);
        let text = &next_line.text[prompt.map_or(0, |prompt| prompt.end())..];
        let starts_with_option = peek_words(text).first().is_some_and(|word| is_option(word));
        // After a mark, `> out.txt` may be a redirection as well as a prompt and a target. Taken
        // for a redirection, it loses only a path, which is never used.
        let is_redirection =
            !starts_with_option && pattern!(r"^>\s*\S+( 2>&1)?$").is_match(&next_line.text);
        let goes_on = starts_with_option || (has_mark && find_start(text, program).is_none());
        if !goes_on {
            return None;
        }
        if !has_mark {
            self.wrapped_lines.push(next_line.number);
        }
        let text = if is_redirection { next_line.text.clone() } else { text.into() };
        lines.next().map(|line| SourceLine { text, ..line })
    }
}

/// Where a call starts within a line.
#[derive(Debug)]
struct CallStart {
    arguments_index: usize,
    /// The quote that ends the call, if the whole call is within quotes.
    closing_quote: Option<char>,
    wrapper: Option<String>,
    /// Whether Windows starts the call as a process for which the script does not wait.
    is_started_apart: bool,
    is_printed: bool,
}

fn find_start(text: &str, program: &Program) -> Option<CallStart> {
    let names = pattern!(r#"(?i)(fio|diskspd)[\d.-]*(?:\.exe)?(["'”’]?)(?:\s|$)"#);
    let captures = names.captures_iter(text).find(|captures| {
        let Some(whole) = captures.get(0) else { return false };
        let before = &text[..whole.start()];
        let is_within_word =
            before.ends_with(|last: char| last.is_alphanumeric() || ".-_=".contains(last));
        captures[1].eq_ignore_ascii_case(program.name)
            && !is_within_word
            && looks_like_arguments(before, &text[whole.end()..], program)
    })?;
    let whole = captures.get(0)?;
    let before = &text[..whole.start()];
    // A quote right after the name closes one round the program's path.
    let opening_quote = first_group(pattern!(r#"(?:^|[\s=:])([`"'“‘])`*[^`"'”’]*$"#), before)
        .filter(|_| captures[2].is_empty())
        .and_then(|quote| quote.chars().next());
    let closing_quote = opening_quote.map(|quote| match quote {
        '“' => '”',
        '‘' => '’',
        plain_quote => plain_quote,
    });
    let wrapper = WRAPPERS_THAT_CHANGE_THE_LOAD
        .split(' ')
        .find(|wrapper| before.split([' ', '/', '`']).any(|word| word == *wrapper))
        .or_else(|| first_group(pattern!(LIMITS_PATTERN), before));
    let is_started_apart = pattern!(r"(?i)(^|[>@(]|\bdo )\s*start(-process|-job)?\s")
        .is_match(before)
        && !pattern!(r"(?i)\s[/-]wait\b").is_match(first_chars(text, PEEKED_CHARS));
    Some(CallStart {
        arguments_index: whole.end(),
        closing_quote,
        wrapper: wrapper.map(str::to_owned),
        is_started_apart,
        is_printed: pattern!(r"(?i)^@?(echo|write-host|write-output)\s[^;&|]*$").is_match(before)
            && !pattern!(r"\|\s*(sudo )?((ba)?sh|at|ssh)\b").is_match(text),
    })
}

/// Prose and prompts may also have the program's name, but no option follows it there.
fn looks_like_arguments(before: &str, after: &str, program: &Program) -> bool {
    match &peek_words(after)[..] {
        // The options may be on the next line.
        [] => after.trim().chars().count() <= 1 && is_first_command(before),
        [first, ..] if is_option(first) => true,
        [path] => pattern!(r"\w[.:\\/]\w|^#\d|^\w:$").is_match(path) && is_first_command(before),
        [first, second, ..] => {
            let name = first.rsplit(['/', '\\']).next().unwrap_or_default();
            let is_the_call = name.trim_end_matches(".exe").eq_ignore_ascii_case(program.name);
            is_option(second) && !is_the_call
        }
    }
}

/// Whether only a prompt, `sudo` or a folder stands before the program's name.
fn is_first_command(before: &str) -> bool {
    before.len() <= PEEKED_CHARS && pattern!(r"^(.*[>$#%] ?)?(sudo |time )*\S*$").is_match(before)
}

fn peek_words(text: &str) -> Vec<String> {
    let start: Vec<&str> =
        first_chars(text, PEEKED_CHARS).split_whitespace().take(PEEKED_WORDS).collect();
    shell_words::split(&start.join(" "), None).words
}

fn is_option(word: &str) -> bool {
    pattern!(r"^(--?[A-Za-z]|/[A-Za-z](\d\w*|[a-z]{0,2}\d*)$)").is_match(word)
}
