//! The runner for a group of hosts.

mod align;
mod combine;
mod host_settings;
mod run;
mod single_host;
mod split;
mod verify;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use iogauge_core::judge::Evidence;
use iogauge_core::runner::{Cancel, Event, Plan, Runner, Sink};
use iogauge_core::state_store::StateStore;
use iogauge_core::text::counted;
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};
use iogauge_host::prelude::*;

use combine::{HostPlan, combine_plans};
use host_settings::{check_overwrites_name_hosts, settings_for_host};
use split::{check_split, split_test};
pub use watch::{HostNews, WatchAgents, WatchAnswer, WatchFollower, WatchOrder, WatchReporter};

use crate::agent_pool::AgentPool;
use crate::connected_agent::ConnectedAgent;
use crate::protocol::{HostSettings, Reply, Request};
use crate::transport::Transport;

/// All hosts must stop at the same time, so a group has no automatic warm-up or duration.
const DEFAULT_WARMUP_S: f64 = 5.0;
const DEFAULT_DURATION_S: f64 = 30.0;

#[derive(Debug)]
pub struct HostGroup {
    transport: Box<dyn Transport>,
    /// As they were given on the command line, so each `overwrite` has the form `HOST:PATH`.
    settings: HostSettings,
    /// Ends the wait for the agents to start.
    cancel: Cancel,
    /// The agents run from `plan` until `teardown`.
    pool: Option<AgentPool>,
    /// The hosts that have a share of at least one test.
    active_host_indexes: Vec<usize>,
    /// The planned tests, with the group's defaults filled in.
    tests: Vec<Test>,
    notes: Vec<String>,
    /// Where the agents will record their verified data, until `prepare` has told them.
    states: Option<Arc<dyn StateStore>>,
    reports_single_host: bool,
}

impl HostGroup {
    /// `cancel` ends the wait for the agents to start, which can be long if a job is queued.
    pub fn new(transport: Box<dyn Transport>, settings: HostSettings, cancel: Cancel) -> HostGroup {
        HostGroup {
            transport,
            settings,
            cancel,
            pool: None,
            active_host_indexes: Vec::new(),
            tests: Vec::new(),
            notes: Vec::new(),
            states: None,
            reports_single_host: false,
        }
    }

    fn agents(&self) -> &[ConnectedAgent] {
        self.pool.as_ref().map_or(&[], AgentPool::agents)
    }

    fn host_names(&self) -> Vec<&str> {
        self.agents().iter().map(|agent| agent.name.as_str()).collect()
    }

    fn pool_mut(&mut self) -> Result<&mut AgentPool, Error> {
        let not_started = || Error::Failed("the agents on the hosts have not been started".into());
        self.pool.as_mut().ok_or_else(not_started)
    }

    /// For a group of one host: each run is then that host's own, and not a sum of hosts.
    pub(crate) fn report_single_host(&mut self) {
        self.reports_single_host = true;
    }

    fn with_defaults(&self, test: &Test) -> Test {
        with_group_defaults(test, self.agents().len())
    }

    /// Each host's shares of the planned tests, by host index.
    fn split_planned_tests(&self) -> Result<BTreeMap<usize, Vec<Test>>, Refusal> {
        let host_names = self.host_names();
        let mut tests_by_host = BTreeMap::<usize, Vec<Test>>::new();
        for test in &self.tests {
            check_split(test, &host_names)?;
            for (host_index, share) in split_test(test, &host_names) {
                tests_by_host.entry(host_index).or_default().push(share);
            }
        }
        Ok(tests_by_host)
    }

    fn notes_for(&self, requested_tests: &[Test]) -> Vec<String> {
        let mut notes = Vec::new();
        if self.reports_single_host {
            return notes;
        }
        let uses_default_times = |test: &Test| {
            !test.has_profile()
                && !test.has_lifetimes()
                && (test.warmup_s.is_none() || test.duration_s.is_none())
        };
        if requested_tests.iter().any(uses_default_times) {
            notes.push(format!(
                "On several hosts, the warm-up defaults to {DEFAULT_WARMUP_S} s and the duration \
                 to {DEFAULT_DURATION_S} s."
            ));
        }
        if let host_count @ 2.. = self.agents().len() as u64 {
            notes.push(format!(
                "Each of {} has its own files, or its own part of a file or device. Rates are for \
                 all hosts together.",
                counted(host_count, "host")
            ));
        }
        let active_agents: Vec<&ConnectedAgent> =
            self.active_host_indexes.iter().map(|&index| &self.agents()[index]).collect();
        notes.extend(self.transport.notes(&active_agents));
        notes
    }

