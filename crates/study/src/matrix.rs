//! The combinations of a sweep, and the order in which they run.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::Refusal;
use iogauge_core::text::without_password;
use iogauge_core::units::grouped;
use iogauge_core::workload::{Axis, LAYOUT_KEYS, MAX_RUNS, Overrides, Test, Workload};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

const REPEAT: u32 = 5;
/// Runs of different lengths would not be alike, so none stops when it is precise enough.
const DURATION_S: f64 = 10.0;

#[derive(Debug, Clone)]
pub struct Combination {
    /// One for each axis, as typed.
    pub values: Vec<String>,
    pub tests: Vec<Test>,
}

#[derive(Debug, Clone)]
pub struct Matrix {
    pub axes: Vec<Axis>,
    /// With the last axis changing fastest.
    pub combinations: Vec<Combination>,
}

/// Whether changing this axis means building something.
fn is_costly(axis: &Axis) -> bool {
    axis.is_custom || LAYOUT_KEYS.contains(&axis.name.as_str())
}

fn too_many(runs: u64) -> Refusal {
    Refusal::new(
        format!("a sweep of {} runs or more is past the limit of 100,000", grouped(runs)),
        "vary fewer values, or lower `repeat`",
    )
}

fn check(axes: &[Axis]) -> Result<(), Refusal> {
    if axes.is_empty() {
        return Err(Refusal::new(
            "there is nothing to vary",
            "add an axis, as in --vary depth=1,4,16",
        ));
    }
    for (at, axis) in axes.iter().enumerate() {
        // Without the place, which would show the password.
        if axis.values.iter().any(|value| without_password(value) != *value) {
            return Err(Refusal::new(
                format!(
                    "a value of the axis `{}` holds a password, and would be saved as a label",
                    axis.name
                ),
                "put the password in the environment, or the command in a script",
            ));
        }
        let refuse = |cause: &str, fix: &str| {
            Err(Refusal::new(format!("the axis `{}` {cause}", axis.name), fix)
                .at(axis.place.clone()))
        };
        if axes[..at].iter().any(|other| other.name == axis.name) {
            return refuse("is given twice", "list all its values in one place");
        }
        if axis.values.is_empty() || axis.values.iter().any(String::is_empty) {
            return refuse("has an empty value", "write it like depth=1,4,16");
        }
        if axis.values.iter().collect::<BTreeSet<_>>().len() < axis.values.len() {
            return refuse("has the same value twice", "list each once; `repeat` runs it again");
        }
    }
    match axes.iter().fold(1u64, |count, axis| count.saturating_mul(axis.values.len() as u64)) {
        count if count > MAX_RUNS => Err(too_many(count)),
        _ => Ok(()),
    }
}

impl Matrix {
    /// Resolves every combination, so that a bad value is refused before the first run.
    pub fn new(
        workload: &Workload,
        overrides: &Overrides,
        axes: Vec<Axis>,
    ) -> Result<Matrix, Refusal> {
        check(&axes)?;
        let extend = |rows: Vec<Vec<String>>, axis: &Axis| {
            rows.iter()
                .flat_map(|row| {
                    axis.values.iter().map(|value| [&row[..], std::slice::from_ref(value)].concat())
                })
                .collect()
        };
        let mut matrix = Matrix { combinations: Vec::new(), axes };
        let mut runs = 0;
        for values in matrix.axes.iter().fold(vec![Vec::new()], extend) {
            let mut overrides = overrides.clone();
            for (axis, value) in matrix
                .axes
                .iter()
                .zip(&values)
                .filter(|(axis, _)| !is_costly(axis) && axis.name != "target")
            {
                overrides.vary(axis, value)?;
            }
            let mut tests = workload.tests(&overrides)?;
            for test in &mut tests {
                test.duration_s.get_or_insert(DURATION_S);
                test.repeat =
                    if test.origins.of("repeat").is_some() { test.repeat } else { REPEAT };
                runs += u64::from(test.repeat);
            }
            if runs > MAX_RUNS {
                return Err(too_many(runs));
            }
            matrix.combinations.push(Combination { values, tests });
        }
        matrix.steady_names();
        Ok(matrix)
    }

    /// A made-up name tells the load, and so would change with the axes. One test needs one name.
    fn steady_names(&mut self) {
        let first: Vec<String> =
            self.combinations[0].tests.iter().map(|test| test.name.clone()).collect();
        for (at, name) in first.iter().enumerate() {
            if self.combinations.iter().any(|combination| combination.tests[at].name != *name) {
                let name =
                    if first.len() == 1 { "sweep".to_owned() } else { format!("sweep-{}", at + 1) };
                self.combinations
                    .iter_mut()
                    .for_each(|combination| combination.tests[at].name = name.clone());
            }
        }
    }

    pub fn labels(&self, combination: usize) -> BTreeMap<String, String> {
        self.axes
            .iter()
            .map(|axis| axis.name.clone())
            .zip(self.combinations[combination].values.iter().cloned())
            .collect()
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.combinations.iter().flat_map(|combination| &combination.tests)
    }

    /// Groups of combinations that share what is costly to build, in a seeded order.
    pub fn blocks(&self, seed: u64) -> Vec<Vec<usize>> {
        let mut blocks: BTreeMap<Vec<&String>, Vec<usize>> = BTreeMap::new();
        for (at, combination) in self.combinations.iter().enumerate() {
            let costly =
                self.axes.iter().zip(&combination.values).filter(|(axis, _)| is_costly(axis));
            blocks.entry(costly.map(|(_, value)| value).collect()).or_default().push(at);
        }
        let mut blocks: Vec<Vec<usize>> = blocks.into_values().collect();
        blocks.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        blocks
    }

    /// A block's runs as combination, test and round. Each round is shuffled anew, so that a
    /// drifting disk favours no combination.
    pub fn order(&self, block: &[usize], seed: u64) -> Vec<(usize, usize, u32)> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(
            seed ^ block.first().map_or(0, |first| *first as u64) << 32,
        );
        let tests = |&at: &usize| {
            self.combinations[at]
                .tests
                .iter()
                .enumerate()
                .map(move |(number, test)| (at, number, test.repeat))
        };
        let (mut waiting, mut order): (Vec<_>, Vec<_>) =
            (block.iter().flat_map(tests).collect(), Vec::new());
        for round in 0.. {
            waiting.retain(|(.., repeat)| round < *repeat);
            if waiting.is_empty() {
                break;
            }
            waiting.shuffle(&mut rng);
            order.extend(waiting.iter().map(|&(at, number, _)| (at, number, round)));
        }
        order
    }

    /// A digest of the sweep and of `context`: whatever else must be the same to resume it.
    pub fn fingerprint(&self, context: &str) -> String {
        let mut digest = xxhash_rust::xxh3::Xxh3::new();
        digest.update(context.as_bytes());
        for at in 0..self.combinations.len() {
            digest.update(
                serde_json::json!([self.labels(at), self.combinations[at].tests])
                    .to_string()
                    .as_bytes(),
            );
        }
        format!("{:016x}", digest.digest())
    }
}
