//! A stream's mix of operations, and the other lists of shares.

use super::{FileSize, MixEntry, OpKind, values};
use crate::Refusal;
use crate::units::{parse_pct, show_number};

const MAX_ENTRIES: usize = 256;

pub fn op(text: &str) -> Result<OpKind, Refusal> {
    values::choice(text, &[OpKind::Read, OpKind::Write, OpKind::Trim].map(|op| (op.name(), op)))
}

/// Reads `read:4KiB:70,write:64KiB:30:0`.
pub fn parse(text: &str) -> Result<Vec<MixEntry>, Refusal> {
    let mut mix = text.split(',').map(entry).collect::<Result<Vec<_>, _>>()?;
    if mix.len() > MAX_ENTRIES {
        let cause = format!("the mix is past the limit of {MAX_ENTRIES} operations");
        return Err(Refusal::new(cause, "join operations of similar size"));
    }
    add_up("mix", mix.iter().map(|entry| entry.pct))?;
    mix.retain(|entry| entry.pct > 0.0);
    Ok(mix)
}

fn entry(text: &str) -> Result<MixEntry, Refusal> {
    let (kind, size, pct, random) = match text.split(':').collect::<Vec<_>>()[..] {
        [kind, size, pct] => (kind, size, pct, "100"),
        [kind, size, pct, random] => (kind, size, pct, random),
        _ => {
            return Err(Refusal::new(
                format!("`{}` is not OP:SIZE:PCT or OP:SIZE:PCT:RANDOM", text.trim()),
                "write it like read:4KiB:70,write:64KiB:30:0",
            ));
        }
    };
    let (op, bytes) = (op(kind)?, values::block_bytes(size)?);
    Ok(MixEntry { op, bytes, pct: parse_pct(pct)?, random_pct: parse_pct(random)? })
}

/// Refuses percentages that do not make 100. Thirds written as 33.3 do.
fn add_up(what: &str, shares: impl Iterator<Item = f64>) -> Result<(), Refusal> {
    let sum: f64 = shares.sum();
    if (sum - 100.0).abs() < 0.15 {
        return Ok(());
    }
    let change = if sum < 100.0 { "add" } else { "take away" };
    Err(Refusal::new(
        format!("the shares of the {what} add up to {sum:.1}%, not 100%").replace(".0%", "%"),
        format!("{change} {} points", show_number((sum - 100.0).abs())),
    ))
}

/// Reads `A:60,B:40`. A lone value needs no share.
fn shares<T>(
    text: &str,
    what: &str,
    read: impl Fn(&str) -> Result<T, Refusal>,
) -> Result<Vec<(T, f64)>, Refusal> {
    let share = |part: &str| {
        let (value, pct) = part.split_once(':').unwrap_or((part, "100"));
        Ok((read(value)?, parse_pct(pct)?))
    };
    let mut shares =
        text.splitn(MAX_ENTRIES, ',').map(share).collect::<Result<Vec<_>, Refusal>>()?;
    add_up(what, shares.iter().map(|share| share.1))?;
    shares.retain(|share| share.1 > 0.0);
    Ok(shares)
}

/// Reads `read:80,stat:20`.
pub fn parse_tree(text: &str) -> Result<Vec<(OpKind, f64)>, Refusal> {
    use OpKind::{Create, Delete, List, Read, Rename, Stat, Write};
    let choices = [Create, Write, Stat, Read, Rename, List, Delete].map(|op| (op.name(), op));
    let ops = shares(text, "tree", |op| values::choice(op, &choices))?;
    let pct_of = |kind| ops.iter().filter(|op| op.0 == kind).fold(0.0, |sum, op| sum + op.1);
    if (pct_of(Create) - pct_of(Delete)).abs() > 0.001 {
        let cause = format!(
            "with {}% creates and {}% deletes the tree would fill up or run empty",
            pct_of(Create),
            pct_of(Delete)
        );
        return Err(Refusal::new(cause, "give create and delete the same share"));
    }
    Ok(ops)
}

pub fn parse_file_sizes(text: &str) -> Result<Vec<FileSize>, Refusal> {
    let sizes = shares(text, "file sizes", values::block_bytes)?;
    Ok(sizes.into_iter().map(|(bytes, pct)| FileSize { bytes, pct }).collect())
}
