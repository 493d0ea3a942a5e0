//! Flags that several commands have.

use std::path::PathBuf;

use clap::Args;
use iogauge_core::units::parse_pct;
use iogauge_core::{Place, Refusal};
use iogauge_formats::{Clock, DateOrder};
use iogauge_study::Metric;

#[derive(Debug, Args)]
pub struct Tabling {
    /// What the rows are compared on. Default: iops; throughput if sizes vary; mean if paced
    #[arg(long, value_parser = metric)]
    pub metric: Option<Metric>,
    #[command(flatten)]
    pub margin: Margin,
}

#[derive(Debug, Args)]
pub struct Margin {
    /// A change within this many percent is too small to matter
    #[arg(long = "margin", value_name = "PERCENT", default_value = "5", value_parser = |text: &str| parse_pct(text).map_err(|r| r.cause))]
    pub pct: f64,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Times in logs")]
pub struct Times {
    /// The zone of times that name none: Europe/Berlin, UTC or +02:00. Default: this machine's
    #[arg(long, value_name = "ZONE", aliases = ["timezone", "tz"], allow_hyphen_values = true)]
    time_zone: Option<String>,
    #[command(flatten)]
    dates: Dates,
}

#[derive(Debug, Args)]
pub struct Dates {
    /// Whether 01/02/2026 has the day or the month first, where the data cannot tell
    #[arg(long, value_name = "ORDER", value_parser = ["dmy", "mdy"])]
    date_order: Option<String>,
}

impl Dates {
    pub fn order(&self) -> Option<DateOrder> {
        self.date_order
            .as_deref()
            .map(|order| if order == "dmy" { DateOrder::DayFirst } else { DateOrder::MonthFirst })
    }
}

impl Times {
    pub fn clock(&self) -> Result<Clock, Refusal> {
        let zone = |name: &str| {
            Clock::zone_named(name)
                .map_err(|refusal| refusal.at(Place::Flag(format!("--time-zone {name}"))))
        };
        Ok(Clock {
            zone: self.time_zone.as_deref().map(zone).transpose()?,
            order: self.dates.order(),
        })
    }
}

/// What every command that puts load on storage takes.
#[derive(Debug, Args)]
#[command(next_help_heading = "Safety")]
pub struct Measuring {
    /// Shows the plan and touches nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Allows writing to this existing file or device, which destroys its data
    #[arg(long, value_name = "PATH")]
    pub overwrite: Vec<PathBuf>,
    /// Also allows destroying the file system or volume with this UUID or serial
    #[arg(long, value_name = "ID")]
    pub erase: Vec<String>,
    /// Keeps the test files, and reuses those that an earlier --keep left
    #[arg(long)]
    pub keep: bool,
    /// The target's cloud disk, such as P30 or gp2:100GiB. Prices a --dry-run, and warns of a run that ends within its burst
    #[arg(long, value_name = "TYPE[:SIZE[:IOPS[:RATE]]]", help_heading = "Cloud")]
    pub cloud_disk: Option<String>,
    #[command(flatten)]
    pub cloud: super::Cloud,
    #[command(flatten)]
    pub naming: Naming,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct Naming {
    /// A name to find the result by
    #[arg(long, value_name = "TEXT", value_parser = label)]
    pub label: Option<String>,
    /// Adds a label to each run
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub tag: Vec<(String, String)>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Prints one JSON document instead of text
    #[arg(long)]
    pub json: bool,
    /// Also writes a file: .html, .xlsx, .csv, .md, .xml (JUnit), .json or .txt
    #[arg(long, value_name = "FILE")]
    pub out: Vec<PathBuf>,
    /// Leaves host names, paths and serial numbers out of what is printed and of --out files
    #[arg(long)]
    pub redact: bool,
    /// Gives the evidence of the checks that passed, too
    #[arg(short, long)]
    pub verbose: bool,
    /// Exits 3 if a check fails, or a comparison is undecided
    #[arg(long)]
    pub strict: bool,
    /// The folder of saved results. Default: IOGAUGE_RESULTS, or the platform's data directory
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
}

fn label(text: &str) -> Result<String, &'static str> {
    match text {
        "latest" => Err("that word always means the newest result; choose another"),
        _ => Ok(text.to_owned()),
    }
}

fn metric(name: &str) -> Result<Metric, String> {
    Metric::ALL
        .into_iter()
        .find(|metric| metric.name() == name.replace('.', "_"))
        .ok_or_else(|| format!("use one of {}", Metric::ALL.map(Metric::name).join(", ")))
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("it needs a name, then =, then a value")
}
