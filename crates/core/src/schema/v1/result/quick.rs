//! What the figures of `quick` mean.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// What `quick` concluded from its tests of a disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuickAnswer {
    /// It is null if the figures fit no class, or if the hosts or targets fit different ones.
    pub behaves_like: Option<StorageClass>,
    /// The figures that the class rests on. With several hosts or targets, they are those of the
    /// one with the fewest random reads. It is null if a read test is missing or was changed.
    pub class_figures: Option<ClassFigures>,
    /// Why the figures look like those of memory or a cache. It is null if they do not.
    pub memory_sign: Option<MemorySign>,
    /// Whether this is a virtual machine whose reads left it, and came back as fast as from memory.
    pub looks_like_host_memory: bool,
    pub uses: Vec<JudgedUse>,
    /// What `quick` is too short to show.
    pub not_shown: Vec<NotShown>,
}

/// A newer release may save values that this one does not know. The answer follows from the runs,
/// so it can be worked out again, and the result should still open.
pub(super) fn answer_if_understood<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<QuickAnswer>, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(deserializer)?).ok())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StorageClass {
    HardDisk,
    CappedVolume,
    NetworkVolume,
    SataSsd,
    NvmeSsd,
    MemoryOrCache,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClassFigures {
    /// The median latency of random 4 KiB reads, one at a time.
    pub single_read_ns: f64,
    pub single_read_iops: f64,
    /// The median latency of random 4 KiB writes, one at a time.
    pub single_write_ns: Option<f64>,
    /// Random 4 KiB reads, 32 at once.
    pub random_read_iops: f64,
    /// Random 4 KiB writes, 32 at once.
    pub random_write_iops: Option<f64>,
    /// Sequential 1 MiB reads, 8 at once.
    pub large_read_bytes_per_s: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MemorySign {
    /// The target is backed by memory, as tmpfs is.
    MemoryBacked,
    /// The reads did not reach the device.
    CachedReads,
    /// A single read was faster than flash.
    FastReads,
    /// A single read was about as fast as a cached write.
    ReadsAsFastAsWrites,
}

/// Whether the storage meets the published needs of one use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JudgedUse {
    pub id: UseId,
    pub verdict: NeedVerdict,
    /// Why the verdict is `undecided`.
    pub cause: Option<UndecidedCause>,
    /// The id of the check, if the cause is `check`.
    pub check: Option<String>,
    /// The command to run next, if the verdict is `undecided`.
    pub command: Option<String>,
    /// Where the needs are published.
    pub citation: String,
    pub needs: Vec<JudgedNeed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum UseId {
    Etcd,
    BusyEtcd,
    DatabaseLog,
    VirtualDesktops,
}

/// The values are in order from best to worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum NeedVerdict {
    Meets,
    Undecided,
    Misses,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum UndecidedCause {
    /// The target was only read.
    ReadOnly,
    /// The test did not run to its end, or the result is older than the test.
    NotMeasured,
    /// The test needs a directory.
    NotADirectory,
    /// `--workers` or `--buffered` changed the tests, or each host had several targets.
    ChangedLoad,
    /// The test was too short, or has too few samples.
    TooShort,
    /// The confidence interval holds the limit.
    NearLimit,
    /// Only reads or only writes were fast enough, and the source gives no mix.
    DependsOnMix,
    /// The rate still grew with the queue depth.
    QueueTooShallow,
    /// The hosts or targets reached the rate only together, and may share one storage.
    OnlyTogether,
    /// The working set was so small that a cache may have held it.
    SmallWorkingSet,
    /// A check puts the figure in doubt.
    Check,
    /// The figures look like those of memory or a cache.
    LooksLikeMemory,
    /// A mount option or a setting of Windows turns flushes off.
    FlushesOff,
    /// A write and its flush were faster than the medium can be.
    FlushesTooFast,
}

/// One published limit, and the figure that it applies to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JudgedNeed {
    pub metric: NeedMetric,
    /// In the unit that ends the metric's name. A latency must be below it, and a rate must reach it.
    pub limit: f64,
    /// It is null if it was not measured. With several hosts or targets, it is that of the worst.
    pub value: Option<f64>,
    /// The lower end of the value's 95% confidence interval. It is null if that is unknown.
    pub low: Option<f64>,
    /// The upper end of that interval. It is null if that is unknown.
    pub high: Option<f64>,
    /// The host that the value is from, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
    /// The target that the value is from, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NeedMetric {
    /// The 99th percentile of the flush after each small append.
    LogFlushP99Ns,
    /// Small appends, one at a time, each with its flush.
    LogAppendIops,
    /// The mean time of a 4 KiB write and its flush.
    CommitMeanNs,
    RandomReadIops,
    RandomWriteIops,
}

impl NeedMetric {
    pub fn is_latency(self) -> bool {
        matches!(self, NeedMetric::LogFlushP99Ns | NeedMetric::CommitMeanNs)
    }
}

/// A behaviour that takes longer than `quick` to appear.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotShown {
    pub id: SlowEffect,
    /// The command that looks for it.
    pub command: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SlowEffect {
    BurstCredits,
    WriteCliff,
}
