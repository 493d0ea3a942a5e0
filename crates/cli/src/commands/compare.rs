//! `iogauge compare`.

use std::path::{Path, PathBuf};

use iogauge_core::observe::{Counter, Log};
use iogauge_core::result::{Comparisons, Judgement};
use iogauge_core::{Error, Place, Refusal};
use iogauge_formats::logs::{self, Wishes};
use iogauge_report::Subject;
use iogauge_study::{LogTerms, compare_logs};
use jiff::civil::Time;

use crate::args::Compare;
use crate::outputs::Outputs;
use crate::store::Store;
use crate::{Exit, inputs};

pub fn compare(args: &Compare) -> Result<Exit, Error> {
    let (document, outputs) =
        match [&args.before, &args.after].map(|name| inputs::is_log(Path::new(name))) {
            [true, true] => of_logs(args)?,
            [false, false]
                if args.counter.is_empty()
                    && args.business_hours.is_none()
                    && !args.higher_is_better =>
            {
                of_results(args)?
            }
            [false, false] => {
                return Err(Refusal::new(
                    "--counter, --business-hours and --higher-is-better are for monitoring logs",
                    "leave them out",
                )
                .into());
            }
            _ => {
                return Err(Refusal::new(
                    "one of these is a monitoring log, and the other is not, or cannot be read",
                    "name two logs, or two results",
                )
                .into());
            }
        };
    outputs.deliver(Subject::Comparison(&document))?;
    let falls_short = document.has(Judgement::Worse)
        || (args.output.strict && document.has(Judgement::Undecided));
    Ok(if falls_short { Exit::Missed } else { Exit::Done })
}

fn of_results(args: &Compare) -> Result<(Comparisons, Outputs), Error> {
    let store = Store::for_reading(args.output.results.as_deref());
    let (before, old_paths): (Vec<_>, Vec<_>) = store.find_all(&args.before)?.into_iter().unzip();
    let (after, new_paths): (Vec<_>, Vec<_>) = store.find_all(&args.after)?.into_iter().unzip();
    let mut outputs = Outputs::new(&args.output, &[old_paths, new_paths].concat())?;
    let (before, after) = (outputs.shareable(&before)?, outputs.shareable(&after)?);
    Ok((iogauge_study::compare(&before, &after, args.margin.pct)?, outputs))
}

fn of_logs(args: &Compare) -> Result<(Comparisons, Outputs), Error> {
    if args.output.redact {
        let fix = "leave it out, and pick what may be shown with --counter";
        return Err(
            Refusal::new("--redact cannot tell what a counter's name gives away", fix).into()
        );
    }
    let paths = [&args.before, &args.after].map(PathBuf::from);
    let outputs = Outputs::new(&args.output, &paths)?;
    let terms = LogTerms { margin_pct: args.margin.pct, higher_is_better: args.higher_is_better };
    Ok((compare_logs(&log(&paths[0], args)?, &log(&paths[1], args)?, terms)?, outputs))
}

fn log(path: &Path, args: &Compare) -> Result<Log, Refusal> {
    let wanted = |counter: &Counter| {
        args.counter.is_empty()
            || args
                .counter
                .iter()
                .any(|text| counter.title().to_lowercase().contains(&text.to_lowercase()))
    };
    let mut log = logs::read(
        inputs::open(path)?,
        Wishes {
            wanted: &wanted,
            order: args.dates.order(),
            needs_dates: args.business_hours.is_some(),
        },
    )?;
    let Some(text) = &args.business_hours else { return Ok(log) };
    let refuse = |cause: String, fix: &str| {
        Refusal::new(cause, fix).at(Place::Flag(format!("--business-hours={text}")))
    };
    let time = |text: &str| {
        if text == "24" {
            Some(Time::MAX)
        } else {
            Time::strptime(
                "%H:%M",
                if text.contains(':') { text.to_owned() } else { format!("{text}:00") },
            )
            .ok()
        }
    };
    let hours = text
        .split_once('-')
        .and_then(|(from, to)| Some(time(from)?..time(to)?))
        .filter(|hours| !hours.is_empty());
    let hours = hours.ok_or_else(|| {
        refuse("these are not the hours of a day".into(), "write them like 9-17 or 08:30-18:00")
    })?;
    if log.times.is_empty() {
        return Err(refuse(
            format!("{} has no dates and times", path.display()),
            "leave it out, or record with times, as iostat -t does",
        ));
    }
    log.keep(|at| at.weekday().to_monday_zero_offset() < 5 && hours.contains(&at.time()));
    Ok(log)
}
