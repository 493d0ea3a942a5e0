//! The search for the highest queue depth within a latency.

use iogauge_core::judge::CheckId;
use iogauge_core::runner::{Cancel, Event, Runner};
use iogauge_core::schema::v1::result::Verdict::Pass;
use iogauge_engine::sim::{Incident, SimRunner};

use crate::support::*;

const SEARCH: &str = "latency-window = '200ms'; duration = '1s'";

/// With one channel, the latency is the depth times the service time.
#[test]
fn the_run_is_measured_at_the_highest_depth_within_the_target() {
    for (keys, depth, phrase) in [
        ("latency-target = 'p99<11.5ms'", 11, "up to depth 11, and is measured there"),
        ("latency-target = 'max<16.5ms'", 16, "17 ms at depth 17"),
        ("latency-target = 'p99<1s'; depth = 6", 6, "its full depth of 6"),
        ("latency-target = 'p50<500us'", 1, "even at depth 1"),
    ] {
        let run = simulate(disk(1, 1.0), &format!("{SEARCH}; {keys}"));
        assert_eq!(run.test.streams()[0].depth, depth, "{keys}");
        assert_near(run.depth_achieved, depth.into(), 0.01);
        assert_near(Some(run.duration_s), 1.0, 0.001);
        assert_check(&run, CheckId::DepthHeld, Pass, &[]);
        assert!(run.notes.concat().contains(phrase), "{:?}", run.notes);
    }
}

#[test]
fn the_depth_that_is_found_does_not_change_the_fingerprint() {
    let keys = format!("{SEARCH}; latency-target = 'p99<8.5ms'");
    let fast = simulate(disk(2, 1.0), &keys);
    let slow = simulate(disk(1, 2.0), &keys);
    assert_eq!((fast.test.streams()[0].depth, slow.test.streams()[0].depth), (16, 4));
    assert_eq!(fast.fingerprint, slow.fingerprint);
}

#[test]
fn the_other_streams_run_during_the_search() {
    let streams =
        "[[test]]; [[test.stream]]; latency-target = 'p99<10.5ms'; [[test.stream]]; depth = 4";
    let run = simulate(disk(1, 1.0), &format!("{SEARCH}; size = '64MiB'; {streams}"));
    assert_eq!(run.test.streams()[0].depth, 6);
}

#[test]
fn an_error_in_the_search_fails_the_run() {
    let outage = Incident::Outage { start_s: 0.3, duration_s: 0.2 };
    let mut runner = SimRunner::new([with_incident(outage, disk(1, 1.0))]);
    let test = parse_test(&format!("{SEARCH}; latency-target = 'p99<50ms'"));
    let test = runner.plan(&[test]).unwrap().tests.remove(0);
    let error = runner.run(&test, 1, &mut |_: Event<'_>| {}, &Cancel::default()).unwrap_err();
    assert!(error.to_string().contains("in the search for the depth"), "{error}");
}
