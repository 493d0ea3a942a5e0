//! The combinations of a sweep, and the order in which they run.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::secrets::holds_secret;
use iogauge_core::text::{counted, shell_word};
use iogauge_core::units::grouped;
use iogauge_core::workload::{
    Axis, LAYOUT_KEYS, Load, MAX_RUNS, Overrides, Test, VOLUME_KEYS, Workload,
};
use iogauge_core::{Location, Refusal};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use xxhash_rust::xxh3::Xxh3;

const DEFAULT_REPEAT: u32 = 5;
/// Runs of different lengths could not be compared, so a sweep has no automatic duration.
const DEFAULT_DURATION_S: f64 = 10.0;
/// Planning holds several copies of every stream of every combination, so this bounds its memory.
const MAX_STREAMS: u64 = 20_000;

#[derive(Debug, Clone)]
pub struct Combination {
    /// The value of each axis, as it was typed.
    pub values: Vec<String>,
    pub tests: Vec<Test>,
}

/// One run of a sweep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ScheduledRun {
    pub combination_index: usize,
    /// The index among the tests of the combination.
    pub test_index: usize,
    /// Which repetition of the test this is, counting from 0.
    pub round: u32,
}

#[derive(Debug, Clone)]
pub struct SweepMatrix {
    pub axes: Vec<Axis>,
    /// The last axis changes fastest. There is always at least one combination.
    pub combinations: Vec<Combination>,
}

impl SweepMatrix {
    /// Resolves every combination now, so that a bad value is refused before the first run.
    pub fn new(
        workload: &Workload,
        overrides: &Overrides,
        axes: Vec<Axis>,
    ) -> Result<SweepMatrix, Refusal> {
        check_axes(&axes)?;
        let combination_count =
            axes.iter().map(|axis| axis.values.len() as u64).fold(1, u64::saturating_mul);
        let mut combinations = Vec::new();
        let mut run_count = 0;
        for index in 0..combination_count {
            let values = combination_values(&axes, index);
            let tests = resolve_tests(workload, overrides, &axes, &values)?;
            if index == 0 {
                check_estimated_size(&axes, combination_count, &tests)?;
            }
            run_count += count_runs(&tests);
            if run_count > MAX_RUNS {
                return Err(too_many_runs(run_count));
            }
            combinations.push(Combination { values, tests });
        }
        unify_test_names(&mut combinations);
        Ok(SweepMatrix { axes, combinations })
    }

    /// The value of each axis in a combination, by the name of the axis.
    pub fn labels(&self, combination_index: usize) -> BTreeMap<String, String> {
        let names = self.axes.iter().map(|axis| axis.name.clone());
        names.zip(self.combinations[combination_index].values.iter().cloned()).collect()
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.combinations.iter().flat_map(|combination| &combination.tests)
    }

    /// Groups the indexes of the combinations that share a disk layout and a set-up command, so
    /// that each set-up is built only once. The seed fixes the order of the groups.
    pub fn setup_groups(&self, seed: u64) -> Vec<Vec<usize>> {
        let mut groups_by_setup: BTreeMap<Vec<&String>, Vec<usize>> = BTreeMap::new();
        for (index, combination) in self.combinations.iter().enumerate() {
            let setup_values = self
                .axes
                .iter()
                .zip(&combination.values)
                .filter(|(axis, _)| needs_setup(axis))
                .map(|(_, value)| value)
                .collect();
            groups_by_setup.entry(setup_values).or_default().push(index);
        }
        let mut groups: Vec<Vec<usize>> = groups_by_setup.into_values().collect();
        groups.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        groups
    }

    /// The runs of a set-up group. Every round has a new random order, so that a disk whose speed
    /// drifts favours no combination.
    pub fn run_order(&self, group: &[usize], seed: u64) -> Vec<ScheduledRun> {
        let first_index = group.first().map_or(0, |index| *index as u64);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed ^ (first_index << 32));
        let mut pending = Vec::new();
        for &combination_index in group {
            for test_index in 0..self.combinations[combination_index].tests.len() {
                pending.push(ScheduledRun { combination_index, test_index, round: 0 });
            }
        }
        let mut order = Vec::new();
        for round in 0.. {
            pending.retain(|run| {
                round < self.combinations[run.combination_index].tests[run.test_index].repeat
            });
            if pending.is_empty() {
                break;
            }
            pending.shuffle(&mut rng);
            order.extend(pending.iter().map(|run| ScheduledRun { round, ..*run }));
        }
        order
    }

    /// A digest that must match for a sweep to be resumed. `context` holds whatever else must be
    /// the same, such as the targets.
    pub fn fingerprint(&self, context: &str) -> String {
        let mut hasher = Xxh3::new();
        hasher.update(context.as_bytes());
        for (index, combination) in self.combinations.iter().enumerate() {
            // The digest is saved, and a password in it could be recovered by guessing.
            let tests: Vec<Test> =
                combination.tests.iter().cloned().map(Test::without_passwords).collect();
            hasher.update(serde_json::json!([self.labels(index), tests]).to_string().as_bytes());
        }
        format!("{:016x}", hasher.digest())
    }
}

/// Whether a new value of this axis needs a new disk layout, or a run of the set-up command.
fn needs_setup(axis: &Axis) -> bool {
    axis.is_custom || LAYOUT_KEYS.contains(&axis.name.as_str())
}

