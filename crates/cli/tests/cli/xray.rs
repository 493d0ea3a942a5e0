//! `xray` on real storage whose limits are known.

use iogauge_rigs::{Browser, ControlGroup, IoLimit, LoopDevice, SlowDisk, run_in_guest};
use serde_json::Value;

use crate::support::{Sandbox, assert_near, wait_until_alone};

#[track_caller]
fn finding<'a>(result: &'a Value, id: &str) -> &'a Value {
    let matching =
        result["findings"].as_array().unwrap().iter().find(|finding| finding["id"] == id);
    matching.unwrap_or_else(|| panic!("no {id}: {}", messages(result)))
}

fn messages(result: &Value) -> String {
    let all =
        ["findings", "not_found"].into_iter().flat_map(|list| result[list].as_array().unwrap());
    all.map(|finding| format!("\n{}: {}", finding["id"], finding["message"])).collect()
}

#[test]
fn a_plan_states_its_limits_and_bad_ones_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("xray t --dry-run --write-limit 100MiB").exits(0).prints(&[
        "up to 5 min",
        "25 MiB",
        "At most 100 MiB will be written",
    ]);
    sandbox.run("xray t --budget 5s").refuses(&["20s or more"]);
    sandbox.run("xray t --write-limit 1MiB").refuses(&["size"]);
    sandbox.run("xray t --raid 7").refuses(&["not a RAID level"]);
    assert!(sandbox.list("t").is_empty());
}

#[test]
#[ignore = "needs root, loop devices and Chromium"]
fn unknown_caps_are_found_in_forty_seconds() {
    let _alone = wait_until_alone();
    let device = LoopDevice::new(256).unwrap();
    let io_limit = ControlGroup::limit_io(
        &[&device],
        &[IoLimit::Iops(730), IoLimit::BytesPerSecond(23_000_000)],
    )
    .unwrap();
    let sandbox = Sandbox::with_command_prefix(io_limit.command_prefix());
    let result = sandbox
        .run(&format!("xray {0} --overwrite {0} --budget 40s --json", device.path))
        .exits(0)
        .result();
    eprintln!("{}", messages(&result));
    assert_near(&finding(&result, "iops-cap")["value"], 730.0, 0.05);
    assert_near(&finding(&result, "bandwidth-cap")["value"], 23e6, 0.05);
    assert_near(&finding(&result, "iops-cap")["details"]["crossing_bytes"], 23e6 / 730.0, 0.1);
    for id in ["burst", "write-cliff", "compression"] {
        assert!(result["findings"].as_array().unwrap().iter().all(|finding| finding["id"] != id));
    }
    sandbox
        .run("report --out xray.html")
        .exits(0)
        .prints(&["This storage has a cap of 7", "Not found, or not ruled out"]);
    let drawn = crate::screens::drawn_charts(&mut Browser::start().unwrap(), &sandbox, "xray.html");
    assert!(drawn.contains("IOPS cap") && drawn.contains("Throughput cap"), "{drawn}");
}

#[test]
#[ignore = "needs root and FUSE"]
fn the_cache_of_a_slow_disk_is_sized_by_reading_alone() {
    let _alone = wait_until_alone();
    let disk = SlowDisk::new(2 << 30, 48 << 20).unwrap();
    let result =
        Sandbox::new().run(&format!("xray {} --budget 30s --json", disk.path)).exits(0).result();
    eprintln!("{}", messages(&result));
    assert_near(&finding(&result, "read-cache")["value"], f64::from(48 << 20), 0.25);
    assert!(result["runs"].as_array().unwrap().iter().all(|run| run["write"]["ops"] == 0));
}

#[test]
#[ignore = "needs root, QEMU and a guest kernel"]
fn both_levels_of_a_burst_are_found() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::new();
    std::fs::copy(&sandbox.binary, sandbox.path("iogauge")).unwrap();
    let script = "./iogauge xray /dev/vda --budget 40s --results /tmp --json > result.json";
    let log = run_in_guest(
        &sandbox.path(""),
        script,
        1,
        "iops-total=300,iops-total-max=900,iops-total-max-length=5",
    )
    .unwrap();
    let result: Value = serde_json::from_str(&sandbox.read("result.json")).expect(&log);
    eprintln!("{}", messages(&result));
    assert_near(&finding(&result, "burst")["value"], 900.0, 0.1);
    assert_near(&finding(&result, "burst")["details"]["baseline_iops"], 300.0, 0.1);
}
