//! Checks a request's AWS Signature Version 4, and refuses it with the errors that S3 gives.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use ring::{digest, hmac};

use super::http::{Request, Response, element, percent_encode};
use super::settings::MockSettings;
use crate::object_store::{ACCESS_KEY, SECRET_KEY};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(15);

/// The parts of an `Authorization` header.
struct Authorization<'a> {
    access_key: &'a str,
    /// The date, the region, the service and a fixed word, separated by slashes.
    scope: &'a str,
    signed_headers: &'a str,
    signature: &'a str,
}

impl<'a> Authorization<'a> {
    fn parse(header: &'a str) -> Option<Authorization<'a>> {
        let fields = header.strip_prefix(ALGORITHM)?;
        let field = |name: &str| fields.split(',').find_map(|it| it.trim().strip_prefix(name));
        let (access_key, scope) = field("Credential=")?.split_once('/')?;
        let signed_headers = field("SignedHeaders=")?;
        Some(Authorization { access_key, scope, signed_headers, signature: field("Signature=")? })
    }
}

pub fn check(request: &Request, settings: &MockSettings, now: Timestamp) -> Result<(), Response> {
    let access_denied = || Response::error(403, "AccessDenied", "Access Denied");
    let authorization =
        request.header("authorization").and_then(Authorization::parse).ok_or_else(access_denied)?;
    let time_text = request.header("x-amz-date").ok_or_else(access_denied)?;
    let payload_hash = request.header("x-amz-content-sha256").ok_or_else(access_denied)?;

    let region = authorization.scope.split('/').nth(1).unwrap_or_default();
    if region != settings.region {
        return Err(wrong_region(region, &settings.region));
    }
    if authorization.access_key != ACCESS_KEY {
        let message = "The AWS Access Key Id you provided does not exist in our records.";
        return Err(Response::error(403, "InvalidAccessKeyId", message));
    }
    if request.header("x-amz-security-token") != settings.session_token.as_deref() {
        return Err(Response::error(400, "InvalidToken", "The provided token is invalid."));
    }
    let signed_at = DateTime::strptime("%Y%m%dT%H%M%SZ", time_text)
        .and_then(|time| Offset::UTC.to_timestamp(time))
        .map_err(|_| access_denied())?;
    if now.duration_since(signed_at).abs() > MAX_CLOCK_SKEW {
        return Err(skewed_clock(time_text, now));
    }
    let is_signed = |name: &str| authorization.signed_headers.split(';').any(|it| it == name);
    if request.headers.keys().any(|name| name.starts_with("x-amz-") && !is_signed(name)) {
        let message = "There were headers present in the request which were not signed";
        return Err(Response::error(403, "AccessDenied", message));
    }

    let canonical = canonical_request(request, authorization.signed_headers, payload_hash);
    let string_to_sign =
        format!("{ALGORITHM}\n{time_text}\n{}\n{}", authorization.scope, sha256_hex(canonical));
    if sign(authorization.scope, &string_to_sign) != authorization.signature {
        let message = "The request signature we calculated does not match the signature you \
            provided. Check your key and signing method.";
        return Err(Response::error(403, "SignatureDoesNotMatch", message));
    }
    let is_hash = payload_hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash && payload_hash != sha256_hex(&request.body) {
        let message =
            "The provided 'x-amz-content-sha256' header does not match what was computed.";
        return Err(Response::error(400, "XAmzContentSHA256Mismatch", message));
    }
    Ok(())
}

fn wrong_region(signed_region: &str, region: &str) -> Response {
    let message = format!(
        "The authorization header is malformed; the region '{signed_region}' is wrong; expecting \
         '{region}'"
    );
    let content = element("Code", "AuthorizationHeaderMalformed")
        + &element("Message", message)
        + &element("Region", region);
    Response::xml(400, "Error", &content).with_header("x-amz-bucket-region", region)
}

fn skewed_clock(request_time: &str, now: Timestamp) -> Response {
    let message = "The difference between the request time and the current time is too large.";
    let content = element("Code", "RequestTimeTooSkewed")
        + &element("Message", message)
        + &element("RequestTime", request_time)
        + &element("ServerTime", format!("{now:.0}"));
    Response::xml(403, "Error", &content)
}

fn canonical_request(request: &Request, signed_headers: &str, payload_hash: &str) -> String {
    let encode_pair = |(name, value): (&String, &String)| {
        format!("{}={}", percent_encode(name), percent_encode(value))
    };
    let query = Vec::from_iter(request.query.iter().map(encode_pair)).join("&");
    let mut text = format!("{}\n{}\n{query}\n", request.method, request.raw_path);
    for name in signed_headers.split(';') {
        text += &format!("{name}:{}\n", request.header(name).unwrap_or_default());
    }
    format!("{text}\n{signed_headers}\n{payload_hash}")
}

fn sign(scope: &str, string_to_sign: &str) -> String {
    let mut key = format!("AWS4{SECRET_KEY}").into_bytes();
    for part in scope.split('/').chain([string_to_sign]) {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes());
        key = tag.as_ref().to_vec();
    }
    hex(&key)
}

fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex(digest::digest(&digest::SHA256, bytes.as_ref()).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
