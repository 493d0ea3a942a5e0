//! The flags that say how a result is named, compared, printed and written.

use std::path::PathBuf;

use clap::Args;
use iogauge_session::{Naming, OutputRequest, TableOptions};
use iogauge_study::Metric;

use super::values::{parse_label, parse_margin, parse_metric, parse_name_and_value};
use crate::terminal::PrintFormat;

#[derive(Debug, Args)]
pub struct TableArgs {
    /// The figure by which the rows are compared. Default: iops; throughput if the block size
    /// varies; mean latency if the rate is fixed
    #[arg(long, value_parser = parse_metric)]
    metric: Option<Metric>,
    #[command(flatten)]
    margin: MarginArgs,
}

impl TableArgs {
    pub fn to_options(&self) -> TableOptions {
        TableOptions { metric: self.metric, margin_pct: self.margin.pct }
    }
}

#[derive(Debug, Args)]
pub struct MarginArgs {
    /// A change within this many percent is too small to matter
    #[arg(long = "margin", value_name = "PERCENT", default_value = "5", value_parser = parse_margin)]
    pub pct: f64,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct NamingArgs {
    /// A name by which you can find the result later
    #[arg(long, value_name = "TEXT", value_parser = parse_label)]
    label: Option<String>,
    /// Adds a tag to each run, for filtering and grouping
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_name_and_value)]
    tag: Vec<(String, String)>,
}

impl NamingArgs {
    pub fn to_naming(&self) -> Naming {
        Naming { label: self.label.clone(), tags: self.tag.iter().cloned().collect() }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Prints one JSON document instead of text
    #[arg(long)]
    json: bool,
    /// Also writes a file: .html, .xlsx, .csv, .md, .xml (JUnit), .json or .txt
    #[arg(long, value_name = "FILE")]
    out: Vec<PathBuf>,
    /// Leaves host names, paths and serial numbers out of the printed output and the --out files
    #[arg(long)]
    redact: bool,
    /// Also shows the full conclusion, the checks that passed and the method
    #[arg(short, long)]
    verbose: bool,
    /// Exits with code 3 if a check fails, if a comparison is undecided, or if `capacity` does not
    /// show that the storage carries the load
    #[arg(long)]
    strict: bool,
    /// The folder of saved results. Default: IOGAUGE_RESULTS, or the platform's data directory
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
}

impl OutputArgs {
    pub fn to_request(&self) -> OutputRequest {
        OutputRequest { files: self.out.clone(), redact: self.redact, strict: self.strict }
    }

    pub fn print_format(&self) -> PrintFormat {
        if self.json {
            PrintFormat::Json
        } else if self.verbose {
            PrintFormat::VerboseText
        } else {
            PrintFormat::Text
        }
    }
}
