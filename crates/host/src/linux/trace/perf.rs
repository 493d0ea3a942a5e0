//! Tracepoints as perf events, with one ring of records for each processor.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use super::points::{Layout, Point, Tracefs};

const IOC_ENABLE: u32 = 0x2400;
const IOC_SET_OUTPUT: u32 = 0x2405;
const IOC_SET_FILTER: u32 = 0x4000_2406 | (size_of::<usize>() as u32) << 16;
/// Where the kernel's and the reader's positions lie in a ring's first page.
const HEAD_AT: usize = 1024;
const TAIL_AT: usize = 1032;
/// In place of a point's number.
pub const FORKED: usize = usize::MAX;
pub const EXITED: usize = usize::MAX - 1;

/// `struct perf_event_attr`, as of Linux 4.1.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_watermark: u32,
    unused: [u32; 10],
    clock: i32,
    more: [u64; 2],
}

#[derive(Debug)]
pub struct Record {
    pub at_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub point: usize,
    /// The point's fields. For a fork, the parent.
    pub values: [u64; 6],
    pub text: Option<Box<str>>,
}

#[derive(Debug)]
struct Ring {
    start: *mut u8,
    page_bytes: usize,
    data_bytes: usize,
}

#[derive(Debug)]
pub struct Events {
    rings: Vec<Ring>,
    _descriptors: Vec<OwnedFd>,
    layouts: Vec<(usize, Layout)>,
    /// Records so new that an earlier one may still turn up in another ring.
    held: Vec<Record>,
    pub lost: u64,
}

fn control(event: &OwnedFd, request: u32, argument: usize) -> io::Result<()> {
    // SAFETY: these requests take a number, or a pointer to a string that outlives the call.
    match unsafe { libc::ioctl(event.as_raw_fd(), request as _, argument) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn open_one(id: u16, cpu: usize, follows_tasks: bool) -> io::Result<OwnedFd> {
    const TRACEPOINT: u32 = 2;
    const TID_TIME_AND_RAW: u64 = 1 << 1 | 1 << 2 | 1 << 10;
    const DISABLED_WATERMARK_AND_CLOCK: u64 = 1 | 1 << 14 | 1 << 25;
    const CLOSE_ON_EXEC: libc::c_ulong = 8;
    let attributes = Attributes {
        kind: TRACEPOINT,
        size: size_of::<Attributes>() as u32,
        config: id.into(),
        sample_period: 1,
        sample_type: TID_TIME_AND_RAW,
        flags: DISABLED_WATERMARK_AND_CLOCK | u64::from(follows_tasks) << 13,
        // The reader polls, so that the traced program never pays for waking it.
        wakeup_watermark: u32::MAX,
        clock: libc::CLOCK_MONOTONIC,
        ..Attributes::default()
    };
    // SAFETY: the attributes have the kernel's layout and the size that they state.
    match unsafe {
        libc::syscall(
            libc::SYS_perf_event_open,
            &raw const attributes,
            -1,
            cpu as libc::c_int,
            -1,
            CLOSE_ON_EXEC,
        )
    } {
        // SAFETY: the descriptor is new, and nothing else owns it.
        descriptor @ 0.. => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
        _ => Err(io::Error::last_os_error()),
    }
}

impl Events {
    /// With `follows_tasks`, also records forks and exits.
    pub fn open(points: &[Point], follows_tasks: bool) -> io::Result<Events> {
        let (tracefs, mut layouts) = (Tracefs::find()?, Vec::new());
        for (at, point) in points.iter().enumerate() {
            match tracefs.layout(point) {
                Ok(layout) => layouts.push((at, layout)),
                Err(error) if point.is_needed => return Err(error),
                Err(_) => {}
            }
        }
        crate::process::raise_open_file_limit();
        // SAFETY: the call takes no pointer.
        let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as usize;
        let (mut rings, mut descriptors) = (Vec::new(), Vec::<OwnedFd>::new());
        for cpu in 0..cpus {
            let first = descriptors.len();
            for (at, layout) in &layouts {
                let event =
                    match open_one(layout.id, cpu, follows_tasks && descriptors.len() == first) {
                        // That processor is offline.
                        Err(error) if error.raw_os_error() == Some(libc::ENODEV) => break,
                        other => other?,
                    };
                match descriptors.get(first) {
                    Some(owner) => control(&event, IOC_SET_OUTPUT, owner.as_raw_fd() as usize)?,
                    None => {
                        rings.push(Ring::map(&event, if cpus <= 8 { 16 << 20 } else { 2 << 20 })?)
                    }
                }
                if let Some(filter) = CString::new(points[*at].filter.as_str())
                    .ok()
                    .filter(|filter| !filter.is_empty())
                {
                    control(&event, IOC_SET_FILTER, filter.as_ptr() as usize)?;
                }
                descriptors.push(event);
            }
        }
        descriptors.iter().try_for_each(|event| control(event, IOC_ENABLE, 0))?;
        Ok(Events { rings, _descriptors: descriptors, layouts, held: Vec::new(), lost: 0 })
    }

    pub fn drain(&mut self) -> Vec<Record> {
        let (mut records, mut bytes) = (std::mem::take(&mut self.held), Vec::new());
        let settled_ns = crate::unix::clock_ns(libc::CLOCK_MONOTONIC)
            .unwrap_or(u64::MAX)
            .saturating_sub(100_000);
        self.rings.iter_mut().for_each(|ring| ring.copy_into(&mut bytes));
        let mut rest = &bytes[..];
        while let Some((record, after)) = number(rest, 6, 2)
            .filter(|size| *size >= 8)
            .and_then(|size| rest.split_at_checked(size as usize))
        {
            records.extend(self.decode(record));
            rest = after;
        }
        records.sort_by_key(|record| record.at_ns);
        self.held = records.split_off(records.partition_point(|record| record.at_ns < settled_ns));
        records
    }

    fn decode(&mut self, bytes: &[u8]) -> Option<Record> {
        const LOST: u64 = 2;
        const EXIT: u64 = 4;
        const FORK: u64 = 7;
        const SAMPLE: u64 = 9;
        let word = |at: usize| number(bytes, at, 4).map(|word| word as u32);
        let mut record = Record {
            at_ns: number(bytes, 16, 8)?,
            pid: word(8)?,
            tid: word(12)?,
            point: 0,
            values: [0; 6],
            text: None,
        };
        match number(bytes, 0, 4)? {
            SAMPLE => {}
            LOST => {
                self.lost += record.at_ns;
                return None;
            }
            kind @ (FORK | EXIT) => {
                return Some(Record {
                    at_ns: number(bytes, 24, 8)?,
                    tid: word(16)?,
                    point: if kind == FORK { FORKED } else { EXITED },
                    values: [record.tid.into(); 6],
                    ..record
                });
            }
            _ => return None,
        }
        let raw = bytes.get(28..)?;
        let (point, layout) =
            self.layouts.iter().find(|(_, layout)| number(raw, 0, 2) == Some(layout.id.into()))?;
        for (value, &(at, size, is_text)) in record.values.iter_mut().zip(&layout.fields) {
            *value = number(raw, at, size)?;
            if is_text {
                let text =
                    raw.get((*value & 0xffff) as usize..)?.split(|byte| *byte == 0).next()?;
                record.text = Some(String::from_utf8_lossy(text).into());
            }
        }
        Some(Record { point: *point, ..record })
    }
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    Some(match *bytes.get(at..at + size)? {
        [byte] => byte.into(),
        [a, b] => u16::from_ne_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]).into(),
        ref whole => u64::from_ne_bytes(whole.try_into().ok()?),
    })
}

