//! The page of a watch: whether the storage stalled, its objectives, and the log.

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::bucket::RequestCounts;
use iogauge_core::schema::v1::result::{
    JournalState, Objective, Status, Watch, WatchEvent, WatchEventKind, WatchedObjective,
    WatchedTarget, WindowVerdict,
};
use iogauge_core::text::{counted, listed, printable};
use iogauge_core::units::{grouped, show_ns, show_number, show_seconds};
use iogauge_core::workload::Slo;

use super::few_samples::FewSamplesFootnote;
use super::method::METHOD_TITLE;
use super::objectives::JudgedObjective;
use crate::charts::answer_of_runs;
use crate::formatting::{FEW_SAMPLES_MARK, optional_text, utc_time, utc_time_as};
use crate::names::{first_names, objective_subject, operation_name, short_name};
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Section, Tone};

const MAX_BRIEF_EVENTS: usize = 20;
const MAX_CONCLUDED_TARGETS: usize = 4;

pub fn page(outcome: &Outcome, watch: &Watch, detail: DetailLevel) -> Page {
    let by_urgency = targets_by_urgency(outcome, watch);
    let mut page = Page::new(detail, answer(outcome, watch, &by_urgency));
    if let Some(&(target, run)) = by_urgency.first() {
        page.add_figures(figures(target, run, by_urgency.len() > 1));
        let slos = target.objectives.iter().filter_map(|watched| Slo::parse(&watched.slo).ok());
        let mut chart = answer_of_runs::of_watch(outcome, run, &Vec::from_iter(slos));
        if let Some(chart) = &mut chart
            && by_urgency.len() > 1
        {
            chart.title += &format!(" on {}", printable(&target.path));
        }
        page.set_chart(chart);
    }
    if watch.targets.iter().any(|target| target.host_lost_s.is_some()) {
        page.next_step("Look in the log of the lost host, or in the events of the lost pod.");
    }
    page.next_step(if watch.targets.iter().any(has_had_trouble) {
        "Look in the kernel's log and in the storage's own log at the times of these events."
    } else if watch.is_passive && outcome.runs.iter().any(|run| run.ops.total.ops == 0) {
        "An idle disk shows no stall. To probe it, leave out `--passive`."
    } else {
        "To catch a rarer stall, watch for longer."
    });
    for &(target, run) in &by_urgency {
        write_warnings(&mut page, target, run, outcome, watch);
    }
    write_figures(page.evidence(FIGURES_TITLE), outcome, watch);
    write_objectives(page.evidence("Objectives"), outcome, watch);
    write_log(page.evidence("The log"), watch, detail);
    page.folded(METHOD_TITLE).fact("Watch", &describe_method(outcome, watch));
    page
}

fn targets<'a>(
    outcome: &'a Outcome,
    watch: &'a Watch,
) -> impl Iterator<Item = (&'a WatchedTarget, &'a Run)> {
    watch.targets.iter().zip(&outcome.runs)
}

fn has_missed(target: &WatchedTarget) -> bool {
    target.objectives.iter().any(|objective| objective.miss_count > 0)
}

fn has_had_trouble(target: &WatchedTarget) -> bool {
    target.is_stalled || target.stall_count > 0 || has_missed(target)
}

fn targets_by_urgency<'a>(
    outcome: &'a Outcome,
    watch: &'a Watch,
) -> Vec<(&'a WatchedTarget, &'a Run)> {
    let mut targets: Vec<_> = targets(outcome, watch).collect();
    targets.sort_by_key(|(target, run)| {
        let is_measured = run.ops.total.ops > 0;
        let has_no_stall = target.stall_count == 0;
        (
            !target.is_stalled,
            target.host_lost_s.is_none(),
            !has_missed(target),
            has_no_stall,
            !run.has_missed_objective(),
            is_measured,
        )
    });
    targets
}

