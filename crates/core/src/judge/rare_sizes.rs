//! Notices that a run of a captured load happened to leave out its rare, large operations.

use super::run::Run;
use crate::schema::v1::result::Stats;
use crate::workload::{MixEntry, OpKind, Stream};

/// A size of operation that is rare in a captured load, but makes up much of its data, and that
/// this run hardly drew. A database that creates a log segment now and then has such a size. Slow
/// storage stalls at each of these operations, so a run without them passes by luck.
pub fn missed_rare_size(run: &Run) -> Option<&MixEntry> {
    run.test.captured.as_ref()?;
    run.test.streams().iter().zip(&run.streams).find_map(|(stream, result)| {
        missed_rare_size_of(stream, OpKind::Write, &result.ops.write)
            .or_else(|| missed_rare_size_of(stream, OpKind::Read, &result.ops.read))
    })
}

/// A run does not count its operations by size, so the sign is a lack of bytes.
fn missed_rare_size_of<'a>(stream: &'a Stream, kind: OpKind, done: &Stats) -> Option<&'a MixEntry> {
    /// A run that should draw a size this often practically never misses it.
    const COMMON_COUNT: f64 = 10.0;
    /// The lack of a smaller share of the bytes cannot be told from the variation of the rest.
    const MIN_BYTES_SHARE: f64 = 0.05;
    /// A size is missed if the run lacks this much of the bytes that it should have added.
    const MISSED_SHARE: f64 = 0.75;
    /// A size is large if it is this many times the mean.
    const LARGE_RATIO: f64 = 20.0;

    let entries = || stream.mix.iter().filter(move |entry| entry.op == kind);
    let total_pct: f64 = entries().map(|entry| entry.pct).sum();
    let expected_count = |entry: &MixEntry| done.ops as f64 * entry.pct / total_pct;
    let expected_bytes = |entry: &MixEntry| expected_count(entry) * entry.bytes as f64;
    let total_bytes: f64 = entries().map(expected_bytes).sum();
    entries().find(|entry| {
        entry.bytes as f64 * done.ops as f64 > LARGE_RATIO * total_bytes
            && expected_count(entry) < COMMON_COUNT
            && expected_bytes(entry) > MIN_BYTES_SHARE * total_bytes
            && total_bytes - done.bytes as f64 > MISSED_SHARE * expected_bytes(entry)
    })
}
