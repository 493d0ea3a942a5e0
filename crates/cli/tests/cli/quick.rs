//! What `quick` concludes, and how it spends its time.

use std::fs;

use flate2::read::GzDecoder;
use iogauge_rigs::{ControlGroup, LoopDevice};
use serde_json::{Value, json};

use crate::hosts::{LAUNCHER_FLAGS, launcher_script};
use crate::support::*;

const FIRST_RELEASE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/results/quick.json.gz");

/// Writes the result of the first release as `old.json`, and returns it.
fn unpack_old_result(sandbox: &Sandbox) -> Value {
    let packed = fs::read(FIRST_RELEASE).unwrap();
    let text = std::io::read_to_string(GzDecoder::new(&packed[..])).unwrap();
    sandbox.write("old.json", &text);
    serde_json::from_str(&text).unwrap()
}

/// One field of each use: etcd, a busy etcd, a database log and virtual desktops.
fn of_uses(result: &Value, field: &str) -> Vec<Value> {
    result["quick"]["uses"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
fn a_result_of_the_first_release_gets_its_meaning_and_keeps_its_fingerprints() {
    let sandbox = Sandbox::new();
    let old = unpack_old_result(&sandbox);
    let reported = sandbox.run("report old.json --json").exits(0).result();
    assert_eq!(reported["quick"]["looks_like_host_memory"], true);
    assert_eq!(
        of_uses(&reported, "cause"),
        ["not-measured", "not-measured", "looks-like-memory", "looks-like-memory"]
    );
    sandbox.run("report old.json").exits(0).prints(&["the host's memory", "burst credits"]);

    let new =
        sandbox.run("quick t --budget 3s --size 8MiB --json --out new.json").exits(0).result();
    assert_eq!(new["fingerprint"], old["fingerprint"]);
    for (index, old_run) in old["runs"].as_array().unwrap().iter().enumerate() {
        assert_eq!(new["runs"][index]["name"], old_run["name"]);
        assert_eq!(new["runs"][index]["fingerprint"], old_run["fingerprint"]);
    }
    // A fraction of a second is too short for any verdict.
    assert!(!of_uses(&new, "verdict").contains(&json!("meets")));
    let compared = sandbox.run("compare old.json new.json --json").json();
    assert_eq!(compared["comparisons"].as_array().unwrap().len(), 9);
    assert!(!compared["differences"].to_string().contains("workload."), "{compared}");

    let joined = sandbox.run("report old.json new.json --json").exits(0).result();
    assert!(joined["quick"].is_null());
    let redacted = sandbox.run("report new.json --redact --json").exits(0).result();
    assert_eq!(of_uses(&redacted, "citation"), of_uses(&new, "citation"));
    let path = new["environment"]["targets"][0]["path"].as_str().unwrap();
    assert!(new["quick"].to_string().contains(path) && !redacted.to_string().contains(path));

    let mut newer = new.clone();
    newer["quick"]["behaves_like"] = json!("a-class-of-a-later-release");
    sandbox.write("newer.json", newer.to_string());
    let reopened = sandbox.run("report newer.json --json").exits(0).result();
    assert_eq!(of_uses(&reopened, "cause"), of_uses(&new, "cause"));
}

#[test]
fn a_target_that_is_only_read_or_is_memory_meets_no_need() {
    let sandbox = Sandbox::new();
    sandbox.write("data", vec![7; 2 << 20]);
    let read_only = sandbox.run("quick data --duration 50ms --warmup 0 --json").exits(0).result();
    assert_eq!(of_uses(&read_only, "cause"), ["read-only"; 4]);

    let in_memory = Sandbox::in_directory("/dev/shm");
    let line = "quick t --size 8MiB --duration 50ms --warmup 0 --json";
    let result = in_memory.run(line).exits(0).result();
    assert_eq!(result["quick"]["memory_sign"], "memory-backed");
    assert_eq!(of_uses(&result, "verdict"), ["undecided"; 4]);
    assert_eq!(number_at(&result, "/runs/9/test/duration_s"), 0.05);
}

#[test]
fn hosts_get_fixed_times_and_each_is_judged() {
    let sandbox = Sandbox::new();
    sandbox.write("ranks", launcher_script(2));
    let line = format!("quick t --size 4MiB --budget 2s --json {LAUNCHER_FLAGS}");
    let result = sandbox.run(&line).exits(0).result();
    for run in result["runs"].as_array().unwrap() {
        let time = &run["test"]["flexible_time"];
        assert_eq!(time["min_s"], time["max_s"]);
        assert!(number_at(run, "/hosts/1/duration_s") >= number_at(time, "/min_s") - 0.001);
    }
    assert!(result["quick"]["uses"][0]["needs"][0]["hostname"].is_string());
    assert!(!of_uses(&result, "verdict").contains(&json!("meets")));
}

#[test]
#[ignore = "needs root, loop devices and cgroups"]
fn a_capped_disk_is_recognised_and_its_true_rate_is_measured() {
    let _alone = wait_until_alone();
    let device = LoopDevice::new(256).unwrap();
    let io_limit = ControlGroup::limit_iops(&[&device], 500).unwrap();
    let line = format!("quick /dev/{} --budget 15s --json", device.name());
    let result =
        Sandbox::with_command_prefix(io_limit.command_prefix()).run(&line).exits(0).result();
    assert_eq!(result["quick"]["behaves_like"], "capped-volume", "{}", result["quick"]);
    assert_near(&result["quick"]["uses"][3]["needs"][0]["value"], 500.0, 0.1);
}
