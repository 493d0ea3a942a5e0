//! The JSON that `diagnose` prints. The field names are a public interface: fields may be added,
//! but never changed.

use iogauge_core::schema::v1::OpKind;
use iogauge_core::schema::v1::result::Figures;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const FORMAT: &str = "iogauge-diagnosis";

/// Whether storage is what makes an application slow, and the evidence.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Diagnosis {
    #[schemars(extend("const" = "iogauge-diagnosis"))]
    pub format: String,
    pub version: u32,
    pub verdict: DiagnosisVerdict,
    /// The answer in a sentence. The wording may change between releases.
    pub summary: String,
    /// The likeliest comes first. With the verdict `unknown`, they are only suspects.
    pub causes: Vec<Cause>,
    pub next_step: String,
    pub basis: Basis,
    /// It is null for a log.
    pub hostname: Option<String>,
    /// When the observation began: in UTC, or for a log as the log wrote it.
    pub started: Option<String>,
    /// It is null for a log without times.
    pub duration_s: Option<f64>,
    /// The process that `--pid` named, with its descendants.
    pub application: Option<ApplicationTime>,
    pub storage: Vec<StorageFigures>,
    /// The figures of the whole machine that are known, such as `cpu_busy_pct`.
    pub machine: Figures,
    /// Who did the I/O on the storage, the busiest first.
    pub processes: Vec<ProcessFigures>,
    /// It is null without tracing.
    pub trace: Option<TraceFigures>,
    /// For a log with times: when the storage was slow, in order of time.
    pub periods: Vec<SlowPeriod>,
    /// What could not be seen, or was left out.
    pub notes: Vec<String>,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DiagnosisVerdict {
    Storage,
    NotStorage,
    #[default]
    Unknown,
}

/// Where the evidence came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    #[default]
    Counters,
    /// Counters and tracing.
    Tracing,
    Log,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub id: CauseId,
    /// The evidence in words. The wording may change between releases.
    pub message: String,
    /// The numbers behind the message. Each name ends with its unit.
    pub figures: Figures,
    /// The file that the message names, if it names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The device that the message names, if it names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CauseId {
    /// The storage answered nothing for a time, or its file system was frozen.
    Pause,
    /// A RAID array is being rebuilt or checked.
    RaidRebuild,
    /// Another program or volume takes most of what the disks can do.
    Neighbour,
    /// A control group's limit holds the I/O back above the device.
    CgroupCap,
    /// The device delivers a fixed rate while requests queue, as a cloud disk does at its cap.
    CloudCap,
    SlowFlushes,
    /// Requests queue at the device.
    SaturatedDevice,
    /// Single requests are slow, without a queue.
    SlowDevice,
    /// The storage is fast, but the application does little else than wait for it.
    IoBound,
    /// The application waits for other storage than the one that was named.
    OtherStorage,
    /// Threads are blocked, and the reason could not be seen.
    Blocked,
    Swapping,
    /// Threads are ready to run, but get no CPU.
    CpuWait,
    /// The application spends its time computing.
    CpuBound,
    /// The application sleeps: on a lock, on the network, or for lack of work.
    WaitingElsewhere,
    /// The storage is in use, and answers quickly.
    Healthy,
    /// The storage does almost nothing.
    Idle,
}

/// How the application's threads spent their time. Each figure is a mean number of threads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApplicationTime {
    pub pid: u32,
    pub process: String,
    pub running_threads: f64,
    pub cpu_waiting_threads: f64,
    /// Those that were seen to wait for a file.
    pub storage_waiting_threads: f64,
    /// Those that waited for asynchronous I/O. They may have had none in flight.
    pub async_waiting_threads: f64,
    /// Those that were blocked for a reason that could not be seen. That is usually storage.
    pub blocked_threads: f64,
    pub sleeping_threads: f64,
}

/// The counters of one volume, or of one disk in a log. A figure is null if it is not counted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StorageFigures {
    /// It is null for a log.
    pub path: Option<String>,
    /// The device or the network share.
    pub device: String,
    /// What is mounted, for a network share.
    pub source: Option<String>,
    pub iops: Option<f64>,
    pub bytes_per_s: Option<f64>,
    pub mean_latency_ns: Option<f64>,
    pub read_latency_ns: Option<f64>,
    pub write_latency_ns: Option<f64>,
    pub flush_latency_ns: Option<f64>,
    /// The mean number of requests in flight.
    pub depth: Option<f64>,
    /// The share of the time with a request in flight. On an SSD, 100 does not mean saturated.
    pub busy_pct: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessFigures {
    /// The busiest of the processes with this name.
    pub pid: u32,
    pub process: String,
    pub is_application: bool,
    /// What it made any storage read. It has files open on the storage that was watched.
    pub read_bytes_per_s: f64,
    pub write_bytes_per_s: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TraceFigures {
    /// On a busy machine only a part of the time is traced.
    pub traced_s: f64,
    pub lost_events: u64,
    pub latencies: Vec<LatencyFigures>,
    /// The files that programs waited for longest.
    pub files: Vec<FileFigures>,
    pub slowest: Vec<SlowOperation>,
}

/// Where a latency was measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Layer {
    /// As programs saw it, with cache hits and throttling.
    Program,
    /// From the block layer to the disk and back.
    Disk,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LatencyFigures {
    pub layer: Layer,
    pub op: OpKind,
    pub count: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileFigures {
    pub process: String,
    pub path: String,
    pub reads: u64,
    pub writes: u64,
    pub flushes: u64,
    pub bytes: u64,
    /// The latencies of those operations, added up.
    pub wait_ns: u64,
}

/// One of the slowest operations. Its four parts add up to its latency.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SlowOperation {
    pub op: OpKind,
    /// It is null for a request that the kernel made.
    pub process: Option<String>,
    /// It is null for a request to a disk that belongs to no traced call.
    pub path: Option<String>,
    pub latency_ns: u64,
    /// The time above the block layer, if a control group's limit was holding I/O back.
    pub throttle_ns: u64,
    /// The time in the block layer's queue.
    pub queue_ns: u64,
    pub device_ns: u64,
    /// Any other time above the block layer: the file system's locks, a network, or the CPU.
    pub other_ns: u64,
}

/// A stretch of a log in which a disk was slow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SlowPeriod {
    /// On the log's own clock.
    pub start: String,
    pub end: String,
    pub device: String,
    pub cause: CauseId,
    pub mean_latency_ns: Option<f64>,
    pub iops: Option<f64>,
    pub depth: Option<f64>,
}
