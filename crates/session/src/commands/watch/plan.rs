//! Decides what is watched and how, and refuses what could never be judged. It writes nothing.

use std::path::{Path, PathBuf};

use iogauge_core::bucket_access::is_bucket_url;
use iogauge_core::runner::{Plan, Runner};
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::text::{counted, shell_word};
use iogauge_core::units::{MIB, show_seconds};
use iogauge_core::workload::{MixEntry, OpKind, Size, Slo, SloMetric, Stream, Test, Workload};
use iogauge_core::{Location, Refusal};
use iogauge_engine::StorageOptions;
use iogauge_host::prelude::*;

use super::WatchOptions;
use super::bucket_probe::bucket_probe;
use super::passive::Disks;
use crate::request::RunRequest;
use crate::runners::create_runner;
use crate::session::Session;

const DEFAULT_PROBE: &str = "rate = 10\nread = 50\ndepth = 1\nwarmup = 0";
const DEFAULT_FILE_BYTES: u64 = 16 * MIB;
const DEFAULT_WINDOW_S: f64 = 300.0;
/// Samples come once a second, so no shorter window or watch can be judged.
const MIN_TIME_S: f64 = 1.0;
const MAX_TARGETS: usize = 64;
const MAX_OBJECTIVES: usize = 32;
const BUFFERED_NOTE: &str = "With --buffered the page cache answers the probe's reads, so only its writes show the storage.";

