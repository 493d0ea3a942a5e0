//! The paths that operations take to the operating system, and what the workers need for them.

use std::collections::BTreeSet;
use std::fs;

use iogauge_rigs::LoopDevice;
use serde_json::{Value, json};

use iogauge_host::prelude::*;

use crate::support::*;

fn engines_by_stream(run: &Value) -> Vec<&str> {
    run["streams"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stream| stream["engine"].as_str().unwrap())
        .collect()
}

#[test]
#[ignore = "needs io_uring, which containers often block"]
fn a_log_at_depth_1_makes_blocking_calls_beside_data_on_io_uring() {
    let sandbox = Sandbox::new();
    let streams = [
        "name = 'data'\ndepth = 32",
        "name = 'log'\ndepth = 1\nread = 0\nflush = 1",
        "name = 'follower'\ndepth = 1\nread = 0\nfollow = 'log'",
    ];
    sandbox.write(
        "w.toml",
        format!("[[test]]\n[[test.stream]]\n{}", streams.join("\n[[test.stream]]\n")),
    );
    sandbox
        .run(&format!("run t -w w.toml {SHORT_RUN} --verbose"))
        .exits(0)
        .prints(&["io_uring for data", "blocking calls for log"]);
    let run = sandbox.run("report latest --json").result()["runs"][0].take();
    assert_eq!(engines_by_stream(&run), ["io_uring", "blocking", "blocking"]);
    assert_eq!(run["engine"], "io_uring and blocking");
    assert!(run["streams"][2]["write"]["ops"].as_u64().unwrap() > 0);
}

#[test]
fn an_engine_that_is_asked_for_keeps_its_name() {
    let run =
        Sandbox::new().measure(&format!("run t {SHORT_RUN} --buffered --depth 1 --engine threads"));
    assert_eq!(run["engine"], "threads");
    assert_eq!(engines_by_stream(&run), vec!["blocking"]);
}

#[test]
fn a_pool_of_threads_keeps_a_pace_and_verifies_what_it_wrote() {
    let _alone = wait_until_alone();
    let load =
        "--size 8MiB --buffered --read 50 --flush 50 --depth 8 --verify --warmup 0 --duration 1";
    let run = Sandbox::new().measure(&format!("run t {load} --rate 1000 --burst 4"));
    assert_eq!(engines_by_stream(&run), ["threads"]);
    let due = run["total"]["ops"].as_u64().unwrap() + run["total"]["unfinished"].as_u64().unwrap();
    assert!(due >= 1000, "{due}");
    assert_eq!(run["integrity"]["damaged_blocks"], 0);
    assert!(run["other"]["commit"]["latency_ns"]["mean"].as_f64().unwrap() > 0.0);
}

/// A run of writes, and strace's log of the calls that opened and flushed its files.
struct TracedCalls {
    run: Value,
    log: String,
}

impl TracedCalls {
    /// Counts only the calls on data files.
    fn count(&self, text: &str) -> u64 {
        self.log.lines().filter(|line| line.contains(".bin") && line.contains(text)).count() as u64
    }

    fn flush_count(&self) -> u64 {
        self.run["flush"]["ops"].as_u64().unwrap()
    }
}

fn trace_calls(flags: &str) -> TracedCalls {
    let strace = "strace -f -y -o calls -e trace=fsync,fdatasync,openat,open";
    let sandbox = Sandbox::with_command_prefix(strace.split(' '));
    let run = sandbox.measure(&format!("run t {SHORT_RUN} --read 0 --depth 1 {flags}"));
    TracedCalls { run, log: sandbox.read("calls") }
}

#[test]
#[ignore = "needs strace"]
fn the_kind_of_flush_decides_the_system_call() {
    let fsync = trace_calls("--flush 1 --flush-kind fsync");
    assert_eq!(fsync.run["flush_call"], "fsync");
    assert!(fsync.count(" fsync(") >= fsync.flush_count().max(1));
    assert!(fsync.count(" fdatasync(") <= 1);

    let default = trace_calls("--flush 1");
    assert_eq!(default.count(" fsync("), 0);
    assert!(default.count(" fdatasync(") >= default.flush_count());
    assert_ne!(fsync.run["fingerprint"], default.run["fingerprint"]);

    for (flags, used, unused) in [
        ("--write-through --flush-kind O_SYNC", "O_SYNC", "O_DSYNC"),
        ("--write-through", "O_DSYNC", "O_SYNC"),
    ] {
        let calls = trace_calls(flags);
        assert!(calls.count(used) > 0);
        assert_eq!(calls.count(unused), 0);
    }
    Sandbox::new()
        .run("run t --read 0 --flush-kind fsync")
        .refuses(&["add `flush` or `write-through`"]);
}

