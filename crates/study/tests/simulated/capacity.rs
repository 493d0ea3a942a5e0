//! Capacity searches.

use iogauge_core::result::Capacity;
use iogauge_study::Search;

use crate::*;

fn search(model: DiskModel, keys: &str, budget_s: f64) -> (Capacity, Vec<Run>) {
    let (mut runner, mut runs) = (SimRunner::new([model]), Vec::new());
    let mut search = Search::new(Search::prepare(tests(keys)).unwrap(), budget_s, None, None);
    let mut trial = |test: &Test| {
        runs.push(run_on(&mut runner, test, runs.len() as u64));
        Ok((runs.len() - 1, runs[runs.len() - 1].clone()))
    };
    search.run(&mut trial).unwrap();
    assert!(runs.iter().map(|run| run.warmup_s + run.duration_s).sum::<f64>() <= budget_s);
    (search.capacity(), runs)
}

#[test]
fn the_answer_for_a_textbook_queue_is_within_five_percent() {
    // One server that does 1,000 a second: the response time is exponential, at 1,000 less the load.
    for (slo, truth) in [("mean<5ms", 800.0), ("p99<15ms", 1000.0 - 100f64.ln() / 0.015)] {
        for seed in 0..4 {
            let model = DiskModel { varies: true, seed, ..disk(1, 1.0) };
            let (found, _) =
                search(model, &format!("rate = 37; arrival = 'poisson'; slo = '{slo}'"), 1800.0);
            assert_near(found.iops, truth, 0.05);
            assert!(found.confirmed && found.limit.unwrap().contains(slo));
            assert_eq!(found.untried_percent, None);
            // IOPS over latency peaks at half load.
            assert_near(found.knee_iops, 500.0, 0.3);
        }
    }
}

#[test]
fn a_loose_objective_ends_where_the_backlog_grows() {
    let (found, runs) = search(disk(40, 20.0), "slo = 'p99<1h'", 300.0);
    assert_near(found.iops, 2000.0, 0.03);
    assert_eq!((found.users, found.limit.as_deref()), (None, Some("the backlog grows")));
    assert!(runs[0].test.streams[0].rate_iops.is_none(), "the first run is flat out");
}

#[test]
fn all_paced_streams_scale_together_and_the_answer_is_in_users() {
    let keys = "users = 1; slo = 'p99<50ms'; [[test]]; [[test.stream]]; rate = 9; [[test.stream]]; rate = 3; read = 0";
    let (found, runs) = search(disk(1, 2.0), keys, 300.0);
    assert!(matches!(found.users, Some(40 | 41)), "{found:?}");
    assert!(runs.iter().all(|run| {
        (run.test.streams[0].rate_iops.unwrap() / run.test.streams[1].rate_iops.unwrap() - 3.0)
            .abs()
            < 1e-9
    }));
}

#[test]
fn an_objective_that_no_load_meets_has_no_answer() {
    let (found, _) = search(disk(1, 2.0), "slo = 'p99<1ms'", 300.0);
    assert_eq!((found.iops, found.limit.as_deref()), (None, Some("p99<1ms is missed")));
}

#[test]
fn a_search_that_runs_out_of_time_says_how_far_off_it_may_be() {
    // The budget has room for three probes and one confirmation. The disk does 500 a second.
    let (found, _) = search(disk(1, 2.0), "rate = 100; slo = 'p99<10ms'", 1.7);
    let (answer, untried) = (found.iops.unwrap(), found.untried_percent.unwrap());
    assert!(answer < 400.0 && answer * (1.0 + untried / 100.0) > 480.0, "{found:?}");
}
