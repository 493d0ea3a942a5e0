//! A store that throttles, stalls, fails or gives wrong answers.

use std::time::Duration;

use iogauge_rigs::object_store::Operation::{
    CompleteMultipartUpload, DeleteObject, DeleteObjects, GetObject, HeadObject, PutObject,
};
use iogauge_rigs::object_store::{Fault, MockSettings};

use super::*;

/// More requests of one kind than checking the bucket and writing `FEW_OBJECTS` take.
const PREPARING_REQUESTS: u64 = 30;

#[test]
fn every_throttled_attempt_is_counted_and_timed_from_the_first() {
    let lab = mock_with_latency(20);
    lab.store.fail_every(2, HeadObject, Fault::Throttle);
    let flags = "--tree stat:100 --file-size 4KiB --files 4 --depth 1 --warmup 0 --operations 11";
    let run = lab.run_load(&format!("{flags} --slo stat.p50<35ms"), 3);
    let server = lab.store.counts();
    assert_eq!(count_at(&run, "/other/stat/ops"), 11);
    assert_eq!(count_at(&run, "/requests/attempts"), server.of(HeadObject));
    assert_eq!(count_at(&run, "/requests/throttled"), server.faults);
    assert!(number_at(&run, "/other/stat/latency_ns/p50") > 40e6);
    assert_check(&run, "throttling", "warn", &["10 of 21 requests"]);
    assert_check(&run, "request-errors", "pass", &[]);
}

#[test]
fn no_objective_is_met_while_the_store_throttles_every_request_of_one_kind() {
    let lab = mock();
    lab.store.fail_every(1, HeadObject, Fault::Throttle);
    let flags =
        "--tree read:50,stat:50 --file-size 4KiB --files 128 --depth 64 --rate 50 --warmup 0";
    let running =
        lab.start(&format!("run {TARGET} {flags} --duration 1 --slo p90<200ms --json"), 0);
    // The run waits for its last operations, so the store relents once the measured time is over.
    wait_until(|| lab.store.counts().faults > 0);
    std::thread::sleep(Duration::from_secs(1));
    lab.store.stop_failing();
    let run = &running.finish().exits(3).result()["runs"][0];
    assert_eq!(run["objectives"][0]["met"], false);
    assert_check(run, "throttling", "warn", &[]);
    lab.assert_nothing_is_left();
}

#[test]
fn a_stall_is_reported_and_misses_the_objective() {
    let lab = mock();
    lab.store.fail_once_after(10, GetObject, Fault::Stall(Duration::from_millis(700)));
    let flags = "--tree read:100 --file-size 4KiB --files 4 --depth 1 --rate 100 --warmup 0";
    let run = lab.run_load(&format!("{flags} --duration 1 --slo p90<300ms"), 3);
    assert_check(&run, "stalls", "warn", &["I/O stopped"]);
    assert!(number_at(&run, "/stalls/0/duration_s") >= 0.69);
}

#[test]
fn a_request_that_is_unfinished_at_the_end_meets_no_limit() {
    let lab = mock();
    lab.store.fail_once_after(10, GetObject, Fault::Stall(Duration::from_millis(1200)));
    let flags =
        format!("--tree read:100 {FEW_OBJECTS} --rate 100 --duration 500ms --slo max<900ms");
    assert_eq!(lab.run_load(&flags, 3)["objectives"][0]["met"], false);
}

#[test]
fn failed_attempts_are_repeated_and_counted_and_harm_no_data() {
    for (operation, fault) in [
        (GetObject, Fault::CutBody),
        (GetObject, Fault::InternalError),
        (PutObject, Fault::InternalError),
    ] {
        let lab = mock();
        lab.store.fail_once_after(PREPARING_REQUESTS, operation, fault);
        let flags = format!("--tree read:50,write:50 {FEW_OBJECTS} --operations 200 --verify");
        let run = lab.run_load(&flags, 0);
        assert_eq!(count_at(&run, "/requests/failed"), 1, "{fault:?}");
        assert_eq!(count_at(&run, "/total/bytes"), 200 * 4096, "{fault:?}");
        assert_check(&run, "request-errors", "warn", &["1 of 201 requests failed"]);
        assert_check(&run, "integrity", "pass", &[]);
    }
}

