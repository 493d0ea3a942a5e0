//! What a runner remembers about its datasets from one run to the next.

use std::collections::BTreeMap;

use crate::assignment::{Assignment, DatasetId};
use crate::dataset::DatasetState;

/// A part of a dataset that is preconditioned as a whole.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PreconditionedRange {
    /// The random number that identifies the dataset. See `DatasetState::salt`.
    salt: u64,
    start_bytes: u64,
    file_bytes: u64,
}

#[derive(Debug, Default)]
pub struct DatasetRegistry {
    states: BTreeMap<DatasetId, DatasetState>,
    preconditioning_passes: BTreeMap<PreconditionedRange, u32>,
}

impl DatasetRegistry {
    pub fn insert(&mut self, assignment: &Assignment, state: DatasetState) {
        self.states.insert(assignment.dataset_id(), state);
    }

    pub fn contains(&self, assignment: &Assignment) -> bool {
        self.states.contains_key(&assignment.dataset_id())
    }

    /// The index of a store, other than the assignment's, that has a dataset with this salt.
    pub fn other_store_with_salt(&self, assignment: &Assignment, salt: u64) -> Option<usize> {
        let with_salt = self.states.iter().filter(|(_, state)| state.salt == salt);
        with_salt.map(|(id, _)| id.store_index).find(|index| *index != assignment.store_index)
    }

    /// Gives an assignment the state of its dataset. That state is new if the dataset is unknown.
    pub fn attach_state(&mut self, assignment: &mut Assignment) {
        let new_state = || DatasetState::new(&assignment.content, assignment.region);
        assignment.state =
            self.states.entry(assignment.dataset_id()).or_insert_with(new_state).clone();
        if !assignment.capabilities.stores_data
            && let Some(tracker) = &assignment.state.tracker
        {
            tracker.disable_checks();
        }
    }

    /// Counts one more preconditioning pass over a working set, unless it has had `pass_count`
    /// already. Returns whether it was counted, in which case the caller must make that pass.
    pub fn claim_preconditioning_pass(&mut self, assignment: &Assignment, pass_count: u32) -> bool {
        let range = PreconditionedRange {
            salt: assignment.state.salt,
            start_bytes: assignment.region.start_bytes,
            file_bytes: assignment.region.file_bytes,
        };
        let passes_made = self.preconditioning_passes.entry(range).or_default();
        if *passes_made >= pass_count {
            return false;
        }
        *passes_made += 1;
        true
    }

    /// Forgets the other verified datasets that an assignment on a file or device is about to
    /// overwrite. They would otherwise be reported as damaged later.
    pub fn forget_overwritten_by(&mut self, writer: &Assignment) {
        self.states.retain(|id, state| {
            let Some(tracker) = &state.tracker else { return true };
            let is_overwritten = id.store_index == writer.store_index
                && state.salt != writer.state.salt
                && tracker.parameters.region.overlaps(&writer.region);
            !is_overwritten
        });
    }
}
