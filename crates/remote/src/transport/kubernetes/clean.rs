//! `iogauge clean` in a namespace: removes the objects of runs that have ended.

use iogauge_core::Refusal;
use iogauge_core::runner::Cancel;

use super::facts::BoundVolumes;
use super::kubectl::Kubectl;
use super::labels::{
    ALL_RUNS_SELECTOR, CoordinatorLock, CoordinatorState, KEPT_LABEL, NAME_PREFIX, OWNER_LABEL,
    run_of, this_owner,
};
use super::object::Object;
use super::options::PodOptions;
use super::volumes::ClusterView;

#[derive(Debug, Clone, PartialEq)]
pub struct CleanedObject {
    /// Such as `job/NAME`.
    pub path: String,
    pub outcome: ObjectOutcome,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ObjectOutcome {
    /// In a dry run, this means that it would be removed.
    Removed,
    /// Holds the reason.
    Spared(String),
    Failed(String),
}

/// Decides which objects may go.
pub struct CleanRules<'a> {
    /// The Jobs and claims that have iogauge's labels, and all pods of the namespace.
    pub objects: &'a [Object],
    pub owner: &'a str,
    pub include_kept: bool,
    pub storage_class: Option<&'a str>,
    pub coordinator_state: fn(&str) -> CoordinatorState,
}

impl CleanRules<'_> {
    /// `None` for an object that iogauge did not make.
    pub fn outcome(&self, object: &Object) -> Option<ObjectOutcome> {
        let run_id = run_of(object)?;
        let is_own = object.label(OWNER_LABEL) == Some(self.owner);
        let state =
            if is_own { (self.coordinator_state)(run_id) } else { CoordinatorState::Unknown };
        let is_live = match state {
            CoordinatorState::Running => true,
            CoordinatorState::Dead => false,
            CoordinatorState::Unknown => {
                self.objects.iter().any(|it| run_of(it) == Some(run_id) && it.is_active())
            }
        };
        let is_kept = object.label(KEPT_LABEL).is_some();
        let class = object.text("/spec/storageClassName");
        let other_user = self.objects.iter().find(|pod| {
            object.is_claim() && run_of(pod) != Some(run_id) && pod.uses_claim(object.name())
        });
        let reason = if is_live {
            "its run has not ended; if that was killed, the cluster ends it by itself".to_owned()
        } else if let Some(pod) = other_user {
            format!("the pod {} is using it", pod.name())
        } else if is_kept && !is_own {
            "it was kept by another user, or from another machine".to_owned()
        } else if is_kept && !self.include_kept {
            "an earlier --keep left it for reuse; add --kept to remove it".to_owned()
        } else if is_kept && self.storage_class.is_some_and(|name| name != class) {
            format!("it is of the storage class {class}")
        } else {
            return Some(ObjectOutcome::Removed);
        };
        Some(ObjectOutcome::Spared(reason))
    }
}

pub fn clean_namespace(
    options: &PodOptions,
    include_kept: bool,
    dry_run: bool,
) -> Result<Vec<CleanedObject>, Refusal> {
    options.check()?;
    let kubectl = Kubectl::new(options, &Cancel::default())?;
    let list = |arguments: &[&str]| {
        kubectl.get(arguments).map_err(|error| error.refusal("list iogauge's objects"))
    };
    // A run makes its Jobs first, so in this order none of its objects is seen without its Job.
    let objects = [
        list(&["persistentvolumeclaims", ALL_RUNS_SELECTOR])?,
        list(&["pods"])?,
        list(&["jobs", ALL_RUNS_SELECTOR])?,
    ]
    .concat();
    let rules = CleanRules {
        objects: &objects,
        owner: &this_owner(),
        include_kept,
        storage_class: options.storage_class.as_deref(),
        coordinator_state: CoordinatorLock::state,
    };
    let mut cleaned = Vec::new();
    let mut unwanted = Vec::new();
    for object in objects.iter().rev() {
        let Some(outcome) = rules.outcome(object) else { continue };
        if outcome == ObjectOutcome::Removed {
            unwanted.push(object);
        }
        cleaned.push(CleanedObject { path: object.path(), outcome });
    }
    let retained = retained_volumes(&kubectl, &unwanted);
    if !dry_run && !unwanted.is_empty() {
        remove(&kubectl, &unwanted, &mut cleaned);
    }
    cleaned.extend(retained);
    Ok(cleaned)
}

fn remove(kubectl: &Kubectl, unwanted: &[&Object], cleaned: &mut [CleanedObject]) {
    /// The command line of Windows has room for about 500 names.
    const OBJECTS_PER_CALL: usize = 100;
    for batch in unwanted.chunks(OBJECTS_PER_CALL) {
        let paths: Vec<String> = batch.iter().map(|object| object.path()).collect();
        let arguments: Vec<&str> = paths.iter().map(String::as_str).collect();
        if let Err(error) = kubectl.uninterrupted(batch.len()).delete(&arguments) {
            for object in cleaned.iter_mut().filter(|object| paths.contains(&object.path)) {
                object.outcome = ObjectOutcome::Failed(error.refusal("delete it").cause);
            }
        }
    }
    for run_id in unwanted.iter().filter_map(|object| run_of(object)) {
        CoordinatorLock::remove_of_dead(run_id);
    }
}

/// The volumes that outlive iogauge's claims, now or from earlier runs in any namespace. They do
/// not have iogauge's labels, so they are only named.
fn retained_volumes(kubectl: &Kubectl, unwanted: &[&Object]) -> Vec<CleanedObject> {
    const RETAINED: &str = "the reclaim policy Retain leaves it, which may cost money; delete it, \
         and then its disk in the storage system";
    const UNKNOWN: &str =
        "your role may not read its reclaim policy; if that is Retain, the cluster keeps it";
    let spared = |name: &str, reason: String| CleanedObject {
        path: format!("persistentvolume/{name}"),
        outcome: ObjectOutcome::Spared(reason),
    };
    let volumes = kubectl.get(&["persistentvolumes"]).unwrap_or_default();
    let bound = BoundVolumes { claims: Vec::new(), volumes };
    let mut retained = Vec::new();
    for volume in &bound.volumes {
        let namespace = volume.text("/spec/claimRef/namespace");
        if volume.text("/status/phase") == "Released"
            && volume.text("/spec/persistentVolumeReclaimPolicy") == "Retain"
            && volume.text("/spec/claimRef/name").starts_with(NAME_PREFIX)
            && kubectl.namespace.as_deref().is_none_or(|name| name == namespace)
        {
            retained
                .push(spared(volume.name(), format!("it was used in {namespace}, and {RETAINED}")));
        }
    }
    for claim in unwanted.iter().filter(|object| object.is_claim()) {
        let Some(name) = claim.optional_text("/spec/volumeName") else { continue };
        match bound.reclaim_policy(claim, &ClusterView::default()).as_deref() {
            Some("Retain") => retained.push(spared(&name, RETAINED.to_owned())),
            None => retained.push(spared(&name, UNKNOWN.to_owned())),
            Some(_) => {}
        }
    }
    retained
}