fn check_axes(axes: &[Axis]) -> Result<(), Refusal> {
    if axes.is_empty() {
        return Err(Refusal::new(
            "there is nothing to vary",
            "add an axis, as in --vary depth=1,4,16",
        ));
    }
    for (index, axis) in axes.iter().enumerate() {
        let name = &axis.name;
        if axis.values.iter().any(|value| holds_secret(value)) {
            // This refusal has no location, because the quoted input would show the password.
            return Err(Refusal::new(
                format!(
                    "a value of the axis `{name}` holds a password, and would be saved as a label"
                ),
                "put the password in the environment, or the command in a script",
            ));
        }
        let refuse =
            |cause: String, fix: &str| Err(Refusal::new(cause, fix).at(axis.location.clone()));
        if axes[..index].iter().any(|earlier| earlier.name == *name) {
            let cause = format!("the axis `{name}` is given twice");
            return refuse(cause, "list all its values in one place");
        }
        if axis.values.is_empty() || axis.values.iter().any(String::is_empty) {
            let cause = format!("the axis `{name}` has an empty value");
            return refuse(cause, "write it like depth=1,4,16");
        }
        let distinct_values: BTreeSet<&String> = axis.values.iter().collect();
        if distinct_values.len() < axis.values.len() {
            let cause = format!("the axis `{name}` has the same value twice");
            return refuse(cause, "list each value once, and use `repeat` to run it again");
        }
    }
    Ok(())
}

/// Refuses a sweep that is too large before its combinations take up memory. The size is estimated
/// from the tests of the first combination.
fn check_estimated_size(
    axes: &[Axis],
    combination_count: u64,
    first_tests: &[Test],
) -> Result<(), Refusal> {
    let varies_repeat = axes.iter().any(|axis| axis.name == "repeat");
    let min_runs_per_combination =
        if varies_repeat { first_tests.len() as u64 } else { count_runs(first_tests) };
    let min_run_count = combination_count.saturating_mul(min_runs_per_combination);
    if min_run_count > MAX_RUNS {
        return Err(too_many_runs(min_run_count));
    }
    // The test of an application has no streams, and counts as one.
    let streams_per_combination: u64 =
        first_tests.iter().map(|test| test.streams().len().max(1) as u64).sum();
    if combination_count.saturating_mul(streams_per_combination) > MAX_STREAMS {
        let cause = format!(
            "the sweep has {} with {} each, and the limit is {} streams in total",
            counted(combination_count, "combination"),
            counted(streams_per_combination, "stream"),
            grouped(MAX_STREAMS)
        );
        return Err(Refusal::new(cause, "vary fewer values, or split the sweep into several"));
    }
    Ok(())
}

fn count_runs(tests: &[Test]) -> u64 {
    tests.iter().map(|test| u64::from(test.repeat)).sum()
}

fn too_many_runs(run_count: u64) -> Refusal {
    let cause = format!(
        "the sweep has at least {} runs, and the limit is {}",
        grouped(run_count),
        grouped(MAX_RUNS)
    );
    Refusal::new(cause, "vary fewer values, or lower `repeat`")
}

/// The values of the combination with this index. The last axis changes fastest.
fn combination_values(axes: &[Axis], mut index: u64) -> Vec<String> {
    let mut values = Vec::with_capacity(axes.len());
    for axis in axes.iter().rev() {
        let value_count = axis.values.len() as u64;
        values.push(axis.values[(index % value_count) as usize].clone());
        index /= value_count;
    }
    values.reverse();
    values
}

fn resolve_tests(
    workload: &Workload,
    overrides: &Overrides,
    axes: &[Axis],
    values: &[String],
) -> Result<Vec<Test>, Refusal> {
    let mut overrides = overrides.clone();
    for (axis, value) in axes.iter().zip(values) {
        let chooses_storage = axis.name == "target" || VOLUME_KEYS.contains(&axis.name.as_str());
        let is_workload_key = !needs_setup(axis) && !chooses_storage;
        if is_workload_key {
            overrides.vary(&axis_with_one_value(axis, value), value)?;
        }
    }
    let mut tests = workload.tests(&overrides)?;
    // A sweep may hold thousands of these vectors, so their spare capacity adds up.
    tests.shrink_to_fit();
    for test in &mut tests {
        if let Load::Streams(streams) = &mut test.load {
            streams.shrink_to_fit();
        }
        let default_duration_s =
            if test.has_profile() { test.duration_range().min_s } else { DEFAULT_DURATION_S };
        if !test.has_lifetimes() {
            test.duration_s.get_or_insert(default_duration_s);
        }
        if test.origins.of("repeat").is_none() {
            test.repeat = DEFAULT_REPEAT;
        }
    }
    Ok(tests)
}

/// Every test keeps the location where each of its keys was set. If that were a flag with all the
/// values of the axis, the memory would grow with the square of their number.
fn axis_with_one_value(axis: &Axis, value: &str) -> Axis {
    let location = match &axis.location {
        Location::Flag(_) => {
            Location::Flag(format!("--vary {}", shell_word(&format!("{}={value}", axis.name))))
        }
        location_in_file => location_in_file.clone(),
    };
    Axis {
        name: axis.name.clone(),
        values: vec![value.to_owned()],
        is_custom: axis.is_custom,
        location,
    }
}

/// A generated test name describes the load, so it changes with the axes. Such a test is renamed,
/// because its runs are grouped by name.
fn unify_test_names(combinations: &mut [Combination]) {
    let test_count = combinations[0].tests.len();
    for test_index in 0..test_count {
        let first_name = &combinations[0].tests[test_index].name;
        if combinations.iter().all(|other| other.tests[test_index].name == *first_name) {
            continue;
        }
        let name =
            if test_count == 1 { "sweep".to_owned() } else { format!("sweep-{}", test_index + 1) };
        for combination in combinations.iter_mut() {
            combination.tests[test_index].name = name.clone();
        }
    }
}
