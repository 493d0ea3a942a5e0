//! The rules for the keys of one stream.

use super::caching::caching_rules;
use super::depth_search::depth_search_rules;
use super::lifetimes::{lifetime_rules, weight_rules};
use super::objects::object_rules;
use super::offsets::{offset_rules, order_rules};
use super::patterns_and_existing_data::{existing_data_rules, pattern_rules};
use super::read_backs_and_duplicates::{read_back_rules, shared_duplicate_rules};
use super::single_ops::{atomic_rules, priority_share_rules, trim_before_write_rules};
use crate::Refusal;
use crate::schema::v1::{EngineKind, FlushKind, OpKind, Poll};
use crate::workload::model::{MAX_REUSE_DISTANCE_OPS, Stream, Test};

/// `verify` stamps every sector of this size.
const VERIFY_SECTOR_BYTES: u64 = 512;
/// `dedupe` makes duplicates of this size.
const DEDUPE_BLOCK_BYTES: u64 = 4096;

pub struct Rule {
    pub is_broken: bool,
    /// The key whose line or flag the refusal points to.
    pub key: &'static str,
    pub cause: &'static str,
    pub fix: &'static str,
}

pub fn check(test: &Test, stream: &Stream) -> Result<(), Refusal> {
    let rule_groups = [
        pace_rules(test, stream),
        unused_key_rules(test, stream),
        caching_rules(test, stream),
        engine_rules(test, stream),
        content_rules(stream),
        pattern_rules(stream),
        existing_data_rules(test, stream),
        reuse_rules(stream),
        append_rules(stream),
        tree_rules(stream),
        object_rules(test, stream),
        order_rules(test, stream),
        offset_rules(test, stream),
        lifetime_rules(test, stream),
        weight_rules(test, stream),
        depth_search_rules(test, stream),
        read_back_rules(test, stream),
        shared_duplicate_rules(test, stream),
        priority_share_rules(test, stream),
        atomic_rules(test, stream),
        trim_before_write_rules(test, stream),
    ];
    match rule_groups.into_iter().flatten().find(|rule| rule.is_broken) {
        Some(Rule { key, cause, fix, .. }) => {
            Err(Refusal::new(cause, fix).at(stream.origins.of(key).or(test.origins.of(key))))
        }
        None => Ok(()),
    }
}

/// Whether `stream` has a key that none of the test's streams can use.
///
/// A key that all streams inherit may suit only some of them. So it is a mistake only if no stream
/// both has the key and can use it.
pub fn is_never_used(
    test: &Test,
    stream: &Stream,
    has_key: fn(&Stream) -> bool,
    can_use_key: fn(&Stream) -> bool,
) -> bool {
    has_key(stream) && !test.streams().iter().any(|other| has_key(other) && can_use_key(other))
}

fn has_rate(stream: &Stream) -> bool {
    stream.rate_iops().is_some()
}

/// Whether `rate = "none"` has overridden a key that only shapes a rate, as `--rate none` does to
/// the `arrival` of a file.
fn is_removed_with_rate(stream: &Stream, key: &str) -> bool {
    !has_rate(stream) && stream.origins.level("rate") > stream.origins.level(key)
}

fn has_think_time(stream: &Stream) -> bool {
    stream.pace_keys().think_s.is_some()
}

fn can_flush(stream: &Stream) -> bool {
    let io = &stream.io;
    io.flush_every.is_some() || io.write_through || io.flush_at_end || stream.replay().is_some()
}

