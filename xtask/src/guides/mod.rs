//! Rewrites the output that the guides show, and the README's picture, from real runs on rigs.

mod bucket_scene;
mod guide;
mod kubernetes_scene;
mod scenes;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use iogauge_rigs::run_tool;

use guide::Guide;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The iogauge to run. Default: a release build of this checkout
    #[arg(long)]
    iogauge: Option<PathBuf>,
    /// Only the guides whose file name contains this text, such as "power-cut". Repeatable
    #[arg(long)]
    only: Vec<String>,
    /// Prints each command's whole output too
    #[arg(long)]
    verbose: bool,
}

/// Set for the copy of this program that runs in the private namespaces.
const IN_NAMESPACES_VARIABLE: &str = "IOGAUGE_GUIDES_IN_NAMESPACES";

pub fn refresh(options: &Options) -> Result<()> {
    if std::env::var_os(IN_NAMESPACES_VARIABLE).is_none() {
        return restart_in_namespaces();
    }
    let iogauge = crate::bench::iogauge_to_measure(options.iogauge.as_deref())?;
    run_tool("hostname", ["db1"])?;
    for folder in ["/mnt", "/srv"] {
        run_tool("mount", ["-t", "tmpfs", "none", folder])?;
    }
    let is_chosen =
        |file: &str| options.only.is_empty() || options.only.iter().any(|text| file.contains(text));
    let mut failed_files = Vec::new();
    for (file, scene) in scenes::ALL.iter().filter(|(file, _)| is_chosen(file)) {
        let mut guide = Guide::open(file, &iogauge, options.verbose)?;
        match scene(&mut guide).and_then(|()| guide.save()) {
            Ok(()) => println!("{file}: refreshed"),
            Err(error) => {
                println!("{file}: not changed, because {error:#}");
                failed_files.push(file);
            }
        }
    }
    ensure!(failed_files.is_empty(), "these were not refreshed: {failed_files:?}");
    Ok(())
}

/// With mounts and a host name of its own, a run can use the very paths that the guides give, and
/// its output names nothing of this machine.
fn restart_in_namespaces() -> Result<()> {
    let status = Command::new("unshare")
        .args(["--mount", "--uts", "--propagation", "slave"])
        .arg(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .env(IN_NAMESPACES_VARIABLE, "1")
        .status()?;
    ensure!(status.success(), "refreshing the guides failed; it needs root");
    Ok(())
}
