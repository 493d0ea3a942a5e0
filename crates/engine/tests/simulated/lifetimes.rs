//! Streams that start late, end early or keep in proportion, and what the figures then say.

use iogauge_core::judge::{CheckId, Run};
use iogauge_core::runner::{Cancel, Event, Runner};
use iogauge_core::schema::v1::result::Status;
use iogauge_core::schema::v1::result::Verdict::{Fail, Pass, Unknown, Warn};
use iogauge_core::units::{MIB, seconds};
use iogauge_core::workload::OpKind;
use iogauge_engine::sim::{DiskModel, Incident, SimRunner};

use crate::support::*;

/// The streams are named `a`, `b` and so on.
fn streams(test_keys: &str, stream_keys: &[&str]) -> String {
    let mut text = format!("{test_keys}; [[test]]");
    for (name, keys) in ('a'..).zip(stream_keys) {
        text += &format!("; [[test.stream]]; name = '{name}'; {keys}");
    }
    text
}

#[track_caller]
fn assert_all_checks_pass(run: &Run) {
    assert_eq!(run.status, Status::Complete, "{:?}", run.error);
    for check in run.checks.iter().filter(|check| !check.is(CheckId::GeneratorHeadroom)) {
        assert_eq!(check.status, Pass, "{}: {}", check.id, check.message);
    }
}

#[test]
fn a_stream_ends_at_the_first_of_its_limits() {
    for (keys, expected_ops) in [
        ("amount = '4004KiB'; workers = 3", 1001),
        ("operations = 77; workers = 4", 77),
        ("passes = 3; size = '1MiB'; workers = 3", 768),
        ("passes = 3; size = '1MiB'; workers = 2; overlap = true", 1536),
        ("passes = 1; size = '1MiB'; random = 0; stride = '16KiB'", 64),
        ("passes = 9; size = '1MiB'; operations = 500; amount = '1MiB'", 256),
        ("operations = 2; workers = 4", 2),
        ("operations = 100; read = 0; flush = 1", 100),
        ("operations = 100; think = '1ms'; burst = 7", 100),
    ] {
        let run = simulate(DiskModel::default(), keys);
        assert_eq!((run.ops.total.ops, run.ops.total.unfinished), (expected_ops, 0), "{keys}");
        assert_eq!((run.status, run.notes.len()), (Status::Complete, 0), "{keys}");
    }
}

#[test]
fn an_amount_counts_from_the_end_of_the_warm_up_and_a_duration_cuts_it_short() {
    let run = simulate(disk(1, 1.0), "depth = 1; operations = 3000; warmup = 2");
    assert_near(Some(run.ops.total.ops as f64), 3000.0, 0.001);
    assert_near(run.ops.total.iops, 1000.0, 0.001);
    assert!(run.iops_ci95.is_some());
    assert_all_checks_pass(&run);

    let cut = simulate(disk(1, 1.0), "depth = 1; operations = 3000; duration = 1");
    assert_eq!(cut.duration_s, 1.0);
    assert!(cut.notes[0].contains("before `main` had done the whole amount"), "{:?}", cut.notes);
}

#[test]
fn a_short_run_does_not_claim_a_steady_rate_or_a_fault_of_the_generator() {
    let run = simulate(DiskModel::default(), "operations = 5; depth = 16; slo = 'p99<5ms'");
    assert_check(&run, CheckId::Steady, Unknown, &["too short"]);
    assert_check(&run, CheckId::DepthHeld, Unknown, &["too few operations"]);
    assert_eq!(run.iops_ci95, None);
    assert!(run.objectives[0].few_samples);
}

