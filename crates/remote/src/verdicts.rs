//! From the hosts' own results to the group's: its status, its checks and its stragglers.

use std::collections::BTreeMap;

use iogauge_core::evidence::Ending;
use iogauge_core::result::{Check, Host, Integrity, Status, Verdict};
use iogauge_core::text::{counted, listed};
use iogauge_core::units::{show_ns, show_number, show_seconds};
use iogauge_core::workload::Test;

use crate::gather::Part;
use crate::members::Members;

const TOGETHER_S: f64 = 0.05;
const STOPPED: &str = "the agent was stopped";

pub fn ending(
    members: &Members,
    parts: BTreeMap<usize, Part>,
    test: &Test,
    is_cancelled: bool,
) -> Ending {
    let mut whole = Ending::default();
    for (at, part) in parts {
        let member = &members.all[at];
        if let Some(own) = part.evidence.as_ref().map(|evidence| &evidence.ending) {
            whole.integrity = own
                .integrity
                .clone()
                .map(|own| joined(whole.integrity.take(), own, &member.name))
                .or(whole.integrity.take());
            whole.final_flush_ns = whole.final_flush_ns.max(own.final_flush_ns);
        }
        let host = part.evidence.map_or_else(
            || Host { name: member.name.clone(), ..Host::default() },
            |evidence| evidence.into_host(&member.name),
        );
        // An agent that was told to stop by anyone but us is as good as lost.
        let stopped =
            (host.status == Status::Interrupted && !is_cancelled).then(|| STOPPED.to_owned());
        let error = part.error.or(host
            .error
            .clone()
            .or(stopped)
            .map(|why| format!("on {}, {why}", member.name)));
        let status = if error.is_some() && !is_cancelled { Status::Failed } else { host.status };
        whole.hosts.push(Host {
            status,
            error,
            start_offset_s: part.start_offset_s,
            clock_offset_s: member.wall_ahead_s,
            ..host
        });
    }
    whole.status = whole.hosts.iter().map(|host| host.status).max().unwrap_or_default();
    whole.error = at_fault(&whole.hosts).and_then(|host| host.error.clone());
    whole.checks = [
        worst_of_each(&whole.hosts),
        vec![together(&whole.hosts, test), stragglers(&mut whole.hosts)],
    ]
    .concat();
    whole
}

/// The host that dropped out first. When a rank dies, mpirun stops the others, who are not the cause.
fn at_fault(hosts: &[Host]) -> Option<&Host> {
    let was_stopped =
        |host: &Host| host.error.as_ref().is_none_or(|error| error.ends_with(STOPPED));
    let troubled =
        hosts.iter().filter(|host| host.error.is_some() || host.status == Status::Failed);
    // In whole seconds, since a host that is lost has reported no part of its last one.
    troubled.min_by_key(|host| (host.duration_s as u64, was_stopped(host)))
}

fn joined(all: Option<Integrity>, mut own: Integrity, host: &str) -> Integrity {
    own.damage.iter_mut().for_each(|damage| damage.path = format!("{host}:{}", damage.path));
    let Some(all) = all else { return own };
    Integrity {
        blocks_written: all.blocks_written + own.blocks_written,
        blocks_checked: all.blocks_checked + own.blocks_checked,
        read_back: all.read_back && own.read_back,
        after_crash: all.after_crash || own.after_crash,
        damaged_blocks: all.damaged_blocks + own.damaged_blocks,
        damage: all.damage.into_iter().chain(own.damage).take(1000).collect(),
    }
}

