//! Works out how large a volume the tests need, before there is one to plan them on.

use std::collections::BTreeMap;

use iogauge_core::Refusal;
use iogauge_core::schema::v1::pods::VolumeMode;
use iogauge_core::units::{GIB, KIB, MIB};
use iogauge_core::workload::{Benchmark, OpKind, Size, Stream, Test};

/// The default size of a working set in a directory.
const DEFAULT_WORKING_SET_BYTES: u64 = 4 * GIB;
/// A file system takes some of its volume, and iogauge leaves a tenth of the rest free.
const FILE_SYSTEM_FACTOR: f64 = 1.25;
const FILE_SYSTEM_BYTES: u64 = 256 * MIB;
/// By default, ext4 has one inode for this much space.
const BYTES_PER_INODE: u64 = 16 * KIB;
const WAREHOUSE_BYTES: u64 = 105_000_000;
/// A database also needs room for its log, and for sorting while it is loaded.
const DATABASE_FACTOR: u64 = 3;

#[derive(Debug, Clone, Copy)]
pub struct SpaceDemand<'a> {
    pub tests: &'a [Test],
    /// Whether the command keeps its working set to half of the free space, as `quick` does.
    pub leaves_half_free: bool,
}

impl SpaceDemand<'_> {
    /// The size is in whole GiB, because many provisioners take nothing else.
    pub fn volume_bytes(&self, mode: VolumeMode, pods_on_volume: usize) -> Result<u64, Refusal> {
        let bytes = match mode {
            VolumeMode::Block => {
                // Each test lays its working sets out from the start of the device.
                let mut largest_bytes = 0;
                for test in self.tests {
                    largest_bytes = data_bytes(std::slice::from_ref(test))?.max(largest_bytes);
                }
                largest_bytes as f64 * pods_on_volume as f64
            }
            VolumeMode::File => {
                let copies = pods_on_volume.max(if self.leaves_half_free { 2 } else { 1 });
                data_bytes(self.tests)? as f64 * copies as f64 * FILE_SYSTEM_FACTOR
                    + FILE_SYSTEM_BYTES as f64
            }
        };
        Ok(((bytes / GIB as f64).ceil().max(1.0) as u64).saturating_mul(GIB))
    }
}

/// The data of all tests exists at the same time. Data that they can share counts once.
fn data_bytes(tests: &[Test]) -> Result<u64, Refusal> {
    let mut bytes_by_dataset = BTreeMap::new();
    let mut add = |key: String, bytes: u64| {
        let largest_bytes = bytes_by_dataset.entry(key).or_insert(0);
        *largest_bytes = bytes.max(*largest_bytes);
    };
    for test in tests {
        for stream in test.streams() {
            add(dataset_key(stream), stream_bytes(stream)?);
        }
        if let Some(database) = test.load.database() {
            let bytes = match database.benchmark {
                Benchmark::Orders { warehouses, .. } => {
                    warehouses.map(|count| u64::from(count) * WAREHOUSE_BYTES)
                }
                Benchmark::Mailbox { size_bytes } => size_bytes,
            };
            let bytes = bytes.unwrap_or(DEFAULT_WORKING_SET_BYTES).saturating_mul(DATABASE_FACTOR);
            add(format!("{:?}", database.benchmark), bytes);
        } else if test.is_application() {
            add("command".to_owned(), DEFAULT_WORKING_SET_BYTES);
        }
    }
    Ok(bytes_by_dataset.into_values().fold(0, u64::saturating_add))
}

/// Two streams with the same key work on the same files. Plain data also serves any smaller working
/// set, but other data must match in its whole layout.
fn dataset_key(stream: &Stream) -> String {
    let working_set = &stream.working_set;
    let file_count = working_set.files.or(stream.appends().then_some(stream.workers));
    let content = &stream.content;
    let exact_layout = (content.verify || content.dedupe > 1.0 || stream.is_tree()).then(|| {
        let block_sizes = Vec::from_iter(stream.block_sizes());
        (working_set.size, working_set.offset_bytes, block_sizes, stream.tree())
    });
    format!("{:?}", (stream.data_name(), file_count, content, stream.appends(), exact_layout))
}

fn stream_bytes(stream: &Stream) -> Result<u64, Refusal> {
    let working_set = &stream.working_set;
    let size_bytes = match working_set.size {
        None => DEFAULT_WORKING_SET_BYTES,
        Some(Size::Bytes(bytes)) => bytes,
        Some(_) => {
            let refusal = Refusal::new(
                "this `size` depends on the volume or the node, so no volume can be sized from it",
                "give --volume-size, or a `size` in bytes",
            );
            return Err(refusal.at(stream.origins.of("size")));
        }
    };
    let Some(tree) = stream.tree() else {
        let file_count = u64::from(working_set.files.unwrap_or(1));
        let skipped_bytes = working_set.offset_bytes.unwrap_or(0).saturating_mul(file_count);
        return Ok(size_bytes.saturating_add(skipped_bytes));
    };
    let mean_file_bytes = tree.mean_file_bytes().max(1);
    let file_count = working_set.files.map_or(size_bytes / mean_file_bytes, u64::from);
    // A tree in which files are created has spare entries.
    let entry_count = if stream.pct_of(OpKind::Create) > 0.0 { 2 } else { 1 };
    let bytes_per_file = (mean_file_bytes + 4 * KIB).max(BYTES_PER_INODE);
    Ok(file_count.saturating_mul(bytes_per_file).saturating_mul(entry_count))
}
