//! Many hosts, over real sshd, Open MPI and Slurm.

use std::time::Instant;

use iogauge_rigs::{Cluster, ControlGroup, LoopDevice};
use serde_json::Value;

use crate::support::*;

/// Uses the file `ranks` as the launcher. A test writes `launcher_script` to it.
pub const LAUNCHER_FLAGS: &str = "--listen 127.0.0.1 --launcher sh␣ranks";

const REAL_LAUNCHERS: [&str; 2] =
    ["mpirun␣--allow-run-as-root␣--oversubscribe␣--mca␣oob_tcp_if_include␣lo␣-np␣4", "srun␣-n␣4"];

/// A stand-in for `mpirun`, which starts this many ranks on this machine.
pub fn launcher_script(count: u32) -> String {
    format!(
        "for rank in $(seq 0 {}); do PMI_RANK=$rank PMI_SIZE={count} \"$@\" & done; wait",
        count - 1
    )
}

fn sandbox_with_three_ranks() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("ranks", launcher_script(3));
    sandbox
}

fn hosts(run: &Value) -> &Vec<Value> {
    run["hosts"].as_array().unwrap()
}

#[test]
fn hosts_share_the_rate_and_their_counts_add_up() {
    let sandbox = sandbox_with_three_ranks();
    sandbox.write("w.toml", "[[test]]\n[[test.stream]]\nname = 'all'\nrate = 300\n[[test.stream]]\nname = 'one'\non = '2'\nread = 0\nrate = 50\nverify = true");
    let run = sandbox
        .measure(&format!("run t -w w.toml --size 8MiB --warmup 0 --duration 2 {LAUNCHER_FLAGS}"));
    assert_near(&run["streams"][0]["total"]["iops"], 300.0, 0.2);
    assert_eq!(
        hosts(&run).iter().map(|host| number_at(host, "/total/ops")).sum::<f64>(),
        number_at(&run, "/total/ops")
    );
    assert_eq!(
        hosts(&run).iter().map(|host| number_at(host, "/total/latency_ns/max")).fold(0.0, f64::max),
        number_at(&run, "/total/latency_ns/max")
    );
    assert_eq!(
        Vec::from_iter(hosts(&run).iter().map(|host| host["write"]["ops"].as_u64().unwrap() > 0)),
        [false, false, true]
    );
    assert_check(&run, "integrity", "pass", &[]);
    assert!(sandbox.list("t").is_empty());
    let name = hosts(&run)[1]["name"].as_str().unwrap();
    sandbox.run("report").exits(0).prints(&["3 hosts together did", name]);
    sandbox.run("report --verbose").exits(0).prints(&["from 3 hosts"]);
    assert!(
        !sandbox.run("report --redact --json").exits(0).stdout.contains(&format!("\"{name}\""))
    );
    sandbox
        .run(&format!("sweep t {SHORT_RUN} --vary hosts=1,3 --repeat 1 {LAUNCHER_FLAGS}"))
        .exits(0)
        .prints(&["Scaling"]);
}

#[test]
fn each_host_keeps_to_its_own_part_and_applies_the_safety_rules() {
    let sandbox = sandbox_with_three_ranks();
    sandbox.write("shared; touch x", vec![0; 6 << 20]);
    let line = format!(
        "run shared;␣touch␣x --read 0 --random 0 --block-size 64KiB --size 1MiB --warmup 0 --duration 500ms {LAUNCHER_FLAGS}"
    );
    sandbox.run(&line).refuses(&["would destroy"]);
    let host = iogauge_rigs::run_tool("uname", ["-n"]).unwrap();
    sandbox.run(&format!("{line} --overwrite shared;␣touch␣x")).refuses(&["HOST:PATH"]);
    sandbox.run(&format!("{line} --overwrite {host}:shared;␣touch␣x")).exits(0);
    let written = Vec::from_iter(
        std::fs::read(sandbox.path("shared; touch x"))
            .unwrap()
            .chunks(1 << 20)
            .map(|part| part[..64] != [0; 64]),
    );
    assert!(written == [true, false, true, false, true, false]);
    assert!(!sandbox.path("x").exists());
    sandbox.run("run t --hosts a;b").refuses(&["not a valid host name"]);
    sandbox.run("run t --hosts=-oProxyCommand=x").refuses(&["not a valid host name"]);
    sandbox.run("run t --host-count 2").refuses(&["--hosts"]);
}

#[test]
fn a_host_whose_command_is_slow_is_a_straggler() {
    let _alone = wait_until_alone();
    let sandbox = sandbox_with_three_ranks();
    sandbox.write("task", "if [ $PMI_RANK = 1 ]; then sleep 0.9; else sleep 0.1; fi");
    let result = sandbox
        .run(&format!("run --warmup 0 --duration 3 --json {LAUNCHER_FLAGS} -- sh task"))
        .exits(0)
        .result();
    let run = &result["runs"][0];
    assert_eq!(hosts(run)[1]["is_straggler"], true);
    assert_check(run, "stragglers", "warn", &[hosts(run)[1]["name"].as_str().unwrap()]);
}

