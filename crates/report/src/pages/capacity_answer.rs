//! The top of the page of a capacity search: the answer, the large figures and the next step.

use iogauge_core::judge::{FitFinding, Outcome, Run, judge_fit};
use iogauge_core::schema::v1::result::Capacity;
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_number};

use super::capacity::counted_users;
use super::capacity_fit::{describe_load, interval_text, rival_of_best, show_factor};
use super::objectives::{self, worst_objectives};
use crate::formatting::{Estimate, Quantity, optional_text};
use crate::names::{capitalised, first_names, short_name};
use crate::page::{Answer, Figure, Page, Tone};

/// `run` is the run that gave the answer.
pub fn answer(outcome: &Outcome, capacity: &Capacity, run: &Run) -> Answer {
    if capacity.curve.is_empty() {
        return Answer::new(Tone::Warning, "No load was tried");
    }
    let mut answer =
        verdict_answer(capacity, run).unwrap_or_else(|| amount_answer(outcome, capacity, run));
    if let Some(rival) = rival_of_best(&capacity.candidates)
        && answer.tone() == Tone::Good
    {
        let doubt = format!("it was not shown to be better than {}", short_name(&rival.path));
        answer.add_doubt(Tone::Plain, &doubt);
    }
    answer
}

fn subject(capacity: &Capacity, run: &Run) -> String {
    match &capacity.candidates[..] {
        [best, _, ..] => format!("the best candidate, {},", short_name(&best.path)),
        _ if !run.test.is_application() => "the storage".to_owned(),
        _ if run.hosts.len() > 1 => "this group of hosts".to_owned(),
        _ => "this machine".to_owned(),
    }
}

/// It is `None` if the workload stated no load.
fn verdict_answer(capacity: &Capacity, run: &Run) -> Option<Answer> {
    let finding = judge_fit(capacity, run)?;
    let factor = capacity.load_factor?;
    let share = show_factor(factor, factor);
    let subject = subject(capacity, run);
    let load = format!("your load of {}", describe_load(capacity.stated_load?, run));
    let undecided = |reason: String| Answer::new(Tone::Warning, &format!("Undecided: {reason}"));
    Some(match finding {
        FitFinding::Carries => {
            Answer::new(Tone::Good, &format!("Yes: {subject} carries {share} times {load}"))
        }
        FitFinding::DoesNotCarry if factor == 0.0 => {
            Answer::new(Tone::Bad, &format!("No: {subject} does not carry {load}"))
        }
        FitFinding::DoesNotCarry => {
            Answer::new(Tone::Bad, &format!("No: {subject} carries only {share} of {load}"))
        }
        FitFinding::TooClose => undecided(format!("{load} is too close to what {subject} carries")),
        FitFinding::CpuThrottled => undecided("a CPU quota may have been the limit".to_owned()),
        FitFinding::FailedOnce => undecided(format!(
            "{subject} carried {share} times {load}, yet a run at or below your load failed"
        )),
        FitFinding::NotConfirmed => {
            undecided(format!("only short runs showed that {subject} carries {load}"))
        }
        // The failed check or the caveat of the capture is added as a doubt.
        FitFinding::CheckFailed | FitFinding::DemandUnknown => {
            undecided(format!("{subject} seems to carry {load}"))
        }
    })
}

fn amount_answer(outcome: &Outcome, capacity: &Capacity, run: &Run) -> Answer {
    let slos: Vec<String> = run.test.slo.iter().map(ToString::to_string).collect();
    let objectives = match slos.len() {
        0..=2 => first_names(&slos, 2),
        count => format!("all {count} objectives"),
    };
    let Some(amount) = amount_text(outcome, capacity, run) else {
        return Answer::new(Tone::Bad, &format!("No load met {objectives}"));
    };
    let at_least = if capacity.limit.is_none() { "at least " } else { "" };
    let subject = capitalised(&subject(capacity, run));
    let claim = format!("{subject} carries {at_least}{amount} within {objectives}");
    let mut answer = Answer::new(Tone::Good, &claim);
    if !capacity.confirmed {
        answer.add_doubt(Tone::Warning, "no longer run has confirmed that");
    }
    if let Some(pct) = capacity.untried_percent {
        answer.add_doubt(Tone::Plain, &format!("up to {pct:.0}% more was not tried"));
    }
    answer
}

