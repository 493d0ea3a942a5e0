//! A worker's reads and writes, counted for each priority.

use std::collections::BTreeMap;

use iogauge_core::schema::v1::evidence::Tally;
use iogauge_core::workload::OpKind;

use super::buffer::KindStats;
use crate::op::Op;

#[derive(Debug, Clone)]
pub struct PriorityName {
    /// As in [`Op::priority_code`].
    pub code: u16,
    /// What results call the priority.
    pub name: String,
}

#[derive(Debug)]
struct Counter {
    priority: PriorityName,
    kind: OpKind,
    stats: KindStats,
}

#[derive(Debug)]
pub struct PriorityStats {
    counters: Vec<Counter>,
}

impl PriorityStats {
    pub(super) fn new(priorities: &[PriorityName], is_paced: bool) -> Self {
        let mut counters = Vec::new();
        for priority in priorities {
            for kind in [OpKind::Read, OpKind::Write] {
                let stats = KindStats::new(true, is_paced);
                counters.push(Counter { priority: priority.clone(), kind, stats });
            }
        }
        PriorityStats { counters }
    }

    pub fn record(&mut self, op: &Op, service_ns: u64, latency_ns: u64) {
        let is_for_op = |counter: &&mut Counter| {
            counter.priority.code == op.priority_code && counter.kind == op.kind
        };
        if let Some(Counter { stats, .. }) = self.counters.iter_mut().find(is_for_op) {
            stats.bytes += u64::from(op.bytes);
            stats.service.record(service_ns, 1);
            stats.latency.record(latency_ns, 1);
        }
    }

    /// Returns what has been counted, and starts again from nothing.
    pub(super) fn take(&mut self) -> BTreeMap<String, Tally> {
        let mut tallies: BTreeMap<String, Tally> = BTreeMap::new();
        for counter in &mut self.counters {
            let counts = counter.stats.take();
            if counts.ops > 0 {
                let tally = tallies.entry(counter.priority.name.clone()).or_default();
                tally.counts_mut(counter.kind).merge(&counts);
            }
        }
        tallies
    }
}