#[test]
fn quick_runs_on_hosts() {
    let line = format!("quick t --size 4MiB --warmup 0 --duration 100ms --json {LAUNCHER_FLAGS}");
    assert_eq!(hosts(&sandbox_with_three_ranks().run(&line).exits(0).result()["runs"][8]).len(), 3);
}

#[test]
fn a_launcher_that_waits_in_a_queue_is_ended_by_an_interrupt() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ranks",
        "trap 'touch ended; exit' TERM; kill -INT $PPID; for _ in $(seq 600); do sleep 0.1; done",
    );
    sandbox.run(&format!("run t {LAUNCHER_FLAGS}")).exits(130);
    assert!(sandbox.path("ended").exists());
}

#[test]
fn an_agent_without_the_secret_does_not_join() {
    let sandbox = Sandbox::new();
    sandbox
        .run("run t --listen 127.0.0.1 --launcher env␣IOGAUGE_SECRET=guess␣PMI_RANK=0␣PMI_SIZE=1")
        .refuses(&["no agent joined", "secret"]);
}

/// Starts four hosts that are reached by SSH, and returns them with the flags that name them. Each
/// host runs `script`, with its own number in `$n`, before it starts the agent.
pub fn start_ssh_hosts(script: &str) -> (Cluster, Sandbox, String) {
    let cluster = Cluster::start().unwrap();
    let sandbox = Sandbox::with_command_prefix(cluster.command_prefix());
    let wrapper = format!(
        "#!/bin/sh\nset -- $SSH_CONNECTION; n=${{3##*.}}; echo $$ > pid$n\n{script}\nexec {} agent",
        sandbox.binary.display()
    );
    std::fs::write(format!("{}/iogauge", cluster.dir), wrapper).unwrap();
    cluster.run("chmod +x iogauge").unwrap();
    let flags = format!("--ssh ssh␣-F␣{}/ssh --hosts h1,h2,h3,h4", cluster.dir);
    (cluster, sandbox, flags)
}

#[test]
#[ignore = "needs root, sshd, faketime and loop devices"]
fn four_capped_hosts_total_two_thousand_whatever_their_clocks() {
    let _alone = wait_until_alone();
    let disks = [0; 4].map(|_| LoopDevice::new(64).unwrap());
    let io_limit = ControlGroup::limit_iops(&disks.each_ref(), 500).unwrap();
    let clock = "[ $n = 4 ] && export LD_PRELOAD=$(ls /usr/lib/*/faketime/libfaketimeMT.so.1) FAKETIME_TIMESTAMP_FILE=$PWD/clock FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1";
    let (cluster, sandbox, flags) =
        start_ssh_hosts(&format!("echo $$ > {}\n{clock}", io_limit.command_prefix()[3]));
    cluster.run("echo +49s > clock").unwrap();
    sandbox.write(
        "hosts",
        String::from_iter(
            (1..).zip(&disks).map(|(number, disk)| format!("h{number} {} # a disk\n", disk.path)),
        ),
    );
    let running = sandbox.start(
        &format!(
            "run {} --warmup 1 --duration 6 --json",
            flags.replace("--hosts h1,h2,h3,h4", "--hosts-file hosts")
        ),
        2,
    );
    cluster.run("echo -1h > next && mv next clock").unwrap();
    let run = &running.finish().exits(0).result()["runs"][0];
    assert_near(&run["total"]["iops"], 2000.0, 0.03);
    assert_near(&hosts(run)[3]["clock_offset_s"], 49.0, 0.02);
    let starts = || hosts(run).iter().map(|host| number_at(host, "/start_offset_s"));
    assert!(starts().fold(f64::MIN, f64::max) - starts().fold(f64::MAX, f64::min) < 0.05);
    assert_check(run, "hosts-together", "pass", &["clock of h4"]);
    assert_check(run, "stragglers", "pass", &[]);
}

#[test]
#[ignore = "needs root and sshd"]
fn a_killed_host_a_cut_link_and_a_killed_coordinator_each_end_well() {
    let _alone = wait_until_alone();
    let (cluster, sandbox, flags) = start_ssh_hosts("");
    let line = format!(
        "run {} {flags} --size 8MiB --rate 400 --warmup 0 --duration 6 --json",
        sandbox.path("t").display()
    );
    for (failure, directories_left) in
        [("kill -KILL $(cat pid2)", 1), ("ip addr del 10.9.0.2/32 dev lo", 0)]
    {
        let running = sandbox.start(&line, 1);
        cluster.run(failure).unwrap();
        let result = running.finish().exits(1).result();
        let run = &result["runs"][0];
        assert_contains(run["error"].as_str().unwrap(), &["h2", "lost"]);
        assert!(result["status"] == "failed", "{}", run["duration_s"]);
        assert!((0.9..5.0).contains(&number_at(run, "/duration_s")), "{}", run["duration_s"]);
        assert_near(&hosts(run)[0]["total"]["ops"], 600.0, 0.05);
        wait_until(|| sandbox.list("t").len() == directories_left);
        sandbox.run("clean t").exits(0);
    }
    let running = sandbox.start(&line.replace("h2,", ""), 1);
    assert_eq!(sandbox.list("t").len(), 3);
    let start = Instant::now();
    running.finish_with_signal("KILL");
    wait_until(|| sandbox.list("t").is_empty());
    assert!(start.elapsed().as_secs() < 10);
}

