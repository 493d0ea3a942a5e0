//! The examples in the manual and in each `--help` are commands that exist.

use clap::{CommandFactory, Parser};

use super::Cli;

/// Returns how many commands the script has.
fn parse_all(script: &str) -> usize {
    let script = script.replace("\\\n", " ");
    let commands = Vec::from_iter(
        script
            .split(['\n', ';', '|'])
            .map(|line| line.trim().trim_start_matches("sudo "))
            .filter(|line| line.starts_with("iogauge ")),
    );
    for command in &commands {
        let words = shlex::split(command).unwrap().into_iter().take_while(|word| word != ">");
        Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{command}\n{error}"));
    }
    commands.len()
}

#[test]
fn every_help_has_an_example_that_parses() {
    for command in Cli::command().get_subcommands().filter(|own| !own.is_hide_set()) {
        let text = command.get_after_help().unwrap().to_string();
        assert!(parse_all(text.strip_prefix("Example: ").unwrap()) > 0, "{text}");
    }
}

#[test]
fn the_manuals_examples_parse() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in
        pages.chain([root.join("README.md")]).filter(|path| path.extension() == Some("md".as_ref()))
    {
        for block in std::fs::read_to_string(page).unwrap().split("```sh").skip(1) {
            count += parse_all(block.split("```").next().unwrap());
        }
    }
    assert!(count > 30, "{count}");
}
