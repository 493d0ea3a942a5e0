//! The benchmark. Single runs vary widely, so it only compares runs that were made in turns.

#[cfg(target_os = "linux")]
mod collectors;
mod database;
mod diagnosis;
mod engine;
#[cfg(target_os = "linux")]
mod grid;
mod hosts;
pub mod live_tracing;
pub mod memory;
mod null;
mod objects;
#[cfg(target_os = "linux")]
mod prediction;
pub mod ratio;
mod reports;
mod trace_parsing;
#[cfg(target_os = "linux")]
pub mod watch;
mod write_record;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The iogauge to measure. Default: a release build of this checkout
    #[arg(long)]
    iogauge: Option<PathBuf>,
    /// In the part `record`, another iogauge to compare with, by its absolute path
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// The fio to compare with
    #[arg(long, default_value = "fio")]
    fio: PathBuf,
    /// In the part `objects`, the warp to compare with. Default: a parallel curl
    #[arg(long)]
    warp: Option<PathBuf>,
    /// A directory on the disk to use; it needs 1.2 GiB free. Default: the build folder
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Pairs of runs for each case. Default: 7; in the part `objects`, 5; in the grid, until the 95% intervals are within 5%
    #[arg(long)]
    pairs: Option<usize>,
    /// Measured seconds in each run outside the grid
    #[arg(long, default_value_t = 2)]
    seconds: u32,
    /// Only this part: grid, null, scaling, cpu, pacing, record, memory, reports, view, parsing, tracing, diagnose, prediction, watch, collectors, database, mariadb, hosts and objects
    #[arg(long, default_value = "")]
    only: String,
    /// Only the cells of the grid whose name contains this, such as "Commits, direct". Repeatable
    #[arg(long)]
    cells: Vec<String>,
    /// In the grid, the maximum number of rounds for one cell
    #[arg(long, default_value_t = 200)]
    max_rounds: usize,
    /// In the grid, lets fio write the same buffer again instead of making new data as iogauge does
    #[arg(long)]
    fio_reuses_data: bool,
    /// Only the loads of the prediction table whose name contains this, such as "SQLite". Repeatable
    #[arg(long)]
    loads: Vec<String>,
    /// Keeps the rows of the prediction table that an earlier run has measured
    #[arg(long)]
    resume: bool,
}

/// Measures one part of the benchmark, and prints its figures.
type Report = fn(&Tools<'_>) -> Result<()>;

/// Turns off fio's random map and all of its statistics except the latency histogram.
const LEAN_FIO_FLAGS: &str =
    "--norandommap --randrepeat=0 --disable_slat=1 --disable_lat=1 --disable_bw_measurement=1";

const PARTS: &[(&str, Report)] = &[
    #[cfg(target_os = "linux")]
    ("grid", grid::report),
    ("null", null::report),
    ("scaling", engine::scaling),
    ("cpu", engine::cpu),
    ("pacing", engine::pacing),
    ("record", write_record::report),
    ("memory", memory::report),
    ("reports", reports::report_times),
    ("view", reports::live_view),
    ("parsing", trace_parsing::report),
    ("tracing", live_tracing::report),
    ("diagnose", diagnosis::report),
    #[cfg(target_os = "linux")]
    ("prediction", prediction::report),
    #[cfg(target_os = "linux")]
    ("collectors", collectors::report),
    ("database", database::report),
    ("mariadb", database::report_mariadb),
    ("hosts", hosts::report),
    ("objects", objects::report),
    #[cfg(target_os = "linux")]
    ("watch", watch::report),
];

/// iogauge and fio, and the folder that they run in.
struct Tools<'a> {
    options: &'a Options,
    iogauge: PathBuf,
    dir: tempfile::TempDir,
}

/// The program that the user named, or else a release build of this checkout.
pub fn iogauge_to_measure(named: Option<&Path>) -> Result<PathBuf> {
    if let Some(path) = named {
        return Ok(path.canonicalize()?);
    }
    let built = Command::new(env!("CARGO"))
        .args(["build", "--release", "--package", "iogauge"])
        .current_dir(crate::repository_root())
        .status()?;
    ensure!(built.success(), "iogauge does not build");
    Ok(crate::build_dir().join("release/iogauge").canonicalize()?)
}

pub fn run(options: &Options) -> Result<()> {
    let build = crate::build_dir();
    let iogauge = iogauge_to_measure(options.iogauge.as_deref())?;
    let tools = Tools {
        options,
        iogauge,
        dir: tempfile::tempdir_in(options.dir.as_ref().unwrap_or(&build))?,
    };
    for (_, report) in PARTS.iter().filter(|(name, _)| name.contains(&options.only)) {
        report(&tools)?;
    }
    Ok(())
}

impl Tools<'_> {
    /// Writes a file in full, so that every read of it reaches real data.
    fn write_random_file(&self, name: &str, bytes: u64) -> Result<()> {
        let mut file = File::create(self.dir.path().join(name))?;
        std::io::copy(&mut File::open("/dev/urandom")?.take(bytes), &mut file)?;
        Ok(file.sync_all()?)
    }

    fn iogauge_run(&self, flags: &str) -> Command {
        let mut command = Command::new(&self.iogauge);
        command
            .current_dir(self.dir.path())
            .args(["run", "--json", "--results", "results"])
            .args(flags.split_whitespace());
        command
    }

    fn fio_version(&self) -> Result<String> {
        let output = Command::new(&self.options.fio)
            .arg("--version")
            .output()
            .context("cannot start fio: install it, or name one with --fio")?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// Runs fio, and returns the figures of all its jobs together.
    fn run_fio(&self, flags: &str, warmup: Duration, duration: Duration) -> Result<Value> {
        let timing = format!(
            "--time_based --ramp_time={}ms --runtime={}ms",
            warmup.as_millis(),
            duration.as_millis()
        );
        let mut command = Command::new(&self.options.fio);
        // Lets glibc put fio's large buffers on transparent huge pages, as iogauge does with its own.
        command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        command.current_dir(self.dir.path()).args([
            "--name=bench",
            "--output-format=json",
            "--group_reporting",
        ]);
        for flag_list in [&timing, LEAN_FIO_FLAGS, flags] {
            command.args(flag_list.split_whitespace());
        }
        Ok(run_for_json(&mut command)?["jobs"][0].take())
    }
}

fn number_at(document: &Value, pointer: &str) -> Result<f64> {
    document.pointer(pointer).and_then(Value::as_f64).with_context(|| format!("no {pointer}"))
}

fn run_for_json(command: &mut Command) -> Result<Value> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    // fio may print notes ahead of its JSON.
    let start = output.stdout.iter().position(|byte| *byte == b'{').unwrap_or(0);
    Ok(serde_json::from_slice(&output.stdout[start..])?)
}
