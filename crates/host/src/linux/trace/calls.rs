//! From system calls to operations on files.
//!
//! A call shows a descriptor, which `/proc` may no longer know. So the file system's own events
//! within the call tell the inode; for AIO and io_uring they tell the offset too.

use std::collections::{HashMap, HashSet};

use iogauge_core::observe::{Io, Names};
use iogauge_core::workload::OpKind::{self, Flush, Read, Write};

use super::files::{DEVICE, Handle, family};
use super::perf::{EXITED, FORKED, Record};
use super::points::Point;

/// In the order of `points`.
const ENTER: usize = 0;
const LEAVE: usize = 1;
const NAMED: usize = 2;
const SUBMITTED: usize = 3;
const COMPLETED: usize = 4;
const FILE_TAKEN: usize = 5;
const DIRECT: usize = 6;
const CACHED_READ: usize = 7;
const REQUEST: usize = 10;
const MOST_KEPT: usize = 1 << 18;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Call {
    /// With whether it has an offset.
    Io(OpKind, bool),
    Open,
    Close,
    Seek,
    Copy,
    Exec,
    Aio,
}

const CALLS: &[(libc::c_long, Call)] = &[
    (libc::SYS_read, Call::Io(Read, false)),
    (libc::SYS_readv, Call::Io(Read, false)),
    (libc::SYS_pread64, Call::Io(Read, true)),
    (libc::SYS_preadv, Call::Io(Read, true)),
    (libc::SYS_preadv2, Call::Io(Read, true)),
    (libc::SYS_write, Call::Io(Write, false)),
    (libc::SYS_writev, Call::Io(Write, false)),
    (libc::SYS_pwrite64, Call::Io(Write, true)),
    (libc::SYS_pwritev, Call::Io(Write, true)),
    (libc::SYS_pwritev2, Call::Io(Write, true)),
    (libc::SYS_fsync, Call::Io(Flush, false)),
    (libc::SYS_fdatasync, Call::Io(Flush, false)),
    (libc::SYS_openat, Call::Open),
    (libc::SYS_close, Call::Close),
    (libc::SYS_lseek, Call::Seek),
    (libc::SYS_dup, Call::Copy),
    (libc::SYS_dup3, Call::Copy),
    (libc::SYS_execve, Call::Exec),
    (libc::SYS_io_submit, Call::Aio),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_dup2, Call::Copy),
];

/// `can_spare_self` is whether this thread's number is the one that the kernel's filters see.
pub fn points(can_spare_self: bool) -> Vec<Point> {
    let calls =
        Vec::from_iter(CALLS.iter().map(|(number, _)| format!("id == {number}"))).join(" || ");
    let filter = if can_spare_self {
        format!("({calls}) && common_pid != {}", rustix::thread::gettid().as_raw_nonzero())
    } else {
        calls
    };
    let point = |name, fields| Point { name, fields, filter: String::new(), is_needed: false };
    vec![
        Point {
            filter: filter.clone(),
            is_needed: true,
            ..point("raw_syscalls/sys_enter", &["id", "args+0", "args+2", "args+3"])
        },
        Point { filter, is_needed: true, ..point("raw_syscalls/sys_exit", &["id", "ret"]) },
        point("syscalls/sys_enter_openat", &["__filename_val"]),
        point("io_uring/io_uring_submit_req|io_uring/io_uring_submit_sqe", &["req", "opcode"]),
        point("io_uring/io_uring_complete", &["req", "res"]),
        point("io_uring/io_uring_file_get", &["req", "fd"]),
        point("iomap/iomap_dio_rw_begin", &["ino", "pos", "count", "ki_flags"]),
        point("filemap/mm_filemap_get_pages", &["i_ino", "index"]),
        point("ext4/ext4_da_write_begin", &["ino", "pos"]),
        point("xfs/xfs_file_buffered_write", &["ino", "offset"]),
        point("block/block_bio_queue", &["dev", "sector", "nr_sector", "rwbs"]),
    ]
}

/// What a file system or the block layer said of an operation.
#[derive(Debug, Clone, Copy)]
struct Sign {
    space: u64,
    offset: u64,
    is_direct: bool,
}

#[derive(Debug)]
struct Open {
    call: Call,
    start_ns: u64,
    /// The descriptor, the flags of an open, and the offset.
    arguments: [u64; 3],
    sign: Option<Sign>,
}

#[derive(Debug, Default)]
struct Thread {
    open: Option<Open>,
    /// The io_uring request that it submitted last.
    request: Option<u64>,
    path: Option<Box<str>>,
}

#[derive(Debug)]
pub struct Calls {
    members: HashSet<u32>,
    /// The process that only starts the others.
    starter: Option<u32>,
    threads: HashMap<u32, Thread>,
    handles: HashMap<(u32, u64), Handle>,
    /// io_uring's requests, each with its process.
    requests: HashMap<u64, (u32, Open)>,
    /// Whether a process has this space open, once that has been looked up.
    searched: HashMap<(u32, u64), Option<u64>>,
    names: Names,
    own_tid: u32,
    has_aio: bool,
}

