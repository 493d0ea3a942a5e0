//! Single probes, within the budgets of time and of bytes.

use iogauge_core::Error;
use iogauge_core::result::{Run, Stats, Status};
use iogauge_core::units::{MIB, exact_bytes};
use iogauge_core::workload::{MixEntry, OpKind, Size, Stream, Test};

use super::Xray;
use super::times::Times;

pub const LARGE_BYTES: u64 = MIB;
const MOST_DEPTH: f64 = 256.0;
const MOST_IN_FLIGHT_BYTES: u64 = 64 * MIB;
/// The share of a known limit at which operations still pass without waiting.
const LIGHT: f64 = 0.45;

/// Why a step could not go on.
#[derive(Debug)]
pub enum Stop {
    Time,
    Bytes,
    Idle,
    Error(Error),
}

#[derive(Debug, Clone)]
pub struct Load {
    pub name: String,
    pub stream: Stream,
    /// Which of the targets it loads.
    pub targets: std::ops::Range<usize>,
    /// By default a small share of what may still be written.
    pub limit_bytes: Option<u64>,
}

impl Load {
    /// Random operations of one kind and size.
    pub fn new(name: &str, op: OpKind, bytes: u64, depth: u32) -> Load {
        let stream = Stream {
            depth,
            mix: vec![MixEntry { op, bytes, pct: 100.0, random_pct: 100.0 }],
            ..Stream::default()
        };
        Load { name: name.to_owned(), stream, targets: 0..1, limit_bytes: None }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Stream)) -> Load {
        change(&mut self.stream);
        self
    }

    pub fn sequential(self) -> Load {
        self.with(|stream| stream.mix[0].random_pct = 0.0)
    }

    pub fn over(self, bytes: u64) -> Load {
        self.with(|stream| stream.size = Some(Size::Bytes(bytes)))
    }
}

/// The outcome of a probe at full load.
#[derive(Debug, Clone, Copy)]
pub struct Rate {
    pub iops: f64,
    pub ops: f64,
    /// Whether the load generator, and not the storage, may have been the limit.
    pub is_cpu_bound: bool,
    /// What the devices counted for each of our operations.
    pub splits: f64,
}

impl Rate {
    pub fn of(run: &Run) -> Result<Rate, Stop> {
        // A probe that reaches its limit of bytes may end within its warm-up.
        let parts =
            || run.intervals.iter().filter(|part| !part.warmup || run.duration_s < run.warmup_s);
        let ops: f64 = parts().map(|part| part.ops.total.ops as f64).sum();
        let counted = ops / parts().map(|part| part.duration_s).sum::<f64>();
        // A throttle that works in slices makes the count depend on where the probe ends. Little's law does not.
        let implied = run
            .depth_achieved
            .zip(run.ops.total.service_ns.mean)
            .map(|(depth, ns)| depth * 1e9 / ns);
        let iops = implied.filter(|iops| (iops / counted).ln().abs() < 0.4).unwrap_or(counted);
        let seen = run
            .devices
            .values()
            .map(|device| device.read_ops + device.write_ops)
            .max()
            .unwrap_or(0);
        let is_cpu_bound = run.cpu.busiest_worker_pct > Some(85.0);
        (ops >= 2.0)
            .then_some(Rate { iops, ops, is_cpu_bound, splits: seen as f64 / ops })
            .ok_or(Stop::Idle)
    }
}

