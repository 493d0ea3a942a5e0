//! The first sentences of a capacity result: whether the storage carries the user's load, and which
//! of several candidates is best.

use iogauge_core::judge::{FitFinding, Run, judge_fit};
use iogauge_core::schema::v1::result::{Candidate, Capacity, CapacityInterval, StatedLoad};
use iogauge_core::text::counted;
use iogauge_core::units::{grouped, show_number};

use crate::formatting::optional_text;
use crate::page::Section;

/// It is `None` if the workload stated no load. `run` is the run that gave the answer.
pub fn verdict_sentences(capacity: &Capacity, run: &Run) -> Option<String> {
    let finding = judge_fit(capacity, run)?;
    let factor = capacity.load_factor?;
    let load = format!("your load of {}", describe_load(capacity.stated_load?, run));
    let interval = interval_text(capacity.load_factor_ci95?, |end| show_factor(end, factor));
    let carried = if factor < 1.0 {
        format!("{} of {load} (95% interval: {interval})", show_factor(factor, factor))
    } else {
        format!("{} times {load} (95% interval: {interval})", show_factor(factor, factor))
    };
    let doubt = match finding {
        FitFinding::Carries => return Some(format!("Yes: it carries {carried}.")),
        FitFinding::DoesNotCarry if factor == 0.0 => {
            return Some(format!("No: it does not carry {load}, nor any part that was tried."));
        }
        FitFinding::DoesNotCarry => return Some(format!("No: {carried}.")),
        FitFinding::TooClose => {
            "Your load lies within that interval; a longer --budget narrows the interval."
        }
        FitFinding::NotConfirmed => "Only short runs showed that; allow more time with --budget.",
        FitFinding::CpuThrottled => "A CPU quota throttled iogauge, and may have been the limit.",
        FitFinding::FailedOnce => "But a run at or below your load failed.",
        FitFinding::CheckFailed => "That counts only when no check fails.",
        // The caveat of the capture follows, and gives the reason.
        FitFinding::DemandUnknown => return Some(format!("Undecided: it carried {carried}.")),
    };
    Some(format!("Undecided: it carried {carried}. {doubt}"))
}

pub fn describe_load(load: StatedLoad, run: &Run) -> String {
    let on_average = if run.test.has_profile() { " on average" } else { "" };
    match load.users {
        Some(users) => counted(users, "user"),
        None => format!("{} IOPS{on_average}", optional_text(load.iops, show_number)),
    }
}

/// A load factor as `63%` or `2.3`, whichever suits `answer_factor`. It is rounded down, so that a
/// load that does not fit never shows as 100%.
pub fn show_factor(factor: f64, answer_factor: f64) -> String {
    // Keeps a value such as 0.29 from being rounded down because of a floating-point error.
    const SLACK: f64 = 1e-9;
    let rounded_down =
        |value: f64, steps: f64| show_number((value * steps + SLACK).floor() / steps);
    if answer_factor < 1.0 {
        let steps = if factor < 0.1 { 10.0 } else { 1.0 };
        return format!("{}%", rounded_down(100.0 * factor, steps));
    }
    let steps = match answer_factor {
        ..2.0 => 100.0,
        ..20.0 => 10.0,
        ..100.0 => 1.0,
        _ => 0.1,
    };
    rounded_down(factor, steps)
}

pub fn interval_text((low, high): CapacityInterval, show: impl Fn(f64) -> String) -> String {
    match high {
        Some(high) => format!("{} to {}", show(low), show(high)),
        None => format!("{} or more", show(low)),
    }
}

/// The interval of the capacity in users, or else in IOPS.
fn own_interval(capacity: &Capacity) -> Option<CapacityInterval> {
    capacity.users_ci95.or(capacity.iops_ci95)
}

/// The first of the other candidates that was not shown to be worse than the best.
pub fn rival_of_best(candidates: &[Candidate]) -> Option<&Candidate> {
    let (best, others) = candidates.split_first()?;
    best.capacity.iops?;
    let (best_low, _) = own_interval(&best.capacity)?;
    let overlaps = |other: &&Candidate| {
        own_interval(&other.capacity).is_some_and(|(_, high)| high.is_none_or(|h| h >= best_low))
    };
    others.iter().find(overlaps)
}

/// It is `None` unless several targets were searched and one of them carries some load.
pub fn ranking_sentence(candidates: &[Candidate]) -> Option<String> {
    let [best, second, ..] = candidates else { return None };
    best.capacity.iops.and(own_interval(&best.capacity))?;
    let count = counted(candidates.len() as u64, "candidate");
    Some(match rival_of_best(candidates) {
        Some(rival) => format!(
            "Of {count}, {} came first, but was not shown to be better than {}.",
            best.path, rival.path
        ),
        None => format!("Of {count}, {} is the best, ahead of {}.", best.path, second.path),
    })
}

pub fn write_ranking(section: &mut Section, candidates: &[Candidate]) {
    let counts_users = candidates.iter().any(|candidate| candidate.capacity.users_ci95.is_some());
    let has_stated_load = candidates.iter().any(|candidate| candidate.capacity.verdict.is_some());
    let mut header = vec!["Candidate", if counts_users { "Users" } else { "IOPS" }, "95% interval"];
    if has_stated_load {
        header.extend(["Times your load", "Carries it"]);
    }
    let mut rows = Vec::new();
    for (index, Candidate { path, error, capacity }) in candidates.iter().enumerate() {
        let load = if counts_users {
            optional_text(capacity.users, grouped)
        } else {
            capacity.iops.map_or("none".to_owned(), show_number)
        };
        let mut row = vec![
            format!("{}. {path}", index + 1),
            load,
            optional_text(own_interval(capacity), |ends| interval_text(ends, show_number)),
        ];
        if has_stated_load {
            row.push(optional_text(capacity.load_factor, |factor| show_factor(factor, 1.0)));
            row.push(optional_text(capacity.verdict, |verdict| verdict.to_string()));
        }
        row.extend(error.clone());
        rows.push(row);
    }
    section.table(&header, &rows, 1);
    section.blank_line();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(factor: f64, interval: CapacityInterval) -> String {
        let capacity = Capacity {
            confirmed: true,
            stated_load: Some(StatedLoad { iops: Some(1000.0), users: None }),
            load_factor: Some(factor),
            load_factor_ci95: Some(interval),
            ..Capacity::default()
        };
        verdict_sentences(&capacity, &Run::default()).unwrap()
    }

    #[test]
    fn the_verdict_follows_the_interval_and_never_rounds_up() {
        assert_eq!(
            verdict(2.38, (2.21, Some(2.5))),
            "Yes: it carries 2.3 times your load of 1,000 IOPS (95% interval: 2.2 to 2.5)."
        );
        assert_eq!(
            verdict(0.636, (0.6, Some(0.66))),
            "No: 63% of your load of 1,000 IOPS (95% interval: 60% to 66%)."
        );
        assert!(verdict(1.04, (0.97, Some(1.1))).starts_with("Undecided: it carried 1.04 times"));
        assert!(verdict(0.999, (0.9, None)).starts_with("Undecided: it carried 99% of"));
    }
}
