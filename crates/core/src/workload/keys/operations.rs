//! The keys for the kinds, sizes and offsets of a stream's operations.

use super::key::{Form, Key};
use super::toml_value;
use crate::schema::v1::{OpKind, Skew};
use crate::units::{exact_bytes, parse_pct};
use crate::workload::model::Stream;
use crate::workload::values;

pub fn keys() -> Vec<Key> {
    vec![
        Key::for_stream(
            "block-size",
            Form::One("SIZE"),
            "The size of each operation. Default: 4KiB",
            |draft, text| {
                draft.block_bytes = Some(values::block_bytes(text)?);
                Ok(())
            },
            |stream| Some(toml_value::size(Shorthand::of(stream)?.block_bytes)),
        )
        .with_synonyms(&["bs"]),
        Key::for_stream(
            "read",
            Form::One("PERCENT"),
            "The percentage of operations that are reads. The others are writes. Default: 100",
            |draft, text| {
                draft.read_pct = Some(parse_pct(text)?);
                Ok(())
            },
            |stream| Some(toml_value::number(Shorthand::of(stream)?.read_pct)),
        )
        .with_synonyms(&["rwmixread", "write"]),
        Key::for_stream(
            "random",
            Form::One("PERCENT"),
            "The percentage of operations that go to a random offset. The others are \
             sequential. Default: 100",
            |draft, text| {
                draft.random_pct = Some(parse_pct(text)?);
                Ok(())
            },
            |stream| Some(toml_value::number(Shorthand::of(stream)?.random_pct)),
        ),
        Key::for_stream(
            "mix",
            Form::One("OP:SIZE:PCT[:RANDOM],..."),
            "Reads, writes and trims, each with its own size and percentage: \
             read:4KiB:70,write:64KiB:30:0. Replaces `block-size`, `read` and `random`",
            |draft, text| {
                draft.mix = values::mix(text)?;
                Ok(())
            },
            write_mix,
        ),
        Key::for_stream(
            "tree",
            Form::One("OP:PCT,..."),
            "Works on a tree of many whole files instead of blocks. Give the percentages of \
             create, write, stat, read, rename, list and delete: read:80,stat:20",
            |draft, text| {
                draft.tree_ops = values::tree_ops(text)?;
                Ok(())
            },
            write_tree_ops,
        ),
        Key::for_stream(
            "file-size",
            Form::One("SIZE[:PCT],..."),
            "The sizes of the files in a `tree`, with their percentages: 4KiB:80,1MiB:20. \
             Default: 16KiB",
            |draft, text| {
                draft.file_sizes = values::file_sizes(text)?;
                Ok(())
            },
            write_file_sizes,
        ),
        Key::for_stream(
            "align",
            Form::One("[OP:][SIZE:]ALIGN,..."),
            "Random offsets are multiples of this size. `block` is each operation's own size, and \
             read:4KiB,write:64KiB sets one for each kind. Default: the largest size that divides \
             every block size",
            |draft, text| {
                let alignments = values::optional(text, values::alignments)?.unwrap_or_default();
                draft.stream.offsets.alignments = alignments.listed;
                draft.blocks.align_bytes = alignments.other_bytes;
                Ok(())
            },
            write_alignments,
        ),
        Key::for_stream(
            "overlap",
            Form::Switch,
            "All sequential workers start at the beginning of the data. Default: off, so each \
             worker has a separate part",
            |draft, text| {
                draft.blocks.overlap = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.block_keys().overlap),
        ),
        Key::for_stream(
            "split-cursors",
            Form::Switch,
            "A sequential read continues where the last read ended, and a write where the last \
             write ended. Default: off, so both share one position",
            |draft, text| {
                draft.blocks.split_cursors = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.block_keys().split_cursors),
        ),
        Key::for_stream(
            "trim-before-write",
            Form::Switch,
            "Trims the range of each write first, and starts the write when that trim has \
             completed. Default: off",
            |draft, text| {
                draft.stream.trim_before_write = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.trim_before_write),
        )
        .with_synonyms(&["trimwrite"]),
        Key::for_stream(
            "skew",
            Form::One("SKEW"),
            "Sends most random operations to hot spots. 90/10 sends 90% of them to 10% of the \
             space. Also takes several zones, as in 60/5,30/15, or zipf:1.2. Default: none",
            |draft, text| {
                draft.stream.hot_spots.skew = values::optional(text, values::skew)?;
                Ok(())
            },
            write_skew,
        ),
        Key::for_stream(
            "drift",
            Form::One("SPEED"),
            "How fast the hot spots move, as a percentage of the space: 5%/min. Default: none",
            |draft, text| {
                draft.stream.hot_spots.drift_pct_per_min = values::drift_pct_per_min(text)?;
                Ok(())
            },
            |stream| {
                let pct_per_min = stream.hot_spots.drift_pct_per_min?;
                Some(toml_value::string(format!("{pct_per_min}%/min")))
            },
        ),
        Key::for_stream(
            "reuse",
            Form::One("SIZE:PCT,..."),
            "How soon blocks are used again. With 64KiB:30, the blocks of 30% of the operations \
             are used again after about 64 KiB of further I/O. Default: none",
            |draft, text| {
                draft.stream.hot_spots.reuse =
                    values::optional(text, values::reuse)?.unwrap_or_default();
                Ok(())
            },
            |stream| {
                toml_value::comma_list(&stream.hot_spots.reuse, |reuse| {
                    format!("{}:{}", exact_bytes(reuse.within_bytes), reuse.pct)
                })
            },
        ),
    ]
}

