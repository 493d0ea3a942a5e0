//! Verification, and riding out an outage.

use iogauge_core::result::Verdict::{Fail, Pass, Unknown, Warn};
use iogauge_core::result::{DamageKind, Status};

use crate::*;

fn storing() -> DiskModel {
    DiskModel { stores: true, varies: true, ..DiskModel::default() }
}

#[test]
fn trap_19_each_kind_of_damage_is_named_with_its_offset() {
    let mut runner = SimRunner::new([storing()]);
    let pass = |read| {
        format!(
            "verify = true; size = '256KiB'; offset = '1MiB'; random = 0; read = {read}; duration = '100ms'"
        )
    };
    run_on(&mut runner, &pass(0), 1);
    let old = runner.with_disk(0, |disk| disk.sectors.clone());
    assert_check(&run_on(&mut runner, &pass(0), 2), "integrity", Pass, &["64 blocks checked"]);

    let at = |block: u64, sector: u64| (1 << 20) + block * 4096 + sector * 512;
    runner.with_disk(0, |disk| {
        disk.sectors.get_mut(&at(3, 2)).unwrap()[100] ^= 4;
        for sector in 0..8 {
            disk.sectors.insert(at(10, sector), disk.sectors[&at(11, sector)].clone());
            disk.sectors.insert(at(20, sector), old[&at(20, sector)].clone());
            disk.sectors.remove(&at(40, sector));
        }
        disk.sectors.extend((5..8).map(|sector| (at(30, sector), old[&at(30, sector)].clone())));
    });
    let run = run_on(&mut runner, &pass(100), 3);
    let found: Vec<_> = run
        .integrity
        .as_ref()
        .unwrap()
        .damage
        .iter()
        .map(|d| (d.kind, d.offset_bytes, d.flaw_offset_bytes))
        .collect();
    let truth = [
        (DamageKind::FlippedBits, at(3, 0), at(3, 2) + 100),
        (DamageKind::Misplaced, at(10, 0), at(10, 0)),
        (DamageKind::Stale, at(20, 0), at(20, 0)),
        (DamageKind::Torn, at(30, 0), at(30, 5)),
        (DamageKind::Zeroed, at(40, 0), at(40, 0)),
    ];
    assert_eq!((run.status, found), (Status::Failed, truth.to_vec()));
    assert_check(
        &run,
        "integrity",
        Fail,
        &["5 damaged blocks", &format!("belongs at offset {}", at(11, 0))],
    );
}

#[test]
fn trap_19_checking_nothing_is_no_pass() {
    assert_check(
        &run(storing(), "verify = true; size = '1MiB'; duration = 1"),
        "integrity",
        Unknown,
        &["No block was checked"],
    );
}

#[test]
fn trap_19_writes_that_are_never_read_in_the_run_are_read_back() {
    let run = run(
        DiskModel { stores: false, ..storing() },
        "verify = true; size = '1MiB'; read = 0; duration = 1",
    );
    assert_eq!((run.status, run.integrity.unwrap().damaged_blocks), (Status::Failed, 256));
}

#[test]
fn writes_that_crowd_the_same_blocks_raise_no_false_alarm() {
    let keys = "verify = true; size = '128KiB'; depth = 32; workers = 3; duration = 1; [[test]]; \
        [[test.stream]]; name = 'a'; mix = 'write:4k:30,write:16k:20:50,read:8k:50'; skew = 'zipf:1.5'; flush = 7; \
        [[test.stream]]; data = 'a'; read = 50; random = 0; block-size = '32k'";
    for seed in 0..5 {
        let run = run_on(&mut SimRunner::new([DiskModel { seed, ..storing() }]), keys, seed);
        assert_check(&run, "integrity", Pass, &[]);
        assert!(
            run.streams.iter().all(|stream| stream.ops.write.ops > 0 && stream.ops.read.ops > 0)
        );
    }
}

#[test]
fn a_retry_run_rides_out_five_seconds_of_errors_and_verifies() {
    let model = with(Incident::Outage { at_s: 3.0, for_s: 5.0 }, storing());
    let run = run(
        model,
        "on-error = 'retry'; verify = true; read = 50; size = '8MiB'; workers = 2; flush = 9; rate = 1000; duration = 12",
    );
    let [outage] = &run.stalls[..] else { panic!("{:?}", run.stalls) };
    assert!(
        (outage.start_s - 3.0).abs() < 0.01 && (5.0..5.1).contains(&outage.duration_s),
        "{outage:?}"
    );
    assert_eq!((run.status, outage.errors), (Status::Complete, run.ops.errors));
    assert_near(run.ops.total.iops, 1000.0, 0.001);
    assert_near(ns(run.ops.total.latency_ns.max), 5e9, 0.02);
    assert_check(&run, "stalls", Warn, &["1 outage, the longest of 5"]);
    assert_check(&run, "integrity", Pass, &[]);
}

#[test]
fn a_retry_run_fails_if_the_storage_never_comes_back() {
    let run = run(
        with(Incident::Outage { at_s: 1.0, for_s: 900.0 }, storing()),
        "on-error = 'retry'; duration = 3",
    );
    assert_eq!(run.status, Status::Failed);
    assert!(run.error.unwrap().contains("error 5"));
}
