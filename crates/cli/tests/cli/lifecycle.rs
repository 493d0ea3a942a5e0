//! Interruptions, failures, kept files and cleaning up.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::support::*;

const LONG: &str = "run t --size 8MiB --warmup 0 --duration 10m --rate 200 --json";

#[test]
fn trap_34_an_interrupted_run_gives_a_valid_partial_result() {
    for signal in ["INT", "TERM"] {
        let bench = Bench::new();
        let result =
            bench.start(&format!("{LONG} --slo iops>1e6"), 1).signal(signal).exits(130).result();
        assert!(result["status"] == "interrupted" && result["runs"][0]["status"] == "interrupted");
        assert!(result["runs"][0]["total"]["ops"].as_u64() > Some(0));
        assert_eq!(bench.run("report latest --json").result(), result);
        assert!(bench.list("t").is_empty());
    }
}

#[test]
fn trap_34_a_killed_run_can_be_read_and_cleaned_up() {
    let bench = Bench::new();
    let running = bench.start(&format!("{LONG} --label lost --tag a=b"), 2);
    bench.run("clean t").exits(0).prints(&["has not ended"]);
    running.signal("KILL");
    let journal = &bench.list("results")[0];
    fs::write(journal, [fs::read(journal).unwrap(), br#"{"interval":{"start_"#.to_vec()].concat())
        .unwrap();
    let result = bench.run("report lost --json").exits(0).result();
    let run = &result["runs"][0];
    assert!(result["status"] == "interrupted" && run["labels"]["a"] == "b");
    assert!(
        run["intervals"].as_array().unwrap().len() >= 2
            && run["total"]["latency_ns"]["p99"].is_u64()
    );
    bench.run("clean t --dry-run").exits(0).prints(&["Would remove"]);
    bench.run("clean t").exits(0).prints(&["Removed", "8 MiB"]);
    assert!(bench.list("t").is_empty());
}

#[test]
fn trap_35_an_error_mid_run_gives_a_partial_result_and_leaves_no_files() {
    let bench = Bench::new();
    let running = bench.start(LONG, 1);
    File::create(&bench.data_files()[0]).unwrap();
    let result = running.finish().exits(1).result();
    assert!(result["status"] == "failed" && result["runs"][0]["total"]["ops"].as_u64() > Some(0));
    assert_has(
        result["runs"][0]["error"].as_str().unwrap(),
        &["a read at offset", "moved only 0 of 4096"],
    );
    assert!(bench.list("t").is_empty());
}

#[test]
fn trap_33_running_out_of_space_while_preparing_leaves_no_files() {
    let bench = Bench::under(["sh", "-c", r#"ulimit -f 2048 && exec "$0" "$@""#]);
    let result = bench.run(&format!("run t {BRIEF} --keep --json")).exits(1).result();
    assert!(result["status"] == "failed" && result["error"].is_string());
    assert!(bench.list("t").is_empty());
}

#[test]
fn trap_01_kept_files_are_reused_only_while_they_are_whole() {
    let (bench, line) = (Bench::new(), format!("run t {BRIEF} --keep"));
    let contents = || fs::read(&bench.data_files()[0]).unwrap();
    bench.measure(&line);
    let first = contents();
    bench.measure(&line);
    bench.run(&format!("run t {BRIEF} --read 0")).exits(0).prints(&["left alone"]);
    assert!(contents() == first && bench.list("t").len() == 1);

    let file = File::options().write(true).open(&bench.data_files()[0]).unwrap();
    file.set_len(4 << 20).and_then(|()| file.set_len(8 << 20)).unwrap();
    bench.measure(&line);
    assert!(contents().chunks(4096).all(|block| block != [0; 4096]));

    bench.run("clean t").exits(0).prints(&["kept for reuse"]);
    assert_eq!(
        bench.run("clean t --kept --json").exits(0).json()["directories"][0]["action"],
        "removed"
    );
    assert!(bench.list("t").is_empty());
}

#[test]
fn only_listed_files_are_touched_and_no_link_is_followed() {
    let bench = Bench::new();
    bench.write("precious", vec![7; 8 << 20]);
    let swap_for_link = || {
        let data = &bench.data_files()[0];
        fs::remove_file(data).and_then(|()| symlink(bench.path("precious"), data)).unwrap();
    };
    bench.measure(&format!("run t {BRIEF} --keep"));
    swap_for_link();
    bench.measure(&format!("run t {BRIEF} --keep --read 0"));
    swap_for_link();
    let workdir = bench.list("t").remove(0);
    fs::write(workdir.join("notes.txt"), "mine").unwrap();
    fs::create_dir(bench.path("elsewhere"))
        .and_then(|()| symlink(&workdir, bench.path("elsewhere/iogauge-1")))
        .unwrap();

    bench.run("clean elsewhere --kept").exits(0).prints(&["No test files"]);
    bench.run("clean t --kept").exits(0).prints(&["holds others"]);
    assert_eq!(bench.list(&workdir), [workdir.join("notes.txt")]);
    assert!(fs::read(bench.path("precious")).unwrap() == vec![7; 8 << 20]);
}

#[test]
fn a_closed_pipe_loses_nothing() {
    let bench = Bench::new();
    let mut child = bench.command(&format!("run t {BRIEF} --json")).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert_eq!(bench.run("report --json").result()["status"], "complete");
}
