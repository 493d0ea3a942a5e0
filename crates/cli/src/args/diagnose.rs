//! The arguments of `diagnose`.

use std::path::PathBuf;

use clap::Args;
use iogauge_core::units::parse_seconds;
use iogauge_session::diagnose::DiagnoseRequest;

use super::output::OutputArgs;
use super::times::DateOrderArgs;
use super::values::for_clap;

#[derive(Debug, Args)]
#[command(mut_arg("strict", |flag| flag.help("Exits with code 3 if it is the storage")))]
#[command(mut_arg("results", |flag| flag.hide(true)))]
pub struct DiagnoseArgs {
    /// A path or a device to watch; with --from, a disk in the log. Default: all storage
    #[arg(value_name = "PATH")]
    storage: Option<PathBuf>,
    /// The slow application: this process and all its descendants
    #[arg(long, value_name = "N")]
    pid: Option<u32>,
    /// How long to watch
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = for_clap(parse_seconds))]
    duration: f64,
    /// Reads a log of Perfmon, iostat or sar, instead of watching this machine
    #[arg(long, value_name = "LOG", conflicts_with_all = ["pid", "duration"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    dates: DateOrderArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl DiagnoseArgs {
    pub fn to_request(&self) -> DiagnoseRequest {
        DiagnoseRequest {
            storage: self.storage.clone(),
            pid: self.pid,
            duration_s: self.duration,
            log: self.from.clone(),
            date_order: self.dates.order(),
            output: self.output.to_request(),
        }
    }
}
