//! From a profile to streams.

use std::collections::BTreeMap;

use iogauge_core::observe::Observed;
use iogauge_core::text::counted;
use iogauge_core::units::{MIB, seconds};
use iogauge_core::workload::{self, Arrival, MixEntry, OpKind, Skew, Stream};

use super::profile::{Class, Profile, Size};
use super::{Fit, rounded};

/// A size with this share of its direction keeps its exact value.
const COMMON_SHARE: f64 = 0.005;
const MOST_EXACT: usize = 16;
const MOST_BLOCK_BYTES: u64 = 256 * MIB;

/// Scales weights to percentages with two decimals that add up.
pub fn shares(mut entries: Vec<MixEntry>) -> Vec<MixEntry> {
    let whole: f64 = entries.iter().map(|entry| entry.pct).sum();
    entries.iter_mut().for_each(|entry| entry.pct = (1e4 * entry.pct / whole).round());
    entries.retain(|entry| entry.pct > 0.0);
    let short = 1e4 - entries.iter().map(|entry| entry.pct).sum::<f64>();
    entries
        .iter_mut()
        .max_by(|a, b| a.pct.total_cmp(&b.pct))
        .into_iter()
        .for_each(|entry| entry.pct += short);
    entries.into_iter().map(|entry| MixEntry { pct: entry.pct / 100.0, ..entry }).collect()
}

/// `flush` is a whole number, so a cadence between two takes a stream for each.
pub fn flushing(stream: Stream, writes_per_flush: Option<f64>) -> Vec<Stream> {
    let Some(cadence) =
        writes_per_flush.filter(|_| stream.writes()).map(|writes| writes.clamp(1.0, 1e9))
    else {
        return vec![stream];
    };
    let Some(rate) = stream.rate_iops.filter(|_| (cadence / cadence.round() - 1.0).abs() > 0.04)
    else {
        return vec![Stream { flush_every: Some(cadence.round() as u32), ..stream }];
    };
    let (often, seldom) = (cadence.floor(), cadence.ceil());
    let share = (1.0 / cadence - 1.0 / seldom) / (1.0 / often - 1.0 / seldom);
    // Two sequential writers on the same data would write the same blocks.
    let (data, parts) = if stream.seeks() { (Some(stream.name.clone()), 1) } else { (None, 2) };
    let size = stream.size.map(|size| {
        if let workload::Size::Bytes(bytes) = size {
            workload::Size::Bytes(
                (bytes / parts).next_multiple_of(MIB).max(stream.largest_block_bytes()),
            )
        } else {
            size
        }
    });
    let part = |name: String, every: f64, share: f64| Stream {
        name,
        flush_every: Some(every as u32),
        rate_iops: Some(rounded(rate * share).max(0.001)),
        data: data.clone(),
        size,
        ..stream.clone()
    };
    vec![
        part(stream.name.clone(), often, share),
        part(format!("{}-batched", stream.name), seldom, 1.0 - share),
    ]
}

/// Common sizes stay exact. The others are joined by their power of two, at their mean.
fn mix(class: &Class, is_buffered: bool) -> Vec<MixEntry> {
    let mut entries = Vec::new();
    for op in [OpKind::Read, OpKind::Write] {
        let (all, mut sizes) = (
            class.sum(|kind| kind == op),
            Vec::from_iter(class.sizes.iter().filter(|(key, _)| key.0 == op)),
        );
        sizes.sort_by_key(|(key, size)| (std::cmp::Reverse(size.ops), key.1));
        let step = match sizes.iter().all(|(key, _)| key.1.is_multiple_of(4096)) {
            true => 4096,
            false => {
                if is_buffered {
                    1
                } else {
                    512
                }
            }
        };
        let mut groups: BTreeMap<(bool, u64), Size> = BTreeMap::new();
        for (rank, ((_, bytes), size)) in sizes.into_iter().enumerate() {
            let is_exact = rank < MOST_EXACT && size.ops as f64 >= COMMON_SHARE * all.ops as f64;
            groups
                .entry((is_exact, if is_exact { *bytes } else { bytes.ilog2().into() }))
                .or_default()
                .add(size);
        }
        let mut joined: BTreeMap<u64, Size> = BTreeMap::new();
        for size in groups.values() {
            joined
                .entry(
                    (((size.bytes / size.ops as f64 / step as f64).round() as u64)
                        .clamp(1, MOST_BLOCK_BYTES / step))
                        * step,
                )
                .or_default()
                .add(size);
        }
        entries.extend(joined.iter().map(|(&bytes, size)| MixEntry {
            op,
            bytes,
            pct: size.ops as f64,
            random_pct: size.random_pct().unwrap_or(90.0).round(),
        }));
    }
    shares(entries)
}

