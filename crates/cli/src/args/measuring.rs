//! The arguments of the commands that put load on storage.

use iogauge_core::units::parse_bytes;
use iogauge_study::xray::Raid;
use std::path::PathBuf;

use clap::Args;
use iogauge_core::Place;
use iogauge_core::workload::{Axis, LAYOUT_KEYS};

use super::key_flags::{AllKeys, KeyFlags, QuickKeys};
use super::{Measuring, Tabling, pair};

#[derive(Debug, Args)]
pub struct Quick {
    /// A directory, file or block device. A file or device is only read, unless --overwrite names it
    #[arg(id = "path", value_name = "TARGET", default_value = ".")]
    pub target: PathBuf,
    /// Total time, with preparation; the working set shrinks to fit. Default: 60s
    #[arg(long, value_name = "TIME")]
    pub budget: Option<String>,
    #[command(flatten)]
    pub keys: KeyFlags<QuickKeys>,
    #[command(flatten)]
    pub many: super::Hosts,
    #[command(flatten)]
    pub measuring: Measuring,
}

#[derive(Debug, Args)]
pub struct Run {
    /// Directories, files or block devices, loaded together
    #[arg(value_name = "TARGET")]
    pub targets: Vec<PathBuf>,
    /// A preset; a TOML, fio, Iometer, DiskSpd or vdbench file; or a pasted command. Flags override its keys
    #[arg(short, long, value_name = "WORKLOAD")]
    pub workload: Option<PathBuf>,
    /// Runs only the workload's test of this name
    #[arg(long = "test", value_name = "NAME")]
    pub tests: Vec<String>,
    /// Runs another tool's file even if some of its options have no equal here
    #[arg(long)]
    pub allow_unmapped: bool,
    /// Sets a key for one stream
    #[arg(long, value_name = "STREAM.KEY=VALUE")]
    pub set: Vec<String>,
    /// Gives a role in the workload its own target
    #[arg(long, value_name = "ROLE=PATH", value_parser = pair)]
    pub bind: Vec<(String, String)>,
    /// Tests this PostgreSQL server instead of a private one. The PG variables fill in the rest
    #[arg(long, value_name = "URL")]
    pub url: Option<String>,
    /// Lets the commands in a workload or experiment file run
    #[arg(long)]
    pub allow_commands: bool,
    /// A command to time again and again, instead of a workload
    #[arg(id = "words", last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
    #[command(flatten)]
    pub keys: KeyFlags<AllKeys>,
    #[command(flatten)]
    pub many: super::Hosts,
    #[command(flatten)]
    pub measuring: Measuring,
}

#[derive(Debug, Args)]
pub struct Sweep {
    /// An axis: a workload key, STREAM.KEY, `target`, or a layout key. The first values are the baseline
    #[arg(long, value_name = "KEY=A,B,...")]
    pub vary: Vec<String>,
    /// Goes on with the unfinished sweep of the same command
    #[arg(long, value_name = "RESULT", num_args = 0..=1, require_equals = true, default_missing_value = "latest")]
    pub resume: Option<String>,
    #[command(flatten)]
    pub table: Tabling,
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    pub layout: Layout,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Layout, built on the targets as spare disks")]
pub struct Layout {
    /// How many of them to use. Default: all
    #[arg(long, value_name = "N")]
    disks: Option<String>,
    /// md, lvm or btrfs. Default: the first of those that this machine has
    #[arg(long, value_name = "KIND")]
    stripe: Option<String>,
    /// The stripe's chunk size. Default: 64KiB
    #[arg(long, value_name = "SIZE")]
    chunk: Option<String>,
    /// ext4, xfs or none. Default: ext4
    #[arg(long, value_name = "KIND")]
    fs: Option<String>,
    /// The file system's unit of allocation. Default: 4KiB
    #[arg(long, value_name = "SIZE")]
    cluster_size: Option<String>,
}

impl Layout {
    /// The flags that were given, as axes of one value.
    pub fn axes(&self) -> Vec<Axis> {
        let axis = |(name, value): (&str, &Option<String>)| {
            let value = value.clone()?;
            Some(Axis {
                name: name.to_owned(),
                place: Place::Flag(format!("--{name} {value}")),
                values: vec![value],
                is_custom: false,
            })
        };
        LAYOUT_KEYS
            .into_iter()
            .zip([&self.disks, &self.stripe, &self.chunk, &self.fs, &self.cluster_size])
            .filter_map(axis)
            .collect()
    }
}

#[derive(Debug, Args)]
pub struct Capacity {
    /// Total time, with preparation. --duration sets the length of each probe instead of it
    #[arg(long, value_name = "TIME", default_value = "5m")]
    pub budget: String,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Debug, Args)]
pub struct Xray {
    /// A directory, file or block device. Further ones are probed for a cap that they share with the first
    #[arg(value_name = "TARGET", required = true)]
    pub targets: Vec<PathBuf>,
    /// Total time, with preparation
    #[arg(long, value_name = "TIME", default_value = "5m")]
    pub budget: String,
    /// The most that is written in all, with preparation
    #[arg(long, value_name = "SIZE", default_value = "20GiB", value_parser = super::by(parse_bytes))]
    pub write_limit: u64,
    /// The working set; a larger cache cannot be seen. Default: all of a file or device, and up to 4GiB in a directory
    #[arg(long, value_name = "SIZE", value_parser = super::by(parse_bytes))]
    pub size: Option<u64>,
    /// The RAID level to hold the write penalty against: 0, 1, 10, 5, 50, 6 or 60
    #[arg(long, value_name = "LEVEL", value_parser = super::by(Raid::parse))]
    pub raid: Option<Raid>,
    #[command(flatten)]
    pub measuring: Measuring,
}
