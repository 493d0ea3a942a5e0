//! The requests that delete objects, their versions and unfinished uploads.

use hyper::Method;

use crate::client::Request;
use crate::error::{Error, ErrorReply};
use crate::listing::Listed;
use crate::operation::Operation;
use crate::{checksum, xml};

pub const MAX_KEYS_PER_DELETE: usize = 1000;

impl Operation<'_> {
    /// Without a version, a versioned bucket only adds a delete marker, whose version is returned.
    /// It is no error if there is nothing to delete, since an earlier attempt may have done it.
    pub async fn delete(
        &mut self,
        key: &str,
        version_id: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let query = version_id.map(|id| ("versionId", id));
        let request = Request::new(Method::DELETE, key, query.as_slice());
        let deleting = self.send(&request, async |reply| {
            reply.read_document().await?;
            Ok(reply.header("x-amz-version-id").map(str::to_owned))
        });
        match deleting.await {
            Err(error) if error.is_not_found() => Ok(None),
            result => result,
        }
    }

    pub async fn abort_upload(&mut self, key: &str, upload_id: &str) -> Result<(), Error> {
        let query = [("uploadId", upload_id)];
        let request = Request::new(Method::DELETE, key, &query);
        match self.send(&request, async |reply| reply.read_document().await).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes objects or versions, with one request for many where the store allows that.
    pub async fn delete_all(&mut self, entries: &[Listed]) -> Result<(), Error> {
        for batch in entries.chunks(MAX_KEYS_PER_DELETE) {
            match self.delete_batch(batch).await {
                Err(error) if error.is_unsupported() || error.has_status(400) => {
                    for entry in batch {
                        self.delete(&entry.key, entry.id.as_deref()).await?;
                    }
                }
                result => result?,
            }
        }
        Ok(())
    }

    async fn delete_batch(&mut self, entries: &[Listed]) -> Result<(), Error> {
        let mut body = "<Delete><Quiet>true</Quiet>".to_owned();
        for entry in entries {
            body += "<Object>";
            body += &xml::element("Key", &entry.key);
            if let Some(version_id) = &entry.id {
                body += &xml::element("VersionId", version_id);
            }
            body += "</Object>";
        }
        body += "</Delete>";
        let mut request = Request::new(Method::POST, "", &[("delete", "")]);
        // Unlike the checksums of uploads, S3 demands this one.
        request.headers.push(("content-md5", checksum::md5_of(body.as_bytes())));
        // The status is 200 even if no key could be deleted. The document lists those keys.
        self.send(&request.with_small_body(body), async |reply| {
            let body = reply.read_document().await?;
            let document = xml::parse(&body, "DeleteResult")?;
            for failure in xml::children(document.root_element(), "Error") {
                let code = xml::text_of(failure, "Code").unwrap_or_default().to_owned();
                if !matches!(code.as_str(), "NoSuchKey" | "NoSuchVersion") {
                    let status = if code == "AccessDenied" { 403 } else { 200 };
                    let reply = ErrorReply { status, code, ..ErrorReply::default() };
                    return Err(Error::Reply(Box::new(reply)));
                }
            }
            Ok(())
        })
        .await
    }
}
