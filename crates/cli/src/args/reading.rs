//! The arguments of the commands that run no workload.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use iogauge_core::Refusal;
use iogauge_core::schema::v1::history::HistoryStatus;
use iogauge_formats::export::WorkloadFormat;
use iogauge_session::clean::CleanRequest;
use iogauge_session::convert::ConvertRequest;
use iogauge_session::history::{HistoryFilter, HistoryRequest};
use iogauge_session::report::{EventSource, EventsRequest, ReportRequest};
use iogauge_session::time_values::{parse_last_moment, parse_moment};
use iogauge_session::verify::VerifyRequest;

use super::bucket::BucketArgs;
use super::hosts::HostArgs;
use super::key_flags::{AllKeys, KeyFlags};
use super::kubernetes::KubernetesArgs;
use super::output::{NamingArgs, OutputArgs, TableArgs};
use super::times::LogTimeArgs;
use super::values::{parse_flag, parse_name_and_value};

#[derive(Debug, Args)]
pub struct VerifyArgs {
    /// The directories, files or devices that the run wrote to
    #[arg(value_name = "TARGET", required_unless_present_any = ["transport", "in-pods"])]
    targets: Vec<PathBuf>,
    /// The targets are snapshots or replicas, and may be behind. Says whether they are one
    /// consistent moment, and by how many seconds they are behind
    #[arg(long)]
    copy: bool,
    #[command(flatten)]
    naming: NamingArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    hosts: HostArgs,
}

impl VerifyArgs {
    pub fn to_request(&self) -> VerifyRequest {
        VerifyRequest {
            targets: self.targets.clone(),
            is_copy: self.copy,
            hosts: self.hosts.to_hosts(),
            naming: self.naming.to_naming(),
            output: self.output.to_request(),
        }
    }
}

