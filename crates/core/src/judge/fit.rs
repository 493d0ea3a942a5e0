//! Decides whether a capacity search shows that the storage carries the load that was stated.

use super::check_id::CheckId;
use super::rare_sizes::missed_rare_size;
use super::run::Run;
use crate::schema::v1::result::{Capacity, Fit, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FitFinding {
    Carries,
    DoesNotCarry,
    /// The stated load lies within the interval of the capacity.
    TooClose,
    /// The load passed only in runs that were too short.
    NotConfirmed,
    /// A check failed in the run that gave the answer, so its figures may not be the storage's.
    CheckFailed,
    /// The load is the limit of the disk that it was captured on, or it lacks one of the
    /// application's volumes. The demand may be any higher.
    DemandUnknown,
    /// The load failed while a CPU quota throttled iogauge.
    CpuThrottled,
    /// Higher loads passed, but a run at or below the stated load did not, as when the storage
    /// stalls now and then.
    FailedOnce,
}

impl FitFinding {
    pub fn fit(self) -> Fit {
        match self {
            FitFinding::Carries => Fit::Yes,
            FitFinding::DoesNotCarry => Fit::No,
            FitFinding::TooClose
            | FitFinding::NotConfirmed
            | FitFinding::CheckFailed
            | FitFinding::CpuThrottled
            | FitFinding::FailedOnce
            | FitFinding::DemandUnknown => Fit::Undecided,
        }
    }
}

/// `run` is the run that gave the answer. It is `None` if the workload stated no load.
pub fn judge_fit(capacity: &Capacity, run: &Run) -> Option<FitFinding> {
    let (low_factor, high_factor) = capacity.load_factor_ci95?;
    let finding = if capacity.cpu_throttled && low_factor < 1.0 {
        FitFinding::CpuThrottled
    } else if high_factor.is_some_and(|factor| factor < 1.0) {
        FitFinding::DoesNotCarry
    } else if low_factor < 1.0 {
        FitFinding::TooClose
    } else if run.has_failed_check() {
        FitFinding::CheckFailed
    } else if run.test.captured.as_ref().is_some_and(|captured| captured.is_demand_unknown()) {
        FitFinding::DemandUnknown
    } else if !capacity.confirmed || has_left_out_peaks(run) || missed_rare_size(run).is_some() {
        FitFinding::NotConfirmed
    } else if has_failed_within_stated_load(capacity) {
        FitFinding::FailedOnce
    } else {
        FitFinding::Carries
    };
    Some(finding)
}

fn has_failed_within_stated_load(capacity: &Capacity) -> bool {
    /// The rates of the streams are scaled one by one, so their sum may differ in its last digits.
    const ROUNDING_RATIO: f64 = 1.0 + 1e-9;
    let Some(stated) = capacity.stated_load else { return false };
    let mut failed_points = capacity.curve.iter().filter(|point| point.missed.is_some());
    failed_points.any(|point| match stated.iops {
        Some(stated_iops) => point.offered_iops <= stated_iops * ROUNDING_RATIO,
        None => point.users.is_some_and(|users| Some(u64::from(users)) <= stated.users),
    })
}

fn has_left_out_peaks(run: &Run) -> bool {
    run.check(CheckId::Profile).is_some_and(|check| check.status != Verdict::Pass)
}