#[derive(Debug)]
pub struct WatchPlan {
    pub targets: Vec<WatchedPath>,
    pub slos: Vec<Slo>,
    pub window_s: f64,
    pub duration_s: Option<f64>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct WatchedPath {
    /// As the user named it. A link in it is followed again after an outage.
    pub named_path: PathBuf,
    pub target: Target,
    /// It has no streams if the watch is passive.
    pub probe: Test,
}

pub fn plan_watch(
    session: &Session,
    request: &RunRequest,
    options: &WatchOptions,
) -> Result<WatchPlan, Refusal> {
    let (mut plan, load) = plan_without_targets(request, options)?;
    if request.targets.is_empty() || request.targets.len() > MAX_TARGETS {
        let cause = format!("watch needs from 1 to {MAX_TARGETS} targets");
        return Err(Refusal::new(cause, "name directories, files or devices"));
    }
    for path in &request.targets {
        let watched = if options.is_passive {
            plan_passive(path)?
        } else {
            let factory = RunnerFactory::new(session, request, path);
            plan_probe(&factory, &load, &mut plan)?
        };
        if plan.targets.iter().any(|other| other.target.path == watched.target.path) {
            let cause = format!("{} is named twice", watched.target.path);
            return Err(Refusal::new(cause, "name it once"));
        }
        for slo in &plan.slos {
            check_objective_applies(slo, &watched)?;
        }
        plan.targets.push(watched);
    }
    Ok(plan)
}

/// Also returns the load that the flags describe, as a test of one stream.
pub fn plan_without_targets(
    request: &RunRequest,
    options: &WatchOptions,
) -> Result<(WatchPlan, Test), Refusal> {
    let workload = Workload::parse("the probe", DEFAULT_PROBE.as_bytes())?;
    let mut load = workload.tests(&request.workload.overrides)?.swap_remove(0);
    if !load.streams().iter().all(|stream| stream.rate_iops().is_some()) {
        return Err(Refusal::new(
            "the probe needs a rate",
            "give --rate a number, or leave it out",
        ));
    }
    let mut slos: Vec<Slo> = Vec::new();
    if load.slo.len() > MAX_OBJECTIVES {
        let cause = format!("watch takes at most {}", counted(MAX_OBJECTIVES as u64, "objective"));
        return Err(Refusal::new(cause, "give fewer --slo"));
    }
    for slo in std::mem::take(&mut load.slo) {
        if !slos.contains(&slo) {
            slos.push(slo);
        }
    }
    for (flag, time_s) in [("--duration", options.duration_s), ("--window", options.window_s)] {
        if let Some(time_s) = time_s.filter(|time_s| *time_s < MIN_TIME_S) {
            let cause = format!("a {flag} of {} is too short to judge", show_seconds(time_s));
            return Err(Refusal::new(cause, "use 1s or more"));
        }
    }
    let default_window_s = DEFAULT_WINDOW_S.min(options.duration_s.unwrap_or(f64::INFINITY));
    let mut notes = Vec::from_iter(slos.iter().filter_map(Slo::unit_note));
    if load.streams().iter().any(|stream| stream.io.buffered) {
        notes.push(BUFFERED_NOTE.to_owned());
    }
    let plan = WatchPlan {
        targets: Vec::new(),
        slos,
        window_s: options.window_s.unwrap_or(default_window_s),
        duration_s: options.duration_s,
        notes,
    };
    Ok((plan, load))
}

fn plan_passive(path: &Path) -> Result<WatchedPath, Refusal> {
    let target = System::live().inspect(path)?.description;
    Disks::below(&target)?;
    Ok(WatchedPath { named_path: path.to_owned(), target, probe: Test::of_streams(Vec::new()) })
}

/// The probe writes only to a store that creates files of its own for it.
fn plan_probe(
    factory: &RunnerFactory,
    load: &Test,
    watch_plan: &mut WatchPlan,
) -> Result<WatchedPath, Refusal> {
    let probe = if is_bucket_url(&factory.path) {
        bucket_probe(load, &watch_plan.slos)?
    } else if has_own_files(factory, load)? {
        writing_probe(load, &watch_plan.slos)
    } else {
        refuse_writes(load)?;
        reading_probe(load)
    };
    let mut plan = factory.plan(probe)?;
    for note in plan.notes {
        if !watch_plan.notes.contains(&note) {
            watch_plan.notes.push(note);
        }
    }
    match (plan.targets.pop(), plan.tests.pop()) {
        (Some(planned), Some(probe)) => {
            Ok(WatchedPath { named_path: factory.path.clone(), target: planned.target, probe })
        }
        _ => Err(Refusal::new("the probe has no target", "name a directory, a file or a device")),
    }
}

fn has_own_files(factory: &RunnerFactory, load: &Test) -> Result<bool, Refusal> {
    let mut one_block = reading_probe(load);
    for stream in one_block.streams_mut() {
        stream.working_set.size = Some(Size::Bytes(stream.largest_block_bytes()));
    }
    Ok(factory.plan(one_block)?.targets.iter().all(|target| target.files > 0))
}

fn refuse_writes(load: &Test) -> Result<(), Refusal> {
    let origin = load.streams().iter().find_map(|stream| stream.origins.of("read"));
    if load.writes() && matches!(origin, Some(Location::Flag(_))) {
        let cause = "watch never writes to an existing file or device";
        return Err(Refusal::new(cause, "name a directory, or leave --read out").at(origin));
    }
    Ok(())
}

fn reading_probe(load: &Test) -> Test {
    let mut probe = load.clone();
    for stream in probe.streams_mut() {
        stream.name = OpKind::Read.name().to_owned();
        stream.mix = vec![MixEntry { op: OpKind::Read, pct: 100.0, ..stream.mix[0] }];
    }
    probe
}

/// Reads and writes each get a stream. In one stream, reads that still succeed would hide that the
/// writes have stalled, and chance would decide how soon a write is tried.
pub fn writing_probe(load: &Test, slos: &[Slo]) -> Test {
    let times_flushes = slos
        .iter()
        .any(|slo| slo.op_key().is_some_and(|key| *key == OpKind::Flush || *key == OpKind::Commit));
    let mut streams = Vec::new();
    for whole in load.streams() {
        for entry in &whole.mix {
            let mut stream = whole.clone();
            stream.name = entry.op.name().to_owned();
            stream.mix = vec![MixEntry { pct: 100.0, ..*entry }];
            stream.set_rate_iops(whole.rate_iops().unwrap_or(0.0) * entry.pct / 100.0);
            stream.working_set.data = Some("probe".to_owned());
            stream.working_set.size.get_or_insert(Size::Bytes(DEFAULT_FILE_BYTES));
            if entry.op == OpKind::Write {
                stream.io.flush_every = times_flushes.then_some(1);
                stream.io.write_through = !times_flushes;
            }
            streams.push(stream);
        }
    }
    Test { load: Test::of_streams(streams).load, ..load.clone() }
}

fn check_objective_applies(slo: &Slo, watched: &WatchedPath) -> Result<(), Refusal> {
    let refuse = |cause: String, fix: &str| {
        let location = Location::Flag(format!("--slo {}", shell_word(&slo.to_string())));
        Err(Refusal::new(cause, fix).at(location))
    };
    if slo.needs_baseline() {
        return refuse("watch measures no baseline".to_owned(), "give a fixed limit");
    }
    let streams = watched.probe.streams();
    let is_passive = streams.is_empty();
    if is_passive && matches!(slo.metric(), SloMetric::Percentile(_)) {
        return refuse(
            "a device's counters give only the mean latency, and no percentile or maximum".into(),
            "use an objective such as 'mean<10ms', or leave --passive out",
        );
    }
    let Some(key) = slo.op_key() else { return Ok(()) };
    let is_measured = match key.io_kind() {
        Some(kind) if is_passive => kind.moves_data(),
        Some(OpKind::Flush | OpKind::Commit) => streams.iter().any(Stream::writes),
        Some(kind) => streams.iter().any(|stream| stream.pct_of(kind) > 0.0),
        None => false,
    };
    if is_measured {
        return Ok(());
    }
    refuse(
        format!("no {} is measured on {}", key.name(), watched.target.path),
        "leave this objective out; a probe writes only in a directory, and --passive counts reads \
         and writes",
    )
}

/// Makes a new runner for one target, on whichever thread needs it.
#[derive(Debug)]
pub struct RunnerFactory {
    session: Session,
    request: RunRequest,
    path: PathBuf,
}

impl RunnerFactory {
    pub fn new(session: &Session, request: &RunRequest, path: &Path) -> RunnerFactory {
        RunnerFactory {
            session: Session::new(session.observer.clone(), None, Vec::new()),
            request: RunRequest {
                targets: vec![path.to_owned()],
                hosts: request.hosts.clone(),
                bucket_access: request.bucket_access.clone(),
                ..RunRequest::default()
            },
            path: path.to_owned(),
        }
    }

