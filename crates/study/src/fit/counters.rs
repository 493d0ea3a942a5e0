//! A workload from a disk's counters, which show sizes and rates but nothing of where the I/O went.

use iogauge_core::observe::{Observed, Rates};
use iogauge_core::workload::{Arrival, MixEntry, OpKind, Stream};

use super::streams::{flushing, shares};
use super::{Fit, rounded};

const RANDOM_PCT: f64 = 90.0;
const READ_PCT: f64 = 70.0;
const BLOCK_BYTES: f64 = 8192.0;

fn mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let (sum, count) =
        values.flatten().fold((0.0, 0u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

/// Sizes are weighted by operations.
fn observe(samples: &[Rates]) -> Observed {
    let of = |figure: &dyn Fn(&Rates) -> Option<f64>| mean(samples.iter().map(figure));
    let size = |both: &dyn Fn(&Rates) -> Option<(f64, f64)>| {
        Some(
            of(&|own| Some(both(own)?.0))?
                / of(&|own| Some(both(own)?.1)).filter(|iops| *iops > 0.0)?,
        )
    };
    let all_bytes = |own: &Rates| {
        own.bytes_per_s[0]
            .zip(own.bytes_per_s[1])
            .map(|(read, written)| read + written)
            .or(own.total_bytes_per_s)
    };
    let (read_iops, write_iops, total_iops) =
        (of(&|own| own.iops[0]), of(&|own| own.iops[1]), of(&Rates::all_iops));
    Observed {
        read_iops,
        write_iops,
        total_iops,
        peak_iops: samples.iter().filter_map(Rates::all_iops).reduce(f64::max),
        read_pct: read_iops
            .zip(write_iops)
            .filter(|(reads, writes)| reads + writes > 0.0)
            .map(|(reads, writes)| 100.0 * reads / (reads + writes)),
        bytes_per_read: size(&|own| own.bytes_per_s[0].zip(own.iops[0])),
        bytes_per_write: size(&|own| own.bytes_per_s[1].zip(own.iops[1])),
        bytes_per_op: size(&|own| all_bytes(own).zip(own.all_iops())),
        flushes_per_s: of(&|own| own.flushes_per_s),
        depth: of(&|own| own.depth),
        ..Observed::default()
    }
}

/// The two sizes in whole pages on either side of a mean, weighted to give it.
fn around(mean_bytes: f64) -> Vec<(u64, f64)> {
    let step = if mean_bytes < 4096.0 { 512.0 } else { 4096.0 };
    let steps = (mean_bytes / step).clamp(1.0, 65_535.0);
    match (steps / steps.round() - 1.0).abs() < 0.03 {
        true => vec![((steps.round() * step) as u64, 1.0)],
        false => vec![
            ((steps.floor() * step) as u64, 1.0 - steps.fract()),
            ((steps.ceil() * step) as u64, steps.fract()),
        ],
    }
}

/// With `at_peak`, the workload is that of the busiest interval. None if the disk was idle.
pub fn from_counters(samples: &[Rates], duration_s: Option<f64>, at_peak: bool) -> Option<Fit> {
    let mut fit = Fit::new(Observed { duration_s, ..observe(samples) });
    let busiest =
        samples.iter().position(|own| own.all_iops() == fit.observed.peak_iops).filter(|_| at_peak);
    let samples = busiest.map_or(samples, |at| &samples[at..=at]);
    let seen = observe(samples);
    let iops = seen.total_iops.filter(|iops| *iops > 0.0)?;
    fit.measured(&["rate", "read", "block-size", "flush"]);
    let [read, written] = [0, 1].map(|way| mean(samples.iter().map(|own| own.bytes_per_s[way])));
    let by_bytes = read
        .zip(written)
        .filter(|(read, written)| read + written > 0.0)
        .map(|(read, written)| 100.0 * read / (read + written));
    let alone = seen
        .read_iops
        .map(|reads| 100.0 * reads / iops)
        .or(seen.write_iops.map(|writes| 100.0 - 100.0 * writes / iops));
    let read_pct = seen.read_pct.unwrap_or_else(|| {
        fit.assumed(
            "read",
            if by_bytes.is_some() {
                "from the bytes, as if reads and writes had one size"
            } else {
                "the log does not count both reads and writes"
            },
        );
        alone.or(by_bytes).unwrap_or(READ_PCT).clamp(0.0, 100.0)
    });
    let mut entries = Vec::new();
    for (op, pct, bytes) in [
        (OpKind::Read, read_pct, seen.bytes_per_read),
        (OpKind::Write, 100.0 - read_pct, seen.bytes_per_write),
    ] {
        let bytes = bytes.or(seen.bytes_per_op).filter(|bytes| *bytes > 0.0);
        if bytes.is_none() && pct > 0.0 {
            fit.assumed("block-size", "the log counts no bytes");
        }
        entries.extend(around(bytes.unwrap_or(BLOCK_BYTES)).into_iter().map(|(bytes, weight)| {
            MixEntry { op, bytes, pct: pct * weight, random_pct: RANDOM_PCT }
        }));
    }
    let mut stream = Stream {
        mix: shares(entries),
        rate_iops: Some(rounded(iops).clamp(0.001, 1e9)),
        arrival: Arrival::Poisson,
        ..Stream::default()
    };
    fit.set_depth(&mut stream, seen.depth);
    fit.assumed("random", "counters cannot show it");
    fit.assumed("arrival", "counters cannot show it");
    let writes_per_flush = seen
        .flushes_per_s
        .filter(|flushes| *flushes > 0.0)
        .map(|flushes| iops * (100.0 - read_pct) / 100.0 / flushes);
    fit.test.streams = flushing(stream, writes_per_flush);
    fit.notes.push("Counters give only mean sizes, and cannot show randomness or the working set. The workload assumes 90% random I/O and the default size.".to_owned());
    Some(fit)
}