/// The capacity in users or in IOPS. It is `None` if no load met the objectives.
fn amount_text(outcome: &Outcome, capacity: &Capacity, run: &Run) -> Option<String> {
    let iops = capacity.iops?;
    Some(match counted_users(outcome, capacity, run) {
        Some(users) => counted(users, "user"),
        None => format!("{} IOPS", iops_rounded_down(iops, capacity)),
    })
}

/// It has the digits that its interval supports, and never promises more than was carried.
fn iops_rounded_down(iops: f64, capacity: &Capacity) -> String {
    let half_width =
        capacity.iops_ci95.map_or(0.0, |(low, high)| (high.unwrap_or(iops) - low) / 2.0);
    if iops < 100.0 || half_width < 1.0 {
        return show_number(iops);
    }
    // Two digits are always kept, because rounding down to one could lose half of the figure.
    let step = 10f64.powf(half_width.min(iops / 10.0).log10().floor());
    grouped(((iops / step).floor() * step) as u64)
}

pub fn write_figures(page: &mut Page, outcome: &Outcome, capacity: &Capacity, run: &Run) {
    let interval = match counted_users(outcome, capacity, run) {
        Some(_) => capacity.users_ci95.map(|ends| interval_text(ends, show_number)),
        None => {
            let show = |iops| iops_rounded_down(iops, capacity);
            capacity.iops_ci95.map(|ends| interval_text(ends, show))
        }
    };
    let interval = optional_text(interval, |ends| format!("95% interval: {ends}"));
    let amount = amount_text(outcome, capacity, run);
    page.add_figure(
        Figure::new("Capacity", amount.as_deref().unwrap_or("none")).with_remark(&interval),
    );
    if let Some(load) = capacity.stated_load {
        page.add_figure(Figure::new("Your load", &describe_load(load, run)));
    }
    let place = if amount.is_some() { "at the capacity" } else { "at the lightest load" };
    for figure in objectives::figures(&worst_objectives(&[run])).into_iter().take(1) {
        page.add_figure(Figure { label: format!("{} {place}", figure.label), ..figure });
    }
    if let Some(resource) = capacity.bottleneck {
        page.add_figure(Figure::new("The limit was", resource.name()));
    }
    let has_mean_objective = run.test.slo.iter().any(|slo| slo.subject() == "mean");
    let mean_ns = run.ops.main_stats_of_whole_load().latency_ns.mean;
    if let Some(mean_ns) = mean_ns.filter(|_| !has_mean_objective) {
        let mean = Estimate::new(Quantity::Latency, mean_ns, None);
        page.add_figure(Figure::new(&format!("Mean latency {place}"), &mean.text()));
    }
}

pub fn next_step(capacity: &Capacity, run: &Run) -> &'static str {
    const LONGER: &str = "To narrow the answer, search again with a longer `--budget`.";
    match judge_fit(capacity, run) {
        Some(FitFinding::TooClose | FitFinding::NotConfirmed) => LONGER,
        Some(FitFinding::CheckFailed | FitFinding::DemandUnknown) => {
            "Search again when the warnings below are dealt with."
        }
        Some(FitFinding::CpuThrottled) => "Raise the CPU quota, and search again.",
        Some(FitFinding::FailedOnce) => {
            "To see how often that happens, run your load for longer with `iogauge run`, or use \
             `iogauge watch`."
        }
        Some(FitFinding::DoesNotCarry) => {
            "Try faster storage, or spread the load. `iogauge xray` shows whether a cap holds this \
             storage back."
        }
        _ if capacity.iops.is_none() => "Relax the objectives, or try faster storage.",
        _ if !capacity.confirmed || capacity.untried_percent.is_some() => LONGER,
        Some(FitFinding::Carries) => {
            "Before you rely on it, give the same target, load and `--slo` to `iogauge run`, with a \
             `--duration` as long as your busiest period."
        }
        None => "Plan on less than this load, to leave room for peaks and for growth.",
    }
}
