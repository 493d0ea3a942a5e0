//! Pods as the clients of a bucket.

use iogauge_rigs::object_store::{ACCESS_KEY, ObjectServer, ObjectStore, SECRET_KEY, TARGET};

use super::trial::*;
use crate::support::*;

pub fn pods_test_a_bucket_and_no_key_is_stored(trial: &Trial<'_>) {
    let store = ObjectServer::start_on_node(trial.namespace.cluster).unwrap();
    let mut sandbox = Sandbox::with_command_prefix(trial.sandbox.command_prefix.clone());
    sandbox.environment = store.client_environment();
    let line = format!(
        "run {TARGET} --pods 2 --tree read:50,write:50 --file-size 4KiB --files 8 --depth 2 \
         --rate 20 --warmup 0 --duration 10m --verify --json"
    );
    let running = sandbox.start(&with_our_image(&line), 1);
    let objects = trial.kubectl("get jobs,pods,secrets,configmaps,events --output json");
    assert_contains(&objects, &["wait-for-agent"]);
    assert!(trial.list("persistentvolumeclaims").is_empty());
    assert!(!store.leftovers().unwrap().is_empty(), "the pods have written to this bucket");

    let finished = running.finish_with_signal("INT").exits(130);
    for text in [&objects, &finished.stdout, &finished.stderr] {
        assert!(!text.contains(SECRET_KEY) && !text.contains(ACCESS_KEY), "{text}");
    }
    let result = finished.result();
    for pod_index in 0..2 {
        assert!(number_at(&result, &format!("/runs/0/hosts/{pod_index}/total/ops")) > 0.0);
    }
    assert_eq!(store.leftovers().unwrap(), []);
    trial.assert_nothing_is_left();
}
