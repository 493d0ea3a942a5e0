//! Refuses what has no meaning in a bucket, and what has a meaning only there.

use iogauge_core::Refusal;
use iogauge_core::units::show_bytes;
use iogauge_core::workload::{
    DropCache, EngineKind, MAX_BLOCK_BYTES, OnError, OpKind, Poll, Size, Stream, Test,
};

use crate::store::Store;

const ALWAYS_DURABLE: &str = "an object is stored when its write is acknowledged";
const NO_PAGE_CACHE: &str = "its objects never pass through the page cache";
const OWN_CLIENT: &str = "it is reached through iogauge's HTTP client";

pub fn check_stream_suits_store(
    test: &Test,
    stream: &Stream,
    store: &dyn Store,
) -> Result<(), Refusal> {
    let path = &store.target().path;
    if store.capabilities().holds_objects {
        check_stream_in_bucket(test, stream, path)
    } else if stream.is_tree() {
        check_tree_of_files(stream, path)
    } else {
        Ok(())
    }
}

fn check_stream_in_bucket(test: &Test, stream: &Stream, path: &str) -> Result<(), Refusal> {
    let location_of = |key: &str| stream.origins.of(key).or(test.origins.of(key));
    if !stream.is_tree() {
        let refusal = Refusal::new(
            format!(
                "stream `{}` works on blocks, and {path} holds only whole objects",
                stream.name
            ),
            "use a tree, as in `--tree read:70,write:30 --file-size 1MiB`, with `--range-size` to \
             read parts of objects; or use a preset such as `-w s3-mixed`",
        );
        return Err(refusal.at(["block-size", "mix", "read"].into_iter().find_map(location_of)));
    }
    if stream.pct_of(OpKind::Rename) > 0.0 {
        let fix = "use read, write, create, stat, list and delete in the `tree`";
        let refusal = Refusal::new(format!("the objects of {path} cannot be renamed"), fix);
        return Err(refusal.at(location_of("tree")));
    }
    if matches!(stream.working_set.size, Some(Size::TargetPct(_) | Size::FreeSpace)) {
        let cause = format!("{path} has no size, and so no percentage of it and no free space");
        let fix = "give the `size` in bytes, or the number of `files`";
        return Err(Refusal::new(cause, fix).at(location_of("size")));
    }
    let io = &stream.io;
    let unused_keys = [
        ("memory-map", io.memory_map, NO_PAGE_CACHE),
        ("buffered", io.buffered, NO_PAGE_CACHE),
        ("drop-cache", io.drop_cache != DropCache::Off, NO_PAGE_CACHE),
        ("write-through", io.write_through, ALWAYS_DURABLE),
        ("flush-at-end", io.flush_at_end, ALWAYS_DURABLE),
        ("priority", io.priority.is_some(), OWN_CLIENT),
        ("priority-shares", stream.has_priority_shares(), OWN_CLIENT),
        ("engine", test.engine != EngineKind::Auto, OWN_CLIENT),
        ("poll", test.poll != Poll::Off, OWN_CLIENT),
        ("data-pattern", stream.content.pattern.is_some(), "its objects always hold random data"),
    ];
    match unused_keys.into_iter().find(|(_, is_set, _)| *is_set) {
        Some((key, _, reason)) => {
            let cause = format!("`{key}` has no meaning for {path}, because {reason}");
            Err(Refusal::new(cause, format!("leave `{key}` out")).at(location_of(key)))
        }
        None => Ok(()),
    }
}

fn check_tree_of_files(stream: &Stream, path: &str) -> Result<(), Refusal> {
    let refuse = |key: &str, cause: String, fix: &str| {
        Err(Refusal::new(cause, fix).at(stream.origins.of(key)))
    };
    let transfer = stream.transfer;
    for (key, is_set) in [
        ("range-size", transfer.range_bytes.is_some()),
        ("part-size", transfer.part_bytes.is_some()),
        ("checksum", transfer.checksum.is_some()),
    ] {
        if is_set {
            let cause = format!("`{key}` is for objects, and {path} is not a bucket");
            return refuse(key, cause, &format!("name an s3:// target, or use `--{key} none`"));
        }
    }
    if stream.largest_block_bytes() > MAX_BLOCK_BYTES {
        let cause = format!(
            "a file of {} is over the limit of {}; only objects in a bucket can be larger",
            show_bytes(stream.largest_block_bytes()),
            show_bytes(MAX_BLOCK_BYTES)
        );
        return refuse("file-size", cause, "use a smaller `file-size`");
    }
    if stream.content.verify {
        let cause = "`verify` can check a tree only in a bucket".to_owned();
        return refuse("verify", cause, "use `verify` in a separate stream that works on blocks");
    }
    if stream.io.on_error == OnError::Retry {
        let cause = "a tree of files cannot retry, because a failed create, rename or delete may \
            have taken effect";
        return refuse("on-error", cause.to_owned(), "leave `on-error` out for the tree");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use iogauge_core::workload::{Overrides, Workload};

    use super::*;

    /// Why a directory and a bucket each refuse the stream, or an empty text.
    fn causes(keys: &str) -> [String; 2] {
        let workload = Workload::parse("test", keys.replace(';', "\n").as_bytes()).unwrap();
        let test = workload.tests(&Overrides::default()).unwrap().remove(0);
        let stream = &test.streams()[0];
        [check_tree_of_files(stream, "dir"), check_stream_in_bucket(&test, stream, "bucket")]
            .map(|result| result.err().map(|refusal| refusal.cause).unwrap_or_default())
    }

    #[test]
    fn each_kind_of_store_refuses_what_only_the_other_can_do() {
        for keys in [
            "verify = true",
            "on-error = 'retry'",
            "file-size = '257MiB'",
            "range-size = 1",
            "part-size = '5MiB'",
            "checksum = 'md5'",
        ] {
            let [in_directory, in_bucket] = causes(&format!("tree = 'read';{keys}"));
            assert!(!in_directory.is_empty() && in_bucket.is_empty(), "{keys}");
        }
        for keys in [
            "tree = 'rename'",
            "tree = 'read';size = '5%'",
            "tree = 'read';buffered = true",
            "tree = 'write';write-through = true",
            "tree = 'read';engine = 'threads'",
        ] {
            let [in_directory, in_bucket] = causes(keys);
            assert!(in_directory.is_empty() && !in_bucket.is_empty(), "{keys}");
        }
    }
}
