//! Ordinary runs on directories and files.

use std::fs::{self, File};

use serde_json::json;

use iogauge_host::prelude::*;

use crate::support::*;

#[test]
fn quick_runs_ten_tests_and_leaves_only_its_result() {
    let sandbox = Sandbox::new();
    let finished = sandbox.run("quick t --budget 3s --size 16MiB --out copy.json").exits(0);
    finished.prints(&[
        "Common uses",
        "Commits, 4 KiB, one at a time",
        "Random writes, 4 KiB, 32 at once",
    ]);
    let result = sandbox.run("report latest --json").exits(0).result();
    assert_eq!(result["runs"].as_array().unwrap().len(), 10);
    assert_eq!(result["runs"][8]["flush_call"], "fdatasync");
    assert_eq!(
        fs::read(sandbox.path("copy.json")).unwrap(),
        fs::read(&sandbox.list("results")[1]).unwrap()
    );
    assert!(sandbox.list("t").is_empty(), "a page and a result");
    assert!(sandbox.list("results").len() == 2, "a page and a result");
}

#[test]
fn quick_only_reads_an_existing_file() {
    let sandbox = Sandbox::new();
    let contents = vec![7; 2 << 20];
    sandbox.write("data", &contents);
    sandbox.run("quick data --budget 2s").exits(0).prints(&["write tests are skipped"]);
    assert!(fs::read(sandbox.path("data")).unwrap() == contents);
}

#[test]
fn a_result_records_what_ran_and_where() {
    let sandbox = Sandbox::new();
    sandbox.write("w.toml", "block-size = \"32KiB\"\nread = 47\nrandom = 25\nrepeat = 2\nseed = 9");
    let line =
        format!("run t -w w.toml {SHORT_RUN} --depth 4 --label first --tag site=north --json");
    let result = sandbox.run(&line).exits(0).result();
    let run = &result["runs"][0];
    let environment = &result["environment"];
    let stream = &run["test"]["streams"][0];
    assert_eq!(result["format"], "iogauge-result");
    assert_eq!(result["status"], "complete");
    assert_eq!(stream["depth"], 4);
    assert_eq!(stream["size_bytes"], 8 << 20);
    assert_eq!(
        stream["mix"][0],
        json!({"op": "read", "bytes": 32768, "pct": 47.0, "random_pct": 25.0})
    );
    assert_eq!(run["seed"], 9);
    assert_eq!(result["runs"][1]["seed"], 10);
    assert_eq!(run["labels"], json!({"site": "north"}));
    assert_eq!(run["fingerprint"], result["runs"][1]["fingerprint"]);
    assert_eq!(run["total"]["bytes"].as_u64(), run["total"]["ops"].as_u64().map(|ops| ops * 32768));
    assert!(run["flush"]["latency_ns"]["p99"].is_null());
    assert!(environment["kernel"].is_string());
    assert!(environment["targets"][0]["file_system"]["cluster_bytes"].is_u64());
    assert_eq!(sandbox.run("report first --json").result(), result);
    sandbox
        .run(&format!("report {} --verbose", result["id"].as_str().unwrap()))
        .exits(0)
        .prints(&["Over 2 runs", "labelled first"]);
}

#[test]
fn a_missed_objective_or_a_strict_failure_exits_3() {
    let sandbox = Sandbox::new();
    let line = format!("run --engine null {SHORT_RUN}");
    sandbox
        .run(&format!("{line} --slo p99<1h --slo iops>1"))
        .exits(0)
        .prints(&["met both objectives"]);
    sandbox
        .run(&format!("{line} --slo write.p99<1h"))
        .exits(3)
        .prints(&["not measured MISSED write.p99<1h"]);
    sandbox.run(&format!("{line} --strict")).exits(3);
}

#[test]
fn the_null_engine_is_limited_by_its_worker() {
    let run = Sandbox::new().measure(&format!("run --engine null {SHORT_RUN}"));
    assert_check(
        &run,
        "generator-headroom",
        "warn",
        &["The CPU limited the test", "of CPU per operation"],
    );
    assert!(run["cpu_ns_per_op"].as_f64() > Some(0.0));
}

#[test]
fn unwritten_space_fails_a_check() {
    let sandbox = Sandbox::new();
    File::create(sandbox.path("sparse")).unwrap().set_len(8 << 20).unwrap();
    System::allocate(&File::create(sandbox.path("reserved")).unwrap(), 8 << 20).unwrap();
    for name in ["sparse", "reserved"] {
        let run = sandbox.measure(&format!("run {name} {SHORT_RUN}"));
        assert_check(&run, "data-written", "fail", &["100% of the working set"]);
    }
}

#[test]
fn tmpfs_is_named_before_and_after() {
    let sandbox = Sandbox::in_directory("/dev/shm");
    sandbox.run("run t --size 8MiB --dry-run").exits(0).prints(&["memory-backed"]);
    assert_check(
        &sandbox.measure(&format!("run t {SHORT_RUN} --buffered")),
        "reached-device",
        "fail",
        &["memory-backed"],
    );
}

