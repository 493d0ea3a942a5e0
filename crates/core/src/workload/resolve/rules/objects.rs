//! The rules for the keys that say how objects are read and written.

use super::within_stream::{Rule, is_never_used};
use crate::schema::v1::OpKind;
use crate::workload::model::{Stream, Test};

pub fn object_rules(test: &Test, stream: &Stream) -> Vec<Rule> {
    vec![
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.transfer.range_bytes.is_some(),
                |stream| stream.is_tree() && stream.pct_of(OpKind::Read) > 0.0,
            ),
            key: "range-size",
            cause: "`range-size` is for the reads of a `tree` in a bucket, but there are none",
            fix: "add a `tree` such as read:100, or leave `range-size` out",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.transfer.part_bytes.is_some(),
                Stream::is_tree,
            ),
            key: "part-size",
            cause: "`part-size` is for a `tree` in a bucket, but there is no `tree`",
            fix: "add a `tree` such as write:100, or leave `part-size` out",
        },
        Rule {
            is_broken: is_never_used(
                test,
                stream,
                |stream| stream.transfer.checksum.is_some(),
                Stream::is_tree,
            ),
            key: "checksum",
            cause: "`checksum` is for a `tree` in a bucket, but there is no `tree`",
            fix: "add a `tree` such as write:100; to check the data on any target, use `verify`",
        },
    ]
}