#[derive(Debug, Args)]
pub struct PresetsArgs {
    /// The preset to print
    pub name: Option<String>,
    /// Prints one JSON document instead of text
    #[arg(long)]
    pub json: bool,
    /// Has no effect. It is accepted so that a script can give it to every command
    #[arg(long, value_name = "DIR", hide = true)]
    results: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct ReportArgs {
    /// A path, an id, a label, or `latest`. Default: `latest`, or no result if you give --events
    #[arg(id = "result", value_name = "RESULT")]
    names: Vec<String>,
    /// Groups the runs by these keys, which come from --tag or from a sweep. A RESULT that is a
    /// label then selects all the results that have it
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    by: Vec<String>,
    /// Makes a pivot table with a column for each value of this key. Each row is compared with its
    /// own first column
    #[arg(long, value_name = "KEY")]
    across: Option<String>,
    /// The value of --across that each row is compared with. Default: the lowest number, or else
    /// the value that comes first in the results
    #[arg(long, value_name = "VALUE", requires = "across")]
    baseline: Option<String>,
    /// Shows the events in this file on the timeline. It is a CSV file of times and texts, or an
    /// exported Windows event log
    #[arg(long, value_name = "[CLUSTER=]FILE")]
    events: Vec<PathBuf>,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    times: LogTimeArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl ReportArgs {
    pub fn to_request(&self) -> Result<ReportRequest, Refusal> {
        let mut events = None;
        if !self.events.is_empty() {
            let sources = self.events.iter().map(|value| event_source(value)).collect();
            events = Some(EventsRequest { sources, date_settings: self.times.to_settings()? });
        }
        Ok(ReportRequest {
            result_names: self.names.clone(),
            group_by: self.by.clone(),
            across: self.across.clone(),
            baseline: self.baseline.clone(),
            events,
            table: self.table.to_options(),
            output: self.output.to_request(),
        })
    }
}

/// Splits `CLUSTER=FILE`, unless the whole value is the name of a file.
fn event_source(value: &Path) -> EventSource {
    match value.to_str().and_then(|text| text.split_once('=')) {
        Some((cluster, path)) if !value.exists() => {
            EventSource { cluster: Some(cluster.to_owned()), path: path.into() }
        }
        _ => EventSource { cluster: None, path: value.to_owned() },
    }
}

#[derive(Debug, Args)]
pub struct CleanArgs {
    /// The directories, or s3://BUCKET/PREFIX, that were used as targets
    #[arg(value_name = "DIR", default_value = ".")]
    dirs: Vec<PathBuf>,
    /// Also removes the files that were kept with --keep
    #[arg(long)]
    kept: bool,
    /// Lists what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Prints one JSON document instead of text
    #[arg(long)]
    pub json: bool,
    /// The folder of saved results. When data of a --verify run is removed, its verification state
    /// is removed from this folder too
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
    #[command(flatten)]
    bucket: BucketArgs,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
}

impl CleanArgs {
    pub fn to_request(&self) -> CleanRequest {
        CleanRequest {
            directories: self.dirs.clone(),
            bucket_access: self.bucket.to_access(),
            include_kept: self.kept,
            dry_run: self.dry_run,
            pods: self.kubernetes.to_options(),
        }
    }
}

#[derive(Debug, Args)]
pub struct HistoryArgs {
    /// Shows the trend of this test
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Lists only results with this label
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Lists only runs with this tag, or with this value of a setting that a sweep varied
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_name_and_value)]
    tag: Vec<(String, String)>,
    /// Lists only results from this machine
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Lists only results with a target at or below this path
    #[arg(long, value_name = "PATH")]
    target: Option<PathBuf>,
    /// Lists only results with this status
    #[arg(long)]
    status: Option<StatusValue>,
    /// Lists only results from this time on. Give a date or time in UTC (2026-01-31), or an age (7d)
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Lists only results up to this date, time or age
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Lists only the newest N results
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum StatusValue {
    Complete,
    Failed,
    Interrupted,
    Running,
}

impl HistoryArgs {
    pub fn to_request(&self) -> Result<HistoryRequest, Refusal> {
        let status = self.status.map(|value| match value {
            StatusValue::Complete => HistoryStatus::Complete,
            StatusValue::Failed => HistoryStatus::Failed,
            StatusValue::Interrupted => HistoryStatus::Interrupted,
            StatusValue::Running => HistoryStatus::Running,
        });
        let filter = HistoryFilter {
            test_name: self.test.clone(),
            label: self.label.clone(),
            tags: self.tag.clone(),
            hostname: self.host.clone(),
            target: self.target.clone(),
            status,
            since: parse_flag("--since", self.since.as_deref(), parse_moment)?,
            until: parse_flag("--until", self.until.as_deref(), parse_last_moment)?,
        };
        Ok(HistoryRequest { filter, max_results: self.limit, output: self.output.to_request() })
    }
}

#[derive(Debug, Args)]
pub struct ConvertArgs {
    /// A preset; a TOML, fio, Iometer, DiskSpd or vdbench file; a pasted command; or - for standard
    /// input
    #[arg(id = "source", value_name = "FILE")]
    source: PathBuf,
    /// The format to write. Default: the format of the --out file, or else toml
    #[arg(long, value_name = "FORMAT", value_parser = workload_format_parser())]
    to: Option<WorkloadFormat>,
    /// Converts only the test of this name
    #[arg(long = "test", value_name = "NAME")]
    tests: Vec<String>,
    /// Prints one JSON document instead of text
    #[arg(long)]
    pub json: bool,
    /// Writes a file: .toml, .fio, .icf, .cmd (DiskSpd) or .json
    #[arg(long, value_name = "FILE")]
    pub out: Vec<PathBuf>,
    /// Has no effect. It is accepted so that a script can give it to every command
    #[arg(long, value_name = "DIR", hide = true)]
    results: Option<PathBuf>,
    #[command(flatten)]
    keys: KeyFlags<AllKeys>,
}

fn workload_format_parser() -> impl TypedValueParser<Value = WorkloadFormat> {
    PossibleValuesParser::new(["toml", "fio", "diskspd", "icf"]).try_map(|name| name.parse())
}

impl ConvertArgs {
    pub fn to_request(&self) -> Result<ConvertRequest, Refusal> {
        let mut overrides = self.keys.to_overrides()?;
        overrides.only.clone_from(&self.tests);
        Ok(ConvertRequest {
            source: self.source.clone(),
            overrides,
            format: self.to,
            output_files: self.out.clone(),
        })
    }
}
