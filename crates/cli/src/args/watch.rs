//! The arguments of `watch`.

use std::path::PathBuf;

use clap::Args;
use iogauge_core::Refusal;
use iogauge_core::units::parse_seconds;
use iogauge_session::RunRequest;
use iogauge_session::watch::WatchOptions;

use super::bucket::BucketArgs;
use super::hosts::HostArgs;
use super::output::{NamingArgs, OutputArgs};
use super::values::parse_flag;

#[derive(Debug, Args)]
pub struct WatchArgs {
    /// Directories, files, block devices or s3://BUCKET/PREFIX. A file or device is only read
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,
    /// An objective for each target, such as 'p99<5ms' or 'write.max<1s'
    #[arg(long, value_name = "OBJECTIVE")]
    slo: Vec<String>,
    /// Judges the objectives over this much of the latest time. Default: 5m
    #[arg(long, value_name = "TIME")]
    window: Option<String>,
    /// How long to watch. Default: until it is stopped
    #[arg(long, value_name = "TIME")]
    duration: Option<String>,
    /// Adds no load, and only reads the disks' counters. They give mean latencies, but no percentiles
    #[arg(long, conflicts_with_all = ["rate", "read", "block_size", "size", "buffered"])]
    passive: bool,
    /// A shell command to run at each stall, missed objective and recovery. Variables such as
    /// IOGAUGE_EVENT, IOGAUGE_TARGET and IOGAUGE_MESSAGE hold the facts
    #[arg(long, value_name = "COMMAND")]
    on_alert: Option<String>,
    /// The most times that the command is run in a minute. Default: 10
    #[arg(long, value_name = "N", requires = "on_alert", value_parser = clap::value_parser!(u32).range(1..=1000))]
    alert_limit: Option<u32>,
    /// Serves Prometheus metrics on this port of loopback, or on an address such as 0.0.0.0:9633
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<String>,
    /// Keeps the metrics in this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    metrics_file: Option<PathBuf>,
    /// The operations a second on each target. Default: 10
    #[arg(long, value_name = "IOPS", help_heading = "Probe")]
    rate: Option<String>,
    /// The percentage of them that are reads. The others are durable writes. Default: 50
    #[arg(long, value_name = "PERCENT", help_heading = "Probe")]
    read: Option<String>,
    /// The size of each operation. Default: 4KiB
    #[arg(long, value_name = "SIZE", help_heading = "Probe")]
    block_size: Option<String>,
    /// The size of the working set. Default: 16MiB in a directory, or all of a file or device
    #[arg(long, value_name = "SIZE", help_heading = "Probe")]
    size: Option<String>,
    /// Goes through the page cache, for a file system without direct I/O
    #[arg(long, help_heading = "Probe")]
    buffered: bool,
    #[command(flatten)]
    bucket: BucketArgs,
    #[command(flatten)]
    hosts: HostArgs,
    #[command(flatten)]
    naming: NamingArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl WatchArgs {
    pub fn to_request(&self) -> Result<RunRequest, Refusal> {
        let mut request = RunRequest {
            targets: self.targets.clone(),
            bucket_access: self.bucket.to_access(),
            hosts: self.hosts.to_hosts(),
            naming: self.naming.to_naming(),
            output: self.output.to_request(),
            ..RunRequest::default()
        };
        let probe_keys = [
            ("rate", self.rate.as_deref()),
            ("read", self.read.as_deref()),
            ("block-size", self.block_size.as_deref()),
            ("size", self.size.as_deref()),
            ("buffered", self.buffered.then_some("true")),
        ];
        let objectives = self.slo.iter().map(|slo| ("slo", Some(slo.as_str())));
        for (key, value) in probe_keys.into_iter().chain(objectives) {
            if let Some(value) = value {
                request.workload.overrides.flag(key, value)?;
            }
        }
        Ok(request)
    }

    pub fn to_options(&self) -> Result<WatchOptions, Refusal> {
        Ok(WatchOptions {
            duration_s: parse_flag("--duration", self.duration.as_deref(), parse_seconds)?,
            window_s: parse_flag("--window", self.window.as_deref(), parse_seconds)?,
            is_passive: self.passive,
            alert_command: self.on_alert.clone(),
            alert_limit: self.alert_limit,
            metrics_address: self.metrics.clone(),
            metrics_file: self.metrics_file.clone(),
        })
    }
}
