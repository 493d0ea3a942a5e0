//! The one-sentence summaries of checks that did not pass.

use super::phrases::{is_or_are, show_pct, show_rate};
use crate::judge::check_id::CheckId;
use crate::judge::definitions::definition;
use crate::judge::reason::{
    AuditReason, BottleneckReason, CloudReason, FailureReason, HostsReason, ImportedReason,
    IntegrityReason, OtherLoadReason, RateReason, ReachedDeviceReason, RealisticReason, Reason,
    StallReason, SteadyReason, StreamName, Transfer,
};
use crate::schema::v1::result::Verdict;
use crate::text::counted;
use crate::units::{grouped, show_bytes, show_seconds, show_throughput};

/// The summary of a check whose reason is not known, or has no summary of its own.
pub fn general_summary(check: CheckId, verdict: Verdict) -> String {
    let definition = definition(check);
    if verdict == Verdict::Unknown {
        format!("It is not known whether {}.", definition.question)
    } else {
        definition.concern.to_owned()
    }
}

/// The summary of a check that only a newer build knows.
pub fn summary_of_unknown_check(id: &str, verdict: Verdict) -> String {
    match verdict {
        Verdict::Pass => format!("The check `{id}` passed."),
        Verdict::Unknown => format!("The check `{id}` had too little evidence."),
        Verdict::Warn => format!("The check `{id}` gave a warning."),
        Verdict::Fail => format!("The check `{id}` failed."),
    }
}

/// A summary that says more than the check's general one, if the reason has such a summary.
pub fn summary(reason: &Reason) -> Option<String> {
    match reason {
        Reason::NothingMeasured => Some("The run ended before anything was measured.".to_owned()),
        Reason::Integrity(IntegrityReason::Damaged { damaged_blocks, .. }) => Some(format!(
            "The data is corrupt: {} {} damaged.",
            counted(*damaged_blocks, "block"),
            is_or_are(*damaged_blocks)
        )),
        Reason::Integrity(reason) => super::integrity::doubt(reason),
        Reason::RecoveryPoint(_) => Some(super::message(reason)),
        Reason::ReachedDevice(reason) => reached_device(reason),
        Reason::OtherLoad(OtherLoadReason::OtherLoad { other_bytes_per_s, .. }) => Some(format!(
            "Something else moved {} on the same storage, so the figures may be too low.",
            show_throughput(*other_bytes_per_s)
        )),
        Reason::OtherLoad(OtherLoadReason::Syncing(sync)) => {
            Some(super::stack::array_sync_summary(sync))
        }
        Reason::Redundancy(reason) => super::stack::redundancy_summary(reason),
        Reason::Rate(reason) => rate_held(reason),
        Reason::Capture(reason) => Some(super::profile::capture_summary(reason)),
        Reason::Realistic(reason) => realistic(reason),
        Reason::Steady(reason) => steady(reason),
        Reason::Stall(reason) => stalls(reason),
        Reason::Bottleneck(BottleneckReason::Limited { resource, .. }) => Some(format!(
            "The storage may be able to do more, because {} limited the database.",
            resource.name()
        )),
        Reason::Failure(reason) => failure(reason),
        Reason::Audit(AuditReason::Failed { .. }) => {
            Some("The database's data could not be read after the run.".to_owned())
        }
        Reason::Imported(reason) => imported(reason),
        Reason::Bucket(reason) => super::bucket::summary(reason),
        Reason::Hosts(HostsReason::DroppedOut { host, .. }) => {
            Some(format!("The host {host} dropped out, and the totals end there."))
        }
        Reason::Cloud(CloudReason::Bursting { credits_left_s, .. }) => Some(format!(
            "This speed depends on burst credits, which would run out after another {}.",
            show_seconds(*credits_left_s)
        )),
        _ => None,
    }
}

const NULL_ENGINE: &str =
    "The null engine does no I/O, so these are not the figures of any storage.";

