//! The command line as it is typed, and its conversion to the requests of `iogauge-session`.
//!
//! The doc comments of the commands and their fields are the text of `COMMAND --help` and of the
//! man pages. The rest of the help is in `help/`.

mod bucket;
mod capture;
mod cloud;
mod compare;
mod diagnose;
#[cfg(test)]
mod examples;
mod help;
mod hosts;
mod key_flags;
mod kubernetes;
mod measuring;
mod output;
mod reading;
mod times;
mod typing_mistakes;
mod values;
mod watch;

use std::path::PathBuf;

pub use capture::CaptureArgs;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
pub use cloud::CostArgs;
pub use compare::CompareArgs;
use diagnose::DiagnoseArgs;
use iogauge_core::Refusal;
pub use measuring::{CapacityArgs, QuickArgs, RunArgs, SweepArgs, XrayArgs};
pub use output::OutputArgs;
pub use reading::{CleanArgs, ConvertArgs, HistoryArgs, PresetsArgs, ReportArgs, VerifyArgs};
pub use watch::WatchArgs;

/// Tests whether storage will carry your application, and whether each figure can be trusted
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
    /// Runs sequential, random and commit tests in about a minute
    #[command(after_help = "Example: iogauge quick /mnt/data")]
    Quick(QuickArgs),
    /// Runs a preset, a workload file, or the load that the flags describe
    #[command(
        after_help = "Example: iogauge run /mnt/data --block-size 8KiB --read 70 --rate 2000 --slo \"p99<5ms\""
    )]
    Run(RunArgs),
    /// Runs every combination of some settings several times, in mixed order, and finds the
    /// smallest one that is about as good as the best
    #[command(
        after_help = "Example: iogauge sweep /mnt/data --vary depth=1,4,16,64 --vary read=0,100"
    )]
    Sweep(SweepArgs),
    /// Finds the highest rate, or the most users, at which the objectives are still met
    #[command(
        after_help = "Example: iogauge capacity /mnt/data --block-size 8KiB --read 70 --slo \"p99<5ms\""
    )]
    Capacity(CapacityArgs),
    /// Finds the rate limits, caches and sudden slowdowns of unknown storage
    #[command(after_help = "Example: iogauge xray /mnt/data --raid 10 --out xray.html")]
    Xray(XrayArgs),
    /// Probes storage with a light load until it is stopped, and reports each stall and each missed
    /// objective
    #[command(after_help = "Example: iogauge watch /mnt/data --slo \"p99<20ms\" --metrics 9633")]
    Watch(WatchArgs),
    /// Lists the cheapest cloud disks that provide a given size, IOPS and throughput
    #[command(after_help = "Example: iogauge cost --size 1TiB --iops 10000 --throughput 250MiB/s")]
    Cost(CostArgs),
    /// Makes a workload from real I/O, which it watches live or reads from a log or trace
    #[command(
        after_help = "Example: sudo iogauge capture --device /var/lib/postgresql --duration 5m --out database.toml"
    )]
    Capture(CaptureArgs),
    /// Says whether storage is what makes an application slow, and why. It adds no load
    #[command(after_help = "Example: sudo iogauge diagnose /var/lib/postgresql --pid 1234")]
    Diagnose(DiagnoseArgs),
    /// Compares results or logs from before and after a change, and gives a verdict
    #[command(
        after_help = "Example: iogauge run . --repeat 8 --label old; ...; iogauge compare old new"
    )]
    Compare(CompareArgs),
    /// Checks the data of a --verify run again, after a power cut or a failover, or in a snapshot or
    /// replica. It writes nothing to the target
    #[command(
        after_help = "Example: iogauge run /mnt/data --read 50 --flush 1 --verify --keep; reboot; iogauge verify /mnt/data"
    )]
    Verify(VerifyArgs),
    /// Lists the built-in workloads, or prints one so that you can edit it
    #[command(after_help = "Example: iogauge presets oltp > my-database.toml")]
    Presets(PresetsArgs),
    /// Shows a result of iogauge or of another tool, or writes it as a web page, a spreadsheet or
    /// a table
    #[command(after_help = "Example: iogauge report latest --out report.html --out figures.xlsx")]
    Report(ReportArgs),
    /// Translates a workload between iogauge, fio, DiskSpd, Iometer and vdbench
    #[command(after_help = "Example: iogauge convert database.icf --to fio > database.fio")]
    Convert(ConvertArgs),
    /// Lists saved results, or shows the trend of one test
    #[command(after_help = "Example: iogauge history --test random-read-4KiB-depth32 --since 90d")]
    History(HistoryArgs),
    /// Removes the test files that a killed run left behind
    #[command(after_help = "Example: iogauge clean /mnt/data --kept")]
    Clean(CleanArgs),
    /// Runs and times one named step of a script that `run` or `capacity` executes
    #[command(after_help = "Example: iogauge step open-report -- psql -f report.sql")]
    Step {
        /// The name that the result and the objectives use, as in --slo "NAME.p90<2s"
        name: String,
        /// The command of the step
        #[arg(last = true, required = true, value_name = "COMMAND")]
        words: Vec<String>,
    },
    /// Prints a completion script for a shell
    #[command(
        after_help = "Example: iogauge completions bash > ~/.local/share/bash-completion/completions/iogauge"
    )]
    Completions { shell: clap_complete::Shell },
    /// Runs this host's part of a test on many hosts. The coordinating iogauge starts it
    #[command(hide = true)]
    Agent { addresses: Vec<String> },
    /// The main process of a Kubernetes pod, which ends when the agent in that pod does
    #[command(hide = true)]
    WaitForAgent,
    /// Writes the manual pages to a folder
    #[command(hide = true)]
    Manual { dir: PathBuf },
}

/// Reads the command line. `--help`, `--version` and ordinary usage errors end the process here.
pub fn parse() -> Result<Command, Refusal> {
    let arguments: Vec<_> = std::env::args_os().collect();
    for argument in arguments.iter().filter_map(|argument| argument.to_str()) {
        typing_mistakes::refuse_typographic_dash(argument)?;
    }
    if cfg!(windows) {
        typing_mistakes::refuse_escaped_closing_quote(&arguments)?;
    }
    let parser = help::add_to(Cli::command(), &arguments);
    let parsed = parser.try_get_matches_from(&arguments);
    let error = match parsed.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => return Ok(cli.command),
        Err(error) => error,
    };
    if arguments.get(1).is_some_and(|command| command == "run") {
        typing_mistakes::refuse_flag_of_another_tool(&error)?;
    }
    error.exit()
}