/// It is about the target that fared worst, which is the first of `by_urgency`.
fn answer(outcome: &Outcome, watch: &Watch, by_urgency: &[(&WatchedTarget, &Run)]) -> Answer {
    let Some(&(target, run)) = by_urgency.first() else {
        return Answer::new(Tone::Warning, "Nothing was watched");
    };
    let verdicts = SortedObjectives::of(target, run, outcome.journal_state.is_some());
    let about_stalls = stall_sentence(target, run, watch);
    let mut answer = if target.is_stalled {
        Answer::from_sentence(Tone::Bad, &about_stalls)
    } else if let Some(sentence) = host_loss_sentence(target) {
        Answer::from_sentence(Tone::Bad, &sentence)
    } else if !verdicts.missed.is_empty() {
        let claim =
            format!("{} missed {}", short_name(&target.path), first_names(&verdicts.missed, 2));
        let mut answer = Answer::new(Tone::Bad, &claim);
        if target.stall_count > 0 {
            answer.add_problem(Tone::Bad, "it stalled");
        }
        answer
    } else if target.stall_count > 0 || run.ops.total.ops == 0 {
        Answer::from_sentence(Tone::Warning, &about_stalls)
    } else if by_urgency.len() > 1 {
        let shortest_s = by_urgency.iter().map(|(_, run)| run.duration_s).fold(f64::MAX, f64::min);
        let count = by_urgency.len();
        Answer::new(
            Tone::Good,
            &format!("None of {count} targets stalled in {}", show_seconds(shortest_s)),
        )
    } else {
        Answer::from_sentence(Tone::Good, &about_stalls)
    };
    if outcome.status == Status::Failed {
        answer.add_problem(Tone::Bad, "the watch failed");
    }
    add_request_troubles(&mut answer, outcome);
    match outcome.journal_state {
        Some(JournalState::Running) => {
            answer.add_doubt(Tone::Warning, "the watch is still running")
        }
        Some(JournalState::Killed) => {
            answer.add_doubt(Tone::Warning, "the watch did not end properly")
        }
        None => {}
    }
    if answer.tone() != Tone::Bad {
        if !verdicts.undecided.is_empty() {
            let slos = first_names(&verdicts.undecided, 2);
            answer.add_doubt(Tone::Warning, &format!("whether it meets {slos} is undecided"));
        }
        if watch.log.iter().any(|event| event.kind == WatchEventKind::Paused) {
            answer.add_doubt(Tone::Warning, "iogauge was paused for part of the time");
        }
    }
    answer
}

/// A request to a bucket that is soon sent again makes no stall, but an application may not retry.
fn add_request_troubles(answer: &mut Answer, outcome: &Outcome) {
    let RequestCounts { attempts, throttled, failed, missing, .. } =
        super::bucket::all_requests(&outcome.runs);
    if missing > 0 {
        let operations = counted(missing, "operation");
        answer.add_problem(Tone::Bad, &format!("{operations} did not find a stored object"));
    }
    for (count, fate) in [(throttled, "throttled"), (failed, "failed")] {
        if count > 0 {
            let text =
                format!("the store {fate} {} of {}", grouped(count), counted(attempts, "request"));
            answer.add_doubt(Tone::Warning, &text);
        }
    }
}

fn figures(target: &WatchedTarget, run: &Run, is_one_of_several: bool) -> Vec<Figure> {
    let place =
        if is_one_of_several { format!(" on {}", short_name(&target.path)) } else { String::new() };
    let mut figures = Vec::new();
    let longest = optional_text(target.longest_stall_s, |it| {
        format!("the longest took {}", show_seconds(it))
    });
    let noun = if target.stall_count == 1 { "Stall" } else { "Stalls" };
    let stalls = Figure::new(&format!("{noun}{place}"), &grouped(target.stall_count));
    figures.push(stalls.with_remark(&longest).with_tone(Tone::Warning));
    let mut objectives: Vec<_> = target.objectives.iter().zip(&run.objectives).collect();
    objectives.sort_by_key(|(watched, _)| watched.miss_count == 0);
    for (watched, overall) in objectives.into_iter().take(2) {
        let judged = JudgedObjective::new(run, overall);
        let subject = judged.slo.as_ref().map_or("Objective".to_owned(), objective_subject);
        let slo = short_name(&watched.slo);
        let (tone, remark) = if watched.miss_count > 0 {
            (Tone::Bad, format!("MISSED {slo} for {}", show_seconds(watched.missed_s)))
        } else if overall.met {
            (Tone::Good, format!("met {slo}"))
        } else {
            (Tone::Warning, format!("undecided on {slo}"))
        };
        let figure = Figure::new(&format!("{subject}, worst window{place}"), &judged.value_text());
        figures.push(figure.with_remark(&remark).with_tone(tone));
    }
    figures.push(
        Figure::new("Watched for", &show_seconds(run.duration_s)).with_remark(place.trim_start()),
    );
    let mean_ns = run.ops.main_stats().latency_ns.mean;
    figures.extend(mean_ns.map(|ns| Figure::new(&format!("Mean latency{place}"), &show_ns(ns))));
    figures
}

