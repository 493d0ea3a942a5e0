//! The reasons of the checks on a bucket of an object store.

use serde::Serialize;

use super::{StreamName, VerifiedBlocks};
use crate::schema::v1::result::Damage;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum BucketReason {
    NoRequestEnded,
    NotThrottled {
        sent_requests: u64,
        throttled_in_warmup_requests: u64,
    },
    Throttled {
        sent_requests: u64,
        throttled_requests: u64,
        throttled_pct: f64,
    },
    NoRequestFailed {
        sent_requests: u64,
        failed_in_warmup_requests: u64,
    },
    RequestsFailed {
        sent_requests: u64,
        failed_requests: u64,
    },
    /// Retries did not help, or the store's answer allowed none.
    OperationsFailed {
        failed_ops: u64,
        failed_requests: u64,
    },
    NothingLookedUp,
    AllFound {
        lookup_ops: u64,
    },
    NotFound {
        missing_ops: u64,
    },
    /// A paced stream seldom had all of its connections in use.
    ConnectionsSufficed {
        stream: StreamName,
        connection_count: u64,
        waiting_pct: f64,
    },
    WaitedForConnections {
        stream: StreamName,
        connection_count: u64,
        waiting_pct: f64,
    },
    /// A stream that runs flat out always uses all of its connections.
    AllConnectionsBusy {
        stream: StreamName,
        connection_count: u64,
    },
    /// A stream that is meant to wait for each answer.
    OneRequestAtATime {
        stream: StreamName,
    },
    Reconnected {
        stream: StreamName,
        opened_connection_count: u64,
        sent_requests: u64,
        connecting_pct: f64,
    },
    CacheUnseen {
        working_set_bytes: u64,
    },
    ObjectsIntact {
        objects: VerifiedBlocks,
        overwritten_unread_blocks: u64,
    },
    ObjectsDamaged {
        objects: VerifiedBlocks,
        damaged_blocks: u64,
        examples: Vec<Damage>,
    },
    /// The requests showed damage, but the run has no verdict on verified data.
    WrongAnswers {
        wrong_ops: u64,
        stale_ops: u64,
    },
    NeverReadBack,
}
