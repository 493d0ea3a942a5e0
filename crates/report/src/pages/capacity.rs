//! The answer of a capacity search, and the table of the loads that it tried.

use iogauge_core::judge::{CheckId, Outcome, Run, capture_caveats};
use iogauge_core::schema::v1::result::{Capacity, CapacityPoint, LackOfSpace};
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_bytes, show_ns, show_number};
use iogauge_core::workload::Slo;

use super::capacity_answer;
use super::capacity_fit::{interval_text, ranking_sentence, verdict_sentences, write_ranking};
use super::few_samples::FewSamplesFootnote;
use super::latency_changes::latency_sentence;
use crate::charts::capacity::latency_by_load;
use crate::formatting::optional_text;
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Page, Section, Tone};

pub fn page(outcome: &Outcome, capacity: &Capacity, detail: DetailLevel) -> Page {
    let Some(run) = outcome.decisive_runs().next() else {
        return Page::new(detail, Answer::new(Tone::Warning, "Nothing was measured"));
    };
    let mut page = Page::new(detail, capacity_answer::answer(outcome, capacity, run));
    capacity_answer::write_figures(&mut page, outcome, capacity, run);
    page.set_chart((capacity.curve.len() > 1).then(|| latency_by_load(outcome, capacity)));
    page.next_step(capacity_answer::next_step(capacity, run));
    write_lack_of_space(&mut page, capacity);
    if let Some(sentence) = latency_sentence(&capacity.latency_changes) {
        page.note(&sentence);
    }
    write_curve(page.evidence(FIGURES_TITLE), outcome, capacity);
    page
}

fn describe_lack(lack: LackOfSpace) -> String {
    let [free, data] = [lack.free_bytes, lack.data_bytes].map(show_bytes);
    format!("has only {free} free for {data} of data")
}

fn write_lack_of_space(page: &mut Page, capacity: &Capacity) {
    if let Some(lack) = capacity.lack_of_space {
        page.answer.add_problem(Tone::Warning, &format!("it {}", describe_lack(lack)));
        page.urgent_step(
            "Unless the data is already there, choose larger storage before you move it.",
        );
    }
    for candidate in &capacity.candidates {
        if let Some(lack) = candidate.capacity.lack_of_space {
            page.warning(&format!("{} {}.", candidate.path, describe_lack(lack)));
        }
    }
}

/// The capacity in users. A workload that never had more than one user is about IOPS instead.
pub fn counted_users(outcome: &Outcome, capacity: &Capacity, run: &Run) -> Option<u64> {
    let mut all_streams = outcome.runs.iter().flat_map(|run| run.test.streams());
    capacity.users.filter(|_| run.test.is_application() || all_streams.any(|it| it.users() > 1))
}

pub fn conclusion(outcome: &Outcome, capacity: &Capacity) -> String {
    let Some(run) = outcome.decisive_runs().next() else {
        return "Nothing was measured.".to_owned();
    };
    if capacity.curve.is_empty() {
        return "No load was tried.".to_owned();
    }
    let mut sentences = Vec::from_iter(ranking_sentence(&capacity.candidates));
    sentences.extend(verdict_sentences(capacity, run));
    sentences.extend(capacity.lack_of_space.map(|lack| format!("It {}.", describe_lack(lack))));
    sentences.extend(latency_sentence(&capacity.latency_changes));
    sentences.extend(capture_caveats(&run.test));
    sentences.push(match run.test.load.operation_noun() {
        Some(noun) => application_answer(capacity, run, noun),
        None => storage_answer(outcome, capacity, run),
    });
    if let Some(untried_pct) = capacity.untried_percent {
        sentences.push(format!(
            "The search was cut short, and the capacity may be up to {untried_pct:.0}% greater. \
             Allow more time with --budget."
        ));
    }
    sentences.join(" ")
}

/// The interval in the unit of the answer, unless the verdict has given it as a load factor.
fn interval_phrase(capacity: &Capacity) -> String {
    let interval = capacity.users_ci95.or(capacity.iops_ci95);
    optional_text(interval.filter(|_| capacity.verdict.is_none()), |ends| {
        format!(" (95% interval: {})", interval_text(ends, show_number))
    })
}

fn objectives_text(run: &Run) -> String {
    let describe = |slo: &Slo| match slo.baseline_ns() {
        Some(_) => format!("{slo} (which is {})", show_ns(slo.limit())),
        None => slo.to_string(),
    };
    run.test.slo.iter().map(describe).collect::<Vec<_>>().join(" and ")
}

fn confirmation_sentence(capacity: &Capacity) -> &'static str {
    if capacity.confirmed {
        "A longer run confirmed it."
    } else {
        "This was not confirmed by a longer run."
    }
}

