//! Stalls in the I/O, the events from other logs beside them, and the groups of a failover cluster.

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::{ClusterGroup, GroupState, OutsideEvent, Stall};
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_seconds};

use crate::formatting::{optional_text, shortened, utc_time, utc_time_as};
use crate::names::{capitalised, first_names, run_title};
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Section, Tone};

const MAX_BRIEF_ROWS: usize = 20;
const MAX_ROWS: usize = 2000;
const MAX_BRIEF_EVENT_CHARS: usize = 100;
const MAX_EVENT_CHARS: usize = 400;
/// The answer names this many of the groups that are not online.
const MAX_NAMED_GROUPS: usize = 2;
const NO_VALUE: &str = "-";

/// For example, `I/O paused once, for 800 ms`.
pub fn stall_clause(runs: &[&Run]) -> Option<String> {
    let stalls: Vec<&Stall> = runs.iter().flat_map(|run| &run.stalls).collect();
    let longest = show_seconds(stalls.iter().map(|stall| stall.duration_s).reduce(f64::max)?);
    let subject = paused_work(runs.iter().find(|run| !run.stalls.is_empty())?);
    if stalls.len() == 1 {
        Some(format!("{subject} paused once, for {longest}"))
    } else {
        let times = counted(stalls.len() as u64, "time");
        Some(format!("{subject} paused {times}, for up to {longest}"))
    }
}

pub fn pause_figure(runs: &[&Run]) -> Option<Figure> {
    let pauses_s = runs.iter().flat_map(|run| &run.stalls).map(|stall| stall.duration_s);
    let count = counted(pauses_s.clone().count() as u64, "pause");
    let figure = Figure::new("Longest pause", &show_seconds(pauses_s.reduce(f64::max)?));
    Some(figure.with_remark(&format!("{count} in all")).with_tone(Tone::Warning))
}

pub fn stall_sentence(runs: &[&Run]) -> Option<String> {
    Some(format!("{}.", capitalised(&stall_clause(runs)?)))
}

/// What stood still during a stall. An application can stall for reasons other than its I/O.
fn paused_work(run: &Run) -> String {
    match run.test.load.operation_noun() {
        Some(noun) => format!("the completion of {noun}s"),
        None => "I/O".to_owned(),
    }
}

pub fn suspension_sentence(runs: &[&Run]) -> Option<String> {
    if runs.iter().all(|run| run.suspensions.is_empty()) {
        return None;
    }
    let suspensions = runs.iter().flat_map(|run| &run.suspensions);
    let total = show_seconds(suspensions.map(|suspension| suspension.duration_s).sum());
    Some(format!(
        "iogauge itself was paused for {total}, and that time is left out of the figures."
    ))
}

pub fn write(page: &mut Page, outcome: &Outcome) {
    // The log of a watch has its stalls already.
    if outcome.study.watch().is_none() || !outcome.events.is_empty() {
        write_stalls_and_events(page, outcome);
    }
    write_cluster_tables(page.evidence("Cluster groups"), outcome);
}

/// One stall or event in the table.
struct TimelineRow {
    time: String,
    pause: String,
    description: String,
}

/// To a tenth of a second, so that the moment can be found in another log.
fn precise_time(rfc_3339: &str) -> String {
    utc_time_as(rfc_3339, "%Y-%m-%d %H:%M:%S%.1f")
}

impl TimelineRow {
    fn of_stall(stall: &Stall, run: &Run, run_title: &str) -> TimelineRow {
        let mut description = format!(
            "{} paused {} into {run_title}",
            capitalised(&paused_work(run)),
            show_seconds(stall.start_s)
        );
        if stall.errors > 0 {
            description.push_str(&format!(", with {}", counted(stall.errors, "failed attempt")));
        }
        TimelineRow {
            time: optional_text(stall.started_at.as_deref(), precise_time),
            pause: show_seconds(stall.duration_s),
            description,
        }
    }

    fn of_event(event: &OutsideEvent, max_chars: usize) -> TimelineRow {
        let source = match (&event.node, event.id) {
            (Some(node), Some(id)) => format!("{node}, event {id}: "),
            (Some(node), None) => format!("{node}: "),
            (None, Some(id)) => format!("event {id}: "),
            (None, None) => String::new(),
        };
        TimelineRow {
            time: precise_time(&event.at),
            pause: String::new(),
            description: source + &shortened(&event.text, max_chars),
        }
    }
}

