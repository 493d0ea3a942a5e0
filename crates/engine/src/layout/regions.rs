//! Turns a dataset's byte range into a region of whole blocks, or into a tree of files.

use iogauge_core::Refusal;
use iogauge_core::text::counted;
use iogauge_core::units::{GIB, grouped, show_bytes};
use iogauge_core::workload::{FileTree, OpKind, Size, Stream, gcd};

use super::byte_ranges::ByteRange;
use crate::dataset::{DatasetContent, TreeShape};
use crate::region::Region;
use crate::source::WorkerPart;
use crate::store::Store;

const MIN_TREE_FILES_PER_WORKER: u64 = 4;
const MAX_TREE_FILES: u64 = 10_000_000;
const DEFAULT_OBJECT_COUNT: u64 = 1000;
const MAX_DEFAULT_OBJECTS_BYTES: u64 = GIB;

#[derive(Debug)]
pub struct DatasetLayout {
    pub region: Region,
    pub content: DatasetContent,
}

/// `streams` are all that share the dataset, and there is at least one.
pub fn lay_out_dataset(
    store: &dyn Store,
    streams: &[&Stream],
    range: ByteRange,
    notes: &mut Vec<String>,
) -> Result<DatasetLayout, Refusal> {
    let first_stream = streams[0];
    if let Some(tree) = first_stream.tree() {
        if store.capabilities().holds_objects {
            return lay_out_objects(first_stream, tree, range.length_bytes, notes);
        }
        return lay_out_tree(first_stream, tree, range.length_bytes);
    }
    let region = region_of_whole_blocks(store, streams, range, notes)?;
    let mut content = DatasetContent::of_stream(first_stream, None);
    if content.is_appended && store.capabilities().is_one_byte_range {
        content.is_appended = false;
        notes.push(format!(
            "`append` applies only in a directory; {} is overwritten in order.",
            store.target().path
        ));
    }
    Ok(DatasetLayout { region, content })
}

/// Objects cost money and are slow to write, so a bucket has a smaller default than a directory.
fn lay_out_objects(
    stream: &Stream,
    tree: &FileTree,
    mut size_bytes: u64,
    notes: &mut Vec<String>,
) -> Result<DatasetLayout, Refusal> {
    let in_flight_count = u64::from(stream.depth) * u64::from(stream.workers);
    if stream.working_set.size.is_none() {
        let mean_bytes = tree.mean_file_bytes().max(1);
        let default_count = DEFAULT_OBJECT_COUNT.min(MAX_DEFAULT_OBJECTS_BYTES / mean_bytes);
        let min_count = MIN_TREE_FILES_PER_WORKER * u64::from(stream.workers);
        size_bytes = default_count.max(2 * in_flight_count).max(min_count) * mean_bytes;
    }
    let mut layout = lay_out_tree(stream, tree, size_bytes)?;
    layout.content.is_objects = true;
    let object_count = layout.content.tree.as_ref().map_or(0, |shape| shape.file_count);
    if object_count < in_flight_count {
        notes.push(format!(
            "Stream `{}` has only {}, and each takes one operation at a time, so {} cannot be in \
             flight.",
            stream.name,
            counted(object_count, "object"),
            grouped(in_flight_count)
        ));
    }
    Ok(layout)
}

/// The tree has about `size_bytes`, unless the stream gives the number of its files.
fn lay_out_tree(
    stream: &Stream,
    tree: &FileTree,
    size_bytes: u64,
) -> Result<DatasetLayout, Refusal> {
    let mean_file_bytes = tree.mean_file_bytes().max(1);
    let file_count = stream.working_set.files.map_or(size_bytes / mean_file_bytes, u64::from);
    let min_file_count = MIN_TREE_FILES_PER_WORKER * u64::from(stream.workers);
    if !(min_file_count..=MAX_TREE_FILES).contains(&file_count) {
        let cause = format!(
            "the tree would have {}, and the limits are {min_file_count} and {}",
            counted(file_count, "file"),
            grouped(MAX_TREE_FILES)
        );
        let location = stream.origins.of("size").or(stream.origins.of("files"));
        return Err(Refusal::new(cause, "change its `size`, `files` or `file-size`").at(location));
    }
    let shape = TreeShape {
        file_count,
        has_spare_entries: stream.pct_of(OpKind::Create) > 0.0,
        file_sizes: tree.file_sizes.clone(),
    };
    // A tree has no offsets, so its region only gives its size.
    let file_bytes = file_count * mean_file_bytes;
    Ok(DatasetLayout {
        region: Region { file_count: 1, start_bytes: 0, file_bytes, unit_bytes: 1 },
        content: DatasetContent::of_stream(stream, Some(shape)),
    })
}

