//! One thread's connections to a bucket, and one attempt at a request on them.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::{CONTENT_LENGTH, HOST, HeaderMap, HeaderValue, USER_AGENT};
use hyper::http::response;
use hyper::http::uri::{PathAndQuery, Scheme};
use hyper::{Method, Uri};
use iogauge_core::schema::v1::bucket::RequestCounts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::bucket::{Bucket, Route};
use crate::error::{Error, ErrorReply};
use crate::http::{Connection, RequestBody};
use crate::operation::{Operation, RetryLimits};
use crate::{checksum, xml};

const ENCODED_IN_QUERY: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const ENCODED_IN_KEY: &AsciiSet = &ENCODED_IN_QUERY.remove(b'/');
const PROGRAM_NAME: &str = concat!("iogauge/", env!("CARGO_PKG_VERSION"));
/// The server may have closed a connection that has been idle for this long.
const MIN_IDLE_TIME: Duration = Duration::from_millis(10);
const MAX_MESSAGE_CHARS: usize = 300;

/// It must be used on one event loop only.
pub struct Client {
    pub(crate) bucket: Arc<Bucket>,
    pub(crate) limits: RetryLimits,
    /// One list for each endpoint.
    idle_connections: RefCell<Vec<Vec<IdleConnection>>>,
    /// The endpoint of the latest attempt.
    pub(crate) route_index: Cell<usize>,
    /// Whether each attempt goes to the next endpoint.
    pub(crate) rotates: Cell<bool>,
    pub(crate) counts: RefCell<RequestCounts>,
}

struct IdleConnection {
    connection: Box<Connection>,
    since: Instant,
}

pub(crate) struct Request<'a> {
    pub method: Method,
    /// It is empty for the bucket itself.
    pub key: &'a str,
    pub query: &'a [(&'a str, &'a str)],
    pub headers: Vec<(&'static str, String)>,
    pub body: RequestBody,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, key: &'a str, query: &'a [(&'a str, &'a str)]) -> Request<'a> {
        Request { method, key, query, headers: Vec::new(), body: RequestBody::EMPTY }
    }

    /// Unlike the data of an object, such a body is signed.
    pub fn with_small_body(mut self, body: impl Into<Bytes>) -> Request<'a> {
        let body = body.into();
        self.headers.push(("x-amz-content-sha256", checksum::sha256_in_hex(&body)));
        Request { body: RequestBody::Small(body), ..self }
    }
}

/// A reply with a status of success, whose body is still to be read.
pub(crate) struct Reply<'a> {
    pub head: response::Parts,
    body: Incoming,
    connection: &'a mut Connection,
    bucket: &'a Bucket,
}

impl Reply<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// The time in a header such as `Date`, in seconds since 1970.
    pub fn time_in(&self, name: &str) -> Option<i64> {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        Some(parser.parse_timestamp(self.header(name)?).ok()?.as_second())
    }

    pub async fn read_piece(&mut self) -> Result<Option<Bytes>, Error> {
        self.connection.read_piece(&mut self.body).await
    }

    /// For any body but an object's. It may hold an error in spite of the status.
    pub async fn read_document(&mut self) -> Result<Vec<u8>, Error> {
        let body = self.connection.read_whole_body(&mut self.body).await?;
        if xml::may_be_error(&body) { Err(self.to_error(&body)) } else { Ok(body) }
    }

    fn to_error(&self, body: &[u8]) -> Error {
        let document = xml::parse(body, "Error").ok();
        let text_of = |name| {
            let text = xml::text_of(document.as_ref()?.root_element(), name)?.trim().to_owned();
            Some(self.bucket.signer.mask_secrets(text).chars().take(MAX_MESSAGE_CHARS).collect())
        };
        Error::Reply(Box::new(ErrorReply {
            status: self.head.status.as_u16(),
            code: text_of("Code").unwrap_or_default(),
            message: text_of("Message").unwrap_or_default(),
            region: self.header("x-amz-bucket-region").map(str::to_owned).or(text_of("Region")),
            clock_ahead_s: (self.time_in("date"))
                .map(|store_s| jiff::Timestamp::now().as_second() - store_s),
        }))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("bucket", &self.bucket).finish_non_exhaustive()
    }
}

impl Client {
    pub fn new(bucket: Arc<Bucket>, limits: RetryLimits) -> Client {
        Client {
            idle_connections: RefCell::new(bucket.routes.iter().map(|_| Vec::new()).collect()),
            route_index: Cell::new(bucket.client_count.fetch_add(1, Relaxed) % bucket.routes.len()),
            rotates: Cell::new(true),
            counts: RefCell::default(),
            limits,
            bucket,
        }
    }

