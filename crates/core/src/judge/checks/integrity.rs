//! Checks that the data that was read is the data that was written, and that this can be checked
//! again after a crash.

use crate::judge::check_id::CheckId;
use crate::judge::evidence::Evidence;
use crate::judge::finding::Finding;
use crate::judge::reason::{IntegrityReason, RecordReason, RecoveryPointReason, VerifiedBlocks};
use crate::judge::recovery::{MAX_UNCHECKED_S, has_long_unchecked_stretch};
use crate::schema::v1::result::Verdict::{Fail, Pass, Unknown, Warn};
use crate::schema::v1::result::{Integrity, Recovery, WriteRecord};

/// How many damaged blocks the check's message describes.
const MAX_EXAMPLES: usize = 2;
/// Of the writes that an outage could have lost, at least this share must have been read again.
const MIN_READ_SHARE_AFTER_OUTAGE: f64 = 0.25;

pub fn integrity(evidence: &Evidence) -> Vec<Finding> {
    if let Some(integrity) = &evidence.ending.integrity {
        return vec![judge_integrity(integrity)];
    }
    if evidence.setup.test.streams().iter().any(|stream| stream.content.verify) {
        return vec![Finding::new(CheckId::Integrity, Unknown, IntegrityReason::NeverReadBack)];
    }
    Vec::new()
}

pub fn judge_integrity(integrity: &Integrity) -> Finding {
    let blocks = VerifiedBlocks {
        checked_blocks: integrity.blocks_checked,
        written_blocks: integrity.blocks_written,
    };
    let recovery = integrity.recovery.clone();
    let after_crash = integrity.after_crash;
    let (verdict, reason) = if integrity.damaged_blocks > 0 {
        let damaged_blocks = integrity.damaged_blocks;
        let examples = integrity.damage.iter().take(MAX_EXAMPLES).cloned().collect();
        (Fail, IntegrityReason::Damaged { blocks, damaged_blocks, examples, after_crash, recovery })
    } else if integrity.blocks_checked == 0 {
        (Unknown, IntegrityReason::NothingChecked)
    } else if !integrity.read_back {
        (Unknown, IntegrityReason::PartlyReadBack(blocks))
    } else if integrity.unwritten_blocks > 0 {
        (Unknown, IntegrityReason::PartlyWritten { unwritten_blocks: integrity.unwritten_blocks })
    } else if integrity.pattern_only {
        (Unknown, IntegrityReason::PatternOnly(blocks))
    } else if let Some(doubt) = doubt_after_crash(integrity).or(doubt_after_outage(integrity)) {
        (Unknown, doubt)
    } else {
        let overwritten_unread_blocks = integrity.overwritten_unread_blocks;
        (Pass, IntegrityReason::Intact { blocks, after_crash, overwritten_unread_blocks, recovery })
    };
    Finding::new(CheckId::Integrity, verdict, reason)
}

fn doubt_after_crash(integrity: &Integrity) -> Option<IntegrityReason> {
    let recovery = integrity.recovery.as_ref()?;
    if has_long_unchecked_stretch(recovery) {
        return Some(IntegrityReason::LongUncheckedStretch(recovery.clone()));
    }
    let mut volumes = recovery.volumes.iter();
    if let Some(volume) = volumes.find(|it| it.after_crash && it.demanded_writes == 0) {
        return Some(IntegrityReason::NothingDemanded(volume.clone()));
    }
    // Storage that goes back in time takes such a record with it, and the two then agree.
    let target = integrity.record.as_ref()?.shares_storage_with.clone()?;
    (recovery.lost_writes == 0).then_some(IntegrityReason::RecordOnTestedStorage { target })
}

fn doubt_after_outage(integrity: &Integrity) -> Option<IntegrityReason> {
    let read_blocks = integrity.read_after_outage_blocks;
    let overwritten_blocks = integrity.overwritten_after_outage_blocks;
    let is_too_few = (read_blocks as f64)
        < MIN_READ_SHARE_AFTER_OUTAGE * (read_blocks + overwritten_blocks) as f64;
    is_too_few
        .then_some(IntegrityReason::OverwrittenAfterOutage { read_blocks, overwritten_blocks })
}

pub fn judge_recovery_point(recovery: &Recovery) -> Finding {
    let verdict = match recovery.consistent {
        Some(true) => Pass,
        Some(false) => Fail,
        None => Unknown,
    };
    Finding::new(CheckId::RecoveryPoint, verdict, RecoveryPointReason(Box::new(recovery.clone())))
}

pub fn write_record(evidence: &Evidence) -> Vec<Finding> {
    let record = evidence.ending.integrity.as_ref().and_then(|it| it.record.as_deref());
    record.map(judge_record).unwrap_or_default()
}

pub fn judge_record(record: &WriteRecord) -> Vec<Finding> {
    let longest_delay_s = record.longest_delay_s;
    let mut problems = Vec::new();
    if let Some(error) = &record.error {
        problems.push(RecordReason::NotSaved { error: error.clone() });
    } else if record.has_gaps || longest_delay_s > MAX_UNCHECKED_S {
        problems.push(RecordReason::FellBehind { longest_delay_s });
    }
    if let Some(target) = &record.shares_storage_with {
        problems.push(RecordReason::OnTestedStorage { target: target.clone() });
    } else if record.is_in_memory {
        problems.push(RecordReason::InMemory);
    }
    let finding = |verdict, reason| Finding::new(CheckId::WriteRecord, verdict, reason);
    if problems.is_empty() {
        return vec![finding(Pass, RecordReason::Kept { longest_delay_s })];
    }
    problems.into_iter().map(|reason| finding(Warn, reason)).collect()
}
