//! The commands of `docs/guides`, on smaller files and for shorter times.

use std::time::Duration;

use iogauge_rigs::{ControlGroup, LoopDevice};

use crate::support::*;

/// Writes a guide's commands to the script `guide`, after making these replacements in them. From
/// then on the sandbox runs `sh` instead of iogauge.
fn write_guide_script(sandbox: &mut Sandbox, name: &str, changes: &[(&str, &str)]) {
    let path = format!("{}/../../docs/guides/{name}.md", env!("CARGO_MANIFEST_DIR"));
    let guide = std::fs::read_to_string(path).unwrap();
    let blocks = guide.split("```sh").skip(1).map(|block| block.split("```").next().unwrap());
    let mut script = String::from_iter(blocks);
    for (from, to) in changes {
        assert_contains(&script, &[from]);
        script = script.replace(from, to);
    }
    let program = std::mem::replace(&mut sandbox.binary, "sh".into());
    let program_folder = program.parent().unwrap().display();
    sandbox.write("guide", format!("set -e\nPATH='{program_folder}':$PATH{script}"));
}

#[test]
fn a_drive_that_misses_its_data_sheet_is_rejected() {
    let _alone = wait_until_alone();
    let mut sandbox = Sandbox::new();
    sandbox.write("drive", vec![0; 16 << 20]);
    let changes = [
        ("sudo ", ""),
        ("/dev/sdX", "drive"),
        ("--steady-state 1m --duration 2m", "--warmup 0 --duration 300ms"),
        ("88200", "900000000"),
    ];
    write_guide_script(&mut sandbox, "accept-a-drive", &changes);
    sandbox.run("guide").exits(3).prints(&["missed", "random-read"]);
    assert_contains(&sandbox.read("drive.html"), &["sequential-read", "random-write"]);
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_captured_load_is_sized_on_a_capped_disk_and_priced() {
    let _alone = wait_until_alone();
    let disks = [0; 2].map(|_| LoopDevice::new(128).unwrap());
    let [source, candidate] =
        disks.each_ref().map(|disk| disk.format_and_mount("ext4", &[]).unwrap());
    let io_limit = ControlGroup::limit_iops(&[&disks[1]], 1000).unwrap();
    let other = Sandbox::new();
    let mut sandbox = Sandbox::with_command_prefix(io_limit.command_prefix());
    let database = other.start(
        &format!(
            "run {} --size 8MiB --block-size 8KiB --rate 300 --warmup 0 --duration 1m",
            source.path
        ),
        1,
    );
    let changes = [
        ("sudo ", ""),
        ("/var/lib/postgresql --duration 5m", &format!("{} --duration 2", source.path)),
        ("/mnt/candidate", &candidate.path),
        ("p99<20ms' --budget 40m", "p99<200ms' --budget 15s"),
    ];
    write_guide_script(&mut sandbox, "move-a-database", &changes);
    sandbox.run("guide").exits(0).prints(&["your load of", "8 KiB", "the cheapest is"]);
    database.finish_with_signal("INT");
}

#[test]
fn a_patch_is_judged_on_eight_runs_a_side() {
    let _alone = wait_until_alone();
    let mut sandbox = Sandbox::new();
    // Runs so short may differ, and the verdict is not what is tested.
    let changes = [
        ("/mnt/data", "t"),
        ("--size 20GiB --duration 30s", "--size 8MiB --warmup 0 --duration 100ms"),
        ("--margin 5 --out change.html", "--margin 5 --out change.html || test $? = 3"),
    ];
    write_guide_script(&mut sandbox, "judge-a-patch", &changes);
    sandbox.run("guide").exits(0).prints(&["8 runs before and 8 after"]);
    assert_contains(&sandbox.read("change.html"), &["8 runs before"]);
}

#[test]
fn a_change_that_can_be_switched_is_interleaved() {
    let mut sandbox = Sandbox::new();
    let changes = [
        ("./switch.sh", "echo"),
        ("/mnt/data", "t"),
        ("--size 20GiB --duration 30s", "--size 8MiB --warmup 0 --duration 50ms"),
        ("--out change.html", "--out change.html || test $? = 3"),
    ];
    write_guide_script(&mut sandbox, "interleave-a-change", &changes);
    sandbox.run("guide").exits(0).prints(&["8 runs before and 8 after, interleaved"]);
    assert!(sandbox.list("t").is_empty());
}

#[test]
fn a_study_of_three_systems_ends_in_one_page() {
    let mut sandbox = Sandbox::new();
    // Runs so short may differ, and the verdicts are not what is tested.
    let changes = [
        ("sh measure.sh", "sh -e measure.sh"),
        ("/mnt/$system", "--engine null"),
        ("--size 10GiB", "--size 8MiB --warmup 0"),
        ("--duration 1m --repeat 8", "--rate 100 --duration 10ms --repeat 2"),
        (
            "--slo 'p99<50ms' --budget 10m",
            "--slo 'p99<20ms' --budget 5s --duration 10ms --users 100",
        ),
        ("--tag system=$system\n", "--tag system=$system || test $? = 3\n"),
        ("--out study.html", "--out study.html || test $? = 3"),
    ];
    write_guide_script(&mut sandbox, "study-a-patch", &changes);
    let grid_heading = "system users=20 users=60 users=100 capacity";
    sandbox.run("guide").exits(0).prints(&["patch=before patch=after Change", grid_heading]);
    assert_contains(&sandbox.read("study.html"), &["Speed", "Capacity", "Latency against load"]);
}

#[test]
fn a_slow_application_is_diagnosed_live_and_from_a_log() {
    let mut sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("payroll")).unwrap();
    let pid = std::process::id().to_string();
    crate::diagnose::write_iostat_log(&sandbox, "disks.log");
    let changes =
        [("sudo ", ""), ("1234", &pid), ("/var/lib/postgresql", "payroll --duration 1 --redact")];
    write_guide_script(&mut sandbox, "is-it-the-storage", &changes);
    sandbox.run("guide").exits(0).prints(&["Next", "from 02:20 to 02:40"]);
    assert!(!sandbox.read("diagnosis.html").contains("payroll"));
    assert_contains(&sandbox.read("slow.periods.csv"), &["saturated-device"]);
}

