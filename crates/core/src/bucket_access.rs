//! What the user says about how a bucket is reached. It travels to the agents on their links, and
//! is never saved.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::schema::v1::bucket::Addressing;

pub const BUCKET_URL_SCHEME: &str = "s3://";

/// Whether a target is written as `s3://BUCKET/PREFIX`.
pub fn is_bucket_url(target: &Path) -> bool {
    let start = target.as_os_str().as_encoded_bytes().get(..BUCKET_URL_SCHEME.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(BUCKET_URL_SCHEME.as_bytes()))
}

/// What is left out here comes from the `AWS_*` variables, or else from the profile.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BucketAccess {
    pub endpoints: Vec<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    /// A file with the certificates of the authorities to trust, in place of the system's.
    pub ca_bundle: Option<PathBuf>,
    pub addressing: Option<Addressing>,
    /// Whether to get the credentials from the cloud's instance metadata service.
    pub uses_instance_metadata: bool,
    /// The text of the CA bundle. Only a coordinator sets this, for its agents.
    pub ca_certificates: Option<String>,
    /// Only a coordinator sets this, for its agents.
    pub credentials: Option<Credentials>,
}

impl fmt::Debug for BucketAccess {
    /// Leaves out the endpoints too, because a user may have put a password in one.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BucketAccess").field("region", &self.region).finish_non_exhaustive()
    }
}

impl BucketAccess {
    /// The first flag that was given, if any was.
    pub fn first_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--endpoint", !self.endpoints.is_empty()),
            ("--region", self.region.is_some()),
            ("--aws-profile", self.profile.is_some()),
            ("--ca-bundle", self.ca_bundle.is_some()),
            ("--addressing", self.addressing.is_some()),
            ("--instance-metadata", self.uses_instance_metadata),
        ];
        flags.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
    /// In seconds since 1970.
    pub expires_at_s: Option<i64>,
    /// Where they came from, for messages, such as "the profile `lab`".
    pub origin: String,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("origin", &self.origin).finish_non_exhaustive()
    }
}
