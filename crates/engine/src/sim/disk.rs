//! The model of a disk: when each operation completes, and how.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::rc::Rc;

use iogauge_core::evidence::DeviceCounts;
use iogauge_core::units::nanos;
use iogauge_core::workload::OpKind;
use rand::SeedableRng;
use rand_distr::{Distribution, Exp1};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::parts::{Bucket, Pages, Reducer};
use super::{DiskModel, Incident};
use crate::backend::Op;
use crate::board::NEVER;

const EIO: i32 = 5;

/// An operation as it reached the disk.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Record {
    pub at_ns: u64,
    pub kind: OpKind,
    pub offset: u64,
    pub bytes: u32,
    pub cache_hit: bool,
}

#[derive(Debug)]
pub struct Disk {
    pub(super) name: String,
    pub model: DiskModel,
    pub records: Vec<Record>,
    /// Stored sectors of 512 bytes, by their offset.
    pub sectors: BTreeMap<u64, Vec<u8>>,
    cached: Pages,
    /// Where the last reads ended.
    read_ends: VecDeque<u64>,
    reducer: Reducer,
    /// Other disks may draw on these too.
    pub(super) buckets: Vec<Rc<RefCell<Bucket>>>,
    /// When each of each member's channels is next free.
    channels: Vec<BinaryHeap<Reverse<u64>>>,
    rng: Xoshiro256PlusPlus,
    counts: DeviceCounts,
}

impl Disk {
    pub(super) fn new(name: String, model: DiskModel) -> Self {
        let channels =
            vec![(0..model.channels).map(|_| Reverse(0)).collect(); model.members.max(1) as usize];
        Disk {
            name,
            rng: SeedableRng::seed_from_u64(model.seed),
            buckets: model.throttles.iter().map(|own| Rc::new(Bucket::new(*own).into())).collect(),
            model,
            records: Vec::new(),
            sectors: BTreeMap::new(),
            cached: Pages::default(),
            read_ends: VecDeque::new(),
            reducer: Reducer::default(),
            channels,
            counts: DeviceCounts::default(),
        }
    }

    /// Takes an operation. Returns when it completes, and its result.
    pub(super) fn accept(
        &mut self,
        op: &Op,
        data: &[u8],
        is_through: bool,
        now_ns: u64,
    ) -> (u64, i32) {
        let holds = |entries| self.cached.look_up(op.offset, op.bytes, entries);
        let is_held = self.model.cache.map(|cache| cache.entries).is_some_and(holds);
        let hit_ns = self
            .model
            .cache
            .filter(|_| is_held && op.kind == OpKind::Read)
            .map(|cache| cache.hit_ns);
        if self.model.records {
            self.records.push(Record {
                at_ns: now_ns,
                kind: op.kind,
                offset: op.offset,
                bytes: op.bytes,
                cache_hit: hit_ns.is_some(),
            });
        }
        let hangs = |incident: &Incident| matches!(incident, Incident::Hang { at_s } if now_ns >= nanos(*at_s));
        if let Some(at) = self.model.incidents.iter().position(hangs) {
            self.model.incidents.remove(at);
            return (NEVER, 0);
        }
        let admitted_ns = self.admit(op, now_ns);
        let (service_ns, copies) = self.work(op, data, is_through, hit_ns);
        let copies = (0..copies).map(|_| self.serve(op, service_ns, admitted_ns));
        copies.max().unwrap_or_default()
    }

    /// When the throttles let an operation through.
    fn admit(&mut self, op: &Op, now_ns: u64) -> u64 {
        let buckets = || self.buckets.iter().filter(|_| op.kind.moves_data());
        let at_ns = buckets().map(|bucket| bucket.borrow().opens_ns()).fold(now_ns, u64::max);
        buckets().for_each(|bucket| bucket.borrow_mut().spend(at_ns, op.bytes));
        at_ns
    }

