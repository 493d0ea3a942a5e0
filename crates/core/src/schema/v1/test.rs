//! The `test` object of results, plans and journals.
//!
//! Fingerprints are computed from these fields and their defaults. So a default never changes, and
//! the default of a new field must mean what iogauge did before the field existed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bucket::Checksum;
use super::data_pattern::DataPattern;
use super::io_values::{Alignment, DropCache, IoPriority, LatencyTarget, PriorityShare};
use super::values::{
    AppKind, Arrival, Captured, EngineKind, FileSize, FlushKind, Follow, LatencyToday, MixEntry,
    NumaNode, OnError, Poll, Reuse, Size, Skew,
};

/// A test: either streams that run together, or an application.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Test {
    pub name: String,
    /// Null means that the warm-up lasts until the speed is stable.
    pub warmup_s: Option<f64>,
    /// Null means that the run lasts until the 95% confidence interval is within 2%.
    pub duration_s: Option<f64>,
    /// It is present if `quick` shared its time among its tests. It then decides how long the run
    /// is measured, and `duration_s` is only the test's equal share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flexible_time: Option<FlexibleTime>,
    /// The length of one round, if the warm-up follows the SNIA steady-state rule.
    pub steady_round_s: Option<u64>,
    /// How many times the working set is overwritten sequentially before the first run.
    pub precondition: u32,
    pub repeat: u32,
    pub engine: EngineKind,
    pub poll: Poll,
    /// Null means a new seed. Each run records the seed that it used.
    pub seed: Option<u64>,
    /// The objectives, as they were typed.
    pub slo: Vec<String>,
    /// The measured baseline of each objective whose limit is relative to one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub baselines_ns: BTreeMap<String, f64>,
    pub streams: Vec<Stream>,
    /// The application. A test that has one has no streams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<App>,
    /// How many hosts run the test. It is absent if the test runs only on the local machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_count: Option<u32>,
    /// It is present if `capture` made the load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub captured: Option<Captured>,
}

impl Default for Test {
    fn default() -> Self {
        Test {
            name: String::new(),
            warmup_s: None,
            duration_s: None,
            flexible_time: None,
            steady_round_s: None,
            precondition: 0,
            repeat: 1,
            engine: EngineKind::Auto,
            poll: Poll::Off,
            seed: None,
            slo: Vec::new(),
            baselines_ns: BTreeMap::new(),
            streams: Vec::new(),
            app: None,
            host_count: None,
            captured: None,
        }
    }
}

/// A measured time that ends early if the rate has settled. It is no part of the fingerprint.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlexibleTime {
    pub min_s: f64,
    pub max_s: f64,
    /// After `min_s`, the rate has settled if its 95% confidence interval is within this percentage
    /// of it. The percentage grows in proportion to the time.
    pub settled_pct: f64,
    /// The percentage grows no further than this.
    pub max_settled_pct: f64,
}

