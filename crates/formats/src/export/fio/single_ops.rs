//! Writes what a fio job asks of single operations: a priority of their own, or atomicity.

use std::collections::BTreeSet;

use iogauge_core::workload::OpKind;

use super::io_path::class_and_level;
use super::{JobWriter, fio_size_text};

impl JobWriter<'_> {
    pub(super) fn add_single_ops(&mut self) {
        if self.stream.has_atomic_writes() {
            self.add_option("atomic", 1);
            self.translator.add_note(
                "Older versions of fio, 3.33 among them, accept `atomic` but make ordinary writes.",
            );
        }
        if self.stream.has_priority_shares() {
            let splits = [OpKind::Read, OpKind::Write].map(|op| self.priority_split(op));
            self.add_option("cmdprio_bssplit", splits.join(","));
        }
    }

    /// `cmdprio_bssplit` can express every share, with an entry for each size that it applies to.
    fn priority_split(&mut self, op: OpKind) -> String {
        let stream = self.stream;
        let sizes: BTreeSet<u64> = stream.block_sizes().collect();
        let mut entries = Vec::new();
        for bytes in sizes {
            for share in stream.priority_shares.iter().filter(|share| share.matches(op, bytes)) {
                let pct = self.translator.round("A priority's share", share.pct);
                let (class, level) = class_and_level(share.priority);
                let hint = if share.hint > 0 { format!("/{}", share.hint) } else { String::new() };
                entries.push(format!("{}/{pct}/{class}/{level}{hint}", fio_size_text(bytes)));
            }
        }
        if entries.is_empty() {
            entries.push(format!("{}/0", fio_size_text(stream.largest_block_bytes())));
        }
        entries.join(":")
    }
}
