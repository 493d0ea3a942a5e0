//! Decides whether a capacity search shows that the storage carries the load that was stated.

use super::check_id::CheckId;
use super::run::Run;
use crate::schema::v1::result::{Capacity, Fit, Stats, Verdict};
use crate::workload::{MixEntry, OpKind, Stream};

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

/// A size of operation that is rare in a captured load, but makes up much of its data, and that
/// this run hardly drew. A database that creates a log segment now and then has such a size. Slow
/// storage stalls at each of these operations, so a run without them passes by luck.
pub fn missed_rare_size(run: &Run) -> Option<&MixEntry> {
    run.test.captured.as_ref()?;
    run.test.streams().iter().zip(&run.streams).find_map(|(stream, result)| {
        missed_rare_size_of(stream, OpKind::Write, &result.ops.write)
            .or_else(|| missed_rare_size_of(stream, OpKind::Read, &result.ops.read))
    })
}

/// A run does not count its operations by size, so the sign is a lack of bytes.
fn missed_rare_size_of<'a>(stream: &'a Stream, kind: OpKind, done: &Stats) -> Option<&'a MixEntry> {
    /// A run that should draw a size this often practically never misses it.
    const COMMON_COUNT: f64 = 10.0;
    /// The lack of a smaller share of the bytes cannot be told from the variation of the rest.
    const MIN_BYTES_SHARE: f64 = 0.05;
    /// A size is missed if the run lacks this much of the bytes that it should have added.
    const MISSED_SHARE: f64 = 0.75;
    /// A size is large if it is this many times the mean.
    const LARGE_RATIO: f64 = 20.0;

    let entries = || stream.mix.iter().filter(move |entry| entry.op == kind);
    let total_pct: f64 = entries().map(|entry| entry.pct).sum();
    let expected_count = |entry: &MixEntry| done.ops as f64 * entry.pct / total_pct;
    let expected_bytes = |entry: &MixEntry| expected_count(entry) * entry.bytes as f64;
    let total_bytes: f64 = entries().map(expected_bytes).sum();
    entries().find(|entry| {
        entry.bytes as f64 * done.ops as f64 > LARGE_RATIO * total_bytes
            && expected_count(entry) < COMMON_COUNT
            && expected_bytes(entry) > MIN_BYTES_SHARE * total_bytes
            && total_bytes - done.bytes as f64 > MISSED_SHARE * expected_bytes(entry)
    })
}
