//! The backend for Linux native AIO, through its system calls.
//!
//! The structs and opcodes are those of `linux/aio_abi.h`, and are the same on every architecture.
//! They are declared here because `linux-raw-sys` does not cover that header, and `libc` has only
//! `iocb`, and only for glibc.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use iogauge_core::workload::{FlushKind, OpKind};

use super::blocking::BlockingTarget;
use super::buffers::{Buffers, Slot};
use super::interface::{
    Backend, BackendSpec, Completion, Wait, decode_kernel_result, wait_for_all_completions,
    write_flags,
};
use super::local_file::LocalFile;
use crate::clock::time_until;
use crate::op::Op;

const IOCB_CMD_PREAD: u16 = 0;
const IOCB_CMD_PWRITE: u16 = 1;
const IOCB_CMD_FSYNC: u16 = 2;
const IOCB_CMD_FDSYNC: u16 = 3;
const IOCB_FLAG_IOPRIO: u32 = 2;

/// The kernel's `struct iocb`.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
struct Request {
    /// The kernel returns this in the event. We put the slot index here.
    user_data: u64,
    /// Two 32-bit fields whose order depends on the byte order. In both orders, the flags of a
    /// write are the upper half of this number.
    key_and_flags: u64,
    opcode: u16,
    priority: u16,
    descriptor: u32,
    buffer_address: u64,
    bytes: u64,
    offset: u64,
    reserved: u64,
    flags: u32,
    event_descriptor: u32,
}

/// The kernel's `struct io_event`.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
struct Event {
    user_data: u64,
    request_address: u64,
    result: i64,
    second_result: i64,
}

const _: () = assert!(size_of::<Request>() == 64 && size_of::<Event>() == 32);

#[derive(Debug)]
pub struct AioBackend {
    context: libc::c_ulong,
    files: Vec<Arc<LocalFile>>,
    queued_requests: Vec<Request>,
    /// `io_submit` takes an array of pointers. It is kept here so that submitting never allocates.
    request_pointers: Vec<*const Request>,
    events: Vec<Event>,
    /// The requests that the kernel would not accept, as failed completions.
    rejected: Vec<Completion>,
    buffers: Buffers,
}

fn system_call_result(status: libc::c_long) -> io::Result<usize> {
    usize::try_from(status).map_err(|_| io::Error::last_os_error())
}

fn create_context(depth: usize) -> io::Result<libc::c_ulong> {
    let mut context: libc::c_ulong = 0;
    // SAFETY: `context` is zero, as the call requires, and outlives the call.
    let status = unsafe { libc::syscall(libc::SYS_io_setup, depth, &raw mut context) };
    match system_call_result(status) {
        Ok(_) => Ok(context),
        Err(error) if error.raw_os_error() == Some(libc::EAGAIN) => {
            Err(io::Error::other("the depth exceeds what is left of fs.aio-max-nr"))
        }
        Err(error) => Err(error),
    }
}

impl AioBackend {
    pub fn new(spec: &BackendSpec, files: &[Arc<LocalFile>]) -> io::Result<Self> {
        let depth = spec.depth as usize;
        let buffers = Buffers::new(spec.depth, spec.largest_block_bytes)?;
        Ok(AioBackend {
            context: create_context(depth)?,
            files: files.to_vec(),
            queued_requests: Vec::with_capacity(depth),
            request_pointers: Vec::with_capacity(depth),
            events: vec![Event::default(); depth],
            rejected: Vec::with_capacity(depth),
            buffers,
        })
    }

    /// Fills the start of `events`, and returns the number of events.
    fn wait_for_events(&mut self, wait: Wait) -> io::Result<usize> {
        let min_events = usize::from(wait != Wait::No);
        let timeout = match wait {
            Wait::No => Some(Duration::ZERO),
            Wait::Until(until_ns) => Some(time_until(until_ns)),
            Wait::Forever => None,
        };
        let timeout = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos() as _,
        });
        // SAFETY: `events` has room for as many events as we ask for, and the timeout outlives the
        // call.
        let status = unsafe {
            libc::syscall(
                libc::SYS_io_getevents,
                self.context,
                min_events,
                self.events.len(),
                self.events.as_mut_ptr(),
                timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
            )
        };
        match system_call_result(status) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(0),
            result => result,
        }
    }
}

