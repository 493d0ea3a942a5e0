//! `iogauge clean`: removes the test files that killed runs left behind.

use std::path::PathBuf;

use iogauge_core::Refusal;
use iogauge_core::bucket_access::{BucketAccess, is_bucket_url};
use iogauge_engine::{CleanOptions, CleanOutcome};
use serde::Serialize;

use crate::conclusion::Conclusion;
use crate::results::ResultsFolder;
use crate::session::Session;

#[derive(Debug)]
pub struct CleanRequest {
    /// The directories and buckets that were used as targets.
    pub directories: Vec<PathBuf>,
    pub bucket_access: BucketAccess,
    /// Whether to remove the files that `--keep` kept, too.
    pub include_kept: bool,
    pub dry_run: bool,
}

/// What `clean --json` prints.
#[derive(Debug, Serialize)]
pub struct CleanReport {
    format: &'static str,
    version: u32,
    pub dry_run: bool,
    /// iogauge's work directories within the targets.
    pub directories: Vec<CleanedDirectory>,
}

#[derive(Debug, Serialize)]
pub struct CleanedDirectory {
    pub path: String,
    pub action: CleanAction,
    /// Only a directory that was removed has this.
    pub size_bytes: Option<u64>,
    /// Why the directory was not removed.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CleanAction {
    /// In a dry run, this means that it would be removed.
    Removed,
    #[serde(rename = "spared")]
    Skipped,
    Failed,
}

impl CleanReport {
    pub fn conclusion(&self) -> Conclusion {
        if self.directories.iter().any(|directory| directory.action == CleanAction::Failed) {
            Conclusion::Failed
        } else {
            Conclusion::Success
        }
    }
}

pub fn run(session: &Session, request: &CleanRequest) -> Result<CleanReport, Refusal> {
    if let Some(flag) = request.bucket_access.first_flag()
        && !request.directories.iter().any(|path| is_bucket_url(path))
    {
        let fix = "name the target as in the run: `iogauge clean s3://BUCKET/PREFIX`";
        return Err(Refusal::new(format!("{flag} is for a bucket, and none is named"), fix));
    }
    let include_kept = request.include_kept;
    // A dry run always comes first, so that any refusal happens before anything is removed.
    let mut outcomes = clean_all(session, request, CleanOptions { include_kept, dry_run: true })?;
    if !request.dry_run {
        outcomes = clean_all(session, request, CleanOptions { include_kept, dry_run: false })?;
    }
    Ok(CleanReport {
        format: "iogauge-clean",
        version: 1,
        dry_run: request.dry_run,
        directories: outcomes.into_iter().map(describe).collect(),
    })
}

fn clean_all(
    session: &Session,
    request: &CleanRequest,
    options: CleanOptions,
) -> Result<Vec<CleanOutcome>, Refusal> {
    let state_dir = ResultsFolder::for_reading(session).verification_state_dir();
    let mut outcomes = Vec::new();
    for directory in &request.directories {
        outcomes.extend(if is_bucket_url(directory) {
            iogauge_engine::clean_bucket(directory, &request.bucket_access, options)?
        } else {
            iogauge_engine::clean(directory, &state_dir, options)?
        });
    }
    Ok(outcomes)
}

fn describe(outcome: CleanOutcome) -> CleanedDirectory {
    let (path, action, size_bytes, reason) = match outcome {
        CleanOutcome::Removed { path, bytes } => (path, CleanAction::Removed, Some(bytes), None),
        CleanOutcome::Skipped { path, reason } => {
            (path, CleanAction::Skipped, None, Some(reason.to_string()))
        }
        CleanOutcome::Failed { path, error } => (path, CleanAction::Failed, None, Some(error)),
    };
    CleanedDirectory { path: path.to_string_lossy().into_owned(), action, size_bytes, reason }
}