    /// The mean time for which an operation takes a channel, and how many channels.
    fn work(&mut self, op: &Op, data: &[u8], is_through: bool, hit_ns: Option<u64>) -> (f64, u32) {
        let model = &self.model;
        let cache = model
            .write_cache
            .filter(|cache| !cache.is_volatile || (op.kind == OpKind::Write && !is_through));
        let (cached_ns, mut bytes) = (cache.map(|cache| cache.write_ns), op.bytes as usize);
        let (own_ns, copies) = match op.kind {
            OpKind::Flush => (cached_ns.unwrap_or(model.flush_ns), 1),
            OpKind::Write => {
                if model.compresses || model.dedupes {
                    bytes = self.reducer.left_bytes(data, model.compresses, model.dedupes);
                }
                let passes =
                    if op.offset.is_multiple_of(model.physical_sector_bytes) { 1 } else { 3 };
                (
                    passes * cached_ns.unwrap_or(model.service_ns),
                    cached_ns.map_or(model.write_copies, |_| 1),
                )
            }
            _ => {
                let ahead_ns = model.read_ahead_ns.filter(|_| self.read_ends.contains(&op.offset));
                self.read_ends.truncate(31);
                self.read_ends.push_front(op.offset + u64::from(op.bytes));
                (hit_ns.or(ahead_ns).unwrap_or(model.service_ns), 1)
            }
        };
        (
            own_ns as f64 + model.channel_bytes_per_s.map_or(0.0, |rate| bytes as f64 / rate * 1e9),
            copies,
        )
    }

    fn serve(&mut self, op: &Op, mut service_ns: f64, from_ns: u64) -> (u64, i32) {
        let member = (op.offset >> 16) as usize % self.channels.len();
        let mut start_ns = self.channels[member].pop().map_or(from_ns, |free| free.0.max(from_ns));
        if self.model.varies {
            service_ns *= Distribution::<f64>::sample(&Exp1, &mut self.rng);
        }
        let mut result = op.bytes as i32;
        for incident in &self.model.incidents {
            let during =
                |at_s: f64, for_s: f64| (nanos(at_s)..nanos(at_s + for_s)).contains(&start_ns);
            match *incident {
                Incident::Stall { at_s, for_s } if during(at_s, for_s) => {
                    start_ns = nanos(at_s + for_s)
                }
                Incident::Outage { at_s, for_s } if during(at_s, for_s) => result = -EIO,
                Incident::ShortTransfers { at_s } if start_ns >= nanos(at_s) => result /= 2,
                Incident::Slowdown { at_s, factor } if start_ns >= nanos(at_s) => {
                    service_ns *= factor
                }
                Incident::Cliff { written_bytes, factor }
                    if op.kind == OpKind::Write && self.counts.write_bytes >= written_bytes =>
                {
                    service_ns *= factor
                }
                _ => {}
            }
        }
        let done_ns = start_ns + (service_ns as u64).max(1);
        self.channels[member].push(Reverse(done_ns));
        (done_ns, result)
    }

    /// An operation takes effect when it completes.
    pub(super) fn complete(&mut self, op: &Op, result: i32, buffer: &mut [u8]) {
        let moved = if self.model.stores { result.max(0) as usize } else { 0 };
        for (sector, offset) in buffer[..moved].chunks_mut(512).zip((op.offset..).step_by(512)) {
            match (op.kind, self.sectors.get(&offset)) {
                (OpKind::Write, _) => drop(self.sectors.insert(offset, sector.to_vec())),
                (OpKind::Read, Some(stored)) => sector.copy_from_slice(stored),
                _ => sector.fill(0),
            }
        }
        let (ops, bytes) = match op.kind {
            OpKind::Read => (&mut self.counts.read_ops, &mut self.counts.read_bytes),
            OpKind::Write => (&mut self.counts.write_ops, &mut self.counts.write_bytes),
            _ => return,
        };
        *ops += 1;
        *bytes += result.max(0) as u64;
    }

    pub fn written_bytes(&self) -> u64 {
        self.counts.write_bytes
    }

    pub(super) fn counters(&self, now_ns: u64) -> DeviceCounts {
        let seen = |count: u64| (count as f64 * self.model.counted_share) as u64;
        DeviceCounts {
            read_ops: seen(self.counts.read_ops),
            read_bytes: seen(self.counts.read_bytes)
                + (self.model.other_bytes_per_s * now_ns as f64 / 1e9) as u64,
            write_ops: seen(self.counts.write_ops),
            write_bytes: seen(self.counts.write_bytes),
            ..DeviceCounts::default()
        }
    }
}
