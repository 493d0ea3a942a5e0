//! The interface between a command and whatever produces the load: the I/O engine, an application,
//! or a group of hosts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::judge::{Evidence, Setup};
use crate::schema::v1::bucket::RequestPlan;
use crate::schema::v1::environment::Target;
use crate::schema::v1::evidence::{Ending, Sample};
use crate::schema::v1::pods::Pod;
use crate::state_store::StateStore;
use crate::units::TimeRange;
use crate::workload::Test;
use crate::{Error, Refusal};

/// Runs tests on some storage. The methods are called in the order in which they are listed.
pub trait Runner {
    /// Works out the actual sizes and applies the safety rules. It writes nothing.
    fn plan(&mut self, tests: &[Test]) -> Result<Plan, Refusal>;

    /// Says where to record what verified data should contain.
    fn save_states_in(&mut self, _store: Arc<dyn StateStore>) {}

    /// Creates the data that the plan needs. Returns the plan, updated with what was created.
    fn prepare(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<Plan, Error>;

    /// Runs one of the plan's tests. Once the run has started, this returns its evidence even if
    /// the run fails or is interrupted.
    fn run(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error>;

    /// Removes what `prepare` created. It is safe to call this at any point.
    fn teardown(&mut self, sink: &mut dyn Sink) -> Result<(), Error>;
}

/// What a runner reports while it works. `Started`, `Interval` and `Ended` together are enough to
/// rebuild the evidence of a run.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Progress of work that is not measured, such as writing the test files.
    UnmeasuredTask {
        description: &'a str,
        done_bytes: u64,
        total_bytes: u64,
    },
    /// The load starts as soon as the sink returns. By waiting here, the sinks of several runners
    /// can make them start together.
    Ready,
    Started(&'a Setup),
    /// Each host's rate in the last second, for the live display.
    Hosts(&'a [HostRate<'a>]),
    /// The last second, for the live display.
    Second(&'a Sample),
    /// A worker has had no operation succeed for half a second or more. A runner on this machine
    /// repeats this about ten times a second for as long as that lasts.
    Waiting {
        /// An index into the setup's `stream_targets`.
        stream_target_index: usize,
        waited_ns: u64,
    },
    /// One interval of the result.
    Interval(&'a Sample),
    Ended(&'a Ending),
    /// A message that the user should see at once.
    Notice(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct HostRate<'a> {
    pub name: &'a str,
    pub ops_per_s: f64,
}

/// Receives the events of a runner.
pub trait Sink {
    fn event(&mut self, event: Event<'_>);
}

impl<F: FnMut(Event<'_>)> Sink for F {
    fn event(&mut self, event: Event<'_>) {
        self(event);
    }
}

/// A request to stop. Clones share the same request, also between threads.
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
    /// The tests, with the actual `size_bytes` of each stream.
    pub tests: Vec<Test>,
    /// The most memory that the I/O buffers of any one test take.
    pub buffer_bytes: u64,
    /// The commands that would build the disk layouts and remove them again.
    pub commands: Vec<String>,
    /// Everything that differs from what the user asked for, and why.
    pub notes: Vec<String>,
    /// In a dry run, the objects that would be made in Kubernetes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<serde_json::Value>,
    /// The pods that were started to make this plan. A dry run starts none.
    #[serde(skip)]
    pub pods: Vec<Pod>,
}

/// A target, and what a command is about to do to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTarget {
    #[serde(flatten)]
    pub target: Target,
    /// Whether existing data on the target is overwritten.
    pub overwrites: bool,
    /// The number of files to create in a directory.
    pub files: u64,
    /// The total size of those files.
    pub file_bytes: u64,
    /// It is present only for a bucket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requests: Option<RequestPlan>,
}

impl Plan {
    /// Adds the plan of another runner, which may use the same targets.
    pub fn merge(&mut self, other: Plan) {
        for added in other.targets {
            let same_path =
                self.targets.iter_mut().find(|existing| existing.target.path == added.target.path);
            match same_path {
                Some(existing) => {
                    existing.files += added.files;
                    existing.file_bytes += added.file_bytes;
                    if let Some(requests) = added.requests {
                        existing.requests.get_or_insert_default().merge(requests);
                    }
                }
                None => self.targets.push(added),
            }
        }
        self.buffer_bytes = self.buffer_bytes.max(other.buffer_bytes);
        self.tests.extend(other.tests);
        self.manifests.extend(other.manifests);
        self.pods.extend(other.pods);
        for note in other.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }

    /// How long all runs of all tests take, not counting preparation.
    pub fn time_range(&self) -> TimeRange {
        let mut total = TimeRange::default();
        for test in &self.tests {
            let one_run = test.warmup_range() + test.duration_range();
            total = total + one_run * f64::from(test.repeat);
        }
        total
    }
}
