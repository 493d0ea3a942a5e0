//! Data patterns, and runs that check the data of an earlier test or command.

use std::fs;

use crate::support::*;
use crate::verify::flip_bit;

const GLOBAL: &str = "[global]\nfilename=f\nsize=256k\nbs=16k\ndirect=1\n";
const WRITE_JOB: &str = "[write]\nrw=write\nverify=md5\ndo_verify=0\n";
const READ_JOB: &str = "[read]\nstonewall\nrw=read\nverify=md5\n";

fn sandbox_with_jobs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("pre.fio", format!("{GLOBAL}{WRITE_JOB}"));
    sandbox.write("post.fio", format!("{GLOBAL}{READ_JOB}"));
    sandbox.write("both.fio", format!("{GLOBAL}{WRITE_JOB}{READ_JOB}"));
    sandbox
}

#[test]
fn a_job_that_only_verifies_checks_the_kept_data_and_never_makes_its_own() {
    let sandbox = sandbox_with_jobs();
    for line in ["run t -w post.fio", "run t -w post.fio --keep", "run t -w both.fio --test read"] {
        sandbox.run(line).refuses(&["only checks data", "--keep"]);
    }
    assert!(sandbox.list("t").is_empty());

    sandbox.run("run t -w pre.fio --keep").exits(0);
    assert_check(&sandbox.measure("run t -w post.fio"), "integrity", "pass", &[]);
    sandbox.run("run t -w post.fio --size 128KiB").refuses(&["only checks data"]);
    sandbox.run("run t -w post.fio --results elsewhere").refuses(&["another results folder"]);
    sandbox.write("other.fio", format!("{GLOBAL}{READ_JOB}filename=g\n"));
    sandbox.run("run t -w other.fio").refuses(&["only checks data"]);

    // The load itself reads only the first block.
    flip_bit(&sandbox.data_files()[0], 200_000);
    sandbox.run("run t -w post.fio --operations 1").exits(1).prints(&["corrupt", "byte 200000"]);
}

#[test]
fn a_file_is_checked_against_what_the_earlier_run_left_in_it() {
    let sandbox = sandbox_with_jobs();
    sandbox.write("image", vec![0; 256 << 10]);
    sandbox.run("run image -w post.fio").refuses(&["only checks data"]);
    let result = sandbox.run("run image --overwrite image -w both.fio --json").exits(0).result();
    assert_check(&result["runs"][1], "integrity", "pass", &["32 blocks were checked"]);
    assert_check(&sandbox.measure("run image -w post.fio"), "integrity", "pass", &[]);
    sandbox.write("image", vec![0; 256 << 10]);
    sandbox.run("run image -w post.fio").exits(1).prints(&["16 blocks", "zeros"]);
}

#[test]
fn a_copy_beside_its_original_is_refused_and_not_left_unchecked() {
    let sandbox = sandbox_with_jobs();
    sandbox.write("image", vec![0; 256 << 10]);
    sandbox.run("run image --overwrite image -w pre.fio").exits(0);
    fs::copy(sandbox.path("image"), sandbox.path("copy")).unwrap();
    flip_bit(&sandbox.path("copy"), 200_000);
    sandbox.run("run image copy -w post.fio").refuses(&["hold the same data"]);
}

#[test]
fn data_that_was_written_only_in_part_is_not_called_intact() {
    let sandbox = sandbox_with_jobs();
    sandbox.write("image", vec![0; 256 << 10]);
    sandbox.run("run image --overwrite image -w pre.fio --operations 4").exits(0);
    let run = sandbox.measure("run image -w post.fio");
    assert_check(&run, "integrity", "unknown", &["left out 12 blocks"]);
}

#[test]
fn the_data_of_an_older_run_does_not_pass_for_that_of_the_last() {
    let sandbox = sandbox_with_jobs();
    sandbox.run("run t -w pre.fio --keep").exits(0);
    fs::rename(sandbox.path("t"), sandbox.path("older")).unwrap();
    fs::create_dir(sandbox.path("t")).unwrap();
    sandbox.run("run t -w pre.fio --keep").exits(0);
    sandbox.run("run t -w post.fio").exits(0);
    fs::remove_dir_all(sandbox.path("t")).unwrap();
    fs::rename(sandbox.path("older"), sandbox.path("t")).unwrap();
    sandbox.run("run t -w post.fio").refuses(&["the data of the last run is missing"]);
}

#[test]
fn a_pattern_without_stamps_can_show_damage_but_is_never_called_intact() {
    let sandbox = Sandbox::new();
    let load = "--size 64KiB --random 0 --passes 1 --data-pattern text:abc";
    sandbox.write("image", vec![0; 64 << 10]);
    sandbox.run(&format!("run image --overwrite image --read 0 {load}")).exits(0);
    let block: Vec<u8> = b"abc".iter().copied().cycle().take(4096).collect();
    assert!(fs::read(sandbox.path("image")).unwrap() == block.repeat(16));

    let check = format!("run image {load} --verify-existing --verify-pattern-only");
    sandbox.run(&check).exits(0).prints(&["holds its pattern"]);
    let run = sandbox.measure(&check);
    assert_check(&run, "integrity", "unknown", &["each holds the pattern", "misplaced"]);
    assert_check(&run, "realistic", "warn", &["compresses"]);
    flip_bit(&sandbox.path("image"), 5000);
    sandbox.run(&check).exits(1).prints(&["byte 5000"]);
}

#[test]
fn a_pattern_with_stamps_still_shows_a_misplaced_block() {
    let sandbox = Sandbox::new();
    let line = "run t --size 64KiB --read 0 --passes 1 --data-pattern zeros --verify --keep";
    assert_check(&sandbox.measure(line), "integrity", "pass", &[]);
    sandbox.run("verify t").exits(0);
    let path = &sandbox.data_files()[0];
    let mut bytes = fs::read(path).unwrap();
    assert!(bytes.chunks(512).all(|sector| sector[24..] == [0; 488]));
    bytes.copy_within(..4096, 8192);
    fs::write(path, bytes).unwrap();
    sandbox.run("verify t").exits(1).prints(&["a misplaced write at offset 8192"]);
}
