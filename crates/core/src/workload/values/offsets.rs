//! The values of the keys that place a stream's blocks.

use super::mix::block_op;
use super::sizes::block_bytes;
use crate::Refusal;
use crate::schema::v1::Alignment;
use crate::units::{exact_bytes, parse_bytes, parse_pct};

const MAX_ALIGNMENTS: usize = 256;
/// As an alignment, this word stands for the operation's own size.
const OWN_SIZE: &str = "block";

/// The value of `align`.
#[derive(Debug, Clone, Default)]
pub struct Alignments {
    pub listed: Vec<Alignment>,
    /// For the operations that none of the listed alignments matches.
    pub other_bytes: Option<u64>,
}

/// `4KiB`, `block`, or a list such as `read:4KiB,write:64KiB:block,512`.
pub fn alignments(text: &str) -> Result<Alignments, Refusal> {
    if text.split(',').count() > MAX_ALIGNMENTS {
        let cause = format!("`align` is over the limit of {MAX_ALIGNMENTS} entries");
        return Err(Refusal::new(cause, "use `block`, which aligns each operation to its size"));
    }
    let mut listed = text.split(',').map(alignment).collect::<Result<Vec<_>, _>>()?;
    let matches_all = |entry: &Alignment| entry.op.is_none() && entry.block_bytes.is_none();
    if listed.iter().rev().skip(1).any(matches_all) {
        return Err(Refusal::new(
            format!("in `{}`, an alignment for all operations hides those after it", text.trim()),
            "put it last, as in write:64KiB,4KiB; write a fraction with a point, as in 1.5KiB",
        ));
    }
    let last = listed.pop_if(|last| matches_all(last) && last.align_bytes.is_some());
    Ok(Alignments { listed, other_bytes: last.and_then(|last| last.align_bytes) })
}

fn alignment(text: &str) -> Result<Alignment, Refusal> {
    let fields: Vec<&str> = text.split(':').map(str::trim).collect();
    let (op, size, align) = match fields[..] {
        [align] => (None, None, align),
        [op, align] if op.starts_with(char::is_alphabetic) => (Some(op), None, align),
        [size, align] => (None, Some(size), align),
        [op, size, align] => (Some(op), Some(size), align),
        _ => {
            return Err(Refusal::new(
                format!("the alignment `{}` is not [OP:][SIZE:]ALIGN", text.trim()),
                "write it like 4KiB, block or read:4KiB,write:64KiB",
            ));
        }
    };
    let is_own_size = align.eq_ignore_ascii_case(OWN_SIZE);
    Ok(Alignment {
        op: op.map(block_op).transpose()?,
        block_bytes: size.map(block_bytes).transpose()?,
        align_bytes: if is_own_size { None } else { Some(block_bytes(align)?) },
    })
}

/// One entry of `align`, as [`alignments`] reads it.
pub fn alignment_text(alignment: &Alignment) -> String {
    let fields = [
        alignment.op.map(|op| op.name().to_owned()),
        alignment.block_bytes.map(exact_bytes),
        Some(alignment.align_bytes.map_or(OWN_SIZE.to_owned(), exact_bytes)),
    ];
    fields.into_iter().flatten().collect::<Vec<_>>().join(":")
}

/// A size that may be zero or negative.
pub fn stride_bytes(text: &str) -> Result<i64, Refusal> {
    // A size is at most 2^60, so it fits.
    match text.trim().strip_prefix('-') {
        Some(size) => Ok(-(parse_bytes(size)? as i64)),
        None => Ok(parse_bytes(text)? as i64),
    }
}

/// A list of block numbers, which count from 0.
pub fn block_order(text: &str) -> Result<Vec<u64>, Refusal> {
    const MAX_BLOCKS: usize = 4096;
    const MAX_BLOCK_NUMBER: u64 = 1 << 48;

    if text.split(',').count() > MAX_BLOCKS {
        let cause = format!("`block-order` is over the limit of {MAX_BLOCKS} entries");
        return Err(Refusal::new(cause, "replay a trace instead"));
    }
    let block_number = |word: &str| {
        word.trim().parse().ok().filter(|number| *number <= MAX_BLOCK_NUMBER).ok_or_else(|| {
            Refusal::new(
                format!("`{}` is not the number of a block", word.trim()),
                "write whole numbers from 0 with commas between them, as in 2,0,1",
            )
        })
    };
    text.split(',').map(block_number).collect()
}

/// The spare capacity of an SSD, as a percentage of its size.
pub fn spare_pct(text: &str) -> Result<f64, Refusal> {
    match parse_pct(text)? {
        ..1.0 => Err(Refusal::new(
            format!("`{}` is under 1% of spare capacity", text.trim()),
            "give a percentage from 1 to 100, such as 15%",
        )),
        pct => Ok(pct),
    }
}
