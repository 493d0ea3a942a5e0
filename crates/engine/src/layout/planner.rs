//! Assigns each stream of a test to its stores, and lays out the datasets on each store.

use iogauge_core::Refusal;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::units::grouped;
use iogauge_core::workload::{OnError, Stream, Test};
use iogauge_host::Access;

use super::alignment::{check_alignment, widen_sector_alignment};
use super::byte_ranges::{ByteRange, HostShare, SharedSpace, separate_range};
use super::free_space::divide_free_space;
use super::object_rules::check_stream_suits_store;
use super::regions::{DatasetLayout, lay_out_dataset};
use super::shared_duplicates::share_duplicates;
use super::test_layout::TestLayout;
use crate::assignment::Assignment;
use crate::dataset::{DatasetContent, DatasetState};
use crate::pinning::{CpuTopology, Pinning};
use crate::region::Region;
use crate::store::Store;

const MAX_WORKERS: u64 = 4096;

/// What a layout needs to know about the machine.
#[derive(Debug, Clone, Default)]
pub struct Machine {
    pub memory_bytes: Option<u64>,
    pub topology: CpuTopology,
}

#[derive(Debug)]
pub struct LayoutPlanner<'a> {
    pub stores: &'a [Box<dyn Store>],
    /// A stream that names no role runs on this many stores, from the start of `stores`.
    pub default_store_count: usize,
    pub machine: &'a Machine,
    /// A dataset that has files of its own is shrunk to this size.
    pub max_dataset_bytes: Option<u64>,
    pub host_share: Option<HostShare>,
}

/// The streams that work on one dataset of a store.
struct DatasetUsers<'a> {
    stream_indexes: Vec<usize>,
    /// In the same order. The first decides the size and the content of the dataset.
    streams: Vec<&'a Stream>,
}

/// A dataset that has already been given its region of a file or device.
struct PlacedDataset<'a> {
    region: Region,
    first_stream: &'a Stream,
}

