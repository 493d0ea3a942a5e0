//! Operations that outlast the measured time, and the objectives that they decide.

use iogauge_core::judge::CheckId;
use iogauge_core::schema::v1::result::{Status, Verdict};
use iogauge_engine::sim::{DiskModel, Incident};

use crate::support::*;

#[test]
fn operations_that_finish_after_the_end_count_at_their_real_latency() {
    let model = with_incident(Incident::Stall { start_s: 4.0, duration_s: 8.0 }, disk(1, 0.1));
    for pace in ["rate = 1000", "depth = 1"] {
        let keys = format!("{pace}; read = 50; duration = 5; slo = 'max<3s'");
        let run = simulate(model.clone(), &keys);
        assert_near(as_f64(run.ops.total.latency_ns.max), 8000.0 * NS_PER_MS, 0.001);
        assert_near(Some(run.stalls[0].duration_s), 8.0, 0.001);
        assert_eq!(run.status, Status::Complete);
        assert_eq!(run.duration_s, 5.0);
        assert!(!run.objectives[0].met && !run.objectives[0].undecided);
    }
}

#[test]
fn a_rate_that_is_met_only_until_the_disk_slows_down_is_undecided() {
    let keys = "depth = 1; duration = 12; slo = ['iops>600', 'throughput>2.4MB/s', 'iops>200']";
    let objectives_with =
        |incident| simulate(with_incident(incident, disk(1, 1.0)), keys).objectives;

    // The disk does 1,000 IOPS for 8 s and then 250, which is 750 on average.
    let slowed = objectives_with(Incident::Slowdown { start_s: 8.0, factor: 4.0 });
    assert_near(slowed[0].value, 750.0, 0.01);
    assert_near(slowed[0].value_after_fall, 250.0, 0.01);
    assert_near(slowed[1].value_after_fall, 250.0 * 4096.0, 0.01);
    assert!(slowed[..2].iter().all(|objective| objective.undecided && !objective.met));
    assert!(slowed[2].met);

    let sped_up = objectives_with(Incident::Slowdown { start_s: 8.0, factor: 0.25 });
    let stalled = objectives_with(Incident::Stall { start_s: 9.0, duration_s: 2.5 });
    assert!(sped_up.iter().chain(&stalled).all(|objective| objective.met));
}

#[test]
fn a_backlog_at_the_end_counts_in_the_latency_and_not_in_the_rate() {
    let model = with_incident(Incident::Stall { start_s: 8.0, duration_s: 5.0 }, disk(1, 0.1));
    let run = simulate(model, "rate = 1000; depth = 4; read = 50; duration = 10");
    assert_eq!(run.ops.total.ops, 8000);
    assert_eq!(run.ops.total.unfinished, 2000);
    // The operation that was due at 9 s is the thousandth after the stall, which ends at 13 s.
    assert_near(as_f64(run.ops.total.latency_ns.p90), 4100.0 * NS_PER_MS, 0.01);
    assert_check(&run, CheckId::RateHeld, Verdict::Fail, &["800 of the 1,000"]);
}

#[test]
fn an_unfinished_write_or_flush_is_an_unfinished_commit() {
    let keys = "read = 0; depth = 1; flush = 1; duration = 5; slo = ['commit.max<1s', 'max<1s']";
    // A write and its flush take 1 ms each, so one of these times hits a write and the other a
    // flush.
    for start_s in [4.9, 4.901] {
        let stall = Incident::Stall { start_s, duration_s: 3.0 };
        let stalled = simulate(with_incident(stall, disk(1, 1.0)), keys);
        assert_near(stalled.objectives[0].value, 3002.0 * NS_PER_MS, 0.001);
        assert!(stalled.objectives.iter().all(|objective| !objective.met));

        let hung = simulate(with_incident(Incident::Hang { start_s }, disk(1, 1.0)), keys);
        assert_eq!(hung.ops.other["commit"].unfinished, 1);
        assert!(hung.objectives[0].value.unwrap() > 10_000.0 * NS_PER_MS);
    }
}

#[test]
fn an_objective_is_undecided_if_operations_that_never_ran_could_miss_it() {
    // The disk does half of the rate, so the last operation would wait for 10 s.
    let run = simulate(disk(1, 2.0), "rate = 1000; duration = 10; slo = ['max<8s', 'p25<8s']");
    let [max_objective, p25_objective] = &run.objectives[..] else {
        panic!("{:?}", run.objectives)
    };
    assert!(!max_objective.met && max_objective.undecided);
    assert!(p25_objective.met && !p25_objective.undecided);
}

#[test]
fn a_run_that_failed_meets_no_objective() {
    let model = with_incident(Incident::Outage { start_s: 2.0, duration_s: 60.0 }, disk(1, 1.0));
    let run = simulate(model, "duration = 5; slo = 'max<1s'");
    assert_eq!(run.status, Status::Failed);
    assert!(!run.objectives[0].met && run.objectives[0].undecided);
}

#[test]
fn an_unpaced_run_on_a_healthy_disk_has_nothing_unfinished() {
    let run = simulate(disk(4, 1.0), "read = 0; flush = 1; duration = 2");
    for (_, stats) in run.ops.kinds() {
        assert_eq!(stats.unfinished, 0);
        assert_eq!(stats.latency_ns.samples(), stats.ops);
    }
}

#[test]
fn a_long_final_flush_leaves_an_objective_on_the_maximum_undecided() {
    let model = DiskModel { flush_ns: 4_000_000_000, ..disk(1, 0.1) };
    let keys = "read = 0; buffered = true; rate = 100; duration = 3; slo = ['max<1s', 'p99<1s']";
    let run = simulate(model, keys);
    assert!(run.objectives[0].undecided && run.objectives[1].met, "{:?}", run.objectives);
    assert_check(&run, CheckId::Stalls, Verdict::Unknown, &["final flush"]);
}

#[test]
fn an_operation_that_stalls_while_others_go_on_gets_a_warning() {
    let slow_for_one_millisecond = vec![
        Incident::Slowdown { start_s: 1.0, factor: 1500.0 },
        Incident::Slowdown { start_s: 1.001, factor: 1.0 / 1500.0 },
    ];
    let model = DiskModel { incidents: slow_for_one_millisecond, ..disk(64, 1.0) };
    let run = simulate(model, "rate = 1000; duration = 5");
    assert!(run.stalls.is_empty());
    assert_check(&run, CheckId::Stalls, Verdict::Warn, &["A read took 1.5 s"]);
}
