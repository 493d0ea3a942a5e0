//! The rules for streams that depend on each other: by following, or by sharing data.

use crate::Refusal;
use crate::schema::v1::OpKind;
use crate::workload::model::{Stream, Test};

/// A stream that follows another must get operations to follow.
pub fn check_follow(test: &Test, stream: &Stream) -> Result<(), Refusal> {
    let Some(follow) = stream.follow() else { return Ok(()) };
    let refuse =
        |cause: String, fix: &str| Err(Refusal::new(cause, fix).at(stream.origins.of("follow")));

    let Some(leader) = test.leader_of(stream) else {
        let cause = format!(
            "stream `{}` follows `{}`, but this test has no stream of that name",
            stream.name, follow.stream
        );
        return refuse(cause, &fix_for_unknown_leader(test, stream));
    };
    if !leader.mix.iter().any(|entry| follow.follows(entry.op)) {
        let followed = follow.op.map_or("operation", OpKind::name);
        let name = &leader.name;
        return refuse(
            format!("stream `{name}` has no {followed} in its mix to follow"),
            &format!("follow all its operations with follow = \"{name}\", or change its mix"),
        );
    }
    if follows_itself(test, stream) {
        return refuse(
            format!(
                "stream `{}` is following itself, directly or through other streams",
                stream.name
            ),
            "remove `follow` from one of these streams, or give that stream a `rate` instead",
        );
    }
    Ok(())
}

fn follows_itself(test: &Test, stream: &Stream) -> bool {
    let leaders = std::iter::successors(test.leader_of(stream), |leader| test.leader_of(leader));
    // The chain would never end if it led into a circle of other streams.
    leaders.take(test.streams().len()).any(|leader| leader.name == stream.name)
}

fn fix_for_unknown_leader(test: &Test, follower: &Stream) -> String {
    let other_names: Vec<&str> = test
        .streams()
        .iter()
        .map(|stream| stream.name.as_str())
        .filter(|name| *name != follower.name)
        .collect();
    if other_names.is_empty() {
        "add that stream, or use a `rate`".to_owned()
    } else {
        format!("follow one of: {}", other_names.join(", "))
    }
}

/// Streams that share their data must agree on what that data is.
pub fn check_shared_data(test: &Test, stream: &Stream) -> Result<(), Refusal> {
    let first = test.streams().iter().find(|other| other.data_name() == stream.data_name());
    let Some(first) = first.filter(|first| first.name != stream.name) else { return Ok(()) };
    let location_of = |key: &str| stream.origins.of(key).or(first.origins.of(key));
    let sharing = format!("streams `{}` and `{}` share their data", first.name, stream.name);

    if [first, stream].iter().any(|sharer| sharer.is_tree() || sharer.appends()) {
        let cause = format!("{sharing}, but only one stream can use a tree or an appended file");
        return Err(Refusal::new(cause, "give each stream its own `data`").at(location_of("data")));
    }
    if let Some(key) = first_differing_data_key(first, stream) {
        let cause = format!("{sharing}, but differ in `{key}`");
        let fix = format!("give both the same `{key}`, or give each its own `data`");
        return Err(Refusal::new(cause, fix).at(location_of(key)));
    }
    Ok(())
}

fn first_differing_data_key(left: &Stream, right: &Stream) -> Option<&'static str> {
    // Verified and duplicated blocks depend on where the working set starts and ends.
    let may_use_parts = !left.content.verify && left.content.dedupe <= 1.0;
    let comparisons = [
        ("target", left.working_set.target == right.working_set.target),
        ("size", may_use_parts || left.working_set.size == right.working_set.size),
        ("files", left.working_set.files == right.working_set.files),
        (
            "offset",
            may_use_parts || left.working_set.offset_bytes == right.working_set.offset_bytes,
        ),
        ("compress", left.content.compress == right.content.compress),
        ("dedupe", left.content.dedupe == right.content.dedupe),
        (
            "dedupe-across-streams",
            left.content.dedupe_across_streams == right.content.dedupe_across_streams,
        ),
        ("verify", left.content.verify == right.content.verify),
        ("data-pattern", left.content.pattern == right.content.pattern),
        (
            "verify-pattern-only",
            left.content.verify_pattern_only == right.content.verify_pattern_only,
        ),
    ];
    comparisons.into_iter().find(|(_, is_equal)| !is_equal).map(|(key, _)| key)
}
