//! Decides which claims the pods get: new ones, those that `--keep` left, or the user's own.

use iogauge_core::Refusal;
use iogauge_core::schema::v1::pods::VolumeMode;
use iogauge_core::text::{counted, listed};
use iogauge_core::units::{MIB, show_bytes};

use super::kubectl::Kubectl;
use super::labels::{
    KEPT_LABEL, NAME_PREFIX, OWNER_LABEL, POD_COUNT_ANNOTATION, POD_LABEL, RunIdentity, run_of,
    short_digest,
};
use super::object::Object;
use super::options::PodOptions;
use super::sizing::SpaceDemand;
use crate::MAX_LISTED_HOSTS;

const DEFAULT_CLASS_ANNOTATIONS: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

/// What the cluster had before the command made anything.
#[derive(Debug, Clone, Default)]
pub struct ClusterView {
    /// `None` if they could not be read.
    pub classes: Option<Vec<Object>>,
    /// The claims and pods of the namespace. `None` if they were not read.
    pub objects: Option<Vec<Object>>,
}

impl ClusterView {
    pub fn read(kubectl: &Kubectl, needs_claims: bool) -> Result<ClusterView, Refusal> {
        let classes = match kubectl.get(&["storageclasses"]) {
            Ok(classes) => Some(classes),
            Err(error) if error.is_forbidden() => None,
            Err(error) => return Err(error.refusal("reach the cluster")),
        };
        let objects = needs_claims.then(|| kubectl.get(&["persistentvolumeclaims,pods"]));
        let objects = objects.transpose().map_err(|error| error.refusal("list the claims"))?;
        Ok(ClusterView { classes, objects })
    }

    pub fn class(&self, name: &str) -> Option<&Object> {
        self.classes.iter().flatten().find(|class| class.name() == name)
    }

    fn claims(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().flatten().filter(|it| it.is_claim() && !it.is_being_deleted())
    }

    pub fn claim(&self, name: &str) -> Option<&Object> {
        self.claims().find(|claim| claim.name() == name)
    }

    /// The name of a pod that has the claim now.
    pub fn user_of(&self, claim_name: &str) -> Option<&str> {
        self.objects.iter().flatten().find(|pod| pod.uses_claim(claim_name)).map(Object::name)
    }

    fn check_class(&self, name: Option<&str>) -> Result<(), Refusal> {
        let Some(classes) = &self.classes else { return Ok(()) };
        let is_default = |class: &Object| {
            DEFAULT_CLASS_ANNOTATIONS.iter().any(|name| class.annotation(name) == Some("true"))
        };
        let cause = match name {
            Some(name) if self.class(name).is_none() => {
                format!("there is no storage class `{name}`")
            }
            None if !classes.iter().any(is_default) => {
                "the cluster has no default storage class".to_owned()
            }
            _ => return Ok(()),
        };
        let fix = match names_of(classes.iter()) {
            Some(names) => format!("give --storage-class one of the cluster's classes: {names}"),
            None => "the cluster has no classes at all; name an existing claim with --claim".into(),
        };
        Err(Refusal::new(cause, fix))
    }
}

