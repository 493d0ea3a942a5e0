//! Explains why a bucket cannot be used, and what the user can do about it.

use iogauge_core::Refusal;
use iogauge_core::units::show_seconds;
use rustls::CertificateError;

use crate::bucket::Bucket;
use crate::error::{Error, ErrorReply};
use crate::location::Endpoint;

/// S3 refuses a request whose time is further than this from its own.
const MAX_CLOCK_SKEW_S: u64 = 15 * 60;

impl Bucket {
    /// `action` completes the words "may not", such as "list s3://bucket".
    pub(crate) fn explain(&self, error: &Error, route_index: usize, action: &str) -> Refusal {
        let endpoint = &self.routes[route_index].endpoint;
        let address_fix = if self.has_default_endpoint {
            "check the network and the region; for a store other than AWS, add --endpoint URL"
        } else {
            "check the endpoint's host and port, and that the store is running; iogauge uses no proxy"
        };
        match error {
            Error::Reply(reply) => self.explain_reply(reply, endpoint, action),
            Error::Tls(error) => explain_tls(error, endpoint),
            Error::UnknownHost { host, .. } if host != endpoint.bare_host() => Refusal::new(
                error.to_string(),
                format!("{address_fix}; without a name for each bucket, use --addressing path"),
            ),
            Error::UnknownHost { .. } => Refusal::new(error.to_string(), address_fix),
            Error::Connect(reason) => {
                Refusal::new(format!("cannot connect to {endpoint}: {reason}"), address_fix)
            }
            Error::TimedOut { seconds } => {
                Refusal::new(format!("{endpoint} did not answer for {seconds} s"), address_fix)
            }
            _ => Refusal::new(format!("cannot {action} at {endpoint}: {error}"), NOT_S3_FIX),
        }
    }

    fn explain_reply(&self, reply: &ErrorReply, endpoint: &Endpoint, action: &str) -> Refusal {
        const KEYS_FIX: &str = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile; \
            temporary keys also need AWS_SESSION_TOKEN";
        let Bucket { name, region, credential_origin: origin, .. } = self;
        let skew_s =
            reply.clock_ahead_s.filter(|ahead_s| ahead_s.unsigned_abs() > MAX_CLOCK_SKEW_S);
        let other_region = reply.region.as_ref().filter(|other| *other != region);
        match (reply.status, reply.code.as_str()) {
            (_, "RequestTimeTooSkewed") => explain_skew(skew_s, endpoint),
            (_, "InvalidAccessKeyId") => Refusal::new(
                format!("{endpoint} does not know the access key from {origin} ({})", reply.code),
                KEYS_FIX,
            ),
            (_, "SignatureDoesNotMatch") if skew_s.is_none() => Refusal::new(
                format!("the secret key from {origin} is wrong for {endpoint} ({})", reply.code),
                KEYS_FIX,
            ),
            (_, "ExpiredToken" | "InvalidToken" | "InvalidTokenId" | "TokenRefreshRequired") => {
                Refusal::new(
                    format!("the session token from {origin} is wrong or has expired: {reply}"),
                    "get new credentials, or unset AWS_SESSION_TOKEN if the keys are permanent",
                )
            }
            (403, _) if skew_s.is_some() => explain_skew(skew_s, endpoint),
            (_, "NoSuchBucket") => Refusal::new(
                format!("there is no bucket `{name}` at {endpoint}"),
                "check its name, or create it; iogauge never creates a bucket",
            ),
            (301 | 307 | 400, _) if other_region.is_some() => {
                let right = other_region.map_or("", String::as_str);
                Refusal::new(
                    format!("the bucket `{name}` is in the region {right}, not in {region}"),
                    format!("add --region {right}"),
                )
            }
            (_, "AuthorizationHeaderMalformed" | "InvalidRegion" | "PermanentRedirect") => {
                Refusal::new(
                    format!("the region {region} may be wrong for the bucket `{name}`: {reply}"),
                    "name the bucket's region with --region",
                )
            }
            (401 | 403, _) => Refusal::new(
                format!("the keys from {origin} may not {action}: {reply}"),
                "allow them s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject under \
                 the prefix; with versioning also s3:ListBucketVersions and \
                 s3:DeleteObjectVersion; with `part-size` also s3:AbortMultipartUpload and \
                 s3:ListBucketMultipartUploads",
            ),
            (200..=299 | 429 | 500.., _) => Refusal::new(
                format!("cannot {action} at {endpoint}: {reply}"),
                "try again when the store is healthy",
            ),
            _ => Refusal::new(format!("cannot {action} at {endpoint}: {reply}"), NOT_S3_FIX),
        }
    }
}

const NOT_S3_FIX: &str = "check that the endpoint is the store's S3 port and not its console, \
    whether it needs https:// or http://, and --addressing";

fn explain_skew(clock_ahead_s: Option<i64>, endpoint: &Endpoint) -> Refusal {
    let difference = match clock_ahead_s {
        Some(ahead_s @ 0..) => format!("{} ahead of", show_seconds(ahead_s as f64)),
        Some(ahead_s) => format!("{} behind", show_seconds(-ahead_s as f64)),
        None => "too far from".to_owned(),
    };
    Refusal::new(
        format!("this machine's clock is {difference} that of {endpoint}, so requests are refused"),
        "set the clock that is wrong, as with NTP",
    )
}

fn explain_tls(error: &rustls::Error, endpoint: &Endpoint) -> Refusal {
    let rustls::Error::InvalidCertificate(problem) = error else {
        return Refusal::new(
            format!("TLS with {endpoint} failed: {error}"),
            "if the store does not use TLS on this port, write the endpoint with http://",
        );
    };
    let (reason, fix) = match problem {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => (
            "no known authority has signed it".to_owned(),
            "name the certificate of its authority with --ca-bundle FILE or AWS_CA_BUNDLE",
        ),
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            (problem.to_string(), "use a name that the certificate has, or another --addressing")
        }
        CertificateError::Other(other) => (
            format!("it is self-signed, or not valid for a server ({other})"),
            "name the certificate of its authority, or the server's own if it has signed that \
             itself, with --ca-bundle FILE",
        ),
        _ => (problem.to_string(), "renew the certificate, and check this machine's clock"),
    };
    Refusal::new(format!("the certificate of {endpoint} is not trusted: {reason}"), fix)
}