fn worst_of_each(hosts: &[Host]) -> Vec<Check> {
    let (all, mut checks) = (
        || hosts.iter().flat_map(|host| host.checks.iter().map(move |check| (host, check))),
        Vec::<Check>::new(),
    );
    for (_, first) in all() {
        if checks.iter().all(|known| known.id != first.id) {
            let status = all()
                .filter(|own| own.1.id == first.id)
                .map(|own| own.1.status)
                .max()
                .unwrap_or(first.status);
            let alike =
                Vec::from_iter(all().filter(|own| own.1.id == first.id && own.1.status == status));
            let others = Some(alike.len() as u64 - 1)
                .filter(|count| *count > 0)
                .map(|count| format!(", as on {}", counted(count, "more host")));
            checks.push(Check {
                id: first.id.clone(),
                status,
                message: format!(
                    "On {}{}: {}",
                    alike[0].0.name,
                    others.unwrap_or_default(),
                    alike[0].1.message
                ),
            });
        }
    }
    checks
}

fn together(hosts: &[Host], test: &Test) -> Check {
    let offsets = || hosts.iter().filter_map(|host| host.start_offset_s);
    let spread_s =
        (offsets().fold(f64::MIN, f64::max) - offsets().fold(f64::MAX, f64::min)).max(0.0);
    let skewed = hosts
        .iter()
        .filter_map(|host| Some((host, host.clock_offset_s?)))
        .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
    let clock = skewed.filter(|own| own.1.abs() >= 1.0).map(|(host, offset_s)| {
        format!(
            " The clock of {} is off by {}, which changes no figure.",
            host.name,
            show_seconds(offset_s.abs())
        )
    });
    let seen = format!(
        "{} started within {}",
        counted(offsets().count() as u64, "host"),
        show_seconds(spread_s)
    );
    let (status, meaning) = match at_fault(hosts).filter(|host| host.status == Status::Failed) {
        Some(host) => (
            Verdict::Fail,
            format!(
                ", but the totals end where {} dropped out. The others keep their own figures",
                host.name
            ),
        ),
        None if spread_s > TOGETHER_S.max(0.01 * test.duration_s.unwrap_or(0.0)) => (
            Verdict::Warn,
            ", so not all ran in the same window. Use a longer `duration`".to_owned(),
        ),
        None => (Verdict::Pass, String::new()),
    };
    Check {
        id: "hosts-together".into(),
        status,
        message: format!("{seen}{meaning}.{}", clock.unwrap_or_default()),
    }
}

/// Holds each host against the median of those that ran the same streams.
fn stragglers(hosts: &mut [Host]) -> Check {
    let figures = |host: &Host| {
        host.ops
            .total
            .iops
            .zip(host.ops.total.latency_ns.mean)
            .filter(|_| host.status == Status::Complete)
    };
    let (mut slow, mut has_peers) = (Vec::new(), false);
    for at in 0..hosts.len() {
        let (mut rates, mut times): (Vec<f64>, Vec<f64>) = hosts
            .iter()
            .filter(|other| other.streams == hosts[at].streams)
            .filter_map(figures)
            .unzip();
        let Some((iops, mean_ns)) = figures(&hosts[at]).filter(|_| rates.len() > 1) else {
            continue;
        };
        rates.sort_by(f64::total_cmp);
        times.sort_by(f64::total_cmp);
        let (usual_iops, usual_ns) = (rates[rates.len() / 2], times[(times.len() - 1) / 2]);
        (hosts[at].is_straggler, has_peers) =
            (iops < 0.8 * usual_iops || mean_ns > (2.0 * usual_ns).max(usual_ns + 1e6), true);
        slow.extend(hosts[at].is_straggler.then(|| {
            format!(
                "{} ({} a second at {}, against {} at {})",
                hosts[at].name,
                show_number(iops),
                show_ns(mean_ns),
                show_number(usual_iops),
                show_ns(usual_ns)
            )
        }));
    }
    let (status, message) = match slow.len() {
        0 if has_peers => {
            (Verdict::Pass, "Each host kept up with those that ran the same load.".to_owned())
        }
        0 => (Verdict::Unknown, "No two hosts completed the same load.".to_owned()),
        count => (
            Verdict::Warn,
            format!(
                "{} fell behind: {}. Look at their paths to the storage.",
                counted(count as u64, "host"),
                listed(&slow[..count.min(5)])
            ),
        ),
    };
    Check { id: "stragglers".into(), status, message }
}
