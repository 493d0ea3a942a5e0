//! Sends a request again until it succeeds, and counts every attempt.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::client::{Client, Reply, Request};
use crate::error::Error;

const FIRST_BACKOFF: Duration = Duration::from_millis(10);
const MAX_BACKOFF: Duration = Duration::from_secs(1);

/// When a request is given up.
#[derive(Debug, Clone, Copy)]
pub struct RetryLimits {
    /// The most attempts that may fail, not counting those that are throttled.
    pub max_failures: u32,
    /// How long the request may wait between its attempts in all, while it is being throttled.
    pub max_throttled_time: Duration,
    /// An attempt fails when no byte has moved for this long.
    pub timeout_s: u32,
    /// Whether to try again if the store cannot be reached, or does not answer.
    pub retries_unreachable: bool,
}

impl RetryLimits {
    /// For a store that is known to work.
    pub const PATIENT: RetryLimits = RetryLimits {
        max_failures: 8,
        max_throttled_time: Duration::from_secs(60),
        timeout_s: 30,
        retries_unreachable: true,
    };

    /// For finding out whether a store works, while the user waits.
    pub const QUICK: RetryLimits = RetryLimits {
        max_failures: 8,
        max_throttled_time: Duration::from_secs(10),
        timeout_s: 10,
        retries_unreachable: false,
    };
}

/// One thing that is done in a bucket, such as an upload. It may take several requests. The files
/// beside this one hold the kinds of request.
#[derive(Debug)]
pub struct Operation<'a> {
    client: &'a Client,
    has_retried: bool,
}

impl<'a> Operation<'a> {
    pub(crate) fn new(client: &'a Client) -> Operation<'a> {
        Operation { client, has_retried: false }
    }

    /// Whether any of its requests has been sent more than once.
    pub fn has_retried(&self) -> bool {
        self.has_retried
    }

    /// `read_reply` is called for each reply whose status is one of success.
    pub(crate) async fn send<T>(
        &mut self,
        request: &Request<'_>,
        mut read_reply: impl AsyncFnMut(&mut Reply<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let client = self.client;
        let limits = &client.limits;
        let mut retry_count = 0;
        let mut failure_count = 0;
        let mut waited = Duration::ZERO;
        loop {
            let result = client.attempt(request, &mut read_reply).await;
            client.count(|counts| counts.attempts += 1);
            let Err(error) = result else { return result };
            tracing::debug!(method = %request.method, key = request.key, %error, "a request failed");
            let may_retry = if error.is_throttling() {
                client.count(|counts| counts.throttled += 1);
                waited < limits.max_throttled_time
            } else if error.is_not_found() || matches!(error, Error::WrongSize { .. }) {
                // The caller knows what such an answer means.
                false
            } else {
                client.count(|counts| counts.failed += 1);
                failure_count += 1;
                error.is_transient()
                    && failure_count < limits.max_failures
                    && (limits.retries_unreachable || !error.is_unreachable())
            };
            if !may_retry {
                return Err(error);
            }
            waited += self.back_off(retry_count).await;
            retry_count += 1;
        }
    }

    /// Waits before a request is sent again, and returns how long. The time doubles with each retry.
    /// Half of it is random, so that requests which failed together do not return together.
    pub async fn back_off(&mut self, earlier_retry_count: u32) -> Duration {
        if !std::mem::replace(&mut self.has_retried, true) {
            self.client.count(|counts| counts.retried_ops += 1);
        }
        let longest = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(earlier_retry_count));
        let random_share = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
        let start = Instant::now();
        tokio::time::sleep(longest.min(MAX_BACKOFF).mul_f64(0.5 + random_share / 2.0)).await;
        let waited = start.elapsed();
        self.client.count(|counts| counts.backoff_ns += waited.as_nanos() as u64);
        waited
    }
}
