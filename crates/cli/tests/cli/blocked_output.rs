//! A run keeps its time while nobody takes its output.

use std::io::{PipeReader, PipeWriter, Read, Write};
use std::time::Duration;

use iogauge_rigs::{LoopDevice, Terminal};
use serde_json::Value;

use crate::hosts::{LAUNCHER_FLAGS, launcher_script};
use crate::support::*;

/// A pipe on which every write blocks until the reader starts.
fn full_pipe() -> (PipeReader, PipeWriter) {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut filler = writer.try_clone().unwrap();
    std::thread::spawn(move || filler.write_all(&vec![b'\n'; 4 << 20]));
    // The first byte shows that the one large write has begun.
    reader.read_exact(&mut [0]).unwrap();
    (reader, writer)
}

/// Waits until the results folder holds a finished result.
fn saved_result(sandbox: &Sandbox) -> Value {
    let find = || {
        let mut files = sandbox.list("results").into_iter();
        files.find(|path| path.extension().is_some_and(|extension| extension == "json"))
    };
    wait_until(|| find().is_some());
    serde_json::from_str(&sandbox.read(find().unwrap())).unwrap()
}

#[test]
fn a_run_is_finished_and_saved_while_both_streams_are_full() {
    let streams = "run --engine null --rate 100 --warmup 0 --duration 500ms";
    let command = "run --warmup 0 --duration 1 -- sleep 0.01";
    for line in [streams, command, &format!("{streams} {LAUNCHER_FLAGS}")] {
        let sandbox = Sandbox::new();
        sandbox.write("ranks", launcher_script(2));
        let (mut reader, writer) = full_pipe();
        let mut child = sandbox
            .command(line)
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();

        assert_eq!(saved_result(&sandbox)["status"], "complete", "{line}");

        let mut output = String::new();
        reader.read_to_string(&mut output).unwrap();
        assert!(child.wait().unwrap().success(), "{line}");
        assert_contains(&output.replace('\n', " "), &[": started", "Mean latency", "Saved as"]);
    }
}

#[test]
fn the_test_files_are_removed_while_both_streams_are_full() {
    let sandbox = Sandbox::new();
    let (mut reader, writer) = full_pipe();
    let line = format!("run t {SHORT_RUN} --out report.md");
    let mut child =
        sandbox.command(&line).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();

    assert_eq!(saved_result(&sandbox)["status"], "complete");
    wait_until(|| sandbox.list("t").is_empty() && sandbox.path("report.md").is_file());

    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    assert!(child.wait().unwrap().success());
    assert_contains(&output, &["IOPS", "Saved as"]);
}

#[test]
fn the_data_is_printed_while_standard_error_is_full() {
    let sandbox = Sandbox::new();
    let (mut messages, writer) = full_pipe();
    let line = "run --engine null --rate 100 --warmup 0 --duration 300ms --json";
    let data = std::fs::File::create(sandbox.path("data")).unwrap();
    let mut child = sandbox.command(line).stdout(data).stderr(writer).spawn().unwrap();
    wait_until(|| sandbox.read("data").contains(r#""status":"complete""#));
    messages.read_to_end(&mut Vec::new()).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
#[ignore = "needs tmux"]
fn a_run_is_finished_and_saved_while_the_terminal_is_paused() {
    let sandbox = Sandbox::new();
    let terminal = Terminal::open(&sandbox.path("")).unwrap();
    let line = format!(
        "{} run --engine null --rate 100 --warmup 0 --duration 3 --results results; echo exit=$?",
        sandbox.binary.display()
    );
    terminal.tmux(&["send-keys", &line, "Enter"]).unwrap();
    wait_until(|| terminal.screen().unwrap().contains(" left"));
    terminal.tmux(&["send-keys", "C-s"]).unwrap();

    assert_eq!(saved_result(&sandbox)["status"], "complete");

    terminal.tmux(&["send-keys", "C-q"]).unwrap();
    wait_until(|| terminal.screen().unwrap().contains("exit=0"));
    let screen = terminal.screen().unwrap();
    assert!(screen.contains("Saved as"), "{screen}");
    assert!(!screen.contains(['█', '━']), "{screen}");
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_run_ends_on_time_while_the_results_folder_is_frozen() {
    let _alone = wait_until_alone();
    let device = LoopDevice::new(64).unwrap();
    let mount = device.format_and_mount("ext4", &[]).unwrap();
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(&mount.path, sandbox.path("results")).unwrap();
    let running = sandbox.start("run --engine null --rate 100 --warmup 0 --duration 3 --json", 0);
    let frozen = mount.freeze().unwrap();
    std::thread::sleep(Duration::from_secs(6));
    drop(frozen);
    assert_near(&running.finish().exits(0).result()["runs"][0]["duration_s"], 3.0, 0.5);
}
