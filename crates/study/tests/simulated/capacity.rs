//! Capacity searches.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::{Capacity, Fit};
use iogauge_core::workload::Test;
use iogauge_engine::sim::{DiskModel, Incident, SimRunner, Throttle};
use iogauge_study::{CapacitySearch, RecordedRun, SearchTimes};

use crate::support::{assert_near, bandwidth_cap, disk, parse_test, run_test};

struct FinishedSearch {
    capacity: Capacity,
    runs: Vec<Run>,
}

/// Searches, and asserts that the runs kept within the budget.
fn search(model: DiskModel, keys: &str, budget_s: f64) -> FinishedSearch {
    let mut runner = SimRunner::new([model]);
    let test = CapacitySearch::prepare_test(vec![parse_test(keys)]).unwrap();
    let mut search =
        CapacitySearch::new(test, SearchTimes { budget_s, probe_s: None, warmup_s: None });
    let mut runs: Vec<Run> = Vec::new();
    let mut run_probe = |test: &Test| {
        let index = runs.len();
        let run = run_test(&mut runner, test, index as u64);
        runs.push(run.clone());
        Ok(RecordedRun { index, run })
    };
    search.run(&mut run_probe).unwrap();
    assert!(runs.iter().map(|run| run.warmup_s + run.duration_s).sum::<f64>() <= budget_s);
    FinishedSearch { capacity: search.capacity(), runs }
}

#[test]
fn the_answer_for_a_textbook_queue_is_within_five_percent() {
    // This is an M/M/1 queue that serves 1,000 operations a second. Its latency is exponentially
    // distributed, with a rate of 1,000 minus the offered load.
    for (slo, true_iops) in [("mean<5ms", 800.0), ("p99<15ms", 1000.0 - 100f64.ln() / 0.015)] {
        for seed in 0..4 {
            let model = DiskModel { random_service_times: true, seed, ..disk(1, 1.0) };
            let keys = format!("rate = 37; arrival = 'poisson'; slo = '{slo}'");
            let capacity = search(model, &keys, 1800.0).capacity;
            assert_near(capacity.iops, true_iops, 0.05);
            assert!(capacity.confirmed);
            assert!(capacity.limit.unwrap().contains(slo));
            assert_eq!(capacity.untried_percent, None);
            // IOPS divided by latency peaks at half of the highest rate.
            assert_near(capacity.knee_iops, 500.0, 0.3);
        }
    }
}

#[test]
fn a_loose_objective_ends_where_the_backlog_grows() {
    let FinishedSearch { capacity, runs } = search(disk(40, 20.0), "slo = 'p99<1h'", 300.0);
    assert_near(capacity.iops, 2000.0, 0.03);
    assert_eq!(capacity.users, None);
    assert_eq!(capacity.limit.as_deref(), Some("the backlog grows"));
    assert!(runs[0].test.streams()[0].is_flat_out());
}

#[test]
fn all_paced_streams_scale_together_and_the_answer_is_in_users() {
    let keys = "users = 1; slo = 'p99<50ms'; [[test]];\
        [[test.stream]]; rate = 9;\
        [[test.stream]]; rate = 3; read = 0";
    let FinishedSearch { capacity, runs } = search(disk(1, 2.0), keys, 300.0);
    assert!(matches!(capacity.users, Some(40 | 41)), "{capacity:?}");
    for run in runs {
        let streams = run.test.streams();
        let ratio = streams[0].rate_iops().unwrap() / streams[1].rate_iops().unwrap();
        assert!((ratio - 3.0).abs() < 1e-9, "{ratio}");
    }
}

#[test]
fn an_objective_that_no_load_meets_has_no_answer() {
    let capacity = search(disk(1, 2.0), "slo = 'p99<1ms'", 300.0).capacity;
    assert_eq!(capacity.iops, None);
    assert_eq!(capacity.limit.as_deref(), Some("p99<1ms is missed"));
}

