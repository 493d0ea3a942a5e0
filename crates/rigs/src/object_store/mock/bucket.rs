//! The mock's bucket, in memory: its objects, their versions, and multipart uploads.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::http::{Request, Response, element};
use crate::object_store::{
    BUCKET, FOREIGN_CONTENT, FOREIGN_KEYS, FOREIGN_UPLOAD_KEY, Leftover, REGION,
};

/// Every part of an upload but the last must have this size.
const MIN_PART_BYTES: usize = 5 << 20;
const MAX_KEYS_IN_DELETE: usize = 1000;

#[derive(Debug, Clone)]
pub struct Version {
    /// It grows with every write to the bucket, and makes the version's ID and its ETag.
    pub number: u64,
    /// It is `None` for a delete marker.
    pub content: Option<Arc<[u8]>>,
    pub written_at: Timestamp,
}

impl Version {
    /// S3's ETags are not always checksums, as with encryption by KMS, so these never are.
    pub fn etag(&self) -> String {
        format!("\"{:032x}\"", self.number)
    }
}

#[derive(Debug, Default)]
pub struct Object {
    /// From the oldest to the newest. It is never empty.
    pub versions: Vec<Version>,
    /// What the last write replaced, even without versioning.
    replaced: Option<Version>,
}

impl Object {
    /// It is `None` if the newest version is a delete marker.
    pub fn current(&self) -> Option<&Version> {
        self.versions.last().filter(|version| version.content.is_some())
    }
}

#[derive(Debug, Default)]
pub struct Bucket {
    pub is_versioned: bool,
    pub objects: BTreeMap<String, Object>,
    /// The parts of each upload by their numbers, under the upload's key and ID.
    pub uploads: BTreeMap<(String, String), BTreeMap<u32, Version>>,
    last_number: u64,
}

impl Bucket {
    pub fn with_foreign_data(is_versioned: bool) -> Bucket {
        let mut bucket = Bucket { is_versioned, ..Bucket::default() };
        for key in FOREIGN_KEYS {
            bucket.put(key, FOREIGN_CONTENT.as_bytes().into());
        }
        bucket.create_upload(FOREIGN_UPLOAD_KEY);
        bucket
    }

    pub fn harm_to_foreign_data(&self) -> Option<String> {
        for key in FOREIGN_KEYS {
            let versions = self.objects.get(key).map_or(&[][..], |object| &object.versions);
            let is_original =
                |it: &Version| it.content.as_deref() == Some(FOREIGN_CONTENT.as_ref());
            if !matches!(versions, [version] if is_original(version)) {
                return Some(format!("{key} was changed or deleted"));
            }
        }
        let has_upload = self.uploads.keys().any(|(key, _)| key == FOREIGN_UPLOAD_KEY);
        (!has_upload).then(|| format!("the upload to {FOREIGN_UPLOAD_KEY} was aborted"))
    }

    pub fn everything(&self) -> Vec<Leftover> {
        let mut all = Vec::new();
        for (key, object) in &self.objects {
            all.extend(object.versions.iter().map(|version| match version.content {
                Some(_) => Leftover::Version(key.clone()),
                None => Leftover::DeleteMarker(key.clone()),
            }));
        }
        all.extend(self.uploads.keys().map(|(key, _)| Leftover::UnfinishedUpload(key.clone())));
        all
    }

    pub fn version_id(&self, version: &Version) -> String {
        if self.is_versioned { format!("v{:012}", version.number) } else { "null".to_owned() }
    }

    pub fn current(&self, key: &str) -> Option<&Version> {
        self.objects.get(key)?.current()
    }

    /// What the object held before its last write.
    pub fn replaced(&self, key: &str) -> Option<&Version> {
        self.objects.get(key)?.replaced.as_ref()
    }

    pub fn versioning(&self) -> Response {
        let status = if self.is_versioned { element("Status", "Enabled") } else { String::new() };
        Response::xml(200, "VersioningConfiguration", &status)
    }

    pub fn location(region: &str) -> Response {
        Response::xml(200, "LocationConstraint", if region == REGION { "" } else { region })
    }

    fn new_version(&mut self, content: Option<Arc<[u8]>>) -> Version {
        self.last_number += 1;
        Version { number: self.last_number, content, written_at: Timestamp::now() }
    }

    fn add_version(&mut self, key: &str, content: Option<Arc<[u8]>>) -> Version {
        let version = self.new_version(content);
        let object = self.objects.entry(key.to_owned()).or_default();
        object.replaced = object.current().cloned();
        if !self.is_versioned {
            object.versions.clear();
        }
        object.versions.push(version.clone());
        version
    }

    pub fn with_version_id(&self, response: Response, version: &Version) -> Response {
        if !self.is_versioned {
            return response;
        }
        response.with_header("x-amz-version-id", self.version_id(version))
    }

    pub fn put(&mut self, key: &str, content: Arc<[u8]>) -> Response {
        let version = self.add_version(key, Some(content));
        self.with_version_id(Response::empty(200).with_header("ETag", version.etag()), &version)
    }