#[test]
#[ignore = "needs root and sshd"]
fn hosts_are_named_before_any_load_and_get_a_copy_if_they_lack_one() {
    let _alone = wait_until_alone();
    let (cluster, sandbox, flags) = start_ssh_hosts(
        "[ $n = 3 ] && echo '{\"iogauge_agent\":\"0.0.1\",\"hostname\":\"old\"}' && exec cat",
    );
    let line = format!("run {} {SHORT_RUN} {flags}", sandbox.path("t").display());
    sandbox.run(&format!("{line},h5")).refuses(&["h3 has iogauge 0.0.1", "cannot reach h5"]);
    cluster.run("rm iogauge").unwrap();
    let line = line.replace(",h2,h3,h4", "");
    sandbox.run(&format!("{line} --dry-run")).refuses(&["has no iogauge"]);
    assert!(sandbox.list("results").is_empty());
    assert!(number_at(&sandbox.measure(&line), "/total/ops") > 0.0);
    cluster.run("test -x .cache/iogauge/agent-*").unwrap();
}

#[test]
#[ignore = "needs root, Open MPI and Slurm"]
fn each_rank_of_mpirun_and_srun_is_a_host() {
    let _alone = wait_until_alone();
    let mut cluster = Cluster::start().unwrap();
    cluster.start_slurm().unwrap();
    let sandbox = Sandbox::with_command_prefix(cluster.command_prefix());
    for launcher in REAL_LAUNCHERS {
        let run = sandbox.measure(&format!(
            "run t --size 8MiB --rate 400 --warmup 0 --duration 2 --launcher {launcher}"
        ));
        assert_eq!(hosts(&run).len(), 4);
        assert_near(&run["total"]["iops"], 400.0, 0.05);
    }
    let found = sandbox
        .run("capacity t --size 8MiB --slo p99<1s --budget 8s --json --launcher srun␣-n␣2")
        .exits(0)
        .result();
    assert!(number_at(&found, "/capacity/iops") > 0.0);
    assert!(sandbox.list("t").is_empty());
}

#[test]
#[ignore = "needs root, Open MPI and two CPUs"]
fn mpirun_binds_an_agent_to_a_core_only_on_request_and_the_result_says_so() {
    let _alone = wait_until_alone();
    let cluster = Cluster::start().unwrap();
    let sandbox = Sandbox::with_command_prefix(cluster.command_prefix());
    let usable_cpus = std::thread::available_parallelism().unwrap();
    let run_under = |options: &str| {
        let mpirun = REAL_LAUNCHERS[0].replace("-np␣4", &format!("-np␣1{options}"));
        let line =
            format!("run --duration 1 --warmup 0 --json --launcher {mpirun} --command nproc>>cpus");
        let notes = sandbox.run(&line).exits(0).result()["notes"].to_string();
        (notes, sandbox.read("cpus").lines().last().unwrap().parse::<usize>().unwrap())
    };
    let (_, cpus) = run_under("");
    assert!(cpus >= usable_cpus.get(), "{cpus} of {usable_cpus}");
    let (notes, cpus) = run_under("␣--bind-to␣hwthread");
    assert_eq!(cpus, 1);
    assert_contains(&notes, &["may use only 1 of its machine's", "--bind-to none"]);
}

#[test]
#[ignore = "needs root, Open MPI and Slurm"]
fn a_killed_rank_fails_the_run_and_the_others_keep_their_data() {
    let _alone = wait_until_alone();
    let mut cluster = Cluster::start().unwrap();
    cluster.start_slurm().unwrap();
    let sandbox = Sandbox::with_command_prefix(cluster.command_prefix());
    let dir = &cluster.dir;
    let binary = sandbox.binary.display();
    let agent = format!(
        "#!/bin/sh\necho $$ > {dir}/rank${{OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}}\nexec {binary} \"$@\""
    );
    std::fs::write(format!("{dir}/agent"), agent).unwrap();
    cluster.run("chmod +x agent").unwrap();
    for launcher in REAL_LAUNCHERS {
        let line = format!(
            "run t --size 8MiB --rate 400 --warmup 0 --duration 8 --json --agent {dir}/agent --launcher {launcher}"
        );
        let running = sandbox.start(&line, 1);
        cluster.run("kill -KILL $(cat rank2)").unwrap();
        let result = running.finish().exits(1).result();
        let run = &result["runs"][0];
        assert_contains(
            run["error"].as_str().unwrap(),
            &[hosts(run)[2]["name"].as_str().unwrap(), "lost"],
        );
        assert_check(run, "hosts-together", "fail", &[".2 dropped out"]);
        assert!(result["status"] == "failed");
        assert!(number_at(&hosts(run)[0], "/total/ops") >= 90.0);
        sandbox.run("clean t").exits(0);
    }
}
