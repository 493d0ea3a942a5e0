//! The keys for the order of random operations, strides, and the parts of the workers.

use super::key::{Form, Key};
use super::toml_value;
use crate::units::exact_bytes;
use crate::workload::model::{MAX_SSD_AGING_STEPS, Stream};
use crate::workload::values;

pub fn keys() -> Vec<Key> {
    vec![
        Key::for_stream(
            "each-block-once",
            Form::Switch,
            "Random operations visit every block once before any block is visited again. Default: \
             off, so each offset is drawn by itself",
            |draft, text| {
                draft.stream.offsets.each_block_once = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.offsets.each_block_once),
        )
        .with_synonyms(&["norandommap", "randommap"]),
        Key::for_stream(
            "stride",
            Form::One("SIZE"),
            "The distance from the start of one sequential operation to the start of the next. A \
             negative one goes backwards. Default: none, so each starts where the \
             last one ended",
            |draft, text| {
                draft.stream.offsets.stride_bytes = values::optional(text, values::stride_bytes)?;
                Ok(())
            },
            write_stride,
        ),
        Key::for_stream(
            "stride-after",
            Form::One("SIZE"),
            "Sequential operations go on without a gap for this much, and the `stride` is from one \
             such run to the next. Default: none",
            |draft, text| {
                let parse_size = |text: &str| values::positive_bytes(text, "stride-after");
                draft.stream.offsets.stride_after_bytes = values::optional(text, parse_size)?;
                Ok(())
            },
            |stream| stream.offsets.stride_after_bytes.map(toml_value::size),
        )
        .with_synonyms(&["zonesize"]),
        Key::for_stream(
            "worker-offset",
            Form::One("SIZE"),
            "Each worker starts this much further into the working set than the one before it. \
             Default: none, so sequential workers get equal parts",
            |draft, text| {
                let parse_size = |text: &str| values::positive_bytes(text, "worker-offset");
                draft.stream.offsets.worker_offset_bytes = values::optional(text, parse_size)?;
                Ok(())
            },
            |stream| stream.offsets.worker_offset_bytes.map(toml_value::size),
        )
        .with_synonyms(&["offset_increment"]),
        Key::for_stream(
            "worker-size",
            Form::One("SIZE"),
            "With `worker-offset`, each worker keeps to this much from its start, or to the rest \
             of the working set if that is less. Default: none, so each goes through all of it",
            |draft, text| {
                let parse_size = |text: &str| values::positive_bytes(text, "worker-size");
                draft.stream.offsets.worker_size_bytes = values::optional(text, parse_size)?;
                Ok(())
            },
            |stream| stream.offsets.worker_size_bytes.map(toml_value::size),
        ),
        Key::for_stream(
            "block-order",
            Form::One("LIST"),
            "Random operations go to these blocks in turn, and then start again: 2,0,1. Default: \
             none",
            |draft, text| {
                draft.stream.offsets.block_order =
                    values::optional(text, values::block_order)?.unwrap_or_default();
                Ok(())
            },
            |stream| toml_value::comma_list(&stream.offsets.block_order, u64::to_string),
        )
        .with_synonyms(&["sequence"]),
        Key::for_stream(
            "block-order-advances",
            Form::Switch,
            "Each round of `block-order` starts as many blocks further on as the list is long. \
             Default: off",
            |draft, text| {
                draft.stream.offsets.block_order_advances = values::switch(text)?;
                Ok(())
            },
            |stream| toml_value::switch(stream.offsets.block_order_advances),
        )
        .with_synonyms(&["random_sequence_stride"]),
        Key::for_stream(
            "ssd-aging",
            Form::One("PERCENT"),
            "Orders random writes so that one pass leaves an SSD with this much spare capacity as \
             it would be after long use. Default: none",
            |draft, text| {
                draft.stream.offsets.ssd_aging_pct = values::optional(text, values::spare_pct)?;
                Ok(())
            },
            |stream| stream.offsets.ssd_aging_pct.map(toml_value::number),
        )
        .with_synonyms(&["sprandom", "spr_op"]),
        Key::for_stream(
            "ssd-aging-steps",
            Form::One("N"),
            "The number of steps in a pass of `ssd-aging`. More steps need less memory. Default: \
             100",
            |draft, text| {
                let parse_steps =
                    |text: &str| values::count(text, "ssd-aging-steps", MAX_SSD_AGING_STEPS);
                draft.stream.offsets.ssd_aging_steps = values::optional(text, parse_steps)?;
                Ok(())
            },
            |stream| stream.offsets.ssd_aging_steps.map(toml_value::number),
        )
        .with_synonyms(&["spr_num_regions"]),
    ]
}

fn write_stride(stream: &Stream) -> Option<String> {
    let stride_bytes = stream.offsets.stride_bytes?;
    let sign = if stride_bytes < 0 { "-" } else { "" };
    Some(toml_value::string(format!("{sign}{}", exact_bytes(stride_bytes.unsigned_abs()))))
}
