//! The requests that read and write objects.

use std::ops::Range;
use std::rc::Rc;

use hyper::{Method, StatusCode};
use iogauge_core::schema::v1::bucket::Checksum;
use iogauge_core::workload::ObjectTransfer;

use crate::client::{Reply, Request};
use crate::error::Error;
use crate::http::{Content, RequestBody};
use crate::operation::Operation;
use crate::{checksum, xml};

/// The bytes to read from an object whose size is known.
#[derive(Debug, Clone)]
pub struct ObjectRange {
    pub object_bytes: u64,
    /// `None` reads all of it.
    pub range: Option<Range<u64>>,
}

/// Takes the data of a read as it arrives.
pub trait ObjectSink {
    /// Is called before the data of each attempt.
    fn restart(&mut self);

    fn take(&mut self, piece: &[u8]);
}

pub struct Upload {
    pub content: Rc<dyn Content>,
    pub object_bytes: u64,
    pub transfer: ObjectTransfer,
}

impl std::fmt::Debug for Upload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Upload").field("object_bytes", &self.object_bytes).finish_non_exhaustive()
    }
}

#[derive(Debug)]
pub struct SmallObject {
    pub data: Vec<u8>,
    /// The time since it was written, on the store's own clock.
    pub age_s: Option<i64>,
}

