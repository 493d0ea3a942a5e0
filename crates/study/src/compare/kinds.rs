//! The kinds of operation in a mixed load. A rare kind can become much slower, and hardly move the
//! figures of the whole load.

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::OpKind;

use crate::metric::Metric;

fn has_kind(runs: &[&Run], kind: OpKind) -> bool {
    runs.iter().any(|run| run.ops.scheduled_kinds().any(|(other, _)| other == kind))
}

/// The kinds that get figures of their own. A load of only reads and writes has none.
pub fn kinds_to_compare(before: &[&Run], after: &[&Run]) -> Vec<OpKind> {
    let all_runs = [before, after].concat();
    let kinds = Vec::from_iter(OpKind::ALL.into_iter().filter(|&kind| has_kind(&all_runs, kind)));
    let is_mixed = kinds.len() > 1 && kinds.iter().any(|kind| !kind.moves_data());
    if is_mixed { kinds } else { Vec::new() }
}

/// The kinds other than reads and writes that `others` have and `runs` lack.
pub fn kinds_missing_from(runs: &[&Run], others: &[&Run]) -> Vec<OpKind> {
    let mut kinds = kinds_to_compare(runs, others);
    kinds.retain(|&kind| !kind.moves_data() && !has_kind(runs, kind));
    kinds
}

/// The mean latency of one kind, or its p99 if the run has enough samples for that.
pub fn kind_latency_ns(run: &Run, kind: OpKind, metric: Metric) -> Option<f64> {
    let (_, stats) = run.ops.scheduled_kinds().find(|(other, _)| *other == kind)?;
    let latency = &stats.latency_ns;
    let latency_ns = match metric {
        Metric::Mean => latency.mean,
        Metric::P99 if latency.supports(99.0) => latency.p99.map(|ns| ns as f64),
        _ => None,
    };
    latency_ns.filter(|ns| *ns > 0.0)
}
