//! The client against a server that gives scripted replies, as S3's documentation describes them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use iogauge_core::bucket_access::BucketAccess;
use iogauge_core::schema::v1::bucket::{Checksum, RequestCounts};
use iogauge_core::workload::ObjectTransfer;

use crate::credentials::Variables;
use crate::event_loop::Runtime;
use crate::settings::Settings;
use crate::*;

const TOKEN: &str = "the-session-token";
/// The server hangs up after a reply that ends with this, which it does not send.
const THEN_HANG_UP: &str = "\0";

struct Script {
    client: Client,
    runtime: Runtime,
    /// The head and the body of each request.
    requests: Receiver<String>,
}

fn reply(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nETag: \"e\"\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn error_reply(status: u16, code: &str) -> String {
    reply(status, &format!("  <?xml version=\"1.0\"?>\n<Error><Code>{code}</Code></Error>"))
}

impl Script {
    fn new(replies: Vec<String>) -> Script {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoints = vec![format!("http://{}", listener.local_addr().unwrap())];
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            let mut connection = None;
            for reply in replies {
                let reader =
                    connection.get_or_insert_with(|| BufReader::new(listener.accept().unwrap().0));
                let mut request = String::new();
                while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request).unwrap() > 0
                {
                }
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
                let body_bytes = length.map_or(0, |text| text.parse().unwrap());
                reader.take(body_bytes).read_to_string(&mut request).unwrap();
                sender.send(request).unwrap();
                reader
                    .get_mut()
                    .write_all(reply.trim_end_matches(THEN_HANG_UP).as_bytes())
                    .unwrap();
                if reply.ends_with(THEN_HANG_UP) {
                    connection = None;
                    sender.send("hung up".to_owned()).unwrap();
                }
            }
        });
        let values = [
            ("AWS_ACCESS_KEY_ID", "key"),
            ("AWS_SECRET_ACCESS_KEY", "secret"),
            ("AWS_SESSION_TOKEN", TOKEN),
        ];
        let values = values.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let runtime = Runtime::new().unwrap();
        let bucket = runtime.block_on(async {
            let access = BucketAccess { endpoints, ..BucketAccess::default() };
            let variables = Variables { values, home_directory: None };
            Bucket::with_settings("b", Settings::resolve(&access, variables).await?).await
        });
        let client = Client::new(Arc::new(bucket.unwrap()), RetryLimits::QUICK);
        Script { client, runtime, requests }
    }

    fn run<T>(&self, work: impl AsyncFnOnce(&mut Operation<'_>) -> T) -> (T, RequestCounts) {
        let result = self.runtime.block_on(work(&mut self.client.begin_operation()));
        (result, self.client.take_counts())
    }
}

/// The digits from 1 to 9, over and over.
struct Digits;

impl Content for Digits {
    fn fill(&self, offset: u64, buffer: &mut [u8]) {
        for (byte, position) in buffer.iter_mut().zip(offset..) {
            *byte = b'1' + (position % 9) as u8;
        }
    }
}

impl ObjectSink for Vec<u8> {
    fn restart(&mut self) {
        self.clear();
    }

    fn take(&mut self, piece: &[u8]) {
        self.extend(piece);
    }
}

#[test]
fn an_upload_is_complete_only_when_the_document_says_so() {
    let script = Script::new(vec![
        reply(
            200,
            "<InitiateMultipartUploadResult><UploadId>a+b</UploadId></InitiateMultipartUploadResult>",
        ),
        error_reply(503, "SlowDown"),
        reply(200, ""),
        reply(200, ""),
        error_reply(200, "InternalError"),
        reply(200, "   ") + THEN_HANG_UP,
        reply(200, "  <CompleteMultipartUploadResult/>"),
    ]);
    let checksum = Some(Checksum::Crc32);
    let transfer = ObjectTransfer { part_bytes: Some(9), checksum, ..ObjectTransfer::default() };
    let upload = Upload { content: Rc::new(Digits), object_bytes: 11, transfer };
    let (result, counts) = script.run(async |it| it.write("a b", &upload).await);
    result.unwrap();
    assert_eq!(
        (counts.attempts, counts.throttled, counts.failed, counts.retried_ops),
        (7, 1, 2, 1)
    );
    assert_eq!(counts.connections_opened, 2);

    let requests: Vec<String> = script.requests.try_iter().collect();
    assert!(
        requests[2].starts_with("PUT /b/a%20b?partNumber=1&uploadId=a%2Bb "),
        "{}",
        requests[2]
    );
    // The CRC-32 of `123456789` is the standard's check value, 0xCBF43926.
    assert!(requests[2].contains("x-amz-checksum-crc32: y/Q5Jg==\r\n"));
    assert!(requests[2].ends_with("\r\n123456789") && requests[3].ends_with("\r\n12"));
    assert!(requests[7].contains("<ETag>\"e\"</ETag><ChecksumCRC32>y/Q5Jg==<"));
}

