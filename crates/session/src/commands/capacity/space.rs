//! Checks that a candidate can hold the application's data. The test files cover only the blocks
//! that were used during the capture, so they may fit where the data does not.

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_core::text::listed;
use iogauge_core::units::{exact_bytes, show_bytes};
use iogauge_core::workload::Test;

pub fn check_room_for_data<'a>(
    test: &Test,
    targets: impl Iterator<Item = &'a Target>,
) -> Result<(), Refusal> {
    let Some(data_bytes) = test.captured.and_then(|it| it.data_bytes) else { return Ok(()) };
    let mut paths = Vec::new();
    // Directories on one file system share its free space.
    let mut bytes_by_volume = BTreeMap::new();
    for target in targets {
        let volume = match (target.kind, &target.file_system) {
            (TargetKind::Directory, Some(file_system)) => &file_system.source,
            (TargetKind::Device, _) => &target.path,
            _ => return Ok(()),
        };
        paths.push(&target.path);
        bytes_by_volume.insert(volume, target.size_bytes);
    }
    let free_bytes: u64 = bytes_by_volume.values().sum();
    if paths.is_empty() || free_bytes >= data_bytes {
        return Ok(());
    }
    Err(Refusal::new(
        format!(
            "the data does not fit: the captured folder holds {}, and there is room for {} in {}",
            show_bytes(data_bytes),
            show_bytes(free_bytes),
            listed(&paths)
        ),
        format!(
            "choose larger storage. To test only its speed, remove `data:{}` from `captured` in \
             the workload file",
            exact_bytes(data_bytes)
        ),
    ))
}
