//! `quick` on simulated disks whose true figures are known.

use iogauge_core::judge::{CheckId, Outcome, Run, Study};
use iogauge_core::schema::v1::environment::{Backing, Device, FileSystem, Target};
use iogauge_core::schema::v1::result::NeedVerdict::{Meets, Misses, Undecided};
use iogauge_core::schema::v1::result::{
    JudgedUse, MemorySign, NeedVerdict, Status, StorageClass, UndecidedCause, Verdict,
};
use iogauge_core::workload::Overrides;
use iogauge_engine::sim::{DiskModel, Incident, SimRunner, WriteCache};
use iogauge_study::quick::{DiskTest, TimeSharing, answer, disk_tests};

use crate::support::*;

const TESTING_S: f64 = 45.0;

/// Large transfers are slow, because making their data takes real time.
fn flash(service_ms: f64, flush_ms: f64) -> DiskModel {
    DiskModel {
        flush_ns: (flush_ms * 1e6) as u64,
        channel_bytes_per_s: Some(10e6),
        ..disk(8, service_ms)
    }
}

/// The result looks as if it had been measured in a directory of a physical machine.
fn quick_on(models: Vec<DiskModel>) -> Outcome {
    let mut runner = SimRunner::new(models);
    let mut tests = disk_tests(&Overrides::default()).unwrap();
    for test in &mut tests {
        test.warmup_s = Some(1.0);
        test.duration_s = Some(4.0);
    }
    let mut sharing = TimeSharing::new(tests, true);
    let mut outcome =
        Outcome { study: Study::Quick, status: Status::Complete, ..Outcome::default() };
    while let Some(test) = sharing.next_test(TESTING_S - runner.now_s()) {
        let run = run_test(&mut runner, &test, 1);
        sharing.record(&run);
        outcome.runs.push(run);
    }
    assert!(runner.now_s() < TESTING_S + 0.5, "{}", runner.now_s());
    outcome.environment.virtual_machine = Some(false);
    outcome.environment.targets = vec![Target { path: "/mnt/a b".into(), ..Target::default() }];
    outcome
}

/// The order is etcd, a busy etcd, a database log and virtual desktops.
fn uses(outcome: &Outcome) -> Vec<JudgedUse> {
    answer(outcome).unwrap().uses
}

fn verdicts(outcome: &Outcome) -> Vec<NeedVerdict> {
    uses(outcome).iter().map(|judged| judged.verdict).collect()
}

fn run_of(outcome: &mut Outcome, test: DiskTest) -> &mut Run {
    outcome.runs.iter_mut().find(|run| run.name == test.name()).unwrap()
}

fn set_check(run: &mut Run, id: CheckId, status: Verdict) {
    run.checks.iter_mut().find(|check| check.is(id)).unwrap().status = status;
}

#[test]
fn each_verdict_follows_the_true_figures() {
    let slow_flushes = quick_on(vec![flash(0.2, 3.0)]);
    assert_eq!(verdicts(&slow_flushes), [Meets, Misses, Meets, Meets]);
    assert_near(uses(&slow_flushes)[0].needs[0].value, 3e6, 0.01);
    // The tests settle early, so the log gets the time that they leave.
    assert_eq!(slow_flushes.runs[4].duration_s, 2.0);
    assert!(slow_flushes.runs[9].duration_s > 10.0);

    let seeking =
        DiskModel { flush_ns: 11_000_000, channel_bytes_per_s: Some(80e6), ..disk(1, 8.0) };
    assert_eq!(verdicts(&quick_on(vec![seeking])), [Misses; 4]);

    let capped = quick_on(vec![DiskModel { throttles: vec![iops_cap(3000.0)], ..flash(0.2, 0.5) }]);
    assert_eq!(answer(&capped).unwrap().behaves_like, Some(StorageClass::CappedVolume));
    assert_eq!(verdicts(&capped), [Meets, Meets, Meets, Misses]);

    // Its 32 reads at once are held back by the latency alone.
    let distant = quick_on(vec![DiskModel { channels: 1000, ..flash(8.0, 8.0) }]);
    assert_eq!(uses(&distant)[3].cause, Some(UndecidedCause::QueueTooShallow));
}

#[test]
fn a_p99_just_over_the_limit_is_never_met() {
    // The p99 of an exponential time is its mean times ln(100).
    let flush_ms = 10.3 / 100f64.ln();
    let mut below_limit_count = 0;
    for seed in 0..8 {
        let model =
            DiskModel { random_service_times: true, seed, channels: 1, ..flash(0.5, flush_ms) };
        let etcd = uses(&quick_on(vec![model])).remove(0);
        assert_ne!(etcd.verdict, Meets, "{etcd:?}");
        if etcd.needs[0].value < Some(10e6) {
            below_limit_count += 1;
            assert_eq!(etcd.cause, Some(UndecidedCause::NearLimit));
            assert!(etcd.command.unwrap().contains("-w etcd"));
        }
    }
    assert!(below_limit_count > 0, "no seed would have misled a verdict on the value alone");
}

