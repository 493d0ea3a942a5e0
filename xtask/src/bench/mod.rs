//! iogauge against fio. Single runs vary widely, so only interleaved pairs are compared.

pub mod capture;
mod cases;
mod database;
mod engine;
mod hosts;
pub mod memory;
mod reports;

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cases::{CASES, Case, Target};
use iogauge_core::stats::mean_interval;
use iogauge_core::units::{show_number, show_throughput};
use serde_json::Value;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The iogauge to measure. Default: a release build of this checkout
    #[arg(long)]
    iogauge: Option<PathBuf>,
    /// The fio to compare with
    #[arg(long, default_value = "fio")]
    fio: PathBuf,
    /// A directory on the disk to use; it needs 1.2 GiB free. Default: the build folder
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Pairs of runs for each case. Default: 7, and 20 on the real disk
    #[arg(long)]
    pairs: Option<usize>,
    /// Measured seconds in each run
    #[arg(long, default_value_t = 2)]
    seconds: u32,
    /// Only the cases whose name contains this; also scaling, cpu, pacing, memory, reports, view, parsing, tracing, database and hosts
    #[arg(long, default_value = "")]
    only: String,
}

type Measure = fn(&Rig<'_>) -> Result<()>;

const OTHERS: &[(&str, Measure)] = &[
    ("scaling", engine::scaling),
    ("cpu", engine::cpu),
    ("pacing", engine::pacing),
    ("memory", memory::report),
    ("reports", reports::times),
    ("view", reports::live_view),
    ("parsing", capture::parsing),
    ("tracing", capture::overhead),
    ("database", database::report),
    ("hosts", hosts::report),
];

/// Both tools, and a folder for their files.
struct Rig<'a> {
    options: &'a Options,
    iogauge: PathBuf,
    dir: tempfile::TempDir,
}

pub fn run(options: &Options) -> Result<()> {
    let build = crate::build_dir();
    if options.iogauge.is_none() {
        let built = Command::new(env!("CARGO"))
            .args(["build", "--release", "--package", "iogauge"])
            .current_dir(crate::root())
            .status()?;
        ensure!(built.success(), "iogauge does not build");
    }
    let iogauge =
        options.iogauge.clone().unwrap_or(build.join("release/iogauge")).canonicalize()?;
    let rig = Rig {
        options,
        iogauge,
        dir: tempfile::tempdir_in(options.dir.as_ref().unwrap_or(&build))?,
    };
    let version = Command::new(&options.fio)
        .arg("--version")
        .output()
        .context("cannot start fio: install it, or name one with --fio")?;
    println!(
        "| Case | iogauge | {} | Ratio | 95% interval | Pairs | Goal | fio's best flags |",
        String::from_utf8_lossy(&version.stdout).trim()
    );
    println!("|---|---|---|---|---|---|---|---|");
    for case in CASES.iter().filter(|case| case.name.contains(&options.only)) {
        println!("{}", rig.compare(case)?);
    }
    for (_, measure) in OTHERS.iter().filter(|(name, _)| name.contains(&options.only)) {
        measure(&rig)?;
    }
    Ok(())
}

