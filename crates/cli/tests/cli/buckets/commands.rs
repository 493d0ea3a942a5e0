//! The other commands, and the presets, on a bucket.

use std::time::Duration;

use iogauge_rigs::object_store::{Fault, Operation};

use super::*;
use crate::hosts::{LAUNCHER_FLAGS, launcher_script};

#[test]
fn quick_answers_in_one_sentence() {
    let _alone = wait_until_alone();
    let lab = mock();
    lab.run(&format!("quick {TARGET} --budget 3s --size 64MiB")).exits(0).prints(&[
        // On a busy machine, the sentence goes on to say that the budget was too short.
        "This bucket ",
        "Reads, 8 MiB, 8 at once",
        "Listings of 100 objects",
        "First byte",
    ]);
    lab.assert_nothing_is_left();
    let result = lab.run("report --json").exits(0).result();
    assert_eq!(result["runs"].as_array().unwrap().len(), 6);
    assert_eq!(result["runs"][2]["test"]["streams"][0]["files"], 500);
    assert!(count_at(&result, "/runs/4/other/list/ops") > 0);
    assert!(result["runs"][4]["test"]["flexible_time"].is_object());
}

#[test]
fn the_presets_have_their_mixes() {
    let lab = mock();
    let small = "--file-size 4KiB --size 1MiB --warmup 0 --operations 2000";
    let run = lab.run_load(&format!("-w s3-mixed {small}"), 0);
    let share = |pointers: &[&str]| {
        Value::from(pointers.iter().map(|pointer| number_at(&run, pointer)).sum::<f64>() / 2000.0)
    };
    assert_near(&share(&["/read/ops"]), 0.45, 0.12);
    assert_near(&share(&["/other/stat/ops"]), 0.30, 0.17);
    assert_near(&share(&["/write/ops", "/other/create/ops"]), 0.15, 0.27);
    assert_near(&share(&["/other/delete/ops"]), 0.10, 0.3);

    assert_store_did_well(&lab.run_load("-w s3-small --size 4MiB --warmup 0 --operations 200", 0));
    lab.store.take_counts();
    lab.run_load(
        "-w s3-backup --file-size 17MiB --size 68MiB --depth 1 --warmup 0 --operations 1",
        0,
    );
    let server = lab.store.counts();
    assert_eq!(
        server.of(Operation::UploadPart),
        2 * 5,
        "four objects are prepared, and one is written"
    );
    assert_eq!(server.downloaded_bytes >> 20, 17);
}

#[test]
fn a_sweep_shows_that_more_connections_are_faster() {
    let _alone = wait_until_alone();
    let lab = mock_with_latency(20);
    let load = "--tree read:100 --file-size 4KiB --files 16 --warmup 0 --duration 300ms";
    let line = format!("sweep {TARGET} {load} --vary depth=1,8 --repeat 1 --json");
    let result = lab.run(&line).exits(0).result();
    let iops_at = |depth: &str| {
        let mut runs = result["runs"].as_array().unwrap().iter();
        number_at(runs.find(|run| run["labels"]["depth"] == depth).unwrap(), "/total/iops")
    };
    assert!(iops_at("1") <= 1.1 / 0.020 && iops_at("8") <= 8.8 / 0.020);
    assert!(iops_at("8") > 2.0 * iops_at("1"));
    lab.assert_nothing_is_left();
}

#[test]
fn capacity_does_not_fit_a_load_that_the_latency_rules_out() {
    let lab = mock_with_latency(20);
    let load = "--tree read:100 --file-size 4KiB --files 16 --depth 8 --rate 100 --duration 100ms";
    let result =
        lab.run(&format!("capacity {TARGET} {load} --slo p50<10ms --json")).exits(3).result();
    assert_eq!(result["capacity"]["verdict"], "no");
    lab.assert_nothing_is_left();
}

#[test]
#[ignore = "needs an idle machine"]
fn capacity_finds_the_rate_that_the_latency_and_the_connections_allow() {
    let lab = mock_with_latency(20);
    let load = "--tree read:100 --file-size 4KiB --files 16 --depth 4";
    let line = format!("capacity {TARGET} {load} --slo p90<60ms --budget 10s --json");
    let result = lab.run(&line).exits(0).result();
    // No more can pass through four connections, and arrivals at random need some room.
    let share_of_limit = number_at(&result, "/capacity/iops") / (4.0 / 0.020);
    assert!((0.5..=1.0).contains(&share_of_limit), "{share_of_limit}");
    lab.assert_nothing_is_left();
}

