//! Object stores to test against: a mock on loopback, and real MinIO and SeaweedFS.
//!
//! Each has the bucket `BUCKET`, with somebody else's data under `PREFIX`. A rig that is dropped
//! asserts that this data is unharmed, so every test checks it.

mod mock;
mod server;

use std::fmt;

pub use mock::{Fault, MockCounts, MockS3, MockSettings, Operation};
pub use server::{ObjectServer, ServerOptions, ServerProduct};

pub const BUCKET: &str = "payroll-backups";
pub const PREFIX: &str = "lab";
/// The bucket and the prefix, as a target of iogauge.
pub const TARGET: &str = "s3://payroll-backups/lab";
pub const ACCESS_KEY: &str = "testkey";
pub const SECRET_KEY: &str = "testsecret123";
pub const REGION: &str = "us-east-1";

/// The objects that iogauge must leave alone. One is named as its own data might be, and one has a
/// name that merely starts with the prefix.
const FOREIGN_KEYS: [&str; 3] =
    ["lab/foreign.txt", "lab/iogauge-0123456789abcdef/0", "lab-archive/foreign.txt"];
const FOREIGN_CONTENT: &str = "This object belongs to somebody else.";
/// Somebody else has begun a multipart upload to this key.
const FOREIGN_UPLOAD_KEY: &str = "lab/foreign-upload";

/// Variables for a client, where `None` removes one.
pub type ClientEnvironment = Vec<(String, Option<String>)>;

pub trait ObjectStore {
    /// The URL of the server.
    fn endpoint(&self) -> String;

    /// What a client needs to reach this store, and nothing but this store.
    fn client_environment(&self) -> ClientEnvironment;

    /// The arguments to put before a command so that it can reach the store.
    fn command_prefix(&self) -> Vec<String>;

    /// All that the bucket holds besides the foreign data.
    fn leftovers(&self) -> anyhow::Result<Vec<Leftover>>;
}

/// Something that a provider would bill for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leftover {
    /// An object, or one of its versions.
    Version(String),
    DeleteMarker(String),
    UnfinishedUpload(String),
}

impl Leftover {
    pub fn key(&self) -> &str {
        match self {
            Leftover::Version(key)
            | Leftover::DeleteMarker(key)
            | Leftover::UnfinishedUpload(key) => key,
        }
    }

    fn is_foreign(&self) -> bool {
        match self {
            Leftover::Version(key) => FOREIGN_KEYS.contains(&key.as_str()),
            Leftover::DeleteMarker(_) => false,
            Leftover::UnfinishedUpload(key) => key == FOREIGN_UPLOAD_KEY,
        }
    }
}

/// Hides the settings of whoever runs the tests, so that no request can go to a real provider, a
/// proxy or a real metadata service. `local_url` must be on loopback.
fn isolated_environment(endpoint: &str, local_url: &str) -> ClientEnvironment {
    let is_inherited =
        |name: &String| name.starts_with("AWS_") || name.to_ascii_uppercase().ends_with("_PROXY");
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut environment: ClientEnvironment =
        names.filter(is_inherited).map(|name| (name, None)).collect();
    let settings = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_REGION", REGION),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", local_url),
        // These are relative to the client's working directory, where a test may write them.
        ("AWS_CONFIG_FILE", "aws-config"),
        ("AWS_SHARED_CREDENTIALS_FILE", "aws-credentials"),
    ];
    environment.extend(settings.map(|(name, value)| (name.to_owned(), Some(value.to_owned()))));
    environment
}

/// Fails the test, unless it is failing already.
fn assert_foreign_data_is_intact(harm: Option<impl fmt::Display>) {
    if !std::thread::panicking() {
        let description = harm.map(|harm| harm.to_string());
        assert_eq!(description, None, "foreign data in the bucket was harmed");
    }
}