#[test]
fn a_write_whose_reply_was_lost_is_repeated_and_leaves_no_version() {
    let lab = mock_with(MockSettings { is_versioned: true, ..Default::default() });
    lab.store.fail_once_after(PREPARING_REQUESTS, PutObject, Fault::LostReply);
    let run = lab.run_load(&format!("--tree write:100 {FEW_OBJECTS} --operations 50 --verify"), 0);
    assert_eq!(count_at(&run, "/requests/attempts"), 51);
    assert_check(&run, "integrity", "pass", &[]);
}

#[test]
fn an_error_inside_a_200_reply_is_a_failure() {
    let lab = mock();
    lab.store.fail_once_after(4, CompleteMultipartUpload, Fault::ErrorInSuccess);
    lab.store.fail_once_after(0, DeleteObjects, Fault::ErrorInSuccess);
    let objects = "--file-size 6MiB --part-size 5MiB --files 4 --depth 1";
    let run =
        lab.run_load(&format!("--tree write:100 {objects} --operations 1 --warmup 0 --verify"), 0);
    assert_eq!(lab.store.counts().faults, 2);
    assert_check(&run, "request-errors", "warn", &["1 of"]);
    assert_check(&run, "integrity", "pass", &[]);
}

#[test]
fn a_store_that_keeps_failing_fails_the_run_and_meets_no_objective() {
    let lab = mock();
    lab.store.fail_always_after(PREPARING_REQUESTS, GetObject, Fault::InternalError);
    let run =
        lab.run_load(&format!("--tree read:100 {FEW_OBJECTS} --duration 1m --slo p50<10s"), 1);
    assert_contains(run["error"].as_str().unwrap(), &["InternalError"]);
    assert_eq!(run["objectives"][0]["met"], false);
    assert_check(&run, "request-errors", "fail", &["could not be completed"]);
}

#[test]
fn wrong_and_stale_content_fail_a_verified_run() {
    for (fault, kind) in [(Fault::Corrupt, "flipped-bits"), (Fault::Stale, "stale")] {
        let lab = mock();
        lab.store.fail_once_after(PREPARING_REQUESTS, GetObject, fault);
        let flags = format!("--tree read:50,write:50 {FEW_OBJECTS} --operations 400 --verify");
        let run = lab.run_load(&flags, 1);
        assert_eq!(run["integrity"]["damage"][0]["kind"], kind);
        assert_check(&run, "integrity", "fail", &["1 damaged object", "payroll-backups/lab/"]);
    }
}

#[test]
fn a_run_that_does_not_verify_never_says_that_the_data_is_intact() {
    let lab = mock();
    lab.store.fail_always_after(PREPARING_REQUESTS, GetObject, Fault::Corrupt);
    let run = lab.run_load(&format!("--tree read:100 {FEW_OBJECTS} --operations 100"), 0);
    assert!(run["checks"].as_array().unwrap().iter().all(|check| check["id"] != "integrity"));
}

#[test]
fn a_read_that_misses_fails_its_check_although_the_next_attempt_succeeds() {
    let lab = mock();
    lab.store.fail_once_after(PREPARING_REQUESTS, GetObject, Fault::Missing);
    let flags = format!("--tree read:50,write:50 {FEW_OBJECTS} --operations 200 --slo max<10s");
    let run = lab.run_load(&flags, 3);
    assert_check(&run, "read-after-write", "fail", &["1 operation did not find"]);
    assert_eq!(run["objectives"][0]["undecided"], true);
    lab.run("report").prints(&["did not find an object that it had stored"]);
}

#[test]
fn a_listing_follows_its_pages_to_the_end() {
    let lab = mock_with(MockSettings { page_entries: 30, ..Default::default() });
    let flags = "--tree list:100 --file-size 1KiB --files 100 --depth 1 --warmup 0 --operations 5";
    let run = lab.run_load(flags, 0);
    assert_eq!(count_at(&run, "/other/list/ops"), 5);
    assert_eq!(count_at(&run, "/requests/attempts"), 5 * 4);
    assert!(lab.store.counts().later_pages >= 5 * 3);
    assert_store_did_well(&run);
}

#[test]
fn a_listing_shows_a_delete_that_the_store_only_acknowledged() {
    let lab = mock();
    let flags = format!(
        "--tree create:35,delete:35,list:30 {FEW_OBJECTS} --workers 2 --operations 200 --verify"
    );
    assert_check(&lab.run_load(&flags, 0), "integrity", "pass", &[]);
    lab.store.fail_every(1, DeleteObject, Fault::Ignored);
    assert_check(&lab.run_load(&flags, 1), "integrity", "fail", &["after its delete"]);
}
