//! The main figures of one run, in one line.

use iogauge_core::judge::{MeasuredLoad, Run};
use iogauge_core::units::show_number;
use iogauge_core::workload::OpKind;

use crate::formatting::{Estimate, optional_text, percentile_text};
use crate::names::stored_item;

/// For example, `502 IOPS (1.96 MiB/s), mean latency 31.8 ms, p99 100 ms`.
pub fn run_summary(run: &Run) -> String {
    if let Some(noun) = run.test.load.operation_noun()
        && run.ops.total.ops == 0
    {
        return format!("that no {noun} succeeded");
    }
    let other_operations = other_operations_text(run);
    let main_stats = run.ops.main_stats_of_whole_load();
    let latency = &main_stats.latency_ns;
    let is_measured = run.ops.total.ops > 0 || latency.mean.is_some();
    let rate = match application_rate_text(run).or_else(|| io_rate_text(run)) {
        Some(rate) if is_measured => rate,
        _ => return other_operations.unwrap_or_else(|| "no reads or writes measured".to_owned()),
    };

    let mut parts = vec![rate];
    match Estimate::mean_latency_of(run) {
        Some(mean) => parts.push(format!("mean {} {}", run.ops.main_latency_name(), mean.text())),
        None => parts.push("latency not measured".to_owned()),
    }
    if let Some(p99_ns) = latency.p99 {
        parts.push(format!("p99 {}", percentile_text(p99_ns as f64, latency.supports(99.0))));
    }
    if let Some(other_operations) = other_operations {
        parts.push(format!("and {other_operations}"));
    }
    parts.join(", ")
}

fn io_rate_text(run: &Run) -> Option<String> {
    if run.ops.is_total_partial() {
        let rate = show_number(run.ops.whole_load().iops?);
        let throughput = Estimate::throughput_of(run).filter(|it| it.value > 0.0);
        let throughput = optional_text(throughput, |it| format!(" ({})", it.text()));
        return Some(format!("{rate} {} operations a second{throughput}", stored_item(run)));
    }
    let throughput = Estimate::throughput_of(run)?.text();
    match Estimate::iops_of(run) {
        Some(iops) if iops.is_very_uncertain() => {
            Some(format!("{} IOPS ({}; {throughput})", iops.text(), iops.interval_text()))
        }
        Some(iops) => Some(format!("{} IOPS ({throughput})", iops.text())),
        None => Some(throughput),
    }
}

/// The rate in the units that are usual for the application.
fn application_rate_text(run: &Run) -> Option<String> {
    let noun = run.test.load.operation_noun()?;
    let rate = format!("{} {noun}s a second", show_number(run.ops.total.iops?));
    let MeasuredLoad::Database { figures: Some(database), .. } = run.measured_load() else {
        return Some(rate);
    };
    if let (Some(nopm), Some(tpm)) = (database.nopm, database.tpm) {
        return Some(format!("{} NOPM and {} TPM", show_number(nopm), show_number(tpm)));
    }
    let server_iops = optional_text(database.transactional_iops, |iops| {
        format!(" ({} transactional IOPS)", show_number(iops))
    });
    Some(rate + &server_iops)
}

/// The rate of trims and file operations, which the IOPS leave out.
fn other_operations_text(run: &Run) -> Option<String> {
    if run.test.is_application() || run.ops.is_total_partial() {
        return None;
    }
    let rate = other_operations_per_s(run);
    (rate > 0.0).then(|| format!("{} other operations a second", show_number(rate)))
}

pub fn other_operations_per_s(run: &Run) -> f64 {
    // A commit is a write together with its flush, so it is already counted as a write.
    let other_kinds = run.ops.other.iter().filter(|(name, _)| *name != OpKind::Commit.name());
    other_kinds.filter_map(|(_, stats)| stats.iops).sum()
}
