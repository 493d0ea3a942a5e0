//! The keys for how much load a stream applies, at what pace, and from which hosts.

use super::key::{AppliesTo, Form, Key, TestLine};
use super::toml_value;
use crate::units::parse_seconds;
use crate::workload::curve::RateCurve;
use crate::workload::model::{OpGroup, Stream};
use crate::workload::values;

pub fn keys() -> Vec<Key> {
    vec![
        Key::for_stream(
            "depth",
            Form::One("N"),
            "The queue depth: how many operations each worker keeps in flight. Default: 16, or \
             256 with a profile, with a `latency-target` and in a capacity search",
            |draft, text| {
                draft.stream.depth = values::count(text, "depth", 65_536)?;
                Ok(())
            },
            |stream| Some(toml_value::number(stream.stated_depth())),
        )
        .with_synonyms(&["iodepth", "qd", "queue-depth"])
        .allowed_in_replay(),
        Key::for_stream(
            "latency-target",
            Form::One("LIMIT"),
            "Before the run, searches for the highest queue depth up to `depth` that keeps to a \
             limit such as p99<5ms, and then runs at that depth. Default: none",
            |draft, text| {
                draft.stream.depth_search.target = values::optional(text, values::latency_target)?;
                Ok(())
            },
            |stream| Some(toml_value::string(stream.depth_search.target?.to_string())),
        )
        .with_synonyms(&["latency_percentile"]),
        Key::for_stream(
            "latency-window",
            Form::One("TIME"),
            "How long the search of `latency-target` tries each queue depth. Default: 5s",
            |draft, text| {
                draft.stream.depth_search.window_s = values::duration_s(text, "latency-window")?;
                Ok(())
            },
            |stream| stream.depth_search.window_s.map(toml_value::time),
        ),
        Key::for_stream(
            "workers",
            Form::One("N"),
            "The number of workers for each target. Default: 1",
            |draft, text| {
                draft.stream.workers = values::count(text, "workers", 4096)?;
                Ok(())
            },
            |stream| toml_value::number_unless(stream.workers, 1),
        )
        .with_synonyms(&["numjobs", "threads", "jobs"]),
        Key::for_stream(
            "on",
            Form::One("HOST,..."),
            "With --hosts or --launcher, only these hosts run the stream. Give their names, or \
             their numbers from 0. Default: all hosts",
            |draft, text| {
                draft.stream.placement.hosts =
                    text.split(',').map(values::name).collect::<Result<_, _>>()?;
                Ok(())
            },
            |stream| toml_value::comma_list(&stream.placement.hosts, String::clone),
        ),
        Key::for_stream(
            "rate",
            Form::One("IOPS"),
            "Starts this many operations a second on a fixed schedule, summed over all targets. \
             With a profile, it is the mean to which the profile is scaled. \
             Default: none, so as fast as possible",
            |draft, text| {
                draft.pace.rate_iops = values::optional(text, values::rate_iops)?;
                Ok(())
            },
            write_rate_of_one_user,
        )
        .with_synonyms(&["iops", "rate_iops"]),
        Key::for_stream(
            "profile",
            Form::One("STEPS"),
            "How the rate changes over time, as steps of TIME: IOPS, such as '10m: 200, 2m: 5000'. \
             Default: none, so a steady rate",
            |draft, text| {
                draft.profile.set_whole(values::optional(text, RateCurve::parse)?);
                Ok(())
            },
            |stream| write_curve(stream, OpGroup::All),
        ),
        Key::for_stream(
            "read-profile",
            Form::One("STEPS"),
            "Instead of `profile`, the steps of the reads alone. It needs `write-profile` too",
            |draft, text| {
                draft.profile.reads = values::optional(text, RateCurve::parse)?;
                Ok(())
            },
            |stream| write_curve(stream, OpGroup::Reads),
        ),
        Key::for_stream(
            "write-profile",
            Form::One("STEPS"),
            "With `read-profile`, the steps of the writes",
            |draft, text| {
                draft.profile.writes = values::optional(text, RateCurve::parse)?;
                Ok(())
            },
            |stream| write_curve(stream, OpGroup::Writes),
        ),
        Key::for_stream(
            "arrival",
            Form::One("KIND"),
            "How the operations of a `rate` are spaced in time: uniform (evenly) or poisson (at \
             random). Default: uniform",
            |draft, text| {
                draft.pace.arrival = values::variant(text)?;
                Ok(())
            },
            |stream| toml_value::variant(stream.arrival()),
        ),
        Key::for_stream(
            "users",
            Form::One("N"),
            "The number of users. It multiplies the `rate` of a stream. For a database it is \
             the number of sessions, and for a command the number of copies that run at once. \
             Default: 1, and for a database 4 for each CPU",
            |draft, text| {
                draft.pace.users = values::count(text, "users", 10_000_000)?;
                Ok(())
            },
            // Even `users = 1` says that the rate is that of one user.
            |stream| {
                let describes_users =
                    stream.rate_iops().is_some() && stream.origins.is_set("users");
                (describes_users || stream.users() != 1).then(|| toml_value::number(stream.users()))
            },
        )
        .applying_to(AppliesTo::EveryTest)
        .written_in_test(TestLine {
            position: 130,
            write: |test| test.load.users().map(toml_value::number),
        }),
        Key::for_stream(
            "follow",
            Form::One("STREAM[.OP]"),
            "Starts operations when another stream completes its own, instead of at a `rate`. \
             For example, data.write follows the writes of the stream `data`",
            |draft, text| {
                draft.followed_ops = values::optional(text, values::followed_ops)?;
                Ok(())
            },
            write_followed_ops,
        ),
        Key::for_stream(
            "follow-ratio",
            Form::One("N"),
            "With `follow`, how many operations to start for each one that the other stream \
             completes. Default: 1",
            |draft, text| {
                draft.follow_ratio =
                    Some(values::number_in_range(text, "follow-ratio", 1e-6..=1e6)?);
                Ok(())
            },
            |stream| Some(toml_value::number(stream.follow()?.ratio)),
        ),
        Key::for_stream(
            "weight",
            Form::One("N"),
            "The streams that have a weight wait for each other, so that their numbers of \
             operations stay in proportion to their weights. One of them may have a `rate`, which \
             then paces them all. Default: none",
            |draft, text| {
                let parse_weight = |text: &str| values::count(text, "weight", 1_000_000);
                draft.stream.weight = values::optional(text, parse_weight)?;
                Ok(())
            },
            |stream| stream.weight.map(toml_value::number),
        )
        .with_synonyms(&["flow"]),
        Key::for_stream(
            "burst",
            Form::One("N"),
            "With `rate`, how many operations are due at the same time. With `think`, how many \
             operations run between two pauses. Default: none",
            |draft, text| {
                let parse_burst = |text: &str| values::count(text, "burst", 1_000_000);
                draft.pace.burst_ops = values::optional(text, parse_burst)?;
                Ok(())
            },
            |stream| stream.burst_ops().map(toml_value::number),
        ),
        Key::for_stream(
            "think",
            Form::One("TIME"),
            "A pause for a stream that has no `rate` or `follow`. Each slot of the queue pauses \
             after each operation; with `burst`, the worker pauses after each burst. In an \
             application, each user pauses. Default: none",
            |draft, text| {
                let think_s = values::optional(text, parse_seconds)?;
                draft.pace.think_s = think_s.filter(|seconds| *seconds > 0.0);
                Ok(())
            },
            |stream| stream.pace_keys().think_s.map(toml_value::time),
        )
        .applying_to(AppliesTo::EveryTest)
        .written_in_test(TestLine {
            position: 140,
            write: |test| test.load.think_s().map(toml_value::time),
        }),
        Key::for_stream(
            "speed",
            Form::One("FACTOR"),
            "Replays a trace this many times as fast as it was recorded. `max` replays it as \
             fast as possible. Default: 1",
            |draft, text| {
                draft.replay_speed = Some(values::replay_speed(text)?);
                Ok(())
            },
            // A workload file cannot contain a trace, so it has no speed either.
            |_| None,
        )
        .allowed_in_replay(),
        Key::for_stream(
            "latency-today",
            Form::One("KIND:TIME,..."),
            "The mean latencies on the present storage, such as read:4ms,write:600us. `capacity` \
             shows the candidate's beside them. Default: none",
            |draft, text| {
                draft.stream.latency_today = values::optional(text, values::latency_today)?;
                Ok(())
            },
            |stream| Some(toml_value::string(values::latency_today_text(stream.latency_today?))),
        ),
        Key::for_test(
            "host-count",
            Form::One("N"),
            "Runs the test on only the first N hosts. In a sweep, this key can also be called \
             `hosts`. Default: all hosts",
            |draft, text| {
                draft.test.host_count = Some(values::count(text, "host-count", 100_000)?);
                Ok(())
            },
            TestLine { position: 60, write: |test| test.host_count.map(toml_value::number) },
        ),
        Key::for_test(
            "captured",
            Form::One("WORDS"),
            "What `capture` knew about its evidence, which every verdict repeats: trace or \
             averages:TIME, and any of too-short, saturated, condensed, partial and data:SIZE. \
             Default: none",
            |draft, text| {
                draft.test.captured = values::optional(text, values::captured)?;
                Ok(())
            },
            TestLine {
                position: 5,
                write: |test| Some(toml_value::string(values::captured_text(&test.captured?))),
            },
        )
        .applying_to(AppliesTo::Streams),
    ]
}

/// The model holds the rate of all users together, but the key is the rate of one user.
fn write_rate_of_one_user(stream: &Stream) -> Option<String> {
    Some(toml_value::number(stream.rate_iops()? / f64::from(stream.users().max(1))))
}

fn write_curve(stream: &Stream, wanted_group: OpGroup) -> Option<String> {
    let curves = stream.profile()?.curves();
    let (_, curve) = curves.into_iter().find(|(group, _)| *group == wanted_group)?;
    Some(match curve.lines().as_slice() {
        [line] => toml_value::string(line),
        lines => format!("\"\"\"\n{}\n\"\"\"", lines.join("\n")),
    })
}

fn write_followed_ops(stream: &Stream) -> Option<String> {
    let follow = stream.pace_keys().follow?;
    Some(match follow.op {
        Some(op) => toml_value::string(format!("{}.{}", follow.stream, op.name())),
        None => toml_value::string(follow.stream),
    })
}
