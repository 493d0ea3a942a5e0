//! Creates, finds and opens the test files in a directory.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iogauge_core::runner::{Cancel, Event, Sink};
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::text::shell_word;
use iogauge_core::workload::FlushKind;
use iogauge_core::{Error, Refusal};
use iogauge_host::prelude::*;
use iogauge_host::{Access, InspectedTarget, Permission};

use super::manifest::DatasetRecord;
use super::work_directory::{Contents, WorkDirectory, create_new_file, list_work_directories};
use crate::assignment::Assignment;
use crate::capabilities::{Capabilities, IoMethod};
use crate::dataset::TreeState;
use crate::store::interface::{DatasetStore, ExistingDataset, Store, StoreHealth};
use crate::store::local_files::{LocalPaths, direct_io_refusal};
use crate::worker::BackendFactory;

#[derive(Debug)]
pub struct DirectoryStore {
    target: InspectedTarget,
    /// Whether the test files stay when the command ends.
    keep: bool,
    /// Unless a kept one is reused, this is created together with the first dataset.
    work_directory: Option<WorkDirectory>,
    /// `None` gives a new work directory a random name.
    work_directory_id: Option<String>,
}

/// A work directory that an earlier command kept.
#[derive(Debug)]
pub struct KeptDirectory {
    pub store: DirectoryStore,
    /// The datasets in it that are verified and completely written.
    pub verified_datasets: Vec<DatasetRecord>,
}

impl DirectoryStore {
    /// With `keep`, this takes over the test files that an earlier command kept.
    pub fn new(target: InspectedTarget, keep: bool, notes: &mut Vec<String>) -> Self {
        let mut work_directory = WorkDirectory::find_kept(&target.path, Contents::TestFiles);
        if !keep && let Some(unused) = work_directory.take() {
            notes.push(format!(
                "The files kept in {} are left alone; `--keep` would reuse them.",
                unused.path().display()
            ));
        }
        DirectoryStore { target, keep, work_directory, work_directory_id: None }
    }

    pub fn with_work_directory_id(self, id: Option<&str>) -> Self {
        DirectoryStore { work_directory_id: id.map(str::to_owned), ..self }
    }

    /// Opens all kept work directories in the target for reading, and the target itself if it is
    /// one. That of another user is left out, unless `has_state` knows the salt of a dataset in it.
    pub fn find_all_kept(
        target: &InspectedTarget,
        has_state: impl Fn(u64) -> bool,
    ) -> Result<Vec<KeptDirectory>, Refusal> {
        let mut paths = list_work_directories(&target.path).unwrap_or_default();
        paths.push(target.path.clone());
        let mut kept_directories = Vec::new();
        for path in paths {
            let Some(opened) = WorkDirectory::open_read_only(&path) else { continue };
            let work_directory = opened.directory;
            let mut verified_datasets = work_directory.manifest.datasets.clone();
            verified_datasets.retain(|dataset| dataset.is_verified && dataset.is_filled);
            if !opened.is_owned_by_this_user
                && !verified_datasets.iter().any(|it| has_state(it.salt))
            {
                continue;
            }
            if opened.is_in_use {
                let cause = format!("a run is still using {}", path.display());
                return Err(Refusal::new(cause, "wait for it to end"));
            }
            if !work_directory.manifest.is_kept {
                continue;
            }
            let work_directory = Some(work_directory);
            let store = DirectoryStore {
                target: target.clone(),
                keep: true,
                work_directory,
                work_directory_id: None,
            };
            kept_directories.push(KeptDirectory { store, verified_datasets });
        }
        Ok(kept_directories)
    }

    /// The manifest's record of the assignment's dataset, and the work directory that holds it.
    fn find_record(&self, assignment: &Assignment) -> Option<(&DatasetRecord, &Path)> {
        let work_directory = self.work_directory.as_ref()?;
        let record = work_directory.manifest.datasets.iter().find(|record| {
            record.key == assignment.dataset_key
                && record.file_count == assignment.region.file_count
        })?;
        Some((record, work_directory.path()))
    }

    fn paths(&self, assignment: &Assignment) -> LocalPaths {
        let paths = match self.find_record(assignment) {
            Some((record, directory_path)) => record.file_paths(directory_path).collect(),
            None => Vec::new(),
        };
        LocalPaths { paths, expected_identity: None }
    }

