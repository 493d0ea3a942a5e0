//! What becomes of a write: caching, alignment and data reduction.

use iogauge_core::result::{Curve, Unit};
use iogauge_core::units::{KIB, show_bytes, show_ns};
use iogauge_core::workload::OpKind::Write;

use super::probe::{Load, Stop};
use super::{Xray, curve, details, median};

/// The ratio, at least, of the worst round of the faster load to the best of the slower.
const CLEAR: f64 = 1.25;

/// The rates of loads that were run in turns, so that a drift affects all alike.
struct Rounds(Vec<Vec<f64>>);

impl Rounds {
    /// How many times as fast one load is as another, if it is clearly so in every round.
    fn lead(&self, faster: usize, slower: usize) -> Option<f64> {
        let is_clear = self.0[faster]
            .iter()
            .all(|fast| self.0[slower].iter().all(|slow| *fast > CLEAR * slow));
        is_clear.then(|| self.typical(faster) / self.typical(slower))
    }

    fn typical(&self, at: usize) -> f64 {
        median(self.0[at].iter().copied())
    }

    fn evidence(&self, loads: &[Load], (scale, unit): (f64, Unit)) -> Curve {
        let points = |rates: &Vec<f64>| {
            (1..).zip(rates).map(|(round, iops)| (f64::from(round), iops * scale)).collect()
        };
        let lines =
            loads.iter().zip(&self.0).map(|(load, rates)| (load.name.as_str(), points(rates)));
        curve(
            format!("{}, by round", loads[0].stream.describe()),
            (Unit::Ratio, unit),
            lines.collect(),
        )
    }
}

