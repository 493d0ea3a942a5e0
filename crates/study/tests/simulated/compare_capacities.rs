//! Comparisons of capacity searches.

use iogauge_core::judge::{Outcome, Study};
use iogauge_core::schema::v1::comparison::{Comparisons, MetricUnit};
use iogauge_core::schema::v1::result::Judgement::{Better, Undecided, Worse};
use iogauge_core::schema::v1::result::Status;
use iogauge_core::workload::Test;
use iogauge_engine::sim::SimRunner;
use iogauge_study::{CapacitySearch, ComparisonOptions, RecordedRun, SearchTimes, compare};
use serde_json::json;

use crate::support::{assert_near, disk, outcome_of, parse_test, run_test};

/// Searches a disk of `iops` for users who each need 2 IOPS.
fn search(iops: f64, objective: &str) -> Outcome {
    let test = parse_test(&format!("rate = 2; users = 200; slo = '{objective}'"));
    let test = CapacitySearch::prepare_test(vec![test]).unwrap();
    let mut search =
        CapacitySearch::new(test, SearchTimes { budget_s: 60.0, probe_s: None, warmup_s: None });
    let mut runner = SimRunner::new([disk(1, 1000.0 / iops)]);
    let mut runs = Vec::new();
    let mut run_probe = |test: &Test| {
        let index = runs.len();
        let run = run_test(&mut runner, test, index as u64);
        runs.push(run.clone());
        Ok(RecordedRun { index, run })
    };
    search.run(&mut run_probe).unwrap();
    Outcome {
        study: Study::Capacity(Box::new(search.capacity())),
        status: Status::Complete,
        ..outcome_of(runs)
    }
}

fn without_interval(mut outcome: Outcome) -> Outcome {
    if let Study::Capacity(capacity) = &mut outcome.study {
        capacity.iops_ci95 = None;
        capacity.users_ci95 = None;
    }
    outcome
}

fn compare_searches(before: &Outcome, after: &Outcome, margin_pct: f64) -> Comparisons {
    let options = ComparisonOptions { margin_pct, ..ComparisonOptions::default() };
    compare(std::slice::from_ref(before), std::slice::from_ref(after), options).unwrap()
}

#[test]
fn a_loss_of_capacity_is_found_also_in_searches_without_an_interval() {
    let searches = [search(328.0, "p99<100ms"), search(232.0, "p99<100ms")];
    for [before, after] in [searches.clone(), searches.map(without_interval)] {
        let document = compare_searches(&before, &after, 5.0);
        let [comparison] = &document.comparisons[..] else { panic!("one comparison") };
        let capacity = &comparison.metrics[0];
        assert_eq!((capacity.name.as_str(), capacity.unit), ("capacity", Some(MetricUnit::Users)));
        assert_near(Some(capacity.before), 164.0, 0.2);
        assert_near(Some(capacity.after), 116.0, 0.2);
        let (low_pct, high_pct) = capacity.change.interval_pct.unwrap();
        assert!((low_pct..high_pct).contains(&-29.3), "{:?}", after.study);
        assert_eq!(document.verdicts.capacity_verdict, Some(Worse), "{low_pct} to {high_pct}");
        assert_eq!(comparison.curves.len(), 2);
        assert_eq!(document.differences, [""; 0]);
    }
}

#[test]
fn a_search_without_an_interval_is_never_equivalent() {
    let old = without_interval(search(200.0, "p99<100ms"));
    assert_eq!(compare_searches(&old, &old, 90.0).verdicts.verdict, Undecided);
}

#[test]
fn other_objectives_give_no_verdict_and_no_capacity_at_all_is_worse() {
    let before = search(200.0, "p99<100ms");
    let document = compare_searches(&before, &search(100.0, "p99<200ms"), 5.0);
    assert_eq!(document.verdicts.verdict, Undecided);
    assert!(document.notes[0].contains("different objectives"));

    let none = search(5.0, "p99<100ms");
    assert_eq!(compare_searches(&before, &none, 5.0).verdicts.verdict, Worse);
    assert_eq!(compare_searches(&none, &before, 5.0).verdicts.verdict, Better);
    assert_eq!(compare_searches(&none, &none, 5.0).verdicts.verdict, Undecided);
}

#[test]
fn a_limit_that_a_slower_baseline_loosened_shows_no_gain() {
    let [small, large] = [100.0, 200.0].map(|iops| search(iops, "p99<100ms"));
    let with_baseline = |outcome: &Outcome, baseline_ns: f64| {
        let mut outcome = outcome.clone();
        for run in &mut outcome.runs {
            let mut json = serde_json::to_value(&run.test).unwrap();
            json["slo"] = json!(["p99<2xbaseline"]);
            json["baselines_ns"] = json!({ "p99<2xbaseline": baseline_ns });
            run.test = serde_json::from_value(json).unwrap();
        }
        outcome
    };
    for (before, after, baseline_ns, verdict) in [
        (&small, &large, 50e6, Better),
        (&small, &large, 200e6, Undecided),
        (&large, &small, 200e6, Worse),
    ] {
        let document =
            compare_searches(&with_baseline(before, 50e6), &with_baseline(after, baseline_ns), 5.0);
        assert_eq!(document.verdicts.verdict, verdict);
        assert_eq!(document.notes.concat().contains("from 100 ms to 400 ms"), verdict != Better);
    }
}
