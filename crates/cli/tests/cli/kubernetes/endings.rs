//! Runs that do not end as planned, and what is left of them.

use serde_json::json;

use super::trial::*;
use crate::support::*;

pub fn a_deleted_pod_fails_the_run(trial: &Trial<'_>) {
    let line = "run --pods 2 --size 4MiB --rate 100 --warmup 0 --duration 15 --slo p99<1h --json";
    let running = trial.sandbox.start(&with_our_image(line), 1);
    trial.kubectl("delete pod --selector iogauge/pod=1 --wait=false");
    let result = running.finish().exits(1).result();
    let run = &result["runs"][0];
    assert_eq!(result["status"], "failed");
    assert_contains(text_at(run, "/error"), &["pod-1"]);
    assert_eq!(run["objectives"][0]["met"], false);
    assert_near(&run["hosts"][0]["total"]["ops"], 750.0, 0.1);
    trial.assert_nothing_is_left();
}

pub fn an_interrupt_saves_the_result_and_removes_everything(trial: &Trial<'_>) {
    let result = trial.start_long_run().finish_with_signal("INT").exits(130).result();
    assert_eq!(result["status"], "interrupted");
    assert!(number_at(&result, "/runs/0/total/ops") > 0.0);
    trial.assert_nothing_is_left();
}

pub fn the_cluster_cleans_up_after_a_killed_coordinator(trial: &Trial<'_>) {
    let running = trial.start_long_run();
    assert_eq!(trial.objects().len(), 6, "a Job, a pod and a claim for each host");
    // This kills it, and does not wait for the kubectl processes that share its output.
    drop(running);
    wait_for_cluster(|| trial.objects().is_empty());
    trial.assert_nothing_is_left();
}

/// No agent ever runs here, so only the Job's deadline can end it.
pub fn the_cluster_cleans_up_after_a_coordinator_killed_before_the_start(trial: &Trial<'_>) {
    kill_while_the_claim_is_pending(trial, "25s");
    assert_eq!(trial.objects().len(), 3);
    wait_for_cluster(|| trial.objects().is_empty());
}

fn kill_while_the_claim_is_pending(trial: &Trial<'_>, start_timeout: &str) {
    let line = format!("run --storage-class stuck --size 4MiB --start-timeout {start_timeout}");
    let running = trial.sandbox.spawn(&with_our_image(&line));
    wait_for_cluster(|| trial.objects().len() == 3);
    drop(running);
}

pub fn clean_removes_a_dead_run_and_spares_what_is_unlabelled(trial: &Trial<'_>) {
    kill_while_the_claim_is_pending(trial, "1h");
    trial.create_claim("iogauge-0123abcd-0", json!({ "app": "payroll" }));
    let line = format!("clean --namespace {}", trial.namespace.name);
    trial.sandbox.run(&format!("{line} --dry-run")).exits(0).prints(&["job/iogauge-"]);
    assert_eq!(trial.objects().len(), 4);

    let cleaned = trial.sandbox.run(&format!("{line} --kept --json")).exits(0).json();
    let objects = cleaned["objects"].as_array().unwrap();
    assert_eq!(objects.iter().filter(|it| it["action"] == "removed").count(), 3, "{cleaned}");
    assert_eq!(trial.objects(), ["PersistentVolumeClaim/iogauge-0123abcd-0"]);
}
