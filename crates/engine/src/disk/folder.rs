//! Folders for an application's data, in a work directory that `clean` knows.

use std::path::{Path, PathBuf};

use iogauge_core::Error;
use iogauge_host::file;

use super::manifest::Dataset;
use super::workdir::Workdir;

#[derive(Debug)]
pub struct Folders(Workdir);

impl Folders {
    /// Those that an earlier run kept in `parent`. Makes nothing.
    pub fn find_kept(parent: &Path) -> Option<Folders> {
        Workdir::find_kept(parent, true).map(Folders)
    }

    pub fn create(parent: &Path, keep: bool) -> Result<Folders, Error> {
        Workdir::create(parent, keep).map(Folders)
    }

    /// The folder of this name, and its size, if it was marked as ready.
    pub fn ready(&self, key: &str) -> Option<(PathBuf, u64)> {
        let dataset =
            self.0.manifest.datasets.iter().find(|dataset| dataset.key == key && dataset.filled)?;
        Some((dataset.path(self.0.path(), 0), dataset.file_bytes))
            .filter(|(path, _)| path.symlink_metadata().is_ok_and(|own| own.is_dir()))
    }

    /// An empty folder, in place of any of that name.
    pub fn make(&mut self, key: &str) -> Result<PathBuf, Error> {
        let workdir = &mut self.0;
        workdir
            .drop_datasets(|dataset| dataset.key == key)
            .map_err(|error| workdir.failed(error))?;
        let dataset = Dataset {
            id: workdir.manifest.next_id(),
            key: key.to_owned(),
            files: 1,
            file_bytes: 0,
            filled: false,
            salt: 0,
            verified: false,
            tree_slots: None,
            is_folder: true,
        };
        let path = dataset.path(workdir.path(), 0);
        workdir.manifest.datasets.push(dataset);
        workdir
            .manifest
            .save(workdir.path())
            .and_then(|()| file::create_private_dir(&path))
            .map_err(|error| workdir.failed(error))?;
        Ok(path)
    }

    pub fn mark_ready(&mut self, key: &str, bytes: u64) -> Result<(), Error> {
        let own = self.0.manifest.datasets.iter_mut().filter(|dataset| dataset.key == key);
        own.for_each(|dataset| (dataset.filled, dataset.file_bytes) = (true, bytes));
        self.0.manifest.save(self.0.path()).map_err(|error| self.0.failed(error))
    }

    /// Removes all but what is kept and ready. Returns the directory if that stays.
    pub fn close(self) -> Result<Option<PathBuf>, Error> {
        let path = self.0.path().to_owned();
        let stays = self.0.close().map_err(|error| {
            Error::Failed(format!("cannot remove {}: {error}; try `iogauge clean`", path.display()))
        })?;
        Ok(stays.then_some(path))
    }
}
