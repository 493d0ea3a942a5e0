//! Describes and names a load in words, so that a figure is never shown without its context.

use super::model::{Benchmark, Lifetime, Load, Stream, Test};
use crate::schema::v1::{DropCache, FlushKind, OpKind, PriorityShare, Skew};
use crate::text::{counted, listed};
use crate::units::{seconds, show_bytes, show_number, show_seconds};

impl Stream {
    /// The sizes, the randomness and the kinds of the operations, such as `4 KiB random reads`.
    pub fn describe_operations(&self) -> String {
        let sizes = describe_sizes(self);
        let access = describe_access(self.random_pct());
        let kinds: Vec<OpKind> =
            OpKind::ALL.into_iter().filter(|&kind| self.pct_of(kind) > 0.0).collect();
        let shares: Vec<String> = kinds
            .iter()
            .map(|&kind| format!("{}% {}s", show_number(self.pct_of(kind)), kind.name()))
            .collect();
        let shares = shares.join(", ");

        if self.is_tree() {
            format!("operations on files of {sizes} ({shares})")
        } else if self.appends() {
            format!("{sizes} appends")
        } else if let [only_kind] = kinds.as_slice() {
            format!("{sizes} {access} {}s", only_kind.name())
        } else {
            format!("{sizes} {access} I/O ({shares})")
        }
    }

    /// The operations, the queue depth, the pace, and everything else that affects the figures.
    pub fn describe(&self) -> String {
        let mut phrases =
            vec![format!("{} at {}", self.describe_operations(), describe_depth(self))];
        if self.replay().is_some() {
            phrases.push("replayed from a trace".to_owned());
        }
        if self.workers > 1 {
            phrases.push(counted(self.workers.into(), "worker"));
        }
        if self.trims_each_write() {
            phrases.push("each write after a trim of its range".to_owned());
        }
        add_pace_phrases(self, &mut phrases);
        add_offset_phrases(self, &mut phrases);
        add_pause_phrases(self, &mut phrases);
        add_hot_spot_phrases(self, &mut phrases);
        add_data_reduction_phrases(self, &mut phrases);
        add_transfer_phrases(self, &mut phrases);
        if !self.placement.hosts.is_empty() {
            phrases.push(format!("on {}", listed(&self.placement.hosts)));
        }
        if self.content.verify {
            phrases.push(match self.verify_every.filter(|_| self.reads_writes_back()) {
                Some(1) => "verified, each write read back".to_owned(),
                Some(writes) => format!("verified, read back every {writes} writes"),
                None if self.verify_existing => "checking existing data".to_owned(),
                None => "verified".to_owned(),
            });
        }
        if self.content.verify_pattern_only {
            phrases.push("by the pattern alone".to_owned());
        }
        add_cache_phrases(self, &mut phrases);
        add_durability_phrases(self, &mut phrases);
        if let Some(priority) = self.io.priority {
            phrases.push(format!("I/O priority {priority}"));
        }
        if self.has_priority_shares() {
            phrases.push(describe_priority_shares(self));
        }
        add_lifetime_phrases(self.lifetime, &mut phrases);
        phrases.join(", ")
    }
}

fn describe_depth(stream: &Stream) -> String {
    let depth = stream.depth;
    match (stream.latency_target(), stream.depth_search.max_depth) {
        (None, _) => format!("depth {depth}"),
        (Some(target), None) => format!("the highest depth up to {depth} with {target}"),
        (Some(target), Some(_)) => format!("depth {depth} (from a search for {target})"),
    }
}

fn describe_priority_shares(stream: &Stream) -> String {
    let shares = stream.priority_shares.iter().filter(|share| stream.uses_share(share));
    let mut priorities: Vec<String> = shares.map(PriorityShare::priority_text).collect();
    priorities.sort_unstable();
    priorities.dedup();
    format!("some operations at priority {}", listed(&priorities))
}

fn describe_sizes(stream: &Stream) -> String {
    let smallest_bytes = stream.block_sizes().min().unwrap_or(0);
    let largest_bytes = stream.largest_block_bytes();
    if smallest_bytes == largest_bytes {
        show_bytes(largest_bytes)
    } else {
        format!("{} to {}", show_bytes(smallest_bytes), show_bytes(largest_bytes))
    }
}

