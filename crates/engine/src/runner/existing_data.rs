//! Finds the data that an earlier command left for the streams that have `verify-existing`.
//!
//! Such data is never made anew. A check of fresh data would call it intact, and the user would take
//! that for the answer about the older data.

use std::collections::BTreeSet;
use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::text::counted;
use iogauge_core::units::show_bytes;
use iogauge_core::workload::{Stream, Test};

use super::state::StreamRunner;
use crate::assignment::Assignment;
use crate::dataset::DatasetState;
use crate::layout::TestLayout;
use crate::random::random_u64;
use crate::store::Store;
use crate::verify::{
    Accuracy, BlockTracker, StateHeader, holds_dataset, refuse_if_last_run_is_missing,
};

/// Whether a stream checks existing data that no test before it writes.
pub fn checks_data_of_earlier_command(tests: &[Test]) -> bool {
    let mut written_names = BTreeSet::new();
    for stream in tests.iter().flat_map(Test::streams) {
        if stream.writes() {
            written_names.insert(stream.data_name());
        } else if stream.verify_existing && !written_names.contains(stream.data_name()) {
            return true;
        }
    }
    false
}

/// The datasets that must come from an earlier command, each with a stream that checks it.
fn datasets_of_earlier_command(layouts: &[TestLayout]) -> Vec<(&Assignment, &Stream)> {
    let mut written_ids = BTreeSet::new();
    let mut datasets = Vec::new();
    for layout in layouts {
        for assignment in layout.assignments.iter().filter(|it| it.capabilities.stores_data) {
            let stream = layout.stream_of(assignment);
            if stream.writes() {
                written_ids.insert(assignment.dataset_id());
            } else if stream.verify_existing && !written_ids.contains(&assignment.dataset_id()) {
                datasets.push((assignment, stream));
            }
        }
    }
    datasets
}

impl StreamRunner {
    /// A directory lists its datasets, so planning can already tell that one is missing.
    pub(super) fn check_kept_files_exist(&self, layouts: &[TestLayout]) -> Result<(), Refusal> {
        for (dataset, stream) in datasets_of_earlier_command(layouts) {
            let is_listed = self.storage.existing_dataset(dataset).is_some_and(|it| it.is_filled);
            if !dataset.capabilities.is_one_byte_range && !is_listed {
                return Err(self.no_such_data(dataset, stream));
            }
        }
        Ok(())
    }

    /// Call this before any dataset is created.
    pub(super) fn register_existing_data(&mut self) -> Result<(), Refusal> {
        let layouts = self.lay_out_all_tests()?;
        self.check_kept_files_exist(&layouts)?;
        for (dataset, stream) in datasets_of_earlier_command(&layouts) {
            let is_in_directory = !dataset.capabilities.is_one_byte_range;
            if self.registry.contains(dataset)
                && (!is_in_directory || self.storage.is_ready(dataset))
            {
                continue;
            }
            let state = if is_in_directory {
                self.check_last_run_is_present(dataset)?;
                self.state_of_kept_dataset(dataset)
            } else if dataset.content.is_pattern_only {
                self.state_of_written_data(dataset, random_u64())
            } else {
                let salt = self
                    .salt_of_data_in_file(dataset)
                    .ok_or_else(|| self.no_such_data(dataset, stream))?;
                self.state_of_written_data(dataset, salt)
            };
            let state = state.ok_or_else(|| self.cannot_be_checked(dataset))?;
            self.register_earlier_data(dataset, state)?;
        }
        Ok(())
    }

    /// Verified data is told apart by its salt, so only one of two copies would be checked.
    pub(super) fn register_earlier_data(
        &mut self,
        dataset: &Assignment,
        state: DatasetState,
    ) -> Result<(), Refusal> {
        if state.is_verified()
            && let Some(other_index) = self.registry.other_store_with_salt(dataset, state.salt)
        {
            return Err(Refusal::new(
                format!(
                    "{} and {} hold the same data",
                    self.storage.stores[other_index].target().path,
                    self.storage.store_of(dataset).target().path
                ),
                "if one is a copy of the other, give each a command of its own; if each was \
                 written by itself, one has lost its data or both names lead to one volume",
            ));
        }
        self.registry.insert(dataset, state);
        Ok(())
    }

