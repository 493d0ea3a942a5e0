//! One file for each command.

mod capacity;
mod capture;
mod clean;
mod compare;
mod convert;
mod history;
mod presets;
mod quick;
mod report;
mod run;
mod sweep;
mod verify;

use clap::CommandFactory;
use iogauge_core::Error;

use crate::args::{Cli, Command};
use crate::{Exit, console};

pub fn dispatch(command: Command) -> Result<Exit, Error> {
    match command {
        Command::Quick(args) => quick::quick(&args),
        Command::Run(args) => run::run(&args),
        Command::Sweep(args) => sweep::sweep(&args),
        Command::Capacity(args) => capacity::capacity(&args),
        Command::Capture(args) => capture::capture(&args),
        Command::Compare(args) => compare::compare(&args),
        Command::Verify(args) => verify::verify(&args),
        Command::Presets(args) => presets::presets(&args),
        Command::Report(args) => report::report(&args),
        Command::Convert(args) => convert::convert(&args),
        Command::History(args) => history::history(&args),
        Command::Clean(args) => clean::clean(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "iogauge", &mut script);
            console::print_with(|out| out.write_all(&script)).map(|()| Exit::Done)
        }
    }
}
