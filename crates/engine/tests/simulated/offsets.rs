//! What reaches the disk.

use std::collections::BTreeMap;

use iogauge_core::workload::OpKind;

use crate::*;

#[test]
fn trap_11_sequential_workers_cover_the_range_once_a_pass() {
    let (run, records) =
        trace("random = 0; workers = 4; depth = 1; size = '4000KiB'; duration = '500ms'", 1);
    let mut visits = BTreeMap::new();
    records[..2000].iter().for_each(|record| *visits.entry(record.offset).or_insert(0) += 1);
    assert!(visits.keys().copied().eq((0..1000).map(|block| block * 4096)));
    assert!(visits.values().all(|count| *count == 2));
    assert_eq!(run.distinct_bytes, Some(4_096_000));
}

#[test]
fn trap_12_offsets_follow_the_seed_and_nothing_repeats_them() {
    let offsets =
        |keys, seed| trace(keys, seed).1.iter().map(|record| record.offset).collect::<Vec<_>>();
    let keys = "workers = 2; depth = 1; warmup = '50ms'; duration = '50ms'";
    let first = offsets(keys, 5);
    assert_eq!(first, offsets(keys, 5));
    let mut all = [first, offsets(keys, 6)].concat();
    all.sort_unstable();
    all.dedup();
    assert!(all.len() >= 398, "{} distinct offsets of 400", all.len());
    assert_eq!(trace(keys, 5).0.seed, Some(5));
}

#[test]
fn a_mix_gets_its_shares_sizes_and_randomness() {
    let (_, records) = trace(
        "mix = 'read:4KiB:50:100,read:8KiB:20:0,write:64KiB:30:50'; size = '100MiB'; offset = '1MiB'; duration = 3",
        1,
    );
    for (kind, bytes, share, random) in [
        (OpKind::Read, 4096, 0.5, 1.0),
        (OpKind::Read, 8192, 0.2, 0.0),
        (OpKind::Write, 65_536, 0.3, 0.5),
    ] {
        let pairs: Vec<_> = records
            .windows(2)
            .filter(|pair| (pair[1].kind, pair[1].bytes) == (kind, bytes))
            .collect();
        let seeks = pairs
            .iter()
            .filter(|pair| pair[1].offset != pair[0].offset + u64::from(pair[0].bytes))
            .count();
        assert!((pairs.len() as f64 / records.len() as f64 - share).abs() < 0.01);
        assert!((seeks as f64 / pairs.len() as f64 - random).abs() < 0.02);
    }
    assert!(
        records.iter().all(|record| record.offset >= 1 << 20
            && record.offset + u64::from(record.bytes) <= 101 << 20)
    );
}

#[test]
fn streams_lie_side_by_side_unless_they_share_their_data() {
    let keys = "duration = 1; size = '1MiB'; [[test]]; [[test.stream]]; name = 'a'; [[test.stream]]; read = 0";
    let (apart, records) = trace(keys, 1);
    assert!(
        records.iter().all(|record| (record.offset >= 1 << 20) == (record.kind == OpKind::Write))
    );
    assert_eq!(apart.distinct_bytes, Some(2 << 20));
    let (shared, _) = trace(&format!("{keys}; data = 'a'"), 1);
    assert_eq!(
        (shared.distinct_bytes, shared.streams[1].distinct_bytes),
        (Some(1 << 20), Some(1 << 20))
    );
}

#[test]
fn a_size_is_rounded_down_to_whole_blocks_and_the_plan_says_so() {
    let plan = SimRunner::new([DiskModel::default()])
        .plan(&[test_of("size = '10MB'; block-size = '1MiB'")])
        .unwrap();
    assert_eq!(plan.tests[0].streams[0].size_bytes, Some(9 << 20));
    assert!(plan.notes[0].contains("10,000,000 bytes is rounded down to 9,437,184"));
}