impl LayoutPlanner<'_> {
    pub fn lay_out(&self, test: &Test) -> Result<TestLayout, Refusal> {
        let mut layout = TestLayout {
            test: test.clone(),
            assignments: Vec::new(),
            has_overlapping_datasets: false,
            notes: Vec::new(),
            run_notes: Vec::new(),
        };
        let mut stores_by_stream = Vec::new();
        for stream in test.streams() {
            stores_by_stream.push(self.stores_for_stream(test, stream, &mut layout.notes)?);
        }
        check_worker_count(test, &stores_by_stream)?;

        for (stream, store_indexes) in layout.test.streams_mut().iter_mut().zip(&stores_by_stream) {
            let targets = store_indexes.iter().map(|&index| self.stores[index].target());
            let sector_bytes = targets.map(|target| target.alignment_bytes).max().unwrap_or(1);
            if let Some(note) = widen_sector_alignment(stream, sector_bytes) {
                layout.notes.push(note);
            }
        }
        for store_index in 0..self.stores.len() {
            let stream_indexes: Vec<usize> = (0..stores_by_stream.len())
                .filter(|&stream_index| stores_by_stream[stream_index].contains(&store_index))
                .collect();
            self.lay_out_store(store_index, &stream_indexes, &mut layout)?;
        }
        for assignment in &mut layout.assignments {
            let stream = &test.streams()[assignment.stream_index];
            let target = self.stores[assignment.store_index].target();
            assignment.pinning = self.machine.topology.pinning(stream, target)?;
            assignment.access.write |= test.precondition > 0;
        }
        layout
            .assignments
            .sort_by_key(|assignment| (assignment.stream_index, assignment.store_index));
        share_duplicates(&mut layout);
        fill_in_sizes(&mut layout);
        Ok(layout)
    }

    /// The indexes of the stores that a stream runs on.
    fn stores_for_stream(
        &self,
        test: &Test,
        stream: &Stream,
        notes: &mut Vec<String>,
    ) -> Result<Vec<usize>, Refusal> {
        let replacements = self
            .find_stores(|store| store.capabilities().replaces_targets_for == Some(test.engine));
        let store_indexes = match &stream.working_set.target {
            _ if !replacements.is_empty() => replacements,
            None => (0..self.default_store_count).collect(),
            Some(role) => self.stores_with_role(role, notes),
        };
        if store_indexes.len() > 1 && stream.replay().is_some() {
            return Err(Refusal::new("a trace is replayed on one target", "name only one target"));
        }
        if store_indexes.is_empty() {
            return Err(Refusal::new(
                format!("stream `{}` has no target", stream.name),
                "name a directory, file or device, as in `iogauge run /mnt/data`",
            ));
        }
        Ok(store_indexes)
    }

    fn stores_with_role(&self, role: &String, notes: &mut Vec<String>) -> Vec<usize> {
        let bound_stores = self.find_stores(|store| store.target().roles.contains(role));
        if bound_stores.is_empty() && self.default_store_count > 0 {
            notes.push(format!(
                "The streams for `{role}` run on the first target too. To give them other storage, \
                 add `--bind {role}=PATH`."
            ));
            return vec![0];
        }
        bound_stores
    }

    fn find_stores(&self, is_wanted: impl Fn(&dyn Store) -> bool) -> Vec<usize> {
        (0..self.stores.len()).filter(|&index| is_wanted(self.stores[index].as_ref())).collect()
    }

    /// Adds the assignments of these streams on one store to the layout.
    fn lay_out_store(
        &self,
        store_index: usize,
        stream_indexes: &[usize],
        layout: &mut TestLayout,
    ) -> Result<(), Refusal> {
        let store = self.stores[store_index].as_ref();
        let mut streams = layout.test.streams().to_vec();
        layout.has_overlapping_datasets |= anchor_parts_of_shared_data(&mut streams);
        for &stream_index in stream_indexes {
            check_tree_is_possible(&streams[stream_index], store)?;
            check_stream_suits_store(&layout.test, &streams[stream_index], store)?;
            check_alignment(&streams[stream_index], store.target())?;
            if streams[stream_index].io.priority.is_some()
                || streams[stream_index].has_priority_shares()
            {
                layout.notes.extend(ignored_priority_note(store.target()));
            }
        }
        let datasets = group_by_dataset(&streams, stream_indexes);
        let ranges = self.byte_ranges(store, &datasets, &mut layout.notes)?;
        let mut placed_datasets = Vec::new();
        for (users, range) in datasets.iter().zip(ranges) {
            let dataset = lay_out_dataset(store, &users.streams, range, &mut layout.notes)?;
            if store.capabilities().is_one_byte_range {
                let placed =
                    PlacedDataset { region: dataset.region, first_stream: users.streams[0] };
                check_overlap(&placed, &placed_datasets, store, layout)?;
                placed_datasets.push(placed);
            }
            for (&stream_index, stream) in users.stream_indexes.iter().zip(&users.streams) {
                layout.assignments.push(Assignment {
                    stream_index,
                    store_index,
                    capabilities: store.capabilities(),
                    dataset_key: dataset_key(stream, &dataset),
                    region: dataset.region,
                    access: access_for(stream),
                    transfer: stream.transfer,
                    may_reopen_files: dataset.content.is_appended
                        || stream.io.on_error == OnError::Retry,
                    pinning: Pinning::default(),
                    content: dataset.content.clone(),
                    state: DatasetState::default(),
                });
            }
        }
        Ok(())
    }

    /// One range for each dataset.
    fn byte_ranges(
        &self,
        store: &dyn Store,
        datasets: &[DatasetUsers<'_>],
        notes: &mut Vec<String>,
    ) -> Result<Vec<ByteRange>, Refusal> {
        let target = store.target();
        let memory_bytes = self.machine.memory_bytes;
        let first_streams: Vec<&Stream> = datasets.iter().map(|users| users.streams[0]).collect();
        if store.capabilities().is_one_byte_range {
            return SharedSpace::new(target, self.host_share).divide(&first_streams, memory_bytes);
        }
        let mut ranges = Vec::new();
        for &stream in &first_streams {
            if stream.working_set.offset_bytes > Some(0) && stream.appends() {
                let cause = "an appended file starts empty, so it cannot have an `offset`";
                return Err(
                    Refusal::new(cause, "leave `offset` out").at(stream.origins.of("offset"))
                );
            }
            ranges.push(separate_range(stream, target, memory_bytes, self.max_dataset_bytes)?);
        }
        notes.extend(divide_free_space(target, &first_streams, &mut ranges));
        Ok(ranges)
    }
}

fn check_worker_count(test: &Test, stores_by_stream: &[Vec<usize>]) -> Result<(), Refusal> {
    let mut worker_count = 0;
    for (stream, store_indexes) in test.streams().iter().zip(stores_by_stream) {
        worker_count += u64::from(stream.workers) * store_indexes.len() as u64;
    }
    if worker_count <= MAX_WORKERS {
        return Ok(());
    }
    let cause = format!(
        "{} workers over all streams and targets is past the limit of {}",
        grouped(worker_count),
        grouped(MAX_WORKERS)
    );
    let location = test.streams()[0].origins.of("workers");
    Err(Refusal::new(cause, "use fewer workers and more depth").at(location))
}

fn check_tree_is_possible(stream: &Stream, store: &dyn Store) -> Result<(), Refusal> {
    if stream.is_tree() && store.capabilities().is_one_byte_range {
        let cause = format!(
            "stream `{}` is a tree of files, and {} is not a directory",
            stream.name,
            store.target().path
        );
        return Err(Refusal::new(cause, "name a directory").at(stream.origins.of("tree")));
    }
    Ok(())
}

