//! Answers one request to the mock: counts it, checks it, and carries it out or lets a fault strike.

use std::ops::Range;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::bucket::Bucket;
use super::http::{Request, Response, percent_decode};
use super::settings::{Fault, FaultRule, MockCounts, MockSettings, Operation};
use super::{listing, metadata, signature};
use crate::object_store::BUCKET;

#[derive(Debug)]
pub struct State {
    pub settings: MockSettings,
    pub bucket: Bucket,
    pub rules: Vec<FaultRule>,
    pub counts: MockCounts,
}

/// A response, and how it is to be sent.
#[derive(Debug)]
pub struct Reply {
    pub response: Response,
    pub fault: Option<Fault>,
    pub delay: Duration,
    pub body_delay: Duration,
    pub closes_connection: bool,
}

impl State {
    pub fn answer(&mut self, request: &Request) -> Reply {
        let now = Timestamp::now() + SignedDuration::from_secs(self.settings.clock_offset_s);
        let path = percent_decode(request.raw_path.trim_start_matches('/'));
        let (bucket_name, key) = path.split_once('/').unwrap_or((&path, ""));
        let operation = Operation::of(request, !key.is_empty());

        let mut fault = None;
        let response = if metadata::is_for_service(request) {
            self.counts.metadata_requests += 1;
            metadata::answer(request, &self.settings)
        } else {
            self.count(request, operation);
            match self.admit(request, operation, bucket_name, now) {
                Err(refusal) => refusal,
                Ok(()) => {
                    fault = self.next_fault(operation, key);
                    self.carry_out(request, operation, key, fault)
                }
            }
        };

        let mut response = response.with_header("Date", http_date(now));
        let settings = &self.settings;
        if settings.closes_connections {
            response = response.with_header("Connection", "close");
        }
        let stall = if let Some(Fault::Stall(time)) = fault { time } else { Duration::ZERO };
        let is_content = operation == Operation::GetObject && response.status < 300;
        Reply {
            response,
            fault,
            delay: settings.latency + stall,
            body_delay: if is_content { settings.body_delay } else { Duration::ZERO },
            closes_connection: settings.closes_connections,
        }
    }

    fn count(&mut self, request: &Request, operation: Operation) {
        let counts = &mut self.counts;
        *counts.requests.entry(operation).or_default() += 1;
        counts.later_pages += u64::from(listing::is_later_page(request));
        if matches!(operation, Operation::PutObject | Operation::UploadPart) {
            counts.uploaded_bytes += request.body.len() as u64;
            counts.largest_upload_bytes =
                counts.largest_upload_bytes.max(request.body.len() as u64);
            counts.upload_headers.extend(request.headers.keys().cloned());
        }
    }

    fn admit(
        &self,
        request: &Request,
        operation: Operation,
        bucket_name: &str,
        now: Timestamp,
    ) -> Result<(), Response> {
        signature::check(request, &self.settings, now)?;
        if bucket_name != BUCKET {
            return Err(Response::error(
                404,
                "NoSuchBucket",
                "The specified bucket does not exist",
            ));
        }
        if self.settings.is_read_only && operation.changes_bucket() {
            return Err(Response::error(403, "AccessDenied", "Access Denied"));
        }
        Ok(())
    }

    fn next_fault(&mut self, operation: Operation, key: &str) -> Option<Fault> {
        let mut struck = None;
        for rule in &mut self.rules {
            let is_possible = rule.fault != Fault::Stale || self.bucket.replaced(key).is_some();
            if is_possible && rule.strikes(operation) {
                struck = struck.or(Some(rule.fault));
            }
        }
        self.counts.faults += u64::from(struck.is_some());
        struck
    }

