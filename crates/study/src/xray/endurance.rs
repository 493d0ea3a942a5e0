//! What gives way under a load that is held: burst credits, and the write cliff.

use iogauge_core::result::{Curve, MAIN_PROBE, Run, Unit};
use iogauge_core::units::{KIB, MIB, show_bytes, show_number, show_seconds, show_throughput};
use iogauge_core::workload::OpKind::{Read, Write};

use super::probe::{LARGE_BYTES, Load, Rate, Stop};
use super::{Level, Xray, curve, details, median};

/// A lasting fall in the rate.
#[derive(Debug, Clone, Copy)]
struct Fall {
    high_iops: f64,
    low_iops: f64,
    at_s: f64,
}

/// The rate in each whole second.
fn seconds_of(run: &Run) -> Vec<f64> {
    run.intervals
        .iter()
        .filter(|part| part.duration_s > 0.9)
        .filter_map(|part| part.ops.total.iops)
        .collect()
}

fn find_fall(rates: &[f64]) -> Option<Fall> {
    let mean = |part: &[f64]| part.iter().sum::<f64>() / part.len() as f64;
    let gap = |at: usize| {
        (mean(&rates[..at]) - mean(&rates[at..])) * ((at * (rates.len() - at)) as f64).sqrt()
    };
    let at = (1..rates.len().saturating_sub(1)).max_by(|a, b| gap(*a).total_cmp(&gap(*b)))?;
    // The seconds on either side of the split may hold some of both levels.
    let (before, after) = (&rates[..(at - 1).max(1)], &rates[at + 1..]);
    let (high_iops, low_iops) = (median(before.iter().copied()), mean(after));
    let noise =
        |part: &[f64], level: f64| 1.5 * median(part.iter().map(|rate| (rate - level).abs()));
    let noise = noise(before, high_iops).max(noise(after, low_iops)).max(high_iops.sqrt());
    let stays_low = after.iter().filter(|rate| **rate > (high_iops + low_iops) / 2.0).count() * 10
        <= after.len();
    // One fast second may be no more than the slack of a throttle.
    let most = if at == 1 { 0.5 } else { 0.72 };
    let at_s =
        (at - 1) as f64 + (rates[at - 1] + rates[at] - 2.0 * low_iops) / (high_iops - low_iops);
    (low_iops > 0.0
        && low_iops < most * high_iops
        && high_iops - low_iops > 4.0 * noise
        && stays_low)
        .then_some(Fall { high_iops, low_iops, at_s })
}

/// Operations count for `scale` of the unit.
fn timeline(run: &Run, (scale, unit): (f64, Unit)) -> Curve {
    let points = (1..).zip(seconds_of(run)).map(|(at, iops)| (f64::from(at), iops * scale));
    curve(run.test.describe(), (Unit::S, unit), vec![("each second", points.collect())])
}

