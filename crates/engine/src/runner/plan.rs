//! Planning: finds the stores, and applies every rule that can refuse a run. It changes no data.

use iogauge_core::Refusal;
use iogauge_core::bucket_access::is_bucket_url;
use iogauge_core::runner::{Plan, PlannedTarget};
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::units::MIB;
use iogauge_core::workload::Test;
use iogauge_host::Permission;

use super::datasets::datasets_to_create;
use super::existing_data::checks_data_of_earlier_command;
use super::key_support::check_keys_are_supported;
use super::space::check_space;
use super::state::StreamRunner;
use crate::assignment::Assignment;
use crate::executor::ThreadExecutor;
use crate::layout::{DEFAULT_SIZE_BYTES, TestLayout};
use crate::run::note_on_search_time;
use crate::storage::Storage;
use crate::store::{TargetRequest, choose_stores};
use crate::zoned::refuse_random_writes_to_zones;

/// However little space is free, a working set is not shrunk below this.
const MIN_SHRUNK_BYTES: u64 = 8 * MIB;

impl StreamRunner {
    pub(super) fn build_storage(&mut self) -> Result<(), Refusal> {
        // Kept files are opened only with `keep`, and a check must leave them in place.
        self.options.keep |= checks_data_of_earlier_command(&self.tests)
            && !self.options.targets.iter().any(|target| is_bucket_url(target));
        let request = TargetRequest {
            targets: &self.options.targets,
            bindings: &self.options.bindings,
            consent: &self.options.consent,
            keep: self.options.keep,
            bucket_access: &self.options.bucket_access,
            work_directory_id: self.options.work_directory_id.as_deref(),
        };
        let chosen = choose_stores(&request, &self.tests)?;
        let targets: Vec<Target> =
            chosen.stores.iter().map(|store| store.target().clone()).collect();
        self.notes.extend(chosen.notes);
        self.storage = Storage {
            stores: chosen.stores,
            default_store_count: chosen.default_store_count,
            executor: Box::new(ThreadExecutor::new(&targets)),
        };
        Ok(())
    }

    pub(super) fn apply_safety_rules_and_limits(&mut self) -> Result<(), Refusal> {
        if self.options.shrink_to_fit.is_some() {
            self.shrink_to_free_space();
        }
        let layouts = self.lay_out_all_tests()?;
        self.authorize_stores(&layouts)?;
        refuse_random_writes_to_zones(&self.storage, &layouts)?;
        check_keys_are_supported(&self.storage, &layouts, &self.options)?;
        self.check_kept_files_exist(&layouts)?;
        let thin_pool_notes = check_space(&self.storage, &layouts)?;
        self.notes.extend(thin_pool_notes);
        let targets = self.storage.targets();
        for layout in &layouts {
            self.storage.executor.check_resources(layout, &targets)?;
        }
        Ok(())
    }

    /// Keeps the working sets to half of the free space, or to the size of one that exists already.
    fn shrink_to_free_space(&mut self) {
        let stores = self.storage.stores.iter().filter(|it| !it.capabilities().holds_objects);
        let allowed_sizes = stores.filter_map(|store| {
            let existing_bytes = store.datasets()?.largest_dataset_bytes();
            Some((store.target().size_bytes / 2).max(existing_bytes))
        });
        if let Some(allowed_bytes) = allowed_sizes.min()
            && allowed_bytes < DEFAULT_SIZE_BYTES
        {
            self.max_dataset_bytes = Some((allowed_bytes / MIB * MIB).max(MIN_SHRUNK_BYTES));
            self.notes.push("The working set is kept to half of the free space.".into());
        }
    }

    fn authorize_stores(&mut self, layouts: &[TestLayout]) -> Result<(), Refusal> {
        for (store_index, store) in self.storage.stores.iter_mut().enumerate() {
            let assignments: Vec<&Assignment> = layouts
                .iter()
                .flat_map(|layout| &layout.assignments)
                .filter(|assignment| assignment.store_index == store_index)
                .collect();
            if assignments.is_empty() {
                return Err(Refusal::new(
                    format!("no stream would use {}", store.target().path),
                    "leave it out, or give it a role with `--bind`",
                ));
            }
            let is_written = assignments.iter().any(|assignment| assignment.access.write);
            store.authorize(if is_written { Permission::ReadWrite } else { Permission::Read })?;
        }
        Ok(())
    }

    pub(super) fn describe_plan(&self) -> Result<Plan, Refusal> {
        let layouts = self.lay_out_all_tests()?;
        let mut targets: Vec<PlannedTarget> = Vec::new();
        let datasets = datasets_to_create(&self.storage, &layouts);
        for (store_index, store) in self.storage.stores.iter().enumerate() {
            let datasets_of_store: Vec<&Assignment> =
                datasets.iter().filter(|dataset| dataset.store_index == store_index).collect();
            targets.push(PlannedTarget {
                target: store.target().clone(),
                overwrites: store.overwrites_existing_data(),
                files: 0,
                file_bytes: 0,
                requests: store.plan_requests(store_index, &datasets_of_store, &layouts),
            });
        }
        for dataset in &datasets {
            let target = &mut targets[dataset.store_index];
            target.files += dataset.max_file_count();
            target.file_bytes = target.file_bytes.saturating_add(dataset.region.space_bytes());
        }
        Ok(Plan {
            targets,
            notes: self.plan_notes(&layouts),
            buffer_bytes: layouts.iter().map(TestLayout::buffer_bytes).max().unwrap_or(0),
            tests: layouts.into_iter().map(|layout| layout.test).collect(),
            ..Plan::default()
        })
    }

    /// All notes in the order in which they arose, each only once.
    fn plan_notes(&self, layouts: &[TestLayout]) -> Vec<String> {
        let layout_notes = layouts.iter().flat_map(|layout| &layout.notes);
        let unused_key_note = unused_write_key_note(&self.tests);
        let search_notes: Vec<String> = self.tests.iter().filter_map(note_on_search_time).collect();
        let mut notes = Vec::new();
        for note in
            self.notes.iter().chain(layout_notes).chain(&unused_key_note).chain(&search_notes)
        {
            if !notes.contains(note) {
                notes.push(note.clone());
            }
        }
        notes
    }
}

/// Keys about writing have no effect on a workload that only reads.
fn unused_write_key_note(tests: &[Test]) -> Option<String> {
    if tests.iter().any(Test::writes) {
        return None;
    }
    let is_set = |key: &&str| {
        tests.iter().flat_map(Test::streams).any(|stream| stream.origins.of(key).is_some())
    };
    let key = ["flush", "write-through"].into_iter().find(is_set)?;
    Some(format!("`{key}` has no effect, because nothing is written; set `read` below 100."))
}
