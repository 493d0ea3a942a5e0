//! The simulated disk: when each operation completes, and with what result.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use iogauge_core::schema::v1::evidence::DeviceCounts;
use iogauge_core::units::nanos;
use iogauge_core::workload::OpKind;
use rand::SeedableRng;
use rand_distr::{Distribution, Exp1};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::data_reduction::DataReducer;
use super::model::{DiskModel, Incident};
use super::read_cache::CachedPages;
use super::token_bucket::TokenBucket;
use crate::clock::NEVER;
use crate::op::{Op, OpError, OpResult};

pub const SECTOR_BYTES: usize = 512;
const STRIPE_CHUNK_BYTES: u64 = 64 << 10;
/// The disk reads ahead for this many sequential readers.
const READ_AHEAD_STREAMS: usize = 32;
/// A write that starts in the middle of a physical sector has to read, modify and write it.
const MISALIGNED_WRITE_FACTOR: u64 = 3;
/// `EIO`, the input/output error of Unix.
const OUTAGE_ERROR: OpError = OpError::System(5);

/// An operation as it reached the disk.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RecordedOp {
    pub arrival_ns: u64,
    pub kind: OpKind,
    pub offset: u64,
    pub bytes: u32,
    pub cache_hit: bool,
    pub priority_code: u16,
}

/// An operation that arrives at the disk.
pub(super) struct Request<'a> {
    pub op: &'a Op,
    /// The data of a write.
    pub data: &'a [u8],
    pub is_write_through: bool,
    pub arrival_ns: u64,
}

/// When an operation will complete, and how.
#[derive(Debug, Clone, Copy)]
pub(super) struct Response {
    pub completion_ns: u64,
    pub result: OpResult,
}

/// What an operation asks of the disk's channels.
struct Work {
    mean_service_ns: f64,
    /// How many channels each do that work.
    copies: u32,
}

#[derive(Debug)]
pub struct SimulatedDisk {
    pub model: DiskModel,
    /// This stays empty unless the model says `records_ops`.
    pub recorded_ops: Vec<RecordedOp>,
    /// The stored sectors of 512 bytes, by their offset.
    pub sectors: BTreeMap<u64, Vec<u8>>,
    cached_pages: CachedPages,
    /// The offsets at which the latest reads ended, newest first.
    recent_read_ends: VecDeque<u64>,
    data_reducer: DataReducer,
    token_buckets: Vec<TokenBucket>,
    /// For each member of the stripe: when each of its channels is next free.
    channel_free_times_ns: Vec<BinaryHeap<Reverse<u64>>>,
    rng: Xoshiro256PlusPlus,
    true_counts: DeviceCounts,
}

/// A handle to a disk, which its store and all backends on it share.
#[derive(Debug, Clone)]
pub struct SharedDisk(Arc<Mutex<SimulatedDisk>>);

impl SharedDisk {
    pub fn new(model: DiskModel) -> Self {
        SharedDisk(Arc::new(Mutex::new(SimulatedDisk::new(model))))
    }

    pub fn lock(&self) -> MutexGuard<'_, SimulatedDisk> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SimulatedDisk {
    fn new(model: DiskModel) -> Self {
        let free_channels = (0..model.channels).map(|_| Reverse(0)).collect();
        SimulatedDisk {
            recorded_ops: Vec::new(),
            sectors: BTreeMap::new(),
            cached_pages: CachedPages::default(),
            recent_read_ends: VecDeque::new(),
            data_reducer: DataReducer::default(),
            token_buckets: model.throttles.iter().copied().map(TokenBucket::new).collect(),
            channel_free_times_ns: vec![free_channels; model.stripe_members.max(1) as usize],
            rng: SeedableRng::seed_from_u64(model.seed),
            true_counts: DeviceCounts::default(),
            model,
        }
    }

    pub(crate) fn add_token_bucket(&mut self, bucket: TokenBucket) {
        self.token_buckets.push(bucket);
    }

