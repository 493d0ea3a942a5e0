//! Writes that follow a trim of their range.

use std::collections::BTreeMap;

use iogauge_core::judge::CheckId;
use iogauge_core::schema::v1::result::Verdict::Pass;
use iogauge_core::workload::OpKind;

use crate::support::*;

const PAIRS: &str = "size = '1MiB'; trim-before-write = true";

#[test]
fn each_write_goes_to_a_range_that_was_trimmed_and_one_pass_covers_the_data() {
    for keys in [
        "read = 0; random = 0; depth = 1",
        "mix = 'write:4KiB:50,write:16KiB:50'; each-block-once = true; depth = 8",
    ] {
        let (_, ops) = run_and_record(&format!("{PAIRS}; passes = 1; {keys}"), 1);
        let mut trimmed = BTreeMap::new();
        let mut written_bytes = 0;
        for op in ops {
            if op.kind == OpKind::Trim {
                assert_eq!(trimmed.insert(op.offset, op.bytes), None, "{keys}");
            } else {
                assert_eq!(trimmed.remove(&op.offset), Some(op.bytes), "{keys}");
                written_bytes += op.bytes;
            }
        }
        assert!(trimmed.is_empty() && written_bytes == 1 << 20, "{keys}");
    }
}

/// The disk could do both at once, in 1 ms.
#[test]
fn a_write_waits_for_its_trim() {
    let run = simulate(disk(8, 1.0), &format!("{PAIRS}; read = 0; depth = 8; operations = 1"));
    assert_eq!(run.ops.write.ops, 1);
    assert!(run.duration_s >= 0.002, "{}", run.duration_s);
}

#[test]
fn a_rate_counts_the_trims_too() {
    let run = simulate(disk(8, 1.0), &format!("{PAIRS}; read = 50; rate = 3000; duration = 2"));
    assert_near(as_f64(Some(run.ops.write.ops)), 2000.0, 0.05);
    assert_near(as_f64(Some(run.ops.read.ops)), 2000.0, 0.05);
    assert_check(&run, CheckId::RateHeld, Pass, &[]);
}
