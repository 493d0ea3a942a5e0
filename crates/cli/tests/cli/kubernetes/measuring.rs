//! Figures from pods, against rates and caps that are known.

use std::collections::BTreeSet;
use std::sync::Mutex;

use iogauge_rigs::{ContainerImage, Kubernetes};
use serde_json::{Value, json};

use super::trial::*;
use crate::support::*;

/// All volumes of a capped class share its cap.
static CAPPED_DEVICES: Mutex<()> = Mutex::new(());

fn run_four_paced_pods(trial: &Trial<'_>, image: &str) -> Value {
    let line = format!(
        "run --storage-class standard --pods 4 --image {image} --size 4MiB --read 70 --rate 400 \
         --warmup 0 --duration 8 --json"
    );
    let result = trial.sandbox.run(&line).exits(0).result();
    let run = &result["runs"][0];
    eprintln!("four pods of {image} did {} of 400 IOPS", run["total"]["iops"]);
    assert_near(&run["total"]["iops"], 400.0, 0.03);
    let hosts = run["hosts"].as_array().unwrap();
    assert_eq!(hosts.len(), 4);
    let host_ops: f64 = hosts.iter().map(|host| number_at(host, "/total/ops")).sum();
    assert_eq!(host_ops, number_at(run, "/total/ops"));
    assert_check(run, "reached-device", "pass", &[]);
    assert_contains(&run.to_string(), &["io_uring cannot start"]);

    let pods = pods_of(&result);
    let volumes = BTreeSet::from_iter(pods.iter().map(|pod| text_at(pod, "/volume/volume_name")));
    assert_eq!(volumes.len(), 4);
    for pod in pods {
        assert_eq!((text_at(pod, "/node"), text_at(pod, "/image")), ("node1", image));
        assert_eq!(pod["volume"]["storage_class"], "standard");
        assert!(number_at(pod, "/volume/bind_s") <= number_at(pod, "/start_s"), "{pod}");
        assert!(number_at(pod, "/volume/attach_s") <= number_at(pod, "/start_s"), "{pod}");
    }
    trial.assert_nothing_is_left();
    result
}

pub fn four_pods_of_a_stock_image_add_up_to_their_rate(trial: &Trial<'_>) {
    let result = run_four_paced_pods(trial, Kubernetes::STOCK_IMAGE);
    // The least role may not read the class, and the result must not make its parameters up.
    assert_eq!(pods_of(&result)[0]["volume"]["parameters"], Value::Null);
}

pub fn four_pods_of_our_image_add_up_to_their_rate(trial: &Trial<'_>) {
    trial.grant_cluster_role();
    let result = run_four_paced_pods(trial, ContainerImage::IOGAUGE);
    let volume = &pods_of(&result)[0]["volume"];
    assert_eq!(volume["provisioner"], "rig.test/loop");
    assert_eq!(volume["parameters"], json!({ "medium": "memory" }));
    trial.sandbox.run("report").exits(0).prints(&["standard", "rig.test/loop", "node1"]);
}

pub fn a_sweep_finds_the_cap_of_each_class(trial: &Trial<'_>) {
    let _alone = CAPPED_DEVICES.lock();
    let line = "sweep --vary storage-class=slow,fast --size 2MiB --warmup 1 --duration 3 --repeat 1 --json";
    let result = trial.run(line).exits(0).result();
    let runs = result["runs"].as_array().unwrap();
    assert_eq!(runs.len(), 2);
    for (class, cap_iops) in Kubernetes::CAPPED_CLASSES {
        let run = runs.iter().find(|run| run["labels"]["storage-class"] == class).unwrap();
        assert_near(&run["total"]["iops"], cap_iops.into(), 0.1);
        let targets = result["environment"]["targets"].to_string();
        assert_contains(&targets, &[&format!("\"{class}/pod-0:/volume\"")]);
    }
    trial.assert_nothing_is_left();
}

pub fn xray_finds_the_cap_of_a_class(trial: &Trial<'_>) {
    let _alone = CAPPED_DEVICES.lock();
    let (class, cap_iops) = Kubernetes::CAPPED_CLASSES[1];
    let line = format!("xray --storage-class {class} --size 16MiB --budget 25s --json");
    let result = trial.run(&line).exits(0).result();
    let findings = result["findings"].as_array().unwrap();
    let cap = findings.iter().find(|finding| finding["id"] == "iops-cap");
    assert_near(&cap.unwrap_or_else(|| panic!("{findings:?}"))["value"], cap_iops.into(), 0.1);
    trial.assert_nothing_is_left();
}

pub fn quick_tests_a_class(trial: &Trial<'_>) {
    let line = "quick --storage-class standard --size 4MiB --warmup 0 --duration 100ms --json";
    let result = trial.run(line).exits(0).result();
    assert_eq!((text_at(&result, "/kind"), pods_of(&result).len()), ("quick", 1));
    let next_command = text_at(&result, "/quick/not_shown/0/command");
    assert_contains(next_command, &["iogauge xray --storage-class standard --volume-size 1GiB"]);
    for run in result["runs"].as_array().unwrap() {
        assert!(number_at(run, "/total/ops") > 0.0, "{}", run["name"]);
    }
    trial.assert_nothing_is_left();
}
