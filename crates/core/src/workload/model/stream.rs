//! A stream: one pattern of I/O within a test.

use super::depth_search::DepthSearch;
use super::lifetime::Lifetime;
use super::offsets::Offsets;
use super::ops::{Blocks, FileTree, Ops, Replay};
use super::origins::Origins;
use super::pace::{Pace, PaceKeys};
use super::profile::Profile;
use crate::schema::v1::bucket::Checksum;
use crate::schema::v1::{
    Arrival, DataPattern, DropCache, FlushKind, Follow, IoPriority, LatencyToday, MixEntry,
    NumaNode, OnError, OpKind, PriorityShare, Reuse, Size, Skew,
};
use crate::units::MIB;

/// A worker remembers the blocks that it will use again within this many operations.
pub const MAX_REUSE_DISTANCE_OPS: u64 = 1 << 20;
/// A worker remembers at most this many writes to read back together.
pub const MAX_VERIFY_EVERY: u32 = 1 << 20;
const DEFAULT_DEPTH: u32 = 16;
/// A shallow queue would hand a burst to the storage only a few operations at a time.
const DEFAULT_PROFILE_DEPTH: u64 = 256;
/// A stream with large blocks gets less depth by default, so that its buffers stay within this.
const MAX_DEFAULT_BUFFER_BYTES: u64 = 256 * MIB;

/// One pattern of I/O within a test.
#[derive(Debug, Clone, PartialEq)]
pub struct Stream {
    pub name: String,
    pub ops: Ops,
    /// The kinds and sizes of the operations. In a file tree, the size is the mean size of a file.
    pub mix: Vec<MixEntry>,
    /// Each write goes to the range of a trim that has completed. The mix has both.
    pub trim_before_write: bool,
    pub hot_spots: HotSpots,
    pub offsets: Offsets,
    pub pace: Pace,
    /// The streams that have a weight keep their numbers of operations in proportion to it.
    pub weight: Option<u32>,
    pub lifetime: Lifetime,
    /// The queue depth: how many operations each worker keeps in flight.
    pub depth: u32,
    pub depth_search: DepthSearch,
    /// The number of workers for each target.
    pub workers: u32,
    pub working_set: WorkingSet,
    pub content: DataContent,
    /// Each worker reads its writes back whenever it has made this many.
    pub verify_every: Option<u32>,
    /// The stream checks data that an earlier test or command wrote, and none is written for it.
    pub verify_existing: bool,
    pub io: IoOptions,
    pub transfer: ObjectTransfer,
    /// Priorities that some of the operations have in place of that in `io`.
    pub priority_shares: Vec<PriorityShare>,
    pub placement: Placement,
    /// What the captured application got from its present storage. It does not affect the load.
    pub latency_today: Option<LatencyToday>,
    pub unused_keys: UnusedKeys,
    pub origins: Origins,
}

/// Which parts of the working set get more of the random operations than others.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HotSpots {
    /// `None` spreads the operations evenly.
    pub skew: Option<Skew>,
    /// How fast the hot spots move, as a percentage of the working set.
    pub drift_pct_per_min: Option<f64>,
    /// How soon blocks are used again, from the shortest distance to the longest.
    pub reuse: Vec<Reuse>,
}

/// The data that a stream works on: how much there is, and where.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WorkingSet {
    /// The requested size on each target. `None` is the default for the target.
    pub size: Option<Size>,
    /// The actual size on the stream's first target, in whole blocks. Planning sets it.
    pub size_bytes: Option<u64>,
    /// The role of the target. `None` is every target on the command line.
    pub target: Option<String>,
    /// Streams that have the same data name work on the same files. `None` is the stream's name.
    pub data: Option<String>,
    /// The number of files in a directory.
    pub files: Option<u32>,
    /// Where the working set starts in a device, or in each of its files.
    pub offset_bytes: Option<u64>,
}