#[test]
fn a_search_that_runs_out_of_time_says_how_much_higher_the_capacity_may_be() {
    // The budget has room for three probes and one confirmation. The disk does 500 IOPS.
    let capacity = search(disk(1, 2.0), "rate = 100; slo = 'p99<10ms'", 1.7).capacity;
    let answer_iops = capacity.iops.unwrap();
    let upper_bound_iops = answer_iops * (1.0 + capacity.untried_percent.unwrap() / 100.0);
    assert!(answer_iops < 400.0, "{capacity:?}");
    assert!(upper_bound_iops > 480.0, "{capacity:?}");
}

#[test]
fn the_interval_holds_the_capacity_of_a_noisy_queue() {
    // An M/M/1 queue that serves 100 operations a second. `cargo xtask capacity-coverage` has more.
    let true_factor = (100.0 - 1.0 / 0.04) / 50.0;
    let mut hit_count = 0;
    for seed in 0..20 {
        let model = DiskModel { random_service_times: true, seed, ..disk(1, 10.0) };
        let keys = "rate = 50; arrival = 'poisson'; slo = 'mean<40ms'";
        let (low, high) = search(model, keys, 300.0).capacity.load_factor_ci95.unwrap();
        assert!(high.unwrap() < 2.2 * low, "{low} to {high:?}");
        hit_count += u32::from((low..=high.unwrap()).contains(&true_factor));
    }
    assert!(hit_count >= 17, "{hit_count} of 20");
}

#[test]
fn the_verdict_is_about_the_stated_load() {
    // The disk does 500 IOPS.
    for (rate, verdict) in [(200.0, Fit::Yes), (794.0, Fit::No), (500.0, Fit::Undecided)] {
        let keys = format!("rate = {rate}; slo = 'p99<50ms'");
        let capacity = search(disk(1, 2.0), &keys, 100.0).capacity;
        assert_eq!(capacity.verdict, Some(verdict), "{capacity:?}");
        assert_near(capacity.load_factor, 500.0 / rate, 0.03);
    }
    let flat_out = search(disk(1, 2.0), "slo = 'p99<50ms'", 100.0).capacity;
    assert_eq!((flat_out.load_factor, flat_out.verdict), (None, None));
    let (low, high) = flat_out.iops_ci95.unwrap();
    assert!((low..=high.unwrap()).contains(&500.0), "{flat_out:?}");
}

#[test]
fn one_stall_at_the_stated_load_withholds_the_yes_but_does_not_end_the_search() {
    let incidents = vec![Incident::Stall { start_s: 3.0, duration_s: 0.15 }];
    let model = DiskModel { incidents, ..disk(1, 2.0) };
    let FinishedSearch { capacity, runs } = search(model, "rate = 250; slo = 'max<50ms'", 300.0);
    assert!(runs[0].has_missed_objective());
    assert_eq!(capacity.verdict, Some(Fit::Undecided), "{capacity:?}");
    assert!(capacity.load_factor.unwrap() > 1.8, "{capacity:?}");
}

#[test]
fn waves_of_writes_do_not_fit_on_a_disk_that_carries_their_mean() {
    // The last of a wave of n operations waits n / 500 - 0.1 seconds, so at most 75 may come.
    let waves = "profile = '900ms: 10, 100ms: 1500, 1s: 10'; read = 0; slo = 'max<52ms'";
    let capacity = search(disk(1, 2.0), waves, 300.0).capacity;
    assert_eq!(capacity.verdict, Some(Fit::No));
    assert_near(capacity.load_factor, 0.5, 0.1);
}

#[test]
fn a_load_that_was_captured_on_a_saturated_disk_never_gets_a_yes() {
    let verdict = |captured: &str| {
        let keys = format!("rate = 100; captured = '{captured}'; slo = 'p99<50ms'");
        search(disk(1, 2.0), &keys, 60.0).capacity.verdict
    };
    assert_eq!(verdict("trace"), Some(Fit::Yes));
    assert_eq!(verdict("trace,saturated"), Some(Fit::Undecided));
}

