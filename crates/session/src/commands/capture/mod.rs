//! `iogauge capture`: makes a workload from real I/O, which it watches live or reads from a file.

mod collector;
mod database_queries;
mod fidelity;
mod folder;
mod from_file;
mod live;
mod observation;
mod request;
mod watcher;

use std::path::PathBuf;

pub use collector::{Collector, CollectorText};
use iogauge_core::judge::capture_caveats;
use iogauge_core::runner::Cancel;
use iogauge_core::workload::{Overrides, Test, Workload};
use iogauge_core::{Error, Refusal};
use iogauge_formats::export::WorkloadFormat;
use iogauge_host::prelude::*;
use iogauge_study::capture::Capture;
use observation::{Observation, WatchedCommand};
pub use request::{
    CaptureRequest, CaptureSource, FidelityRequest, FileSource, LiveSource, LiveSubject,
    TimeWindow, WatchPeriod,
};

use crate::conclusion::{CommandOutput, Conclusion};
use crate::outputs::{WorkloadFiles, export_with_notes};
use crate::session::Session;

#[derive(Debug)]
pub enum CaptureOutcome {
    Captured(Box<CommandOutput<Capture>>),
    /// The watching began, but it failed or was interrupted before it had seen any I/O.
    WatchingEndedEarly(Error),
}

pub fn run(session: &Session, request: &CaptureRequest) -> Result<CaptureOutcome, Error> {
    let files = WorkloadFiles::check(session, &request.output_files, None, &input_paths(request))?;
    // A mistake in this path should not show only after a long capture.
    if let Some(fidelity) = &request.fidelity {
        System::live().inspect(&fidelity.target)?;
    }
    let only_reads_a_file =
        matches!(request.source, CaptureSource::File(_)) && request.fidelity.is_none();
    let cancel = if only_reads_a_file {
        Cancel::default()
    } else {
        session.observer.listen_for_stop_request()
    };
    let mut observation = match &request.source {
        CaptureSource::File(source) => from_file::observe(session, request, source)?,
        CaptureSource::Live(source) => match live::observe(session, request, source, &cancel) {
            Ok(observation) => observation,
            Err(refusal @ Error::Refused(_)) => return Err(refusal),
            Err(error) => return Ok(CaptureOutcome::WatchingEndedEarly(error)),
        },
    };
    if let Some(random_pct) = request.random_pct {
        observation.fitted.set_random_pct(random_pct);
    }

    let mut document = to_document(&observation)?;
    // The capture is kept even if running its workload fails.
    let mut fidelity_error = None;
    if let Some(fidelity) = &request.fidelity
        && !cancel.is_requested()
    {
        match fidelity::measure(session, fidelity, &observation, &document.tests[0], &cancel) {
            Ok(_) if cancel.is_requested() => {}
            Ok(report) => {
                document.fidelity = report.rows;
                document.fidelity_conclusion = Some(report.conclusion);
            }
            Err(error) => fidelity_error = Some(error),
        }
    }
    files.write(|format| workload_text(&document, format), &document)?;
    let conclusion = if cancel.is_requested() {
        Ok(Conclusion::Interrupted)
    } else {
        conclude(fidelity_error, observation.command)
    };
    Ok(CaptureOutcome::Captured(Box::new(CommandOutput { document, conclusion })))
}

fn input_paths(request: &CaptureRequest) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    match &request.source {
        CaptureSource::File(FileSource { path, .. })
        | CaptureSource::Live(LiveSource { subject: LiveSubject::Device { path, .. }, .. }) => {
            paths.push(path.clone());
        }
        CaptureSource::Live(_) => {}
    }
    if let Some(fidelity) = &request.fidelity {
        paths.push(fidelity.target.clone());
    }
    paths
}

fn to_document(observation: &Observation) -> Result<Capture, Refusal> {
    let fitted = &observation.fitted;
    let text = fitted.to_toml();
    // The tests are read back from the text, so that they are exactly what running the file gives.
    let workload = Workload::parse("the captured workload", text.as_bytes())?;
    let tests = workload.tests(&Overrides::default())?;
    Ok(Capture {
        source: observation.source_description.clone(),
        tests: tests.into_iter().map(Test::with_stated_sizes).collect(),
        text,
        observed: fitted.observed.clone(),
        values: fitted.values.clone(),
        notes: [capture_caveats(&fitted.test), fitted.notes.clone()].concat(),
        files: observation.busiest_files.clone(),
        wall_s: observation.command.map(|command| command.elapsed_s),
        exit_code: observation.command.and_then(|command| command.status.code()),
        ..Capture::empty()
    })
}

fn workload_text(document: &Capture, format: WorkloadFormat) -> String {
    match format {
        // The document's own text also has comments that say where each value comes from.
        WorkloadFormat::Toml => document.text.clone(),
        _ => export_with_notes(format, &document.tests, &[]).text,
    }
}

fn conclude(
    fidelity_error: Option<Error>,
    command: Option<WatchedCommand>,
) -> Result<Conclusion, Error> {
    if let Some(error) = fidelity_error {
        let reason = error.to_single_line();
        return Err(Error::Failed(format!("--fidelity could not run the workload: {reason}")));
    }
    if command.is_some_and(|command| !command.status.success()) {
        return Err(Error::Failed("the command failed, so this may not be its usual I/O".into()));
    }
    Ok(Conclusion::Success)
}
