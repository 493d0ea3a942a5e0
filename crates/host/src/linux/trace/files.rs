//! What `/proc` tells of processes and their descriptors. It may have changed since the event.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

/// Added to a block device's number, to tell it from an inode's.
pub const DEVICE: u64 = 1 << 63;

#[derive(Debug, Clone, Default)]
pub struct Handle {
    /// An inode or a device. None for what is not known to be on storage.
    pub space: Option<u64>,
    pub name: Option<Box<str>>,
    pub position: u64,
    pub flags: u64,
    /// Whether `/proc` has been asked.
    pub is_checked: bool,
}

impl Handle {
    pub fn look_up(pid: u32, descriptor: u64) -> Option<Handle> {
        let link = format!("/proc/{pid}/fd/{descriptor}");
        let (path, metadata) = (fs::read_link(&link).ok()?, fs::metadata(&link).ok()?);
        let is_made_up = ["/proc", "/sys", "/dev/shm"].iter().any(|root| path.starts_with(root))
            || !path.is_absolute()
            || path.to_string_lossy().starts_with("/memfd:");
        let space = if metadata.file_type().is_block_device() {
            Some(DEVICE | metadata.rdev())
        } else {
            (metadata.is_file() && !is_made_up).then(|| metadata.ino())
        };
        let info =
            fs::read_to_string(format!("/proc/{pid}/fdinfo/{descriptor}")).unwrap_or_default();
        let flags = info
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        Some(Handle {
            space,
            name: Some(path.to_string_lossy().into()),
            position: super::super::number_after(&info, "pos:").unwrap_or(0),
            flags: flags.unwrap_or(0),
            is_checked: true,
        })
    }

    pub fn all_of(pid: u32) -> impl Iterator<Item = Handle> {
        numbered(&format!("/proc/{pid}/fd"))
            .filter_map(move |descriptor| Handle::look_up(pid, descriptor.into()))
            .filter(|handle| handle.space.is_some())
    }
}

fn numbered(dir: &str) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// A process and all that descend from it.
pub fn family(root: u32) -> HashSet<u32> {
    let parent = |pid: u32| {
        Some((
            pid,
            super::super::number_after(
                &fs::read_to_string(format!("/proc/{pid}/status")).ok()?,
                "PPid:",
            )? as u32,
        ))
    };
    let (all, mut family) =
        (Vec::from_iter(numbered("/proc").filter_map(parent)), HashSet::from([root]));
    loop {
        let children = Vec::from_iter(
            all.iter()
                .filter(|(pid, parent)| family.contains(parent) && !family.contains(pid))
                .map(|own| own.0),
        );
        if children.is_empty() {
            return family;
        }
        family.extend(children);
    }
}
