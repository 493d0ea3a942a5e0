//! Turns the targets that the user named into stores. This is the one place that knows all kinds.

use std::path::{Path, PathBuf};

use iogauge_core::Refusal;
use iogauge_core::bucket_access::{BucketAccess, is_bucket_url};
use iogauge_core::schema::v1::environment::{Backing, TargetKind};
use iogauge_core::workload::Test;
use iogauge_host::prelude::*;
use iogauge_host::{Consent, InspectedTarget};
use iogauge_s3::BucketUrl;

use super::directory::DirectoryStore;
use super::file::FileStore;
use super::interface::Store;
use super::null;
use super::s3::BucketStore;

/// What the user has said about the targets.
#[derive(Debug)]
pub struct TargetRequest<'a> {
    pub targets: &'a [PathBuf],
    /// Each role, with the target that is bound to it.
    pub bindings: &'a [(String, PathBuf)],
    pub consent: &'a Consent,
    pub keep: bool,
    pub bucket_access: &'a BucketAccess,
    pub work_directory_id: Option<&'a str>,
}

#[derive(Debug, Default)]
pub struct ChosenStores {
    /// The default stores come first.
    pub stores: Vec<Box<dyn Store>>,
    /// How many stores were named without a role. A stream that names no role runs on all of them.
    pub default_store_count: usize,
    pub notes: Vec<String>,
}

/// Inspects the targets, and changes nothing on them.
pub fn choose_stores(request: &TargetRequest<'_>, tests: &[Test]) -> Result<ChosenStores, Refusal> {
    let targets = find_targets(request, tests)?;
    check_overwrite_paths(request.consent, &targets)?;

    let mut chosen = ChosenStores::default();
    if let Some(flag) = request.bucket_access.first_flag()
        && !targets.iter().any(|target| matches!(target, FoundTarget::Bucket { .. }))
    {
        chosen.notes.push(format!("{flag} has no effect on a target that is not s3://."));
    }
    if tests.iter().any(null::uses_named_targets) {
        chosen.default_store_count = request.targets.len();
        for target in targets {
            chosen.stores.push(store_for(target, request, &mut chosen.notes)?);
        }
    } else if !targets.is_empty() {
        chosen.notes.push(null::UNUSED_TARGETS_NOTE.to_owned());
    }
    if !tests.iter().all(null::uses_named_targets) {
        chosen.stores.push(Box::new(null::NullStore::new()));
    }
    Ok(chosen)
}

fn store_for(
    target: FoundTarget,
    request: &TargetRequest<'_>,
    notes: &mut Vec<String>,
) -> Result<Box<dyn Store>, Refusal> {
    match target {
        FoundTarget::Local(target) => Ok(local_store_for(*target, request, notes)),
        FoundTarget::Bucket { url, .. } if request.keep => Err(Refusal::new(
            format!("--keep cannot keep objects, and {url} is a bucket"),
            "leave --keep out; the tests of one workload or sweep share their objects anyway",
        )),
        FoundTarget::Bucket { url, roles } => {
            let TargetRequest { bucket_access, work_directory_id, .. } = *request;
            Ok(Box::new(BucketStore::new(url, roles, bucket_access, work_directory_id, notes)?))
        }
    }
}

fn local_store_for(
    target: InspectedTarget,
    request: &TargetRequest<'_>,
    notes: &mut Vec<String>,
) -> Box<dyn Store> {
    let description = &target.description;
    tracing::debug!(path = description.path, kind = ?description.kind, "inspected a target");
    notes.extend_from_slice(&target.notes);
    if description.backing == Backing::Memory {
        let path = &description.path;
        notes.push(format!("{path} is memory-backed, so the figures are those of RAM."));
    }
    match description.kind {
        TargetKind::Directory => {
            let store = DirectoryStore::new(target, request.keep, notes);
            Box::new(store.with_work_directory_id(request.work_directory_id))
        }
        _ => Box::new(FileStore::new(target, request.consent.clone())),
    }
}

/// A target that has been recognised, and has no store yet.
enum FoundTarget {
    Local(Box<InspectedTarget>),
    Bucket { url: BucketUrl, roles: Vec<String> },
}

impl FoundTarget {
    fn find(system: &System, path: &Path) -> Result<FoundTarget, Refusal> {
        Ok(if is_bucket_url(path) {
            FoundTarget::Bucket { url: BucketUrl::parse(path)?, roles: Vec::new() }
        } else {
            FoundTarget::Local(Box::new(system.inspect(path)?))
        })
    }

    fn is_same_as(&self, other: &FoundTarget) -> bool {
        match (self, other) {
            (FoundTarget::Local(first), FoundTarget::Local(second)) => {
                first.identity == second.identity
            }
            (FoundTarget::Bucket { url, .. }, FoundTarget::Bucket { url: other_url, .. }) => {
                url == other_url
            }
            _ => false,
        }
    }

    fn name(&self) -> String {
        match self {
            FoundTarget::Local(target) => target.description.path.clone(),
            FoundTarget::Bucket { url, .. } => url.to_string(),
        }
    }

    fn add_role(&mut self, role: &str) {
        match self {
            FoundTarget::Local(target) => target.description.roles.push(role.to_owned()),
            FoundTarget::Bucket { roles, .. } => roles.push(role.to_owned()),
        }
    }
}

/// The plain targets come first, and then those that are only bound to a role.
fn find_targets(request: &TargetRequest<'_>, tests: &[Test]) -> Result<Vec<FoundTarget>, Refusal> {
    let system = System::live();
    let mut targets: Vec<FoundTarget> = Vec::new();
    for path in request.targets {
        let target = FoundTarget::find(&system, path)?;
        if targets.iter().any(|other| other.is_same_as(&target)) {
            return Err(Refusal::new(
                format!("{} is named twice", target.name()),
                "name it once; to put more load on it, raise `workers` or `depth`",
            ));
        }
        targets.push(target);
    }
    for (role, path) in request.bindings {
        check_role_exists(role, tests)?;
        let mut target = FoundTarget::find(&system, path)?;
        match targets.iter_mut().find(|other| other.is_same_as(&target)) {
            Some(same_target) => same_target.add_role(role),
            None => {
                target.add_role(role);
                targets.push(target);
            }
        }
    }
    Ok(targets)
}

fn check_role_exists(role: &str, tests: &[Test]) -> Result<(), Refusal> {
    let streams = tests.iter().flat_map(Test::streams);
    let mut roles: Vec<&str> =
        streams.filter_map(|stream| stream.working_set.target.as_deref()).collect();
    if roles.contains(&role) {
        return Ok(());
    }
    roles.sort_unstable();
    roles.dedup();
    let fix = if roles.is_empty() {
        "leave `--bind` out".to_owned()
    } else {
        format!("bind one of: {}", roles.join(", "))
    };
    Err(Refusal::new(format!("no stream has the role `{role}`"), fix))
}

/// An `--overwrite` that names no target is probably a typing mistake, so it is not ignored.
fn check_overwrite_paths(consent: &Consent, targets: &[FoundTarget]) -> Result<(), Refusal> {
    let is_target = |path: &Path| {
        let identity = System::identity_at(path).ok();
        targets.iter().any(|target| {
            matches!(target, FoundTarget::Local(local) if Some(&local.identity) == identity.as_ref())
        })
    };
    match consent.overwrite.iter().find(|path| !is_target(path)) {
        None => Ok(()),
        Some(path) => Err(Refusal::new(
            format!("`--overwrite {}` does not name a target of this run", path.display()),
            "repeat the path of the target that may be overwritten",
        )),
    }
}
