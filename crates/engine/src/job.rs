//! Everything that one worker is to do, and the supervisor's handle on it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use iogauge_core::workload::{EngineKind, OpKind, Stream, Test};

use crate::board::{Board, Pen, Reader};
use crate::footprint::Footprint;
use crate::layout::Spot;
use crate::payload::Payload;
use crate::schedule::{Pace, Schedule};
use crate::scramble;
use crate::source::{Ops, Pattern, Scan, Source};

/// The supervisor's orders to all workers.
#[derive(Debug, Default)]
pub struct Orders {
    pub stop: AtomicBool,
    pub measuring: AtomicBool,
}

#[derive(Debug)]
pub struct Job {
    /// Which of the team's spots the worker is on.
    pub spot: usize,
    pub depth: u32,
    pub block_bytes: u64,
    pub files: u32,
    pub source: Source,
    pub schedule: Schedule,
    /// Whether operations go to a device, and not to a cache that answers during the call.
    pub feeds_device: bool,
    pub flush_every: Option<u32>,
    pub footprint: Option<Footprint>,
    pub pen: Pen,
    pub orders: Arc<Orders>,
}

/// The supervisor's view of one worker.
#[derive(Debug)]
pub struct Watch {
    pub spot: usize,
    pub reader: Reader,
    /// The mean time between due times, if the worker is paced.
    pub gap_ns: Option<f64>,
}

/// Workers that start and stop together.
#[derive(Debug, Default)]
pub struct Team {
    pub spots: Vec<Spot>,
    pub watches: Vec<Watch>,
    pub orders: Arc<Orders>,
}

impl Team {
    /// The workers of a test.
    pub fn for_test(test: &Test, spots: Vec<Spot>, seed: u64) -> (Team, Vec<Job>) {
        let (mut team, mut jobs) = (Team { spots, ..Team::default() }, Vec::new());
        // Tests with one seed must not replay each other's offsets into a cache.
        let mut seed = scramble(seed) ^ xxhash_rust::xxh3::xxh3_64(test.name.as_bytes());
        for (at, stream) in test.streams.iter().enumerate() {
            let spots: Vec<usize> =
                (0..team.spots.len()).filter(|&spot| team.spots[spot].stream == at).collect();
            let workers = spots.len() * stream.workers as usize;
            for number in 0..workers {
                seed = scramble(seed.wrapping_add(1));
                let (spot, worker) = (spots[number % spots.len()], (number / spots.len()) as u32);
                let gap_ns = stream.rate_iops.map(|rate| 1e9 * workers as f64 / rate);
                let pace = |gap_ns| {
                    Pace::new(
                        gap_ns,
                        number as f64 / workers as f64,
                        stream.poisson.then_some(!seed),
                    )
                };
                let schedule =
                    gap_ns.map_or(Schedule::Open, |gap_ns| Schedule::Paced(pace(gap_ns)));
                let region = team.spots[spot].region;
                let (pen, reader) =
                    Board::open(stream.depth, &kinds_of(stream), schedule.is_paced());
                team.watches.push(Watch { spot, reader, gap_ns });
                jobs.push(Job {
                    spot,
                    depth: stream.depth,
                    block_bytes: stream.largest_block_bytes(),
                    files: region.files,
                    source: Source {
                        ops: Ops::Pattern(Pattern::new(stream, region, worker, seed)),
                        payload: Payload::new(),
                    },
                    schedule,
                    feeds_device: !stream.buffered && test.engine != EngineKind::Null,
                    flush_every: stream.flush_every,
                    footprint: Some(Footprint::new(region.grains())),
                    pen,
                    orders: team.orders.clone(),
                });
            }
        }
        (team, jobs)
    }

    /// One worker for each spot, which passes over it once.
    pub fn for_scan(kind: OpKind, spots: Vec<Spot>) -> (Team, Vec<Job>) {
        let (mut team, mut jobs) = (Team { spots, ..Team::default() }, Vec::new());
        for (at, spot) in team.spots.iter().enumerate() {
            let scan = Scan::new(kind, spot.region);
            let (pen, reader) = Board::open(Scan::DEPTH, &[], false);
            team.watches.push(Watch { spot: at, reader, gap_ns: None });
            jobs.push(Job {
                spot: at,
                depth: Scan::DEPTH,
                block_bytes: scan.block_bytes(),
                files: spot.region.files,
                source: Source { ops: Ops::Scan(scan), payload: Payload::new() },
                schedule: Schedule::Open,
                feeds_device: true,
                flush_every: None,
                footprint: None,
                pen,
                orders: team.orders.clone(),
            });
        }
        (team, jobs)
    }

    pub fn boards(&self) -> impl Iterator<Item = &Board> {
        self.watches.iter().map(|watch| &*watch.reader.board)
    }
}

fn kinds_of(stream: &Stream) -> Vec<OpKind> {
    let flushes = stream.flush_every.map(|_| [OpKind::Flush, OpKind::Commit]);
    stream.mix.iter().map(|entry| entry.op).chain(flushes.into_iter().flatten()).collect()
}
