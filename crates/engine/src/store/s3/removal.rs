//! Removes what a manifest names from a work prefix: objects, their versions, and unfinished uploads.

use std::time::Duration;

use iogauge_s3::{BlockingClient, Error, Listed, ListingKind, ListingPosition};

use super::manifest::{Manifest, TREE_NAME_START};

/// A listing may lag behind the deletions, but one that does so this often shows that they failed.
const MAX_REPEATED_LISTINGS: u32 = 8;
const REPEATED_LISTING_DELAY: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub struct Remover<'a> {
    pub client: &'a BlockingClient,
    pub work_prefix: &'a str,
    pub manifest: &'a Manifest,
}

impl Remover<'_> {
    fn owns(&self, entry: &Listed) -> bool {
        entry.key.strip_prefix(self.work_prefix).is_some_and(|name| self.manifest.owns(name))
    }

    fn tree_prefix(&self) -> String {
        format!("{}{TREE_NAME_START}", self.work_prefix)
    }

    fn listing_kind(&self) -> ListingKind {
        if self.manifest.is_versioned { ListingKind::Versions } else { ListingKind::Objects }
    }

    /// The size of all versions of the test objects.
    pub fn count_bytes(&self) -> Result<u64, Error> {
        let mut position = ListingPosition::at_start(self.listing_kind(), &self.tree_prefix());
        let mut total_bytes = 0u64;
        while let Some(page) = self.client.run(async |it| it.next_page(&mut position).await)? {
            for entry in page.iter().filter(|entry| self.owns(entry)) {
                total_bytes = total_bytes.saturating_add(entry.size_bytes);
            }
        }
        Ok(total_bytes)
    }

    /// MinIO lists uploads only for an exact key. So if the listing by prefix shows none, each of
    /// `suspected_names` is asked for.
    pub fn abort_uploads(
        &self,
        suspected_names: impl Iterator<Item = String>,
    ) -> Result<(), Error> {
        if self.manifest.trees.iter().all(|tree| tree.part_bytes.is_none())
            || self.abort_uploads_under(&self.tree_prefix())? > 0
        {
            return Ok(());
        }
        for name in suspected_names {
            self.abort_uploads_under(&format!("{}{name}", self.work_prefix))?;
        }
        Ok(())
    }

    fn abort_uploads_under(&self, prefix: &str) -> Result<usize, Error> {
        self.client.run(async |operation| {
            let mut uploads = operation.list_all(ListingKind::Uploads, prefix).await?;
            uploads.retain(|upload| self.owns(upload));
            for upload in &uploads {
                operation
                    .abort_upload(&upload.key, upload.id.as_deref().unwrap_or_default())
                    .await?;
            }
            Ok(uploads.len())
        })
    }

    /// Returns the bytes that were removed.
    pub fn remove_trees(&self) -> Result<u64, Error> {
        Ok(self.remove_under(&self.tree_prefix())?.bytes)
    }

    /// This comes last, so that `clean` can go on where a failed removal stopped. Returns whether
    /// other objects are left in the work prefix.
    pub fn remove_manifest(&self) -> Result<bool, Error> {
        Ok(self.remove_under(self.work_prefix)?.has_other_objects)
    }

    fn remove_under(&self, prefix: &str) -> Result<Removed, Error> {
        if self.manifest.is_versioned {
            return self.remove_listed(ListingKind::Versions, prefix);
        }
        let mut removed = self.remove_listed(ListingKind::Objects, prefix)?;
        // The bucket may keep versions although it did not say so, or may have begun to since.
        match self.remove_listed(ListingKind::Versions, prefix) {
            Ok(versions) => removed.has_other_objects |= versions.has_other_objects,
            Err(error) if error.is_unsupported() => {}
            Err(error) if [400, 403, 404].into_iter().any(|status| error.has_status(status)) => {}
            // A store that does not know the request answers with an ordinary listing.
            Err(Error::BadReply(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(removed)
    }

    /// The listing starts again after each deletion, because a marker may name a version that is
    /// gone. It ends only when it has shown nothing of ours.
    fn remove_listed(&self, kind: ListingKind, prefix: &str) -> Result<Removed, Error> {
        let mut removed = Removed::default();
        let mut position = ListingPosition::at_start(kind, prefix);
        let mut last_deleted = Vec::new();
        let mut repeat_count = 0;
        while let Some(page) = self.client.run(async |it| it.next_page(&mut position).await)? {
            let (ours, others): (Vec<_>, Vec<_>) = page.into_iter().partition(|it| self.owns(it));
            // Some stores list the folders that they have made themselves.
            removed.has_other_objects |= others.iter().any(|entry| !entry.key.ends_with('/'));
            if ours.is_empty() {
                continue;
            }
            if ours != last_deleted {
                repeat_count = 0;
                let sizes = ours.iter().map(|entry| entry.size_bytes);
                removed.bytes = sizes.fold(removed.bytes, u64::saturating_add);
            } else if repeat_count < MAX_REPEATED_LISTINGS {
                repeat_count += 1;
                std::thread::sleep(REPEATED_LISTING_DELAY);
            } else {
                return Err(Error::BadReply("it still lists objects that it has deleted".into()));
            }
            self.client.run(async |it| it.delete_all(&ours).await)?;
            last_deleted = ours;
            position = ListingPosition::at_start(kind, prefix);
        }
        Ok(removed)
    }
}

#[derive(Debug, Default)]
struct Removed {
    bytes: u64,
    has_other_objects: bool,
}
