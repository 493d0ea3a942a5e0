//! The results folder, as `history` shows it.

use crate::support::*;

/// The labels of the listed results, joined into one word.
fn labels(finished: Finished) -> String {
    finished.exits(0).json()["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["label"].as_str().unwrap())
        .collect()
}

#[test]
fn results_are_filtered_and_a_test_has_a_trend() {
    let sandbox = Sandbox::new();
    sandbox.run("history").exits(0).prints(&["No saved result"]);
    let mut result = sandbox
        .run(&format!("run t {SHORT_RUN} --label c --tag patch=new --json"))
        .exits(0)
        .result();
    for (label, day, iops) in [("a", "01", 400.0), ("b", "02", 500.0)] {
        result["label"] = label.into();
        result["started_at"] = format!("2020-01-{day}T10:00:00.000Z").into();
        result["runs"][0]["total"]["iops"] = iops.into();
        result["runs"][0]["labels"]["patch"] = "old".into();
        result["environment"]["hostname"] = format!("db-{label}").into();
        sandbox.write(&format!("results/{label}.json"), result.to_string());
    }
    let filters = [
        ("--limit 9", "cba"),
        ("--limit 1", "c"),
        ("--label b", "b"),
        ("--tag patch=old", "ba"),
        ("--host db-a", "a"),
        ("--since 1h", "c"),
        ("--since 2020-01-02 --until 2020-01-02", "b"),
        ("--target t", "cba"),
        ("--target results", ""),
        ("--status failed", ""),
    ];
    for (filter, expected_labels) in filters {
        let listed = sandbox.run(&format!("history --json {filter}"));
        assert_eq!(labels(listed), expected_labels, "{filter}");
    }
    let trend = sandbox.run("history --test random-read-4KiB-depth16 --tag patch=old");
    trend.exits(0).prints(&[
        "2 runs since 2020-01-01",
        "+25.0% since the first run",
        "4 KiB random reads at depth 16",
    ]);
    sandbox.run("history --test random-read").refuses(&["random-read-4KiB-depth16"]);
    sandbox.run("history --since yesterday").refuses(&["7d"]);
    sandbox.run("history --out x.xml").refuses(&["JUnit"]);
}

#[test]
fn a_missed_objective_is_listed() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("run t {SHORT_RUN} --slo iops>1")).exits(0);
    sandbox.run(&format!("run t {SHORT_RUN} --slo iops>1 --slo max<1ns")).exits(3);
    let listed = ["Of the 2 results listed, 1 missed an objective.", "missed max<1ns"];
    sandbox.run("history").exits(0).prints(&listed);
    let trend = sandbox.run("history --test random-read-4KiB-depth16");
    trend.exits(0).prints(&["but 1 run missed an objective.", "missed max<1ns"]);
    let results = sandbox.run("history --json").json()["results"].take();
    let missed = [0, 1].map(|index| results[index]["runs"][0]["missed_objectives"].to_string());
    assert_eq!(missed, [r#"["max<1ns"]"#, "[]"]);
}

#[test]
fn machines_share_a_folder_and_damage_is_named_and_skipped() {
    let sandbox = Sandbox::new();
    let writers =
        [(); 6].map(|()| sandbox.command(&format!("run t {SHORT_RUN} --label x")).spawn().unwrap());
    assert!(writers.into_iter().all(|writer| writer.wait_with_output().unwrap().status.success()));
    let listed = sandbox.run("history --json").stdout;
    std::fs::remove_dir_all(sandbox.path("results/.index")).unwrap();
    assert_eq!(sandbox.run("history --json").stdout, listed, "the index is only a cache");

    let saved = sandbox.list("results");
    std::fs::write(&saved[1], &sandbox.read(&saved[1])[..999]).unwrap();
    std::fs::write(
        &saved[2],
        sandbox.read(&saved[2]).replacen("\"version\":1", "\"version\":99", 1),
    )
    .unwrap();
    let finished = sandbox.run("history --json");
    assert_contains(
        &finished.stderr,
        &[saved[1].to_str().unwrap(), "not a whole iogauge result", "version 99 result"],
    );
    assert_eq!(labels(finished), "xxxx");
}

#[test]
fn a_command_is_running_until_it_is_killed() {
    let sandbox = Sandbox::new();
    let running =
        sandbox.start("run --engine null --rate 100 --warmup 0 --duration 5m --label a", 0);
    let listed = &sandbox.run("history --json").exits(0).json()["results"][0];
    assert_eq!([&listed["status"], &listed["runs"][0]["status"]], ["running", "running"]);
    sandbox.run("history").exits(0).prints(&["running"]);
    assert_eq!(labels(sandbox.run("history --json --status running")), "a");
    assert_eq!(labels(sandbox.run("history --json --status interrupted")), "");
    sandbox.run("report latest").exits(0).prints(&["The test is still running"]);
    assert_eq!(sandbox.run("report latest --json").exits(0).json()["status"], "interrupted");
    running.finish_with_signal("KILL");
    assert_eq!(labels(sandbox.run("history --json --status interrupted")), "a");
    sandbox.run("report latest").exits(0).prints(&["The test was interrupted"]);
}

#[test]
fn an_xray_result_lists_only_its_main_probe_without_the_index() {
    let sandbox = Sandbox::new();
    let mut result =
        sandbox.run(&format!("run --engine null {SHORT_RUN} --repeat 3 --json")).result();
    result["kind"] = "xray".into();
    result["findings"] = serde_json::json!([]);
    result["runs"][1]["name"] = iogauge_core::schema::v1::result::MAIN_PROBE.into();
    sandbox.write("xray.json", result.to_string());
    for pass in ["making the index", "from the index"] {
        let listed = sandbox.run("history --json --results .").exits(0).json();
        assert_eq!(listed["results"][0]["runs"].as_array().unwrap().len(), 1, "{pass}");
    }
}
