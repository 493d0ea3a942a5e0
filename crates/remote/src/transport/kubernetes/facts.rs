//! What a result records about the pods and their volumes.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::schema::v1::pods::{Pod, PodVolume};
use iogauge_core::secrets::{MASK, holds_secret};
use iogauge_core::text::counted;
use iogauge_core::units::show_number;
use jiff::Timestamp;

use super::host_name;
use super::kubectl::Kubectl;
use super::manifests::{CONTAINER_NAME, PodPlan};
use super::object::Object;
use super::startup::StartedPods;
use super::volumes::{Claim, ClaimSource, ClusterView};

/// A parameter whose name has one of these parts is masked. Drivers choose their own names.
const SECRET_NAME_PARTS: [&str; 6] = ["secret", "pass", "token", "key", "credential", "auth"];
/// The provisioner of a class whose volumes are made by hand, and have a policy of their own.
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

/// The claims of a run and their volumes, as far as the user may read them.
#[derive(Debug, Default)]
pub struct BoundVolumes {
    pub claims: Vec<Object>,
    pub volumes: Vec<Object>,
}

impl BoundVolumes {
    pub fn of_claims(kubectl: &Kubectl, claims: Vec<Object>) -> BoundVolumes {
        let names = claims.iter().map(|claim| claim.text("/spec/volumeName"));
        let names: Vec<&str> = names.filter(|name| !name.is_empty()).collect();
        let volumes = get_named(kubectl, "persistentvolumes", &names);
        BoundVolumes { claims, volumes }
    }

    pub fn reclaim_policy(&self, claim: &Object, view: &ClusterView) -> Option<String> {
        match self.volumes.iter().find(|volume| volume.name() == claim.text("/spec/volumeName")) {
            Some(volume) => volume.optional_text("/spec/persistentVolumeReclaimPolicy"),
            None => view
                .class(claim.text("/spec/storageClassName"))
                .filter(|class| class.text("/provisioner") != NO_PROVISIONER)?
                .optional_text("/reclaimPolicy"),
        }
    }
}

/// Those of the objects that exist and may be read.
pub fn get_named(kubectl: &Kubectl, kind: &str, names: &[&str]) -> Vec<Object> {
    if names.is_empty() {
        return Vec::new();
    }
    kubectl.get(&[&[kind, "--ignore-not-found"], names].concat()).unwrap_or_default()
}

pub struct PodFacts<'a> {
    pub plan: &'a PodPlan,
    pub view: &'a ClusterView,
    pub started: &'a StartedPods,
    pub bound: &'a BoundVolumes,
    pub events: &'a [Object],
    pub context: Option<&'a str>,
}

impl PodFacts<'_> {
    pub fn describe(&self) -> Vec<Pod> {
        let mut pods = Vec::new();
        for (index, pod) in self.started.pods.iter().enumerate() {
            let container =
                pod.entry("/spec/containers", "name", CONTAINER_NAME).unwrap_or_default();
            let limit = |resource: &str| {
                let pointer = format!("/resources/limits/{resource}");
                container.quantity(&pointer).or(pod.quantity(&format!("/spec{pointer}")))
            };
            pods.push(Pod {
                host: host_name(index),
                name: pod.name().to_owned(),
                namespace: pod.text("/metadata/namespace").to_owned(),
                context: self.context.map(str::to_owned),
                node: pod.text("/spec/nodeName").to_owned(),
                image: container.text("/image").to_owned(),
                cpu_limit_cores: limit("cpu"),
                memory_limit_bytes: limit("memory").map(|bytes| bytes as u64),
                start_s: self.started.start_times_s.get(&index).copied().unwrap_or_default(),
                volume: self.plan.volumes.claim_of(index).map(|claim| self.volume(claim, pod)),
            });
        }
        pods
    }

    fn volume(&self, planned: &Claim, pod: &Object) -> PodVolume {
        let claim = self.bound.claims.iter().find(|claim| claim.name() == planned.name);
        let claim = &claim.cloned().unwrap_or_default();
        let class = self.view.class(claim.text("/spec/storageClassName"));
        let provisioner = class.map(|class| class.text("/provisioner"));
        let existed = planned.source != ClaimSource::New;
        PodVolume {
            claim: planned.name.clone(),
            volume_name: claim.optional_text("/spec/volumeName"),
            storage_class: claim.optional_text("/spec/storageClassName"),
            provisioner: provisioner
                .or(claim.annotation("volume.kubernetes.io/storage-provisioner"))
                .map(str::to_owned),
            parameters: class.map(masked_parameters),
            mode: self.plan.volumes.mode,
            is_shared: self.plan.volumes.is_shared,
            existed,
            size_bytes: claim.quantity("/status/capacity/storage").map(|bytes| bytes as u64),
            reclaim_policy: self.bound.reclaim_policy(claim, self.view),
            bind_s: self.started.bind_times_s.get(&planned.name).copied().filter(|_| !existed),
            attach_s: self.attach_s(pod),
        }
    }

    /// The kubelet turns to the image as soon as the volumes are mounted and the sandbox is made.
    /// No event tells of the mount itself.
    fn attach_s(&self, pod: &Object) -> Option<f64> {
        let scheduling = pod.entry("/status/conditions", "type", "PodScheduled")?;
        let scheduled: Timestamp = scheduling.text("/lastTransitionTime").parse().ok()?;
        let image_events = self.events.iter().filter(|event| {
            event.text("/involvedObject/name") == pod.name()
                && matches!(event.text("/reason"), "Pulling" | "Pulled")
        });
        let mounted: Timestamp =
            image_events.filter_map(|event| event.text("/firstTimestamp").parse().ok()).min()?;
        Some(mounted.duration_since(scheduled).as_secs_f64().max(0.0))
    }
}

pub fn masked_parameters(class: &Object) -> BTreeMap<String, String> {
    let mut parameters = BTreeMap::new();
    for (name, value) in class.0["parameters"].as_object().into_iter().flatten() {
        let value = value.as_str().unwrap_or_default();
        let lower_case_name = name.to_ascii_lowercase();
        let is_secret = SECRET_NAME_PARTS.iter().any(|part| lower_case_name.contains(part))
            || value.split([',', ' ']).any(holds_secret);
        parameters.insert(name.clone(), if is_secret { MASK } else { value }.to_owned());
    }
    parameters
}

/// What about the pods may have shaped the result.
pub fn notes_on_pods(pods: &[Pod], plan: &PodPlan, view: &ClusterView) -> Vec<String> {
    let mut notes = Vec::new();
    let nodes: BTreeSet<&str> = pods.iter().map(|pod| pod.node.as_str()).collect();
    if nodes.len() < pods.len() {
        notes.push(format!(
            "The {} ran on {}. Pods on one node share its CPUs and its path to the storage.",
            counted(pods.len() as u64, "pod"),
            counted(nodes.len() as u64, "node")
        ));
    }
    if let Some(cores) = pods.iter().find_map(|pod| pod.cpu_limit_cores)
        && plan.options.cpu_cores.is_none()
    {
        notes.push(format!(
            "The cluster gave each pod a CPU limit of {}, as a LimitRange does. --pod-cpus sets \
             another.",
            show_number(cores)
        ));
    }
    for name in plan.volumes.claim_names() {
        if let Some(pod) = view.user_of(name) {
            notes.push(format!("The pod {pod} also used the claim {name} during the test."));
        }
    }
    notes
}
