//! `iogauge compare`: compares two sets of results, or two sets of monitoring logs.

mod earlier;
mod inputs;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use iogauge_core::judge::Outcome;
use iogauge_core::schema::v1::comparison::{ComparedSide, Comparisons, Side};
use iogauge_core::{Error, Location, Refusal};
use iogauge_formats::DateOrder;
use iogauge_formats::logs::{self, Counter, ReadOptions};
use iogauge_report::Subject;
use iogauge_study::{ComparisonOptions, CounterDirections, LogComparisonOptions, MonitoringLog};
use jiff::civil::{DateTime, Time, Weekday};

use self::earlier::find_earlier_results;
use self::inputs::{SideInputs, find_inputs};
use crate::conclusion::{CommandOutput, Conclusion};
use crate::inputs::open_text;
use crate::outputs::ReportFiles;
use crate::request::OutputRequest;
use crate::results::{FoundResult, ResultsFolder};
use crate::session::Session;

#[derive(Debug)]
pub struct CompareRequest {
    /// The names of results, or the paths of monitoring logs or of folders of logs. Each may also
    /// be a list with commas.
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// A change within this many percent is too small to matter.
    pub margin_pct: f64,
    /// The tags within whose values the sides are paired.
    pub group_by: Vec<String>,
    /// Whether to take no account of the drift in earlier results of the same tests.
    pub ignores_earlier: bool,
    pub logs: LogOptions,
    pub output: OutputRequest,
}

/// The options that apply only to monitoring logs.
#[derive(Debug, Default)]
pub struct LogOptions {
    /// A counter is compared if its title contains any of these. If there are none, all are compared.
    pub counter_names: Vec<String>,
    /// The counter that measures the load, at equal values of which the others are compared.
    pub per: Option<String>,
    /// Whether to compare the means of all samples, whatever their times.
    pub is_unpaired: bool,
    /// Only these hours from Monday to Friday are compared.
    pub business_hours: Option<Range<Time>>,
    pub directions: CounterDirections,
    pub date_order: Option<DateOrder>,
}

pub fn run(
    session: &Session,
    request: &CompareRequest,
) -> Result<CommandOutput<Comparisons>, Error> {
    let [before, after] = find_inputs(session, [&request.before, &request.after])?;
    if before.logs.is_empty() {
        compare_results(session, request, before.results, after.results)
    } else {
        compare_logs(session, request, &before, &after)
    }
}

/// Refuses the first of the flags that was given.
fn refuse_flags(flags: &[(&str, bool)], applies_to: &str) -> Result<(), Refusal> {
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => {
            Err(Refusal::new(format!("{flag} applies only to {applies_to}"), "leave it out"))
        }
        None => Ok(()),
    }
}

fn compare_results(
    session: &Session,
    request: &CompareRequest,
    before: Vec<FoundResult>,
    after: Vec<FoundResult>,
) -> Result<CommandOutput<Comparisons>, Error> {
    let logs = &request.logs;
    let log_flags = [
        ("--counter", !logs.counter_names.is_empty()),
        ("--per", logs.per.is_some()),
        ("--unpaired", logs.is_unpaired),
        ("--business-hours", logs.business_hours.is_some()),
        ("--higher-is-better", !logs.directions.higher_is_better.is_empty()),
        ("--lower-is-better", !logs.directions.lower_is_better.is_empty()),
    ];
    refuse_flags(&log_flags, "monitoring logs")?;
    let paths: Vec<PathBuf> =
        before.iter().chain(&after).map(|result| result.path.clone()).collect();
    let mut report_files = ReportFiles::check(session, &request.output, &paths)?;
    let before = without_paths(before);
    let after = without_paths(after);
    let earlier = if request.ignores_earlier {
        Vec::new()
    } else {
        find_earlier_results(&ResultsFolder::for_reading(session), &before, &after)
    };
    // The comparison quotes the results in its sentences, so they are redacted first.
    let [before, after, earlier] = report_files.redact_if_requested([before, after, earlier])?;
    let options = ComparisonOptions {
        margin_pct: request.margin_pct,
        by: &request.group_by,
        earlier: &earlier,
    };
    let mut comparisons = iogauge_study::compare(&before, &after, options)?;
    comparisons.sides =
        vec![side_of_results(Side::Before, &before), side_of_results(Side::After, &after)];
    Ok(write_files(comparisons, &report_files, request))
}

