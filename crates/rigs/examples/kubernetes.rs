//! Starts the Kubernetes rig, runs a command in it, and removes the rig when that command ends.
//!
//! ```sh
//! cargo run -p iogauge-rigs --example kubernetes -- target/debug/iogauge bash
//! ```
//!
//! The command's `kubectl` is the administrator, in the restricted namespace `trial`. Any other
//! shell gets the same by putting the value of `IN_CLUSTER` before a command.

use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use iogauge_rigs::Kubernetes;

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [iogauge, command @ ..] = &arguments[..] else {
        bail!("give the path of iogauge, and then a command");
    };
    // Ctrl-C is meant for the command. This process must live on to remove the rig.
    ctrlc::set_handler(|| {})?;
    let cluster = Kubernetes::start(iogauge.as_ref())?;
    let namespace = cluster.create_namespace("trial")?;
    let prefix = namespace.administrator_prefix();
    let status = Command::new(&prefix[0])
        .args(&prefix[1..])
        .args(command)
        .env("IN_CLUSTER", prefix.join(" "))
        .status()?;
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}
