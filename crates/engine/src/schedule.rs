//! When a worker's operations are due.

use rand::SeedableRng;
use rand_distr::{Distribution, Exp1};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::board::NEVER;

#[derive(Debug)]
pub enum Schedule {
    /// Whenever a slot is free.
    Open,
    Paced(Pace),
}

/// Due times fixed in advance: a slow operation does not move the later ones.
#[derive(Debug)]
pub struct Pace {
    start_ns: u64,
    /// From the start.
    next_ns: f64,
    gap_ns: f64,
    /// Present when arrivals are random.
    rng: Option<Xoshiro256PlusPlus>,
}

impl Pace {
    /// `phase`, from 0 to 1, staggers the workers of one stream so that they do not fire together.
    pub fn new(gap_ns: f64, phase: f64, poisson_seed: Option<u64>) -> Self {
        let mut pace = Pace {
            start_ns: 0,
            next_ns: 0.0,
            gap_ns,
            rng: poisson_seed.map(SeedableRng::seed_from_u64),
        };
        pace.next_ns = if pace.rng.is_some() { pace.gap() } else { phase * gap_ns };
        pace
    }

    #[inline]
    fn gap(&mut self) -> f64 {
        self.rng.as_mut().map_or(1.0, |rng| Exp1.sample(rng)) * self.gap_ns
    }
}

impl Schedule {
    pub fn start(&mut self, start_ns: u64) {
        if let Schedule::Paced(pace) = self {
            pace.start_ns = start_ns;
        }
    }

    pub fn rate_iops(&self) -> Option<f64> {
        match self {
            Schedule::Open => None,
            Schedule::Paced(pace) => Some(1e9 / pace.gap_ns),
        }
    }

    /// Whether latency runs from a due time, and not from submission.
    pub fn is_paced(&self) -> bool {
        !matches!(self, Schedule::Open)
    }

    /// When the next operation is due; `NEVER` when that is not a matter of time.
    #[inline]
    pub fn next_due_ns(&self) -> u64 {
        match self {
            Schedule::Open => NEVER,
            Schedule::Paced(pace) => pace.start_ns.saturating_add(pace.next_ns as u64),
        }
    }

    #[inline]
    pub fn is_due(&self, now_ns: u64) -> bool {
        matches!(self, Schedule::Open) || self.next_due_ns() <= now_ns
    }

    /// Counts the next operation as issued, and returns its due time.
    #[inline]
    pub fn take(&mut self) -> u64 {
        let due_ns = self.next_due_ns();
        if let Schedule::Paced(pace) = self {
            pace.next_ns += pace.gap();
        }
        due_ns
    }
}
