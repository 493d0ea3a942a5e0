//! Blocking calls, from one thread for each slot. Works on every system.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use iogauge_core::workload::OpKind;
use iogauge_host::{file, process};

use super::{Backend, Buffers, Completion, Op, Spec, Wait, drain, negated, time_until};

const STACK_BYTES: usize = 64 << 10;

/// Something that operations can be carried out on by blocking calls.
pub trait Subject: std::fmt::Debug + Send + Sync {
    /// Returns the bytes moved.
    fn execute(&self, op: &Op, buffer: &mut [u8]) -> io::Result<usize>;
}

impl Subject for File {
    fn execute(&self, op: &Op, buffer: &mut [u8]) -> io::Result<usize> {
        match op.kind {
            OpKind::Read => file::read_at(self, buffer, op.offset),
            OpKind::Write => file::write_at(self, buffer, op.offset),
            OpKind::Flush => file::flush(self).map(|()| 0),
            OpKind::Trim => {
                file::trim(self, op.offset, op.bytes.into()).map(|()| op.bytes as usize)
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

struct Request {
    slot: u32,
    op: Op,
    subject: Arc<dyn Subject>,
    buffer: (*mut u8, u32),
}

// SAFETY: the buffer is lent to this request alone until its completion is reaped.
unsafe impl Send for Request {}

impl Request {
    fn execute(self) -> Completion {
        // SAFETY: as above; `Buffers` does not free what is lent.
        let buffer =
            unsafe { std::slice::from_raw_parts_mut(self.buffer.0, self.buffer.1 as usize) };
        let result = loop {
            match self.subject.execute(&self.op, buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                other => break other,
            }
        };
        Completion {
            slot: self.slot,
            result: result.map_or_else(|e| negated(&e), |bytes| bytes as i32),
        }
    }
}

pub struct Threads {
    subjects: Vec<Arc<dyn Subject>>,
    queued: Vec<Request>,
    /// May be empty at depth 1: the worker then makes the call itself and saves two thread switches.
    helpers: Vec<SyncSender<Request>>,
    completed: (SyncSender<Completion>, Receiver<Completion>),
    buffers: Buffers,
}

impl Threads {
    pub fn new(spec: &Spec) -> io::Result<Self> {
        let completed = sync_channel(spec.depth as usize);
        let spawn = |_| {
            let (sender, requests) = sync_channel::<Request>(1);
            let report = completed.0.clone();
            std::thread::Builder::new().name("iogauge-io".into()).stack_size(STACK_BYTES).spawn(
                move || {
                    process::use_precise_timers();
                    requests.iter().try_for_each(|request| report.send(request.execute()))
                },
            )?;
            Ok(sender)
        };
        let helpers = (0..spec.depth)
            .filter(|_| spec.depth > 1 || spec.is_watchful)
            .map(spawn)
            .collect::<io::Result<_>>()?;
        Ok(Threads {
            subjects: spec
                .files
                .iter()
                .map(|file| file.clone() as Arc<dyn Subject>)
                .chain(spec.tree.clone())
                .collect(),
            queued: Vec::with_capacity(spec.depth as usize),
            helpers,
            completed,
            buffers: Buffers::new(spec.depth, spec.block_bytes)?,
        })
    }
}

impl Backend for Threads {
    fn buffers(&mut self) -> &mut Buffers {
        &mut self.buffers
    }

    fn queue(&mut self, slot: u32, op: &Op) {
        let subject = self.subjects[op.file as usize].clone();
        self.queued.push(Request {
            slot,
            op: *op,
            subject,
            buffer: self.buffers.lend(slot, op.bytes),
        });
    }

    fn replace_file(&mut self, at: u32, file: Arc<File>) {
        self.subjects[at as usize] = file;
    }

    fn submit(&mut self) -> io::Result<()> {
        for request in self.queued.drain(..) {
            let sent = match self.helpers.get(request.slot as usize) {
                Some(helper) => helper.send(request).is_ok(),
                None => self.completed.0.send(request.execute()).is_ok(),
            };
            if !sent {
                return Err(io::Error::other("an I/O thread has ended"));
            }
        }
        Ok(())
    }

    fn reap(&mut self, wait: Wait, done: &mut Vec<Completion>) -> io::Result<()> {
        self.submit()?;
        let completed = &self.completed.1;
        let first = match wait {
            Wait::No => None,
            Wait::Until(until_ns) => completed.recv_timeout(time_until(until_ns)).ok(),
            Wait::Forever => completed.recv().ok(),
        };
        for completion in first.into_iter().chain(completed.try_iter()) {
            self.buffers.take_back(completion.slot);
            done.push(completion);
        }
        Ok(())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        drain(self);
    }
}