fn write_warnings(
    page: &mut Page,
    target: &WatchedTarget,
    run: &Run,
    outcome: &Outcome,
    watch: &Watch,
) {
    let verdicts = SortedObjectives::of(target, run, outcome.journal_state.is_some());
    if let Some(error) = run.error.as_ref().or(outcome.error.as_ref()) {
        let place =
            if error.contains(&target.path) { String::new() } else { format!("{}: ", target.path) };
        page.alert(Tone::Bad, "ERROR", &format!("{place}{error}"));
    }
    // The answer speaks of one target, and of a lost host before all else.
    if watch.targets.len() > 1 || target.host_lost_s.is_some() {
        if let Some(sentence) = host_loss_sentence(target) {
            page.alert(Tone::Bad, "LOST", &sentence);
        }
        if !verdicts.missed.is_empty() {
            let text = format!("{} missed {}.", target.path, listed(&verdicts.missed));
            page.alert(Tone::Bad, "MISSED", &text);
        }
        if target.stall_count > 0 || run.ops.total.ops == 0 {
            page.warning(&stall_sentence(target, run, watch));
        }
    }
    if let Some(sentence) = pause_sentence(&target.path, &watch.log) {
        page.warning(&format!("{} {sentence}", stall_sentence(target, run, watch)));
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
    let by_urgency = targets_by_urgency(outcome, watch);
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

/// The objectives of one target by their verdicts.
#[derive(Debug, Default)]
struct SortedObjectives<'a> {
    missed: Vec<&'a String>,
    undecided: Vec<&'a String>,
    met: Vec<&'a String>,
}

impl<'a> SortedObjectives<'a> {
    fn of(target: &'a WatchedTarget, run: &Run, is_partial: bool) -> Self {
        let mut sorted = SortedObjectives::default();
        for (watched, overall) in target.objectives.iter().zip(&run.objectives) {
            let is_met_so_far = is_partial && watched.state == WindowVerdict::Met;
            if watched.miss_count > 0 {
                sorted.missed.push(&watched.slo);
            } else if overall.met || is_met_so_far {
                sorted.met.push(&watched.slo);
            } else {
                sorted.undecided.push(&watched.slo);
            }
        }
        sorted
    }
}

fn objective_sentences(target: &WatchedTarget, run: &Run, is_partial: bool) -> Vec<String> {
    let SortedObjectives { missed, undecided, met } = SortedObjectives::of(target, run, is_partial);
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

fn write_figures(section: &mut Section, outcome: &Outcome, watch: &Watch) {
    let mut footnote = FewSamplesFootnote::default();
    let mut rows = Vec::new();
    for (target, run) in targets(outcome, watch) {
        for (kind_name, stats) in run.ops.kinds() {
            let latency = &stats.latency_ns;
            let mut row = vec![
                target.path.clone(),
                operation_name(kind_name),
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
        section.table(if watch.is_passive { &header[..4] } else { &header }, &rows, 2);
        footnote.write(section);
        section.blank_line();
    }
}

fn write_objectives(section: &mut Section, outcome: &Outcome, watch: &Watch) {
    let mut rows = Vec::new();
    for (target, run) in targets(outcome, watch) {
        for (watched, overall) in target.objectives.iter().zip(&run.objectives) {
            rows.push(objective_row(&target.path, watched, overall));
        }
    }
    if !rows.is_empty() {
        let header = ["", "Objective", "Latest window", "Worst window", "Misses", "Missed for"];
        section.table(&header, &rows, 3);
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

fn write_log(section: &mut Section, watch: &Watch, detail: DetailLevel) {
    let max_events = if detail == DetailLevel::Brief { MAX_BRIEF_EVENTS } else { usize::MAX };
    let hidden_count = watch.log.len().saturating_sub(max_events);
    if hidden_count > 0 {
        let events = counted(hidden_count as u64, "earlier event");
        section.paragraph(Tone::Dim, &format!("--verbose also shows {events}."));
    } else if watch.dropped_events > 0 {
        let events = counted(watch.dropped_events, "earlier event");
        section.paragraph(Tone::Dim, &format!("The result no longer holds {events}."));
    }
    for event in &watch.log[hidden_count..] {
        let time = utc_time_as(&event.at, "%Y-%m-%d %H:%M:%S%.1f UTC");
        let path = if watch.targets.len() > 1 { format!(" {}", event.path) } else { String::new() };
        section.fact(&time, &format!("{}{path}: {}", event.kind, event.message));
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