#[test]
fn a_probe_gives_the_vendor_no_path() {
    let mut sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("payroll")).unwrap();
    write_guide_script(
        &mut sandbox,
        "probe-a-slow-host",
        &[("/srv/app", "payroll"), ("256MiB", "8MiB"), ("8h", "1s")],
    );
    sandbox.run("guide").exits(0).prints(&["paced at 20 IOPS", "payroll"]);
    assert!(!sandbox.read("vendor.html").contains("payroll"));
    assert_ne!(sandbox.read("vendor.stalls.csv").lines().count(), 1, "a header without rows");
}

#[test]
fn a_watch_alerts_and_gives_the_vendor_its_log() {
    let mut sandbox = Sandbox::new();
    let changes =
        [("/srv/app", "t"), ("max<1s", "max<1ns"), ("7d", "1s"), (".log'", ".log' || test $? = 3")];
    write_guide_script(&mut sandbox, "catch-a-stall", &changes);
    sandbox.run("guide").exits(0).prints(&["missed max<1ns", "path-"]);
    assert_contains(&sandbox.read("alerts.log"), &["/t: max<1ns is missed"]);
    assert_contains(&sandbox.read("vendor.log.csv"), &["objective-missed", "path-"]);
}

#[test]
#[ignore = "needs root, sshd and loop devices"]
fn hosts_ride_out_a_pause_of_their_shared_storage() {
    let _alone = wait_until_alone();
    let disk = LoopDevice::new(128).unwrap();
    let shared = disk.format_and_mount("ext4", &[]).unwrap();
    let (cluster, mut sandbox, _) = crate::hosts::start_ssh_hosts("");
    let hosts = format!("{} --ssh 'ssh -F {}/ssh' --hosts h1,h2", shared.path, cluster.dir);
    let changes = [("/mnt/shared --hosts db1,db2", &*hosts), ("10GiB", "8MiB"), ("15m", "6s")];
    write_guide_script(&mut sandbox, "sign-off-a-failover", &changes);
    let running = sandbox.start("guide", 1);
    let frozen = shared.freeze().unwrap();
    std::thread::sleep(Duration::from_secs(1));
    drop(frozen);
    running.finish().exits(0).prints(&["I/O paused", "met the objective", "none is damaged"]);
    assert_contains(&sandbox.read("failover.html"), &["h1", "h2", "I/O paused"]);
}

#[test]
#[ignore = "needs root and sshd"]
fn a_host_that_loses_its_last_writes_with_its_power_is_caught_from_another_machine() {
    let (cluster, mut sandbox, _) = crate::hosts::start_ssh_hosts("");
    let host =
        format!("{} --ssh 'ssh -F {}/ssh' --hosts h1", sandbox.path("t").display(), cluster.dir);
    let changes =
        [("/mnt/data --hosts db1", &*host), ("1GiB", "1MiB"), ("10m", "10m || test $? = 1")];
    write_guide_script(&mut sandbox, "test-a-power-cut", &changes);
    let running = sandbox.start("guide", 1);
    let data_file = &sandbox.data_files()[0];
    let old = std::fs::read(data_file).unwrap();
    crate::lost_writes::wait_for_recorded_writes(&sandbox.path("results"), 1);
    cluster.run("kill -STOP $(cat pid1)").unwrap();
    std::fs::write(data_file, old).unwrap();
    cluster.run("kill -KILL $(cat pid1)").unwrap();
    running.finish().exits(1).prints(&["the host was lost", "durable writes", "before the crash"]);
    assert_contains(&sandbox.read("power-cut.html"), &["durable writes"]);
}
