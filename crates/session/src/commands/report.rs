//! `iogauge report`: opens one or more results, and adds events and tables to them.

use std::path::PathBuf;

use iogauge_core::judge::{Outcome, Study};
use iogauge_core::schema::v1::result::{JournalState, Status};
use iogauge_core::{Error, Refusal};
use iogauge_formats::DateSettings;
use iogauge_formats::events::{self, EventFile};
use iogauge_report::Subject;
use iogauge_study::{Metric, Pivot};

use crate::conclusion::{CommandOutput, Conclusion};
use crate::inputs::{open_text, read_other_tools_result_with_dates};
use crate::outputs::ReportFiles;
use crate::request::{OutputRequest, TableOptions};
use crate::results::{FoundResult, LATEST_RESULT, ResultsFolder};
use crate::session::Session;

#[derive(Debug)]
pub struct ReportRequest {
    /// Paths, ids, labels or `latest`. If there are none, the report is of the latest result, or of
    /// the events alone.
    pub result_names: Vec<String>,
    /// The names of the labels by which the runs are grouped into a table.
    pub group_by: Vec<String>,
    /// The label whose values are the columns of a pivot table.
    pub across: Option<String>,
    /// The value of that label which each row is compared with. `None` takes the first.
    pub baseline: Option<String>,
    pub events: Option<EventsRequest>,
    pub table: TableOptions,
    pub output: OutputRequest,
}

impl ReportRequest {
    fn groups_runs(&self) -> bool {
        !self.group_by.is_empty() || self.across.is_some()
    }
}

/// Outside events to show on the timeline.
#[derive(Debug)]
pub struct EventsRequest {
    pub sources: Vec<EventSource>,
    pub date_settings: DateSettings,
}

#[derive(Debug)]
pub struct EventSource {
    /// The name of the cluster whose event log this is, if the user gave one.
    pub cluster: Option<String>,
    pub path: PathBuf,
}

pub fn run(session: &Session, request: &ReportRequest) -> Result<CommandOutput<Outcome>, Error> {
    let mut results = find_results(session, request)?;
    let mut inputs: Vec<PathBuf> = results.iter().map(|result| result.path.clone()).collect();
    if let Some(events) = &request.events {
        inputs.extend(events.sources.iter().map(|source| source.path.clone()));
    }
    let mut report_files = ReportFiles::check(session, &request.output, &inputs)?;

    let mut table_options = request.table;
    if request.groups_runs() && results.len() > 1 {
        let has_only_searches = results.iter().all(|it| it.outcome.study.capacity().is_some());
        for result in &mut results {
            drop_trial_runs(&mut result.outcome, has_only_searches);
        }
        if has_only_searches {
            table_options.metric.get_or_insert(Metric::Iops);
        }
    }
    let mut outcome = join_results(results);
    if let Some(events) = &request.events {
        add_events(session, &mut outcome, events)?;
        if request.result_names.is_empty() && outcome.cluster_groups.is_empty() {
            return Err(events_need_a_result().into());
        }
    }
    if let Some(axes) = table_axes(&outcome, request) {
        let mut builder = table_options.builder(axes);
        if request.across.is_some() {
            builder.pivot = Some(Pivot { baseline: request.baseline.clone() });
        }
        outcome.tables = builder.tables(&outcome)?;
    }

    // Showing a result succeeds whatever the result says, unless the user asks for strictness.
    let strict = request.output.strict;
    let conclusion =
        if strict { Conclusion::of_result(&outcome, strict) } else { Conclusion::Success };
    let outcome = report_files.redact_if_requested(outcome)?;
    let written = report_files.write(Subject::Result(&outcome));
    Ok(CommandOutput { document: outcome, conclusion: written.and(Ok(conclusion)) })
}

fn find_results(session: &Session, request: &ReportRequest) -> Result<Vec<FoundResult>, Refusal> {
    let mut names: Vec<&str> = request.result_names.iter().map(String::as_str).collect();
    if names.is_empty() && request.events.is_none() {
        names.push(LATEST_RESULT);
    }
    let folder = ResultsFolder::for_reading(session);
    let mut results = Vec::new();
    for name in names {
        if request.groups_runs() {
            results.extend(folder.find_all(name)?);
        } else {
            results.push(folder.find(name)?);
        }
    }
    // Some tools write times without a zone, and those are taken to be in the zone of the events.
    if let Some(events) = &request.events {
        let date_settings = Some(&events.date_settings);
        for FoundResult { outcome, path } in &mut results {
            if outcome.study.imported_from().is_some()
                && let Some(dated) =
                    read_other_tools_result_with_dates(session, path, date_settings)?
            {
                *outcome = dated;
            }
        }
    }
    Ok(results)
}