#[test]
fn each_stream_is_judged_by_the_time_in_which_it_ran() {
    let keys = streams(
        "duration = 20; size = '100MiB'; slo = ['b.iops>3900', 'c.iops>490', 'd.iops>240']",
        &[
            "rate = 100",
            "depth = 4; start-delay = 4; stream-duration = 8",
            "rate = 500; workers = 2; read = 0; start-delay = 8; operations = 4000",
            "follow = 'c'; follow-ratio = 0.5",
        ],
    );
    let (run, ops) = run_and_record(&keys, 1);
    assert_all_checks_pass(&run);
    assert!(run.objectives.iter().all(|objective| objective.met), "{:?}", run.objectives);
    assert_check(&run, CheckId::Steady, Pass, &["each of the 5 parts"]);
    assert_eq!((run.iops_ci95, run.idle_s, run.streams[0].running_s), (None, Some(0.0), None));
    for (stream, iops) in run.streams.iter().zip([100.0, 4000.0, 500.0, 250.0]) {
        assert_near(stream.ops.total.iops, iops, 0.002);
        assert_eq!(stream.ops.total.unfinished, 0);
    }
    assert_near(run.streams[1].depth_achieved, 4.0, 0.001);

    // The disk's own record shows when the second stream ran.
    let mut of_b = ops.iter().filter(|op| (100 * MIB..200 * MIB).contains(&op.offset));
    assert_eq!(of_b.next().unwrap().arrival_ns, 4_000_000_000);
    assert_eq!(of_b.next_back().unwrap().arrival_ns, 11_999_000_000);
}

#[test]
fn time_in_which_no_stream_ran_is_neither_a_stall_nor_part_of_the_rate() {
    let keys = streams(
        "depth = 1; warmup = 1; stream-duration = 3; slo = 'iops>990'",
        &["start-delay = 2", "start-delay = 9"],
    );
    let run = simulate(DiskModel::default(), &keys);
    assert_all_checks_pass(&run);
    assert_eq!(run.duration_s, 12.0);
    assert_near(run.idle_s, 6.0, 0.001);
    assert_near(run.ops.total.iops, 1000.0, 0.001);
    assert_near(run.targets[0].ops.total.iops, 1000.0, 0.001);
    assert!(run.objectives[0].met);
}

#[test]
fn trouble_while_a_stream_runs_is_still_found() {
    let late = "depth = 1; start-delay = 5; stream-duration = 10";
    let stall = Incident::Stall { start_s: 8.0, duration_s: 1.0 };
    let stalled = simulate(with_incident(stall, DiskModel::default()), late);
    assert_check(&stalled, CheckId::Stalls, Warn, &["8 s into the run"]);

    let slowdown = Incident::Slowdown { start_s: 11.0, factor: 3.0 };
    let slowed = simulate(with_incident(slowdown, DiskModel::default()), late);
    assert_check(&slowed, CheckId::Steady, Warn, &["fell", "after 11 s"]);

    // The disk does half of this rate. The backlog of a stream counts when it ends early too.
    for end in ["stream-duration = 4", "operations = 8000"] {
        let overloaded = format!("rate = 2000; slo = 'p99<1s'; {end}");
        let run = simulate(disk(1, 1.0), &streams("duration = 30", &[&overloaded, "rate = 1"]));
        assert_check(&run, CheckId::RateHeld, Fail, &["queue was full"]);
        assert!(!run.objectives[0].met);
        let stats = &run.streams[0].ops.total;
        assert_near(Some((stats.ops + stats.unfinished) as f64), 8000.0, 0.001);
        assert!(stats.latency_ns.max.unwrap() < 4_100_000_000);
    }
}

#[test]
fn workers_that_end_at_different_times_are_no_fault() {
    let mut runner = SimRunner::new([disk(64, 1.0), disk(64, 3.0)]);
    let run = run_on(&mut runner, "depth = 4; operations = 12000", 1);
    assert_check(&run, CheckId::DepthHeld, Pass, &[]);
    assert_check(&run, CheckId::Steady, Pass, &["each of the 2 parts"]);
    assert_near(run.targets[0].ops.total.iops, 4000.0, 0.001);
    assert_near(run.targets[1].ops.total.iops, 1333.3, 0.001);
}

