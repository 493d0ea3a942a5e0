//! Keeps each result's entry for `history`, so that a large folder can be listed quickly.
//!
//! Each entry has a separate file, so machines that share the folder never write to the same one.
//! The index is only a cache: an entry that is missing, damaged or out of date is made again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use iogauge_core::Refusal;
use iogauge_core::judge::history_entry_from_json;
use iogauge_core::schema::v1::history::{HistoryEntry, SkippedFile};
use iogauge_core::schema::v1::result::JournalState;
use iogauge_core::units::GIB;
use serde::{Deserialize, Serialize};

use super::paths::{has_result_extension, index_entry_path, list_result_files};
use super::result_file::read_result;

/// Raise this whenever the entries of earlier builds may be wrong, so that they are made again.
const INDEX_VERSION: u32 = 4;
const MAX_READER_THREADS: usize = 8;
/// A larger file is read into memory only after its first bytes have shown that it is JSON.
const MAX_SKIMMED_BYTES: u64 = GIB;

/// Everything in a results folder.
#[derive(Debug, Default)]
pub struct FolderListing {
    /// Newest first.
    pub results: Vec<IndexedResult>,
    /// The files that are named like results, but cannot be read as such.
    pub skipped: Vec<SkippedFile>,
}

#[derive(Debug)]
pub struct IndexedResult {
    pub entry: HistoryEntry,
    pub path: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
struct CachedEntry {
    version: u32,
    /// The state of the result file when the entry was made.
    result_stamp: FileStamp,
    entry: HistoryEntry,
}

/// This changes whenever a file is changed.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct FileStamp {
    size_bytes: u64,
    modified_at: SystemTime,
}

impl FileStamp {
    fn of(path: &Path) -> io::Result<FileStamp> {
        let metadata = fs::metadata(path)?;
        Ok(FileStamp { size_bytes: metadata.len(), modified_at: metadata.modified()? })
    }
}

pub fn list_folder(results_dir: &Path) -> FolderListing {
    let files = list_result_files(results_dir);
    let entries = read_entries_in_parallel(&files);
    let mut listing = FolderListing::default();
    for (path, entry) in files.into_iter().zip(entries) {
        match entry {
            Ok(entry) => listing.results.push(IndexedResult { entry, path }),
            Err(refusal) if path.exists() => {
                let path = path.display().to_string();
                listing.skipped.push(SkippedFile { path, reason: refusal.cause });
            }
            // The file was a journal, and its command has just ended.
            Err(_) => {}
        }
    }
    listing.results.sort_by(|left, right| right.entry.started_at.cmp(&left.entry.started_at));
    listing
}

/// The entries are in the order of `files`.
fn read_entries_in_parallel(files: &[PathBuf]) -> Vec<Result<HistoryEntry, Refusal>> {
    let cpu_count = std::thread::available_parallelism().map_or(1, usize::from);
    let files_per_thread = files.len().div_ceil(cpu_count.min(MAX_READER_THREADS)).max(1);
    let read_all =
        |paths: &[PathBuf]| paths.iter().map(|path| read_entry(path)).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let mut readers = Vec::new();
        for paths in files.chunks(files_per_thread) {
            let thread = std::thread::Builder::new().spawn_scoped(scope, move || read_all(paths));
            readers.push((paths, thread));
        }
        let mut entries = Vec::new();
        for (paths, thread) in readers {
            // If a thread could not start, this thread does its work.
            let from_thread = thread.ok().and_then(|thread| thread.join().ok());
            entries.extend(from_thread.unwrap_or_else(|| read_all(paths)));
        }
        entries
    })
}

fn read_entry(path: &Path) -> Result<HistoryEntry, Refusal> {
    // A journal may still grow, so its entry is never cached.
    if !has_result_extension(path) {
        let outcome = read_result(path)?;
        let mut entry = outcome.history_entry();
        if outcome.journal_state == Some(JournalState::Running) {
            entry.mark_running();
        }
        return Ok(entry);
    }
    if let Some(entry) = read_cached_entry(path) {
        return Ok(entry);
    }
    let entry = match skim_entry(path) {
        Some(entry) => entry,
        None => read_result(path)?.history_entry(),
    };
    cache_entry(path, entry.clone());
    Ok(entry)
}

/// Reads only the fields that the entry needs, which is several times faster than reading them all.
fn skim_entry(result: &Path) -> Option<HistoryEntry> {
    if result.metadata().ok()?.len() >= MAX_SKIMMED_BYTES {
        return None;
    }
    history_entry_from_json(&fs::read_to_string(result).ok()?)
}

fn read_cached_entry(result: &Path) -> Option<HistoryEntry> {
    let bytes = fs::read(index_entry_path(result)?).ok()?;
    let cached: CachedEntry = serde_json::from_slice(&bytes).ok()?;
    if cached.version != INDEX_VERSION || cached.result_stamp != FileStamp::of(result).ok()? {
        return None;
    }
    Some(cached.entry)
}

/// A failure is only logged, because the folder may be read-only.
pub fn cache_entry(result: &Path, entry: HistoryEntry) {
    if let Err(error) = write_cached_entry(result, entry) {
        tracing::debug!(result = %result.display(), %error, "cannot update the index");
    }
}

fn write_cached_entry(result: &Path, entry: HistoryEntry) -> io::Result<()> {
    let cached =
        CachedEntry { version: INDEX_VERSION, result_stamp: FileStamp::of(result)?, entry };
    let path = index_entry_path(result).ok_or(io::ErrorKind::InvalidInput)?;
    if let Some(index_folder) = path.parent() {
        let _ = fs::create_dir(index_folder);
    }
    // Other users may write to the folder, so a link that is already there must not be followed.
    let _ = fs::remove_file(&path);
    File::create_new(path)?.write_all(&serde_json::to_vec(&cached)?)
}
