//! Checks that the examples in the manual and in each `--help` are valid commands.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};

use super::{Cli, help};

/// Parses each `iogauge` command in a shell script, and returns how many there are.
fn parse_commands(script: &str) -> usize {
    let script = script.replace("\\\n", " ");
    let commands: Vec<&str> = script
        .split(['\n', ';', '|'])
        .map(|line| line.trim().trim_start_matches("sudo "))
        .filter(|line| line.starts_with("iogauge "))
        .collect();
    for command in &commands {
        let words = shlex::split(command).unwrap().into_iter().take_while(|word| word != ">");
        Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{command}\n{error}"));
    }
    commands.len()
}

fn manual_pages() -> Vec<PathBuf> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut pages = vec![repository.join("README.md")];
    for folder in ["docs", "docs/guides"] {
        for entry in repository.join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "md") {
                pages.push(path);
            }
        }
    }
    pages
}

#[test]
fn the_help_of_every_command_has_an_example_that_parses() {
    for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let example = command.get_after_help().unwrap().to_string();
        assert!(parse_commands(example.strip_prefix("Example: ").unwrap()) > 0, "{example}");
        let short_help = help::short_help(command.get_name()).unwrap();
        assert!(parse_commands(short_help.split_once("Example").unwrap().1) > 0, "{short_help}");
    }
}

#[test]
fn the_examples_in_the_manual_parse() {
    let mut command_count = 0;
    for page in manual_pages() {
        for block in std::fs::read_to_string(page).unwrap().split("```sh").skip(1) {
            command_count += parse_commands(block.split("```").next().unwrap());
        }
    }
    assert!(command_count > 30, "{command_count}");
}
