//! Divides the free space of a directory among the datasets that have `size = "free"`.

use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_core::units::{MIB, show_bytes};
use iogauge_core::workload::{Size, Stream};
use iogauge_host::reserve_bytes;

use super::byte_ranges::ByteRange;

/// A file may take up to this much more than its length.
const ROUNDING_BYTES_PER_FILE: u64 = 64 << 10;

pub fn fills_directory(stream: &Stream, target: &Target) -> bool {
    stream.working_set.size == Some(Size::FreeSpace) && target.kind == TargetKind::Directory
}

/// Gives each such dataset an equal share of what the reserve and the other datasets leave.
/// Returns a note if there is one.
pub fn divide_free_space(
    target: &Target,
    streams: &[&Stream],
    ranges: &mut [ByteRange],
) -> Option<String> {
    let reserved_bytes = reserve_bytes(target.size_bytes);
    let mut taken_bytes = reserved_bytes;
    let mut filling_count = 0;
    for (stream, range) in streams.iter().zip(&*ranges) {
        let file_count = u64::from(stream.working_set.files.unwrap_or(stream.workers));
        let extra_bytes = (range.start_bytes + ROUNDING_BYTES_PER_FILE).saturating_mul(file_count);
        taken_bytes = taken_bytes.saturating_add(extra_bytes);
        if fills_directory(stream, target) {
            filling_count += 1;
        } else {
            taken_bytes = taken_bytes.saturating_add(range.length_bytes);
        }
    }
    let share_bytes = target.size_bytes.saturating_sub(taken_bytes).checked_div(filling_count)?;
    for (stream, range) in streams.iter().zip(ranges) {
        if fills_directory(stream, target) {
            range.length_bytes = share_bytes / MIB * MIB;
        }
    }
    Some(format!(
        "The test takes the {} that is free in {}, less a reserve of {}. So the file system does \
         not become completely full.",
        show_bytes(target.size_bytes),
        target.path,
        show_bytes(reserved_bytes)
    ))
}