fn pace_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.arrival().is_poisson() && !is_removed_with_rate(stream, "arrival"),
                has_rate,
            ),
            key: "arrival",
            cause: "`arrival` sets how the operations of a rate are spaced, but there is no \
                    `rate`",
            fix: "add a `rate`, or leave `arrival` out",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.users() > 1 && !is_removed_with_rate(stream, "users"),
                has_rate,
            ),
            key: "users",
            cause: "`users` multiplies the rate of a stream, but there is no `rate`",
            fix: "add the `rate` of one user, or use `workers` and `depth` instead",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.burst_ops().is_some() && !is_removed_with_rate(stream, "burst"),
                |stream| has_rate(stream) || has_think_time(stream),
            ),
            key: "burst",
            cause: "`burst` has no effect, because there is no pause between the bursts",
            fix: "add a `rate` or a `think` time",
        },
        Rule {
            is_broken: stream.is_paced() && has_think_time(stream),
            key: "think",
            cause: "a stream with `rate` or `follow` keeps to that pace, so it cannot also \
                    have a `think` time",
            fix: "leave `think` out; with a `rate`, use `burst` to send operations in groups",
        },
        Rule {
            is_broken: stream.profile().is_some() && test.steady_round_s.is_some(),
            key: "steady-state",
            cause: "`steady-state` waits for a steady rate, but a profile changes the rate",
            fix: "use a `warmup` instead, which runs at the profile's mean rate",
        },
    ]
}

fn unused_key_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    let any_stream_sets_follow = test.streams().iter().any(|other| other.origins.is_set("follow"));
    let any_stream_is_tree = test.streams().iter().any(Stream::is_tree);
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.hot_spots.skew.is_some(),
                Stream::seeks,
            ),
            key: "skew",
            cause: "`skew` applies to random operations, but all operations are sequential",
            fix: "set `random` above 0",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.hot_spots.drift_pct_per_min.is_some(),
                |stream| stream.hot_spots.skew.is_some(),
            ),
            key: "drift",
            cause: "`drift` moves the hot spots, but there are none",
            fix: "add a `skew`, such as 90/10",
        },
        Rule {
            is_broken: stream.origins.is_set("follow-ratio") && !any_stream_sets_follow,
            key: "follow-ratio",
            cause: "`follow-ratio` needs a stream to follow",
            fix: "add follow = \"STREAM.write\"",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.io.flush_kind == FlushKind::Fsync,
                can_flush,
            ),
            key: "flush-kind",
            cause: "`flush-kind` has no effect, because no write is flushed",
            fix: "add `flush` or `write-through`",
        },
        Rule {
            is_broken: stream.origins.is_set("file-size") && !any_stream_is_tree,
            key: "file-size",
            cause: "`file-size` is for a file tree, but there is no `tree`",
            fix: "add a `tree`, or use `size` and `files` instead",
        },
    ]
}

fn engine_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    let is_asynchronous =
        matches!(test.engine, EngineKind::IoUring | EngineKind::Aio | EngineKind::Iocp);
    let needs_blocking_calls = stream.is_tree() || stream.trims();
    vec![
        Rule {
            is_broken: test.precondition > 0 && (stream.is_tree() || stream.appends()),
            key: "precondition",
            cause: "`precondition` overwrites fixed blocks, but trees and appended files have \
                    none",
            fix: "precondition the device in a separate run",
        },
        Rule {
            is_broken: test.poll == Poll::Device
                && (stream.io.buffered || stream.io.flush_every.is_some()),
            key: "poll",
            cause: "the kernel polls a device only for direct reads and writes",
            fix: "use poll = \"spin\", or leave `buffered` and `flush` out",
        },
        Rule {
            is_broken: test.engine == EngineKind::Aio && stream.io.buffered && stream.depth > 1,
            key: "buffered",
            cause: "Linux AIO does buffered operations one at a time, so the depth would \
                    really be 1",
            fix: "use the io_uring or threads engine, or depth 1",
        },
        Rule {
            is_broken: needs_blocking_calls && (is_asynchronous || test.poll != Poll::Off),
            key: if is_asynchronous { "engine" } else { "poll" },
            cause: "trims and operations on whole files are blocking calls, which only the \
                    threads engine makes",
            fix: "leave `engine` and `poll` out",
        },
    ]
}

