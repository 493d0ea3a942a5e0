//! When each stream starts and ends, and how long that makes a test.

use super::stream::Stream;
use super::test::Test;
use crate::schema::v1::OpKind;
use crate::stats::MIN_AUTO_DURATION_S;
use crate::units::TimeRange;

/// The time for an amount of I/O is estimated for a slow disk, which has these two limits.
const SLOW_DISK_IOPS: f64 = 1000.0;
const SLOW_DISK_BYTES_PER_S: f64 = 100e6;

/// When a stream starts and ends. By default it runs for the whole test.
///
/// Everything here is counted from the end of the warm-up. The first limit that is reached ends
/// the stream.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Lifetime {
    pub delay_s: Option<f64>,
    /// Counted from the stream's own start.
    pub duration_s: Option<f64>,
    /// On each target, over all workers.
    pub amount_bytes: Option<u64>,
    /// On each target, over all workers.
    pub ops: Option<u64>,
    /// How often the workers go through the working set.
    pub passes: Option<u32>,
    /// The test ends when this stream has ended.
    pub ends_test: bool,
}

impl Lifetime {
    /// Whether the stream ends after some I/O, however long that takes.
    pub fn has_amount(&self) -> bool {
        self.amount_bytes.is_some() || self.ops.is_some() || self.passes.is_some()
    }

    pub fn has_end(&self) -> bool {
        self.has_amount() || self.duration_s.is_some()
    }

    /// Whether the stream may start later or end earlier than its test.
    pub fn is_limited(&self) -> bool {
        self.has_end() || self.delay_s.is_some()
    }

    /// The names of the keys that are set.
    pub fn key_names(&self) -> Vec<&'static str> {
        let keys = [
            ("amount", self.amount_bytes.is_some()),
            ("operations", self.ops.is_some()),
            ("passes", self.passes.is_some()),
            ("start-delay", self.delay_s.is_some()),
            ("stream-duration", self.duration_s.is_some()),
            ("ends-test", self.ends_test),
        ];
        keys.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name).collect()
    }

    fn earliest_end_s(&self) -> f64 {
        if self.has_amount() { self.delay_s.unwrap_or(0.0) } else { self.latest_end_s() }
    }

    /// It is infinite if no time limits the stream.
    fn latest_end_s(&self) -> f64 {
        self.delay_s.unwrap_or(0.0) + self.duration_s.unwrap_or(f64::INFINITY)
    }
}

impl Stream {
    fn latest_end_s(&self) -> f64 {
        self.lifetime.latest_end_s()
    }

    /// About how many operations the stream does on one target, if it ends after an amount.
    pub fn amount_ops(&self) -> Option<f64> {
        let Lifetime { amount_bytes, ops, passes, .. } = self.lifetime;
        let block_bytes = self.mean_block_bytes().max(1.0);
        let has_pass_per_worker = self.block_keys().overlap || self.offsets.has_worker_offset();
        let pass_bytes = self.blocks_in_pass(self.working_set.size_bytes.unwrap_or(0)) as f64
            * if has_pass_per_worker { f64::from(self.workers) } else { 1.0 };
        let limits_ops = [
            amount_bytes.map(|bytes| bytes as f64 / block_bytes),
            ops.map(|ops| ops as f64),
            passes.map(|passes| f64::from(passes) * pass_bytes / block_bytes),
        ];
        let write_share = self.pct_of(OpKind::Write) / 100.0;
        // These are the operations that count towards no amount.
        let extra_share = if self.reads_writes_back() {
            write_share
        } else if self.trims_each_write() {
            write_share / (1.0 - write_share)
        } else {
            0.0
        };
        Some(limits_ops.into_iter().flatten().reduce(f64::min)? * (1.0 + extra_share))
    }

    /// When the stream would end on a slow disk.
    fn estimated_end_s(&self) -> f64 {
        let slow_iops =
            SLOW_DISK_IOPS.min(SLOW_DISK_BYTES_PER_S / self.mean_block_bytes().max(1.0));
        let total_ops = self.amount_ops().unwrap_or(f64::INFINITY);
        let running_s = total_ops / self.rate_iops().unwrap_or(slow_iops);
        let end_s = self.lifetime.delay_s.unwrap_or(0.0) + running_s;
        end_s.min(self.lifetime.latest_end_s())
    }
}

impl Test {
    /// Whether any stream may start later or end earlier than the test.
    pub fn has_lifetimes(&self) -> bool {
        self.streams().iter().any(|stream| stream.lifetime.is_limited())
    }

    /// The lifetime that decides when a stream runs. A stream that follows another runs while that
    /// one does.
    pub fn lifetime_of(&self, stream: &Stream) -> Lifetime {
        let chain = std::iter::successors(Some(stream), |follower| self.leader_of(follower));
        // The chain would never end if streams followed each other in a circle.
        chain.take(self.streams().len()).last().unwrap_or(stream).lifetime
    }

    /// The stream that `follower` follows.
    pub fn leader_of(&self, follower: &Stream) -> Option<&Stream> {
        let leader_name = &follower.follow()?.stream;
        self.streams().iter().find(|stream| stream.name == *leader_name)
    }

    /// Whether the test lasts as long as this stream, unless something else ends it earlier.
    /// Without a `duration`, a stream that has no end is only the background of those that have.
    pub fn waits_for(&self, stream: &Stream) -> bool {
        self.duration_s.is_some()
            || self.lifetime_of(stream).has_end()
            || !self.streams().iter().any(|other| other.lifetime.has_end())
    }

    /// The test with every stream running throughout.
    pub fn without_lifetimes(mut self) -> Test {
        for stream in self.streams_mut() {
            stream.lifetime = Lifetime::default();
        }
        self
    }

    /// Whether only an amount of I/O ends the test, so that its time can only be estimated.
    pub fn has_unknown_duration(&self) -> bool {
        self.has_lifetimes() && self.end_s(Stream::latest_end_s).is_infinite()
    }

    /// How long the measurement takes in a test that has lifetimes.
    pub(super) fn duration_range_of_lifetimes(&self) -> TimeRange {
        let latest_end_s: fn(&Stream) -> f64 = if self.has_unknown_duration() {
            Stream::estimated_end_s
        } else {
            Stream::latest_end_s
        };
        TimeRange {
            min_s: self.end_s(|stream| stream.lifetime.earliest_end_s()),
            max_s: self.end_s(latest_end_s),
        }
    }

    /// When the test ends, given when each stream does.
    fn end_s(&self, end_of: fn(&Stream) -> f64) -> f64 {
        let streams = || self.streams().iter().filter(|stream| stream.follow().is_none());
        if self.duration_s.is_none() && !streams().any(|stream| stream.lifetime.has_end()) {
            let delays_s = streams().filter_map(|stream| stream.lifetime.delay_s);
            return delays_s.fold(0.0, f64::max) + MIN_AUTO_DURATION_S;
        }
        let last_end_s =
            streams().filter(|stream| self.waits_for(stream)).map(end_of).fold(0.0, f64::max);
        let early_ends_s = streams().filter(|stream| stream.lifetime.ends_test).map(end_of);
        early_ends_s.chain(self.duration_s).fold(last_end_s, f64::min)
    }
}
