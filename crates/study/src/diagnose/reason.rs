//! The typed causes. Their numeric fields become a cause's `figures`, so each name ends with its
//! unit.

use iogauge_core::schema::v1::result::Figures;
use serde::Serialize;
use serde_json::Value;

use super::document::{Cause, CauseId};
use super::wording;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Reason {
    DevicePaused {
        device: String,
        longest_s: f64,
    },
    Frozen {
        path: String,
        frozen_s: f64,
    },
    /// Threads waited for a volume that completed nothing, though it showed no request in flight.
    NothingCompleted {
        path: String,
        paused_s: f64,
    },
    PathUnresponsive {
        path: String,
        waited_s: f64,
    },
    /// A program waited long for a volume once, and the counters do not show why.
    LongWait {
        path: String,
        process: String,
        waited_s: f64,
    },
    Rebuild {
        device: String,
        action: String,
        done_pct: Option<f64>,
    },
    NeighbourProcess {
        device: String,
        process: String,
        pid: u32,
        share_pct: f64,
    },
    NeighbourVolume {
        device: String,
        sibling: String,
        share_pct: f64,
    },
    /// Most of the device's load is reads that the application did not make.
    UnseenNeighbour {
        device: String,
        share_pct: f64,
    },
    CgroupCap {
        path: String,
        device: String,
        operations: &'static str,
        cap_iops: Option<f64>,
        cap_bytes_per_s: Option<f64>,
        /// The group's use while it was at the limit, or else its mean use.
        used_pct: Option<f64>,
        device_latency_ns: Option<f64>,
    },
    /// In a log, a fast disk does a fixed, round rate.
    FixedRate {
        device: String,
        cap_iops: Option<f64>,
        cap_bytes_per_s: Option<f64>,
    },
    CloudCap {
        device: String,
        cap_iops: Option<f64>,
        cap_bytes_per_s: Option<f64>,
        latency_ns: f64,
        depth: f64,
    },
    SlowFlushes {
        device: String,
        flush_latency_ns: f64,
        flushes_per_s: Option<f64>,
    },
    /// The application waits in flushes, and the device does not count them.
    WaitingForFlushes {
        device: String,
        flushing_threads: f64,
        write_latency_ns: Option<f64>,
    },
    Saturated {
        device: String,
        /// The kind of operation that has this latency, in the plural.
        operations: &'static str,
        latency_ns: f64,
        depth: f64,
        iops: Option<f64>,
        bytes_per_s: Option<f64>,
        slow_s: f64,
    },
    SlowDevice {
        device: String,
        /// The kind of operation that has this latency, in the plural.
        operations: &'static str,
        latency_ns: f64,
        depth: Option<f64>,
        slow_s: f64,
    },
    IoBound {
        device: String,
        process: String,
        waiting_pct: f64,
        latency_ns: Option<f64>,
        iops: Option<f64>,
    },
    OtherStorage {
        path: String,
        waiting_threads: f64,
    },
    Blocked {
        blocked_threads: f64,
    },
    /// In a log, CPUs wait for I/O that no disk shows.
    UnexplainedIoWait {
        iowait_pct: f64,
    },
    Swapping {
        swapped_in_pages_per_s: f64,
        major_faults_per_s: Option<f64>,
    },
    ApplicationWaitsForCpu {
        running_threads: f64,
        cpu_waiting_threads: f64,
        cpu_throttled_pct: Option<f64>,
        cpu_steal_pct: Option<f64>,
    },
    CpusBusy {
        cpu_busy_pct: f64,
        cpu_steal_pct: Option<f64>,
    },
    CpuBound {
        running_threads: f64,
        storage_waiting_threads: f64,
    },
    WaitingElsewhere {
        running_threads: f64,
        storage_waiting_threads: f64,
        sleeping_threads: f64,
        lock_waiting_threads: Option<f64>,
        event_waiting_threads: Option<f64>,
        stopped_threads: f64,
    },
    Healthy {
        device: String,
        iops: Option<f64>,
        latency_ns: Option<f64>,
        busy_pct: Option<f64>,
    },
    Idle {
        device: String,
        iops: f64,
    },
}

impl Reason {
    pub fn id(&self) -> CauseId {
        match self {
            Reason::DevicePaused { .. }
            | Reason::Frozen { .. }
            | Reason::NothingCompleted { .. }
            | Reason::LongWait { .. }
            | Reason::PathUnresponsive { .. } => CauseId::Pause,
            Reason::Rebuild { .. } => CauseId::RaidRebuild,
            Reason::NeighbourProcess { .. }
            | Reason::NeighbourVolume { .. }
            | Reason::UnseenNeighbour { .. } => CauseId::Neighbour,
            Reason::CgroupCap { .. } | Reason::FixedRate { .. } => CauseId::CgroupCap,
            Reason::CloudCap { .. } => CauseId::CloudCap,
            Reason::SlowFlushes { .. } | Reason::WaitingForFlushes { .. } => CauseId::SlowFlushes,
            Reason::Saturated { .. } => CauseId::SaturatedDevice,
            Reason::SlowDevice { .. } => CauseId::SlowDevice,
            Reason::IoBound { .. } => CauseId::IoBound,
            Reason::OtherStorage { .. } => CauseId::OtherStorage,
            Reason::Blocked { .. } | Reason::UnexplainedIoWait { .. } => CauseId::Blocked,
            Reason::Swapping { .. } => CauseId::Swapping,
            Reason::ApplicationWaitsForCpu { .. } | Reason::CpusBusy { .. } => CauseId::CpuWait,
            Reason::CpuBound { .. } => CauseId::CpuBound,
            Reason::WaitingElsewhere { .. } => CauseId::WaitingElsewhere,
            Reason::Healthy { .. } => CauseId::Healthy,
            Reason::Idle { .. } => CauseId::Idle,
        }
    }

    pub fn to_cause(&self) -> Cause {
        let fields = serde_json::to_value(self).unwrap_or_default();
        Cause {
            id: self.id(),
            message: wording::words(self).evidence,
            path: fields["path"].as_str().map(str::to_owned),
            device: fields["device"].as_str().map(str::to_owned),
            figures: numbers_in(fields),
        }
    }
}

/// The fields of an object that are numbers. An unknown figure is null, and so is left out.
pub fn numbers_in(object: Value) -> Figures {
    let Value::Object(fields) = object else { return Figures::new() };
    let numbers = fields.into_iter().filter_map(|(name, value)| match value {
        Value::Number(number) => Some((name, number)),
        _ => None,
    });
    numbers.collect()
}
