//! Turns a plan into what a dry run returns.

use iogauge_core::Error;
use iogauge_core::runner::Plan;
use iogauge_core::schema::v1::bucket::PlannedRequests;
use iogauge_core::workload::Test;
use iogauge_study::PlanDocument;
use iogauge_study::cost::DeclaredDisk;

use crate::cloud::declared_disk;
use crate::conclusion::RunOutcome;
use crate::observer::Notice;
use crate::outputs::ReportFiles;
use crate::request::RunRequest;
use crate::session::Session;

/// A search decides on its runs as it goes, so only its budget is known.
pub fn search_plan(mut plan: Plan, budget_s: f64) -> PlanDocument {
    for requests in plan.targets.iter_mut().filter_map(|planned| planned.requests.as_mut()) {
        requests.is_search = true;
        requests.load = PlannedRequests::default();
        requests.unknown_streams.clear();
    }
    PlanDocument { time_s: (0.0, budget_s), runs: None, ..plan.into() }
}

pub fn dry_run_outcome(
    session: &Session,
    request: &RunRequest,
    mut document: PlanDocument,
    mut report_files: ReportFiles,
) -> Result<RunOutcome, Error> {
    let first_target = document.plan.targets.first().map(|planned| &planned.target);
    if let Some(disk) = declared_disk(session, request, first_target)? {
        document.cost = Some(disk.price_plan(&document, DeclaredDisk::FILL_BLOCK_BYTES));
    }
    document.plan.tests = document.plan.tests.into_iter().map(Test::without_passwords).collect();
    let document = report_files.redact_if_requested(document)?;
    if !request.output.files.is_empty() {
        session.notice(Notice::DryRunWritesNoFiles);
    }
    Ok(RunOutcome::Planned(Box::new(document)))
}
