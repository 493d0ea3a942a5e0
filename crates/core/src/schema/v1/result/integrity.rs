//! What the verification of data found.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recovery::{Recovery, WriteRecord};

/// Whether the data that was read is the data that was written. In a bucket, each object counts as
/// one block.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Integrity {
    /// A block that was written several times counts several times.
    pub blocks_written: u64,
    pub blocks_checked: u64,
    /// Whether every block was read after it was last written.
    pub read_back: bool,
    /// Whether the writing run ended abruptly. A block whose last write was not flushed may then
    /// hold either its old or its new data.
    pub after_crash: bool,
    pub damaged_blocks: u64,
    /// The first thousand damaged blocks.
    pub damage: Vec<Damage>,
    /// The block writes that were overwritten before anything had read them. Had the storage lost
    /// one of them, that would not have been seen.
    pub overwritten_unread_blocks: u64,
    /// Of those, the ones that were made before a stall or an outage and overwritten after it.
    pub overwritten_after_outage_blocks: u64,
    /// The block writes that were made before a stall or an outage, and first read after it.
    pub read_after_outage_blocks: u64,
    /// Whether some of the blocks hold only a pattern, in which a lost or misplaced write cannot be
    /// seen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pattern_only: bool,
    /// The blocks that a stream with `verify_existing` could not check, because the writing run had
    /// left them out.
    #[serde(skip_serializing_if = "is_zero")]
    pub unwritten_blocks: u64,
    /// Only a run whose data outlives the command has this.
    pub record: Option<Box<WriteRecord>>,
    /// Only `iogauge verify` has this.
    pub recovery: Option<Box<Recovery>>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Integrity {
    /// The most entries that `damage` holds.
    pub const MAX_LISTED_DAMAGE: usize = 1000;

    /// Adds what was found in other data.
    pub fn merge(&mut self, other: Integrity) {
        self.blocks_written += other.blocks_written;
        self.blocks_checked += other.blocks_checked;
        self.read_back &= other.read_back;
        self.after_crash |= other.after_crash;
        self.pattern_only |= other.pattern_only;
        self.unwritten_blocks += other.unwritten_blocks;
        self.damaged_blocks += other.damaged_blocks;
        self.damage.extend(other.damage);
        self.damage.truncate(Integrity::MAX_LISTED_DAMAGE);
        self.overwritten_unread_blocks += other.overwritten_unread_blocks;
        self.overwritten_after_outage_blocks += other.overwritten_after_outage_blocks;
        self.read_after_outage_blocks += other.read_after_outage_blocks;
        if let Some(record) = other.record {
            self.record.get_or_insert_default().merge(*record);
        }
    }

    /// Puts the name of a host in front of each path.
    pub fn name_host(&mut self, host_name: &str) {
        let shared_target = self.record.as_mut().and_then(|it| it.shares_storage_with.as_mut());
        for path in self.damage.iter_mut().map(|damage| &mut damage.path).chain(shared_target) {
            *path = format!("{host_name}:{path}");
        }
    }
}

/// What is wrong with a damaged block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DamageKind {
    FlippedBits,
    /// The block holds data that was written to another offset.
    Misplaced,
    /// The block holds the data of an earlier write, so the last write was lost.
    Stale,
    /// The block holds part of the last write and part of an earlier write.
    Torn,
    Zeroed,
    /// The block holds data that this test did not write.
    Overwritten,
    /// A bucket did not find an object whose write it had acknowledged.
    Missing,
}

/// One damaged block.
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
            DamageKind::Missing => {
                return write!(f, "the missing object {} ({})", self.path, self.detail);
            }
        };
        write!(f, "{kind} at offset {} of {} ({})", self.offset_bytes, self.path, self.detail)
    }
}
