//! What all writers share: turning iogauge's values into those that another tool can take, and
//! noting what is lost on the way.

use iogauge_core::judge::capture_caveats;
use iogauge_core::units::{GIB, KIB, MIB};
use iogauge_core::workload::{
    Blocks, DropCache, OnError, Ops, Pace, Poll, Size, Stream, Test, Think, Zone,
};

use crate::numbers::MS_PER_S;

/// The other tools need fixed times and sizes, so a test that has none gets these.
const DEFAULT_DURATION_S: f64 = 60.0;
const DEFAULT_WARMUP_S: f64 = 10.0;
const DEFAULT_SIZE_BYTES: u64 = 4 * GIB;
/// A number this close to a whole number counts as whole.
const ROUNDING_TOLERANCE: f64 = 1e-4;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TestTimes {
    pub warmup_s: f64,
    pub duration_s: f64,
}

/// A stream that another tool can run, with its settings for blocks.
#[derive(Debug, Clone, Copy)]
pub struct BlockStream<'a> {
    pub stream: &'a Stream,
    pub blocks: Blocks,
}

impl BlockStream<'_> {
    /// Whether each of several workers goes through a different part of the data.
    pub fn has_part_per_worker(&self) -> bool {
        let stream = self.stream;
        let is_in_order = !stream.seeks() || stream.visits_each_block_once();
        stream.workers > 1
            && is_in_order
            && !self.blocks.overlap
            && !stream.offsets.has_worker_offset()
    }
}

/// The streams of a test that can be exported. A replay is exported as the mix that describes it.
pub fn block_streams(test: &Test) -> impl Iterator<Item = BlockStream<'_>> {
    test.streams().iter().filter_map(|stream| match stream.ops {
        Ops::Blocks(blocks) => Some(BlockStream { stream, blocks }),
        Ops::Replay(_) => Some(BlockStream { stream, blocks: Blocks::default() }),
        Ops::Files(_) => None,
    })
}

#[derive(Debug)]
pub struct Translator {
    tool: &'static str,
    pub notes: Vec<String>,
}

impl Translator {
    pub fn new(tool: &'static str) -> Translator {
        Translator { tool, notes: Vec::new() }
    }

    pub fn add_note(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }

    /// Notes that the tool has no equivalent of a feature, if the workload uses that feature.
    pub fn leave_out_if(&mut self, is_used: bool, feature: &str) {
        if is_used {
            self.add_note(format!("{} cannot express {feature}, so that is left out.", self.tool));
        }
    }

    /// Notes the keys of a test that none of the other tools has.
    pub fn leave_out_iogauge_keys(&mut self, test: &Test) {
        let any_stream = |uses_key: fn(&Stream) -> bool| test.streams().iter().any(uses_key);
        let has_paced_bursts = |stream: &Stream| stream.is_paced() && stream.burst_ops().is_some();
        self.leave_out_if(!test.slo.is_empty(), "`slo`");
        self.leave_out_if(test.repeat > 1, "`repeat`");
        self.leave_out_if(test.host_count.is_some(), "`host-count`");
        self.leave_out_if(any_stream(|stream| !stream.placement.hosts.is_empty()), "`on`");
        self.leave_out_if(test.replay().is_some(), "the order and the offsets of a trace");
        self.leave_out_if(test.precondition > 0, "`precondition`");
        self.leave_out_if(test.steady_round_s.is_some(), "`steady-state`");
        self.leave_out_if(any_stream(|stream| matches!(stream.pace, Pace::Follow(_))), "`follow`");
        self.leave_out_if(
            any_stream(|stream| stream.hot_spots.drift_pct_per_min.is_some()),
            "`drift`",
        );
        self.leave_out_if(any_stream(|stream| !stream.hot_spots.reuse.is_empty()), "`reuse`");
        if test.has_profile() {
            self.add_note(format!(
                "{} cannot express a `profile`, so its bursts and cycles are left out. Storage \
                 that carries the mean rate may still be too slow for the real load.",
                self.tool
            ));
        }
        for caveat in capture_caveats(test) {
            self.add_note(caveat);
        }
        self.leave_out_if(any_stream(Stream::appends), "`append`");
        self.leave_out_if(any_stream(|stream| stream.io.on_error == OnError::Retry), "`on-error`");
        self.leave_out_if(any_stream(has_paced_bursts), "`burst` in a paced stream");
        self.leave_out_if(
            any_stream(|stream| stream.working_set.target.is_some()),
            "the roles of targets",
        );
        self.leave_out_if(any_stream(Stream::is_tree), "a stream with a `tree`");
    }

