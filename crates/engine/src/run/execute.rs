//! The steps of one run: start the workers, supervise them, flush, verify, and record how it ended.

use std::collections::BTreeMap;

use iogauge_core::Error;
use iogauge_core::judge::Evidence;
use iogauge_core::runner::Event;
use iogauge_core::schema::v1::evidence::{Ending, Sample, Usage};
use iogauge_core::schema::v1::result::Status;
use iogauge_host::StorageMonitor;
use iogauge_host::prelude::*;

use super::context::{RunContext, TaskError};
use super::describe::describe_fault;
use super::read_back::verify_after_run;
use super::setup::{describe_test, describe_workers};
use super::unmeasured::flush;
use super::worker_load::{SampleEnd, WorkerLoad};
use crate::assignment::{Assignment, DatasetId};
use crate::io_path::EngineChoice;
use crate::layout::TestLayout;
use crate::supervisor::{EndReason, RunTiming, supervise};
use crate::touched_units::TouchedUnits;
use crate::worker_group::WorkerGroup;

#[derive(Debug)]
pub struct FinishedRun {
    pub evidence: Evidence,
    /// Whether all verified data was flushed after its last write.
    pub is_verified_data_flushed: bool,
}

/// Runs a test whose datasets are ready. Once the workers have started, this returns evidence
/// however the run ends.
pub fn execute(
    context: &mut RunContext<'_>,
    layout: &TestLayout,
    seed: u64,
    skips_telemetry: bool,
) -> Result<FinishedRun, Error> {
    let storage = context.storage;
    let test = &layout.test;
    let mut setup = describe_test(storage, layout, seed);
    let playback = test.playback();
    if let Some(playback) = &playback {
        setup.profile_stretches_ns = playback.stretches_ns.clone();
    }
    let (mut group, jobs) =
        WorkerGroup::for_test(test, playback.as_ref(), layout.assignments.clone(), seed);
    // On a busy machine, the workers can be running before the supervisor begins to measure.
    group.control.set_measuring(test.warmup_range().max_s == 0.0);
    let targets = layout.assignments.iter().map(|assignment| storage.store_of(assignment).target());
    let monitor = StorageMonitor::start(&System::live(), targets.filter(|_| !skips_telemetry));
    let mut usage_before_start = Usage::default();
    let mut on_ready = || {
        context.sink.event(Event::Ready);
        usage_before_start = storage.usage_totals();
    };
    let mut workers =
        storage.launch(EngineChoice::of_test(test), &group.assignments, jobs, &mut on_ready)?;
    describe_workers(&mut setup, &group, workers.as_ref());
    let mut evidence = Evidence::new(setup);
    context.sink.event(Event::Started(&evidence.setup));

    let start_ns = workers.start_ns();
    let mut load = WorkerLoad::new(storage, test, &mut group, workers.as_mut());
    load.last_sample_end.usage_totals = usage_before_start;
    let timing = RunTiming::for_streams(test);
    let end_reason = supervise(&mut load, timing, &mut evidence, context.sink, context.cancel);
    let WorkerLoad { last_sample_end: measured_end, stop_result, .. } = load;
    record_distinct_bytes(layout, &group, &workers.close(), &mut evidence.ending);

    let fault = describe_fault(storage, &group);
    let is_flush_quick = group.is_finished()
        && fault.is_none()
        && !test.streams().iter().any(|stream| stream.io.buffered);
    let result = match (stop_result, fault) {
        (Err(hang), _) => Err(hang),
        (Ok(()), Some(fault)) => Err(TaskError::failed(fault)),
        (Ok(()), None) if end_reason == EndReason::Cancelled => Err(Error::Interrupted.into()),
        (Ok(()), None) => {
            flush_buffered_writes(context, layout, start_ns, measured_end, &mut evidence)
        }
    };
    monitor.finish(&mut evidence.ending);
    let verified_end = verify_after_run(context, layout, result, is_flush_quick);
    evidence.ending.integrity = verified_end.integrity;
    record_status(&mut evidence.ending, verified_end.result, context.cancel.is_requested());
    context.sink.event(Event::Ended(&evidence.ending));
    Ok(FinishedRun { evidence, is_verified_data_flushed: verified_end.is_flushed })
}