/// What the bytes that a stream writes are like.
#[derive(Debug, Clone, PartialEq)]
pub struct DataContent {
    /// The compression ratio. Data with a ratio of 1 cannot be compressed.
    pub compress: f64,
    /// The deduplication ratio. Data with a ratio of 1 has no duplicate blocks.
    pub dedupe: f64,
    /// The ratio is that of the data of all streams that have this set, taken together.
    pub dedupe_across_streams: bool,
    /// Blocks are stamped when they are written, and checked when they are read.
    pub verify: bool,
    /// `None` is random data.
    pub pattern: Option<DataPattern>,
    /// Verified blocks have no stamps, so only the pattern can be checked.
    pub verify_pattern_only: bool,
}

impl Default for DataContent {
    fn default() -> Self {
        DataContent {
            compress: 1.0,
            dedupe: 1.0,
            dedupe_across_streams: false,
            verify: false,
            pattern: None,
            verify_pattern_only: false,
        }
    }
}

/// How a stream's operations are cached, made durable and retried.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct IoOptions {
    /// Operations go through the page cache, instead of using direct I/O.
    pub buffered: bool,
    /// Each write is durable before it completes.
    pub write_through: bool,
    /// A file is flushed after this many writes to it.
    pub flush_every: Option<u32>,
    pub flush_kind: FlushKind,
    /// The files are flushed when the run ends, and that time counts.
    pub flush_at_end: bool,
    pub on_error: OnError,
    pub drop_cache: DropCache,
    /// Operations copy from and to a mapping of the file. This needs `buffered`.
    pub memory_map: bool,
    /// `None` is the priority that iogauge was started with.
    pub priority: Option<IoPriority>,
    /// Each write is stored whole or not at all, even in a power cut.
    pub atomic: bool,
}

/// How the files of a tree are read and written when they are objects in a bucket.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ObjectTransfer {
    /// A read fetches one range of this size. `None` reads the whole object.
    pub range_bytes: Option<u64>,
    /// A larger object is uploaded in parts of this size. `None` uploads it with one request.
    pub part_bytes: Option<u64>,
    pub checksum: Option<Checksum>,
}

impl ObjectTransfer {
    /// The number of parts in which an object is uploaded, unless a single request does it.
    pub fn part_count(&self, object_bytes: u64) -> Option<u64> {
        let part_bytes = self.part_bytes.filter(|part_bytes| object_bytes > *part_bytes)?;
        Some(object_bytes.div_ceil(part_bytes))
    }

    /// The bytes that one read of an object fetches.
    pub fn read_bytes(&self, object_bytes: u64) -> u64 {
        self.range_bytes.map_or(object_bytes, |range_bytes| range_bytes.min(object_bytes))
    }
}

/// Where a stream's workers run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Placement {
    /// The CPUs that the workers are pinned to. Empty is any CPU.
    pub cpus: Vec<u32>,
    pub numa_node: Option<NumaNode>,
    /// The hosts that run the stream, by name or by number from 0. Empty is all hosts.
    pub hosts: Vec<String>,
}

/// Keys that a stream inherited, but that have no effect on it.
///
/// For example, `arrival` at the top of a file also reaches the streams that have no rate. Such
/// keys are kept because they are part of the test's JSON and of its fingerprint.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct UnusedKeys {
    pace: PaceKeys,
    blocks: Blocks,
}

impl Default for Stream {
    fn default() -> Self {
        Stream {
            name: "main".to_owned(),
            ops: Ops::default(),
            mix: Vec::new(),
            trim_before_write: false,
            hot_spots: HotSpots::default(),
            offsets: Offsets::default(),
            pace: Pace::FlatOut,
            weight: None,
            lifetime: Lifetime::default(),
            depth: DEFAULT_DEPTH,
            depth_search: DepthSearch::default(),
            workers: 1,
            working_set: WorkingSet::default(),
            content: DataContent::default(),
            verify_every: None,
            verify_existing: false,
            io: IoOptions::default(),
            transfer: ObjectTransfer::default(),
            priority_shares: Vec::new(),
            placement: Placement::default(),
            latency_today: None,
            unused_keys: UnusedKeys::default(),
            origins: Origins::default(),
        }
    }
}

/// What the operations work on.
impl Stream {
    pub fn blocks(&self) -> Option<&Blocks> {
        if let Ops::Blocks(blocks) = &self.ops { Some(blocks) } else { None }
    }

