//! Maintainers' tasks: `cargo xtask --help`.
#![forbid(unsafe_code)]

mod bench;
mod capacity_coverage;
#[cfg(target_os = "linux")]
mod diagnosis;
mod dist;
mod fio_judge;
#[cfg(target_os = "linux")]
mod guides;
mod lost_writes;
mod quick_coverage;
mod record;
mod reference;
mod verdicts;

use std::path::{Path, PathBuf};

use clap::Parser;

#[derive(Debug, Parser)]
enum Task {
    /// Measures iogauge against fio, interleaved, and prints the tables of docs/performance.md
    Bench(bench::Options),
    /// Repeats capacity searches on simulated queues, and prints how often their interval holds
    /// the true capacity
    CapacityCoverage {
        #[arg(default_value_t = 200)]
        searches: u64,
    },
    /// Tries `diagnose` in situations whose cause is known, and prints its answers.
    /// It needs root, fio, PostgreSQL and the guest kernel of .ci/run
    #[cfg(target_os = "linux")]
    Diagnosis(diagnosis::Options),
    /// Builds the packages into target/dist
    Dist(dist::Options),
    /// Has fio and iogauge parse and run seeded jobs, and prints how often they agree. Needs root
    FioJudge(fio_judge::Options),
    /// Runs the guides' commands on loop devices, and rewrites the output that the guides show and
    /// the README's picture. It needs root, cgroup version 1, and the programs that .ci/run installs
    #[cfg(target_os = "linux")]
    Guides(guides::Options),
    /// Kills verified runs on loop devices, rolls some of them back, and prints the table of
    /// docs/verify.md. It needs root
    LostWrites(lost_writes::Options),
    /// Runs `quick`'s sharing of time on noisy simulated disks, and prints the table of docs/quick.md
    QuickCoverage {
        #[arg(default_value_t = 500)]
        seeds: u64,
    },
    /// Writes the JSON of many seeded, simulated runs into a folder. Compare two such folders to
    /// see what a change does to results
    Record { folder: PathBuf },
    /// Regenerates docs/keys.md, docs/checks.md and docs/schema from the code
    Reference,
    /// Measures how often `compare` is right and wrong, and prints the tables of docs/experiments.md
    #[command(subcommand)]
    Verdicts(verdicts::Study),
    /// Simulates a long run, and prints this process's peak memory in bytes
    #[command(hide = true)]
    Simulate { hours: u32 },
    /// Simulates a long watch, and prints this process's peak memory and the size of its files
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    SimulateWatch { days: u64, results: PathBuf },
    /// Acts as the program that the benchmark traces
    #[command(hide = true)]
    Application {
        path: PathBuf,
        #[arg(long)]
        direct: bool,
    },
}

fn repository_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn build_dir() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR")
        .map_or_else(|| repository_root().join("target"), PathBuf::from)
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(options) => bench::run(&options),
        Task::Application { path, direct } => bench::live_tracing::run_application(&path, direct),
        Task::CapacityCoverage { searches } => capacity_coverage::print_table(searches),
        #[cfg(target_os = "linux")]
        Task::Diagnosis(options) => diagnosis::print_table(&options),
        Task::Dist(options) => dist::build_packages(&options),
        Task::FioJudge(options) => fio_judge::run(&options),
        #[cfg(target_os = "linux")]
        Task::Guides(options) => guides::refresh(&options),
        Task::LostWrites(options) => lost_writes::print_table(&options),
        Task::QuickCoverage { seeds } => quick_coverage::print_table(seeds),
        Task::Record { folder } => record::write_all(&folder),
        Task::Reference => reference::write(),
        Task::Verdicts(study) => verdicts::run(&study),
        #[cfg(target_os = "linux")]
        Task::SimulateWatch { days, results } => bench::watch::simulate(days, &results),
        Task::Simulate { hours } => bench::memory::simulate(hours),
    }
}
