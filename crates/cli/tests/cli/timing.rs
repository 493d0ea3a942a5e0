//! Who is blamed for lost time: the storage, iogauge itself, or the machine.

use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use iogauge_rigs::{ControlGroup, LoopDevice};
use serde_json::Value;

use crate::support::*;

fn longest_s(stats: &Value) -> f64 {
    stats["latency_ns"]["max"].as_f64().unwrap() / 1e9
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_freeze_that_outlasts_the_run_counts_in_full() {
    let _alone = wait_until_alone();
    let device = LoopDevice::new(256).unwrap();
    let mount = device.format_and_mount("ext4", &[]).unwrap();
    let loads = [
        ("--size 8MiB --read 0 --rate 500 --slo max<3s", "/total"),
        ("-w etcd --slo commit.max<3s", "/other/commit"),
    ];
    for (load, kind) in loads {
        let sandbox = Sandbox::new();
        let running =
            sandbox.start(&format!("run {} {load} --warmup 0 --duration 3", mount.path), 1);
        let frozen = mount.freeze().unwrap();
        sleep(Duration::from_secs(4));
        drop(frozen);
        running.finish().exits(3).prints(&["The storage missed the objective"]);
        let run = sandbox.run("report latest --json").result()["runs"][0].take();
        assert!(longest_s(run.pointer(kind).unwrap()) > 3.9, "{}", run["objectives"]);
        assert!(run["stalls"][0]["duration_s"].as_f64().unwrap() > 3.9);
    }
}

#[test]
#[cfg(unix)]
fn time_in_which_iogauge_was_stopped_is_not_blamed_on_the_storage() {
    let _alone = wait_until_alone();
    let loads =
        ["t --size 8MiB --buffered --rate 500", "t --size 8MiB --buffered --rate 500 --depth 1"];
    for load in loads {
        let sandbox = Sandbox::new();
        let running = sandbox.start(&format!("run {load} --warmup 0 --duration 3 --slo p90<1s"), 1);
        running.send_signal("STOP");
        sleep(Duration::from_secs(2));
        running
            .finish_with_signal("CONT")
            .exits(0)
            .prints(&["met the objective p90<1s, but", "WARN suspended"]);
        sandbox.run("report --verbose").prints(&["iogauge itself was paused"]);
        let run = sandbox.run("report latest --json").result()["runs"][0].take();
        assert_check(&run, "suspended", "warn", &["paused"]);
        assert!(
            run["suspensions"]
                .as_array()
                .unwrap()
                .iter()
                .any(|time| time["duration_s"].as_f64().unwrap() > 1.9)
        );
        assert!(longest_s(&run["total"]) < 1.5, "{}", run["total"]["latency_ns"]["max"]);
    }
}

#[test]
#[cfg(unix)]
fn a_command_that_ran_on_while_iogauge_was_stopped_leaves_its_objective_undecided() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::new();
    let running = sandbox.start("run --users 2 --duration 3 --slo max<2s -- sleep 0.3", 1);
    running.send_signal("STOP");
    sleep(Duration::from_secs(2));
    running.finish_with_signal("CONT").exits(3).prints(&["is undecided"]);
    assert_check(
        &sandbox.run("report latest --json").result()["runs"][0],
        "suspended",
        "warn",
        &[],
    );
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_stall_that_a_stop_signal_hides_leaves_the_objective_undecided() {
    let _alone = wait_until_alone();
    let device = LoopDevice::new(128).unwrap();
    let mount = device.format_and_mount("ext4", &[]).unwrap();
    let sandbox = Sandbox::new();
    let load = "--size 8MiB --read 0 --rate 200 --warmup 0 --duration 4 --slo max<2s --slo p70<1s";
    let running = sandbox.start(&format!("run {} {load}", mount.path), 1);
    let frozen = mount.freeze().unwrap();
    sleep(Duration::from_millis(200));
    running.send_signal("STOP");
    sleep(Duration::from_secs(3));
    running.send_signal("CONT");
    drop(frozen);
    running.finish().exits(3).prints(&["max<2s and p70<1s is undecided"]);
}

/// Programs that use all of the CPU time that they are given, until they are dropped.
struct Spinners(Vec<Child>);

impl Spinners {
    fn start(count: usize, launcher: &[&str]) -> Spinners {
        let spin = |_| {
            Command::new(launcher[0])
                .args(&launcher[1..])
                .args(["sh", "-c", "while :; do :; done"])
                .spawn()
                .unwrap()
        };
        Spinners((0..count).map(spin).collect())
    }
}

impl Drop for Spinners {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

fn headroom_message(run: &Value) -> String {
    find_check(run, "generator-headroom")["message"].to_string()
}

#[test]
#[ignore = "needs root, loop devices and cgroups"]
fn busy_cpus_are_warned_of_only_when_iogauge_had_to_wait_for_them() {
    let _alone = wait_until_alone();
    let device = LoopDevice::new(64).unwrap();
    let io_limit = ControlGroup::limit_iops(&[&device], 500).unwrap();
    let cpus = std::thread::available_parallelism().unwrap().get();
    let spinners = Spinners::start(cpus, &["nice", "-n", "19"]);
    let run = Sandbox::with_command_prefix(io_limit.command_prefix())
        .measure(&format!("run {} --warmup 0 --duration 3", device.path));
    drop(spinners);
    assert!(
        run["cpu"]["busy_pct"].as_f64().unwrap() + run["cpu"]["steal_pct"].as_f64().unwrap() > 90.0
    );
    // Steal is a cause of its own for a warning, so the test looks at the reason.
    let message = headroom_message(&run);
    assert!(!message.contains("stop other work"), "{message}");

    let _spinners = Spinners::start(3, &["taskset", "-c", "0"]);
    let run = Sandbox::new()
        .measure("run t --size 8MiB --buffered --depth 1 --cpus 0 --warmup 0 --duration 1");
    assert_contains(&headroom_message(&run), &["waited for a CPU"]);
}

#[test]
#[cfg(unix)]
fn an_execution_that_timed_out_keeps_the_objective_from_being_met() {
    let _alone = wait_until_alone();
    let slow_once = "if␣[␣-e␣once␣];␣then␣sleep␣0.05;␣else␣touch␣once;␣sleep␣9;␣fi";
    let line = format!("run --duration 3 --timeout 1s --slo max<900ms --command {slow_once}");
    Sandbox::new().run(&line).exits(3);
}