fn reached_device(reason: &ReachedDeviceReason) -> Option<String> {
    match reason {
        ReachedDeviceReason::NullEngine => Some(NULL_ENGINE.to_owned()),
        ReachedDeviceReason::MemoryBacked { path, .. } => {
            Some(format!("{path} is in memory, so this is the speed of RAM."))
        }
        ReachedDeviceReason::PartlyReached { transfer, .. }
        | ReachedDeviceReason::NotReached { transfer, .. } => {
            let direction = match transfer {
                Transfer::Reads { .. } => "reads",
                Transfer::Writes { .. } => "writes",
            };
            Some(format!(
                "These figures are too good: only {} of the {direction} reached the storage.",
                show_pct(transfer.reached_pct())
            ))
        }
        _ => None,
    }
}

fn rate_held(reason: &RateReason) -> Option<String> {
    let RateReason::Missed { stream, achieved_pct, was_queue_full, is_bucket, .. } = reason else {
        return None;
    };
    let mut share = format!("{} of the requested IOPS", show_pct(*achieved_pct));
    if let StreamName(Some(name)) = stream {
        share += &format!(" of stream {name}");
    }
    Some(if *was_queue_full && *is_bucket {
        format!("This bucket cannot keep up at this depth: it did {share}.")
    } else if *was_queue_full {
        format!("This volume cannot keep up: it did {share}.")
    } else {
        format!("The run did only {share}, because of a stall or a delay in iogauge.")
    })
}

fn realistic(reason: &RealisticReason) -> Option<String> {
    match reason {
        RealisticReason::Realistic => None,
        RealisticReason::TinyBlocks { smallest_block_bytes, .. } => Some(format!(
            "Blocks as small as {} give more IOPS than most applications would get.",
            show_bytes(*smallest_block_bytes)
        )),
        RealisticReason::PatternedData { .. } => Some("Storage that compresses or deduplicates is faster with this pattern than with real data.".to_owned()),
RealisticReason::DeepQueue { .. } => {
            Some("Most of this latency is time spent in the test's own deep queue.".to_owned())
        }
    }
}

fn steady(reason: &SteadyReason) -> Option<String> {
    match reason {
        SteadyReason::TooShort | SteadyReason::TooNoisy { .. } => {
            Some("The run was too short to show whether this speed is steady.".to_owned())
        }
        SteadyReason::Changed(change) => Some(format!(
            "The speed was not steady: it went from {} to {}.",
            show_rate(change.before_ops_per_s, change.unit),
            show_rate(change.after_ops_per_s, change.unit)
        )),
        SteadyReason::UnsettledWarmup { .. } => {
            Some("The speed was still changing when the warm-up ended.".to_owned())
        }
        _ => None,
    }
}

fn stalls(reason: &StallReason) -> Option<String> {
    match reason {
        StallReason::Hung { .. } => {
            Some("The storage hung: an operation never completed.".to_owned())
        }
        StallReason::Retried { .. } => {
            Some("The storage had an outage, in which operations failed.".to_owned())
        }
        StallReason::Stalled { longest_s, .. } | StallReason::SlowOperation { longest_s, .. } => {
            Some(format!("I/O stalled for up to {}.", show_seconds(*longest_s)))
        }
        _ => None,
    }
}

fn failure(reason: &FailureReason) -> Option<String> {
    match reason {
        FailureReason::ExecutionsFailed { failed_executions, total_executions, .. } => {
            Some(format!(
                "The command failed in {} of {}.",
                grouped(*failed_executions),
                counted(*total_executions, "execution")
            ))
        }
        FailureReason::NoExecutionFinished => Some("The command never finished.".to_owned()),
        FailureReason::ExecutionsUnfinished { .. } => {
            Some("The command's slowest execution had not finished when the run ended.".to_owned())
        }
        _ => None,
    }
}

fn imported(reason: &ImportedReason) -> Option<String> {
    match reason {
        ImportedReason::NullEngine => Some(NULL_ENGINE.to_owned()),
        ImportedReason::Cached { .. } => {
            Some("Caching was on, so this may be the speed of memory.".to_owned())
        }
        ImportedReason::MaxLatencyOutlier { .. } => {
            Some("One operation was so slow that I/O may have stalled.".to_owned())
        }
        _ => None,
    }
}
