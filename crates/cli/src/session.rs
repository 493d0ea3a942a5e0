//! A measuring command from plan to saved result.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use iogauge_core::environment::{Environment, Target};
use iogauge_core::result::{FORMAT, Outcome, Run, Status, VERSION};
use iogauge_core::runner::{Cancel, Event, Plan, PlanDocument, Runner, Sink};
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};
use iogauge_engine::{DiskOptions, DiskRunner, fresh_number};
use iogauge_host::{Consent, System};

use crate::args::{Measuring, Naming};
use crate::outputs::Outputs;
use crate::progress::Progress;
use crate::store::{Journal, Store};
use crate::{Exit, console, interrupt};

const MAX_RUNS: u64 = 100_000;

/// What a command wants measured.
#[derive(Debug)]
pub struct Request {
    pub tests: Vec<Test>,
    pub options: DiskOptions,
    /// Files that `--out` may not replace, besides the targets.
    pub inputs: Vec<PathBuf>,
    pub notes: Vec<String>,
}

impl Measuring {
    pub fn disk_options(&self, targets: Vec<PathBuf>) -> DiskOptions {
        let consent = Consent { overwrite: self.overwrite.clone(), erase: self.erase.clone() };
        DiskOptions { targets, consent, keep: self.keep, ..DiskOptions::default() }
    }
}

/// Shows events, and journals them.
struct Recorder {
    progress: Progress,
    journal: Journal,
}

impl Sink for Recorder {
    fn event(&mut self, event: Event<'_>) {
        self.journal.event(event);
        self.progress.event(event);
    }
}

pub fn measure(request: Request, args: &Measuring) -> Result<Exit, Error> {
    let Request { tests, options, mut inputs, notes } = request;
    let runs: u64 = tests.iter().map(|test| u64::from(test.repeat)).sum();
    if runs > MAX_RUNS {
        return Err(Refusal::new(
            format!("{runs} runs is past the limit of 100,000"),
            "lower `repeat`",
        )
        .into());
    }
    inputs.extend(
        options.targets.iter().chain(options.bindings.iter().map(|(_, path)| path)).cloned(),
    );
    let outputs = Outputs::new(&args.output, &inputs)?;
    let mut runner = DiskRunner::new(options);
    let mut plan = runner.plan(&tests)?;
    plan.notes.extend(notes);
    if args.dry_run {
        return show_plan(plan, args);
    }

    iogauge_host::process::survive_file_size_limit();
    let cancel = interrupt::listen();
    let store = Store::for_saving(args.output.results.as_deref())?;
    runner.save_states_in(store.state_dir());
    let targets = plan.targets.into_iter().map(|planned| planned.target).collect();
    let (mut outcome, labels) =
        (opening(&args.naming, targets), args.naming.tag.iter().cloned().collect());
    outcome.notes = plan.notes;
    let mut recorder = Recorder {
        journal: store.journal(&outcome, &labels)?,
        progress: Progress::new(runs as usize),
    };
    let ended = run_all(&mut runner, &mut outcome, &labels, &mut recorder, &cancel);
    let Recorder { mut progress, journal } = recorder;
    progress.clear();
    match ended {
        Err(refusal @ Error::Refused(_)) if outcome.runs.is_empty() => {
            journal.discard();
            return runner.teardown(&mut progress).and(Err(refusal));
        }
        Err(Error::Interrupted) => outcome.status = Status::Interrupted,
        Err(Error::Refused(refusal)) => {
            (outcome.status, outcome.error) = (Status::Failed, Some(refusal.cause))
        }
        Err(Error::Failed(why)) => (outcome.status, outcome.error) = (Status::Failed, Some(why)),
        Ok(()) => {
            outcome.status =
                outcome.runs.iter().map(|run| run.status).max().unwrap_or(Status::Complete)
        }
    }

    // The result comes before tidying up, which can block on storage that is in trouble.
    let exit = exit_for(&outcome, args.output.strict);
    let published = publish(outcome, &store, Some(journal), &outputs);
    match (exit, published.and(runner.teardown(&mut progress))) {
        (Exit::Interrupted, Err(error)) => {
            console::say(&error.to_string());
            Ok(Exit::Interrupted)
        }
        (exit, finished) => finished.map(|()| exit),
    }
}

/// Saves a result and shows it. Either is tried whatever becomes of the other.
pub fn publish(
    outcome: Outcome,
    store: &Store,
    journal: Option<Journal>,
    outputs: &Outputs,
) -> Result<(), Error> {
    let outcome = Arc::new(outcome);
    let saved = store.save(&outcome, journal);
    let delivered = outputs.deliver(&outcome);
    if let Some(error) =
        outcome.error.as_ref().or(outcome.runs.iter().find_map(|run| run.error.as_ref()))
    {
        console::error(&iogauge_core::text::printable(error));
    }
    saved.map(|path| console::say(&format!("Saved as {}", path.display()))).and(delivered)
}

fn show_plan(plan: Plan, args: &Measuring) -> Result<Exit, Error> {
    match args.output.json {
        true => console::print_json(&PlanDocument::from(plan))?,
        false => console::print(&iogauge_report::plan_text(&plan, console::style(false)))?,
    }
    Ok(Exit::Done)
}

/// A result with no runs yet.
pub fn opening(naming: &Naming, targets: Vec<Target>) -> Outcome {
    let now = jiff::Timestamp::now();
    Outcome {
        format: FORMAT.to_owned(),
        version: VERSION,
        // Ids sort by time, and the random end keeps machines that share a folder apart.
        id: format!("{}{:04x}", now.strftime("%Y%m%d-%H%M%S-%3f"), fresh_number() as u16),
        label: naming.label.clone(),
        started_at: format!("{now:.3}"),
        environment: Environment {
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            command: std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect(),
            targets,
            ..System::live().environment()
        },
        ..Outcome::default()
    }
}

/// Repeats go round by round, so that a drifting disk affects all tests alike.
fn run_all(
    runner: &mut dyn Runner,
    outcome: &mut Outcome,
    labels: &BTreeMap<String, String>,
    recorder: &mut Recorder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let plan = runner.prepare(recorder, cancel)?;
    let news: Vec<String> =
        plan.notes.into_iter().filter(|note| !outcome.notes.contains(note)).collect();
    outcome.notes.extend(news);
    for round in 0..plan.tests.iter().map(|test| test.repeat).max().unwrap_or(0) {
        for test in plan.tests.iter().filter(|test| round < test.repeat) {
            if cancel.is_requested() {
                return Err(Error::Interrupted);
            }
            // A fresh seed stays small enough for tools that read JSON numbers as floats.
            let seed = test
                .seed
                .map_or_else(|| fresh_number() >> 32, |seed| seed.wrapping_add(round.into()));
            recorder.progress.runs.0 += 1;
            let run = runner.run(test, seed, recorder, cancel)?.assess(labels.clone());
            recorder.progress.finished(&run);
            let goes_on = run.status == Status::Complete;
            outcome.runs.push(run);
            if !goes_on {
                return Ok(());
            }
        }
    }
    Ok(())
}

pub fn exit_for(outcome: &Outcome, strict: bool) -> Exit {
    let falls_short = |run: &Run| run.has_missed_objective() || (strict && run.has_failed_check());
    match outcome.status {
        Status::Interrupted => Exit::Interrupted,
        Status::Failed => Exit::Failed,
        Status::Complete if outcome.runs.iter().any(falls_short) => Exit::Missed,
        Status::Complete => Exit::Done,
    }
}
