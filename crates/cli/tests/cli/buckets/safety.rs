//! Only iogauge's own data is deleted, all of it is, and no secret gets out.
#![cfg(unix)]

use std::time::Duration;

use iogauge_rigs::object_store::{Fault, MockSettings, Operation};

use super::*;
use crate::hosts::{LAUNCHER_FLAGS, launcher_script};

/// It keeps old versions, and gives even short listings in several pages.
fn versioned_mock() -> Lab<MockS3> {
    mock_with(MockSettings { is_versioned: true, page_entries: 3, ..Default::default() })
}

#[test]
fn a_run_stays_below_a_fresh_prefix_and_clean_leaves_it_alone_while_it_lives() {
    let lab = mock();
    let line = format!("run {TARGET} --tree write:100 {FEW_OBJECTS} --rate 50 --duration 1m");
    let running = lab.start(&line, 0);
    wait_until(|| lab.leftovers().len() > 16);
    let ours = lab.leftovers();
    let own_prefix = &ours[0].key()[.."lab/iogauge-0123456789abcdef/".len()];
    assert!(own_prefix.starts_with("lab/iogauge-") && own_prefix.ends_with('/'), "{own_prefix}");
    assert!(ours.iter().all(|leftover| leftover.key().starts_with(own_prefix)));

    lab.run(&format!("clean {TARGET}")).exits(0);
    // With another temporary folder it cannot see the run's lock, as on another machine.
    let mut clean_from_elsewhere = lab.command(&format!("clean {TARGET}"));
    let output = clean_from_elsewhere.env("TMPDIR", lab.path("t")).output().unwrap();
    Finished::from(output).exits(0).prints(&["iogauge-"]);
    assert_eq!(lab.leftovers(), ours);
    running.finish_with_signal("INT").exits(130);
    lab.assert_nothing_is_left();
}

#[test]
fn old_versions_and_delete_markers_are_removed() {
    let lab = versioned_mock();
    let mix = "--tree write:40,create:30,delete:30";
    lab.run_load(&format!("{mix} {FEW_OBJECTS} --operations 60"), 0);
    let server = lab.store.counts();
    assert!(
        server.of(Operation::DeleteObject) > 5 && server.of(Operation::ListObjectVersions) > 5,
        "{server:?}"
    );
}

#[test]
fn clean_removes_the_versions_and_the_unfinished_uploads_of_a_killed_run() {
    let lab = versioned_mock();
    // The four objects are written, two are written again, and then every upload hangs.
    lab.store.fail_always_after(12, Operation::UploadPart, Fault::Stall(Duration::from_secs(60)));
    let objects = "--file-size 5200KiB --part-size 5MiB --files 4 --depth 4";
    let line = format!("run {TARGET} --tree write:100 {objects} --warmup 0 --duration 1m");
    let running = lab.start(&line, 0);
    wait_until(|| lab.store.counts().faults >= 4);
    running.finish_with_signal("KILL");
    lab.store.stop_failing();
    let left = lab.leftovers();
    let uploads = left.iter().filter(|it| matches!(it, Leftover::UnfinishedUpload(_)));
    assert_eq!(uploads.count(), 4);

    lab.run(&format!("clean {TARGET}")).exits(0).prints(&["iogauge-"]);
    lab.assert_nothing_is_left();
}

#[test]
fn a_foreign_object_that_appears_inside_our_own_prefix_survives() {
    let lab = mock();
    let line = format!("run {TARGET} --tree read:100 {FEW_OBJECTS} --rate 50 --duration 1m");
    let running = lab.start(&line, 0);
    wait_until(|| lab.leftovers().len() > 16);
    let own_prefix = lab.leftovers()[0].key()[.."lab/iogauge-0123456789abcdef/".len()].to_owned();
    let key = format!("{own_prefix}notes.txt");
    lab.store.put(&key, b"mine");
    running.finish_with_signal("INT");
    lab.run(&format!("clean {TARGET}"));
    assert_eq!(lab.store.content(&key).unwrap(), b"mine");
    assert!(lab.leftovers().iter().all(|leftover| !leftover.key().contains("/tree")));
}

#[test]
#[cfg(target_os = "linux")]
fn no_secret_reaches_a_result_a_log_or_the_process_list() {
    let session_token = Some(SESSION_TOKEN.to_owned());
    let mut lab = mock_with(MockSettings { session_token, ..Default::default() });
    lab.set_variable("AWS_SESSION_TOKEN", SESSION_TOKEN);
    lab.set_variable("IOGAUGE_LOG", "trace");
    lab.write("ranks", launcher_script(2));
    lab.store.fail_every(7, Operation::HeadObject, Fault::InternalError);

    for hosts in [String::new(), format!(" {LAUNCHER_FLAGS}")] {
        lab.store.take_counts();
        let load = format!("--tree stat:100 {FEW_OBJECTS} --rate 50 --duration 1m --json{hosts}");
        let mut command = lab.command(&format!("run {TARGET} {load}"));
        let log = std::fs::File::create(lab.path("log")).unwrap();
        let running = Running::from(command.stderr(log).spawn().unwrap());
        wait_until(|| lab.store.counts().faults > 0);
        let command_lines = command_lines_from(running.id());
        assert!(command_lines.len() > if hosts.is_empty() { 0 } else { 2 }, "{command_lines:?}");

        let mut finished = running.finish_with_signal("INT").exits(130);
        assert_contains(&lab.read("log"), &["DEBUG"]);
        finished.stderr = lab.read("log") + &command_lines.concat();
        lab.assert_secret_is_nowhere(&finished);
        lab.assert_nothing_is_left();
    }
}

/// What the process list shows for a process and for all that descend from it.
#[cfg(target_os = "linux")]
fn command_lines_from(process_id: u32) -> Vec<String> {
    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).unwrap_or_default();
    let mut lines = vec![read(format!("/proc/{process_id}/cmdline").into())];
    for process in std::fs::read_dir("/proc").unwrap().flatten() {
        if read(process.path().join("status")).contains(&format!("\nPPid:\t{process_id}\n"))
            && let Ok(child_id) = process.file_name().to_string_lossy().parse()
        {
            lines.extend(command_lines_from(child_id));
        }
    }
    lines
}
