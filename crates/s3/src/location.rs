//! Reads the two kinds of URL that a user gives: that of the target, and that of an endpoint.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use hyper::Uri;
use iogauge_core::Refusal;
use iogauge_core::bucket_access::BUCKET_URL_SCHEME;

const KEYS_IN_URL_FIX: &str =
    "leave them out, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or use a profile";
/// A key has at most 1,024 bytes, and iogauge's own names need the rest.
const MAX_PREFIX_BYTES: usize = 800;

/// `s3://BUCKET/PREFIX`.
#[derive(Debug, Clone, PartialEq)]
pub struct BucketUrl {
    pub bucket: String,
    /// It is empty, or ends with a slash.
    pub prefix: String,
}

impl BucketUrl {
    /// The target must start with `s3://`.
    pub fn parse(target: &Path) -> Result<BucketUrl, Refusal> {
        const FORM: &str = "write it as s3://BUCKET or s3://BUCKET/PREFIX";
        let text = target.to_str().and_then(|text| text.get(BUCKET_URL_SCHEME.len()..));
        let text = text.ok_or_else(|| Refusal::new("the bucket's URL is not valid UTF-8", FORM))?;
        let (bucket, prefix) = text.split_once('/').unwrap_or((text, ""));
        // A secret key can hold a slash, so the `@` after it may seem to be in the prefix.
        if bucket.contains('@') || (bucket.contains(':') && prefix.contains('@')) {
            return Err(Refusal::new("the bucket's URL holds credentials", KEYS_IN_URL_FIX));
        }
        if bucket.contains(':') {
            let fix = format!("{FORM}, and name the server with --endpoint https://HOST:PORT");
            return Err(Refusal::new("the bucket's URL names a server, and not a bucket", fix));
        }
        let is_allowed =
            |character: char| character.is_ascii_alphanumeric() || "-._".contains(character);
        if !bucket.starts_with(|first: char| first.is_ascii_alphanumeric())
            || !bucket.chars().all(is_allowed)
        {
            return Err(Refusal::new(format!("`{bucket}` is not the name of a bucket"), FORM));
        }
        let prefix = prefix.trim_end_matches('/');
        let is_unclear = |part: &str| matches!(part, "" | "." | "..");
        if (!prefix.is_empty() && prefix.split('/').any(is_unclear))
            || prefix.contains(char::is_control)
        {
            return Err(Refusal::new(
                format!("stores differ in what the prefix `{prefix}` means"),
                "use a prefix without `//`, `.`, `..` and control characters",
            ));
        }
        if prefix.len() > MAX_PREFIX_BYTES {
            let cause = format!("the prefix is over the limit of {MAX_PREFIX_BYTES} bytes");
            return Err(Refusal::new(cause, "use a shorter one"));
        }
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        Ok(BucketUrl { bucket: bucket.to_owned(), prefix })
    }

    /// The URL of a key in the same bucket.
    pub fn url_of(&self, key: &str) -> String {
        format!("{BUCKET_URL_SCHEME}{}/{key}", self.bucket).trim_end_matches('/').to_owned()
    }
}

impl fmt::Display for BucketUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url_of(&self.prefix))
    }
}

/// The address of a server.
#[derive(Debug, Clone, PartialEq)]
pub struct Endpoint {
    pub uses_tls: bool,
    /// An IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
    /// It is empty, or starts with a slash and ends without one.
    pub base_path: String,
}

impl Endpoint {
    pub fn parse(text: &str) -> Result<Endpoint, Refusal> {
        if text.contains('@') {
            return Err(Refusal::new("the endpoint holds credentials", KEYS_IN_URL_FIX));
        }
        // The query is not repeated, because that of a signed URL is a secret.
        let without_query = text.split('?').next().unwrap_or_default();
        let refuse = |problem: &str| {
            Refusal::new(
                format!("the endpoint `{without_query}` {problem}"),
                "write it like https://s3.example.com or http://10.0.0.5:9000, and repeat \
                 --endpoint for each further server",
            )
        };
        let uri: Uri = text.trim().parse().map_err(|_| refuse("is not a URL"))?;
        let uses_tls = match uri.scheme_str() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(refuse("does not start with https:// or http://")),
        };
        let authority = uri.authority().ok_or_else(|| refuse("names no server"))?;
        let has_bad_port = authority.port_u16().is_none() && authority.as_str() != authority.host();
        if has_bad_port || authority.host().is_empty() || text.contains([',', '?']) {
            return Err(refuse("is not the URL of one server"));
        }
        Ok(Endpoint {
            uses_tls,
            host: authority.host().to_ascii_lowercase(),
            port: authority.port_u16().unwrap_or(default_port(uses_tls)),
            base_path: uri.path().trim_end_matches('/').to_owned(),
        })
    }

    /// The host as name lookups and certificates have it.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn is_ip_address(&self) -> bool {
        self.bare_host().parse::<IpAddr>().is_ok()
    }

    /// The value of the `Host` header.
    pub fn authority(&self) -> String {
        if self.port == default_port(self.uses_tls) {
            self.host.clone()
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }
}

fn default_port(uses_tls: bool) -> u16 {
    if uses_tls { 443 } else { 80 }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.uses_tls { "https" } else { "http" };
        write!(f, "{scheme}://{}{}", self.authority(), self.base_path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_always_ends_with_one_slash() {
        for (text, prefix) in [("s3://b", ""), ("S3://b/", ""), ("s3://b/a b/ü//", "a b/ü/")] {
            assert_eq!(BucketUrl::parse(Path::new(text)).unwrap().prefix, prefix);
        }
        for text in ["s3://", "s3:///a", "s3://b/a//c", "s3://b/../c", "s3://host:9000/b"] {
            assert!(BucketUrl::parse(Path::new(text)).is_err(), "{text}");
        }
    }

    #[test]
    fn a_secret_in_a_url_is_not_repeated() {
        let refusals = [
            BucketUrl::parse(Path::new("s3://key:hidden@b/a")).unwrap_err(),
            BucketUrl::parse(Path::new("s3://key:hidden/more@b/a")).unwrap_err(),
            Endpoint::parse("https://key:hidden@s3.test").unwrap_err(),
            Endpoint::parse("https://s3.test/b?X-Amz-Signature=hidden").unwrap_err(),
        ];
        for refusal in refusals {
            assert!(!refusal.to_string().contains("hidden"), "{refusal}");
        }
    }

    #[test]
    fn endpoints_are_written_in_one_form() {
        for (text, expected) in [
            ("HTTPS://S3.Test:443/", "https://s3.test"),
            (" http://[::1]:9000/gateway/ ", "http://[::1]:9000/gateway"),
        ] {
            assert_eq!(Endpoint::parse(text).unwrap().to_string(), expected);
        }
        for text in ["s3.test:9000", "ftp://s3.test", "http://a:99999", "http://a,http://b", ""] {
            assert!(Endpoint::parse(text).is_err(), "{text}");
        }
    }
}
