//! The rules for reading writes back during a run, and for duplicates across streams.

use super::within_stream::{Rule, is_never_used};
use crate::workload::model::{Stream, Test};

pub fn read_back_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.verify_every.is_some(),
                Stream::reads_writes_back,
            ),
            key: "verify-every",
            cause: "`verify-every` reads verified writes back, but the stream makes none",
            fix: "add `verify` and set `read` below 100, or set verify-every = \"none\"",
        },
        Rule {
            is_broken: stream.reads_writes_back() && stream.profile().is_some(),
            key: "verify-every",
            cause: "the reads of `verify-every` would take the place of operations in the profile",
            fix: "leave `verify-every` out; `verify` reads everything back at the end",
        },
    ]
}

pub fn shared_duplicate_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    let shares =
        |stream: &Stream| stream.content.dedupe_across_streams && stream.content.dedupe > 1.0;
    let differs = |other: &Stream| shares(other) && other.content != stream.content;
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.content.dedupe_across_streams,
                shares,
            ),
            key: "dedupe-across-streams",
            cause: "`dedupe-across-streams` has no effect, because there are no duplicates",
            fix: "set `dedupe` above 1",
        },
        Rule {
            is_broken: shares(stream) && test.streams().iter().any(differs),
            key: "dedupe-across-streams",
            cause: "streams that write the same blocks must agree on `dedupe` and `compress`",
            fix: "set both keys for the whole test",
        },
    ]
}
