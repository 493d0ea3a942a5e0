//! Lost writes, snapshots and replicas. A power cut is a kill, and storage that lies is a file whose
//! earlier contents are put back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use iogauge_rigs::{Guest, LoopDevice, Mount, run_tool};
use serde_json::Value;

use crate::hosts::{LAUNCHER_FLAGS, launcher_script};
use crate::support::*;

const ENDLESS_WRITES: &str = "--size 1MiB --read 0 --verify --warmup 0 --duration 10m";
/// Each is a few bytes, so a record that has grown by this much holds dozens of new writes.
const BYTES_OF_MANY_WRITES: u64 = 3000;

fn sandbox_with_disks(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        sandbox.write(name, vec![0; 1 << 20]);
    }
    sandbox
}

/// Waits until this many records in the results folder have each gained dozens of writes.
pub fn wait_for_recorded_writes(results: &Path, record_count: usize) {
    let sizes = || -> Vec<(PathBuf, u64)> {
        let entries = fs::read_dir(results.join("verify")).into_iter().flatten().flatten();
        let records = entries.filter(|entry| entry.path().extension() == Some("writes".as_ref()));
        records.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.len()))).collect()
    };
    let before = sizes();
    let has_grown = |(path, bytes): &(PathBuf, u64)| {
        let earlier = before.iter().find(|(earlier_path, _)| earlier_path == path);
        *bytes >= earlier.map_or(0, |(_, bytes)| *bytes) + BYTES_OF_MANY_WRITES
    };
    wait_until(|| sizes().into_iter().filter(has_grown).count() >= record_count);
}

fn start_writing(sandbox: &Sandbox, flags: &str, record_count: usize) -> Running {
    let running = sandbox.start(&format!("run {ENDLESS_WRITES} {flags}"), 0);
    wait_for_recorded_writes(&sandbox.path("results"), record_count);
    running
}

/// Copies files to `NAME.SUFFIX` at one moment of a run.
fn take_snapshot(sandbox: &Sandbox, running: &Running, names: &[&str], suffix: &str) {
    running.send_signal("STOP");
    let is_stopped = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        // The kernel's io_uring threads only carry out what was submitted before the signal.
        status.is_empty() || status.contains(") T ") || status.contains("(iou-")
    };
    let threads = || fs::read_dir(format!("/proc/{}/task", running.id())).into_iter().flatten();
    wait_until(|| threads().flatten().all(is_stopped));
    for name in names {
        fs::copy(sandbox.path(name), sandbox.path(&format!("{name}.{suffix}"))).unwrap();
    }
    running.send_signal("CONT");
}

/// Returns the run of a `verify` command that ends with this exit code.
#[track_caller]
fn verify(sandbox: &Sandbox, arguments: &str, exit_code: i32) -> Value {
    sandbox.run(&format!("verify {arguments} --json")).exits(exit_code).result()["runs"][0].take()
}

#[track_caller]
fn figure(run: &Value, name: &str) -> f64 {
    number_at(run, &format!("/integrity/recovery/{name}"))
}

