//! Read-ahead, and a read cache below the operating system.

use iogauge_core::result::Unit;
use iogauge_core::units::{KIB, MIB, show_bytes, show_ns};
use iogauge_core::workload::OpKind::Read;

use super::probe::{Load, Stop};
use super::times::Times;
use super::{Xray, curve, details};

const TINY_BYTES: u64 = MIB;
const FILL_BYTES: u64 = 256 * KIB;

/// Tells hits from misses.
#[derive(Debug, Clone, Copy)]
struct Sieve {
    within_ns: f64,
    /// The share of reads within that time: over the whole working set, and of hits alone.
    shares: (f64, f64),
}

impl Sieve {
    fn between(hits: &Times, all: &Times) -> Option<Sieve> {
        let (hit_ns, miss_ns) = (hits.median_ns(), all.median_ns());
        let sieves = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6].map(|step| {
            let within_ns = hit_ns * (miss_ns / hit_ns).powf(step);
            Sieve { within_ns, shares: (all.share_within(within_ns), hits.share_within(within_ns)) }
        });
        let gap = |own: &Sieve| own.shares.1 - own.shares.0;
        let widest = sieves.iter().map(gap).fold(0.0, f64::max);
        // The most lenient that does as well: a hit takes longer after the wait for a miss.
        let best = sieves.into_iter().rfind(|own| gap(own) > widest - 0.03)?;
        (all.is_slower(hits, 2.0) && gap(&best) > 0.35).then_some(best)
    }

    /// From 0, as over the whole working set, to 1 for all hits.
    fn gain(&self, times: &Times) -> f64 {
        ((times.share_within(self.within_ns) - self.shares.0) / (self.shares.1 - self.shares.0))
            .clamp(0.0, 1.0)
    }
}

