//! Comparisons.

use iogauge_core::result::Judgement::{Better, Equivalent, Undecided, Worse};
use iogauge_core::result::{Comparisons, Status};
use iogauge_study::compare;
use rand::SeedableRng;
use rand_distr::{Distribution, Normal};

use crate::*;

fn side(service_ms: f64, keys: &str, runs: u64) -> [Outcome; 1] {
    let (mut runner, test) = (
        SimRunner::new([disk(1, service_ms)]),
        &tests(&format!("warmup = 1; duration = 4; {keys}"))[0],
    );
    [outcome((0..runs).map(|seed| run_on(&mut runner, test, seed)).collect())]
}

/// How many of 1,000 seeded comparisons `finds` holds for. Every figure has noise of its own,
/// which is the hardest case for testing many at once.
fn count(change: f64, finds: impl Fn(&Comparisons) -> bool) -> usize {
    let noise = Normal::new(1.0, 0.03).unwrap();
    let found = (0..1000).filter(|&seed| {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut run = |speed: f64| {
            let (mut run, mut draw) =
                (Run { status: Status::Complete, ..Run::default() }, || noise.sample(&mut rng));
            let (total, iops) = (&mut run.ops.total, 1e4 * speed * draw());
            (total.ops, total.iops, total.bytes_per_s) = (100_000, Some(iops), Some(iops * 4096.0));
            let spread = &mut total.latency_ns;
            (spread.mean, spread.histogram) = (Some(1e6 / speed * draw()), vec![(1, 100_000)]);
            [spread.p50, spread.p99, spread.p99_9] =
                [1e6, 3e6, 9e6].map(|ns| Some((ns / speed * draw()) as u64));
            run.cpu_ns_per_op = Some(5000.0 * draw());
            run
        };
        let [before, after] =
            [1.0, 1.0 + change].map(|speed| [outcome((0..8).map(|_| run(speed)).collect())]);
        finds(&compare(&before, &after, 5.0).unwrap())
    });
    found.count()
}

#[test]
fn trap_24_a_disk_is_rarely_called_different_from_itself() {
    let alarms = count(0.0, |document| document.has(Better) || document.has(Worse));
    assert!((1..=65).contains(&alarms), "{alarms} of 1,000");
}

#[test]
fn trap_24_a_planted_change_of_ten_percent_is_found() {
    for (change, verdict) in [(-0.1, Worse), (0.1, Better)] {
        let found =
            count(change, |document| document.comparisons[0].metrics[0].change.verdict == verdict);
        assert!(found >= 900, "{found} of 1,000");
    }
}

#[test]
fn trap_24_one_run_a_side_shows_the_change_and_claims_nothing() {
    let document = compare(&side(2.0, "", 1), &side(4.0, "", 1), 5.0).unwrap();
    let iops = document.comparisons[0].metrics[0].change;
    assert_eq!(
        (iops.change_pct.round(), iops.interval_pct, iops.verdict),
        (-50.0, None, Undecided)
    );
    assert!(!document.has(Worse));
}

#[test]
fn flat_disks_compare_without_any_noise_to_go_by() {
    let slower = compare(&side(2.0, "", 3), &side(2.5, "", 3), 5.0).unwrap().comparisons.remove(0);
    assert_eq!(
        (
            slower.metrics[0].change.change_pct.round(),
            slower.metrics[0].change.verdict,
            slower.latency_verdict
        ),
        (-20.0, Worse, Worse)
    );
    let same = compare(&side(2.0, "", 3), &side(2.0, "", 3), 5.0).unwrap();
    assert!(
        same.comparisons[0].metrics.iter().all(|metric| metric.change.verdict == Equivalent)
            && same.differences.is_empty()
    );
}

#[test]
fn a_paced_rate_is_flagged_as_a_ceiling() {
    let pair = compare(&side(2.0, "rate = 100", 3), &side(4.0, "rate = 100", 3), 5.0)
        .unwrap()
        .comparisons
        .remove(0);
    assert_eq!((pair.metrics[0].change.verdict, pair.latency_verdict), (Equivalent, Worse));
    assert!(pair.ceiling.unwrap().contains("paced rate"));
}

#[test]
fn what_differs_is_listed_also_when_no_test_is_shared() {
    let (before, mut after) = (side(2.0, "name = 'a'", 2), side(2.0, "name = 'a'; depth = 8", 2));
    after[0].environment.kernel = Some("6.9".into());
    assert_eq!(
        compare(&before, &after, 5.0).unwrap().differences,
        ["kernel: none -> 6.9", "a: workload.streams[0].depth: 16 -> 8"]
    );
    let refusal = compare(&before, &side(2.0, "depth = 4", 2), 5.0).unwrap_err();
    assert!(
        refusal.cause.contains("share no test") && refusal.cause.contains("depth: 16 -> 4"),
        "{refusal}"
    );
}
