//! One file for each command.

mod capacity;
mod capture;
mod clean;
mod compare;
mod convert;
mod cost;
mod history;
mod presets;
mod quick;
mod report;
mod run;
mod sweep;
mod verify;
mod xray;

use clap::CommandFactory;
use iogauge_core::{Error, Place, Refusal};

use crate::args::{Cli, Command};
use crate::{Exit, console};

pub fn dispatch(command: Command) -> Result<Exit, Error> {
    match command {
        Command::Quick(args) => quick::quick(&args),
        Command::Run(args) => run::run(&args),
        Command::Sweep(args) => sweep::sweep(&args),
        Command::Capacity(args) => capacity::capacity(&args),
        Command::Xray(args) => xray::xray(&args),
        Command::Cost(args) => cost::cost(&args),
        Command::Capture(args) => capture::capture(&args),
        Command::Compare(args) => compare::compare(&args),
        Command::Verify(args) => verify::verify(&args),
        Command::Presets(args) => presets::presets(&args),
        Command::Report(args) => report::report(&args),
        Command::Convert(args) => convert::convert(&args),
        Command::History(args) => history::history(&args),
        Command::Clean(args) => clean::clean(&args),
        Command::Agent { addresses } => crate::hosts::serve(&addresses),
        Command::Manual { dir } => clap_mangen::generate_to(Cli::command(), &dir)
            .map(|()| Exit::Done)
            .map_err(|error| Error::Failed(format!("cannot write to {}: {error}", dir.display()))),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "iogauge", &mut script);
            console::print_with(|out| out.write_all(&script)).map(|()| Exit::Done)
        }
    }
}

fn budget_s(text: &str, least_s: f64) -> Result<f64, Refusal> {
    let enough = |budget_s: f64| match budget_s >= least_s {
        true => Ok(budget_s),
        false => Err(Refusal::new(
            "the budget is too short for a search",
            format!("allow {least_s}s or more"),
        )),
    };
    iogauge_core::units::parse_seconds(text)
        .and_then(enough)
        .map_err(|refusal| refusal.at(Place::Flag(format!("--budget {text}"))))
}
