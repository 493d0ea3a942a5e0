//! Checks on a group of hosts: that they ran together, and that none fell behind.

use crate::judge::check_id::CheckId;
use crate::judge::finding::Finding;
use crate::judge::reason::{HostsReason, SkewedClock, StartSpread, Straggler};
use crate::judge::wording;
use crate::schema::v1::result::Verdict::{Fail, Pass, Unknown, Warn};
use crate::schema::v1::result::{Check, HostResult, Status};
use crate::workload::Test;

/// The hosts may start this far apart, or by `MAX_START_SPREAD_SHARE` of the duration if that is
/// more.
const MAX_START_SPREAD_S: f64 = 0.05;
const MAX_START_SPREAD_SHARE: f64 = 0.01;
/// A clock that differs from the coordinator's by this much is mentioned.
const NOTABLE_CLOCK_OFFSET_S: f64 = 1.0;
/// A host with a smaller share of the median rate is a straggler.
const STRAGGLER_RATE_SHARE: f64 = 0.8;
/// A host is a straggler if its latency is above both this multiple of the median, and the median
/// plus `STRAGGLER_EXTRA_LATENCY_NS`.
const STRAGGLER_LATENCY_RATIO: f64 = 2.0;
const STRAGGLER_EXTRA_LATENCY_NS: f64 = 1e6;

/// Each check that any host made, as the first of its worst hosts reported it.
pub fn worst_of_each_check(hosts: &[HostResult]) -> Vec<Check> {
    let mut group_checks: Vec<Check> = Vec::new();
    for check in hosts.iter().flat_map(|host| &host.checks) {
        if group_checks.iter().all(|listed| listed.id != check.id) {
            group_checks.extend(worst_of_check(hosts, &check.id));
        }
    }
    group_checks
}

fn worst_of_check(hosts: &[HostResult], id: &str) -> Option<Check> {
    let mut reports: Vec<(&HostResult, &Check)> = Vec::new();
    for host in hosts {
        reports
            .extend(host.checks.iter().filter(|check| check.id == id).map(|check| (host, check)));
    }
    let worst_verdict = reports.iter().map(|(_, check)| check.status).max()?;
    reports.retain(|(_, check)| check.status == worst_verdict);
    let (&(host, check), other_reports) = reports.split_first()?;
    let name_hosts = |text: &str| wording::on_hosts(&host.name, other_reports.len(), text);
    Some(Check {
        message: name_hosts(&check.message),
        summary: check.summary.as_deref().map(name_hosts),
        ..check.clone()
    })
}

/// `first_dropout` is the host whose run ended early before any other's.
pub fn together(hosts: &[HostResult], first_dropout: Option<&HostResult>, test: &Test) -> Finding {
    let starts = start_spread(hosts);
    let allowed_spread_s =
        MAX_START_SPREAD_S.max(MAX_START_SPREAD_SHARE * test.duration_s.unwrap_or(0.0));
    let (verdict, reason) = match first_dropout {
        Some(host) if host.status == Status::Failed => {
            (Fail, HostsReason::DroppedOut { starts, host: host.name.clone() })
        }
        _ if starts.start_spread_s > allowed_spread_s => (Warn, HostsReason::StartedApart(starts)),
        _ => (Pass, HostsReason::Together(starts)),
    };
    Finding::new(CheckId::HostsTogether, verdict, reason)
}

fn start_spread(hosts: &[HostResult]) -> StartSpread {
    let offsets_s = || hosts.iter().filter_map(|host| host.start_offset_s);
    let earliest_s = offsets_s().reduce(f64::min).unwrap_or(0.0);
    let latest_s = offsets_s().reduce(f64::max).unwrap_or(0.0);
    let skewed_clock = hosts
        .iter()
        .filter_map(|host| {
            Some(SkewedClock { host: host.name.clone(), clock_offset_s: host.clock_offset_s? })
        })
        .max_by(|a, b| a.clock_offset_s.abs().total_cmp(&b.clock_offset_s.abs()))
        .filter(|clock| clock.clock_offset_s.abs() >= NOTABLE_CLOCK_OFFSET_S);
    StartSpread {
        host_count: offsets_s().count() as u64,
        start_spread_s: latest_s - earliest_s,
        skewed_clock,
    }
}

/// The rate and the mean latency of a host, or the medians of several hosts.
#[derive(Clone, Copy)]
struct Speed {
    ops_per_s: f64,
    latency_ns: f64,
}

impl Speed {
    /// Only a host that completed its run has a speed that can be compared.
    fn of_host(host: &HostResult) -> Option<Speed> {
        if host.status != Status::Complete {
            return None;
        }
        let stats = host.ops.whole_load();
        Some(Speed { ops_per_s: stats.iops?, latency_ns: stats.latency_ns.mean? })
    }

    /// The medians of the hosts that ran these streams. The value is `None` for fewer than two
    /// hosts.
    fn median(hosts: &[HostResult], streams: &[String]) -> Option<Speed> {
        let speeds =
            || hosts.iter().filter(|host| host.streams == streams).filter_map(Speed::of_host);
        let mut rates: Vec<f64> = speeds().map(|speed| speed.ops_per_s).collect();
        let mut latencies_ns: Vec<f64> = speeds().map(|speed| speed.latency_ns).collect();
        let count = rates.len();
        if count < 2 {
            return None;
        }
        rates.sort_by(f64::total_cmp);
        latencies_ns.sort_by(f64::total_cmp);
        // With an even count, the better of the two middle values is taken, so that the slower of
        // two hosts is compared with the faster.
        Some(Speed { ops_per_s: rates[count / 2], latency_ns: latencies_ns[(count - 1) / 2] })
    }

    fn is_far_behind(self, median: Speed) -> bool {
        let max_latency_ns = (STRAGGLER_LATENCY_RATIO * median.latency_ns)
            .max(median.latency_ns + STRAGGLER_EXTRA_LATENCY_NS);
        self.ops_per_s < STRAGGLER_RATE_SHARE * median.ops_per_s || self.latency_ns > max_latency_ns
    }
}

/// Sets `is_straggler` on each host that was much slower than the others with the same streams.
pub fn mark_stragglers(hosts: &mut [HostResult]) -> Finding {
    let medians: Vec<Option<Speed>> =
        hosts.iter().map(|host| Speed::median(hosts, &host.streams)).collect();
    let mut has_compared_hosts = false;
    let mut stragglers = Vec::new();
    for (host, median) in hosts.iter_mut().zip(medians) {
        let (Some(speed), Some(median)) = (Speed::of_host(host), median) else { continue };
        has_compared_hosts = true;
        host.is_straggler = speed.is_far_behind(median);
        if host.is_straggler {
            stragglers.push(Straggler {
                host: host.name.clone(),
                host_ops_per_s: speed.ops_per_s,
                host_latency_ns: speed.latency_ns,
                median_ops_per_s: median.ops_per_s,
                median_latency_ns: median.latency_ns,
            });
        }
    }

    let (verdict, reason) = match stragglers.split_first() {
        Some((first, others)) => {
            let reason = HostsReason::Stragglers {
                straggler_count: stragglers.len() as u64,
                first: first.clone(),
                others: others.to_vec(),
            };
            (Warn, reason)
        }
        None if has_compared_hosts => (Pass, HostsReason::NoStragglers),
        None => (Unknown, HostsReason::NoComparableHosts),
    };
    Finding::new(CheckId::Stragglers, verdict, reason)
}
