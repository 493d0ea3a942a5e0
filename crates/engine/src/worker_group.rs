//! Builds the jobs of workers that start and stop together, and gives the supervisor its view of
//! them.

use std::sync::{Arc, OnceLock};

use iogauge_core::workload::{DropCache, OnError, OpKind, Ops, Playback, Stream, Test};

use crate::assignment::Assignment;
use crate::io_path::IoRequirements;
use crate::job::{CachedFiles, WorkerControl, WorkerJob};
use crate::lifetime::WorkerLifetime;
use crate::profile_schedule::WorkerProfile;
use crate::random::scramble;
use crate::schedule::{Schedule, WorkerPosition};
use crate::source::{
    Amount, OpGenerator, OpMarker, OpSource, Pattern, Scan, ScanKind, ShapedPattern, TreeOps,
    TreeScan, WeightLimit, WeightedWorker, WorkerPart,
};
use crate::stats::{StatsReader, StatsSpec, WorkerStats};
use crate::touched_units::TouchedUnits;
use crate::trace_reader;

/// A request takes far longer than an operation on a disk, so more of them run at once.
const OBJECT_SCAN_DEPTH: u32 = 32;

/// The supervisor's view of one worker.
#[derive(Debug)]
pub struct WorkerMonitor {
    /// Which of the group's assignments the worker is on.
    pub assignment_index: usize,
    pub reader: StatsReader,
    /// The rate of this one worker, if that is known in advance.
    pub rate_iops: Option<f64>,
    /// It is set if that rate is the mean of a profile.
    pub profile: Option<WorkerProfile>,
    /// Queue depth over time that the supervisor has counted before the worker did.
    pub depth_counted_early_ns: f64,
    /// The worker's time spent dropping the cache that is in a sample already.
    pub counted_cache_drop_ns: u64,
    /// `None` if the worker runs for the whole test.
    pub lifetime: Option<WorkerLifetime>,
    /// Whether the run goes on for as long as this worker does.
    pub is_awaited: bool,
}

/// Workers that start and stop together.
#[derive(Debug, Default)]
pub struct WorkerGroup {
    pub assignments: Vec<Assignment>,
    /// One for each worker, in the order of the jobs.
    pub monitors: Vec<WorkerMonitor>,
    pub control: Arc<WorkerControl>,
    /// Why a trace could not be read to its end.
    pub trace_error: Arc<OnceLock<String>>,
}

/// Gives each random generator of a run a seed of its own. The order of the calls to `next` decides
/// the operations of a seeded run, so it must not change.
struct SeedSequence(u64);

impl SeedSequence {
    /// The test's name is mixed in. Two tests with one seed would otherwise use the same offsets,
    /// and the second would find them in a cache.
    fn new(run_seed: u64, test: &Test) -> Self {
        SeedSequence(scramble(run_seed) ^ xxhash_rust::xxh3::xxh3_64(test.name.as_bytes()))
    }

    fn next(&mut self) -> u64 {
        self.0 = scramble(self.0.wrapping_add(1));
        self.0
    }
}

impl WorkerGroup {
    /// The workers of a test's streams.
    pub fn for_test(
        test: &Test,
        playback: Option<&Playback>,
        assignments: Vec<Assignment>,
        seed: u64,
    ) -> (WorkerGroup, Vec<WorkerJob>) {
        let mut group = WorkerGroup { assignments, ..WorkerGroup::default() };
        let mut seeds = SeedSequence::new(seed, test);
        let mut jobs = Vec::new();
        for assignment_index in 0..group.assignments.len() {
            let stream = &test.streams()[group.assignments[assignment_index].stream_index];
            for worker_index in 0..stream.workers {
                let seed = seeds.next();
                let mut job = group.add_stream_job(assignment_index, stream, worker_index, seed);
                job.source.add_extras(stream, seed);
                group.set_limits(&mut job, test, stream, worker_index);
                jobs.push(job);
            }
        }
        // The schedules come second, because a follower needs the statistics of its leaders.
        group.set_schedules(test, playback, &mut jobs, &mut seeds);
        group.set_weights(test, &mut jobs);
        for (monitor, job) in group.monitors.iter_mut().zip(&jobs) {
            let stream_index = group.assignments[job.assignment_index].stream_index;
            monitor.is_awaited = test.waits_for(&test.streams()[stream_index]);
            monitor.lifetime = job.lifetime.clone();
            monitor.rate_iops = job.schedule.rate_iops();
            if let Schedule::Profiled(schedule) = &job.schedule {
                monitor.profile = Some(schedule.worker_profile());
            }
        }
        (group, jobs)
    }

