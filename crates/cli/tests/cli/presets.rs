//! The built-in workloads.

use serde_json::json;

use crate::support::*;

#[test]
fn every_preset_runs_scaled_down_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let listed = sandbox.run("presets --json").exits(0).json();
    assert_eq!(listed["presets"].as_array().unwrap().len(), 22);
    for name in
        listed["presets"].as_array().unwrap().iter().map(|preset| preset["name"].as_str().unwrap())
    {
        if ["orders", "mailbox", "test-vm"].contains(&name) || name.starts_with("s3-") {
            continue;
        }
        let users = if name == "vdi" { " --users 100" } else { "" };
        let finished = sandbox.run(&format!(
            "run t -w {name} --size 16MiB --depth 2 --warmup 0 --duration 500ms --json{users}"
        ));
        // Whether this machine meets a preset's objectives is not the question.
        assert!(matches!(finished.code, Some(0 | 3)), "{name}: {}", finished.stderr);
        let result = finished.result();
        let moved = |run: &serde_json::Value| {
            run["total"]["ops"].as_u64() > Some(0) || run["total"]["unfinished"].as_u64() > Some(0)
        };
        assert!(result["status"] == "complete", "{name}");
        assert!(result["runs"].as_array().unwrap().iter().any(moved), "{name}");
        assert!(sandbox.list("t").is_empty(), "{name}");
    }
}

#[test]
fn a_printed_preset_is_the_same_workload() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", sandbox.run("presets exchange").exits(0).stdout);
    let test_of = |name: &str| {
        sandbox.run(&format!("run t -w {name} --size 8MiB --dry-run --json")).exits(0).json()["tests"]
            [0]
        .take()
    };
    let test = test_of("mine.toml");
    assert_eq!(test, test_of("exchange"));
    assert_eq!(test["slo"], json!(["database.read.mean<20ms", "log.write.mean<10ms"]));
    assert_eq!(
        test["streams"][1]["follow"],
        json!({"stream": "database", "op": "write", "ratio": 0.32})
    );
    sandbox.run("run t -w exchang").refuses(&["did you mean `exchange`"]);
}
