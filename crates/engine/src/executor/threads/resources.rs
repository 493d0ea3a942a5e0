//! Refuses a test that needs more memory, threads or open files than this process may have, or an
//! engine that cannot start. All of this is checked before any file is written.

use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::text::counted;
use iogauge_core::units::{KIB, MIB, grouped, show_bytes};
use iogauge_core::workload::{EngineKind, Poll, Stream};
use iogauge_host::prelude::*;

use super::path_fallback::{WorkerRequest, ring_memory_bytes, spawn_on_first_working_path};
use super::worker_thread::{STACK_BYTES, available_cpu_count};
use crate::assignment::Assignment;
use crate::backend::{BackendSpec, Buffers};
use crate::capabilities::IoMethod;
use crate::io_path::{EngineChoice, IoPath, IoRequirements};
use crate::layout::TestLayout;
use crate::pinning::{CpuTopology, Pinning};
use crate::source::{BlockShuffle, ReadBackQueue, SsdAging, WorkerPart};
use crate::touched_units::TouchedUnits;
use crate::verify::BlockTracker;
use crate::worker::{LocalFileBackends, MEMORY_BYTES_PER_SLOT};
use crate::worker_group::stats_spec;

/// Open files that are needed besides the test's: the journal, the counters and the standard
/// streams.
const SPARE_OPEN_FILES: u64 = 32;
/// What a worker on a bucket has open besides its connections.
const EVENT_LOOP_OPEN_FILES: u64 = 4;
/// Each thread takes four of the 65,530 memory mappings that Linux allows a process by default.
const MAX_THREADS: u64 = 12_000;
/// A thread's kernel stack and page tables, and the part of its own stack that it touches.
const MEMORY_BYTES_PER_THREAD: u64 = 80 * KIB;
/// io_uring passes an operation that would block to a kernel thread, and starts up to this many of
/// them for each ring and CPU. Their memory counts against a container's limit.
const IO_URING_THREADS_PER_CPU: u64 = 4;
const MEMORY_BYTES_PER_IO_URING_THREAD: u64 = 32 * KIB;
/// A thread's stack, its signal stack and their guard pages.
const ADDRESS_SPACE_BYTES_PER_THREAD: u64 = STACK_BYTES as u64 + 64 * KIB;
/// Memory for the supervisor, the result and the filling of files.
const SPARE_MEMORY_BYTES: u64 = 24 * MIB;
/// Large buffers are put on huge pages of this size, which are aligned and are used whole.
const HUGE_PAGE_BYTES: u64 = 2 * MIB;

pub fn check_resources(
    system: &System,
    layout: &TestLayout,
    targets: &[Target],
) -> Result<(), Refusal> {
    check_threads_and_memory(system, layout)?;
    check_open_files(layout, targets)?;
    check_device_polling(layout, targets)?;
    check_priorities(layout)?;
    check_engine_starts(layout)
}

/// What all the workers of a test need.
#[derive(Debug, Default)]
struct WorkerDemand {
    thread_count: u64,
    /// This does not include the threads themselves.
    memory_bytes: u64,
    /// Address space that is mapped only to align buffers.
    padding_bytes: u64,
}

impl WorkerDemand {
    fn of_test(layout: &TestLayout) -> WorkerDemand {
        let engine = EngineChoice::of_test(&layout.test);
        let mut demand = WorkerDemand::default();
        for assignment in &layout.assignments {
            demand.add_assignment(assignment, layout.stream_of(assignment), engine);
        }
        demand
    }

