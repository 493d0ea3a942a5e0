//! Runs tests on this machine: streams with the I/O engine, and the rest as applications.

use std::collections::BTreeSet;
use std::sync::Arc;

use iogauge_apps::{AppOptions, AppRunner};
use iogauge_core::judge::Evidence;
use iogauge_core::runner::{Cancel, Plan, Runner, Sink};
use iogauge_core::state_store::StateStore;
use iogauge_core::workload::{Slo, Test};
use iogauge_core::{Error, Refusal};
use iogauge_engine::{StorageOptions, StreamRunner, check_plan_fits};

/// The role whose target holds a database's log.
const LOG_ROLE: &str = "log";

#[derive(Debug)]
pub struct LocalRunner {
    storage: StorageOptions,
    database_url: Option<String>,
    database_product: Option<String>,
    verification_states: Option<Arc<dyn StateStore>>,
    /// Each of these two exists only if a test of the plan needs it.
    stream_runner: Option<StreamRunner>,
    app_runner: Option<AppRunner>,
    /// The kind of each test of the plan, in the order of the workload.
    test_order: Vec<TestKind>,
}

#[derive(Debug, Clone, Copy)]
enum TestKind {
    Streams,
    Application,
}

impl TestKind {
    fn of(test: &Test) -> TestKind {
        if test.is_application() { TestKind::Application } else { TestKind::Streams }
    }
}

impl LocalRunner {
    pub fn new(storage: StorageOptions, database_url: Option<String>) -> LocalRunner {
        LocalRunner {
            storage,
            database_url,
            database_product: None,
            verification_states: None,
            stream_runner: None,
            app_runner: None,
            test_order: Vec::new(),
        }
    }

    pub fn with_database_product(self, database_product: Option<String>) -> LocalRunner {
        LocalRunner { database_product, ..self }
    }

    fn runners(&mut self) -> Vec<&mut dyn Runner> {
        let mut runners: Vec<&mut dyn Runner> = Vec::new();
        if let Some(runner) = &mut self.stream_runner {
            runners.push(runner);
        }
        if let Some(runner) = &mut self.app_runner {
            runners.push(runner);
        }
        runners
    }

    /// The engine refuses a role that no stream has, so it is not told of a `log` role that only a
    /// database uses.
    fn stream_options(&self, tests: &[Test]) -> StorageOptions {
        let a_stream_has_log_role = tests
            .iter()
            .flat_map(Test::streams)
            .any(|stream| stream.working_set.target.as_deref() == Some(LOG_ROLE));
        let mut options = self.storage.clone();
        if has_database(tests) && !a_stream_has_log_role {
            options.bindings.retain(|(role, _)| role != LOG_ROLE);
        }
        options
    }

    fn app_options(&self) -> AppOptions {
        let log_binding = self.storage.bindings.iter().find(|(role, _)| role == LOG_ROLE);
        AppOptions {
            targets: self.storage.targets.clone(),
            log_directory: log_binding.map(|(_, path)| path.clone()),
            database_url: self.database_url.clone(),
            database_product: self.database_product.clone(),
            keep: self.storage.keep,
        }
    }

    /// Merges the plans of both runners, and puts the tests back in the order of the workload.
    fn merge_plans(&self, plans: Vec<Plan>) -> Plan {
        let mut merged = Plan::default();
        for plan in plans {
            merged.merge(plan);
        }
        let unit_notes: BTreeSet<String> =
            merged.tests.iter().flat_map(|test| &test.slo).filter_map(Slo::unit_note).collect();
        merged.notes.extend(unit_notes);

        let (app_tests, stream_tests): (Vec<_>, Vec<_>) =
            merged.tests.drain(..).partition(Test::is_application);
        let mut app_tests = app_tests.into_iter();
        let mut stream_tests = stream_tests.into_iter();
        for kind in &self.test_order {
            let test = match kind {
                TestKind::Streams => stream_tests.next(),
                TestKind::Application => app_tests.next(),
            };
            merged.tests.extend(test);
        }
        merged
    }
}

impl Runner for LocalRunner {
    fn plan(&mut self, tests: &[Test]) -> Result<Plan, Refusal> {
        refuse_keys_for_many_hosts(tests)?;
        for (flag, value) in [("--url", &self.database_url), ("--database", &self.database_product)]
        {
            if value.is_some() && !has_database(tests) {
                let cause = format!("{flag} applies only to a database test");
                return Err(Refusal::new(cause, "add -w orders or -w mailbox"));
            }
        }
        let (app_tests, stream_tests): (Vec<_>, Vec<_>) =
            tests.iter().cloned().partition(Test::is_application);
        let stream_options = self.stream_options(tests);
        if stream_tests.is_empty()
            && let Some((role, _)) = stream_options.bindings.first()
        {
            return Err(Refusal::new(
                format!("nothing in this test has the role `{role}`"),
                "leave this --bind out; of the applications, only a database has a role, which is `log`",
            ));
        }

        self.test_order = tests.iter().map(TestKind::of).collect();
        self.stream_runner = (!stream_tests.is_empty()).then(|| StreamRunner::new(stream_options));
        self.app_runner = (!app_tests.is_empty()).then(|| AppRunner::new(self.app_options()));
        let mut plans = Vec::new();
        if let Some(runner) = &mut self.stream_runner {
            plans.push(runner.plan(&stream_tests)?);
        }
        if let Some(runner) = &mut self.app_runner {
            plans.push(runner.plan(&app_tests)?);
        }
        let mut plan = self.merge_plans(plans);
        // Test files, tables and a log may each fit on a file system, but not all together.
        if has_database(tests) {
            let notes = check_plan_fits(&plan)?;
            plan.notes.extend(notes);
        }
        Ok(plan)
    }

    fn save_states_in(&mut self, store: Arc<dyn StateStore>) {
        self.verification_states = Some(store);
    }

    fn prepare(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<Plan, Error> {
        if let Some(runner) = &mut self.stream_runner
            && let Some(store) = &self.verification_states
        {
            runner.save_states_in(store.clone());
        }
        let mut plans = Vec::new();
        for runner in self.runners() {
            plans.push(runner.prepare(sink, cancel)?);
        }
        Ok(self.merge_plans(plans))
    }

    fn run(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error> {
        match (TestKind::of(test), &mut self.stream_runner, &mut self.app_runner) {
            (TestKind::Streams, Some(runner), _) => runner.run(test, seed, sink, cancel),
            (TestKind::Application, _, Some(runner)) => runner.run(test, seed, sink, cancel),
            _ => Err(Error::Failed(format!("the test `{}` was not planned", test.name))),
        }
    }

    /// Tears both runners down even if the first fails, and returns the first error.
    fn teardown(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        let mut all_removed = Ok(());
        for runner in self.runners() {
            let removed = runner.teardown(sink);
            all_removed = all_removed.and(removed);
        }
        all_removed
    }
}

fn has_database(tests: &[Test]) -> bool {
    tests.iter().any(|test| test.load.database().is_some())
}

fn refuse_keys_for_many_hosts(tests: &[Test]) -> Result<(), Refusal> {
    for test in tests {
        let on_key = test.streams().iter().find_map(|stream| stream.origins.of("on"));
        if let Some(location) = test.origins.of("host-count").or(on_key) {
            let refusal = Refusal::new(
                "`on` and `host-count` need --hosts or --launcher, or pods",
                "name the hosts with one of these flags, or leave the key out",
            );
            return Err(refusal.at(location));
        }
    }
    Ok(())
}
