//! I/O on files and block devices.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use iogauge_core::Refusal;
use iogauge_core::workload::FlushKind;
use linux_raw_sys::general::O_DSYNC;
use linux_raw_sys::ioctl::BLKDISCARD;
use rustix::fs::{
    Access as AccessMode, Advice, AtFlags, CWD, FallocateFlags, Mode, OFlags, accessat, fadvise,
    fallocate, syncfs,
};
use rustix::io::Errno;
use rustix::ioctl::{Opcode, Setter, ioctl};

use super::block_devices::major_minor;
use super::system::{System, read_trimmed};
use super::{atomic_writes, extents};
use crate::platform::{Access, FileFingerprint, FileIdentity, FileIo, FileMetadata, Permission};
use crate::unix::metadata::identity_from_metadata;

impl FileIo for System {
    /// The kernel holds the lock of the file or device for the whole of a discard or a hole punch.
    const TRIMS_ONE_AT_A_TIME: bool = true;

    fn flush_call_name(kind: FlushKind) -> &'static str {
        match kind {
            FlushKind::Fdatasync => "fdatasync",
            FlushKind::Fsync => "fsync",
        }
    }

    fn open_file(path: &Path, access: Access) -> io::Result<File> {
        let flags = open_flags(access);
        let mode = Mode::RUSR | Mode::WUSR;
        // Reads should not cause writes of access times, but only a file's owner may turn them off.
        let descriptor = match rustix::fs::open(path, flags | OFlags::NOATIME, mode) {
            Err(Errno::PERM) => rustix::fs::open(path, flags, mode)?,
            result => result?,
        };
        Ok(descriptor.into())
    }

    fn check_access(path: &Path, permission: Permission) -> Result<(), Refusal> {
        let mode = match permission {
            Permission::Read => AccessMode::READ_OK,
            Permission::ReadWrite => AccessMode::READ_OK | AccessMode::WRITE_OK,
        };
        let action = format!("{} {}", permission.verb(), path.display());
        let is_read_only = match accessat(CWD, path, mode, AtFlags::EACCESS) {
            // The permissions of a device node do not show that the device itself is read-only.
            Ok(()) => permission == Permission::ReadWrite && is_read_only_device(path),
            Err(Errno::ROFS) => true,
            Err(error) => {
                return Err(Refusal::new(
                    format!("no permission to {action}: {error}"),
                    "run as a user who has that permission, or name a directory of your own on \
                     the same storage",
                ));
            }
        };
        if is_read_only {
            return Err(Refusal::new(
                format!("cannot {action}: it is read-only"),
                "name a writable target, or run only reads on an existing file or device",
            ));
        }
        Ok(())
    }

    #[inline]
    fn read_at(file: &File, buffer: &mut [u8], offset_bytes: u64) -> io::Result<usize> {
        Ok(rustix::io::pread(file, buffer, offset_bytes)?)
    }

    #[inline]
    fn write_at(file: &File, buffer: &[u8], offset_bytes: u64) -> io::Result<usize> {
        Ok(rustix::io::pwrite(file, buffer, offset_bytes)?)
    }

    fn write_atomically_at(file: &File, buffer: &[u8], offset_bytes: u64) -> io::Result<usize> {
        atomic_writes::write_at(file, buffer, offset_bytes)
    }

    fn atomic_write_sizes_bytes(path: &Path) -> io::Result<Option<RangeInclusive<u64>>> {
        atomic_writes::sizes_bytes(path)
    }

    #[inline]
    fn flush(file: &File, kind: FlushKind) -> io::Result<()> {
        match kind {
            FlushKind::Fdatasync => file.sync_data(),
            FlushKind::Fsync => file.sync_all(),
        }
    }

    fn flush_file_system(directory: &Path) -> io::Result<()> {
        Ok(syncfs(File::open(directory)?)?)
    }

    /// Discards the range of a device, or punches a hole in a file.
    fn trim(file: &File, offset_bytes: u64, length_bytes: u64) -> io::Result<()> {
        if file.metadata()?.file_type().is_block_device() {
            type Discard = Setter<{ BLKDISCARD as Opcode }, [u64; 2]>;
            // SAFETY: this request reads two 64-bit numbers: the offset and the length.
            unsafe { ioctl(file, Discard::new([offset_bytes, length_bytes])) }?;
        } else {
            let punch_hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            fallocate(file, punch_hole, offset_bytes, length_bytes)?;
        }
        Ok(())
    }

    fn allocate(file: &File, length_bytes: u64) -> io::Result<()> {
        match fallocate(file, FallocateFlags::empty(), 0, length_bytes) {
            Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => file.set_len(length_bytes),
            result => Ok(result?),
        }
    }

    fn unwritten_bytes(file: &File, offset_bytes: u64, length_bytes: u64) -> Option<u64> {
        let range = offset_bytes..offset_bytes.checked_add(length_bytes)?;
        Some(length_bytes.saturating_sub(extents::written_bytes(file, range)?))
    }

    fn drop_cached_pages(file: &File) {
        let _ = fadvise(file, 0, None, Advice::DontNeed);
    }

    fn fingerprint(file: &File) -> io::Result<FileFingerprint> {
        let metadata = file.metadata()?;
        let text = match identity_from_metadata(&metadata) {
            FileIdentity::Device(number) => device_fingerprint(number),
            // The volume's number is left out, because it can change with every mount.
            FileIdentity::Inode { .. } => {
                format!("{} {:?}", metadata.ino(), metadata.created().ok())
            }
        };
        Ok(FileFingerprint(text))
    }
}

fn open_flags(access: Access) -> OFlags {
    let mut flags = OFlags::CLOEXEC | OFlags::NOFOLLOW;
    flags |= if access.write { OFlags::RDWR } else { OFlags::RDONLY };
    flags.set(OFlags::DIRECT, access.direct);
    flags.set(OFlags::CREATE | OFlags::EXCL, access.create);
    if access.write_through {
        flags |= match access.flush_kind {
            // rustix gives `OFlags::DSYNC` the value of `O_SYNC`, which flushes more.
            FlushKind::Fdatasync => OFlags::from_bits_retain(O_DSYNC),
            FlushKind::Fsync => OFlags::SYNC,
        };
    }
    flags
}

fn read_device_attribute(device_number: u64, file: &str) -> Option<String> {
    read_trimmed(format!("/sys/dev/block/{}/{file}", major_minor(device_number)))
}

fn is_read_only_device(path: &Path) -> bool {
    let Ok(FileIdentity::Device(number)) = System::identity_at(path) else { return false };
    read_device_attribute(number, "ro").as_deref() == Some("1")
}

fn device_fingerprint(device_number: u64) -> String {
    const IDENTIFYING_ATTRIBUTES: [&str; 9] = [
        "size",
        "start",
        "serial",
        "wwid",
        "device/wwid",
        "device/serial",
        "../device/wwid",
        "dm/uuid",
        "loop/backing_file",
    ];
    let mut parts = Vec::new();
    for attribute in IDENTIFYING_ATTRIBUTES {
        if let Some(value) = read_device_attribute(device_number, attribute) {
            parts.push(format!("{attribute} {value}"));
        }
    }
    parts.push(major_minor(device_number));
    parts.join(", ")
}
