//! Ordinary runs on directories and files.

use std::fs::{self, File};

use serde_json::json;

use crate::support::*;

#[test]
fn quick_runs_nine_tests_and_leaves_only_its_result() {
    let bench = Bench::new();
    let ran = bench.run("quick t --budget 3s --size 16MiB --out copy.json").exits(0);
    ran.prints(&[
        "This storage reads large files at",
        "commits a write in",
        "random-write-4KiB-depth32",
    ]);
    let result = bench.run("report latest --json").exits(0).result();
    assert_eq!(result["runs"].as_array().unwrap().len(), 9);
    assert_eq!(result["runs"][8]["flush_call"], "fdatasync");
    assert_eq!(
        fs::read(bench.path("copy.json")).unwrap(),
        fs::read(&bench.list("results")[1]).unwrap()
    );
    assert!(bench.list("t").is_empty() && bench.list("results").len() == 2, "a page and a result");
}

#[test]
fn trap_31_quick_only_reads_an_existing_file() {
    let (bench, contents) = (Bench::new(), vec![7; 2 << 20]);
    bench.write("data", &contents);
    bench.run("quick data --budget 2s").exits(0).prints(&["write tests are skipped"]);
    assert!(fs::read(bench.path("data")).unwrap() == contents);
}

#[test]
fn a_result_records_what_ran_and_where() {
    let bench = Bench::new();
    bench.write("w.toml", "block-size = \"32KiB\"\nread = 47\nrandom = 25\nrepeat = 2\nseed = 9");
    let line = format!("run t -w w.toml {BRIEF} --depth 4 --label first --tag site=north --json");
    let result = bench.run(&line).exits(0).result();
    let (run, environment) = (&result["runs"][0], &result["environment"]);
    let stream = &run["test"]["streams"][0];
    assert_eq!(
        (&result["format"], &result["status"]),
        (&json!("iogauge-result"), &json!("complete"))
    );
    assert_eq!((&stream["depth"], &stream["size_bytes"]), (&json!(4), &json!(8 << 20)));
    assert_eq!(
        stream["mix"][0],
        json!({"op": "read", "bytes": 32768, "pct": 47.0, "random_pct": 25.0})
    );
    assert_eq!((&run["seed"], &result["runs"][1]["seed"]), (&json!(9), &json!(10)));
    assert_eq!(
        (&run["labels"], &run["fingerprint"]),
        (&json!({"site": "north"}), &result["runs"][1]["fingerprint"])
    );
    assert_eq!(run["total"]["bytes"].as_u64(), run["total"]["ops"].as_u64().map(|ops| ops * 32768));
    assert!(run["flush"]["latency_ns"]["p99"].is_null());
    assert!(
        environment["kernel"].is_string()
            && environment["targets"][0]["file_system"]["cluster_bytes"].is_u64()
    );
    assert_eq!(bench.run("report first --json").result(), result);
    bench
        .run(&format!("report {}", result["id"].as_str().unwrap()))
        .exits(0)
        .prints(&["Over 2 runs", "labelled first"]);
}

#[test]
fn a_missed_objective_or_a_strict_failure_exits_3() {
    let bench = Bench::new();
    let line = format!("run --engine null {BRIEF}");
    bench
        .run(&format!("{line} --slo p99<1h --slo iops>1"))
        .exits(0)
        .prints(&["met all 2 objectives"]);
    bench
        .run(&format!("{line} --slo write.p99<1h"))
        .exits(3)
        .prints(&["MISSED write.p99<1h: not measured"]);
    bench.run(&format!("{line} --strict")).exits(3);
}

#[test]
fn trap_30_the_null_engine_is_limited_by_its_worker() {
    let run = Bench::new().measure(&format!("run --engine null {BRIEF}"));
    assert_check(
        &run,
        "generator-headroom",
        "warn",
        &["Limited by worker CPU", "of CPU per operation"],
    );
    assert!(run["cpu_ns_per_op"].as_f64() > Some(0.0));
}

#[test]
fn trap_01_unwritten_space_fails_a_check() {
    let bench = Bench::new();
    File::create(bench.path("sparse")).unwrap().set_len(8 << 20).unwrap();
    iogauge_host::file::allocate(&File::create(bench.path("reserved")).unwrap(), 8 << 20).unwrap();
    for name in ["sparse", "reserved"] {
        let run = bench.measure(&format!("run {name} {BRIEF}"));
        assert_check(&run, "data-written", "fail", &["100% of the working set"]);
    }
}

#[test]
fn trap_05_tmpfs_is_named_before_and_after() {
    let bench = Bench::within("/dev/shm");
    bench.run("run t --size 8MiB --dry-run").exits(0).prints(&["memory-backed"]);
    assert_check(
        &bench.measure(&format!("run t {BRIEF} --buffered")),
        "reached-device",
        "fail",
        &["memory-backed"],
    );
}

