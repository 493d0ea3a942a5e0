//! Turns a workload file and the command line into checked tests.

mod application;
mod build;
mod file;
mod names;
mod overrides;
mod replay;
mod rules;
mod section;
mod toml_source;

use std::collections::{BTreeMap, BTreeSet};

pub use overrides::Overrides;
use section::{Section, WorkloadFile};

use super::experiment::Experiment;
use super::model::{Replay, Test};
use crate::Refusal;
use crate::text::decode;
use crate::units::{MIB, show_bytes};

/// The size of the largest workload file that is read.
pub const MAX_FILE_BYTES: u64 = 16 * MIB;
const MAX_TESTS: usize = 10_000;

/// A workload as it was written. The default is empty, for a load that only flags describe.
#[derive(Debug, Clone, Default)]
pub struct Workload {
    file: WorkloadFile,
    /// By the name of the test that replays each.
    traces: BTreeMap<String, Replay>,
}

impl Workload {
    /// Parses a TOML workload file. Refusals refer to the file by `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Refusal> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let limit = show_bytes(MAX_FILE_BYTES);
            let cause = format!("{name} is over the limit of {limit} for a workload file");
            return Err(Refusal::new(cause, "check that this is the right file"));
        }
        Ok(Workload { file: file::parse(name, &decode(bytes))?, traces: BTreeMap::new() })
    }

    /// Makes a test replay a trace. The test must have one stream, which describes the trace.
    pub fn replaying(mut self, test_name: &str, trace: Replay) -> Self {
        self.traces.insert(test_name.to_owned(), trace);
        self
    }

    pub fn description(&self) -> Option<&str> {
        self.file.top.description.as_deref()
    }

    pub fn experiment(&self) -> &Experiment {
        &self.file.experiment
    }

    /// The tests to run, with every key inherited, overridden and checked.
    pub fn tests(&self, overrides: &Overrides) -> Result<Vec<Test>, Refusal> {
        let top = &self.file.top;
        // A file without `[[test]]` sections describes one test.
        let implied_test = Section { name: top.name.clone(), ..Section::default() };
        let sections = top.children_or(&implied_test);
        top.check_child_count(MAX_TESTS, "tests in a file")?;

        let builder = build::TestBuilder::new(top, overrides, &self.traces);
        let mut tests = Vec::new();
        let mut test_names = BTreeSet::new();
        for section in sections {
            let mut test = builder.build(section)?;
            if section.name.is_none() && test_names.contains(&test.name) {
                test.name = format!("{}-{}", test.name, tests.len() + 1);
            }
            if !test_names.insert(test.name.clone()) {
                return Err(section.duplicate_name("tests", &test.name));
            }
            tests.push(test);
        }
        names::check_stream_names(&tests, overrides)?;
        names::drop_objectives_of_absent_streams(&mut tests);
        let tests = names::select_tests(tests, &overrides.only)?;
        tracing::debug!(test_count = tests.len(), "resolved the workload");
        Ok(tests)
    }
}