    pub fn create(&self) -> Result<Box<dyn Runner>, Refusal> {
        let storage = StorageOptions {
            work_directory_id: Some(work_directory_id()),
            skips_telemetry: true,
            ..self.request.storage_options()
        };
        create_runner(&self.session, &self.request, storage)
    }

    fn plan(&self, test: Test) -> Result<Plan, Refusal> {
        self.create()?.plan(&[test])
    }
}

/// Each machine has one name, so that hosts which share a directory leave each other's files alone.
fn work_directory_id() -> String {
    const MAX_HOSTNAME_CHARS: usize = 100;
    static HOSTNAME: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| System::live().environment().hostname.unwrap_or_default());
    let is_safe = |character: &char| character.is_ascii_alphanumeric() || *character == '-';
    let hostname: String = HOSTNAME.chars().filter(is_safe).take(MAX_HOSTNAME_CHARS).collect();
    format!("watch-{hostname}")
}

/// If a volume is unmounted, its path leads to an empty directory of the file system above it.
/// Measuring that would report on the wrong storage.
pub fn check_still_mounted(earlier: &Target, now: &Target) -> Result<(), Refusal> {
    let (Some(earlier), Some(now)) = (&earlier.file_system, &now.file_system) else {
        return Ok(());
    };
    if earlier.mount_point != now.mount_point
        && Path::new(&earlier.mount_point).starts_with(&now.mount_point)
    {
        let cause = format!("{} is no longer mounted", earlier.mount_point);
        return Err(Refusal::new(cause, "mount it again"));
    }
    Ok(())
}
