//! The help that is written out as text: the commands grouped by question, and every `-h`.
//!
//! Only the parser gets these texts. The man pages and the completions list every flag.

use std::ffi::OsString;

use clap::Command;

const COMMANDS_BY_QUESTION: &str = include_str!("commands.txt");
/// A section for the program and for each command, under a line such as `# quick`.
const SHORT_HELP: &str = include_str!("short.txt");

/// Gives the parser the short or the full help, whichever these arguments could ask for.
///
/// clap's own way to shorten `-h` would spread `--help` over three lines for each flag.
pub fn add_to(program: Command, arguments: &[OsString]) -> Command {
    let mut flags = arguments.iter().take_while(|argument| *argument != "--");
    if arguments.len() <= 1 || flags.any(|flag| flag == "-h") {
        return with_short_help(program).mut_subcommands(with_short_help);
    }
    program.override_help(COMMANDS_BY_QUESTION)
}

fn with_short_help(command: Command) -> Command {
    match short_help(command.get_name()) {
        Some(text) => command.override_help(text),
        None => command,
    }
}

/// `None` for a hidden command.
pub fn short_help(command_name: &str) -> Option<&'static str> {
    let (_, text) = SHORT_HELP.split_once(&format!("# {command_name}\n"))?;
    text.split("\n# ").next()
}
