//! What the runner does before and after each run.

use iogauge_core::Error;
use iogauge_core::judge::Evidence;
use iogauge_core::runner::{Cancel, Event, Sink};
use iogauge_core::schema::v1::result::Status;
use iogauge_core::workload::Test;

use super::state::StreamRunner;
use crate::layout::TestLayout;
use crate::run::{RunContext, TaskError, UnmeasuredTask, execute, flush, search_depths};
use crate::source::ScanKind;
use crate::store::StoreHealth;

fn shows_working_storage(evidence: &Evidence) -> bool {
    let totals = evidence.totals();
    let has_run_smoothly = totals.total().ops > 0 && totals.pauses.is_empty();
    evidence.ending.hung.is_none()
        && (evidence.ending.status == Status::Complete || has_run_smoothly)
}

impl StreamRunner {
    pub(super) fn run_test(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error> {
        let mut layout = self.lay_out(test)?;
        for assignment in &mut layout.assignments {
            self.registry.attach_state(assignment);
        }
        self.forget_states_about_to_be_overwritten(&layout);
        if layout.test.precondition > 0 {
            // This has a record of its own, so that its flushed writes are not taken for the run's.
            let recording = self.start_recording(&layout)?;
            if let Err(error) = self.precondition(&layout, sink, cancel) {
                self.note_if_hung(&error);
                return Err(error.into_error());
            }
            recording.finish(true);
        }
        let mut context = RunContext { storage: &self.storage, sink, cancel };
        if let Err(error) = search_depths(&mut context, &mut layout, seed) {
            self.note_if_hung(&error);
            return Err(error.into_error());
        }
        for tracker in layout.assignments.iter().filter_map(|it| it.state.tracker.as_ref()) {
            tracker.forget_unread_writes();
        }
        for objects in layout.assignments.iter().filter_map(|it| it.state.objects.as_ref()) {
            objects.forget_unread_writes();
        }

        let recording = self.start_recording(&layout)?;
        let monitor = recording.monitor();
        let mut watching_sink = |event: Event<'_>| {
            monitor.warn(&mut self.record_warnings, sink);
            // The ending is passed on below, when it is known how the record ended.
            if !matches!(event, Event::Ended(_)) {
                sink.event(event);
            }
        };
        let mut context = RunContext { storage: &self.storage, sink: &mut watching_sink, cancel };
        let mut run = execute(&mut context, &layout, seed, self.options.skips_telemetry)?;
        let ending = &mut run.evidence.ending;
        if ending.hung.is_some() {
            // The state folder may lie on the storage that hung, so its threads are not waited for.
            self.health = StoreHealth::Hung;
        } else {
            recording.finish(run.is_verified_data_flushed);
        }
        if let Some(integrity) = &mut ending.integrity {
            integrity.record = monitor.so_far().map(Box::new);
        }
        sink.event(Event::Ended(ending));
        if self.health == StoreHealth::Hung && shows_working_storage(&run.evidence) {
            self.health = StoreHealth::Responsive;
        }
        Ok(run.evidence)
    }

    /// Overwrites each working set from start to end, until it has had as many passes as the test
    /// asks for. The passes of earlier runs count too.
    fn precondition(
        &mut self,
        layout: &TestLayout,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<(), TaskError> {
        let mut context = RunContext { storage: &self.storage, sink, cancel };
        let pass_count = layout.test.precondition;
        for pass in 1..=pass_count {
            let mut assignments = Vec::new();
            for assignment in &layout.assignments {
                if assignment.capabilities.stores_data
                    && self.registry.claim_preconditioning_pass(assignment, pass)
                {
                    assignments.push(assignment.clone());
                }
            }
            if assignments.is_empty() {
                continue;
            }
            let task = UnmeasuredTask {
                description: &format!("Preconditioning, pass {pass} of {pass_count}"),
                scan: ScanKind::Write,
                assignments: assignments.clone(),
                budget: None,
            };
            task.run(&mut context)?;
            flush(&mut context, "Flushing", assignments)?;
        }
        Ok(())
    }
}
