//! The contract for opening, reading, writing and identifying files and devices.

use std::fmt;
use std::fs::{File, Metadata};
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use iogauge_core::Refusal;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::workload::{FlushKind, IoPriority, Stream};

/// How a file is opened. The default is read-only, through the page cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Access {
    pub write: bool,
    /// Bypass the page cache.
    pub direct: bool,
    /// Make every write durable before it completes.
    pub write_through: bool,
    /// What a flush or a write-through makes durable, where the system has more than one kind.
    pub flush_kind: FlushKind,
    /// Create the file, and fail if the name is taken.
    pub create: bool,
    /// Several threads will use the file at once, and only through `read_at` and `write_at`.
    pub used_by_several_threads: bool,
    /// The priority of the file's I/O, where the system sets it for files and not for threads.
    pub priority: Option<IoPriority>,
}

/// What a user must be allowed to do with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Read,
    ReadWrite,
}

impl Permission {
    /// The words between "cannot" and a path in a message.
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Permission::Read => "read",
            Permission::ReadWrite => "write to",
        }
    }
}

/// Which device or file a path leads to. All links and other names for it have the same identity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileIdentity {
    /// A disk or partition, by the system's number for it.
    Device(u64),
    Inode {
        volume: u64,
        /// ReFS needs all 128 bits.
        inode: u128,
    },
}

/// What stays the same about a file or device when it is mounted or attached again.
///
/// A saved sweep depends on this text to resume, so its form must not change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileFingerprint(pub(crate) String);

impl fmt::Display for FileFingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// I/O on files and devices.
pub trait FileIo {
    /// Whether the system runs only one trim at a time on each file or device.
    const TRIMS_ONE_AT_A_TIME: bool;

    /// Whether a write-through passes the drive's cache too, so that it survives a power cut.
    const IS_WRITE_THROUGH_DURABLE: bool = true;

    /// The name of the system call that [`FileIo::flush`] makes.
    fn flush_call_name(kind: FlushKind) -> &'static str;

    /// Opens a file or device. Never truncates it, and fails if the last part of `path` is a link.
    fn open_file(path: &Path, access: Access) -> io::Result<File>;

    /// Refuses a path on which this user lacks the permission.
    fn check_access(path: &Path, permission: Permission) -> Result<(), Refusal>;

    /// Makes one read call, and returns the number of bytes read, which may be fewer than asked.
    fn read_at(file: &File, buffer: &mut [u8], offset_bytes: u64) -> io::Result<usize>;

    /// Makes one write call, and returns the number of bytes written, which may be fewer than
    /// asked.
    fn write_at(file: &File, buffer: &[u8], offset_bytes: u64) -> io::Result<usize>;

    /// Like [`FileIo::write_at`], but the data is stored whole or not at all, even in a power cut.
    fn write_atomically_at(_file: &File, _buffer: &[u8], _offset_bytes: u64) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The sizes that an atomic write can have on a file or device, or on a new file in a
    /// directory. `None` if it can have none. This leaves nothing behind.
    fn atomic_write_sizes_bytes(_path: &Path) -> io::Result<Option<RangeInclusive<u64>>> {
        Ok(None)
    }

    /// Makes the file's completed writes durable, including those in the drive's cache.
    fn flush(file: &File, kind: FlushKind) -> io::Result<()>;

    /// Makes the names in a directory durable: those that were created, renamed or removed.
    fn sync_directory(directory: &Path) -> io::Result<()> {
        match Self::flush(&File::open(directory)?, FlushKind::Fsync) {
            // Some network file systems have no such call, because their server does the work.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported
                ) =>
            {
                Ok(())
            }
            result => result,
        }
    }

    /// Sentences for a result, about where this system does not do what the stream asks for.
    fn io_notes(_target: &Target, _stream: &Stream) -> Vec<String> {
        Vec::new()
    }

    /// Makes all files below `directory` durable. It may flush their whole file system to do so.
    fn flush_file_system(directory: &Path) -> io::Result<()>;

    /// Tells the storage that the data in a range is no longer needed. The file keeps its length.
    fn trim(file: &File, offset_bytes: u64, length_bytes: u64) -> io::Result<()>;

    /// Extends the file to this length, and reserves the space where the file system can.
    fn allocate(file: &File, length_bytes: u64) -> io::Result<()>;

    /// How much of a range is holes, or space that was reserved and never written. Reads of such
    /// space do not reach the disk. `None` if the system cannot tell.
    fn unwritten_bytes(file: &File, offset_bytes: u64, length_bytes: u64) -> Option<u64>;

    /// Drops the file's clean pages from the page cache, as far as the system allows.
    fn drop_cached_pages(file: &File);

    /// Describes an open file or device, so that it can be recognised when it is opened again.
    fn fingerprint(file: &File) -> io::Result<FileFingerprint>;
}

/// The identity and ownership of files, and the space for new ones.
pub trait FileMetadata {
    /// The identity of an open file or device.
    fn identity_of(file: &File) -> io::Result<FileIdentity>;

    /// The identity of what `path` leads to, after following links.
    fn identity_at(path: &Path) -> io::Result<FileIdentity>;

    /// Whether this user owns the directory entry, and no other name leads to a file's data.
    fn is_private(metadata: &Metadata) -> bool;

    /// Like [`FileMetadata::is_private`], for a file system that stores this user's files under
    /// another user, as NFS does for root. `own_entry` describes something that this user made there.
    fn is_private_like(metadata: &Metadata, _own_entry: &Metadata) -> bool {
        Self::is_private(metadata)
    }

    /// Creates a directory that only this user can enter.
    fn create_private_dir(path: &Path) -> io::Result<()>;

    /// Creates the file `draft`, which will later be renamed over `original`. If `original`
    /// exists, the same people can read the draft, and no others.
    fn create_replacement(draft: &Path, original: &Path) -> io::Result<File>;

    /// The space that an ordinary user can still take in the file system that holds `path`.
    /// A thin pool below the file system may have less.
    fn file_system_free_bytes(path: &Path) -> io::Result<u64>;

    /// How many more files fit in the file system that holds `path`. `None` if it has no limit.
    fn free_inodes(path: &Path) -> Option<u64>;
}
