//! The page of a watch: whether the storage stalled, its objectives, and the log.

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::result::{
    JournalState, Objective, Status, Watch, WatchEvent, WatchEventKind, WatchedObjective,
    WatchedTarget, WindowVerdict,
};
use iogauge_core::text::{counted, listed};
use iogauge_core::units::{grouped, show_ns, show_number, show_seconds};
use iogauge_core::workload::Slo;

use super::few_samples::FewSamplesFootnote;
use super::{events, method};
use crate::formatting::{FEW_SAMPLES_MARK, optional_text, utc_time, utc_time_as};
use crate::page::{DetailLevel, Page, Tone};

const MAX_BRIEF_EVENTS: usize = 20;
const MAX_CONCLUDED_TARGETS: usize = 4;

pub fn write(page: &mut Page, outcome: &Outcome, watch: &Watch) {
    page.conclusion(tone(outcome, watch), &conclusion(outcome, watch));
    write_figures(page, outcome, watch);
    write_objectives(page, outcome, watch);
    write_log(page, watch);
    if !outcome.events.is_empty() {
        events::write(page, outcome);
    }
    page.charts();
    page.section("Method");
    page.fact("Watch", &describe_method(outcome, watch));
    method::write(page, outcome);
}

fn targets<'a>(
    outcome: &'a Outcome,
    watch: &'a Watch,
) -> impl Iterator<Item = (&'a WatchedTarget, &'a Run)> {
    watch.targets.iter().zip(&outcome.runs)
}

fn tone(outcome: &Outcome, watch: &Watch) -> Tone {
    let objectives = || watch.targets.iter().flat_map(|target| &target.objectives);
    if outcome.status == Status::Failed
        || watch.targets.iter().any(|target| target.is_stalled || target.host_lost_s.is_some())
        || objectives().any(|objective| objective.miss_count > 0)
    {
        Tone::Bad
    } else if watch.targets.iter().any(|target| target.stall_count > 0)
        || outcome.journal_state.is_some()
        || outcome.has_missed_objective()
    {
        Tone::Warning
    } else {
        Tone::Good
    }
}

pub fn conclusion(outcome: &Outcome, watch: &Watch) -> String {
    let time = utc_time(&watch.updated_at);
    let mut sentences = Vec::from_iter(match outcome.journal_state {
        Some(JournalState::Running) => {
            Some(format!("The watch is still running. This is its state at {time} UTC."))
        }
        Some(JournalState::Killed) => {
            Some(format!("The watch did not end properly. This is its state at {time} UTC."))
        }
        None => None,
    });
    let mut by_urgency: Vec<_> = targets(outcome, watch).collect();
    by_urgency.sort_by_key(|(target, run)| {
        let was_never_lost = target.host_lost_s.is_none();
        (!target.is_stalled, was_never_lost, !run.has_missed_objective(), target.stall_count == 0)
    });
    for (target, run) in by_urgency.iter().take(MAX_CONCLUDED_TARGETS) {
        sentences.extend(host_loss_sentence(target));
        sentences.push(stall_sentence(target, run, watch));
        sentences.extend(objective_sentences(target, run, outcome.journal_state.is_some()));
        sentences.extend(pause_sentence(&target.path, &watch.log));
    }
    if by_urgency.len() > MAX_CONCLUDED_TARGETS {
        sentences.push(format!("The tables have all {} targets.", by_urgency.len()));
    }
    sentences.join(" ")
}

fn host_loss_sentence(target: &WatchedTarget) -> Option<String> {
    let lost_time = show_seconds(target.host_lost_s?);
    let when = if target.is_host_lost {
        "and had not come back".to_owned()
    } else {
        format!("for {lost_time}")
    };
    Some(format!("The host of {} was lost {when}, so nothing is known of that time.", target.path))
}

fn stall_sentence(target: &WatchedTarget, run: &Run, watch: &Watch) -> String {
    let path = &target.path;
    let Some(longest_s) = target.longest_stall_s else {
        let mut time = show_seconds(run.duration_s);
        if target.host_lost_s.is_some() {
            time = format!("the {time} for which it was watched");
        }
        return match (run.ops.total.ops, watch.is_passive) {
            (0, true) => format!("The disks of {path} had no I/O in {time}."),
            (0, false) => format!("Nothing was measured on {path}."),
            (_, true) => format!("The disks of {path} had no stall in {time}."),
            (_, false) => format!("{path} had no stall in {time}."),
        };
    };
    let longest = show_seconds(longest_s);
    let mut sentence = match target.stall_count {
        1 => format!("{path} stalled once, for {longest}"),
        count => format!("{path} stalled {}, for up to {longest}", counted(count, "time")),
    };
    if target.is_stalled {
        sentence += ", and had not recovered";
    }
    sentence + "."
}

/// A stall that falls within a pause is never seen, so the conclusion does not cover that time.
/// The log may have dropped earlier pauses.
fn pause_sentence(path: &str, events: &[WatchEvent]) -> Option<String> {
    let pauses = events.iter().filter(|one| one.kind == WatchEventKind::Paused && one.path == path);
    let paused_s = pauses.filter_map(|pause| pause.duration_s).reduce(|sum, one| sum + one)?;
    Some(format!(
        "That leaves out at least {} in which iogauge or its machine was paused.",
        show_seconds(paused_s)
    ))
}

