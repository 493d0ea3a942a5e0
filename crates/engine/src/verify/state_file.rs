//! The folder of states and records, and the format of a state.
//!
//! A state file has three parts: a header that is one line of JSON, the generation of each block in
//! four little-endian bytes, and an XXH3 checksum of both.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use iogauge_core::state_store::{StateStore, StoredFile};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::stamp::SECTOR_BYTES;
use super::tracker::{Accuracy, VerifyParameters};

const FORMAT: &str = "iogauge-verify-state";
const VERSION: u32 = 1;
/// A release that knows no patterns must refuse such a state, or it would report false damage.
const VERSION_WITH_PATTERN: u32 = 2;
const STATE_EXTENSION: &str = ".state";
const SEGMENT_EXTENSION: &str = ".writes";
/// An empty file with this extension exists while the record cannot be saved. It takes no space,
/// so it can be made in a folder that is full.
const BEHIND_MARK_EXTENSION: &str = ".behind";
/// The first is enough unless the target has a very long path, or the data a long pattern.
const HEADER_READ_BYTES: [u64; 2] = [1 << 10, 256 << 10];
const MAX_BLOCK_BYTES: u64 = 256 << 20;
const GENERATION_BYTES: u64 = 4;
const CHECKSUM_BYTES: u64 = 8;
/// The generations are converted to bytes and written in pieces of this many.
const GENERATIONS_PER_WRITE: usize = 65_536;

/// The first line of a state file. Its JSON names must not change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StateHeader {
    format: String,
    version: u32,
    /// The path of the file or device. This is `None` for test files, which a manifest lists.
    #[serde(rename = "target")]
    pub target_path: Option<String>,
    #[serde(rename = "terms")]
    pub parameters: VerifyParameters,
    /// Whether the accuracy is [`Accuracy::Exact`].
    #[serde(rename = "exact")]
    is_exact: bool,
    /// The name of the host that wrote the data, if a coordinator keeps the state.
    #[serde(rename = "host", default, skip_serializing_if = "Option::is_none")]
    pub host_name: Option<String>,
    /// For a state that is not exact: it holds every write that completed before this time, on the
    /// clock of the record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub covers_until_us: Option<u64>,
}

impl StateHeader {
    pub fn accuracy(&self) -> Accuracy {
        if self.is_exact { Accuracy::Exact } else { Accuracy::DurableOnly }
    }

    /// The length of the rest of the file. Returns `None` if the header's region is impossible.
    fn body_bytes(&self) -> Option<u64> {
        let region = self.parameters.region;
        let sector_bytes = SECTOR_BYTES as u64;
        let total_bytes = region.file_bytes.checked_mul(region.file_count.into())?;
        let is_possible = total_bytes > 0
            && region.start_bytes.checked_add(total_bytes).is_some()
            && (sector_bytes..=MAX_BLOCK_BYTES).contains(&region.unit_bytes)
            && region.unit_bytes.is_multiple_of(sector_bytes)
            && region.file_bytes.is_multiple_of(region.unit_bytes);
        is_possible.then(|| GENERATION_BYTES * region.unit_count() + CHECKSUM_BYTES)
    }
}

#[derive(Debug)]
pub struct SavedState {
    pub header: StateHeader,
    pub generations: Vec<u32>,
}

/// Which writes a state holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// Every write had completed and had been flushed.
    Exact,
    /// Only durable writes, among them all that completed before this time.
    DurableUntil { time_us: u64 },
}

#[derive(Debug)]
pub struct StoredSegment {
    pub index: u64,
    pub file: StoredFile,
}

fn invalid_data(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason)
}

/// The name of each file starts with the salt of its dataset.
#[derive(Debug, Clone)]
pub struct StateFolder {
    pub store: Arc<dyn StateStore>,
    /// The coordinator's name for this host, if the folder is a coordinator's.
    pub host_name: Option<String>,
}

impl StateFolder {
    pub fn state_name(salt: u64) -> String {
        format!("{salt:016x}{STATE_EXTENSION}")
    }

    pub fn segment_name(salt: u64, index: u64) -> String {
        format!("{salt:016x}.{index:06}{SEGMENT_EXTENSION}")
    }

    fn behind_mark_name(salt: u64) -> String {
        format!("{salt:016x}{BEHIND_MARK_EXTENSION}")
    }

