//! One run on many hosts: they start together, and their samples are added up as they arrive.

use std::collections::{BTreeMap, BTreeSet};

use iogauge_core::Error;
use iogauge_core::judge::{self, CheckId, Evidence, HostFacts, Setup};
use iogauge_core::runner::{Cancel, Event, HostRate, Sink};
use iogauge_core::schema::v1::evidence::{Ending, Sample, Tally, Tick};
use iogauge_core::schema::v1::result::Status;
use iogauge_core::units::{NS_PER_S, nanos};
use iogauge_core::workload::Test;

use super::align::{AlignedInterval, SampleAligner};
use super::combine::{add_host_setups, group_tally_indexes, initial_setup};
use crate::agent_pool::{AgentPool, HostReply};
use crate::clock;
use crate::protocol::{Reply, Request};

/// The seeds of two hosts differ by a multiple of this. They must differ in many bits, because a
/// runner derives its workers' seeds by changing a few.
const SEED_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// The common start lies far enough ahead for the request to reach every host: this much, plus an
/// amount for each host, plus the longest round trip.
const BASE_START_DELAY_NS: i64 = 50_000_000;
const START_DELAY_PER_HOST_NS: i64 = 500_000;
const MAX_ROUND_TRIP_ALLOWANCE_NS: i64 = 1_000_000_000;

/// How often a host's evidence so far is checked for something to tell the user at once.
const EARLY_CHECK_INTERVAL_S: u64 = 3;

/// Runs `test`, whose `shares` are by host index.
pub fn run_on_hosts(
    pool: &mut AgentPool,
    test: &Test,
    shares: BTreeMap<usize, Test>,
    seed: u64,
    sink: &mut dyn Sink,
    cancel: &Cancel,
) -> Result<Evidence, Error> {
    let host_indexes: Vec<usize> = shares.keys().copied().collect();
    pool.check_not_lost(host_indexes.iter().copied())?;
    for (host_index, share) in shares {
        let host_seed = seed.wrapping_add(SEED_STEP.wrapping_mul(host_index as u64 + 1));
        pool.agents()[host_index].send(&Request::Run { test: share.into(), seed: host_seed });
    }
    let warmup_ns = nanos(test.warmup_s.unwrap_or(0.0));
    // A test without a duration lasts until its streams have ended.
    let measured_s = test.flexible_time.map(|time| time.max_s).or(test.duration_s);
    let measured_ns = measured_s.map_or(u64::MAX, nanos);
    let mut run = GroupRun {
        pool,
        sink,
        cancel,
        hosts: host_indexes.iter().map(|&index| (index, HostRun::default())).collect(),
        evidence: Evidence::new(initial_setup(test, seed)),
        start_ns: 0,
        aligner: SampleAligner::new(&host_indexes, warmup_ns, measured_ns),
        reported_check_ids: BTreeSet::new(),
    };

    let readiness =
        run.wait_until_ready().and_then(|()| run.pool.compare_clocks(&host_indexes, run.sink));
    if let Err(error) = readiness {
        run.abandon();
        return Err(error);
    }
    run.send_start_time();
    run.collect_samples();
    Ok(run.finish())
}

/// What the coordinator knows of one host's part in the run.
#[derive(Debug, Default)]
struct HostRun {
    is_ready: bool,
    has_ended: bool,
    /// This is `None` until the host has started. It holds totals and no intervals, so that the
    /// coordinator's memory does not grow with the length of the run.
    evidence: Option<Evidence>,
    /// For each of its tallies, the index of the group's tally that it is added to.
    group_tally_indexes: Vec<usize>,
    /// How long after the agreed moment it started.
    start_offset_s: Option<f64>,
    /// What ended its run, if it could not send an ending.
    error: Option<String>,
}

struct GroupRun<'a> {
    pool: &'a mut AgentPool,
    sink: &'a mut dyn Sink,
    cancel: &'a Cancel,
    /// By host index.
    hosts: BTreeMap<usize, HostRun>,
    /// The sum of all hosts.
    evidence: Evidence,
    /// The agreed start, on the coordinator's monotonic clock.
    start_ns: i64,
    aligner: SampleAligner,
    /// The checks that the user has been warned of. Only the first host that falls short is named.
    reported_check_ids: BTreeSet<String>,
}

