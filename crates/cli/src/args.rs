//! The command line, as typed.

use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Parser, Subcommand};
use iogauge_core::units::parse_pct;
use iogauge_core::workload::{Axis, Key, LAYOUT_KEYS};
use iogauge_core::{Place, Refusal};
use iogauge_study::Metric;

use crate::key_flags::{AllKeys, KeyFlags, QuickKeys};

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
    /// Shows a saved result, or what a killed run had measured
    #[command(after_help = "Example: iogauge report latest --verbose")]
    Report(Report),
    /// Removes the test files that a killed run left behind
    #[command(after_help = "Example: iogauge clean /mnt/data --kept")]
    Clean(Clean),
    /// Prints a completion script for a shell
    #[command(
        after_help = "Example: iogauge completions bash > ~/.local/share/bash-completion/completions/iogauge"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct Quick {
    /// A directory, file or block device. A file or device is only read, unless --overwrite names it
    #[arg(id = "path", value_name = "TARGET", default_value = ".")]
    pub target: PathBuf,
    /// Total time, with preparation; the working set shrinks to fit. Default: 60s
    #[arg(long, value_name = "TIME")]
    pub budget: Option<String>,
    #[command(flatten)]
    pub keys: KeyFlags<QuickKeys>,
    #[command(flatten)]
    pub measuring: Measuring,
}

#[derive(Debug, Args)]
pub struct Run {
    /// Directories, files or block devices, loaded together
    #[arg(value_name = "TARGET")]
    pub targets: Vec<PathBuf>,
    /// A preset or a TOML workload file. Flags override its keys
    #[arg(short, long, value_name = "WORKLOAD")]
    pub workload: Option<PathBuf>,
    /// Sets a key for one stream
    #[arg(long, value_name = "STREAM.KEY=VALUE")]
    pub set: Vec<String>,
    /// Gives a role in the workload its own target
    #[arg(long, value_name = "ROLE=PATH", value_parser = pair)]
    pub bind: Vec<(String, String)>,
    #[command(flatten)]
    pub keys: KeyFlags<AllKeys>,
    #[command(flatten)]
    pub measuring: Measuring,
}

#[derive(Debug, Args)]
pub struct Sweep {
    /// An axis: a workload key, STREAM.KEY, `target`, or a layout key. The first values are the baseline
    #[arg(long, value_name = "KEY=A,B,...")]
    pub vary: Vec<String>,
    /// Goes on with the unfinished sweep of the same command
    #[arg(long, value_name = "RESULT", num_args = 0..=1, default_missing_value = "latest")]
    pub resume: Option<String>,
    /// Lets the experiment file's set-up and tear-down commands run
    #[arg(long)]
    pub allow_commands: bool,
    #[command(flatten)]
    pub table: Tabling,
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    pub layout: Layout,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Layout, built on the targets as spare disks")]
pub struct Layout {
    /// How many of them to use. Default: all
    #[arg(long, value_name = "N")]
    disks: Option<String>,
    /// md, lvm or btrfs. Default: the first of those that this machine has
    #[arg(long, value_name = "KIND")]
    stripe: Option<String>,
    /// The stripe's chunk size. Default: 64KiB
    #[arg(long, value_name = "SIZE")]
    chunk: Option<String>,
    /// ext4, xfs or none. Default: ext4
    #[arg(long, value_name = "KIND")]
    fs: Option<String>,
    /// The file system's unit of allocation. Default: 4KiB
    #[arg(long, value_name = "SIZE")]
    cluster_size: Option<String>,
}

impl Layout {
    /// The flags that were given, as axes of one value.
    pub fn axes(&self) -> Vec<Axis> {
        let axis = |(name, value): (&str, &Option<String>)| {
            let value = value.clone()?;
            Some(Axis {
                name: name.to_owned(),
                place: Place::Flag(format!("--{name} {value}")),
                values: vec![value],
                is_custom: false,
            })
        };
        LAYOUT_KEYS
            .into_iter()
            .zip([&self.disks, &self.stripe, &self.chunk, &self.fs, &self.cluster_size])
            .filter_map(axis)
            .collect()
    }
}

#[derive(Debug, Args)]
pub struct Tabling {
    /// What the rows are compared on. Default: iops; throughput if sizes vary; mean if paced
    #[arg(long, value_parser = metric)]
    pub metric: Option<Metric>,
    #[command(flatten)]
    pub margin: Margin,
}

#[derive(Debug, Args)]
pub struct Margin {
    /// A change within this many percent is too small to matter
    #[arg(long = "margin", value_name = "PERCENT", default_value = "5", value_parser = |text: &str| parse_pct(text).map_err(|r| r.cause))]
    pub pct: f64,
}

#[derive(Debug, Args)]
pub struct Capacity {
    /// Total time, with preparation. --duration sets the length of each probe instead of it
    #[arg(long, value_name = "TIME", default_value = "5m")]
    pub budget: String,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Debug, Args)]
