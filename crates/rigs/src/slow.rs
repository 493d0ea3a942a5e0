//! A slow, read-only disk with a cache of a known size, as a file served over FUSE.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use fuser::{
    BackgroundSession, FileAttr, FileHandle, FileType, Filesystem, Generation, INodeNo, LockOwner,
    OpenFlags, ReplyAttr, ReplyData, ReplyEntry, Request,
};

const MISS: Duration = Duration::from_millis(2);
const VALID: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct SlowDisk {
    pub path: String,
    _session: BackgroundSession,
    _dir: tempfile::TempDir,
}

impl SlowDisk {
    pub fn new(size_bytes: u64, cache_bytes: u64) -> Result<SlowDisk> {
        let dir = tempfile::Builder::new().prefix("iogauge-rig-").tempdir()?;
        let server = Server {
            size_bytes,
            cache_pages: cache_bytes as usize / 4096,
            cache: Mutex::default(),
        };
        let session = fuser::spawn_mount(server, dir.path(), &fuser::Config::default())?;
        Ok(SlowDisk {
            path: format!("{}/disk", dir.path().display()),
            _session: session,
            _dir: dir,
        })
    }
}

struct Server {
    size_bytes: u64,
    cache_pages: usize,
    /// Every use of a page in order, and how many of them each page has there.
    cache: Mutex<(VecDeque<u64>, HashMap<u64, u32>)>,
}

impl Server {
    fn attributes(&self, ino: INodeNo) -> FileAttr {
        let kind = if ino == INodeNo::ROOT { FileType::Directory } else { FileType::RegularFile };
        let (size, time) = (self.size_bytes, UNIX_EPOCH);
        FileAttr {
            ino,
            size,
            blocks: size / 512,
            atime: time,
            mtime: time,
            ctime: time,
            crtime: time,
            kind,
            perm: 0o555,
            nlink: 1,
            uid: 0,
            gid: 0,
            rdev: 0,
            flags: 0,
            blksize: 4096,
        }
    }

    /// Returns whether the page was held.
    fn touch(&self, page: u64) -> bool {
        let (uses, counts) = &mut *self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        uses.push_back(page);
        let was_held = *counts.entry(page).and_modify(|count| *count += 1).or_insert(1) > 1;
        while counts.len() > self.cache_pages
            && let Some(oldest) = uses.pop_front()
        {
            if *counts.entry(oldest).and_modify(|count| *count -= 1).or_default() == 0 {
                counts.remove(&oldest);
            }
        }
        was_held
    }
}

impl Filesystem for Server {
    fn lookup(&self, _: &Request, _: INodeNo, _: &OsStr, reply: ReplyEntry) {
        reply.entry(&VALID, &self.attributes(INodeNo(2)), Generation(0));
    }

    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&VALID, &self.attributes(ino));
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let pages = offset / 4096..(offset + u64::from(size)).div_ceil(4096);
        if pages.filter(|page| !self.touch(*page)).count() > 0 {
            std::thread::sleep(MISS + Duration::from_nanos(4 * u64::from(size)));
        }
        reply.data(&vec![1; size as usize]);
    }
}
