//! `iogauge clean` in Kubernetes: the objects in a namespace, or the test files in a claim.

use std::path::Path;

use iogauge_core::Refusal;
use iogauge_remote::{
    CleanedObject, HostSettings, ObjectOutcome, PodOptions, PodPurpose, clean_namespace,
};
use serde::Deserialize;

use super::{CleanAction, CleanReport, CleanRequest, CleanedDirectory};
use crate::runners::create_pod_group;
use crate::session::Session;

pub fn clean(
    session: &Session,
    request: &CleanRequest,
    options: &PodOptions,
) -> Result<CleanReport, Refusal> {
    if !options.claims.is_empty() {
        let directories = clean_claims(session, request, options)?;
        return Ok(CleanReport::of_directories(directories, request.dry_run));
    }
    if let Some(directory) = request.directories.iter().find(|path| *path != Path::new(".")) {
        return Err(Refusal::new(
            format!("{} is not in the cluster, which these flags clean", directory.display()),
            "clean it with a command of its own, or name its claim with --claim",
        ));
    }
    let objects = clean_namespace(options, request.include_kept, request.dry_run)?;
    let objects = Some(objects.into_iter().map(describe).collect());
    Ok(CleanReport { objects, ..CleanReport::of_directories(Vec::new(), request.dry_run) })
}

/// Only a pod can look into a claim, so even a dry run starts one.
fn clean_claims(
    session: &Session,
    request: &CleanRequest,
    options: &PodOptions,
) -> Result<Vec<CleanedDirectory>, Refusal> {
    #[derive(Deserialize)]
    struct ReportOfPod {
        directories: Vec<CleanedDirectory>,
    }

    let flags = [("--kept", request.include_kept), ("--dry-run", request.dry_run)];
    let flags: Vec<&str> = flags.into_iter().filter(|(_, is_on)| *is_on).map(|it| it.0).collect();
    let settings = HostSettings { targets: request.directories.clone(), ..HostSettings::default() };
    let mut pods = create_pod_group(session, options, settings, PodPurpose::Run)?;
    let mut directories = Vec::new();
    for (claim, output) in pods.clean_claims(&flags)? {
        let report: ReportOfPod = serde_json::from_str(&output).map_err(|error| {
            let cause = format!("the pod did not say what it found in the claim {claim}: {error}");
            Refusal::new(cause, "use an --image with this version of iogauge")
        })?;
        for directory in report.directories {
            let path = format!("{claim}:{}", directory.path);
            directories.push(CleanedDirectory { path, ..directory });
        }
    }
    Ok(directories)
}

fn describe(object: CleanedObject) -> CleanedDirectory {
    let (action, reason) = match object.outcome {
        ObjectOutcome::Removed => (CleanAction::Removed, None),
        ObjectOutcome::Spared(reason) => (CleanAction::Skipped, Some(reason)),
        ObjectOutcome::Failed(reason) => (CleanAction::Failed, Some(reason)),
    };
    CleanedDirectory { path: object.path, action, size_bytes: None, reason }
}
