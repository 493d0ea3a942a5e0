//! Keeps the state and the record of each verified dataset while a run writes it.

use std::sync::Arc;

use iogauge_core::Error;
use iogauge_core::judge::record_warnings;
use iogauge_core::runner::{Event, Sink};
use iogauge_core::schema::v1::result::WriteRecord;
use iogauge_core::workload::Stream;
use iogauge_host::prelude::*;

use super::saved_states::cannot_save_state;
use super::state::StreamRunner;
use crate::assignment::Assignment;
use crate::layout::TestLayout;
use crate::run::verified_datasets;
use crate::verify::{
    Durability, RecordHealth, RecordPlace, RunDescription, StateSaver, WriteRecorder,
};

/// The threads that keep the states and the records of one run. If this is dropped, they save what
/// they have and end, and nobody waits for them.
#[derive(Debug, Default)]
pub struct Recording {
    threads: Vec<(WriteRecorder, StateSaver)>,
    monitor: RecordMonitor,
}

impl Recording {
    pub fn monitor(&self) -> RecordMonitor {
        self.monitor.clone()
    }

    /// `is_flushed` says whether the data has been flushed since its last write.
    pub fn finish(self, is_flushed: bool) {
        for (recorder, saver) in self.threads {
            recorder.finish();
            saver.finish(is_flushed);
        }
    }
}

/// Tells how well the records of a run are being kept. It never blocks.
#[derive(Debug, Clone, Default)]
pub struct RecordMonitor {
    place: RecordPlace,
    healths: Vec<Arc<RecordHealth>>,
}

impl RecordMonitor {
    /// Returns `None` if the run has no record.
    pub fn so_far(&self) -> Option<WriteRecord> {
        if self.healths.is_empty() {
            return None;
        }
        let mut record = WriteRecord {
            shares_storage_with: self.place.shares_storage_with.clone(),
            is_in_memory: self.place.is_in_memory,
            ..WriteRecord::default()
        };
        for health in &self.healths {
            record.merge(health.so_far());
        }
        Some(record)
    }

    /// Gives the user each warning that is not among `earlier_warnings`, and adds it to them.
    pub fn warn(&self, earlier_warnings: &mut Vec<String>, sink: &mut dyn Sink) {
        for warning in self.so_far().iter().flat_map(record_warnings) {
            if !earlier_warnings.contains(&warning) {
                sink.event(Event::Notice(&warning));
                earlier_warnings.push(warning);
            }
        }
    }
}

impl StreamRunner {
    /// Starts to record each verified dataset that the run writes and that outlives the command.
    pub(super) fn start_recording(&self, layout: &TestLayout) -> Result<Recording, Error> {
        let mut recording = Recording::default();
        let mut datasets = verified_datasets(&layout.assignments);
        datasets.retain(|dataset| {
            let is_kept = self.options.keep && self.storage.store_of(dataset).datasets().is_some();
            dataset.access.write
                && dataset.content.is_stamped()
                && (is_kept || dataset.capabilities.is_one_byte_range)
        });
        let Some(folder) = self.state_folder.as_ref().filter(|_| !datasets.is_empty()) else {
            return Ok(recording);
        };
        if let Some(location) = folder.store.locate() {
            let hostname = System::live().environment().hostname;
            recording.monitor.place =
                RecordPlace::new(&location, hostname.as_deref(), &self.storage.targets());
        }
        let place = &recording.monitor.place;
        let path_of = |dataset: &Assignment| self.storage.store_of(dataset).target().path.clone();

        for dataset in &datasets {
            let Some(tracker) = &dataset.state.tracker else { continue };
            let writers = writers_of(dataset, layout);
            let run = RunDescription {
                flushes: writers
                    .iter()
                    .any(|stream| stream.io.flush_every.is_some() || writes_through(stream)),
                max_blocks_in_flight: max_bytes_in_flight(&writers) / dataset.region.unit_bytes,
                datasets: datasets.iter().map(|it| (it.state.salt, path_of(it))).collect(),
                shares_storage_with: place.shares_storage_with.clone(),
                is_in_memory: place.is_in_memory,
            };
            let health = Arc::new(RecordHealth::default());
            let flush_pause = place.flush_pause();
            let recorder = WriteRecorder::start(
                folder.clone(),
                tracker.clone(),
                run,
                flush_pause,
                health.clone(),
            )
            .map_err(cannot_save_state)?;

            // In a directory, the store's own list of its datasets leads to their states.
            let target_path = dataset.capabilities.is_one_byte_range.then(|| path_of(dataset));
            let durability = durability_of(dataset, layout);
            let saver = StateSaver::start(
                folder.clone(),
                target_path,
                tracker.clone(),
                durability,
                health.clone(),
            )
            .map_err(cannot_save_state)?;
            recording.threads.push((recorder, saver));
            recording.monitor.healths.push(health);
        }
        Ok(recording)
    }
}

/// The streams that write a dataset. With preconditioning, even one that only reads does.
fn writers_of<'a>(dataset: &Assignment, layout: &'a TestLayout) -> Vec<&'a Stream> {
    let assignments = layout.assignments.iter();
    let writing = assignments.filter(|it| it.state.salt == dataset.state.salt && it.access.write);
    writing.map(|assignment| layout.stream_of(assignment)).collect()
}

fn writes_through(stream: &Stream) -> bool {
    stream.io.write_through && System::IS_WRITE_THROUGH_DURABLE
}

fn max_bytes_in_flight(writers: &[&Stream]) -> u64 {
    let bytes_by_stream = writers.iter().map(|stream| {
        let slot_count = u64::from(stream.depth) * u64::from(stream.workers);
        slot_count.saturating_mul(stream.largest_block_bytes())
    });
    bytes_by_stream.fold(0, u64::saturating_add)
}

/// Writes are durable on completion only if every stream that writes the dataset writes through.
fn durability_of(dataset: &Assignment, layout: &TestLayout) -> Durability {
    if writers_of(dataset, layout).into_iter().all(writes_through) {
        Durability::OnCompletion
    } else {
        Durability::AfterFlush
    }
}
