//! Agents over the system's OpenSSH. No name or path from the user reaches a shell as code.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use iogauge_core::Refusal;
use iogauge_core::text::shell_word;
use iogauge_host::last_words;

use crate::link::{Incoming, Outgoing};
use crate::members::{Door, Member, Members};
use crate::wire::Hello;

/// Below the ten at which one sshd starts to turn connections away.
const AT_ONCE: usize = 8;
const GREETING: Duration = Duration::from_secs(60);
const NOT_FOUND: i32 = 127;

type Greeted = (Hello, (Incoming, Outgoing), Child);

#[derive(Debug, Clone, Default)]
pub struct Ssh {
    /// ssh with any options.
    pub command: String,
    /// Each with any targets of its own.
    pub hosts: Vec<(String, Vec<PathBuf>)>,
    /// The path of iogauge on the hosts.
    pub agent: Option<String>,
    pub always_copies: bool,
    pub may_copy: bool,
}

impl Ssh {
    pub(crate) fn start(&self) -> Result<Members, Refusal> {
        // OpenSSH may put a name into a ProxyCommand, which a shell runs.
        let is_plain = |name: &str| {
            !name.is_empty()
                && !name.starts_with('-')
                && name.chars().all(|c| c.is_alphanumeric() || "._-@:".contains(c))
        };
        for (at, (name, _)) in self.hosts.iter().enumerate() {
            if !is_plain(name) || self.hosts[..at].iter().any(|other| other.0 == *name) {
                return Err(Refusal::new(
                    format!("`{name}` is no host name, or is named twice"),
                    "name each host once, as host or user@host; set ports in ~/.ssh/config",
                ));
            }
        }
        let (mut members, door) = Members::new();
        let joined = std::thread::scope(|scope| {
            let door = &door;
            let lane = |first: usize| {
                scope.spawn(move || {
                    Vec::from_iter(
                        (first..self.hosts.len())
                            .step_by(AT_ONCE)
                            .map(|at| (at, self.join(at, door))),
                    )
                })
            };
            let lanes = Vec::from_iter((0..AT_ONCE).map(lane));
            std::collections::BTreeMap::from_iter(
                lanes.into_iter().flat_map(|lane| lane.join().unwrap_or_default()),
            )
        });
        let mut refusals = Vec::new();
        for outcome in joined.into_values() {
            match outcome {
                Ok((member, child)) => {
                    members.all.push(member);
                    members.children.push(child);
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        match refusals.first() {
            Some(first) => Err(Refusal::new(
                Vec::from_iter(refusals.iter().take(20).map(|own| own.cause.as_str())).join("; "),
                &first.fix,
            )),
            None => Ok(members),
        }
    }

    fn ssh(&self, host: &str, script: &str) -> Result<Command, Refusal> {
        let mut command = crate::command_of("--ssh", &self.command)?;
        command.args(["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "--", host, script]);
        Ok(command)
    }

    fn join(&self, at: usize, door: &Door) -> Result<(Member, Child), Refusal> {
        let (host, targets) = &self.hosts[at];
        let installed = format!("{} agent", shell_word(self.agent.as_deref().unwrap_or("iogauge")));
        let mut found = if self.always_copies { None } else { self.greet(host, &installed)? };
        if found.is_none() && self.agent.is_none() {
            let (program, copy) = own_copy()?;
            found = self.greet(host, &format!("{copy} agent"))?;
            if found.is_none() && self.may_copy {
                let refuse = |why: String| {
                    Refusal::new(
                        format!("cannot copy iogauge to {host}: {why}"),
                        "install it there",
                    )
                };
                let output = File::open(program).and_then(|own| {
                    // A link that drops looks like the end of the file.
                    let script = format!(
                        "sh -c 'umask 077 && mkdir -p .cache/iogauge && cat > {copy}.$$ && test $(wc -c < {copy}.$$) = {} \
                         && chmod 700 {copy}.$$ && mv {copy}.$$ {copy} || ! rm -f {copy}.$$'",
                        own.metadata()?.len()
                    );
                    self.ssh(host, &script).map_err(std::io::Error::other)?.stdin(own).output()
                });
                output
                    .map_err(|error| error.to_string())
                    .and_then(|own| {
                        own.status
                            .success()
                            .then_some(())
                            .ok_or_else(|| String::from_utf8_lossy(&own.stderr).into_owned())
                    })
                    .map_err(refuse)?;
                found = self.greet(host, &format!("{copy} agent"))?;
            }
        }
        let fix = "install it there, or name it with --agent. Without --dry-run and --agent it is copied, if the host can run this build";
        let (hello, link, mut child) =
            found.ok_or_else(|| Refusal::new(format!("{host} has no iogauge that runs"), fix))?;
        let mut member = door
            .admit(at, host.clone(), hello, link)
            .inspect_err(|_| _ = child.kill().and_then(|()| child.wait()))?;
        member.targets.clone_from(targets);
        Ok((member, child))
    }

    /// None if the host lacks the program.
    fn greet(&self, host: &str, script: &str) -> Result<Option<Greeted>, Refusal> {
        let refuse = |why: String| {
            Refusal::new(
                format!("cannot reach {host}: {why}"),
                "check that `ssh HOST true` works there without asking anything",
            )
        };
        let log = tempfile::tempfile().map_err(|error| refuse(error.to_string()))?;
        let mut command = self.ssh(host, script)?;
        let mut child = log
            .try_clone()
            .and_then(|log| {
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn()
            })
            .map_err(|error| refuse(format!("ssh does not start: {error}")))?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .ok_or_else(|| refuse("ssh has no streams".into()))?;
        let (mut incoming, (report, greeted)) =
            (Incoming(Box::new(BufReader::new(output)), None), mpsc::channel());
        // A login script may print lines of its own first.
        let read = move || {
            let hello = std::iter::from_fn(|| incoming.line(1 << 16).ok())
                .take(1000)
                .find_map(|line| serde_json::from_str::<Hello>(&line).ok());
            let _ = report.send(hello.map(|hello| (hello, incoming)));
        };
        std::thread::Builder::new().spawn(read).map_err(|error| refuse(error.to_string()))?;
        match greeted.recv_timeout(GREETING) {
            Ok(Some((hello, incoming))) => {
                return Ok(Some((hello, (incoming, Outgoing(Box::new(input), None)), child)));
            }
            Ok(None) => drop(input),
            Err(_) => _ = child.kill(),
        }
        match child.wait().ok().and_then(|status| status.code()) {
            Some(NOT_FOUND) => Ok(None),
            None => Err(refuse("its agent did not answer".into())),
            Some(_) => Err(refuse(last_words(&log))),
        }
    }
}

/// This program, and where a host keeps its copy: under the home directory, named by its digest.
fn own_copy() -> Result<(PathBuf, String), Refusal> {
    static KNOWN: std::sync::LazyLock<Option<(PathBuf, String)>> = std::sync::LazyLock::new(|| {
        let program = std::env::current_exe().ok()?;
        let digest = ring::digest::digest(&ring::digest::SHA256, &std::fs::read(&program).ok()?);
        Some((program, format!(".cache/iogauge/agent-{}", crate::hex(&digest.as_ref()[..8]))))
    });
    KNOWN.clone().ok_or_else(|| {
        Refusal::new("iogauge cannot read its own program", "install it on each host")
    })
}