/// A capacity search overloads the storage on purpose, so its runs would spoil a table. In a table
/// of searches alone, each is represented by the run that gave its answer.
fn drop_trial_runs(outcome: &mut Outcome, keeps_answer: bool) {
    let Some(capacity) = outcome.study.capacity() else { return };
    let id = &outcome.id;
    let note = if capacity.iops.is_none() {
        format!("No load met the objectives in the capacity search {id}, so it is left out.")
    } else if keeps_answer {
        "Each capacity search is shown by the run that gave its answer.".to_owned()
    } else {
        "The capacity searches are left out. To compare them, use `iogauge compare`.".to_owned()
    };
    let answer_count = usize::from(keeps_answer && capacity.iops.is_some());
    outcome.runs = outcome.decisive_runs().take(answer_count).cloned().collect();
    outcome.study = Study::Runs;
    outcome.add_note(&note);
}

/// Several results are shown as one, under the id and the environment of the first.
fn join_results(results: Vec<FoundResult>) -> Outcome {
    let mut distinct: Vec<Outcome> = Vec::new();
    for FoundResult { mut outcome, .. } in results {
        // Runs that were counted twice would make every confidence interval too narrow.
        if distinct.iter().all(|earlier| earlier.id != outcome.id) {
            add_journal_note(&mut outcome);
            // A journal has no answer, and neither has the result of an older release.
            if outcome.quick.is_none() {
                outcome.quick = iogauge_study::quick::answer(&outcome);
            }
            distinct.push(outcome);
        }
    }
    distinct.into_iter().reduce(join_two).unwrap_or_else(|| Outcome {
        study: Study::ClusterEvents,
        status: Status::Complete,
        ..Outcome::default()
    })
}

fn add_journal_note(outcome: &mut Outcome) {
    match outcome.journal_state {
        Some(JournalState::Running) => {
            outcome.add_note("Read from the journal of a command that is still running.");
        }
        // In a folder without locks, a command that still runs looks like one that was killed.
        Some(JournalState::Killed) => outcome.add_note(
            "Rebuilt from the journal of a command that was killed, or is still running.",
        ),
        None => {}
    }
}

fn join_two(mut joined: Outcome, next: Outcome) -> Outcome {
    if let Some(host) = &next.environment.hostname
        && next.environment.hostname != joined.environment.hostname
    {
        joined.notes.push(format!("The runs of {} are from the host {host}.", next.id));
    }
    let search_notes = [search_left_out_note(&joined), search_left_out_note(&next)];
    joined.notes.extend(search_notes.into_iter().flatten());
    for note in &next.notes {
        joined.add_note(note);
    }
    if joined.study.imported_from() != next.study.imported_from() {
        let tool = next.study.imported_from().unwrap_or("iogauge");
        joined.notes.push(format!("The runs of {} were measured by {tool}.", next.id));
    }

    // Two results may be of different storage, so their runs have no common meaning.
    if joined.quick.take().is_some() || next.quick.is_some() {
        joined.add_note("To see what the figures of `quick` mean, report each result alone.");
    }
    joined.study = joined.study.joined_with(next.study);
    if joined.fingerprint != next.fingerprint {
        joined.fingerprint = None;
    }
    if joined.journal_state.is_none() || next.journal_state == Some(JournalState::Running) {
        joined.journal_state = next.journal_state;
    }
    joined.status = joined.status.max(next.status);
    joined.error = joined.error.or(next.error);
    joined.tables.clear();
    if joined.label != next.label {
        joined.label = None;
    }
    for target in &next.environment.targets {
        joined.add_target(target);
    }
    joined.events.extend(next.events);
    joined.cluster_groups.extend(next.cluster_groups);
    joined.runs.extend(next.runs);
    joined
}

/// What a search concluded holds only for its own runs, so a joined result leaves it out.
fn search_left_out_note(outcome: &Outcome) -> Option<String> {
    match outcome.study {
        Study::Capacity(_) | Study::Xray(_) => Some(format!(
            "To see what the search of {} found, report that result alone.",
            outcome.id
        )),
        _ => None,
    }
}

fn add_events(
    session: &Session,
    outcome: &mut Outcome,
    request: &EventsRequest,
) -> Result<(), Refusal> {
    let mut files = Vec::new();
    for source in &request.sources {
        let input = open_text(session, &source.path)?;
        files.push(EventFile { cluster: source.cluster.clone(), input });
    }
    events::add_to_result(outcome, files, &request.date_settings)
}

fn events_need_a_result() -> Refusal {
    Refusal::new(
        "there is nothing to report: no result is named, and none of the events is a failover \
         cluster event (1201, 1204, 1069 or 1167)",
        "name a result, as in `iogauge report latest --events FILE`",
    )
}

/// The labels by which to make new tables, or `None` to keep the result's tables.
fn table_axes(outcome: &Outcome, request: &ReportRequest) -> Option<Vec<String>> {
    if request.groups_runs() {
        let line_axes = request.group_by.iter().filter(|key| Some(*key) != request.across.as_ref());
        return Some(line_axes.chain(&request.across).cloned().collect());
    }
    let sweep = outcome.study.sweep()?;
    // A sweep that was killed has no tables yet.
    let needs_new_tables = outcome.tables.is_empty() || request.table.metric.is_some();
    needs_new_tables.then(|| sweep.axes.clone())
}
