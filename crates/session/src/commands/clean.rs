//! `iogauge clean`: removes the test files that killed runs left behind.

mod pods;

use std::path::PathBuf;

use iogauge_core::Refusal;
use iogauge_core::bucket_access::{BucketAccess, is_bucket_url};
use iogauge_engine::{CleanOptions, CleanOutcome};
use iogauge_remote::PodOptions;
use serde::{Deserialize, Serialize};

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
    /// With this, a namespace or a claim is cleaned instead of this machine.
    pub pods: Option<PodOptions>,
}

/// What `clean --json` prints.
#[derive(Debug, Serialize)]
pub struct CleanReport {
    format: &'static str,
    version: u32,
    pub dry_run: bool,
    /// iogauge's work directories within the targets.
    pub directories: Vec<CleanedDirectory>,
    /// In a Kubernetes namespace, iogauge's objects. Each `path` is like `job/NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<Vec<CleanedDirectory>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CleanedDirectory {
    pub path: String,
    pub action: CleanAction,
    /// Only a directory that was removed has this.
    pub size_bytes: Option<u64>,
    /// Why the directory was not removed.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CleanAction {
    /// In a dry run, this means that it would be removed.
    Removed,
    #[serde(rename = "spared")]
    Skipped,
    Failed,
}

impl CleanReport {
    fn of_directories(directories: Vec<CleanedDirectory>, dry_run: bool) -> CleanReport {
        CleanReport { format: "iogauge-clean", version: 1, dry_run, directories, objects: None }
    }

    /// The directories, followed by the objects.
    pub fn entries(&self) -> impl Iterator<Item = &CleanedDirectory> {
        self.directories.iter().chain(self.objects.iter().flatten())
    }

    pub fn conclusion(&self) -> Conclusion {
        if self.entries().any(|entry| entry.action == CleanAction::Failed) {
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
    if let Some(options) = &request.pods {
        return pods::clean(session, request, options);
    }
    let include_kept = request.include_kept;
    // A dry run always comes first, so that any refusal happens before anything is removed.
    let mut outcomes = clean_all(session, request, CleanOptions { include_kept, dry_run: true })?;
    if !request.dry_run {
        outcomes = clean_all(session, request, CleanOptions { include_kept, dry_run: false })?;
    }
    Ok(CleanReport::of_directories(outcomes.into_iter().map(describe).collect(), request.dry_run))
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
