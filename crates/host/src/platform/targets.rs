//! The contract for describing a target, and for finding out whether it is safe to write to it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use iogauge_core::Refusal;
use iogauge_core::bucket_access::is_bucket_url;
use iogauge_core::schema::v1::environment::{Device, DeviceState, Target};

use super::files::FileIdentity;

/// A path that exists, and what is known about the storage behind it.
#[derive(Debug, Clone)]
pub struct InspectedTarget {
    /// The path with all links resolved.
    pub path: PathBuf,
    pub identity: FileIdentity,
    pub description: Target,
    /// What had to be assumed because the system did not answer, as sentences for the result.
    pub notes: Vec<String>,
}

/// Describes the storage behind a path.
pub trait TargetInspection {
    /// Describes the directory, file or device that the user named. Creates nothing.
    fn inspect(&self, named_path: &Path) -> Result<InspectedTarget, Refusal>;

    /// The space that new files in a directory can take, in its file system and in any thin pool
    /// below that. This is called while a test runs, so it must send no command to a disk.
    fn free_bytes(&self, directory: &Path) -> io::Result<u64>;

    /// The present state of an array or a multipath disk. It must send no command to a disk.
    fn device_state(&self, _device: &Device) -> Option<DeviceState> {
        None
    }

    /// The name of the controller, if the disk is an NVMe drive in this machine. It must send no
    /// command to the drive.
    fn nvme_controller(&self, _disk: &Device) -> Option<String> {
        None
    }

    /// Asks the drive for a log page. This can take long.
    fn nvme_log_page(&self, _controller: &str, _page: LogPage) -> Option<Vec<u8>> {
        None
    }

    /// What a user without privileges can read of the drive's temperature. This can take long.
    fn temperature_sensor(&self, _controller: &str) -> Option<TemperatureSensor> {
        None
    }
}

/// One of the pages in which an NVMe drive reports on itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LogPage {
    pub id: u8,
    pub bytes: u32,
    pub namespace_id: u32,
    /// Whether the drive announces changes to this page with asynchronous events.
    pub has_events: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TemperatureSensor {
    pub celsius: f64,
    pub warning_celsius: Option<f64>,
    pub has_alarm: bool,
}

/// The refusal for a target that the system cannot find or examine.
pub(crate) fn unreachable_target(named_path: &Path, error: &io::Error) -> Refusal {
    if is_bucket_url(named_path) {
        return Refusal::new(
            "this needs a directory, file or device, and an s3:// target is a bucket",
            "on a bucket, use `quick`, `watch` without --passive, or `run`, `sweep` and `capacity` \
             with a `tree`; `run --verify` checks the objects before it removes them",
        );
    }
    let path = named_path.display();
    match error.kind() {
        io::ErrorKind::NotFound => Refusal::new(
            format!("the target `{path}` does not exist"),
            "name an existing directory, file or device; iogauge never creates a target",
        ),
        io::ErrorKind::PermissionDenied => Refusal::new(
            format!("no permission to reach `{path}`"),
            "run as a user who has that permission, or name another target",
        ),
        _ => Refusal::new(
            format!("cannot examine `{path}`: {error}"),
            "check the path and its storage",
        ),
    }
}

/// A target is in use. The text is a clause that says how, such as "sda1 is mounted at /boot".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InUse(pub String);

/// The system cannot tell whether a target is in use. The text is a clause that says why, such as
/// "the mount table cannot be read".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UseUnknown(pub String);

/// A pool from which thin volumes take their space as they are written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ThinPool {
    pub name: String,
    pub size_bytes: u64,
    /// `None` if this user may not read it.
    pub free_bytes: Option<u64>,
    /// Whether it is known that exactly one of the pool's volumes is active.
    pub has_one_volume: bool,
}

impl ThinPool {
    /// The most that new data can take: the free space, or the whole pool if that is unknown.
    pub(crate) fn max_new_data_bytes(&self) -> u64 {
        self.free_bytes.unwrap_or(self.size_bytes)
    }
}

/// The facts and locks that the safety rules rely on before they let a test overwrite existing
/// data.
/// Other crates use [`crate::authorize_writes`] and [`crate::check_thin_pools`] instead.
pub trait WriteSafety {
    /// Finds out whether anything uses the file or device, under any of its names. `Ok(None)`
    /// lets a test destroy the data, so any doubt must give an error.
    fn find_use(&self, target: &InspectedTarget) -> Result<Option<InUse>, UseUnknown>;

    /// Locks the target under each of its names, until the returned files are closed. Fails if
    /// another program has locked it since [`WriteSafety::find_use`] looked.
    fn lock_target(&self, target: &InspectedTarget) -> Result<Vec<File>, InUse>;

    /// Opens a device so that nothing can mount or claim it until the file is closed. The error
    /// is of the kind `ResourceBusy` if something else has claimed it.
    fn claim_device(path: &Path) -> io::Result<File>;

    /// The same device as it appears on each other connection to its disk. A claim on one path
    /// leaves the other paths open, so the guard claims them all.
    fn other_paths_to(&self, target: &InspectedTarget) -> Vec<PathBuf>;

    /// The thin pools that the target takes its space from.
    fn thin_pools(&self, target: &Target) -> Vec<ThinPool>;
}