fn objective_sentences(target: &WatchedTarget, run: &Run, is_partial: bool) -> Vec<String> {
    let mut missed = Vec::new();
    let mut undecided = Vec::new();
    let mut met = Vec::new();
    for (watched, overall) in target.objectives.iter().zip(&run.objectives) {
        let is_met_so_far = is_partial && watched.state == WindowVerdict::Met;
        if watched.miss_count > 0 {
            missed.push(&watched.slo);
        } else if overall.met || is_met_so_far {
            met.push(&watched.slo);
        } else {
            undecided.push(&watched.slo);
        }
    }
    let mut sentences = Vec::new();
    if !missed.is_empty() {
        sentences.push(format!("It missed {}.", listed(&missed)));
    }
    if !undecided.is_empty() {
        sentences.push(format!(
            "Whether it meets {} is undecided, because operations failed, were still waiting, or \
             were not measured.",
            listed(&undecided)
        ));
    }
    if !met.is_empty() {
        let when = if is_partial { "in the latest window" } else { "in every window" };
        sentences.push(format!("It met {} {when}.", listed(&met)));
    }
    sentences
}

fn write_figures(page: &mut Page, outcome: &Outcome, watch: &Watch) {
    let mut footnote = FewSamplesFootnote::default();
    let mut rows = Vec::new();
    for (target, run) in targets(outcome, watch) {
        for (kind_name, stats) in run.ops.kinds() {
            let latency = &stats.latency_ns;
            let mut row = vec![
                target.path.clone(),
                kind_name.to_owned(),
                optional_text(stats.iops, show_number),
                optional_text(latency.mean, show_ns),
            ];
            if !watch.is_passive {
                for (pct, latency_ns) in [(50.0, latency.p50), (99.0, latency.p99)] {
                    let latency_ns = latency_ns.map(|ns| ns as f64);
                    row.push(footnote.percentile_cell(latency_ns, latency.supports(pct)));
                }
                row.push(optional_text(latency.max, |ns| show_ns(ns as f64)));
            }
            rows.push(row);
        }
    }
    if !rows.is_empty() {
        let header = ["", "", "IOPS", "Mean", "p50", "p99", "Max"];
        page.table(if watch.is_passive { &header[..4] } else { &header }, &rows, 2);
        footnote.write(page);
    }
}

fn write_objectives(page: &mut Page, outcome: &Outcome, watch: &Watch) {
    let mut rows = Vec::new();
    for (target, run) in targets(outcome, watch) {
        for (watched, overall) in target.objectives.iter().zip(&run.objectives) {
            rows.push(objective_row(&target.path, watched, overall));
        }
    }
    if !rows.is_empty() {
        page.section("Objectives");
        let header = ["", "Objective", "Latest window", "Worst window", "Misses", "Missed for"];
        page.table(&header, &rows, 3);
    }
}

fn objective_row(path: &str, watched: &WatchedObjective, overall: &Objective) -> Vec<String> {
    let slo = Slo::parse(&watched.slo).ok();
    let show = |value: Option<f64>| match (&slo, value) {
        (Some(slo), Some(value)) => slo.show(value),
        _ => "not measured".to_owned(),
    };
    let mark = if overall.few_samples { FEW_SAMPLES_MARK } else { "" };
    vec![
        path.to_owned(),
        watched.slo.clone(),
        format!("{}, {}", watched.state, show(watched.value)),
        format!("{mark}{}", show(overall.value)),
        grouped(watched.miss_count),
        show_seconds(watched.missed_s),
    ]
}

fn write_log(page: &mut Page, watch: &Watch) {
    if watch.log.is_empty() {
        return;
    }
    page.section("Log");
    let max_events = if page.detail == DetailLevel::Brief { MAX_BRIEF_EVENTS } else { usize::MAX };
    let hidden_count = watch.log.len().saturating_sub(max_events);
    if hidden_count > 0 {
        let events = counted(hidden_count as u64, "earlier event");
        page.paragraph(Tone::Dim, &format!("--verbose also shows {events}."));
    } else if watch.dropped_events > 0 {
        let events = counted(watch.dropped_events, "earlier event");
        page.paragraph(Tone::Dim, &format!("The result no longer holds {events}."));
    }
    for event in &watch.log[hidden_count..] {
        let time = utc_time_as(&event.at, "%Y-%m-%d %H:%M:%S%.1f UTC");
        let path = if watch.targets.len() > 1 { format!(" {}", event.path) } else { String::new() };
        page.fact(&time, &format!("{}{path}: {}", event.kind, event.message));
    }
}

fn describe_method(outcome: &Outcome, watch: &Watch) -> String {
    let mut probes: Vec<String> = Vec::new();
    for stream in outcome.runs.iter().flat_map(|run| run.test.streams()) {
        if !probes.contains(&stream.describe()) {
            probes.push(stream.describe());
        }
    }
    let source = if watch.is_passive {
        "the disks' counters, with no load".to_owned()
    } else {
        probes.join("; ")
    };
    format!("{source}; windows of {}", show_seconds(watch.window_s))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_conclusion_names_the_time_that_a_target_was_not_watched() {
        let event = |kind, path: &str, duration_s| WatchEvent {
            kind,
            path: path.to_owned(),
            duration_s: Some(duration_s),
            ..WatchEvent::default()
        };
        let events = [
            event(WatchEventKind::Paused, "/a", 3.0),
            event(WatchEventKind::Paused, "/b", 3.0),
            event(WatchEventKind::Recovery, "/a", 1.0),
            event(WatchEventKind::Paused, "/a", 4.0),
        ];
        assert!(pause_sentence("/a", &events).unwrap().contains("at least 7 s"));
        assert_eq!(pause_sentence("/c", &events), None);
    }
}