impl Xray<'_> {
    /// The length of an ordinary probe. A long budget goes mostly to the loads that are held.
    pub(super) fn probe_s(&self) -> f64 {
        (0.47 * (self.terms.budget_s / 40.0).powf(0.8)).clamp(0.3, 10.0)
    }

    pub(super) fn left_s(&self) -> f64 {
        self.end_s - self.bench.now_s()
    }

    pub(super) fn left_bytes(&self) -> u64 {
        self.terms.write_limit_bytes.unwrap_or(0).saturating_sub(self.written_bytes)
    }

    pub(super) fn small_bytes(&self) -> u64 {
        self.terms.sector_bytes.0.max(self.terms.sector_bytes.1).clamp(4096, 65_536)
    }

    /// Enough depth to keep storage of this rate busy, and little enough to drain at once.
    pub(super) fn depth_for(&self, iops: f64, bytes: u64) -> u32 {
        let most = MOST_DEPTH.min((MOST_IN_FLIGHT_BYTES / bytes) as f64);
        (iops * (4.0 * self.lone_s).max(0.05)).clamp(3.0, most).ceil() as u32
    }

    pub(super) fn run(&mut self, load: Load, warmup_s: f64, duration_s: f64) -> Result<Run, Stop> {
        let Load { name, mut stream, targets, limit_bytes } = load;
        let block_bytes = stream.largest_block_bytes();
        let limit_bytes = limit_bytes.or(stream.writes().then(|| self.left_bytes() / 40));
        stream.probe_ops = limit_bytes.map(|bytes| bytes / block_bytes);
        if stream.writes() && stream.probe_ops < Some(4) {
            return Err(Stop::Bytes);
        }
        if warmup_s + duration_s + 0.2 > self.left_s() {
            return Err(Stop::Time);
        }
        stream.size.get_or_insert(Size::Bytes(self.terms.size_bytes));
        let on = |at: usize| {
            let target = self.terms.roles.get(at).cloned();
            Stream {
                name: target.clone().unwrap_or(stream.name.clone()),
                target,
                data: Some(stream.name.clone()),
                ..stream.clone()
            }
        };
        let rounded = |seconds: f64| Some((seconds * 100.0).round() / 100.0);
        let test = Test {
            name,
            warmup_s: rounded(warmup_s),
            duration_s: rounded(duration_s),
            streams: targets.map(on).collect(),
            ..Test::default()
        };
        let run = self.bench.run(&test).map_err(Stop::Error)?;
        if stream.writes() {
            // What was in flight at the end is in no interval.
            let done: u64 = run.intervals.iter().map(|part| part.ops.write.bytes).sum();
            self.written_bytes +=
                (done + u64::from(stream.depth) * block_bytes).min(limit_bytes.unwrap_or(0));
        }
        match run.status {
            Status::Complete => Ok(run),
            Status::Interrupted => Err(Stop::Error(Error::Interrupted)),
            Status::Failed => Err(Stop::Error(Error::Failed(run.error.unwrap_or_default()))),
        }
    }

    /// Full load for `lengths` ordinary probes, once the queue has turned over at about `iops`.
    pub(super) fn flat_out(&mut self, load: Load, iops: f64, lengths: f64) -> Result<Rate, Stop> {
        let turn_s = (f64::from(load.stream.depth) / iops).min(self.probe_s());
        Rate::of(&self.run(load, 0.12 + turn_s, (lengths * self.probe_s()).max(2.0 * turn_s))?)
    }

    /// The same, for random operations at a depth that suits the rate.
    pub(super) fn saturate(&mut self, op: OpKind, bytes: u64, iops: f64) -> Result<Rate, Stop> {
        let load = Load::new(
            &format!("{}s-{}", op.name(), exact_bytes(bytes)),
            op,
            bytes,
            self.depth_for(iops, bytes),
        );
        self.flat_out(load, iops, 1.0)
    }

    /// The times of operations that meet no queue and no throttle, where the limit is `iops`.
    pub(super) fn lightly(&mut self, load: Load, iops: f64, lengths: f64) -> Result<Times, Stop> {
        let rate = LIGHT * iops;
        let duration_s = (lengths * self.probe_s()).max((16.0 / rate).min(3.0 * self.probe_s()));
        let run = self.run(
            load.with(|stream| (stream.rate_iops, stream.depth) = (Some(rate), 1)),
            0.0,
            duration_s,
        )?;
        let stats: &Stats = run.ops.felt().1;
        Times::of(&stats.service_ns).ok_or(Stop::Idle)
    }
}
