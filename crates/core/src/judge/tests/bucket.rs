//! The verdicts on a bucket, for evidence that a real run gives only rarely.

use std::collections::BTreeMap;

use super::{find_check, setup_of};
use crate::judge::{CheckId, Evidence, Run};
use crate::schema::v1::OpKind;
use crate::schema::v1::bucket::RequestCounts;
use crate::schema::v1::environment::{Target, TargetKind};
use crate::schema::v1::evidence::{Ending, Sample, Tally, Tick};
use crate::schema::v1::result::{Status, Verdict};
use crate::units::NS_PER_S;
use crate::workload::{Overrides, Workload};

const MS: u64 = 1_000_000;

fn evidence_on_bucket(keys: &str) -> Evidence {
    let workload = Workload::parse("test", keys.as_bytes()).unwrap();
    let mut setup = setup_of(workload.tests(&Overrides::default()).unwrap().remove(0));
    setup.targets = vec![Target { kind: TargetKind::Bucket, ..Target::default() }];
    Evidence::new(setup)
}

/// Each entry is a kind, a number of operations and the time that each of them took.
fn sample_of(operations: &[(OpKind, u64, u64)], requests: RequestCounts) -> Sample {
    let mut tally = Tally { requests, ..Tally::default() };
    for &(kind, ops, time_ns) in operations {
        let counts = tally.counts_mut(kind);
        counts.ops += ops;
        counts.latency.record(time_ns, ops);
        counts.service.record(time_ns, ops);
        tally.requests.attempts += ops;
    }
    let ticks = vec![Tick { duration_ns: NS_PER_S, ops: tally.scheduled().ops }];
    Sample { duration_ns: NS_PER_S, tallies: vec![tally], ticks, ..Sample::default() }
}

fn completed(mut evidence: Evidence, sample: &Sample) -> Run {
    evidence.push(sample);
    evidence.ending = Ending { status: Status::Complete, ..Ending::default() };
    evidence.assess(BTreeMap::new())
}

fn verdict(run: &Run, id: CheckId) -> Verdict {
    find_check(&run.checks, id).status
}

#[test]
fn wrong_answers_count_even_in_the_warm_up_of_a_run_that_was_killed() {
    let mut evidence = evidence_on_bucket("tree = 'read:100'");
    let requests = RequestCounts { missing: 1, stale: 2, throttled: 3, ..RequestCounts::default() };
    evidence.push(&Sample { warmup: true, ..sample_of(&[(OpKind::Read, 10, MS)], requests) });
    let run = evidence.assess(BTreeMap::new());
    assert_eq!(verdict(&run, CheckId::ReadAfterWrite), Verdict::Fail);
    assert_eq!(verdict(&run, CheckId::Integrity), Verdict::Fail);
    assert_eq!(verdict(&run, CheckId::Throttling), Verdict::Unknown);
}

#[test]
fn a_run_without_any_answer_passes_no_check_of_a_bucket() {
    let evidence = evidence_on_bucket("tree = 'read:100'\nrate = 10");
    let run = completed(evidence, &sample_of(&[], RequestCounts::default()));
    for id in
        [CheckId::Throttling, CheckId::RequestErrors, CheckId::ReadAfterWrite, CheckId::Connections]
    {
        assert_eq!(verdict(&run, id), Verdict::Unknown, "{id:?}");
    }
}

#[test]
fn a_read_that_missed_has_no_latency_that_could_meet_an_objective() {
    let evidence = evidence_on_bucket("tree = 'read:100'\nslo = ['max<1s', 'p99<1s', 'p50<1s']");
    let requests = RequestCounts { missing: 20, ..RequestCounts::default() };
    let run = completed(evidence, &sample_of(&[(OpKind::Read, 1000, MS)], requests));
    let verdicts = run.objectives.iter().map(|objective| (objective.met, objective.undecided));
    assert_eq!(Vec::from_iter(verdicts), [(false, true), (false, true), (true, false)]);
}

#[test]
fn slow_stats_miss_an_objective_on_the_whole_load_and_fast_ones_do_not_rescue_it() {
    let is_met = |read_ns: u64, stat_ns: u64| {
        let keys = "tree = 'read:10,stat:90'\nslo = ['p50<10ms', 'read.p50<10ms']";
        let operations = [(OpKind::Read, 100, read_ns), (OpKind::Stat, 900, stat_ns)];
        let run =
            completed(evidence_on_bucket(keys), &sample_of(&operations, RequestCounts::default()));
        Vec::from_iter(run.objectives.iter().map(|objective| objective.met))
    };
    assert_eq!(is_met(MS, MS), [true, true]);
    assert_eq!(is_met(MS, 50 * MS), [false, true]);
    assert_eq!(is_met(50 * MS, MS), [false, false]);
}

#[test]
fn a_large_object_among_small_ones_is_no_stall_unless_its_first_byte_is_late() {
    let stalls = |file_size: &str, longest_first_byte_ns: u64| {
        let keys = format!("tree = 'read:100'\nfile-size = '{file_size}'");
        let operations = [(OpKind::Read, 99, 10 * MS), (OpKind::Read, 1, 900 * MS)];
        let mut sample = sample_of(&operations, RequestCounts::default());
        let first_byte = &mut sample.tallies[0].counts_mut(OpKind::Read).first_byte;
        first_byte.record(5 * MS, 99);
        first_byte.record(longest_first_byte_ns, 1);
        verdict(&completed(evidence_on_bucket(&keys), &sample), CheckId::Stalls)
    };
    assert_eq!(stalls("64KiB", 5 * MS), Verdict::Warn);
    assert_eq!(stalls("64KiB:99,100MiB:1", 5 * MS), Verdict::Pass);
    assert_eq!(stalls("64KiB:99,100MiB:1", 800 * MS), Verdict::Warn);
}

#[test]
fn a_deep_queue_is_usual_on_a_bucket_and_the_checks_of_disks_are_left_out() {
    let evidence = evidence_on_bucket("tree = 'write:100'\ndepth = 256");
    let sample = sample_of(&[(OpKind::Write, 5000, 50 * MS)], RequestCounts::default());
    let run = completed(evidence, &sample);
    for id in [CheckId::Realistic, CheckId::OtherLoad, CheckId::DataWritten, CheckId::ReachedDevice]
    {
        assert_eq!(run.check(id), None);
    }
    assert_eq!(verdict(&run, CheckId::Connections), Verdict::Unknown);
}
