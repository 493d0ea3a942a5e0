//! Starts agents with the system's OpenSSH. No shell runs a name or path from the user as code.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::LazyLock;

use iogauge_core::Refusal;
use iogauge_core::bucket_access::is_bucket_url;
use iogauge_core::runner::Cancel;

use super::Transport;
use super::agent_process::{AgentProcess, StartError, is_connection_failure, start_agent_process};
use super::parallel::for_each_host;
use super::remote_shell::RemoteShell;
use super::user_command::parse_command;
use crate::agent_pool::AgentPool;
use crate::connected_agent::{AgentRegistrar, ConnectedAgent};
use crate::{MAX_LISTED_HOSTS, to_hex};

/// A copy's name holds this many bytes of the program's digest.
const NAME_DIGEST_BYTES: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct SshTransport {
    /// `ssh` with any options.
    pub ssh_command: String,
    pub hosts: Vec<SshHost>,
    /// The path of iogauge on the hosts. The default is to find it on their `PATH`.
    pub agent_path: Option<String>,
    /// Whether to use a copy of this program even where iogauge is installed.
    pub always_copy_agent: bool,
    /// Whether a new copy may be written to a host. A dry run writes nothing.
    pub may_copy_agent: bool,
}

#[derive(Debug, Clone, Default)]
pub struct SshHost {
    /// `host` or `user@host`.
    pub name: String,
    /// If there are any, they replace the targets of the command line on this host.
    pub targets: Vec<PathBuf>,
}

/// A connected agent, and the `ssh` process that carries its link.
struct Login {
    agent: ConnectedAgent,
    ssh_process: Child,
}

impl Transport for SshTransport {
    fn names_bucket(&self) -> bool {
        self.hosts.iter().flat_map(|host| &host.targets).any(|path| is_bucket_url(path))
    }

