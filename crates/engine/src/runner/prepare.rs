//! Creates the datasets that the tests need and writes every block of them, or reuses kept ones.

use std::sync::Arc;

use iogauge_core::runner::{Cancel, Sink};
use iogauge_core::schema::v1::result::Integrity;
use iogauge_core::units::{MIB, nanos, show_bytes};
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};

use super::datasets::datasets_to_create;
use super::state::StreamRunner;
use crate::assignment::Assignment;
use crate::dataset::{DatasetContent, DatasetState};
use crate::region::Region;
use crate::run::{RunContext, TaskError, TimeBudget, UnmeasuredTask, collect_findings, flush};
use crate::source::ScanKind;
use crate::store::DatasetStore;

/// However slow the storage is, a working set is not shrunk below this to save time.
const MIN_BYTES_WITHIN_BUDGET: u64 = 16 * MIB;

impl StreamRunner {
    pub(super) fn prepare_datasets(
        &mut self,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        self.register_existing_data()?;
        let mut missing_datasets = self.find_missing_datasets()?;
        let deadline_ns = self
            .options
            .shrink_to_fit
            .map(|shrink| self.storage.now_ns() + nanos(shrink.max_prepare_s));
        while !missing_datasets.is_empty() {
            let datasets = take_one_per_store(&mut missing_datasets);
            if let Err(error) = self.create_and_fill(datasets, deadline_ns, sink, cancel) {
                self.note_if_hung(&error);
                return Err(describe_filling_error(error));
            }
        }
        Ok(())
    }

    /// The datasets that have to be created. Kept ones that can be reused are registered instead.
    fn find_missing_datasets(&mut self) -> Result<Vec<Assignment>, Refusal> {
        let mut datasets = datasets_to_create(&self.storage, &self.lay_out_all_tests()?);
        if let Some(kept_bytes) = self.size_of_shrunk_kept_datasets(&datasets) {
            self.max_dataset_bytes = Some(kept_bytes);
            self.notes.push(format!(
                "The working set is {}, to reuse the files that an earlier --keep left.",
                show_bytes(kept_bytes)
            ));
            datasets = datasets_to_create(&self.storage, &self.lay_out_all_tests()?);
        }
        let mut missing_datasets = Vec::new();
        for dataset in datasets {
            if self.registry.contains(&dataset) {
                if !self.storage.is_ready(&dataset) {
                    missing_datasets.push(dataset);
                }
            } else if let Some(state) = self.state_of_kept_dataset(&dataset) {
                self.register_earlier_data(&dataset, state)?;
            } else {
                self.check_kept_dataset_may_be_replaced(&dataset)?;
                missing_datasets.push(dataset);
            }
        }
        Ok(missing_datasets)
    }

    /// Files that an earlier command shrank to fit are the right size for this one too.
    fn size_of_shrunk_kept_datasets(&self, datasets: &[Assignment]) -> Option<u64> {
        let may_shrink = self.options.shrink_to_fit.is_some();
        // A file that is appended to starts empty, so it says nothing about the size.
        let mut filled = datasets.iter().filter(|dataset| !dataset.content.is_appended);
        let kept_bytes = filled.clone().map(|dataset| self.storage.ready_bytes(dataset)).min()?;
        let is_shrunk = filled.any(|dataset| kept_bytes < dataset.region.space_bytes());
        (may_shrink && is_shrunk && kept_bytes >= MIN_BYTES_WITHIN_BUDGET).then_some(kept_bytes)
    }

    /// Returns `None` if there is no kept dataset that can be used as it is.
    pub(super) fn state_of_kept_dataset(&self, dataset: &Assignment) -> Option<DatasetState> {
        let salt = self.storage.existing_dataset(dataset)?.salt;
        if !self.storage.is_ready(dataset) {
            return None;
        }
        let mut state = DatasetState { salt, ..DatasetState::default() };
        if dataset.content.is_verified {
            state = self.state_of_written_data(dataset, salt)?;
        }
        if dataset.is_tree() {
            let tree = self.storage.store_of(dataset).datasets()?.inspect_tree(dataset)?;
            state.tree = Some(Arc::new(tree));
        }
        tracing::info!(key = dataset.dataset_key, "reusing a kept dataset");
        Some(state)
    }

    /// Kept, verified data that cannot be reused may be the evidence of a crash or of damage. A
    /// command that only reads does not destroy it.
    fn check_kept_dataset_may_be_replaced(&mut self, dataset: &Assignment) -> Result<(), Refusal> {
        const PROBLEM: &str = "the kept data is not as a finished run left it, or its state is in \
            another results folder";
        let existing = self.storage.existing_dataset(dataset);
        if !existing.is_some_and(|existing| existing.is_verified && existing.is_filled) {
            return Ok(());
        }
        if !self.tests.iter().any(Test::writes) {
            let fix = "check it with `iogauge verify`, or remove it with `iogauge clean --kept`";
            return Err(Refusal::new(PROBLEM, fix));
        }
        self.notes
            .push(format!("The test files were made again without being checked: {PROBLEM}."));
        Ok(())
    }

