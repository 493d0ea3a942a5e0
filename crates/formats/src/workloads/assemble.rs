//! Puts imported streams together into tests, with unique names and without the file's paths.

use std::collections::BTreeSet;

use iogauge_core::Refusal;
use iogauge_core::text::listed;
use iogauge_core::workload::{DataContent, Load, Size, Stream, Test, WorkingSet};

use super::mix::DEDUPE_BLOCK_BYTES;
use super::notes::ImportNotes;
use crate::pattern::{first_chars, pattern, starts_with_any};
use crate::source_line::SourceLine;

pub const MAX_TESTS: usize = 10_000;
pub const MAX_STREAMS: usize = 256;
const MAX_NAME_CHARS: usize = 150;
const MAX_LISTED_ROLES: usize = 8;
/// Lower suffixes are tried one by one. The search then skips ahead, so that it stays fast when
/// thousands of tests have the same name.
const FIRST_SKIPPED_SUFFIX: usize = 20;

/// A stream, and the path that it worked on in the other tool.
#[derive(Debug, Clone)]
pub struct StreamOnPath {
    pub stream: Stream,
    /// Only compared with other paths and shown in notes. A path with a `|` stands for a whole
    /// disk: the text before the `|` names the machine, and the text after it names the disk.
    pub path: String,
}

/// Stops a small file from expanding into more tests than a workload may have.
pub fn check_test_count(count: usize, line: &SourceLine) -> Result<(), Refusal> {
    if count > MAX_TESTS {
        return Err(line.refusal(
            "this line brings the number of tests or jobs above the limit of 10,000",
            "split the file into smaller ones",
        ));
    }
    Ok(())
}

pub fn too_many_streams(line: &SourceLine) -> Refusal {
    line.refusal(
        format!("more loads would run at the same time than the limit of {MAX_STREAMS} streams"),
        "join the loads that have the same settings",
    )
}

/// Gives `test` its streams. Streams on the same path share their data, and paths on different
/// disks become roles.
pub fn test_with_streams(
    test: Test,
    mut streams_on_paths: Vec<StreamOnPath>,
    line: &SourceLine,
    notes: &mut ImportNotes,
) -> Result<Test, Refusal> {
    if streams_on_paths.len() > MAX_STREAMS {
        return Err(too_many_streams(line));
    }
    give_readers_the_written_content(&mut streams_on_paths);
    let distinct_disks: BTreeSet<String> =
        streams_on_paths.iter().map(|placed| disk_of_path(&placed.path)).collect();
    let has_roles = distinct_disks.len() > 1;
    let has_one_stream = streams_on_paths.len() == 1;

    let mut streams = Vec::new();
    let mut known_disks = Vec::new();
    let mut known_data = Vec::new();
    let mut used_names = BTreeSet::new();
    for StreamOnPath { mut stream, path } in streams_on_paths {
        let data = DataIdentity::of(&stream, &path);
        let is_on_path = |known: &DataIdentity| known.path == path && !known.lies_apart_from(&data);
        if !path.is_empty() && known_data.iter().any(is_on_path) && !known_data.contains(&data) {
            let reason = "it shares its files with another load, but differs in their number, in \
                          the kind of data, or in the size of data that is verified or has \
                          duplicates; so iogauge gives it separate data";
            notes.add_unmapped(line, &stream.name, reason);
        }
        let data_number = number_in_list(&mut known_data, data);
        if !has_one_stream || stream.name != Stream::default().name {
            stream.working_set.data = Some(format!("file{data_number}"));
        }
        if has_roles {
            let disk_number = number_in_list(&mut known_disks, disk_of_path(&path));
            stream.working_set.target = Some(format!("disk{disk_number}"));
        }
        stream.name = unique_name(&stream.name, &mut used_names);
        streams.push(stream);
    }
    if has_roles {
        notes.add_note(describe_roles(&known_disks));
    }
    Ok(Test { load: Load::Streams(streams), ..test })
}