    fn add_assignment(&mut self, assignment: &Assignment, stream: &Stream, engine: EngineChoice) {
        let worker_count = u64::from(stream.workers);
        let depth = u64::from(stream.depth);
        let requirements = IoRequirements::of_stream(stream, assignment.capabilities.io_method);
        let first_choice = requirements.paths(engine)[0];
        self.thread_count +=
            worker_count * u64::from(requirements.threads_per_worker(first_choice));

        let mut buffer_bytes = Buffers::memory_bytes(stream.depth, assignment.buffer_bytes(stream));
        if buffer_bytes >= HUGE_PAGE_BYTES / 2 {
            buffer_bytes = buffer_bytes.next_multiple_of(HUGE_PAGE_BYTES);
            self.padding_bytes += worker_count * HUGE_PAGE_BYTES;
        }
        // The thread that makes data ahead has a second buffer.
        if requirements.can_make_data_ahead && depth == 1 {
            buffer_bytes *= 2;
        }
        let kernel_thread_count = match first_choice {
            IoPath::IoUring => depth.min(IO_URING_THREADS_PER_CPU * available_cpu_count() as u64),
            _ => 0,
        };
        let bytes_per_worker = buffer_bytes
            + kernel_thread_count * MEMORY_BYTES_PER_IO_URING_THREAD
            + ring_memory_bytes(stream.depth)
            + depth * MEMORY_BYTES_PER_SLOT
            + stats_spec(stream).memory_bytes()
            + ReadBackQueue::memory_bytes(stream)
            + SsdAging::memory_bytes(stream, assignment.region)
            + TouchedUnits::memory_bytes(assignment.region.unit_count());
        self.memory_bytes += worker_count * bytes_per_worker;
        if stream.visits_each_block_once() {
            let region = assignment.region;
            let part_bytes = WorkerPart::new(stream, region, 0).pass_bytes(stream, region);
            let shuffle_bytes = BlockShuffle::memory_bytes(stream, part_bytes);
            self.memory_bytes =
                self.memory_bytes.saturating_add(shuffle_bytes.saturating_mul(worker_count));
        }
    }
}

/// One of the limits on this process's memory.
struct MemoryLimit {
    name: &'static str,
    /// `None` means that there is no such limit, or that it is unknown.
    free_bytes: Option<u64>,
    /// What the test's threads and padding take of it.
    overhead_bytes: u64,
}

fn check_threads_and_memory(system: &System, layout: &TestLayout) -> Result<(), Refusal> {
    let origins = &layout.test.streams()[0].origins;
    let depth_location = origins.of("depth").or(origins.of("workers"));
    let demand = WorkerDemand::of_test(layout);
    if demand.thread_count > MAX_THREADS {
        let cause = format!(
            "blocking calls at this depth need {} threads, past the limit of {}",
            grouped(demand.thread_count),
            grouped(MAX_THREADS)
        );
        return Err(Refusal::new(cause, "lower the `depth` or the `workers`").at(depth_location));
    }

    System::conserve_address_space();
    let limits = [
        MemoryLimit {
            name: "free memory",
            free_bytes: system.free_memory_bytes(),
            overhead_bytes: demand.thread_count * MEMORY_BYTES_PER_THREAD,
        },
        MemoryLimit {
            name: "address space that `ulimit -v` leaves",
            free_bytes: System::free_address_space_bytes(),
            overhead_bytes: demand.thread_count * ADDRESS_SPACE_BYTES_PER_THREAD
                + demand.padding_bytes,
        },
    ];
    let verified = layout.assignments.iter().filter(|it| it.content.is_verified && !it.is_tree());
    let verified_blocks: u64 = verified.map(|assignment| assignment.region.unit_count()).sum();
    let tracker_bytes = verified_blocks.saturating_mul(BlockTracker::MEMORY_BYTES_PER_BLOCK);
    for limit in limits {
        let Some(free_bytes) = limit.free_bytes else { continue };
        let past_limit = format!("past the limit of {} of {}", show_bytes(free_bytes), limit.name);
        let worker_bytes = demand.memory_bytes + limit.overhead_bytes + SPARE_MEMORY_BYTES;
        if worker_bytes > free_bytes {
            let needed = show_bytes(worker_bytes);
            let cause =
                format!("the workers and their I/O buffers need about {needed}, {past_limit}");
            let fix = "lower the `depth`, the `workers` or the `block-size`";
            return Err(Refusal::new(cause, fix).at(depth_location));
        }
        if tracker_bytes > free_bytes - worker_bytes {
            let blocks = counted(verified_blocks, "block");
            let cause =
                format!("verifying {blocks} needs {}, {past_limit}", show_bytes(tracker_bytes));
            let fix = "use a smaller `size` or larger blocks";
            return Err(Refusal::new(cause, fix).at(origins.of("verify")));
        }
    }
    Ok(())
}

