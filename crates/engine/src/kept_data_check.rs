//! Checks verified data that an earlier command left, against its saved state and its record. This
//! only reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use iogauge_core::judge::{CheckedData, EarlyEnd};
use iogauge_core::runner::{Cancel, Sink};
use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_core::state_store::StateStore;
use iogauge_core::text::counted;
use iogauge_core::workload::ObjectTransfer;
use iogauge_core::{Error, Refusal};
use iogauge_host::prelude::*;
use iogauge_host::{Access, Consent, InspectedTarget, Permission};

use crate::assignment::Assignment;
use crate::dataset::{DatasetContent, DatasetState};
use crate::executor::ThreadExecutor;
use crate::pinning::Pinning;
use crate::run::{RunContext, collect_findings, read_back};
use crate::storage::Storage;
use crate::store::Store;
use crate::store::directory::{DirectoryStore, KeptDirectory};
use crate::store::file::FileStore;
use crate::verify::{
    KeptDataset, StateFolder, StateHeader, holds_dataset, refuse_if_last_run_is_missing,
};

#[derive(Debug, Clone, Default)]
pub struct KeptDataRequest {
    /// Directories, files and devices.
    pub targets: Vec<PathBuf>,
    /// Whether they are snapshots or replicas, which may be behind.
    pub is_copy: bool,
    /// For an agent, the coordinator's name for this host.
    pub host_name: Option<String>,
    /// For an agent, the other hosts that check data at the same time.
    pub other_host_names: Vec<String>,
    /// Whether different volumes get the same host name and path, as they do in pods.
    pub are_names_reused: bool,
}

/// Verified data that has been found, and is ready to be checked.
#[derive(Debug)]
pub struct KeptDataCheck {
    request: KeptDataRequest,
    folder: StateFolder,
    targets: Vec<Target>,
    storage: Storage,
    datasets: Vec<(Assignment, KeptDataset)>,
}

/// A dataset that one of the stores holds.
struct FoundDataset {
    store_index: usize,
    key: String,
    salt: u64,
    /// The host that wrote it, if a coordinator keeps its state.
    writer_name: Option<String>,
}

/// A target, with the datasets in it that this host is to check.
struct SearchedTarget {
    description: Target,
    found: Vec<FoundDataset>,
}

impl SearchedTarget {
    fn is_directory(&self) -> bool {
        self.description.kind == TargetKind::Directory
    }

    fn salts(&self) -> Vec<u64> {
        self.found.iter().map(|dataset| dataset.salt).collect()
    }
}

impl KeptDataCheck {
    /// Finds the verified data in each target, and its state in `states`.
    pub fn find(
        request: KeptDataRequest,
        states: Arc<dyn StateStore>,
    ) -> Result<KeptDataCheck, Refusal> {
        if request.targets.is_empty() {
            let fix = "name the directory, file or device that the run wrote to";
            return Err(Refusal::new("there is no target to check", fix));
        }
        let executor = Box::new(ThreadExecutor::new(&[]));
        let mut check = KeptDataCheck {
            folder: StateFolder { store: states, host_name: request.host_name.clone() },
            request,
            targets: Vec::new(),
            storage: Storage { stores: Vec::new(), default_store_count: 0, executor },
            datasets: Vec::new(),
        };
        let paths = check.request.targets.clone();
        let searched: Vec<_> =
            paths.iter().map(|path| check.search_target(path)).collect::<Result<_, _>>()?;
        check.refuse_if_data_is_missing(&searched)?;
        for target in searched {
            check.add_target(target)?;
        }
        Ok(check)
    }

