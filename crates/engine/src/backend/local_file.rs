//! An open file or device of this machine, which the system's backends work on.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use iogauge_core::workload::OpKind;
use iogauge_host::prelude::*;
use iogauge_host::{Access, FileFingerprint};

use super::blocking::BlockingTarget;
use crate::op::Op;

#[derive(Debug)]
pub struct LocalFile {
    pub(super) handle: File,
    /// How the file was opened.
    pub(super) access: Access,
    /// This is set if the file can be opened again.
    pub(super) origin: Option<FileOrigin>,
}

/// Where a file was opened, and how to recognise it there.
#[derive(Debug, Clone)]
pub(super) struct FileOrigin {
    pub path: PathBuf,
    pub fingerprint: FileFingerprint,
}

impl LocalFile {
    pub fn new(handle: File, access: Access) -> Self {
        LocalFile { handle, access, origin: None }
    }

    /// A file that can be opened again at `path`, provided that the system can identify it.
    pub fn reopenable(handle: File, access: Access, path: PathBuf) -> Self {
        let fingerprint = System::fingerprint(&handle).ok();
        let origin = fingerprint.map(|fingerprint| FileOrigin { path, fingerprint });
        LocalFile { handle, access, origin }
    }

    pub fn drop_cached_pages(&self) {
        System::drop_cached_pages(&self.handle);
    }

    /// Opens the same file again. Returns `None` if that is not possible at the moment.
    pub(super) fn open_again(&self) -> Option<LocalFile> {
        let handle = self.origin.as_ref()?.open(self.access).ok()?;
        Some(LocalFile { handle, access: self.access, origin: self.origin.clone() })
    }
}

impl FileOrigin {
    /// After a failover, the path can lead to another disk. That disk must not be written, so the
    /// file then counts as not found.
    fn open(&self, access: Access) -> io::Result<File> {
        let handle = System::open_file(&self.path, access)?;
        if System::fingerprint(&handle)? == self.fingerprint {
            Ok(handle)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }
}

impl BlockingTarget for LocalFile {
    fn execute(&self, op: &Op, buffer: &mut [u8]) -> io::Result<usize> {
        match op.kind {
            OpKind::Read => System::read_at(&self.handle, buffer, op.offset),
            OpKind::Write if op.is_atomic => {
                System::write_atomically_at(&self.handle, buffer, op.offset)
            }
            OpKind::Write => System::write_at(&self.handle, buffer, op.offset),
            OpKind::Flush => {
                System::flush(&self.handle, self.access.flush_kind)?;
                Ok(0)
            }
            OpKind::Trim => {
                System::trim(&self.handle, op.offset, op.bytes.into())?;
                Ok(op.bytes as usize)
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    fn reopen(&self) -> Option<Arc<dyn BlockingTarget>> {
        Some(Arc::new(self.open_again()?))
    }

    /// Truncates through a second handle. A file with no `origin` cannot be opened again, so it is
    /// left as it is.
    fn truncate(&self) -> io::Result<()> {
        match &self.origin {
            Some(origin) => origin.open(self.access)?.set_len(0),
            None => Ok(()),
        }
    }
}
