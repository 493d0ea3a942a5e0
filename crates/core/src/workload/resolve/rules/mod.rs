//! Refuses combinations of keys that cannot work, or in which a key would silently do nothing.

mod between_streams;
mod caching;
mod depth_search;
mod lifetimes;
mod objects;
mod offsets;
mod patterns_and_existing_data;
mod read_backs_and_duplicates;
mod single_ops;
mod within_stream;

use crate::Refusal;
use crate::schema::v1::{EngineKind, Poll};
use crate::units::show_seconds;
use crate::workload::model::{Replay, Test};

pub fn check(test: &Test) -> Result<(), Refusal> {
    check_engine_can_poll(test)?;
    check_warmup_is_shorter_than_replay(test)?;
    for stream in test.streams() {
        within_stream::check(test, stream)?;
        between_streams::check_follow(test, stream)?;
        between_streams::check_shared_data(test, stream)?;
    }
    Ok(())
}

fn check_engine_can_poll(test: &Test) -> Result<(), Refusal> {
    if test.poll == Poll::Off || matches!(test.engine, EngineKind::Auto | EngineKind::IoUring) {
        return Ok(());
    }
    let cause = format!("the {} engine cannot poll", test.engine.name());
    let fix = "use the io_uring engine, or leave `poll` out";
    Err(Refusal::new(cause, fix).at(test.origins.of("poll")))
}

/// A replay that runs flat out cannot be checked here, because its length is not known in advance.
fn check_warmup_is_shorter_than_replay(test: &Test) -> Result<(), Refusal> {
    let Some(replay_s) = test.replay().and_then(Replay::time_s) else { return Ok(()) };
    let shortest_warmup_s = test.warmup_range().min_s;
    if shortest_warmup_s < replay_s {
        return Ok(());
    }
    let cause = format!(
        "the trace is replayed in {} and the warm-up takes at least {}, so nothing would be measured",
        show_seconds(replay_s),
        show_seconds(shortest_warmup_s)
    );
    let fix = "use a shorter `warmup`, a lower `speed` or a longer trace";
    Err(Refusal::new(cause, fix).at(test.origins.of("steady-state").or(test.origins.of("warmup"))))
}