impl Ring {
    fn map(event: &OwnedFd, data_bytes: usize) -> io::Result<Ring> {
        let page_bytes = rustix::param::page_size();
        // SAFETY: a new mapping at an address of the kernel's choice aliases nothing.
        let start = unsafe {
            mmap(
                std::ptr::null_mut(),
                page_bytes + data_bytes,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::SHARED,
                event,
                0,
            )
        }?;
        Ok(Ring { start: start.cast(), page_bytes, data_bytes })
    }

    fn copy_into(&mut self, bytes: &mut Vec<u8>) {
        // SAFETY: both are aligned words in the mapping's first page, which the kernel accesses atomically.
        let [head, tail] =
            [HEAD_AT, TAIL_AT].map(|at| unsafe { AtomicU64::from_ptr(self.start.add(at).cast()) });
        let (end, from) = (head.load(Acquire), tail.load(Acquire));
        let (at, len) = (
            from as usize % self.data_bytes,
            (end.wrapping_sub(from) as usize).min(self.data_bytes),
        );
        let first = len.min(self.data_bytes - at);
        for (at, len) in [(at, first), (0, len - first)] {
            // SAFETY: the range lies in the data pages, and the kernel leaves it alone until the tail moves.
            bytes.extend_from_slice(unsafe {
                std::slice::from_raw_parts(self.start.add(self.page_bytes + at), len)
            });
        }
        tail.store(end, Release);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `map`, and nothing points into it any more.
        let _ = unsafe { munmap(self.start.cast(), self.page_bytes + self.data_bytes) };
    }
}
