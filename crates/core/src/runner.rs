//! The seam between commands and whatever produces load.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::environment::Target;
use crate::evidence::{Ending, Evidence, Sample, Setup};

use crate::workload::Test;
use crate::{Error, Refusal};

/// Runs tests on some storage. The calls come in the order of the methods.
pub trait Runner {
    /// Settles sizes and applies the safety rules. Touches nothing.
    fn plan(&mut self, tests: &[Test]) -> Result<Plan, Refusal>;

    /// Names the folder for the state of verified data, once it is known to exist.
    fn save_states_in(&mut self, _dir: std::path::PathBuf) {}

    /// Makes the data that the plan needs, and returns the plan as it then stands.
    fn prepare(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<Plan, Error>;

    /// Runs one of the plan's tests. A run that started returns evidence, however it ended.
    fn run(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error>;

    /// Removes what `prepare` made. Safe to call at any point.
    fn teardown(&mut self, sink: &mut dyn Sink) -> Result<(), Error>;
}

/// What a runner reports while it works.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Unmeasured work, such as writing the test files.
    Chore {
        what: &'a str,
        done_bytes: u64,
        total_bytes: u64,
    },
    /// The load starts as soon as the sink returns, so a sink can make several start together.
    Ready,
    Started(&'a Setup),
    /// Each host's name and rate in the last second, for display.
    Hosts(&'a [(&'a str, f64)]),
    /// The last second, for display.
    Second(&'a Sample),
    /// An interval of the result. `Started`, these and `Ended` rebuild the evidence.
    Interval(&'a Sample),
    Ended(&'a Ending),
    /// Something that the user should hear at once.
    Notice(&'a str),
}

pub trait Sink {
    fn event(&mut self, event: Event<'_>);
}

impl<F: FnMut(Event<'_>)> Sink for F {
    fn event(&mut self, event: Event<'_>) {
        self(event);
    }
}

/// A request to stop, shared between threads.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn withdraw(&self) {
        self.0.store(false, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a command is about to do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub targets: Vec<PlannedTarget>,
    /// With `size_bytes` settled.
    pub tests: Vec<Test>,
    /// The most memory that one test's I/O buffers take.
    pub buffer_bytes: u64,
    /// What would be run to build layouts and take them down.
    pub commands: Vec<String>,
    /// Whatever differs from what was asked, and why.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTarget {
    #[serde(flatten)]
    pub target: Target,
    /// Whether data that is already there gets overwritten.
    pub overwrites: bool,
    /// Files to create in a directory.
    pub files: u64,
    /// Their total size.
    pub file_bytes: u64,
}

impl Plan {
    /// Adds the plan of another runner, which may have the same targets.
    pub fn join(&mut self, other: Plan) {
        for planned in other.targets {
            match self.targets.iter_mut().find(|own| own.target.path == planned.target.path) {
                Some(own) => {
                    (own.files, own.file_bytes) =
                        (own.files + planned.files, own.file_bytes + planned.file_bytes)
                }
                None => self.targets.push(planned),
            }
        }
        self.buffer_bytes = self.buffer_bytes.max(other.buffer_bytes);
        self.tests.extend(other.tests);
        for note in other.notes {
            self.notes.extend((!self.notes.contains(&note)).then_some(note));
        }
    }

    /// The shortest and longest time that the tests take, without preparation.
    pub fn time_s(&self) -> (f64, f64) {
        self.tests.iter().fold((0.0, 0.0), |(least, most), test| {
            let warmup = test.warmup_range_s();
            let duration = test.duration_range_s();
            let runs = f64::from(test.repeat);
            (least + runs * (warmup.0 + duration.0), most + runs * (warmup.1 + duration.1))
        })
    }
}

/// What `--dry-run --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanDocument {
    #[schemars(extend("const" = "iogauge-plan"))]
    pub format: String,
    pub version: u32,
    /// The least and the most time that the tests take, without preparation.
    pub time_s: (f64, f64),
    /// Null for a search, which decides as it goes.
    pub runs: Option<u64>,
    /// With `--cloud-disk`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<crate::cost::TestCost>,
    #[serde(flatten)]
    pub plan: Plan,
}

impl From<Plan> for PlanDocument {
    fn from(plan: Plan) -> Self {
        PlanDocument {
            format: "iogauge-plan".to_owned(),
            version: 1,
            time_s: plan.time_s(),
            cost: None,
            runs: Some(plan.tests.iter().map(|test| u64::from(test.repeat)).sum()),
            plan,
        }
    }
}
