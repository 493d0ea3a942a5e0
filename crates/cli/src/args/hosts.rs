//! The arguments that spread a test over many hosts.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

#[derive(Debug, Args)]
#[command(next_help_heading = "Many hosts", group = ArgGroup::new("reach"), group = ArgGroup::new("over-ssh"))]
pub struct Hosts {
    /// Runs on these hosts over SSH, or on those of a ./FILE. In a path, {host} and {rank} stand for each one's name and its number from 0
    #[arg(long, value_name = "A,B,...", groups = ["reach", "over-ssh"])]
    pub hosts: Option<String>,
    /// The same from a file, with a host on each line, followed by any targets of its own
    #[arg(long, value_name = "FILE", groups = ["reach", "over-ssh"])]
    pub hosts_file: Option<PathBuf>,
    /// Runs on each rank of this command instead, such as 'mpirun -np 8' or 'srun -n 8'
    #[arg(long, value_name = "COMMAND", group = "reach")]
    pub launcher: Option<String>,
    /// The SSH command, with any options. Default: ssh
    #[arg(long, value_name = "COMMAND", requires = "over-ssh")]
    pub ssh: Option<String>,
    /// The path of iogauge on the hosts. Default: over SSH the PATH's, or else a copy; under a launcher, this one's
    #[arg(long, value_name = "PATH", requires = "reach")]
    pub agent: Option<String>,
    /// Uses a copy of this program even where a host has its own
    #[arg(long, requires = "over-ssh", conflicts_with = "agent")]
    pub copy_agent: bool,
    /// The address of this machine that a launcher's agents connect back to. Default: all
    #[arg(long, value_name = "ADDRESS", requires = "launcher")]
    pub listen: Option<String>,
}