    pub fn begin_operation(&self) -> Operation<'_> {
        Operation::new(self)
    }

    /// Returns what has been counted, and starts again from nothing.
    pub fn take_counts(&self) -> RequestCounts {
        self.counts.take()
    }

    pub fn count(&self, update: impl FnOnce(&mut RequestCounts)) {
        update(&mut self.counts.borrow_mut());
    }

    /// Opens a connection to the next endpoint, so that a later request need not wait for one.
    pub async fn open_spare_connection(&self, time_limit: Duration) -> bool {
        let route_index = self.next_route_index();
        let opened = tokio::time::timeout(time_limit, self.open_connection(route_index)).await;
        let Ok(Ok(connection)) = opened else { return false };
        self.keep_if_ready(route_index, connection).await;
        true
    }

    fn next_route_index(&self) -> usize {
        let step = usize::from(self.rotates.get());
        self.route_index.set((self.route_index.get() + step) % self.bucket.routes.len());
        self.route_index.get()
    }

    async fn open_connection(&self, route_index: usize) -> Result<Box<Connection>, Error> {
        let start = Instant::now();
        let server = &self.bucket.routes[route_index].server;
        // The state of a TLS handshake is large, and would otherwise be part of every operation.
        let opening = Connection::open(server, self.bucket.tls.as_ref(), self.limits.timeout_s);
        let connection = Box::pin(opening).await?;
        self.count(|counts| {
            counts.connections_opened += 1;
            counts.connect_ns += start.elapsed().as_nanos() as u64;
        });
        Ok(connection)
    }

    async fn take_idle_connection(&self, route_index: usize) -> Option<Box<Connection>> {
        loop {
            let mut idle = self.idle_connections.borrow_mut()[route_index].pop()?;
            if idle.since.elapsed() >= MIN_IDLE_TIME {
                // This lets the runtime look at its sockets, which it does not while nothing runs.
                tokio::task::yield_now().await;
            }
            if idle.connection.is_ready().await {
                return Some(idle.connection);
            }
        }
    }

    async fn keep_if_ready(&self, route_index: usize, mut connection: Box<Connection>) {
        if connection.is_ready().await {
            let idle = IdleConnection { connection, since: Instant::now() };
            self.idle_connections.borrow_mut()[route_index].push(idle);
        }
    }

    /// Sends the request once, and lets `read_reply` read the reply if its status is one of success.
    pub(crate) async fn attempt<T>(
        &self,
        request: &Request<'_>,
        read_reply: &mut impl AsyncFnMut(&mut Reply<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let route_index = self.next_route_index();
        let route = &self.bucket.routes[route_index];
        let mut connection = match self.take_idle_connection(route_index).await {
            Some(connection) => connection,
            None => self.open_connection(route_index).await?,
        };
        let response = connection.send(self.build_and_sign(request, route).await?).await?;
        let (head, body) = response.into_parts();
        let mut reply = Reply { head, body, connection: &mut connection, bucket: &self.bucket };
        let result = if reply.head.status.is_success() {
            read_reply(&mut reply).await
        } else {
            // The status still says what went wrong if the body is cut short.
            let body = reply.connection.read_whole_body(&mut reply.body).await;
            Err(reply.to_error(&body.unwrap_or_default()))
        };
        drop(reply);
        if matches!(result, Ok(_) | Err(Error::Reply(_))) {
            self.keep_if_ready(route_index, connection).await;
        }
        result
    }

    async fn build_and_sign(
        &self,
        request: &Request<'_>,
        route: &Route,
    ) -> Result<hyper::Request<RequestBody>, Error> {
        let bad_request = |error: hyper::http::Error| Error::BadRequest(error.to_string());
        let path = PathAndQuery::try_from(path_and_query(request, route))
            .map_err(|error| bad_request(error.into()))?;
        let (mut head, ()) = hyper::Request::new(()).into_parts();
        head.method = request.method.clone();
        head.uri = Uri::builder()
            .scheme(if route.server.uses_tls { Scheme::HTTPS } else { Scheme::HTTP })
            .authority(route.authority.clone())
            .path_and_query(path.clone())
            .build()
            .map_err(bad_request)?;
        head.headers = HeaderMap::with_capacity(8 + request.headers.len());
        head.headers.insert(HOST, route.host_header.clone());
        for (name, value) in &request.headers {
            let value = HeaderValue::try_from(value).map_err(|error| bad_request(error.into()))?;
            head.headers.insert(*name, value);
        }
        self.bucket.signer.sign(&mut head).await?;

        head.uri = path.into();
        head.headers.insert(USER_AGENT, HeaderValue::from_static(PROGRAM_NAME));
        if matches!(request.method, Method::PUT | Method::POST) {
            head.headers.insert(CONTENT_LENGTH, request.body.remaining_bytes().into());
        }
        Ok(hyper::Request::from_parts(head, request.body.clone()))
    }
}

fn path_and_query(request: &Request<'_>, route: &Route) -> String {
    let mut text = String::with_capacity(route.bucket_path.len() + 1 + request.key.len());
    text += &route.bucket_path;
    if !request.key.is_empty() || text.is_empty() {
        text.push('/');
    }
    text.extend(utf8_percent_encode(request.key, ENCODED_IN_KEY));
    for (index, (name, value)) in request.query.iter().enumerate() {
        text.push(if index == 0 { '?' } else { '&' });
        text += name;
        text.push('=');
        text.extend(utf8_percent_encode(value, ENCODED_IN_QUERY));
    }
    text
}
