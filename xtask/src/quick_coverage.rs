//! Runs nine tests on a simulated disk whose true speed is known, once with equal shares of the time
//! and once as `quick` shares it. It counts how often the 95% intervals hold the truth.

use anyhow::{Context, Result};
use iogauge_core::judge::Run;
use iogauge_core::runner::{Cancel, Event, Runner};
use iogauge_core::stats::mean;
use iogauge_core::workload::{Overrides, Test, Workload};
use iogauge_engine::sim::{DiskModel, Incident, SimRunner};
use iogauge_study::quick::TimeSharing;
use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

const TEST: &str = "depth = 1\nwarmup = '1s'\nduration = '4s'";
const TEST_COUNT: usize = 9;
const TESTING_S: f64 = 45.0;
const TRUE_IOPS: f64 = 500.0;
/// The disk's speed changes this often.
const STEP_S: f64 = 0.1;
/// The deviation of the speed in a test that is not noisy.
const CALM_DEVIATION: f64 = 0.003;

#[derive(Debug, Clone, Copy)]
struct Case {
    /// How many of the tests are noisy. Their places change with the seed.
    noisy_count: usize,
    /// The standard deviation of their speed, as a share of its mean.
    deviation: f64,
    /// The time in which the correlation of their speed falls to 1/e.
    memory_s: f64,
}

const CASES: [Case; 8] = [
    Case { noisy_count: 2, deviation: 0.2, memory_s: 0.1 },
    Case { noisy_count: 2, deviation: 0.2, memory_s: 0.5 },
    Case { noisy_count: 2, deviation: 0.2, memory_s: 2.0 },
    Case { noisy_count: 9, deviation: 0.2, memory_s: 0.5 },
    // With these, a test is about as noisy as the rule for stopping allows, which biases it most.
    Case { noisy_count: 9, deviation: 0.015, memory_s: 0.1 },
    Case { noisy_count: 9, deviation: 0.015, memory_s: 0.5 },
    Case { noisy_count: 9, deviation: 0.015, memory_s: 2.0 },
    Case { noisy_count: 2, deviation: 0.03, memory_s: 2.0 },
];

/// What the noisy tests showed.
#[derive(Debug, Default)]
struct Tally {
    /// For each run: 1 if its interval holds the truth, and otherwise 0.
    hits: Vec<f64>,
    half_widths: Vec<f64>,
    squared_errors: Vec<f64>,
    durations_s: Vec<f64>,
    longest_total_s: f64,
}

impl Tally {
    fn add(&mut self, run: &Run) -> Result<()> {
        let (low, high) = run.iops_ci95.context("a run has no interval")?;
        let iops = run.ops.total.iops.context("a run has no rate")?;
        self.hits.push(f64::from((low..=high).contains(&TRUE_IOPS)));
        self.half_widths.push((high - iops) / TRUE_IOPS);
        self.squared_errors.push((iops / TRUE_IOPS - 1.0).powi(2));
        self.durations_s.push(run.duration_s);
        Ok(())
    }

    fn error(&self) -> f64 {
        mean(&self.squared_errors).sqrt()
    }
}

/// Makes the speed wander at random around its true mean, from `start_s` on.
fn wandering_speed(case: Case, start_s: f64, length_s: f64, seed: u64) -> Vec<Incident> {
    const MIN_SPEED: f64 = 0.05;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut noise = || -> f64 { StandardNormal.sample(&mut rng) };
    let correlation = (-STEP_S / case.memory_s).exp();
    let mut level = noise();
    let mut last_speed = 1.0;
    let mut incidents = Vec::new();
    for step in 0..=(length_s / STEP_S) as u32 {
        level = correlation * level + (1.0 - correlation * correlation).sqrt() * noise();
        let speed = (1.0 + case.deviation * level).max(MIN_SPEED);
        // The factors of all slowdowns so far are multiplied.
        let start_s = start_s + f64::from(step) * STEP_S;
        incidents.push(Incident::Slowdown { start_s, factor: last_speed / speed });
        last_speed = speed;
    }
    incidents
}

fn measure(case: Case, shares_time: bool, seed_count: u64) -> Result<Tally> {
    let test = Workload::parse("quick", TEST.as_bytes())?.tests(&Overrides::default())?.remove(0);
    let mut tally = Tally::default();
    for seed in 0..seed_count {
        let model = DiskModel { service_ns: (1e9 / TRUE_IOPS) as u64, ..DiskModel::default() };
        let mut runner = SimRunner::new([model]);
        let mut sharing = TimeSharing::new(vec![test.clone(); TEST_COUNT], true);
        for index in 0..TEST_COUNT {
            let shared = sharing.next_test(TESTING_S - runner.now_s()).context("too few tests")?;
            let next: &Test = if shares_time { &shared } else { &test };
            // Steps of four reach all nine places.
            let is_noisy = (4 * index + seed as usize) % TEST_COUNT < case.noisy_count;
            let noise = if is_noisy { case } else { Case { deviation: CALM_DEVIATION, ..case } };
            let run_seed = seed * TEST_COUNT as u64 + index as u64;
            let length_s = next.warmup_range().max_s + next.duration_range().max_s;
            let incidents = wandering_speed(noise, runner.now_s(), length_s, run_seed);
            runner.with_disk(0, |disk| disk.model.incidents = incidents);

            let evidence =
                runner.run(next, run_seed, &mut |_: Event<'_>| {}, &Cancel::default())?;
            let run = evidence.assess(Default::default());
            sharing.record(&run);
            if is_noisy {
                tally.add(&run)?;
            }
        }
        tally.longest_total_s = tally.longest_total_s.max(runner.now_s());
    }
    Ok(tally)
}

pub fn print_table(seed_count: u64) -> Result<()> {
    println!("Each cell has the figure with equal shares, and then with the shares of `quick`.\n");
    println!("| Noisy tests | Noise | Lasting | Time | Holds the truth | Interval | True error |");
    println!("|---|---|---|---|---|---|---|");
    for case in CASES {
        let tallies = [measure(case, false, seed_count)?, measure(case, true, seed_count)?];
        let cell = |text: fn(&Tally) -> String| tallies.each_ref().map(text).join(", ");
        println!(
            "| {} of {TEST_COUNT} | {}% | {} s | {} | {} | {} | {} |",
            case.noisy_count,
            100.0 * case.deviation,
            case.memory_s,
            cell(|tally| format!("{:.1} s", mean(&tally.durations_s))),
            cell(|tally| format!("{:.1}%", 100.0 * mean(&tally.hits))),
            cell(|tally| format!("±{:.1}%", 100.0 * mean(&tally.half_widths))),
            cell(|tally| format!("{:.1}%", 100.0 * tally.error())),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noisy_tests_get_tighter_within_the_same_time() {
        let [equal, shared] = [false, true].map(|shares| measure(CASES[0], shares, 18).unwrap());
        assert!(mean(&shared.half_widths) < 0.85 * mean(&equal.half_widths), "{shared:?}");
        assert!(mean(&shared.hits) >= 0.95, "{shared:?}");
        assert!(shared.longest_total_s < TESTING_S + 0.5, "{shared:?}");
    }

    #[test]
    fn stopping_early_leaves_the_intervals_true() {
        let shared = measure(CASES[5], true, 20).unwrap();
        assert!(shared.durations_s.iter().any(|duration_s| *duration_s < 2.5), "{shared:?}");
        assert!(mean(&shared.hits) >= 0.92, "{}", mean(&shared.hits));
    }
}