/// Linux orders I/O by its priority only in the schedulers BFQ and mq-deadline.
fn ignored_priority_note(target: &Target) -> Option<String> {
    target.leaf_devices().find_map(|device| {
        let scheduler = device.scheduler.as_deref()?;
        matches!(scheduler, "none" | "kyber").then(|| {
            format!(
                "The I/O scheduler of {} is `{scheduler}`, which ignores `priority`; bfq and \
                 mq-deadline use it.",
                device.name
            )
        })
    })
}

fn use_same_bytes(first: &Stream, second: &Stream) -> bool {
    first.working_set.size == second.working_set.size
        && first.working_set.offset_bytes == second.working_set.offset_bytes
}

/// Streams may use different parts of the same data. Those that give no offset then start at its
/// beginning, and not side by side. Returns whether there are any such streams.
fn anchor_parts_of_shared_data(streams: &mut [Stream]) -> bool {
    let uses_a_part = |stream: &Stream| {
        let mut sharers = streams.iter().filter(|other| other.data_name() == stream.data_name());
        sharers.any(|other| !use_same_bytes(stream, other))
    };
    let indexes: Vec<usize> =
        (0..streams.len()).filter(|&index| uses_a_part(&streams[index])).collect();
    for &index in &indexes {
        streams[index].working_set.offset_bytes.get_or_insert(0);
    }
    !indexes.is_empty()
}

/// Streams with the same `data` name share a dataset. If they use different parts of it, each part
/// is laid out by itself, and the parts have the same key.
fn group_by_dataset<'a>(streams: &'a [Stream], stream_indexes: &[usize]) -> Vec<DatasetUsers<'a>> {
    let mut datasets: Vec<DatasetUsers<'a>> = Vec::new();
    for &stream_index in stream_indexes {
        let stream = &streams[stream_index];
        let shares_with = |first: &Stream| {
            first.data_name() == stream.data_name() && use_same_bytes(first, stream)
        };
        match datasets.iter_mut().find(|users| shares_with(users.streams[0])) {
            Some(users) => {
                users.stream_indexes.push(stream_index);
                users.streams.push(stream);
            }
            None => {
                datasets.push(DatasetUsers {
                    stream_indexes: vec![stream_index],
                    streams: vec![stream],
                });
            }
        }
    }
    datasets
}

/// Datasets may overlap, with a note. Verified data may not, because it would be overwritten.
fn check_overlap(
    dataset: &PlacedDataset<'_>,
    earlier_datasets: &[PlacedDataset<'_>],
    store: &dyn Store,
    layout: &mut TestLayout,
) -> Result<(), Refusal> {
    let overlapping = earlier_datasets.iter().find(|other| {
        other.region.overlaps(&dataset.region)
            && other.first_stream.data_name() != dataset.first_stream.data_name()
    });
    let Some(other) = overlapping else { return Ok(()) };
    let overlap = format!(
        "streams `{}` and `{}` overlap in {}",
        other.first_stream.name,
        dataset.first_stream.name,
        store.target().path
    );
    if other.first_stream.content.verify || dataset.first_stream.content.verify {
        let cause = format!("{overlap}, so they cannot be verified");
        let fix = "give each a `size` so that all fit side by side, or give them the same `data`";
        return Err(Refusal::new(cause, fix).at(dataset.first_stream.origins.of("size")));
    }
    layout.has_overlapping_datasets = true;
    layout.notes.push(format!("The working sets of {overlap}."));
    Ok(())
}

/// A probe of `xray` works on plain data, whatever kind of data it writes itself.
fn dataset_key(stream: &Stream, dataset: &DatasetLayout) -> String {
    let is_probe = stream.blocks().is_some_and(|blocks| blocks.probe_ops.is_some());
    let content = if is_probe { &DatasetContent::PLAIN } else { &dataset.content };
    content.key(stream.data_name(), dataset.region)
}

fn access_for(stream: &Stream) -> Access {
    Access {
        write: stream.writes(),
        direct: !stream.io.buffered,
        write_through: stream.io.write_through,
        flush_kind: stream.io.flush_kind,
        create: false,
        used_by_several_threads: true,
        priority: stream.io.priority,
    }
}

/// A stream reports the size of its working set on its first store.
fn fill_in_sizes(layout: &mut TestLayout) {
    for (stream_index, stream) in layout.test.streams_mut().iter_mut().enumerate() {
        let first_assignment =
            layout.assignments.iter().find(|assignment| assignment.stream_index == stream_index);
        stream.working_set.size_bytes =
            first_assignment.map(|assignment| assignment.region.total_bytes());
    }
}