    fn carry_out(
        &mut self,
        request: &Request,
        operation: Operation,
        key: &str,
        fault: Option<Fault>,
    ) -> Response {
        const TRY_AGAIN: &str = "We encountered an internal error. Please try again.";
        match fault {
            Some(Fault::Throttle) => {
                return Response::error(503, "SlowDown", "Please reduce your request rate.");
            }
            Some(Fault::InternalError) => return Response::error(500, "InternalError", TRY_AGAIN),
            Some(Fault::ErrorInSuccess) => return Response::error(200, "InternalError", TRY_AGAIN),
            Some(Fault::Ignored) => return Response::empty(204),
            Some(Fault::Missing) => return no_such_key(),
            _ => {}
        }
        let bucket = &mut self.bucket;
        let page_entries = self.settings.page_entries;
        match operation {
            Operation::GetObject | Operation::HeadObject => self.read(request, key, fault),
            Operation::PutObject
                if request.header("if-none-match") == Some("*")
                    && bucket.current(key).is_some() =>
            {
                precondition_failed()
            }
            Operation::PutObject => bucket.put(key, request.body.as_slice().into()),
            Operation::DeleteObject => bucket.delete(key, request.parameter("versionId")),
            Operation::DeleteObjects => bucket.delete_many(request),
            Operation::ListObjects => listing::objects(bucket, request, page_entries),
            Operation::ListObjectVersions => listing::versions(bucket, request, page_entries),
            Operation::ListMultipartUploads => listing::uploads(bucket, request, page_entries),
            Operation::CreateMultipartUpload => bucket.create_upload(key),
            Operation::UploadPart => bucket.upload_part(key, request),
            Operation::CompleteMultipartUpload => bucket.complete_upload(key, request),
            Operation::AbortMultipartUpload => bucket.abort_upload(key, request),
            Operation::HeadBucket => {
                Response::empty(200).with_header("x-amz-bucket-region", &self.settings.region)
            }
            Operation::GetBucketVersioning => bucket.versioning(),
            Operation::GetBucketLocation => Bucket::location(&self.settings.region),
            Operation::Unsupported => Response::error(501, "NotImplemented", "Not implemented"),
        }
    }

    fn read(&mut self, request: &Request, key: &str, fault: Option<Fault>) -> Response {
        let is_stale = fault == Some(Fault::Stale);
        let version = if is_stale { self.bucket.replaced(key) } else { self.bucket.current(key) };
        let Some(version) = version else { return no_such_key() };
        let Some(content) = version.content.clone() else { return no_such_key() };
        if request.header("if-match").is_some_and(|etag| etag != version.etag()) {
            return precondition_failed();
        }
        let mut response = Response { status: 200, headers: Vec::new(), body: content.clone() };
        if let Some(header) = request.header("range") {
            let Some(range) = parse_range(header, content.len()) else {
                return Response::error(416, "InvalidRange", "The range is not satisfiable");
            };
            let content_range =
                format!("bytes {}-{}/{}", range.start, range.end - 1, content.len());
            response =
                Response::new(206, &content[range]).with_header("Content-Range", content_range);
            self.counts.ranged_reads += 1;
        }
        if fault == Some(Fault::Corrupt) {
            let mut body = response.body.to_vec();
            let middle = body.len() / 2;
            if let Some(byte) = body.get_mut(middle) {
                *byte ^= 1;
            }
            response.body = body.into();
        }
        if request.method == "GET" {
            self.counts.downloaded_bytes += response.body.len() as u64;
            *self.counts.reads_by_key.entry(key.to_owned()).or_default() += 1;
        }
        let response = response
            .with_header("ETag", version.etag())
            .with_header("Last-Modified", http_date(version.written_at));
        self.bucket.with_version_id(response, version)
    }
}

fn http_date(time: Timestamp) -> String {
    time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

fn parse_range(header: &str, size_bytes: usize) -> Option<Range<usize>> {
    let (first, last) = header.strip_prefix("bytes=")?.split_once('-')?;
    let end = if last.is_empty() { size_bytes } else { last.parse::<usize>().ok()? + 1 };
    Some(first.parse().ok()?..end.min(size_bytes)).filter(|range| !range.is_empty())
}

fn no_such_key() -> Response {
    Response::error(404, "NoSuchKey", "The specified key does not exist.")
}

fn precondition_failed() -> Response {
    Response::error(412, "PreconditionFailed", "A precondition that you specified did not hold")
}
