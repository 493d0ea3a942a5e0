//! Removes the work directories of commands that could not do it themselves.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iogauge_core::Refusal;

use super::manifest::DatasetRecord;
use super::work_directory::{
    TakeOverError, WorkDirectory, has_work_directory_name, list_work_directories,
};
use crate::verify::{LocalStateStore, StateFolder};

#[derive(Debug, Clone, Copy, Default)]
pub struct CleanOptions {
    /// Whether to remove also the directories that were kept on purpose.
    pub include_kept: bool,
    /// Whether to report what would be removed, and remove nothing.
    pub dry_run: bool,
}

/// What became of one work directory.
#[derive(Debug, Clone, PartialEq)]
pub enum CleanOutcome {
    Removed { path: PathBuf, bytes: u64 },
    Skipped { path: PathBuf, reason: SkipReason },
    Failed { path: PathBuf, error: String },
}

/// Why a work directory was left in place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    BelongsToOtherUser,
    InUse,
    /// A run on another machine has shown a sign of life so recently that it may still be going on.
    RecentlyInUse {
        wait_s: i64,
    },
    UnknownAge,
    Kept,
    HoldsOtherFiles,
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            SkipReason::BelongsToOtherUser => "it belongs to another user",
            SkipReason::InUse => "its run has not ended",
            SkipReason::RecentlyInUse { wait_s } => {
                return write!(
                    f,
                    "its run may still be going on elsewhere; if it has ended, try again in {wait_s} s"
                );
            }
            SkipReason::UnknownAge => {
                "the store does not say when it was last used; clean it on the machine that ran it"
            }
            SkipReason::Kept => "an earlier --keep left it for reuse; add --kept to remove it",
            SkipReason::HoldsOtherFiles => {
                "iogauge's files are gone, but it holds other files that iogauge did not create"
            }
        })
    }
}

/// Removes the work directories in `directory`, or `directory` itself if it is one. Their saved
/// verification states are removed from `state_directory`.
pub fn clean(
    directory: &Path,
    state_directory: &Path,
    options: CleanOptions,
) -> Result<Vec<CleanOutcome>, Refusal> {
    let mut paths = list_work_directories(directory).map_err(|error| {
        Refusal::new(
            format!("cannot list {}: {error}", directory.display()),
            "name the directory that was the target",
        )
    })?;
    if has_work_directory_name(directory) {
        // Rebuilding the path drops a trailing slash, with which the system would follow a link.
        paths.push(directory.components().collect());
    }
    let store = Arc::new(LocalStateStore { path: state_directory.to_owned() });
    let states = StateFolder { store, host_name: None };
    let mut outcomes = Vec::new();
    for path in paths {
        let outcome = match WorkDirectory::take_over(&path) {
            Ok(work_directory) => clean_work_directory(work_directory, &states, options),
            Err(TakeOverError::NotAWorkDirectory) => continue,
            Err(TakeOverError::InUse) => CleanOutcome::Skipped { path, reason: SkipReason::InUse },
            Err(TakeOverError::BelongsToOtherUser) => {
                CleanOutcome::Skipped { path, reason: SkipReason::BelongsToOtherUser }
            }
        };
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// The size of all the files in a folder and below it. Links are not followed.
fn bytes_below(folder: &Path) -> u64 {
    let mut bytes = 0u64;
    let mut unvisited = vec![folder.to_owned()];
    while let Some(path) = unvisited.pop() {
        match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => {
                let entries = std::fs::read_dir(&path).into_iter().flatten().flatten();
                unvisited.extend(entries.map(|entry| entry.path()));
            }
            Ok(metadata) if metadata.is_file() => bytes = bytes.saturating_add(metadata.len()),
            _ => {}
        }
    }
    bytes
}

fn clean_work_directory(
    work_directory: WorkDirectory,
    states: &StateFolder,
    options: CleanOptions,
) -> CleanOutcome {
    let path = work_directory.path().to_owned();
    let manifest = &work_directory.manifest;
    if manifest.is_kept && !options.include_kept {
        return CleanOutcome::Skipped { path, reason: SkipReason::Kept };
    }
    let size_of = |dataset: &DatasetRecord| {
        // An application's folder grows after its size has been recorded, and holds its log too.
        if dataset.is_app_folder {
            bytes_below(&dataset.path(&path, 0))
        } else {
            dataset.total_bytes()
        }
    };
    let bytes = manifest.datasets.iter().map(size_of).fold(0, u64::saturating_add);
    if options.dry_run {
        return CleanOutcome::Removed { path, bytes };
    }
    for dataset in &manifest.datasets {
        states.remove(dataset.salt);
    }
    match work_directory.remove() {
        Ok(()) => CleanOutcome::Removed { path, bytes },
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            CleanOutcome::Skipped { path, reason: SkipReason::HoldsOtherFiles }
        }
        Err(error) => CleanOutcome::Failed { path, error: error.to_string() },
    }
}
