//! Runs work that has an end and is not measured, such as filling or flushing files.
//!
//! This work goes through ordinary workers, so that storage which hangs in it is reported too.

use iogauge_core::Error;
use iogauge_core::runner::Event;
use iogauge_core::workload::{EngineKind, Poll};

use super::context::{RunContext, TaskError};
use super::describe::describe_fault;
use super::hang_detector::HangDetector;
use super::stop::stop_workers;
use crate::assignment::Assignment;
use crate::io_path::EngineChoice;
use crate::source::ScanKind;
use crate::supervisor::TICK_NS;
use crate::worker_group::WorkerGroup;

/// A task is given up when nothing completes for this long.
const NO_PROGRESS_TIMEOUT_S: u64 = 30;

/// One pass over some working sets.
#[derive(Debug)]
pub struct UnmeasuredTask<'a> {
    /// The progress display shows this.
    pub description: &'a str,
    pub scan: ScanKind,
    pub assignments: Vec<Assignment>,
    pub budget: Option<TimeBudget>,
}

/// Lets a task end early, at a deadline.
#[derive(Debug, Clone, Copy)]
pub struct TimeBudget {
    pub deadline_ns: u64,
    /// The task goes on past the deadline until it has moved this much of each working set.
    pub min_bytes: u64,
}

impl UnmeasuredTask<'_> {
    /// Returns the number of bytes that were moved for each assignment.
    pub fn run(self, context: &mut RunContext<'_>) -> Result<Vec<u64>, TaskError> {
        let UnmeasuredTask { description, scan, assignments, budget } = self;
        let storage = context.storage;
        // A flush moves no bytes that progress could be shown in, and needs no kernel queue.
        let is_flush = scan == ScanKind::Flush;
        let sizes = assignments.iter().map(|assignment| assignment.region.total_bytes());
        let total_bytes = if is_flush { 0 } else { sizes.sum() };
        let kind = if is_flush { EngineKind::Threads } else { EngineKind::Auto };
        tracing::debug!(description, total_bytes, "starting an unmeasured task");

        let (group, jobs) = WorkerGroup::for_scan(scan, assignments);
        let engine = EngineChoice { kind, poll: Poll::Off };
        let mut workers = storage.launch(engine, &group.assignments, jobs, &mut || {})?;
        let moved_bytes = || group.all_stats().map(|stats| stats.completed_bytes.get());
        let mut hang_detector = HangDetector::new(NO_PROGRESS_TIMEOUT_S, storage.now_ns());
        while !group.is_finished() && !group.has_fault() && !context.cancel.is_requested() {
            let now_ns = storage.now_ns();
            let done_bytes = moved_bytes().sum();
            context.sink.event(Event::UnmeasuredTask { description, done_bytes, total_bytes });
            let is_budget_spent = budget.is_some_and(|budget| {
                now_ns >= budget.deadline_ns && moved_bytes().all(|bytes| bytes >= budget.min_bytes)
            });
            if is_budget_spent || hang_detector.has_timed_out(&group, now_ns) {
                break;
            }
            workers.run_until(now_ns + TICK_NS);
        }

        let has_timed_out =
            !group.is_finished() && hang_detector.has_timed_out(&group, storage.now_ns());
        let stop_result = stop_workers(context, &group, workers.as_mut());
        workers.close();
        stop_result?;
        if let Some(fault) = describe_fault(storage, &group) {
            return Err(TaskError::failed(fault));
        }
        if context.cancel.is_requested() {
            return Err(Error::Interrupted.into());
        }
        if has_timed_out {
            let reason = format!("the storage completed nothing for {NO_PROGRESS_TIMEOUT_S} s");
            return Err(TaskError::failed(reason));
        }
        Ok(moved_bytes().collect())
    }
}

/// Flushes every file of these working sets.
pub fn flush(
    context: &mut RunContext<'_>,
    description: &str,
    mut assignments: Vec<Assignment>,
) -> Result<(), TaskError> {
    assignments.retain(|assignment| !assignment.capabilities.holds_objects);
    UnmeasuredTask { description, scan: ScanKind::Flush, assignments, budget: None }
        .run(context)?;
    Ok(())
}
