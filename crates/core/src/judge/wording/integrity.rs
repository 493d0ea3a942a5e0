//! The sentences on verified data.

use super::phrases::was_or_were;
use super::recovery::{consistency, coverage, losses, may_be_other_volume, unchecked_stretch};
use crate::judge::reason::{IntegrityReason, VerifiedBlocks};
use crate::schema::v1::result::{Damage, Integrity, Recovery};
use crate::text::counted;
use crate::units::grouped;

pub fn integrity(reason: &IntegrityReason) -> String {
    match reason {
        IntegrityReason::NeverReadBack => "The run ended before it read its data back. Run \
            `iogauge verify` to check the data, if it was kept."
            .to_owned(),
        IntegrityReason::NothingChecked => "No block was checked. A run checks only the blocks \
            that it wrote to real storage, and `iogauge verify` only the kept blocks that it can read."
            .to_owned(),
        IntegrityReason::PartlyReadBack(blocks) => format!(
            "{}. No damage was found, but not all of the data was read back.",
            block_counts(blocks)
        ),
        IntegrityReason::PartlyWritten { .. } => format!(
            "{} To check all of the working set, let the writing run make a whole pass.",
            doubt(reason).unwrap_or_default()
        ),
        IntegrityReason::PatternOnly(_) => format!(
            "{} To see those too, write the data without `verify-pattern-only`.",
            doubt(reason).unwrap_or_default()
        ),
        IntegrityReason::NothingDemanded(_) => format!(
            "{} The older data is undamaged, but that does not show that the storage keeps what \
             it calls durable. Give the run `flush` or `write-through`.",
            doubt(reason).unwrap_or_default()
        ),
        IntegrityReason::LongUncheckedStretch(_) => format!(
            "{} Repeat the test with a results folder that has room and keeps up.",
            doubt(reason).unwrap_or_default()
        ),
        IntegrityReason::RecordOnTestedStorage { .. } => format!(
            "{} Repeat the test with a results folder on other storage, or with --hosts.",
            doubt(reason).unwrap_or_default()
        ),
        IntegrityReason::OverwrittenAfterOutage { .. } => format!(
            "No damage was found. {} Use a larger `size` or more reads.",
            doubt(reason).unwrap_or_default()
        ),
        IntegrityReason::Intact { blocks, after_crash, overwritten_unread_blocks, recovery } => {
            let mut message = format!("{}, and none is damaged.", block_counts(blocks));
            if let Some(recovery) = recovery {
                message += &format!(" {}", coverage(recovery));
            }
            let is_copy = recovery.as_ref().is_some_and(|recovery| recovery.is_copy);
            if *after_crash && !is_copy {
                message += " The run that wrote them ended abruptly, so a block whose last write \
                    was not flushed was allowed to hold either its old or its new data. iogauge \
                    cannot see whether the storage lost its power then.";
            } else if recovery.is_some() && !is_copy {
                message += " The run was not cut off, so this does not show what a power cut \
                    during writes would lose.";
            }
            if *overwritten_unread_blocks > 0 {
                message += &format!(
                    " The check leaves out {} that {} overwritten before being read: a loss or \
                     rollback of those would not have been seen.",
                    counted(*overwritten_unread_blocks, "block write"),
                    was_or_were(*overwritten_unread_blocks)
                );
            }
            message
        }
        IntegrityReason::Damaged { blocks, damaged_blocks, examples, after_crash, recovery } => {
            let damage = damage(blocks, *damaged_blocks, examples);
            match recovery {
                Some(recovery) => damage_of_kept_data(&damage, recovery, *after_crash),
                None => damage,
            }
        }
    }
}

/// Why data in which no damage was found is still not known to be intact, if that is the reason.
pub fn doubt(reason: &IntegrityReason) -> Option<String> {
    Some(match reason {
        IntegrityReason::PartlyWritten { unwritten_blocks } => format!(
            "The blocks that were written are undamaged, but the writing run left out {}, which \
             could not be checked.",
            counted(*unwritten_blocks, "block")
        ),
        IntegrityReason::PatternOnly(blocks) => format!(
            "{}, and each holds the pattern. A lost, stale or misplaced write of the same pattern \
             would look the same, so nothing is known about those.",
            block_counts(blocks)
        ),
        IntegrityReason::NothingDemanded(volume) => format!(
            "Nothing is known about lost writes on {}: the run recorded {} there, and 0 were \
             durable and could be demanded.",
            volume.path,
            counted(volume.run_writes, "write")
        ),
        IntegrityReason::LongUncheckedStretch(recovery) => format!(
            "It is not known whether durable writes were lost. {}",
            unchecked_stretch(recovery)
        ),
        IntegrityReason::RecordOnTestedStorage { target } => format!(
            "It is not known whether durable writes were lost. No block is damaged and every \
             recorded write is there, but the record lay on the same storage as {target}, and a \
             crash can take the last writes from both."
        ),
        IntegrityReason::OverwrittenAfterOutage { read_blocks, overwritten_blocks } => format!(
            "It is not known whether a stall or outage lost writes: of the {} written before it, \
             {} {} overwritten before being read.",
            counted(read_blocks + overwritten_blocks, "block"),
            grouped(*overwritten_blocks),
            was_or_were(*overwritten_blocks)
        ),
        _ => return None,
    })
}

fn damage_of_kept_data(damage: &str, recovery: &Recovery, after_crash: bool) -> String {
    if recovery.is_copy || recovery.lost_writes == 0 {
        return format!("{damage} {}", coverage(recovery));
    }
    let advice = if may_be_other_volume(recovery) {
        "Make sure that this is the volume that the run wrote to, because a reboot can give its \
         name to another."
            .to_owned()
    } else {
        format!(
            "The data {}. If it is a snapshot or a replica, which may be behind, add --copy.",
            consistency(recovery)
        )
    };
    format!(
        "The storage {}. {} {advice} {damage}",
        losses(recovery, after_crash),
        coverage(recovery)
    )
}

/// For example, `64 blocks were checked (the run made 16 block writes)`. A block counts each time that it is
/// read or written.
fn block_counts(blocks: &VerifiedBlocks) -> String {
    let VerifiedBlocks { checked_blocks, written_blocks } = *blocks;
    let mut text =
        format!("{} {} checked", counted(checked_blocks, "block"), was_or_were(checked_blocks));
    if written_blocks > 0 {
        text += &format!(" (the run made {})", counted(written_blocks, "block write"));
    }
    text
}

fn damage(blocks: &VerifiedBlocks, damaged_blocks: u64, examples: &[Damage]) -> String {
    let mut descriptions: Vec<String> = examples.iter().map(Damage::to_string).collect();
    if damaged_blocks > examples.len() as u64 {
        descriptions.push("and more, which --json lists".to_owned());
    }
    format!(
        "iogauge found {}: {}. In all, {}. Do not trust this storage with data until you have \
         found the cause.",
        counted(damaged_blocks, "damaged block"),
        descriptions.join("; "),
        block_counts(blocks)
    )
}

/// The error of a run that found damaged data. The value is `None` if the run found none.
pub fn corruption_error(integrity: &Integrity) -> Option<String> {
    let first_damage = integrity.damage.first()?;
    Some(match integrity.damaged_blocks {
        1 => format!("data is corrupt: {first_damage}"),
        count => {
            format!("data is corrupt in {}, starting with {first_damage}", counted(count, "block"))
        }
    })
}
