//! The possible findings of the checks on the load that ran, and on iogauge as the generator of
//! that load.

use serde::Serialize;

/// The name of the stream that a finding is about. The value is `None` if the test has only one
/// stream.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct StreamName(pub Option<String>);

/// A queue depth, over all workers and targets of a stream.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Depth {
    pub achieved_depth_ops: f64,
    pub requested_depth_ops: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum DepthReason {
    NothingCompleted {
        stream: StreamName,
    },
    Held {
        stream: StreamName,
        depth: Depth,
    },
    /// The threads that make blocking calls used up the CPUs.
    CpuBound {
        stream: StreamName,
        depth: Depth,
    },
    NotRefilled {
        stream: StreamName,
        depth: Depth,
    },
    /// The stream had done its amount of I/O before its queue had been full for long.
    TooFewOperations {
        stream: StreamName,
        depth: Depth,
    },
    /// Windows finished overlapped operations before it returned from the calls that started them.
    Synchronous {
        stream: StreamName,
        depth: Depth,
        synchronous_pct: f64,
    },
    TrimsSerialized {
        stream: StreamName,
        depth: Depth,
    },
    /// By Little's law, IOPS times the mean service time should equal the depth, but it does not.
    Inconsistent {
        stream: StreamName,
        depth: Depth,
        implied_depth_ops: f64,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum RateReason {
    NeverStarted {
        stream: StreamName,
    },
    Held {
        stream: StreamName,
        achieved_iops: f64,
        requested_iops: f64,
        mean_lateness_ns: Option<f64>,
    },
    Missed {
        stream: StreamName,
        achieved_iops: f64,
        requested_iops: f64,
        achieved_pct: f64,
        was_queue_full: bool,
        is_bucket: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum RealisticReason {
    Realistic,
    PatternedData {
        stream: StreamName,
    },
    TinyBlocks {
        stream: StreamName,
        smallest_block_bytes: u64,
    },
    DeepQueue {
        stream: StreamName,
        requested_depth_ops: f64,
        achieved_iops: f64,
        queue_time_ns: f64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct WorkerCpu {
    pub busiest_worker_pct: f64,
    pub cpu_per_op_ns: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum GeneratorReason {
    NoCpuTimes,
    Polling,
    HasHeadroom(WorkerCpu),
    WorkerSaturated(WorkerCpu),
    WaitedForCpu { cpu_wait_pct: f64 },
    MachineBusy { machine_busy_pct: f64 },
    Steal { steal_pct: f64 },
    Throttled { throttled_pct: f64 },
    Late { mean_lateness_ns: f64, mean_latency_ns: f64 },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NumaReason {
    pub path: String,
    pub worker_nodes: Vec<u32>,
    pub device_nodes: Vec<u32>,
    pub is_local: bool,
}
