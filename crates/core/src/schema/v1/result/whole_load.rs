//! The figures that stand for a whole load, where `total` leaves out too much of it.
//!
//! `total` is the reads and writes. That says nothing about a tree that has neither, and too little
//! about a bucket, where a stat or a listing is a request like any other.

use std::borrow::Cow;

use super::figures::{Breakdown, Distribution, Stats};
use crate::histogram::Histogram;
use crate::schema::v1::OpKind;

impl Breakdown {
    /// The kinds that the load asked for, without the flushes and commits that follow from writes.
    pub fn scheduled_kinds(&self) -> impl Iterator<Item = (OpKind, &Stats)> {
        let kinds =
            self.kinds().filter_map(|(name, stats)| Some((OpKind::from_name(name)?, stats)));
        kinds.filter(|(kind, _)| kind.is_scheduled())
    }

    /// Whether [`Self::whole_load`] has operations that `total` leaves out.
    pub fn is_total_partial(&self) -> bool {
        let is_of_tree_only = |kind: OpKind| !kind.moves_data() && kind != OpKind::Trim;
        (self.requests.is_some() || !self.total.is_used())
            && self.scheduled_kinds().any(|(kind, _)| is_of_tree_only(kind))
    }

    /// All kinds together on a bucket and in a tree without reads and writes. Otherwise `total`.
    pub fn whole_load(&self) -> Cow<'_, Stats> {
        if !self.is_total_partial() {
            return Cow::Borrowed(&self.total);
        }
        match Vec::from_iter(self.scheduled_kinds().map(|(_, stats)| stats))[..] {
            [only_kind] => Cow::Borrowed(only_kind),
            ref kinds => Cow::Owned(merged_stats(kinds)),
        }
    }

    /// Like [`Self::main_stats`], but with [`Self::whole_load`] in the place of `total`.
    pub fn main_stats_of_whole_load(&self) -> Cow<'_, Stats> {
        if self.is_total_partial() { self.whole_load() } else { Cow::Borrowed(self.main_stats()) }
    }
}

fn merged_stats(kinds: &[&Stats]) -> Stats {
    let sum = |count_of: fn(&Stats) -> u64| {
        kinds.iter().map(|stats| count_of(stats)).fold(0, u64::saturating_add)
    };
    Stats {
        ops: sum(|stats| stats.ops),
        bytes: sum(|stats| stats.bytes),
        iops: kinds.iter().map(|stats| stats.iops).sum(),
        bytes_per_s: kinds.iter().map(|stats| stats.bytes_per_s).sum(),
        unfinished: sum(|stats| stats.unfinished),
        latency_ns: merged_distribution(kinds.iter().map(|stats| &stats.latency_ns)),
        service_ns: merged_distribution(kinds.iter().map(|stats| &stats.service_ns)),
        first_byte_ns: None,
    }
}

/// The mean and the maximum are exact. The percentiles are as fine as the saved histograms.
fn merged_distribution<'a>(parts: impl Iterator<Item = &'a Distribution>) -> Distribution {
    let mut histogram = Histogram::default();
    let (mut sum_ns, mut samples) = (0.0, 0.0);
    for part in parts {
        for &(upper_bound_ns, count) in &part.histogram {
            histogram.record(upper_bound_ns.min(part.max.unwrap_or(u64::MAX)), count);
        }
        sum_ns += part.mean.unwrap_or(0.0) * part.samples() as f64;
        samples += part.samples() as f64;
    }
    let mean = (samples > 0.0).then(|| sum_ns / samples);
    Distribution { mean, ..Distribution::from_histogram(&histogram) }
}

#[cfg(test)]
mod tests {
    use super::super::HistogramDetail;
    use super::*;
    use crate::schema::v1::counts::Tally;

    /// One second of 100 operations of each kind, which take this many milliseconds.
    fn breakdown(kinds: &[(OpKind, u64)], is_on_bucket: bool) -> Breakdown {
        let mut tally = Tally::default();
        for &(kind, latency_ms) in kinds {
            let counts = tally.counts_mut(kind);
            counts.ops = 100;
            counts.latency.record(latency_ms * 1_000_000, 100);
        }
        tally.requests.attempts = u64::from(is_on_bucket);
        Breakdown::from_tally(&tally, 1.0, HistogramDetail::Full)
    }

    #[test]
    fn every_kind_counts_on_a_bucket_and_where_nothing_is_read_or_written() {
        for ops in [
            breakdown(&[(OpKind::Read, 10), (OpKind::Stat, 30)], true),
            breakdown(&[(OpKind::List, 10), (OpKind::Stat, 30)], false),
        ] {
            let whole = ops.whole_load();
            assert_eq!(whole.iops, Some(200.0));
            assert_eq!(whole.latency_ns.mean, Some(20e6));
            assert_eq!(whole.latency_ns.p99, ops.other["stat"].latency_ns.p99);
        }
        let in_directory = breakdown(&[(OpKind::Read, 10), (OpKind::Stat, 30)], false);
        assert_eq!(*in_directory.whole_load(), in_directory.total);
    }
}
