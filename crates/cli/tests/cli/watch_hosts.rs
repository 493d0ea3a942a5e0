//! `watch` on other hosts.

use iogauge_rigs::{LoopDevice, run_tool};
use serde_json::Value;

use crate::hosts::{LAUNCHER_FLAGS, launcher_script, start_ssh_hosts};
use crate::support::*;

/// The value in `m.prom` of a metric whose target starts with `host`.
fn metric(sandbox: &Sandbox, name: &str, host: &str) -> Option<f64> {
    let text = std::fs::read_to_string(sandbox.path("m.prom")).ok()?;
    let is_wanted =
        |line: &&str| line.starts_with(&format!("{name}{{")) && line.contains(&format!("{host}:/"));
    text.lines().find(is_wanted)?.rsplit(' ').next()?.parse().ok()
}

pub fn wait_for_metric(sandbox: &Sandbox, name: &str, host: &str, value: Option<f64>) {
    wait_until(|| metric(sandbox, name, host) == value);
}

pub fn events<'a>(result: &'a Value, target_index: usize, kind: &str) -> Vec<&'a Value> {
    let path = &result["watch"]["targets"][target_index]["path"];
    let log = result["watch"]["log"].as_array().unwrap();
    log.iter().filter(|event| event["kind"] == kind && event["path"] == *path).collect()
}

/// A busy machine may cause real stalls, but they are short, and are over before the loss.
#[track_caller]
pub fn assert_was_lost_and_not_stalled(result: &Value, target_index: usize) {
    let target = &result["watch"]["targets"][target_index];
    assert_eq!(events(result, target_index, "host-lost").len(), 1, "{}", result["watch"]);
    assert!(events(result, target_index, "outage").is_empty(), "{}", result["watch"]);
    assert!(target["longest_stall_s"].as_f64().unwrap_or(0.0) < 3.0, "{target}");
    assert_eq!(target["is_stalled"], false);
    assert!(number_at(target, "/host_lost_s") > 0.0);
    let objective = &result["runs"][target_index]["objectives"][0];
    assert_eq!((&objective["met"], &objective["undecided"]), (&false.into(), &true.into()));
}

#[test]
fn each_host_is_probed_and_judged_by_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("ranks", launcher_script(2));
    sandbox.write("file", vec![7; 1 << 20]);
    let watch = |arguments: &str| sandbox.run(&format!("watch {arguments} {LAUNCHER_FLAGS}"));
    watch("missing").refuses(&["does not exist"]);
    watch("file --read 50").refuses(&["never writes"]);

    let result = watch("t file --size 1MiB --duration 1 --slo mean<1h --json").exits(0).result();
    let targets = result["watch"]["targets"].as_array().unwrap();
    assert_eq!(targets.len(), 4);
    assert_ne!(targets[0]["hostname"], targets[2]["hostname"]);
    for (index, run) in result["runs"].as_array().unwrap().iter().enumerate() {
        assert_eq!(run["objectives"][0]["met"], true);
        assert_eq!(number_at(run, "/write/ops") > 0.0, index % 2 == 0, "only `t` is written");
    }
    assert!(sandbox.list("t").is_empty());
    let hostname = targets[0]["hostname"].as_str().unwrap();
    let redacted = sandbox.run("report --redact --json").exits(0).stdout;
    assert!(!redacted.contains(&format!("\"{hostname}")));
}

#[test]
fn a_host_that_is_killed_or_shut_down_is_lost_and_the_watch_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("ranks", launcher_script(2).replace("& done", "& echo $! >pid$rank; done"));
    let running = sandbox.spawn(&format!(
        "watch t --size 1MiB --slo mean<1h --window 1 --metrics-file m.prom --json {LAUNCHER_FLAGS} \
         --on-alert echo␣$IOGAUGE_EVENT␣$IOGAUGE_HOST␣>>alerts"
    ));
    for rank in [".0", ".1"] {
        wait_for_metric(&sandbox, "iogauge_objective_met", rank, Some(1.0));
    }
    run_tool("kill", ["-KILL", sandbox.read("pid0").trim()]).unwrap();
    wait_for_metric(&sandbox, "iogauge_host_lost", ".0", Some(1.0));
    assert_eq!(metric(&sandbox, "iogauge_objective_met", ".0"), Some(0.0));
    assert_eq!(metric(&sandbox, "iogauge_stalled", ".0"), None);
    assert_eq!(metric(&sandbox, "iogauge_host_lost", ".1"), Some(0.0));
    run_tool("kill", ["-TERM", sandbox.read("pid1").trim()]).unwrap();

    let result = running.finish().exits(1).result();
    for target_index in [0, 1] {
        assert_was_lost_and_not_stalled(&result, target_index);
        let hostname = result["watch"]["targets"][target_index]["hostname"].as_str().unwrap();
        assert_contains(&sandbox.read("alerts"), &[&format!("host-lost {hostname}\n")]);
    }
    sandbox.run("report").exits(0).prints(&["was lost and had not come back", "undecided"]);
}

#[test]
#[ignore = "needs root, sshd and loop devices"]
fn a_host_whose_link_was_cut_is_watched_again_and_its_stalls_are_diagnosed_there() {
    let _alone = wait_until_alone();
    let disk = LoopDevice::new(64).unwrap();
    let mount = disk.format_and_mount("ext4", &[]).unwrap();
    let (cluster, sandbox, flags) = start_ssh_hosts("");
    sandbox.write("hosts", format!("h1 {}\nh2 {}", sandbox.path("t").display(), mount.path));
    let flags = flags.replace("--hosts h1,h2,h3,h4", "--hosts-file hosts");
    let running = sandbox.spawn(&format!(
        "watch {flags} --size 1MiB --slo max<1h --window 2 --metrics-file m.prom --json"
    ));
    let freeze = || {
        wait_for_metric(&sandbox, "iogauge_objective_met", "h2", Some(1.0));
        let frozen = mount.freeze().unwrap();
        wait_for_metric(&sandbox, "iogauge_stalled", "h2", Some(1.0));
        drop(frozen);
        wait_for_metric(&sandbox, "iogauge_objective_met", "h2", Some(1.0));
    };
    freeze();
    cluster.run("ip addr del 10.9.0.2/32 dev lo").unwrap();
    wait_for_metric(&sandbox, "iogauge_host_lost", "h2", Some(1.0));
    cluster.run("ip addr add 10.9.0.2/32 dev lo").unwrap();
    freeze();

    let result = running.finish_with_signal("INT").exits(130).result();
    assert_eq!(result["runs"][0]["objectives"][0]["met"], true);
    assert_was_lost_and_not_stalled(&result, 1);
    assert!(number_at(events(&result, 1, "host-back")[0], "/duration_s") >= 6.0);
    let stalls = events(&result, 1, "stall");
    let diagnoses = events(&result, 1, "diagnosis");
    assert!(stalls.len() >= 2 && stalls.len() == diagnoses.len(), "{}", result["watch"]);
    for (stall, diagnosis) in stalls.iter().zip(&diagnoses) {
        assert_eq!(stall["stall_number"], diagnosis["stall_number"]);
        assert!(sandbox.path("results").join(diagnosis["file"].as_str().unwrap()).is_file());
    }
    assert!(diagnoses.iter().any(|diagnosis| diagnosis["cause"] == "pause"), "{diagnoses:?}");
}