    pub fn blocks_mut(&mut self) -> Option<&mut Blocks> {
        if let Ops::Blocks(blocks) = &mut self.ops { Some(blocks) } else { None }
    }

    pub fn tree(&self) -> Option<&FileTree> {
        if let Ops::Files(tree) = &self.ops { Some(tree) } else { None }
    }

    pub fn replay(&self) -> Option<&Replay> {
        if let Ops::Replay(replay) = &self.ops { Some(replay) } else { None }
    }

    pub fn is_tree(&self) -> bool {
        self.tree().is_some()
    }

    pub fn appends(&self) -> bool {
        self.blocks().is_some_and(|blocks| blocks.append)
    }

    pub fn align_bytes(&self) -> Option<u64> {
        self.blocks()?.align_bytes
    }

    /// The name that streams have in common if they work on the same files.
    pub fn data_name(&self) -> &str {
        self.working_set.data.as_deref().unwrap_or(&self.name)
    }

    /// Whether the data is a single file without any structure, so that the start of a larger
    /// file could be used instead.
    pub fn has_plain_data(&self) -> bool {
        let has_structure = self.content.verify
            || self.content.dedupe > 1.0
            || self.appends()
            || self.is_tree()
            || self.working_set.files.is_some_and(|files| files > 1);
        !has_structure
    }

    /// When the stream's files are dropped from the page cache. Direct I/O has no use for that.
    pub fn cache_drops(&self) -> DropCache {
        if self.io.buffered { self.io.drop_cache } else { DropCache::Off }
    }

    /// Whether some of the stream's writes may still be in the page cache when it ends.
    pub fn leaves_dirty_pages(&self) -> bool {
        let io = &self.io;
        self.writes() && io.buffered && !io.write_through && io.flush_every != Some(1)
    }

    /// Whether the stream's files are flushed when the run ends, as a part of the measured time.
    pub fn has_final_flush(&self) -> bool {
        self.leaves_dirty_pages() || (self.writes() && self.io.flush_at_end)
    }

    /// The keys for block I/O as they were set, even if the stream does not work on blocks.
    pub(crate) fn block_keys(&self) -> Blocks {
        self.blocks().copied().unwrap_or(self.unused_keys.blocks)
    }

    /// Sets the keys for block I/O. A stream that does not work on blocks keeps them as unused.
    pub(crate) fn set_block_keys(&mut self, keys: Blocks) {
        match self.blocks_mut() {
            Some(blocks) => *blocks = keys,
            None => self.unused_keys.blocks = keys,
        }
    }
}

/// When the operations start.
impl Stream {
    /// Whether the stream runs as fast as the storage lets it: it has no rate, it follows no other
    /// stream, and it has no think time.
    pub fn is_flat_out(&self) -> bool {
        self.pace == Pace::FlatOut
    }

    /// Whether operations become due at times that do not depend on the stream's own completions.
    pub fn is_paced(&self) -> bool {
        matches!(self.pace, Pace::Rate(_) | Pace::Follow(_))
    }

    pub fn rate_iops(&self) -> Option<f64> {
        if let Pace::Rate(rate) = &self.pace { Some(rate.iops) } else { None }
    }

    pub fn profile(&self) -> Option<&Profile> {
        if let Pace::Rate(rate) = &self.pace { rate.profile.as_ref() } else { None }
    }

    /// The queue depth that the stream has if no key sets one.
    pub fn default_depth(&self) -> u32 {
        if self.profile().is_none() && self.depth_search.target.is_none() {
            return DEFAULT_DEPTH;
        }
        let affordable_depth = MAX_DEFAULT_BUFFER_BYTES / self.largest_block_bytes().max(1);
        affordable_depth.clamp(DEFAULT_DEPTH.into(), DEFAULT_PROFILE_DEPTH) as u32
    }

    pub fn follow(&self) -> Option<&Follow> {
        if let Pace::Follow(follow) = &self.pace { Some(follow) } else { None }
    }

