//! `iogauge capture`.

mod live;
mod recorded;

use iogauge_core::observe::{Capture as Document, FileUse};
use iogauge_core::runner::{Cancel, Event, Runner, Sink};
use iogauge_core::workload::{Overrides, Test, Workload};
use iogauge_core::{Error, Refusal};
use iogauge_engine::{DiskOptions, DiskRunner, fresh_number};
use iogauge_formats::export::Tool;
use iogauge_host::Consent;
use iogauge_study::fit::{Fit, fidelity};

use super::convert::{Destinations, exported};
use crate::args::Capture;
use crate::progress::Progress;
use crate::{Exit, console, interrupt};
use live::{Watch, Watcher};

const FILES_KEPT: usize = 200;
/// A copy runs for as long as its original, so that caches fill alike; but within these limits.
const COPY_S: (f64, f64) = (3.0, 600.0);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Level {
    Counters,
    Blocks,
    Files,
}

#[derive(Debug)]
struct Seen {
    fit: Fit,
    level: Level,
    source: String,
    files: Vec<FileUse>,
    /// The command's wall time and exit code.
    command: Option<(f64, Option<i32>)>,
}

pub fn capture(args: &Capture) -> Result<Exit, Error> {
    let inputs =
        Vec::from_iter([&args.from, &args.device, &args.fidelity].into_iter().flatten().cloned());
    let destinations = Destinations::new(None, &args.out, &inputs)?;
    args.fidelity
        .iter()
        .try_for_each(|target| iogauge_host::System::live().inspect(target).map(drop))?;
    let cancel = if args.from.is_some() && args.fidelity.is_none() {
        Cancel::default()
    } else {
        interrupt::listen()
    };
    let blank = Document { format: "iogauge-capture", version: 1, ..Document::default() };
    let seen = match &args.from {
        Some(path) => recorded::read(path, args)?,
        None => match live::observe(args, &cancel) {
            Err(error) if args.json && !matches!(error, Error::Refused(_)) => {
                console::print_json(&Document { notes: vec![error.in_a_line()], ..blank })?;
                return Err(error);
            }
            seen => seen?,
        },
    };
    let text = seen.fit.to_toml();
    let tests =
        Workload::parse("the captured workload", text.as_bytes())?.tests(&Overrides::default())?;
    let tests = Vec::from_iter(tests.into_iter().map(Test::with_stated_sizes));
    // The capture is kept, whatever becomes of its copy.
    let copy = (args.fidelity.is_some() && !cancel.is_requested())
        .then(|| copy(args, &seen, &tests[0], &cancel))
        .transpose();
    let Seen { fit, source, files, command, .. } = seen;
    let mut document = Document { source, tests, files, text, notes: fit.notes.clone(), ..blank };
    (document.wall_s, document.exit_code) =
        command.map_or((None, None), |(wall_s, code)| (Some(wall_s), code));
    document.fidelity = copy.iter().flatten().flat_map(|copy| fidelity(&fit, copy)).collect();
    (document.observed, document.values) = (fit.observed, fit.values);
    let has_files = destinations.write(
        |tool| {
            if tool == Tool::Toml {
                document.text.clone()
            } else {
                exported(tool, &document.tests, &[]).0
            }
        },
        &document,
    )?;
    let summary = iogauge_report::capture_text(&document, console::style(false));
    match (args.json, has_files) {
        (true, _) => console::print_json(&document)?,
        (false, true) => console::print(&summary)?,
        (false, false) => {
            console::aside(&summary);
            console::print(&document.text)?;
        }
    }
    match copy {
        _ if cancel.is_requested() => Ok(Exit::Interrupted),
        Err(error) => {
            Err(Error::Failed(format!("the copy could not be run: {}", error.in_a_line())))
        }
        Ok(_) if command.is_some_and(|(_, code)| code != Some(0)) => {
            Err(Error::Failed("the command failed, so this may not be its usual I/O".into()))
        }
        Ok(_) => Ok(Exit::Done),
    }
}

/// Runs the fitted test, and fits what is seen of that.
fn copy(args: &Capture, original: &Seen, test: &Test, cancel: &Cancel) -> Result<Fit, Error> {
    let consent = Consent { overwrite: args.overwrite.clone(), erase: args.erase.clone() };
    let mut runner = DiskRunner::new(DiskOptions {
        targets: Vec::from_iter(args.fidelity.clone()),
        consent,
        ..DiskOptions::default()
    });
    let duration_s = original.fit.observed.duration_s.unwrap_or(10.0).clamp(COPY_S.0, COPY_S.1);
    // Only blocking calls show their offsets and times in full.
    let engine = if original.level == Level::Files {
        iogauge_core::workload::EngineKind::Threads
    } else {
        test.engine
    };
    let plan = runner.plan(&[Test {
        warmup_s: Some(0.0),
        duration_s: Some(duration_s),
        engine,
        ..test.clone()
    }])?;
    let watch = match original.level {
        Level::Files => Watch::Process { pid: std::process::id(), spares_root: false },
        level => Watch::Device {
            device: live::device_of(&plan.targets[0].target)?,
            is_traced: level == Level::Blocks,
        },
    };
    let mut progress = Progress::new(1, plan.time_s());
    let ran = runner.prepare(&mut progress, cancel).and_then(|plan| {
        let watcher = Watcher::start(watch, true)?;
        let evidence = runner.run(
            &plan.tests[0],
            fresh_number() >> 32,
            &mut |event: Event<'_>| progress.event(event),
            cancel,
        );
        let watched = watcher.stop()?;
        evidence?.ending.error.map_or(Ok(()), |why| Err(Error::Failed(why)))?;
        Ok(watched
            .seen(false)
            .ok_or_else(|| {
                Refusal::new("none of its I/O was seen", "choose a target on a block device")
            })?
            .fit)
    });
    progress.clear();
    runner.teardown(&mut progress).and(ran)
}