    /// Replaces a file in one step, so that a crash leaves the old or the new one. `write_draft`
    /// writes the file whose name it is given.
    pub fn replace(
        &self,
        name: &str,
        write_draft: impl FnOnce(&str) -> io::Result<()>,
    ) -> io::Result<()> {
        let draft_name = format!("{name}.new");
        let result = write_draft(&draft_name)
            .and_then(|()| self.store.flush(&draft_name))
            .and_then(|()| self.store.rename(&draft_name, name));
        if result.is_err() {
            // In a full folder, the record needs the space more.
            let _ = self.store.remove(&draft_name);
        }
        result
    }

    pub fn save(
        &self,
        target_path: Option<&str>,
        parameters: &VerifyParameters,
        generations: &[u32],
        coverage: Coverage,
    ) -> io::Result<()> {
        let header = StateHeader {
            format: FORMAT.to_owned(),
            version: if parameters.pattern.is_some() { VERSION_WITH_PATTERN } else { VERSION },
            target_path: target_path.map(str::to_owned),
            parameters: parameters.clone(),
            is_exact: coverage == Coverage::Exact,
            host_name: self.host_name.clone(),
            covers_until_us: match coverage {
                Coverage::Exact => None,
                Coverage::DurableUntil { time_us } => Some(time_us),
            },
        };
        let name = StateFolder::state_name(parameters.salt);
        tracing::debug!(name, ?coverage, "saving the state of verified data");
        self.replace(&name, |draft_name| self.write_state(draft_name, &header, generations))
    }

    fn write_state(&self, name: &str, header: &StateHeader, generations: &[u32]) -> io::Result<()> {
        let mut checksum = Xxh3::new();
        let mut offset_bytes = 0;
        let mut append = |bytes: &[u8]| -> io::Result<()> {
            self.store.write(name, offset_bytes, bytes)?;
            checksum.update(bytes);
            offset_bytes += bytes.len() as u64;
            Ok(())
        };
        append((serde_json::to_string(header)? + "\n").as_bytes())?;
        for piece in generations.chunks(GENERATIONS_PER_WRITE) {
            append(&Vec::from_iter(piece.iter().flat_map(|generation| generation.to_le_bytes())))?;
        }
        self.store.write(name, offset_bytes, &checksum.digest().to_le_bytes())
    }

    pub fn load(&self, salt: u64) -> io::Result<SavedState> {
        let name = StateFolder::state_name(salt);
        let body_bytes = self.read_header(&name)?.body_bytes().unwrap_or(0);
        // A run may replace the file at any time, so all that counts comes from this one read.
        let bytes = self.store.read(&name, 0, HEADER_READ_BYTES[1] + body_bytes)?;
        let (header, body) = split_header(&bytes)?;
        if header.body_bytes() != Some(body.len() as u64) {
            return Err(invalid_data("its length does not match its header"));
        }
        let (checked_bytes, checksum) = bytes.split_at(bytes.len() - CHECKSUM_BYTES as usize);
        if xxh3_64(checked_bytes).to_le_bytes() != checksum || header.parameters.salt != salt {
            return Err(invalid_data("its checksum is wrong"));
        }
        let (generations, _) = body[..body.len() - checksum.len()].as_chunks();
        let generations = generations.iter().copied().map(u32::from_le_bytes).collect();
        Ok(SavedState { header, generations })
    }

    fn read_header(&self, name: &str) -> io::Result<StateHeader> {
        let mut start = self.store.read(name, 0, HEADER_READ_BYTES[0])?;
        if !start.contains(&b'\n') {
            start = self.store.read(name, 0, HEADER_READ_BYTES[1])?;
        }
        Ok(split_header(&start)?.0)
    }

    pub fn header(&self, salt: u64) -> io::Result<StateHeader> {
        self.read_header(&StateFolder::state_name(salt))
    }

    /// The headers of all states. Files that cannot be read are left out.
    pub fn headers(&self) -> Vec<StateHeader> {
        let files = self.store.list().unwrap_or_default();
        let states = files.iter().filter(|file| file.name.ends_with(STATE_EXTENSION));
        states.filter_map(|file| self.read_header(&file.name).ok()).collect()
    }

    /// The headers of the states that were saved for a file or a device, in the order of their
    /// offsets.
    pub fn headers_with_target_path(&self) -> Vec<StateHeader> {
        let mut headers = self.headers();
        headers.retain(|header| header.target_path.is_some());
        headers.sort_by_key(|header| header.parameters.region.start_bytes);
        headers
    }

    fn files_of(&self, salt: u64) -> io::Result<Vec<StoredFile>> {
        let prefix = format!("{salt:016x}.");
        let mut files = self.store.list()?;
        files.retain(|file| file.name.starts_with(&prefix));
        Ok(files)
    }

