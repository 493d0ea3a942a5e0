//! Makes the runner for a request: one for this machine, or one for a group of hosts.

mod buckets;
mod local;
mod remote;

use iogauge_core::Refusal;
use iogauge_core::runner::Runner;
use iogauge_engine::StorageOptions;
pub use local::LocalRunner;
pub use remote::create_transport;

use crate::request::RunRequest;
use crate::session::Session;

/// `storage` starts as the request's storage options, which a command may have adjusted.
pub fn create_runner(
    session: &Session,
    request: &RunRequest,
    mut storage: StorageOptions,
) -> Result<Box<dyn Runner>, Refusal> {
    if buckets::names_bucket(&storage) {
        storage = buckets::resolve_bucket_access(request, storage)?;
    }
    match &request.hosts {
        None => {
            let runner = LocalRunner::new(storage, request.database_url.clone());
            Ok(Box::new(runner.with_database_product(request.database_product.clone())))
        }
        Some(hosts) => Ok(Box::new(remote::create_host_group(session, request, hosts, storage)?)),
    }
}