fn side_of_results(side: Side, results: &[Outcome]) -> ComparedSide {
    let names = results.iter().map(|result| result.label.as_ref().unwrap_or(&result.id).clone());
    let hostnames = results.iter().filter_map(|result| result.environment.hostname.clone());
    let start_times = results.iter().map(|result| &result.started_at);
    ComparedSide {
        side,
        names: Vec::from_iter(BTreeSet::from_iter(names)),
        hostnames: Vec::from_iter(BTreeSet::from_iter(hostnames)),
        started_at: start_times.filter(|time| !time.is_empty()).min().cloned(),
    }
}

fn side_of_logs(side: Side, paths: &[PathBuf]) -> ComparedSide {
    let names = paths.iter().map(|path| path.display().to_string()).collect();
    ComparedSide { side, names, hostnames: Vec::new(), started_at: None }
}

fn without_paths(results: Vec<FoundResult>) -> Vec<Outcome> {
    results.into_iter().map(|result| result.outcome).collect()
}

fn compare_logs(
    session: &Session,
    request: &CompareRequest,
    before: &SideInputs,
    after: &SideInputs,
) -> Result<CommandOutput<Comparisons>, Error> {
    if request.output.redact {
        return Err(Error::Refused(Refusal::new(
            "--redact does not work on logs, because it cannot tell which parts of a counter's name are private",
            "leave it out, and use --counter to choose the counters that may be shown",
        )));
    }
    let result_flags =
        [("--by", !request.group_by.is_empty()), ("--ignore-earlier", request.ignores_earlier)];
    refuse_flags(&result_flags, "results, not to monitoring logs")?;
    let paths = [before.logs.as_slice(), after.logs.as_slice()].concat();
    let report_files = ReportFiles::check(session, &request.output, &paths)?;
    let read_logs = |side: &SideInputs| -> Result<Vec<MonitoringLog>, Refusal> {
        side.logs.iter().map(|path| read_log(session, path, &request.logs)).collect()
    };
    let options = LogComparisonOptions {
        margin_pct: request.margin_pct,
        counter_names: request.logs.counter_names.clone(),
        per: request.logs.per.clone(),
        is_unpaired: request.logs.is_unpaired,
        directions: request.logs.directions.clone(),
        unread_files: [before.unread_logs(), after.unread_logs()].concat(),
    };
    let mut comparisons =
        iogauge_study::compare_logs(&read_logs(before)?, &read_logs(after)?, &options)?;
    comparisons.sides =
        vec![side_of_logs(Side::Before, &before.logs), side_of_logs(Side::After, &after.logs)];
    for path in before.other_files.iter().chain(&after.other_files) {
        comparisons
            .notes
            .push(format!("{} is not a monitoring log, so it is left out.", path.display()));
    }
    Ok(write_files(comparisons, &report_files, request))
}

fn write_files(
    comparisons: Comparisons,
    report_files: &ReportFiles,
    request: &CompareRequest,
) -> CommandOutput<Comparisons> {
    let conclusion = Conclusion::of_comparisons(&comparisons, request.output.strict);
    let written = report_files.write(Subject::Comparison(&comparisons));
    CommandOutput { document: comparisons, conclusion: written.and(Ok(conclusion)) }
}

fn read_log(
    session: &Session,
    path: &Path,
    options: &LogOptions,
) -> Result<MonitoringLog, Refusal> {
    let wants_counter = |counter: &Counter| {
        let title = counter.title().to_lowercase();
        let mut names = options.counter_names.iter().chain(&options.per);
        options.counter_names.is_empty() || names.any(|name| title.contains(&name.to_lowercase()))
    };
    let read_options = ReadOptions {
        wants_counter: &wants_counter,
        date_order: options.date_order,
        needs_dates: options.business_hours.is_some(),
    };
    let log = logs::read(open_text(session, path)?, read_options)?;
    let has_times = !log.times.is_empty();
    let mut log = MonitoringLog::new(path.display().to_string(), log);
    if let Some(hours) = &options.business_hours {
        if !has_times {
            let refusal = Refusal::new(
                format!("{} has no dates and times", path.display()),
                "leave this flag out, or record the log with times, as `iostat -t` does",
            );
            return Err(refusal.at(Location::Flag("--business-hours".to_owned())));
        }
        log.retain_rows(|time| is_business_time(time, hours));
    }
    Ok(log)
}

fn is_business_time(time: DateTime, hours: &Range<Time>) -> bool {
    let is_weekend = matches!(time.weekday(), Weekday::Saturday | Weekday::Sunday);
    !is_weekend && hours.contains(&time.time())
}
