//! What application tests add to a result.

use iogauge_core::result::Run;
use iogauge_core::text::listed;
use iogauge_core::units::{show_bytes, show_ns, show_number};

use crate::page::{Page, Tone};

/// The rate, in the application's own terms.
pub fn rate(run: &Run) -> Option<String> {
    let app = run.test.app.as_ref()?;
    let db = run.db.clone().unwrap_or_default();
    Some(match (db.nopm.zip(db.tpm), run.ops.total.iops?) {
        (Some((nopm, tpm)), _) => {
            format!("{} NOPM and {} TPM", show_number(nopm), show_number(tpm))
        }
        (None, per_s) => {
            let io = db
                .transactional_iops
                .map(|iops| format!(" ({} transactional IOPS)", show_number(iops)));
            format!("{} {}s a second{}", show_number(per_s), app.noun(), io.unwrap_or_default())
        }
    })
}

pub fn write(page: &mut Page, run: &Run, with_name: bool) {
    let (db, task) = (run.db.clone().unwrap_or_default(), run.task.clone().unwrap_or_default());
    let server = [
        db.transactional_iops
            .map(|iops| format!("{} pages read and written a second", show_number(iops))),
        db.read_mean_ns.map(|ns| format!("reads of {}", show_ns(ns))),
        db.log_write_mean_ns.map(|ns| format!("log writes of {}", show_ns(ns))),
        db.cache_hit_pct.map(|pct| format!("{pct:.1}% cache hits")),
        db.checkpoints.map(|count| iogauge_core::text::counted(count as u64, "checkpoint")),
    ];
    let each = [
        task.cpu_ns.map(|ns| format!("{} of CPU", show_ns(ns))),
        task.context_switches.map(|count| format!("{} context switches", show_number(count))),
        task.read_bytes.map(|bytes| format!("{} read", show_bytes(bytes as u64))),
        task.write_bytes.map(|bytes| format!("{} written", show_bytes(bytes as u64))),
    ];
    let name = if with_name { format!("{}: ", run.name) } else { String::new() };
    for (label, facts) in [("Server", &server[..]), ("Each", &each)] {
        if let facts @ [_, ..] = &Vec::from_iter(facts.iter().flatten())[..] {
            page.item(Tone::Dim, label, &format!("{name}{}", listed(facts)));
        }
    }
}