    fn start_agents(&self, _cancel: &Cancel) -> Result<AgentPool, Refusal> {
        self.check_host_names()?;
        let (mut pool, registrar) = AgentPool::new();
        let mut refusals = Vec::new();
        for outcome in for_each_host(self.hosts.len(), |index| self.log_in(index, &registrar)) {
            match outcome {
                Ok(login) => {
                    pool.add_agent(login.agent);
                    pool.add_process(login.ssh_process);
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        let Some(first_refusal) = refusals.first() else { return Ok(pool) };
        let causes: Vec<&str> =
            refusals.iter().take(MAX_LISTED_HOSTS).map(|refusal| refusal.cause.as_str()).collect();
        Err(Refusal::new(causes.join("; "), &first_refusal.fix))
    }

    fn for_one_host(&self, host_index: usize) -> Option<Box<dyn Transport + Send>> {
        let hosts = vec![self.hosts.get(host_index)?.clone()];
        Some(Box::new(SshTransport { hosts, ..self.clone() }))
    }
}

impl SshTransport {
    fn check_host_names(&self) -> Result<(), Refusal> {
        let fix = "name each host once, as host or user@host; set ports in ~/.ssh/config";
        for (index, SshHost { name, .. }) in self.hosts.iter().enumerate() {
            if !is_safe_host_name(name) {
                return Err(Refusal::new(format!("`{name}` is not a valid host name"), fix));
            }
            if self.hosts[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(Refusal::new(format!("the host `{name}` is named twice"), fix));
            }
        }
        Ok(())
    }

    fn log_in(&self, host_index: usize, registrar: &AgentRegistrar) -> Result<Login, Refusal> {
        let host = &self.hosts[host_index];
        let Some(process) = self.start_installed_or_copied_agent(&host.name)? else {
            return Err(Refusal::new(
                format!("{} has no iogauge that runs", host.name),
                "install it there, or give its path with --agent. Without --dry-run and --agent, \
                 iogauge copies itself to a host that can run this build",
            ));
        };
        let AgentProcess { hello, link, child: mut ssh_process } = process;
        match registrar.register(host_index, host.name.clone(), hello, link) {
            Ok(mut agent) => {
                agent.targets.clone_from(&host.targets);
                Ok(Login { agent, ssh_process })
            }
            Err(refusal) => {
                let _ = ssh_process.kill().and_then(|()| ssh_process.wait());
                Err(refusal)
            }
        }
    }

    /// Tries the installed program, then a copy from an earlier command, and then a new copy.
    fn start_installed_or_copied_agent(&self, host: &str) -> Result<Option<AgentProcess>, Refusal> {
        let installed_program = self.agent_path.as_deref().unwrap_or("iogauge");
        let mut is_installed = !self.always_copy_agent;
        let mut known_shell = None;
        // Most hosts need only this one login, which works in every shell.
        if is_installed && RemoteShell::is_harmless_in_all(installed_program) {
            match start_agent_process(
                self.command_for(host, &format!("{installed_program} agent"))?,
            ) {
                Ok(process) => return Ok(Some(process)),
                Err(StartError::Unreachable(reason)) => return Err(unreachable(host, &reason)),
                Err(StartError::ShellFailed(_)) => {}
                Err(StartError::ProgramNotFound) => {
                    known_shell = Some(RemoteShell::Posix);
                    is_installed = false;
                }
            }
        }
        let shell = match known_shell {
            Some(shell) => shell,
            None => self.find_shell(host)?,
        };
        if is_installed && let Some(process) = self.start_agent(host, shell, installed_program)? {
            return Ok(Some(process));
        }
        if self.agent_path.is_some() || shell.is_windows() != cfg!(windows) {
            return Ok(None);
        }
        let copy = ProgramCopy::of_this_program()?;
        let copy_path = shell.copy_path(&copy.digest);
        let earlier_copy = self.start_agent(host, shell, &copy_path)?;
        if earlier_copy.is_some() || !self.may_copy_agent {
            return Ok(earlier_copy);
        }
        self.upload(host, shell, copy)?;
        self.start_agent(host, shell, &copy_path)
    }

    fn find_shell(&self, host: &str) -> Result<RemoteShell, Refusal> {
        let output = self.command_for(host, RemoteShell::PROBE)?.output();
        let output =
            output.map_err(|error| unreachable(host, &format!("ssh does not start: {error}")))?;
        if output.stdout.is_empty() && output.status.code().is_none_or(is_connection_failure) {
            return Err(unreachable(host, String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(RemoteShell::from_probe_output(&String::from_utf8_lossy(&output.stdout)))
    }

    /// Returns `None` if the host does not have the program.
    fn start_agent(
        &self,
        host: &str,
        shell: RemoteShell,
        program: &str,
    ) -> Result<Option<AgentProcess>, Refusal> {
        tracing::debug!(host, ?shell, program, "starting an agent over SSH");
        let script = shell.agent_command(program).ok_or_else(|| {
            Refusal::new(
                format!("the shell of {host} would change the path `{program}`"),
                "give --agent a path without quotes and percent signs",
            )
        })?;
        match start_agent_process(self.command_for(host, &script)?) {
            Ok(process) => Ok(Some(process)),
            Err(StartError::ProgramNotFound) => Ok(None),
            Err(StartError::ShellFailed(output)) if shell.is_windows() => {
                tracing::debug!(host, output, "the program does not run there");
                Ok(None)
            }
            Err(StartError::ShellFailed(reason) | StartError::Unreachable(reason)) => {
                Err(unreachable(host, &reason))
            }
        }
    }

    fn upload(&self, host: &str, shell: RemoteShell, copy: &ProgramCopy) -> Result<(), Refusal> {
        let path = shell.copy_path(&copy.digest);
        tracing::info!(host, path, "copying iogauge to a host");
        let cannot_copy = |reason: &dyn std::fmt::Display| {
            Refusal::new(format!("cannot copy iogauge to {host}: {reason}"), "install it there")
        };
        let program = File::open(&copy.local_path).map_err(|error| cannot_copy(&error))?;
        let size_bytes = program.metadata().map_err(|error| cannot_copy(&error))?.len();
        let mut command = self.command_for(host, &shell.upload_command(&path, size_bytes))?;
        let output = command.stdin(program).output().map_err(|error| cannot_copy(&error))?;
        if !output.status.success() {
            return Err(cannot_copy(&String::from_utf8_lossy(&output.stderr)));
        }
        Ok(())
    }

    /// The command that runs `script` in the shell of `host`.
    fn command_for(&self, host: &str, script: &str) -> Result<Command, Refusal> {
        let mut command = parse_command("--ssh", &self.ssh_command)?;
        command.args(["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "--", host, script]);
        Ok(command)
    }
}

/// OpenSSH may put the name into a ProxyCommand, which a shell runs.
fn is_safe_host_name(name: &str) -> bool {
    let is_safe = |character: char| character.is_alphanumeric() || "._-@:".contains(character);
    !name.is_empty() && !name.starts_with('-') && name.chars().all(is_safe)
}

fn unreachable(host: &str, reason: &str) -> Refusal {
    Refusal::new(
        format!("cannot reach {host}: {reason}"),
        "check that `ssh HOST exit` works for that host without asking anything",
    )
}

/// This program, as it is copied to a host.
struct ProgramCopy {
    local_path: PathBuf,
    digest: String,
}

impl ProgramCopy {
    fn of_this_program() -> Result<&'static ProgramCopy, Refusal> {
        static COPY: LazyLock<Option<ProgramCopy>> = LazyLock::new(|| {
            let local_path = std::env::current_exe().ok()?;
            let contents = std::fs::read(&local_path).ok()?;
            let digest = ring::digest::digest(&ring::digest::SHA256, &contents);
            let digest = to_hex(&digest.as_ref()[..NAME_DIGEST_BYTES]);
            Some(ProgramCopy { local_path, digest })
        });
        COPY.as_ref().ok_or_else(|| {
            Refusal::new(
                "iogauge cannot read its own program file to copy it",
                "install it on each host",
            )
        })
    }
}
