//! One connection that is kept alive. The request that uses it also drives it, so it needs no task
//! of its own.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, Sleep};

use super::body::RequestBody;
use super::socket::Socket;
use crate::Error;
use crate::location::Endpoint;

/// The most that is read or written with one system call.
const MAX_BUFFER_BYTES: usize = 256 << 10;
/// A reply that is not an object's data is never this large.
const MAX_WHOLE_BODY_BYTES: usize = 16 << 20;
const MAX_CONNECT_TIME_S: u32 = 10;
const ONE_SECOND: Duration = Duration::from_secs(1);

pub struct Connection {
    sender: http1::SendRequest<RequestBody>,
    /// This is `None` once the connection has closed.
    driver: Option<http1::Connection<TokioIo<Socket>, RequestBody>>,
    has_moved_bytes: Rc<Cell<bool>>,
    /// Counting its ticks costs less than a timer for each request. A suspended process also counts
    /// only one tick, and so does not blame the store.
    second_timer: Pin<Box<Sleep>>,
    silent_s: u32,
    timeout_s: u32,
}

impl Connection {
    /// A request fails when no byte has moved for `timeout_s`.
    pub async fn open(
        server: &Endpoint,
        tls: Option<&Arc<rustls::ClientConfig>>,
        timeout_s: u32,
    ) -> Result<Box<Connection>, Error> {
        let seconds = timeout_s.min(MAX_CONNECT_TIME_S);
        let opening = tokio::time::timeout(ONE_SECOND * seconds, Socket::open(server, tls));
        let socket = opening.await.map_err(|_| Error::TimedOut { seconds })??;
        let has_moved_bytes = socket.has_moved_bytes.clone();
        let mut builder = http1::Builder::new();
        let handshake = builder.max_buf_size(MAX_BUFFER_BYTES).handshake(TokioIo::new(socket));
        let (sender, driver) = handshake.await.map_err(describe_failure)?;
        Ok(Box::new(Connection {
            sender,
            driver: Some(driver),
            has_moved_bytes,
            second_timer: Box::pin(tokio::time::sleep(ONE_SECOND)),
            silent_s: 0,
            timeout_s,
        }))
    }

    /// Whether the last exchange has ended in full, and the server is not known to have hung up.
    pub async fn is_ready(&mut self) -> bool {
        poll_fn(|context| {
            self.poll_driver(context);
            Poll::Ready(self.driver.is_some() && self.sender.is_ready())
        })
        .await
    }

    /// Returns when the head of the reply has arrived.
    pub async fn send(
        &mut self,
        request: Request<RequestBody>,
    ) -> Result<Response<Incoming>, Error> {
        let mut reply = pin!(self.sender.send_request(request));
        self.drive_until(|context| reply.as_mut().poll(context)).await?.map_err(describe_failure)
    }

    /// Returns `None` at the end of the body. The buffer is used again once the piece is dropped.
    pub async fn read_piece(&mut self, body: &mut Incoming) -> Result<Option<Bytes>, Error> {
        while !body.is_end_stream() {
            let frame =
                self.drive_until(|context| Pin::new(&mut *body).poll_frame(context)).await?;
            let Some(frame) = frame else { break };
            if let Ok(piece) = frame.map_err(|_| Error::CutBody)?.into_data() {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }

    pub async fn read_whole_body(&mut self, body: &mut Incoming) -> Result<Vec<u8>, Error> {
        let mut whole = Vec::new();
        while let Some(piece) = self.read_piece(body).await? {
            whole.extend_from_slice(&piece);
            if whole.len() > MAX_WHOLE_BODY_BYTES {
                return Err(Error::BadReply("its body is too large".to_owned()));
            }
        }
        Ok(whole)
    }

    async fn drive_until<T>(
        &mut self,
        mut poll_result: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Result<T, Error> {
        poll_fn(|context| {
            self.poll_driver(context);
            if let Poll::Ready(result) = poll_result(context) {
                return Poll::Ready(Ok(result));
            }
            while self.second_timer.as_mut().poll(context).is_ready() {
                self.second_timer.as_mut().reset(Instant::now() + ONE_SECOND);
                self.silent_s = if self.has_moved_bytes.take() { 0 } else { self.silent_s + 1 };
                if self.silent_s >= self.timeout_s {
                    return Poll::Ready(Err(Error::TimedOut { seconds: self.timeout_s }));
                }
            }
            Poll::Pending
        })
        .await
    }

    /// An error of the driver also reaches the request or the body that waits on it.
    fn poll_driver(&mut self, context: &mut Context<'_>) {
        if self.driver.as_mut().is_some_and(|driver| Pin::new(driver).poll(context).is_ready()) {
            self.driver = None;
        }
    }
}

fn describe_failure(error: hyper::Error) -> Error {
    if error.is_parse() {
        return Error::BadReply("it is not HTTP".to_owned());
    }
    Error::ConnectionLost(match std::error::Error::source(&error) {
        Some(source) => source.to_string(),
        None => error.to_string(),
    })
}
