//! `iogauge xray`: probes unknown storage for its rate limits, caches and sudden slowdowns.

use std::path::PathBuf;
use std::time::Instant;

use iogauge_core::bucket_access::is_bucket_url;
use iogauge_core::judge::{Run, Study, XrayResult};
use iogauge_core::runner::{Plan, Runner};
use iogauge_core::schema::v1::pods::VolumeMode;
use iogauge_core::units::{GIB, MIB, show_bytes};
use iogauge_core::workload::{OpKind, Size, Stream, Test};
use iogauge_core::{Error, Refusal};
use iogauge_engine::{ShrinkToFit, StreamRunner};
use iogauge_remote::{PodOptions, PodPurpose};
use iogauge_study::xray::{
    self, MIN_BUDGET_S, MIN_WORKING_SET_BYTES, ProbeRunner, RaidLevel, XrayOptions,
};

use crate::conclusion::RunOutcome;
use crate::measurement::{
    Measurement, MeasurementStart, add_plan_to_result, check_output_files, dry_run_outcome,
    new_result, search_plan,
};
use crate::observer::Schedule;
use crate::request::{Budget, Hosts, Labels, RunRequest};
use crate::runners::create_pod_runner;
use crate::session::Session;

/// The share of the budget that writing the working set may take.
const PREPARATION_SHARE: f64 = 0.1;
/// The probes end when this share of the budget has passed, which leaves time to clean up.
const PROBING_SHARE: f64 = 0.99;
/// The default working set in a directory is at most this large.
const MAX_DEFAULT_WORKING_SET_BYTES: u64 = 4 * GIB;
/// The write limit is at least this many times as large as all default working sets together.
const MIN_WRITE_LIMIT_RATIO: u64 = 4;

/// What `xray` needs besides a [`RunRequest`].
#[derive(Debug, Clone)]
pub struct XraySettings {
    pub budget: Budget,
    /// The most that may be written, including preparation.
    pub write_limit_bytes: u64,
    pub working_set_bytes: Option<u64>,
    /// The RAID level to compare the write penalty with.
    pub raid: Option<RaidLevel>,
}

pub fn run(
    session: &Session,
    request: &RunRequest,
    settings: &XraySettings,
) -> Result<RunOutcome, Error> {
    settings.budget.require_at_least(MIN_BUDGET_S)?;
    let budget_s = settings.budget.time_s;
    let planner = XrayPlanner::new(request, settings)?;
    let report_files = check_output_files(session, request, &[])?;
    let mut runner = planner.create_runner(session)?;
    let mut plan = runner.plan(&[planner.planning_test()])?;
    // The time that a pod took to start is not taken from the probes.
    let started = Instant::now();
    // A working set that does not suit is refused now, before anything is written. The dry run of a
    // pod has no target to tell that from.
    if plan.manifests.is_empty() {
        planner.options(&plan, budget_s)?;
    }
    if planner.may_write {
        let limit = show_bytes(settings.write_limit_bytes);
        plan.notes.push(format!("At most {limit} will be written in total."));
    }
    if request.dry_run {
        return dry_run_outcome(session, request, search_plan(plan, budget_s), report_files);
    }

    let mut outcome = new_result(session, &request.naming, Study::Xray(XrayResult::default()));
    add_plan_to_result(&mut outcome, &plan);
    let schedule = Schedule::of_search(budget_s);
    let start = MeasurementStart { outcome, resume_lock: None, schedule, report_files };
    let mut measurement = Measurement::start(session, request, start)?;
    let ending = measurement.prepare(runner.as_mut()).and_then(|plan| {
        let remaining_s = budget_s * PROBING_SHARE - started.elapsed().as_secs_f64();
        let options = planner.options(&plan, remaining_s)?;
        RecordedProbes { measurement: &mut measurement, runner: runner.as_mut(), started }
            .examine(options)
    });
    measurement.finish(ending, |sink| runner.teardown(sink))
}

/// Works out the data and the limits that the probes get.
struct XrayPlanner<'a> {
    request: &'a RunRequest,
    settings: &'a XraySettings,
    pods: Option<&'a PodOptions>,
    targets: Vec<PathBuf>,
    /// Whether the probes may write to the first target. They never write to the others.
    may_write: bool,
    /// A role for each target, by which a probe picks it. A single target needs none.
    roles: Vec<String>,
}

impl<'a> XrayPlanner<'a> {
    fn new(request: &'a RunRequest, settings: &'a XraySettings) -> Result<Self, Refusal> {
        let pods = request.hosts.as_ref().and_then(Hosts::pod_options);
        let mut targets = request.targets.clone();
        if pods.is_some() && targets.is_empty() {
            targets.push(".".into());
        }
        let first_target = targets.first().ok_or_else(|| {
            Refusal::new("xray has no target", "name a directory, file or block device")
        })?;
        if targets.iter().any(|target| is_bucket_url(target)) {
            return Err(Refusal::new(
                "xray examines disks with block I/O, which a bucket does not have",
                "use `iogauge quick`, or `iogauge sweep` over `file-size` and `depth` with a `tree`",
            ));
        }
        let is_writable = match pods {
            Some(pods) => pods.claims.is_empty() || pods.volume_mode != Some(VolumeMode::Block),
            None => first_target.is_dir(),
        };
        let may_write = is_writable || !request.consent.overwrite.is_empty();
        let roles = match targets.len() {
            1 => Vec::new(),
            count => (1..=count).map(|number| format!("target-{number}")).collect(),
        };
        Ok(XrayPlanner { request, settings, pods, targets, may_write, roles })
    }

