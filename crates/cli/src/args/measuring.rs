//! The arguments of the commands that put load on storage.

use std::path::PathBuf;

use clap::Args;
use iogauge_core::units::parse_bytes;
use iogauge_core::workload::{Axis, LAYOUT_KEYS};
use iogauge_core::{Location, Refusal};
use iogauge_host::Consent;
use iogauge_session::capacity::CapacityOptions;
use iogauge_session::sweep::SweepOptions;
use iogauge_session::xray::XraySettings;
use iogauge_session::{Budget, Hosts, RunRequest, WorkloadRequest};
use iogauge_study::xray::RaidLevel;

use super::bucket::BucketArgs;
use super::cloud::CloudArgs;
use super::hosts::HostArgs;
use super::key_flags::{AllKeys, KeyFlags, QuickKeys};
use super::kubernetes::KubernetesArgs;
use super::output::{NamingArgs, OutputArgs, TableArgs};
use super::values::{for_clap, parse_name_and_value};

/// The flags that every command that puts load on storage has.
#[derive(Debug, Args)]
#[command(next_help_heading = "Safety")]
pub struct MeasuringArgs {
    /// Shows the plan, and neither runs nor writes anything
    #[arg(long)]
    dry_run: bool,
    /// Allows writing to this existing file or device, which destroys its data
    #[arg(long, value_name = "PATH")]
    overwrite: Vec<PathBuf>,
    /// Also allows destroying the file system or volume with this UUID or serial number
    #[arg(long, value_name = "ID")]
    erase: Vec<String>,
    /// Keeps the test files, and reuses the files that an earlier --keep left
    #[arg(long)]
    keep: bool,
    /// The cloud disk that the target is on, such as P30 or gp2:100GiB. A --dry-run then shows
    /// what the test would cost, and a run warns if it ended while the disk was still bursting
    #[arg(long, value_name = "TYPE[:SIZE[:IOPS[:RATE]]]", help_heading = "Cloud")]
    cloud_disk: Option<String>,
    #[command(flatten)]
    cloud: CloudArgs,
    #[command(flatten)]
    bucket: BucketArgs,
    #[command(flatten)]
    naming: NamingArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl MeasuringArgs {
    /// A request for the default workload on this machine.
    fn to_request(&self, targets: Vec<PathBuf>) -> Result<RunRequest, Refusal> {
        Ok(RunRequest {
            targets,
            consent: Consent {
                overwrite: self.overwrite.clone(),
                erase: self.erase.clone(),
                ..Consent::default()
            },
            keep_files: self.keep,
            bucket_access: self.bucket.to_access(),
            cloud_disk: self.cloud.to_disk_request(self.cloud_disk.as_deref())?,
            naming: self.naming.to_naming(),
            output: self.output.to_request(),
            dry_run: self.dry_run,
            ..RunRequest::default()
        })
    }
}

#[derive(Debug, Args)]
pub struct QuickArgs {
    /// A directory, file, block device or s3://BUCKET/PREFIX. A file or device is only read, unless
    /// --overwrite names it
    #[arg(id = "path", value_name = "TARGET", default_value = ".")]
    target: PathBuf,
    /// The total time, including preparation. The working set is made smaller if it cannot be
    /// written in time. Default: 60s
    #[arg(long, value_name = "TIME")]
    budget: Option<String>,
    #[command(flatten)]
    keys: KeyFlags<QuickKeys>,
    #[command(flatten)]
    hosts: HostArgs,
    #[command(flatten)]
    pub measuring: MeasuringArgs,
}

impl QuickArgs {
    pub fn budget(&self) -> Result<Option<Budget>, Refusal> {
        self.budget.as_deref().map(Budget::parse).transpose()
    }

