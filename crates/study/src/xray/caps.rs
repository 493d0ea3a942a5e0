//! Caps on operations and on bytes.
//!
//! Any storage has a top rate. It counts as a cap only if it stays the same over several block
//! sizes, and the storage's own speed does not explain that.

use iogauge_core::result::{Curve, Unit};
use iogauge_core::stats::mean_variance;
use iogauge_core::units::{exact_bytes, show_bytes};
use iogauge_core::workload::OpKind::{self, Read};

use super::probe::{LARGE_BYTES, Load, Rate, Stop};
use super::times::Times;
use super::{Level, Xray, curve, details, median};

/// Rates within this of each other are the same.
const FLAT: f64 = 0.04;

type Point = (u64, Rate);

/// What a cap counts.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Counts {
    Ops,
    Bytes,
}

impl Counts {
    fn of(self, (bytes, rate): &Point) -> f64 {
        if self == Counts::Ops { rate.iops } else { rate.iops * *bytes as f64 }
    }

    fn unit(self) -> Unit {
        if self == Counts::Ops { Unit::Iops } else { Unit::BytesPerS }
    }

    fn id(self) -> &'static str {
        if self == Counts::Ops { "iops-cap" } else { "bandwidth-cap" }
    }

    /// The points that share the rate of the smallest size; for bytes, of the largest.
    fn plateau(self, points: &[Point]) -> Vec<Point> {
        let mut points = points.to_vec();
        points.sort_by_key(|point| if self == Counts::Ops { point.0 } else { !point.0 });
        let first = points.first().map_or(0.0, |point| self.of(point));
        points
            .into_iter()
            .take_while(|point| (self.of(point) / first).ln().abs() < FLAT && !point.1.is_cpu_bound)
            .collect()
    }
}

