//! The values in a test's JSON for alignment, caching, priority and the latency target.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::op_kind::OpKind;
use super::values::MixEntry;

/// The alignment of the random offsets of some entries of a mix.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Alignment {
    /// It applies to this kind of operation. Null means every kind.
    pub op: Option<OpKind>,
    /// It applies to operations of this size. Null means every size.
    pub block_bytes: Option<u64>,
    /// Offsets are multiples of this. Null means the operation's own size.
    pub align_bytes: Option<u64>,
}

impl Alignment {
    pub fn matches(&self, entry: &MixEntry) -> bool {
        self.op.is_none_or(|op| op == entry.op)
            && self.block_bytes.is_none_or(|bytes| bytes == entry.bytes)
    }
}

/// When a stream's files are dropped from the page cache.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum DropCache {
    #[default]
    Off,
    /// Before the run.
    First,
    /// Before the run, and after each pass of a worker over its data.
    EachPass,
}

/// The priority that a stream's I/O has in the operating system. Levels go from 0, which is the
/// highest, to 7.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IoPriority {
    Idle,
    BestEffort(u8),
    Realtime(u8),
}

/// It is shown as the key `priority` is written.
impl fmt::Display for IoPriority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            IoPriority::Idle => f.write_str("idle"),
            IoPriority::BestEffort(level) => write!(f, "best-effort:{level}"),
            IoPriority::Realtime(level) => write!(f, "realtime:{level}"),
        }
    }
}

/// A priority that some of a stream's operations have in place of the stream's own.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriorityShare {
    /// It applies to this kind of operation. Null means reads and writes.
    pub op: Option<OpKind>,
    /// It applies to operations of this size. Null means every size.
    pub block_bytes: Option<u64>,
    /// The percentage of those operations that get the priority.
    pub pct: f64,
    pub priority: IoPriority,
    /// A number that Linux passes to the device, where 1 to 7 choose a command duration limit. Zero
    /// means none.
    pub hint: u16,
}

impl PriorityShare {
    pub const MAX_HINT: u16 = 1023;

    pub fn matches(&self, op: OpKind, bytes: u64) -> bool {
        op.moves_data()
            && self.op.is_none_or(|own_op| own_op == op)
            && self.block_bytes.is_none_or(|own_bytes| own_bytes == bytes)
    }

    /// The priority and the hint, as the key `priority-shares` is written.
    pub fn priority_text(&self) -> String {
        match self.hint {
            0 => self.priority.to_string(),
            hint => format!("{} hint {hint}", self.priority),
        }
    }
}

/// The latency within which a stream's queue depth is made as high as possible.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LatencyTarget {
    /// The percentile. 100 means every operation.
    pub pct: f64,
    pub limit_ns: u64,
}

impl LatencyTarget {
    /// Such as `p99.9` or `max`.
    pub fn metric_name(&self) -> String {
        if self.pct >= 100.0 { "max".to_owned() } else { format!("p{}", self.pct) }
    }
}

/// It is shown as the key `latency-target` is written.
impl fmt::Display for LatencyTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<={}ms", self.metric_name(), self.limit_ns as f64 / 1e6)
    }
}