    /// The segments of a dataset's record, from the oldest to the newest.
    pub fn segments(&self, salt: u64) -> io::Result<Vec<StoredSegment>> {
        let segments = self.files_of(salt)?.into_iter().filter_map(|file| {
            let (_, index) = file.name.strip_suffix(SEGMENT_EXTENSION)?.split_once('.')?;
            Some(StoredSegment { index: index.parse().ok()?, file })
        });
        let mut segments: Vec<StoredSegment> = segments.collect();
        segments.sort_by_key(|segment| segment.index);
        Ok(segments)
    }

    /// Notes that the run is ahead of its record. Returns whether that succeeded.
    pub fn mark_behind(&self, salt: u64) -> bool {
        let name = StateFolder::behind_mark_name(salt);
        self.replace(&name, |draft_name| self.store.write(draft_name, 0, &[])).is_ok()
    }

    pub fn remove_behind_mark(&self, salt: u64) {
        let _ = self.store.remove(&StateFolder::behind_mark_name(salt));
    }

    pub fn is_marked_behind(&self, salt: u64) -> io::Result<bool> {
        let name = StateFolder::behind_mark_name(salt);
        Ok(self.files_of(salt)?.iter().any(|file| file.name == name))
    }

    /// Removes a dataset's state and its record, if it has any.
    pub fn remove(&self, salt: u64) {
        for file in self.files_of(salt).unwrap_or_default() {
            let _ = self.store.remove(&file.name);
        }
    }
}

/// Returns the header, and the bytes after its line.
fn split_header(bytes: &[u8]) -> io::Result<(StateHeader, &[u8])> {
    let damaged = || invalid_data("its header is damaged");
    let line_bytes = bytes.iter().position(|&byte| byte == b'\n').ok_or_else(damaged)?;
    let header: StateHeader =
        serde_json::from_slice(&bytes[..line_bytes]).map_err(|_| damaged())?;
    if header.format != FORMAT || ![VERSION, VERSION_WITH_PATTERN].contains(&header.version) {
        return Err(invalid_data("it has another format, or a newer version"));
    }
    header.body_bytes().ok_or_else(damaged)?;
    Ok((header, &bytes[line_bytes + 1..]))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    use super::*;
    use crate::region::Region;
    use crate::verify::LocalStateStore;

    const PARAMETERS: VerifyParameters = VerifyParameters {
        pattern: None,
        is_pattern_only: false,
        salt: 9,
        compress_ratio: 1.0,
        region: Region { file_count: 2, start_bytes: 0, file_bytes: 1024, unit_bytes: 512 },
    };

    /// Returns the folder, and the path of the state.
    fn folder_with_one_state(directory: &Path) -> (StateFolder, PathBuf) {
        let store = Arc::new(LocalStateStore { path: directory.to_owned() });
        let folder = StateFolder { store, host_name: None };
        let coverage = Coverage::DurableUntil { time_us: 5 };
        folder.save(Some("/dev/x"), &PARAMETERS, &[1, 0, 7, 2], coverage).unwrap();
        (folder, directory.join(StateFolder::state_name(9)))
    }

    #[test]
    fn a_state_file_is_read_whole_or_not_at_all() {
        let directory = tempfile::tempdir().unwrap();
        let (folder, path) = folder_with_one_state(directory.path());
        let state = folder.load(9).unwrap();
        assert_eq!(state.generations, [1, 0, 7, 2]);
        assert_eq!(state.header.accuracy(), Accuracy::DurableOnly);

        let intact = fs::read(&path).unwrap();
        for position in 0..intact.len() {
            let mut with_flipped_bit = intact.clone();
            with_flipped_bit[position] ^= 1;
            let cut_short = &intact[..position];
            for damaged in [&with_flipped_bit[..], cut_short] {
                fs::write(&path, damaged).unwrap();
                assert!(folder.load(9).is_err());
            }
        }
    }

    #[test]
    fn the_header_keeps_its_json_names() {
        let directory = tempfile::tempdir().unwrap();
        let bytes = fs::read(folder_with_one_state(directory.path()).1).unwrap();
        let expected_header = concat!(
            r#"{"format":"iogauge-verify-state","version":1,"target":"/dev/x","#,
            r#""terms":{"salt":9,"compress":1.0,"region":"#,
            r#"{"files":2,"start_bytes":0,"file_bytes":1024,"grain_bytes":512}},"exact":false,"#,
            r#""covers_until_us":5}"#,
            "\n"
        );
        assert!(bytes.starts_with(expected_header.as_bytes()));
    }
}
