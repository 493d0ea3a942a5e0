//! Chooses the path by which a stream's operations reach the storage.
//!
//! The aim is a path that costs no more than the calls that an application would make.

use iogauge_core::units::KIB;
use iogauge_core::workload::{EngineKind, IoPriority, OpKind, Poll, Stream, Test};

use crate::capabilities::IoMethod;

/// A stream that runs flat out at this queue depth or more never lets the kernel's queue run empty.
const FULL_QUEUE_DEPTH: u32 = 16;
/// From this size on, filling or copying a block costs more than waking a thread.
const LARGE_BLOCK_BYTES: u64 = 256 * KIB;
/// If a stream would need more threads than this on one target, `auto` uses a kernel queue instead.
const MAX_AUTO_THREADS: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IoPath {
    /// One blocking call at a time, made by the worker itself.
    Blocking,
    /// Blocking calls from one thread for each unit of queue depth.
    Threads,
    /// Copies from and to a mapping of the file, from one thread for each unit of queue depth.
    Mapped {
        is_random: bool,
    },
    IoUring,
    Aio,
    Iocp,
    /// The backend that a store brings.
    StoreBackend {
        name: &'static str,
    },
}

impl IoPath {
    /// The name that results show.
    pub fn name(self) -> &'static str {
        match self {
            IoPath::Blocking => "blocking",
            IoPath::Threads => "threads",
            IoPath::Mapped { .. } => "mmap",
            IoPath::IoUring => "io_uring",
            IoPath::Aio => "aio",
            IoPath::Iocp => "iocp",
            IoPath::StoreBackend { name } => name,
        }
    }
}

/// This system's asynchronous paths in order of preference, and then the path that always works.
const ASYNCHRONOUS_PATHS_FIRST: &[IoPath] = &[
    #[cfg(target_os = "linux")]
    IoPath::IoUring,
    #[cfg(target_os = "linux")]
    IoPath::Aio,
    #[cfg(windows)]
    IoPath::Iocp,
    IoPath::Threads,
];

/// What the `engine` and `poll` keys ask for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EngineChoice {
    pub kind: EngineKind,
    pub poll: Poll,
}

impl EngineChoice {
    pub fn of_test(test: &Test) -> Self {
        EngineChoice { kind: test.engine, poll: test.poll }
    }
}

/// The facts about a stream and its store that decide its path.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct IoRequirements {
    pub io_method: IoMethod,
    pub depth: u32,
    pub workers: u32,
    pub is_buffered: bool,
    /// Trims and operations on whole files exist only as blocking calls.
    pub needs_blocking_calls: bool,
    /// Whether a kernel queue would pass some operations to kernel threads. The time of that
    /// hand-over would then count as latency.
    pub would_use_kernel_threads: bool,
    /// Whether the stream moves large blocks through the page cache. A kernel queue would copy
    /// them one after another on one CPU, however deep it is.
    pub copies_large_blocks: bool,
    /// A stream that follows another must keep watching it while a call is in flight.
    pub follows_another_stream: bool,
    /// Whether each write needs a large block of data that can be made before its offset is known.
    /// This is false for buffered writes, which take longer to copy data that another CPU has made.
    pub can_make_data_ahead: bool,
    /// This is set if the stream itself names its path.
    pub only_path: Option<IoPath>,
    pub priority: Option<IoPriority>,
    /// Only the kernel's queues take a priority with each operation.
    pub has_priority_shares: bool,
}

impl IoRequirements {
    pub fn of_stream(stream: &Stream, io_method: IoMethod) -> IoRequirements {
        let is_buffered = stream.io.buffered;
        let is_replay = stream.replay().is_some();
        let writes = stream.pct_of(OpKind::Write) > 0.0;
        let flushes = writes && (stream.io.flush_every.is_some() || is_replay);
        let has_large_blocks =
            stream.only_block_bytes().is_some_and(|bytes| bytes >= LARGE_BLOCK_BYTES);
        // When the queue is always full, the kernel's thread never sleeps. Small writes then go
        // faster through it than from many threads that compete for the file's lock.
        let keeps_queue_full =
            stream.depth >= FULL_QUEUE_DEPTH && stream.is_flat_out() && !stream.io.write_through;
        IoRequirements {
            io_method,
            depth: stream.depth,
            workers: stream.workers,
            is_buffered,
            needs_blocking_calls: stream.is_tree() || stream.trims(),
            would_use_kernel_threads: flushes
                || stream.appends()
                || (writes && is_buffered && !keeps_queue_full),
            copies_large_blocks: is_buffered && has_large_blocks,
            follows_another_stream: stream.follow().is_some(),
            can_make_data_ahead: writes
                && has_large_blocks
                && !is_buffered
                && !stream.content.verify
                && !is_replay,
            only_path: stream.io.memory_map.then(|| IoPath::Mapped { is_random: stream.seeks() }),
            priority: stream.io.priority,
            has_priority_shares: stream.has_priority_shares(),
        }
    }

    /// The paths to try, in order. There is always at least one.
    pub fn paths(&self, engine: EngineChoice) -> Vec<IoPath> {
        if let IoMethod::OwnBackend { name } = self.io_method {
            return vec![IoPath::StoreBackend { name }];
        }
        if let Some(path) = self.only_path {
            return vec![path];
        }
        let blocking_path = if self.depth == 1 { IoPath::Blocking } else { IoPath::Threads };
        match engine.kind {
            EngineKind::IoUring => vec![IoPath::IoUring],
            EngineKind::Aio => vec![IoPath::Aio],
            EngineKind::Iocp => vec![IoPath::Iocp],
            EngineKind::Threads => vec![blocking_path],
            // The test names no path of the operating system, so we choose.
            _ if engine.poll != Poll::Off => vec![IoPath::IoUring],
            _ if self.has_priority_shares => vec![IoPath::IoUring, IoPath::Aio],
            _ if self.prefers_blocking_calls() => vec![blocking_path],
            _ => ASYNCHRONOUS_PATHS_FIRST.to_vec(),
        }
    }

    fn prefers_blocking_calls(&self) -> bool {
        if self.depth == 1 || self.needs_blocking_calls {
            return true;
        }
        let thread_count = u64::from(self.depth) * u64::from(self.workers);
        // Windows finishes most cached operations within the call, so its queue would hold only one.
        let is_synchronous = self.io_method == IoMethod::SynchronousSystemCalls
            || (cfg!(windows) && self.is_buffered);
        let kernel_queue_is_slower =
            self.would_use_kernel_threads || self.copies_large_blocks || is_synchronous;
        kernel_queue_is_slower && thread_count <= MAX_AUTO_THREADS
    }

    /// The number of threads that one worker has on a path.
    pub fn threads_per_worker(&self, path: IoPath) -> u32 {
        match path {
            IoPath::Blocking | IoPath::Threads | IoPath::Mapped { .. } => {
                self.depth + u32::from(self.follows_another_stream)
            }
            IoPath::IoUring | IoPath::Aio | IoPath::Iocp | IoPath::StoreBackend { .. } => 1,
        }
    }
}