    fn get_or_create_work_directory(&mut self) -> Result<&mut WorkDirectory, Error> {
        let work_directory = match (self.work_directory.take(), &self.work_directory_id) {
            (Some(work_directory), _) => work_directory,
            (None, Some(id)) => WorkDirectory::replace(&self.target.path, id, self.keep)?,
            (None, None) => WorkDirectory::create(&self.target.path, self.keep)?,
        };
        Ok(self.work_directory.insert(work_directory))
    }
}

impl Store for DirectoryStore {
    fn target(&self) -> &Target {
        &self.target.description
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            stores_data: true,
            is_one_byte_range: false,
            holds_objects: false,
            serializes_trims: System::TRIMS_ONE_AT_A_TIME,
            io_method: IoMethod::of_local_target(self.target()),
            replaces_targets_for: None,
        }
    }

    /// Even a test that only reads has to create its files first.
    fn authorize(&mut self, _: Permission) -> Result<(), Refusal> {
        System::check_access(&self.target.path, Permission::ReadWrite)
    }

    fn datasets(&self) -> Option<&dyn DatasetStore> {
        Some(self)
    }

    fn datasets_mut(&mut self) -> Option<&mut dyn DatasetStore> {
        Some(self)
    }

    /// Every block of a test file is written before the file is used.
    fn unwritten_bytes(&self, _: &Assignment) -> Option<u64> {
        Some(0)
    }

    fn open(&self, assignment: &Assignment) -> Result<Arc<dyn BackendFactory>, Error> {
        let Some((record, directory_path)) = self.find_record(assignment) else {
            return Err(Error::Failed("the test files have not been prepared".into()));
        };
        match record.tree(directory_path, assignment.access) {
            Some(tree) if assignment.is_tree() => Ok(Arc::new(tree)),
            _ => self.paths(assignment).open(assignment),
        }
    }

    fn bypass_cache(&self, assignment: &Assignment) -> Access {
        self.paths(assignment).bypass_cache(assignment.region)
    }

    fn file_name(&self, assignment: &Assignment, file_index: u32) -> String {
        match self.find_record(assignment) {
            Some((record, directory_path)) => {
                record.path(directory_path, file_index).display().to_string()
            }
            None => self.target().path.clone(),
        }
    }

    fn flush_call_name(&self, kind: FlushKind) -> &'static str {
        System::flush_call_name(kind)
    }

    fn clean_up(&mut self, health: StoreHealth, sink: &mut dyn Sink) -> Result<(), Error> {
        let Some(work_directory) = self.work_directory.take() else { return Ok(()) };
        if health == StoreHealth::Hung {
            sink.event(Event::Notice(&format!(
                "{} is left in place; remove it with `iogauge clean {}` once the storage is back",
                work_directory.path().display(),
                shell_word(&self.target().path)
            )));
        } else if let Some(kept_path) = work_directory.close()? {
            sink.event(Event::Notice(&format!(
                "the test files are kept in {}; `iogauge clean --kept {}` removes them",
                kept_path.display(),
                shell_word(&self.target().path)
            )));
        }
        Ok(())
    }
}

impl DatasetStore for DirectoryStore {
    fn free_file_count(&self) -> Option<u64> {
        System::free_inodes(Path::new(&self.target().path))
    }

    fn largest_dataset_bytes(&self) -> u64 {
        let records = self.work_directory.iter().flat_map(|directory| &directory.manifest.datasets);
        records.map(DatasetRecord::total_bytes).max().unwrap_or(0)
    }

    fn existing_dataset(&self, assignment: &Assignment) -> Option<ExistingDataset> {
        let (record, _) = self.find_record(assignment)?;
        Some(ExistingDataset {
            salt: record.salt,
            bytes: record.total_bytes(),
            is_verified: record.is_verified,
            is_filled: record.is_filled,
        })
    }

    fn salts(&self) -> Vec<u64> {
        let paths = list_work_directories(&self.target.path).unwrap_or_default();
        let opened = paths.iter().filter_map(|path| WorkDirectory::open_read_only(path));
        opened.flat_map(|it| it.directory.manifest.datasets).map(|record| record.salt).collect()
    }

