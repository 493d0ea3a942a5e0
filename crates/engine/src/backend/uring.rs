//! The backend for io_uring. It registers its files and buffers with the kernel, and needs one
//! system call to both submit and reap.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;

use io_uring::types::{Fd, FsyncFlags, SubmitArgs, Timespec};
use io_uring::{EnterFlags, IoUring, opcode, squeue};
use iogauge_core::units::{GIB, show_bytes};
use iogauge_core::workload::{FlushKind, OpKind, Poll};
use iogauge_host::prelude::*;

use super::blocking::BlockingTarget;
use super::buffers::{Buffers, LentBuffer, Slot};
use super::interface::{
    Backend, BackendSpec, Completion, Wait, decode_kernel_result, wait_for_all_completions,
    write_flags,
};
use super::local_file::LocalFile;
use crate::clock::{now_ns, time_until};
use crate::op::Op;

/// The size of the submission queue. A longer batch goes to the kernel in several calls.
const MAX_SUBMISSIONS: u32 = 4096;
/// The kernel registers no buffer that is larger than this.
const MAX_REGISTERED_BYTES: u64 = GIB;
/// All buffers are registered as one, which therefore has this index.
const REGISTERED_BUFFER_INDEX: u16 = 0;
/// The kernel's polling thread goes to sleep after this long without work.
const POLLING_THREAD_IDLE_MS: u32 = 1000;

pub struct UringBackend {
    /// This comes before `buffers`, so that it is dropped first.
    ring: IoUring,
    files: Vec<Arc<LocalFile>>,
    has_registered_files: bool,
    /// Why the buffers are not registered, if they are not.
    registration_failure: Option<String>,
    poll: Poll,
    /// An error that happened in `queue`. The next `reap` returns it.
    queue_error: Option<io::Error>,
    buffers: Buffers,
}

