//! Physical disks: what they are, what they have done, and what is on them.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use iogauge_core::environment::Device;
use iogauge_core::evidence::DeviceCounts;
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_FUNCTION, ERROR_NO_MORE_FILES, ERROR_NOT_READY, ERROR_NOT_SUPPORTED,
    INVALID_HANDLE_VALUE,
};
use windows_sys::Win32::Storage::FileSystem::{
    FindFirstVolumeW, FindNextVolumeW, FindVolumeClose, IOCTL_VOLUME_GET_VOLUME_DISK_EXTENTS,
};
use windows_sys::Win32::System::Ioctl::*;

use super::file::{control, open_to_ask};
use super::{checked, field, narrow};

pub fn path_of(name: &str) -> PathBuf {
    format!(r"\\.\{name}").into()
}

/// The N of `\\.\PhysicalDriveN`.
pub fn number_in(path: &Path) -> Option<u64> {
    let text = path.to_str()?.to_lowercase().replace('/', "\\");
    [r"\\.\physicaldrive", r"\\?\physicaldrive"]
        .into_iter()
        .find_map(|start| text.strip_prefix(start)?.parse().ok())
}

/// Only for a whole disk.
pub fn number_of(device: &File) -> Option<u64> {
    let answer = control(device, IOCTL_STORAGE_GET_DEVICE_NUMBER, &[], 12).ok()?;
    field::<4>(&answer, 4).filter(|_| field::<4>(&answer, 8) == Some(0))
}

pub fn describe(number: u64) -> Device {
    let name = format!("PhysicalDrive{number}");
    let disk = open_to_ask(&path_of(&name)).ok();
    let ask = |code: u32, input: &[u64]| {
        disk.as_ref().and_then(|disk| control(disk, code, input, 4096).ok()).unwrap_or_default()
    };
    let property = |id: STORAGE_PROPERTY_ID| ask(IOCTL_STORAGE_QUERY_PROPERTY, &[id as u64, 0]);
    let (geometry, about) =
        (ask(IOCTL_DISK_GET_DRIVE_GEOMETRY_EX, &[]), property(StorageDeviceProperty));
    let text = |at: usize| {
        let letters = about.get(field::<4>(&about, at).filter(|start| *start > 0)? as usize..)?;
        Some(
            String::from_utf8_lossy(letters.split(|letter| *letter == 0).next()?).trim().to_owned(),
        )
    };
    Device {
        name,
        kind: "disk".into(),
        size_bytes: field::<8>(&geometry, 24),
        logical_sector_bytes: field::<4>(&geometry, 20),
        physical_sector_bytes: field::<4>(&property(StorageAccessAlignmentProperty), 20),
        rotational: field::<1>(&property(StorageDeviceSeekPenaltyProperty), 8)
            .map(|seeks| seeks != 0),
        model: text(16),
        serial: text(24),
        ..Device::default()
    }
}

/// Windows counts only while a handle that has asked stays open.
pub fn counters(disk: &File) -> Option<DeviceCounts> {
    let answer = control(disk, IOCTL_DISK_PERFORMANCE, &[], size_of::<DISK_PERFORMANCE>()).ok()?;
    let (long, short) = (|at| field::<8>(&answer, at), |at| field::<4>(&answer, at));
    Some(DeviceCounts {
        read_bytes: long(0)?,
        write_bytes: long(8)?,
        wait_ns: Some((long(16)? + long(24)?) * 100),
        read_ops: short(40)?,
        write_ops: short(44)?,
        // The time of day less the idle time. Only its differences mean anything, so it may wrap.
        busy_ns: Some(long(56)?.wrapping_sub(long(32)?).wrapping_mul(100)),
    })
}

/// The disks that a volume lies on. `volume` is `\\?\Volume{...}\`.
pub fn below(volume: &str) -> io::Result<Vec<u64>> {
    let answer = control(
        &open_to_ask(Path::new(volume.trim_end_matches('\\')))?,
        IOCTL_VOLUME_GET_VOLUME_DISK_EXTENTS,
        &[],
        64 << 10,
    )?;
    let numbers =
        answer.get(8..).unwrap_or_default().chunks(24).filter_map(|extent| field::<4>(extent, 0));
    Ok(Vec::from_iter(std::collections::BTreeSet::from_iter(numbers)))
}

fn volumes() -> io::Result<Vec<String>> {
    let (mut name, mut all) = ([0u16; 128], Vec::new());
    // SAFETY: the buffer has the length given, and the search is used only while it is open.
    unsafe {
        let search = FindFirstVolumeW(name.as_mut_ptr(), name.len() as u32);
        let mut found = checked((search != INVALID_HANDLE_VALUE).into());
        while found.is_ok() {
            all.push(narrow(&name));
            found = checked(FindNextVolumeW(search, name.as_mut_ptr(), name.len() as u32));
        }
        FindVolumeClose(search);
        found
            .or_else(|error| {
                if error.raw_os_error() == Some(ERROR_NO_MORE_FILES as i32) {
                    Ok(())
                } else {
                    Err(error)
                }
            })
            .map(|()| all)
    }
}

/// How a disk is in use, if it is.
pub fn use_of(number: u64) -> io::Result<Option<String>> {
    // Optical drives and empty slots lie on no disk.
    let has_no_disk = |error: &io::Error| {
        [ERROR_INVALID_FUNCTION, ERROR_NOT_READY, ERROR_NOT_SUPPORTED]
            .iter()
            .any(|code| error.raw_os_error() == Some(*code as i32))
    };
    for volume in volumes()? {
        if below(&volume)
            .or_else(|error| if has_no_disk(&error) { Ok(Vec::new()) } else { Err(error) })?
            .contains(&number)
        {
            return Ok(Some(format!("it holds the volume {volume}")));
        }
    }
    let layout = control(
        &open_to_ask(&path_of(&format!("PhysicalDrive{number}")))?,
        IOCTL_DISK_GET_DRIVE_LAYOUT_EX,
        &[],
        64 << 10,
    )?;
    // Entries of 144 bytes follow a header of 48. Each has its type at 32: a GUID, or one byte in an MBR.
    let owner = |entry: &[u8]| match (
        field::<4>(entry, 0)?,
        field::<4>(entry, 32)?,
        field::<1>(entry, 32)?,
    ) {
        (1, 0xe75c_af8f, _) | (0, _, 0xe7) => Some("it is part of a storage pool"),
        (1, 0x5808_c8aa | 0xaf9b_60a0, _) | (0, _, 0x42) => Some("it is a dynamic disk"),
        _ => None,
    };
    Ok(layout.get(48..).unwrap_or_default().chunks(144).find_map(owner).map(Into::into))
}