    /// One worker for each assignment, which passes over its working set once.
    pub fn for_scan(kind: ScanKind, assignments: Vec<Assignment>) -> (WorkerGroup, Vec<WorkerJob>) {
        let mut group = WorkerGroup { assignments, ..WorkerGroup::default() };
        let mut jobs = Vec::new();
        for assignment_index in 0..group.assignments.len() {
            jobs.push(group.add_scan_job(assignment_index, kind));
        }
        (group, jobs)
    }

    fn add_scan_job(&mut self, assignment_index: usize, kind: ScanKind) -> WorkerJob {
        let assignment = &self.assignments[assignment_index];
        let objects = assignment.state.objects.clone();
        let depth = if objects.is_some() { OBJECT_SCAN_DEPTH } else { Scan::DEPTH };
        let (generator, largest_block_bytes) = match (&assignment.content.tree, objects) {
            (Some(shape), _) if kind == ScanKind::Write => (
                OpGenerator::TreeScan(TreeScan::filling(shape.clone())),
                shape.largest_file_bytes(),
            ),
            (Some(shape), Some(objects)) => {
                let scan = TreeScan::reading_back(shape.clone(), objects);
                (OpGenerator::TreeScan(scan), shape.largest_file_bytes())
            }
            _ => {
                let scan = Scan::new(kind, assignment.region);
                let block_bytes = scan.block_bytes();
                (OpGenerator::Scan(scan), block_bytes)
            }
        };
        let stats = StatsSpec { depth, ..StatsSpec::default() };
        self.add_basic_job(assignment_index, generator, largest_block_bytes, &stats)
    }

    /// Only a replay gets its schedule here. The other jobs get theirs in `set_schedules`.
    fn add_stream_job(
        &mut self,
        assignment_index: usize,
        stream: &Stream,
        worker_index: u32,
        seed: u64,
    ) -> WorkerJob {
        let assignment = &self.assignments[assignment_index];
        let Assignment { region, capabilities, .. } = *assignment;
        let appends = assignment.content.is_appended;
        let largest_block_bytes = stream.largest_block_bytes();
        let mut schedule = Schedule::FlatOut;
        let mut touched_units = None;
        let generator = if let Some(tree) = &assignment.state.tree {
            OpGenerator::Tree(TreeOps::new(tree.clone(), stream, worker_index, seed))
        } else if let Ops::Replay(replay) = &stream.ops {
            let read_error = self.trace_error.clone();
            let trace = trace_reader::start_reading(replay, region, stream, read_error);
            if let Some(due_times_ns) = trace.due_times_ns {
                schedule = Schedule::for_trace(due_times_ns, stream.rate_iops());
            }
            OpGenerator::Trace(trace.ops)
        } else {
            touched_units = Some(TouchedUnits::new(region.unit_count()));
            let blocks = stream.blocks().copied().unwrap_or_default();
            let pattern = Pattern::new(stream, &blocks, region, worker_index, seed);
            match blocks.probe_ops {
                Some(remaining_ops) => OpGenerator::LimitedPattern { pattern, remaining_ops },
                None if ShapedPattern::is_needed_by(stream) => {
                    OpGenerator::Shaped(ShapedPattern::new(pattern, stream, seed))
                }
                None if pattern.is_plain()
                    && !needs_gate(stream)
                    && !OpSource::needs_extras(stream) =>
                {
                    OpGenerator::Pattern(pattern)
                }
                None => OpGenerator::GeneralPattern(pattern),
            }
        };
        let stats =
            StatsSpec { times_first_bytes: capabilities.holds_objects, ..stats_spec(stream) };
        WorkerJob {
            schedule,
            requirements: IoRequirements::of_stream(stream, capabilities.io_method),
            reaches_device: !stream.io.buffered && capabilities.stores_data,
            appends,
            retries: stream.io.on_error == OnError::Retry,
            writes_per_flush: stream.io.flush_every,
            touched_units,
            ..self.add_basic_job(assignment_index, generator, largest_block_bytes, &stats)
        }
    }