impl Xray<'_> {
    pub(super) fn caps(&mut self, op: OpKind) -> Result<(), Stop> {
        let first_iops = if op == Read { self.small.iops } else { self.small_write_iops };
        if op != Read && self.left_bytes() == 0 {
            return Err(Stop::Bytes);
        }
        if op != Read && (self.small.has_burst || self.large.has_burst) {
            self.absent(
                "write-caps",
                "Not examined: credits would have gathered between the probes.".into(),
                None,
            );
            return Ok(());
        }
        let mut points =
            self.by_size(op, Some(first_iops).filter(|iops| *iops > 0.0).ok_or(Stop::Idle)?)?;
        let ops = self.cap(op, Counts::Ops, &mut points)?;
        self.is_capped[usize::from(op != Read)] = ops.is_some();
        // Where large requests are split, a cap on operations looks like one on bytes.
        let is_split = |(_, rate): &Point| {
            rate.splits > 1.3
                && ops.is_some_and(|cap| (rate.iops * rate.splits / cap).ln().abs() < 0.12)
        };
        points.retain(|point| !is_split(point));
        let bytes = self.cap(op, Counts::Bytes, &mut points)?;
        for (counts, cap) in [(Counts::Ops, ops), (Counts::Bytes, bytes)] {
            let line = (
                op.name(),
                points.iter().map(|point| (point.0 as f64, counts.of(point))).collect(),
            );
            let evidence = curve(
                format!("Random {}s at full load, by block size", op.name()),
                (Unit::Bytes, counts.unit()),
                vec![line],
            );
            match cap {
                Some(cap) => self.report_cap(
                    op,
                    counts,
                    cap,
                    ops.zip(bytes).map(|(ops, bytes)| bytes / ops),
                    evidence,
                ),
                None if op == Read => self.report_no_cap(counts, &points, evidence),
                None => {}
            }
        }
        Ok(())
    }

    /// Goes up in size until the throughput stops growing.
    fn by_size(&mut self, op: OpKind, mut iops: f64) -> Result<Vec<Point>, Stop> {
        let (mut points, mut bytes) = (Vec::new(), self.small_bytes());
        while Counts::Bytes.plateau(&points).len() < 2
            && points.last().is_none_or(|last: &Point| last.0 < LARGE_BYTES)
        {
            let rate = self.saturate(op, bytes, iops)?;
            points.push((bytes, rate));
            let next = (4 * bytes).min(LARGE_BYTES);
            let limit = self.large.iops * self.large.block_bytes as f64 / next as f64;
            (bytes, iops) = (next, limit.clamp(rate.iops / 4.0, rate.iops));
        }
        Ok(points)
    }

    fn cap(
        &mut self,
        op: OpKind,
        counts: Counts,
        points: &mut Vec<Point>,
    ) -> Result<Option<f64>, Stop> {
        let level = match (op, counts) {
            (Read, Counts::Ops) => self.small.clone(),
            (Read, Counts::Bytes) => self.large.clone(),
            (_, Counts::Ops) => Level {
                block_bytes: self.small_bytes(),
                iops: self.small_write_iops,
                ..Level::default()
            },
            (_, Counts::Bytes) => self.large_writes.clone(),
        };
        let held = counts.of(&(
            level.block_bytes,
            Rate { iops: level.iops, ops: 0.0, is_cpu_bound: false, splits: 1.0 },
        ));
        if level.has_burst {
            return Ok(Some(held));
        }
        self.look_closer(op, counts, points)?;
        let plateau = counts.plateau(points);
        let [near, .., far] = plateau[..] else { return Ok(None) };
        // Any rate levels off towards its top, so close sizes prove little by being alike.
        let is_wide =
            near.0.max(far.0) >= 2 * near.0.min(far.0) || self.is_capped[usize::from(op != Read)];
        // Brief probes may agree by chance. A cap also held the longer load, and evenly.
        let agrees = (held / counts.of(&near)).ln().abs() < 1.5 * FLAT;
        let is_even = median(level.seconds.iter().map(|iops| (iops - level.iops).abs()))
            < 0.006 * level.iops + 1.0;
        let is_likely = is_wide
            && (agrees && is_even || level.block_bytes < near.0.min(far.0))
            && (!level.seconds.is_empty() || self.is_capped[0]);
        let mut alone = |(bytes, rate): Point| {
            self.lightly(
                Load::new(&format!("lone-{}s-{}", op.name(), exact_bytes(bytes)), op, bytes, 1),
                rate.iops,
                0.5,
            )
        };
        let far_times = alone(far)?;
        let is_cap = is_held_back(&far, &far_times)
            || is_likely && {
                let near_times = alone(near)?;
                is_held_back(&near, &near_times)
                    || ignores_speed((&near, &near_times), (&far, &far_times))
                    || (agrees && is_too_steady(&level, &near_times))
            };
        Ok(is_cap.then(|| median(plateau.iter().map(|point| counts.of(point)))))
    }

    /// A plateau may end between two of the sizes, or one probe may have been disturbed.
    fn look_closer(
        &mut self,
        op: OpKind,
        counts: Counts,
        points: &mut Vec<Point>,
    ) -> Result<(), Stop> {
        points.sort_by_key(|point| point.0);
        let pair = if counts == Counts::Ops { points.first_chunk() } else { points.last_chunk() };
        let Some(&[small, large]) = pair.filter(|_| counts.plateau(points).len() < 2) else {
            return Ok(());
        };
        let (end, next) = if counts == Counts::Ops { (small, large) } else { (large, small) };
        let bytes = match counts {
            _ if end.1.is_cpu_bound => return Ok(()),
            _ if counts.of(&next) > 0.85 * counts.of(&end)
                && counts.of(&next) < 0.96 * counts.of(&end) =>
            {
                large.0 / 2
            }
            _ if counts.of(&next) > counts.of(&end) => end.0,
            Counts::Ops => 2 * small.0,
            // Halfway from where the operations would give way to the bytes.
            Counts::Bytes => ((counts.of(&end) / next.1.iops + end.0 as f64) as u64 / 2)
                .clamp(end.0 / 2, end.0 / 8 * 7),
        };
        let bytes = bytes.next_multiple_of(self.small_bytes());
        let rate = self.saturate(op, bytes, end.1.iops)?;
        points.retain(|point| point.0 != bytes);
        points.push((bytes, rate));
        Ok(())
    }

    fn report_cap(
        &mut self,
        op: OpKind,
        counts: Counts,
        cap: f64,
        crossing_bytes: Option<f64>,
        evidence: Curve,
    ) {
        let is_same = |value: f64| (value / cap).ln().abs() < 1.5 * FLAT;
        if let Some(reads) = self
            .findings
            .iter_mut()
            .find(|found| found.id == counts.id() && found.value.is_some_and(is_same))
        {
            reads.message += " Writes have the same cap.";
            reads.evidence.iter_mut().for_each(|own| own.lines.extend(evidence.lines.clone()));
            return;
        }
        let sizes = crossing_bytes.map(|bytes| show_bytes((bytes / 1024.0).round() as u64 * 1024));
        let meaning = match (counts, sizes) {
            (Counts::Ops, None) => {
                "whatever their size, so larger blocks move more data".to_owned()
            }
            (Counts::Ops, Some(size)) => {
                format!("for blocks of up to {size}, so larger blocks move more data until then")
            }
            (Counts::Bytes, None) => {
                "by a throttle, a link or the host, so larger blocks do not help".to_owned()
            }
            (Counts::Bytes, Some(size)) => {
                format!("for blocks of {size} and more, so still larger ones do not help")
            }
        };
        let what = if op == Read { "Reads" } else { "Writes" };
        let message = format!("{what} are held to {} {meaning}.", counts.unit().show(cap));
        let figures = &mut self.found(counts.id(), (cap, counts.unit()), message, evidence).details;
        *figures = details([("read_pct", if op == Read { 100.0 } else { 0.0 })]);
        figures.extend(crossing_bytes.map(|bytes| ("crossing_bytes".to_owned(), bytes)));
    }

    fn report_no_cap(&mut self, counts: Counts, points: &[Point], evidence: Curve) {
        let Some(best) = points.iter().max_by(|a, b| counts.of(a).total_cmp(&counts.of(b))) else {
            return;
        };
        let limit =
            if best.1.is_cpu_bound { " This machine's CPU was the limit there." } else { "" };
        let message = format!(
            "No cap showed up to the {} that reads of {} reached.{limit}",
            counts.unit().show(counts.of(best)),
            show_bytes(best.0)
        );
        self.absent(counts.id(), message, evidence);
    }
}

