//! HTTP/1.1 over one connection, with or without TLS. Nothing here knows S3.

mod body;
mod connection;
mod socket;
mod tls;

pub use body::{Content, RequestBody, for_each_piece};
pub use connection::Connection;
pub use tls::tls_config;
