//! The rules for priorities of single operations, and for atomic writes.

use super::within_stream::{Rule, is_never_used};
use crate::schema::v1::{EngineKind, MixEntry, OpKind, PriorityShare};
use crate::workload::model::{Stream, Test};

/// Percentages that should add up to 100 can be slightly more after rounding.
const MAX_TOTAL_PCT: f64 = 100.001;

pub fn priority_share_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    // A share that all streams inherit may suit only some of them.
    let is_used = |share: &PriorityShare| {
        let mut streams = test.streams().iter();
        streams.any(|other| other.priority_shares.contains(share) && other.uses_share(share))
    };
    let total_pct = |op: OpKind, entry: &MixEntry| -> f64 {
        let shares = stream.priority_shares.iter().filter(|share| share.matches(op, entry.bytes));
        shares.map(|share| share.pct).sum()
    };
    let has_too_many = |entry: &MixEntry| {
        let is_read_back = entry.op == OpKind::Write && stream.reads_writes_back();
        total_pct(entry.op, entry) > MAX_TOTAL_PCT
            || (is_read_back && total_pct(OpKind::Read, entry) > MAX_TOTAL_PCT)
    };
    let needs_other_calls = stream.is_tree()
        || stream.trims()
        || stream.io.buffered
        || matches!(test.engine, EngineKind::Threads | EngineKind::Iocp);
    vec![
        Rule {
            is_broken: !stream.priority_shares.iter().all(is_used),
            key: "priority-shares",
            cause: "an entry of `priority-shares` matches none of the reads and writes",
            fix: "give it the kind and the size of an operation in the mix, or leave it out",
        },
        Rule {
            is_broken: stream.mix.iter().any(has_too_many),
            key: "priority-shares",
            cause: "the `priority-shares` of one kind and size add up to more than 100%",
            fix: "lower them; the operations that are left over get the stream's `priority`",
        },
        Rule {
            is_broken: stream.has_priority_shares() && needs_other_calls,
            key: "priority-shares",
            cause: "only direct reads and writes through io_uring or aio can each have a priority",
            fix: "leave `buffered`, `engine`, trims and `tree` out, or use `priority`",
        },
    ]
}

pub fn atomic_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    let is_atomic = stream.has_atomic_writes();
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.io.atomic,
                Stream::has_atomic_writes,
            ),
            key: "atomic",
            cause: "`atomic` has no effect, because nothing is written",
            fix: "set `read` below 100, or leave `atomic` out",
        },
        Rule {
            is_broken: is_atomic && (stream.io.buffered || stream.is_tree()),
            key: "atomic",
            cause: "only direct writes of blocks can be atomic",
            fix: "leave `buffered`, `memory-map` and `tree` out",
        },
        Rule {
            is_broken: is_atomic && !stream.are_writes_naturally_aligned(),
            key: "atomic",
            cause: "the size of an atomic write must be a power of two, and its offset a multiple \
                    of its size",
            fix: "use one block size such as 16KiB, or random writes with align = \"block\"",
        },
    ]
}

pub fn trim_before_write_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.trim_before_write,
                Stream::trims_each_write,
            ),
            key: "trim-before-write",
            cause: "`trim-before-write` has no effect, because nothing is written",
            fix: "set `read` below 100",
        },
        Rule {
            is_broken: stream.trims_each_write()
                && (!stream.has_a_trim_for_each_write() || stream.profile().is_some()),
            key: "trim-before-write",
            cause: "`trim-before-write` makes one trim for each write of blocks, so the stream \
                    cannot have other trims, a `tree` or a profile",
            fix: "leave those out; the key adds its own trims to the mix",
        },
    ]
}
