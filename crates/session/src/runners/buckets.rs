//! Gets the settings for a bucket ready for the runner.

use iogauge_core::Refusal;
use iogauge_core::bucket_access::is_bucket_url;
use iogauge_engine::StorageOptions;
use iogauge_s3::access_for_agents;

use crate::request::{Hosts, RunRequest};

pub fn names_bucket(storage: &StorageOptions) -> bool {
    let bound_paths = storage.bindings.iter().map(|(_, path)| path);
    storage.targets.iter().chain(bound_paths).any(|path| is_bucket_url(path))
}

/// Agents get the endpoint and the credentials that this machine has, over their links.
pub fn resolve_bucket_access(
    request: &RunRequest,
    mut storage: StorageOptions,
) -> Result<StorageOptions, Refusal> {
    if request.cloud_disk.is_some() {
        let cause = "--cloud-disk describes a disk, and the target is a bucket";
        return Err(Refusal::new(cause, "leave it out; --dry-run gives the requests and bytes"));
    }
    if let Some(hosts) = &request.hosts {
        // A launcher may send the secret of its links over the network unencrypted.
        let may_send_keys = !matches!(hosts, Hosts::Launcher { .. });
        storage.bucket_access = access_for_agents(&storage.bucket_access, may_send_keys)?;
    }
    Ok(storage)
}
