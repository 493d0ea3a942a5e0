//! Works out which datasets the tests need in the stores that have to create them.

use std::collections::BTreeMap;

use crate::assignment::{Assignment, DatasetId};
use crate::layout::TestLayout;
use crate::storage::Storage;

const PAGE_BYTES: u64 = 4096;

/// One assignment for each dataset that has to be created, large enough for every test that uses
/// it. They are in the order of their stores.
pub fn datasets_to_create(storage: &Storage, layouts: &[TestLayout]) -> Vec<Assignment> {
    let mut datasets: BTreeMap<DatasetId, Assignment> = BTreeMap::new();
    for assignment in layouts.iter().flat_map(|layout| &layout.assignments) {
        let store = storage.store_of(assignment);
        if store.datasets().is_none() {
            continue;
        }
        let dataset = datasets.entry(assignment.dataset_id()).or_insert_with(|| assignment.clone());
        dataset.access.direct |= assignment.access.direct;
        // The store must know of the smallest parts, to find every upload that may be unfinished.
        let part_sizes = dataset.transfer.part_bytes.into_iter();
        dataset.transfer.part_bytes = part_sizes.chain(assignment.transfer.part_bytes).min();
        if let Some(shape) = &assignment.content.tree {
            dataset.region.file_bytes = shape.max_space_bytes();
        } else if !assignment.content.is_verified {
            // With whole pages, the files can be filled by direct I/O whatever the block size.
            let page_bytes = store.target().alignment_bytes.max(PAGE_BYTES);
            let end_bytes = dataset.region.end_bytes().max(assignment.region.end_bytes());
            // Duplicates are counted within the working set. Other data is the same at any offset.
            if assignment.content.dedupe_ratio <= 1.0 {
                dataset.region.start_bytes = 0;
            }
            let file_bytes = end_bytes - dataset.region.start_bytes;
            dataset.region.file_bytes = file_bytes.next_multiple_of(page_bytes);
            dataset.region.unit_bytes = page_bytes;
        }
    }
    datasets.into_values().collect()
}
