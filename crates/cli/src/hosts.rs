//! Many hosts: from the flags to a group, and the agent that serves one.

use std::path::{Path, PathBuf};

use iogauge_core::runner::Runner;
use iogauge_core::text::decode;
use iogauge_core::{Error, Refusal};
use iogauge_engine::{DiskOptions, Fit};
use iogauge_host::Consent;
use iogauge_remote::{Group, Launcher, Reach, Setting, Ssh};

use crate::args::{Hosts, Measuring, Run};
use crate::runners::Local;
use crate::store::Store;
use crate::{Exit, inputs, interrupt};

fn read_hosts(path: &Path) -> Result<Vec<(String, Vec<PathBuf>)>, Refusal> {
    let text = decode(&inputs::small_file(path)?);
    let host = |line: &str| {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        Some((words.next()?.to_owned(), words.map(Into::into).collect()))
    };
    let hosts = Vec::from_iter(text.lines().filter_map(host));
    Some(hosts).filter(|hosts| !hosts.is_empty()).ok_or_else(|| {
        Refusal::new(format!("{} names no host", path.display()), "put one on each line")
    })
}

impl Run {
    pub fn runner(&self, options: DiskOptions) -> Result<Box<dyn Runner>, Refusal> {
        self.many.runner(options, self.url.clone(), &self.measuring)
    }
}

impl Hosts {
    pub fn are_named(&self) -> bool {
        self.hosts.is_some() || self.hosts_file.is_some() || self.launcher.is_some()
    }

    fn reach(&self, may_copy: bool) -> Result<Option<Reach>, Refusal> {
        let agent = self.agent.clone();
        // No host has a slash in its name.
        let path = self.hosts.as_deref().filter(|text| text.contains(std::path::is_separator));
        let file = self.hosts_file.as_deref().or(path.map(Path::new));
        let hosts = match (file, &self.hosts, &self.launcher) {
            (Some(path), ..) => read_hosts(path)?,
            (_, Some(names), _) => {
                names.split(',').map(|name| (name.trim().to_owned(), Vec::new())).collect()
            }
            (.., command) => {
                return Ok(command.clone().map(|command| {
                    Reach::Launcher(Launcher { command, agent, address: self.listen.clone() })
                }));
            }
        };
        let command = self.ssh.clone().unwrap_or("ssh".into());
        Ok(Some(Reach::Ssh(Ssh {
            command,
            hosts,
            agent,
            always_copies: self.copy_agent,
            may_copy,
        })))
    }

    pub fn runner(
        &self,
        options: DiskOptions,
        url: Option<String>,
        measuring: &Measuring,
    ) -> Result<Box<dyn Runner>, Refusal> {
        let Some(reach) = self.reach(!measuring.dry_run)? else {
            return Ok(Box::new(Local::new(options, url)));
        };
        if measuring.cloud_disk.is_some() {
            return Err(Refusal::new(
                "--cloud-disk describes the disk of one host",
                "leave it out, or test that host alone",
            ));
        }
        let DiskOptions {
            targets, bindings, consent: Consent { overwrite, erase }, keep, fit, ..
        } = options;
        let setting = Setting {
            targets,
            bindings,
            overwrite,
            erase,
            keep,
            url,
            prepare_s: fit.map(|fit| fit.prepare_s),
            ..Setting::default()
        };
        Ok(Box::new(Group::new(reach, setting, interrupt::listen())))
    }
}

pub fn serve(addresses: &[String]) -> Result<Exit, Error> {
    let make = |setting: Setting| -> Box<dyn Runner> {
        let Setting { targets, bindings, overwrite, erase, keep, url, part, prepare_s } = setting;
        let options = DiskOptions {
            targets,
            bindings,
            consent: Consent { overwrite, erase },
            keep,
            fit: prepare_s.map(|prepare_s| Fit { prepare_s }),
            part: Some(part),
        };
        Box::new(Local::new(options, url).saving_states_in(Store::for_reading(None).state_dir()))
    };
    iogauge_host::process::survive_file_size_limit();
    iogauge_remote::serve(addresses, &make, &interrupt::listen()).map(|()| Exit::Done)
}
