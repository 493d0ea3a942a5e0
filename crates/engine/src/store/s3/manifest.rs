//! The names of iogauge's objects in a work prefix, and the list of its trees. Nothing that this does
//! not name is ever removed.

use std::ops::Range;

use iogauge_core::workload::FileSize;
use serde::{Deserialize, Serialize};

use crate::dataset::TreeShape;

pub const MANIFEST_NAME: &str = "manifest.json";
/// The permission to delete is tried on this name. No object ever has it, but a delete marker may.
pub const PROBE_NAME: &str = "probe";
/// The names of all other objects start with this.
pub const TREE_NAME_START: &str = "tree";
const OBJECTS_PER_FOLDER: u64 = 100;
const FORMAT: &str = "iogauge-bucket-manifest";
const VERSION: u32 = 1;
/// iogauge never creates a larger tree, so a manifest that lists one is not ours.
const MAX_ENTRIES_PER_TREE: u64 = 20_000_000;

/// A killed run leaves this as JSON, so its JSON names must not change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    version: u32,
    #[serde(rename = "versioned")]
    pub is_versioned: bool,
    /// A tree's index is the number in its name. It is listed before its first object is written.
    pub trees: Vec<TreeRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TreeRecord {
    pub entry_count: u64,
    pub file_sizes: Vec<FileSize>,
    /// The objects that are larger than this are uploaded in parts.
    pub part_bytes: Option<u64>,
}

impl Manifest {
    pub fn new(is_versioned: bool) -> Manifest {
        Manifest { format: FORMAT.to_owned(), version: VERSION, is_versioned, trees: Vec::new() }
    }

    /// Returns `None` unless iogauge could have written it.
    pub fn parse(json: &[u8]) -> Option<Manifest> {
        let manifest: Manifest = serde_json::from_slice(json).ok()?;
        let is_valid = manifest.format == FORMAT
            && manifest.version == VERSION
            && manifest.trees.iter().all(|tree| tree.entry_count <= MAX_ENTRIES_PER_TREE);
        is_valid.then_some(manifest)
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// Whether iogauge made the object with this name within the work prefix.
    pub fn owns(&self, name: &str) -> bool {
        let is_in_a_tree = || {
            let (tree, _) = name.strip_prefix(TREE_NAME_START)?.split_once('/')?;
            let tree_index: usize = tree.parse().ok()?;
            let entry_index: u64 = name.rsplit_once("/f")?.1.parse().ok()?;
            let is_listed = entry_index < self.trees.get(tree_index)?.entry_count;
            Some(is_listed && name == object_key(&tree_name(tree_index), entry_index))
        };
        name == MANIFEST_NAME || name == PROBE_NAME || is_in_a_tree() == Some(true)
    }

    /// The names of the objects that can have an unfinished upload.
    pub fn multipart_names(&self) -> impl Iterator<Item = String> {
        self.trees.iter().enumerate().flat_map(|(tree_index, tree)| {
            let shape = TreeShape {
                file_count: tree.entry_count,
                has_spare_entries: false,
                file_sizes: tree.file_sizes.clone(),
            };
            (0..tree.entry_count)
                .filter(move |&index| {
                    tree.part_bytes.is_some_and(|it| shape.file_bytes(index) > it)
                })
                .map(move |index| object_key(&tree_name(tree_index), index))
        })
    }
}

pub fn tree_name(tree_index: usize) -> String {
    format!("{TREE_NAME_START}{tree_index}/")
}

pub fn object_key(tree_prefix: &str, entry_index: u64) -> String {
    format!("{tree_prefix}d{}/f{entry_index}", entry_index / OBJECTS_PER_FOLDER)
}

/// What the keys of an entry's folder start with.
pub fn folder_prefix(tree_prefix: &str, entry_index: u64) -> String {
    format!("{tree_prefix}d{}/", entry_index / OBJECTS_PER_FOLDER)
}

/// The entries that are in the same folder as this one.
pub fn folder_entries(entry_index: u64, entry_count: u64) -> Range<u64> {
    let first_index = entry_index / OBJECTS_PER_FOLDER * OBJECTS_PER_FOLDER;
    first_index..(first_index + OBJECTS_PER_FOLDER).min(entry_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = concat!(
        r#"{"format":"iogauge-bucket-manifest","version":1,"versioned":true,"trees":[{"#,
        r#""entry_count":150,"file_sizes":[{"bytes":9,"pct":100.0}],"part_bytes":8}]}"#
    );

    #[test]
    fn the_manifest_keeps_its_json_names() {
        assert_eq!(Manifest::parse(JSON.as_bytes()).unwrap().to_json(), JSON.as_bytes());
        assert!(Manifest::parse(JSON.replace("iogauge", "other").as_bytes()).is_none());
    }

    #[test]
    fn only_the_exact_names_of_listed_objects_are_ours() {
        let manifest = Manifest::parse(JSON.as_bytes()).unwrap();
        assert_eq!(manifest.multipart_names().filter(|name| manifest.owns(name)).count(), 150);
        for name in [
            "tree0/d1/f150",
            "tree1/d0/f0",
            "tree0/d0/f100",
            "tree0/d0/f01",
            "tree0/d0/f+1",
            "tree0/d0/f1.bak",
            "tree0/x/d0/f1",
            "manifest.json.old",
            "notes.txt",
        ] {
            assert!(!manifest.owns(name), "{name}");
        }
    }
}