impl UringBackend {
    /// The ring belongs to the calling thread, and no other thread may use it.
    pub fn new(spec: &BackendSpec, files: &[Arc<LocalFile>]) -> io::Result<Self> {
        let ring = build_ring(spec)?;
        if !ring.params().is_feature_ext_arg() {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "it needs Linux 5.11 or later"));
        }
        let buffers = Buffers::new(spec.depth, spec.largest_block_bytes)?;
        let descriptors: Vec<RawFd> = files.iter().map(|file| file.handle.as_raw_fd()).collect();
        Ok(UringBackend {
            has_registered_files: ring.submitter().register_files(&descriptors).is_ok(),
            registration_failure: register_buffers(&ring, &buffers).err(),
            ring,
            files: files.to_vec(),
            poll: spec.poll,
            queue_error: None,
            buffers,
        })
    }

    #[inline(always)]
    fn submission_entry(&self, op: &Op, buffer: &LentBuffer) -> squeue::Entry {
        let LentBuffer { slot_index, address, bytes } = *buffer;
        let (fd, flags) = if self.has_registered_files {
            (Fd(op.file_index as i32), squeue::Flags::FIXED_FILE)
        } else {
            (Fd(self.files[op.file_index as usize].handle.as_raw_fd()), squeue::Flags::empty())
        };
        let has_registered_buffers = self.registration_failure.is_none();
        let entry = match op.kind {
            OpKind::Read if has_registered_buffers => {
                opcode::ReadFixed::new(fd, address, bytes, REGISTERED_BUFFER_INDEX)
                    .offset(op.offset)
                    .ioprio(op.priority_code)
                    .build()
            }
            OpKind::Read => opcode::Read::new(fd, address, bytes)
                .offset(op.offset)
                .ioprio(op.priority_code)
                .build(),
            // The kernel refuses an atomic write from a registered buffer.
            OpKind::Write if has_registered_buffers && !op.is_atomic => {
                opcode::WriteFixed::new(fd, address, bytes, REGISTERED_BUFFER_INDEX)
                    .offset(op.offset)
                    .ioprio(op.priority_code)
                    .build()
            }
            OpKind::Write => opcode::Write::new(fd, address, bytes)
                .offset(op.offset)
                .ioprio(op.priority_code)
                .rw_flags(write_flags(op) as _)
                .build(),
            _ => {
                let flush_flags = match self.files[op.file_index as usize].access.flush_kind {
                    FlushKind::Fdatasync => FsyncFlags::DATASYNC,
                    FlushKind::Fsync => FsyncFlags::empty(),
                };
                opcode::Fsync::new(fd).flags(flush_flags).build()
            }
        };
        entry.flags(flags).user_data(slot_index.into())
    }

    /// Submits what is queued, and lets the kernel post the completions that it has deferred.
    fn enter_kernel(&mut self, wait: Wait) -> io::Result<()> {
        let queued_count = self.ring.submission().len() as u32;
        let submitter = self.ring.submitter();
        let result = match wait {
            Wait::No if self.poll == Poll::Submit => submitter.submit(),
            Wait::No => {
                let flags = EnterFlags::GETEVENTS.bits();
                // SAFETY: no argument is passed, and the queued entries point only at lent buffers.
                unsafe { submitter.enter::<libc::sigset_t>(queued_count, 0, flags, None) }
            }
            Wait::Until(until_ns) => {
                let timeout = Timespec::from(time_until(until_ns));
                submitter.submit_with_args(1, &SubmitArgs::new().timespec(&timeout))
            }
            Wait::Forever => submitter.submit_and_wait(1),
        };
        match result {
            Err(error) if !is_temporary(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Asks the kernel again and again, without sleeping, until an operation completes.
    fn spin_for_completion(&mut self, wait: Wait) -> io::Result<()> {
        loop {
            self.enter_kernel(Wait::No)?;
            let is_wait_over = match wait {
                Wait::No => true,
                Wait::Until(until_ns) => now_ns() >= until_ns,
                Wait::Forever => false,
            };
            if is_wait_over || !self.ring.completion().is_empty() {
                return Ok(());
            }
        }
    }
}

/// Whether the error only means that the wait timed out, or that the call should be made again.
fn is_temporary(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ETIME | libc::EINTR | libc::EAGAIN | libc::EBUSY))
}

/// The setup flags that make a ring cheaper. Each level includes those before it, and needs a
/// newer kernel.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum RingTuning {
    None,
    /// Completions wait for our next system call, instead of interrupting the thread.
    CooperativeTaskRun,
    /// Completions wait until we ask for them.
    DeferredTaskRun,
    /// The submission queue needs no array of indexes.
    NoSubmissionArray,
}

/// Builds a ring with the best tuning that the kernel knows.
fn build_ring(spec: &BackendSpec) -> io::Result<IoUring> {
    let best_first = [
        RingTuning::NoSubmissionArray,
        RingTuning::DeferredTaskRun,
        RingTuning::CooperativeTaskRun,
    ];
    for tuning in best_first {
        match build_tuned_ring(spec, tuning) {
            // An older kernel rejects the flags that it does not know.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {}
            result => return result,
        }
    }
    build_tuned_ring(spec, RingTuning::None)
}

fn build_tuned_ring(spec: &BackendSpec, tuning: RingTuning) -> io::Result<IoUring> {
    let mut builder = IoUring::builder();
    builder.setup_cqsize(spec.depth);
    if spec.poll == Poll::Device {
        builder.setup_iopoll();
    }
    if spec.poll == Poll::Submit {
        // The kernel does not allow the task-run flags together with a polling thread.
        builder.setup_sqpoll(POLLING_THREAD_IDLE_MS);
    } else {
        if tuning >= RingTuning::CooperativeTaskRun {
            builder.setup_coop_taskrun();
        }
        if tuning >= RingTuning::DeferredTaskRun {
            builder.setup_single_issuer().setup_defer_taskrun();
        }
    }
    if tuning >= RingTuning::NoSubmissionArray {
        builder.setup_no_sqarray();
    }
    builder.build(spec.depth.min(MAX_SUBMISSIONS))
}

