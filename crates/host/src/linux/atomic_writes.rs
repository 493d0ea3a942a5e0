//! Writes that are stored whole or not at all. Linux has them since 6.11.

use std::fs::File;
use std::io::{self, IoSlice};
use std::ops::RangeInclusive;
use std::path::Path;

use linux_raw_sys::general::STATX_WRITE_ATOMIC;
use rustix::fs::{AtFlags, Mode, OFlags, StatxFlags, statx};
use rustix::io::{Errno, ReadWriteFlags, pwritev2};

/// The flag that makes one write atomic, from `linux/fs.h`.
pub const RWF_ATOMIC: u32 = 0x40;

pub(super) fn write_at(file: &File, buffer: &[u8], offset_bytes: u64) -> io::Result<usize> {
    let flags = ReadWriteFlags::from_bits_retain(RWF_ATOMIC);
    Ok(pwritev2(file, &[IoSlice::new(buffer)], offset_bytes, flags)?)
}

/// The kernel gives the sizes only for files and devices, so a directory is asked through a file
/// that has no name.
pub(super) fn sizes_bytes(path: &Path) -> io::Result<Option<RangeInclusive<u64>>> {
    let flags = if path.is_dir() { OFlags::TMPFILE | OFlags::RDWR } else { OFlags::PATH };
    let mask = StatxFlags::from_bits_retain(STATX_WRITE_ATOMIC);
    let status = rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::empty())
        .and_then(|file| statx(file, "", AtFlags::EMPTY_PATH, mask));
    match status {
        Ok(status) => {
            let max_bytes = u64::from(status.stx_atomic_write_unit_max);
            Ok((max_bytes > 0).then(|| status.stx_atomic_write_unit_min.into()..=max_bytes))
        }
        // Every kernel and file system that has atomic writes has these two calls as well.
        Err(Errno::OPNOTSUPP | Errno::NOSYS) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
