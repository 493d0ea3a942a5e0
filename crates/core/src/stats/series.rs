//! Completed operations over time, in bounded memory.

use crate::units::seconds;

const MAX_POINTS: usize = 8192;

/// Running totals at points in time. A long run keeps fewer points; the totals stay exact.
#[derive(Debug, Clone, Default)]
pub struct Series {
    /// Nanoseconds and operations since the start.
    points: Vec<(u64, u64)>,
    /// The least distance between kept points. The last point is always the present.
    spacing_ns: u64,
}

impl Series {
    pub fn push(&mut self, duration_ns: u64, ops: u64) {
        let (at_ns, total) = self.end();
        if let [.., before, last] = self.points[..]
            && last.0 - before.0 < self.spacing_ns
        {
            self.points.pop();
        }
        self.points.push((at_ns.saturating_add(duration_ns), total.saturating_add(ops)));
        if self.points.len() > MAX_POINTS {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.spacing_ns = at_ns / self.points.len() as u64;
        }
    }

    fn end(&self) -> (u64, u64) {
        self.points.last().copied().unwrap_or_default()
    }

    pub fn duration_s(&self) -> f64 {
        seconds(self.end().0)
    }

    pub(crate) fn ops(&self) -> u64 {
        self.end().1
    }

    pub(super) fn len(&self) -> usize {
        self.points.len()
    }

    /// The operations completed by `at_s`, taking those between two points as evenly spread.
    pub(crate) fn ops_by(&self, at_s: f64) -> f64 {
        let next = self.points.partition_point(|point| seconds(point.0) < at_s);
        let Some(&(end_ns, end_ops)) = self.points.get(next) else { return self.ops() as f64 };
        let (start_ns, start_ops) = next.checked_sub(1).map_or((0, 0), |at| self.points[at]);
        let share = (at_s - seconds(start_ns)) / seconds(end_ns - start_ns).max(1e-9);
        start_ops as f64 + share * (end_ops - start_ops) as f64
    }

    /// The rate in each of `count` equal parts of the time from `from_s` to the end.
    pub(super) fn rates(&self, from_s: f64, count: usize) -> Vec<f64> {
        let width_s = (self.duration_s() - from_s) / count as f64;
        let edge = |at: usize| self.ops_by(from_s + at as f64 * width_s);
        (0..count).map(|at| (edge(at + 1) - edge(at)) / width_s).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_ticks_keeps_its_shape_in_bounded_memory() {
        let mut series = Series::default();
        for tick in 0..864_000 {
            series.push(100_000_000, if tick < 432_000 { 300 } else { 30 });
        }
        assert!(series.len() <= MAX_POINTS);
        assert_eq!((series.duration_s(), series.ops()), (86_400.0, 432_000 * 330));
        let rates = series.rates(0.0, 96);
        assert!((rates[0] - 3000.0).abs() < 1.0 && (rates[46] - 3000.0).abs() < 1.0);
        assert!((rates[49] - 300.0).abs() < 1.0 && (rates[95] - 300.0).abs() < 1.0);
    }
}
