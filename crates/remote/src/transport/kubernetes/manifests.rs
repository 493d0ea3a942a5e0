//! The Jobs and claims of a run. They are built as JSON values, so the user's text stays text.

use std::collections::BTreeMap;

use iogauge_core::schema::v1::pods::VolumeMode;
use iogauge_core::units::{GIB, MIB};
use serde_json::{Value, json};

use super::in_pod::{POD_DIRECTORY, POD_DIRECTORY_VARIABLE, WAIT_COMMAND};
use super::labels::{RUN_LABEL, RunIdentity};
use super::options::{PodOptions, Toleration};
use super::program::LocalProgram;
use super::targets::{VOLUME_DIRECTORY, device_path};
use super::volumes::{ClaimSource, Volumes};

pub const CONTAINER_NAME: &str = "iogauge";
/// A Job's deadline is this much after the coordinator's own, so that it can still look for the
/// cause of a delay.
const DEADLINE_MARGIN_S: u64 = 5;
/// How long a Job stays after it has ended, so that the coordinator can read why.
const FINISHED_JOB_LIFETIME_S: u64 = 5;
/// On most nodes, this group may open block devices.
const DISK_GROUP_ID: u32 = 6;

/// Everything that decides what is made in the cluster.
#[derive(Debug, Clone)]
pub struct PodPlan {
    pub options: PodOptions,
    pub run: RunIdentity,
    pub volumes: Volumes,
    /// `None` if the image holds iogauge.
    pub program: Option<LocalProgram>,
}

impl PodPlan {
    pub fn jobs(&self) -> Vec<Value> {
        (0..self.volumes.pod_count).map(|pod_index| self.job(pod_index)).collect()
    }

