//! Comparisons of results.

use iogauge_core::judge::{Outcome, Run};
use iogauge_core::schema::v1::comparison::{Comparison, Comparisons, Side};
use iogauge_core::schema::v1::environment::{FileSystem, Target};
use iogauge_core::schema::v1::result::Judgement::{Better, Equivalent, Undecided, Worse};
use iogauge_core::schema::v1::result::{Change, Check, Integrity, Status, Verdict};
use iogauge_engine::sim::SimRunner;
use iogauge_study::{ComparisonOptions, compare};
use rand::SeedableRng;
use rand_distr::{Distribution, Normal};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::support::{disk, outcome_of, parse_test, run_test, run_with_iops, start_time};

fn options<'a>() -> ComparisonOptions<'a> {
    ComparisonOptions { margin_pct: 5.0, ..ComparisonOptions::default() }
}

/// One side of a comparison: repeated runs on a disk without noise.
fn side(service_ms: f64, keys: &str, run_count: u64) -> [Outcome; 1] {
    let mut runner = SimRunner::new([disk(1, service_ms)]);
    let test = parse_test(&format!("warmup = 1; duration = 4; {keys}"));
    [outcome_of((0..run_count).map(|seed| run_test(&mut runner, &test, seed)).collect())]
}

fn iops_change(comparison: &Comparison) -> Change {
    assert_eq!(comparison.metrics[0].name, "iops");
    comparison.metrics[0].change
}

/// A run in which every figure has 3% of independent noise. That is the hardest case for testing
/// many figures at once.
fn noisy_run(speed: f64, rng: &mut Xoshiro256PlusPlus) -> Run {
    let distribution = Normal::new(1.0, 0.03).unwrap();
    let mut noise = || distribution.sample(rng);
    let mut run = Run { status: Status::Complete, ..Run::default() };
    let total = &mut run.ops.total;
    let iops = 1e4 * speed * noise();
    total.ops = 100_000;
    total.iops = Some(iops);
    total.bytes_per_s = Some(iops * 4096.0);
    total.latency_ns.histogram = vec![(1, 100_000)];
    total.latency_ns.mean = Some(1e6 / speed * noise());
    total.latency_ns.p50 = Some((1e6 / speed * noise()) as u64);
    total.latency_ns.p99 = Some((3e6 / speed * noise()) as u64);
    total.latency_ns.p99_9 = Some((9e6 / speed * noise()) as u64);
    run.cpu_ns_per_op = Some(5000.0 * noise());
    run
}

/// 1,000 comparisons of eight interleaved noisy runs on each side, whose true speeds differ by `change`.
fn noisy_comparisons(change: f64) -> impl Iterator<Item = Comparisons> {
    (0..1000).map(move |seed| {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut noisy_side = |speed: f64, first_minute: usize| {
            let runs = (0..8).map(|round| Run {
                started_at: Some(start_time(first_minute + 2 * round)),
                ..noisy_run(speed, &mut rng)
            });
            [outcome_of(runs.collect())]
        };
        let before = noisy_side(1.0, 0);
        let after = noisy_side(1.0 + change, 1);
        compare(&before, &after, options()).unwrap()
    })
}

#[test]
fn a_disk_is_rarely_called_different_from_itself() {
    let false_alarms = noisy_comparisons(0.0)
        .filter(|document| document.has(Better) || document.has(Worse))
        .count();
    assert!((1..=65).contains(&false_alarms), "{false_alarms} of 1,000");
}

#[test]
fn a_true_change_of_ten_percent_is_found_in_spite_of_noise() {
    for (change, verdict) in [(-0.1, Worse), (0.1, Better)] {
        let found_count = noisy_comparisons(change)
            .filter(|document| iops_change(&document.comparisons[0]).verdict == verdict)
            .count();
        assert!(found_count >= 900, "{found_count} of 1,000");
    }
}

#[test]
fn one_run_on_each_side_shows_the_change_but_gives_no_verdict() {
    let document = compare(&side(2.0, "", 1), &side(4.0, "", 1), options()).unwrap();
    let change = iops_change(&document.comparisons[0]);
    assert_eq!(change.change_pct.round(), -50.0);
    assert_eq!(change.interval_pct, None);
    assert_eq!(change.verdict, Undecided);
    assert!(!document.has(Worse));
}

