//! The settings of a simulated disk.

use iogauge_core::units::GIB;

/// Something that goes wrong with the disk. Times are in seconds on the virtual clock.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Incident {
    /// Nothing completes for a while.
    Stall { start_s: f64, duration_s: f64 },
    /// Every operation fails for a while.
    Outage { start_s: f64, duration_s: f64 },
    /// From then on, operations move only half of their bytes.
    ShortTransfers { start_s: f64 },
    /// The first operation from then on never completes.
    Hang { start_s: f64 },
    /// From then on, operations take `factor` times as long.
    Slowdown { start_s: f64, factor: f64 },
    /// Once this much has been written, writes take `factor` times as long.
    Cliff { written_bytes: u64, factor: f64 },
}

/// A read cache in the disk that drops the least recently used entry first.
#[derive(Debug, Clone, Copy)]
pub struct ReadCache {
    /// Each entry holds 4 KiB.
    pub entries: usize,
    /// The service time of a cache hit.
    pub hit_ns: u64,
}

/// A limit on the rate, as a token bucket. A disk that can burst has two: one for its baseline,
/// with a large bucket, and one for its top rate.
#[derive(Debug, Clone, Copy)]
pub struct Throttle {
    /// Whether a token is one byte. Otherwise it is one read or write.
    pub counts_bytes: bool,
    pub tokens_per_s: f64,
    pub bucket_tokens: f64,
}

/// A cache that completes writes before they reach the medium.
#[derive(Debug, Clone, Copy)]
pub struct WriteCache {
    /// The service time of a write that the cache takes.
    pub write_ns: u64,
    /// A cache that is not volatile also takes flushes, and writes that ask for write-through.
    pub is_volatile: bool,
}

#[derive(Debug, Clone)]
pub struct DiskModel {
    pub size_bytes: u64,
    /// How many operations the disk works on at once. The others wait in order.
    pub channels: u32,
    /// How many such disks the data is striped over, in chunks of 64 KiB.
    pub stripe_members: u32,
    pub service_ns: u64,
    pub flush_ns: u64,
    /// Whether service times vary exponentially around their mean. Otherwise they are fixed.
    pub random_service_times: bool,
    pub seed: u64,
    /// The share of our I/O that the disk's counters see, as if a cache above it served the rest.
    pub counted_share: f64,
    /// The rate at which another program reads from the disk.
    pub other_bytes_per_s: f64,
    /// The speed that the disk reports for its link. The simulation does not keep to it.
    pub link_bytes_per_s: Option<f64>,
    pub read_cache: Option<ReadCache>,
    /// Whether the read cache is in front of the throttles, so that its hits do not count.
    pub caches_before_throttles: bool,
    /// The speed of each channel. The time of the transfer is added to the service time.
    pub channel_bytes_per_s: Option<f64>,
    /// The service time of a read that starts where a recent read ended.
    pub read_ahead_ns: Option<u64>,
    pub write_cache: Option<WriteCache>,
    /// How many operations on the medium one write takes. A mirror needs 2.
    pub write_copies: u32,
    /// A write that starts in the middle of a sector of this size takes three times as long.
    pub physical_sector_bytes: u64,
    /// Whether zeros take no time to transfer.
    pub compresses: bool,
    /// Whether data that the disk has seen before takes no time to transfer.
    pub deduplicates: bool,
    pub throttles: Vec<Throttle>,
    /// Whether reads return what was written.
    pub stores_data: bool,
    /// Whether writes succeed without changing what is stored.
    pub drops_writes: bool,
    pub incidents: Vec<Incident>,
    /// Whether the disk keeps a list of every operation.
    pub records_ops: bool,
}

impl Default for DiskModel {
    fn default() -> Self {
        DiskModel {
            size_bytes: GIB,
            channels: 1024,
            stripe_members: 1,
            service_ns: 1_000_000,
            flush_ns: 1_000_000,
            random_service_times: false,
            seed: 0,
            counted_share: 1.0,
            other_bytes_per_s: 0.0,
            link_bytes_per_s: None,
            read_cache: None,
            caches_before_throttles: false,
            channel_bytes_per_s: None,
            read_ahead_ns: None,
            write_cache: None,
            write_copies: 1,
            physical_sector_bytes: 1,
            compresses: false,
            deduplicates: false,
            throttles: Vec::new(),
            stores_data: false,
            drops_writes: false,
            incidents: Vec::new(),
            records_ops: false,
        }
    }
}