#[test]
fn a_kill_raises_no_alarm_and_a_rollback_of_a_tenth_of_a_second_is_caught() {
    for durability in ["--flush 1", "--flush 20", "--write-through"] {
        let sandbox = sandbox_with_disks(&["disk"]);
        let running = start_writing(&sandbox, &format!("disk --overwrite disk {durability}"), 1);
        let copy_start = Instant::now();
        fs::copy(sandbox.path("disk"), sandbox.path("old")).unwrap();
        std::thread::sleep(Duration::from_millis(100));
        wait_for_recorded_writes(&sandbox.path("results"), 1);
        let stderr = running.finish_with_signal("KILL").stderr;
        let longest_rollback_s = copy_start.elapsed().as_secs_f64();
        assert_contains(&stderr, &["record of durable writes lies on the same storage"]);

        let stretch = "of the run could not be checked";
        let after_kill = verify(&sandbox, "disk", 3);
        assert_check(&after_kill, "integrity", "unknown", &["every recorded write is there"]);
        fs::copy(sandbox.path("old"), sandbox.path("disk")).unwrap();
        let run = verify(&sandbox, "disk", 1);
        assert_check(&run, "integrity", "fail", &["durable writes", "before the crash", stretch]);
        assert!(figure(&run, "lost_writes") >= 20.0, "{durability}: {run}");
        // A write may have been issued before the copy began, and a flush may have lagged behind.
        assert!(figure(&run, "behind_s") <= longest_rollback_s + 1.0, "{durability}: {run}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_passes_if_its_record_lay_on_other_storage_and_a_missing_record_is_named() {
    let sandbox = sandbox_with_disks(&["disk"]);
    let results = tempfile::tempdir_in("/dev/shm").unwrap();
    std::os::unix::fs::symlink(results.path(), sandbox.path("results")).unwrap();
    let running = start_writing(&sandbox, "disk --overwrite disk --flush 1", 1);
    let is_state = |path: &PathBuf| path.extension() == Some("state".as_ref());
    running.finish_with_signal("KILL");
    let words = [
        "The data is intact: none of the",
        "in the record was lost",
        "could not be checked",
        "old or its new data",
    ];
    sandbox.run("verify disk").exits(0).prints(&words);
    sandbox.run("verify disk --copy").exits(0).prints(&["0 s behind the end of the record"]);

    for path in sandbox.list("results/verify").iter().filter(|path| !is_state(path)) {
        fs::remove_file(path).unwrap();
    }
    // On a slow machine the state has been saved again by now, and demands writes of its own.
    let finished = sandbox.run("verify disk");
    let output = finished.stdout + &finished.stderr;
    assert!(output.contains("is missing") || output.contains("left no record"), "{output}");
}

#[test]
fn a_crash_of_a_run_without_flushes_is_no_pass_even_after_an_earlier_run_that_flushed() {
    let sandbox = Sandbox::new();
    sandbox.measure(
        "run t --size 1MiB --read 0 --flush 1 --verify --keep --warmup 0 --duration 100ms",
    );
    let finished = verify(&sandbox, "t", 0);
    assert_eq!(figure(&finished, "demanded_writes"), figure(&finished, "run_writes"));
    assert_eq!(figure(&finished, "unchecked_s"), 0.0);

    let running = sandbox.start(&format!("run t {ENDLESS_WRITES} --keep --precondition 1"), 1);
    running.finish_with_signal("KILL");
    let run = verify(&sandbox, "t", 3);
    assert_check(&run, "integrity", "unknown", &["0 were durable", "`flush`"]);
    assert!(figure(&run, "run_writes") > 0.0);
    assert!(!sandbox.run("verify t").exits(3).stdout.contains("intact"));
}

#[test]
fn copies_are_recognised_and_are_one_moment_only_if_they_were_taken_together() {
    let sandbox = sandbox_with_disks(&["a", "b"]);
    let results = sandbox.path("results");
    let running = start_writing(&sandbox, "a b --overwrite a --overwrite b --flush 5 --depth 4", 2);
    let before_first = Instant::now();
    take_snapshot(&sandbox, &running, &["a", "b"], "early");
    let after_first = Instant::now();
    wait_for_recorded_writes(&results, 2);
    std::thread::sleep(Duration::from_millis(500));
    take_snapshot(&sandbox, &running, &["b"], "late");
    let least_lag_s = after_first.elapsed().as_secs_f64();
    wait_for_recorded_writes(&results, 2);
    running.finish_with_signal("INT").exits(130);
    let most_lag_s = before_first.elapsed().as_secs_f64();

    let together = verify(&sandbox, "a.early b.early --copy", 0);
    assert_check(&together, "recovery-point", "pass", &["is one consistent moment", "behind"]);
    let behind_s = figure(&together, "behind_s");
    assert!((least_lag_s / 2.0..most_lag_s + 1.0).contains(&behind_s), "{together}");

    let apart = verify(&sandbox, "a.early b.late --copy", 1);
    assert_check(&apart, "recovery-point", "fail", &["not one consistent moment"]);
    assert_check(&apart, "integrity", "pass", &[]);
    assert!(figure(&apart, "volumes/0/behind_s") > figure(&apart, "volumes/1/behind_s"));

    sandbox.run("verify b.late --copy").exits(0).prints(&["one consistent moment", "not checked"]);
    sandbox.run("verify b.late").exits(1).prints(&["durable writes", "add --copy"]);
    sandbox.run("verify b b.late --copy").refuses(&["hold the same data"]);
}

#[test]
fn a_run_states_the_writes_that_it_overwrote_unread() {
    let sandbox = Sandbox::new();
    let run = sandbox.measure("run t --size 8KiB --read 0 --verify --warmup 0 --duration 300ms");
    let count = |name: &str| number_at(&run, &format!("/integrity/{name}"));
    assert_eq!(
        count("overwritten_unread_blocks"),
        count("blocks_written") - count("blocks_checked")
    );
    assert_contains(
        find_check(&run, "integrity")["message"].as_str().unwrap(),
        &["before being read"],
    );
}

#[test]
fn hosts_keep_their_records_on_the_coordinator_and_verify_their_own_data() {
    let sandbox = Sandbox::new();
    sandbox.write("ranks", format!("export IOGAUGE_RESULTS=on-host; {}", launcher_script(2)));
    let line = format!(
        "run t --size 1MiB --read 0 --flush 1 --verify --keep --warmup 0 --duration 300ms \
         {LAUNCHER_FLAGS}"
    );
    sandbox.measure(&line);
    let work_directories = sandbox.list("t");
    let data_file = work_directories[1].join("data0-0.bin");
    let old = fs::read(&data_file).unwrap();
    // The hosts fetch the states of their kept data from the coordinator, and reuse that data.
    sandbox.measure(&line);
    assert_eq!(sandbox.list("t"), work_directories);
    assert!(data_file.exists());
    assert!(!sandbox.path("on-host").exists());

    let intact = verify(&sandbox, &format!("t {LAUNCHER_FLAGS}"), 0);
    assert_eq!(intact["integrity"]["blocks_checked"], 2 * 256);
    fs::write(&data_file, old).unwrap();
    let on_hosts = verify(&sandbox, &format!("t {LAUNCHER_FLAGS}"), 1);
    let locally = verify(&sandbox, "t", 1);
    assert!(figure(&on_hosts, "lost_writes") > 0.0);
    assert_eq!(figure(&on_hosts, "lost_writes"), figure(&locally, "lost_writes"));
    let copy = verify(&sandbox, &format!("t --copy {LAUNCHER_FLAGS}"), 1);
    assert_check(&copy, "recovery-point", "fail", &["not one consistent moment"]);
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_full_results_folder_is_named_and_the_record_goes_on_when_it_has_room() {
    let sandbox = sandbox_with_disks(&["disk"]);
    let small = Mount::new(&["-t", "tmpfs", "-o", "size=8m", "tmpfs"]).unwrap();
    std::os::unix::fs::symlink(&small.path, sandbox.path("results")).unwrap();
    let is_marked = || {
        sandbox
            .list("results/verify")
            .iter()
            .any(|path| path.extension() == Some("behind".as_ref()))
    };
    let fill = || {
        // The record can still use the rest of its last page.
        fs::write(sandbox.path("results/filler"), vec![1; 9 << 20]).unwrap_err();
        wait_until(is_marked);
    };
    let running = start_writing(&sandbox, "disk --overwrite disk --flush 1", 1);
    fill();
    // In this time, a save of the state fails too.
    std::thread::sleep(Duration::from_millis(4200));
    fs::remove_file(sandbox.path("results/filler")).unwrap();
    wait_until(|| !is_marked());
    take_snapshot(&sandbox, &running, &["disk"], "old");
    wait_for_recorded_writes(&sandbox.path("results"), 1);
    fill();
    let stderr = running.finish_with_signal("KILL").stderr;
    assert_contains(&stderr, &["could not be saved", "keeps trying", "in the memory"]);
    fs::remove_file(sandbox.path("results/filler")).unwrap();

    assert_check(&verify(&sandbox, "disk", 3), "integrity", "unknown", &["was cut short"]);
    assert!(figure(&verify(&sandbox, "disk.old", 1), "lost_writes") >= 20.0);
}

#[test]
#[ignore = "needs root, loop devices and xfsprogs"]
fn kept_data_can_be_verified_after_a_power_cut_in_its_first_second() {
    for (file_system, mount_options) in [("ext4", "defaults"), ("xfs", "nouuid")] {
        let sandbox = Sandbox::new();
        let [disk, after_cut] = [0; 2].map(|_| LoopDevice::new(320).unwrap());
        let mounted = disk.format_and_mount(file_system, &[]).unwrap();
        let running = start_writing(&sandbox, &format!("{} --keep --flush 1", mounted.path), 1);
        let stderr = running.finish_with_signal("KILL").stderr;
        assert!(!stderr.contains("same storage"), "{stderr}");
        // The image of a file system that is still mounted is what a power cut would leave.
        let images = [&disk, &after_cut].map(|device| device.image.path().to_str().unwrap());
        run_tool("cp", ["--sparse=always", images[0], images[1]]).unwrap();
        run_tool("blockdev", ["--flushbufs", &after_cut.path]).unwrap();

        let recovered = Mount::new(&["-o", mount_options, &after_cut.path]).unwrap();
        let run = verify(&sandbox, &recovered.path, 0);
        assert!(figure(&run, "demanded_writes") >= 20.0, "{file_system}: {run}");
    }
}

#[test]
#[ignore = "needs QEMU, lvm2, an NFS server and a guest kernel"]
fn a_guest_that_loses_power_shows_its_lying_disk_and_its_snapshots_and_nfs_keeps_its_files() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::new();
    fs::copy(&sandbox.binary, sandbox.path("iogauge")).unwrap();
    let mut guest = Guest::new(&sandbox.path("")).unwrap();
    let [liar, honest] = [0; 2].map(|_| guest.add_disk(4, "").unwrap());
    for size_mib in [4, 4, 4, 4, 16] {
        guest.add_disk(size_mib, "").unwrap();
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/lost_writes.sh");
    let mut running = guest.start(&fs::read_to_string(script).unwrap()).unwrap();
    running.wait_for_file("lying").unwrap();
    wait_for_recorded_writes(&sandbox.path("results"), 4);
    let log = running.kill().unwrap();

    let nfs_steps = ["owner: 65534", "reuse: 1", "verify: 0", "clean: 0", "left: 0"];
    assert_contains(&log, &nfs_steps);
    let lied = verify(&sandbox, liar.to_str().unwrap(), 1);
    assert_check(&lied, "integrity", "fail", &["durable writes", "before the crash"]);

    // A guest that is short of CPU time can fall behind with its record, which makes these exit 3.
    let check_without_error = |arguments: &str| {
        let run = sandbox.run(&format!("verify {arguments} --json")).result()["runs"][0].take();
        assert_eq!(run["error"], Value::Null, "{arguments}");
        run
    };
    assert!(figure(&check_without_error(honest.to_str().unwrap()), "demanded_writes") > 0.0);
    for snapshot in ["a.image", "b.image"] {
        let alone = check_without_error(&format!("{snapshot} --copy"));
        assert_check(&alone, "recovery-point", "pass", &["behind the run"]);
    }
    let pair = verify(&sandbox, "a.image b.image --copy", 1);
    assert_check(&pair, "recovery-point", "fail", &["not one consistent moment"]);
}
