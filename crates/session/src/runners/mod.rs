//! Makes the runner for a request: one for this machine, or one for a group of hosts.

mod buckets;
mod local;
mod pods;
mod remote;

use iogauge_core::Refusal;
use iogauge_core::runner::Runner;
use iogauge_engine::StorageOptions;
use iogauge_remote::PodPurpose;
pub use local::LocalRunner;
pub use pods::{create_pod_group, create_pod_runner};
pub use remote::{create_host_group, create_transport, host_settings};

use crate::request::{Hosts, RunRequest};
use crate::session::Session;

/// `storage` starts as the request's storage options, which a command may have adjusted.
pub fn create_runner(
    session: &Session,
    request: &RunRequest,
    mut storage: StorageOptions,
) -> Result<Box<dyn Runner>, Refusal> {
    match &request.hosts {
        None => {
            if buckets::names_bucket(&storage) {
                storage = buckets::resolve_bucket_access(request, storage)?;
            }
            let runner = LocalRunner::new(storage, request.database_url.clone());
            Ok(Box::new(runner.with_database_product(request.database_product.clone())))
        }
        Some(Hosts::Pods(options)) => {
            create_pod_runner(session, request, options, storage, PodPurpose::Run)
        }
        Some(hosts) => Ok(Box::new(create_host_group(session, request, hosts, storage)?)),
    }
}
