//! Calls `iogauge-session` for each command, prints what it returns, and picks the exit code.

mod listings;
mod workloads;

use std::path::Path;
use std::sync::Arc;

use clap::CommandFactory;
use iogauge_core::Error;
use iogauge_report::Subject;
use iogauge_session::{
    CommandOutput, RunOutcome, Session, agent, capacity, compare, cost, diagnose, history, quick,
    report, run, step, sweep, verify, watch, xray,
};
use iogauge_study::cost::BUILT_IN_PRICES;
use serde::Serialize;

use crate::args::{Cli, Command, OutputArgs};
use crate::exit::ExitCode;
use crate::observer::TerminalObserver;
use crate::terminal::{self, PrintFormat};

const RESULTS_VARIABLE: &str = "IOGAUGE_RESULTS";

pub fn execute(command: Command) -> Result<ExitCode, Error> {
    let format = output_args(&command).map(OutputArgs::print_format).unwrap_or_default();
    let session = &start_session(results_flag(&command), format);
    match command {
        Command::Quick(args) => {
            finish_run(quick::run(session, &args.to_request()?, args.budget()?)?, format)
        }
        Command::Run(args) => finish_run(run::run(session, &args.to_request()?)?, format),
        Command::Sweep(args) => {
            finish_run(sweep::run(session, &args.run.to_request()?, args.to_options()?)?, format)
        }
        Command::Capacity(args) => {
            let options = args.to_options()?;
            finish_run(capacity::run(session, &args.run.to_request()?, &options)?, format)
        }
        Command::Xray(args) => {
            finish_run(xray::run(session, &args.to_request()?, &args.to_settings()?)?, format)
        }
        Command::Verify(args) => Ok(verify::run(session, &args.to_request())?.into()),
        Command::Watch(args) => {
            Ok(watch::run(session, &args.to_request()?, &args.to_options()?)?.into())
        }
        Command::Cost(args) if args.show_prices => {
            terminal::print_text(BUILT_IN_PRICES)?;
            Ok(ExitCode::Success)
        }
        Command::Cost(args) => {
            let output = cost::run(session, &args.to_request()?)?;
            print_output(&output, Subject::Cost, format)
        }
        Command::Compare(args) => {
            let output = compare::run(session, &args.to_request()?)?;
            print_output(&output, Subject::Comparison, format)
        }
        Command::Report(args) => {
            let output = report::run(session, &args.to_request()?)?;
            print_output(&output, Subject::Result, format)
        }
        Command::History(args) => {
            let output = history::run(session, &args.to_request()?)?;
            print_output(&output, Subject::History, format)
        }
        Command::Diagnose(args) => {
            print_output(&diagnose::run(session, &args.to_request())?, Subject::Diagnosis, format)
        }
        Command::Capture(args) => workloads::capture(session, &args),
        Command::Convert(args) => workloads::convert(session, &args),
        Command::Presets(args) => listings::presets(&args),
        Command::Clean(args) => listings::clean(session, &args),
        Command::Agent { addresses } => {
            agent::serve(session, &addresses)?;
            Ok(ExitCode::Success)
        }
        Command::WaitForAgent => agent::wait_in_pod(session).map(|()| ExitCode::Success),
        Command::Step { name, words } => {
            step::run(&name, &words)?;
            Ok(ExitCode::Success)
        }
        Command::Manual { dir } => write_manual_pages(&dir),
        Command::Completions { shell } => print_completions(shell),
    }
}

/// The shared output flags, for the commands that have them.
fn output_args(command: &Command) -> Option<&OutputArgs> {
    match command {
        Command::Quick(args) => Some(&args.measuring.output),
        Command::Run(args) => Some(&args.measuring.output),
        Command::Sweep(args) => Some(&args.run.measuring.output),
        Command::Capacity(args) => Some(&args.run.measuring.output),
        Command::Xray(args) => Some(&args.measuring.output),
        Command::Watch(args) => Some(&args.output),
        Command::Cost(args) => Some(&args.output),
        Command::Diagnose(args) => Some(&args.output),
        Command::Compare(args) => Some(&args.output),
        Command::Verify(args) => Some(&args.output),
        Command::Report(args) => Some(&args.output),
        Command::History(args) => Some(&args.output),
        Command::Capture(_)
        | Command::Presets(_)
        | Command::Convert(_)
        | Command::Clean(_)
        | Command::Completions { .. }
        | Command::Step { .. }
        | Command::Agent { .. }
        | Command::WaitForAgent
        | Command::Manual { .. } => None,
    }
}

/// The value of `--results`, for the commands that use it.
fn results_flag(command: &Command) -> Option<&Path> {
    match command {
        Command::Clean(args) => args.results.as_deref(),
        _ => output_args(command)?.results.as_deref(),
    }
}

fn start_session(results_flag: Option<&Path>, format: PrintFormat) -> Session {
    let from_variable = std::env::var_os(RESULTS_VARIABLE).filter(|value| !value.is_empty());
    let results_dir = results_flag.map(Path::to_owned).or(from_variable.map(Into::into));
    let command_line =
        std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
    Session::new(Arc::new(TerminalObserver::new(format)), results_dir, command_line)
}

fn finish_run(outcome: RunOutcome, format: PrintFormat) -> Result<ExitCode, Error> {
    match outcome {
        RunOutcome::Planned(plan) => {
            format.print(&*plan, Subject::Plan)?;
            Ok(ExitCode::Success)
        }
        // The observer has printed the result already.
        RunOutcome::Measured(conclusion) => Ok(conclusion.into()),
    }
}

fn print_output<'a, T: Serialize>(
    output: &'a CommandOutput<T>,
    as_subject: fn(&'a T) -> Subject<'a>,
    format: PrintFormat,
) -> Result<ExitCode, Error> {
    format.print(&output.document, as_subject)?;
    Ok(output.conclusion.clone()?.into())
}

fn write_manual_pages(folder: &Path) -> Result<ExitCode, Error> {
    clap_mangen::generate_to(Cli::command(), folder)
        .map_err(|error| Error::Failed(format!("cannot write to {}: {error}", folder.display())))?;
    Ok(ExitCode::Success)
}

fn print_completions(shell: clap_complete::Shell) -> Result<ExitCode, Error> {
    // The generator panics if it cannot write, so it does not get standard output itself.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "iogauge", &mut script);
    terminal::print_text(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::Success)
}