    pub fn think_s(&self) -> Option<f64> {
        if let Pace::Think(think) = &self.pace { Some(think.time_s) } else { None }
    }

    /// The `arrival` key as it was set. It has an effect only if the stream has a rate.
    pub fn arrival(&self) -> Arrival {
        self.pace_keys().arrival
    }

    /// The `users` key as it was set. It has an effect only if the stream has a rate.
    pub fn users(&self) -> u32 {
        self.pace_keys().users
    }

    /// The `burst` key as it was set. It has an effect only with a rate or a think time.
    pub fn burst_ops(&self) -> Option<u32> {
        self.pace_keys().burst_ops
    }

    /// Gives the stream a rate, and keeps its profile, `arrival`, `users` and `burst`. A first
    /// rate takes the place of a weight.
    pub fn set_rate_iops(&mut self, iops: f64) {
        if self.rate_iops().is_none() {
            self.weight = None;
        }
        self.set_pace_keys(PaceKeys { rate_iops: Some(iops), ..self.pace_keys() });
    }

    /// The keys for the pace as they were set, including those that have no effect.
    pub(crate) fn pace_keys(&self) -> PaceKeys {
        self.unused_keys.pace.clone().with_pace(&self.pace)
    }

    pub(crate) fn set_pace_keys(&mut self, mut keys: PaceKeys) {
        self.pace = keys.take_pace();
        self.unused_keys.pace = keys;
    }
}

/// The kinds and sizes of the operations.
impl Stream {
    /// The percentage of the operations that are of this kind.
    pub fn pct_of(&self, kind: OpKind) -> f64 {
        // `sum` would give -0.0 if no entry matched.
        self.mix.iter().filter(|entry| entry.op == kind).fold(0.0, |sum, entry| sum + entry.pct)
    }

    /// The percentage of the operations that go to a random offset.
    pub fn random_pct(&self) -> f64 {
        self.mix.iter().map(|entry| entry.pct * entry.random_pct / 100.0).sum()
    }

    /// Whether the stream changes anything on its target.
    pub fn writes(&self) -> bool {
        self.mix.iter().any(|entry| !matches!(entry.op, OpKind::Read | OpKind::Stat | OpKind::List))
    }

    pub fn trims(&self) -> bool {
        self.pct_of(OpKind::Trim) > 0.0
    }

    /// Whether any operation goes to a random offset.
    pub fn seeks(&self) -> bool {
        self.mix.iter().any(|entry| entry.random_pct > 0.0)
    }

    /// The size of each transfer that can occur. In a tree, these are the sizes of the files.
    pub fn block_sizes(&self) -> impl Iterator<Item = u64> {
        let block_entries = if self.is_tree() { &[] } else { self.mix.as_slice() };
        let file_sizes = self.tree().into_iter().flat_map(|tree| &tree.file_sizes);
        block_entries.iter().map(|entry| entry.bytes).chain(file_sizes.map(|size| size.bytes))
    }

    pub fn largest_block_bytes(&self) -> u64 {
        self.block_sizes().max().unwrap_or(1)
    }

    /// The mean size of the operations in the mix.
    pub fn mean_block_bytes(&self) -> f64 {
        self.mix.iter().map(|entry| entry.bytes as f64 * entry.pct / 100.0).sum()
    }

    /// The size of every transfer, if they all have the same size.
    pub fn only_block_bytes(&self) -> Option<u64> {
        self.block_sizes().min().filter(|smallest| *smallest == self.largest_block_bytes())
    }

    /// Every random offset is a multiple of this.
    pub fn step_bytes(&self) -> u64 {
        if self.offsets.alignments.is_empty() {
            return self.align_bytes().unwrap_or_else(|| self.common_divisor_of_sizes());
        }
        self.mix.iter().map(|entry| self.alignment_of(entry)).reduce(gcd).unwrap_or(1)
    }

    /// Every offset and every size is a multiple of this.
    pub fn grain_bytes(&self) -> u64 {
        let distances = self.offsets.distances().map(|(_, bytes)| bytes);
        self.block_sizes().chain(distances).fold(self.step_bytes(), gcd)
    }
}

/// The greatest common divisor.
pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