#[test]
fn a_cut_body_is_read_again_and_a_wrong_range_is_no_success() {
    let partial = |range: &str| {
        reply(206, "34").replace("ETag", &format!("Content-Range: bytes {range}\r\nETag"))
    };
    let read = |replies, range| {
        let mut data = Vec::new();
        let wanted = ObjectRange { object_bytes: 4, range };
        let (result, counts) =
            Script::new(replies).run(async |it| it.read("k", &wanted, &mut data).await);
        (result.map(|()| data), counts.failed)
    };
    let cut = reply(200, "1234").replace("1234", "12") + THEN_HANG_UP;
    assert!(matches!(read(vec![cut, reply(200, "1234")], None), (Ok(data), 1) if data == b"1234"));
    assert!(matches!(read(vec![partial("2-3/4")], Some(2..4)), (Ok(data), 0) if data == b"34"));
    for wrong_reply in [reply(200, "1234"), partial("0-1/4")] {
        assert!(matches!(read(vec![wrong_reply], Some(2..4)).0, Err(Error::IgnoredRange)));
    }
    assert!(matches!(read(vec![partial("2-3/5")], Some(2..4)).0, Err(Error::WrongSize { .. })));
    assert!(matches!(read(vec![reply(200, "123")], None).0, Err(Error::WrongSize { .. })));
}

#[test]
fn a_listing_goes_on_after_an_empty_page() {
    let page =
        |inner: &str| reply(200, &format!("<ListVersionsResult>{inner}</ListVersionsResult>"));
    let script = Script::new(vec![
        page(
            "<IsTruncated>true</IsTruncated><NextKeyMarker>p/a</NextKeyMarker>\
             <NextVersionIdMarker>7</NextVersionIdMarker>",
        ),
        page("<DeleteMarker><Key>p/a&amp;b</Key><VersionId>8</VersionId></DeleteMarker>"),
    ]);
    let (listed, _) = script.run(async |it| it.list_all(ListingKind::Versions, "p/").await);
    let marker = Listed { key: "p/a&b".to_owned(), id: Some("8".to_owned()), size_bytes: 0 };
    assert_eq!(listed.unwrap(), [marker]);
    let second_request = script.requests.try_iter().nth(1).unwrap();
    assert!(second_request.contains("&key-marker=p%2Fa&version-id-marker=7 "), "{second_request}");
}

#[test]
fn a_key_that_was_not_deleted_fails_the_whole_deletion() {
    let refused =
        "<DeleteResult><Error><Key>k</Key><Code>AccessDenied</Code></Error></DeleteResult>";
    let entries = [Listed { key: "k".to_owned(), ..Listed::default() }];
    let script = Script::new(vec![reply(200, refused)]);
    assert!(script.run(async |it| it.delete_all(&entries).await).0.unwrap_err().has_status(403));

    let script = Script::new(vec![error_reply(501, "NotImplemented"), reply(204, "")]);
    script.run(async |it| it.delete_all(&entries).await).0.unwrap();
    assert!(script.requests.try_iter().nth(1).unwrap().starts_with("DELETE /b/k "));
}

#[test]
fn an_idle_connection_that_the_server_closed_is_no_failure() {
    let script = Script::new(vec![reply(200, "") + THEN_HANG_UP, reply(200, "")]);
    script.run(async |it| it.stat("k", 0).await).0.unwrap();
    assert_eq!(script.requests.iter().nth(1).unwrap(), "hung up");
    std::thread::sleep(Duration::from_millis(50));
    let (result, counts) = script.run(async |it| it.stat("k", 0).await);
    result.unwrap();
    assert_eq!((counts.attempts, counts.failed, counts.connections_opened), (1, 0, 1));
}

#[test]
fn a_secret_that_the_store_repeats_is_masked() {
    let body = format!("<Error><Code>InvalidToken</Code><Message>bad {TOKEN}</Message></Error>");
    let script = Script::new(vec![reply(400, &body)]);
    let error = script.run(async |it| it.read_small("k").await).0.unwrap_err();
    assert_eq!(error.to_string(), "the store answered 400 InvalidToken (bad ***)");
}
