//! The rules for streams that start late, end early, or keep in proportion to each other.

use super::within_stream::{Rule, is_never_used};
use crate::workload::model::{Stream, Test};

pub fn lifetime_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    let lifetime = stream.lifetime;
    let Some(&first_key) = lifetime.key_names().first() else { return Vec::new() };
    let time_key = if lifetime.delay_s.is_some() { "start-delay" } else { "stream-duration" };
    let has_times = lifetime.delay_s.is_some() || lifetime.duration_s.is_some();
    let starts_too_late = |delay_s: f64| delay_s >= test.duration_range().max_s;
    vec![
        Rule {
            is_broken: stream.follow().is_some(),
            key: first_key,
            cause: "a stream that follows another runs for as long as that one does, so it cannot \
                    have a start or an end of its own",
            fix: "set this key on the stream that it follows",
        },
        Rule {
            is_broken: test.has_profile(),
            key: first_key,
            cause: "a profile decides how long the test runs, so a stream cannot have a start or \
                    an end of its own",
            fix: "use a `duration`, and give the stream a profile that has idle steps",
        },
        Rule {
            is_broken: has_times && test.steady_round_s.is_some(),
            key: time_key,
            cause: "the times of a stream count from the end of the warm-up, which `steady-state` \
                    leaves open",
            fix: "use a fixed `warmup`",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.lifetime.ends_test,
                |stream| stream.lifetime.has_end(),
            ),
            key: "ends-test",
            cause: "`ends-test` has no effect, because the stream never ends",
            fix: "add an `amount`, `operations`, `passes` or a `stream-duration`",
        },
        Rule {
            is_broken: !test.has_unknown_duration()
                && lifetime.delay_s.is_some_and(starts_too_late),
            key: "start-delay",
            cause: "the test would be over before this stream starts",
            fix: "use a shorter `start-delay`, or a longer `duration`",
        },
        Rule {
            is_broken: lifetime.passes.is_some() && stream.is_tree(),
            key: "passes",
            cause: "a tree's files are chosen at random, so it has no passes",
            fix: "use `operations` or `amount`",
        },
        Rule {
            is_broken: lifetime.amount_bytes.is_some() && stream.mean_block_bytes() == 0.0,
            key: "amount",
            cause: "the stream would never reach its `amount`, because it moves no data",
            fix: "use `operations`",
        },
        Rule {
            is_broken: lifetime.passes.is_some() && stream.offsets.stride_bytes == Some(0),
            key: "passes",
            cause: "with a `stride` of 0 the stream stays on one block, so a pass would never end",
            fix: "use `operations` or `amount`",
        },
    ]
}

pub fn weight_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    if stream.weight.is_none() {
        return Vec::new();
    }
    let weighted_count = test.streams().iter().filter(|other| other.weight.is_some()).count();
    let paced_count =
        test.streams().iter().filter(|other| other.weight.is_some() && other.is_paced()).count();
    vec![
        Rule {
            is_broken: stream.follow().is_some() || stream.profile().is_some() || paced_count > 1,
            key: "weight",
            cause: "of the streams that have a `weight`, only one can have a `rate`, and none can \
                    have a profile or `follow`",
            fix: "set weight = \"none\", and give the streams rates in the same proportion",
        },
        Rule {
            is_broken: weighted_count < 2,
            key: "weight",
            cause: "`weight` keeps streams in proportion to each other, but only one stream has it",
            fix: "give another stream a `weight` too",
        },
        Rule {
            is_broken: stream.lifetime.delay_s.is_some(),
            key: "weight",
            cause: "streams that have a `weight` wait for each other, so none can start late",
            fix: "leave `weight` or `start-delay` out",
        },
    ]
}
