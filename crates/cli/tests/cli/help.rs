//! `-h`, `--help`, the man pages and the completions.

use std::collections::BTreeSet;

use crate::support::*;

/// The size of the smallest usual terminal.
const SCREEN_COLUMNS: usize = 80;
const SCREEN_ROWS: usize = 24;

/// The man pages are made from the parser, so they name every command that users are meant to see.
fn write_man_pages(sandbox: &Sandbox) -> BTreeSet<String> {
    sandbox.run("manual t").exits(0);
    let command_name = |page: &std::path::PathBuf| {
        Some(page.file_stem()?.to_str()?.strip_prefix("iogauge-")?.to_owned())
    };
    sandbox.list("t").iter().filter_map(command_name).collect()
}

/// The words that start the indented lines.
fn listed_words(help: &str) -> impl Iterator<Item = &str> {
    help.lines().filter_map(|line| line.strip_prefix("  ")?.split_whitespace().next())
}

#[track_caller]
fn assert_fits_one_screen(help: &str) {
    assert!(help.lines().count() < SCREEN_ROWS, "{help}");
    assert!(help.lines().all(|line| line.chars().count() <= SCREEN_COLUMNS), "{help}");
}

#[test]
fn the_full_help_lists_every_command_under_a_question() {
    let sandbox = Sandbox::new();
    let commands = write_man_pages(&sandbox);
    for line in ["--help", "help"] {
        let help = sandbox.run(line).exits(0).prints(&["How fast is this storage? quick"]).stdout;
        assert_eq!(BTreeSet::from_iter(listed_words(&help).map(str::to_owned)), commands);
    }
}

#[test]
fn the_short_help_fits_one_screen_and_lists_only_real_flags() {
    let sandbox = Sandbox::new();
    let program_help = sandbox.run("-h").exits(0).prints(&["iogauge --help"]).stdout;
    assert_fits_one_screen(&program_help);
    let without_arguments = std::process::Command::new(&sandbox.binary).output().unwrap();
    assert_eq!(Finished::from(without_arguments).exits(2).stderr, program_help);

    for command in write_man_pages(&sandbox) {
        let full_line = format!("{command} --help");
        let short = sandbox.run(&format!("{command} -h")).exits(0).prints(&[&full_line]).stdout;
        assert_fits_one_screen(&short);
        let full = sandbox.run(&full_line).exits(0).stdout;
        for flag in listed_words(&short).filter(|word| word.starts_with('-')) {
            let is_flag = |word: &str| word.split([',', '[']).next() == Some(flag);
            assert!(full.split_whitespace().any(is_flag), "{command} has no {flag}");
        }
    }
}

#[test]
fn a_rare_flag_is_everywhere_but_in_the_short_help() {
    let sandbox = Sandbox::new();
    write_man_pages(&sandbox);
    assert!(!sandbox.run("run -h").exits(0).stdout.contains("--stride"));
    for line in ["run --help", "help run", "completions bash", "completions powershell"] {
        sandbox.run(line).exits(0).prints(&["--stride"]);
    }
    assert_contains(&sandbox.read("t/iogauge-run.1"), &[r"\-\-stride"]);
}