    /// The new claims. `job_uids` are by pod index; without them the claims have no owners.
    pub fn claims(&self, job_uids: &[&str]) -> Vec<Value> {
        let volumes = &self.volumes;
        let mut manifests = Vec::new();
        for (index, claim) in volumes.claims.iter().enumerate() {
            if claim.source != ClaimSource::New {
                continue;
            }
            let mut owners = Vec::new();
            for (pod_index, uid) in job_uids.iter().enumerate() {
                if volumes.claim_of(pod_index) == Some(claim) {
                    let name = self.run.job_name(pod_index);
                    owners.push(
                        json!({ "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid }),
                    );
                }
            }
            let mut metadata = self.metadata(&claim.name, index);
            metadata["ownerReferences"] = owners.into();
            manifests.push(without_empty_fields(json!({
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": metadata,
                "spec": {
                    "storageClassName": self.options.storage_class,
                    "accessModes": [if volumes.is_shared { "ReadWriteMany" } else { "ReadWriteOnce" }],
                    "volumeMode": if self.is_block() { "Block" } else { "Filesystem" },
                    "resources": { "requests": { "storage": byte_quantity(volumes.size_bytes) } },
                },
            })));
        }
        manifests
    }

    fn is_block(&self) -> bool {
        self.volumes.mode == VolumeMode::Block
    }

    fn metadata(&self, name: &str, pod_index: usize) -> Value {
        let labels = self.run.labels(pod_index);
        json!({ "name": name, "namespace": self.options.namespace, "labels": labels })
    }

    fn job(&self, pod_index: usize) -> Value {
        let mut pod_labels = self.run.labels(pod_index);
        // The proxy of a service mesh would keep the Job from ending.
        pod_labels["sidecar.istio.io/inject"] = "false".into();
        without_empty_fields(json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": self.metadata(&self.run.job_name(pod_index), pod_index),
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": self.options.start_timeout().as_secs() + DEADLINE_MARGIN_S,
                "ttlSecondsAfterFinished": FINISHED_JOB_LIFETIME_S,
                "template": {
                    "metadata": {
                        "labels": pod_labels,
                        "annotations": {
                            "linkerd.io/inject": "disabled",
                            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                            "karpenter.sh/do-not-disrupt": "true",
                        },
                    },
                    "spec": self.pod(pod_index),
                },
            },
        }))
    }

    fn pod(&self, pod_index: usize) -> Value {
        let mut node_selector = BTreeMap::from([("kubernetes.io/os", "linux")]);
        for (key, value) in &self.options.node_selectors {
            node_selector.insert(key, value);
        }
        let mut volumes = vec![json!({ "name": "program", "emptyDir": { "medium": "" } })];
        if let Some(claim) = self.volumes.claim_of(pod_index) {
            let source = json!({ "claimName": claim.name });
            volumes.push(json!({ "name": "volume", "persistentVolumeClaim": source }));
        }
        json!({
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "nodeSelector": node_selector,
            "tolerations": Vec::from_iter(self.options.tolerations.iter().map(toleration)),
            "affinity": self.affinity(),
            "topologySpreadConstraints": [{
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": { "matchLabels": { RUN_LABEL: self.run.id } },
            }],
            "securityContext": self.pod_security_context(),
            "containers": [self.container()],
            "volumes": volumes,
        })
    }

    /// A node of the program's architecture is only preferred. If there is none, the pod still
    /// starts, and can tell what the architecture is.
    fn affinity(&self) -> Option<Value> {
        let label = self.program.as_ref()?.linux?.architecture.node_label;
        let term = json!({ "key": "kubernetes.io/arch", "operator": "In", "values": [label] });
        let preference = json!({ "weight": 100, "preference": { "matchExpressions": [term] } });
        Some(json!({
            "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": [preference] },
        }))
    }

    fn pod_security_context(&self) -> Value {
        let run_as = self.options.run_as();
        // With `fsGroup`, the kubelet changes the group and the permissions of every file in the
        // volume. That must not happen to the user's files unless they ask for it.
        let is_ours = !self.volumes.are_the_users() && !self.volumes.is_read_only;
        let fs_group = self.options.fs_group.or(is_ours.then_some(run_as.group_id));
        json!({
            "runAsNonRoot": true,
            "runAsUser": run_as.user_id,
            "runAsGroup": run_as.group_id,
            "fsGroup": fs_group,
            "fsGroupChangePolicy": fs_group.and(Some("OnRootMismatch")),
            "supplementalGroups": self.is_block().then_some([DISK_GROUP_ID]),
            "seccompProfile": { "type": "RuntimeDefault" },
        })
    }

    fn container(&self) -> Value {
        let command = match self.options.program_in_image() {
            // Kubernetes would replace `$(NAME)` with a variable.
            Some(program) => json!([program.replace('$', "$$"), WAIT_COMMAND]),
            None => {
                let program = format!("{POD_DIRECTORY}/iogauge");
                let script = format!(
                    "trap exit TERM; until [ -e {program} ]; do sleep 1; done; \
                     exec {program} {WAIT_COMMAND}"
                );
                json!(["sh", "-c", script])
            }
        };
        let mut mounts = vec![json!({ "name": "program", "mountPath": POD_DIRECTORY })];
        let mut devices = Vec::new();
        if self.is_block() {
            devices.push(json!({ "name": "volume", "devicePath": device_path(&self.volumes) }));
        } else if !self.volumes.claims.is_empty() {
            let read_only = self.volumes.is_read_only.then_some(true);
            mounts.push(
                json!({ "name": "volume", "mountPath": VOLUME_DIRECTORY, "readOnly": read_only }),
            );
        }
        let resources = json!({
            "cpu": self.options.cpu_cores.map(|cores| format!("{:.0}m", cores * 1000.0)),
            "memory": self.options.memory_bytes.map(byte_quantity),
        });
        let variables = [POD_DIRECTORY_VARIABLE, "HOME", "TMPDIR"];
        json!({
            "name": CONTAINER_NAME,
            "image": self.options.image(),
            "command": command,
            "env": variables.map(|name| json!({ "name": name, "value": POD_DIRECTORY })),
            "resources": { "requests": resources, "limits": resources },
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": { "drop": ["ALL"] },
            },
            "volumeMounts": mounts,
            "volumeDevices": devices,
        })
    }
}

fn toleration(toleration: &Toleration) -> Value {
    let Toleration { key, value, effect } = toleration;
    let operator = if value.is_some() { "Equal" } else { "Exists" };
    json!({ "key": key, "operator": operator, "value": value, "effect": effect })
}

fn byte_quantity(bytes: u64) -> String {
    if bytes.is_multiple_of(GIB) {
        format!("{}Gi", bytes / GIB)
    } else {
        format!("{}Mi", bytes.div_ceil(MIB))
    }
}

/// Leaves out the fields that are null, or are empty lists or objects.
fn without_empty_fields(value: Value) -> Value {
    let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
    match value {
        Value::Array(items) => items.into_iter().map(without_empty_fields).collect(),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(name, it)| (name, without_empty_fields(it)));
            fields.filter(|(_, value)| !is_empty(value)).collect()
        }
        other => other,
    }
}
