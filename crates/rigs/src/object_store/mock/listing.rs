//! The mock's three listings, each in pages: of objects, of versions and of unfinished uploads.

use super::bucket::{Bucket, Version};
use super::http::{Request, Response, element, percent_decode, percent_encode};

const INITIATED_AT: &str = "2026-01-01T00:00:00.000Z";
/// S3's tokens are opaque, and have characters that must be escaped in a query.
const TOKEN_PREFIX: &str = "a+b/c=";

/// One entry of a listing, with what a request for the next page must name.
struct Entry {
    key: String,
    /// The ID of a version or an upload.
    id: String,
    xml: String,
}

struct Page {
    entries_xml: String,
    entry_count: usize,
    /// The last entry, if more follow.
    continues_after: Option<Entry>,
}

impl Page {
    fn of(entries: impl Iterator<Item = Entry>, asked_entries: &str, max_entries: usize) -> Page {
        let limit = asked_entries.parse().unwrap_or(max_entries).min(max_entries);
        let mut entries = entries.peekable();
        let mut shown: Vec<Entry> = entries.by_ref().take(limit).collect();
        Page {
            entries_xml: shown.iter().map(|entry| entry.xml.as_str()).collect(),
            entry_count: shown.len(),
            continues_after: entries.peek().and_then(|_| shown.pop()),
        }
    }

    fn into_response(self, root: &str, markers: impl Fn(&Entry) -> String) -> Response {
        let content = element("IsTruncated", self.continues_after.is_some())
            + &element("KeyCount", self.entry_count)
            + &self.continues_after.as_ref().map(markers).unwrap_or_default()
            + &self.entries_xml;
        Response::xml(200, root, &content)
    }
}

pub fn is_later_page(request: &Request) -> bool {
    ["continuation-token", "key-marker"].iter().any(|name| !request.parameter(name).is_empty())
}

fn object_fields(version: &Version) -> String {
    element("LastModified", format!("{:.3}", version.written_at))
        + &element("ETag", version.etag())
        + &element("Size", version.content.as_ref().map_or(0, |content| content.len()))
}

/// The start of a key up to the first delimiter after the prefix, if the request groups keys.
fn common_prefix<'a>(key: &'a str, request: &Request) -> Option<&'a str> {
    let prefix_length = request.parameter("prefix").len();
    let delimiter = Some(request.parameter("delimiter")).filter(|text| !text.is_empty())?;
    let offset = key[prefix_length..].find(delimiter)?;
    Some(&key[..prefix_length + offset + delimiter.len()])
}

fn common_prefix_entry(prefix: &str) -> Entry {
    let xml = format!("<CommonPrefixes>{}</CommonPrefixes>", element("Prefix", prefix));
    Entry { key: prefix.to_owned(), id: String::new(), xml }
}

pub fn objects(bucket: &Bucket, request: &Request, max_entries: usize) -> Response {
    let start_after = match request.parameter("continuation-token") {
        "" => request.parameter("start-after").to_owned(),
        token => match token.strip_prefix(TOKEN_PREFIX) {
            Some(key) => percent_decode(key),
            None => return Response::error(400, "InvalidArgument", "The token is incorrect."),
        },
    };
    let mut entries = Vec::new();
    for (key, object) in &bucket.objects {
        if key.starts_with(request.parameter("prefix"))
            && let Some(version) = object.current()
        {
            entries.push(common_prefix(key, request).map(common_prefix_entry).unwrap_or_else(
                || {
                    let fields = element("Key", key) + &object_fields(version);
                    let xml = format!("<Contents>{fields}</Contents>");
                    Entry { key: key.clone(), id: String::new(), xml }
                },
            ));
        }
    }
    entries.dedup_by(|a, b| a.key == b.key);
    let remaining = entries.into_iter().filter(|entry| entry.key > start_after);
    let token = |last: &Entry| {
        element("NextContinuationToken", format!("{TOKEN_PREFIX}{}", percent_encode(&last.key)))
    };
    Page::of(remaining, request.parameter("max-keys"), max_entries)
        .into_response("ListBucketResult", token)
}

pub fn versions(bucket: &Bucket, request: &Request, max_entries: usize) -> Response {
    let mut entries = Vec::new();
    for (key, object) in &bucket.objects {
        if !key.starts_with(request.parameter("prefix")) {
            continue;
        }
        if let Some(prefix) = common_prefix(key, request) {
            entries.push(common_prefix_entry(prefix));
            continue;
        }
        for (age, version) in object.versions.iter().rev().enumerate() {
            let id = bucket.version_id(version);
            let name = if version.content.is_some() { "Version" } else { "DeleteMarker" };
            let fields = element("Key", key)
                + &element("VersionId", &id)
                + &element("IsLatest", age == 0)
                + &object_fields(version);
            entries.push(Entry { key: key.clone(), id, xml: format!("<{name}>{fields}</{name}>") });
        }
    }
    entries.dedup_by(|a, b| a.key == b.key && a.id == b.id);
    let key_marker = request.parameter("key-marker");
    let id_marker = request.parameter("version-id-marker");
    // The newest version of a key comes first, so its IDs go down.
    let remaining = entries.into_iter().filter(|entry| {
        entry.key.as_str() > key_marker
            || (entry.key == key_marker && entry.id.as_str() < id_marker)
    });
    let markers = |last: &Entry| {
        element("NextKeyMarker", &last.key) + &element("NextVersionIdMarker", &last.id)
    };
    Page::of(remaining, request.parameter("max-keys"), max_entries)
        .into_response("ListVersionsResult", markers)
}

pub fn uploads(bucket: &Bucket, request: &Request, max_entries: usize) -> Response {
    let key_marker = request.parameter("key-marker");
    let id_marker = request.parameter("upload-id-marker");
    let is_listed = |(key, id): &&(String, String)| {
        let is_later_upload = key == key_marker && !id_marker.is_empty() && id.as_str() > id_marker;
        key.starts_with(request.parameter("prefix"))
            && (key.as_str() > key_marker || is_later_upload)
    };
    let entries = bucket.uploads.keys().filter(is_listed).map(|(key, id)| {
        let fields =
            element("Key", key) + &element("UploadId", id) + &element("Initiated", INITIATED_AT);
        Entry { key: key.clone(), id: id.clone(), xml: format!("<Upload>{fields}</Upload>") }
    });
    let markers = |last: &Entry| {
        element("NextKeyMarker", &last.key) + &element("NextUploadIdMarker", &last.id)
    };
    Page::of(entries, request.parameter("max-uploads"), max_entries)
        .into_response("ListMultipartUploadsResult", markers)
}