#[test]
fn a_search_that_misses_the_rare_large_writes_of_a_capture_gives_no_yes() {
    // At the cap, each large write stops all others for a second. One comes in 35 s on average,
    // so 3% of the writes miss the objective.
    let keys = "rate = 70; depth = 8; captured = 'trace'; slo = 'p99<20ms'; mix = [\
                { op = 'write', block-size = '16KiB', pct = 99.96 }, \
                { op = 'write', block-size = '8MiB', pct = 0.04 }]";
    let capped = DiskModel { throttles: vec![bandwidth_cap(8e6)], ..disk(1, 4.0) };
    let capacity = search(capped, keys, 15.0).capacity;
    let mut failures = capacity.curve.iter().filter(|point| point.missed.is_some());
    assert!(failures.all(|point| point.offered_iops > 70.0), "{capacity:?}");
    assert!(capacity.confirmed && capacity.load_factor_ci95.unwrap().0 > 1.0, "{capacity:?}");
    assert_eq!(capacity.verdict, Some(Fit::Undecided));
    assert_eq!(search(disk(8, 4.0), keys, 60.0).capacity.verdict, Some(Fit::Yes));
}

#[test]
fn the_baseline_is_measured_at_a_light_load_even_if_the_stated_load_is_far_too_high() {
    // The mean latency of this M/M/1 queue is 1 / (1000 - load), which is 1.05 ms at 50 IOPS.
    let model = DiskModel { random_service_times: true, ..disk(1, 1.0) };
    let keys = "rate = 20000; arrival = 'poisson'; slo = 'mean<3xbaseline'";
    let FinishedSearch { capacity, runs } = search(model, keys, 200.0);
    assert_near(runs[1].objectives[0].limit_ns, 3e6, 0.1);
    assert_near(capacity.iops, 667.0, 0.1);
    assert_eq!(capacity.verdict, Some(Fit::No));
}

#[test]
fn the_knee_is_never_a_load_that_a_longer_run_ruled_out() {
    // The bucket lets a short run exceed the cap of 500 IOPS with no wait at all.
    let cap = Throttle { counts_bytes: false, tokens_per_s: 500.0, bucket_tokens: 1000.0 };
    let model = DiskModel { throttles: vec![cap], ..disk(100, 1.0) };
    let capacity = search(model, "rate = 400; slo = 'p99<5ms'", 100.0).capacity;
    let mut passes = capacity.curve.iter().filter(|point| point.missed.is_none());
    assert!(passes.any(|point| point.iops > capacity.iops), "{capacity:?}");
    assert!(capacity.knee_iops.unwrap() <= capacity.iops.unwrap(), "{capacity:?}");
}

#[test]
fn runs_that_end_long_before_a_peak_does_never_give_a_yes() {
    // The bucket hides for 10 s that the peak is above the cap. Its backlog then grows to 9 s.
    let cap = Throttle { counts_bytes: false, tokens_per_s: 100.0, bucket_tokens: 100.0 };
    let model = DiskModel { throttles: vec![cap], ..disk(100, 1.0) };
    let keys = "profile = '50s: 10, 100s: 110, 200s: 10'; slo = 'p99<2s'";
    let FinishedSearch { capacity, runs } = search(model.clone(), keys, 20.0);
    assert_ne!(capacity.verdict, Some(Fit::Yes), "{capacity:?}");
    let says_so = |run: &Run| run.checks.iter().any(|check| check.message.contains("peak lasts"));
    assert!(runs[0].objectives[0].peaks_left_out && runs.iter().all(says_so));

    let short_peak = "profile = '50s: 10, 200ms: 110, 200s: 10'; slo = 'p99<2s'";
    assert_eq!(search(model, short_peak, 100.0).capacity.verdict, Some(Fit::Yes));
}
