//! The messages of the events of a watch.

use super::rolling_objective::{ObjectiveChange, RollingObjective};
use super::stall_tracker::OpenStall;
use crate::text::counted;
use crate::units::{seconds, show_seconds};

/// What first showed a stall.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StallSign<'a> {
    Wait,
    Errors,
    NoMeasurement,
    Outage { reason: &'a str },
}

fn show_time(time_ns: u64) -> String {
    show_seconds(seconds(time_ns))
}

pub fn stall(sign: StallSign<'_>, stall: &OpenStall) -> String {
    match sign {
        StallSign::Wait => format!("I/O has waited for {}", show_time(stall.duration_ns())),
        StallSign::Errors => "I/O is failing".to_owned(),
        StallSign::NoMeasurement => "nothing can be measured".to_owned(),
        StallSign::Outage { reason } => format!("nothing can be measured: {reason}"),
    }
}

pub fn recovery(stall: &OpenStall) -> String {
    let mut message = format!("I/O works again after {}", show_time(stall.duration_ns()));
    if stall.errors > 0 {
        message += &format!(" and {}", counted(stall.errors, "failed attempt"));
    }
    message
}

pub fn objective_change(change: ObjectiveChange, objective: &RollingObjective) -> String {
    let slo = &objective.slo;
    let value = objective.record.value.map(|value| slo.show(value)).unwrap_or_default();
    let window = show_seconds(seconds(objective.covered_ns()).ceil().max(1.0));
    match change {
        ObjectiveChange::Missed => format!("{slo} is missed, with {value} over the last {window}"),
        ObjectiveChange::Recovered { missed_ns } => format!(
            "{slo} holds again after {}, with {value} over the last {window}",
            show_time(missed_ns)
        ),
    }
}

pub fn pause(duration_ns: u64) -> String {
    format!(
        "iogauge or its machine was paused for {}, and measured nothing",
        show_time(duration_ns)
    )
}

/// `stall` is the one that was going on when the host last answered.
pub fn host_lost(reason: &str, stall: Option<&OpenStall>) -> String {
    match stall {
        Some(stall) => {
            format!("{reason}. Until then, I/O had stalled for {}", show_time(stall.duration_ns()))
        }
        None => reason.to_owned(),
    }
}

pub fn host_back(lost_ns: u64) -> String {
    format!("the host is watched again, after {} in which nothing was seen", show_time(lost_ns))
}
