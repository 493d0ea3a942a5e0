//! What one scenario works with: a namespace, and a sandbox whose commands act in it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use iogauge_rigs::{ContainerImage, Kubernetes, Namespace};
use serde_json::{Value, json};

use crate::support::*;

const ROLE: &str = include_str!("../../../../../examples/kubernetes-role.yaml");
const CLUSTER_ROLE: &str = include_str!("../../../../../examples/kubernetes-cluster-role.yaml");
const NAMESPACED_KINDS: &str = "jobs,pods,persistentvolumeclaims,secrets";

pub struct Trial<'a> {
    pub namespace: Namespace<'a>,
    pub sandbox: Sandbox,
}

impl<'a> Trial<'a> {
    pub fn new(cluster: &'a Kubernetes, name: &str) -> Trial<'a> {
        let namespace = cluster.create_namespace(name).unwrap();
        let mut sandbox = Sandbox::with_command_prefix(namespace.user_prefix());
        // A killed coordinator leaves a file there.
        sandbox.command_prefix.push(format!("TMPDIR={}", sandbox.path("t").display()));
        let trial = Trial { namespace, sandbox };
        trial.grant(ROLE, "rolebinding", "--role=iogauge");
        trial
    }

    /// Adds the optional role, which may read storage classes and volumes.
    pub fn grant_cluster_role(&self) {
        self.grant(CLUSTER_ROLE, "clusterrolebinding", "--clusterrole=iogauge-reader");
    }

    fn grant(&self, manifest: &str, binding_kind: &str, role_flag: &str) {
        let name = &self.namespace.name;
        self.namespace.apply(manifest).unwrap();
        self.kubectl(&format!("create {binding_kind} {name} {role_flag} --user={name}"));
    }

    /// Runs kubectl as the administrator. `line` is split at spaces.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.namespace.kubectl(&Vec::from_iter(line.split(' '))).unwrap()
    }

    pub fn list(&self, kinds: &str) -> Vec<Value> {
        self.namespace.list(kinds).unwrap()
    }

    /// Runs iogauge with our own image, which starts sooner than one that needs a copy.
    pub fn run(&self, line: &str) -> Finished {
        self.sandbox.run(&with_our_image(line))
    }

    /// Starts a long, gentle run of two pods, and waits until it measures.
    pub fn start_long_run(&self) -> Running {
        let line =
            "run --pods 2 --size 4MiB --rate 100 --warmup 0 --duration 10m --slo p99<1h --json";
        self.sandbox.start(&with_our_image(line), 1)
    }

    /// Creates a claim that iogauge did not make, and returns the name of its volume.
    pub fn create_claim(&self, name: &str, labels: Value) -> String {
        let claim = json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": { "name": name, "labels": labels },
            "spec": {
                "storageClassName": "shared",
                "accessModes": ["ReadWriteMany"],
                "resources": { "requests": { "storage": "1Gi" } },
            },
        });
        self.namespace.apply(&claim.to_string()).unwrap();
        self.kubectl(&format!(
            "wait --timeout=3m --for=jsonpath={{.status.phase}}=Bound pvc/{name}"
        ));
        self.kubectl(&format!("get pvc/{name} --output=jsonpath={{.spec.volumeName}}"))
    }

    /// Where this process finds the files of a volume that has a file system of its own.
    pub fn folder_of_volume(&self, volume_name: &str) -> PathBuf {
        self.namespace.cluster.path_on_node(&format!("/run/volumes/{volume_name}")).unwrap()
    }

    /// The names of the volumes that were made for claims of this namespace.
    pub fn volume_names(&self) -> Vec<String> {
        let mut volumes = self.list("persistentvolumes");
        volumes.retain(|volume| volume["spec"]["claimRef"]["namespace"] == self.namespace.name);
        volumes.iter().map(|volume| text_at(volume, "/metadata/name").to_owned()).collect()
    }

    /// Each is like `Job/NAME`.
    pub fn objects(&self) -> Vec<String> {
        let path_of =
            |it: &Value| format!("{}/{}", text_at(it, "/kind"), text_at(it, "/metadata/name"));
        self.list(NAMESPACED_KINDS).iter().map(path_of).collect()
    }

    /// The objects must be gone already. The provisioner deletes their volumes afterwards.
    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        assert_eq!(self.objects(), [""; 0]);
        wait_for_cluster(|| self.volume_names().is_empty());
    }
}

pub fn with_our_image(line: &str) -> String {
    format!("{line} --image {}", ContainerImage::IOGAUGE)
}

/// Each try may start kubectl, which is too costly to repeat as fast as `wait_until` does.
#[track_caller]
pub fn wait_for_cluster(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 180, "the condition did not hold within 180 s");
        std::thread::sleep(Duration::from_secs(1));
    }
}

#[track_caller]
pub fn text_at<'a>(document: &'a Value, pointer: &str) -> &'a str {
    let text = document.pointer(pointer).and_then(Value::as_str);
    text.unwrap_or_else(|| panic!("no text at {pointer} in {document:.2000}"))
}

pub fn pods_of(result: &Value) -> &Vec<Value> {
    result["environment"]["pods"].as_array().unwrap()
}