/// The error is the reason, in words for the user.
fn register_buffers(ring: &IoUring, buffers: &Buffers) -> Result<(), String> {
    let memory = buffers.memory();
    let needed_bytes = memory.len_bytes() as u64;
    if needed_bytes > MAX_REGISTERED_BYTES {
        return Err("a worker's buffers exceed the 1 GiB that the kernel registers".into());
    }
    let range = libc::iovec { iov_base: memory.as_ptr().cast(), iov_len: memory.len_bytes() };
    // SAFETY: the buffers live in the same struct as the ring, and the ring is dropped first.
    let Err(error) = (unsafe { ring.submitter().register_buffers(&[range]) }) else {
        return Ok(());
    };
    match System::locked_memory_limit_bytes() {
        Some(limit_bytes) if error.raw_os_error() == Some(libc::ENOMEM) => Err(format!(
            "each worker needs {} of locked memory besides its ring, and the limit for all \
             workers (ulimit -l) is {}",
            show_bytes(needed_bytes),
            show_bytes(limit_bytes)
        )),
        _ => Err(error.to_string()),
    }
}

impl Backend for UringBackend {
    #[inline]
    fn buffers(&mut self) -> &mut Buffers {
        &mut self.buffers
    }

    #[inline(always)]
    fn queue(&mut self, slot: Slot, op: &Op) {
        let buffer = self.buffers.lend(slot, op.bytes);
        let entry = self.submission_entry(op, &buffer);
        // SAFETY: the buffer stays lent until the completion is reaped, and `files` keeps the
        // descriptor open.
        while unsafe { self.ring.submission().push(&entry) }.is_err() {
            // The submission queue is full, and submitting empties it.
            if let Err(error) = self.submit() {
                // SAFETY: the entry never entered the queue, so the kernel does not know of it.
                unsafe { self.buffers.take_back(buffer.slot_index) };
                self.queue_error = Some(error);
                return;
            }
        }
    }

    fn submit(&mut self) -> io::Result<()> {
        self.enter_kernel(Wait::No)
    }

    #[inline]
    fn reap(&mut self, wait: Wait, completions: &mut Vec<Completion>) -> io::Result<()> {
        if let Some(error) = self.queue_error.take() {
            return Err(error);
        }
        match self.poll {
            Poll::Off | Poll::Submit => self.enter_kernel(wait)?,
            Poll::Spin | Poll::Device => self.spin_for_completion(wait)?,
        }
        for entry in self.ring.completion() {
            // SAFETY: the kernel has reported that this operation has ended.
            let slot = unsafe { self.buffers.take_back(entry.user_data() as u32) };
            completions.push(Completion { slot, result: decode_kernel_result(entry.result()) });
        }
        Ok(())
    }

    fn reopen_file(&mut self, file_index: u32) {
        let Some(reopened) = self.files[file_index as usize].open_again() else { return };
        // Queued entries may name the old descriptor, which may be closed below.
        let _ = self.submit();
        if self.has_registered_files {
            let descriptors = [reopened.handle.as_raw_fd()];
            if self.ring.submitter().register_files_update(file_index, &descriptors).is_err() {
                return;
            }
        }
        self.files[file_index as usize] = Arc::new(reopened);
    }

    fn truncate_file(&mut self, file_index: u32) -> io::Result<()> {
        self.files[file_index as usize].truncate()
    }

    fn setup_note(&self) -> Option<String> {
        let reason = self.registration_failure.as_ref()?;
        Some(format!(
            "io_uring ran without registered buffers, which costs a little CPU: {reason}."
        ))
    }
}

impl Drop for UringBackend {
    fn drop(&mut self) {
        wait_for_all_completions(self);
        // The kernel takes a closed ring down some time later. Until then, registered files would
        // keep their file system busy and their space in use.
        let _ = self.ring.submitter().unregister_files();
    }
}
