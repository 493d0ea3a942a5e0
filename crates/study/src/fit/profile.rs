//! Takes operations one by one, in bounded memory.

use std::collections::HashMap;

use iogauge_core::observe::{FileUse, Io, KindUse, Names};
use iogauge_core::units::NS_PER_S;
use iogauge_core::workload::OpKind;

use super::locality::{Places, Runs};
use super::reuse::Reuse;

/// Sizes beyond this many are rounded to three bits.
const EXACT_SIZES: usize = 2000;
const MOST_SECONDS: usize = 1 << 17;
const FLUSHED_TAILS: usize = 8;

#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub ops: u64,
    pub bytes: f64,
    /// Those with an offset, those that went on from another, and those that did so by chance.
    pub placed: u64,
    pub sequential: u64,
    pub chance: u64,
}

impl Size {
    pub fn add(&mut self, other: &Size) {
        (self.ops, self.bytes, self.placed) =
            (self.ops + other.ops, self.bytes + other.bytes, self.placed + other.placed);
        (self.sequential, self.chance) =
            (self.sequential + other.sequential, self.chance + other.chance);
    }

    pub fn random_pct(&self) -> Option<f64> {
        let seeks = (self.placed - self.sequential) as f64;
        // If everything looks sequential by chance too, the working set is tiny and the question idle.
        (self.placed > 0)
            .then(|| 100.0 * seeks / ((self.placed - self.chance) as f64).max(seeks).max(1.0))
    }
}

/// The I/O of one kind of use: data, or a log.
#[derive(Debug, Clone, Default)]
pub struct Class {
    pub sizes: HashMap<(OpKind, u64), Size>,
    pub largest_bytes: u64,
    pub flushes: u64,
    pub buffered: u64,
    pub durable: u64,
    /// The number of latencies, and their sum.
    pub timed: (u64, f64),
    /// The gaps between operations: their number, sum and sum of squares.
    pub gaps: (u64, f64, f64),
    last_ns: Option<u64>,
    pub places: Places,
}

impl Class {
    fn take(&mut self, io: &Io, (is_sequential, is_chance): (bool, bool)) {
        let shift =
            if self.sizes.len() < EXACT_SIZES { 0 } else { io.bytes.ilog2().saturating_sub(2) };
        let own = Size {
            ops: 1,
            bytes: io.bytes as f64,
            placed: io.offset.is_some().into(),
            sequential: is_sequential.into(),
            chance: is_chance.into(),
        };
        self.sizes.entry((io.kind, io.bytes >> shift << shift)).or_default().add(&own);
        self.largest_bytes = self.largest_bytes.max(io.bytes);
        self.buffered += u64::from(io.buffered);
        self.durable += u64::from(io.durable && io.kind == OpKind::Write);
        if let Some(latency_ns) = io.latency_ns {
            self.timed = (self.timed.0 + 1, self.timed.1 + latency_ns as f64);
        }
        if let Some((last_ns, at_ns)) = std::mem::replace(&mut self.last_ns, io.at_ns).zip(io.at_ns)
        {
            let gap = at_ns.saturating_sub(last_ns) as f64;
            self.gaps = (self.gaps.0 + 1, self.gaps.1 + gap, self.gaps.2 + gap * gap);
        }
        self.places.take(io, !is_sequential);
    }

    pub fn sum(&self, wanted: impl Fn(OpKind) -> bool) -> Size {
        let mut sum = Size::default();
        self.sizes.iter().filter(|(key, _)| wanted(key.0)).for_each(|(_, size)| sum.add(size));
        sum
    }

    pub fn burstiness(&self) -> Option<f64> {
        let (count, sum, squares) = self.gaps;
        (count >= 20 && sum > 0.0).then(|| (squares * count as f64 / sum / sum - 1.0).max(0.0))
    }
}

/// A write: its space, start and end.
type Extent = (u64, u64, u64);

#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub(super) data: Class,
    /// Writes that go on where a flushed write ended.
    pub(super) log: Class,
    pub(super) trims: u64,
    pub(super) span_ns: Option<(u64, u64)>,
    /// Operations in each stretch of `2^stretch` seconds.
    seconds: Vec<u32>,
    stretch: u32,
    runs: Runs,
    tails: [Option<Extent>; FLUSHED_TAILS],
    next_tail: usize,
    /// The last write of data, and the space of any write to a log, since the last flush.
    unflushed: (Option<Extent>, Option<u64>),
    was_log_flushed: bool,
    files: HashMap<u64, [KindUse; 3]>,
    pub(super) reuse: Option<Reuse>,
}