#[test]
fn runs_without_any_noise_can_be_compared() {
    let slower = compare(&side(2.0, "", 3), &side(2.5, "", 3), options()).unwrap();
    let comparison = &slower.comparisons[0];
    assert_eq!(iops_change(comparison).change_pct.round(), -20.0);
    assert_eq!(iops_change(comparison).verdict, Worse);
    assert_eq!(comparison.latency_verdict, Worse);

    let same = compare(&side(2.0, "", 3), &side(2.0, "", 3), options()).unwrap();
    assert!(same.comparisons[0].metrics.iter().all(|metric| metric.change.verdict == Equivalent));
    assert!(same.differences.is_empty());
}

#[test]
fn a_paced_rate_gets_a_warning_that_it_hides_a_change_in_iops() {
    let before = side(2.0, "rate = 100", 3);
    let after = side(4.0, "rate = 100", 3);
    let comparison = compare(&before, &after, options()).unwrap().comparisons.remove(0);
    assert_eq!(iops_change(&comparison).verdict, Equivalent);
    assert_eq!(comparison.latency_verdict, Worse);
    assert!(comparison.ceiling.unwrap().contains("paced rate"));
}

#[test]
fn differences_are_listed_also_when_no_test_is_shared() {
    let before = side(2.0, "name = 'a'", 2);
    let mut after = side(2.0, "name = 'a'; depth = 8", 2);
    after[0].environment.kernel = Some("6.9".into());
    assert_eq!(
        compare(&before, &after, options()).unwrap().differences,
        ["kernel: none -> 6.9", "a: workload.streams[0].depth: 16 -> 8"]
    );

    let refusal = compare(&before, &side(2.0, "depth = 4", 2), options()).unwrap_err();
    assert!(refusal.cause.contains("share no test"), "{refusal}");
    assert!(refusal.cause.contains("depth: 16 -> 4"), "{refusal}");
}

/// A result with one run for each rate, made every `step_minutes` from `first_minute` on.
fn timed_result(rates: &[f64], first_minute: usize, step_minutes: usize) -> Outcome {
    let minutes = (first_minute..).step_by(step_minutes);
    let runs = rates.iter().zip(minutes).map(|(&iops, minute)| run_with_iops(iops, minute));
    let started_at = start_time(first_minute);
    Outcome { id: started_at.clone(), started_at, ..outcome_of(runs.collect()) }
}

#[test]
fn a_steady_decline_is_no_change_and_interleaving_cancels_it() {
    let rates: Vec<f64> = (0..16).map(|minute| 1000.0 * 0.985f64.powi(minute)).collect();
    let before = [timed_result(&rates[..8], 0, 1)];
    let sequential = compare(&before, &[timed_result(&rates[8..], 8, 1)], options()).unwrap();
    assert_eq!(sequential.verdicts.verdict, Undecided);
    assert_eq!(sequential.comparisons[0].interleaved, Some(false));
    assert!(sequential.notes[0].contains("not interleaved"));

    for (factor, verdict) in [(1.0, Equivalent), (0.92, Worse)] {
        let before = Vec::from_iter(rates.iter().copied().step_by(2));
        let after = Vec::from_iter(rates[1..].iter().step_by(2).map(|iops| iops * factor));
        let sides = [timed_result(&before, 0, 2), timed_result(&after, 1, 2)];
        let interleaved = compare(&sides[..1], &sides[1..], options()).unwrap();
        assert_eq!(interleaved.verdicts.verdict, verdict);
        assert_eq!(interleaved.notes, [""; 0]);
    }
}

#[test]
fn earlier_results_show_drift_that_the_sides_do_not() {
    let steady = |iops: f64, minute| timed_result(&[iops, iops + 2.0, iops - 2.0, iops], minute, 1);
    let sides = [steady(1000.0, 100), steady(900.0, 110)];
    let verdict_with = |earlier: &[Outcome]| {
        let options = ComparisonOptions { earlier, ..options() };
        let document = compare(&sides[..1], &sides[1..], options).unwrap();
        (document.verdicts.verdict, document.comparisons[0].earlier_results)
    };
    assert_eq!(verdict_with(&[]), (Worse, 0));
    let mut wandering = [steady(910.0, 0), steady(1020.0, 10), steady(890.0, 20)];
    assert_eq!(verdict_with(&wandering), (Undecided, 3));
    // One step is a change that somebody made, and not drift.
    assert_eq!(
        verdict_with(&[steady(500.0, 0), steady(501.0, 10), steady(1001.0, 20)]),
        (Worse, 3)
    );
    for result in &mut wandering {
        result.environment.kernel = Some("another".into());
    }
    assert_eq!(verdict_with(&wandering), (Worse, 0));
}

