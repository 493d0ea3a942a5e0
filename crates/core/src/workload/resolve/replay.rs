//! Makes a stream replay a trace.

use crate::Refusal;
use crate::workload::keys::KEYS;
use crate::workload::model::{Level, Ops, Replay, Stream};
use crate::workload::values::ReplaySpeed;

/// Replaces the stream's operations by those of the trace. The stream's mix stays, to describe
/// them. `requested_speed` is the `speed` key, if it was set. It overrides the speed of the trace.
pub fn attach_trace(
    stream: &mut Stream,
    trace: &Replay,
    requested_speed: Option<ReplaySpeed>,
) -> Result<(), Refusal> {
    check_flags(stream)?;
    let span_s = trace.span_s.filter(|seconds| *seconds > 0.0);
    let speed = match (requested_speed, span_s) {
        (Some(ReplaySpeed::FlatOut), _) | (None, None) => None,
        (None, Some(_)) => trace.speed,
        (Some(ReplaySpeed::Times(factor)), Some(_)) => Some(factor),
        (Some(ReplaySpeed::Times(_)), None) => {
            let refusal = Refusal::new(
                "the trace has no timestamps, so it cannot be replayed at a `speed`",
                "leave `speed` out",
            );
            return Err(refusal.at(stream.origins.of("speed")));
        }
    };

    let mut pace = stream.pace_keys();
    pace.rate_iops = speed.zip(span_s).map(|(speed, span_s)| trace.ops as f64 * speed / span_s);
    pace.profile = None;
    stream.set_pace_keys(pace);

    let block_keys = stream.block_keys();
    stream.ops = Ops::Replay(Replay { speed, ..trace.clone() });
    stream.set_block_keys(block_keys);
    Ok(())
}

/// Refuses flags that would have to change the operations of the trace. Keys in the workload file
/// are not checked, because iogauge wrote that file itself to describe the trace.
fn check_flags(stream: &Stream) -> Result<(), Refusal> {
    for key in KEYS.iter().filter(|key| !key.is_allowed_in_replay) {
        if stream.origins.level(key.name) >= Some(Level::Flag) {
            let name = key.name;
            let cause = format!("a trace is replayed as it is, so `{name}` would do nothing");
            let fix = format!(
                "leave `{name}` out; or turn the trace into a workload file with \
                 `iogauge capture --from`, and change that file"
            );
            return Err(Refusal::new(cause, fix).at(stream.origins.of(name)));
        }
    }
    Ok(())
}