    /// The manifest alone is not trusted, because the files may have been shortened, linked or
    /// replaced since it was written. The files of a tree are checked by `inspect_tree`.
    fn ready_bytes(&self, assignment: &Assignment) -> u64 {
        let Some((record, directory_path)) = self.find_record(assignment) else { return 0 };
        let Ok(directory) = directory_path.symlink_metadata() else { return 0 };
        let is_intact = |path: PathBuf| is_intact_test_file(&path, record.file_bytes, &directory);
        let is_ready = record.is_filled
            && (record.tree_entry_count.is_some()
                || record.file_paths(directory_path).all(is_intact));
        if is_ready { record.total_bytes() } else { 0 }
    }

    fn inspect_tree(&self, assignment: &Assignment) -> Option<TreeState> {
        let (record, directory_path) = self.find_record(assignment)?;
        record.tree(directory_path, assignment.access)?.inspect(assignment.content.tree.as_ref()?)
    }

    fn create_dataset(
        &mut self,
        assignment: &Assignment,
        cancel: &Cancel,
    ) -> Result<Access, Error> {
        let sector_bytes = self.target().alignment_bytes;
        let work_directory = self.get_or_create_work_directory()?;
        let record = work_directory.list_new_dataset(DatasetRecord {
            key: assignment.dataset_key.clone(),
            file_count: assignment.region.file_count,
            file_bytes: assignment.region.end_bytes(),
            salt: assignment.state.salt,
            is_verified: assignment.content.is_stamped(),
            tree_entry_count: assignment.content.tree.as_ref().map(|shape| shape.entry_count()),
            ..DatasetRecord::default()
        })?;
        let access = access_for_filling(work_directory, assignment, sector_bytes)?;
        if let Some(tree) = record.tree(work_directory.path(), access) {
            tree.create_folders().map_err(|error| work_directory.write_error(error))?;
            return Ok(access);
        }
        for path in record.file_paths(work_directory.path()) {
            create_test_file(&path, assignment)
                .map_err(|error| work_directory.write_error(error))?;
            if cancel.is_requested() {
                return Err(Error::Interrupted);
            }
        }
        Ok(access)
    }

    fn mark_filled(&mut self, assignment: &Assignment, file_bytes: u64) -> Result<(), Error> {
        let paths_to_shorten = match self.find_record(assignment) {
            Some((record, _)) if file_bytes < record.file_bytes => self.paths(assignment).paths,
            _ => Vec::new(),
        };
        let work_directory = self.get_or_create_work_directory()?;
        for path in paths_to_shorten {
            System::open_file(&path, Access { write: true, ..Access::default() })
                .and_then(|file| file.set_len(file_bytes))
                .map_err(|error| work_directory.write_error(error))?;
        }
        work_directory.mark_filled(&assignment.dataset_key, file_bytes)
    }
}

/// Whether the path is a private, regular file of this length, with no holes.
fn is_intact_test_file(path: &Path, file_bytes: u64, work_directory: &Metadata) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return false };
    if !metadata.is_file()
        || !System::is_private_like(&metadata, work_directory)
        || metadata.len() != file_bytes
    {
        return false;
    }
    let Ok(file) = System::open_file(path, Access::default()) else { return false };
    System::unwritten_bytes(&file, 0, file_bytes).unwrap_or(0) == 0
}

/// A file that is appended to starts empty. Any other gets its full length at once.
fn create_test_file(path: &Path, assignment: &Assignment) -> io::Result<()> {
    let file = create_new_file(path)?;
    if !assignment.content.is_appended {
        System::allocate(&file, assignment.region.end_bytes())?;
    }
    Ok(())
}

/// Files are filled by direct I/O where that is possible, so that they do not fill the page cache.
/// This refuses if the test itself needs direct I/O and the file system has none.
fn access_for_filling(
    work_directory: &WorkDirectory,
    assignment: &Assignment,
    sector_bytes: u64,
) -> Result<Access, Refusal> {
    let direct =
        Access { write: true, direct: true, used_by_several_threads: true, ..Access::default() };
    if let Err(error) = work_directory.try_opening(direct)
        && let Some(refusal) = direct_io_refusal(work_directory.path(), direct, &error)
    {
        if assignment.access.direct {
            return Err(refusal);
        }
        return Ok(Access { direct: false, ..direct });
    }
    let is_aligned = match &assignment.content.tree {
        Some(shape) => shape.file_sizes.iter().all(|size| size.bytes.is_multiple_of(sector_bytes)),
        None => {
            assignment.region.unit_bytes.is_multiple_of(sector_bytes)
                && assignment.region.start_bytes.is_multiple_of(sector_bytes)
        }
    };
    Ok(Access { direct: is_aligned, ..direct })
}
