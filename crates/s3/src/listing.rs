//! The requests that list what a bucket holds, and that ask how it is set up.

use hyper::Method;
use roxmltree::Node;

use crate::client::Request;
use crate::error::Error;
use crate::operation::Operation;
use crate::xml;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListingKind {
    Objects,
    /// The distinct starts of keys, up to the first slash after the prefix.
    Folders,
    /// Every version of each object, and its delete markers.
    Versions,
    /// The multipart uploads that are neither completed nor aborted.
    Uploads,
}

/// One entry of a listing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listed {
    pub key: String,
    /// The ID of the version or of the upload.
    pub id: Option<String>,
    pub size_bytes: u64,
}

/// How far a listing has been read.
#[derive(Debug)]
pub struct ListingPosition {
    kind: ListingKind,
    prefix: String,
    /// The parameters that ask for the next page.
    markers: Vec<(&'static str, String)>,
    is_at_end: bool,
}

impl ListingPosition {
    pub fn at_start(kind: ListingKind, prefix: &str) -> ListingPosition {
        ListingPosition { kind, prefix: prefix.to_owned(), markers: Vec::new(), is_at_end: false }
    }
}

/// How the requests and replies of one kind of listing are written.
struct Format {
    query: &'static [(&'static str, &'static str)],
    root: &'static str,
    entries: &'static [&'static str],
    key: &'static str,
    id: &'static str,
    /// Each element that says where the next page starts, with the parameter that it is given to.
    markers: &'static [(&'static str, &'static str)],
}

impl ListingKind {
    fn format(self) -> Format {
        let objects = Format {
            query: &[("list-type", "2")],
            root: "ListBucketResult",
            entries: &["Contents"],
            key: "Key",
            id: "VersionId",
            markers: &[("NextContinuationToken", "continuation-token")],
        };
        match self {
            ListingKind::Objects => objects,
            ListingKind::Folders => Format {
                query: &[("list-type", "2"), ("delimiter", "/")],
                entries: &["CommonPrefixes"],
                key: "Prefix",
                ..objects
            },
            ListingKind::Versions => Format {
                query: &[("versions", "")],
                root: "ListVersionsResult",
                entries: &["Version", "DeleteMarker"],
                markers: &[
                    ("NextKeyMarker", "key-marker"),
                    ("NextVersionIdMarker", "version-id-marker"),
                ],
                ..objects
            },
            ListingKind::Uploads => Format {
                query: &[("uploads", "")],
                root: "ListMultipartUploadsResult",
                entries: &["Upload"],
                id: "UploadId",
                markers: &[
                    ("NextKeyMarker", "key-marker"),
                    ("NextUploadIdMarker", "upload-id-marker"),
                ],
                ..objects
            },
        }
    }
}

impl Format {
    fn entries_in(&self, root: Node<'_, '_>) -> Vec<Listed> {
        let nodes = root.children().filter(|node| self.entries.contains(&node.tag_name().name()));
        let entry_of = |node| {
            Some(Listed {
                key: xml::text_of(node, self.key)?.to_owned(),
                id: xml::text_of(node, self.id).map(str::to_owned),
                size_bytes: xml::text_of(node, "Size").and_then(|it| it.parse().ok()).unwrap_or(0),
            })
        };
        nodes.filter_map(entry_of).collect()
    }
}

impl Operation<'_> {
    /// Returns `None` after the last page. A page may be short or empty although more follow.
    pub async fn next_page(
        &mut self,
        position: &mut ListingPosition,
    ) -> Result<Option<Vec<Listed>>, Error> {
        if position.is_at_end {
            return Ok(None);
        }
        let format = position.kind.format();
        let mut query = format.query.to_vec();
        query.push(("prefix", &position.prefix));
        query.extend(position.markers.iter().map(|(name, value)| (*name, value.as_str())));
        let (entries, next_markers) = self
            .send(&Request::new(Method::GET, "", &query), async |reply| {
                let body = reply.read_document().await?;
                let document = xml::parse(&body, format.root)?;
                let root = document.root_element();
                if xml::text_of(root, "IsTruncated") != Some("true") {
                    return Ok((format.entries_in(root), None));
                }
                let markers: Vec<(&str, String)> = (format.markers.iter())
                    .filter_map(|&(element, name)| {
                        Some((name, xml::text_of(root, element)?.into()))
                    })
                    .collect();
                if markers.is_empty() || markers == position.markers {
                    return Err(Error::BadReply("its listing does not lead to a next page".into()));
                }
                Ok((format.entries_in(root), Some(markers)))
            })
            .await?;
        position.is_at_end = next_markers.is_none();
        position.markers = next_markers.unwrap_or_default();
        Ok(Some(entries))
    }

    pub async fn list_all(
        &mut self,
        kind: ListingKind,
        prefix: &str,
    ) -> Result<Vec<Listed>, Error> {
        let mut position = ListingPosition::at_start(kind, prefix);
        let mut entries = Vec::new();
        while let Some(page) = self.next_page(&mut position).await? {
            entries.extend(page);
        }
        Ok(entries)
    }

    /// The cheapest request whose errors have a body. Returns the store's `Server` header.
    pub async fn try_listing(&mut self, prefix: &str) -> Result<Option<String>, Error> {
        let query = [("list-type", "2"), ("max-keys", "1"), ("prefix", prefix)];
        self.send(&Request::new(Method::GET, "", &query), async |reply| {
            xml::parse(&reply.read_document().await?, "ListBucketResult")?;
            Ok(reply.header("server").map(str::to_owned))
        })
        .await
    }

    /// A bucket whose versioning is suspended still has versions, and counts as versioned.
    pub async fn is_versioned(&mut self) -> Result<bool, Error> {
        self.has_setting("versioning", "VersioningConfiguration", "Status").await
    }

    /// Whether every new object is locked against deletion for some time.
    pub async fn locks_new_objects(&mut self) -> Result<bool, Error> {
        self.has_setting("object-lock", "ObjectLockConfiguration", "Mode").await
    }

    async fn has_setting(&mut self, name: &str, root: &str, element: &str) -> Result<bool, Error> {
        self.send(&Request::new(Method::GET, "", &[(name, "")]), async |reply| {
            let body = reply.read_document().await?;
            let document = xml::parse(&body, root)?;
            let mut values = document.descendants().filter(|it| it.tag_name().name() == element);
            Ok(values.any(|node| node.text().is_some_and(|text| text != "Disabled")))
        })
        .await
    }
}