/// A percentage that rounds to 0.00 or to 100.00 is given as a word.
fn describe_access(random_pct: f64) -> String {
    match random_pct {
        ..0.005 => "sequential".to_owned(),
        99.995.. => "random".to_owned(),
        _ => format!("{}% random", show_number(random_pct)),
    }
}

fn add_transfer_phrases(stream: &Stream, phrases: &mut Vec<String>) {
    if !stream.is_tree() {
        return;
    }
    if let Some(range_bytes) = stream.transfer.range_bytes
        && stream.pct_of(OpKind::Read) > 0.0
    {
        phrases.push(format!("read in ranges of {}", show_bytes(range_bytes)));
    }
    if let Some(part_bytes) = stream.transfer.part_bytes {
        phrases.push(format!("uploaded in parts of {}", show_bytes(part_bytes)));
    }
    if let Some(checksum) = stream.transfer.checksum {
        phrases.push(format!("with {} checksums", <&str>::from(checksum)));
    }
}

fn add_pace_phrases(stream: &Stream, phrases: &mut Vec<String>) {
    if let Some(iops) = stream.rate_iops() {
        phrases.push(match stream.profile() {
            Some(profile) => format!(
                "paced by a profile of {} with a mean of {} IOPS",
                show_seconds(seconds(profile.length_ns())),
                show_number(iops)
            ),
            None => format!("paced at {} IOPS", show_number(iops)),
        });
        if stream.users() > 1 {
            phrases.push(counted(stream.users().into(), "user"));
        }
    }
    if let Some(weight) = stream.weight {
        phrases.push(format!("weight {weight}"));
    }
    if let Some(follow) = stream.follow() {
        let ratio = show_number(follow.ratio);
        let followed = follow.op.map_or("operation", OpKind::name);
        phrases.push(format!("{ratio} I/O for each {followed} of the stream `{}`", follow.stream));
    }
}

fn add_offset_phrases(stream: &Stream, phrases: &mut Vec<String>) {
    let Some(blocks) = stream.blocks() else { return };
    if stream.seeks() {
        phrases.extend(describe_alignment(stream));
        if stream.visits_each_block_once() {
            phrases.push("each block once in a pass".to_owned());
        }
        if !stream.offsets.block_order.is_empty() {
            let block_count = stream.offsets.block_order.len() as u64;
            let moves = if stream.offsets.block_order_advances { " that advances" } else { "" };
            phrases.push(format!("in a fixed order of {}{moves}", counted(block_count, "block")));
        }
        if let Some(spare_pct) = stream.offsets.ssd_aging_pct {
            phrases.push(format!("aging an SSD with {}% spare", show_number(spare_pct)));
        }
    } else if blocks.overlap && stream.workers > 1 {
        phrases.push("all on the same blocks".to_owned());
    }
    let offsets = &stream.offsets;
    if let Some(stride_bytes) = offsets.stride_bytes
        && stream.has_sequential_ops()
    {
        let stride = show_bytes(stride_bytes.unsigned_abs());
        phrases.push(match offsets.stride_after_bytes {
            Some(run_bytes) => format!("{} of every {stride}", show_bytes(run_bytes)),
            None if stride_bytes < 0 => format!("backwards in strides of {stride}"),
            None => format!("in strides of {stride}"),
        });
    }
    if let Some(offset_bytes) = offsets.worker_offset_bytes {
        phrases.push(format!("starting {} apart", show_bytes(offset_bytes)));
    }
    if let Some(size_bytes) = offsets.worker_size_bytes {
        phrases.push(format!("each worker on at most {}", show_bytes(size_bytes)));
    }
}

fn describe_alignment(stream: &Stream) -> Option<String> {
    if stream.offsets.alignments.is_empty() {
        return Some(format!("aligned to {}", show_bytes(stream.align_bytes()?)));
    }
    if stream.mix.iter().all(|entry| stream.alignment_of(entry) == entry.bytes) {
        return Some("each aligned to its size".to_owned());
    }
    let alignments = || stream.mix.iter().map(|entry| stream.alignment_of(entry));
    let smallest = show_bytes(alignments().min()?);
    let largest = show_bytes(alignments().max()?);
    Some(if smallest == largest {
        format!("aligned to {largest}")
    } else {
        format!("aligned to between {smallest} and {largest}")
    })
}

