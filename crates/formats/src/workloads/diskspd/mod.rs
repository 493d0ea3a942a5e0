//! DiskSpd's command lines and XML profiles, which both describe time spans and their targets.

mod flags;
mod profile;

use iogauge_core::Refusal;
use iogauge_core::workload::{Size, Stream, Test};

use super::parts::{self, Findings};
use crate::line::Line;
pub use flags::read_commands;
pub(crate) use profile::{read_profile, spans};

#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub path: String,
    pub block_bytes: u64,
    pub write_pct: f64,
    pub random_pct: f64,
    /// The alignment of seeks, or else the stride.
    pub step_bytes: Option<u64>,
    pub depth: u32,
    pub threads: u32,
    pub buffered: bool,
    pub write_through: bool,
    pub is_interlocked: bool,
    pub thread_stride_bytes: u64,
    pub file_bytes: u64,
    pub base_bytes: u64,
    pub end_bytes: u64,
    /// For each thread.
    pub rate_iops: f64,
    pub bytes_per_ms: f64,
    pub burst: u32,
    pub think_ms: f64,
    /// Shares of the I/O, with their shares of the space, or their bytes.
    pub zones: Vec<(f64, f64)>,
    pub has_zones_in_bytes: bool,
    pub has_random_data: bool,
}

impl Default for Target {
    fn default() -> Self {
        Target {
            path: String::new(),
            block_bytes: 64 << 10,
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
            base_bytes: 0,
            end_bytes: 0,
            rate_iops: 0.0,
            bytes_per_ms: 0.0,
            burst: 0,
            think_ms: 0.0,
            zones: Vec::new(),
            has_zones_in_bytes: false,
            has_random_data: false,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Span {
    pub duration_s: f64,
    pub warmup_s: f64,
    /// Threads that each work on all targets; 0 if each target has its own.
    pub threads: u32,
    /// What each of those has outstanding in all; 0 if that goes by target.
    pub depth: u32,
    pub targets: Vec<Target>,
    pub line: Line,
}

impl Span {
    pub fn new(line: Line) -> Span {
        Span { duration_s: 10.0, warmup_s: 5.0, threads: 0, depth: 0, targets: Vec::new(), line }
    }

    pub fn test(&self, findings: &mut Findings) -> Result<Test, Refusal> {
        let mut streams: Vec<(Stream, String)> = Vec::new();
        // A profile repeats a target to give it more threads.
        for alike in self.targets.chunk_by(|a, b| a == b && a.random_pct > 0.0) {
            let mut stream = self.stream(&alike[0], alike.len() as u32, findings);
            stream.name = if alike.len() == self.targets.len() {
                stream.name
            } else {
                format!("target{}", streams.len() + 1)
            };
            parts::note_target(&alike[0].path, findings);
            streams.push((stream, alike[0].path.clone()));
        }
        if streams.is_empty() {
            return Err(self.line.refuse("this time span has no target", "add a <Target>"));
        }
        if self.depth > 0 && self.targets.len() > 1 {
            findings.unmapped(
                &self.line,
                "-O",
                "here the depth is shared out evenly among the targets, and stays so",
            );
        }
        let test = Test {
            duration_s: Some(self.duration_s),
            warmup_s: Some(self.warmup_s),
            ..Test::default()
        };
        parts::gather(test, streams, &self.line, findings)
    }

    fn stream(&self, target: &Target, copies: u32, findings: &mut Findings) -> Stream {
        let threads =
            if self.threads > 0 { self.threads } else { target.threads }.saturating_mul(copies);
        let end_bytes =
            [target.end_bytes, target.file_bytes].into_iter().filter(|bytes| *bytes > 0).min();
        let size_bytes = end_bytes.map(|end| end.saturating_sub(target.base_bytes));
        let rate_iops =
            target.rate_iops.max(target.bytes_per_ms * 1e3 / target.block_bytes.max(1) as f64);
        let mut stream = Stream {
            mix: parts::mix(parts::both_ways(
                target.block_bytes,
                1.0,
                100.0 - target.write_pct,
                target.random_pct,
            )),
            depth: if self.depth > 0 {
                self.depth.div_ceil(self.targets.len() as u32)
            } else {
                target.depth
            },
            workers: threads,
            size: size_bytes.map(Size::Bytes),
            offset_bytes: Some(target.base_bytes).filter(|bytes| *bytes > 0),
            rate_iops: Some(parts::tidy(rate_iops * f64::from(threads))).filter(|rate| *rate > 0.0),
            buffered: target.buffered,
            write_through: target.write_through,
            ..Stream::default()
        };
        if target.think_ms > 0.0 && stream.is_paced() {
            findings.unmapped(&self.line, "-j", "a paced stream here does not also think");
        } else if target.think_ms > 0.0 && target.burst > 0 {
            (stream.think_s, stream.burst) = (Some(target.think_ms / 1e3), Some(target.burst));
        }
        self.place(target, size_bytes, &mut stream, findings);
        if stream.buffered {
            findings.note("Without -S, -Su or -Sh, DiskSpd goes through the cache, and so does this; -Sw alone does not bypass it. The figures may be those of memory.");
        }
        if stream.writes() && !target.has_random_data {
            findings.note("DiskSpd would write a repeating pattern, which storage can compress and deduplicate. iogauge writes fresh random data.");
        }
        stream
    }

    fn place(
        &self,
        target: &Target,
        size_bytes: Option<u64>,
        stream: &mut Stream,
        findings: &mut Findings,
    ) {
        let step_bytes = target.step_bytes.unwrap_or(target.block_bytes);
        parts::align(stream, step_bytes);
        if target.random_pct < 100.0 && step_bytes != target.block_bytes {
            findings.unmapped(
                &self.line,
                &format!("a stride of {step_bytes}"),
                "here each sequential operation starts where the last ended",
            );
        }
        if !stream.seeks() && stream.workers > 1 {
            if target.is_interlocked {
                findings.note("Threads that share one sequential offset (-si) became one worker with the depth of them all.");
                (stream.depth, stream.workers) = (stream.depth.saturating_mul(stream.workers), 1);
            } else if target.thread_stride_bytes > 0 {
                findings.note("Threads that start apart (-T) became workers with equal parts of the working set.");
            } else {
                findings.note("Without -r, -si or -T, DiskSpd's threads all go through the same blocks in order, and so do these. A cache may answer most of them.");
                stream.overlap = true;
            }
        }
        if stream.seeks() && !target.zones.is_empty() {
            let whole = if target.has_zones_in_bytes {
                size_bytes.map(|bytes| bytes as f64)
            } else {
                Some(100.0)
            };
            stream.skew = whole.and_then(|whole| {
                parts::zones(&Vec::from_iter(
                    target.zones.iter().map(|&(io, space)| (io, 100.0 * space / whole)),
                ))
            });
            if stream.skew.is_none() {
                findings.unmapped(
                    &self.line,
                    "-rd",
                    "the zones need a size that holds them all; here the seeks are even",
                );
            }
        }
    }
}