    /// Says when a worker starts and ends, and when its files are dropped from the cache.
    fn set_limits(&self, job: &mut WorkerJob, test: &Test, stream: &Stream, worker_index: u32) {
        let region = self.assignments[job.assignment_index].region;
        let (pass_bytes, files) = if stream.blocks().is_some() {
            let part = WorkerPart::new(stream, region, worker_index);
            (part.pass_bytes(stream, region), part.files(stream, region))
        } else {
            (region.total_bytes(), 0..region.file_count)
        };
        if stream.cache_drops() != DropCache::Off {
            job.cached_files.indexes = files;
        }
        if stream.cache_drops() == DropCache::EachPass {
            job.source.gate_mut().pass_bytes = Some(pass_bytes);
        }
        job.lifetime = WorkerLifetime::of_stream(test, stream);
        if let Some(lifetime) = job.lifetime.as_mut().filter(|_| stream.lifetime.has_amount()) {
            let amount = Arc::new(Amount::of_worker(stream, worker_index, pass_bytes));
            let is_in_warmup = lifetime.start_ns == 0 && test.warmup_range().max_s > 0.0;
            lifetime.amount = Some(amount.clone());
            let gate = job.source.gate_mut();
            gate.amount = Some(amount);
            gate.warmup_control = is_in_warmup.then(|| self.control.clone());
        }
    }

    /// Makes the workers of the streams that have a weight wait for each other.
    fn set_weights(&self, test: &Test, jobs: &mut [WorkerJob]) {
        let worker_weight = |job: &WorkerJob| {
            let stream_index = self.assignments[job.assignment_index].stream_index;
            let stream = &test.streams()[stream_index];
            let weight = f64::from(stream.weight?);
            let is_of_stream = |assignment: &&Assignment| assignment.stream_index == stream_index;
            let target_count = self.assignments.iter().filter(is_of_stream).count();
            Some(weight / f64::from(stream.workers) / target_count as f64)
        };
        let as_weighted = |job: &WorkerJob| {
            Some(WeightedWorker { weight: worker_weight(job)?, stats: job.stats_writer.stats() })
        };
        let all_workers: Arc<[WeightedWorker]> = jobs.iter().filter_map(as_weighted).collect();
        for job in jobs {
            if let Some(weight) = worker_weight(job) {
                let limit = WeightLimit::new(all_workers.clone(), weight, job.depth);
                job.source.gate_mut().weight_limit = Some(limit);
            }
        }
    }

    /// Adds the monitor of one more worker, and returns a job for it that runs flat out.
    fn add_basic_job(
        &mut self,
        assignment_index: usize,
        generator: OpGenerator,
        largest_block_bytes: u64,
        stats: &StatsSpec,
    ) -> WorkerJob {
        let (stats_writer, reader) = WorkerStats::create(stats);
        self.monitors.push(WorkerMonitor {
            assignment_index,
            reader,
            rate_iops: None,
            profile: None,
            depth_counted_early_ns: 0.0,
            counted_cache_drop_ns: 0,
            lifetime: None,
            is_awaited: true,
        });
        let assignment = &self.assignments[assignment_index];
        WorkerJob {
            assignment_index,
            depth: stats.depth,
            largest_block_bytes,
            file_count: assignment.region.file_count,
            source: OpSource::new(generator, assignment),
            schedule: Schedule::FlatOut,
            requirements: IoRequirements {
                io_method: assignment.capabilities.io_method,
                depth: stats.depth,
                is_buffered: !assignment.access.direct,
                needs_blocking_calls: assignment.is_tree(),
                ..IoRequirements::default()
            },
            reaches_device: true,
            appends: false,
            retries: false,
            writes_per_flush: None,
            lifetime: None,
            cached_files: CachedFiles::default(),
            touched_units: None,
            stats_writer,
            control: self.control.clone(),
        }
    }

