//! A client for the requests before and after a run, which are made one at a time.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use iogauge_core::Refusal;
use iogauge_core::runner::Cancel;

use crate::bucket::Bucket;
use crate::client::Client;
use crate::error::Error;
use crate::event_loop::Runtime;
use crate::operation::{Operation, RetryLimits};

const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct BlockingClient {
    // The connections must be dropped before their runtime.
    client: Client,
    runtime: Runtime,
    cancel: Cancel,
}

impl BlockingClient {
    pub fn new(bucket: Arc<Bucket>, limits: RetryLimits, cancel: Cancel) -> Result<Self, Refusal> {
        let client = Client::new(bucket, limits);
        Ok(BlockingClient { client, runtime: Runtime::new_or_refuse()?, cancel })
    }

    pub fn endpoint_count(&self) -> usize {
        self.client.bucket.routes.len()
    }

    /// From now on, all requests go to this endpoint.
    pub fn use_only_endpoint(&self, index: usize) {
        self.client.route_index.set(index);
        self.client.rotates.set(false);
    }

    /// Waits for the operation, unless it is cancelled first.
    pub fn run<T>(
        &self,
        work: impl AsyncFnOnce(&mut Operation<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.runtime.block_on(async {
            let mut operation = self.client.begin_operation();
            let mut working = pin!(work(&mut operation));
            while !self.cancel.is_requested() {
                if let Ok(result) = tokio::time::timeout(CANCEL_POLL_INTERVAL, &mut working).await {
                    return result;
                }
            }
            Err(Error::Interrupted)
        })
    }

    /// Explains the error of the latest operation. `action` says what that was meant to do, such as
    /// "list s3://bucket".
    pub fn explain(&self, error: &Error, action: &str) -> Refusal {
        self.client.bucket.explain(error, self.client.route_index.get(), action)
    }
}