impl Profile {
    /// `window_s` is how long it was watched, if that is known. `depth` is the device's own figure.
    pub fn observed(&self, window_s: Option<f64>, depth: Option<f64>) -> Observed {
        let sum = |wanted: fn(OpKind) -> bool| {
            let mut sum = self.data.sum(wanted);
            sum.add(&self.log.sum(wanted));
            sum
        };
        let (reads, writes, all) =
            (sum(|kind| kind == OpKind::Read), sum(|kind| kind == OpKind::Write), sum(|_| true));
        // Idle time before and after a busy stretch is not the application's.
        let busy_s = self
            .span_ns
            .map(|(first_ns, last_ns)| seconds(last_ns - first_ns))
            .filter(|span_s| *span_s > 0.0);
        let duration_s = if all.ops >= 100 { busy_s.or(window_s) } else { window_s.or(busy_s) };
        let per_s = |count: u64| Some(count as f64 / duration_s?);
        let mean = |size: Size| (size.ops > 0).then(|| size.bytes / size.ops as f64);
        let (timed, time_ns) =
            (self.data.timed.0 + self.log.timed.0, self.data.timed.1 + self.log.timed.1);
        Observed {
            duration_s,
            reads: Some(reads.ops),
            writes: Some(writes.ops),
            read_iops: per_s(reads.ops),
            write_iops: per_s(writes.ops),
            total_iops: per_s(all.ops),
            peak_iops: per_s(all.ops).map(|iops| iops.max(self.peak_iops().unwrap_or(0.0))),
            read_pct: (all.ops > 0).then(|| 100.0 * reads.ops as f64 / all.ops as f64),
            bytes_per_read: mean(reads),
            bytes_per_write: mean(writes),
            bytes_per_op: mean(all),
            random_pct: all.random_pct(),
            flushes_per_s: per_s(self.data.flushes + self.log.flushes),
            depth: depth
                .map(|depth| {
                    depth
                        * window_s
                            .zip(duration_s)
                            .map_or(1.0, |(window_s, busy_s)| window_s / busy_s)
                })
                .or(per_s(all.ops)
                    .filter(|_| timed > 0)
                    .map(|iops| iops * time_ns / timed as f64 / 1e9)),
            burstiness: self.data.burstiness().or(self.log.burstiness()),
            ..Observed::default()
        }
    }

    /// With `at_peak` the rates are those of the busiest second. None if there was no I/O.
    pub fn fit(&self, observed: Observed, at_peak: bool) -> Option<Fit> {
        let (ops, mut fit) = (
            Some(self.ops()).filter(|ops| *ops > 0)? as f64,
            Fit { reuse: self.reuse.clone(), ..Fit::new(observed) },
        );
        let (log_ops, mut data) = (self.log.sum(|_| true).ops as f64, self.data.clone());
        let iops = if at_peak { fit.observed.peak_iops } else { fit.observed.total_iops };
        fit.measured(&[
            "rate",
            "read",
            "block-size",
            "random",
            "flush",
            "write-through",
            "buffered",
            "arrival",
            "burst",
            "size",
            "skew",
            "drift",
        ]);
        // A class too small for a stream of its own goes with the other.
        let classes = match log_ops / ops {
            ..0.01 => vec![("main", absorb(data, &self.log))],
            0.99.. => vec![("main", absorb(self.log.clone(), &data))],
            _ => {
                let mut log = self.log.clone();
                // A flush of the device covers all writes, so the log carries those that data cannot.
                let spare = data.flushes.saturating_sub(data.sum(|kind| kind == OpKind::Write).ops);
                (data.flushes, log.flushes) = (data.flushes - spare, log.flushes + spare);
                vec![("data", data), ("log", log)]
            }
        };
        for (name, class) in &classes {
            let share = class.sum(|_| true).ops as f64 / ops;
            let stream = Stream {
                name: (*name).to_owned(),
                target: (*name == "log").then(|| "log".to_owned()),
                rate_iops: iops.map(|iops| rounded(iops * share).clamp(0.001, 1e9)),
                ..Stream::default()
            };
            let streams = fit.streams(class, stream, share);
            fit.test.streams.extend(streams);
        }
        fit.notes.extend(iops.is_none().then(|| {
            "The trace has no times, so the rate is unknown and the workload runs flat out."
                .to_owned()
        }));
        fit.notes.extend(
            (self.trims > 0)
                .then(|| format!("Left out of the workload: {}.", counted(self.trims, "trim"))),
        );
        fit.notes.extend((ops < 1000.0).then(|| {
            format!(
                "The fit rests on only {}. Observe for longer.",
                counted(ops as u64, "operation")
            )
        }));
        Some(fit)
    }

