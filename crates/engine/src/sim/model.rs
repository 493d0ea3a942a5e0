//! What a simulated disk is like.

use iogauge_core::units::GIB;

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
    /// Once this much is written, writes take this many times as long.
    Cliff { written_bytes: u64, factor: f64 },
}

/// A read cache in the disk that drops what was used longest ago. An entry is 4 KiB.
#[derive(Debug, Clone, Copy)]
pub struct Cache {
    pub entries: usize,
    pub hit_ns: u64,
}

/// A token bucket. A burst is two: the baseline with a large bucket, and the top rate.
#[derive(Debug, Clone, Copy)]
pub struct Throttle {
    /// Or else it counts reads and writes.
    pub counts_bytes: bool,
    pub per_s: f64,
    pub bucket: f64,
}

/// Takes writes without the medium.
#[derive(Debug, Clone, Copy)]
pub struct WriteCache {
    pub write_ns: u64,
    /// Or else it answers flushes and write-through as well.
    pub is_volatile: bool,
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
    /// The speed of each channel, which adds to the service time.
    pub channel_bytes_per_s: Option<f64>,
    /// The time of a read that starts where a recent one ended.
    pub read_ahead_ns: Option<u64>,
    pub write_cache: Option<WriteCache>,
    /// How many operations of the medium a write takes: 2 in a mirror.
    pub write_copies: u32,
    /// A write that starts within such a sector takes three times as long.
    pub physical_sector_bytes: u64,
    /// Whether zeros, and data that it has seen, take no time to move.
    pub compresses: bool,
    pub dedupes: bool,
    pub throttles: Vec<Throttle>,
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
            channel_bytes_per_s: None,
            read_ahead_ns: None,
            write_cache: None,
            write_copies: 1,
            physical_sector_bytes: 1,
            compresses: false,
            dedupes: false,
            throttles: Vec::new(),
            stores: false,
            incidents: Vec::new(),
            records: false,
        }
    }
}