    pub fn run(self, sink: &mut dyn Sink, cancel: &Cancel) -> CheckedData {
        let mut context = RunContext { storage: &self.storage, sink, cancel };
        let mut datasets = Vec::new();
        let mut first_error = None;
        // The datasets are checked one by one, so that a missing file does not stop the others.
        for (assignment, dataset) in &self.datasets {
            let result = read_back(&mut context, assignment, 1);
            let mut checked = dataset.compare();
            checked.path = self.storage.store_of(assignment).target().path.clone();
            // Data that has been removed or replaced since has no state, and is not missed.
            checked.datasets_of_run.retain(|(salt, _)| self.folder.header(*salt).is_ok());
            checked.integrity.read_back = result.is_ok();
            collect_findings(&self.storage, assignment, &mut checked.integrity);
            datasets.push(checked);
            if let Err(error) = result {
                first_error.get_or_insert(error.into_error());
            }
        }
        let early_end = first_error.map(|error| match error {
            Error::Interrupted => EarlyEnd::Interrupted,
            error => EarlyEnd::Failed(error.to_string()),
        });
        CheckedData { targets: self.targets, datasets, early_end }
    }

    fn search_target(&mut self, path: &Path) -> Result<SearchedTarget, Refusal> {
        let target = System::live().inspect(path)?;
        System::check_access(&target.path, Permission::Read)?;
        let description = target.description.clone();
        let is_directory = description.kind == TargetKind::Directory;
        let mut found =
            if is_directory { self.find_in_directory(&target)? } else { self.find_in_file(target) };
        // On shared storage every host sees all the data, so each checks only its own.
        if found.iter().any(|dataset| dataset.writer_name == self.request.host_name) {
            let others = &self.request.other_host_names;
            found.retain(|it| it.writer_name.as_ref().is_none_or(|name| !others.contains(name)));
        }
        Ok(SearchedTarget { description, found })
    }

    /// A file or device needs no such rule, because its states are also found by its name.
    fn refuse_if_data_is_missing(&self, targets: &[SearchedTarget]) -> Result<(), Refusal> {
        if self.request.are_names_reused {
            return Ok(());
        }
        let all_salts: Vec<u64> = targets.iter().flat_map(SearchedTarget::salts).collect();
        for target in targets.iter().filter(|target| target.is_directory()) {
            let path = &target.description.path;
            refuse_if_last_run_is_missing(&self.folder, path, &target.salts(), &all_salts)?;
        }
        Ok(())
    }

    fn add_target(&mut self, target: SearchedTarget) -> Result<(), Refusal> {
        let is_directory = target.is_directory();
        let SearchedTarget { description, found } = target;
        let earlier_count = self.datasets.len();
        for dataset in found {
            self.add_dataset(dataset, is_directory)?;
        }
        self.refuse_if_nothing_to_check(&description.path, &self.datasets[earlier_count..])?;
        self.targets.push(description);
        Ok(())
    }

    fn find_in_directory(
        &mut self,
        target: &InspectedTarget,
    ) -> Result<Vec<FoundDataset>, Refusal> {
        let has_state = |salt| self.folder.header(salt).is_ok();
        let mut found = Vec::new();
        for KeptDirectory { store, verified_datasets } in
            DirectoryStore::find_all_kept(target, has_state)?
        {
            for dataset in verified_datasets {
                found.push(FoundDataset {
                    store_index: self.storage.stores.len(),
                    key: dataset.key,
                    salt: dataset.salt,
                    writer_name: self.folder.header(dataset.salt).ok().and_then(|it| it.host_name),
                });
            }
            self.storage.stores.push(Box::new(store));
        }
        Ok(found)
    }

    /// A reboot can give a disk another name. So the states are first matched by what the disk
    /// holds, and by its present name only if that finds none.
    fn find_in_file(&mut self, target: InspectedTarget) -> Vec<FoundDataset> {
        let store = FileStore::new(target, Consent::default());
        let headers = self.folder.headers_with_target_path();
        let saved_name =
            |header: &StateHeader| (header.host_name.clone(), header.target_path.clone());
        let is_held = |header: &&StateHeader| {
            holds_dataset(&self.folder, header.parameters.salt, |bytes, at| {
                store.read_at(bytes, at)
            })
        };
        let is_of_other_host = |header: &&StateHeader| {
            header
                .host_name
                .as_ref()
                .is_some_and(|name| self.request.other_host_names.contains(name))
        };
        // Trying a state means fetching it, so those of the other hosts are tried only if need be.
        let (of_other_hosts, own): (Vec<_>, Vec<_>) = headers.iter().partition(is_of_other_host);
        let mut names: Vec<_> = own.into_iter().filter(is_held).map(saved_name).collect();
        let present_name = (self.request.host_name.clone(), Some(store.target().path.clone()));
        let has_own_state = headers.iter().any(|header| saved_name(header) == present_name);
        if names.is_empty() {
            names.extend(of_other_hosts.into_iter().filter(is_held).map(saved_name));
            // A shared disk can hold the data of other hosts, and have lost all of this host's.
            if names.is_empty() || has_own_state {
                names.push(present_name);
            }
        }

        let store_index = self.storage.stores.len();
        self.storage.stores.push(Box::new(store));
        let matching = headers.into_iter().filter(|header| names.contains(&saved_name(header)));
        let found = matching.map(|header| {
            let salt = header.parameters.salt;
            FoundDataset { store_index, key: salt.to_string(), salt, writer_name: header.host_name }
        });
        found.collect()
    }

