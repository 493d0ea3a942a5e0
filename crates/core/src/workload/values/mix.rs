//! Lists whose percentages add up to 100: a mix of operations, and a tree's operations and sizes.

use super::basic::choice;
use super::sizes::{block_bytes, file_bytes};
use crate::Refusal;
use crate::schema::v1::{FileSize, MixEntry, OpKind};
use crate::units::{parse_pct, show_number};

const MAX_ENTRIES: usize = 256;

/// A value, and the percentage of the whole that has it.
#[derive(Debug, Clone, Copy)]
pub struct Share<T> {
    pub value: T,
    pub pct: f64,
}

/// A kind of operation that works on blocks.
pub fn block_op(text: &str) -> Result<OpKind, Refusal> {
    choice(text, &[OpKind::Read, OpKind::Write, OpKind::Trim])
}

/// `read:4KiB:70,write:64KiB:30:0`.
pub fn mix(text: &str) -> Result<Vec<MixEntry>, Refusal> {
    let mut entries = text.split(',').map(mix_entry).collect::<Result<Vec<_>, _>>()?;
    if entries.len() > MAX_ENTRIES {
        let cause = format!("the mix is over the limit of {MAX_ENTRIES} entries");
        return Err(Refusal::new(cause, "combine entries that have similar block sizes"));
    }
    check_total("mix", entries.iter().map(|entry| entry.pct).sum())?;
    entries.retain(|entry| entry.pct > 0.0);
    Ok(entries)
}

fn mix_entry(text: &str) -> Result<MixEntry, Refusal> {
    let fields: Vec<&str> = text.split(':').collect();
    let ([op, size, pct] | [op, size, pct, _]) = fields[..] else {
        return Err(Refusal::new(
            format!("the mix entry `{}` is not OP:SIZE:PCT or OP:SIZE:PCT:RANDOM", text.trim()),
            "write it like read:4KiB:70,write:64KiB:30:0",
        ));
    };
    let random_pct = fields.get(3).unwrap_or(&"100");
    Ok(MixEntry {
        op: block_op(op)?,
        bytes: block_bytes(size)?,
        pct: parse_pct(pct)?,
        random_pct: parse_pct(random_pct)?,
    })
}

/// `read:80,stat:20`.
pub fn tree_ops(text: &str) -> Result<Vec<Share<OpKind>>, Refusal> {
    use OpKind::{Create, Delete, List, Read, Rename, Stat, Write};
    const TOLERANCE_PCT: f64 = 0.001;

    let tree_op = |name: &str| choice(name, &[Create, Write, Stat, Read, Rename, List, Delete]);
    let ops = shares(text, "tree", tree_op)?;
    let pct_of = |kind: OpKind| {
        ops.iter().filter(|share| share.value == kind).fold(0.0, |sum, share| sum + share.pct)
    };
    let create_pct = pct_of(Create);
    let delete_pct = pct_of(Delete);
    if (create_pct - delete_pct).abs() > TOLERANCE_PCT {
        let cause = format!(
            "with {create_pct}% creates and {delete_pct}% deletes, the tree would keep growing or become empty"
        );
        return Err(Refusal::new(cause, "give create and delete the same share"));
    }
    Ok(ops)
}

/// `4KiB:80,1MiB:20`.
pub fn file_sizes(text: &str) -> Result<Vec<FileSize>, Refusal> {
    let sizes = shares(text, "file-size", file_bytes)?;
    Ok(sizes.into_iter().map(|share| FileSize { bytes: share.value, pct: share.pct }).collect())
}

/// Parses `A:60,B:40`. A value without a percentage has 100%. Values with 0% are left out.
fn shares<T>(
    text: &str,
    key: &str,
    parse_value: impl Fn(&str) -> Result<T, Refusal>,
) -> Result<Vec<Share<T>>, Refusal> {
    let mut shares = Vec::new();
    for entry in text.splitn(MAX_ENTRIES, ',') {
        let (value, pct) = entry.split_once(':').unwrap_or((entry, "100"));
        shares.push(Share { value: parse_value(value)?, pct: parse_pct(pct)? });
    }
    check_total(key, shares.iter().map(|share| share.pct).sum())?;
    shares.retain(|share| share.pct > 0.0);
    Ok(shares)
}

/// Refuses percentages that do not add up to 100.
fn check_total(key: &str, total_pct: f64) -> Result<(), Refusal> {
    /// This accepts three thirds that are each written as 33.3.
    const TOLERANCE_PCT: f64 = 0.15;

    let difference_pct = (total_pct - 100.0).abs();
    if difference_pct < TOLERANCE_PCT {
        return Ok(());
    }
    let rounded_pct = (total_pct * 10.0).round() / 10.0;
    let change = if total_pct < 100.0 { "add" } else { "take away" };
    Err(Refusal::new(
        format!("the percentages in `{key}` add up to {rounded_pct}%, not 100%"),
        format!("{change} {} percentage points", show_number(difference_pct)),
    ))
}
