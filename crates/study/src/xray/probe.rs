//! The description of one probe, and the rate that it measured.

use std::iter::repeat_n;
use std::ops::Range;

use iogauge_core::Error;
use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::MAIN_PROBE;
use iogauge_core::units::MIB;
use iogauge_core::workload::{MixEntry, OpKind, Size, Stream, Test};

use super::statistics::is_close;

pub const LARGEST_BLOCK_BYTES: u64 = MIB;
/// The buffers of one probe take at most this much memory.
pub const MAX_IN_FLIGHT_BYTES: u64 = 64 * MIB;
/// The lowest queue depth of a probe that is meant to keep the storage busy.
pub const MIN_SATURATING_DEPTH: u32 = 3;

pub const SUSTAINED_SMALL_READS: &str = MAIN_PROBE;
pub const SUSTAINED_LARGE_READS: &str = "sustained-large-reads";
pub const SUSTAINED_WRITES: &str = "sustained-writes";

const MIN_OPS_FOR_RATE: f64 = 2.0;
/// Little's law is used only if it agrees this well with the counted rate.
const LITTLES_LAW_TOLERANCE: f64 = 0.4;
/// A worker that used more of a core than this may have been the limit.
const CPU_BOUND_PCT: f64 = 85.0;

/// The test to plan before an examination. Its data and its buffers are enough for every probe.
/// `kind` is `Write` if the target may be written, and `Read` otherwise.
pub fn planning_test(kind: OpKind) -> Test {
    let depth = (MAX_IN_FLIGHT_BYTES / LARGEST_BLOCK_BYTES) as u32;
    let probe = Probe::random("probes", kind, LARGEST_BLOCK_BYTES, depth);
    Test { name: probe.name, ..Test::of_streams(vec![probe.stream]) }
}

/// Whether a run of an examination is one of the loads that are held for a long time.
pub fn is_sustained_probe(run: &Run) -> bool {
    [SUSTAINED_SMALL_READS, SUSTAINED_LARGE_READS, SUSTAINED_WRITES].contains(&run.name.as_str())
}

/// Why a step could not finish.
#[derive(Debug)]
pub enum StopReason {
    OutOfTime,
    WriteLimitReached,
    TooFewOperations,
    /// The pauses of a CPU quota look just like a rate limit of the storage.
    CpuThrottled,
    Error(Error),
}

#[derive(Debug, Clone)]
pub struct Probe {
    pub name: String,
    pub stream: Stream,
    /// The indexes of the targets that it runs on.
    pub targets: Range<usize>,
    /// The probe ends after this many bytes. A writing probe has a small limit by default.
    pub limit_bytes: Option<u64>,
}

impl Probe {
    /// Random operations of one kind and size on the first target.
    pub fn random(name: &str, kind: OpKind, block_bytes: u64, depth: u32) -> Probe {
        let entry = MixEntry { op: kind, bytes: block_bytes, pct: 100.0, random_pct: 100.0 };
        let stream = Stream { depth, mix: vec![entry], ..Stream::default() };
        Probe { name: name.to_owned(), stream, targets: 0..1, limit_bytes: None }
    }

    pub fn sequential(name: &str, kind: OpKind, block_bytes: u64, depth: u32) -> Probe {
        Probe::random(name, kind, block_bytes, depth).with_random_pct(0.0)
    }

    pub fn with_name(self, name: &str) -> Probe {
        Probe { name: name.to_owned(), ..self }
    }

    pub fn with_byte_limit(self, limit_bytes: u64) -> Probe {
        Probe { limit_bytes: Some(limit_bytes), ..self }
    }

    pub fn with_random_pct(mut self, random_pct: f64) -> Probe {
        for entry in &mut self.stream.mix {
            entry.random_pct = random_pct;
        }
        self
    }

    pub fn with_working_set(mut self, bytes: u64) -> Probe {
        self.stream.working_set.size = Some(Size::Bytes(bytes));
        self
    }

    pub fn with_flush_after_each_write(mut self) -> Probe {
        self.stream.io.flush_every = Some(1);
        self
    }
}

/// What a probe at full load measured.
#[derive(Debug, Clone, Copy)]
pub struct MeasuredRate {
    pub iops: f64,
    pub operation_count: f64,
    /// Whether the load generator, and not the storage, may have been the limit.
    pub is_cpu_bound: bool,
    /// How many requests the device counted for each operation. It is above 1 if they are split.
    pub requests_per_operation: f64,
}

impl MeasuredRate {
    pub fn of(run: &Run) -> Result<MeasuredRate, StopReason> {
        // A probe that reaches its byte limit may end during its warm-up, or soon after it.
        let includes_warmup = run.duration_s < run.warmup_s;
        let intervals = run.intervals.iter().filter(|interval| includes_warmup || !interval.warmup);
        let operation_count: f64 =
            intervals.clone().map(|interval| interval.ops.total.ops as f64).sum();
        if operation_count < MIN_OPS_FOR_RATE {
            return Err(StopReason::TooFewOperations);
        }
        let counted_iops =
            operation_count / intervals.map(|interval| interval.duration_s).sum::<f64>();

        // A throttle that works in time slices makes the count depend on where the probe ends.
        // The rate by Little's law, which is the queue depth divided by the latency, does not.
        let littles_law_iops = run
            .depth_achieved
            .zip(mean_service_within_run_ns(run))
            .map(|(depth, service_ns)| depth * 1e9 / service_ns)
            .filter(|iops| is_close(*iops, counted_iops, LITTLES_LAW_TOLERANCE));
        let device_requests = run.devices.values().map(|device| device.read_ops + device.write_ops);
        Ok(MeasuredRate {
            iops: littles_law_iops.unwrap_or(counted_iops),
            operation_count,
            is_cpu_bound: run.cpu.busiest_worker_pct.is_some_and(|pct| pct > CPU_BOUND_PCT),
            requests_per_operation: device_requests.max().unwrap_or(0) as f64 / operation_count,
        })
    }
}

/// The mean service time of the operations that completed before the end. A run also times those
/// that were still in flight, if they turn out to be its slowest, but it does not count them.
fn mean_service_within_run_ns(run: &Run) -> Option<f64> {
    let stats = &run.ops.total;
    let mean_ns = stats.service_ns.mean?;
    let timed_count: u64 = stats.service_ns.histogram.iter().map(|(_, count)| count).sum();
    let late_count = timed_count.saturating_sub(stats.ops);
    if late_count == 0 {
        return Some(mean_ns);
    }
    let slowest_first = stats.service_ns.histogram.iter().rev();
    let times_ns = slowest_first.flat_map(|&(ns, count)| repeat_n(ns as f64, count as usize));
    let late_ns: f64 = times_ns.take(late_count as usize).sum();
    Some((mean_ns * timed_count as f64 - late_ns) / stats.ops as f64)
}