    /// A directory that has gone back to before its last run may hold intact data of an older one.
    fn check_last_run_is_present(&self, dataset: &Assignment) -> Result<(), Refusal> {
        let Some(folder) = &self.state_folder else { return Ok(()) };
        let salts_in = |store: &dyn Store| store.datasets().map_or(Vec::new(), |it| it.salts());
        let all_salts: Vec<u64> =
            self.storage.stores.iter().flat_map(|store| salts_in(store.as_ref())).collect();
        let store = self.storage.store_of(dataset);
        refuse_if_last_run_is_missing(folder, &store.target().path, &salts_in(store), &all_salts)
    }

    /// The state of verified data that a finished run has left. Returns `None` if it is not known
    /// exactly what each block should hold.
    pub(super) fn state_of_written_data(
        &self,
        dataset: &Assignment,
        salt: u64,
    ) -> Option<DatasetState> {
        let parameters = dataset.content.verify_parameters(salt, dataset.region);
        let tracker = if dataset.content.is_pattern_only {
            // Every write of such a block holds the same bytes.
            BlockTracker::with_generations(parameters, std::iter::repeat(1), Accuracy::Exact)
        } else {
            let saved = self.state_folder.as_ref()?.load(salt).ok()?;
            if saved.header.accuracy() != Accuracy::Exact || saved.header.parameters != parameters {
                return None;
            }
            BlockTracker::with_generations(parameters, saved.generations, Accuracy::Exact)
        };
        Some(DatasetState { salt, tracker: Some(Arc::new(tracker)), ..DatasetState::default() })
    }

    /// A device may have a new name, so its content decides. If that matches no state, the name
    /// decides, so that a device which has lost all of the data is reported as damaged.
    fn salt_of_data_in_file(&self, dataset: &Assignment) -> Option<u64> {
        let folder = self.state_folder.as_ref()?;
        let store = self.storage.store_of(dataset);
        let mut headers = folder.headers_with_target_path();
        headers.retain(|StateHeader { parameters, .. }| {
            *parameters == dataset.content.verify_parameters(parameters.salt, dataset.region)
        });
        let is_held = |header: &&StateHeader| {
            holds_dataset(folder, header.parameters.salt, |bytes, at| store.read_at(bytes, at))
        };
        let has_same_name = |header: &&StateHeader| {
            header.host_name == folder.host_name
                && header.target_path.as_ref() == Some(&store.target().path)
        };
        let header = headers.iter().find(is_held).or_else(|| headers.iter().find(has_same_name))?;
        Some(header.parameters.salt)
    }

    fn no_such_data(&self, dataset: &Assignment, stream: &Stream) -> Refusal {
        let region = dataset.region;
        Refusal::new(
            format!(
                "stream `{}` only checks data, and no earlier iogauge run is known to have left \
                 that data on {}: {} in {}, from offset {}, in blocks of {}",
                stream.name,
                self.storage.store_of(dataset).target().path,
                show_bytes(region.total_bytes()),
                counted(region.file_count.into(), "file"),
                region.start_bytes,
                show_bytes(region.unit_bytes)
            ),
            "first run the workload that writes it, with the same sizes, pattern, name of the data \
             and --results, and with --keep in a directory; `iogauge verify` checks all kept data",
        )
    }

    fn cannot_be_checked(&self, dataset: &Assignment) -> Refusal {
        Refusal::new(
            format!(
                "the data on {} is not as a finished run left it, or its state is in another \
                 results folder",
                self.storage.store_of(dataset).target().path
            ),
            "check it with `iogauge verify`, which also knows what a crash may leave",
        )
    }
}
