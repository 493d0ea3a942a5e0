//! Gives the datasets of the streams with `dedupe-across-streams` one pool of blocks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::test_layout::TestLayout;
use crate::assignment::Assignment;
use crate::dataset::DuplicatePool;
use crate::random::random_u64;

/// A command lays its tests out many times, and must get the same pool each time. The next command
/// must get another, or the storage would already have all of its blocks.
static SALT: LazyLock<u64> = LazyLock::new(random_u64);

pub fn share_duplicates(layout: &mut TestLayout) {
    let streams = layout.test.streams();
    let shares = |assignment: &Assignment| {
        let content = &streams[assignment.stream_index].content;
        content.dedupe_across_streams && content.dedupe > 1.0
    };
    let sizes_bytes: BTreeMap<_, u64> = (layout.assignments.iter())
        .filter(|assignment| shares(assignment))
        .map(|assignment| (assignment.dataset_id(), assignment.region.total_bytes()))
        .collect();
    let data_bytes = sizes_bytes.into_values().fold(0, u64::saturating_add);
    for assignment in layout.assignments.iter_mut().filter(|assignment| shares(assignment)) {
        assignment.content.shared_duplicates = Some(DuplicatePool { data_bytes, salt: *SALT });
        let data_name = streams[assignment.stream_index].data_name();
        assignment.dataset_key = assignment.content.key(data_name, assignment.region);
    }
}
