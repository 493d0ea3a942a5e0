//! Removes the work prefixes of commands that could not do it themselves.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::bucket_access::BucketAccess;
use iogauge_core::runner::Cancel;
use iogauge_s3::{BlockingClient, Bucket, BucketUrl, Error, ListingKind, RetryLimits};

use super::lease::{LEASE_S, LockFile};
use super::manifest::{MANIFEST_NAME, Manifest};
use super::removal::Remover;
use super::work_prefix::{NAME_START, cleaning_client};
use crate::store::directory::{CleanOptions, CleanOutcome, SkipReason};

/// Removes the work prefixes in `target`, or `target` itself if it is one.
pub fn clean_bucket(
    target: &Path,
    access: &BucketAccess,
    options: CleanOptions,
) -> Result<Vec<CleanOutcome>, Refusal> {
    let url = BucketUrl::parse(target)?;
    let bucket = Arc::new(Bucket::new(&url.bucket, access)?);
    let client = BlockingClient::new(bucket.clone(), RetryLimits::QUICK, Cancel::default())?;
    let mut work_prefixes = list_work_prefixes(&client, &url, NAME_START)
        .map_err(|error| client.explain(&error, &format!("list {url}")))?;
    work_prefixes.push(url.prefix.clone());
    let client = cleaning_client(bucket)?;
    let clean = |prefix: &String| clean_work_prefix(&client, &url, prefix, options.dry_run);
    Ok(work_prefixes.iter().filter_map(clean).collect())
}

pub fn list_work_prefixes(
    client: &BlockingClient,
    url: &BucketUrl,
    name_start: &str,
) -> Result<Vec<String>, Error> {
    let start = format!("{}{name_start}", url.prefix);
    let folders = client.run(async |it| it.list_all(ListingKind::Folders, &start).await)?;
    Ok(folders.into_iter().map(|folder| folder.key).collect())
}

/// The last part of a prefix, if that can be the name of a work prefix. It is safe as a file's name.
fn work_name_of(prefix: &str) -> Option<&str> {
    let name = prefix.strip_suffix('/')?.rsplit('/').next()?;
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_plain && name.starts_with(NAME_START)).then_some(name)
}

/// Returns `None` if the prefix is not iogauge's.
pub fn clean_work_prefix(
    client: &BlockingClient,
    url: &BucketUrl,
    work_prefix: &str,
    is_dry_run: bool,
) -> Option<CleanOutcome> {
    let name = work_name_of(work_prefix)?;
    let path = PathBuf::from(url.url_of(work_prefix));
    let key = format!("{work_prefix}{MANIFEST_NAME}");
    let object = match client.run(async |it| it.read_small(&key).await) {
        Ok(object) => object,
        Err(error) if error.is_not_found() => return None,
        Err(error) => return Some(CleanOutcome::Failed { path, error: error.to_string() }),
    };
    let manifest = Manifest::parse(&object.data)?;
    if let Some(reason) = sign_of_life(name, object.age_s) {
        return Some(CleanOutcome::Skipped { path, reason });
    }
    let remover = Remover { client, work_prefix, manifest: &manifest };
    let remove_all = || {
        if is_dry_run {
            return Ok((remover.count_bytes()?, false));
        }
        remover.abort_uploads(manifest.multipart_names())?;
        let bytes = remover.remove_trees()?;
        let has_other_objects = remover.remove_manifest()?;
        LockFile::remove(name);
        Ok::<_, Error>((bytes, has_other_objects))
    };
    Some(match remove_all() {
        Ok((bytes, false)) => CleanOutcome::Removed { path, bytes },
        Ok((_, true)) => CleanOutcome::Skipped { path, reason: SkipReason::HoldsOtherFiles },
        Err(error) => CleanOutcome::Failed { path, error: error.to_string() },
    })
}

fn sign_of_life(work_name: &str, manifest_age_s: Option<i64>) -> Option<SkipReason> {
    match (LockFile::is_locked(work_name), manifest_age_s) {
        (Some(true), _) => Some(SkipReason::InUse),
        (Some(false), _) | (None, Some(LEASE_S..)) => None,
        (None, Some(age_s)) => Some(SkipReason::RecentlyInUse { wait_s: LEASE_S - age_s.max(0) }),
        (None, None) => Some(SkipReason::UnknownAge),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_on_this_machine_decides_before_the_age_of_the_manifest() {
        let name = format!("{NAME_START}{:016x}", crate::random_u64());
        assert_eq!(sign_of_life(&name, Some(20)), Some(SkipReason::RecentlyInUse { wait_s: 40 }));
        assert_eq!(sign_of_life(&name, Some(60)), None);
        assert_eq!(sign_of_life(&name, None), Some(SkipReason::UnknownAge));
        let _lock_file = LockFile::create(&name);
        assert_eq!(sign_of_life(&name, Some(3600)), Some(SkipReason::InUse));
        LockFile::remove(&name);
    }
}
