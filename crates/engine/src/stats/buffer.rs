//! The counts that a worker gathers between two samples.

use iogauge_core::schema::v1::bucket::RequestCounts;
use iogauge_core::schema::v1::evidence::{Counts, Pause, Tally};
use iogauge_core::workload::OpKind;

use super::flat_histogram::FlatHistogram;
use super::priorities::PriorityStats;
use super::worker_stats::StatsSpec;

/// Further pauses are dropped, so that the worker never allocates. A pause lasts at least half a
/// second, and the buffer is emptied every second.
const MAX_PAUSES: usize = 16;

/// The counts for one kind of operation.
#[derive(Debug)]
pub struct KindStats {
    pub bytes: u64,
    /// The times from submission to completion.
    pub service: FlatHistogram,
    /// The times from when an operation was due to its completion. This is disabled for an unpaced
    /// worker, where it would be the same as `service`.
    pub latency: FlatHistogram,
}

impl KindStats {
    pub(super) fn new(is_measured: bool, is_paced: bool) -> Self {
        KindStats {
            bytes: 0,
            service: FlatHistogram::enabled_if(is_measured),
            latency: FlatHistogram::enabled_if(is_measured && is_paced),
        }
    }

    pub(super) fn take(&mut self) -> Counts {
        let service = self.service.take();
        let latency = if self.latency.is_enabled() { self.latency.take() } else { service.clone() };
        Counts {
            ops: service.count(),
            bytes: std::mem::take(&mut self.bytes),
            latency,
            service,
            ..Counts::default()
        }
    }
}

#[derive(Debug)]
pub struct StatsBuffer {
    kinds: [KindStats; OpKind::COUNT],
    /// How long after it could have started each paced operation did start.
    pub lateness: FlatHistogram,
    /// The number of operations in flight, summed over time. It can be negative in one buffer, when
    /// a thread pool corrects what an earlier buffer counted.
    pub depth_ns: i64,
    /// The time spent spinning for due times.
    pub spin_ns: u64,
    pub synchronous_ops: u64,
    pub errors: u64,
    pauses: Vec<Pause>,
    pub requests: RequestCounts,
    /// The times from when a read of an object was due to the first byte of its data.
    pub first_byte: FlatHistogram,
    pub priorities: PriorityStats,
}

impl StatsBuffer {
    /// Only the given kinds of operation get histograms.
    pub(super) fn new(spec: &StatsSpec) -> Self {
        let StatsSpec { ref measured_kinds, is_paced, times_first_bytes, .. } = *spec;
        let kinds = std::array::from_fn(|kind_index| {
            let is_measured = measured_kinds.iter().any(|kind| kind.index() == kind_index);
            KindStats::new(is_measured, is_paced)
        });
        StatsBuffer {
            kinds,
            lateness: FlatHistogram::enabled_if(is_paced),
            depth_ns: 0,
            spin_ns: 0,
            synchronous_ops: 0,
            errors: 0,
            pauses: Vec::with_capacity(MAX_PAUSES),
            requests: RequestCounts::default(),
            first_byte: FlatHistogram::enabled_if(times_first_bytes),
            priorities: PriorityStats::new(&spec.priorities, is_paced),
        }
    }

    /// The memory that the histograms of one buffer take.
    pub(super) fn histogram_memory_bytes(measured_kind_count: usize, is_paced: bool) -> usize {
        let histogram_count =
            if is_paced { 2 * measured_kind_count + 1 } else { measured_kind_count };
        histogram_count * FlatHistogram::MEMORY_BYTES
    }

    #[inline(always)]
    pub fn of_kind(&mut self, kind: OpKind) -> &mut KindStats {
        &mut self.kinds[kind.index()]
    }

    pub fn add_pause(&mut self, pause: Pause) {
        if self.pauses.len() < MAX_PAUSES {
            self.pauses.push(pause);
        }
    }

    /// Returns what has been counted, and starts again from nothing.
    pub(super) fn take(&mut self) -> Tally {
        let mut tally = Tally {
            depth_ns: std::mem::take(&mut self.depth_ns) as f64,
            lateness: self.lateness.take(),
            spin_ns: std::mem::take(&mut self.spin_ns),
            synchronous_ops: std::mem::take(&mut self.synchronous_ops),
            errors: std::mem::take(&mut self.errors),
            // Draining keeps the capacity, so the worker does not have to allocate again.
            pauses: self.pauses.drain(..).collect(),
            requests: std::mem::take(&mut self.requests),
            by_priority: self.priorities.take(),
            ..Tally::default()
        };
        for kind in OpKind::ALL {
            let counts = self.of_kind(kind).take();
            if counts.ops > 0 {
                *tally.counts_mut(kind) = counts;
            }
        }
        let first_byte = self.first_byte.take();
        if !first_byte.is_empty() {
            tally.counts_mut(OpKind::Read).first_byte = first_byte;
        }
        tally
    }
}
