//! `iogauge clean`.

use iogauge_core::text::printable;
use iogauge_core::units::show_bytes;
use iogauge_core::{Error, Refusal};
use iogauge_engine::Cleaned;
use serde_json::{Value, json};

use crate::args::Clean;
use crate::store::Store;
use crate::{Exit, console};

pub fn clean(args: &Clean) -> Result<Exit, Error> {
    let state_dir = Store::for_reading(args.results.as_deref()).state_dir();
    let pass = |dry_run: bool| -> Result<Vec<Cleaned>, Refusal> {
        let each =
            args.dirs.iter().map(|dir| iogauge_engine::clean(dir, &state_dir, args.kept, dry_run));
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    };
    // A look first, so that a refusal comes before anything is removed.
    let planned = pass(true)?;
    let found = if args.dry_run { planned } else { pass(false)? };
    if args.json {
        let directories: Vec<Value> = found.iter().map(entry).collect();
        console::print_json(
            &json!({ "format": "iogauge-clean", "version": 1, "dry_run": args.dry_run, "directories": directories }),
        )?;
    } else if found.is_empty() {
        console::print("No test files were found.\n")?;
    } else {
        found.iter().try_for_each(|cleaned| {
            console::print(&format!("{}\n", printable(&line(cleaned, args.dry_run))))
        })?;
    }
    Ok(if found.iter().any(|cleaned| matches!(cleaned, Cleaned::Failed { .. })) {
        Exit::Failed
    } else {
        Exit::Done
    })
}

fn line(cleaned: &Cleaned, dry_run: bool) -> String {
    let verb = if dry_run { "Would remove" } else { "Removed" };
    match cleaned {
        Cleaned::Removed { path, bytes } => {
            format!("{verb} {} ({})", path.display(), show_bytes(*bytes))
        }
        Cleaned::Spared { path, why } => format!("Left {}: {why}", path.display()),
        Cleaned::Failed { path, error } => format!("Could not remove {}: {error}", path.display()),
    }
}

fn entry(cleaned: &Cleaned) -> Value {
    let (path, action, size_bytes, reason) = match cleaned {
        Cleaned::Removed { path, bytes } => (path, "removed", Some(bytes), None),
        Cleaned::Spared { path, why } => (path, "spared", None, Some(*why)),
        Cleaned::Failed { path, error } => (path, "failed", None, Some(error.as_str())),
    };
    json!({ "path": path.to_string_lossy(), "action": action, "size_bytes": size_bytes, "reason": reason })
}
