//! A bucket of an object store as a target, and the requests that are made to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// How a bucket was reached. It holds no credentials.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bucket {
    pub name: String,
    /// The URLs of the servers. Requests go to them in turn.
    pub endpoints: Vec<String>,
    pub region: String,
    pub addressing: Addressing,
    /// Whether every endpoint is reached over TLS.
    pub uses_tls: bool,
    /// Whether the bucket keeps old versions. It is null if the store would not say.
    pub is_versioned: Option<bool>,
    /// What the store calls itself in its `Server` header.
    pub server: Option<String>,
}

/// Where a request names its bucket.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Addressing {
    /// `https://HOST/BUCKET/KEY`
    #[default]
    Path,
    /// `https://BUCKET.HOST/KEY`
    Virtual,
}

/// An optional checksum that is sent with each upload.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Checksum {
    Crc32,
    Sha256,
    Md5,
}

/// The HTTP requests behind the operations on a bucket.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RequestCounts {
    /// Every attempt at a request, including retries, parts of uploads and pages of listings. An
    /// attempt is counted when it ends.
    pub attempts: u64,
    /// The attempts that the store refused with 429 or with 503 SlowDown.
    pub throttled: u64,
    /// The attempts that failed in another way: an error of the server, an error inside a 200 reply,
    /// a body that was cut short, a lost connection or a timeout.
    pub failed: u64,
    /// The operations in which a request had to be sent again.
    pub retried_ops: u64,
    /// The time that operations waited between two attempts, added up.
    pub backoff_ns: u64,
    /// The reads, stats and listings that did not find an object whose write had been acknowledged.
    /// Each counts once, however often it was tried.
    pub missing: u64,
    /// The reads and stats that found an object of the wrong size, or with the wrong content.
    pub wrong: u64,
    /// The reads that got the content of an earlier write.
    pub stale: u64,
    /// The reads whose content was compared with what had been written. Only `verify` compares.
    pub compared: u64,
    pub connections_opened: u64,
    /// The time that opening those connections took, with their TLS handshakes.
    pub connect_ns: u64,
}

impl RequestCounts {
    pub fn is_empty(&self) -> bool {
        *self == RequestCounts::default()
    }

    pub fn merge(&mut self, other: &RequestCounts) {
        for (total, amount) in [
            (&mut self.attempts, other.attempts),
            (&mut self.throttled, other.throttled),
            (&mut self.failed, other.failed),
            (&mut self.retried_ops, other.retried_ops),
            (&mut self.backoff_ns, other.backoff_ns),
            (&mut self.missing, other.missing),
            (&mut self.wrong, other.wrong),
            (&mut self.stale, other.stale),
            (&mut self.compared, other.compared),
            (&mut self.connections_opened, other.connections_opened),
            (&mut self.connect_ns, other.connect_ns),
        ] {
            *total = total.saturating_add(amount);
        }
    }
}

/// The requests that a command would make to a bucket, which are what a provider bills. Retries
/// come on top.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RequestPlan {
    /// Checking the bucket, and writing the test objects.
    pub preparation: PlannedRequests,
    /// The runs with their warm-ups, and the reading back of verified objects. A run whose length
    /// is automatic counts with its longest. The streams in `unknown_streams` are left out.
    pub load: PlannedRequests,
    pub clean_up: PlannedRequests,
    /// The streams, as `TEST.STREAM`, whose requests cannot be known because their number depends on
    /// the speed of the store.
    pub unknown_streams: Vec<String>,
    /// Whether the command is a search, which decides on its rates as it goes. `load` is then empty.
    pub is_search: bool,
}

impl RequestPlan {
    /// All requests that can be known in advance.
    pub fn total(&self) -> PlannedRequests {
        let mut total = self.preparation;
        total.merge(&self.load);
        total.merge(&self.clean_up);
        total
    }

    pub fn merge(&mut self, other: RequestPlan) {
        self.preparation.merge(&other.preparation);
        self.load.merge(&other.load);
        self.clean_up.merge(&other.clean_up);
        self.is_search |= other.is_search;
        for name in other.unknown_streams {
            if !self.unknown_streams.contains(&name) {
                self.unknown_streams.push(name);
            }
        }
    }
}

/// Numbers of requests by kind, and the bytes of the objects that they carry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlannedRequests {
    pub get: u64,
    pub head: u64,
    /// Whole objects, and the parts of multipart uploads.
    pub put: u64,
    /// The starts and ends of multipart uploads, and deletions of many objects at once.
    pub post: u64,
    pub list: u64,
    pub delete: u64,
    pub upload_bytes: u64,
    pub download_bytes: u64,
}

impl PlannedRequests {
    /// The name and the number of each kind of request.
    pub fn kinds(&self) -> [(&'static str, u64); 6] {
        [
            ("GET", self.get),
            ("HEAD", self.head),
            ("PUT", self.put),
            ("POST", self.post),
            ("LIST", self.list),
            ("DELETE", self.delete),
        ]
    }

    pub fn request_count(&self) -> u64 {
        self.kinds().into_iter().map(|(_, count)| count).fold(0, u64::saturating_add)
    }

    pub fn merge(&mut self, other: &PlannedRequests) {
        for (total, amount) in [
            (&mut self.get, other.get),
            (&mut self.head, other.head),
            (&mut self.put, other.put),
            (&mut self.post, other.post),
            (&mut self.list, other.list),
            (&mut self.delete, other.delete),
            (&mut self.upload_bytes, other.upload_bytes),
            (&mut self.download_bytes, other.download_bytes),
        ] {
            *total = total.saturating_add(amount);
        }
    }
}
