//! Looks through an application's folder, for the size of its files and for the parts of it that
//! are on other volumes. A database often reaches its log through a link to another disk.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_host::FileIdentity;
use iogauge_host::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SurveyGoal {
    /// Only the upper levels are read, since the storage may be in trouble.
    OtherVolumes,
    OtherVolumesAndSize,
}

impl SurveyGoal {
    fn max_levels(self) -> usize {
        match self {
            // This reaches `15/main/pg_tblspc/16384` from `/var/lib/postgresql`.
            SurveyGoal::OtherVolumes => 4,
            SurveyGoal::OtherVolumesAndSize => usize::MAX,
        }
    }

    fn time_limit(self) -> Duration {
        Duration::from_secs(if self == SurveyGoal::OtherVolumes { 2 } else { 10 })
    }
}

#[derive(Debug)]
pub struct OtherVolume {
    /// The link or mount point in the folder.
    pub entry: PathBuf,
    pub target: Target,
}

impl OtherVolume {
    /// A sentence without its full stop.
    pub fn describe(&self) -> String {
        let source = self.target.file_system.as_ref().map_or(&self.target.path, |it| &it.source);
        format!("{} is on another volume, {source}", self.entry.display())
    }
}

#[derive(Debug, Default)]
pub struct FolderSurvey {
    /// The size of the files on the folder's own volume, if that was asked for.
    pub file_bytes: u64,
    /// Each volume is listed once.
    pub other_volumes: Vec<OtherVolume>,
    /// Whether the time ran out, or a subfolder could not be read.
    is_unfinished: bool,
}

enum Found {
    FileBytes(u64),
    /// A directory on another file system. That may be in memory, or on the same device.
    OtherFileSystem(Box<OtherVolume>),
    UnreadableFolder,
}

impl FolderSurvey {
    /// It is empty unless `folder` is a directory. It is also empty for the root directory, which
    /// leads to every volume and is no application's own.
    pub fn of(folder: &Target, goal: SurveyGoal) -> FolderSurvey {
        let mut survey = FolderSurvey::default();
        let path = PathBuf::from(&folder.path);
        if folder.kind != TargetKind::Directory || path.parent().is_none() {
            return survey;
        }
        // A link may lead to storage that hangs, so another thread does the looking.
        let (sender, receiver) = mpsc::channel();
        let walker = std::thread::Builder::new().name("iogauge-survey".into());
        survey.is_unfinished = walker.spawn(move || walk(&path, goal, &sender)).is_err();
        let started = Instant::now();
        while let Some(time_left) = goal.time_limit().checked_sub(started.elapsed()) {
            match receiver.recv_timeout(time_left) {
                Ok(found) => survey.add(found, folder),
                Err(RecvTimeoutError::Disconnected) => return survey,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        FolderSurvey { is_unfinished: true, ..survey }
    }

    pub fn note_if_unfinished(&self) -> Option<String> {
        self.is_unfinished.then(|| {
            "iogauge could not look through all of the folder, so it may have missed files, or a \
             link to another volume."
                .to_owned()
        })
    }

    fn add(&mut self, found: Found, folder: &Target) {
        match found {
            Found::FileBytes(bytes) => self.file_bytes = self.file_bytes.saturating_add(bytes),
            Found::UnreadableFolder => self.is_unfinished = true,
            Found::OtherFileSystem(volume) => {
                let names = storage_names(&volume.target);
                let is_known = storage_names(folder) == names
                    || self.other_volumes.iter().any(|it| storage_names(&it.target) == names);
                if !names.is_empty() && !is_known {
                    self.other_volumes.push(*volume);
                }
            }
        }
    }
}

/// The network share or the devices that get the target's I/O. It is empty for files in memory.
fn storage_names(target: &Target) -> Vec<&str> {
    match target.share_counter_name() {
        Some(name) => vec![name],
        None => target.top_devices().map(|device| device.name.as_str()).collect(),
    }
}

fn file_system_of(path: &Path) -> Option<u64> {
    match System::identity_at(path).ok()? {
        FileIdentity::Inode { volume, .. } => Some(volume),
        FileIdentity::Device(_) => None,
    }
}

/// Goes level by level, since links to other volumes are near the top. It enters neither links nor
/// mounts, and ends as soon as nobody receives what it finds.
fn walk(folder: &Path, goal: SurveyGoal, sender: &Sender<Found>) -> Option<()> {
    let folder_file_system = file_system_of(folder);
    let mut unread = VecDeque::from([(folder.to_owned(), 1)]);
    while let Some((directory, level)) = unread.pop_front() {
        let Ok(entries) = std::fs::read_dir(&directory) else {
            // Only root can read this one, and it holds no application's data.
            if !directory.ends_with("lost+found") {
                sender.send(Found::UnreadableFolder).ok()?;
            }
            continue;
        };
        for entry in entries.flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            let path = entry.path();
            let mut bytes = 0;
            if kind.is_dir() || (kind.is_symlink() && path.is_dir()) {
                if file_system_of(&path) != folder_file_system {
                    let Ok(inspected) = System::live().inspect(&path) else { continue };
                    let volume = OtherVolume { entry: path, target: inspected.description };
                    sender.send(Found::OtherFileSystem(Box::new(volume))).ok()?;
                } else if kind.is_dir() && level < goal.max_levels() {
                    unread.push_back((path, level + 1));
                }
            } else if kind.is_file() && goal == SurveyGoal::OtherVolumesAndSize {
                bytes = entry.metadata().map_or(0, |metadata| metadata.len());
            }
            sender.send(Found::FileBytes(bytes)).ok()?;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use iogauge_core::schema::v1::environment::Device;

    use super::*;

    #[test]
    fn the_files_of_all_levels_are_added_up_and_links_are_not_entered() {
        let folder = tempfile::tempdir().unwrap();
        let deep = folder.path().join("a/b/c/d/e");
        std::fs::create_dir_all(&deep).unwrap();
        std::fs::write(deep.join("table"), [0; 3000]).unwrap();
        std::fs::write(folder.path().join("log"), [0; 500]).unwrap();
        #[cfg(unix)]
        std::os::unix::fs::symlink(folder.path(), deep.join("circle")).unwrap();
        let target = System::live().inspect(folder.path()).unwrap().description;
        let survey = FolderSurvey::of(&target, SurveyGoal::OtherVolumesAndSize);
        assert_eq!((survey.file_bytes, survey.other_volumes.len()), (3500, 0));
        assert_eq!(survey.note_if_unfinished(), None);
    }

    #[test]
    fn only_other_storage_counts_and_each_volume_once() {
        let on = |names: &[&str]| {
            let device = |name: &&str| Device { name: (*name).to_owned(), ..Device::default() };
            Target { devices: names.iter().map(device).collect(), ..Target::default() }
        };
        let mut survey = FolderSurvey::default();
        for (entry, target) in [
            ("in-memory", on(&[])),
            ("subvolume", on(&["sda"])),
            ("pg_wal", on(&["sdb"])),
            ("archive", on(&["sdb"])),
        ] {
            let volume = OtherVolume { entry: entry.into(), target };
            survey.add(Found::OtherFileSystem(Box::new(volume)), &on(&["sda"]));
        }
        let entries = Vec::from_iter(survey.other_volumes.iter().map(|volume| &volume.entry));
        assert_eq!(entries, [Path::new("pg_wal")]);
    }
}
