//! `iogauge run`, and what the other measuring commands share with it.

use std::io::Read;
use std::path::Path;

use iogauge_core::result::Status;
use iogauge_core::runner::Runner;
use iogauge_core::workload::{Experiment, MAX_FILE_BYTES, Overrides, Preset, Test, Workload};
use iogauge_core::{Error, Refusal};
use iogauge_engine::{DiskOptions, DiskRunner};

use crate::Exit;
use crate::args::{Measuring, Run};
use crate::outputs::Outputs;
use crate::progress::Progress;
use crate::session::{Labels, Session, opening};

const MAX_RUNS: u64 = 100_000;

impl Run {
    pub fn overrides(&self) -> Result<Overrides, Refusal> {
        let mut overrides = self.keys.overrides()?;
        self.set.iter().try_for_each(|assignment| overrides.set(assignment))?;
        Ok(overrides)
    }

    pub fn load(&self) -> Result<Workload, Refusal> {
        self.workload.as_deref().map_or_else(|| Ok(Workload::default()), load)
    }

    /// The tests of a workload that is no experiment.
    pub fn tests(&self) -> Result<Vec<Test>, Refusal> {
        let workload = self.load()?;
        if *workload.experiment() != Experiment::default() {
            return Err(Refusal::new(
                "this workload has axes, a layout or commands",
                "run it with `iogauge sweep`",
            ));
        }
        workload.tests(&self.overrides()?)
    }

    pub fn disk_options(&self) -> DiskOptions {
        let bindings = self.bind.iter().map(|(role, path)| (role.clone(), path.into())).collect();
        DiskOptions { bindings, ..self.measuring.disk_options(self.targets.clone()) }
    }
}

pub fn run(args: &Run) -> Result<Exit, Error> {
    let (tests, options) = (args.tests()?, args.disk_options());
    let outputs = args.measuring.outputs(&options, args.workload.as_slice())?;
    measure(&tests, options, outputs, Vec::new(), &args.measuring)
}

/// Runs each test as often as it says.
pub fn measure(
    tests: &[Test],
    options: DiskOptions,
    outputs: Outputs,
    notes: Vec<String>,
    args: &Measuring,
) -> Result<Exit, Error> {
    let runs: u64 = tests.iter().map(|test| u64::from(test.repeat)).sum();
    if runs > MAX_RUNS {
        return Err(Refusal::new(
            format!("{runs} runs is past the limit of 100,000"),
            "lower `repeat`",
        )
        .into());
    }

    let mut runner = DiskRunner::new(options);
    let mut plan = runner.plan(tests)?;
    plan.notes.extend(notes);
    if args.dry_run {
        return args.show_plan(plan.into());
    }
    let mut outcome = opening(&args.naming, Vec::new());
    outcome.learn_from(&plan);
    let mut session =
        Session::open(args, outputs, outcome, Progress::new(runs as usize, plan.time_s()))?;
    let ended = run_rounds(&mut session, &mut runner);
    session.close(ended, |sink| runner.teardown(sink))
}

/// Repeats go round by round, so that a drifting disk affects all tests alike.
fn run_rounds(session: &mut Session, runner: &mut DiskRunner) -> Result<(), Error> {
    let tests = session.prepare(runner)?.tests;
    for round in 0..tests.iter().map(|test| test.repeat).max().unwrap_or(0) {
        for test in tests.iter().filter(|test| round < test.repeat) {
            if session.run(runner, test, round, Labels::new())?.status != Status::Complete {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// A file of that name wins over a preset. A directory does not: a target may be called `etcd`.
fn load(path: &Path) -> Result<Workload, Refusal> {
    let name = path
        .to_str()
        .filter(|name| !name.contains(['.', '/', '\\']) && (path.is_dir() || !path.exists()));
    if let Some(name) = name {
        return Preset::find(name)?.workload();
    }
    let mut bytes = Vec::new();
    // One byte past the limit is enough to refuse it.
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            Refusal::new(
                format!("cannot read the workload {}: {error}", path.display()),
                "name a TOML workload file or a preset",
            )
        })?;
    Workload::parse(&path.to_string_lossy(), &bytes)
}
