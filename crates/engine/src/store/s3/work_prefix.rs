//! The prefix that one command creates in a bucket, from its manifest to its removal.

use std::sync::Arc;
use std::time::Duration;

use iogauge_core::Error;
use iogauge_core::runner::Cancel;
use iogauge_s3::{BlockingClient, Bucket, BucketUrl, RetryLimits};

use super::lease::{LeaseKeeper, LockFile, SharedManifest};
use super::manifest::{MANIFEST_NAME, Manifest, TreeRecord, tree_name};
use super::preflight::{check_removal_is_allowed, check_uploads_can_be_aborted, refuse};
use super::removal::Remover;
use crate::random::random_u64;

pub const NAME_START: &str = "iogauge-";
/// After operations were abandoned, the store gets this long to show that it is alive.
const SIGN_OF_LIFE_TIMEOUT_S: u32 = 2;
/// A store may still carry out a write whose connection has been closed.
const ABANDONED_WRITE_DELAY: Duration = Duration::from_secs(1);

/// What the name of a work prefix starts with, before its random digits.
pub fn name_start(id: Option<&str>) -> String {
    id.map_or(NAME_START.to_owned(), |id| format!("{NAME_START}{id}-"))
}

#[derive(Debug)]
pub struct WorkPrefix {
    bucket: Arc<Bucket>,
    url: BucketUrl,
    name: String,
    /// It ends with a slash.
    pub key_prefix: String,
    manifest: Manifest,
    /// A copy for the lease keeper, which may hold its lock for as long as a request takes.
    shared_manifest: SharedManifest,
    lease_keeper: Option<LeaseKeeper>,
    lock_file: LockFile,
}

impl WorkPrefix {
    /// Nothing is written until the first tree is added.
    pub fn new(
        client: &BlockingClient,
        bucket: Arc<Bucket>,
        url: &BucketUrl,
        id: Option<&str>,
        is_known_to_be_versioned: bool,
    ) -> Result<WorkPrefix, Error> {
        let name = format!("{}{:016x}", name_start(id), random_u64());
        let key_prefix = format!("{}{name}/", url.prefix);
        let is_versioned =
            check_removal_is_allowed(client, url, &key_prefix, is_known_to_be_versioned)?;
        Ok(WorkPrefix {
            bucket,
            url: url.clone(),
            lock_file: LockFile::create(&name),
            name,
            key_prefix,
            manifest: Manifest::new(is_versioned),
            shared_manifest: SharedManifest::new(Manifest::new(is_versioned)),
            lease_keeper: None,
        })
    }

    /// Lists a new tree in the manifest, and returns its name.
    pub fn add_tree(&mut self, client: &BlockingClient, tree: TreeRecord) -> Result<String, Error> {
        let url = &self.url;
        if tree.part_bytes.is_some() {
            check_uploads_can_be_aborted(client, url, &self.key_prefix)?;
        }
        self.manifest.trees.push(tree);
        let key = format!("{}{MANIFEST_NAME}", self.key_prefix);
        let mut shared_manifest = self.shared_manifest.lock();
        *shared_manifest = self.manifest.clone();
        let written = client.run(async |it| it.write_small(&key, self.manifest.to_json()).await);
        written.map_err(|error| refuse(client, &format!("write objects in {url}"), error))?;
        drop(shared_manifest);

        if self.lease_keeper.is_none() {
            // An object that is missing or damaged here is for the run's checks to find.
            match client.run(async |it| it.read_small(&key).await) {
                Err(error) if error.has_status(403) => {
                    return Err(refuse(client, &format!("read objects in {url}"), error));
                }
                _ => {}
            }
            let keeper = LeaseKeeper::start(self.bucket.clone(), key, self.shared_manifest.clone());
            let describe = |error| Error::Failed(format!("cannot start a thread: {error}"));
            self.lease_keeper = Some(keeper.map_err(describe)?);
        }
        Ok(tree_name(self.manifest.trees.len() - 1))
    }

    /// Whether the store answers at once. A clean-up would otherwise keep the user waiting.
    pub fn is_store_answering(&self) -> bool {
        let limits = RetryLimits { timeout_s: SIGN_OF_LIFE_TIMEOUT_S, ..RetryLimits::QUICK };
        BlockingClient::new(self.bucket.clone(), limits, Cancel::default()).is_ok_and(|client| {
            client.run(async |it| it.try_listing(&self.key_prefix).await).is_ok()
        })
    }

    /// `unfinished_upload_names` are the objects whose uploads may not have been completed. Returns
    /// whether objects that iogauge did not make are left.
    pub fn remove(
        self,
        unfinished_upload_names: Vec<String>,
        has_abandoned_writes: bool,
    ) -> Result<bool, String> {
        let WorkPrefix { bucket, name, key_prefix, manifest, lease_keeper, lock_file, .. } = self;
        let client = cleaning_client(bucket).map_err(|refusal| refusal.cause)?;
        let remover = Remover { client: &client, work_prefix: &key_prefix, manifest: &manifest };
        let remove_all = || {
            if has_abandoned_writes {
                std::thread::sleep(ABANDONED_WRITE_DELAY);
            }
            remover.abort_uploads(unfinished_upload_names.into_iter())?;
            remover.remove_trees()?;
            drop(lease_keeper);
            remover.remove_manifest()
        };
        let has_other_objects = remove_all().map_err(|error| error.to_string())?;
        drop(lock_file);
        LockFile::remove(&name);
        Ok(has_other_objects)
    }
}

/// With several endpoints, a clean-up goes on although one of them is down.
pub fn cleaning_client(bucket: Arc<Bucket>) -> Result<BlockingClient, iogauge_core::Refusal> {
    let retries_unreachable = bucket.describe().endpoints.len() > 1;
    let limits = RetryLimits { retries_unreachable, ..RetryLimits::PATIENT };
    BlockingClient::new(bucket, limits, Cancel::default())
}