/// Streams can share their files only if all of this is equal.
#[derive(Debug, PartialEq)]
struct DataIdentity {
    path: String,
    files: Option<u32>,
    content: DataContent,
    /// The size and the offset, for data whose content depends on them.
    extent: Option<(Option<Size>, Option<u64>)>,
}

impl DataIdentity {
    fn of(stream: &Stream, path: &str) -> DataIdentity {
        let WorkingSet { files, size, offset_bytes, .. } = stream.working_set;
        let content = stream.content.clone();
        let extent = (content.verify || content.dedupe > 1.0).then_some((size, offset_bytes));
        DataIdentity { path: path.to_owned(), files, content, extent }
    }

    /// Whether the two are known to have no byte in common, so that separate data is the same load.
    fn lies_apart_from(&self, other: &DataIdentity) -> bool {
        let range = |data: &DataIdentity| match data.extent? {
            (Some(Size::Bytes(bytes)), offset_bytes) if data.files.is_none() => {
                let start_bytes = offset_bytes.unwrap_or(0);
                Some(start_bytes..start_bytes.saturating_add(bytes))
            }
            _ => None,
        };
        range(self).zip(range(other)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start)
    }
}

/// A stream that only reads gets the data of one that writes to the same path.
fn give_readers_the_written_content(streams: &mut [StreamOnPath]) {
    for index in 0..streams.len() {
        let StreamOnPath { stream: reader, path } = &streams[index];
        let writer = streams.iter().find(|other| other.path == *path && other.stream.writes());
        let Some(content) = writer.map(|writer| writer.stream.content.clone()) else { continue };
        let has_whole_blocks = reader.grain_bytes().is_multiple_of(DEDUPE_BLOCK_BYTES);
        if !reader.writes()
            && !reader.verify_existing
            && (has_whole_blocks || (!content.verify && content.dedupe == 1.0))
        {
            streams[index].stream.content = content;
        }
    }
}

/// The number of an item in a list, counting from 1. A new item is added to the list.
fn number_in_list<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    if let Some(index) = list.iter().position(|known| *known == item) {
        return index + 1;
    }
    list.push(item);
    list.len()
}

/// The disk that a path is on, as far as the path shows: a drive letter, a device, or a folder.
pub fn disk_of_path(path: &str) -> String {
    if let Some(drive) = pattern!(r"^(?:[^|]*\|)?[A-Za-z]:(?:[\\/ ]|$)").find(path) {
        return drive.as_str().trim_end_matches(['\\', '/', ' ']).to_lowercase();
    }
    // DiskSpd calls the second physical disk `#1`.
    if starts_with_any(path, &["/dev/", "#", r"\\.\"]) || path.contains('|') {
        return path.to_lowercase();
    }
    let folder = path.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder);
    folder.to_lowercase()
}

fn describe_roles(disks: &[String]) -> String {
    let roles: Vec<String> = (1..=MAX_LISTED_ROLES)
        .zip(disks)
        .map(|(number, disk)| format!("disk{number} for {}", disk.replace('|', " ")))
        .collect();
    format!(
        "The load is spread over {} disks, and each became a role: {}. Give each role a target \
         with --bind.",
        disks.len(),
        listed(&roles)
    )
}

/// Tests without a name are left alone, since they get one from their load later.
pub fn make_test_names_unique(tests: &mut [Test]) {
    let mut used_names = BTreeSet::new();
    for test in tests.iter_mut().filter(|test| !test.name.is_empty()) {
        test.name = unique_name(&test.name, &mut used_names);
    }
}

/// Adds a suffix such as `-2` if the name is already in use.
fn unique_name(name: &str, used_names: &mut BTreeSet<String>) -> String {
    let base = match first_chars(name.trim(), MAX_NAME_CHARS).trim() {
        "" => "unnamed",
        base => base,
    };
    let mut candidate = base.to_owned();
    let mut suffix = 2;
    while used_names.contains(&candidate) {
        if suffix == FIRST_SKIPPED_SUFFIX {
            suffix = suffix.max(used_names.len());
        }
        candidate = format!("{base}-{suffix}");
        suffix += 1;
    }
    used_names.insert(candidate.clone());
    candidate
}