    fn set_schedules(
        &self,
        test: &Test,
        playback: Option<&Playback>,
        jobs: &mut [WorkerJob],
        seeds: &mut SeedSequence,
    ) {
        let streams = test.streams();
        let stream_index_of = |job: &WorkerJob| self.assignments[job.assignment_index].stream_index;
        for (stream_index, stream) in streams.iter().enumerate() {
            if stream.replay().is_some() {
                continue;
            }
            let leader_name = stream.follow().map(|follow| &follow.stream);
            let leaders: Vec<Arc<WorkerStats>> = jobs
                .iter()
                .filter(|job| Some(&streams[stream_index_of(job)].name) == leader_name)
                .map(|job| job.stats_writer.stats())
                .collect();
            let stream_jobs: Vec<&mut WorkerJob> =
                jobs.iter_mut().filter(|job| stream_index_of(job) == stream_index).collect();
            let worker_count = stream_jobs.len();
            let rates = playback.map(|playback| playback.rates(stream)).unwrap_or_default();
            for (index, job) in stream_jobs.into_iter().enumerate() {
                let position = WorkerPosition { index, worker_count };
                job.schedule =
                    Schedule::for_stream(stream, position, seeds.next(), leaders.clone(), &rates);
            }
        }
    }

    pub fn all_stats(&self) -> impl Iterator<Item = &WorkerStats> {
        self.monitors.iter().map(|monitor| monitor.reader.stats())
    }

    pub fn assignment_of(&self, monitor: &WorkerMonitor) -> &Assignment {
        &self.assignments[monitor.assignment_index]
    }

    pub fn is_finished(&self) -> bool {
        self.all_stats().all(WorkerStats::is_finished)
    }

    /// Whether the streams that the run waits for have ended, or one that ends the run has.
    pub fn has_ended_its_test(&self) -> bool {
        let is_finished = |monitor: &WorkerMonitor| monitor.reader.stats().is_finished();
        let are_of_one_stream = |first: &WorkerMonitor, second: &WorkerMonitor| {
            self.assignment_of(first).stream_index == self.assignment_of(second).stream_index
        };
        let has_ended_the_test = |monitor: &WorkerMonitor| {
            monitor.lifetime.as_ref().is_some_and(|lifetime| lifetime.ends_test)
                && is_finished(monitor)
        };
        let mut streams = self.monitors.chunk_by(are_of_one_stream);
        self.monitors.iter().filter(|monitor| monitor.is_awaited).all(is_finished)
            || streams.any(|workers| workers.iter().all(has_ended_the_test))
    }

    /// Whether any worker has given up.
    pub fn has_fault(&self) -> bool {
        self.all_stats().any(|stats| stats.fault().is_some())
    }

    /// The operations that all workers have completed so far, of the kinds that `is_counted` picks.
    pub fn completed_ops(&self, is_counted: fn(OpKind) -> bool) -> u64 {
        let mut total = 0;
        for kind in OpKind::ALL.into_iter().filter(|&kind| is_counted(kind)) {
            total += self.all_stats().map(|stats| stats.completed_ops(kind).get()).sum::<u64>();
        }
        total
    }
}

/// Whether each operation must be admitted by a gate.
fn needs_gate(stream: &Stream) -> bool {
    stream.lifetime.has_amount()
        || stream.weight.is_some()
        || stream.cache_drops() == DropCache::EachPass
}

/// What the statistics of each of a stream's workers need room for.
pub fn stats_spec(stream: &Stream) -> StatsSpec {
    let mut measured_kinds: Vec<OpKind> = stream.mix.iter().map(|entry| entry.op).collect();
    if stream.io.flush_every.is_some() {
        measured_kinds.extend([OpKind::Flush, OpKind::Commit]);
    }
    if stream.replay().is_some() {
        measured_kinds.push(OpKind::Flush);
    }
    if stream.reads_writes_back() {
        measured_kinds.push(OpKind::Read);
    }
    let priorities = OpMarker::priorities(stream);
    StatsSpec {
        depth: stream.depth,
        measured_kinds,
        is_paced: stream.is_paced(),
        times_first_bytes: false,
        priorities,
    }
}
