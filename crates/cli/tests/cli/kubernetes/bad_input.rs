//! Each refusal quotes the cluster, and leaves nothing in it.

use iogauge_rigs::Kubernetes;

use super::trial::*;

const RUN: &str = "run --size 4MiB --warmup 0 --duration 1";

pub fn a_missing_class_is_explained(trial: &Trial<'_>) {
    let line = format!("{RUN} --storage-class quick");
    trial.run(&line).refuses(&["no storage class `quick`", "not found"]);
    trial.assert_nothing_is_left();
    trial.grant_cluster_role();
    trial.run(&line).refuses(&["no storage class `quick`", "fast", "retained", "standard"]);
    trial.assert_nothing_is_left();
}

pub fn a_claim_that_stays_pending_is_explained(trial: &Trial<'_>) {
    let line = format!("{RUN} --storage-class stuck --start-timeout 20s");
    trial.run(&line).refuses(&["did not start within 20 s", "rig.test/absent"]);
    trial.assert_nothing_is_left();
}

pub fn a_retained_volume_that_is_still_being_made_is_mentioned(trial: &Trial<'_>) {
    let class = serde_json::json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": { "name": "unfinished" },
        "provisioner": "rig.test/absent",
        "reclaimPolicy": "Retain",
    });
    trial.namespace.apply(&class.to_string()).unwrap();
    trial.grant_cluster_role();
    let line = format!("{RUN} --storage-class unfinished --start-timeout 1s");
    trial.run(&line).refuses(&["a volume may still be made for iogauge-", "may cost money"]);
    trial.assert_nothing_is_left();
}

pub fn an_image_that_cannot_be_pulled_is_explained(trial: &Trial<'_>) {
    // Nothing listens for this registry in the cluster's own network.
    let line = format!("{RUN} --image localhost/missing/iogauge:1");
    trial.sandbox.run(&line).refuses(&[
        "localhost/missing/iogauge:1",
        "cannot be pulled",
        "refused",
    ]);
    trial.assert_nothing_is_left();
}

pub fn a_quota_is_explained(trial: &Trial<'_>) {
    // The first limit refuses iogauge itself. The second refuses the controller that creates pods.
    for resource in ["persistentvolumeclaims", "pods"] {
        trial.kubectl(&format!("create quota only-one --hard={resource}=1"));
        trial.kubectl(&format!(
            "wait --timeout=3m --for=jsonpath={{.status.used.{resource}}}=0 quota/only-one"
        ));
        trial.run(&format!("{RUN} --pods 2")).refuses(&["exceeded quota: only-one", resource]);
        trial.assert_nothing_is_left();
        trial.kubectl("delete quota only-one");
    }
}

pub fn a_refused_permission_is_explained(trial: &Trial<'_>) {
    // Without this one permission, the refusal comes only when the pod and its volume exist.
    let mut role = trial.list("roles").swap_remove(0);
    for rule in role["rules"].as_array_mut().unwrap() {
        for resource in rule["resources"].as_array_mut().unwrap() {
            if resource == "pods/exec" {
                *resource = "pods/log".into();
            }
        }
    }
    role["metadata"] = serde_json::json!({ "name": "iogauge" });
    trial.namespace.apply(&role.to_string()).unwrap();
    trial.run(RUN).refuses(&["forbidden", "pods/exec", "kubernetes-role.yaml"]);
    trial.assert_nothing_is_left();

    trial.kubectl("delete rolebindings --all");
    trial.run(RUN).refuses(&["forbidden", "kubernetes-role.yaml"]);
    trial.assert_nothing_is_left();
}

pub fn a_program_needs_the_nodes_architecture_but_not_its_libraries(trial: &Trial<'_>) {
    let image = Kubernetes::IMAGE_WITHOUT_LIBRARIES;
    let line = format!("{RUN} --image {image}");
    // The program under test is dynamically linked, so it takes its libraries along.
    trial.sandbox.run(&line).exits(0);
    trial.assert_nothing_is_left();

    const ELF_MACHINE_OFFSET: usize = 18;
    const ELF_MACHINE_S390: u8 = 22;
    let mut program = std::fs::read("/bin/busybox").unwrap();
    program[ELF_MACHINE_OFFSET] = ELF_MACHINE_S390;
    trial.sandbox.write("foreign", program);
    // This program is static, so it is accepted for the default image.
    let finished = trial.sandbox.run(&format!("{RUN} --agent-file foreign"));
    finished.refuses(&["is built for s390x", "node1", std::env::consts::ARCH]);
    trial.assert_nothing_is_left();
}
