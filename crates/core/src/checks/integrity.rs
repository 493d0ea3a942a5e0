//! Checks that the data read is the data written.

use super::Finding;
use crate::evidence::Evidence;
use crate::result::Integrity;
use crate::result::Verdict::{Fail, Pass, Unknown};
use crate::text::counted;
use crate::units::grouped;

pub fn integrity(evidence: &Evidence) -> Vec<Finding> {
    match &evidence.ending.integrity {
        Some(integrity) => vec![judge(integrity)],
        None if evidence.setup.test.streams.iter().any(|stream| stream.verify) => {
            vec![(Unknown, "The run was cut off before its data was read back. `iogauge verify` checks what was kept.".into())]
        }
        None => Vec::new(),
    }
}

pub fn judge(integrity: &Integrity) -> Finding {
    const SHOWN: usize = 8;
    let written = (integrity.blocks_written > 0)
        .then(|| format!(" and {} written", grouped(integrity.blocks_written)));
    let seen = format!(
        "{} checked{}",
        counted(integrity.blocks_checked, "block"),
        written.unwrap_or_default()
    );
    if integrity.damaged_blocks > 0 {
        let shown: Vec<String> =
            integrity.damage.iter().take(SHOWN).map(ToString::to_string).collect();
        let more = if integrity.damaged_blocks > SHOWN as u64 {
            "; and more, which --json lists"
        } else {
            ""
        };
        let damaged = counted(integrity.damaged_blocks, "damaged block");
        return (
            Fail,
            format!(
                "{damaged}, with {seen}: {}{more}. Do not trust this storage with data until the cause is found.",
                shown.join("; ")
            ),
        );
    }
    if integrity.blocks_checked == 0 {
        return (Unknown, "No block was checked: only blocks that iogauge has written to real storage can be. `iogauge verify` checks those of an earlier run.".into());
    }
    if !integrity.read_back {
        return (Unknown, format!("{seen} without damage, but not all of the data was read back."));
    }
    let crash = if integrity.after_crash {
        " The writer was cut off, so unflushed writes were allowed to be old or new."
    } else {
        ""
    };
    (Pass, format!("{seen}, and none is damaged.{crash}"))
}