/// The values of `block-size`, `read` and `random`, which are a short way to write a simple mix.
struct Shorthand {
    block_bytes: u64,
    read_pct: f64,
    random_pct: f64,
}

impl Shorthand {
    /// `None` unless reading these three keys would give exactly the stream's mix.
    fn of(stream: &Stream) -> Option<Shorthand> {
        let is_simple = match stream.mix.as_slice() {
            [only] => only.op.moves_data() && only.pct == 100.0,
            [first, second] => {
                first.op == OpKind::Read
                    && second.op == OpKind::Write
                    && second.pct == 100.0 - first.pct
                    && second.bytes == first.bytes
                    && second.random_pct == first.random_pct
            }
            _ => false,
        };
        if !is_simple || stream.is_tree() {
            return None;
        }
        let first = stream.mix.first()?;
        Some(Shorthand {
            block_bytes: first.bytes,
            read_pct: stream.pct_of(OpKind::Read),
            random_pct: first.random_pct,
        })
    }
}

fn write_mix(stream: &Stream) -> Option<String> {
    if stream.is_tree() || Shorthand::of(stream).is_some() {
        return None;
    }
    let mut lines = String::new();
    for entry in &stream.mix {
        let op = toml_value::string(entry.op.name());
        let size = toml_value::size(entry.bytes);
        lines += &format!(
            "  {{ op = {op}, block-size = {size}, pct = {}, random = {} }},\n",
            entry.pct, entry.random_pct
        );
    }
    Some(format!("[\n{lines}]"))
}

fn write_alignments(stream: &Stream) -> Option<String> {
    let mut entries: Vec<String> =
        stream.offsets.alignments.iter().map(values::alignment_text).collect();
    entries.extend(stream.block_keys().align_bytes.map(exact_bytes));
    toml_value::comma_list(&entries, String::clone)
}

fn write_tree_ops(stream: &Stream) -> Option<String> {
    if !stream.is_tree() {
        return None;
    }
    toml_value::comma_list(&stream.mix, |entry| format!("{}:{}", entry.op.name(), entry.pct))
}

fn write_file_sizes(stream: &Stream) -> Option<String> {
    let file_sizes = &stream.tree()?.file_sizes;
    toml_value::comma_list(file_sizes, |size| format!("{}:{}", exact_bytes(size.bytes), size.pct))
}

fn write_skew(stream: &Stream) -> Option<String> {
    match stream.hot_spots.skew.as_ref()? {
        Skew::Zipf(exponent) => Some(toml_value::string(format!("zipf:{exponent}"))),
        Skew::Zones(zones) => {
            toml_value::comma_list(zones, |zone| format!("{}/{}", zone.io_pct, zone.space_pct))
        }
    }
}
