//! The Jobs, pods and claims of one run, from their making to their removal.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use iogauge_core::Refusal;
use iogauge_core::schema::v1::pods::Pod;
use iogauge_core::text::{counted, listed, shell_word};
use serde_json::json;

use super::facts::{BoundVolumes, PodFacts, get_named};
use super::kubectl::{Kubectl, KubectlError};
use super::labels::{CoordinatorLock, KEPT_LABEL, POD_COUNT_ANNOTATION};
use super::manifests::PodPlan;
use super::object::Object;
use super::startup::{Snapshot, Startup};
use super::volumes::ClusterView;

/// A pod has 30 s to stop, and its claim goes only after it.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(60);
const REMOVAL_POLL_INTERVAL: Duration = Duration::from_millis(300);

type TextCallback = Arc<dyn Fn(&str) + Send + Sync>;

/// Tells the user things at moments when a runner has no sink.
#[derive(Clone)]
pub struct Notify {
    /// Takes a sentence about what is going on.
    pub on_status: TextCallback,
    /// Takes something that the user may have to act on.
    pub on_note: TextCallback,
}

impl Notify {
    pub(super) fn status(&self, text: &str) {
        (self.on_status)(text);
    }

    pub(super) fn note(&self, text: &str) {
        (self.on_note)(text);
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notify").finish_non_exhaustive()
    }
}

/// Dropping this removes its objects from the cluster.
#[derive(Debug)]
pub struct PodSet {
    pub kubectl: Kubectl,
    pub plan: PodPlan,
    pub view: ClusterView,
    /// By pod index. It is empty until all of them run.
    pub pods: Vec<Pod>,
    pub started: Instant,
    notify: Notify,
    /// It is false if the cluster is known to have refused everything.
    may_have_objects: bool,
    are_claims_kept: bool,
    _lock: Option<CoordinatorLock>,
}

impl PodSet {
    /// Returns when all pods run.
    pub fn start(
        kubectl: Kubectl,
        plan: PodPlan,
        view: ClusterView,
        notify: Notify,
    ) -> Result<PodSet, Refusal> {
        let mut set = PodSet {
            _lock: CoordinatorLock::take(&plan.run.id),
            kubectl,
            plan,
            view,
            pods: Vec::new(),
            started: Instant::now(),
            notify,
            may_have_objects: true,
            are_claims_kept: false,
        };
        set.notify.status(&set.describe_start());
        set.create_objects()?;
        set.wait_and_describe()?;
        Ok(set)
    }

    fn describe_start(&self) -> String {
        let mut text = format!("Starting {}", self.plan.volumes.describe());
        if let Some(context) = &self.kubectl.context {
            text += &format!(", in the context {context}");
        }
        text + "."
    }

    fn for_all_objects(&self) -> Kubectl {
        self.kubectl.uninterrupted(2 * self.plan.volumes.pod_count)
    }

    /// The Jobs come first, so that no claim is ever without an owner that will end.
    fn create_objects(&mut self) -> Result<(), Refusal> {
        let jobs = self.for_all_objects().create(&self.plan.jobs()).map_err(|error| {
            // Of several Jobs, the first ones may have been made.
            self.may_have_objects = matches!(error, KubectlError::TimedOut(_))
                || self
                    .kubectl
                    .get(&["jobs", &self.plan.run.selector()])
                    .is_ok_and(|it| !it.is_empty());
            error.refusal("make the pods")
        })?;
        // The namespace of the context could change during the run.
        self.kubectl.namespace =
            jobs.first().and_then(|it| it.optional_text("/metadata/namespace"));
        let uid_of = |pod_index| {
            let job = jobs.iter().find(|job| job.name() == self.plan.run.job_name(pod_index));
            job.map_or("", |job| job.text("/metadata/uid"))
        };
        let claims =
            self.plan.claims(&Vec::from_iter((0..self.plan.volumes.pod_count).map(uid_of)));
        if !claims.is_empty() {
            self.for_all_objects().create(&claims).map_err(|it| it.refusal("make the claims"))?;
        }
        Ok(())
    }

    fn wait_and_describe(&mut self) -> Result<(), Refusal> {
        let claim_names = self.plan.volumes.claim_names();
        let earlier_claims = claim_names.iter().filter_map(|name| self.view.claim(name).cloned());
        let startup = Startup {
            kubectl: &self.kubectl,
            plan: &self.plan,
            earlier_claims: earlier_claims.collect(),
            started: self.started,
            claims_made: Instant::now(),
            notify: &self.notify,
        };
        let started = startup.wait_until_running()?;
        let claims = get_named(&self.kubectl, "persistentvolumeclaims", &claim_names);
        let facts = PodFacts {
            plan: &self.plan,
            view: &self.view,
            started: &started,
            bound: &BoundVolumes::of_claims(&self.kubectl, claims),
            events: &self.kubectl.get(&["events"]).unwrap_or_default(),
            context: self.kubectl.context.as_deref(),
        };
        self.pods = facts.describe();
        Ok(())
    }

    /// With `--keep`, frees the claims from their Jobs, so that they outlive even a coordinator
    /// that is killed.
    pub fn keep_claims(&mut self) -> Result<(), Refusal> {
        let volumes = &self.plan.volumes;
        let Some(set) = &volumes.kept_set else { return Ok(()) };
        let patch = json!({ "metadata": {
            "ownerReferences": null,
            "labels": { KEPT_LABEL: set },
            "annotations": { POD_COUNT_ANNOTATION: volumes.pod_count.to_string() },
        }});
        self.for_all_objects()
            .patch("persistentvolumeclaims", &volumes.claim_names(), &patch)
            .map_err(|error| error.refusal("keep the claims"))?;
        self.are_claims_kept = true;
        Ok(())
    }