    /// `version_id` is empty if the request names no version.
    pub fn delete(&mut self, key: &str, version_id: &str) -> Response {
        if self.is_versioned && version_id.is_empty() {
            let marker = self.add_version(key, None);
            let response = Response::empty(204).with_header("x-amz-delete-marker", "true");
            return self.with_version_id(response, &marker);
        }
        if let Some(mut object) = self.objects.remove(key) {
            object
                .versions
                .retain(|it| !version_id.is_empty() && self.version_id(it) != version_id);
            if !object.versions.is_empty() {
                self.objects.insert(key.to_owned(), object);
            }
        }
        Response::empty(204)
    }

    pub fn delete_many(&mut self, request: &Request) -> Response {
        let is_checksum =
            |name: &String| name == "content-md5" || name.starts_with("x-amz-checksum");
        if !request.headers.keys().any(is_checksum) {
            let message = "Missing required header for this request: Content-MD5";
            return Response::error(400, "InvalidRequest", message);
        }
        let Some(entries) = xml_entries(&request.body, "Object", ["Key", "VersionId"])
            .filter(|entries| (1..=MAX_KEYS_IN_DELETE).contains(&entries.len()))
        else {
            return malformed_xml();
        };
        let is_quiet = String::from_utf8_lossy(&request.body).contains("<Quiet>true<");
        let mut content = String::new();
        for [key, version_id] in entries {
            self.delete(&key, &version_id);
            if !is_quiet {
                content += &format!("<Deleted>{}</Deleted>", element("Key", key));
            }
        }
        Response::xml(200, "DeleteResult", &content)
    }

    pub fn create_upload(&mut self, key: &str) -> Response {
        // Real IDs also have characters that must be escaped in a query.
        let upload_id = format!("upload+{:012}=", self.new_version(None).number);
        let content =
            element("Bucket", BUCKET) + &element("Key", key) + &element("UploadId", &upload_id);
        self.uploads.insert((key.to_owned(), upload_id), BTreeMap::new());
        Response::xml(200, "InitiateMultipartUploadResult", &content)
    }

    pub fn upload_part(&mut self, key: &str, request: &Request) -> Response {
        let part = self.new_version(Some(request.body.as_slice().into()));
        let Some(parts) = self.uploads.get_mut(&upload_name(key, request)) else {
            return no_such_upload();
        };
        let Ok(part_number @ 1..=10_000) = request.parameter("partNumber").parse() else {
            return Response::error(400, "InvalidArgument", "Part number must be 1 to 10000");
        };
        let response = Response::empty(200).with_header("ETag", part.etag());
        parts.insert(part_number, part);
        response
    }

    pub fn complete_upload(&mut self, key: &str, request: &Request) -> Response {
        let name = upload_name(key, request);
        let Some(parts) = self.uploads.get(&name) else { return no_such_upload() };
        let Some(entries) = xml_entries(&request.body, "Part", ["PartNumber", "ETag"]) else {
            return malformed_xml();
        };
        let mut content = Vec::new();
        for (index, [part_number, etag]) in entries.iter().enumerate() {
            let part = part_number.parse().ok().and_then(|number| parts.get(&number));
            let is_named =
                |part: &&Version| part.etag().trim_matches('"') == etag.trim_matches('"');
            let Some(bytes) = part.filter(is_named).and_then(|part| part.content.as_ref()) else {
                return Response::error(400, "InvalidPart", "A part could not be found.");
            };
            if bytes.len() < MIN_PART_BYTES && index + 1 < entries.len() {
                return Response::error(
                    400,
                    "EntityTooSmall",
                    "Your proposed upload is too small.",
                );
            }
            content.extend_from_slice(bytes);
        }
        self.uploads.remove(&name);
        let version = self.add_version(key, Some(content.into()));
        let result = element("Key", key) + &element("ETag", version.etag());
        self.with_version_id(Response::xml(200, "CompleteMultipartUploadResult", &result), &version)
    }

    pub fn abort_upload(&mut self, key: &str, request: &Request) -> Response {
        match self.uploads.remove(&upload_name(key, request)) {
            Some(_) => Response::empty(204),
            None => no_such_upload(),
        }
    }
}

fn upload_name(key: &str, request: &Request) -> (String, String) {
    (key.to_owned(), request.parameter("uploadId").to_owned())
}

/// The texts of two children of each element of this name. A missing child has an empty text.
fn xml_entries(body: &[u8], name: &str, children: [&str; 2]) -> Option<Vec<[String; 2]>> {
    let document = roxmltree::Document::parse(str::from_utf8(body).ok()?).ok()?;
    let entries = document.descendants().filter(|node| node.has_tag_name(name));
    let texts = entries.map(|entry| {
        children.map(|child_name| {
            let child = entry.children().find(|node| node.has_tag_name(child_name));
            child.and_then(|node| node.text()).unwrap_or_default().to_owned()
        })
    });
    Some(texts.collect())
}

fn malformed_xml() -> Response {
    Response::error(400, "MalformedXML", "The XML you provided was not well-formed.")
}

fn no_such_upload() -> Response {
    Response::error(404, "NoSuchUpload", "The specified upload does not exist.")
}