    pub fn to_request(&self) -> Result<RunRequest, Refusal> {
        let overrides = self.keys.to_overrides()?;
        Ok(RunRequest {
            workload: WorkloadRequest { overrides, ..WorkloadRequest::default() },
            hosts: self.hosts.to_hosts(),
            ..self.measuring.to_request(vec![self.target.clone()])?
        })
    }
}

#[derive(Debug, Args)]
pub struct RunArgs {
    /// Directories, files, block devices or s3://BUCKET/PREFIX. All are tested at the same time
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,
    /// A preset; a TOML, fio, Iometer, DiskSpd or vdbench file; or one of those tools' command
    /// lines, in quotes. Flags override its keys
    #[arg(short, long, value_name = "WORKLOAD")]
    workload: Option<PathBuf>,
    /// Runs only the test of this name from the workload
    #[arg(long = "test", value_name = "NAME")]
    tests: Vec<String>,
    /// Runs another tool's file even if iogauge has no equivalent for some of its options
    #[arg(long)]
    allow_unmapped: bool,
    /// Sets a key for one stream
    #[arg(long, value_name = "STREAM.KEY=VALUE")]
    set: Vec<String>,
    /// Puts a role of the workload, such as `log`, on a separate target
    #[arg(long, value_name = "ROLE=PATH", value_parser = parse_name_and_value)]
    bind: Vec<(String, String)>,
    /// The private server to start for a database test: postgres or mariadb. Default: postgres
    #[arg(long, value_name = "PRODUCT")]
    database: Option<String>,
    /// Tests this postgres:// or mysql:// server instead of starting a private one. Whatever the URL
    /// leaves out comes from the environment variables such as PGPASSWORD and MYSQL_PWD
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// Allows running the commands in a workload or experiment file
    #[arg(long)]
    allow_commands: bool,
    /// A command to run repeatedly and to time, instead of a workload
    #[arg(id = "words", last = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    keys: KeyFlags<AllKeys>,
    #[command(flatten)]
    hosts: HostArgs,
    #[command(flatten)]
    pub measuring: MeasuringArgs,
}

impl RunArgs {
    pub fn to_request(&self) -> Result<RunRequest, Refusal> {
        let mut overrides = self.keys.to_overrides()?;
        overrides.only.clone_from(&self.tests);
        overrides.command.clone_from(&self.command);
        for assignment in &self.set {
            overrides.set(assignment)?;
        }
        Ok(RunRequest {
            workload: WorkloadRequest {
                source: self.workload.clone(),
                overrides,
                allow_unmapped: self.allow_unmapped,
                allow_commands: self.allow_commands,
            },
            bindings: self.bind.iter().map(|(role, path)| (role.clone(), path.into())).collect(),
            database_url: self.url.clone(),
            database_product: self.database.clone(),
            hosts: self.hosts.to_hosts(),
            ..self.measuring.to_request(self.targets.clone())?
        })
    }
}

#[derive(Debug, Args)]
pub struct SweepArgs {
    /// A setting to vary, with its values. KEY is a workload key, STREAM.KEY, `target`, or a
    /// setting of the disk layout (disks, stripe, chunk, fs, cluster-size). The first value of each
    /// setting makes the baseline. For pods, KEY may be storage-class, volume-mode or volume-size
    #[arg(long, value_name = "KEY=A,B,...")]
    vary: Vec<String>,
    /// Continues an unfinished sweep that was started with the same command
    #[arg(long, value_name = "RESULT", num_args = 0..=1, require_equals = true, default_missing_value = "latest")]
    resume: Option<String>,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    layout: LayoutArgs,
}

impl SweepArgs {
    pub fn to_options(&self) -> Result<SweepOptions, Refusal> {
        Ok(SweepOptions {
            axes: self.vary.iter().map(|text| Axis::from_flag(text)).collect::<Result<_, _>>()?,
            layout: self.layout.to_axes(),
            resume: self.resume.clone(),
            table: self.table.to_options(),
        })
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Disk layout (the targets must be spare disks)")]
struct LayoutArgs {
    /// How many of the disks to use. Default: all
    #[arg(long, value_name = "N")]
    disks: Option<String>,
    /// How to stripe the disks: md, lvm or btrfs; on Windows, spaces or dynamic. Default: the first
    /// of these that this machine has
    #[arg(long, value_name = "KIND")]
    stripe: Option<String>,
    /// The stripe's chunk size. Default: 64KiB
    #[arg(long, value_name = "SIZE")]
    chunk: Option<String>,
    /// The file system: ext4, xfs or none; on Windows, NTFS or ReFS. Default: the first of these
    #[arg(long, value_name = "KIND")]
    fs: Option<String>,
    /// The file system's allocation unit. Default: 4KiB
    #[arg(long, value_name = "SIZE")]
    cluster_size: Option<String>,
}

impl LayoutArgs {
    /// Makes an axis with a single value from each flag that was given.
    fn to_axes(&self) -> Vec<Axis> {
        // These are in the order of `LAYOUT_KEYS`.
        let values = [&self.disks, &self.stripe, &self.chunk, &self.fs, &self.cluster_size];
        let mut axes = Vec::new();
        for (name, value) in LAYOUT_KEYS.into_iter().zip(values) {
            if let Some(value) = value {
                axes.push(Axis {
                    name: name.to_owned(),
                    location: Location::Flag(format!("--{name} {value}")),
                    values: vec![value.clone()],
                    is_custom: false,
                });
            }
        }
        axes
    }
}

#[derive(Debug, Args)]
pub struct CapacityArgs {
    /// The total time, including preparation. --duration sets the length of each trial run.
    /// Default: 5m for each search, or more if a profile or a logon window needs it
    #[arg(long, value_name = "TIME")]
    budget: Option<String>,
    /// Searches each target by itself, and ranks them as candidates
    #[arg(long)]
    each: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

impl CapacityArgs {
    pub fn to_options(&self) -> Result<CapacityOptions, Refusal> {
        let budget = self.budget.as_deref().map(Budget::parse).transpose()?;
        Ok(CapacityOptions { budget, each_target: self.each })
    }
}

#[derive(Debug, Args)]
pub struct XrayArgs {
    /// A directory, file or block device. Further targets are only tested for whether they share a
    /// rate limit with the first
    #[arg(value_name = "TARGET", required_unless_present = "in-pods")]
    targets: Vec<PathBuf>,
    /// The total time, including preparation
    #[arg(long, value_name = "TIME", default_value = "5m")]
    budget: String,
    /// The most data that may be written in total, including preparation
    #[arg(long, value_name = "SIZE", default_value = "20GiB", value_parser = for_clap(parse_bytes))]
    write_limit: u64,
    /// The size of the working set. A cache that is larger than this cannot be detected. Default:
    /// all of a file or device, and up to 4GiB in a directory
    #[arg(long, value_name = "SIZE", value_parser = for_clap(parse_bytes))]
    size: Option<u64>,
    /// Compares the measured write penalty with the usual one for this RAID level: 0, 1, 10, 5, 50,
    /// 6 or 60
    #[arg(long, value_name = "LEVEL", value_parser = for_clap(RaidLevel::parse))]
    raid: Option<RaidLevel>,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
    #[command(flatten)]
    pub measuring: MeasuringArgs,
}

impl XrayArgs {
    pub fn to_request(&self) -> Result<RunRequest, Refusal> {
        let hosts = self.kubernetes.to_options().map(|options| Hosts::Pods(options.into()));
        Ok(RunRequest { hosts, ..self.measuring.to_request(self.targets.clone())? })
    }

    pub fn to_settings(&self) -> Result<XraySettings, Refusal> {
        Ok(XraySettings {
            budget: Budget::parse(&self.budget)?,
            write_limit_bytes: self.write_limit,
            working_set_bytes: self.size,
            raid: self.raid,
        })
    }
}