#[test]
fn trap_13_neither_prepared_nor_timed_writes_compress() {
    let bench = Bench::new();
    for read in [100, 0] {
        bench.measure(&format!("run t {BRIEF} --keep --read {read}"));
        let data = fs::read(&bench.data_files()[0]).unwrap();
        assert!(
            data.len() == 8 << 20
                && zstd::bulk::compress(&data, 3).unwrap().len() * 100 > data.len() * 99
        );
    }
}

#[test]
fn trap_15_paths_are_literal_and_several_targets_run_together() {
    let bench = Bench::new();
    fs::create_dir(bench.path("D:\\my disk")).unwrap();
    let run = bench.measure(&format!("run t D:\\my␣disk {BRIEF} --files 3"));
    assert!(run["targets"][1]["path"].as_str().unwrap().ends_with("/D:\\my disk"));
    assert!((0..2).all(|at| run["targets"][at]["total"]["ops"].as_u64() > Some(0)));
}

#[test]
fn a_dry_run_touches_nothing() {
    let bench = Bench::new();
    bench.run("run t --size 10MB --dry-run").exits(0).prints(&["9,998,336 bytes", "12 s to 90 s"]);
    let plan = bench.run("quick t --size 16MiB --dry-run --json --out x.json").exits(0).json();
    assert_eq!(
        (&plan["format"], &plan["targets"][0]["file_bytes"]),
        (&json!("iogauge-plan"), &json!(16 << 20))
    );
    assert!(bench.list("t").is_empty() && bench.list(".").len() == 1);
}

#[test]
fn users_text_cannot_steer_the_terminal() {
    let bench = Bench::new();
    bench.write("w.toml", "name = \"a\\u001b[2J\"\nrepeat = 2");
    let ran = bench.run(&format!("run --engine null -w w.toml {BRIEF} --label b\x1b]0;x")).exits(0);
    assert!(!ran.stdout.contains('\x1b') && !ran.stderr.contains('\x1b'));
    ran.prints(&["a\\u{1b}[2J"]);
}

#[test]
#[ignore = "needs the build folder on a block device"]
fn trap_03_a_warm_buffered_file_fails_and_an_ordinary_run_does_not() {
    let (_alone, bench) = (alone(), Bench::new());
    let direct = bench.measure("run t --size 64MiB --warmup 1 --duration 2 --read 70");
    assert_no_failed_check(&direct);
    assert_check(&direct, "reached-device", "pass", &[]);
    bench.write("warm", vec![1; 8 << 20]);
    let cached = bench.measure(&format!("run warm {BRIEF} --buffered"));
    assert_check(&cached, "reached-device", "fail", &["Not a device result", "page cache"]);
}

#[test]
#[ignore = "needs strace, AIO and io_uring"]
fn trap_38_blocked_io_uring_is_replaced_at_the_same_depth() {
    for errno in ["EPERM", "ENOSYS"] {
        let inject = format!("inject=io_uring_setup:error={errno}");
        let bench = Bench::under([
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
        let run = bench.measure(&format!("run t {BRIEF}"));
        assert_eq!(
            (&run["engine"], &run["test"]["streams"][0]["depth"]),
            (&json!("aio"), &json!(16))
        );
        assert_has(run["notes"][0].as_str().unwrap(), &["io_uring cannot start", "seccomp"]);
        assert_eq!(bench.measure(&format!("run t {BRIEF} --buffered"))["engine"], "threads");
        bench.run(&format!("run t {BRIEF} --engine io_uring")).refuses(&["io_uring cannot start"]);
    }
}

#[test]
#[ignore = "needs root and io_uring"]
fn trap_39_little_locked_memory_is_worked_around_without_root() {
    let mut bench = Bench::within(std::env::temp_dir());
    fs::copy(&bench.binary, bench.path("iogauge")).unwrap();
    iogauge_rigs::tool("chown", ["-R", "65534", bench.path(".").to_str().unwrap()]).unwrap();
    let launcher = "prlimit --memlock=65536 setpriv --reuid=65534 --regid=65534 --clear-groups";
    (bench.binary, bench.launcher) =
        (bench.path("iogauge"), launcher.split(' ').map(Into::into).collect());
    let run = bench.measure(&format!("run t {BRIEF} --depth 32"));
    assert_has(run["notes"][0].as_str().unwrap(), &["locked memory", "64 KiB"]);
    fs::create_dir(bench.path("closed")).unwrap();
    bench.run("run closed --size 8MiB").refuses(&["no permission to write"]);
}
