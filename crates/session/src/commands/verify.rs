//! `iogauge verify`: checks the data of an earlier `--verify` run again.

use std::path::PathBuf;

use iogauge_core::Error;
use iogauge_core::judge::{Study, verification_run};
use iogauge_core::units::TimeRange;
use iogauge_engine::{KeptDataCheck, KeptDataRequest};
use iogauge_remote::{HostGroup, HostSettings, PodPurpose};

use crate::conclusion::Conclusion;
use crate::measurement::{new_result, publish};
use crate::observer::{Progress, Schedule};
use crate::outputs::ReportFiles;
use crate::request::{Hosts, Naming, OutputRequest};
use crate::results::ResultsFolder;
use crate::runners::{create_pod_group, create_transport};
use crate::session::Session;

#[derive(Debug)]
pub struct VerifyRequest {
    /// The directories, files or devices that the earlier run wrote to.
    pub targets: Vec<PathBuf>,
    /// Whether the targets are snapshots or replicas of those, which may be behind.
    pub is_copy: bool,
    pub hosts: Option<Hosts>,
    pub naming: Naming,
    pub output: OutputRequest,
}

/// The result is saved, and passed to the observer's `show_result`.
pub fn run(session: &Session, request: &VerifyRequest) -> Result<Conclusion, Error> {
    let report_files = ReportFiles::check(session, &request.output, &request.targets)?;
    let states = ResultsFolder::for_reading(session).verification_states();
    let targets = request.targets.clone();
    let is_copy = request.is_copy;
    let cancel = session.observer.listen_for_stop_request();
    let start_progress = || {
        session.progress(Progress::Scheduled(Schedule::of_runs(1, TimeRange::default())));
        session.progress_sink()
    };
    let mut outcome = new_result(session, &request.naming, Study::Verify);
    // The results folder is made after the other refusals, and before the long reading.
    let folder;
    let mut pods = None;
    let data = if let Some(Hosts::Pods(options)) = &request.hosts {
        let settings = HostSettings { targets, ..HostSettings::default() };
        let pods = pods.insert(create_pod_group(session, options, settings, PodPurpose::Run)?);
        folder = ResultsFolder::for_saving(session)?;
        let data = pods.check_kept_data(&states, is_copy, &mut start_progress());
        outcome.environment.pods = pods.pods().to_vec();
        data
    } else if let Some(hosts) = &request.hosts {
        let settings = HostSettings { targets, ..HostSettings::default() };
        let group = HostGroup::new(create_transport(session, hosts, true)?, settings, cancel);
        folder = ResultsFolder::for_saving(session)?;
        group.check_kept_data(&states, is_copy, &mut start_progress())
    } else {
        let kept_data = KeptDataRequest { targets, is_copy, ..KeptDataRequest::default() };
        let check = KeptDataCheck::find(kept_data, states)?;
        folder = ResultsFolder::for_saving(session)?;
        Ok(check.run(&mut start_progress(), &cancel))
    };
    session.progress(Progress::Idle);
    let data = data?;
    for target in &data.targets {
        outcome.add_target(target);
    }

    let mut run = verification_run(data, is_copy);
    run.labels = request.naming.tags.clone();
    outcome.status = run.status;
    outcome.runs.push(run);
    let conclusion = Conclusion::of_result(&outcome, request.output.strict);
    // This command makes no files, so only pods are there to remove while the output is blocked.
    publish(session, outcome, &folder, None, report_files, || drop(pods.take()))?;
    Ok(conclusion)
}
