//! The keys for how operations reach the storage: caching, flushing, pinning and the engine.

use super::key::{AppliesTo, Form, Key, TestLine};
use super::toml_value;
use crate::schema::v1::NumaNode;
use crate::workload::model::Stream;
use crate::workload::values;

pub fn keys() -> Vec<Key> {
    vec![
        Key::for_stream(
            "buffered",
            Form::Switch,
            "Reads and writes go through the page cache. Default: off, so direct I/O is used",
            |draft, text| {
                draft.stream.io.buffered = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.io.buffered),
        )
        .with_synonyms(&["direct"])
        .allowed_in_replay(),
        Key::for_stream(
            "drop-cache",
            Form::One("WHEN"),
            "With `buffered`, drops the stream's files from the page cache: first (before each \
             run) or each-pass (also after every pass over them). Default: off",
            |draft, text| {
                draft.stream.io.drop_cache = values::drop_cache(text)?;
                Ok(())
            },
            |stream| toml_value::variant(stream.io.drop_cache),
        )
        .with_synonyms(&["invalidate"])
        .allowed_in_replay(),
        Key::for_stream(
            "memory-map",
            Form::Switch,
            "Reads and writes copy from and to a mapping of the file. This turns `buffered` on. \
             Default: off",
            |draft, text| {
                draft.stream.io.memory_map = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.io.memory_map),
        )
        .with_synonyms(&["mmap"]),
        Key::for_stream(
            "flush",
            Form::One("N"),
            "Flushes a file after every N writes to it. Default: none",
            |draft, text| {
                draft.stream.io.flush_every = values::optional(text, values::writes_per_flush)?;
                Ok(())
            },
            |stream| stream.io.flush_every.map(toml_value::number),
        )
        .with_synonyms(&["fsync", "fdatasync"]),
        Key::for_stream(
            "flush-at-end",
            Form::Switch,
            "Flushes the files when the run ends, and counts that time. Default: only after \
             buffered writes",
            |draft, text| {
                draft.stream.io.flush_at_end = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.io.flush_at_end),
        )
        .with_synonyms(&["end_fsync", "fsync_on_close"])
        .allowed_in_replay(),
        Key::for_stream(
            "write-through",
            Form::Switch,
            "Each write is durable before it completes. Default: off",
            |draft, text| {
                draft.stream.io.write_through = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.io.write_through),
        )
        .allowed_in_replay(),
        Key::for_stream(
            "flush-kind",
            Form::One("KIND"),
            "What a flush makes durable: the data (fdatasync), or also all metadata (fsync). \
             `write-through` uses O_DSYNC or O_SYNC to match. Default: fdatasync",
            |draft, text| {
                draft.stream.io.flush_kind = values::flush_kind(text)?;
                Ok(())
            },
            |stream| toml_value::variant(stream.io.flush_kind),
        ),
        Key::for_stream(
            "priority",
            Form::One("CLASS[:LEVEL]"),
            "The I/O priority: idle, best-effort:LEVEL or realtime:LEVEL, with a level from 0 \
             (highest) to 7. Default: none, so that of iogauge itself",
            |draft, text| {
                draft.stream.io.priority = values::optional(text, values::io_priority)?;
                Ok(())
            },
            |stream| Some(toml_value::string(stream.io.priority?.to_string())),
        )
        .with_synonyms(&["prio", "prioclass", "ionice"])
        .allowed_in_replay(),
        Key::for_stream(
            "priority-shares",
            Form::One("LIST"),
            "Gives some operations another priority, and reports the latency of each priority: \
             20%=realtime:0, or read:64KiB:25%=idle. Only on Linux. Default: none",
            |draft, text| {
                draft.stream.priority_shares =
                    values::optional(text, values::priority_shares)?.unwrap_or_default();
                Ok(())
            },
            |stream| toml_value::comma_list(&stream.priority_shares, values::priority_share_text),
        )
        .with_synonyms(&["cmdprio", "cmdprio_percentage", "cmdprio_bssplit"]),
        Key::for_stream(
            "atomic",
            Form::Switch,
            "Each write is stored whole or not at all, even in a power cut. It needs Linux 6.11 \
             and storage that can do this. Default: off",
            |draft, text| {
                draft.stream.io.atomic = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.io.atomic),
        ),
        Key::for_stream(
            "cpus",
            Form::One("LIST"),
            "Pins each worker to the next CPU of this list: 0-3,8. Default: none, so workers \
             run on any CPU",
            |draft, text| {
                draft.stream.placement.cpus =
                    values::optional(text, values::cpu_list)?.unwrap_or_default();
                Ok(())
            },
            |stream| toml_value::comma_list(&stream.placement.cpus, u32::to_string),
        )
        .with_synonyms(&["cpus_allowed", "affinity"]),
        Key::for_stream(
            "numa-node",
            Form::One("NODE"),
            "Keeps the workers and their buffers on this NUMA node. `device` means the node \
             that the target is attached to. Default: none",
            |draft, text| {
                draft.stream.placement.numa_node = values::optional(text, values::numa_node)?;
                Ok(())
            },
            write_numa_node,
        )
        .with_synonyms(&["numa_cpu_nodes", "numa"]),
        Key::for_stream(
            "on-error",
            Form::One("WHAT"),
            "What to do when an operation fails: stop, or retry. Retry reopens the file, counts \
             the errors and measures how long the outage lasts. Default: stop",
            |draft, text| {
                draft.stream.io.on_error = values::variant(text)?;
                Ok(())
            },
            |stream| toml_value::variant(stream.io.on_error),
        )
        .allowed_in_replay(),
        Key::for_test(
            "engine",
            Form::One("ENGINE"),
            "The I/O interface: auto, io_uring, aio, iocp or threads. The null engine uses no \
             target, and shows the top speed of iogauge itself. Default: auto, which chooses \
             for each stream",
            |draft, text| {
                draft.test.engine = values::variant(text)?;
                Ok(())
            },
            TestLine { position: 70, write: |test| toml_value::variant(test.engine) },
        )
        .applying_to(AppliesTo::Streams),
        Key::for_test(
            "poll",
            Form::One("WHAT"),
            "Polling in io_uring: off, spin (the worker polls for completions), submit (a \
             kernel thread polls for submissions) or device (the kernel polls the device). \
             Default: off",
            |draft, text| {
                draft.test.poll = values::variant(text)?;
                Ok(())
            },
            TestLine { position: 80, write: |test| toml_value::variant(test.poll) },
        )
        .applying_to(AppliesTo::Streams),
    ]
}

fn write_numa_node(stream: &Stream) -> Option<String> {
    Some(match stream.placement.numa_node? {
        NumaNode::Device => toml_value::string("device"),
        NumaNode::Number(number) => toml_value::number(number),
    })
}