fn check_open_files(layout: &TestLayout, targets: &[Target]) -> Result<(), Refusal> {
    let mut needed_count = SPARE_OPEN_FILES;
    for assignment in &layout.assignments {
        // Each worker may have an io_uring, which counts as an open file.
        let stream = layout.stream_of(assignment);
        needed_count += u64::from(assignment.region.file_count) + u64::from(stream.workers);
        if let Some(bucket) = &targets[assignment.store_index].bucket {
            let connection_count = u64::from(stream.depth) * bucket.endpoints.len() as u64;
            needed_count += u64::from(stream.workers) * (connection_count + EVENT_LOOP_OPEN_FILES);
        }
    }
    match System::raise_open_file_limit() {
        Some(limit) if needed_count > limit => {
            let cause = format!(
                "the test needs {} open files, past the limit of {}",
                grouped(needed_count),
                grouped(limit)
            );
            let fix =
                "use fewer `files` or `workers`, or less `depth` in a bucket, or raise `ulimit -n`";
            Err(Refusal::new(cause, fix).at(layout.test.streams()[0].origins.of("files")))
        }
        _ => Ok(()),
    }
}

fn check_device_polling(layout: &TestLayout, targets: &[Target]) -> Result<(), Refusal> {
    if layout.test.poll != Poll::Device {
        return Ok(());
    }
    for assignment in &layout.assignments {
        let target = &targets[assignment.store_index];
        let has_poll_queues = !target.devices.is_empty()
            && target.top_devices().all(|device| device.polls == Some(true));
        if !has_poll_queues {
            let cause = format!("{} has no poll queues", target.path);
            let fix = "use poll = \"spin\", or load the nvme module with poll_queues set";
            return Err(Refusal::new(cause, fix).at(layout.test.origins.of("poll")));
        }
    }
    Ok(())
}

/// Each priority is tried on a thread of its own, so that this thread keeps the one that it has.
fn check_priorities(layout: &TestLayout) -> Result<(), Refusal> {
    for stream in layout.test.streams() {
        let Some(priority) = stream.io.priority else { continue };
        let trial =
            std::thread::Builder::new().spawn(move || System::set_thread_io_priority(priority));
        if let Ok(Ok(Err(error))) = trial.map(std::thread::JoinHandle::join) {
            let cause = format!("the I/O priority {priority} cannot be used: {error}");
            let fix = "use another `priority`, or leave it out; on Linux, realtime needs root";
            return Err(Refusal::new(cause, fix).at(stream.origins.of("priority")));
        }
    }
    Ok(())
}

/// A test that names its engine has no other to fall back on. So one worker without files is set up
/// on that engine as a trial.
fn check_engine_starts(layout: &TestLayout) -> Result<(), Refusal> {
    let test = &layout.test;
    let uses_system_calls = |assignment: &Assignment| {
        !matches!(assignment.capabilities.io_method, IoMethod::OwnBackend { .. })
    };
    if !layout.assignments.iter().any(uses_system_calls) {
        return Ok(());
    }
    let key = match (test.engine, test.poll) {
        (EngineKind::Auto, Poll::Off) | (EngineKind::Threads, _) => return Ok(()),
        (EngineKind::Auto, _) => "poll",
        _ => "engine",
    };
    let depth = test.streams().iter().map(|stream| stream.depth).max().unwrap_or(1);
    let request = WorkerRequest {
        worker_index: 0,
        backends: Arc::new(LocalFileBackends::default()),
        spec: BackendSpec { depth, largest_block_bytes: 1, poll: test.poll },
        pinning: &Pinning::default(),
    };
    let requirements = IoRequirements { depth, ..IoRequirements::default() };
    let engine = EngineChoice::of_test(test);
    match spawn_on_first_working_path(engine, requirements, &[request], &CpuTopology::default()) {
        Ok(_) => Ok(()),
        Err(error) => {
            let fix = format!(
                "leave `{key}` out, and iogauge picks an engine that works and keeps the depth"
            );
            Err(Refusal::new(error.to_string(), fix).at(test.origins.of(key)))
        }
    }
}