impl Xray<'_> {
    fn known_write_iops(&self) -> Result<f64, Stop> {
        let stop = if self.left_bytes() == 0 { Stop::Bytes } else { Stop::Time };
        Some(self.small_write_iops).filter(|iops| *iops > 0.0).ok_or(stop)
    }

    /// Ends after a round in which the loads were alike.
    fn in_turns(&mut self, loads: &[Load], iops: f64) -> Result<Rounds, Stop> {
        let mut rounds = Rounds(vec![Vec::new(); loads.len()]);
        for _ in 0..3 {
            for (load, rates) in loads.iter().zip(&mut rounds.0) {
                rates.push(self.flat_out(load.clone(), iops, 0.5)?.iops);
            }
            if (1..loads.len()).all(|at| rounds.lead(0, at).or(rounds.lead(at, 0)).is_none()) {
                break;
            }
        }
        Ok(rounds)
    }

    pub(super) fn write_cache(&mut self) -> Result<(), Stop> {
        let (iops, bytes) = (self.known_write_iops()?, self.small_bytes());
        let load = |name| Load::new(name, Write, bytes, 1);
        // The first flush pays for all the earlier writes.
        let settle = load("first-flush").with(|stream| stream.flush_every = Some(1));
        self.run(Load { limit_bytes: Some(4 * bytes), ..settle }, 0.0, self.probe_s())?;
        let direct = self.lightly(load("lone-writes"), iops, 0.6)?;
        // Either may take two operations of a throttle.
        let through = self.lightly(
            load("lone-write-through").with(|stream| stream.write_through = true),
            iops / 1.5,
            0.6,
        )?;
        let flushed = self.lightly(
            load("lone-flushed-writes").with(|stream| stream.flush_every = Some(1)),
            iops / 1.5,
            0.6,
        )?;
        let lines = vec![
            ("direct", direct.points()),
            ("write-through", through.points()),
            ("flushed", flushed.points()),
        ];
        let evidence = curve(
            format!("{} random writes, one at a time", show_bytes(bytes)),
            (Unit::Ns, Unit::Pct),
            lines,
        );
        let [direct_ns, through_ns, flushed_ns] =
            [&direct, &through, &flushed].map(|times| times.median_ns());
        let seen = format!(
            "A write takes {}; {} with write-through, and {} with a flush",
            show_ns(direct_ns),
            show_ns(through_ns),
            show_ns(flushed_ns)
        );
        let too_fast = self
            .miss_ns
            .filter(|miss_ns| flushed_ns * (3.0 * flushed.error()).exp() < miss_ns / 2.0);
        let meaning = match too_fast {
            Some(miss_ns) => format!("That is faster than the medium, which needs {} for a read: a cache answers the flushes. Data is safe only if that cache survives a power cut.", show_ns(miss_ns)),
            None if through.is_slower(&direct, 2.5) && flushed.is_slower(&direct, 2.5) => "A cache takes the plain writes, and flushes wait for it. Only the flushed figure applies to a database's log.".to_owned(),
            None => {
                self.absent("write-cache", format!("{seen}. A protected cache in front of a medium as fast would look the same."), evidence);
                return Ok(());
            }
        };
        let finding = self.found(
            "write-cache",
            (direct_ns, Unit::Ns),
            format!("{seen}. {meaning}"),
            evidence,
        );
        finding.warns = too_fast.is_some();
        finding.details = details([
            ("direct_ns", direct_ns),
            ("write_through_ns", through_ns),
            ("flushed_ns", flushed_ns),
        ]);
        Ok(())
    }

    pub(super) fn alignment(&mut self) -> Result<(), Stop> {
        let (iops, bytes, sector_bytes) =
            (self.known_write_iops()?, self.small_bytes(), self.terms.sector_bytes.0.max(512));
        if sector_bytes >= bytes {
            self.absent(
                "unaligned-writes",
                format!("The target takes no write that is not aligned to {}.", show_bytes(bytes)),
                None,
            );
            return Ok(());
        }
        let load = |name| Load::new(name, Write, bytes, self.depth_for(iops / 2.0, bytes));
        let loads = [
            load("aligned"),
            load("unaligned").with(|stream| stream.align_bytes = Some(sector_bytes)),
        ];
        let rounds = self.in_turns(&loads, iops / 2.0)?;
        let [aligned, unaligned] = [0, 1].map(|at| Unit::Iops.show(rounds.typical(at)));
        let seen = format!(
            "Writes of {0} reach {aligned} when aligned to {0}, and {unaligned} when aligned only to {1}",
            show_bytes(bytes),
            show_bytes(sector_bytes)
        );
        let evidence = rounds.evidence(&loads, (1.0, Unit::Iops));
        match rounds.lead(0, 1) {
            Some(ratio) => {
                _ = self.found(
                    "unaligned-writes",
                    (ratio, Unit::Ratio),
                    format!("{seen}. Keep partitions, virtual disks and pages aligned."),
                    evidence,
                )
            }
            None => self.absent("unaligned-writes", format!("{seen}."), evidence),
        }
        Ok(())
    }

    pub(super) fn reduction(&mut self) -> Result<(), Stop> {
        self.known_write_iops()?;
        let ids = ["compression", "deduplication"];
        if self.terms.keeps_data {
            ids.iter().for_each(|id| {
                self.absent(
                    id,
                    "Not examined: with --keep, the files must stay incompressible.".into(),
                    None,
                )
            });
            return Ok(());
        }
        let bytes = self.large.block_bytes.max(64 * KIB);
        let load = |name| Load::new(name, Write, bytes, self.large.depth.max(3)).sequential();
        // So few different blocks that even a brief probe repeats them.
        let repeats = (self.terms.size_bytes / (256 * KIB)) as f64;
        let loads = [
            load("incompressible"),
            load("compressible").with(|stream| stream.compress = 8.0),
            load("duplicated").with(|stream| stream.dedupe = repeats),
        ];
        let rounds = self.in_turns(&loads, self.large.iops / 2.0)?;
        let rate = |at: usize| Unit::BytesPerS.show(rounds.typical(at) * bytes as f64);
        for (at, id) in (1..).zip(ids) {
            let seen = format!(
                "Large writes reach {} with {} data, and {} with data that never repeats",
                rate(at),
                loads[at].name,
                rate(0)
            );
            let evidence = rounds.evidence(&loads, (bytes as f64, Unit::BytesPerS));
            match rounds.lead(at, 0) {
                Some(ratio) => {
                    _ = self.found(
                        id,
                        (ratio, Unit::Ratio),
                        format!(
                            "{seen}. A test with zeros or a repeated buffer flatters this storage."
                        ),
                        evidence,
                    )
                }
                None => self.absent(
                    id,
                    format!("{seen}. Saving space without saving time would not show."),
                    evidence,
                ),
            }
        }
        Ok(())
    }
}