impl Calls {
    pub fn new(root: u32, spares_root: bool) -> Calls {
        Calls {
            members: if spares_root { HashSet::new() } else { family(root) },
            starter: spares_root.then_some(root),
            threads: HashMap::new(),
            handles: HashMap::new(),
            requests: HashMap::new(),
            searched: HashMap::new(),
            names: Names::default(),
            own_tid: rustix::thread::gettid().as_raw_nonzero().get() as u32,
            has_aio: false,
        }
    }

    pub fn is_over(&self) -> bool {
        self.members.is_empty() && self.starter.is_none()
    }

    pub fn finish(self) -> (Names, Vec<String>) {
        let mut notes = vec!["Not seen: memory-mapped I/O, sendfile, splice and copy_file_range, 32-bit programs, and what the kernel writes back by itself. `capture --device` sees all that reaches the disk.".to_owned()];
        notes.extend(self.has_aio.then(|| "AIO is seen only when it is direct, on ext4, XFS or a raw device, and without its latency.".to_owned()));
        (self.names, notes)
    }

    pub fn take(&mut self, record: Record, take: &mut dyn FnMut(Io)) {
        let (Record { pid, tid, at_ns, values, .. }, parent) = (&record, record.values[0] as u32);
        match record.point {
            FORKED
                if pid == tid
                    && (self.members.contains(&parent) || self.starter == Some(parent)) =>
            {
                self.members.insert(*pid);
            }
            // A request can complete on any process's time.
            COMPLETED => self
                .requests
                .remove(&values[0])
                .and_then(|(pid, open)| self.io(pid, &open, values[1] as i32 as i64, *at_ns))
                .into_iter()
                .for_each(take),
            _ if !self.members.contains(pid) || *tid == self.own_tid => {}
            FORKED => {}
            EXITED => {
                self.threads.remove(tid);
                if pid == tid {
                    self.members.remove(pid);
                    self.handles.retain(|key, _| key.0 != *pid);
                }
            }
            ENTER => {
                let call = CALLS.iter().find(|own| own.0 as u64 == values[0]).map(|own| own.1);
                let thread = self.threads.entry(*tid).or_default();
                (thread.open, thread.request) = (
                    call.map(|call| Open {
                        call,
                        start_ns: *at_ns,
                        arguments: [values[1] & 0xffff_ffff, values[2], values[3]],
                        sign: None,
                    }),
                    None,
                );
            }
            NAMED => self.threads.entry(*tid).or_default().path.clone_from(&record.text),
            LEAVE => self.leave(*pid, *tid, values[1] as i64, *at_ns).into_iter().for_each(take),
            SUBMITTED => self.submitted(&record),
            FILE_TAKEN => self
                .requests
                .get_mut(&values[0])
                .into_iter()
                .for_each(|(_, open)| open.arguments[0] = values[1]),
            _ => self.sign(&record).into_iter().for_each(take),
        }
    }

    fn submitted(&mut self, record: &Record) {
        let kind = match record.values[1] {
            1 | 4 | 22 => Some(Read),
            2 | 5 | 23 => Some(Write),
            3 => Some(Flush),
            _ => None,
        };
        self.threads.entry(record.tid).or_default().request = kind.map(|_| record.values[0]);
        if self.requests.len() >= MOST_KEPT {
            self.requests.clear();
        }
        let open = |kind| Open {
            call: Call::Io(kind, true),
            start_ns: record.at_ns,
            arguments: [u64::MAX; 3],
            sign: None,
        };
        self.requests.extend(kind.map(|kind| (record.values[0], (record.pid, open(kind)))));
    }

    /// Finds a space among a process's open files, and so its name. For `DEVICE`, any block device.
    fn search(&mut self, pid: u32, space: u64) -> Option<u64> {
        if self.searched.len() >= MOST_KEPT {
            self.searched.clear();
        }
        *self.searched.entry((pid, space)).or_insert_with(|| {
            let handle = Handle::all_of(pid).find(|own| {
                own.space == Some(space) || (space == DEVICE && own.space >= Some(DEVICE))
            })?;
            self.names.add(handle.space?, handle.name.as_deref()?);
            handle.space
        })
    }