impl Xray<'_> {
    fn reads(&mut self, name: &str, bytes: u64, lengths: f64) -> Result<Times, Stop> {
        let load = Load::new(name, Read, self.small_bytes(), 1).over(bytes);
        self.lightly(load, self.small.iops * 1.4, lengths)
    }

    pub(super) fn read_caches(&mut self) -> Result<(), Stop> {
        let whole_bytes =
            Some(self.terms.size_bytes).filter(|_| self.small.iops > 0.0).ok_or(Stop::Idle)?;
        let all = self.reads("lone-reads", whole_bytes, 1.2)?;
        self.miss_ns = Some(all.median_ns());
        self.read_ahead(&all)?;
        let hits = self.after_filling(TINY_BYTES, 0.8)?.ok_or(Stop::Idle)?;
        let (hit, miss, whole) =
            (show_ns(hits.median_ns()), show_ns(all.median_ns()), show_bytes(whole_bytes));
        let Some(sieve) = Sieve::between(&hits, &all) else {
            let lines = vec![("over 1 MiB", hits.points()), ("over all", all.points())];
            let message = format!(
                "No cache showed: a read takes {hit} within 1 MiB and {miss} within {whole}. One that holds all {whole} would not show."
            );
            self.absent(
                "read-cache",
                message,
                curve("Small random reads, one at a time".into(), (Unit::Ns, Unit::Pct), lines),
            );
            return Ok(());
        };
        let (mut points, is_sized) = self.gains(sieve)?;
        // The cache holds the same bytes in each probe, and they are a smaller share of a larger set.
        let size =
            |(bytes, gain): (f64, f64)| gain / (1.0 / bytes - (1.0 - gain) / whole_bytes as f64);
        let (cache_bytes, size) = match points.last().filter(|_| is_sized) {
            Some(last) => (size(*last), format!("about {}", show_bytes(size(*last) as u64))),
            None => {
                let least = points.iter().copied().map(size).fold(0.0, f64::max);
                (least, format!("{} or more", show_bytes(least as u64)))
            }
        };
        let message = format!(
            "A cache of {size} answers reads in {hit}, against {miss} without it. A working set that fits in it measures the cache; test with one several times as large."
        );
        points.push((whole_bytes as f64, 0.0));
        let points = points.into_iter().map(|(bytes, gain)| {
            (bytes, 100.0 * (gain + (1.0 - gain) * cache_bytes / whole_bytes as f64))
        });
        let evidence = curve(
            "Hits among small random reads, by working set".into(),
            (Unit::Bytes, Unit::Pct),
            vec![("hits", points.collect())],
        );
        self.found("read-cache", (cache_bytes, Unit::Bytes), message, evidence).details =
            details([("hit_ns", hits.median_ns()), ("miss_ns", all.median_ns())]);
        Ok(())
    }

    /// The gain at growing working sets, and whether the last of them is a good one to size the cache by.
    fn gains(&mut self, sieve: Sieve) -> Result<(Vec<(f64, f64)>, bool), Stop> {
        let (most_bytes, end_s) = (
            self.terms.size_bytes / 2,
            self.left_s() * if self.left_bytes() > 0 { 0.6 } else { 0.0 },
        );
        let (mut points, mut bytes, mut is_final) =
            (vec![(TINY_BYTES as f64, 1.0)], 4 * TINY_BYTES, false);
        while self.left_s() > end_s {
            let times = match self.after_filling(bytes, if is_final { 2.5 } else { 0.5 }) {
                Ok(None) | Err(Stop::Time) => break,
                other => other?,
            };
            let gain = times.map_or(0.0, |times| sieve.gain(&times));
            points.push((bytes as f64, gain));
            if is_final && gain < 0.85 {
                return Ok((points, gain > 0.0));
            }
            is_final = gain < 0.85 || bytes == most_bytes / FILL_BYTES * FILL_BYTES;
            // Half hits and half misses give the best estimate.
            let next =
                if gain < 0.85 { 1.9 * gain.max(0.2) * bytes as f64 } else { 4.0 * bytes as f64 };
            let next = (next as u64).clamp(TINY_BYTES, most_bytes) / FILL_BYTES * FILL_BYTES;
            if next == std::mem::replace(&mut bytes, next) && gain >= 0.85 {
                break;
            }
        }
        let is_sized = points.last().is_some_and(|last| (0.1..0.85).contains(&last.1));
        Ok((points, is_sized))
    }

    /// Reads a working set through once, and then at random. None if that would take too long.
    fn after_filling(&mut self, bytes: u64, lengths: f64) -> Result<Option<Times>, Stop> {
        let fill = Load::new(
            &format!("fill-{}", show_bytes(bytes).replace(' ', "")),
            Read,
            FILL_BYTES,
            self.large.depth.clamp(2, 16),
        )
        .sequential()
        .over(bytes);
        let run = self.run(Load { limit_bytes: Some(bytes), ..fill }, 0.0, self.left_s() / 4.0)?;
        if run.ops.read.bytes < bytes - bytes / 20 {
            return Ok(None);
        }
        self.reads(&format!("reads-within-{}", show_bytes(bytes).replace(' ', "")), bytes, lengths)
            .map(Some)
    }

    fn read_ahead(&mut self, random: &Times) -> Result<(), Stop> {
        // With a few seeks, since it might start in a part that is cached.
        let load = Load::new("lone-sequential-reads", Read, self.small_bytes(), 1)
            .with(|stream| stream.mix[0].random_pct = 3.0);
        let sequential = self.lightly(load, self.small.iops * 1.4, 0.8)?;
        let lines = vec![("sequential", sequential.points()), ("random", random.points())];
        let evidence = curve("Small reads, one at a time".into(), (Unit::Ns, Unit::Pct), lines);
        let seen = format!(
            "A small read takes {} in sequence and {} at random",
            show_ns(sequential.median_ns()),
            show_ns(random.median_ns())
        );
        if random.is_slower(&sequential, 2.0) {
            let message = format!(
                "{seen}: the storage reads ahead, so sequential figures say nothing about random access."
            );
            self.found(
                "read-ahead",
                (random.median_ns() / sequential.median_ns(), Unit::Ratio),
                message,
                evidence,
            );
        } else {
            self.absent("read-ahead", format!("{seen}."), evidence);
        }
        Ok(())
    }
}