impl Operation<'_> {
    pub async fn read(
        &mut self,
        key: &str,
        wanted: &ObjectRange,
        sink: &mut impl ObjectSink,
    ) -> Result<(), Error> {
        let mut request = Request::new(Method::GET, key, &[]);
        let Range { start, end } = wanted.range.clone().unwrap_or(0..wanted.object_bytes);
        if wanted.range.is_some() {
            request.headers.push(("range", format!("bytes={start}-{}", end - 1)));
        }
        let expected_bytes = end - start;
        self.send(&request, async |reply| {
            check_extent(reply, wanted)?;
            sink.restart();
            let mut actual_bytes = 0;
            while let Some(piece) = reply.read_piece().await? {
                actual_bytes += piece.len() as u64;
                if actual_bytes > expected_bytes {
                    return Err(Error::WrongSize { expected_bytes, actual_bytes });
                }
                sink.take(&piece);
            }
            if actual_bytes < expected_bytes { Err(Error::CutBody) } else { Ok(()) }
        })
        .await
    }

    /// Asks for an object's metadata, and checks its size.
    pub async fn stat(&mut self, key: &str, object_bytes: u64) -> Result<(), Error> {
        let whole = ObjectRange { object_bytes, range: None };
        let request = Request::new(Method::HEAD, key, &[]);
        self.send(&request, async |reply| check_extent(reply, &whole)).await
    }

    pub async fn read_small(&mut self, key: &str) -> Result<SmallObject, Error> {
        self.send(&Request::new(Method::GET, key, &[]), async |reply| {
            let times_s = reply.time_in("date").zip(reply.time_in("last-modified"));
            let age_s = times_s.map(|(now_s, written_s)| now_s - written_s);
            Ok(SmallObject { data: reply.read_document().await?, age_s })
        })
        .await
    }

    pub async fn write_small(&mut self, key: &str, data: Vec<u8>) -> Result<(), Error> {
        let request = Request::new(Method::PUT, key, &[]).with_small_body(data);
        self.send(&request, async |reply| reply.read_document().await.map(drop)).await
    }

    /// After an error or a retry, an unfinished upload of this key may be left.
    pub async fn write(&mut self, key: &str, upload: &Upload) -> Result<(), Error> {
        let Some(part_bytes) = upload.transfer.part_bytes.filter(|it| upload.object_bytes > *it)
        else {
            return self.put(key, &[], upload, 0..upload.object_bytes).await.map(drop);
        };
        // The large state of a multipart upload is kept out of every other operation.
        Box::pin(async {
            match self.write_in_parts(key, upload, part_bytes).await {
                // If the reply to its completion was lost, the retry finds the upload gone. Whether
                // it was completed is then unknown.
                Err(error) if error.has_code("NoSuchUpload") && self.has_retried() => {
                    self.write_in_parts(key, upload, part_bytes).await
                }
                result => result,
            }
        })
        .await
    }

    async fn write_in_parts(
        &mut self,
        key: &str,
        upload: &Upload,
        part_bytes: u64,
    ) -> Result<(), Error> {
        let checksum = upload.transfer.checksum;
        let upload_id = self.start_upload(key, checksum).await?;
        let mut parts = String::new();
        for part_index in 0..upload.object_bytes.div_ceil(part_bytes) {
            let start = part_index * part_bytes;
            let range = start..(start + part_bytes).min(upload.object_bytes);
            let number = (part_index + 1).to_string();
            let query = [("partNumber", number.as_str()), ("uploadId", &upload_id)];
            let stored = self.put(key, &query, upload, range).await?;
            parts += "<Part>";
            parts += &xml::element("PartNumber", &number);
            parts += &xml::element("ETag", &stored.etag);
            if let Some(name) = checksum.and_then(checksum::declared_name) {
                parts += &xml::element(&format!("Checksum{name}"), &stored.checksum);
            }
            parts += "</Part>";
        }
        let query = [("uploadId", upload_id.as_str())];
        let request = Request::new(Method::POST, key, &query)
            .with_small_body(format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"));
        // The status is sent before the outcome is known, so only the document shows success.
        self.send(&request, async |reply| {
            xml::parse(&reply.read_document().await?, "CompleteMultipartUploadResult").map(drop)
        })
        .await
    }

    async fn start_upload(
        &mut self,
        key: &str,
        checksum: Option<Checksum>,
    ) -> Result<String, Error> {
        let mut request = Request::new(Method::POST, key, &[("uploads", "")]);
        if let Some(name) = checksum.and_then(checksum::declared_name) {
            request.headers.push(("x-amz-checksum-algorithm", name.to_owned()));
        }
        self.send(&request, async |reply| {
            let body = reply.read_document().await?;
            let document = xml::parse(&body, "InitiateMultipartUploadResult")?;
            let upload_id = xml::text_of(document.root_element(), "UploadId").map(str::to_owned);
            upload_id.ok_or_else(|| Error::BadReply("it holds no UploadId".to_owned()))
        })
        .await
    }

    /// Sends a whole object, or one part of it if there is a query.
    async fn put(
        &mut self,
        key: &str,
        query: &[(&str, &str)],
        upload: &Upload,
        range: Range<u64>,
    ) -> Result<StoredPart, Error> {
        let mut request = Request::new(Method::PUT, key, query);
        let mut checksum = String::new();
        if let Some(algorithm) = upload.transfer.checksum {
            let computing = checksum::of_content(algorithm, upload.content.as_ref(), range.clone());
            checksum = Box::pin(computing).await;
            request.headers.push((checksum::header_name(algorithm), checksum.clone()));
        }
        request.body = RequestBody::Generated { content: upload.content.clone(), range };
        let etag = self
            .send(&request, async |reply| {
                reply.read_document().await?;
                // Any web server could answer 200. Only a store that took the data gives it a tag.
                let etag = reply.header("etag").map(str::to_owned);
                etag.ok_or_else(|| Error::BadReply("it has no ETag".to_owned()))
            })
            .await?;
        Ok(StoredPart { etag, checksum })
    }
}

struct StoredPart {
    etag: String,
    /// It is empty unless a checksum was sent.
    checksum: String,
}

/// Checks that the headers announce the bytes that were asked for, of an object of the right size.
fn check_extent(reply: &Reply<'_>, wanted: &ObjectRange) -> Result<(), Error> {
    let check_size = |text: Option<&str>| match text.and_then(|text| text.parse().ok()) {
        Some(actual_bytes) if actual_bytes != wanted.object_bytes => {
            Err(Error::WrongSize { expected_bytes: wanted.object_bytes, actual_bytes })
        }
        _ => Ok(()),
    };
    match &wanted.range {
        Some(range) if reply.head.status == StatusCode::PARTIAL_CONTENT => {
            let header = reply.header("content-range").and_then(|text| text.split_once('/'));
            let (sent_range, object_size) = header.ok_or(Error::IgnoredRange)?;
            check_size(Some(object_size))?;
            let is_right = sent_range == format!("bytes {}-{}", range.start, range.end - 1);
            if is_right { Ok(()) } else { Err(Error::IgnoredRange) }
        }
        Some(range) if *range != (0..wanted.object_bytes) => Err(Error::IgnoredRange),
        _ => check_size(reply.header("content-length")),
    }
}