    /// One stream that describes all the I/O, for a replay.
    pub fn outline(&self) -> Stream {
        let all = absorb(self.data.clone(), &self.log);
        let is_buffered = all.buffered * 2 > self.ops();
        let mut entries = mix(&all, is_buffered);
        // The buffers must hold the largest operation, and the target must allow even a rare write.
        for op in [OpKind::Read, OpKind::Write]
            .into_iter()
            .filter(|op| all.sum(|kind| kind == *op).ops > 0)
        {
            let bytes =
                all.sizes.keys().filter(|key| key.0 == op).map(|key| key.1).max().unwrap_or(1);
            let bytes = if bytes * 2 > all.largest_bytes { all.largest_bytes } else { bytes }
                .next_multiple_of(4096)
                .min(MOST_BLOCK_BYTES);
            let is_covered = entries.iter().any(|entry| (entry.op, entry.bytes) == (op, bytes));
            entries.extend((!is_covered).then_some(MixEntry {
                op,
                bytes,
                pct: 0.001,
                random_pct: 100.0,
            }));
        }
        Stream {
            mix: entries,
            buffered: is_buffered,
            write_through: all.durable * 2 > all.sum(|kind| kind == OpKind::Write).ops,
            ..Stream::default()
        }
    }
}

fn absorb(mut class: Class, other: &Class) -> Class {
    other.sizes.iter().for_each(|(key, size)| class.sizes.entry(*key).or_default().add(size));
    (class.flushes, class.buffered, class.durable) = (
        class.flushes + other.flushes,
        class.buffered + other.buffered,
        class.durable + other.durable,
    );
    class.largest_bytes = class.largest_bytes.max(other.largest_bytes);
    class
}

impl Fit {
    /// `share` is the class's share of all operations.
    fn streams(&mut self, class: &Class, mut stream: Stream, share: f64) -> Vec<Stream> {
        let (all, writes) = (class.sum(|_| true), class.sum(|kind| kind == OpKind::Write).ops);
        stream.buffered = class.buffered * 2 > all.ops;
        stream.write_through = class.durable * 2 > writes;
        stream.mix = mix(class, stream.buffered);
        if all.placed == 0 {
            self.assumed("random", "the trace has no offsets");
        }
        if let Some(burstiness) = class.burstiness().filter(|_| stream.is_paced()) {
            stream.arrival = Arrival::poisson_if(burstiness > 0.3);
            // Bursts of n that come at random have a burstiness of 2n - 1. Too few would make the rate uncertain.
            stream.burst =
                Some(((burstiness + 1.0) / 2.0).min(all.ops as f64 / 2000.0).min(64.0).round()
                    as u32)
                .filter(|ops| *ops > 1);
        }
        self.set_depth(&mut stream, self.observed.depth.map(|depth| depth * share));
        if let Some(locality) = class.places.locality() {
            let bytes =
                locality.bytes.min(1 << 59).max(4 * stream.largest_block_bytes()).div_ceil(MIB);
            stream.size = Some(workload::Size::Bytes(rounded(bytes as f64) as u64 * MIB));
            self.observed.working_set_bytes =
                Some(locality.bytes.saturating_add(self.observed.working_set_bytes.unwrap_or(0)));
            let drift = locality
                .drift_pct
                .zip(self.observed.duration_s)
                .map(|(pct, duration_s)| rounded(pct * 60.0 / duration_s).min(1e6));
            self.observed.hottest_tenth_pct =
                self.observed.hottest_tenth_pct.or(locality.hottest_tenth_pct);
            self.observed.drift_pct_per_min = self.observed.drift_pct_per_min.or(drift);
            stream.skew = (stream.seeks() && !locality.zones.is_empty())
                .then_some(Skew::Zones(locality.zones));
            stream.drift_pct_per_min = drift.filter(|pct| *pct > 0.0 && stream.skew.is_some());
        }
        // A file system flushes before a durable write too, and the copy's will again.
        let flushes = Some(class.flushes).filter(|flushes| *flushes > 0 && !stream.write_through);
        if flushes > Some(writes + writes / 20) && writes > 0 {
            self.notes.push(
                "There were more flushes than writes. The workload flushes once for each write."
                    .to_owned(),
            );
        }
        flushing(stream, flushes.map(|flushes| writes as f64 / flushes as f64))
    }
}
