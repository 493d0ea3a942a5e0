//! Keeps the saved state of verified data in step with the runs that write it.

use std::sync::Arc;

use iogauge_core::Error;
use iogauge_core::evidence::Ending;
use iogauge_core::workload::Test;

use super::DiskRunner;
use super::recheck::holds;
use super::site::Place;
use crate::data::Data;
use crate::layout::Spot;
use crate::verify::{Keeper, Ledger, States, verified};

impl DiskRunner {
    pub(super) fn states(&self) -> Option<States> {
        self.state_dir.clone().map(States)
    }

    /// What is known about kept files that are whole. `None` if they have to be made again.
    pub(super) fn recall(&self, spot: &Spot) -> Option<Data> {
        let workdir = self.disks.existing_workdir(spot)?;
        let salt = workdir.dataset(spot).filter(|_| self.disks.is_ready(spot))?.salt;
        let ledger = match spot.content.verify {
            true => Some(
                self.states()?
                    .load(salt)
                    .ok()
                    .filter(|ledger| !ledger.after_crash && ledger.terms.region == spot.region)?,
            ),
            false => None,
        };
        let tree = match &spot.content.tree {
            Some(shape) => Some(workdir.tree(spot)?.survey(shape)?),
            None => None,
        };
        Some(Data { salt, ledger: ledger.map(Arc::new), tree: tree.map(Arc::new) })
    }

    /// Kept data can be checked from the moment it is filled, whether or not its test gets to run.
    pub(super) fn save_filled(&self, spot: &Spot) -> Result<(), Error> {
        match (self.states().filter(|_| self.options.keep), &spot.data.ledger) {
            (Some(states), Some(ledger)) => {
                states.save(None, ledger.terms, &ledger.snapshot(), true).map_err(unsaved)
            }
            _ => Ok(()),
        }
    }

    /// Writing to a file or device voids whatever else was known to be in the same range.
    pub(super) fn forget_overwritten(&mut self, spots: &[Spot]) {
        for spot in spots.iter().filter(|spot| spot.access.write) {
            let Place::Existing { found, .. } = &self.disks.places[spot.target] else { continue };
            self.library.forget_under(spot);
            let Some(states) = self.states() else { continue };
            for saved in
                states.of_targets().into_iter().filter(|saved| saved.terms.salt != spot.data.salt)
            {
                // Names change hands, so the content says whether the state is about this target.
                let is_here =
                    states.load(saved.terms.salt).is_ok_and(|ledger| holds(&found.path, &ledger));
                let is_void = if is_here {
                    saved.terms.region.overlaps(&spot.region)
                } else {
                    saved.target.as_ref() == Some(&found.target.path)
                };
                if is_void {
                    states.forget(saved.terms.salt);
                }
            }
        }
    }

    /// A keeper for each piece of verified data that will outlive the command.
    pub(super) fn start_keepers(
        &self,
        test: &Test,
        spots: &[Spot],
    ) -> Result<Vec<(Keeper, Arc<Ledger>)>, Error> {
        let mut keepers = Vec::new();
        for spot in verified(spots) {
            let target = match &self.disks.places[spot.target] {
                Place::Existing { found, .. } if spot.access.write => {
                    Some(found.target.path.clone())
                }
                Place::Directory { .. } if self.options.keep => None,
                _ => continue,
            };
            let (Some(states), Some(ledger)) = (self.states(), spot.data.ledger.clone()) else {
                continue;
            };
            let mut sharers = spots
                .iter()
                .filter(|other| other.data.salt == spot.data.salt)
                .map(|other| &test.streams[other.stream]);
            let write_through = sharers.all(|stream| stream.write_through || !stream.writes());
            keepers.push((
                Keeper::start(states, target, ledger.clone(), write_through).map_err(unsaved)?,
                ledger,
            ));
        }
        Ok(keepers)
    }
}

pub fn finish_keepers(
    keepers: Vec<(Keeper, Arc<Ledger>)>,
    ending: &Ending,
    flushed: bool,
) -> Result<(), Error> {
    // The state may lie on the storage that hung; dropping a keeper does not wait for it.
    let alive = keepers.into_iter().filter(|_| ending.hung.is_none());
    alive
        .map(|(keeper, ledger)| keeper.finish(flushed && ledger.is_settled()).map_err(unsaved))
        .fold(Ok(()), Result::and)
}

fn unsaved(error: std::io::Error) -> Error {
    Error::Failed(format!(
        "cannot save the state for `iogauge verify` in the results folder: {error}"
    ))
}