impl Backend for AioBackend {
    fn buffers(&mut self) -> &mut Buffers {
        &mut self.buffers
    }

    fn queue(&mut self, slot: Slot, op: &Op) {
        let buffer = self.buffers.lend(slot, op.bytes);
        let file = &self.files[op.file_index as usize];
        let without_data = Request {
            user_data: buffer.slot_index.into(),
            descriptor: file.handle.as_raw_fd() as u32,
            ..Request::default()
        };
        let with_data = Request {
            buffer_address: buffer.address as u64,
            bytes: buffer.bytes.into(),
            offset: op.offset,
            key_and_flags: u64::from(write_flags(op)) << u32::BITS,
            priority: op.priority_code,
            flags: u32::from(op.priority_code != 0) * IOCB_FLAG_IOPRIO,
            ..without_data
        };
        let request = match (op.kind, file.access.flush_kind) {
            (OpKind::Read, _) => Request { opcode: IOCB_CMD_PREAD, ..with_data },
            (OpKind::Write, _) => Request { opcode: IOCB_CMD_PWRITE, ..with_data },
            (_, FlushKind::Fsync) => Request { opcode: IOCB_CMD_FSYNC, ..without_data },
            (_, FlushKind::Fdatasync) => Request { opcode: IOCB_CMD_FDSYNC, ..without_data },
        };
        self.queued_requests.push(request);
    }

    fn submit(&mut self) -> io::Result<()> {
        self.request_pointers.clear();
        self.request_pointers.extend(self.queued_requests.iter().map(std::ptr::from_ref));
        let mut sent_count = 0;
        while sent_count < self.request_pointers.len() {
            let unsent = &self.request_pointers[sent_count..];
            // SAFETY: the kernel copies the requests during the call. Their buffers stay lent
            // until they are reaped, and `files` keeps their descriptors open.
            let status = unsafe {
                libc::syscall(libc::SYS_io_submit, self.context, unsent.len(), unsent.as_ptr())
            };
            match system_call_result(status) {
                Ok(accepted_count) => sent_count += accepted_count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    let slot_index = self.queued_requests[sent_count].user_data as u32;
                    // SAFETY: the kernel rejected this request, and it is not sent again.
                    let slot = unsafe { self.buffers.take_back(slot_index) };
                    self.rejected.push(Completion { slot, result: Err(error.into()) });
                    sent_count += 1;
                }
            }
        }
        self.queued_requests.clear();
        Ok(())
    }

    fn reap(&mut self, wait: Wait, completions: &mut Vec<Completion>) -> io::Result<()> {
        self.submit()?;
        // A rejected request is a completion already, so there is then nothing to wait for.
        let wait = if self.rejected.is_empty() { wait } else { Wait::No };
        let event_count = self.wait_for_events(wait)?;
        for event in &self.events[..event_count] {
            // SAFETY: the kernel has reported that this operation has ended.
            let slot = unsafe { self.buffers.take_back(event.user_data as u32) };
            completions
                .push(Completion { slot, result: decode_kernel_result(event.result as i32) });
        }
        completions.append(&mut self.rejected);
        Ok(())
    }

    fn reopen_file(&mut self, file_index: u32) {
        let Some(reopened) = self.files[file_index as usize].open_again() else { return };
        // Queued requests name the old descriptor, which may be closed below.
        let _ = self.submit();
        self.files[file_index as usize] = Arc::new(reopened);
    }

    fn truncate_file(&mut self, file_index: u32) -> io::Result<()> {
        self.files[file_index as usize].truncate()
    }
}

impl Drop for AioBackend {
    fn drop(&mut self) {
        wait_for_all_completions(self);
        // SAFETY: the context is ours, and is not used again.
        unsafe { libc::syscall(libc::SYS_io_destroy, self.context) };
    }
}
