//! A stream's mix of operations, from its explicit form or from the shorthand keys.

use super::keys::Draft;
use super::{MixEntry, OpKind, values};
use crate::Refusal;
use crate::units::{parse_pct, show_number};

const MAX_ENTRIES: usize = 256;
const OPS: [(&str, OpKind); 2] = [("read", OpKind::Read), ("write", OpKind::Write)];

pub fn op(text: &str) -> Result<OpKind, Refusal> {
    values::choice(text, &OPS)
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
pub fn add_up(what: &str, shares: impl Iterator<Item = f64>) -> Result<(), Refusal> {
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

/// The explicit mix, or the one that `block-size`, `read` and `random` stand for.
pub fn settle(draft: &Draft) -> Result<Vec<MixEntry>, Refusal> {
    let origins = &draft.stream.origins;
    if let Some(level) = origins.level("mix") {
        let on_top = |key: &&str| origins.level(key).is_some_and(|set_at| set_at >= level);
        return match ["block-size", "read", "random"].into_iter().find(on_top) {
            None => Ok(draft.mix.clone()),
            Some(key) => Err(Refusal::new(
                format!(
                    "`{key}` is shorthand for a mix, and stream `{}` has an explicit `mix`",
                    draft.stream.name
                ),
                format!("leave `{key}` out, and change the `mix` instead"),
            )
            .at(origins.of(key))),
        };
    }
    let read_pct = draft.read_pct.unwrap_or(100.0);
    let (bytes, random_pct) =
        (draft.block_bytes.unwrap_or(4096), draft.random_pct.unwrap_or(100.0));
    let shares = [(OpKind::Read, read_pct), (OpKind::Write, 100.0 - read_pct)];
    let used = shares.into_iter().filter(|(_, pct)| *pct > 0.0);
    Ok(used.map(|(op, pct)| MixEntry { op, bytes, pct, random_pct }).collect())
}