impl GroupRun<'_> {
    /// Waits until each host is ready or has failed, and returns the first failure.
    fn wait_until_ready(&mut self) -> Result<(), Error> {
        let mut outcome = Ok(());
        while self.hosts.values().any(|host| !host.is_ready && !host.has_ended) {
            outcome = outcome.and(self.handle_next_reply());
        }
        if self.cancel.is_requested() {
            return Err(Error::Interrupted);
        }
        outcome
    }

    /// Ends a run that could not start on all hosts, and leaves the agents able to do another.
    fn abandon(&mut self) {
        self.pool.cancel_all();
        // A host that is ready cannot end until its wait for the start is over.
        self.send_start_time();
        while self.is_any_host_running() {
            let _ = self.handle_next_reply();
        }
        if !self.cancel.is_requested() {
            self.pool.withdraw_cancel();
        }
    }

    fn send_start_time(&mut self) {
        let agents: Vec<_> = self.hosts.keys().map(|&index| &self.pool.agents()[index]).collect();
        let offsets = agents.iter().filter_map(|agent| agent.clock_offset);
        let longest_round_trip_ns = offsets.map(|offset| offset.round_trip_ns).max().unwrap_or(0);
        let delay_ns = BASE_START_DELAY_NS
            + START_DELAY_PER_HOST_NS * agents.len() as i64
            + longest_round_trip_ns.min(MAX_ROUND_TRIP_ALLOWANCE_NS);

        self.start_ns = clock::monotonic_ns() + delay_ns;
        let start_time = jiff::Timestamp::now() + jiff::SignedDuration::from_nanos(delay_ns);
        self.evidence.setup.started_at = Some(format!("{start_time:.3}"));
        for agent in agents {
            let monotonic_ns = self.start_ns + agent.monotonic_offset_ns();
            agent.send(&Request::StartAt { monotonic_ns });
        }
    }

    /// Reports the group's start and its intervals, until every host has ended.
    fn collect_samples(&mut self) {
        let mut has_reported_start = false;
        while self.is_any_host_running() {
            // A host's failure is kept with that host, and the others go on.
            let _ = self.handle_next_reply();
            if !has_reported_start {
                if self.hosts.values().any(|host| host.evidence.is_none() && !host.has_ended) {
                    continue;
                }
                self.report_start();
                has_reported_start = true;
            }
            while let Some(interval) = self.aligner.next_interval() {
                self.report_interval(&interval);
            }
        }
    }

    fn is_any_host_running(&self) -> bool {
        let agents = self.pool.agents();
        self.hosts.iter().any(|(index, host)| !host.has_ended && !agents[*index].is_lost())
    }

    /// Waits for one reply and records it. If the reply is an error, this also returns it.
    fn handle_next_reply(&mut self) -> Result<(), Error> {
        let HostReply { host_index, reply } = self.pool.next_reply(self.sink, self.cancel);
        let agent = &self.pool.agents()[host_index];
        let Some(host) = self.hosts.get_mut(&host_index) else { return Ok(()) };
        match reply {
            Reply::Ready => host.is_ready = true,
            Reply::Started { setup, monotonic_ns } => {
                let delay_ns = monotonic_ns - agent.monotonic_offset_ns() - self.start_ns;
                host.start_offset_s = Some(delay_ns as f64 / NS_PER_S as f64);
                host.group_tally_indexes = group_tally_indexes(&self.evidence.setup.test, &setup);
                host.evidence = Some(Evidence::new(*setup));
            }
            Reply::Interval(sample) => self.record_sample(host_index, *sample),
            Reply::Ended(ending) => self.record_ending(host_index, *ending),
            Reply::Error(agent_error) => {
                let error = agent_error.on_host(&agent.name);
                if !host.has_ended {
                    let message = error.to_single_line();
                    self.sink.event(Event::Notice(&message));
                    self.aligner.mark_dropped_out(host_index);
                    host.error = Some(message);
                    host.has_ended = true;
                }
                return Err(error);
            }
            _ => {}
        }
        Ok(())
    }

    fn record_sample(&mut self, host_index: usize, sample: Sample) {
        let shares_its_machine = self.shares_its_machine(host_index);
        let Some(host) = self.hosts.get_mut(&host_index) else { return };
        let Some(evidence) = &mut host.evidence else { return };
        evidence.add_to_totals(&sample);
        let second = sample.start_ns / NS_PER_S;
        if !sample.warmup && second.is_multiple_of(EARLY_CHECK_INTERVAL_S) {
            let host_name = &self.pool.agents()[host_index].name;
            for check in evidence.concerns() {
                // The I/O of the other hosts on its machine is known only when the run has ended.
                if shares_its_machine && check.is(CheckId::OtherLoad) {
                    continue;
                }
                if self.reported_check_ids.insert(check.id.clone()) {
                    let notice = format!("{host_name}: {}: {}", check.id, check.message);
                    self.sink.event(Event::Notice(&notice));
                }
            }
        }
        self.aligner.add_sample(host_index, sample);
    }

    fn shares_its_machine(&self, host_index: usize) -> bool {
        let boot_id_of =
            |index: &usize| self.hosts.get(index)?.evidence.as_ref()?.setup.boot_id.as_ref();
        let Some(boot_id) = boot_id_of(&host_index) else { return false };
        self.hosts.keys().any(|index| *index != host_index && boot_id_of(index) == Some(boot_id))
    }

    fn record_ending(&mut self, host_index: usize, ending: Ending) {
        let Some(host) = self.hosts.get_mut(&host_index) else { return };
        let Some(evidence) = &mut host.evidence else { return };
        if ending.status == Status::Complete {
            self.aligner.mark_completed(host_index);
        } else {
            self.aligner.mark_dropped_out(host_index);
        }
        evidence.ending = ending;
        host.has_ended = true;
    }

    fn report_start(&mut self) {
        let host_evidence = self.hosts.values().filter_map(|host| host.evidence.as_ref());
        let host_setups: Vec<&Setup> = host_evidence.map(|evidence| &evidence.setup).collect();
        add_host_setups(&mut self.evidence.setup, &host_setups);
        self.sink.event(Event::Started(&self.evidence.setup));
    }

    fn report_interval(&mut self, interval: &AlignedInterval) {
        let mut host_rates = Vec::new();
        for (host_index, sample) in &interval.samples {
            let duration_s = sample.duration_ns.max(1) as f64 / NS_PER_S as f64;
            host_rates.push(HostRate {
                name: &self.pool.agents()[*host_index].name,
                ops_per_s: completed_ops(sample) as f64 / duration_s,
            });
        }
        let sum = self.add_up(interval);
        self.sink.event(Event::Hosts(&host_rates));
        self.sink.event(Event::Second(&sum));
        self.sink.event(Event::Interval(&sum));
        self.evidence.push(&sum);
    }

    fn add_up(&self, interval: &AlignedInterval) -> Sample {
        let setup = &self.evidence.setup;
        let ops = interval.samples.values().map(completed_ops).sum();
        let mut sum = Sample {
            start_ns: interval.start_ns,
            duration_ns: interval.duration_ns,
            warmup: interval.is_warmup,
            tallies: vec![Tally::default(); setup.stream_targets.len()],
            ticks: vec![Tick { duration_ns: interval.duration_ns, ops }],
            ..Sample::default()
        };
        // Hosts that load the same server all read the same statistics, which must count once.
        let is_server_shared = setup.server.as_ref().is_some_and(|server| !server.is_private);
        let first_host_index = self.hosts.keys().next();
        for (host_index, sample) in &interval.samples {
            let Some(host) = self.hosts.get(host_index) else { continue };
            for (tally, tally_index) in sample.tallies.iter().zip(&host.group_tally_indexes) {
                sum.tallies[*tally_index].merge(tally);
            }
            if !is_server_shared || Some(host_index) == first_host_index {
                sum.gauges.merge(&sample.gauges);
            }
            sum.time_left_ns = sum.time_left_ns.max(sample.time_left_ns);
            // A host that was throttled is enough to spoil the figures of the group.
            sum.usage.cpu_throttled_ns =
                sum.usage.cpu_throttled_ns.max(sample.usage.cpu_throttled_ns);
            let earlier_cpu_ns = sum.usage.process_cpu_ns.unwrap_or(0);
            sum.usage.process_cpu_ns = sample.usage.process_cpu_ns.map(|ns| earlier_cpu_ns + ns);
        }
        sum
    }

    fn finish(mut self) -> Evidence {
        let mut host_facts = Vec::new();
        for (host_index, host) in self.hosts {
            let agent = &self.pool.agents()[host_index];
            host_facts.push(HostFacts {
                name: agent.name.clone(),
                evidence: host.evidence,
                error: host.error,
                start_offset_s: host.start_offset_s,
                clock_offset_s: agent.clock_offset.map(|offset| offset.wall_clock_s),
            });
        }
        let was_cancelled = self.cancel.is_requested();
        self.evidence.ending =
            judge::group_ending(host_facts, &self.evidence.setup.test, was_cancelled);
        self.sink.event(Event::Ended(&self.evidence.ending));
        self.evidence
    }
}

fn completed_ops(sample: &Sample) -> u64 {
    sample.ticks.iter().map(|tick| tick.ops).sum()
}
