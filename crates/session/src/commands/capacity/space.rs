//! Checks that a candidate can hold the application's data. The test files cover only the blocks
//! that were used during the capture, so they may fit where the data does not.

use std::collections::BTreeMap;

use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_core::schema::v1::result::LackOfSpace;
use iogauge_core::workload::Test;

pub fn lack_of_space<'a>(
    test: &Test,
    targets: impl Iterator<Item = &'a Target>,
) -> Option<LackOfSpace> {
    let data_bytes = test.captured?.data_bytes?;
    // Directories on one file system share its free space.
    let mut bytes_by_volume = BTreeMap::new();
    for target in targets {
        let volume = match (target.kind, &target.file_system) {
            (TargetKind::Directory, Some(file_system)) => &file_system.source,
            (TargetKind::Device, _) => &target.path,
            _ => return None,
        };
        bytes_by_volume.insert(volume, target.size_bytes);
    }
    let free_bytes: u64 = bytes_by_volume.values().sum();
    let is_lacking = !bytes_by_volume.is_empty() && free_bytes < data_bytes;
    is_lacking.then_some(LackOfSpace { data_bytes, free_bytes })
}