#[test]
fn compare_finds_a_store_whose_stats_have_become_slower() {
    let lab = mock_with_latency(2);
    let load = format!("--tree stat:100 {FEW_OBJECTS} --operations 12 --repeat 5");
    lab.run_load(&format!("{load} --label before"), 0);
    lab.store.change_settings(|settings| settings.latency = Duration::from_millis(50));
    lab.run_load(&format!("{load} --label after"), 0);
    lab.run("compare before after").exits(3).prints(&["worse"]);
}

#[test]
fn compare_looks_at_each_kind_of_a_mix_and_at_throttling() {
    let lab = mock();
    let load = format!("--tree read:50,stat:50 {FEW_OBJECTS} --operations 20 --repeat 3");
    let stall = Fault::Stall(Duration::from_millis(40));
    for (label, period, fault) in [("slow", 1, stall), ("throttled", 3, Fault::Throttle)] {
        lab.store.fail_every(period, Operation::HeadObject, fault);
        lab.run_load(&format!("{load} --label {label}"), 0);
        lab.store.stop_failing();
    }
    lab.run_load(&format!("{load} --label good"), 0);
    let compare = |sides: &str| -> Value {
        serde_json::from_str(&lab.run(&format!("compare {sides} --json")).stdout).unwrap()
    };

    let document = compare("good slow");
    let mut metrics = document["comparisons"][0]["metrics"].as_array().unwrap().iter();
    let of_stats = metrics.find(|metric| metric["name"] == "stat.mean").unwrap();
    assert!(number_at(of_stats, "/after") >= 40e6, "{of_stats}");
    lab.run("compare good slow").prints(&["Mean latency of stats"]);

    for sides in ["good throttled", "throttled good"] {
        let document = compare(sides);
        assert_ne!(document["verdict"], "equivalent");
        assert_contains(&document["notes"].to_string(), &["requests were throttled after"]);
    }
}

#[test]
fn a_load_of_only_stats_has_figures_and_meets_objectives() {
    let lab = mock();
    let load = format!("--tree stat:100 {FEW_OBJECTS} --operations 20 --repeat 2");
    let line = format!("run {TARGET} {load} --slo p50<10s --slo iops>0.1");
    lab.run(&line).exits(0).prints(&["Mean of 2 runs"]);
}

#[test]
fn watch_says_that_the_store_throttled() {
    let lab = mock();
    lab.store.fail_every(2, Operation::GetObject, Fault::Throttle);
    lab.run(&format!("watch {TARGET} --duration 1")).exits(0).prints(&["the store throttled"]);
}

#[test]
fn watch_logs_a_stall_and_misses_its_objective() {
    let lab = mock();
    lab.store.fail_once_after(3, Operation::GetObject, Fault::Stall(Duration::from_millis(800)));
    lab.run(&format!("watch {TARGET} --duration 2 --slo max<500ms")).exits(3);
    let result = lab.run("report --json").result();
    assert!(count_at(&result, "/watch/targets/0/stall_count") >= 1);
    assert!(
        count_at(&result, "/runs/0/read/ops") > 0 && count_at(&result, "/runs/0/write/ops") > 0
    );
    lab.assert_nothing_is_left();
}

#[test]
#[cfg(unix)]
fn hosts_work_on_objects_of_their_own_and_their_requests_add_up() {
    let lab = mock();
    lab.write("ranks", launcher_script(2));
    lab.store.fail_every(10, Operation::HeadObject, Fault::Throttle);
    let load = format!("--tree read:40,write:20,stat:40 {FEW_OBJECTS} --operations 200 --verify");
    let run = lab.run_load(&format!("{load} {LAUNCHER_FLAGS}"), 0);
    let throttled_by_host =
        [0, 1].map(|it| count_at(&run, &format!("/hosts/{it}/requests/throttled")));
    assert!(throttled_by_host.iter().all(|count| *count > 0));
    assert_eq!(throttled_by_host.iter().sum::<u64>(), lab.store.counts().faults);
    assert_eq!(count_at(&run, "/requests/throttled"), lab.store.counts().faults);
    assert!(number_at(&run, "/read/first_byte_ns/mean") > 0.0);
    assert_check(&run, "throttling", "warn", &[]);
    assert_check(&run, "integrity", "pass", &[]);
}