/// Three runs for each system, at its rate.
fn systems(rates: &[(&str, f64)], first_minute: usize) -> [Outcome; 1] {
    let mut outcome = timed_result(&[], first_minute, 1);
    for &(system, iops) in rates {
        for noise in [0.0, 1.0, -1.0] {
            let mut run = run_with_iops(iops + noise, first_minute + outcome.runs.len());
            run.labels.insert("system".into(), system.into());
            run.labels.insert("site".into(), "north".into());
            outcome.runs.push(run);
        }
    }
    [outcome]
}

#[test]
fn a_change_in_one_system_is_not_hidden_among_the_others() {
    let before = systems(&[("a", 1000.0), ("b", 9000.0), ("c", 400.0)], 0);
    let after = systems(&[("a", 1000.0), ("b", 9000.0), ("c", 40.0)], 20);
    for by in [vec![], vec!["system".to_owned()]] {
        let document =
            compare(&before, &after, ComparisonOptions { by: &by, ..options() }).unwrap();
        let verdicts = Vec::from_iter(document.groups.iter().map(|group| group.verdicts.verdict));
        assert_eq!(verdicts, [Equivalent, Equivalent, Worse]);
    }
    let by = ["site".to_owned()];
    let pooled = compare(&before, &after, ComparisonOptions { by: &by, ..options() }).unwrap();
    assert!(pooled.notes.concat().contains("pools runs whose tag system differs (a, b and c)"));
}

#[test]
fn a_tag_or_a_value_on_one_side_only_is_named_and_is_never_equivalent() {
    let by = ["system".to_owned()];
    let options = ComparisonOptions { by: &by, ..options() };
    let before = systems(&[("a", 1000.0), ("b", 9000.0)], 0);
    let document = compare(&before, &systems(&[("a", 1000.0)], 20), options).unwrap();
    assert_eq!(document.groups[0].verdicts.verdict, Equivalent);
    assert_eq!(document.groups[1].only_on, Some(Side::Before));
    assert_eq!(document.verdicts.verdict, Undecided);
    assert!(document.left_out[0].contains("system=b"));

    let refusal = compare(&before, &[timed_result(&[1.0], 20, 1)], options).unwrap_err();
    assert_eq!(refusal.cause, "only the runs of the before side have the tag `system`");
}

#[test]
fn corrupt_data_is_reported_even_if_no_run_is_left_to_compare() {
    let before = [timed_result(&[1000.0; 3], 0, 1)];
    for run_count in [4, 1] {
        let mut after = [timed_result(&vec![1000.0; run_count], 10, 1)];
        after[0].runs[0].status = Status::Failed;
        after[0].runs[0].integrity = Some(Integrity { damaged_blocks: 1, ..Integrity::default() });
        let document = compare(&before, &after, options()).unwrap();
        assert!(document.failures[0].is_corrupt);
        assert_eq!(document.verdicts.verdict, Worse);
    }
}

#[test]
fn a_lighter_load_is_never_better() {
    let busy = side(2.0, "name = 'a'; rate = 10; users = 40", 3);
    let quiet = side(1.0, "name = 'a'; rate = 10; users = 4", 3);
    let document = compare(&busy, &quiet, options()).unwrap();
    assert!(!document.has(Better) && !document.has(Equivalent));
    assert!(document.notes[0].contains("the paced rate fell from 400 to 40"), "{document:?}");
}

#[test]
fn an_easier_workload_is_never_better() {
    for (before, after, words) in [
        ("depth = 32", "depth = 8", "the queue depth fell from 32 to 8"),
        ("size = '64MiB'", "size = '8MiB'", "8 MiB in place of 64 MiB"),
        ("read = 0; flush = 1", "read = 0", "flushed its writes"),
    ] {
        let named = |keys| format!("name = 'a'; {keys}");
        let document =
            compare(&side(20.0, &named(before), 3), &side(10.0, &named(after), 3), options());
        let document = document.unwrap();
        assert!(!document.has(Better) && !document.has(Equivalent), "{after}");
        assert!(document.notes[0].contains(words), "{document:?}");
    }
}