/// One pattern of I/O within a test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stream {
    pub name: String,
    /// The queue depth: how many operations each worker keeps in flight.
    pub depth: u32,
    /// The number of workers for each target.
    pub workers: u32,
    /// The requested size of the working set. Null means the default for the target.
    pub size: Option<Size>,
    /// The actual size of the working set on the stream's first target, in whole blocks.
    pub size_bytes: Option<u64>,
    /// Operations a second, summed over all targets and users. Null means no fixed rate.
    pub rate_iops: Option<f64>,
    /// How the rate changes over time, written like the key `profile`. It is only a shape, which is
    /// scaled so that its mean is `rate_iops`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// Instead of `profile`, the shape of the reads. The `mix` gives their share of `rate_iops`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_profile: Option<String>,
    /// With `read_profile`, the shape of all other operations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_profile: Option<String>,
    pub arrival: Arrival,
    pub follow: Option<Follow>,
    /// The number of users. `rate_iops` has already been multiplied by it.
    pub users: u32,
    /// With a rate, how many operations are due at the same time. With a think time, how many
    /// operations run between two pauses.
    pub burst: Option<u32>,
    pub think_s: Option<f64>,
    /// In a file tree, the `bytes` of an operation is the mean size of a file.
    pub mix: Vec<MixEntry>,
    /// Empty unless the stream works on a tree of whole files.
    pub file_sizes: Vec<FileSize>,
    /// Random offsets are multiples of this. Null means the largest size that divides every block
    /// size.
    pub align_bytes: Option<u64>,
    /// Sequential workers all start at the beginning, instead of each in a separate part.
    pub overlap: bool,
    /// Reads continue where the last read ended, and writes where the last write ended.
    pub split_cursors: bool,
    /// Set if the operations come from a trace. The `mix` then only describes them.
    pub replay: Option<Replay>,
    pub skew: Option<Skew>,
    /// How fast the hot spots move, as a percentage of the working set.
    pub drift_pct_per_min: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reuse: Vec<Reuse>,
    /// The compression ratio of the written data.
    pub compress: f64,
    /// The deduplication ratio of the written data.
    pub dedupe: f64,
    pub verify: bool,
    /// Files start empty, and are emptied again when they are full.
    pub append: bool,
    pub on_error: OnError,
    /// The role of the target. Null means every target on the command line.
    pub target: Option<String>,
    /// Streams that have the same data name work on the same files.
    pub data: Option<String>,
    pub files: Option<u32>,
    /// Where the working set starts in a device, or in each of its files.
    pub offset_bytes: Option<u64>,
    pub buffered: bool,
    pub write_through: bool,
    /// A file is flushed after this many writes to it.
    pub flush_every: Option<u32>,
    #[serde(skip_serializing_if = "is_fdatasync")]
    pub flush_kind: FlushKind,
    /// The CPUs that the workers are pinned to. Empty means any CPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cpus: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numa_node: Option<NumaNode>,
    /// The hosts that run the stream, by name or by number from 0. Empty means all hosts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub on: Vec<String>,
    /// It does not affect the load. A capacity search shows its own latencies beside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_today: Option<LatencyToday>,
    /// Only for a probe of `xray`: each worker stops after this many operations. A probe uses the
    /// ordinary test files, even if it writes compressible or duplicate data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe_ops: Option<u64>,
    /// The first of these that matches an entry of the mix takes the place of `align_bytes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alignments: Vec<Alignment>,
    /// Random operations visit every block once before they visit any block again.
    #[serde(skip_serializing_if = "is_default")]
    pub each_block_once: bool,
    /// From the start of one sequential operation to the start of the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stride_bytes: Option<i64>,
    /// Sequential operations go on for this long, and the stride is from one such run to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stride_after_bytes: Option<u64>,
    /// Each worker starts this much further into the working set than the one before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_offset_bytes: Option<u64>,
    /// Each worker keeps to this much from its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_size_bytes: Option<u64>,
    /// The streams that have a weight keep their numbers of operations in proportion to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<u32>,
    /// The stream starts this long after the end of the warm-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_delay_s: Option<f64>,
    /// The stream ends after it has been measured for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_s: Option<f64>,
    /// The stream ends after this much I/O on each target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount_bytes: Option<u64>,
    /// The stream ends after this many operations on each target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operations: Option<u64>,
    /// The stream ends after this many passes over its working set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passes: Option<u32>,
    /// The test ends when this stream has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub ends_test: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub drop_cache: DropCache,
    /// Operations copy from and to a mapping of the file.
    #[serde(skip_serializing_if = "is_default")]
    pub memory_map: bool,
    /// The files are flushed when the run ends, even if the writes were direct.
    #[serde(skip_serializing_if = "is_default")]
    pub flush_at_end: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<IoPriority>,
    /// A read of an object fetches one range of this size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range_bytes: Option<u64>,
    /// A larger object is uploaded in parts of this size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<Checksum>,
    /// Priorities that some of the operations have in place of `priority`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub priority_shares: Vec<PriorityShare>,
    /// Each write is stored whole or not at all, even in a power cut.
    #[serde(skip_serializing_if = "is_default")]
    pub atomic: bool,
    /// Each worker reads its writes back whenever it has made this many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify_every: Option<u32>,
    /// `dedupe` is the ratio of the data of all such streams together.
    #[serde(skip_serializing_if = "is_default")]
    pub dedupe_across_streams: bool,
    /// The numbers of the blocks that random operations go to, in turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub block_order: Vec<u64>,
    /// Each round of `block_order` starts as many blocks further on as the list is long.
    #[serde(skip_serializing_if = "is_default")]
    pub block_order_advances: bool,
    /// The writes age an SSD that has this much spare capacity, as a percentage of its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssd_aging_pct: Option<f64>,
    /// The number of steps in which they do that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssd_aging_steps: Option<u32>,
    /// Before the run, a search finds the highest queue depth that keeps to this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_target: Option<LatencyTarget>,
    /// How long that search tries each depth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_window_s: Option<f64>,
    /// After that search: the highest depth that it was allowed. `depth` is the one that it found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_depth: Option<u32>,
    /// Each write goes to the range of a trim that has completed. The `mix` has both.
    #[serde(skip_serializing_if = "is_default")]
    pub trim_before_write: bool,
    /// The bytes that fill each write, in place of random data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_pattern: Option<DataPattern>,
    /// Verified blocks hold only the pattern, without their offsets and the numbers of their writes.
    #[serde(skip_serializing_if = "is_default")]
    pub verify_pattern_only: bool,
    /// The stream checks data that an earlier test or command wrote, and none is written for it.
    #[serde(skip_serializing_if = "is_default")]
    pub verify_existing: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn is_fdatasync(kind: &FlushKind) -> bool {
    *kind == FlushKind::Fdatasync
}

