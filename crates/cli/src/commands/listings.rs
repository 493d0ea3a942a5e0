//! Prints the output of the commands that give a simple list: `presets` and `clean`.

use iogauge_core::Error;
use iogauge_core::text::printable;
use iogauge_core::units::show_bytes;
use iogauge_session::clean::{self, CleanAction, CleanedDirectory};
use iogauge_session::{Session, presets};

use crate::args::{CleanArgs, PresetsArgs};
use crate::exit::ExitCode;
use crate::terminal;

pub fn presets(args: &PresetsArgs) -> Result<ExitCode, Error> {
    let list = presets::list(args.name.as_deref())?;
    if args.json {
        terminal::print_json(&list)?;
    } else if args.name.is_some() {
        for preset in &list.presets {
            terminal::print_text(preset.toml)?;
        }
    } else {
        let mut table = String::new();
        for preset in &list.presets {
            table += &format!("{:15}{}\n", preset.name, preset.description);
        }
        terminal::print_text(&table)?;
        terminal::print_message(
            "To run a preset: `iogauge run TARGET -w NAME`. \
             To print it, with its sources and limits: `iogauge presets NAME`.",
        );
    }
    Ok(ExitCode::Success)
}

pub fn clean(session: &Session, args: &CleanArgs) -> Result<ExitCode, Error> {
    let report = clean::run(session, &args.to_request())?;
    if args.json {
        terminal::print_json(&report)?;
    } else if report.entries().next().is_none() {
        let sought = if report.objects.is_some() { "objects of iogauge" } else { "test files" };
        terminal::print_text(&format!("No {sought} were found.\n"))?;
    } else {
        let removal_verb = if report.dry_run { "Would remove" } else { "Removed" };
        for directory in report.entries() {
            let line = describe_directory(directory, removal_verb);
            terminal::print_text(&format!("{}\n", printable(&line)))?;
        }
    }
    Ok(report.conclusion().into())
}

fn describe_directory(directory: &CleanedDirectory, removal_verb: &str) -> String {
    let path = &directory.path;
    let reason = directory.reason.as_deref().unwrap_or_default();
    match directory.action {
        CleanAction::Removed => match directory.size_bytes {
            Some(size_bytes) => format!("{removal_verb} {path} ({})", show_bytes(size_bytes)),
            None => format!("{removal_verb} {path}"),
        },
        CleanAction::Skipped => format!("Did not remove {path}: {reason}"),
        CleanAction::Failed => format!("Could not remove {path}: {reason}"),
    }
}