impl Rig<'_> {
    fn compare(&self, case: &Case) -> Result<String> {
        self.prepare(case.target)?;
        let flags = self.best_flags(case)?;
        let pairs =
            self.options.pairs.unwrap_or(if case.target == Target::Disk { 20 } else { 7 }).max(2);
        let Paired { ours, theirs, ratio, low, high } =
            paired(pairs, || self.ours(case), || self.theirs(case, flags))?;
        // Where the device is the limit, the goal is not to be shown slower.
        let met = if case.target == Target::Disk { high } else { ratio } >= case.goal;
        let show = |mut rates: Vec<f64>| {
            rates.sort_by(f64::total_cmp);
            let median = rates[rates.len() / 2];
            case.block_bytes.map_or_else(
                || format!("{} IOPS", show_number(median)),
                |bytes| show_throughput(median * bytes),
            )
        };
        let goal = format!("{}: {}", case.goal, if met { "met" } else { "**missed**" });
        Ok(format!(
            "| {} | {} | {} | {ratio:.2} | {low:.2} to {high:.2} | {pairs} | {goal} | `{flags}` |",
            case.name,
            show(ours),
            show(theirs)
        ))
    }

    /// Tries each of fio's candidates three times, in rounds.
    fn best_flags(&self, case: &Case) -> Result<&'static str> {
        let mut scores = vec![0.0; case.candidates.len()];
        for _ in 0..3 {
            for (score, flags) in scores.iter_mut().zip(case.candidates) {
                *score += self.theirs(case, flags)? / 3.0;
            }
        }
        let scored = || case.candidates.iter().zip(&scores);
        scored().for_each(|(flags, score)| {
            eprintln!("{}: fio {flags}: {}", case.name, show_number(*score))
        });
        Ok(scored().max_by(|a, b| a.1.total_cmp(b.1)).context("no candidates")?.0)
    }

    /// Both tools work on the same file, written in full beforehand.
    fn prepare(&self, target: Target) -> Result<()> {
        let (path, bytes) = match target {
            Target::None => return Ok(()),
            Target::Cached => (self.dir.path().join("data"), 64 << 20),
            Target::Disk => (self.dir.path().join("data"), 1 << 30),
        };
        let mut file = File::create(&path)?;
        std::io::copy(&mut File::open("/dev/urandom")?.take(bytes), &mut file)?;
        file.sync_all()?;
        if target == Target::Cached {
            fs::read(&path)?;
        }
        Ok(())
    }

    fn iogauge(&self, flags: &str) -> Command {
        let mut command = Command::new(&self.iogauge);
        command
            .current_dir(self.dir.path())
            .args(["run", "--json", "--results", "results"])
            .args(flags.split(' '));
        command
    }

    fn ours(&self, case: &Case) -> Result<f64> {
        let flags = format!("{} --warmup 500ms --duration {}", case.ours, self.options.seconds);
        json_of(&mut self.iogauge(&flags))?["runs"][0]["total"]["iops"]
            .as_f64()
            .context("iogauge gave no IOPS")
    }

    fn theirs(&self, case: &Case, flags: &str) -> Result<f64> {
        let common = format!(
            "--name=bench --output-format=json --time_based --ramp_time=500ms --runtime={}",
            self.options.seconds
        );
        let words = [&common, cases::LEAN, case.theirs, flags].map(|part| part.split_whitespace());
        let job = json_of(
            Command::new(&self.options.fio)
                .current_dir(self.dir.path())
                .args(words.into_iter().flatten()),
        )?["jobs"][0]
            .take();
        ["read", "write"]
            .iter()
            .map(|kind| job[kind]["iops"].as_f64())
            .sum::<Option<f64>>()
            .context("fio gave no IOPS")
    }
}

fn json_of(command: &mut Command) -> Result<Value> {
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

/// Two measurements taken in turns, and their ratio with its 95% interval.
struct Paired {
    ours: Vec<f64>,
    theirs: Vec<f64>,
    ratio: f64,
    low: f64,
    high: f64,
}

fn paired(
    pairs: usize,
    first: impl Fn() -> Result<f64>,
    second: impl Fn() -> Result<f64>,
) -> Result<Paired> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for pair in 0..pairs {
        // Whoever goes second may inherit something, so they take turns.
        for is_ours in [pair % 2 == 0, pair % 2 != 0] {
            if is_ours { ours.push(first()?) } else { theirs.push(second()?) }
        }
    }
    let logs: Vec<f64> =
        ours.iter().zip(&theirs).map(|(ours, theirs)| (ours / theirs).ln()).collect();
    let (mean, half) = mean_interval(&logs).context("too few pairs")?;
    Ok(Paired {
        ours,
        theirs,
        ratio: mean.exp(),
        low: (mean - half).exp(),
        high: (mean + half).exp(),
    })
}
