//! Priorities for some of a stream's operations.

use iogauge_core::workload::OpKind;
use iogauge_engine::sim::{DiskModel, SimRunner};

use crate::support::*;

/// From `linux/ioprio.h`: the class is in the top three bits, and the hint is above the level.
const REALTIME_1: u16 = 0x2001;
const BEST_EFFORT_0_HINT_2: u16 = 0x4010;
const IDLE: u16 = 0x6000;

#[test]
fn each_share_gets_its_priority_and_its_own_figures() {
    let keys = "mix = 'read:4KiB:40,read:64KiB:40,write:4KiB:20'; operations = 20000; \
        priority = 'best-effort:7'; flush = 10; \
        priority-shares = 'read:64KiB:25%=realtime:1,64KiB:75%=idle,write:50%=best-effort:0 hint 2'";
    let model = DiskModel { channel_bytes_per_s: Some(65.536e6), ..DiskModel::default() };
    let mut runner = SimRunner::new([recording(model)]);
    let run = run_on(&mut runner, keys, 1);
    let ops = recorded_ops(&runner);
    let priorities = &run.streams[0].priorities;
    for (name, code, expected_ops, latency_ms) in [
        ("realtime:1", REALTIME_1, 2000.0, 2.0),
        ("idle", IDLE, 6000.0, 2.0),
        ("best-effort:0 hint 2", BEST_EFFORT_0_HINT_2, 2000.0, 1.0625),
        ("best-effort:7", 0, 10_000.0, 1.0625),
    ] {
        let sent = ops.iter().filter(|op| op.priority_code == code && op.kind != OpKind::Flush);
        let figures = &priorities[name].total;
        assert_eq!(figures.ops, sent.count() as u64, "{name}");
        assert_near(Some(figures.ops as f64), expected_ops, 0.06);
        assert_near(figures.latency_ns.mean, latency_ms * NS_PER_MS, 0.001);
        assert!(run.notes.concat().contains(&format!("Priority {name}: ")), "{:?}", run.notes);
    }
    assert!(ops.iter().all(|op| op.priority_code != IDLE || op.bytes == 65_536));
    assert!(ops.iter().all(|op| op.kind != OpKind::Flush || op.priority_code == 0));
}