    fn add_dataset(&mut self, found: FoundDataset, was_filled: bool) -> Result<(), Refusal> {
        let FoundDataset { store_index, key, salt, .. } = found;
        let store = &self.storage.stores[store_index];
        if let Some((other, _)) = self.datasets.iter().find(|(other, _)| other.state.salt == salt) {
            let other_path = &self.storage.store_of(other).target().path;
            return Err(Refusal::new(
                format!("{other_path} and {} hold the same data", store.target().path),
                "name one copy of each volume, and check other copies with another command",
            ));
        }
        let dataset = KeptDataset::load(&self.folder, salt, was_filled, self.request.is_copy)
            .map_err(|error| {
                Refusal::new(
                    format!(
                        "the state {} in {} cannot be read: {error}",
                        StateFolder::state_name(salt),
                        self.folder.store.describe()
                    ),
                    "name the results folder of the run that wrote the data, with --results; after \
                     a run with --hosts, give this command on the coordinator, with --hosts; if a \
                     later run replaced this data, the storage has gone back to before that run",
                )
            })?;
        let parameters = &dataset.tracker.parameters;
        let assignment = Assignment {
            stream_index: 0,
            store_index,
            capabilities: store.capabilities(),
            dataset_key: key,
            region: parameters.region,
            access: Access::default(),
            transfer: ObjectTransfer::default(),
            may_reopen_files: false,
            pinning: Pinning::default(),
            content: DatasetContent {
                compress_ratio: parameters.compress_ratio,
                is_verified: true,
                pattern: parameters.pattern.clone(),
                ..DatasetContent::PLAIN
            },
            state: DatasetState {
                salt,
                tracker: Some(dataset.tracker.clone()),
                ..DatasetState::default()
            },
        };
        self.datasets.push((assignment, dataset));
        Ok(())
    }

    /// Checking no block at all must never look like a success.
    fn refuse_if_nothing_to_check(
        &self,
        path: &str,
        datasets: &[(Assignment, KeptDataset)],
    ) -> Result<(), Refusal> {
        if datasets.is_empty() {
            return Err(Refusal::new(
                format!(
                    "there is nothing to check: {path} holds no data with a saved state in {}",
                    self.folder.store.describe()
                ),
                "first run with --verify (and --keep, in a directory); then name the same results \
                 folder here, and the same --hosts",
            ));
        }
        if !datasets.iter().any(|(_, dataset)| dataset.demands_any_block()) {
            if datasets.iter().any(|(_, dataset)| dataset.has_lost_its_record()) {
                return Err(Refusal::new(
                    format!(
                        "there is nothing to check: the record of the writes to {path} is missing \
                         from {}, or cannot be read",
                        self.folder.store.describe()
                    ),
                    "put the run's `.writes` files back, or repeat the test",
                ));
            }
            let write_count = datasets.iter().map(|(_, dataset)| dataset.run_writes).sum();
            return Err(Refusal::new(
                format!(
                    "there is nothing to check: the run recorded {} to {path}, and none is known \
                     to have been flushed",
                    counted(write_count, "write")
                ),
                "let the run end, or give it `flush` or `write-through`",
            ));
        }
        Ok(())
    }
}
