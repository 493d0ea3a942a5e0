//! The columns that only the figures of a bucket have.

use iogauge_core::schema::v1::result::{Breakdown, Stats};

use super::sheet::Record;

impl Record {
    /// The time to the first byte, which covers only reads.
    pub(super) fn with_first_byte(self, stats: &Stats) -> Record {
        let Some(times) = &stats.first_byte_ns else { return self };
        self.with("first_byte_mean_ns", times.mean)
            .with("first_byte_p50_ns", times.p50)
            .with("first_byte_p99_ns", times.p99)
    }

    pub(super) fn with_requests(self, ops: &Breakdown) -> Record {
        let Some(requests) = &ops.requests else { return self };
        self.with("requests", requests.attempts)
            .with("throttled_requests", requests.throttled)
            .with("failed_requests", requests.failed)
            .with("missing_ops", requests.missing)
            .with("connections_opened", requests.connections_opened)
    }
}