    /// Returns an operation only for AIO, where the sign is all there is.
    fn sign(&mut self, record: &Record) -> Option<Io> {
        const WRITES: u64 = 1 << 18;
        let [first, second, third, fourth, ..] = record.values;
        let (sign, io) = match record.point {
            DIRECT => (
                Sign { space: first, offset: second, is_direct: true },
                Some(Io::new(
                    if fourth & WRITES != 0 { Write } else { Read },
                    Some(record.at_ns),
                    Some(second),
                    third,
                )),
            ),
            REQUEST => {
                let sign = Sign {
                    space: self.search(record.pid, DEVICE)?,
                    offset: second.saturating_mul(512),
                    is_direct: true,
                };
                (
                    sign,
                    Io::of_request(&fourth.to_ne_bytes(), record.at_ns, sign.offset, third * 512).0,
                )
            }
            point => (
                Sign {
                    space: first,
                    offset: if point == CACHED_READ {
                        second << rustix::param::page_size().ilog2()
                    } else {
                        second
                    },
                    is_direct: false,
                },
                None,
            ),
        };
        let thread = self.threads.get_mut(&record.tid)?;
        let open = thread
            .open
            .as_mut()
            .or_else(|| Some(&mut self.requests.get_mut(&thread.request?)?.1))?;
        // A file's direct I/O shows again as requests to its disk.
        let is_echo =
            record.point == REQUEST && open.sign.is_some_and(|earlier| earlier.space < DEVICE);
        open.sign.get_or_insert(sign);
        let io = io.filter(|_| open.call == Call::Aio && !is_echo)?;
        self.has_aio = true;
        self.search(record.pid, sign.space);
        Some(Io { space: sign.space, ..io })
    }

    fn leave(&mut self, pid: u32, tid: u32, result: i64, at_ns: u64) -> Option<Io> {
        let thread = self.threads.get_mut(&tid)?;
        let (open, name) = (thread.open.take()?, thread.path.take());
        let (own, new) = ((pid, open.arguments[0]), (pid, u64::try_from(result).ok()?));
        if self.handles.len() >= MOST_KEPT {
            self.handles.clear();
        }
        match open.call {
            Call::Io(..) => return self.io(pid, &open, result, at_ns),
            Call::Open => drop(
                self.handles
                    .insert(new, Handle { name, flags: open.arguments[1], ..Handle::default() }),
            ),
            Call::Close => drop(self.handles.remove(&own)),
            Call::Seek => self.handles.get_mut(&own)?.position = new.1,
            Call::Copy => {
                self.handles.remove(&new);
                self.handles.extend(self.handles.get(&own).cloned().map(|copy| (new, copy)));
            }
            Call::Exec => self
                .handles
                .retain(|key, handle| key.0 != pid || (key.1 <= 2 && !handle.is_checked)),
            Call::Aio => {}
        }
        None
    }

    fn io(&mut self, pid: u32, open: &Open, result: i64, at_ns: u64) -> Option<Io> {
        let (Call::Io(kind, is_placed), Ok(bytes)) = (open.call, u64::try_from(result)) else {
            return None;
        };
        let [descriptor, _, offset] = open.arguments;
        // An io_uring request on a registered file shows no descriptor.
        let mut unknown = Handle { is_checked: true, ..Handle::default() };
        let is_unknown = descriptor == u64::MAX;
        if let Some(sign) = open.sign.filter(|_| is_unknown) {
            self.search(pid, sign.space);
        }
        let handle = if is_unknown {
            &mut unknown
        } else {
            self.handles.entry((pid, descriptor)).or_default()
        };
        if !std::mem::replace(&mut handle.is_checked, true)
            && let Some(found) = Handle::look_up(pid, descriptor)
        {
            // The number may since have gone to another file.
            let is_same = open
                .sign
                .is_none_or(|sign| found.space == Some(sign.space) || found.space >= Some(DEVICE));
            let was_opened = handle.name.is_some() || handle.flags != 0;
            *handle = if is_same {
                Handle {
                    position: if was_opened { handle.position } else { found.position },
                    ..found
                }
            } else {
                handle.clone()
            };
        }
        let must_be_file = kind == Flush || (is_placed && offset != u64::MAX) || is_unknown;
        handle.space = handle.space.or(open.sign.map(|sign| sign.space));
        let space = handle.space.or(must_be_file.then_some(u64::MAX))?;
        handle
            .name
            .take()
            .filter(|_| handle.space.is_some())
            .into_iter()
            .for_each(|name| self.names.add(space, &name));
        let offset = match (is_placed, offset) {
            (true, u64::MAX) => open.sign.map(|sign| sign.offset),
            (true, offset) => Some(offset),
            (false, _) => {
                handle.position = handle.position.saturating_add(bytes);
                Some(handle.position - bytes)
            }
        };
        let is_direct = handle.flags & libc::O_DIRECT as u64 != 0
            || open.sign.is_some_and(|sign| sign.is_direct && (is_unknown || space < DEVICE));
        let (latency_ns, durable) =
            (Some(at_ns.saturating_sub(open.start_ns)), handle.flags & libc::O_DSYNC as u64 != 0);
        Some(Io {
            space,
            latency_ns,
            buffered: !is_direct,
            durable,
            ..Io::new(kind, Some(open.start_ns), offset, bytes)
        })
    }
}