    /// For each pod that has ended, a sentence that says why.
    pub fn explain_lost_pods(&self) -> Vec<String> {
        let Ok(objects) = self.kubectl.get(&["pods", &self.plan.run.selector()]) else {
            return Vec::new();
        };
        let events = self.kubectl.get(&["events"]).unwrap_or_default();
        let snapshot = Snapshot { plan: &self.plan, objects, events };
        let explain = |(index, pod): (usize, &Pod)| {
            let cause = snapshot.cause_of_end(index)?;
            Some(format!("{} ({}) was lost: {cause}", pod.host, pod.name))
        };
        self.pods.iter().enumerate().filter_map(explain).collect()
    }

    /// The command that cleans this namespace, with these flags.
    pub fn clean_command(&self, flags: &str) -> String {
        let mut command = format!("iogauge clean{flags}");
        if let Some(context) = &self.plan.options.context {
            command += &format!(" --context {}", shell_word(context));
        }
        match &self.kubectl.namespace {
            Some(namespace) => format!("{command} --namespace {namespace}"),
            None => format!("{command} --kubernetes"),
        }
    }

    fn remove(&self) -> Result<(), KubectlError> {
        let kubectl = self.for_all_objects();
        let selector = self.plan.run.selector();
        let claims = kubectl.get(&["persistentvolumeclaims", &selector]).unwrap_or_default();
        let bound = BoundVolumes::of_claims(&kubectl, claims);
        for note in self.notes_on_retained_volumes(&bound) {
            self.notify.note(&note);
        }
        if let Some(note) = self.note_on_unfinished_volumes(&bound) {
            self.notify.note(&note);
        }
        // Each pod and each claim belongs to a Job, and goes with it.
        kubectl.delete(&["jobs", &selector])?;
        let deadline = Instant::now() + REMOVAL_TIMEOUT;
        while !kubectl.get(&["pods,persistentvolumeclaims", &selector])?.is_empty() {
            if Instant::now() > deadline {
                let message = "they are still being deleted".to_owned();
                return Err(KubectlError::Failed { exit_code: None, message });
            }
            std::thread::sleep(REMOVAL_POLL_INTERVAL);
        }
        Ok(())
    }

    /// A driver that has begun to make a volume finishes it, even if the claim is deleted meanwhile.
    /// The volume has no name yet, so only its claim can be named.
    fn note_on_unfinished_volumes(&self, bound: &BoundVolumes) -> Option<String> {
        let may_be_retained = |claim: &&Object| match bound.reclaim_policy(claim, &self.view) {
            Some(policy) => policy == "Retain",
            None => claim.annotation("volume.kubernetes.io/storage-provisioner").is_some(),
        };
        let pending = bound.claims.iter().filter(|claim| claim.text("/spec/volumeName").is_empty());
        let names = Vec::from_iter(pending.filter(may_be_retained).map(|it| it.name().to_owned()));
        (!names.is_empty()).then(|| {
            format!(
                "a volume may still be made for {}. If its reclaim policy is Retain, it stays and \
                 may cost money. In a few minutes, look for it with `kubectl get pv` or `{}`",
                listed(&names),
                self.clean_command("")
            )
        })
    }

    /// The claim of a pod that was lost has gone already, so the earlier facts count too.
    fn notes_on_retained_volumes(&self, bound: &BoundVolumes) -> Vec<String> {
        let mut policies = BTreeMap::new();
        if !self.are_claims_kept {
            let volumes = self.pods.iter().filter_map(|pod| pod.volume.as_ref());
            for volume in volumes.filter(|volume| !volume.existed) {
                policies.insert(volume.volume_name.clone(), volume.reclaim_policy.clone());
            }
        }
        for claim in &bound.claims {
            let name = claim.optional_text("/spec/volumeName");
            policies.insert(name, bound.reclaim_policy(claim, &self.view));
        }
        let names_with = |wanted: Option<&str>| -> Vec<&str> {
            let matching = policies.iter().filter(|(_, policy)| policy.as_deref() == wanted);
            matching.filter_map(|(name, _)| name.as_deref()).collect()
        };
        let mut notes = Vec::new();
        if let names @ [_, ..] = &names_with(Some("Retain"))[..] {
            notes.push(format!(
                "the reclaim policy Retain leaves {} behind, which may cost money: {}. Delete each \
                 with `kubectl delete pv`, and then its disk in the storage system",
                counted(names.len() as u64, "volume"),
                listed(names)
            ));
        }
        if let names @ [_, ..] = &names_with(None)[..] {
            notes.push(format!(
                "your role may not read the reclaim policy. If it is Retain, the cluster keeps {}",
                listed(names)
            ));
        }
        notes
    }
}

impl Drop for PodSet {
    fn drop(&mut self) {
        if self.may_have_objects
            && let Err(error) = self.remove()
        {
            self.notify.note(&format!(
                "{}. The cluster removes them when their Jobs have ended, and `{}` finds what is \
                 left",
                error
                    .refusal(&format!("remove the pods and claims of {}", self.plan.run.name()))
                    .cause,
                self.clean_command("")
            ));
        }
        if self.are_claims_kept {
            self.notify.note(&format!(
                "kept {}, which may cost money: {}. `{}` removes what was kept",
                counted(self.plan.volumes.claims.len() as u64, "claim"),
                listed(&self.plan.volumes.claim_names()),
                self.clean_command(" --kept")
            ));
        }
    }
}
