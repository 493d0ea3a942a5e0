//! Orders random writes so that one pass leaves an SSD as long use would have. The method is known
//! as SPRandom.
//!
//! Under even random writes, the share of a flash block that is still valid falls exponentially
//! with its age, down to the share at which the drive collects it. A pass here writes the drive's
//! whole flash once, in steps of equal size. Each step begins by writing again as many blocks of
//! the step before it as would be stale at that step's age, and goes on with blocks that the pass
//! has not written yet.

use std::collections::VecDeque;
use std::ops::Range;

use iogauge_core::workload::{DEFAULT_SSD_AGING_STEPS, Stream};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::shuffle::BlockShuffle;
use super::worker_part::share_of;
use crate::random::scramble;
use crate::region::Region;

/// A small working set gets fewer steps, so that each has about this many writes or more.
const MIN_WRITES_PER_STEP: u64 = 16;

#[derive(Debug, Clone, Copy)]
struct Step {
    write_count: u64,
    /// How many of those writes the next step makes again.
    stale_count: u64,
}

#[derive(Debug)]
pub struct SsdAging {
    steps: Vec<Step>,
    next_step_index: usize,
    /// What is left of the present step.
    remaining: Step,
    /// The first units of the blocks to write again: in this step, and after those in the next.
    stale_blocks: VecDeque<u64>,
    /// How many of them belong to this step.
    due_count: usize,
    new_blocks: BlockShuffle,
    rng: Xoshiro256PlusPlus,
}

impl SsdAging {
    /// `None` if the stream does not age an SSD.
    pub fn for_stream(
        stream: &Stream,
        region: Region,
        units: Range<u64>,
        seed: u64,
    ) -> Option<Self> {
        let part_bytes = (units.end - units.start) * region.unit_bytes;
        let steps = plan_steps(stream, part_bytes)?;
        Some(SsdAging {
            stale_blocks: VecDeque::with_capacity(max_stale_count(&steps) as usize),
            steps,
            next_step_index: 0,
            remaining: Step { write_count: 0, stale_count: 0 },
            due_count: 0,
            new_blocks: BlockShuffle::new(stream, region, units, seed),
            rng: SeedableRng::seed_from_u64(scramble(scramble(seed))),
        })
    }

    /// The memory that a worker of the stream needs for this.
    pub fn memory_bytes(stream: &Stream, region: Region) -> u64 {
        let steps = plan_steps(stream, region.total_bytes()).unwrap_or_default();
        max_stale_count(&steps) * size_of::<u64>() as u64
    }

    pub fn begin_pass(&mut self) {
        self.next_step_index = 0;
        self.remaining.write_count = 0;
        self.stale_blocks.clear();
        self.new_blocks.begin_pass();
    }

    /// The first unit of the next write.
    pub fn next_unit(&mut self, unit_count: u64, units_per_file: u64) -> u64 {
        while self.remaining.write_count == 0 {
            self.remaining = self.steps[self.next_step_index];
            self.next_step_index = (self.next_step_index + 1) % self.steps.len();
            self.due_count = self.stale_blocks.len();
        }
        let due_unit = if self.due_count > 0 { self.stale_blocks.pop_front() } else { None };
        self.due_count = self.due_count.saturating_sub(1);
        let unit =
            due_unit.unwrap_or_else(|| self.new_blocks.next(unit_count, units_per_file).start);
        // This picks exactly `stale_count` of the step's writes, each with the same chance.
        if self.rng.random_range(0..self.remaining.write_count) < self.remaining.stale_count {
            self.stale_blocks.push_back(unit);
            self.remaining.stale_count -= 1;
        }
        self.remaining.write_count -= 1;
        unit
    }
}

/// A step takes a block from the queue for each that it adds, until those of the last step are gone.
fn max_stale_count(steps: &[Step]) -> u64 {
    steps.iter().map(|step| step.stale_count + 1).max().unwrap_or(0)
}

fn plan_steps(stream: &Stream, part_bytes: u64) -> Option<Vec<Step>> {
    let spare_share = stream.offsets.ssd_aging_pct? / 100.0;
    let block_count = part_bytes / stream.step_bytes();
    let write_count = stream.blocks_in_pass(block_count);
    let stated_count = stream.offsets.ssd_aging_steps.unwrap_or(DEFAULT_SSD_AGING_STEPS);
    let step_count = u64::from(stated_count).min(write_count / MIN_WRITES_PER_STEP).max(2) as u32;

    let oldest_valid_share = oldest_valid_share(spare_share);
    let stale_share = |index: u32| {
        let age = f64::from(step_count - 1 - index) / f64::from(step_count - 1);
        1.0 - oldest_valid_share.powf(age)
    };
    // Rounding the running total makes the stale blocks add up to exactly the spare capacity.
    let stale_per_share =
        (write_count - block_count) as f64 / (0..step_count).map(stale_share).sum::<f64>();
    let mut total_share = 0.0;
    let mut planned_count = 0;
    let mut steps = Vec::new();
    for index in 0..step_count {
        total_share += stale_share(index);
        let stale_count = (total_share * stale_per_share).round() as u64 - planned_count;
        planned_count += stale_count;
        let writes = share_of(write_count, step_count, index);
        steps.push(Step { write_count: writes.end - writes.start, stale_count });
    }
    Some(steps)
}

/// The valid share `v` of the oldest flash blocks. The mean over all ages is `(v - 1) / ln(v)`,
/// which must be the share of the flash that the drive offers. `v` is found by bisection.
fn oldest_valid_share(spare_share: f64) -> f64 {
    const BISECTION_STEPS: u32 = 50;
    let offered_share = 1.0 / (1.0 + spare_share);
    let mut low = 0.0;
    let mut high = 1.0;
    for _ in 0..BISECTION_STEPS {
        let share = f64::midpoint(low, high);
        if (share - 1.0) / share.ln() < offered_share {
            low = share;
        } else {
            high = share;
        }
    }
    low
}
