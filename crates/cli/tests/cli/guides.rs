//! The commands of `docs/guides.md`, on smaller files and for shorter times.

use std::time::Duration;

use iogauge_rigs::{Cap, Loop};

use crate::support::*;

/// Turns the bench into one that runs this guide as `guide`. Each change must apply.
fn load(bench: &mut Bench, title: &str, changes: &[(&str, &str)]) {
    let all = include_str!("../../../../docs/guides.md");
    let guide = all.split("\n## ").find(|guide| guide.starts_with(title)).unwrap();
    let blocks = guide.split("```sh").skip(1).map(|block| block.split("```").next().unwrap());
    let script = changes.iter().fold(String::from_iter(blocks), |script, (from, to)| {
        assert_has(&script, &[from]);
        script.replace(from, to)
    });
    let program = std::mem::replace(&mut bench.binary, "sh".into());
    bench
        .write("guide", format!("set -e\niogauge() {{ '{}' \"$@\"; }}{script}", program.display()));
}

#[test]
fn a_drive_that_misses_its_data_sheet_is_rejected() {
    let (_turn, mut bench) = (alone(), Bench::new());
    bench.write("drive", vec![0; 16 << 20]);
    let changes = [
        ("/dev/nvme1n1", "drive"),
        ("--steady-state 1m --duration 2m", "--warmup 0 --duration 300ms"),
        ("900000", "900000000"),
    ];
    load(&mut bench, "Accept", &changes);
    bench.run("guide").exits(3).prints(&["missed", "random-read"]);
    assert_has(&bench.read("drive.html"), &["sequential-read", "random-write"]);
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_captured_load_is_sized_on_a_capped_disk_and_priced() {
    let (_turn, disks) = (alone(), [0; 2].map(|_| Loop::new(128).unwrap()));
    let [source, candidate] = disks.each_ref().map(|disk| disk.mount("ext4", &[]).unwrap());
    let (cap, other) = (Cap::iops(&[&disks[1]], 1000).unwrap(), Bench::new());
    let mut bench = Bench::under(cap.launcher());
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
        ("p99<5ms' --budget 10m", "p99<200ms' --budget 15s"),
    ];
    load(&mut bench, "Size", &changes);
    bench.run("guide").exits(0).prints(&["The storage carries", "8 KiB", "the cheapest is"]);
    database.signal("INT");
}

#[test]
fn a_patch_is_judged_on_eight_runs_a_side() {
    let (_turn, mut bench) = (alone(), Bench::new());
    // Runs so short may differ, and the verdict is not what is tested.
    let changes = [
        ("/mnt/data", "t"),
        ("--size 20GiB --duration 30s", "--size 8MiB --warmup 0 --duration 100ms"),
        ("--margin 5 --out change.html", "--margin 5 --out change.html || test $? = 3"),
    ];
    load(&mut bench, "Tell", &changes);
    bench.run("guide").exits(0).prints(&["8 runs before and 8 after"]);
    assert_has(&bench.read("change.html"), &["8 runs before"]);
}

#[test]
fn a_probe_gives_the_vendor_no_path() {
    let mut bench = Bench::new();
    std::fs::create_dir(bench.path("payroll")).unwrap();
    load(&mut bench, "Probe", &[("/srv/app", "payroll"), ("256MiB", "8MiB"), ("8h", "1s")]);
    bench.run("guide").exits(0).prints(&["paced at 20 IOPS", "payroll"]);
    assert!(!bench.read("vendor.html").contains("payroll"));
    assert_ne!(bench.read("vendor.stalls.csv").lines().count(), 1, "a header without rows");
}

#[test]
#[ignore = "needs root, sshd and loop devices"]
fn hosts_ride_out_a_pause_of_their_shared_storage() {
    let (_turn, disk) = (alone(), Loop::new(128).unwrap());
    let shared = disk.mount("ext4", &[]).unwrap();
    let (cluster, mut bench, _) = crate::hosts::over_ssh("");
    let hosts = format!("{} --ssh 'ssh -F {}/ssh' --hosts h1,h2", shared.path, cluster.dir);
    let changes = [("/mnt/shared --hosts db1,db2", &*hosts), ("10GiB", "8MiB"), ("15m", "6s")];
    load(&mut bench, "Sign", &changes);
    let running = bench.start("guide", 1);
    let frozen = shared.freeze().unwrap();
    std::thread::sleep(Duration::from_secs(1));
    drop(frozen);
    running.finish().exits(0).prints(&["I/O paused", "met the objective", "none is damaged"]);
    assert_has(&bench.read("failover.html"), &["h1", "h2", "I/O paused"]);
}