/// Rounds a range down, so that each file holds whole blocks of every stream that shares it.
fn region_of_whole_blocks(
    store: &dyn Store,
    streams: &[&Stream],
    range: ByteRange,
    notes: &mut Vec<String>,
) -> Result<Region, Refusal> {
    let first_stream = streams[0];
    let file_count = file_count(store, first_stream, notes);
    let common_block_bytes = streams
        .iter()
        .flat_map(|stream| [stream.largest_block_bytes(), stream.step_bytes()])
        .fold(1, least_common_multiple);
    let blocks_per_file = range.length_bytes / u64::from(file_count) / common_block_bytes;
    let region = Region {
        file_count,
        start_bytes: range.start_bytes,
        file_bytes: blocks_per_file * common_block_bytes,
        unit_bytes: unit_bytes(store, streams),
    };

    let dividing_streams = streams.iter().filter(|stream| {
        (!stream.seeks() || stream.visits_each_block_once()) && !stream.offsets.has_worker_offset()
    });
    let min_block_count = dividing_streams.map(|stream| stream.workers).fold(file_count, u32::max);
    let min_bytes = common_block_bytes.saturating_mul(min_block_count.into());
    if region.total_bytes() < min_bytes {
        let cause = format!(
            "a working set of {} in {} is too small: it needs {} of {}, one for each file or \
             sequential worker",
            show_bytes(range.length_bytes),
            store.target().path,
            counted(min_block_count.into(), "block"),
            show_bytes(common_block_bytes)
        );
        let fix = format!("use a `size` and a target of {} or more", show_bytes(min_bytes));
        return Err(Refusal::new(cause, fix).at(first_stream.origins.of("size")));
    }

    for stream in streams {
        check_workers_fit(stream, region)?;
        check_listed_blocks_exist(stream, region)?;
    }

    let was_exact_size_given =
        first_stream.working_set.size == Some(Size::Bytes(range.length_bytes));
    if was_exact_size_given && region.total_bytes() != range.length_bytes {
        notes.push(format!(
            "A size of {} bytes is rounded down to {}, which is whole blocks.",
            grouped(range.length_bytes),
            grouped(region.total_bytes())
        ));
    }
    Ok(region)
}

/// With a `worker-offset`, even the last worker must have room for its largest block.
fn check_workers_fit(stream: &Stream, region: Region) -> Result<(), Refusal> {
    let Some(offset_bytes) = stream.offsets.worker_offset_bytes else { return Ok(()) };
    let block_bytes = stream.largest_block_bytes();
    if stream.offsets.worker_size_bytes.is_some_and(|size_bytes| size_bytes < block_bytes) {
        let cause = format!("`worker-size` is less than a block of {}", show_bytes(block_bytes));
        let refusal = Refusal::new(cause, "use a larger `worker-size`");
        return Err(refusal.at(stream.origins.of("worker-size")));
    }
    let last_start_bytes = offset_bytes.saturating_mul(u64::from(stream.workers) - 1);
    if last_start_bytes.saturating_add(block_bytes) > region.total_bytes() {
        let cause = format!(
            "the last of {} would start at {}, and the working set has only {}",
            counted(stream.workers.into(), "worker"),
            show_bytes(last_start_bytes),
            show_bytes(region.total_bytes())
        );
        let fix = "use a smaller `worker-offset`, fewer `workers` or a larger `size`";
        return Err(Refusal::new(cause, fix).at(stream.origins.of("worker-offset")));
    }
    Ok(())
}

/// Each block of a `block-order` must lie within the part of even the last worker.
fn check_listed_blocks_exist(stream: &Stream, region: Region) -> Result<(), Refusal> {
    let Some(&highest_block) = stream.offsets.block_order.iter().max() else { return Ok(()) };
    let units = WorkerPart::new(stream, region, stream.workers - 1).random;
    let block_count = (units.end - units.start) * region.unit_bytes / stream.step_bytes();
    if highest_block < block_count {
        return Ok(());
    }
    let cause = format!(
        "`block-order` names block {highest_block}, and the working set has only {}, counted from 0",
        counted(block_count, "block")
    );
    let refusal = Refusal::new(cause, "use lower numbers, or a larger `size`");
    Err(refusal.at(stream.origins.of("block-order")))
}

fn file_count(store: &dyn Store, stream: &Stream, notes: &mut Vec<String>) -> u32 {
    // Each appending worker needs a file of its own.
    let default_count = if stream.appends() { stream.workers } else { 1 };
    let file_count = stream.working_set.files.unwrap_or(default_count);
    if file_count > 1 && store.capabilities().is_one_byte_range {
        let path = &store.target().path;
        notes.push(format!("`files` applies only in a directory; {path} is used as one file."));
        return 1;
    }
    file_count
}

/// The largest size of which every offset and every block size of the streams is a multiple.
fn unit_bytes(store: &dyn Store, streams: &[&Stream]) -> u64 {
    let first_stream = streams[0];
    match first_stream.replay() {
        None => streams.iter().map(|stream| stream.grain_bytes()).fold(0, gcd),
        // The operations of a trace are rounded to what the target accepts while it is replayed.
        Some(_) if first_stream.io.buffered => 1,
        Some(_) => store.target().alignment_bytes,
    }
}

fn least_common_multiple(a: u64, b: u64) -> u64 {
    (a / gcd(a, b)).saturating_mul(b)
}