/// `None` if there are no objects.
fn names_of<'a>(objects: impl Iterator<Item = &'a Object>) -> Option<String> {
    let mut names: Vec<String> = objects.map(|object| object.name().to_owned()).collect();
    if names.len() > MAX_LISTED_HOSTS {
        let unlisted_count = names.split_off(MAX_LISTED_HOSTS).len();
        names.push(format!("{unlisted_count} more"));
    }
    (!names.is_empty()).then(|| listed(&names))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClaimSource {
    /// This command makes it.
    New,
    /// An earlier `--keep` left it.
    Kept,
    /// `--claim` names it. It is never changed or deleted.
    User,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub name: String,
    pub source: ClaimSource,
}

#[derive(Debug, Clone, Default)]
pub struct Volumes {
    pub pod_count: usize,
    /// One for each pod, one for all of them, or none.
    pub claims: Vec<Claim>,
    pub is_shared: bool,
    pub mode: VolumeMode,
    /// The size of each new claim.
    pub size_bytes: u64,
    /// The value of the label that marks the claims as kept, if they are to stay.
    pub kept_set: Option<String>,
    pub is_read_only: bool,
}

impl Volumes {
    pub fn claim_of(&self, pod_index: usize) -> Option<&Claim> {
        self.claims.get(if self.is_shared { 0 } else { pod_index })
    }

    pub fn claim_names(&self) -> Vec<&str> {
        self.claims.iter().map(|claim| claim.name.as_str()).collect()
    }

    pub fn are_the_users(&self) -> bool {
        self.claims.iter().any(|claim| claim.source == ClaimSource::User)
    }

    /// Whether the claims go when the pods do.
    pub fn are_temporary(&self) -> bool {
        !self.claims.is_empty()
            && self.kept_set.is_none()
            && self.claims.iter().all(|claim| claim.source == ClaimSource::New)
    }

    /// Such as `4 pods with 4 new volumes of 6 GiB`.
    pub fn describe(&self) -> String {
        let pods = counted(self.pod_count as u64, "pod");
        match self.claims.iter().filter(|claim| claim.source == ClaimSource::New).count() as u64 {
            0 => pods,
            count => {
                let size = show_bytes(self.size_bytes);
                format!("{pods} with {} of {size}", counted(count, "new volume"))
            }
        }
    }

    pub fn none(options: &PodOptions) -> Volumes {
        Volumes { pod_count: options.pod_count.unwrap_or(1) as usize, ..Volumes::default() }
    }

    /// With `keep`, the names depend only on the user and the flags, so the next command with the
    /// same flags finds the claims again.
    pub fn of_class(
        options: &PodOptions,
        view: &ClusterView,
        run: &RunIdentity,
        demand: SpaceDemand<'_>,
        keep: bool,
    ) -> Result<Volumes, Refusal> {
        view.check_class(options.storage_class.as_deref())?;
        let mut volumes = Volumes {
            is_shared: options.is_shared,
            mode: options.volume_mode.unwrap_or_default(),
            kept_set: keep.then(|| kept_set_of(options, run)),
            ..Volumes::none(options)
        };
        let claim_count = if volumes.is_shared { 1 } else { volumes.pod_count };
        volumes.size_bytes = match options.volume_size_bytes {
            Some(size_bytes) => size_bytes,
            None => demand.volume_bytes(volumes.mode, volumes.pod_count / claim_count)?,
        };
        for index in 0..claim_count {
            let name = match &volumes.kept_set {
                Some(set) => kept_claim_name(set, index),
                None if volumes.is_shared => run.name(),
                None => run.job_name(index),
            };
            let mut source = ClaimSource::New;
            if let Some(claim) = view.claim(&name) {
                check_kept_claim_is_free(claim, view)?;
                check_kept_claim_has_size(claim, options.volume_size_bytes)?;
                source = ClaimSource::Kept;
            }
            volumes.claims.push(Claim { name, source });
        }
        Ok(volumes)
    }

    /// The claims that this user's last `--keep` left. If there is only one set of them, the flags
    /// need not be those of that command.
    pub fn kept_earlier(
        options: &PodOptions,
        view: &ClusterView,
        run: &RunIdentity,
    ) -> Result<Volumes, Refusal> {
        let kept = || view.claims().filter(|it| run_of(it).and(it.label(KEPT_LABEL)).is_some());
        let is_candidate = |claim: &&Object| {
            let class = claim.text("/spec/storageClassName");
            claim.label(OWNER_LABEL) == Some(&run.owner)
                && claim.label(POD_LABEL) == Some("0")
                && options.storage_class.as_ref().is_none_or(|name| name == class)
                && options.volume_mode.is_none_or(|mode| mode == mode_of(claim))
        };
        let candidates: Vec<&Object> = kept().filter(is_candidate).collect();
        let exact_match = view.claim(&kept_claim_name(&kept_set_of(options, run), 0));
        let Some(first) =
            exact_match.or(candidates.first().copied().filter(|_| candidates.len() == 1))
        else {
            let fix = match names_of(kept()) {
                Some(names) => format!(
                    "give the flags of that run, or name its claims with --claim; the kept claims \
                     are {names}"
                ),
                None => "first run with --verify and --keep, in the same --namespace".to_owned(),
            };
            let cause = "there is nothing to check: no volumes that you kept match these flags";
            return Err(Refusal::new(cause, fix));
        };

        let set = first.label(KEPT_LABEL).unwrap_or_default();
        let is_shared = allows_many_nodes(first);
        let last_count: Option<u32> =
            first.annotation(POD_COUNT_ANNOTATION).and_then(|it| it.parse().ok());
        let mut volumes = Volumes {
            pod_count: options.pod_count.or(last_count).unwrap_or(1) as usize,
            is_shared,
            mode: mode_of(first),
            kept_set: Some(set.to_owned()),
            ..Volumes::default()
        };
        if let Some(last_count) = last_count.filter(|&count| count as usize > volumes.pod_count) {
            return Err(Refusal::new(
                format!("the run had {last_count} pods, so some of its data would not be checked"),
                "leave --pods out, or name the claims to check with --claim",
            ));
        }
        for index in 0..if is_shared { 1 } else { volumes.pod_count } {
            let name = kept_claim_name(set, index);
            let Some(claim) = view.claim(&name) else {
                let pods = counted(volumes.pod_count as u64, "pod");
                return Err(Refusal::new(
                    format!("the claim {name} does not exist, so not all of {pods} have data"),
                    "name the claims that are left with --claim",
                ));
            };
            check_kept_claim_is_free(claim, view)?;
            volumes.claims.push(Claim { name, source: ClaimSource::Kept });
        }
        Ok(volumes)
    }

    /// `overwrites` says whether the user allows writing to a device.
    pub fn of_user(
        options: &PodOptions,
        view: &ClusterView,
        overwrites: bool,
    ) -> Result<Volumes, Refusal> {
        let pod_count = options.pod_count.map_or(options.claims.len(), |count| count as usize);
        let is_shared = pod_count > options.claims.len();
        let mut mode = options.volume_mode;
        let mut claims = Vec::new();
        for name in &options.claims {
            claims.push(Claim { name: name.clone(), source: ClaimSource::User });
            let Some(claim) = view.claim(name) else {
                // A dry run goes on without the cluster.
                if view.objects.is_none() {
                    continue;
                }
                let fix = match names_of(view.claims()) {
                    Some(names) => format!("check --namespace; this one has {names}"),
                    None => "check --namespace; this one has no claims".to_owned(),
                };
                return Err(Refusal::new(format!("there is no claim `{name}`"), fix));
            };
            if *mode.get_or_insert(mode_of(claim)) != mode_of(claim) {
                let cause = format!("the claim `{name}` is in {} mode", mode_of(claim));
                return Err(Refusal::new(
                    cause,
                    "leave --volume-mode out, and name claims of one mode",
                ));
            }
            if is_shared && !allows_many_nodes(claim) {
                let cause =
                    format!("the claim `{name}` is not ReadWriteMany, so pods cannot share it");
                return Err(Refusal::new(cause, "leave --pods out"));
            }
            // A pod cannot see what another pod does with the same device.
            if overwrites && let Some(pod) = view.user_of(name) {
                return Err(Refusal::new(
                    format!(
                        "the pod {pod} uses the claim `{name}`, so iogauge will not overwrite it"
                    ),
                    "no flag overrides this. Stop that pod first, or test its --storage-class",
                ));
            }
        }
        let mode = mode.unwrap_or_default();
        Ok(Volumes { pod_count, claims, is_shared, mode, ..Volumes::default() })
    }
}

fn kept_set_of(options: &PodOptions, run: &RunIdentity) -> String {
    let class = options.storage_class.as_deref().unwrap_or_default();
    let mode = options.volume_mode.unwrap_or_default();
    short_digest(&format!("{} {class} {mode} {}", run.owner, options.is_shared))
}

fn kept_claim_name(set: &str, index: usize) -> String {
    format!("{NAME_PREFIX}kept-{set}-{index}")
}

fn check_kept_claim_is_free(claim: &Object, view: &ClusterView) -> Result<(), Refusal> {
    let name = claim.name();
    if let Some(pod) = view.user_of(name) {
        let cause = format!("the pod {pod} is still using the claim {name}");
        return Err(Refusal::new(cause, "wait for its run to end"));
    }
    if run_of(claim).and(claim.label(KEPT_LABEL)).is_none() {
        let cause = format!("the claim {name} exists, but is not one that --keep has left");
        return Err(Refusal::new(cause, "if a run was just killed, wait until the claim has gone"));
    }
    Ok(())
}

fn check_kept_claim_has_size(claim: &Object, wanted_bytes: Option<u64>) -> Result<(), Refusal> {
    let kept_bytes = claim.quantity("/spec/resources/requests/storage").unwrap_or(0.0) as u64;
    if wanted_bytes.is_none_or(|bytes| bytes.div_ceil(MIB) == kept_bytes / MIB) {
        return Ok(());
    }
    Err(Refusal::new(
        format!(
            "--keep would reuse the claim {}, which has {}",
            claim.name(),
            show_bytes(kept_bytes)
        ),
        "leave --volume-size out, or first remove the claim with `iogauge clean --kubernetes --kept`",
    ))
}

fn mode_of(claim: &Object) -> VolumeMode {
    claim.text("/spec/volumeMode").parse().unwrap_or_default()
}

fn allows_many_nodes(claim: &Object) -> bool {
    claim.list("/spec/accessModes").iter().any(|mode| mode == "ReadWriteMany")
}
