//! The state of the runner. The files beside this one hold the steps that work on it.

use iogauge_core::Refusal;
use iogauge_core::workload::Test;

use super::options::StorageOptions;
use super::registry::DatasetRegistry;
use crate::executor::ThreadExecutor;
use crate::layout::{LayoutPlanner, TestLayout};
use crate::run::TaskError;
use crate::storage::Storage;
use crate::store::StoreHealth;
use crate::verify::StateFolder;

/// Runs tests of streams on directories, files and devices.
#[derive(Debug)]
pub struct StreamRunner {
    pub(super) options: StorageOptions,
    pub(super) storage: Storage,
    /// Whether the storage was given ready-made. Otherwise `plan` builds it from the options.
    pub(super) has_fixed_storage: bool,
    /// The tests as they were given to `plan`.
    pub(super) tests: Vec<Test>,
    /// This is set once the working sets have been shrunk to fit.
    pub(super) max_dataset_bytes: Option<u64>,
    /// Notes to show in the plan. They are stored, because a new layout of the tests would not
    /// produce them again.
    pub(super) notes: Vec<String>,
    pub(super) registry: DatasetRegistry,
    /// The folder in which `verify` records what was written, so that a later command can check the
    /// data.
    pub(super) state_folder: Option<StateFolder>,
    /// The warnings about the record that the user has been given.
    pub(super) record_warnings: Vec<String>,
    /// Whether the last run trimmed or truncated files, so that they must be written again. A run
    /// on a bucket may also have left objects in an unknown state.
    pub(super) must_prepare_again: bool,
    pub(super) health: StoreHealth,
}

impl StreamRunner {
    pub fn new(options: StorageOptions) -> Self {
        let executor = Box::new(ThreadExecutor::new(&[]));
        Self::with_storage(
            options,
            Storage { stores: Vec::new(), default_store_count: 0, executor },
        )
    }

    #[cfg(any(test, feature = "sim"))]
    pub(crate) fn with_fixed_storage(storage: Storage) -> Self {
        StreamRunner {
            has_fixed_storage: true,
            ..Self::with_storage(StorageOptions::default(), storage)
        }
    }

    fn with_storage(options: StorageOptions, storage: Storage) -> Self {
        StreamRunner {
            options,
            storage,
            has_fixed_storage: false,
            tests: Vec::new(),
            max_dataset_bytes: None,
            notes: Vec::new(),
            registry: DatasetRegistry::default(),
            state_folder: None,
            record_warnings: Vec::new(),
            must_prepare_again: false,
            health: StoreHealth::Responsive,
        }
    }

    pub(super) fn lay_out(&self, test: &Test) -> Result<TestLayout, Refusal> {
        let planner = LayoutPlanner {
            stores: &self.storage.stores,
            default_store_count: self.storage.default_store_count,
            machine: self.storage.executor.machine(),
            max_dataset_bytes: self.max_dataset_bytes,
            host_share: self.options.host_share,
        };
        planner.lay_out(test)
    }

    pub(super) fn lay_out_all_tests(&self) -> Result<Vec<TestLayout>, Refusal> {
        self.tests.iter().map(|test| self.lay_out(test)).collect()
    }

    /// Remembers a hang, so that the clean-up leaves the storage alone.
    pub(super) fn note_if_hung(&mut self, error: &TaskError) {
        if error.is_hang() {
            self.health = StoreHealth::Hung;
        }
    }
}
