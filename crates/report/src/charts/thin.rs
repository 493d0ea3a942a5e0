//! Joins neighbouring intervals into as many points as a chart can show, and keeps their extremes.

use iogauge_core::result::{Breakdown, Interval, Spread};

/// Never empty.
#[derive(Debug, Clone, Copy)]
pub struct Slice<'a>(pub &'a [Interval]);

/// About `points` slices of equal time. None straddles the end of the warm-up.
pub fn slices(intervals: &[Interval], points: usize) -> Vec<Slice<'_>> {
    let end_s = intervals.last().map_or(0.0, |last| last.start_s + last.duration_s);
    let slot = |interval: &Interval| {
        (interval.warmup, (interval.start_s / end_s * points as f64) as usize)
    };
    intervals.chunk_by(|a, b| intervals.len() > points && slot(a) == slot(b)).map(Slice).collect()
}

impl<'a> Slice<'a> {
    pub fn start_s(self) -> f64 {
        self.0[0].start_s
    }

    pub fn duration_s(self) -> f64 {
        self.0.iter().map(|interval| interval.duration_s).sum()
    }

    /// The mean over time.
    pub fn mean(self, of: impl Fn(&Interval) -> Option<f64>) -> Option<f64> {
        weighted(self.0.iter().filter_map(|interval| Some((of(interval)?, interval.duration_s))))
    }

    /// The lowest and highest of a rate that goes with the IOPS, down to single seconds.
    pub fn range(self, of: impl Fn(&Breakdown) -> Option<f64>) -> Option<(f64, f64)> {
        let range = |interval: &Interval| {
            let (value, iops) =
                (of(&interval.ops)?, interval.ops.total.iops.filter(|iops| *iops > 0.0));
            Some(interval.iops_range.zip(iops).map_or((value, value), |((low, high), iops)| {
                (value * low / iops, value * high / iops)
            }))
        };
        self.0.iter().filter_map(range).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    pub fn latencies(self, kind: &str) -> impl Iterator<Item = &'a Spread> {
        self.0.iter().filter_map(move |interval| match kind {
            "total" => Some(&interval.ops.total.latency_ns),
            _ => interval
                .ops
                .kinds()
                .find(|(name, _)| *name == kind)
                .map(|(_, stats)| &stats.latency_ns),
        })
    }

    pub fn mean_ns(self, kind: &str) -> Option<f64> {
        weighted(
            self.latencies(kind)
                .filter_map(|spread| Some((spread.mean?, spread.samples().max(1) as f64))),
        )
    }
}

fn weighted(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (sum, weights) = pairs.fold((0.0, 0.0), |(sum, weights), (value, weight)| {
        (sum + value * weight, weights + weight)
    });
    (weights > 0.0).then(|| sum / weights)
}

#[test]
fn one_second_in_a_day_survives() {
    let interval = |at: u32| {
        let mut interval =
            Interval { start_s: f64::from(at) * 24.0, duration_s: 24.0, ..Interval::default() };
        interval.ops.total.iops = Some(500.0);
        interval.iops_range = Some((if at == 2345 { 3.0 } else { 499.0 }, 501.0));
        interval
    };
    let intervals = Vec::from_iter((0..3600).map(interval));
    let slices = slices(&intervals, 100);
    let dips = slices.iter().filter(|slice| slice.range(|ops| ops.total.iops).unwrap().0 == 3.0);
    assert_eq!(
        (slices.len(), Vec::from_iter(dips.map(|slice| slice.start_s()))),
        (100, vec![56_160.0])
    );
}
