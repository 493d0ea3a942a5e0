//! The rules of the checks. Each is a pure function from facts to findings.
//!
//! A check that does not apply to a run gives no finding, and is left out of the result. A check
//! that applies but lacks its evidence says `unknown`, never `pass`.

pub mod bottleneck;
pub mod bucket;
pub mod cloud;
mod data_written;
mod database;
mod device;
mod device_group;
mod drive;
mod generator;
pub mod hosts;
pub mod imported;
pub mod integrity;
mod layer_traffic;
mod load;
pub mod profile;
mod redundancy;
pub mod stalls;
pub mod steady;
mod windows;

use super::evidence::Evidence;
use super::finding::{Finding, combine};
use super::reason::Reason;
use crate::schema::v1::result::{Check, Verdict};

type Rule = fn(&Evidence) -> Vec<Finding>;

/// From when on a rule gives a useful verdict while the run is still going on.
#[derive(Debug, Clone, Copy)]
enum Readiness {
    Always,
    AfterFirstSeconds,
    /// After the first seconds, unless buffered writes have yet to reach the device.
    WhenWritesHaveArrived,
    AtEnd,
}

/// The rules for a test of streams, in the order in which a result lists their checks.
const STREAM_RULES: [(Rule, Readiness); 26] = [
    (bucket::integrity, Readiness::AtEnd),
    (integrity::write_record, Readiness::AtEnd),
    (bucket::read_after_write, Readiness::Always),
    (bucket::throttling, Readiness::AfterFirstSeconds),
    (bucket::request_errors, Readiness::AfterFirstSeconds),
    (bucket::connections, Readiness::AfterFirstSeconds),
    (bucket::reached_device, Readiness::WhenWritesHaveArrived),
    (data_written::data_written, Readiness::AfterFirstSeconds),
    (device::link_rate, Readiness::AfterFirstSeconds),
    (windows::other_load, Readiness::AfterFirstSeconds),
    (redundancy::redundancy, Readiness::AtEnd),
    (drive::temperature, Readiness::AtEnd),
    (drive::media_errors, Readiness::AtEnd),
    (drive::ebs_limits, Readiness::AtEnd),
    (load::depth_held, Readiness::AfterFirstSeconds),
    (load::rate_held, Readiness::AfterFirstSeconds),
    (profile::profile, Readiness::AtEnd),
    (profile::capture, Readiness::AtEnd),
    (load::realistic, Readiness::AfterFirstSeconds),
    (generator::headroom, Readiness::AfterFirstSeconds),
    (generator::numa, Readiness::AfterFirstSeconds),
    (windows::settings, Readiness::AfterFirstSeconds),
    (stalls::suspended, Readiness::Always),
    (steady::steady, Readiness::AtEnd),
    (steady::steady_state, Readiness::AtEnd),
    (stalls::stalls, Readiness::Always),
];

const DATABASE_RULES: [Rule; 11] = [
    database::durability,
    database::data_in_memory,
    bottleneck::bottleneck,
    redundancy::redundancy,
    drive::temperature,
    drive::media_errors,
    drive::ebs_limits,
    windows::settings,
    stalls::suspended,
    steady::steady,
    stalls::stalls,
];

const COMMAND_RULES: [Rule; 7] = [
    bottleneck::bottleneck,
    redundancy::redundancy,
    drive::temperature,
    drive::media_errors,
    drive::ebs_limits,
    windows::settings,
    stalls::suspended,
];

/// All the checks of a run that is over.
pub fn all_checks(evidence: &Evidence) -> Vec<Check> {
    let setup = &evidence.setup;
    let rules: &[Rule] = if setup.is_group {
        // Each host judged its own evidence, and the group's ending holds the combined checks.
        &[]
    } else if !setup.test.is_application() {
        &STREAM_RULES.map(|(rule, _)| rule)
    } else if setup.server.is_some() {
        &DATABASE_RULES
    } else {
        &COMMAND_RULES
    };
    let mut checks = evidence.ending.checks.clone();
    checks.extend(rules.iter().filter_map(|rule| apply_rule(*rule, evidence)));
    checks
}

fn apply_rule(rule: Rule, evidence: &Evidence) -> Option<Check> {
    let findings = rule(evidence);
    let check = findings.first()?.check;
    // A failure, such as a hang or damaged data, is certain even if nothing was measured.
    let has_failure = findings.iter().any(|finding| finding.verdict == Verdict::Fail);
    if evidence.measured.duration_ns == 0 && !has_failure {
        return Some(Finding::new(check, Verdict::Unknown, Reason::NothingMeasured).into_check());
    }
    combine(findings)
}

/// The checks that already warn or fail in a run that is still going on.
pub fn concerns_so_far(evidence: &Evidence) -> Vec<Check> {
    const FIRST_SECONDS: f64 = 2.5;
    let test = &evidence.setup.test;
    if test.is_application() {
        return Vec::new();
    }
    // The sums of a group have no device or CPU counters, so its hosts apply most rules themselves.
    let has_enough_evidence = !evidence.setup.is_group && evidence.duration_s() >= FIRST_SECONDS;
    let has_buffered_writes =
        test.streams().iter().any(|stream| stream.io.buffered && stream.writes());
    let is_ready = |readiness: Readiness| match readiness {
        Readiness::Always => true,
        Readiness::AfterFirstSeconds => has_enough_evidence,
        Readiness::WhenWritesHaveArrived => has_enough_evidence && !has_buffered_writes,
        Readiness::AtEnd => false,
    };
    STREAM_RULES
        .into_iter()
        .filter(|(_, readiness)| is_ready(*readiness))
        .filter_map(|(rule, _)| combine(rule(evidence)))
        .filter(|check| check.status >= Verdict::Warn)
        .collect()
}
