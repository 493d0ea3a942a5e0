//! `iogauge history`.

use std::collections::BTreeSet;
use std::path::Path;

use iogauge_core::result::{Entry, History};
use iogauge_core::text::nearest;
use iogauge_core::units::parse_seconds;
use iogauge_core::{Error, Place, Refusal};
use iogauge_report::Subject;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::outputs::Outputs;
use crate::store::Store;
use crate::{Exit, args, console};

pub fn history(args: &args::History) -> Result<Exit, Error> {
    let since = moment("since", args.since.as_deref())?.unwrap_or(Timestamp::MIN);
    let until = moment("until", args.until.as_deref())?.unwrap_or(Timestamp::MAX);
    let (found, skipped) = Store::for_reading(args.output.results.as_deref()).survey();
    let (mut results, paths): (Vec<Entry>, Vec<_>) = found.into_iter().unzip();
    let mut outputs = Outputs::new(&args.output, &paths)?.without_junit()?;
    args.test.iter().try_for_each(|test| check_known(test, &results))?;
    skipped.iter().for_each(|file| console::say(&format!("skipped: {}", file.reason)));

    let target =
        args.target.as_ref().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()));
    results.retain_mut(|entry| {
        entry.runs.retain(|run| {
            args.test.as_ref().is_none_or(|test| run.name == *test)
                && args.tag.iter().all(|(key, value)| run.labels.get(key) == Some(value))
        });
        (!entry.runs.is_empty() || (args.test.is_none() && args.tag.is_empty()))
            && (args.label.is_none() || entry.label == args.label)
            && (args.host.is_none() || entry.hostname == args.host)
            && args.status.as_ref().is_none_or(|status| entry.status.name() == status)
            && target.as_ref().is_none_or(|target| {
                entry.targets.iter().any(|own| Path::new(own).starts_with(target))
            })
            && (since..=until).contains(&entry.started_at.parse().unwrap_or(Timestamp::MIN))
    });
    results.truncate(args.limit.unwrap_or(usize::MAX));
    let history = History {
        format: "iogauge-history".into(),
        version: 1,
        test: args.test.clone(),
        results,
        skipped,
    };
    let history = outputs.shareable(&history)?;
    outputs.deliver(Subject::History(&history)).map(|()| Exit::Done)
}

fn check_known(test: &str, results: &[Entry]) -> Result<(), Refusal> {
    let names = BTreeSet::from_iter(
        results.iter().flat_map(|entry| &entry.runs).map(|run| run.name.as_str()),
    );
    if names.contains(test) {
        return Ok(());
    }
    let fix = match nearest(test, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => "check --results; this folder holds no runs".to_owned(),
        None => {
            format!("name one such as {}", Vec::from_iter(names.into_iter().take(10)).join(", "))
        }
    };
    Err(Refusal::new(format!("no saved result has a test called `{test}`"), fix))
}

/// Reads a time, a date or an age. `--until` includes the whole of its day.
fn moment(flag: &str, text: Option<&str>) -> Result<Option<Timestamp>, Refusal> {
    let Some(text) = text else { return Ok(None) };
    let day_end = text
        .parse::<Date>()
        .ok()
        .filter(|_| flag == "until" && !text.contains(':'))
        .map(|day| day.at(23, 59, 59, 999_999_999));
    let civil = day_end
        .or(text.parse::<DateTime>().ok())
        .and_then(|civil| TimeZone::UTC.to_timestamp(civil).ok());
    let age = || {
        Timestamp::now().checked_sub(SignedDuration::from_secs_f64(parse_seconds(text).ok()?)).ok()
    };
    text.parse().ok().or(civil).or_else(age).map(Some).ok_or_else(|| {
        Refusal::new(
            "this is neither a date nor an age of up to a year",
            "write it like 2026-01-31, 2026-01-31T14:00 or 7d",
        )
        .at(Place::Flag(format!("--{flag} {text}")))
    })
}