/// Buffered writes have not reached the storage until they are flushed. So the time of that flush
/// is added to the run, as an interval without operations. `flush-at-end` asks for the same.
fn flush_buffered_writes(
    context: &mut RunContext<'_>,
    layout: &TestLayout,
    start_ns: u64,
    measured_end: SampleEnd,
    evidence: &mut Evidence,
) -> Result<(), TaskError> {
    let mut dirty_assignments = layout.assignments.clone();
    dirty_assignments.retain(|assignment| {
        assignment.capabilities.stores_data && layout.stream_of(assignment).has_final_flush()
    });
    if dirty_assignments.is_empty() {
        return Ok(());
    }
    flush(context, "Flushing buffered writes", dirty_assignments)?;
    let totals_before = measured_end.usage_totals;
    // The workers have ended, so their CPU time has not changed.
    let totals_after = Usage {
        worker_cpu_ns: totals_before.worker_cpu_ns.clone(),
        worker_cpu_wait_ns: totals_before.worker_cpu_wait_ns,
        ..context.storage.usage_totals()
    };
    let interval = Sample {
        start_ns: measured_end.time_ns - start_ns,
        duration_ns: context.storage.now_ns().saturating_sub(measured_end.time_ns),
        usage: totals_after.since(&totals_before),
        ..Sample::default()
    };
    context.sink.event(Event::Interval(&interval));
    evidence.push(&interval);
    evidence.ending.final_flush_ns = Some(interval.duration_ns);
    Ok(())
}

fn record_status(ending: &mut Ending, result: Result<(), TaskError>, is_cancelled: bool) {
    ending.is_missing = false;
    let Err(task_error) = result else {
        ending.status = Status::Complete;
        return;
    };
    ending.status = if is_cancelled { Status::Interrupted } else { Status::Failed };
    if let TaskError::Hung { description } = &task_error {
        ending.hung = Some(description.clone());
    }
    ending.error = match task_error.into_error() {
        Error::Interrupted => None,
        error => Some(error.to_string()),
    };
}

/// Records how many different bytes the run touched, for each stream and in all.
fn record_distinct_bytes(
    layout: &TestLayout,
    group: &WorkerGroup,
    touched_units_by_worker: &[Option<TouchedUnits>],
    ending: &mut Ending,
) {
    let workers = || {
        let assignments = group.monitors.iter().map(|monitor| group.assignment_of(monitor));
        assignments.zip(touched_units_by_worker.iter().map(Option::as_ref))
    };
    ending.distinct_bytes_by_stream = (0..layout.test.streams().len())
        .map(|index| {
            distinct_bytes(workers().filter(|(assignment, _)| assignment.stream_index == index))
        })
        .collect();
    // Where datasets overlap, the same bytes would be counted more than once.
    if !layout.has_overlapping_datasets {
        ending.distinct_bytes = distinct_bytes(workers());
    }
}

/// The bytes that these workers touched, with those of a shared dataset counted once. Returns
/// `None` if any of the workers has no record of the units that it touched.
fn distinct_bytes<'a>(
    workers: impl Iterator<Item = (&'a Assignment, Option<&'a TouchedUnits>)>,
) -> Option<u64> {
    struct TouchedDataset {
        touched_units: TouchedUnits,
        unit_bytes: u64,
    }
    let mut datasets: BTreeMap<DatasetId, TouchedDataset> = BTreeMap::new();
    for (assignment, touched_units) in workers {
        let touched_units = touched_units?;
        let unit_bytes = assignment.region.unit_bytes;
        datasets
            .entry(assignment.dataset_id())
            .and_modify(|dataset| dataset.touched_units.merge(touched_units))
            .or_insert_with(|| TouchedDataset { touched_units: touched_units.clone(), unit_bytes });
    }
    let bytes_by_dataset = datasets
        .values()
        .map(|dataset| dataset.touched_units.distinct_units() * dataset.unit_bytes);
    Some(bytes_by_dataset.fold(0, u64::saturating_add))
}