impl Xray<'_> {
    pub(super) fn small_burst(&mut self) -> Result<(), Stop> {
        let bytes = self.small_bytes();
        let lone = self.run(Load::new("first-look", Read, bytes, 1), 0.0, 0.2)?.ops.read.service_ns;
        self.lone_s = lone.p50.unwrap_or(200_000_000) as f64 / 1e9;
        let look = self.run(Load::new("second-look", Read, bytes, 16), 0.0, 0.2)?;
        let depth = self.depth_for(look.ops.total.iops.unwrap_or(0.0), bytes);
        let share = if self.terms.write_limit_bytes.is_some() { 0.27 } else { 0.35 };
        self.small =
            self.sustain(Load::new(MAIN_PROBE, Read, bytes, depth), share, (1.0, Unit::Iops))?;
        Ok(())
    }

    pub(super) fn large_burst(&mut self) -> Result<(), Stop> {
        let look = self.run(Load::new("large-look", Read, 256 * KIB, 4), 0.0, 0.2)?;
        let bytes_per_s = look.ops.total.bytes_per_s.unwrap_or(0.0);
        // Each second must hold enough operations for its count to mean something.
        let bytes = [LARGE_BYTES, 256 * KIB]
            .into_iter()
            .find(|bytes| bytes_per_s > 48.0 * *bytes as f64)
            .unwrap_or(64 * KIB);
        let depth = self.depth_for(bytes_per_s / bytes as f64, bytes);
        let share = if self.terms.write_limit_bytes.is_some() { 0.09 } else { 0.12 };
        self.large = self.sustain(
            Load::new("sustained-large-reads", Read, bytes, depth),
            share,
            (bytes as f64, Unit::BytesPerS),
        )?;
        let held_s =
            [&self.small, &self.large].map(|level| show_seconds(level.seconds.len() as f64));
        if self.not_found.iter().all(|absent| absent.id != "burst") {
            let message = format!(
                "No burst credits ran out within {} of small reads and {} of large ones. Those of cloud disks last 30 min or more, so these rates may be a burst.",
                held_s[0], held_s[1]
            );
            let points = (1..).zip(&self.small.seconds).map(|(at, iops)| (f64::from(at), *iops));
            let title = format!(
                "{} random reads at depth {}",
                show_bytes(self.small.block_bytes),
                self.small.depth
            );
            self.absent(
                "burst",
                message,
                curve(title, (Unit::S, Unit::Iops), vec![("each second", points.collect())]),
            );
        }
        Ok(())
    }

    /// Holds a load for a share of the budget, and reports any burst.
    fn sustain(
        &mut self,
        load: Load,
        share: f64,
        (scale, unit): (f64, Unit),
    ) -> Result<Level, Stop> {
        let (block_bytes, depth) = (load.stream.largest_block_bytes(), load.stream.depth);
        let run =
            self.run(load.clone(), 0.0, (share * self.terms.budget_s).round().clamp(2.0, 3000.0))?;
        let (seconds, evidence) = (seconds_of(&run), timeline(&run, (scale, unit)));
        let later = &seconds[seconds.len().min(1)..];
        let iops = Some(later.iter().sum::<f64>() / later.len() as f64)
            .filter(|iops| *iops > 0.0)
            .ok_or(Stop::Idle)?;
        let mut level = Level { block_bytes, depth, iops, seconds, has_burst: false };
        let Some(Fall { high_iops, low_iops, at_s }) = find_fall(&level.seconds) else {
            return Ok(level);
        };
        (level.iops, level.depth) = (low_iops, self.depth_for(low_iops, block_bytes));
        let [high, low] = [high_iops, low_iops].map(|iops| unit.show(iops * scale));
        // Large reads that fall to the baseline of operations show the same bucket again.
        if unit == Unit::BytesPerS && self.small.has_burst && low_iops > 0.9 * self.small.iops {
            return Ok(level);
        }
        level.has_burst = self.refills(load, high_iops, low_iops)?;
        let seen = format!(
            "{} fell from {high} to {low} after {}",
            run.test.streams[0].shape(),
            show_seconds(at_s)
        );
        if !level.has_burst {
            self.absent("burst", format!("{seen}, but a rest did not bring the rate back as it would with credits. Other load or heat may be the cause."), evidence);
            return Ok(level);
        }
        let bucket = (high_iops - low_iops) * at_s * scale;
        let (size, names) = match unit {
            Unit::Iops => (
                format!("{} operations", show_number(bucket)),
                ["burst_iops", "baseline_iops", "bucket_ops"],
            ),
            _ => (
                show_bytes(bucket as u64),
                ["burst_bytes_per_s", "baseline_bytes_per_s", "bucket_bytes"],
            ),
        };
        let message = format!(
            "{seen}, and rose again after a rest. The bucket of credits held {size}. Plan on {low}: a short test sees only the burst."
        );
        self.found("burst", (high_iops * scale, unit), message, evidence).details = details([
            (names[0], high_iops * scale),
            (names[1], low_iops * scale),
            (names[2], bucket),
            ("lasted_s", at_s),
        ]);
        Ok(level)
    }

    /// Whether the baseline that a rest leaves unused can be spent afterwards.
    fn refills(&mut self, load: Load, high_iops: f64, low_iops: f64) -> Result<bool, Stop> {
        let (rest_s, spend_s) = (2.0 * self.probe_s(), self.probe_s());
        let rest = Load::new("rest", Read, self.small_bytes(), 1)
            .with(|stream| stream.rate_iops = Some(2.0));
        self.run(rest, 0.0, rest_s)?;
        let run = self.run(Load { name: "after-a-rest".into(), ..load }, 0.0, spend_s)?;
        let expected = high_iops.min(low_iops * (1.0 + rest_s / spend_s));
        Ok(run.ops.total.iops > Some(low_iops + 0.4 * (expected - low_iops)))
    }

    pub(super) fn cliff(&mut self) -> Result<(), Stop> {
        let (before_bytes, bytes) = (self.written_bytes, self.large.block_bytes.max(64 * KIB));
        let load =
            Load::new("sustained-writes", Write, bytes, self.large.depth.max(3)).sequential();
        // The steps after this one need the rest.
        let duration_s = (self.left_s() - 19.0 * self.probe_s()).max(4.0).floor();
        let limit_bytes = Some(self.left_bytes() / 10 * 8)
            .filter(|bytes| *bytes >= 16 * MIB)
            .ok_or(Stop::Bytes)?;
        let run =
            self.run(Load { limit_bytes: Some(limit_bytes), ..load.clone() }, 0.0, duration_s)?;
        let (seconds, evidence) =
            (seconds_of(&run), timeline(&run, (bytes as f64, Unit::BytesPerS)));
        let (written, rate) =
            (show_bytes(self.written_bytes), |iops: f64| show_throughput(iops * bytes as f64));
        let iops = Rate::of(&run)?.iops;
        self.large_writes =
            Level { block_bytes: bytes, iops, seconds: seconds.clone(), ..Level::default() };
        let Some(Fall { high_iops, low_iops, at_s }) = find_fall(&seconds) else {
            let message = match seconds.len() {
                ..4 => format!(
                    "Not examined: writes reached the limit within 4 s, at {written}. Allow more with --write-limit."
                ),
                _ => format!(
                    "No cliff within the {written} written, at {}. The speed beyond that is unknown.",
                    rate(iops)
                ),
            };
            self.absent("write-cliff", message, evidence);
            return Ok(());
        };
        let seen = format!("Large writes fell from {} to {}", rate(high_iops), rate(low_iops));
        let again = self.flat_out(Load { name: "writes-again".into(), ..load }, low_iops, 1.5)?;
        if again.iops > (high_iops * low_iops).sqrt() {
            let message = format!(
                "{seen} within the {written} written, but were back at {} at once. That is no cliff of a full cache.",
                rate(again.iops)
            );
            self.absent("write-cliff", message, evidence);
            return Ok(());
        }
        // Reads that have come down to the same level draw on the same bucket.
        let reads = self.flat_out(
            Load::new("reads-after-writes", Read, bytes, self.depth_for(low_iops, bytes)),
            low_iops,
            1.0,
        )?;
        if (reads.iops / low_iops).ln().abs() < 0.15
            && (self.large.has_burst || self.small.has_burst || reads.iops < 0.72 * self.large.iops)
        {
            let message = format!(
                "{seen}, and so did reads: credits ran out, which hides any cliff within the {written} written."
            );
            self.absent("write-cliff", message, evidence);
            return Ok(());
        }
        let cliff_bytes = before_bytes as f64 + high_iops * at_s * bytes as f64;
        let preparing = Some(self.terms.prepared_bytes)
            .filter(|bytes| *bytes > 0)
            .map(|bytes| format!(", {} of it in preparation", show_bytes(bytes)));
        let message = format!(
            "{seen} after {} was written{}. A cache was full; plan long writes on the lower rate.",
            show_bytes(cliff_bytes as u64),
            preparing.unwrap_or_default()
        );
        self.found("write-cliff", (cliff_bytes, Unit::Bytes), message, evidence).details =
            details([
                ("before_bytes_per_s", high_iops * bytes as f64),
                ("after_bytes_per_s", low_iops * bytes as f64),
            ]);
        Ok(())
    }
}
