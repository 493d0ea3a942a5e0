//! Keeps the saved states of verified data in step with the runs that write it, so that
//! `iogauge verify` can check the data later.

use std::io;

use iogauge_core::Error;

use super::state::StreamRunner;
use crate::assignment::Assignment;
use crate::layout::TestLayout;
use crate::store::Store;
use crate::verify::{Coverage, StateFolder, holds_dataset};

impl StreamRunner {
    /// Kept data can be checked from the moment that it is filled, even if its test never runs.
    pub(super) fn save_state_after_filling(&self, dataset: &Assignment) -> Result<(), Error> {
        if self.options.keep
            && dataset.content.is_stamped()
            && let Some(state_folder) = &self.state_folder
            && let Some(tracker) = &dataset.state.tracker
        {
            state_folder
                .save(None, &tracker.parameters, &tracker.generations(), Coverage::Exact)
                .map_err(cannot_save_state)?;
        }
        Ok(())
    }

    /// Writing to a file or device destroys any other verified data in the same range. Its state
    /// is forgotten, because checking that data would report false damage.
    pub(super) fn forget_states_about_to_be_overwritten(&mut self, layout: &TestLayout) {
        for assignment in &layout.assignments {
            if !assignment.access.write || !assignment.capabilities.is_one_byte_range {
                continue;
            }
            self.registry.forget_overwritten_by(assignment);
            if let Some(state_folder) = &self.state_folder {
                remove_outdated_states(state_folder, self.storage.store_of(assignment), assignment);
            }
        }
    }
}

/// Removes the saved states that no longer describe a store once `writer` has run on it.
fn remove_outdated_states(state_folder: &StateFolder, store: &dyn Store, writer: &Assignment) {
    for header in state_folder.headers_with_target_path() {
        let salt = header.parameters.salt;
        if salt == writer.state.salt {
            continue;
        }
        let overlaps = header.parameters.region.overlaps(&writer.region);
        let has_same_name = header.host_name == state_folder.host_name
            && header.target_path.as_ref() == Some(&store.target().path);
        // The names of devices can change, so the content decides whether a state is of this store.
        let is_held = || holds_dataset(state_folder, salt, |bytes, at| store.read_at(bytes, at));
        let is_outdated =
            if overlaps { has_same_name || is_held() } else { has_same_name && !is_held() };
        if is_outdated {
            tracing::info!(salt, "removing the state of verified data that is being overwritten");
            state_folder.remove(salt);
        }
    }
}

pub(super) fn cannot_save_state(error: io::Error) -> Error {
    Error::Failed(format!(
        "cannot save the state for `iogauge verify` in the results folder: {error}"
    ))
}
