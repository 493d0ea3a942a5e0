//! The flags that spread a test over many hosts.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use iogauge_session::{HostList, Hosts};

use super::kubernetes::KubernetesArgs;

#[derive(Debug, Args)]
#[command(
    next_help_heading = "Many hosts",
    group = ArgGroup::new("transport").conflicts_with("in-pods"),
    group = ArgGroup::new("over-ssh")
)]
pub struct HostArgs {
    /// Runs on these hosts over SSH. A value with a slash, such as ./hosts.txt, names a file of
    /// hosts. In a target's path, {host} stands for the host's name, and {rank} for its number,
    /// counted from 0
    #[arg(long, value_name = "A,B,...", groups = ["transport", "over-ssh"])]
    hosts: Option<String>,
    /// Runs over SSH on the hosts in this file. Each line has a host name, which may be followed
    /// by targets for that host alone
    #[arg(long, value_name = "FILE", groups = ["transport", "over-ssh"])]
    hosts_file: Option<PathBuf>,
    /// Uses this command instead of SSH, and runs on each rank that it starts. Examples:
    /// 'mpirun -np 8' or 'srun -n 8'
    #[arg(long, value_name = "COMMAND", group = "transport")]
    launcher: Option<String>,
    /// The SSH command, with any options. Default: ssh
    #[arg(long, value_name = "COMMAND", requires = "over-ssh")]
    ssh: Option<String>,
    /// The path of iogauge on the hosts. Default over SSH: the iogauge in the host's PATH, or else
    /// a copy of this program. Default with --launcher: the path of this program
    #[arg(long, value_name = "PATH", requires = "transport")]
    agent: Option<String>,
    /// Copies this program to every host, even if the host already has iogauge
    #[arg(long, requires = "over-ssh", conflicts_with = "agent")]
    copy_agent: bool,
    /// The address of this machine to which the agents of --launcher connect. Default: all of its
    /// addresses
    #[arg(long, value_name = "ADDRESS", requires = "launcher")]
    listen: Option<String>,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
}

impl HostArgs {
    /// `None` for a test on this machine alone.
    pub fn to_hosts(&self) -> Option<Hosts> {
        if let Some(options) = self.kubernetes.to_options() {
            return Some(Hosts::Pods(options.into()));
        }
        if let Some(command) = &self.launcher {
            return Some(Hosts::Launcher {
                command: command.clone(),
                agent_path: self.agent.clone(),
                listen_address: self.listen.clone(),
            });
        }
        Some(Hosts::Ssh {
            list: self.ssh_host_list()?,
            command: self.ssh.as_deref().unwrap_or("ssh").to_owned(),
            agent_path: self.agent.clone(),
            always_copy_agent: self.copy_agent,
        })
    }

    fn ssh_host_list(&self) -> Option<HostList> {
        if let Some(path) = &self.hosts_file {
            return Some(HostList::File(path.clone()));
        }
        let value = self.hosts.as_ref()?;
        // No host has a slash in its name.
        if value.contains(std::path::is_separator) {
            return Some(HostList::File(value.into()));
        }
        Some(HostList::Names(value.split(',').map(|name| name.trim().to_owned()).collect()))
    }
}
