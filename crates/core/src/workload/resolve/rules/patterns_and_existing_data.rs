//! The rules for data patterns, and for checking data that was written earlier.

use super::within_stream::Rule;
use crate::workload::model::{Stream, Test};

pub fn pattern_rules(stream: &Stream) -> Vec<Rule> {
    let content = &stream.content;
    vec![
        Rule {
            is_broken: content.pattern.is_some()
                && (content.compress > 1.0 || content.dedupe > 1.0),
            key: "data-pattern",
            cause: "a `data-pattern` decides every byte, so the data cannot also have a ratio of \
                    `compress` or `dedupe`",
            fix: "leave one of them out",
        },
        Rule {
            is_broken: content.verify_pattern_only
                && !(content.verify && content.pattern.is_some()),
            key: "verify-pattern-only",
            cause: "`verify-pattern-only` needs a `data-pattern`, and cannot have `verify` off",
            fix: "add a `data-pattern`, or set verify-pattern-only = false",
        },
    ]
}

pub fn existing_data_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    if !stream.verify_existing {
        return Vec::new();
    }
    let writes_the_data =
        |other: &Stream| other.writes() && other.data_name() == stream.data_name();
    vec![
        Rule {
            is_broken: !stream.content.verify || stream.is_tree(),
            key: "verify-existing",
            cause: "`verify-existing` checks verified blocks, so the stream cannot have `verify` \
                    off or be a `tree`",
            fix: "set verify-existing = false",
        },
        Rule {
            is_broken: test.streams().iter().any(writes_the_data) || test.precondition > 0,
            key: "verify-existing",
            cause: "this test would overwrite the data that `verify-existing` is to check",
            fix: "set read = 100 and leave `precondition` out, or write in another test",
        },
    ]
}
