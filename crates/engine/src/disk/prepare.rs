//! Makes the test files, and writes every block of them.

use iogauge_core::runner::{Cancel, Sink};
use iogauge_core::units::{MIB, nanos, show_bytes};
use iogauge_core::workload::{EngineKind, OpKind};
use iogauge_core::{Error, Refusal};

use super::DiskRunner;
use crate::chore::{Chore, Trouble, flush};
use crate::data::Data;
use crate::job::Team;
use crate::layout::Spot;
use crate::stage::Site;

/// However slow the storage, a working set is not shrunk below this.
const LEAST_FITTED_BYTES: u64 = 16 * MIB;

impl DiskRunner {
    pub(super) fn make_files(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<(), Error> {
        let mut waiting = self.datasets(&self.placed()?);
        self.adopt_kept_size(&mut waiting)?;
        waiting.retain(|spot| match self.library.has(spot) {
            true => !self.disks.is_ready(spot),
            false => self.recall(spot).map(|data| self.library.put(spot, data)).is_none(),
        });
        waiting.iter().try_for_each(|spot| self.give_up_on_kept(spot))?;
        let deadline_ns = self.options.fit.map(|fit| self.disks.now_ns() + nanos(fit.prepare_s));
        while !waiting.is_empty() {
            // One set of files on each target at a time: all targets work, and each writes in order.
            let mut busy = Vec::new();
            let is_first = |spot: &mut Spot| {
                (!busy.contains(&spot.target)).then(|| busy.push(spot.target)).is_some()
            };
            let round: Vec<Spot> = waiting.extract_if(.., is_first).collect();
            self.fill(round, deadline_ns, sink, cancel).map_err(|trouble| match trouble {
                Trouble::Error(Error::Failed(why)) => {
                    Error::Failed(format!("while writing the test files, {why}"))
                }
                Trouble::Error(error) => error,
                Trouble::Hung(hung) => {
                    self.hung = true;
                    Error::Failed(format!(
                        "the storage hung while the test files were written: {hung}"
                    ))
                }
            })?;
        }
        Ok(())
    }

    /// Kept, verified data that cannot be taken over may be the evidence of a crash or of damage.
    fn give_up_on_kept(&mut self, spot: &Spot) -> Result<(), Refusal> {
        let kept = self.disks.existing_workdir(spot).and_then(|workdir| workdir.dataset(spot));
        if self.library.has(spot) || !kept.is_some_and(|dataset| dataset.verified && dataset.filled)
        {
            return Ok(());
        }
        let seen = "the kept data is not as a finished run left it, or its state is in another results folder";
        if !self.tests.iter().any(|test| test.writes()) {
            return Err(Refusal::new(
                seen,
                "check it with `iogauge verify`, or remove it with `iogauge clean --kept`",
            ));
        }
        self.notes.push(format!("The test files were made again without being checked: {seen}."));
        Ok(())
    }

    /// Files that an earlier run shrank to fit are the right size for this one too.
    fn adopt_kept_size(&mut self, datasets: &mut Vec<Spot>) -> Result<(), Error> {
        let kept_bytes =
            datasets.iter().map(|spot| self.disks.ready_bytes(spot)).min().unwrap_or(0);
        if self.options.fit.is_some()
            && kept_bytes >= LEAST_FITTED_BYTES
            && datasets.iter().any(|s| kept_bytes < s.region.bytes())
        {
            self.layout.size_cap_bytes = Some(kept_bytes);
            self.notes
                .push(format!("The working set is the {} that was kept.", show_bytes(kept_bytes)));
            *datasets = self.datasets(&self.placed()?);
        }
        Ok(())
    }

    fn fill(
        &mut self,
        mut spots: Vec<Spot>,
        deadline_ns: Option<u64>,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<(), Trouble> {
        for spot in &mut spots {
            spot.data = Data::fresh(spot);
            self.library.put(spot, spot.data.clone());
            let (states, sector_bytes) =
                (self.states(), self.layout.targets[spot.target].alignment_bytes);
            let sizes = spot.content.tree.as_ref().map_or(vec![spot.region.grain_bytes], |shape| {
                shape.sizes.iter().map(|size| size.bytes).collect()
            });
            let workdir = self.disks.workdir(spot.target, self.options.keep)?;
            if let (Some(states), Some(old)) = (states, workdir.dataset(spot)) {
                states.forget(old.salt);
            }
            spot.access = workdir.create_files(
                spot,
                sizes.iter().all(|bytes| bytes % sector_bytes == 0),
                cancel,
            )?;
        }
        spots.retain(|spot| !spot.content.append);
        let total_bytes = spots.iter().map(|spot| spot.region.bytes()).sum();
        let enough = deadline_ns
            .filter(|_| spots.iter().all(|s| s.region.files == 1 && s.content.tree.is_none()))
            .map(|ns| (ns, LEAST_FITTED_BYTES));
        let chore =
            Chore { what: "Writing the test files", engine: EngineKind::Auto, total_bytes, enough };
        let written = chore.run(
            &self.disks,
            Team::for_scan(OpKind::Write, spots.clone(), 0),
            sink,
            cancel,
        )?;
        flush(&self.disks, "Flushing the test files", spots.clone(), sink, cancel)?;
        for (spot, bytes) in spots.iter().zip(written) {
            // The writes of the filling are not those of any run.
            spot.report(&self.disks, &mut Default::default());
            self.save_filled(spot)?;
            let bytes = if enough.is_some() { bytes } else { spot.region.bytes() };
            if bytes < spot.region.bytes() {
                self.layout.size_cap_bytes =
                    Some(bytes.min(self.layout.size_cap_bytes.unwrap_or(bytes)));
                self.notes.push(format!(
                    "The working set is shrunk to the {} that could be written within the budget.",
                    show_bytes(bytes)
                ));
            }
            self.disks
                .workdir(spot.target, self.options.keep)?
                .mark_filled(spot, bytes / u64::from(spot.region.files))?;
        }
        Ok(())
    }
}
