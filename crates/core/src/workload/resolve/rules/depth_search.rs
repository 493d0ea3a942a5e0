//! The rules for the search for a queue depth.

use super::within_stream::{Rule, is_never_used};
use crate::workload::model::{Stream, Test};

pub fn depth_search_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    let is_window_unused = stream.depth_search.window_s.is_some()
        && !test.streams().iter().any(|other| other.depth_search.target.is_some())
        && stream.origins.level("latency-target") <= stream.origins.level("latency-window");
    let has_verified_data = test.streams().iter().any(|other| other.content.verify);
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.depth_search.target.is_some(),
                |stream| !stream.is_paced(),
            ),
            key: "latency-target",
            cause: "a stream with `rate` or `follow` keeps to that pace at any queue depth, so \
                    `latency-target` has no effect",
            fix: "leave the rate out, or use `iogauge capacity` to find the highest rate",
        },
        Rule {
            is_broken: is_window_unused,
            key: "latency-window",
            cause: "`latency-window` has no effect, because there is no `latency-target`",
            fix: "add a `latency-target`, or leave `latency-window` out",
        },
        Rule {
            is_broken: stream.latency_target().is_some() && has_verified_data,
            key: "latency-target",
            cause: "the search of `latency-target` keeps no record of its writes, so the test \
                    cannot use `verify`",
            fix: "find the depth in one run, and verify at that depth in another",
        },
    ]
}
