//! What verification found.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Run, Status};
use crate::text::counted;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Integrity {
    /// Each time counts, also for the same block.
    pub blocks_written: u64,
    pub blocks_checked: u64,
    /// Whether every block that was written has been read since.
    pub read_back: bool,
    /// The writer was cut off, so a write that it had not flushed was allowed to be old or new.
    pub after_crash: bool,
    pub damaged_blocks: u64,
    /// The first thousand of them.
    pub damage: Vec<Damage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DamageKind {
    FlippedBits,
    /// Data that was written for another place.
    Misplaced,
    /// An earlier write's data: the last write was lost.
    Stale,
    /// Part of the last write, and part of an earlier one.
    Torn,
    Zeroed,
    /// Data that this test did not write.
    Overwritten,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Damage {
    pub kind: DamageKind,
    pub path: String,
    /// Where the block starts in the file or device.
    pub offset_bytes: u64,
    /// Where the first wrong byte or sector is.
    pub flaw_offset_bytes: u64,
    pub detail: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            DamageKind::FlippedBits => "flipped bits",
            DamageKind::Misplaced => "a misplaced write",
            DamageKind::Stale => "a stale block",
            DamageKind::Torn => "a torn write",
            DamageKind::Zeroed => "zeros",
            DamageKind::Overwritten => "foreign data",
        };
        write!(f, "{kind} at offset {} of {} ({})", self.offset_bytes, self.path, self.detail)
    }
}

impl Integrity {
    /// The reason to fail a run, if there is one.
    pub fn error(&self) -> Option<String> {
        let first = self.damage.first()?;
        Some(match self.damaged_blocks {
            1 => format!("data is corrupt: {first}"),
            count => format!("data is corrupt in {}, first {first}", counted(count, "block")),
        })
    }

    /// The run of a command that only checked data. `trouble` is what cut it short.
    pub fn into_run(self, trouble: Option<(Status, String)>) -> Run {
        let (status, error) = match (trouble, self.error()) {
            (Some((status, why)), corrupt) => {
                (status, corrupt.or((status == Status::Failed).then_some(why)))
            }
            (None, Some(corrupt)) => (Status::Failed, Some(corrupt)),
            (None, None) => (Status::Complete, None),
        };
        let checks = Vec::from_iter(crate::checks::integrity_alone(&self));
        Run {
            name: "verify".into(),
            status,
            error,
            checks,
            integrity: Some(self),
            ..Run::default()
        }
    }
}