fn write_stalls_and_events(page: &mut Page, outcome: &Outcome) {
    let is_brief = page.detail == DetailLevel::Brief;
    let max_rows = if is_brief { MAX_BRIEF_ROWS } else { MAX_ROWS };
    let max_event_chars = if is_brief { MAX_BRIEF_EVENT_CHARS } else { MAX_EVENT_CHARS };

    // The stalls are added first, so that events are left out before any stall is.
    let mut rows = Vec::new();
    for run in &outcome.runs {
        let run_title = if outcome.runs.len() > 1 { run_title(run) } else { "the run".to_owned() };
        rows.extend(run.stalls.iter().map(|stall| TimelineRow::of_stall(stall, run, &run_title)));
    }
    rows.extend(outcome.events.iter().map(|event| TimelineRow::of_event(event, max_event_chars)));
    if rows.is_empty() {
        return;
    }
    let left_out_count = rows.len().saturating_sub(max_rows);
    rows.truncate(max_rows);
    rows.sort_by(|a, b| a.time.cmp(&b.time));

    let cells: Vec<Vec<String>> =
        rows.into_iter().map(|row| vec![row.time, row.pause, row.description]).collect();
    let section =
        page.evidence(if outcome.events.is_empty() { "Stalls" } else { "Stalls and events" });
    section.table(&["Time (UTC)", "Pause", ""], &cells, 1);
    if left_out_count > 0 {
        let count = grouped(left_out_count as u64);
        section.paragraph(Tone::Dim, &format!("The JSON and xlsx reports have {count} more."));
    }
}

/// The whole page, for event logs that were reported without a test.
pub fn cluster_page(outcome: &Outcome, detail: DetailLevel) -> Page {
    let groups = &outcome.cluster_groups;
    let problems: Vec<String> = groups
        .iter()
        .filter(|group| group.state != GroupState::Online)
        .map(|group| format!("{} is {}", group.group, group.state.name()))
        .collect();
    let (tone, state) = match problems.len() {
        0 => (Tone::Good, "every resource group is online".to_owned()),
        1..=MAX_NAMED_GROUPS => (Tone::Bad, first_names(&problems, MAX_NAMED_GROUPS)),
        count => (Tone::Bad, format!("{count} resource groups are not online")),
    };
    let answer = Answer::new(tone, &format!("According to the latest events, {state}"));
    let mut page = Page::new(detail, answer);
    page.set_title("Cluster groups", "From the clusters' event logs");
    page.add_figure(Figure::new("Resource groups", &grouped(groups.len() as u64)));
    page.add_figure(Figure::new("Not online", &grouped(problems.len() as u64)));
    write_cluster_tables(page.evidence(FIGURES_TITLE), outcome);
    page.next_step("To see whether I/O paused at these events, name a result before `--events`.");
    page.notes(&outcome.notes);
    page
}

fn write_cluster_tables(section: &mut Section, outcome: &Outcome) {
    let mut header = vec![
        "Group",
        "Node",
        "State",
        "Last online",
        "Last offline",
        "Last failed",
        "Last degraded",
    ];
    // Without a run there are no stalls to show.
    let has_stall_column = !outcome.runs.is_empty();
    if has_stall_column {
        header.push("I/O pause");
    }
    for groups in outcome.cluster_groups.chunk_by(|a, b| a.cluster == b.cluster) {
        let mut rows = Vec::new();
        for group in groups {
            let mut cells = group_cells(group);
            if has_stall_column {
                cells.push(group.stall.as_ref().map_or(NO_VALUE.to_owned(), stall_cell));
            }
            rows.push(cells);
        }
        section.paragraph(Tone::Bold, &format!("Cluster {} (times in UTC)", groups[0].cluster));
        section.table(&header, &rows, header.len());
        section.blank_line();
    }
}

fn group_cells(group: &ClusterGroup) -> Vec<String> {
    let time_cell = |time: &Option<String>| time.as_deref().map_or(NO_VALUE.to_owned(), utc_time);
    vec![
        group.group.clone(),
        group.node.clone().unwrap_or_default(),
        group.state.name().to_owned(),
        time_cell(&group.online_at),
        time_cell(&group.offline_at),
        time_cell(&group.failed_at),
        time_cell(&group.degraded_at),
    ]
}

fn stall_cell(stall: &Stall) -> String {
    let time_of_day =
        optional_text(stall.started_at.as_deref(), |time| utc_time_as(time, "%H:%M:%S"));
    format!("{} at {time_of_day}", show_seconds(stall.duration_s))
}
