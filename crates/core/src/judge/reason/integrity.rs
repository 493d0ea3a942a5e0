//! The reasons of the checks on verified data: `integrity`, `write-record` and `recovery-point`.

use serde::Serialize;

use crate::schema::v1::result::{Damage, Recovery, VolumeRecovery};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct VerifiedBlocks {
    pub checked_blocks: u64,
    pub written_blocks: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum IntegrityReason {
    /// The run was killed before it read its data back.
    NeverReadBack,
    NothingChecked,
    /// No damage was found, but some written blocks were not read afterwards.
    PartlyReadBack(VerifiedBlocks),
    /// No damage was found in existing data, but it does not fill the working set.
    PartlyWritten {
        unwritten_blocks: u64,
    },
    /// No damage was found, but all writes of a block hold the same bytes.
    PatternOnly(VerifiedBlocks),
    /// No write of a run that crashed had become durable on this volume.
    NothingDemanded(VolumeRecovery),
    /// Nothing was lost as far as the record goes, but it misses too much of the run.
    LongUncheckedStretch(Box<Recovery>),
    /// Nothing was lost as far as the record goes, but the crash could have shortened the record.
    RecordOnTestedStorage {
        target: String,
    },
    /// Too few of the writes that an outage could have lost were read before they were replaced.
    OverwrittenAfterOutage {
        read_blocks: u64,
        overwritten_blocks: u64,
    },
    Intact {
        blocks: VerifiedBlocks,
        after_crash: bool,
        overwritten_unread_blocks: u64,
        recovery: Option<Box<Recovery>>,
    },
    Damaged {
        blocks: VerifiedBlocks,
        damaged_blocks: u64,
        examples: Vec<Damage>,
        after_crash: bool,
        recovery: Option<Box<Recovery>>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum RecordReason {
    Kept { longest_delay_s: f64 },
    OnTestedStorage { target: String },
    InMemory,
    FellBehind { longest_delay_s: f64 },
    NotSaved { error: String },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RecoveryPointReason(pub Box<Recovery>);