    pub(super) fn accept(&mut self, request: &Request<'_>) -> Response {
        let Request { op, arrival_ns, .. } = *request;
        let cache_hit_ns = self.access_read_cache(op);
        if self.model.records_ops {
            let Op { kind, offset, bytes, priority_code, .. } = *op;
            let cache_hit = cache_hit_ns.is_some();
            self.recorded_ops.push(RecordedOp {
                arrival_ns,
                kind,
                offset,
                bytes,
                cache_hit,
                priority_code,
            });
        }
        if self.take_hang(arrival_ns) {
            return Response { completion_ns: NEVER, result: Ok(0) };
        }
        let skips_throttles = cache_hit_ns.is_some() && self.model.caches_before_throttles;
        let admitted_ns =
            if skips_throttles { arrival_ns } else { self.pass_throttles(op, arrival_ns) };
        let work = match op.kind {
            OpKind::Write => self.write_work(request),
            OpKind::Flush => self.flush_work(),
            _ => self.read_work(op, cache_hit_ns),
        };
        // The operation completes with its slowest copy.
        let mut response = self.serve(op, work.mean_service_ns, admitted_ns);
        for _ in 1..work.copies {
            let copy = self.serve(op, work.mean_service_ns, admitted_ns);
            if copy.completion_ns > response.completion_ns {
                response = copy;
            }
        }
        response
    }

    /// Every operation brings its range into the cache. Returns the service time if it is a read
    /// that hits the cache.
    fn access_read_cache(&mut self, op: &Op) -> Option<u64> {
        let cache = self.model.read_cache?;
        let is_hit = self.cached_pages.access(op.offset, op.bytes, cache.entries);
        (is_hit && op.kind == OpKind::Read).then_some(cache.hit_ns)
    }

    /// Whether a hang is due. Each hang takes only one operation, so it is then removed.
    fn take_hang(&mut self, now_ns: u64) -> bool {
        let due_hang = self.model.incidents.iter().position(
            |incident| matches!(incident, Incident::Hang { start_s } if now_ns >= nanos(*start_s)),
        );
        let Some(incident_index) = due_hang else { return false };
        self.model.incidents.remove(incident_index);
        true
    }

    /// Returns the time at which all throttles have let the operation through.
    fn pass_throttles(&mut self, op: &Op, arrival_ns: u64) -> u64 {
        if !op.kind.moves_data() {
            return arrival_ns;
        }
        let admitted_ns =
            self.token_buckets.iter().map(TokenBucket::next_open_ns).fold(arrival_ns, u64::max);
        for bucket in &self.token_buckets {
            bucket.take_tokens(admitted_ns, op.bytes);
        }
        admitted_ns
    }

    fn transfer_ns(&self, bytes: usize) -> f64 {
        self.model.channel_bytes_per_s.map_or(0.0, |bytes_per_s| bytes as f64 / bytes_per_s * 1e9)
    }

    fn write_work(&mut self, request: &Request<'_>) -> Work {
        let model = &self.model;
        let bytes = if model.compresses || model.deduplicates {
            self.data_reducer.remaining_bytes(request.data, model)
        } else {
            request.op.bytes as usize
        };
        let cache =
            model.write_cache.filter(|cache| !(cache.is_volatile && request.is_write_through));
        let mut service_ns = cache.map_or(model.service_ns, |cache| cache.write_ns);
        if !request.op.offset.is_multiple_of(model.physical_sector_bytes) {
            service_ns *= MISALIGNED_WRITE_FACTOR;
        }
        Work {
            mean_service_ns: service_ns as f64 + self.transfer_ns(bytes),
            copies: if cache.is_some() { 1 } else { model.write_copies },
        }
    }

    fn flush_work(&self) -> Work {
        let service_ns = match self.model.write_cache {
            Some(cache) if !cache.is_volatile => cache.write_ns,
            _ => self.model.flush_ns,
        };
        Work { mean_service_ns: service_ns as f64, copies: 1 }
    }

    /// Operations that are neither writes nor flushes are timed as reads.
    fn read_work(&mut self, op: &Op, cache_hit_ns: Option<u64>) -> Work {
        let read_ahead_ns =
            self.model.read_ahead_ns.filter(|_| self.recent_read_ends.contains(&op.offset));
        self.recent_read_ends.truncate(READ_AHEAD_STREAMS - 1);
        self.recent_read_ends.push_front(op.offset + u64::from(op.bytes));
        let service_ns = cache_hit_ns.or(read_ahead_ns).unwrap_or(self.model.service_ns);
        Work { mean_service_ns: service_ns as f64 + self.transfer_ns(op.bytes as usize), copies: 1 }
    }