    /// Notes the keys of a test that only fio has.
    pub fn leave_out_fio_keys(&mut self, test: &Test) {
        self.leave_out_if(test.poll != Poll::Off, "`poll`");
        for stream in test.streams() {
            for key in stream.lifetime.key_names() {
                self.leave_out_if(true, &format!("`{key}`"));
            }
            self.leave_out_if(stream.placement.numa_node.is_some(), "`numa-node`");
            self.leave_out_if(stream.weight.is_some(), "`weight`");
            self.leave_out_if(stream.visits_each_block_once(), "`each-block-once`");
            self.leave_out_if(stream.offsets.worker_size_bytes.is_some(), "`worker-size`");
            self.leave_out_if(stream.cache_drops() != DropCache::Off, "`drop-cache`");
            self.leave_out_if(stream.io.flush_at_end, "`flush-at-end`");
            self.leave_out_if(stream.latency_target().is_some(), "`latency-target`");
            self.leave_out_if(stream.has_priority_shares(), "`priority-shares`");
            self.leave_out_if(stream.has_atomic_writes(), "`atomic`");
            self.leave_out_if(stream.trims_each_write(), "`trim-before-write`");
            self.leave_out_if(stream.reads_writes_back(), "`verify-every`");
            self.leave_out_if(!stream.offsets.block_order.is_empty(), "`block-order`");
            self.leave_out_if(stream.offsets.ssd_aging_pct.is_some(), "`ssd-aging`");
        }
    }

    /// For a tool that uses one file, one sequential offset, and data that it does not check.
    pub fn leave_out_data_keys(&mut self, BlockStream { stream, blocks }: BlockStream<'_>) {
        let is_reducible = stream.content.compress > 1.0 || stream.content.dedupe > 1.0;
        self.leave_out_if(stream.content.verify, "`verify`");
        self.leave_out_if(stream.content.pattern.is_some(), "`data-pattern`");
        self.leave_out_if(stream.content.verify_pattern_only, "`verify-pattern-only`");
        self.leave_out_if(stream.verify_existing, "`verify-existing`");
        self.leave_out_if(is_reducible, "`compress` or `dedupe`");
        self.leave_out_if(stream.working_set.files.is_some_and(|files| files > 1), "`files`");
        self.leave_out_if(blocks.split_cursors, "`split-cursors`");
    }

    pub fn fixed_times(&mut self, test: &Test) -> TestTimes {
        let warmup_s = test.warmup_s.or(test.has_lifetimes().then_some(0.0));
        if warmup_s.is_none() {
            self.add_note(format!("An automatic warm-up became {DEFAULT_WARMUP_S} s."));
        }
        if test.duration_s.is_none() {
            self.add_note(format!("An automatic duration became {DEFAULT_DURATION_S} s."));
        }
        TestTimes {
            warmup_s: warmup_s.unwrap_or(DEFAULT_WARMUP_S),
            duration_s: test.duration_s.unwrap_or(DEFAULT_DURATION_S),
        }
    }

    pub fn fixed_size_bytes(&mut self, stream: &Stream) -> u64 {
        match (stream.working_set.size_bytes, stream.working_set.size) {
            (Some(bytes), _) | (None, Some(Size::Bytes(bytes))) => bytes,
            _ => {
                self.add_note("A size that depends on the target or on RAM became 4 GiB.");
                DEFAULT_SIZE_BYTES
            }
        }
    }