#[test]
#[cfg(target_os = "linux")]
fn workers_are_pinned_and_the_fingerprint_stays_the_same() {
    let sandbox = Sandbox::new();
    let cpu = *System::allowed_cpus().last().unwrap();
    let load =
        "run t --size 8MiB --buffered --read 50 --depth 4 --rate 200 --warmup 0 --duration 2";
    let running = sandbox.start(&format!("{load} --cpus {cpu} --json"), 0);
    let mut allowed = Vec::new();
    for task in fs::read_dir(format!("/proc/{}/task", running.id())).unwrap() {
        let status = fs::read_to_string(task.unwrap().path().join("status")).unwrap_or_default();
        if status.contains("iogauge-worker") || status.contains("iogauge-io") {
            allowed.extend(
                status
                    .lines()
                    .find_map(|line| line.strip_prefix("Cpus_allowed_list:\t"))
                    .map(String::from),
            );
        }
    }
    assert_eq!(allowed, vec![cpu.to_string(); 4]);
    let pinned = running.finish().exits(0).result();
    assert_eq!(pinned["fingerprint"], sandbox.measure(load)["fingerprint"]);
    sandbox.run("run t --cpus 8000").refuses(&["CPU 8000 does not exist"]);
    sandbox.run("run t --cpus 3-1").refuses(&["not a list of CPUs"]);
    sandbox.run("run t --numa-node 999").refuses(&["NUMA node 999"]);
}

