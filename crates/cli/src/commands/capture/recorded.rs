//! Captures from a log or a trace.

use std::path::Path;

use iogauge_core::observe::Io;
use iogauge_core::units::{parse_seconds, seconds};
use iogauge_core::{Place, Refusal};
use iogauge_formats::Input;
use iogauge_formats::logs::{self, Wishes};
use iogauge_formats::traces::Kind;
use iogauge_study::fit::{Profile, from_counters};
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};

use super::{FILES_KEPT, Level, Seen};
use crate::args::Capture;
use crate::{inputs, traces};

#[derive(Debug, Clone, Copy)]
enum Bound {
    After(f64),
    Daily(Time),
    At(DateTime),
}

fn bound(flag: &str, text: &Option<String>) -> Result<Option<Bound>, Refusal> {
    let read = |text: &String| {
        let daily = || {
            Time::strptime("%H:%M", text)
                .or_else(|_| Time::strptime("%H:%M:%S%.f", text))
                .ok()
                .map(Bound::Daily)
        };
        let bound = parse_seconds(text)
            .ok()
            .map(Bound::After)
            .or_else(daily)
            .or_else(|| text.parse().ok().map(Bound::At));
        bound.ok_or_else(|| {
            Refusal::new("this is not a time", "write it like 10m, 09:30 or 2026-01-31T09:30")
                .at(Place::Flag(format!("--{flag} {text}")))
        })
    };
    text.as_ref().map(read).transpose()
}

/// Whether a moment lies between the bounds, in a file that begins at `first`.
fn is_within([start, end]: [Option<Bound>; 2], first: DateTime, at: DateTime) -> bool {
    let order = |bound: Bound| match bound {
        Bound::After(seconds) => at.duration_since(first).as_secs_f64().total_cmp(&seconds),
        Bound::Daily(time) => at.time().cmp(&time),
        Bound::At(moment) => at.cmp(&moment),
    };
    start.is_none_or(|start| order(start).is_ge()) && end.is_none_or(|end| order(end).is_le())
}

pub fn read(path: &Path, args: &Capture) -> Result<Seen, Refusal> {
    let (input, window) =
        (inputs::open(path)?, [bound("start", &args.start)?, bound("end", &args.end)?]);
    let named = args.device.as_ref().map(|name| name.to_string_lossy());
    match Kind::of(input.head()) {
        Some(kind) => of_trace(kind, input, named.as_deref(), window, args),
        None => of_log(input, named.as_deref(), window, args),
    }
}

fn no_clock(what: &str) -> Refusal {
    Refusal::new(
        format!("--start and --end cannot be placed, since {what}"),
        "give a time into the file such as 10m, or leave them out",
    )
}

fn of_log(
    input: Input<'_>,
    named: Option<&str>,
    window: [Option<Bound>; 2],
    args: &Capture,
) -> Result<Seen, Refusal> {
    let (file, needs_dates) =
        (input.name.clone(), window.iter().any(|bound| matches!(bound, Some(Bound::At(_)))));
    let mut log = logs::read(
        input,
        Wishes { wanted: &logs::is_disk_counter, order: args.dates.order(), needs_dates },
    )?;
    if window.iter().any(Option::is_some) {
        let first = *log.times.first().ok_or_else(|| {
            Refusal::new(
                format!("{file} has no times"),
                "leave --start and --end out, or record with iostat -t",
            )
        })?;
        log.keep(|at| is_within(window, first, at));
    }
    let disk = logs::disk_log(&file, &log, named)?;
    let mut fit = from_counters(&disk.samples, disk.duration_s, args.peak).ok_or_else(|| {
        Refusal::new(format!("{} was idle", disk.name), "record while the application is busy")
    })?;
    fit.notes.splice(..0, disk.notes.into_iter().chain(log.notes));
    let source = format!(
        "{} of {} in the {} log",
        iogauge_core::text::counted(disk.samples.len() as u64, "sample"),
        if disk.name.is_empty() { "the disk" } else { &disk.name },
        log.tool
    );
    Ok(Seen { fit, level: Level::Counters, source, files: Vec::new(), command: None })
}

fn of_trace(
    kind: Kind,
    input: Input<'_>,
    named: Option<&str>,
    window: [Option<Bound>; 2],
    args: &Capture,
) -> Result<Seen, Refusal> {
    let (mut first_ns, is_whole) = (None, window.iter().all(Option::is_none));
    let moment =
        |ns: u64| DateTime::ZERO.saturating_add(SignedDuration::from_secs_f64(seconds(ns)));
    let mut keeps = |io: &Io| {
        is_whole
            || io.at_ns.is_none_or(|at_ns| {
                is_within(window, moment(*first_ns.get_or_insert(at_ns)), moment(at_ns))
            })
    };
    if window.iter().any(|bound| {
        matches!(bound, Some(Bound::At(_)))
            || (matches!(bound, Some(Bound::Daily(_))) && !kind.is_of_files())
    }) {
        return Err(no_clock("the trace has no such clock"));
    }
    let chosen = traces::profile(
        kind,
        input,
        named,
        &Profile::following_reuse(args.fidelity.is_some()),
        &mut keeps,
    )?;
    let traces::Chosen { disk, profile, summary } = chosen;
    if (!is_whole && first_ns.is_none())
        || (!summary.is_time_of_day
            && window.iter().any(|bound| matches!(bound, Some(Bound::Daily(_)))))
    {
        return Err(no_clock("the trace has no such clock"));
    }
    let (name, mut observed) = (&summary.disks[disk].name, profile.observed(None, None));
    let latency_ns = summary.latencies_ns.iter().find(|own| own.0 == *name).map(|own| own.1);
    observed.depth = observed.depth.or(observed
        .total_iops
        .zip(latency_ns)
        .filter(|_| summary.disks[disk].view.0 > 0)
        .map(|(iops, ns)| iops * ns / 1e9));
    let mut fit = profile.fit(observed, args.peak).ok_or_else(|| {
        Refusal::new("the trace shows no reads or writes", "trace while the application is busy")
    })?;
    fit.notes.splice(..0, summary.notes.iter().cloned());
    let source = if name.is_empty() {
        format!("the {}", kind.name())
    } else {
        format!("disk {name} in the {}", kind.name())
    };
    Ok(Seen {
        fit,
        level: if kind.is_of_files() { Level::Files } else { Level::Blocks },
        source,
        files: profile.files(&summary.names, FILES_KEPT),
        command: None,
    })
}