#[test]
fn a_test_waits_for_the_streams_that_have_an_end_unless_one_ends_it() {
    let duration_s = |test_keys, stream_keys: &[&str]| {
        simulate(DiskModel::default(), &streams(test_keys, stream_keys)).duration_s
    };
    let background = "rate = 10";
    assert_eq!(duration_s("depth = 1", &[background, "operations = 500", "operations = 700"]), 0.7);
    assert_eq!(duration_s("depth = 1; duration = 2", &[background, "operations = 500"]), 2.0);
    assert_eq!(duration_s("depth = 1; duration = 2", &["operations = 500"]), 0.5);
    assert_eq!(duration_s("depth = 1; ends-test = true", &["operations = 500", "passes = 9"]), 0.5);
    assert_eq!(duration_s("rate = 10", &["", "start-delay = 5"]), 15.0);

    let keys =
        streams("depth = 1", &["operations = 5; ends-test = true", "rate = 9; start-delay = 5"]);
    assert_check(
        &simulate(DiskModel::default(), &keys),
        CheckId::RateHeld,
        Unknown,
        &["not started"],
    );
}

#[test]
fn the_time_left_follows_from_the_rate_so_far() {
    let mut runner = SimRunner::new([disk(1, 10.0)]);
    let test = runner.plan(&[parse_test("depth = 1; operations = 1000")]).unwrap().tests.remove(0);
    let mut expected_ends_s = Vec::new();
    let mut sink = |event: Event<'_>| {
        if let Event::Second(sample) = event {
            let now_ns = sample.start_ns + sample.duration_ns;
            expected_ends_s.push(seconds(now_ns + sample.time_left_ns.unwrap()));
        }
    };
    runner.run(&test, 1, &mut sink, &Cancel::default()).unwrap();
    assert!(expected_ends_s.len() >= 10);
    assert!(expected_ends_s.iter().all(|end_s| (end_s - 10.0).abs() < 0.11), "{expected_ends_s:?}");
}

#[test]
fn a_flush_at_the_end_counts_in_the_time_of_the_stream() {
    let model = recording(DiskModel { flush_ns: 100_000_000, ..DiskModel::default() });
    let mut runner = SimRunner::new([model]);
    let run = run_on(&mut runner, "read = 0; depth = 1; operations = 100; flush-at-end = true", 1);
    assert_eq!(recorded_ops(&runner).last().unwrap().kind, OpKind::Flush);
    assert_near(run.streams[0].ops.total.iops, 500.0, 0.001);

    let keys = streams("duration = 3", &["read = 0; buffered = true; operations = 9", "rate = 9"]);
    let notes = simulate(DiskModel::default(), &keys).notes;
    assert!(notes[0].contains("may be that of the page cache"), "{notes:?}");
}

#[test]
fn weights_hold_the_faster_stream_back_and_not_the_slower() {
    // By themselves, the two would do 16,000 and 1,000 IOPS.
    let keys =
        streams("duration = 5", &["weight = 8; depth = 8; workers = 2", "weight = 1; depth = 1"]);
    let run = simulate(DiskModel::default(), &keys);
    assert_all_checks_pass(&run);
    assert_near(run.streams[0].ops.total.iops, 8000.0, 0.006);
    assert_near(run.streams[1].ops.total.iops, 1000.0, 0.001);

    let keys = streams("duration = 2; weight = 1", &["depth = 4", "depth = 1; operations = 1000"]);
    let run = simulate(DiskModel::default(), &keys);
    assert_near(Some(run.streams[0].ops.total.ops as f64), 1000.0 + 4000.0, 0.02);
}

#[test]
fn the_rate_of_one_weighted_stream_paces_the_other() {
    let run = simulate(
        disk(32, 0.1),
        "duration = 5; [[test]]; [[test.stream]]; weight = 1; rate = 500; [[test.stream]]; weight = 8",
    );
    assert_near(as_f64(Some(run.streams[0].ops.read.ops)), 2500.0, 0.01);
    assert_near(as_f64(Some(run.streams[1].ops.read.ops)), 20_000.0, 0.01);
}
