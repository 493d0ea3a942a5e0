//! The end of a verified run: every write is flushed, read back and checked.

use std::time::Duration;

use iogauge_core::judge::corruption_error;
use iogauge_core::runner::Cancel;
use iogauge_core::schema::v1::result::Integrity;

use super::context::{RunContext, TaskError};
use super::unmeasured::{UnmeasuredTask, flush};
use crate::assignment::Assignment;
use crate::layout::TestLayout;
use crate::source::ScanKind;
use crate::storage::Storage;

/// After Ctrl-C, the flush of verified data gets this long.
const FLUSH_TIME_AFTER_CANCEL: Duration = Duration::from_secs(1);

/// One assignment for each verified dataset. It has write access if any stream writes the dataset.
pub fn verified_datasets(assignments: &[Assignment]) -> Vec<Assignment> {
    let mut datasets: Vec<Assignment> = Vec::new();
    for assignment in assignments.iter().filter(|assignment| assignment.state.is_verified()) {
        match datasets.iter_mut().find(|dataset| dataset.state.salt == assignment.state.salt) {
            Some(dataset) => dataset.access.write |= assignment.access.write,
            None => datasets.push(assignment.clone()),
        }
    }
    datasets
}

/// How a run ended, once its verified data has been dealt with.
#[derive(Debug)]
pub struct VerifiedEnd {
    pub result: Result<(), TaskError>,
    /// Whether all verified data was flushed after its last write.
    pub is_flushed: bool,
    /// This is `None` if the run has no verified data.
    pub integrity: Option<Integrity>,
}

/// Flushes the verified data and reads it back, as far as the way in which the run ended allows.
///
/// If the run did not succeed, the data is not read back. It is still flushed if `is_flush_quick`,
/// because `iogauge verify` can then check it exactly.
pub fn verify_after_run(
    context: &mut RunContext<'_>,
    layout: &TestLayout,
    mut result: Result<(), TaskError>,
    is_flush_quick: bool,
) -> VerifiedEnd {
    let datasets = verified_datasets(&layout.assignments);
    if datasets.is_empty() {
        return VerifiedEnd { result, is_flushed: false, integrity: None };
    }
    let mut written_datasets = datasets.clone();
    written_datasets.retain(|dataset| dataset.access.write && dataset.capabilities.stores_data);

    let mut is_flushed = false;
    if result.is_ok() || is_flush_quick {
        let flush_result = flush_even_if_cancelled(context, written_datasets.clone());
        is_flushed = flush_result.is_ok();
        result = result.and(flush_result);
    }
    if result.is_ok() {
        result = read_back_new_writes(context, &written_datasets);
    }
    let existing_datasets = existing_datasets(layout);
    if result.is_ok() {
        // The load may have left blocks out, or have read them from a cache. "Intact" must cover
        // them all.
        result = existing_datasets.iter().try_for_each(|dataset| read_back(context, dataset, 1));
    }

    let trackers = existing_datasets.iter().filter_map(|dataset| dataset.state.tracker.as_ref());
    let mut integrity = Integrity {
        read_back: result.is_ok(),
        unwritten_blocks: trackers.map(|tracker| tracker.unwritten_block_count()).sum(),
        ..Integrity::default()
    };
    for dataset in &datasets {
        collect_findings(context.storage, dataset, &mut integrity);
    }
    // Corruption outranks every other error but a hang, which decides how the run is cleaned up.
    let has_hung = result.as_ref().is_err_and(TaskError::is_hang);
    if !has_hung && let Some(corruption) = corruption_error(&integrity) {
        result = Err(TaskError::failed(corruption));
    }
    VerifiedEnd { result, is_flushed, integrity: Some(integrity) }
}

fn flush_even_if_cancelled(
    context: &mut RunContext<'_>,
    datasets: Vec<Assignment>,
) -> Result<(), TaskError> {
    let cancel = if context.cancel.is_requested() {
        cancel_after(FLUSH_TIME_AFTER_CANCEL)
    } else {
        context.cancel.clone()
    };
    let mut context = RunContext { storage: context.storage, sink: context.sink, cancel: &cancel };
    flush(&mut context, "Flushing", datasets)
}

/// A request to stop that is made after a delay.
fn cancel_after(delay: Duration) -> Cancel {
    let cancel = Cancel::default();
    let delayed_cancel = cancel.clone();
    let timer = std::thread::Builder::new().spawn(move || {
        std::thread::sleep(delay);
        delayed_cancel.request();
    });
    if timer.is_err() {
        cancel.request();
    }
    cancel
}

fn read_back_new_writes(
    context: &mut RunContext<'_>,
    datasets: &[Assignment],
) -> Result<(), TaskError> {
    for dataset in datasets {
        // The first write of each block in a test file only filled it, and is not part of any run.
        let was_filled = context.storage.store_of(dataset).datasets().is_some();
        let min_generation = if was_filled { 2 } else { 1 };
        read_back(context, dataset, min_generation)?;
    }
    Ok(())
}

/// The datasets that streams with `verify-existing` check.
fn existing_datasets(layout: &TestLayout) -> Vec<Assignment> {
    let mut assignments = layout.assignments.clone();
    assignments.retain(|it| layout.stream_of(it).verify_existing && it.capabilities.stores_data);
    verified_datasets(&assignments)
}

/// Reads and checks every block that has been written at least `min_generation` times.
pub fn read_back(
    context: &mut RunContext<'_>,
    dataset: &Assignment,
    min_generation: u32,
) -> Result<(), TaskError> {
    let uncached_access = context.storage.store_of(dataset).bypass_cache(dataset);
    let task = UnmeasuredTask {
        description: "Checking the data",
        scan: ScanKind::ReadBack { min_generation },
        assignments: vec![dataset.with_access(uncached_access)],
        budget: None,
    };
    task.run(context)?;
    Ok(())
}

/// Adds to `integrity` what verification has counted and found in a dataset since the last call.
pub fn collect_findings(storage: &Storage, dataset: &Assignment, integrity: &mut Integrity) {
    let store = storage.store_of(dataset);
    if let Some(objects) = &dataset.state.objects {
        let name_of = |entry_index| store.object_name(dataset, entry_index).unwrap_or_default();
        objects.move_findings_to(integrity, name_of);
    }
    if let Some(tracker) = &dataset.state.tracker {
        tracker.move_findings_to(integrity, |file_index| store.file_name(dataset, file_index));
    }
}
