//! The arguments of `capture`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::shared::Dates;

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("source").required(true).multiple(true))]
pub struct Capture {
    /// A block device, or a path on one. With --from, the disk's name in the file. Default there: the busiest
    #[arg(long, value_name = "DEV", group = "source", alias = "disk")]
    pub device: Option<PathBuf>,
    /// A process, with all that descend from it
    #[arg(long, value_name = "N", group = "source", conflicts_with_all = ["device", "from", "command"])]
    pub pid: Option<u32>,
    /// A Perfmon, iostat or sar log; or a Process Monitor, blkparse, strace, fio or CSV trace
    #[arg(long, value_name = "FILE", group = "source", conflicts_with_all = ["command", "duration"])]
    pub from: Option<PathBuf>,
    /// A command to run and watch. With --device, the device is watched while it runs
    #[arg(last = true, value_name = "COMMAND", group = "source", conflicts_with = "duration")]
    pub command: Vec<OsString>,
    /// How long to watch a device or a process. Default: 60s
    #[arg(long, value_name = "TIME")]
    pub duration: Option<String>,
    /// Reads only the device's counters, even with the privileges to trace it
    #[arg(long, requires = "device", conflicts_with = "from")]
    pub counters: bool,
    /// Fits the busiest second or interval, instead of the average
    #[arg(long)]
    pub peak: bool,
    /// Uses the file from here on: a time into it (10m), a time of day (09:30), or a date and time
    #[arg(long, value_name = "WHEN", requires = "from")]
    pub start: Option<String>,
    /// Uses the file up to here
    #[arg(long, value_name = "WHEN", requires = "from")]
    pub end: Option<String>,
    #[command(flatten)]
    pub dates: Dates,
    /// Runs the workload on this target, watches it in the same way, and shows the errors
    #[arg(long, value_name = "TARGET", conflicts_with = "peak")]
    pub fidelity: Option<PathBuf>,
    /// Allows --fidelity to write to this existing file or device, which destroys its data
    #[arg(long, value_name = "PATH", requires = "fidelity")]
    pub overwrite: Vec<PathBuf>,
    /// Also allows destroying the file system or volume with this UUID or serial
    #[arg(long, value_name = "ID", requires = "fidelity")]
    pub erase: Vec<String>,
    /// Prints one JSON document instead of the workload
    #[arg(long)]
    pub json: bool,
    /// Writes the workload: .toml, .fio, .icf, .cmd (DiskSpd) or .json
    #[arg(long, value_name = "FILE")]
    pub out: Vec<PathBuf>,
    /// Accepted so that a script can give it to every command
    #[arg(long, value_name = "DIR", hide = true)]
    pub results: Option<PathBuf>,
}
