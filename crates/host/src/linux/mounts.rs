//! The mount table.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::System;

#[derive(Debug, Clone)]
pub struct Mount {
    pub id: u64,
    /// `major:minor`.
    pub number: String,
    /// The part of the file system that is mounted.
    pub root: PathBuf,
    pub point: PathBuf,
    pub kind: String,
    pub source: String,
    pub options: Vec<String>,
}

impl Mount {
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    fn parse(line: &[u8]) -> Option<Mount> {
        let fields: Vec<&[u8]> = line.split(|byte| *byte == b' ').collect();
        let dash = 6 + fields.get(6..)?.iter().position(|field| *field == b"-")?;
        let text = |field: &[u8]| unescape(field).to_string_lossy().into_owned();
        let mut options: Vec<String> = Vec::new();
        for list in [fields[5], fields.get(dash + 3)?] {
            for option in list.split(|byte| *byte == b',').map(text) {
                if !options.contains(&option) {
                    options.push(option);
                }
            }
        }
        Some(Mount {
            id: text(fields[0]).parse().ok()?,
            number: text(fields[2]),
            root: unescape(fields[3]),
            point: unescape(fields[4]),
            kind: text(fields[dash + 1]),
            source: text(fields[dash + 2]),
            options,
        })
    }
}

/// The kernel writes a space in a path as `\040`.
pub fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return OsString::from_vec(bytes).into(),
        };
    }
}

impl System {
    pub(super) fn mounts(&self) -> Option<Vec<Mount>> {
        let table = std::fs::read(self.path("/proc/self/mountinfo")).ok()?;
        Some(table.split(|byte| *byte == b'\n').filter_map(Mount::parse).collect())
    }

    /// The mount that holds `path`.
    pub(super) fn mount_of(&self, path: &Path) -> Option<Mount> {
        let mounts = self.mounts()?;
        // A later mount can hide an earlier, longer one, so the kernel's own answer comes first.
        let id = self.is_live().then(|| super::file::mount_id(path)).flatten();
        let by_id = mounts.iter().find(|mount| Some(mount.id) == id);
        let above = mounts.iter().filter(|mount| path.starts_with(&mount.point));
        by_id.or_else(|| above.max_by_key(|mount| mount.point.components().count())).cloned()
    }
}
