//! Results that release 0.2.0 saved from pods. These tests need no cluster.

use crate::compatibility::{assert_keeps_fields, read_json};
use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1-0.2.0/pods");

/// Returns a sandbox that has the fixture under this name.
fn open_whole(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::copy(format!("{FIXTURES}/{name}"), sandbox.path(name)).unwrap();
    let line = format!("report {name} --json --out r.html --out r.xlsx --out r.md");
    assert_keeps_fields(&sandbox.run(&line).exits(0).result(), &read_json(&sandbox, name), name);
    sandbox
}

#[test]
fn a_run_in_pods_opens_whole_and_is_redacted_on_request() {
    let sandbox = open_whole("run.json");
    sandbox.run("report run.json").exits(0).prints(&["standard", "rig.test/loop", "node1"]);
    let pod = read_json(&sandbox, "run.json")["environment"]["pods"][0].take();
    let redacted = sandbox.run("report run.json --redact --json").exits(0).stdout;
    for private in [&pod["node"], &pod["namespace"], &pod["volume"]["volume_name"]] {
        assert!(!redacted.contains(private.as_str().unwrap()), "{private}");
    }
}

#[test]
fn a_watch_that_lost_a_pod_opens_whole_and_says_so() {
    let finished = open_whole("watch.json").run("report watch.json").exits(0);
    finished.prints(&["pod-1:/volume was lost", "undecided"]);
}