fn content_rules(stream: &Stream) -> Vec<Rule> {
    let verifies = stream.content.verify;
    let has_duplicates = stream.content.dedupe > 1.0;
    let removes_blocks = stream.appends() || stream.trims();
    vec![
        Rule {
            is_broken: verifies && has_duplicates,
            key: "dedupe",
            cause: "`verify` writes the position of each block into the block, so `dedupe` \
                    cannot make two blocks equal",
            fix: "leave `verify` or `dedupe` out",
        },
        Rule {
            is_broken: verifies && removes_blocks,
            key: "verify",
            cause: "`verify` needs blocks that stay in place, but appends and trims remove them",
            fix: "use `verify` in a separate stream that has its own data",
        },
        Rule {
            is_broken: verifies
                && !stream.is_tree()
                && !stream.grain_bytes().is_multiple_of(VERIFY_SECTOR_BYTES),
            key: "verify",
            cause: "`verify` works in sectors of 512 bytes, but a block size, `align` or a \
                    stride is not a multiple of that",
            fix: "use block sizes such as 4KiB",
        },
        Rule {
            is_broken: has_duplicates && !stream.grain_bytes().is_multiple_of(DEDUPE_BLOCK_BYTES),
            key: "dedupe",
            cause: "`dedupe` works in blocks of 4 KiB, but a block size, `align` or a stride is \
                    not a multiple of that",
            fix: "use block sizes such as 4KiB or 64KiB",
        },
    ]
}

fn reuse_rules(stream: &Stream) -> Vec<Rule> {
    let Some(farthest) = stream.hot_spots.reuse.last() else { return Vec::new() };
    let distance_ops = farthest.within_bytes as f64 / stream.mean_block_bytes();
    vec![
        Rule {
            is_broken: stream.is_tree() || stream.appends(),
            key: "reuse",
            cause: "`reuse` goes back to earlier blocks, but trees and appended files have no \
                    fixed blocks",
            fix: "leave `reuse` out for this stream",
        },
        Rule {
            is_broken: distance_ops > MAX_REUSE_DISTANCE_OPS as f64,
            key: "reuse",
            cause: "a distance of `reuse` is over the limit of 1,048,576 operations",
            fix: "use a shorter distance; a `skew` gives reuse over longer ones",
        },
    ]
}

fn append_rules(stream: &Stream) -> Vec<Rule> {
    let block_keys = stream.block_keys();
    if !block_keys.append {
        return Vec::new();
    }
    let only_writes = stream.mix.iter().all(|entry| entry.op == OpKind::Write);
    vec![
        Rule {
            is_broken: stream.is_tree() || stream.seeks() || !only_writes,
            key: "append",
            cause: "`append` works only with sequential writes",
            fix: "set read = 0 and random = 0",
        },
        Rule {
            is_broken: stream
                .working_set
                .files
                .is_some_and(|files| !files.is_multiple_of(stream.workers)),
            key: "files",
            cause: "with `append`, each worker needs files of its own",
            fix: "make `files` a multiple of `workers`, or leave it out",
        },
        Rule {
            is_broken: block_keys.overlap && stream.workers > 1,
            key: "overlap",
            cause: "with `append`, workers cannot share a file",
            fix: "leave `overlap` out",
        },
    ]
}

fn tree_rules(stream: &Stream) -> Vec<Rule> {
    if !stream.is_tree() {
        return Vec::new();
    }
    vec![
        Rule {
            is_broken: stream.block_keys().align_bytes.is_some()
                || !stream.offsets.alignments.is_empty(),
            key: "align",
            cause: "`align` has no effect on a tree, whose files are read and written whole",
            fix: "leave `align` out",
        },
        Rule {
            is_broken: stream.io.flush_every.is_some(),
            key: "flush",
            cause: "a tree's files are closed after each operation, so `flush` cannot flush \
                    them later",
            fix: "use `write-through` instead, which makes each file durable",
        },
        Rule {
            is_broken: stream.working_set.offset_bytes.is_some(),
            key: "offset",
            cause: "`offset` is for a single file or device, not for a tree",
            fix: "leave `offset` out",
        },
    ]
}