impl Profile {
    /// Also works out cache hit rates, which takes longer.
    pub fn following_reuse(follows: bool) -> Profile {
        Profile { reuse: follows.then(Reuse::default), ..Profile::default() }
    }

    pub fn ops(&self) -> u64 {
        self.data.sum(|_| true).ops + self.log.sum(|_| true).ops
    }

    pub fn take(&mut self, io: &Io) {
        match io.kind {
            OpKind::Flush => self.flushed(io.space),
            OpKind::Read | OpKind::Write if io.bytes > 0 => {
                let order = self.runs.take(io);
                if self.is_log(io) {
                    self.log.take(io, (true, false))
                } else {
                    self.data.take(io, order)
                }
                io.at_ns.into_iter().for_each(|at_ns| self.count_in_time(at_ns));
                self.reuse.iter_mut().for_each(|reuse| reuse.take(io));
            }
            kind => return self.trims += u64::from(kind == OpKind::Trim),
        }
        if io.space != 0 {
            let space = if self.files.len() < Names::MOST || self.files.contains_key(&io.space) {
                io.space
            } else {
                u64::MAX
            };
            let own = &mut self.files.entry(space).or_default()[io.kind as usize];
            (own.ops, own.bytes) = (own.ops + 1, own.bytes.saturating_add(io.bytes));
            own.time_ns =
                io.latency_ns.map(|ns| ns.saturating_add(own.time_ns.unwrap_or(0))).or(own.time_ns);
        }
    }

    fn is_log(&mut self, io: &Io) -> bool {
        let Some(start) = io.offset.filter(|_| io.kind == OpKind::Write) else { return false };
        let own = (io.space, start, start.saturating_add(io.bytes));
        // A log also writes its last page again.
        let tail = self
            .tails
            .iter_mut()
            .flatten()
            .find(|tail| tail.0 == own.0 && (tail.1..=tail.2).contains(&start));
        let is_log = tail.map(|tail| *tail = own).is_some();
        match (is_log, io.durable) {
            (true, _) => self.unflushed.1 = Some(io.space),
            (false, true) => self.remember(own),
            (false, false) => self.unflushed.0 = Some(own),
        }
        is_log
    }

    fn remember(&mut self, tail: Extent) {
        self.tails[self.next_tail] = Some(tail);
        self.next_tail = (self.next_tail + 1) % FLUSHED_TAILS;
    }

    fn flushed(&mut self, space: u64) {
        if self.unflushed.1.take_if(|own| *own == space).is_some() {
            self.was_log_flushed = true;
        } else if let Some(write) = self.unflushed.0.take_if(|write| write.0 == space) {
            self.was_log_flushed = false;
            self.remember(write);
        }
        if self.was_log_flushed { &mut self.log } else { &mut self.data }.flushes += 1;
    }

    fn count_in_time(&mut self, at_ns: u64) {
        let (first_ns, last_ns) = self.span_ns.get_or_insert((at_ns, at_ns));
        *last_ns = at_ns.max(*last_ns);
        let second = at_ns.saturating_sub(*first_ns) / NS_PER_S;
        while (second >> self.stretch) as usize >= MOST_SECONDS {
            self.seconds = self
                .seconds
                .chunks(2)
                .map(|pair| pair.iter().fold(0u32, |sum, ops| sum.saturating_add(*ops)))
                .collect();
            self.stretch += 1;
        }
        let at = (second >> self.stretch) as usize;
        self.seconds.resize(self.seconds.len().max(at + 1), 0);
        self.seconds[at] = self.seconds[at].saturating_add(1);
    }

    pub(super) fn peak_iops(&self) -> Option<f64> {
        self.seconds.iter().max().map(|ops| f64::from(*ops) / 2f64.powi(self.stretch as i32))
    }

    /// The files that took the most time, or else had the most operations.
    pub fn files(&self, names: &Names, most: usize) -> Vec<FileUse> {
        let mut files = Vec::from_iter(&self.files);
        let weight = |kinds: &[KindUse; 3]| {
            kinds.iter().fold((0u64, 0), |sum, own| {
                (sum.0.saturating_add(own.time_ns.unwrap_or(0)), sum.1 + own.ops)
            })
        };
        files.sort_by_key(|(space, kinds)| (std::cmp::Reverse(weight(kinds)), **space));
        let file = |(space, kinds): (&u64, &[KindUse; 3])| FileUse {
            path: names.get(*space).unwrap_or("(a file that could not be named)").to_owned(),
            kinds: OpKind::ALL
                .map(OpKind::name)
                .into_iter()
                .zip(*kinds)
                .filter(|(_, own)| own.ops > 0)
                .collect(),
        };
        files.into_iter().take(most).map(file).collect()
    }
}
