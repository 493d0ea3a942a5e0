//! The keys for the data that a stream works on: its size, its location and its content.

use super::key::{AppliesTo, Form, Key, TestLine};
use super::toml_value;
use crate::schema::v1::{DataPattern, Size};
use crate::units::parse_bytes;
use crate::workload::model::{Benchmark, MAX_VERIFY_EVERY, Stream, Test};
use crate::workload::values;

pub fn keys() -> Vec<Key> {
    vec![
        Key::for_stream(
            "size",
            Form::One("SIZE"),
            "The size of the working set on each target: 7.68GB, 50%, 1.25xRAM, or `free` for all \
             the free space but a reserve. Default: 4GiB in a directory, or all of a file or device",
            |draft, text| {
                draft.stream.working_set.size = Some(values::working_set_size(text)?);
                Ok(())
            },
            write_working_set_size,
        )
        .allowed_in_replay()
        .applying_to(AppliesTo::StreamsAndMailbox)
        .written_in_test(TestLine { position: 170, write: write_mailbox_size }),
        Key::for_stream(
            "files",
            Form::One("N"),
            "In a directory, the number of files that hold the working set. Default: 1, or in a \
             `tree` as many as are needed to reach its `size`",
            |draft, text| {
                draft.stream.working_set.files = Some(values::count(text, "files", 10_000_000)?);
                Ok(())
            },
            |stream| stream.working_set.files.map(toml_value::number),
        ),
        Key::for_stream(
            "offset",
            Form::One("SIZE"),
            "Where the working set starts in a file or device, or in each test file of a \
             directory. Default: 0, but streams on one file or device lie one after another",
            |draft, text| {
                draft.stream.working_set.offset_bytes = Some(parse_bytes(text)?);
                Ok(())
            },
            |stream| stream.working_set.offset_bytes.map(toml_value::size),
        )
        .allowed_in_replay(),
        Key::for_stream(
            "target",
            Form::One("ROLE"),
            "A name for the stream's target, such as log. `--bind ROLE=PATH` then chooses its \
             path. Default: the targets on the command line",
            |draft, text| {
                draft.stream.working_set.target = Some(values::name(text)?);
                Ok(())
            },
            |stream| stream.working_set.target.as_ref().map(toml_value::string),
        )
        .allowed_in_replay(),
        Key::for_stream(
            "data",
            Form::One("NAME"),
            "A name for the stream's data. Streams that give the same name share their files. \
             Default: the stream's name",
            |draft, text| {
                draft.stream.working_set.data = Some(values::name(text)?);
                Ok(())
            },
            |stream| stream.working_set.data.as_ref().map(toml_value::string),
        ),
        Key::for_stream(
            "append",
            Form::Switch,
            "Sequential writes extend a file that starts empty. When the file reaches its \
             `size`, it is emptied again. Default: off",
            |draft, text| {
                draft.blocks.append = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.block_keys().append),
        ),
        Key::for_stream(
            "compress",
            Form::One("RATIO"),
            "The compression ratio of each 4 KiB of written data. Default: 1, so the data \
             cannot be compressed",
            |draft, text| {
                draft.stream.content.compress = values::ratio(text, "compress", 16.0)?;
                Ok(())
            },
            |stream| toml_value::number_unless(stream.content.compress, 1.0),
        )
        .allowed_in_replay(),
        Key::for_stream(
            "dedupe",
            Form::One("RATIO"),
            "The deduplication ratio of the working set, in blocks of 4 KiB. Default: 1, so no \
             two blocks are equal",
            |draft, text| {
                draft.stream.content.dedupe = values::ratio(text, "dedupe", 1000.0)?;
                Ok(())
            },
            |stream| toml_value::number_unless(stream.content.dedupe, 1.0),
        ),
        Key::for_stream(
            "dedupe-across-streams",
            Form::Switch,
            "The streams that have this key write duplicates of each other's blocks, and `dedupe` \
             is the ratio of all their data together. Default: off",
            |draft, text| {
                draft.stream.content.dedupe_across_streams = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.content.dedupe_across_streams),
        ).with_synonyms(&["dedupe_global"]),
        Key::for_stream(
            "data-pattern",
            Form::One("PATTERN"),
            "Fills each write with these bytes, again and again: zeros, 0xdeadbeef or text:abc. \
             Default: none, so the data is random",
            |draft, text| {
                draft.stream.content.pattern = values::optional(text, DataPattern::parse)?;
                Ok(())
            },
            |stream| Some(toml_value::string(stream.content.pattern.as_ref()?.to_string())),
        )
        .allowed_in_replay()
        .with_synonyms(&["buffer_pattern", "verify_pattern", "zero_buffers"]),
        Key::for_stream(
            "verify",
            Form::Switch,
            "Checks the data of every read, and reads back everything that was written when the \
             run ends. Default: off",
            |draft, text| {
                draft.stream.content.verify = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.content.verify),
        ),
        Key::for_stream(
            "verify-every",
            Form::One("N"),
            "With `verify`, each worker reads its writes back whenever it has made N. Those reads \
             are part of the load. Default: none",
            |draft, text| {
                let parse_count = |text: &str| values::count(text, "verify-every", MAX_VERIFY_EVERY);
draft.stream.verify_every = values::optional(text, parse_count)?;
                Ok(())
            },
            |stream| stream.verify_every.map(toml_value::number),
        ).with_synonyms(&["verify_backlog"]),
        Key::for_stream(
            "verify-existing",
            Form::Switch,
            "Reads and checks the verified data that an earlier test wrote, or an earlier command \
             kept. It is refused if there is none. This turns `verify` on. Default: off",
            |draft, text| {
                draft.stream.verify_existing = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.verify_existing),
        )
        .with_synonyms(&["verify_only", "verify_state_load"]),
        Key::for_stream(
            "verify-pattern-only",
            Form::Switch,
            "Verified blocks hold nothing but the `data-pattern`, so a lost or misplaced write is \
             not seen. This turns `verify` on. Default: off, so each sector starts with a stamp",
            |draft, text| {
                draft.stream.content.verify_pattern_only = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.content.verify_pattern_only),
        ),
    ]
}

/// Writes the actual size if it is known, and otherwise the requested size.
fn write_working_set_size(stream: &Stream) -> Option<String> {
    let working_set = &stream.working_set;
    // A tree cannot have both `files` and `size`.
    if stream.is_tree() && working_set.files.is_some() {
        return None;
    }
    Some(match working_set.size_bytes.map(Size::Bytes).or(working_set.size)? {
        Size::Bytes(bytes) => toml_value::size(bytes),
        Size::TargetPct(pct) => toml_value::string(format!("{pct}%")),
        Size::TimesRam(times) => toml_value::string(format!("{times}xRAM")),
        Size::FreeSpace => toml_value::string("free"),
    })
}

fn write_mailbox_size(test: &Test) -> Option<String> {
    match test.load.database()?.benchmark {
        Benchmark::Mailbox { size_bytes } => size_bytes.map(toml_value::size),
        Benchmark::Orders { .. } => None,
    }
}
