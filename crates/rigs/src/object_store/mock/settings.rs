//! How the mock behaves, which faults it can have, and what it counts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::http::Request;
use crate::object_store::REGION;

#[derive(Debug, Clone)]
pub struct MockSettings {
    /// The time from the end of a request to the headers of its reply.
    pub latency: Duration,
    /// The further time from the first byte of an object's content to the rest.
    pub body_delay: Duration,
    /// The time before the first request of a new connection is read.
    pub connection_delay: Duration,
    pub closes_connections: bool,
    /// The most entries in one page of any listing.
    pub page_entries: usize,
    pub is_versioned: bool,
    pub region: String,
    /// How far the server's clock is ahead.
    pub clock_offset_s: i64,
    /// The token that requests must carry. The metadata service gives it out with the keys.
    pub session_token: Option<String>,
    /// Whether the keys may only read.
    pub is_read_only: bool,
}

impl Default for MockSettings {
    fn default() -> Self {
        MockSettings {
            latency: Duration::ZERO,
            body_delay: Duration::ZERO,
            connection_delay: Duration::ZERO,
            closes_connections: false,
            page_entries: 1000,
            is_versioned: false,
            region: REGION.to_owned(),
            clock_offset_s: 0,
            session_token: None,
            is_read_only: false,
        }
    }
}

/// The calls of S3's API, by their names in its documentation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    GetObject,
    HeadObject,
    PutObject,
    DeleteObject,
    DeleteObjects,
    ListObjects,
    ListObjectVersions,
    CreateMultipartUpload,
    UploadPart,
    CompleteMultipartUpload,
    AbortMultipartUpload,
    ListMultipartUploads,
    HeadBucket,
    GetBucketVersioning,
    GetBucketLocation,
    Unsupported,
}

impl Operation {
    pub(super) fn of(request: &Request, has_key: bool) -> Operation {
        let has = |parameter: &str| request.query.contains_key(parameter);
        match (request.method.as_str(), has_key) {
            ("HEAD", false) => Operation::HeadBucket,
            ("GET", false) if has("versioning") => Operation::GetBucketVersioning,
            ("GET", false) if has("location") => Operation::GetBucketLocation,
            ("GET", false) if has("versions") => Operation::ListObjectVersions,
            ("GET", false) if has("uploads") => Operation::ListMultipartUploads,
            ("GET", false) if has("list-type") => Operation::ListObjects,
            ("POST", false) if has("delete") => Operation::DeleteObjects,
            ("HEAD", true) => Operation::HeadObject,
            ("GET", true) if !has("uploadId") => Operation::GetObject,
            ("PUT", true) if has("uploadId") => Operation::UploadPart,
            ("PUT", true) => Operation::PutObject,
            ("POST", true) if has("uploads") => Operation::CreateMultipartUpload,
            ("POST", true) if has("uploadId") => Operation::CompleteMultipartUpload,
            ("DELETE", true) if has("uploadId") => Operation::AbortMultipartUpload,
            ("DELETE", true) => Operation::DeleteObject,
            _ => Operation::Unsupported,
        }
    }

    pub(super) fn changes_bucket(self) -> bool {
        matches!(
            self,
            Operation::PutObject
                | Operation::DeleteObject
                | Operation::DeleteObjects
                | Operation::CreateMultipartUpload
                | Operation::UploadPart
                | Operation::CompleteMultipartUpload
                | Operation::AbortMultipartUpload
        )
    }
}

/// What goes wrong with one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// 503 SlowDown.
    Throttle,
    /// 500 InternalError.
    InternalError,
    /// The status is 200, but the body is an error and nothing was done.
    ErrorInSuccess,
    /// The reply is a success, but nothing was done.
    Ignored,
    /// The reply comes this much later.
    Stall(Duration),
    /// The connection ends in the middle of the reply's body.
    CutBody,
    /// The connection ends without a reply, although the request was carried out.
    LostReply,
    /// One bit of the content is wrong.
    Corrupt,
    /// The content is what the object held before its last write. It is no fault if there was none.
    Stale,
    /// 404 NoSuchKey, although the object exists.
    Missing,
}

/// A fault that strikes some of the requests of one operation.
#[derive(Debug)]
pub(super) struct FaultRule {
    pub operation: Operation,
    pub fault: Fault,
    /// How many requests pass before it next strikes.
    pub requests_to_pass: u64,
    /// It strikes every request of this many. `None` means only once.
    pub period: Option<u64>,
}

impl FaultRule {
    pub fn strikes(&mut self, operation: Operation) -> bool {
        if operation != self.operation {
            return false;
        }
        if self.requests_to_pass > 0 {
            self.requests_to_pass -= 1;
            return false;
        }
        self.requests_to_pass = self.period.map_or(u64::MAX, |period| period - 1);
        true
    }
}

/// What the mock itself saw.
#[derive(Debug, Clone, Default)]
pub struct MockCounts {
    /// Every request, whatever its reply was.
    pub requests: BTreeMap<Operation, u64>,
    pub requests_by_port: BTreeMap<u16, u64>,
    /// The content of objects and parts that was received.
    pub uploaded_bytes: u64,
    /// The content of objects that was sent.
    pub downloaded_bytes: u64,
    pub largest_upload_bytes: u64,
    pub ranged_reads: u64,
    /// The listings that continued an earlier page.
    pub later_pages: u64,
    /// How often a fault struck.
    pub faults: u64,
    pub connections: u64,
    pub metadata_requests: u64,
    /// How often each object was read.
    pub reads_by_key: BTreeMap<String, u64>,
    /// The names of all headers that came with uploads of content.
    pub upload_headers: BTreeSet<String>,
}

impl MockCounts {
    pub fn of(&self, operation: Operation) -> u64 {
        self.requests.get(&operation).copied().unwrap_or(0)
    }

    pub fn all_requests(&self) -> u64 {
        self.requests.values().sum()
    }
}