#[test]
fn neither_prepared_nor_timed_writes_compress() {
    let sandbox = Sandbox::new();
    for read in [100, 0] {
        sandbox.measure(&format!("run t {SHORT_RUN} --keep --read {read}"));
        let data = fs::read(&sandbox.data_files()[0]).unwrap();
        assert!(data.len() == 8 << 20);
        assert!(zstd::bulk::compress(&data, 3).unwrap().len() * 100 > data.len() * 99);
    }
}

#[test]
fn paths_are_literal_and_several_targets_run_together() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("D:\\my disk")).unwrap();
    let run = sandbox.measure(&format!("run t D:\\my␣disk {SHORT_RUN} --files 3"));
    assert!(run["targets"][1]["path"].as_str().unwrap().ends_with("/D:\\my disk"));
    assert!((0..2).all(|index| run["targets"][index]["total"]["ops"].as_u64() > Some(0)));
}

#[test]
fn a_dry_run_touches_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .run("run t --size 10MB --dry-run")
        .exits(0)
        .prints(&["9,998,336 bytes", "12 s to 90 s"]);
    let plan = sandbox.run("quick t --size 16MiB --dry-run --json --out x.json").exits(0).json();
    assert_eq!(plan["format"], "iogauge-plan");
    // The file has 16 MiB, and the log has 4.6 MB.
    assert_near(&plan["targets"][0]["file_bytes"], f64::from(16 << 20) + 4.6e6, 0.005);
    assert!(sandbox.list("t").is_empty());
    assert!(sandbox.list(".").len() == 1);
}

#[test]
fn users_text_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("w.toml", "name = \"a\\u001b[2J\"\nrepeat = 2");
    let finished =
        sandbox.run(&format!("run --engine null -w w.toml {SHORT_RUN} --label b\x1b]0;x")).exits(0);
    assert!(!finished.stdout.contains('\x1b'));
    assert!(!finished.stderr.contains('\x1b'));
    finished.prints(&["a\\u{1b}[2J"]);
}

#[test]
#[ignore = "needs the build folder on a block device"]
fn a_warm_buffered_file_fails_and_an_ordinary_run_does_not() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::new();
    let direct = sandbox.measure("run t --size 64MiB --warmup 1 --duration 2 --read 70");
    assert_no_failed_check(&direct);
    assert_check(&direct, "reached-device", "pass", &[]);
    sandbox.write("warm", vec![1; 8 << 20]);
    let cached = sandbox.measure(&format!("run warm {SHORT_RUN} --buffered"));
    assert_check(&cached, "reached-device", "fail", &["not the speed of the device", "page cache"]);
}

#[test]
#[ignore = "needs strace, AIO and io_uring"]
fn blocked_io_uring_is_replaced_at_the_same_depth() {
    for errno in ["EPERM", "ENOSYS"] {
        let inject = format!("inject=io_uring_setup:error={errno}");
        let sandbox = Sandbox::with_command_prefix([
            "strace",
            "-f",
            "-o",
            "/dev/null",
            "--seccomp-bpf",
            "-e",
            "trace=io_uring_setup",
            "-e",
            &inject,
        ]);
        let run = sandbox.measure(&format!("run t {SHORT_RUN}"));
        assert_eq!(run["engine"], "aio");
        assert_eq!(run["test"]["streams"][0]["depth"], 16);
        assert_contains(run["notes"][0].as_str().unwrap(), &["io_uring cannot start", "seccomp"]);
        assert_eq!(sandbox.measure(&format!("run t {SHORT_RUN} --buffered"))["engine"], "threads");
        sandbox
            .run(&format!("run t {SHORT_RUN} --engine io_uring"))
            .refuses(&["io_uring cannot start"]);
    }
}

#[test]
#[ignore = "needs root and io_uring"]
fn little_locked_memory_is_worked_around_without_root() {
    let mut sandbox = Sandbox::in_directory(std::env::temp_dir());
    fs::copy(&sandbox.binary, sandbox.path("iogauge")).unwrap();
    iogauge_rigs::run_tool("chown", ["-R", "65534", sandbox.path(".").to_str().unwrap()]).unwrap();
    let launcher = "prlimit --memlock=65536 setpriv --reuid=65534 --regid=65534 --clear-groups";
    sandbox.binary = sandbox.path("iogauge");
    sandbox.command_prefix = launcher.split(' ').map(Into::into).collect();
    let run = sandbox.measure(&format!("run t {SHORT_RUN} --depth 32"));
    assert_contains(run["notes"][0].as_str().unwrap(), &["locked memory", "64 KiB"]);
    fs::create_dir(sandbox.path("closed")).unwrap();
    sandbox.run("run closed --size 8MiB").refuses(&["no permission to write"]);
}
