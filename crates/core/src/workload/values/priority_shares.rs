//! The value of `priority-shares`.

use super::io_path::io_priority;
use super::mix::block_op;
use super::sizes::block_bytes;
use crate::Refusal;
use crate::schema::v1::PriorityShare;
use crate::units::{exact_bytes, parse_pct};

pub const MAX_PRIORITY_SHARES: usize = 64;
const FIX: &str = "write it like 20%=realtime:0, or read:64KiB:25%=best-effort:1,write:50%=idle";

/// A list of `[OP:][SIZE:]PCT=PRIORITY[ hint N]`.
pub fn priority_shares(text: &str) -> Result<Vec<PriorityShare>, Refusal> {
    if text.split(',').count() > MAX_PRIORITY_SHARES {
        let cause = format!("`priority-shares` is over the limit of {MAX_PRIORITY_SHARES} entries");
        return Err(Refusal::new(cause, "leave out the sizes, so that an entry applies to all"));
    }
    text.split(',').map(priority_share).collect()
}

fn priority_share(text: &str) -> Result<PriorityShare, Refusal> {
    let malformed = || {
        let cause = format!("the share `{}` is not [OP:][SIZE:]PERCENT=PRIORITY", text.trim());
        Refusal::new(cause, FIX)
    };
    let (share_text, priority_text) = text.split_once('=').ok_or_else(malformed)?;
    let fields: Vec<&str> = share_text.split(':').map(str::trim).collect();
    let (op, size, pct) = match fields[..] {
        [pct] => (None, None, pct),
        [op, pct] if op.starts_with(char::is_alphabetic) => (Some(op), None, pct),
        [size, pct] => (None, Some(size), pct),
        [op, size, pct] => (Some(op), Some(size), pct),
        _ => return Err(malformed()),
    };
    let priority_text = priority_text.to_lowercase();
    let (priority, hint) = priority_text.split_once("hint").unwrap_or((&priority_text, "0"));
    Ok(PriorityShare {
        op: op.map(block_op).transpose()?,
        block_bytes: size.map(block_bytes).transpose()?,
        pct: parse_pct(pct)?,
        priority: io_priority(priority)?,
        hint: priority_hint(hint.trim())?,
    })
}

fn priority_hint(text: &str) -> Result<u16, Refusal> {
    text.parse().ok().filter(|hint| *hint <= PriorityShare::MAX_HINT).ok_or_else(|| {
        let fix = format!("use a whole number from 0 to {}", PriorityShare::MAX_HINT);
        Refusal::new(format!("a priority's hint cannot be `{text}`"), fix)
    })
}

/// One entry of `priority-shares`, as [`priority_shares`] reads it.
pub fn priority_share_text(share: &PriorityShare) -> String {
    let op = share.op.map(|op| format!("{}:", op.name())).unwrap_or_default();
    let size = share.block_bytes.map(|bytes| exact_bytes(bytes) + ":").unwrap_or_default();
    format!("{op}{size}{}%={}", share.pct, share.priority_text())
}
