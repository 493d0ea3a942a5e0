//! The rates of a bucket whose requests are too slow to be counted in a short run.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::Status;

/// On a slow link, the requests of a test share the bandwidth and end together, so their count
/// within a short run may be half the truth, or zero. Their times are good, because a complete run
/// waits for the last of them. This gives such a run the rates that follow by Little's law.
pub fn with_rates_from_times(run: &Run) -> Option<Run> {
    /// The count is good enough once the queue has been filled this often.
    const MIN_QUEUE_FILLS: f64 = 4.0;

    let depth_ops = run.depth_achieved?;
    let has_few_ops = (run.ops.total.ops as f64) < MIN_QUEUE_FILLS * depth_ops;
    let has_all_times = run.status == Status::Complete && run.ops.errors == 0;
    if !(has_few_ops && has_all_times && run.ops.total.unfinished > 0) {
        return None;
    }
    let object_bytes = run.test.streams().first()?.tree()?.mean_file_bytes();
    let iops = depth_ops / (run.ops.total.latency_ns.mean.filter(|ns| *ns > 0.0)? / 1e9);
    let mut run = Run { iops_ci95: None, intervals: Vec::new(), ..run.clone() };
    for stats in [&mut run.ops.total, &mut run.ops.read, &mut run.ops.write] {
        if stats.is_used() {
            stats.ops += stats.unfinished;
            stats.bytes = stats.ops * object_bytes;
            stats.iops = Some(iops);
            stats.bytes_per_s = Some(iops * object_bytes as f64);
        }
    }
    Some(run)
}

/// `replacements` has an entry for each of `runs`.
pub fn replaced<'a>(runs: &[&'a Run], replacements: &'a [Option<Run>]) -> Vec<&'a Run> {
    runs.iter().zip(replacements).map(|(&run, new)| new.as_ref().unwrap_or(run)).collect()
}
