//! The S3 client of iogauge: finding the settings and credentials, and making requests.
//!
//! This crate is an internal part of the iogauge program. It has no stable API.
//!
//! A [`Bucket`] holds what all threads share. Each thread has a [`Client`] with its connections, and
//! runs [`Operation`]s on an [`EventLoop`], or one at a time through a [`BlockingClient`]. `hyper`
//! speaks HTTP, `rustls` TLS, and `reqsign` signs requests and reads credentials.

#![forbid(unsafe_code)]

mod alarm;
mod blocking;
mod bucket;
mod checksum;
mod client;
mod credentials;
mod error;
mod event_loop;
mod http;
mod listing;
mod location;
mod objects;
mod operation;
mod refusals;
mod removal;
mod settings;
mod signing;
#[cfg(test)]
mod tests;
mod xml;

pub use blocking::BlockingClient;
pub use bucket::Bucket;
pub use client::Client;
pub use error::{Error, ErrorReply};
pub use event_loop::EventLoop;
pub use http::Content;
pub use listing::{Listed, ListingKind, ListingPosition};
pub use location::BucketUrl;
pub use objects::{ObjectRange, ObjectSink, SmallObject, Upload};
pub use operation::{Operation, RetryLimits};
pub use removal::MAX_KEYS_PER_DELETE;
pub use settings::access_for_agents;