#[test]
fn a_volume_that_is_no_longer_mounted_is_never_better() {
    let mounted_at = |mount_point: &str, iops: f64, first_minute| {
        let mut result = timed_result(&[iops; 4], first_minute, 1);
        let file_system = FileSystem { mount_point: mount_point.into(), ..FileSystem::default() };
        let path = "/mnt/data/t".to_owned();
        result.environment.targets =
            vec![Target { path, file_system: Some(file_system), ..Target::default() }];
        [result]
    };
    let compared = |before, after| {
        compare(&mounted_at(before, 500.0, 0), &mounted_at(after, 9000.0, 10), options()).unwrap()
    };
    let unmounted = compared("/mnt/data", "/");
    assert_eq!(unmounted.verdicts.verdict, Undecided);
    assert!(unmounted.remedy.unwrap().contains("/mnt/data was not mounted"));
    assert_eq!(compared("/", "/mnt/data").verdicts.verdict, Better);
    assert_eq!(compared("/mnt/data", "/mnt/data").verdicts.verdict, Better);
}

#[test]
fn a_result_is_not_called_equivalent_to_itself() {
    let result = [Outcome { id: "one".into(), ..timed_result(&[500.0; 4], 0, 1) }];
    let document = compare(&result, &result, options()).unwrap();
    assert_eq!(document.verdicts.verdict, Undecided);
    assert!(document.remedy.unwrap().contains("results of its own"));
}

#[test]
fn sides_that_were_short_of_cpu_time_are_not_told_to_take_turns() {
    let compared = |status| {
        let [before, after] = [0, 10].map(|first_minute| {
            let mut result = timed_result(&[400.0, 600.0, 500.0], first_minute, 1);
            for run in &mut result.runs {
                run.checks =
                    vec![Check { id: "generator-headroom".into(), status, ..Check::default() }];
            }
            [result]
        });
        compare(&before, &after, options()).unwrap()
    };
    let short = compared(Verdict::Warn);
    assert!(short.remedy.unwrap().contains("Stop other work"));
    assert!(!short.notes.concat().contains("in turns"));
    let idle = compared(Verdict::Pass);
    assert!(idle.remedy.is_none() && idle.notes.concat().contains("in turns"));
}

/// Three runs of a script, each of 100 executions of which `failed_count` fail.
fn script_result(steps_ms: &[(&str, f64)], failed_count: u64, first_minute: usize) -> [Outcome; 1] {
    let mut outcome = timed_result(&[10.0; 3], first_minute, 1);
    for run in &mut outcome.runs {
        run.ops.total.ops = 100 - failed_count;
        run.ops.errors = failed_count;
        run.checks.push(Check { id: "executions".into(), ..Check::default() });
        for (name, mean_ms) in steps_ms {
            let step = run.ops.other.entry(format!("step:{name}")).or_default();
            step.latency_ns.mean = Some(mean_ms * 1e6);
        }
    }
    [outcome]
}

#[test]
fn each_step_of_a_script_is_compared() {
    let before = script_result(&[("logon", 2000.0), ("save", 300.0)], 0, 0);
    for (steps_ms, verdict) in [
        (&[("logon", 2000.0), ("save", 300.0)][..], Equivalent),
        (&[("logon", 1400.0), ("save", 900.0)], Worse),
        (&[("logon", 1000.0)], Undecided),
        (&[("logon", 2000.0), ("save", 300.0), ("print", 50.0)], Undecided),
    ] {
        let document = compare(&before, &script_result(steps_ms, 0, 10), options()).unwrap();
        assert_eq!(document.verdicts.verdict, verdict, "{steps_ms:?}");
        assert_eq!(document.comparisons[0].metrics[1].name, "step:logon.mean");
    }
}

#[test]
fn a_script_that_fails_more_often_is_never_better() {
    for (failed_before, failed_after, verdict) in
        [(0, 50, Worse), (0, 1, Undecided), (1, 50, Undecided), (2, 2, Better)]
    {
        let before = script_result(&[("save", 300.0)], failed_before, 0);
        let after = script_result(&[("save", 100.0)], failed_after, 10);
        let document = compare(&before, &after, options()).unwrap();
        assert_eq!(document.verdicts.verdict, verdict, "{failed_before} and {failed_after}");
        assert_eq!(document.failures.len(), usize::from(verdict == Worse));
    }
}
