//! The rules for the keys that place a stream's blocks.

use super::within_stream::{Rule, is_never_used};
use crate::workload::model::{Stream, Test};

pub fn offset_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    let offsets = &stream.offsets;
    let has_random_blocks = |stream: &Stream| stream.seeks() && !stream.is_tree();
    let is_stride_shorter_than_run = offsets.stride_after_bytes.is_some_and(|run_bytes| {
        offsets.stride_bytes.is_none_or(|stride_bytes| stride_bytes < run_bytes as i64)
    });
    let first_distance_key = offsets.distances().next().map(|(key, _)| key);
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.offsets.each_block_once,
                has_random_blocks,
            ),
            key: "each-block-once",
            cause: "`each-block-once` orders random blocks, but the stream has none",
            fix: "leave it out; sequential operations visit each block once anyway",
        },
        Rule {
            is_broken: offsets.each_block_once
                && has_random_blocks(stream)
                && !stream.can_visit_each_block_once(),
            key: "each-block-once",
            cause: "`each-block-once` needs blocks that are equally likely and do not overlap, so \
                    it cannot have `skew`, `reuse` or another `align`",
            fix: "leave those keys out, or set each-block-once = false",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.offsets.stride_bytes.is_some(),
                Stream::has_sequential_ops,
            ),
            key: "stride",
            cause: "`stride` applies to sequential operations, but all operations are random",
            fix: "set `random` below 100",
        },
        Rule {
            is_broken: is_stride_shorter_than_run,
            key: "stride-after",
            cause: "`stride-after` needs a `stride` that is at least as long",
            fix: "set `stride` to the length of a run plus the gap after it",
        },
        Rule {
            is_broken: offsets.worker_size_bytes.is_some() && !offsets.has_worker_offset(),
            key: "worker-size",
            cause: "`worker-size` counts from where each worker starts, but there is no \
                    `worker-offset`",
            fix: "add a `worker-offset`, or use `size`",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.offsets.has_worker_offset(),
                |stream| stream.has_sequential_ops() || stream.offsets.worker_size_bytes.is_some(),
            ),
            key: "worker-offset",
            cause: "`worker-offset` has no effect, because random operations go to the whole \
                    working set",
            fix: "add a `worker-size`, or set `random` below 100",
        },
        Rule {
            is_broken: offsets.has_worker_offset() && stream.block_keys().overlap,
            key: "worker-offset",
            cause: "`overlap` starts all workers at the beginning, but `worker-offset` starts them \
                    apart",
            fix: "leave one of them out",
        },
        Rule {
            is_broken: first_distance_key.is_some() && (stream.is_tree() || stream.appends()),
            key: first_distance_key.unwrap_or("stride"),
            cause: "trees and appended files are written without gaps, so they cannot have a \
                    `stride` or a `worker-offset`",
            fix: "leave this key out for this stream",
        },
        Rule {
            is_broken: offsets.worker_size_bytes.is_some() && !stream.hot_spots.reuse.is_empty(),
            key: "reuse",
            cause: "`reuse` can take a worker past its `worker-size`",
            fix: "leave one of them out",
        },
    ]
}

/// The rules for the keys that decide the order of random operations.
pub fn order_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    let offsets = &stream.offsets;
    let has_order = !offsets.block_order.is_empty();
    let has_other_order = offsets.each_block_once
        || stream.hot_spots.skew.is_some()
        || !stream.hot_spots.reuse.is_empty()
        || stream.is_tree();
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| !stream.offsets.block_order.is_empty(),
                Stream::seeks,
            ),
            key: "block-order",
            cause: "`block-order` places random operations, but the stream has none",
            fix: "set `random` above 0",
        },
        Rule {
            is_broken: has_order && has_other_order,
            key: "block-order",
            cause: "`block-order` decides where random operations go, so the stream cannot have \
                    `each-block-once`, `skew`, `reuse` or a `tree`",
            fix: "leave one of them out",
        },
        Rule {
            is_broken: offsets.block_order_advances && !has_order,
            key: "block-order-advances",
            cause: "`block-order-advances` has no effect, because there is no `block-order`",
            fix: "add a `block-order`, or set block-order-advances = false",
        },
        Rule {
            is_broken: offsets.ssd_aging_pct.is_some() && !stream.can_age_ssd(),
            key: "ssd-aging",
            cause: "`ssd-aging` needs one worker that only writes random blocks of one size, and \
                    no other key for their order or alignment",
            fix: "set read = 0, and leave `workers`, `align`, `skew` and `each-block-once` out",
        },
        Rule {
            is_broken: offsets
                .ssd_aging_steps
                .is_some_and(|steps| steps < 2 || offsets.ssd_aging_pct.is_none()),
            key: "ssd-aging-steps",
            cause: "`ssd-aging-steps` needs `ssd-aging`, and at least 2 steps",
            fix: "add `ssd-aging`, or set ssd-aging-steps = \"none\"",
        },
    ]
}
