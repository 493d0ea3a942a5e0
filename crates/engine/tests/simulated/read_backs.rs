//! Writes that are read back during the run.

use iogauge_core::judge::CheckId;
use iogauge_core::schema::v1::result::Status;
use iogauge_core::schema::v1::result::Verdict::Pass;
use iogauge_core::workload::OpKind;
use iogauge_engine::sim::{DiskModel, SimRunner};

use crate::support::*;

const VERIFIED_WRITES: &str = "read = 0; size = '1MiB'; verify = true";

fn storing_disk() -> DiskModel {
    recording(DiskModel { stores_data: true, random_service_times: true, ..DiskModel::default() })
}

#[test]
fn each_group_of_writes_is_followed_by_its_reads() {
    for (keys, is_sorted) in [("each-block-once = true", false), ("each-block-once = false", true)]
    {
        let mut runner = SimRunner::new([storing_disk()]);
        let keys =
            format!("{VERIFIED_WRITES}; depth = 1; verify-every = 5; operations = 23; {keys}");
        let run = run_on(&mut runner, &keys, 1);
        // The last three writes are checked after the run.
        assert_eq!((run.ops.write.ops, run.ops.read.ops), (23, 20));
        for group in recorded_ops(&runner)[..40].chunks(10) {
            let offsets = |kind| -> Vec<u64> {
                group.iter().filter(|op| op.kind == kind).map(|op| op.offset).collect()
            };
            let mut written = offsets(OpKind::Write);
            if is_sorted {
                written.sort_unstable();
            }
            assert_eq!(offsets(OpKind::Read), written);
            assert!(group[..5].iter().all(|op| op.kind == OpKind::Write));
        }
    }
}

#[test]
fn deep_queues_stay_full_and_read_every_write_back() {
    for keys in
        ["verify-every = 1", "verify-every = 50; workers = 2", "verify-every = 1; flush = 8"]
    {
        let keys = format!("{VERIFIED_WRITES}; depth = 8; operations = 2000; {keys}");
        let run = simulate(storing_disk(), &keys);
        assert_eq!((run.ops.write.ops, run.ops.read.ops), (2000, 2000), "{keys}");
        assert_check(&run, CheckId::DepthHeld, Pass, &[]);
        assert_check(&run, CheckId::Integrity, Pass, &[]);
    }
}

/// The disk keeps nothing, so each of the 40 writes to its one block is lost.
#[test]
fn a_lost_write_is_found_although_the_block_is_written_again() {
    let keys = "read = 0; size = '4KiB'; verify = true; depth = 1; operations = 40";
    let damaged_blocks = |keys: &str| {
        let run = simulate(DiskModel { drops_writes: true, ..storing_disk() }, keys);
        assert_eq!(run.status, Status::Failed);
        run.integrity.as_ref().unwrap().damaged_blocks
    };
    assert_eq!(damaged_blocks(keys), 1);
    assert_eq!(damaged_blocks(&format!("{keys}; verify-every = 1")), 40);
}
