//! Verified runs, and checking their data again.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::support::*;

pub fn flip_bit(path: &Path, offset: u64) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset)
        .and_then(|()| file.write_all_at(&[byte[0] ^ 16], offset))
        .unwrap();
}

#[test]
fn a_kept_file_that_is_corrupted_from_outside_is_found() {
    let sandbox = Sandbox::new();
    let line = format!("run t {SHORT_RUN} --read 50 --files 2 --verify --keep");
    sandbox.run("verify t").refuses(&["nothing to check"]);
    for _ in 0..2 {
        assert_check(&sandbox.measure(&line), "integrity", "pass", &[]);
    }
    sandbox.run("verify t").exits(0).prints(&["The data is intact", "2,048 blocks", "No stretch"]);

    let second = &sandbox.data_files()[1];
    flip_bit(second, 1_234_567);
    let before = fs::read(second).unwrap();
    sandbox.run("verify t").exits(1).prints(&["flipped bits at offset 1232896", "byte 1234567"]);
    let run = sandbox.run("verify t --json").exits(1).result()["runs"][0].take();
    assert_eq!(
        run["integrity"]["damage"][0]["path"],
        second.canonicalize().unwrap().to_str().unwrap()
    );
    assert!(run["integrity"]["damaged_blocks"] == 1);
    assert!(fs::read(second).unwrap() == before);

    sandbox
        .run(&format!("{line} --read 100 --random 0 --duration 2"))
        .exits(1)
        .prints(&["data is corrupt"]);
    sandbox.run("verify t --results elsewhere").refuses(&["--results"]);
    fs::remove_file(second).unwrap();
    sandbox.run("verify t").exits(1);
    sandbox.run("clean t --kept").exits(0);
    assert!(sandbox.list("results/verify").is_empty());
}

#[test]
fn the_data_of_an_earlier_run_does_not_pass_for_that_of_a_run_that_was_lost() {
    let sandbox = Sandbox::new();
    let run = |size: &str| {
        let load = "--read 0 --operations 20 --verify --keep";
        sandbox.run(&format!("run t --size {size} {load}")).exits(0);
    };
    let move_volume = |from: &str, to: &str| {
        fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
        fs::create_dir(sandbox.path(from)).unwrap();
    };
    run("256KiB");
    let manifest_path = sandbox.data_files()[0].with_file_name("manifest.json");
    let first_manifest = fs::read(&manifest_path).unwrap();
    run("128KiB");
    sandbox.run("verify t").exits(0).prints(&["was not cut off"]);

    fs::write(&manifest_path, first_manifest).unwrap();
    sandbox.run("verify t").refuses(&["last run is missing", "only other test data"]);
    move_volume("t", "elsewhere");
    sandbox.run("verify t").refuses(&["last run is missing", "no test data"]);
    sandbox.run("verify elsewhere").exits(0);

    // The records of data that is gone do not stand in the way of a later test.
    run("256KiB");
    sandbox.run("verify t").exits(0);
}

#[test]
fn after_a_kill_unflushed_writes_may_be_new_and_flushed_ones_may_not_be_lost() {
    let sandbox = Sandbox::new();
    let running = sandbox.start(
        "run t --size 256KiB --read 0 --flush 5 --verify --keep --warmup 0 --duration 10m",
        0,
    );
    let state = || {
        fs::read(
            sandbox
                .list("results/verify")
                .iter()
                .find(|path| path.extension().unwrap() == "state")
                .unwrap(),
        )
        .unwrap()
    };
    let old = fs::read(&sandbox.data_files()[0]).unwrap();
    // Three checkpoints later, writes newer than `old` are known to be durable.
    for _ in 0..3 {
        let before = state();
        wait_until(|| state() != before);
    }
    running.finish_with_signal("KILL");
    // The results folder is on the tested storage, so finding no loss decides nothing.
    sandbox.run("verify t").exits(3).prints(&["No block is damaged"]);
    fs::write(&sandbox.data_files()[0], old).unwrap();
    sandbox.run("verify t").exits(1).prints(&["stale block"]);
    sandbox.run("run t --size 256KiB --verify --keep").refuses(&["`iogauge verify`"]);
}

#[test]
fn a_file_is_known_by_its_content_and_its_state_ends_when_it_is_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("data", vec![0; 8 << 20]);
    sandbox.measure(&format!("run data --overwrite data {SHORT_RUN} --read 0 --random 0 --verify"));
    fs::copy(sandbox.path("data"), sandbox.path("replica")).unwrap();
    sandbox.run("verify replica").exits(0).prints(&["intact"]);
    sandbox.measure(&format!("run replica --overwrite replica {SHORT_RUN} --read 0 --rate 20"));
    sandbox.run("verify replica").refuses(&["nothing to check"]);

    for offset in ["0", "4MiB"] {
        let load = format!("--size 4MiB --offset {offset} --read 0 --random 0 --verify");
        sandbox.measure(&format!("run data --overwrite data {SHORT_RUN} {load}"));
    }
    flip_bit(&sandbox.path("data"), 5000);
    sandbox.run("verify data").exits(1).prints(&["1 damaged block", "byte 5000"]);
}

#[test]
fn an_interrupted_run_is_no_pass_and_can_be_checked_afterwards() {
    let sandbox = Sandbox::new();
    let finished = sandbox
        .start("run t --size 8MiB --read 50 --verify --keep --warmup 0 --duration 10m --json", 1)
        .finish_with_signal("INT");
    assert_check(&finished.exits(130).result()["runs"][0], "integrity", "unknown", &[]);
    sandbox.run("verify t").exits(0).prints(&["2,048 blocks"]);
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_retry_run_rides_out_failing_writes_on_every_backend() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::new();
    for engine in ["io_uring", "aio", "threads"] {
        let device = iogauge_rigs::LoopDevice::new(8).unwrap();
        let line = format!("run {0} --overwrite {0} --read 50", device.path);
        let running = sandbox.start(&format!("{line} --verify --on-error retry --rate 500 --engine {engine} --warmup 0 --duration 5 --json"), 1);
        let outage = device.refuse_writes().unwrap();
        std::thread::sleep(std::time::Duration::from_secs(1));
        drop(outage);
        let run = running.finish().exits(0).result()["runs"][0].take();
        assert!(run["stalls"][0]["duration_s"].as_f64() > Some(0.9), "{}", run["stalls"]);
        assert!(run["errors"].as_u64() > Some(0), "{}", run["stalls"]);
        assert_check(&run, "integrity", "pass", &[]);
        sandbox.run(&format!("verify {}", device.path)).exits(0);
    }
}