fn add_lifetime_phrases(lifetime: Lifetime, phrases: &mut Vec<String>) {
    if let Some(delay_s) = lifetime.delay_s {
        phrases.push(format!("starting after {}", show_seconds(delay_s)));
    }
    let describe_passes =
        |passes: u32| if passes == 1 { "1 pass".to_owned() } else { format!("{passes} passes") };
    let limits = [
        lifetime.amount_bytes.map(show_bytes),
        lifetime.ops.map(|ops| counted(ops, "operation")),
        lifetime.passes.map(describe_passes),
        lifetime.duration_s.map(show_seconds),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    if !limits.is_empty() {
        let ending = if lifetime.ends_test { "ending the test" } else { "ending" };
        phrases.push(format!("{ending} after {}", limits.join(" or ")));
    }
}

fn add_pause_phrases(stream: &Stream, phrases: &mut Vec<String>) {
    if let Some(burst_ops) = stream.burst_ops() {
        phrases.push(format!("in bursts of {burst_ops}"));
    }
    if let Some(think_s) = stream.think_s() {
        phrases.push(describe_think_time(think_s));
    }
}

fn describe_think_time(think_s: f64) -> String {
    format!("think time {}", show_seconds(think_s))
}

fn add_hot_spot_phrases(stream: &Stream, phrases: &mut Vec<String>) {
    if let Some(skew) = &stream.hot_spots.skew
        && stream.seeks()
    {
        phrases.push(describe_skew(skew));
    }
    if let Some(pct_per_min) = stream.hot_spots.drift_pct_per_min {
        phrases.push(format!("drifting {}%/min", show_number(pct_per_min)));
    }
    if !stream.hot_spots.reuse.is_empty() {
        let reused_pct: f64 = stream.hot_spots.reuse.iter().map(|reuse| reuse.pct).sum();
        phrases.push(format!("reusing {}% of its blocks", show_number(reused_pct)));
    }
}

fn describe_skew(skew: &Skew) -> String {
    match skew {
        Skew::Zipf(exponent) => format!("Zipf {exponent}"),
        Skew::Zones(zones) => {
            // The last of several zones is only the remainder, so it is left out.
            let shown_count = zones.len().saturating_sub(1).max(1);
            let shown: Vec<String> = zones
                .iter()
                .take(shown_count)
                .map(|zone| format!("{}/{}", zone.io_pct, zone.space_pct))
                .collect();
            format!("skew {}", shown.join(","))
        }
    }
}

fn add_data_reduction_phrases(stream: &Stream, phrases: &mut Vec<String>) {
    match &stream.content.pattern {
        Some(pattern) if pattern.is_zeros() => phrases.push("filled with zeros".to_owned()),
        Some(pattern) => {
            let length = counted(pattern.bytes().len() as u64, "byte");
            phrases.push(format!("filled with a pattern of {length}"));
        }
        None => {}
    }
    if stream.content.compress > 1.0 {
        phrases.push(format!("{}:1 compressible", stream.content.compress));
    }
    if stream.content.dedupe > 1.0 {
        let scope = if stream.content.dedupe_across_streams { " across streams" } else { "" };
        phrases.push(format!("{}:1 duplicated{scope}", stream.content.dedupe));
    }
}

fn add_cache_phrases(stream: &Stream, phrases: &mut Vec<String>) {
    if stream.io.memory_map {
        phrases.push("memory-mapped".to_owned());
    } else if stream.io.buffered {
        phrases.push("buffered".to_owned());
    }
    match stream.cache_drops() {
        DropCache::Off => {}
        DropCache::First => phrases.push("cache dropped first".to_owned()),
        DropCache::EachPass => phrases.push("cache dropped before each pass".to_owned()),
    }
}

fn add_durability_phrases(stream: &Stream, phrases: &mut Vec<String>) {
    let io = &stream.io;
    if io.write_through {
        phrases.push("write-through".to_owned());
    }
    if !stream.writes() {
        return;
    }
    if stream.has_atomic_writes() {
        phrases.push("atomic".to_owned());
    }
    match io.flush_every {
        Some(1) => phrases.push("each write flushed".to_owned()),
        Some(writes) => phrases.push(format!("flushed every {writes} writes")),
        None => {}
    }
    if io.flush_at_end {
        phrases.push("flushed at the end".to_owned());
    }
    if io.flush_kind == FlushKind::Fsync {
        if io.flush_every.is_some() || io.flush_at_end {
            phrases.push("with fsync".to_owned());
        } else if io.write_through {
            phrases.push("with O_SYNC".to_owned());
        }
    }
}

impl Load {
    /// The load in one line. Several streams are only counted.
    pub fn describe(&self) -> String {
        let mut phrases = match self {
            Load::Streams(streams) => return describe_streams(streams),
            Load::Database(database) => benchmark_phrases(database.benchmark),
            Load::Command(command) => vec![format!("`{}`", command.line)],
            Load::Imported(imported) => vec![imported.title.clone().unwrap_or_default()],
        };
        if let Some(users) = self.users() {
            phrases.push(counted(users.into(), "user"));
        }
        if let Some(think_s) = self.think_s() {
            phrases.push(describe_think_time(think_s));
        }
        if let Some(window_s) = self.logon_window_s() {
            phrases.push(format!("arriving over {}", show_seconds(window_s)));
        }
        if let Some(database) = self.database()
            && let Benchmark::Orders { keying: true, .. } = database.benchmark
        {
            phrases.push("with TPC-C's keying and think times".to_owned());
        }
        phrases.join(", ")
    }
}

fn describe_streams(streams: &[Stream]) -> String {
    match streams {
        [] => "a load that is not stated".to_owned(),
        [stream] => stream.describe(),
        _ => format!("{} at once", counted(streams.len() as u64, "stream")),
    }
}

fn benchmark_phrases(benchmark: Benchmark) -> Vec<String> {
    let mut phrases = Vec::new();
    match benchmark {
        Benchmark::Orders { warehouses, .. } => {
            phrases.push("order entry derived from TPC-C".to_owned());
            if let Some(count) = warehouses {
                phrases.push(counted(count.into(), "warehouse"));
            }
        }
        Benchmark::Mailbox { size_bytes } => {
            phrases.push("a mail store".to_owned());
            if let Some(bytes) = size_bytes {
                phrases.push(show_bytes(bytes));
            }
        }
    }
    phrases
}

impl Test {
    /// The load in one line, with the number of hosts that run it.
    pub fn describe(&self) -> String {
        let load = self.load.describe();
        match self.host_count {
            Some(count @ 2..) if self.is_application() => {
                format!("{load} on each of {count} hosts")
            }
            Some(count) => format!("{load}, from {}", counted(count.into(), "host")),
            None => load,
        }
    }

    /// Like [`Test::describe`], but each of several streams is described too.
    pub fn describe_fully(&self) -> String {
        if self.streams().len() <= 1 {
            return self.describe();
        }
        let descriptions: Vec<String> = self
            .streams()
            .iter()
            .map(|stream| format!("{}: {}", stream.name, stream.describe()))
            .collect();
        descriptions.join("; ")
    }

    /// The name of a test that the user did not name, such as `random-read-4KiB-depth16`.
    pub fn default_name(&self) -> String {
        if let Some(kind) = self.load.app_kind() {
            return kind.name().to_owned();
        }
        if let [stream] = self.streams() {
            return name_for_single_stream(stream);
        }
        let names: Vec<&str> = self.streams().iter().map(|stream| stream.name.as_str()).collect();
        names.join("+")
    }
}

fn name_for_single_stream(stream: &Stream) -> String {
    /// Percentages that should add up to 100 can fall slightly short after rounding.
    const NEARLY_ALL_PCT: f64 = 99.99;

    if stream.is_tree() {
        return format!("tree-depth{}", stream.depth);
    }
    let mut words = Vec::new();
    if stream.mix.iter().all(|entry| entry.random_pct == 0.0) {
        words.push("sequential".to_owned());
    } else if stream.mix.iter().all(|entry| entry.random_pct == 100.0) {
        words.push("random".to_owned());
    }
    let only_kind = OpKind::ALL.into_iter().find(|&kind| stream.pct_of(kind) > NEARLY_ALL_PCT);
    words.push(only_kind.map_or("mixed", OpKind::name).to_owned());
    if let Some(block_bytes) = stream.only_block_bytes() {
        words.push(show_bytes(block_bytes).replace([' ', ','], ""));
    }
    words.push(format!("depth{}", stream.depth));
    words.join("-")
}
