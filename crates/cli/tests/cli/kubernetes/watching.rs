//! `watch` on pods, and in a pod.

use std::path::PathBuf;

use iogauge_rigs::{ContainerImage, run_tool};

use super::trial::*;
use crate::support::*;
use crate::watch_hosts::{assert_was_lost_and_not_stalled, events, wait_for_metric};

const WATCH_MANIFEST: &str = include_str!("../../../../../examples/kubernetes-watch.yaml");

struct FrozenVolume(PathBuf);

impl FrozenVolume {
    fn new(folder: PathBuf) -> FrozenVolume {
        run_tool("fsfreeze", ["--freeze".as_ref(), folder.as_os_str()]).unwrap();
        FrozenVolume(folder)
    }
}

impl Drop for FrozenVolume {
    fn drop(&mut self) {
        let _ = run_tool("fsfreeze", ["--unfreeze".as_ref(), self.0.as_os_str()]);
    }
}

pub fn a_frozen_volume_is_a_stall_and_a_deleted_pod_is_not(trial: &Trial<'_>) {
    let sandbox = &trial.sandbox;
    let line = "watch --pods 2 --slo max<1h --window 2 --metrics-file m.prom --json";
    let running = sandbox.spawn(&with_our_image(line));
    for pod in ["pod-0", "pod-1"] {
        wait_for_metric(sandbox, "iogauge_objective_met", pod, Some(1.0));
    }
    let volume = trial.kubectl("get pvc --selector iogauge/pod=0 -o jsonpath={..volumeName}");
    let frozen = FrozenVolume::new(trial.folder_of_volume(&volume));
    wait_for_metric(sandbox, "iogauge_stalled", "pod-0", Some(1.0));
    drop(frozen);
    wait_for_metric(sandbox, "iogauge_stalled", "pod-0", Some(0.0));
    trial.kubectl("delete pod --selector iogauge/pod=1 --wait=false");
    wait_for_metric(sandbox, "iogauge_host_lost", "pod-1", Some(1.0));

    let result = running.finish_with_signal("INT").exits(130).result();
    assert!(!events(&result, 0, "recovery").is_empty());
    assert_eq!(result["runs"][0]["objectives"][0]["met"], true);
    assert_was_lost_and_not_stalled(&result, 1);
    assert_eq!(pods_of(&result).len(), 2);
    trial.assert_nothing_is_left();
}

pub fn the_example_manifest_runs_a_watch(trial: &Trial<'_>) {
    let mut manifest = String::new();
    for line in WATCH_MANIFEST.lines() {
        // The image is the one value that every user must fill in.
        match line.split_once("image: ") {
            Some((indent, _)) => {
                manifest += &format!("{indent}image: {}\n", ContainerImage::IOGAUGE)
            }
            None => manifest += &format!("{line}\n"),
        }
    }
    trial.namespace.apply(&manifest).unwrap();
    trial.kubectl("wait --timeout=3m --for=condition=Available deployments --all");
    let pod = trial.kubectl("get pods --output jsonpath={.items[0].metadata.name}");
    let url = format!("/api/v1/namespaces/{}/pods/{pod}:9633/proxy/metrics", trial.namespace.name);
    let metrics = || trial.namespace.kubectl(&["get", "--raw", &url]).unwrap_or_default();
    wait_for_cluster(|| metrics().contains(r#"_count{target="/volume",op="write"}"#));
    assert_contains(&trial.kubectl(&format!("exec {pod} -- iogauge report latest")), &["/volume"]);
}
