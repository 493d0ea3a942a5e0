//! The parts of a request that several commands share.

use std::collections::BTreeMap;
use std::path::PathBuf;

use iogauge_core::bucket_access::BucketAccess;
use iogauge_core::units::{parse_seconds, parse_throughput};
use iogauge_core::workload::Overrides;
use iogauge_core::{Location, Refusal};
use iogauge_engine::StorageOptions;
use iogauge_host::Consent;
use iogauge_remote::PodOptions;
use iogauge_study::{Metric, TableBuilder};

/// Names with their values: the tags of a run, or the settings that a sweep varied.
pub type Labels = BTreeMap<String, String>;

/// A request to put load on storage. `run`, `quick`, `sweep`, `capacity` and `xray` all take it.
#[derive(Debug, Default)]
pub struct RunRequest {
    /// `quick` uses only the overrides of this, and `xray` chooses its own load.
    pub workload: WorkloadRequest,
    pub targets: Vec<PathBuf>,
    /// Roles of the workload, each with the target that it gets.
    pub bindings: Vec<(String, PathBuf)>,
    /// The existing data that may be destroyed.
    pub consent: Consent,
    /// Whether to reuse the test files that an earlier run kept, and to keep them again.
    pub keep_files: bool,
    /// How a target that is a bucket is reached.
    pub bucket_access: BucketAccess,
    /// An existing database server to test, instead of a private one.
    pub database_url: Option<String>,
    /// The product of the private server. `None` is PostgreSQL.
    pub database_product: Option<String>,
    /// `None` runs the tests on this machine.
    pub hosts: Option<Hosts>,
    pub cloud_disk: Option<CloudDiskRequest>,
    pub naming: Naming,
    pub output: OutputRequest,
    /// Whether to return the plan instead of running it.
    pub dry_run: bool,
}

impl RunRequest {
    pub(crate) fn storage_options(&self) -> StorageOptions {
        StorageOptions {
            targets: self.targets.clone(),
            bindings: self.bindings.clone(),
            consent: self.consent.clone(),
            keep: self.keep_files,
            bucket_access: self.bucket_access.clone(),
            ..StorageOptions::default()
        }
    }

    /// The plain targets, followed by those that are bound to a role.
    pub(crate) fn all_targets(&self) -> impl Iterator<Item = &PathBuf> {
        self.targets.iter().chain(self.bindings.iter().map(|(_, path)| path))
    }
}

#[derive(Debug, Default)]
pub struct WorkloadRequest {
    /// A file, the name of a preset, a pasted command, or `-` for standard input. Without it, the
    /// overrides alone describe the load.
    pub source: Option<PathBuf>,
    pub overrides: Overrides,
    /// Whether to run another tool's file even if some of its options have no equivalent.
    pub allow_unmapped: bool,
    /// Whether the commands in the file may run.
    pub allow_commands: bool,
}

/// The hosts that run a test together, and how the agent is started on them.
#[derive(Debug, Clone)]
pub enum Hosts {
    Ssh { list: HostList, command: String, agent_path: Option<String>, always_copy_agent: bool },
    Launcher { command: String, agent_path: Option<String>, listen_address: Option<String> },
    Pods(Box<PodOptions>),
}

impl Hosts {
    pub(crate) fn pod_options(&self) -> Option<&PodOptions> {
        if let Hosts::Pods(options) = self { Some(options) } else { None }
    }
}

#[derive(Debug, Clone)]
pub enum HostList {
    Names(Vec<String>),
    /// A file with a host on each line, followed by any targets for that host alone.
    File(PathBuf),
}

/// The cloud disk that the user says the target is on.
#[derive(Debug, Clone)]
pub struct CloudDiskRequest {
    /// In the form `TYPE[:SIZE[:IOPS[:RATE]]]`.
    pub description: String,
    pub options: CloudOptions,
}

#[derive(Debug, Clone, Default)]
pub struct CloudOptions {
    /// Replaces the built-in limits and prices.
    pub prices_file: Option<PathBuf>,
    /// The VM's limit for all its disks together.
    pub vm_iops: Option<f64>,
    pub vm_throughput: Option<Throughput>,
}

#[derive(Debug, Clone)]
pub struct Throughput {
    pub(crate) bytes_per_s: f64,
    /// This is kept to explain a unit that could mean either bits or bytes.
    pub(crate) typed_text: String,
}

impl Throughput {
    pub fn parse(text: &str) -> Result<Throughput, Refusal> {
        Ok(Throughput { bytes_per_s: parse_throughput(text)?, typed_text: text.to_owned() })
    }
}

/// The names by which a result can be found later.
#[derive(Debug, Clone, Default)]
pub struct Naming {
    pub label: Option<String>,
    /// Each run gets these as labels.
    pub tags: Labels,
}

#[derive(Debug, Clone, Default)]
pub struct OutputRequest {
    /// Files to write. The extension of each gives its format.
    pub files: Vec<PathBuf>,
    /// Whether to leave out host names, paths and serial numbers. A saved result keeps them.
    pub redact: bool,
    /// Whether a failed check or an undecided comparison counts as a miss.
    pub strict: bool,
}

/// How the rows of a table of runs are compared.
#[derive(Debug, Clone, Copy)]
pub struct TableOptions {
    /// `None` picks the metric that suits the load.
    pub metric: Option<Metric>,
    /// A change within this many percent is too small to matter.
    pub margin_pct: f64,
}

impl TableOptions {
    pub(crate) fn builder(self, axes: Vec<String>) -> TableBuilder {
        TableBuilder { axes, margin_pct: self.margin_pct, metric: self.metric, pivot: None }
    }
}

/// The total time that a command may take, including preparation.
#[derive(Debug, Clone)]
pub struct Budget {
    pub(crate) time_s: f64,
    /// The flag as it was typed, for a refusal to point at.
    pub(crate) location: Location,
}

impl Budget {
    pub fn parse(text: &str) -> Result<Budget, Refusal> {
        let location = Location::Flag(format!("--budget {text}"));
        match parse_seconds(text) {
            Ok(time_s) => Ok(Budget { time_s, location }),
            Err(refusal) => Err(refusal.at(location)),
        }
    }

    pub(crate) fn require_at_least(&self, min_s: f64) -> Result<(), Refusal> {
        if self.time_s >= min_s {
            return Ok(());
        }
        let fix = format!("allow {min_s}s or more");
        Err(Refusal::new("the budget is too short for a search", fix).at(self.location.clone()))
    }
}