    fn create_runner(&self, session: &Session) -> Result<Box<dyn Runner>, Refusal> {
        let mut storage = self.request.storage_options();
        storage.bindings = self.roles.iter().cloned().zip(self.targets.clone()).collect();
        if self.settings.working_set_bytes.is_none() {
            let max_prepare_s = self.settings.budget.time_s * PREPARATION_SHARE;
            storage.shrink_to_fit = Some(ShrinkToFit { max_prepare_s });
        }
        match self.pods {
            Some(pods) => {
                create_pod_runner(session, self.request, pods, storage, PodPurpose::Probe)
            }
            None => Ok(Box::new(StreamRunner::new(storage))),
        }
    }

    /// A test that is only planned and never run. It makes the runner prepare all the data that the
    /// probes will use.
    fn planning_test(&self) -> Test {
        let mut streams = Vec::new();
        for target_index in 0..self.targets.len() {
            let template = xray::planning_test(self.heaviest_operation(target_index));
            for stream in template.streams() {
                streams.push(self.stream_for_target(stream.clone(), target_index));
            }
        }
        let name = xray::planning_test(self.heaviest_operation(0)).name;
        Test { name, ..Test::of_streams(streams) }
    }

    fn heaviest_operation(&self, target_index: usize) -> OpKind {
        if self.may_write && target_index == 0 { OpKind::Write } else { OpKind::Read }
    }

    fn stream_for_target(&self, mut stream: Stream, target_index: usize) -> Stream {
        // The probes find the data under the name that the stream has now.
        stream.working_set.data = Some(stream.name.clone());
        if let Some(role) = self.roles.get(target_index) {
            stream.name.clone_from(role);
            stream.working_set.target = Some(role.clone());
        }
        let mut size_bytes = self.settings.working_set_bytes;
        if size_bytes.is_none() && (self.pods.is_some() || self.targets[target_index].is_dir()) {
            size_bytes = Some(self.default_working_set_bytes());
        }
        stream.working_set.size = size_bytes.map(Size::Bytes);
        stream
    }

    fn default_working_set_bytes(&self) -> u64 {
        let all_targets_bytes = self.settings.write_limit_bytes / MIN_WRITE_LIMIT_RATIO;
        let one_target_bytes = all_targets_bytes / self.targets.len() as u64;
        round_down_to_mib(one_target_bytes.min(MAX_DEFAULT_WORKING_SET_BYTES))
    }

    /// The options for probing the data of `plan`. Refuses a working set that does not suit.
    fn options(&self, plan: &Plan, budget_s: f64) -> Result<XrayOptions, Refusal> {
        let streams = plan.tests.iter().flat_map(Test::streams);
        let smallest_bytes = streams.filter_map(|stream| stream.working_set.size_bytes).min();
        let working_set_bytes = round_down_to_mib(smallest_bytes.unwrap_or(0));
        let mut prepared_bytes = plan.targets.iter().map(|planned| planned.file_bytes).sum();
        if self.pods.is_some_and(|pods| pods.claims.is_empty()) {
            // A new block volume has no files, but its working set is written once too.
            prepared_bytes = working_set_bytes.max(prepared_bytes);
        }
        let write_limit_bytes = self.settings.write_limit_bytes;
        if working_set_bytes < MIN_WORKING_SET_BYTES {
            return Err(Refusal::new(
                format!(
                    "the working set is {}, but xray needs at least {}",
                    show_bytes(working_set_bytes),
                    show_bytes(MIN_WORKING_SET_BYTES),
                ),
                "use a larger target, or raise --size or --write-limit",
            ));
        }
        if prepared_bytes > write_limit_bytes {
            return Err(Refusal::new(
                format!(
                    "writing the test files takes {}, but the write limit is {}",
                    show_bytes(prepared_bytes),
                    show_bytes(write_limit_bytes)
                ),
                "lower --size, or raise --write-limit",
            ));
        }
        let first_target = &plan.targets[0].target;
        let physical_sector_bytes =
            first_target.devices.iter().filter_map(|device| device.physical_sector_bytes).max();
        Ok(XrayOptions {
            budget_s,
            write_limit_bytes: self.may_write.then_some(write_limit_bytes),
            prepared_bytes,
            working_set_bytes,
            logical_sector_bytes: first_target.alignment_bytes,
            physical_sector_bytes: physical_sector_bytes.unwrap_or(0),
            roles: self.roles.clone(),
            raid: self.settings.raid,
            keeps_data: self.request.keep_files,
            cache_layer: xray::CacheLayer::below(first_target),
        })
    }
}

fn round_down_to_mib(bytes: u64) -> u64 {
    bytes / MIB * MIB
}

/// Runs each probe as a run of the measurement.
struct RecordedProbes<'a, 'session> {
    measurement: &'a mut Measurement<'session>,
    runner: &'a mut dyn Runner,
    started: Instant,
}

impl RecordedProbes<'_, '_> {
    /// The result gets what the probes have found, even if they end early.
    fn examine(mut self, options: XrayOptions) -> Result<(), Error> {
        let xray::Examination { findings, not_found, error } = xray::examine(&mut self, options);
        self.measurement.outcome.study = Study::Xray(XrayResult { findings, not_found });
        error.map_or(Ok(()), Err)
    }
}

impl ProbeRunner for RecordedProbes<'_, '_> {
    fn run(&mut self, test: &Test) -> Result<Run, Error> {
        self.measurement.run(self.runner, test, 0, Labels::new()).cloned()
    }

    fn now_s(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }
}