    fn create_and_fill(
        &mut self,
        mut datasets: Vec<Assignment>,
        deadline_ns: Option<u64>,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<(), TaskError> {
        for dataset in &mut datasets {
            self.create_dataset(dataset, cancel)?;
        }
        // Files that are appended to start empty.
        datasets.retain(|dataset| !dataset.content.is_appended);
        // Only a dataset that is one file can be cut short and still be used.
        let can_be_cut_short = datasets.iter().all(|dataset| {
            dataset.region.file_count == 1 && dataset.region.start_bytes == 0 && !dataset.is_tree()
        });
        let budget = deadline_ns
            .filter(|_| can_be_cut_short)
            .map(|deadline_ns| TimeBudget { deadline_ns, min_bytes: MIN_BYTES_WITHIN_BUDGET });

        let mut context = RunContext { storage: &self.storage, sink, cancel };
        let filling = UnmeasuredTask {
            description: "Writing the test files",
            scan: ScanKind::Write,
            assignments: (datasets.iter().cloned())
                .chain(datasets.iter().filter_map(part_before_offset))
                .collect(),
            budget,
        };
        let written_sizes = filling.run(&mut context)?;
        flush(&mut context, "Flushing the test files", datasets.clone())?;

        for (dataset, written_bytes) in datasets.iter().zip(written_sizes) {
            let filled_bytes =
                if budget.is_some() { written_bytes } else { dataset.region.total_bytes() };
            self.finish_filling(dataset, filled_bytes)?;
        }
        Ok(())
    }

    /// Gives the dataset a new state and empty files, and sets its access for filling them.
    fn create_dataset(&mut self, dataset: &mut Assignment, cancel: &Cancel) -> Result<(), Error> {
        dataset.state = DatasetState::new(&dataset.content, dataset.region);
        self.registry.insert(dataset, dataset.state.clone());
        if let Some(state_folder) = &self.state_folder
            && let Some(replaced) = self.storage.existing_dataset(dataset)
        {
            state_folder.remove(replaced.salt);
        }
        dataset.access = self.dataset_store_mut(dataset)?.create_dataset(dataset, cancel)?;
        Ok(())
    }

    fn finish_filling(&mut self, dataset: &Assignment, filled_bytes: u64) -> Result<(), Error> {
        // The writes that filled the dataset belong to no run, so their counts are thrown away.
        collect_findings(&self.storage, dataset, &mut Integrity::default());
        self.save_state_after_filling(dataset)?;
        if filled_bytes < dataset.region.total_bytes() {
            self.max_dataset_bytes =
                Some(filled_bytes.min(self.max_dataset_bytes.unwrap_or(u64::MAX)));
            self.notes.push(format!(
                "The working set is shrunk to the {} that could be written within the budget.",
                show_bytes(filled_bytes)
            ));
        }
        let region = dataset.region;
        let file_bytes = region.start_bytes + filled_bytes / u64::from(region.file_count);
        self.dataset_store_mut(dataset)?.mark_filled(dataset, file_bytes)
    }

    fn dataset_store_mut(&mut self, dataset: &Assignment) -> Result<&mut dyn DatasetStore, Error> {
        let store = &mut self.storage.stores[dataset.store_index];
        store
            .datasets_mut()
            .ok_or_else(|| Error::Failed("this target cannot hold test files".into()))
    }
}

/// What lies before a dataset's offset is filled too, because a test file must have no holes.
fn part_before_offset(dataset: &Assignment) -> Option<Assignment> {
    let Region { start_bytes, .. } = dataset.region;
    (start_bytes > 0).then(|| Assignment {
        region: Region { start_bytes: 0, file_bytes: start_bytes, ..dataset.region },
        state: DatasetState::new(&DatasetContent::PLAIN, dataset.region),
        content: DatasetContent::PLAIN,
        ..dataset.clone()
    })
}

/// Removes and returns the first dataset of each store. Filling these together keeps all stores
/// busy, while each store still writes only one dataset at a time, from start to end.
fn take_one_per_store(datasets: &mut Vec<Assignment>) -> Vec<Assignment> {
    let mut taken: Vec<Assignment> = Vec::new();
    for dataset in std::mem::take(datasets) {
        if taken.iter().any(|other| other.store_index == dataset.store_index) {
            datasets.push(dataset);
        } else {
            taken.push(dataset);
        }
    }
    taken
}

fn describe_filling_error(error: TaskError) -> Error {
    match error {
        TaskError::Hung { description } => Error::Failed(format!(
            "the storage hung while the test files were written: {description}"
        )),
        TaskError::Other(Error::Failed(reason)) => {
            Error::Failed(format!("while writing the test files, {reason}"))
        }
        TaskError::Other(error) => error,
    }
}
