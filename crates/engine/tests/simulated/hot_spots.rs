//! Skew and drift.

use std::collections::HashMap;

use iogauge_engine::sim::Cache;

use crate::*;

const GIB: f64 = (1u64 << 30) as f64;

/// The share of `records` between two percentages of the disk.
fn share(records: &[Record], from_pct: f64, to_pct: f64) -> f64 {
    let inside =
        |record: &&Record| (from_pct..to_pct).contains(&(100.0 * record.offset as f64 / GIB));
    records.iter().filter(inside).count() as f64 / records.len() as f64
}

#[test]
fn zones_get_their_shares() {
    let (_, records) = trace("skew = '60/5,30/15'; duration = 3", 1);
    for (from_pct, to_pct, truth) in [(0.0, 5.0, 0.6), (5.0, 20.0, 0.3), (20.0, 100.0, 0.1)] {
        assert!((share(&records, from_pct, to_pct) - truth).abs() < 0.01);
    }
}

#[test]
fn zipf_ranks_follow_the_law_for_all_workers_together_and_are_scattered() {
    let (_, records) = trace("skew = 'zipf:1.2'; workers = 4; duration = 4", 1);
    let mut visits = HashMap::new();
    records.iter().for_each(|record| *visits.entry(record.offset).or_insert(0) += 1);
    let mut ranked: Vec<(u32, u64)> =
        visits.into_iter().map(|(offset, count)| (count, offset)).collect();
    ranked.sort_by(|a, b| b.cmp(a));
    let whole: f64 = (1..=1 << 18).map(|rank| f64::from(rank).powf(-1.2)).sum();
    for rank in [1, 2, 10] {
        assert_near(
            Some(f64::from(ranked[rank - 1].0) / records.len() as f64),
            (rank as f64).powf(-1.2) / whole,
            0.05,
        );
    }
    let upper_half = ranked[..100].iter().filter(|(_, offset)| *offset >= 1 << 29).count();
    assert!((30..70).contains(&upper_half), "{upper_half}");
}

#[test]
fn drift_moves_the_hot_set_at_its_speed_and_wraps() {
    let (_, records) = trace("skew = '100/10'; drift = '30%/min'; rate = 1000; duration = 191", 1);
    let second = |at_s: usize| &records[at_s * 1000..(at_s + 1) * 1000];
    assert_eq!((share(second(0), 0.0, 10.5), share(second(60), 30.0, 40.5)), (1.0, 1.0));
    assert!(share(second(190), 95.0, 100.0) > 0.4 && share(second(190), 0.0, 5.5) > 0.4);
}

#[test]
fn a_cache_that_holds_the_hot_set_misses_once_for_each_block_that_drifts_in() {
    const IOPS: f64 = 5000.0;
    const BLOCKS: f64 = 16_384.0;
    for pct_per_s in [0.0, 0.5, 1.0, 2.0] {
        // The hot set is 1,638 blocks, and the cache holds twice that.
        let cache = Some(Cache { entries: 3276, hit_ns: 10_000 });
        let mut runner =
            SimRunner::new([DiskModel { cache, records: true, ..DiskModel::default() }]);
        let keys = format!(
            "size = '64MiB'; skew = '100/10'; drift = '{pct_per_s}%/s'; rate = {IOPS}; warmup = 10; duration = 20"
        );
        let run = run_on(&mut runner, &keys, 1);
        let misses = runner.with_disk(0, |disk| {
            disk.records[50_000..].iter().filter(|record| !record.cache_hit).count()
        });
        let predicted = BLOCKS * pct_per_s / 100.0 / IOPS;
        assert!(
            (misses as f64 / 100_000.0 - predicted).abs() <= 0.02 * predicted,
            "{pct_per_s}%/s: {misses}"
        );
        assert_near(
            ns(run.distinct_bytes),
            (64 << 20) as f64 * (10.0 + 20.0 * pct_per_s) / 100.0,
            0.04,
        );
    }
}

#[test]
fn a_100_tib_target_needs_no_set_up() {
    for skew in ["none", "90/10", "zipf:0.6"] {
        let model = DiskModel { size_bytes: 100 << 40, records: true, ..DiskModel::default() };
        let mut runner = SimRunner::new([model]);
        let run = run_on(&mut runner, &format!("skew = '{skew}'; duration = 1"), 1);
        assert!(
            runner.with_disk(0, |disk| disk.records.iter().any(|record| record.offset > 99 << 40))
        );
        assert_near(ns(run.distinct_bytes), run.ops.total.bytes as f64, 0.02);
    }
}
