//! Combinations of keys that cannot work, or that would be ignored in silence.

use super::{EngineKind, Poll, Stream, Test};
use crate::Refusal;

pub fn check(test: &Test) -> Result<(), Refusal> {
    if test.poll != Poll::Off && !matches!(test.engine, EngineKind::Auto | EngineKind::IoUring) {
        let cause = format!("the {} engine cannot poll", test.engine.name());
        return Err(Refusal::new(cause, "use the io_uring engine, or leave `poll` out")
            .at(test.origins.of("poll")));
    }
    test.streams.iter().try_for_each(|stream| {
        check_stream(test, stream).and_then(|()| check_sharing(test, stream))
    })
}

/// Streams on the same data must agree on what that data is.
fn check_sharing(test: &Test, stream: &Stream) -> Result<(), Refusal> {
    let Some(first) = test.streams.iter().find(|other| other.data_name() == stream.data_name())
    else {
        return Ok(());
    };
    let agreements = [
        ("target", first.target == stream.target),
        ("size", first.size == stream.size),
        ("files", first.files == stream.files),
        ("offset", first.offset_bytes == stream.offset_bytes),
    ];
    let Some((key, _)) = agreements.into_iter().find(|(_, agree)| !agree) else { return Ok(()) };
    Err(Refusal::new(
        format!(
            "streams `{}` and `{}` share their data, and differ in `{key}`",
            first.name, stream.name
        ),
        format!("give both the same `{key}`, or give each its own `data`"),
    )
    .at(stream.origins.of(key).or(first.origins.of(key))))
}

fn check_stream(test: &Test, stream: &Stream) -> Result<(), Refusal> {
    let any = |has: fn(&Stream) -> bool| test.streams.iter().any(has);
    // An inherited key may suit only some streams of a test. It is an error when it suits none.
    let rules = [
        (
            stream.poisson && !any(Stream::is_paced),
            "arrival",
            "`arrival` spaces paced operations, and there is no `rate`",
            "add a `rate`, or leave `arrival` out",
        ),
        (
            test.poll == Poll::Device && (stream.buffered || stream.flush_every.is_some()),
            if stream.buffered { "buffered" } else { "flush" },
            "the kernel polls a device only for direct reads and writes",
            "use poll = \"spin\", or leave this key out",
        ),
        (
            test.engine == EngineKind::Aio && stream.buffered && stream.depth > 1,
            "buffered",
            "Linux AIO does buffered operations one at a time, so the depth would really be 1",
            "use the io_uring or threads engine, or depth 1",
        ),
    ];
    match rules.into_iter().find(|rule| rule.0) {
        Some((_, key, cause, fix)) => Err(Refusal::new(cause, fix).at(stream.origins.of(key))),
        None => Ok(()),
    }
}