fn storage_answer(outcome: &Outcome, capacity: &Capacity, run: &Run) -> String {
    let objectives = objectives_text(run);
    let Some(iops) = capacity.iops else {
        let lowest_iops =
            optional_text(capacity.curve.first(), |point| show_number(point.offered_iops));
        let problem = capacity.limit.as_deref().unwrap_or("it was missed");
        return format!("No load met {objectives}: even at {lowest_iops} IOPS, {problem}.");
    };

    let load = match counted_users(outcome, capacity, run) {
        Some(users) => format!("{} ({} IOPS)", counted(users, "user"), show_number(iops)),
        None => format!("{} IOPS", show_number(iops)),
    };
    let operations = match run.test.streams() {
        [stream] => format!(" of {}", stream.describe_operations()),
        _ => String::new(),
    };
    let latency = optional_text(run.ops.main_stats_of_whole_load().latency_ns.mean, |mean_ns| {
        format!(", at a mean latency of {}", show_ns(mean_ns))
    });
    let higher_load = match &capacity.limit {
        Some(problem) => format!("At a higher load, {problem}."),
        None => "No higher load failed, so the capacity may be greater.".to_owned(),
    };
    format!(
        "The storage carries {load}{operations}{} within {objectives}{latency}. {} {higher_load}",
        interval_phrase(capacity),
        confirmation_sentence(capacity)
    )
}

fn application_answer(capacity: &Capacity, run: &Run, operation_noun: &str) -> String {
    let objectives = objectives_text(run);
    let bottleneck = match capacity.bottleneck {
        Some(resource) => format!("The limit was {}.", resource.name()),
        None => "The runs do not show that the CPU, memory or the disk was the limit.".to_owned(),
    };
    let (Some(users), Some(rate)) = (capacity.users, capacity.iops) else {
        let problem = capacity.limit.as_deref().unwrap_or("it was missed");
        return match capacity.curve.first().and_then(|point| point.users) {
            Some(users @ 2..) => format!("Even with {users} users, {problem}. {bottleneck}"),
            _ => format!("Even one user missed {objectives}: {problem}. {bottleneck}"),
        };
    };
    let subject = if run.hosts.len() > 1 { "These hosts carry" } else { "This machine carries" };
    let more_users = match &capacity.limit {
        Some(problem) if capacity.untried_percent.is_some() => {
            format!("With the next number of users that was tried, {problem}. {bottleneck}")
        }
        Some(problem) => format!("With more users, {problem}. {bottleneck}"),
        None => "More users were not tried.".to_owned(),
    };
    format!(
        "{subject} {}{} within {objectives}, at {} {operation_noun}s a second. {} {more_users}",
        counted(users, "user"),
        interval_phrase(capacity),
        show_number(rate),
        confirmation_sentence(capacity)
    )
}

fn write_curve(section: &mut Section, outcome: &Outcome, capacity: &Capacity) {
    if let Some(best) = capacity.candidates.first() {
        write_ranking(section, &capacity.candidates);
        section.paragraph(Tone::Dim, &format!("The loads that were tried on {}:", best.path));
    }
    let mut footnote = FewSamplesFootnote::default();
    let mut rows = Vec::new();
    for point in &capacity.curve {
        let run = outcome.runs.get(point.run);
        let has_enough_samples =
            run.is_some_and(|run| run.ops.main_stats_of_whole_load().latency_ns.supports(99.0));
        rows.push(vec![
            point.users.map_or(show_number(point.offered_iops), |users| grouped(users.into())),
            optional_text(point.iops, show_number),
            optional_text(point.mean_ns, show_ns),
            footnote.percentile_cell(point.p99_ns, has_enough_samples),
            remarks(capacity, point),
        ]);
    }
    let header = if capacity.curve.iter().any(|point| point.users.is_some()) {
        ["Users", "Per second", "Mean", "p99", ""]
    } else {
        ["Offered", "IOPS", "Mean", "p99", ""]
    };
    section.table(&header, &rows, 0);
    footnote.write(section);
    if outcome.runs.iter().any(|run| run.check(CheckId::Profile).is_some()) {
        let remark = "The offered rate is the mean of the whole load. A run plays its busiest part, \
                      and so may do more.";
        section.paragraph(Tone::Dim, remark);
    }
    section.blank_line();
}

fn remarks(capacity: &Capacity, point: &CapacityPoint) -> String {
    let mut remarks = vec![point.missed.as_deref().unwrap_or("met")];
    if point.confirms {
        remarks.push("longer run");
    }
    if point.iops.is_some() && point.iops == capacity.knee_iops {
        remarks.push("knee");
    }
    remarks.join(", ")
}
