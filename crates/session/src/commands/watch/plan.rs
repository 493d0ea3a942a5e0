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
use serde::{Deserialize, Serialize};

use super::WatchOptions;
use super::bucket_probe::bucket_probe;
use super::local_targets::LocalRole;
use super::passive::Disks;
use crate::request::RunRequest;
use crate::runners::LocalRunner;

const DEFAULT_PROBE: &str = "rate = 10\nread = 50\ndepth = 1\nwarmup = 0";
const DEFAULT_FILE_BYTES: u64 = 16 * MIB;
const DEFAULT_WINDOW_S: f64 = 300.0;
/// Samples come once a second, so no shorter window or watch can be judged.
const MIN_TIME_S: f64 = 1.0;
const MAX_TARGETS: usize = 64;
const MAX_OBJECTIVES: usize = 32;
const BUFFERED_NOTE: &str = "With --buffered the page cache answers the probe's reads, so only its writes show the storage.";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WatchPlan {
    pub targets: Vec<WatchedPath>,
    pub slos: Vec<Slo>,
    pub window_s: f64,
    pub duration_s: Option<f64>,
    pub is_passive: bool,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WatchedPath {
    /// As the user named it. A link in it is followed again after an outage.
    pub named_path: PathBuf,
    /// `None` on the machine that has the target.
    pub hostname: Option<String>,
    pub target: Target,
    /// It has no streams if the watch is passive.
    pub probe: Test,
}

/// The load that the flags describe.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProbeLoad {
    /// It has one stream.
    pub test: Test,
    /// The flag that asks for writes, if they are not just the default.
    write_flag: Option<String>,
}

/// Adds targets of this machine to the plan.
pub fn plan_targets(
    mut plan: WatchPlan,
    load: &ProbeLoad,
    paths: &[PathBuf],
    role: &LocalRole,
) -> Result<WatchPlan, Refusal> {
    if paths.is_empty() || paths.len() > MAX_TARGETS {
        let cause = format!("watch needs from 1 to {MAX_TARGETS} targets");
        return Err(Refusal::new(cause, "name directories, files or devices"));
    }
    for path in paths {
        let watched = if plan.is_passive {
            plan_passive(path)?
        } else {
            plan_probe(&RunnerFactory::new(path, role), load, &mut plan)?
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

pub fn plan_without_targets(
    request: &RunRequest,
    options: &WatchOptions,
) -> Result<(WatchPlan, ProbeLoad), Refusal> {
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
        is_passive: options.is_passive,
        notes,
    };
    let write_flag = match load.streams().iter().find_map(|stream| stream.origins.of("read")) {
        Some(Location::Flag(flag)) if load.writes() => Some(flag),
        _ => None,
    };
    Ok((plan, ProbeLoad { test: load, write_flag }))
}

fn plan_passive(path: &Path) -> Result<WatchedPath, Refusal> {
    let target = System::live().inspect(path)?.description;
    Disks::below(&target)?;
    let probe = Test::of_streams(Vec::new());
    Ok(WatchedPath { named_path: path.to_owned(), hostname: None, target, probe })
}

/// The probe writes only to a store that creates files of its own for it.
fn plan_probe(
    factory: &RunnerFactory,
    load: &ProbeLoad,
    watch_plan: &mut WatchPlan,
) -> Result<WatchedPath, Refusal> {
    let probe = if is_bucket_url(&factory.path) {
        bucket_probe(&load.test, &watch_plan.slos)?
    } else if has_own_files(factory, &load.test)? {
        writing_probe(&load.test, &watch_plan.slos)
    } else {
        refuse_writes(load)?;
        reading_probe(&load.test)
    };
    let mut plan = factory.plan(probe)?;
    for note in plan.notes {
        if !watch_plan.notes.contains(&note) {
            watch_plan.notes.push(note);
        }
    }
    match (plan.targets.pop(), plan.tests.pop()) {
        (Some(planned), Some(probe)) => Ok(WatchedPath {
            named_path: factory.path.clone(),
            hostname: None,
            target: planned.target,
            probe,
        }),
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

fn refuse_writes(load: &ProbeLoad) -> Result<(), Refusal> {
    let Some(flag) = &load.write_flag else { return Ok(()) };
    let cause = "watch never writes to an existing file or device";
    let refusal = Refusal::new(cause, "name a directory, or leave --read out");
    Err(refusal.at(Location::Flag(flag.clone())))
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
    path: PathBuf,
    role: LocalRole,
}

impl RunnerFactory {
    pub fn new(path: &Path, role: &LocalRole) -> RunnerFactory {
        RunnerFactory { path: path.to_owned(), role: role.clone() }
    }

    pub fn create(&self) -> Box<dyn Runner> {
        let mut id = work_directory_id();
        // Several agents may run on one machine, or on machines of the same name.
        if let Some(host_index) = self.role.host_index {
            id += &format!("-{host_index}");
        }
        let storage = StorageOptions {
            targets: vec![self.path.clone()],
            work_directory_id: Some(id),
            skips_telemetry: true,
            bucket_access: self.role.bucket_access.clone(),
            ..StorageOptions::default()
        };
        Box::new(LocalRunner::new(storage, None))
    }

    fn plan(&self, test: Test) -> Result<Plan, Refusal> {
        self.create().plan(&[test])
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
