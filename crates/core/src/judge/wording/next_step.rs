//! The next steps that fit one reason better than the general advice of its check.
//!
//! A step stands alone on a page, so it says what it is for. It holds no name or path.

use crate::judge::reason::{
    BottleneckReason, CaptureReason, DatabaseReason, DepthReason, FailureReason, GeneratorReason,
    HostsReason, MissedDeviceCause, OtherLoadReason, RateReason, ReachedDeviceReason,
    RealisticReason, Reason, StallReason, SteadyReason,
};
use crate::schema::v1::result::Resource;

const CHOOSE_REAL_STORAGE: &str = "Name a directory on the storage that you want to test.";

/// Returns `None` if the general advice fits.
pub fn next_step(reason: &Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::ReachedDevice(reason) => return reached_device(reason),
        Reason::Generator(reason) => return generator(reason),
        Reason::Steady(reason) => return steady(reason),
        Reason::Database(DatabaseReason::MemoryBacked { .. }) => CHOOSE_REAL_STORAGE,
        Reason::OtherLoad(OtherLoadReason::Syncing(_)) => {
            "To measure the array's normal speed, repeat the run when it has finished that work."
        }
        Reason::Capture(CaptureReason::Partial) => {
            "Capture the application again with `--pid`, so that all its volumes are included."
        }
        Reason::Depth(DepthReason::Synchronous { .. }) => {
            "To keep the queue full, use `--engine threads`."
        }
        Reason::Depth(DepthReason::Inconsistent { .. }) => {
            "Repeat the run, because its figures disagree with each other."
        }
        Reason::Rate(RateReason::Missed { was_queue_full: false, .. }) => {
            "Look for a stall or a busy CPU, because the queue was not always full."
        }
        Reason::Realistic(RealisticReason::TinyBlocks { .. }) => {
            "For figures that your application would get, set `--block-size` to its block size."
        }
        Reason::Realistic(RealisticReason::PatternedData { .. }) => {
            "For figures that real data would get, leave out `data-pattern`."
        }
        Reason::Realistic(RealisticReason::DeepQueue { .. }) => {
            "To measure the storage's own latency, lower `--depth` or set `--rate`."
        }
        Reason::Stall(StallReason::Retried { .. }) => {
            "Make sure that your application can wait for as long as the outage lasted."
        }
        Reason::Bottleneck(BottleneckReason::Limited { resource, .. }) => match resource {
            Resource::Cpu => "To make the storage the limit, use a machine with more cores.",
            Resource::Memory => "To make the storage the limit, give the machine more memory.",
            Resource::Locks => {
                "To make the storage the limit, raise `--warehouses` or lower `--users`."
            }
            Resource::Disk => return None,
        },
        Reason::Failure(FailureReason::ExecutionsFailed { .. }) => {
            "Run the command by hand, to see why it fails."
        }
        Reason::Failure(
            FailureReason::NoExecutionFinished | FailureReason::ExecutionsUnfinished { .. },
        ) => "To let the command finish, set a longer `--duration`.",
        Reason::Hosts(HostsReason::StartedApart(_)) => {
            "So that the hosts run together for most of the time, set a longer `--duration`."
        }
        Reason::Hosts(HostsReason::DroppedOut { .. }) => {
            "Read the error of the host that dropped out."
        }
        _ => return None,
    })
}

fn reached_device(reason: &ReachedDeviceReason) -> Option<&'static str> {
    Some(match reason {
        ReachedDeviceReason::NullEngine => "To test storage, leave out `--engine null`.",
        ReachedDeviceReason::MemoryBacked { .. } => CHOOSE_REAL_STORAGE,
        ReachedDeviceReason::PartlyReached { cause, .. }
        | ReachedDeviceReason::NotReached { cause, .. } => match cause {
            MissedDeviceCause::PageCache => return None,
            MissedDeviceCause::Trimmed => "To time reads of stored data, leave the trims out.",
            MissedDeviceCause::NeverWritten => {
                "To time reads of stored data, write the file first, or name a directory."
            }
            MissedDeviceCause::OtherCache => {
                "To get past the cache, set `--size` well above the size of that cache."
            }
        },
        _ => return None,
    })
}

fn generator(reason: &GeneratorReason) -> Option<&'static str> {
    Some(match reason {
        GeneratorReason::WorkerSaturated(_) => {
            "To spread the test over more cores, raise `--workers`."
        }
        GeneratorReason::Steal { .. } => {
            "Repeat the run when the host of this virtual machine is less busy."
        }
        GeneratorReason::Throttled { .. } => {
            "To give the test enough CPU time, raise the CPU quota."
        }
        _ => return None,
    })
}

fn steady(reason: &SteadyReason) -> Option<&'static str> {
    const LONGER_WARMUP: &str = "To let the speed settle, set a longer `--warmup`.";
    Some(match reason {
        SteadyReason::Changed(change) if change.is_caused_by_stall => {
            "To see the usual speed, repeat the run when the cause of the stall is gone."
        }
        SteadyReason::Changed(change)
            if change.after_ops_per_s < change.before_ops_per_s && !change.is_ongoing =>
        {
            "Plan on the lower speed, because that is the one that lasted."
        }
        SteadyReason::Changed(_) | SteadyReason::UnsettledWarmup { .. } => LONGER_WARMUP,
        SteadyReason::Imprecise { .. } => "For a surer figure, set a longer `--duration`.",
        _ => return None,
    })
}
