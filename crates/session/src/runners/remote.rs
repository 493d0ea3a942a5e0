//! Makes the runner for a group of hosts.

use std::path::Path;

use iogauge_core::Refusal;
use iogauge_core::text::decode;
use iogauge_engine::StorageOptions;
use iogauge_remote::{
    HostGroup, HostSettings, LauncherTransport, SshHost, SshTransport, Transport,
};

use super::buckets::{names_bucket, resolve_bucket_access};
use crate::inputs::read_small_file;
use crate::request::{HostList, Hosts, RunRequest};
use crate::session::Session;

pub fn create_host_group(
    session: &Session,
    request: &RunRequest,
    hosts: &Hosts,
    mut storage: StorageOptions,
) -> Result<HostGroup, Refusal> {
    let transport = create_transport(session, hosts, !request.dry_run)?;
    if transport.names_bucket() && !names_bucket(&storage) {
        storage = resolve_bucket_access(request, storage)?;
    }
    let settings = host_settings(request, storage)?;
    Ok(HostGroup::new(transport, settings, session.observer.listen_for_stop_request()))
}

pub fn host_settings(
    request: &RunRequest,
    mut storage: StorageOptions,
) -> Result<HostSettings, Refusal> {
    if names_bucket(&storage) {
        storage = resolve_bucket_access(request, storage)?;
    }
    if request.cloud_disk.is_some() {
        return Err(Refusal::new(
            "--cloud-disk describes the disk of a single host, so it cannot be used with many hosts",
            "leave it out, or test that host alone",
        ));
    }
    let settings = HostSettings {
        targets: storage.targets,
        bindings: storage.bindings,
        overwrite: storage.consent.overwrite,
        erase: storage.consent.erase,
        keep: storage.keep,
        bucket_access: storage.bucket_access,
        work_directory_id: storage.work_directory_id,
        skips_telemetry: storage.skips_telemetry,
        database_url: request.database_url.clone(),
        database_product: request.database_product.clone(),
        max_prepare_s: storage.shrink_to_fit.map(|shrink| shrink.max_prepare_s),
        ..HostSettings::default()
    };
    Ok(settings)
}

pub fn create_transport(
    session: &Session,
    hosts: &Hosts,
    may_copy_agent: bool,
) -> Result<Box<dyn Transport>, Refusal> {
    Ok(match hosts.clone() {
        Hosts::Ssh { list, command, agent_path, always_copy_agent } => Box::new(SshTransport {
            ssh_command: command,
            hosts: ssh_hosts(session, list)?,
            agent_path,
            always_copy_agent,
            may_copy_agent,
        }),
        Hosts::Launcher { command, agent_path, listen_address } => {
            Box::new(LauncherTransport { launcher_command: command, agent_path, listen_address })
        }
        Hosts::Pods(_) => {
            let cause = "this command cannot run in Kubernetes pods";
            return Err(Refusal::new(cause, "leave the flags for Kubernetes out"));
        }
    })
}

fn ssh_hosts(session: &Session, list: HostList) -> Result<Vec<SshHost>, Refusal> {
    match list {
        HostList::Names(names) => {
            Ok(names.into_iter().map(|name| SshHost { name, targets: Vec::new() }).collect())
        }
        HostList::File(path) => read_hosts_file(session, &path),
    }
}

/// Each line has a host's name, then any targets, and then any comment, which starts with `#`.
fn read_hosts_file(session: &Session, path: &Path) -> Result<Vec<SshHost>, Refusal> {
    let mut hosts = Vec::new();
    for line in decode(&read_small_file(session, path)?).lines() {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        if let Some(name) = words.next() {
            hosts.push(SshHost { name: name.to_owned(), targets: words.map(Into::into).collect() });
        }
    }
    if hosts.is_empty() {
        let cause = format!("{} names no host", path.display());
        return Err(Refusal::new(cause, "put one host name on each line"));
    }
    Ok(hosts)
}