#[test]
fn every_doubt_withholds_a_meets() {
    use UndecidedCause::*;
    let good = quick_on(vec![flash(0.2, 0.5)]);
    assert_eq!(verdicts(&good), [Meets; 4]);
    let causes_after = |change: &dyn Fn(&mut Outcome)| {
        let mut outcome = good.clone();
        change(&mut outcome);
        let uses = uses(&outcome);
        assert!(uses.iter().all(|it| it.command.is_some() == (it.verdict == Undecided)));
        Vec::from_iter(uses.iter().map(|judged| judged.cause))
    };

    let in_memory = |it: &mut Outcome| it.environment.targets[0].backing = Backing::Memory;
    assert_eq!(causes_after(&in_memory), [Some(LooksLikeMemory); 4]);
    let cached = |it: &mut Outcome| {
        set_check(run_of(it, DiskTest::RandomReads), CheckId::ReachedDevice, Verdict::Fail);
    };
    assert_eq!(causes_after(&cached), [Some(LooksLikeMemory); 4]);
    for (id, status) in [
        (CheckId::ReachedDevice, Verdict::Unknown),
        (CheckId::Steady, Verdict::Warn),
        (CheckId::Stalls, Verdict::Warn),
        (CheckId::DepthHeld, Verdict::Fail),
    ] {
        let doubtful = |it: &mut Outcome| set_check(run_of(it, DiskTest::Commits), id, status);
        assert_eq!(causes_after(&doubtful), [None, None, Some(Check), None], "{id:?}");
    }
    let without_barriers = |it: &mut Outcome| {
        let mount_options = vec!["nobarrier".to_owned()];
        it.environment.targets[0].file_system =
            Some(FileSystem { mount_options, ..FileSystem::default() });
    };
    assert_eq!(causes_after(&without_barriers)[..3], [Some(FlushesOff); 3]);
    let small = |it: &mut Outcome| {
        run_of(it, DiskTest::RandomReads).test.streams_mut()[0].working_set.size_bytes =
            Some(1 << 24);
    };
    assert_eq!(causes_after(&small), [None, None, None, Some(SmallWorkingSet)]);
    let with_workers = |it: &mut Outcome| it.runs[0].test.streams_mut()[0].workers = 4;
    assert_eq!(causes_after(&with_workers), [Some(ChangedLoad); 4]);
    // The random tests are complete, but not the one that would show a cache.
    assert_eq!(causes_after(&|it| it.runs.truncate(6)), [Some(NotMeasured); 4]);
    // The first release had no test of appends.
    assert_eq!(causes_after(&|it| it.runs.truncate(9))[1..3], [Some(NotMeasured), None]);
}

#[test]
fn a_virtual_machine_with_reads_as_fast_as_memory_is_cleared_for_nothing() {
    let mut outcome = quick_on(vec![flash(0.2, 0.5)]);
    run_of(&mut outcome, DiskTest::SingleReads).ops.total.latency_ns.p50 = Some(50_000);
    assert_eq!(verdicts(&outcome), [Meets; 4]);
    outcome.environment.virtual_machine = Some(true);
    let quick = answer(&outcome).unwrap();
    assert!(quick.looks_like_host_memory);
    assert_eq!(quick.memory_sign, Some(MemorySign::FastReads));
    assert_eq!(verdicts(&outcome), [Undecided; 4]);
    assert!(quick.uses[0].command.as_ref().unwrap().contains("--verify --keep"));
}

#[test]
fn flushes_that_beat_the_medium_count_only_on_flash_that_declares_no_volatile_cache() {
    let write_cache = Some(WriteCache { write_ns: 50_000, is_volatile: false });
    let mut outcome = quick_on(vec![DiskModel { write_cache, ..flash(1.2, 5.0) }]);
    assert_eq!(uses(&outcome)[2].cause, Some(UndecidedCause::FlushesTooFast));
    let device = Device { write_cache: Some("write through".into()), ..Device::default() };
    outcome.environment.targets[0].devices.push(device);
    assert_eq!(uses(&outcome)[2].verdict, Meets);
    outcome.environment.virtual_machine = Some(true);
    assert_eq!(uses(&outcome)[2].cause, Some(UndecidedCause::FlushesTooFast));
}

#[test]
fn a_slow_target_does_not_hide_behind_a_fast_one() {
    let mut outcome = quick_on(vec![flash(0.1, 0.1), flash(0.2, 90.0)]);
    assert!(run_of(&mut outcome, DiskTest::LogAppends).ops.flush.latency_ns.p99 < Some(1_000_000));
    let uses = uses(&outcome);
    assert_eq!([uses[0].verdict, uses[2].verdict], [Misses; 2]);
    assert_eq!(uses[0].needs[0].path.as_deref(), Some("sim1"));
}

#[test]
fn targets_that_reach_a_rate_only_together_neither_meet_nor_miss_it() {
    let capped = DiskModel { throttles: vec![iops_cap(3000.0)], ..flash(0.2, 0.5) };
    let desktops = uses(&quick_on(vec![capped; 2])).remove(3);
    assert_eq!(desktops.cause, Some(UndecidedCause::OnlyTogether));
}

#[test]
fn a_spell_of_slow_flushes_leaves_etcd_undecided() {
    // Twenty flushes take 25 ms. That is under 1% of them, but all of those in half a second.
    let spell = vec![
        Incident::Slowdown { start_s: 34.0, factor: 50.0 },
        Incident::Slowdown { start_s: 34.9, factor: 1.0 / 50.0 },
    ];
    let etcd = uses(&quick_on(vec![DiskModel { incidents: spell, ..flash(0.2, 0.5) }])).remove(0);
    assert!(etcd.needs[0].value < Some(1e6), "{etcd:?}");
    assert_eq!(etcd.verdict, Undecided, "{etcd:?}");
}
