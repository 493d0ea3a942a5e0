//! Where I/O goes: sequential runs, the working set, its hot parts, and their drift.

use std::collections::BTreeMap;

use iogauge_core::observe::Io;
use iogauge_core::workload::Zone;

const RUN_SLOTS: usize = 1 << 13;
/// An operation is sequential if it starts where one of this many earlier ones ended.
const RECENT_OPS: u64 = 256;
const MOST_PLACES: usize = 1 << 17;
/// Extents grow until they hold this many sampled operations on average, so that cold ones are seen too.
const OPS_PER_EXTENT: usize = 32;

pub fn hash(space: u64, offset: u64) -> u64 {
    let mixed = (space.rotate_left(29) ^ offset).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// The ends of recent operations, each with its number. Several readers can be interleaved.
#[derive(Debug, Clone, Default)]
pub struct Runs {
    ends: Vec<(u64, u64)>,
    count: u64,
}

impl Runs {
    /// Whether it goes on from another; and whether a place nearby would have seemed to, which is chance.
    pub fn take(&mut self, io: &Io) -> (bool, bool) {
        let Some(offset) = io.offset else { return (false, false) };
        self.ends.resize(RUN_SLOTS, (1, 0));
        self.count += 1;
        let slot = |key: u64| (key >> 40) as usize % RUN_SLOTS;
        let is_end = |offset: u64| {
            let key = hash(io.space, offset);
            self.ends[slot(key)].0 == key && self.count <= self.ends[slot(key)].1
        };
        let found = (is_end(offset), is_end(offset.wrapping_add(io.bytes.wrapping_mul(7))));
        let key = hash(io.space, offset.wrapping_add(io.bytes));
        // A slow reader stays known among fast ones, for as long as its slot lasts.
        self.ends[slot(key)] =
            (key, self.count + if found.0 { 8 * RECENT_OPS } else { RECENT_OPS });
        found
    }
}

#[derive(Debug, Clone, Copy)]
struct Place {
    space: u64,
    offset: u64,
    bytes: u64,
    seeks: bool,
}

/// A fair sample of the operations, in order of time.
#[derive(Debug, Clone, Default)]
pub struct Places {
    sample: Vec<(u64, Place)>,
    count: u64,
    halvings: u32,
}

#[derive(Debug, Default)]
pub struct Locality {
    pub bytes: u64,
    /// Empty if the seeks are even, or too few to tell.
    pub zones: Vec<Zone>,
    pub hottest_tenth_pct: Option<f64>,
    /// Over the whole time observed, as a share of the working set.
    pub drift_pct: Option<f64>,
}

impl Places {
    pub fn take(&mut self, io: &Io, seeks: bool) {
        self.count += 1;
        // By lot, since a fixed step could fall in with the rhythm of the I/O.
        let lot = hash(1, self.count);
        if let Some(offset) = io.offset.filter(|_| lot.leading_zeros() >= self.halvings) {
            self.sample.push((lot, Place { space: io.space, offset, bytes: io.bytes, seeks }));
        }
        if self.sample.len() >= MOST_PLACES {
            self.halvings += 1;
            self.sample.retain(|(lot, _)| lot.leading_zeros() >= self.halvings);
        }
    }

    /// Each extent's number, first byte and end.
    fn extents(&self, shift: u32) -> BTreeMap<(u64, u64), (usize, u64, u64)> {
        let mut extents = BTreeMap::new();
        for (_, place) in &self.sample {
            let (number, end) = (extents.len(), place.offset.saturating_add(place.bytes));
            let extent = extents.entry((place.space, place.offset >> shift)).or_insert((
                number,
                place.offset,
                end,
            ));
            (extent.1, extent.2) = (extent.1.min(place.offset), extent.2.max(end));
        }
        extents
    }

    pub fn locality(&self) -> Option<Locality> {
        self.sample.first()?;
        let (shifts, files) = (Vec::from_iter(12..=40), self.extents(63).len());
        let shift = shifts[shifts
            .partition_point(|&shift| {
                self.extents(shift).len().saturating_sub(files) * OPS_PER_EXTENT > self.sample.len()
            })
            .min(shifts.len() - 1)];
        let extents = self.extents(shift);
        // A few operations in an extent span less than they were drawn from.
        let whole = |extent: &(usize, u64, u64)| {
            ((extent.2 - extent.1) as f64 * 1.06)
                .min(((extent.2 - extent.1).max(1 << shift)) as f64)
        };
        let bytes = extents.values().map(whole).sum::<f64>() as u64;
        let seeks = self.sample.iter().filter(|(_, place)| place.seeks);
        let seeks =
            Vec::from_iter(seeks.filter_map(|(_, place)| {
                Some(extents.get(&(place.space, place.offset >> shift))?.0)
            }));
        if extents.len() < 20 || seeks.len() < 8 * extents.len() {
            return Some(Locality { bytes, ..Locality::default() });
        }
        let drift_pct = drift_pct(&seeks, extents.len());
        // A hot set that moves is smeared over the whole time, so then only the start is looked at.
        let curve = curve(
            if drift_pct > Some(0.0) { &seeks[..seeks.len() / 8] } else { &seeks },
            None,
            extents.len(),
        );
        Some(Locality {
            bytes,
            zones: zones(&curve, if drift_pct > Some(0.0) { 1 } else { 3 }),
            hottest_tenth_pct: Some(100.0 * curve[extents.len().div_ceil(10)]),
            drift_pct,
        })
    }
}

/// The share of the seeks in the hottest 0, 1, 2... extents. Half of the seeks rank the extents,
/// and others are counted, so that luck does not pass for heat.
fn curve(seeks: &[usize], others: Option<&[usize]>, extents: usize) -> Vec<f64> {
    let counts = |seeks: &[usize], skipped: usize| {
        let mut counts = vec![0.0; extents];
        seeks.iter().skip(skipped).step_by(2).for_each(|&extent| counts[extent] += 1.0);
        counts
    };
    let (ranking, counted) = (counts(seeks, 0), counts(others.unwrap_or(seeks), 1));
    let mut order = Vec::from_iter(0..extents);
    order.sort_by(|&a, &b| {
        f64::total_cmp(&ranking[b], &ranking[a]).then(hash(0, a as u64).cmp(&hash(0, b as u64)))
    });
    let whole = counted.iter().sum::<f64>().max(1.0);
    let sums = order.iter().scan(0.0, |sum, &extent| {
        *sum += counted[extent];
        Some(*sum / whole)
    });
    std::iter::once(0.0).chain(sums).collect()
}

/// Where the curve is furthest above the straight line between two of its points, and by how much.
fn knee(curve: &[f64], from: usize, to: usize) -> (usize, f64) {
    let above = |at: usize| {
        curve[at]
            - curve[from]
            - (curve[to] - curve[from]) * (at - from) as f64 / (to - from) as f64
    };
    (from + 1..to)
        .map(|at| (at, above(at)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap_or((from, 0.0))
}

fn zones(curve: &[f64], most_cuts: usize) -> Vec<Zone> {
    let (extents, mut cuts) = (curve.len() - 1, vec![0, curve.len() - 1]);
    for least in [0.15, 0.08, 0.08].into_iter().take(most_cuts) {
        let Some((at, _)) = cuts
            .windows(2)
            .map(|ends| knee(curve, ends[0], ends[1]))
            .filter(|knee| knee.1 > least)
            .max_by(|a, b| a.1.total_cmp(&b.1))
        else {
            break;
        };
        cuts.push(at);
        cuts.sort_unstable();
    }
    let tenths = |share: f64| (1000.0 * share).round();
    let mut edges = Vec::from_iter(
        cuts.iter().map(|&at| (tenths(curve[at]), tenths(at as f64 / extents as f64))),
    );
    edges.dedup_by(|next, kept| next.1 == kept.1 && next.1 < 1000.0);
    edges.retain(|edge| edge.1 < 1000.0);
    edges.push((1000.0, 1000.0));
    let zones = edges.windows(2).map(|ends| Zone {
        io_pct: (ends[1].0 - ends[0].0) / 10.0,
        space_pct: (ends[1].1 - ends[0].1) / 10.0,
    });
    zones.filter(|_| edges.len() > 2).collect()
}

/// From how much of each eighth's hot set has cooled by the next. None without a hot set.
fn drift_pct(seeks: &[usize], extents: usize) -> Option<f64> {
    let parts = Vec::from_iter(seeks.chunks_exact(seeks.len() / 8));
    let moved = |pair: &[&[usize]]| {
        let (same, next) = (curve(pair[0], None, extents), curve(pair[0], Some(pair[1]), extents));
        let (hot, lead) = Some(knee(&same, 0, extents)).filter(|knee| knee.1 > 0.3)?;
        Some(((same[hot] - next[hot]) / lead, hot as f64 / extents as f64))
    };
    let moves: Vec<(f64, f64)> = parts.windows(2).map(moved).collect::<Option<_>>()?;
    let (cooled, space) = moves.iter().fold((0.0, 0.0), |sum, own| {
        (sum.0 + own.0 / moves.len() as f64, sum.1 + own.1 / moves.len() as f64)
    });
    Some(if cooled > 0.06 { 100.0 * 8.0 * cooled * space } else { 0.0 })
}
