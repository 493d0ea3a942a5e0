//! Random operations in a fixed order, and in the order that ages an SSD.

use std::collections::BTreeMap;

use iogauge_core::runner::Runner;
use iogauge_engine::sim::{DiskModel, SimRunner};

use crate::support::*;

fn blocks(keys: &str) -> Vec<u64> {
    run_and_record(keys, 1).1.iter().map(|op| op.offset / 4096).collect()
}

#[test]
fn a_list_of_blocks_repeats_or_advances() {
    let list = "block-order = '2,0,1'; size = '28KiB'; operations = 9";
    assert_eq!(blocks(list), [2, 0, 1, 2, 0, 1, 2, 0, 1]);
    let advancing = format!("{list}; block-order-advances = true; offset = '40KiB'");
    assert_eq!(blocks(&advancing), [12, 10, 11, 15, 13, 14, 12, 10, 11]);

    let too_far = parse_test("block-order = '0,7'; size = '28KiB'");
    let refusal = SimRunner::new([DiskModel::default()]).plan(&[too_far]).unwrap_err();
    assert!(refusal.cause.contains("block 7, and the working set has only 7"), "{refusal}");
}

/// The shares that stay valid in each tenth of the writes were measured with fio 3.42 from its
/// `write_iolog`, with `sprandom=1` and `spr_op=0.15` on 64 MiB.
#[test]
fn a_pass_of_aging_leaves_as_many_blocks_stale_as_fio_does() {
    const VALID_SHARES_IN_FIO: [f64; 10] =
        [0.761, 0.797, 0.796, 0.822, 0.853, 0.877, 0.909, 0.932, 0.958, 0.988];
    let blocks = blocks("read = 0; size = '64MiB'; ssd-aging = 15; passes = 1");
    let last_writes: BTreeMap<u64, usize> = blocks.iter().copied().zip(0..).collect();
    assert_eq!((last_writes.len(), blocks.len()), (16_384, 18_841));
    let mut valid_counts = [0.0; 10];
    for position in last_writes.into_values() {
        valid_counts[position * 10 / blocks.len()] += 1.0;
    }
    for (valid_count, share_in_fio) in valid_counts.into_iter().zip(VALID_SHARES_IN_FIO) {
        assert_near(Some(valid_count / 1884.1), share_in_fio, 0.03);
    }
}

#[test]
fn each_pass_of_aging_writes_every_block_at_any_size() {
    for (block_count, keys) in [
        (1, "ssd-aging = 100"),
        (37, "ssd-aging = 100"),
        (999, "ssd-aging = 28; ssd-aging-steps = 2"),
    ] {
        let mut blocks =
            blocks(&format!("read = 0; size = {}; passes = 2; {keys}", block_count * 4096));
        let mut second_pass = blocks.split_off(blocks.len() / 2);
        second_pass.sort_unstable();
        second_pass.dedup();
        assert!(second_pass.into_iter().eq(0..block_count), "{block_count}");
    }
}