#[test]
#[ignore = "needs root, loop devices, AIO and io_uring"]
fn every_file_is_released_before_iogauge_exits() {
    let device = LoopDevice::new(128).unwrap();
    let mount = device.format_and_mount("ext4", &[]).unwrap();
    for engine in ["io_uring", "io_uring", "io_uring", "aio", "threads"] {
        // From the shell, so that nothing comes between the exit and the unmounting.
        let script = format!(r#""$@" && umount {0} && mount {1} {0}"#, mount.path, device.path);
        let sandbox = Sandbox::with_command_prefix(["sh", "-c", &script, "sh"]);
        sandbox
            .run(&format!("run {} {SHORT_RUN} --read 50 --engine {engine}", mount.path))
            .exits(0);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs prlimit"]
fn threads_are_planned_for_under_a_limit_on_address_space() {
    let sandbox = Sandbox::with_command_prefix(["prlimit", "--as=1000000000"]);
    let load = format!("run t {SHORT_RUN} --buffered --engine threads");
    assert_eq!(engines_by_stream(&sandbox.measure(&format!("{load} --depth 1000"))), ["threads"]);
    sandbox.run(&format!("{load} --depth 5000")).refuses(&["ulimit -v", "lower the `depth`"]);
    Sandbox::new().run(&format!("{load} --depth 60000")).refuses(&["60,000 threads"]);
}

#[test]
#[ignore = "needs root and cgroups"]
fn workers_that_would_not_fit_in_a_container_s_memory_are_refused() {
    let limit = iogauge_rigs::ControlGroup::limit_memory(200 << 20).unwrap();
    let sandbox = Sandbox::with_command_prefix(limit.command_prefix());
    let load = "run t --size 64MiB --read 70 --warmup 0 --duration 500ms";
    sandbox.run(&format!("{load} --workers 1000")).refuses(&["free memory", "`workers`"]);
    // What is accepted must also fit.
    let most = (1..20).rev().map(|step| step * 50).find(|workers| {
        sandbox.run(&format!("{load} --workers {workers} --dry-run")).code == Some(0)
    });
    sandbox.run(&format!("{load} --workers {}", most.unwrap())).exits(0);
}

#[test]
#[ignore = "needs root and loop devices"]
fn trims_that_linux_makes_one_at_a_time_are_named() {
    let device = LoopDevice::new(64).unwrap();
    let line = format!("run {0} --overwrite {0} {SHORT_RUN} --mix trim:64KiB:100", device.path);
    let run = Sandbox::new().measure(&format!("{line} --depth 8"));
    assert_contains(&run["notes"].to_string(), &["one at a time"]);
    assert_ne!(find_check(&run, "depth-held")["status"], "pass");
    assert_eq!(Sandbox::new().measure(&format!("{line} --depth 1"))["notes"], json!([]));
}

#[test]
fn a_comparison_with_commits_from_the_first_release_gives_no_verdict() {
    let sandbox = Sandbox::new();
    let verdicts = |load: &str| {
        let line =
            format!("run t --size 8MiB --warmup 0 --duration 100ms --repeat 2 {load} --json");
        let mut result = sandbox.run(&line).exits(0).result();
        sandbox.write("new.json", result.to_string());
        result["id"] = "older".into();
        result["environment"]["tool_version"] = "0.1.0".into();
        sandbox.write("old.json", result.to_string());
        let comparison = sandbox.run("compare old.json new.json --margin 99 --json").json();
        let metrics = comparison["comparisons"][0]["metrics"].as_array().unwrap();
        let verdicts: BTreeSet<String> =
            metrics.iter().map(|metric| metric["verdict"].to_string()).collect();
        (comparison["notes"].to_string(), verdicts)
    };
    let (notes, of_commits) = verdicts("--buffered --read 0 --flush 1 --depth 1");
    assert_contains(&notes, &["the before side was measured by iogauge 0.1.0", "too low"]);
    assert_eq!(of_commits, BTreeSet::from([json!("undecided").to_string()]));
    assert!(!verdicts("--buffered --depth 32").0.contains("0.1.0"));
}

#[test]
fn data_that_is_made_ahead_is_new_for_every_write() {
    let sandbox = Sandbox::new();
    sandbox.write("file", vec![0; 8 << 20]);
    let load = "--read 0 --random 0 --block-size 256KiB --depth 1 --rate 100";
    let run =
        sandbox.measure(&format!("run file --overwrite file {load} --warmup 0 --duration 300ms"));
    let written = fs::read(sandbox.path("file")).unwrap();
    let written = &written[..run["write"]["bytes"].as_u64().unwrap().min(8 << 20) as usize];
    assert_eq!(written.chunks(4096).collect::<BTreeSet<_>>().len(), written.len() / 4096);
}

#[test]
#[ignore = "needs a file system with a page cache, and fincore"]
fn permission_to_overwrite_a_file_leaves_it_in_the_page_cache() {
    let sandbox = Sandbox::new();
    sandbox.write("file", vec![1; 8 << 20]);
    let path = sandbox.path("file");
    fs::File::open(&path).unwrap().sync_all().unwrap();
    sandbox.run("run file --overwrite file --buffered --read 70 --dry-run").exits(0);
    let cached =
        iogauge_rigs::run_tool("fincore", ["-n", "-b", "-o", "RES", path.to_str().unwrap()]);
    assert!(cached.unwrap().parse::<u64>().unwrap() > 6 << 20);
}

#[test]
#[ignore = "needs QEMU and a guest kernel"]
fn workers_on_another_socket_than_the_disk_are_warned_of() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::new();
    fs::copy(&sandbox.binary, sandbox.path("iogauge")).unwrap();
    // The buffers are the only mapping of 16 MiB. Its line in numa_maps counts their pages by node.
    let script = r#"
        cp iogauge /tmp
        run="/tmp/iogauge run /dev/vda --results /tmp/results --warmup 0 --json --block-size 1MiB"
        $run --duration 200ms --cpus 0 > far.json
        $run --duration 3 --numa-node device > near.json &
        while [ -e /proc/$!/numa_maps ] && ! grep anon=4096 /proc/$!/numa_maps; do sleep 0.2; done
        wait
    "#;
    let log = iogauge_rigs::run_in_guest_with_two_numa_nodes(&sandbox.path(""), script).unwrap();
    assert_contains(&log, &["N1=4096"]);
    let result = |name: &str| serde_json::from_str::<Value>(&sandbox.read(name)).unwrap();
    let far = result("far.json");
    assert_eq!(far["environment"]["targets"][0]["devices"][0]["numa_node"], 1);
    assert_check(&far["runs"][0], "numa", "warn", &["ran on NUMA node 0", "attached to node 1"]);
    assert_check(&result("near.json")["runs"][0], "numa", "pass", &["ran on NUMA node 1"]);
}