    /// `subject` starts the note that says so, as in "A duration".
    pub fn round(&mut self, subject: &str, value: f64) -> u64 {
        if (value - value.round()).abs() > ROUNDING_TOLERANCE {
            self.add_note(format!("{subject} is rounded to a whole number."));
        }
        value.round() as u64
    }

    /// DiskSpd and Iometer count pauses in milliseconds, and 0 would be no pause.
    pub fn think_ms(&mut self, think: Think) -> u64 {
        self.round("A think time in milliseconds", think.time_s * MS_PER_S).max(1)
    }

    pub fn round_random_pct(&mut self, pct: f64) -> u64 {
        self.round("The percentage of random I/O", pct)
    }

    /// Turns weights into whole percentages that add up to 100.
    pub fn whole_pcts(&mut self, weights: impl IntoIterator<Item = f64>) -> Vec<u64> {
        let weights: Vec<f64> = weights.into_iter().collect();
        let total_weight: f64 = weights.iter().sum();
        let exact_pcts: Vec<f64> = weights
            .iter()
            .map(|weight| 100.0 * weight / total_weight + ROUNDING_TOLERANCE)
            .collect();
        let mut whole_pcts: Vec<u64> = exact_pcts.iter().map(|&pct| pct as u64).collect();

        // The points that rounding down has lost go to the shares that lost the most.
        let lost_points = 100u64.saturating_sub(whole_pcts.iter().sum()) as usize;
        let mut indexes_by_loss: Vec<usize> = (0..exact_pcts.len()).collect();
        indexes_by_loss.sort_by(|&a, &b| exact_pcts[b].fract().total_cmp(&exact_pcts[a].fract()));
        for index in indexes_by_loss.into_iter().take(lost_points) {
            whole_pcts[index] += 1;
        }
        if lost_points > 0 {
            self.add_note("Shares are rounded to whole percentages.");
        }
        whole_pcts
    }

    /// Zones as both fio and DiskSpd write them, such as `90/10:10/90`.
    pub fn zones_text(&mut self, zones: &[Zone]) -> String {
        let io_pcts = self.whole_pcts(zones.iter().map(|zone| zone.io_pct));
        let space_pcts = self.whole_pcts(zones.iter().map(|zone| zone.space_pct.max(1.0)));
        let pairs: Vec<String> = io_pcts
            .iter()
            .zip(space_pcts)
            .map(|(io_pct, space_pct)| format!("{io_pct}/{space_pct}"))
            .collect();
        pairs.join(":")
    }
}

/// The number of operations between two pauses. Without a `burst`, each slot of the queue pauses
/// after each operation, and a burst of the whole queue comes closest to that.
pub fn ops_between_pauses(stream: &Stream, think: Think) -> u32 {
    think.burst_ops.unwrap_or(stream.depth)
}

/// One worker's equal part of the data, in whole blocks.
pub fn part_bytes(total_bytes: u64, workers: u32, block_bytes: u64) -> u64 {
    total_bytes / u64::from(workers) / block_bytes * block_bytes
}

/// A size such as `4K`, in the largest unit that divides it. The units are powers of 1024.
pub fn size_text(bytes: u64) -> String {
    for (unit_bytes, letter) in [(GIB, 'G'), (MIB, 'M'), (KIB, 'K')] {
        if bytes > 0 && bytes.is_multiple_of(unit_bytes) {
            return format!("{}{letter}", bytes / unit_bytes);
        }
    }
    bytes.to_string()
}

/// A name with only the characters that are harmless in a job file, a command and a file name.
pub fn safe_name(name: &str) -> String {
    // fio would take a job whose name starts with `global` for the section of defaults.
    let prefix = if name.starts_with("global") || name.is_empty() { "job" } else { "" };
    let is_unsafe =
        |character: char| !character.is_ascii_alphanumeric() && !"._+-".contains(character);
    format!("{prefix}{}", name.replace(is_unsafe, "-"))
}
