//! DiskSpd's settings for one time span, and the test that they become.

use iogauge_core::Refusal;
use iogauge_core::units::KIB;
use iogauge_core::workload::{
    IoOptions, IoPriority, Pace, Rate, Size, Stream, Test, Think, WorkingSet, Zone,
};

use crate::numbers::{MS_PER_S, if_positive};
use crate::source_line::SourceLine;
use crate::workloads::assemble::{StreamOnPath, test_with_streams};
use crate::workloads::mix::{self, round_to_millionths};
use crate::workloads::notes::{ImportNotes, RATE_AND_THINK_TIME};

/// One file or disk, and the load on it. As in DiskSpd, 0 means that a number is not set.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub path: String,
    pub block_bytes: u64,
    pub write_pct: f64,
    pub random_pct: f64,
    /// The alignment of random I/O, or the stride of sequential I/O.
    pub step_bytes: Option<u64>,
    /// The queue depth of each thread.
    pub depth: u32,
    pub threads: u32,
    pub buffered: bool,
    pub write_through: bool,
    /// Whether the threads share one sequential offset.
    pub is_interlocked: bool,
    /// The distance between the offsets at which the threads start.
    pub thread_stride_bytes: u64,
    pub file_bytes: u64,
    pub start_offset_bytes: u64,
    pub end_offset_bytes: u64,
    /// The two ways to limit the rate of each thread.
    pub rate_iops: f64,
    pub rate_bytes_per_ms: f64,
    pub burst_ops: u32,
    pub think_ms: f64,
    pub zones: Vec<TargetZone>,
    pub has_zones_in_bytes: bool,
    pub written_data: WrittenData,
    pub is_memory_mapped: bool,
    /// Whether each write to mapped memory is flushed.
    pub flushes_mapped_writes: bool,
    /// From 1, which is very low, to 3, which is normal.
    pub priority: u32,
    /// Whether all operations that are in flight start at the same sequential offset.
    pub is_parallel: bool,
    /// Whether the cache is told that the I/O is random or sequential.
    pub has_access_hint: bool,
    pub is_temporary: bool,
    /// The target's share of a queue that all targets have in common.
    pub weight: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WrittenData {
    Pattern,
    Random,
    Zeros,
    FromFile,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TargetZone {
    pub io_pct: f64,
    /// In bytes if the target `has_zones_in_bytes`, and otherwise a percentage of the target.
    pub size: f64,
}

/// These are DiskSpd's defaults.
impl Default for Target {
    fn default() -> Self {
        Target {
            path: String::new(),
            block_bytes: 64 * KIB,
            write_pct: 0.0,
            random_pct: 0.0,
            step_bytes: None,
            depth: 2,
            threads: 1,
            buffered: true,
            write_through: false,
            is_interlocked: false,
            thread_stride_bytes: 0,
            file_bytes: 0,
            start_offset_bytes: 0,
            end_offset_bytes: 0,
            rate_iops: 0.0,
            rate_bytes_per_ms: 0.0,
            burst_ops: 0,
            think_ms: 0.0,
            zones: Vec::new(),
            has_zones_in_bytes: false,
            written_data: WrittenData::Pattern,
            is_memory_mapped: false,
            flushes_mapped_writes: false,
            priority: 3,
            is_parallel: false,
            has_access_hint: false,
            is_temporary: false,
            weight: 1,
        }
    }
}

impl Target {
    fn working_set_bytes(&self) -> Option<u64> {
        let limits = [self.end_offset_bytes, self.file_bytes];
        let end_bytes = limits.into_iter().filter_map(if_positive).min()?;
        Some(end_bytes.saturating_sub(self.start_offset_bytes))
    }

    fn iops_per_thread(&self) -> f64 {
        self.rate_iops.max(self.rate_bytes_per_ms * MS_PER_S / self.block_bytes.max(1) as f64)
    }
}

/// A period in which DiskSpd applies one load.
#[derive(Debug, Clone)]
pub struct TimeSpan {
    pub duration_s: f64,
    pub warmup_s: f64,
    /// The number of threads that each work on all targets. 0 if each target has its own threads.
    pub shared_threads: u32,
    /// The queue depth of each shared thread over all targets. 0 if each target sets its own.
    pub shared_depth: u32,
    pub targets: Vec<Target>,
    /// The CPUs of the first processor group that the threads are pinned to.
    pub cpus: Vec<u32>,
    pub uses_other_cpu_groups: bool,
    pub line: SourceLine,
}

impl TimeSpan {
    /// A time span with DiskSpd's defaults.
    pub fn new(line: SourceLine) -> TimeSpan {
        TimeSpan {
            duration_s: 10.0,
            warmup_s: 5.0,
            shared_threads: 0,
            shared_depth: 0,
            targets: Vec::new(),
            cpus: Vec::new(),
            uses_other_cpu_groups: false,
            line,
        }
    }

    pub fn to_test(&self, notes: &mut ImportNotes) -> Result<Test, Refusal> {
        if self.targets.is_empty() {
            return Err(self.line.refusal("this time span has no target", "add a <Target>"));
        }
        let mut streams = Vec::new();
        // A profile repeats a target to give it more threads.
        for copies in self.targets.chunk_by(|a, b| a == b && a.random_pct > 0.0) {
            let target = &copies[0];
            let mut stream = self.to_stream(target, copies.len() as u32, notes);
            if copies.len() < self.targets.len() {
                stream.name = format!("target{}", streams.len() + 1);
            }
            if self.shares_queue() && copies.len() < self.targets.len() && !stream.is_paced() {
                stream.weight = Some(target.weight.max(1).saturating_mul(copies.len() as u32));
            }
            notes.add_ignored_target(&target.path);
            streams.push(StreamOnPath { stream, path: target.path.clone() });
        }
        if streams.iter().filter(|placed| placed.stream.weight.is_some()).count() == 1 {
            streams.iter_mut().for_each(|placed| placed.stream.weight = None);
        }
        self.report_shared_settings(notes);
        let test = Test {
            duration_s: Some(self.duration_s),
            warmup_s: Some(self.warmup_s),
            ..Test::default()
        };
        test_with_streams(test, streams, &self.line, notes)
    }

    fn shares_queue(&self) -> bool {
        self.shared_threads > 0 && self.shared_depth > 0
    }

    fn report_shared_settings(&self, notes: &mut ImportNotes) {
        if self.shares_queue() && !self.shared_depth.is_multiple_of(self.targets.len() as u32) {
            let reason = "iogauge gives each target an equal share of the queue depth, rounded up";
            notes.add_unmapped(&self.line, "-O", reason);
        } else if self.shares_queue() && self.targets.len() > 1 {
            notes.add_note(
                "DiskSpd's targets share one queue (-O). iogauge keeps their operations in the same \
                 proportion, but gives each target a fixed part of that queue.",
            );
        } else if self.shared_depth > 0 && self.shared_threads == 0 {
            notes.add_note(
                "Without -F, DiskSpd ignores -O, and so does iogauge. -o sets the queue depth.",
            );
        }
        if self.uses_other_cpu_groups {
            notes.add_note(
                "The affinity names a processor group other than the first, so iogauge does not pin \
                 its workers. Use --cpus to pin them.",
            );
        }
    }

    fn to_stream(&self, target: &Target, copy_count: u32, notes: &mut ImportNotes) -> Stream {
        let threads_per_copy = if_positive(self.shared_threads).unwrap_or(target.threads);
        let workers = threads_per_copy.saturating_mul(copy_count);
        let depth = if target.is_memory_mapped {
            // A thread copies to or from mapped memory one block at a time.
            1
        } else if self.shares_queue() {
            self.shared_depth.div_ceil(self.targets.len() as u32)
        } else {
            target.depth
        };
        let read_pct = 100.0 - target.write_pct;
        let mut stream = Stream {
            mix: mix::with_one_size(target.block_bytes, read_pct, target.random_pct),
            pace: self.pace(target, workers, notes),
            depth,
            workers,
            working_set: WorkingSet {
                size: target.working_set_bytes().map(Size::Bytes),
                offset_bytes: if_positive(target.start_offset_bytes),
                ..WorkingSet::default()
            },
            io: IoOptions {
                buffered: target.buffered || target.is_memory_mapped,
                write_through: target.write_through || target.flushes_mapped_writes,
                memory_map: target.is_memory_mapped,
                priority: match target.priority {
                    1 => Some(IoPriority::Idle),
                    2 => Some(IoPriority::BestEffort(7)),
                    _ => None,
                },
                ..IoOptions::default()
            },
            ..Stream::default()
        };
        if !self.uses_other_cpu_groups {
            stream.placement.cpus.clone_from(&self.cpus);
        }
        apply_step(target, &mut stream);
        if stream.seeks() {
            self.apply_zones(target, &mut stream, notes);
        } else if stream.workers > 1 {
            arrange_sequential_threads(target, &mut stream, notes);
        }
        self.report_differences(target, &stream, notes);
        stream
    }

    fn report_differences(&self, target: &Target, stream: &Stream, notes: &mut ImportNotes) {
        if target.is_parallel && !stream.seeks() && target.depth > 1 {
            let reason = "in iogauge, no two operations of a worker start at the same offset";
            notes.add_unmapped(&self.line, "-p", reason);
        }
        if target.buffered && target.is_temporary && stream.writes() {
            let reason =
                "iogauge does not mark a file as temporary, which keeps writes in the cache";
            notes.add_unmapped(&self.line, "-ft", reason);
        }
        if target.buffered && target.has_access_hint {
            notes.add_note(
                "iogauge gives the cache no hint (-fr, -fs), so its read-ahead may differ.",
            );
        }
        if target.buffered {
            notes.add_note(
                "Without -S, -Su or -Sh, DiskSpd uses the cache, and so does iogauge here. -Sw \
                 alone does not bypass the cache. The figures may show the speed of memory.",
            );
        }
        match target.written_data {
            _ if !stream.writes() => {}
            WrittenData::Random => {}
            WrittenData::Pattern => notes.add_note(
                "DiskSpd would write a repeating pattern, which storage can compress and \
                 deduplicate. iogauge writes fresh random data.",
            ),
            WrittenData::Zeros => {
                let reason =
                    "iogauge writes random data, not zeros, unless you add --data-pattern zeros";
                notes.add_unmapped(&self.line, "-Z", reason);
            }
            WrittenData::FromFile => {
                let reason = "iogauge writes random data, not that of a file; see `compress`";
                notes.add_unmapped(&self.line, "-Z", reason);
            }
        }
    }

    fn pace(&self, target: &Target, workers: u32, notes: &mut ImportNotes) -> Pace {
        let iops = round_to_millionths(target.iops_per_thread() * f64::from(workers));
        if iops > 0.0 {
            if target.think_ms > 0.0 {
                notes.add_unmapped(&self.line, "-j", RATE_AND_THINK_TIME);
            }
            Pace::Rate(Rate::new(iops))
        } else if target.think_ms > 0.0 && target.burst_ops > 0 {
            let time_s = target.think_ms / MS_PER_S;
            Pace::Think(Think { time_s, burst_ops: Some(target.burst_ops) })
        } else {
            Pace::FlatOut
        }
    }

    fn apply_zones(&self, target: &Target, stream: &mut Stream, notes: &mut ImportNotes) {
        if target.zones.is_empty() {
            return;
        }
        let whole_size = if target.has_zones_in_bytes {
            target.working_set_bytes().map(|bytes| bytes as f64)
        } else {
            Some(100.0)
        };
        if let Some(whole_size) = whole_size {
            let to_zone = |zone: &TargetZone| Zone {
                io_pct: zone.io_pct,
                space_pct: 100.0 * zone.size / whole_size,
            };
            stream.hot_spots.skew = mix::zoned_skew(cut_at_end(target.zones.iter().map(to_zone)));
        }
        if stream.hot_spots.skew.is_none() {
            let reason = "the target's size is not given, or the ranges are not valid, so iogauge \
                          spreads the random I/O evenly";
            notes.add_unmapped(&self.line, "-rd", reason);
        }
    }
}

/// If the zones reach the end of the target, DiskSpd gives all I/O to the parts that are within it.
fn cut_at_end(zones: impl Iterator<Item = Zone>) -> Vec<Zone> {
    let mut kept_zones = Vec::new();
    let mut free_pct = 100.0;
    for zone in zones {
        if zone.space_pct < free_pct {
            free_pct -= zone.space_pct;
            kept_zones.push(zone);
            continue;
        }
        kept_zones
            .push(Zone { io_pct: zone.io_pct * free_pct / zone.space_pct, space_pct: free_pct });
        let kept_io_pct: f64 = kept_zones.iter().map(|zone| zone.io_pct).sum();
        kept_zones.iter_mut().for_each(|zone| zone.io_pct *= 100.0 / kept_io_pct);
        // The last zone is what the others leave, so rounding cannot push it past the end.
        kept_zones.pop();
        break;
    }
    kept_zones
}

/// In a mixed load, one number is both the alignment and the stride.
fn apply_step(target: &Target, stream: &mut Stream) {
    let step_bytes = target.step_bytes.unwrap_or(target.block_bytes);
    mix::set_alignment(stream, step_bytes);
    if target.random_pct < 100.0 && step_bytes != target.block_bytes {
        stream.offsets.stride_bytes = Some(i64::try_from(step_bytes).unwrap_or(i64::MAX));
    }
}

fn arrange_sequential_threads(target: &Target, stream: &mut Stream, notes: &mut ImportNotes) {
    let equal_part_bytes = target.working_set_bytes().map(|bytes| {
        bytes / u64::from(stream.workers) / target.block_bytes.max(1) * target.block_bytes
    });
    if target.is_interlocked {
        stream.depth = stream.depth.saturating_mul(stream.workers);
        stream.workers = 1;
        notes.add_note(
            "The threads that share one sequential offset (-si) became one worker with the sum of \
             their queue depths.",
        );
    } else if target.thread_stride_bytes > 0 && Some(target.thread_stride_bytes) != equal_part_bytes
    {
        stream.offsets.worker_offset_bytes = Some(target.thread_stride_bytes);
    } else if target.thread_stride_bytes > 0 {
        notes.add_note(
            "The threads that start at different offsets (-T) became workers that each have an \
             equal part of the working set.",
        );
    } else {
        mix::set_overlap(stream, true);
        notes.add_note(
            "Without -r, -si or -T, DiskSpd's threads all go through the same blocks in order, and \
             so do iogauge's workers here. Most of their operations may be cache hits.",
        );
    }
}
