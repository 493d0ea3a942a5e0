//! `iogauge run`, and what the other measuring commands share with it.

use crate::inputs;
use iogauge_formats::workloads::Loaded;

use iogauge_core::result::Status;
use iogauge_core::runner::Runner;
use iogauge_core::workload::{Experiment, MAX_RUNS, Overrides, Test, Workload};
use iogauge_core::{Error, Place, Refusal};
use iogauge_engine::DiskOptions;

use crate::Exit;
use crate::args::{Measuring, Run};
use crate::outputs::Outputs;
use crate::progress::Progress;
use crate::session::{Labels, Session, opening};

impl Run {
    pub fn overrides(&self) -> Result<Overrides, Refusal> {
        let mut overrides = self.keys.overrides()?;
        overrides.only.clone_from(&self.tests);
        overrides.command.clone_from(&self.command);
        self.set.iter().try_for_each(|assignment| overrides.set(assignment))?;
        Ok(overrides)
    }

    /// The workload, and what the user should know about another tool's file.
    pub fn load(&self) -> Result<(Workload, Vec<String>), Refusal> {
        let Some(path) = &self.workload else { return Ok(Default::default()) };
        let Loaded { workload, tool, mut notes, unmapped, is_menu } = inputs::workload(path)?;
        if !unmapped.is_empty() && !self.allow_unmapped {
            return Err(Refusal::new(
                format!(
                    "this is not quite the load that {} would run. It cannot be given {}",
                    tool.unwrap_or_default(),
                    unmapped.join("; nor ")
                ),
                "add --allow-unmapped to run the rest, or edit what `iogauge convert` makes of it",
            ));
        }
        let names = Vec::from_iter(
            workload
                .tests(&Overrides::default())
                .into_iter()
                .flatten()
                .map(|test| format!("`{}`", test.name)),
        );
        if is_menu && self.tests.is_empty() && names.len() > 1 {
            return Err(Refusal::new(
                "no worker in this file has an access specification",
                format!("pick with --test NAME, from {}", names.join(", ")),
            ));
        }
        notes.extend(unmapped.iter().map(|option| format!("Left out: {option}.")));
        Ok((workload, notes))
    }

    /// The tests of a workload that is no experiment.
    pub fn tests(&self) -> Result<(Vec<Test>, Vec<String>), Refusal> {
        let (workload, notes) = self.load()?;
        if *workload.experiment() != Experiment::default() {
            return Err(Refusal::new(
                "this workload has axes, a layout or commands",
                "run it with `iogauge sweep`",
            ));
        }
        let tests = workload.tests(&self.overrides()?)?;
        self.check_commands(tests.iter()).map(|()| (tests, notes))
    }

    pub fn check_commands<'a>(
        &self,
        mut tests: impl Iterator<Item = &'a Test>,
    ) -> Result<(), Refusal> {
        let in_file = tests.find_map(|test| {
            test.origins.of("command").filter(|place| matches!(place, Place::File { .. }))
        });
        match in_file
            .filter(|_| !self.allow_commands && !self.measuring.dry_run && self.command.is_empty())
        {
            Some(place) => Err(Refusal::new(
                "the workload file would run a command",
                "add --allow-commands if you trust it",
            )
            .at(place)),
            None => Ok(()),
        }
    }

    pub fn disk_options(&self) -> DiskOptions {
        let bindings = self.bind.iter().map(|(role, path)| (role.clone(), path.into())).collect();
        DiskOptions { bindings, ..self.measuring.disk_options(self.targets.clone()) }
    }
}

pub fn run(args: &Run) -> Result<Exit, Error> {
    let ((tests, notes), options) = (args.tests()?, args.disk_options());
    let outputs = args.measuring.outputs(&options, args.workload.as_slice())?;
    measure(&tests, args.runner(options)?.as_mut(), outputs, notes, &args.measuring)
}

/// Runs each test as often as it says.
pub fn measure(
    tests: &[Test],
    runner: &mut dyn Runner,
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

    let mut plan = runner.plan(tests)?;
    plan.notes.extend(notes);
    if args.dry_run {
        return args.show_plan(plan.into());
    }
    let mut outcome = opening(&args.naming, Vec::new());
    outcome.learn_from(&plan);
    let mut session =
        Session::open(args, outputs, outcome, Progress::new(runs as usize, plan.time_s()))?;
    let ended = run_rounds(&mut session, runner);
    session.close(ended, |sink| runner.teardown(sink))
}

/// Repeats go round by round, so that a drifting disk affects all tests alike.
fn run_rounds(session: &mut Session, runner: &mut dyn Runner) -> Result<(), Error> {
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
