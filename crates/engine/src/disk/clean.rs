//! Removes the files of runs that could not do it themselves.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use iogauge_core::Refusal;

use super::manifest::Dataset;
use super::workdir::{PREFIX, Unavailable, Workdir, candidates};
use crate::verify::States;

/// What became of one of iogauge's directories.
#[derive(Debug, Clone, PartialEq)]
pub enum Cleaned {
    Removed { path: PathBuf, bytes: u64 },
    Spared { path: PathBuf, why: &'static str },
    Failed { path: PathBuf, error: String },
}

/// Cleans the work directories in `dir`, or `dir` itself if it is one, and their saved states.
pub fn clean(
    dir: &Path,
    state_dir: &Path,
    also_kept: bool,
    dry_run: bool,
) -> Result<Vec<Cleaned>, Refusal> {
    let mut paths = candidates(dir).map_err(|error| {
        Refusal::new(
            format!("cannot list {}: {error}", dir.display()),
            "name the directory that was the target",
        )
    })?;
    if dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        // Without a trailing slash, which would follow a link.
        paths.push(dir.components().collect());
    }
    Ok(paths
        .into_iter()
        .filter_map(|path| clean_one(path, &States(state_dir.to_owned()), also_kept, dry_run))
        .collect())
}

fn clean_one(path: PathBuf, states: &States, also_kept: bool, dry_run: bool) -> Option<Cleaned> {
    let why = match Workdir::adopt(&path) {
        Err(Unavailable::NotOurs) => return None,
        Err(Unavailable::OtherUser) => "it belongs to another user",
        Err(Unavailable::Running) => "its run has not ended",
        Ok(workdir) if workdir.manifest.kept && !also_kept => {
            "it was kept for reuse; add --kept to remove it"
        }
        Ok(workdir) => {
            let bytes =
                workdir.manifest.datasets.iter().map(Dataset::bytes).fold(0, u64::saturating_add);
            workdir
                .manifest
                .datasets
                .iter()
                .filter(|_| !dry_run)
                .for_each(|dataset| states.forget(dataset.salt));
            match if dry_run { Ok(()) } else { workdir.remove() } {
                Ok(()) => return Some(Cleaned::Removed { path, bytes }),
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                    "iogauge's files are gone, and it holds others"
                }
                Err(error) => return Some(Cleaned::Failed { path, error: error.to_string() }),
            }
        }
    };
    Some(Cleaned::Spared { path, why })
}
