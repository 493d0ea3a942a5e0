//! The command line, as typed.

mod capture;
mod cloud;
#[cfg(test)]
mod examples;
mod hosts;
mod key_flags;
mod measuring;
mod reading;
mod shared;

use std::path::Path;

pub use capture::*;
use clap::error::{ContextKind, ErrorKind};
use clap::{Parser, Subcommand};
pub use cloud::*;
pub use hosts::*;
use iogauge_core::workload::Key;
use iogauge_core::{Place, Refusal};
pub use measuring::*;
pub use reading::*;
pub use shared::*;

/// Measures storage, and checks whether each number can be trusted.
#[derive(Debug, Parser)]
#[command(
    name = "iogauge",
    version,
    max_term_width = 100,
    after_help = "Start with: iogauge quick"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Sequential, random and commit tests in about a minute
    #[command(after_help = "Example: iogauge quick /mnt/data")]
    Quick(Quick),
    /// Runs a preset, a workload file, or the load that the flags describe
    #[command(
        after_help = "Example: iogauge run /mnt/data --block-size 8KiB --read 70 --rate 2000 --slo 'p99<5ms'"
    )]
    Run(Run),
    /// Runs every combination of some values, repeated and interleaved, and finds the sweet spot
    #[command(
        after_help = "Example: iogauge sweep /mnt/data --vary depth=1,4,16,64 --vary read=0,100"
    )]
    Sweep(Sweep),
    /// Finds the highest rate, or number of users, that meets the objectives
    #[command(
        after_help = "Example: iogauge capacity /mnt/data --block-size 8KiB --read 70 --slo 'p99<5ms'"
    )]
    Capacity(Capacity),
    /// Finds the caps, caches and cliffs of unknown storage
    #[command(after_help = "Example: iogauge xray /mnt/data --raid 10 --out xray.html")]
    Xray(Xray),
    /// Lists the cheapest cloud disks for a need
    #[command(after_help = "Example: iogauge cost --size 1TiB --iops 10000 --throughput 250MiB/s")]
    Cost(Cost),
    /// Derives a workload from real I/O: live, or from a log or trace
    #[command(
        after_help = "Example: sudo iogauge capture --device /var/lib/postgresql --duration 5m --out database.toml"
    )]
    Capture(Capture),
    /// Says whether after is better than before, worse, equivalent or undecided
    #[command(
        after_help = "Example: iogauge run . --repeat 8 --label old; ...; iogauge compare old new"
    )]
    Compare(Compare),
    /// Checks the data of a --verify run again, say after a reboot or a failover. Only reads
    #[command(
        after_help = "Example: iogauge run /mnt/data --read 50 --verify --keep; reboot; iogauge verify /mnt/data"
    )]
    Verify(Verify),
    /// Lists the built-in workloads, or prints one to edit
    #[command(after_help = "Example: iogauge presets oltp > my-database.toml")]
    Presets(Presets),
    /// Shows a saved result or another tool's, or writes it as a page, a spreadsheet or a table
    #[command(after_help = "Example: iogauge report latest --out report.html --out figures.xlsx")]
    Report(Report),
    /// Translates a workload between iogauge, fio, DiskSpd, Iometer and vdbench
    #[command(after_help = "Example: iogauge convert database.icf --to fio > database.fio")]
    Convert(Convert),
    /// Lists saved results, or shows the trend of one test
    #[command(after_help = "Example: iogauge history --test random-read-4KiB-depth32 --since 90d")]
    History(History),
    /// Removes the test files that a killed run left behind
    #[command(after_help = "Example: iogauge clean /mnt/data --kept")]
    Clean(Clean),
    /// Prints a completion script for a shell
    #[command(
        after_help = "Example: iogauge completions bash > ~/.local/share/bash-completion/completions/iogauge"
    )]
    Completions { shell: clap_complete::Shell },
    /// Serves a coordinator, which starts it
    #[command(hide = true)]
    Agent { addresses: Vec<String> },
    /// Writes the manual pages to a folder
    #[command(hide = true)]
    Manual { dir: std::path::PathBuf },
}

/// Help and ordinary usage errors end the process here.
pub fn parse() -> Result<Command, Refusal> {
    let words: Vec<_> = std::env::args_os().collect();
    words.iter().filter_map(|word| word.to_str()).try_for_each(refuse_typographic_dash)?;
    match Cli::try_parse_from(&words) {
        Ok(cli) => Ok(cli.command),
        Err(error) => {
            let is_run = words.get(1).is_some_and(|word| word == "run");
            let typed = error
                .get(ContextKind::InvalidArg)
                .filter(|_| is_run && error.kind() == ErrorKind::UnknownArgument);
            let typed = typed.map(ToString::to_string).unwrap_or_default();
            match typed.strip_prefix("--").and_then(Key::for_foreign_word) {
                Some(key) => Err(Refusal::new(
                    format!("there is no flag `{typed}`"),
                    match typed.as_str() {
                        "--direct" => {
                            "leave it out: I/O is direct unless you give `--buffered`".into()
                        }
                        _ => format!("did you mean `--{key}`?"),
                    },
                )),
                None => error.exit(),
            }
        }
    }
}

/// Word processors and web pages turn hyphens into dashes, and the flag into a path.
fn refuse_typographic_dash(word: &str) -> Result<(), Refusal> {
    let is_dash = |c: char| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}');
    let name = word.trim_start_matches(|c| c == '-' || is_dash(c));
    if !word[..word.len() - name.len()].contains(is_dash) || Path::new(word).exists() {
        return Ok(());
    }
    let hyphens = if name.chars().count() == 1 { "-" } else { "--" };
    let refusal = Refusal::new(
        "this starts with a typographic dash, not a hyphen",
        format!("type {hyphens}{name}"),
    );
    Err(refusal.at(Place::Flag(word.to_owned())))
}
