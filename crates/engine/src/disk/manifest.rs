//! The list of what iogauge made in its subdirectory. Nothing else there is ever removed.
//!
//! File names are built from numbers, so a manifest cannot name anything outside its directory.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use iogauge_host::{Access, file};
use serde::{Deserialize, Serialize};

use super::tree::Tree;

const NAME: &str = "manifest.json";
const NEXT_NAME: &str = "manifest.new";
const FORMAT: &str = "iogauge-manifest";
const MAX_BYTES: u64 = 16 << 20;
const MAX_FILES: u64 = 20_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    version: u32,
    pub kept: bool,
    pub datasets: Vec<Dataset>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dataset {
    pub id: u32,
    pub key: String,
    pub files: u32,
    pub file_bytes: u64,
    /// Set only once every block is written and flushed.
    pub filled: bool,
    pub salt: u64,
    pub verified: bool,
    /// Set for a tree, which is one folder in place of the files.
    pub tree_slots: Option<u64>,
    /// Set for a folder whose contents an application makes.
    #[serde(default)]
    pub is_folder: bool,
}

impl Dataset {
    pub fn path(&self, dir: &Path, file: u32) -> PathBuf {
        dir.join(if self.is_folder {
            format!("folder{}", self.id)
        } else if self.tree_slots.is_some() {
            format!("tree{}", self.id)
        } else {
            format!("data{}-{file}.bin", self.id)
        })
    }

    pub fn tree(&self, dir: &Path, access: Access) -> Option<Tree> {
        self.tree_slots.map(|slots| Tree { root: self.path(dir, 0), slots, access })
    }

    pub fn bytes(&self) -> u64 {
        self.file_bytes.saturating_mul(self.files.into())
    }

    pub fn remove(&self, dir: &Path) -> io::Result<()> {
        match self.tree(dir, Access::default()) {
            Some(tree) => tree.remove(),
            // This follows no link.
            None if self.is_folder && self.path(dir, 0).is_dir() => {
                fs::remove_dir_all(self.path(dir, 0))
            }
            None => (0..self.files).try_for_each(|file| remove_if_present(&self.path(dir, file))),
        }
    }
}

/// Removes a link itself, never what it points to.
pub fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Manifest {
    pub fn new(kept: bool) -> Self {
        Manifest { format: FORMAT.to_owned(), version: 1, kept, datasets: Vec::new() }
    }

    pub fn next_id(&self) -> u32 {
        self.datasets.iter().map(|dataset| dataset.id.wrapping_add(1)).max().unwrap_or(0)
    }

    pub fn load(dir: &Path) -> Option<Self> {
        let path = dir.join(NAME);
        path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        let mut text = Vec::new();
        file::open(&path, Access::default()).ok()?.take(MAX_BYTES).read_to_end(&mut text).ok()?;
        let manifest: Manifest = serde_json::from_slice(&text).ok()?;
        let sane = manifest
            .datasets
            .iter()
            .all(|dataset| dataset.tree_slots.unwrap_or(0).max(dataset.files.into()) <= MAX_FILES);
        (manifest.format == FORMAT && manifest.version == 1 && sane).then_some(manifest)
    }

    pub fn save(&self, dir: &Path) -> io::Result<()> {
        let next = dir.join(NEXT_NAME);
        remove_if_present(&next)?;
        let mut out = file::open(&next, Access { write: true, create: true, ..Access::default() })?;
        out.write_all(&serde_json::to_vec_pretty(self)?)?;
        out.sync_all()?;
        fs::rename(next, dir.join(NAME))
    }

    pub fn remove(dir: &Path) -> io::Result<()> {
        [NEXT_NAME, NAME].into_iter().try_for_each(|name| remove_if_present(&dir.join(name)))
    }
}