/// Whether one operation at a time would beat the rate that a whole queue got.
fn is_held_back((_, rate): &Point, alone: &Times) -> bool {
    // Where times vary, their median lies below their mean.
    (alone.median_ns() / 1e9 * rate.iops).ln() + 3.0 * alone.error()
        < -0.25 - 0.4 * alone.variation()
}

/// Whether the storage's own times for two sizes call for rates other than those seen.
fn ignores_speed(near: (&Point, &Times), far: (&Point, &Times)) -> bool {
    let busy = |(point, times): (&Point, &Times)| (times.median_ns() * point.1.iops).ln();
    let error = |(point, times): (&Point, &Times)| {
        times.error().hypot(times.variation() / point.1.ops.sqrt())
    };
    (busy(far) - busy(near)).abs() > (3.0 * error(near).hypot(error(far))).max(1.5 * FLAT)
}

/// Whether the counts of the seconds vary far less than operations of such varying times would make them.
fn is_too_steady(level: &Level, alone: &Times) -> bool {
    let later = level.seconds.get(1..).unwrap_or_default();
    let (mean, variance) = mean_variance(later);
    let most = if later.len() >= 12 { 0.12 } else { 0.04 };
    later.len() >= 6
        && alone.variation() > 0.15
        && variance / mean < most * alone.variation().min(1.0).powi(2)
}
