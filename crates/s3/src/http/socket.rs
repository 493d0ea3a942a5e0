//! Opens a TCP connection, with TLS if the endpoint has it, and notes whether bytes move on it.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::Error;
use crate::location::Endpoint;

/// `rustls` asks for 4 KiB at a time, which would take a system call each.
const TLS_READ_BUFFER_BYTES: usize = 128 << 10;

trait ByteStream: AsyncRead + AsyncWrite {}

impl<T: AsyncRead + AsyncWrite> ByteStream for T {}

pub struct Socket {
    stream: Pin<Box<dyn ByteStream>>,
    /// This is set by each read and write, and cleared by whoever watches for a timeout.
    pub has_moved_bytes: Rc<Cell<bool>>,
}

impl Socket {
    pub async fn open(server: &Endpoint, tls: Option<&Arc<ClientConfig>>) -> Result<Socket, Error> {
        let tcp =
            TcpStream::connect(&addresses_of(server).await?[..]).await.map_err(Error::Connect)?;
        tcp.set_nodelay(true).map_err(Error::Connect)?;
        let stream: Pin<Box<dyn ByteStream>> = match tls.filter(|_| server.uses_tls) {
            None => Box::pin(tcp),
            Some(config) => {
                let name = ServerName::try_from(server.bare_host().to_owned())
                    .map_err(|error| Error::BadRequest(error.to_string()))?;
                let buffered = BufReader::with_capacity(TLS_READ_BUFFER_BYTES, tcp);
                let handshake = TlsConnector::from(config.clone()).connect(name, buffered);
                Box::pin(handshake.await.map_err(handshake_error)?)
            }
        };
        Ok(Socket { stream, has_moved_bytes: Rc::default() })
    }

    fn note<T>(&self, result: Poll<T>) -> Poll<T> {
        if result.is_ready() {
            self.has_moved_bytes.set(true);
        }
        result
    }
}

/// The name is looked up for each connection, because a large store gives other addresses each time.
async fn addresses_of(server: &Endpoint) -> Result<Vec<SocketAddr>, Error> {
    let host = server.bare_host();
    // All names below `localhost` mean this machine (RFC 6761), but not every system knows that.
    let looked_up = if host.ends_with(".localhost") { "localhost" } else { host };
    match tokio::net::lookup_host((looked_up, server.port)).await {
        Ok(addresses) => Ok(addresses.collect()),
        Err(reason) => Err(Error::UnknownHost { host: host.to_owned(), reason }),
    }
}

fn handshake_error(error: io::Error) -> Error {
    match error.downcast::<rustls::Error>() {
        Ok(tls_error) => Error::Tls(tls_error),
        Err(other) => Error::ConnectionLost(other.to_string()),
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let result = self.stream.as_mut().poll_read(context, buffer);
        self.note(result)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let result = self.stream.as_mut().poll_write_vectored(context, slices);
        self.note(result)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(context)
    }
}