pub struct Compare {
    /// A path, an id, `latest`, or a label, which stands for all results that have it
    pub before: String,
    /// The same
    pub after: String,
    #[command(flatten)]
    pub margin: Margin,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Debug, Args)]
pub struct Verify {
    /// The directory, file or device that the run wrote to
    pub target: PathBuf,
    #[command(flatten)]
    pub naming: Naming,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Debug, Args)]
pub struct Presets {
    /// The preset to print
    pub name: Option<String>,
    /// Prints one JSON document instead of text
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Report {
    /// A path, an id, a label, or `latest`
    #[arg(id = "result", value_name = "RESULT", default_value = "latest")]
    pub names: Vec<String>,
    /// Groups the runs by these labels, from --tag or a sweep. A label as RESULT is then all that have it
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    pub by: Vec<String>,
    #[command(flatten)]
    pub table: Tabling,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Debug, Args)]
pub struct Clean {
    /// Directories that were targets
    #[arg(value_name = "DIR", default_value = ".")]
    pub dirs: Vec<PathBuf>,
    /// Also removes the files that --keep kept
    #[arg(long)]
    pub kept: bool,
    /// Lists what would be removed
    #[arg(long)]
    pub dry_run: bool,
    /// Prints one JSON document instead of text
    #[arg(long)]
    pub json: bool,
    /// The results folder, from which the state of removed verified data goes too
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
}

/// What every command that puts load on storage takes.
#[derive(Debug, Args)]
#[command(next_help_heading = "Safety")]
pub struct Measuring {
    /// Shows the plan and touches nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Allows writing to this existing file or device, which destroys its data
    #[arg(long, value_name = "PATH")]
    pub overwrite: Vec<PathBuf>,
    /// Also allows destroying the file system or volume with this UUID or serial
    #[arg(long, value_name = "ID")]
    pub erase: Vec<String>,
    /// Keeps the test files, and reuses those that an earlier --keep left
    #[arg(long)]
    pub keep: bool,
    #[command(flatten)]
    pub naming: Naming,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct Naming {
    /// A name to find the result by
    #[arg(long, value_name = "TEXT")]
    pub label: Option<String>,
    /// Adds a label to each run
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub tag: Vec<(String, String)>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Prints one JSON document instead of text
    #[arg(long)]
    pub json: bool,
    /// Also writes the result to a .json or .txt file
    #[arg(long, value_name = "FILE")]
    pub out: Vec<PathBuf>,
    /// Gives the evidence of the checks that passed, too
    #[arg(short, long)]
    pub verbose: bool,
    /// Exits 3 if a check fails, or a comparison is undecided
    #[arg(long)]
    pub strict: bool,
    /// The folder of saved results. Default: IOGAUGE_RESULTS, or the platform's data directory
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
}

fn metric(name: &str) -> Result<Metric, String> {
    Metric::ALL
        .into_iter()
        .find(|metric| metric.name() == name)
        .ok_or_else(|| format!("use one of {}", Metric::ALL.map(Metric::name).join(", ")))
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("it needs a name, then =, then a value")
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
                    format!("did you mean `--{key}`?"),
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