    /// Sends requests that the agents answer with their plans, and combines those.
    fn ask_for_plans(
        &mut self,
        requests: BTreeMap<usize, Request>,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Plan, Error> {
        let replies = self.pool_mut()?.ask(requests, sink, cancel)?;
        let mut host_plans = Vec::new();
        for (host_index, reply) in replies {
            if let Reply::Planned(plan) = reply {
                host_plans.push(HostPlan { host_name: &self.agents()[host_index].name, plan });
            }
        }
        Ok(combine_plans(host_plans, &self.tests, &self.notes))
    }
}

fn with_group_defaults(test: &Test, group_size: usize) -> Test {
    let host_count = test.host_count.or(Some(group_size as u32));
    if test.streams().iter().any(|stream| stream.lifetime.has_end()) {
        // The hosts start together, and each ends when its streams have.
        return Test { warmup_s: test.warmup_s.or(Some(0.0)), host_count, ..test.clone() };
    }
    // The times of a profile are known in advance, so they are the same on all hosts.
    let (warmup_s, duration_s) = if test.has_profile() || test.has_lifetimes() {
        (test.warmup_range().min_s, test.duration_range().min_s)
    } else {
        (DEFAULT_WARMUP_S, DEFAULT_DURATION_S)
    };
    Test {
        warmup_s: test.warmup_s.or(Some(warmup_s)),
        duration_s: test.duration_s.or(Some(duration_s)),
        host_count,
        ..test.clone()
    }
}

/// The tests as these hosts would run them. This refuses what it can before any agent has started.
pub(crate) fn tests_for_hosts(tests: &[Test], host_names: &[String]) -> Result<Vec<Test>, Refusal> {
    let host_names: Vec<&str> = host_names.iter().map(String::as_str).collect();
    let mut group_tests = Vec::new();
    for test in tests {
        check_has_fixed_length(test)?;
        let test = with_group_defaults(test, host_names.len());
        check_split(&test, &host_names)?;
        group_tests.push(test);
    }
    Ok(group_tests)
}

fn check_has_fixed_length(test: &Test) -> Result<(), Refusal> {
    if test.replay().is_some() {
        return Err(Refusal::new(
            "all hosts must start and stop together, so they cannot replay a trace",
            "turn the trace into a workload with `capture --from`, and run that",
        ));
    }
    if test.steady_round_s.is_some() {
        let refusal = Refusal::new(
            "all hosts must start and stop together, so they cannot wait for steady state",
            "use a fixed `warmup`",
        );
        return Err(refusal.at(test.origins.of("steady-state")));
    }
    Ok(())
}

impl Runner for HostGroup {
    fn plan(&mut self, tests: &[Test]) -> Result<Plan, Refusal> {
        for test in tests {
            check_has_fixed_length(test)?;
        }
        self.transport.check_settings(&self.settings)?;
        System::raise_open_file_limit();
        self.pool = Some(self.transport.start_agents(&self.cancel)?);
        check_overwrites_name_hosts(&self.settings, self.agents())?;

        self.tests = tests.iter().map(|test| self.with_defaults(test)).collect();
        let tests_by_host = self.split_planned_tests()?;
        self.active_host_indexes = tests_by_host.keys().copied().collect();
        self.notes = self.notes_for(tests);

        let mut requests = BTreeMap::new();
        for (host_index, tests) in tests_by_host {
            let settings = settings_for_host(&self.settings, self.agents(), host_index).into();
            requests.insert(host_index, Request::Plan { settings, tests });
        }
        let mut ignore_events = |_: Event<'_>| {};
        match self.ask_for_plans(requests, &mut ignore_events, &Cancel::default()) {
            Ok(plan) => Ok(plan),
            Err(Error::Refused(refusal)) => Err(refusal),
            Err(error) => Err(Refusal::new(error.to_string(), "check that host")),
        }
    }

    fn save_states_in(&mut self, store: Arc<dyn StateStore>) {
        self.states = Some(store);
    }

    fn prepare(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<Plan, Error> {
        if let Some(states) = self.states.take() {
            self.pool_mut()?.share_states(&states)?;
            for agent in self.agents() {
                agent.send(&Request::SaveStatesOnCoordinator);
            }
        }
        let requests = self.active_host_indexes.iter().map(|&index| (index, Request::Prepare));
        self.ask_for_plans(requests.collect(), sink, cancel)
    }

    fn run(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error> {
        let test = self.with_defaults(test);
        let shares = split_test(&test, &self.host_names());
        let reports_single_host = self.reports_single_host;
        let pool = self.pool_mut()?;
        if !cancel.is_requested() {
            // The caller may have cancelled only the run before this one.
            pool.withdraw_cancel();
        }
        if reports_single_host {
            return single_host::run_on_single_host(pool, &test, seed, sink, cancel);
        }
        run::run_on_hosts(pool, &test, shares, seed, sink, cancel)
    }

    fn teardown(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        let Some(mut pool) = self.pool.take() else { return Ok(()) };
        let mut requests = BTreeMap::new();
        for &host_index in &self.active_host_indexes {
            let agent = &pool.agents()[host_index];
            if agent.is_lost() && self.settings.keep {
                sink.event(Event::Notice(&format!(
                    "{} keeps its test files; after a run with --verify, check them with `iogauge \
                     verify` before another run replaces them; `iogauge clean --kept` on that host \
                     removes them",
                    agent.name
                )));
            } else if agent.is_lost() {
                sink.event(Event::Notice(&format!(
                    "if its agent was killed, {} still has test files; run `iogauge clean` on that \
                     host to remove them",
                    agent.name
                )));
            } else {
                requests.insert(host_index, Request::Teardown);
            }
        }
        pool.ask(requests, sink, &Cancel::default())?;
        Ok(())
    }
}
