//! The model of a disk: when each operation completes, and how.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use iogauge_core::evidence::DeviceCounts;
use iogauge_core::units::{GIB, nanos};
use iogauge_core::workload::OpKind;
use rand::SeedableRng;
use rand_distr::{Distribution, Exp1};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::backend::Op;
use crate::board::NEVER;

const EIO: i32 = 5;

/// Something that goes wrong. Times are seconds on the virtual clock.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Incident {
    /// Nothing completes for a while.
    Stall { at_s: f64, for_s: f64 },
    /// Every operation fails for a while.
    Outage { at_s: f64, for_s: f64 },
    /// From then on, operations move only half of their bytes.
    ShortTransfers { at_s: f64 },
    /// The first operation from then on never completes.
    Hang { at_s: f64 },
    /// From then on, operations take this many times as long.
    Slowdown { at_s: f64, factor: f64 },
    /// Once this much is written, operations take this many times as long.
    Cliff { written_bytes: u64, factor: f64 },
}

/// A cache in the disk that drops what was used longest ago. It knows operations by their offset.
#[derive(Debug, Clone, Copy)]
pub struct Cache {
    pub entries: usize,
    pub hit_ns: u64,
}

#[derive(Debug, Clone)]
pub struct DiskModel {
    pub size_bytes: u64,
    /// How many operations it works on at once. The rest queue in order.
    pub channels: u32,
    /// How many such disks it is striped over, in chunks of 64 KiB.
    pub members: u32,
    pub service_ns: u64,
    pub flush_ns: u64,
    /// Service times vary exponentially around their mean, instead of being fixed.
    pub varies: bool,
    pub seed: u64,
    /// The share of our I/O that its counters see. A cache above it has the rest.
    pub counted_share: f64,
    /// What someone else reads from it.
    pub other_bytes_per_s: f64,
    pub link_bytes_per_s: Option<f64>,
    pub cache: Option<Cache>,
    /// Whether reads return what was written.
    pub stores: bool,
    pub incidents: Vec<Incident>,
    /// Whether to keep a record of every operation.
    pub records: bool,
}

impl Default for DiskModel {
    fn default() -> Self {
        DiskModel {
            size_bytes: GIB,
            channels: 1024,
            members: 1,
            service_ns: 1_000_000,
            flush_ns: 1_000_000,
            varies: false,
            seed: 0,
            counted_share: 1.0,
            other_bytes_per_s: 0.0,
            link_bytes_per_s: None,
            cache: None,
            stores: false,
            incidents: Vec::new(),
            records: false,
        }
    }
}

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
    /// The cache's offsets by their last use, and the other way round.
    by_use: BTreeMap<u64, u64>,
    by_offset: BTreeMap<u64, u64>,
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
            model,
            records: Vec::new(),
            sectors: BTreeMap::new(),
            by_use: BTreeMap::new(),
            by_offset: BTreeMap::new(),
            channels,
            counts: DeviceCounts::default(),
        }
    }

    /// Takes an operation. Returns when it completes, and its result.
    pub(super) fn accept(&mut self, op: &Op, now_ns: u64) -> (u64, i32) {
        let hit_ns = self
            .model
            .cache
            .filter(|cache| self.look_up(op.offset, cache.entries))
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
        let member = (op.offset >> 16) as usize % self.channels.len();
        let mut start_ns = self.channels[member].pop().map_or(now_ns, |free| free.0.max(now_ns));
        let mut service_ns = if op.kind == OpKind::Flush {
            self.model.flush_ns
        } else {
            hit_ns.unwrap_or(self.model.service_ns)
        } as f64;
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
                    if self.counts.write_bytes >= written_bytes =>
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

    /// Returns whether the cache held the offset. It does afterwards.
    fn look_up(&mut self, offset: u64, entries: usize) -> bool {
        let used = self.by_use.last_key_value().map_or(0, |(used, _)| used + 1);
        self.by_use.insert(used, offset);
        let before =
            self.by_offset.insert(offset, used).and_then(|before| self.by_use.remove(&before));
        if let Some((_, oldest)) =
            (self.by_use.len() > entries).then(|| self.by_use.pop_first()).flatten()
        {
            self.by_offset.remove(&oldest);
        }
        before.is_some()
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

    pub(super) fn counters(&self, now_ns: u64) -> DeviceCounts {
        let seen = |count: u64| (count as f64 * self.model.counted_share) as u64;
        DeviceCounts {
            read_ops: seen(self.counts.read_ops),
            read_bytes: seen(self.counts.read_bytes)
                + (self.model.other_bytes_per_s * now_ns as f64 / 1e9) as u64,
            write_ops: seen(self.counts.write_ops),
            write_bytes: seen(self.counts.write_bytes),
            busy_ns: None,
        }
    }
}