impl Default for Stream {
    fn default() -> Self {
        Stream {
            name: "main".to_owned(),
            depth: 16,
            workers: 1,
            size: None,
            size_bytes: None,
            rate_iops: None,
            profile: None,
            read_profile: None,
            write_profile: None,
            arrival: Arrival::Uniform,
            follow: None,
            users: 1,
            burst: None,
            think_s: None,
            mix: Vec::new(),
            file_sizes: Vec::new(),
            align_bytes: None,
            overlap: false,
            split_cursors: false,
            replay: None,
            skew: None,
            drift_pct_per_min: None,
            reuse: Vec::new(),
            compress: 1.0,
            dedupe: 1.0,
            verify: false,
            append: false,
            on_error: OnError::Stop,
            target: None,
            data: None,
            files: None,
            offset_bytes: None,
            buffered: false,
            write_through: false,
            flush_every: None,
            flush_kind: FlushKind::Fdatasync,
            cpus: Vec::new(),
            numa_node: None,
            on: Vec::new(),
            latency_today: None,
            probe_ops: None,
            alignments: Vec::new(),
            each_block_once: false,
            stride_bytes: None,
            stride_after_bytes: None,
            worker_offset_bytes: None,
            worker_size_bytes: None,
            weight: None,
            start_delay_s: None,
            duration_s: None,
            amount_bytes: None,
            operations: None,
            passes: None,
            ends_test: false,
            drop_cache: DropCache::Off,
            memory_map: false,
            flush_at_end: false,
            priority: None,
            range_bytes: None,
            part_bytes: None,
            checksum: None,
            priority_shares: Vec::new(),
            atomic: false,
            verify_every: None,
            dedupe_across_streams: false,
            block_order: Vec::new(),
            block_order_advances: false,
            ssd_aging_pct: None,
            ssd_aging_steps: None,
            latency_target: None,
            latency_window_s: None,
            max_depth: None,
            trim_before_write: false,
            data_pattern: None,
            verify_pattern_only: false,
            verify_existing: false,
        }
    }
}

/// The trace that a stream replays.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replay {
    /// A multiple of the trace's original speed. Null means as fast as possible.
    pub speed: Option<f64>,
    /// The time that the trace covers. Null if the trace has no timestamps.
    pub span_s: Option<f64>,
    /// The number of operations in the trace.
    pub ops: u64,
}

/// The application that a test runs: a database benchmark or the user's command.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct App {
    pub kind: AppKind,
    /// Null means the default for the machine.
    pub users: Option<u32>,
    pub think_s: Option<f64>,
    /// Only for `orders`. Null means the default for the machine.
    pub warehouses: Option<u32>,
    /// Only for `orders`: users wait for the keying and think times of the TPC-C specification.
    pub keying: bool,
    /// Only for `mailbox`: the size of the mail store.
    pub size_bytes: Option<u64>,
    /// The program and its arguments. With `in_shell`, one text that a shell runs.
    pub command: Vec<String>,
    pub in_shell: bool,
    pub timeout_s: Option<f64>,
    /// Only for a command: the time over which its users arrive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logon_window_s: Option<f64>,
    /// Only for an imported result: the other tool's name for its test.
    pub title: Option<String>,
}
