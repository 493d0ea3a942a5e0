//! Combines the hosts' runs into the ending of the group's run: its status, error and checks.

use std::collections::BTreeMap;

use super::checks::hosts;
use super::evidence::Evidence;
use crate::schema::v1::evidence::Ending;
use crate::schema::v1::result::{Breakdown, HistogramDetail, HostResult, Integrity, Status};
use crate::workload::Test;

/// What the coordinator knows about one host when the run is over.
#[derive(Debug)]
pub struct HostFacts {
    pub name: String,
    /// This is `None` if the host never started its load.
    pub evidence: Option<Evidence>,
    /// What ended the host's run before it could report an ending. The text names the host.
    pub error: Option<String>,
    /// How long after the agreed time the host started.
    pub start_offset_s: Option<f64>,
    /// How far the host's clock was ahead of the coordinator's.
    pub clock_offset_s: Option<f64>,
}

struct AssessedHost {
    result: HostResult,
    /// Whether the host had an error of its own, and was not merely told to stop.
    has_own_error: bool,
}

/// `was_cancelled` says whether the user stopped the run.
pub fn group_ending(mut hosts: Vec<HostFacts>, test: &Test, was_cancelled: bool) -> Ending {
    add_peer_traffic(&mut hosts);
    let mut ending = Ending::default();
    let mut assessed_hosts = Vec::new();
    for host in hosts {
        if let Some(Evidence { ending: host_ending, .. }) = &host.evidence {
            ending.final_flush_ns = ending.final_flush_ns.max(host_ending.final_flush_ns);
            if let Some(integrity) = &host_ending.integrity {
                add_integrity(&mut ending, integrity.clone(), &host.name);
            }
        }
        assessed_hosts.push(assess_host(host, was_cancelled));
    }

    let first_dropout = first_dropout(&assessed_hosts).cloned();
    let mut results: Vec<HostResult> = assessed_hosts.into_iter().map(|host| host.result).collect();
    ending.status = results.iter().map(|host| host.status).max().unwrap_or_default();
    ending.checks = hosts::worst_of_each_check(&results);
    ending.checks.push(hosts::together(&results, first_dropout.as_ref(), test).into_check());
    if results.len() > 1 {
        ending.checks.push(hosts::mark_stragglers(&mut results).into_check());
    }
    ending.error = first_dropout.and_then(|host| host.error);
    ending.hosts = results;
    ending
}

/// Tells each host what the other hosts on its machine did, which is not another program's load.
fn add_peer_traffic(hosts: &mut [HostFacts]) {
    let mut by_machine: BTreeMap<String, Vec<&mut Evidence>> = BTreeMap::new();
    for evidence in hosts.iter_mut().filter_map(|host| host.evidence.as_mut()) {
        if let Some(boot_id) = evidence.setup.boot_id.clone() {
            by_machine.entry(boot_id).or_default().push(evidence);
        }
    }
    for peers in by_machine.into_values() {
        let traffic = Vec::from_iter(peers.iter().map(|evidence| evidence.test_traffic()));
        for (index, evidence) in peers.into_iter().enumerate() {
            evidence.peer_traffic =
                [traffic[..index].concat(), traffic[index + 1..].concat()].concat();
        }
    }
}

fn assess_host(facts: HostFacts, was_cancelled: bool) -> AssessedHost {
    let name = facts.name;
    let mut result = facts.evidence.map(host_result).unwrap_or_default();
    let own_error = facts.error.or(result.error.take().map(|error| format!("on {name}, {error}")));
    let has_own_error = own_error.is_some();
    // An agent that somebody other than the coordinator stopped counts as lost.
    let was_stopped = result.status == Status::Interrupted && !was_cancelled;
    result.error = match own_error {
        None if was_stopped => Some(format!("on {name}, the agent was stopped")),
        own_error => own_error,
    };
    if result.error.is_some() && !was_cancelled {
        result.status = Status::Failed;
    }
    result.name = name;
    result.start_offset_s = facts.start_offset_s;
    result.clock_offset_s = facts.clock_offset_s;
    AssessedHost { result, has_own_error }
}

fn host_result(evidence: Evidence) -> HostResult {
    let ops =
        Breakdown::from_tally(&evidence.totals(), evidence.rate_time_s(), HistogramDetail::Coarse);
    let run = evidence.assess(BTreeMap::new());
    HostResult {
        status: run.status,
        error: run.error,
        streams: run.test.streams().iter().map(|stream| stream.name.clone()).collect(),
        duration_s: run.duration_s,
        ops,
        cpu_busy_pct: run.cpu.busy_pct,
        bottleneck: run.bottleneck,
        checks: run.checks,
        drives: run.drives,
        ..HostResult::default()
    }
}

/// The host that dropped out first. When one rank dies, mpirun stops the others. They are not the
/// cause, so within the same second a host with an error of its own comes first.
fn first_dropout(hosts: &[AssessedHost]) -> Option<&HostResult> {
    hosts
        .iter()
        .filter(|host| host.result.error.is_some() || host.result.status == Status::Failed)
        // Only whole seconds are compared, because a lost host never reports its last second.
        .min_by_key(|host| (host.result.duration_s as u64, !host.has_own_error))
        .map(|host| &host.result)
}

fn add_integrity(ending: &mut Ending, mut integrity: Integrity, host_name: &str) {
    integrity.name_host(host_name);
    match &mut ending.integrity {
        Some(total) => total.merge(integrity),
        None => ending.integrity = Some(integrity),
    }
}
