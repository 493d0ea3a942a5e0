//! The runner's steps, in the order in which a command calls them.

use std::sync::Arc;

use iogauge_core::judge::Evidence;
use iogauge_core::runner::{Cancel, Plan, Runner, Sink};
use iogauge_core::state_store::StateStore;
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};

use super::state::StreamRunner;
use crate::verify::StateFolder;

impl Runner for StreamRunner {
    fn plan(&mut self, tests: &[Test]) -> Result<Plan, Refusal> {
        self.tests = tests.to_vec();
        if !self.has_fixed_storage {
            self.build_storage()?;
        }
        self.apply_safety_rules_and_limits()?;
        self.describe_plan()
    }

    fn save_states_in(&mut self, store: Arc<dyn StateStore>) {
        let host_name = self.options.consent.host_name.clone();
        self.state_folder = Some(StateFolder { store, host_name });
    }

    fn prepare(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<Plan, Error> {
        self.prepare_datasets(sink, cancel)?;
        Ok(self.describe_plan()?)
    }

    fn run(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error> {
        if self.must_prepare_again {
            self.prepare_datasets(sink, cancel)?;
        }
        self.must_prepare_again =
            test.streams().iter().any(|stream| stream.trims() || stream.appends())
                || self.storage.stores.iter().any(|store| store.capabilities().holds_objects);
        self.run_test(test, seed, sink, cancel)
    }

    /// An error in one store does not keep the others from being cleaned up.
    fn teardown(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        let mut result = Ok(());
        for store in &mut self.storage.stores {
            if let Err(error) = store.clean_up(self.health, sink) {
                result = Err(error);
            }
        }
        result
    }
}