    /// Gives an operation the channel that is free first, and applies the incidents to it.
    fn serve(&mut self, op: &Op, mean_service_ns: f64, admitted_ns: u64) -> Response {
        let member_index =
            (op.offset / STRIPE_CHUNK_BYTES) as usize % self.channel_free_times_ns.len();
        let channels = &mut self.channel_free_times_ns[member_index];
        let channel_free_ns = channels.pop().map_or(0, |Reverse(free_ns)| free_ns);
        let mut start_ns = admitted_ns.max(channel_free_ns);
        let mut service_ns = mean_service_ns;
        if self.model.random_service_times {
            service_ns *= Distribution::<f64>::sample(&Exp1, &mut self.rng);
        }
        let mut result = Ok(op.bytes);
        for incident in &self.model.incidents {
            let starts_within = |start_s: f64, duration_s: f64| {
                (nanos(start_s)..nanos(start_s + duration_s)).contains(&start_ns)
            };
            match *incident {
                Incident::Stall { start_s, duration_s } if starts_within(start_s, duration_s) => {
                    start_ns = nanos(start_s + duration_s);
                }
                Incident::Outage { start_s, duration_s } if starts_within(start_s, duration_s) => {
                    result = Err(OUTAGE_ERROR);
                }
                Incident::ShortTransfers { start_s } if start_ns >= nanos(start_s) => {
                    result = result.map(|bytes| bytes / 2);
                }
                Incident::Slowdown { start_s, factor } if start_ns >= nanos(start_s) => {
                    service_ns *= factor;
                }
                Incident::Cliff { written_bytes, factor }
                    if op.kind == OpKind::Write
                        && self.true_counts.write_bytes >= written_bytes =>
                {
                    service_ns *= factor;
                }
                _ => {}
            }
        }
        let completion_ns = start_ns + (service_ns as u64).max(1);
        channels.push(Reverse(completion_ns));
        Response { completion_ns, result }
    }

    /// An operation takes effect at the moment when it completes.
    pub(super) fn complete(&mut self, op: &Op, result: OpResult, buffer: &mut [u8]) {
        let moved_bytes = result.unwrap_or(0);
        if self.model.stores_data {
            self.move_data(op, &mut buffer[..moved_bytes as usize]);
        }
        match op.kind {
            OpKind::Read => {
                self.true_counts.read_ops += 1;
                self.true_counts.read_bytes += u64::from(moved_bytes);
            }
            OpKind::Write => {
                self.true_counts.write_ops += 1;
                self.true_counts.write_bytes += u64::from(moved_bytes);
            }
            _ => {}
        }
    }

    fn move_data(&mut self, op: &Op, buffer: &mut [u8]) {
        let offsets = (op.offset..).step_by(SECTOR_BYTES);
        for (sector, offset) in buffer.chunks_mut(SECTOR_BYTES).zip(offsets) {
            match (op.kind, self.sectors.get(&offset)) {
                (OpKind::Write, _) if self.model.drops_writes => {}
                (OpKind::Write, _) => {
                    self.sectors.insert(offset, sector.to_vec());
                }
                (OpKind::Read, Some(stored)) => sector.copy_from_slice(stored),
                _ => sector.fill(0),
            }
        }
    }

    pub fn written_bytes(&self) -> u64 {
        self.true_counts.write_bytes
    }

    /// What the disk's counters show, which the model can make differ from the truth.
    pub(super) fn reported_counts(&self, now_ns: u64) -> DeviceCounts {
        let counted = |true_count: u64| (true_count as f64 * self.model.counted_share) as u64;
        let other_read_bytes = (self.model.other_bytes_per_s * now_ns as f64 / 1e9) as u64;
        DeviceCounts {
            read_ops: counted(self.true_counts.read_ops),
            read_bytes: counted(self.true_counts.read_bytes) + other_read_bytes,
            write_ops: counted(self.true_counts.write_ops),
            write_bytes: counted(self.true_counts.write_bytes),
            ..DeviceCounts::default()
        }
    }
}
