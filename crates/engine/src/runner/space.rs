//! Refuses a plan whose data would not fit: in a thin pool, in the free space, or in the number of
//! files that a file system has room for.

use iogauge_core::Refusal;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::text::counted;
use iogauge_core::units::{GIB, grouped};
use iogauge_host::prelude::*;
use iogauge_host::{PlannedWrite, check_thin_pools};

use super::datasets::datasets_to_create;
use crate::assignment::Assignment;
use crate::free_space::{SpaceUser, check_free_space};
use crate::layout::TestLayout;
use crate::region::Region;
use crate::storage::Storage;

/// Returns a note for each thin pool that the plan takes space from.
pub fn check_space(storage: &Storage, layouts: &[TestLayout]) -> Result<Vec<String>, Refusal> {
    let mut datasets = datasets_to_create(storage, layouts);
    datasets.retain(|dataset| !dataset.capabilities.holds_objects);
    let missing_datasets: Vec<&Assignment> =
        datasets.iter().filter(|dataset| !storage.is_ready(dataset)).collect();
    let notes =
        check_thin_pools(&System::live(), &planned_writes(storage, layouts, &missing_datasets))?;
    for dataset in &datasets {
        check_file_system(storage, layouts, dataset, &missing_datasets)?;
    }
    Ok(notes)
}

/// How much each store may take from a thin pool below it.
fn planned_writes<'a>(
    storage: &'a Storage,
    layouts: &[TestLayout],
    missing_datasets: &[&Assignment],
) -> Vec<PlannedWrite<'a>> {
    let mut writes = Vec::new();
    for (store_index, store) in storage.stores.iter().enumerate() {
        let bytes = if store.datasets().is_some() {
            // Files that are created again may land on other blocks, so they count in full.
            missing_datasets
                .iter()
                .filter(|dataset| dataset.store_index == store_index)
                .map(|dataset| dataset.region.space_bytes())
                .fold(0, u64::saturating_add)
        } else {
            let written_regions = layouts
                .iter()
                .flat_map(|layout| &layout.assignments)
                .filter(|assignment| {
                    assignment.store_index == store_index && assignment.access.write
                })
                .map(|assignment| assignment.region);
            covered_bytes(written_regions.collect())
        };
        writes.push(PlannedWrite { target: store.target(), bytes });
    }
    writes
}

/// The total size of some regions of one file or device, with overlaps counted once.
fn covered_bytes(mut regions: Vec<Region>) -> u64 {
    regions.sort_by_key(|region| region.start_bytes);
    let mut total_bytes = 0;
    let mut counted_end_bytes = 0;
    for region in regions {
        total_bytes += region.end_bytes().saturating_sub(region.start_bytes.max(counted_end_bytes));
        counted_end_bytes = counted_end_bytes.max(region.end_bytes());
    }
    total_bytes
}

/// Checks the file system that `dataset` is on, for all the missing datasets that share it.
fn check_file_system(
    storage: &Storage,
    layouts: &[TestLayout],
    dataset: &Assignment,
    missing_datasets: &[&Assignment],
) -> Result<(), Refusal> {
    let store = storage.store_of(dataset);
    let target = store.target();
    let mut needed_bytes: u64 = 0;
    let mut needed_files = 0;
    for missing in missing_datasets {
        if share_free_space(target, storage.store_of(missing).target()) {
            let freed_bytes =
                storage.existing_dataset(missing).map_or(0, |existing| existing.bytes);
            let extra_bytes = missing.region.space_bytes().saturating_sub(freed_bytes);
            needed_bytes = needed_bytes.saturating_add(extra_bytes);
            needed_files += missing.max_file_count();
        }
    }
    let location_of = |key: &str| {
        let mut streams = layouts.iter().flat_map(|layout| layout.test.streams());
        streams.find_map(|stream| stream.origins.of(key))
    };
    check_free_space(target, needed_bytes, SpaceUser::TestFiles)
        .map_err(|refusal| refusal.at(location_of("size")))?;

    // A tenth of the free files is left for other programs.
    if let Some(free_files) = store.datasets().and_then(|datasets| datasets.free_file_count())
        && needed_files > free_files - free_files / 10
    {
        let cause = format!(
            "{} has room for {}, and the test needs {}",
            target.path,
            counted(free_files, "more file"),
            grouped(needed_files)
        );
        return Err(Refusal::new(cause, "use fewer files").at(location_of("files")));
    }
    Ok(())
}

/// Whether two directories seem to be on the same file system. Unrelated file systems can have the
/// same source, as all of type tmpfs do, so their free space must also be about equal.
fn share_free_space(first: &Target, second: &Target) -> bool {
    match (&first.file_system, &second.file_system) {
        (Some(first_fs), Some(second_fs)) => {
            first_fs.source == second_fs.source
                && first_fs.kind == second_fs.kind
                && first.size_bytes / GIB == second.size_bytes / GIB
        }
        (None, None) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_regions_count_once() {
        let region = |start_bytes, file_bytes| Region {
            file_count: 1,
            start_bytes,
            file_bytes,
            unit_bytes: 1,
        };
        let regions = vec![region(50, 10), region(0, 20), region(5, 5), region(10, 20)];
        assert_eq!(covered_bytes(regions), 40);
    }
}
