//! Command lines as people paste them: with prompts, continued lines, redirects and long dashes.

use crate::line::Line;

fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    for c in line.chars().chain([' ']) {
        match (c, quote) {
            ('"' | '“' | '”', Some('"')) | ('\'' | '‘' | '’', Some('\'')) => quote = None,
            ('"' | '“' | '”', None) => quote = Some('"'),
            ('\'' | '‘', None) if word.is_empty() || word.ends_with('=') => quote = Some('\''),
            (_, None) if c.is_whitespace() => {
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)))
            }
            ('\u{2010}'..='\u{2015}' | '\u{2212}', None) if word.chars().all(|c| c == '-') => {
                word.push('-')
            }
            _ => word.push(c),
        }
    }
    words.extend((!word.trim().is_empty()).then(|| word.trim().to_owned()));
    words
}

/// The words after the program's name, up to whatever is meant for the shell.
fn arguments(line: &str, program: &str) -> Option<Vec<String>> {
    let words = words(line);
    let is_program = |word: &String| {
        let name =
            word.rsplit(['/', '\\', '>', '$', '#']).next().unwrap_or_default().to_lowercase();
        name.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit()) == program
    };
    let is_shells = |word: &String| {
        word.trim_start_matches(['1', '2', '*']).starts_with(['>', '|', '&', ';']) || word == "#"
    };
    let own = words
        .into_iter()
        .skip_while(|word| !is_program(word))
        .skip(1)
        .take_while(|word| !is_shells(word));
    let own = Vec::from_iter(own.map(|word| word.trim_end_matches(';').to_owned()));
    let is_option = |word: &String| crate::pattern!(r"^(--?[A-Za-z]|/[A-Za-z]\d)").is_match(word);
    own.iter().take(2).any(is_option).then_some(own)
}

/// Each call of `program`.
pub fn calls(file: &str, text: &str, program: &str) -> Vec<(Line, Vec<String>)> {
    let (mut calls, mut lines) =
        (Vec::<(Line, Vec<String>)>::new(), Line::all(file, text).into_iter());
    while let Some(line) = lines.next() {
        let mut whole = line.text.to_string();
        while whole.ends_with(['\\', '^', '`']) {
            whole.pop();
            whole += &format!(" {}", lines.next().map(|next| next.text).unwrap_or_default());
        }
        let is_comment = crate::pattern!(r"(?i)^(rem\s|::)").is_match(&whole);
        // DiskSpd's output repeats the command that was typed above it.
        let is_echo = |own: &Vec<String>| {
            whole.starts_with("Command Line:") && calls.last().is_some_and(|last| last.1 == *own)
        };
        let call = arguments(&whole, program).filter(|own| !is_comment && !is_echo(own));
        calls.extend(call.map(|own| (line, own)));
    }
    // A `#` is root's prompt, unless the file is a script with live commands too.
    if calls.iter().any(|(line, _)| !line.text.starts_with('#')) {
        calls.retain(|(line, _)| !line.text.starts_with('#'));
    }
    calls
}

pub fn has(text: &str, program: &str) -> bool {
    !calls("", text, program).is_empty()
}
