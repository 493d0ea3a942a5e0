//! The small values in a test's JSON. The workload model uses the same types.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::op_kind::OpKind;

/// The interface through which operations reach the operating system.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EngineKind {
    #[default]
    Auto,
    IoUring,
    Aio,
    Threads,
    Iocp,
    Null,
}

impl EngineKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a flush, or a write with `write-through`, makes durable.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FlushKind {
    /// The data, and the metadata that is needed to read it back. Write-through uses `O_DSYNC`.
    #[default]
    Fdatasync,
    /// The data and all of the file's metadata. Write-through uses `O_SYNC`.
    Fsync,
}

/// The NUMA node that a stream's workers run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NumaNode {
    /// The node that the target's device is attached to.
    Device,
    Number(u32),
}

/// What io_uring polls for, instead of sleeping until it happens.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Poll {
    #[default]
    Off,
    /// The worker polls its completion queue.
    Spin,
    /// A kernel thread polls for submissions.
    Submit,
    /// The kernel polls the device, which must have poll queues.
    Device,
}

/// The size of a working set, as the user wrote it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    Bytes(u64),
    /// A percentage of the file or device. In a directory, a percentage of the free space.
    TargetPct(f64),
    /// A multiple of the machine's memory.
    TimesRam(f64),
    /// In a directory, all the free space but the reserve. Otherwise the whole file or device.
    FreeSpace,
}

/// One kind and size of operation in a stream's mix.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MixEntry {
    pub op: OpKind,
    pub bytes: u64,
    /// The percentage of the stream's operations that are of this kind and size.
    pub pct: f64,
    /// The percentage of these operations that go to a random offset. The others continue where
    /// the previous operation ended.
    pub random_pct: f64,
}

/// How unevenly random operations are spread over the working set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Skew {
    /// Zones that follow each other from the start of the working set. Their percentages of the
    /// I/O add up to 100, and so do their percentages of the space.
    Zones(Vec<Zone>),
    /// The exponent of a Zipf distribution. The popular blocks are scattered over the working set.
    Zipf(f64),
}

/// A part of the working set, and the percentage of the random operations that go to it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Zone {
    pub io_pct: f64,
    pub space_pct: f64,
}

/// A pace that is set by the operations that another stream completes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Follow {
    /// The name of the stream that is followed.
    pub stream: String,
    /// The kind of operation that is followed. Null means every operation in that stream's mix.
    pub op: Option<OpKind>,
    /// How many operations are started for each one that is followed.
    pub ratio: f64,
}

impl Follow {
    /// Whether the other stream's operations of this kind set the pace.
    pub fn follows(&self, kind: OpKind) -> bool {
        match self.op {
            Some(followed_kind) => kind == followed_kind,
            None => kind.is_scheduled(),
        }
    }
}

/// What a worker does when an operation fails.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OnError {
    #[default]
    Stop,
    /// Reopen the file and try again until the operation succeeds.
    Retry,
}

/// How the operations of a stream with a rate are spaced in time.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Arrival {
    #[default]
    Uniform,
    Poisson,
}

impl Arrival {
    pub fn is_poisson(self) -> bool {
        self == Arrival::Poisson
    }
}

/// A file size in a tree, and the percentage of the files that have it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileSize {
    pub bytes: u64,
    pub pct: f64,
}

/// The kind of application that a test runs.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AppKind {
    Orders,
    Mailbox,
    Command,
    /// A test that another tool ran.
    #[default]
    Other,
}

impl AppKind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_database(self) -> bool {
        matches!(self, AppKind::Orders | AppKind::Mailbox)
    }
}

/// A share of a stream's operations whose blocks are used again after some further I/O.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reuse {
    /// The stream moves about this many bytes from one use to the next.
    pub within_bytes: u64,
    pub pct: f64,
}

/// What limits the evidence of the capture from which a load was made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Captured {
    /// The load holds averages over this time, so shorter bursts are unknown. Null for a trace.
    pub resolution_s: Option<f64>,
    /// The capture may not hold a whole cycle of the load.
    pub is_too_short: bool,
    /// The capture may show the limit of the disk instead of the demand.
    pub is_saturated: bool,
    /// The capture was so long that only its busiest stretches kept their short bursts.
    pub is_condensed: bool,
    /// A part of the captured folder was on another volume, whose I/O is missing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// The files in the captured folder held at least this much. Absent if no folder was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_bytes: Option<u64>,
}

impl Captured {
    /// Whether the application may need any amount more than the load says.
    pub fn is_demand_unknown(&self) -> bool {
        self.is_saturated || self.is_partial
    }
}

/// The mean latencies that a stream had on the storage on which it was captured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LatencyToday {
    pub read_ns: Option<u64>,
    pub write_ns: Option<u64>,
}
