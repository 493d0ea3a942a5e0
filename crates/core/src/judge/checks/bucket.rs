//! The checks on a bucket: how its requests fared, whether it returned what was written, and
//! whether the client's connections held the load back.

use super::{integrity, windows};
use crate::judge::check_id::CheckId;
use crate::judge::evidence::{Evidence, Setup};
use crate::judge::finding::Finding;
use crate::judge::reason::{BucketReason, IntegrityReason, Reason, StreamName};
use crate::schema::v1::OpKind;
use crate::schema::v1::bucket::RequestCounts;
use crate::schema::v1::environment::TargetKind;
use crate::schema::v1::evidence::{StreamTarget, Tally};
use crate::schema::v1::result::Verdict::{self, Fail, Pass, Unknown, Warn};
use crate::schema::v1::result::{DamageKind, Status};
use crate::workload::Stream;

/// `connections` warns if opening them took this share of the service time.
const NOTABLE_CONNECTING_SHARE: f64 = 0.1;
/// `connections` warns if waiting for a free one took this share of the latency.
const NOTABLE_WAITING_SHARE: f64 = 0.2;
/// The operations that fail if the store cannot find an object.
pub const LOOKUP_KINDS: [OpKind; 3] = [OpKind::Read, OpKind::Stat, OpKind::List];

impl Setup {
    pub(in crate::judge) fn is_on_bucket(&self, stream_target: &StreamTarget) -> bool {
        let target = self.targets.get(stream_target.target_index);
        target.is_some_and(|target| target.kind == TargetKind::Bucket)
    }

    fn streams_on_buckets(&self) -> impl Iterator<Item = (&StreamTarget, &Stream)> {
        let on_buckets = self.stream_targets.iter().filter(|it| self.is_on_bucket(it));
        on_buckets.filter_map(|stream_target| Some((stream_target, self.stream_of(stream_target)?)))
    }
}

/// What was counted on all buckets after the warm-up. The value is `None` if the run used none.
fn bucket_tally(evidence: &Evidence) -> Option<Tally> {
    evidence.setup.streams_on_buckets().next()?;
    Some(evidence.tally_where(|stream_target| evidence.setup.is_on_bucket(stream_target)))
}

/// A wrong answer is as bad in the warm-up as after it.
fn requests_with_warmup(evidence: &Evidence, tally: &Tally) -> RequestCounts {
    let mut requests = tally.requests;
    requests.merge(&evidence.warmup_requests);
    requests
}

pub fn throttling(evidence: &Evidence) -> Vec<Finding> {
    let Some(Tally { requests, .. }) = bucket_tally(evidence) else { return Vec::new() };
    let sent_requests = requests.attempts;
    let (verdict, reason) = if requests.throttled > 0 {
        let throttled_requests = requests.throttled;
        let throttled_pct = 100.0 * throttled_requests as f64 / sent_requests as f64;
        (Warn, BucketReason::Throttled { sent_requests, throttled_requests, throttled_pct })
    } else if sent_requests == 0 {
        (Unknown, BucketReason::NoRequestEnded)
    } else {
        let throttled_in_warmup_requests = evidence.warmup_requests.throttled;
        (Pass, BucketReason::NotThrottled { sent_requests, throttled_in_warmup_requests })
    };
    vec![Finding::new(CheckId::Throttling, verdict, reason)]
}

pub fn request_errors(evidence: &Evidence) -> Vec<Finding> {
    let Some(tally) = bucket_tally(evidence) else { return Vec::new() };
    let sent_requests = tally.requests.attempts;
    let failed_requests = tally.requests.failed;
    let (verdict, reason) = if tally.errors > 0 {
        // With `on-error = "retry"`, the run may have outlasted the failures.
        let verdict = if evidence.ending.status == Status::Failed { Fail } else { Warn };
        (verdict, BucketReason::OperationsFailed { failed_ops: tally.errors, failed_requests })
    } else if failed_requests > 0 {
        (Warn, BucketReason::RequestsFailed { sent_requests, failed_requests })
    } else if sent_requests == 0 {
        (Unknown, BucketReason::NoRequestEnded)
    } else {
        let failed_in_warmup_requests = evidence.warmup_requests.failed;
        (Pass, BucketReason::NoRequestFailed { sent_requests, failed_in_warmup_requests })
    };
    vec![Finding::new(CheckId::RequestErrors, verdict, reason)]
}

/// The check applies if the run looks for any object.
pub fn read_after_write(evidence: &Evidence) -> Vec<Finding> {
    let Some(tally) = bucket_tally(evidence) else { return Vec::new() };
    // Verified objects are also read back after the run, which no sample covers.
    let damage = evidence.ending.integrity.iter().flat_map(|integrity| &integrity.damage);
    let missing_objects = damage.filter(|damage| damage.kind == DamageKind::Missing).count();
    let missing_ops = requests_with_warmup(evidence, &tally).missing.max(missing_objects as u64);
    let lookup_ops = LOOKUP_KINDS.iter().map(|kind| tally.of(*kind).ops).sum();
    let has_lookups = |stream: &Stream| LOOKUP_KINDS.iter().any(|kind| stream.pct_of(*kind) > 0.0);

    let (verdict, reason) = if missing_ops > 0 {
        (Fail, BucketReason::NotFound { missing_ops })
    } else if lookup_ops > 0 {
        (Pass, BucketReason::AllFound { lookup_ops })
    } else if evidence.setup.streams_on_buckets().any(|(_, stream)| has_lookups(stream)) {
        (Unknown, BucketReason::NothingLookedUp)
    } else {
        return Vec::new();
    };
    vec![Finding::new(CheckId::ReadAfterWrite, verdict, reason)]
}

pub fn connections(evidence: &Evidence) -> Vec<Finding> {
    let setup = &evidence.setup;
    let mut findings = Vec::new();
    for (stream_target, tally) in evidence.tallies().filter(|(it, _)| setup.is_on_bucket(it)) {
        let Some(stream) = setup.stream_of(stream_target) else { continue };
        let name = StreamName((setup.test.streams().len() > 1).then(|| stream.name.clone()));
        let bucket = setup.targets[stream_target.target_index].bucket.as_ref();
        let endpoint_count = bucket.map_or(1, |bucket| bucket.endpoints.len().max(1));
        let (verdict, reason) = judge_connections(stream, name, tally, endpoint_count as u64);
        findings.push(Finding::new(CheckId::Connections, verdict, reason));
    }
    findings
}

fn judge_connections(
    stream: &Stream,
    name: StreamName,
    tally: &Tally,
    endpoint_count: u64,
) -> (Verdict, BucketReason) {
    let counts = tally.scheduled();
    let requests = &tally.requests;
    if counts.ops == 0 {
        return (Unknown, BucketReason::NoRequestEnded);
    }
    // Each place in the queue has a connection to each endpoint, but uses only one at a time.
    let connection_count = u64::from(stream.depth) * u64::from(stream.workers);
    let reopened_count =
        requests.connections_opened.saturating_sub(connection_count * endpoint_count);
    let mean_connect_ns = requests.connect_ns as f64 / requests.connections_opened.max(1) as f64;
    let connecting_share = reopened_count as f64 * mean_connect_ns / counts.service.sum_ns();
    // A client sees only a part of what a new connection costs, so their number counts too.
    let is_mostly_reconnecting = 2 * reopened_count > requests.attempts;
    if connecting_share >= NOTABLE_CONNECTING_SHARE || is_mostly_reconnecting {
        let reason = BucketReason::Reconnected {
            stream: name,
            opened_connection_count: requests.connections_opened,
            sent_requests: requests.attempts,
            connecting_pct: 100.0 * connecting_share.min(1.0),
        };
        return (Warn, reason);
    }

    if !stream.is_paced() {
        return if connection_count == 1 {
            (Pass, BucketReason::OneRequestAtATime { stream: name })
        } else {
            (Unknown, BucketReason::AllConnectionsBusy { stream: name, connection_count })
        };
    }
    // What is neither the request itself nor iogauge's own lateness is the wait for a connection.
    let waiting_ns = counts.latency.sum_ns() - counts.service.sum_ns() - tally.lateness.sum_ns();
    let waiting_share = (waiting_ns / counts.latency.sum_ns()).clamp(0.0, 1.0);
    let waiting_pct = 100.0 * waiting_share;
    if waiting_share >= NOTABLE_WAITING_SHARE {
        (Warn, BucketReason::WaitedForConnections { stream: name, connection_count, waiting_pct })
    } else {
        (Pass, BucketReason::ConnectionsSufficed { stream: name, connection_count, waiting_pct })
    }
}

/// The check `reached-device`. Every request reaches the store, but a client cannot see whether the
/// store's cache answers a read.
pub fn reached_device(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = windows::reached_device(evidence);
    let readers = evidence.setup.streams_on_buckets();
    let working_set_bytes: u64 = readers
        .filter(|(_, stream)| stream.pct_of(OpKind::Read) > 0.0)
        .map(|(stream_target, _)| stream_target.size_bytes)
        .sum();
    if working_set_bytes > 0 {
        let reason = BucketReason::CacheUnseen { working_set_bytes };
        findings.push(Finding::new(CheckId::ReachedDevice, Unknown, reason));
    }
    findings
}

/// The check `integrity`. On a bucket it speaks of objects, and a wrong answer fails it even in a
/// run that does not verify, or that was killed.
pub fn integrity(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = integrity::integrity(evidence);
    let Some(tally) = bucket_tally(evidence) else { return findings };
    let requests = requests_with_warmup(evidence, &tally);
    let has_failed = findings.iter().any(|finding| finding.verdict == Fail);
    if !has_failed && (requests.wrong > 0 || requests.stale > 0) {
        let reason =
            BucketReason::WrongAnswers { wrong_ops: requests.wrong, stale_ops: requests.stale };
        return vec![Finding::new(CheckId::Integrity, Fail, reason)];
    }
    let setup = &evidence.setup;
    if setup.stream_targets.iter().all(|stream_target| setup.is_on_bucket(stream_target)) {
        for finding in &mut findings {
            if let Some(reason) = reason_for_objects(&finding.reason) {
                *finding = Finding::new(finding.check, finding.verdict, reason);
            }
        }
    }
    findings
}

fn reason_for_objects(reason: &Reason) -> Option<BucketReason> {
    let Reason::Integrity(reason) = reason else { return None };
    match reason.clone() {
        IntegrityReason::NeverReadBack => Some(BucketReason::NeverReadBack),
        IntegrityReason::Intact { blocks, overwritten_unread_blocks, .. } => {
            Some(BucketReason::ObjectsIntact { objects: blocks, overwritten_unread_blocks })
        }
        IntegrityReason::Damaged { blocks, damaged_blocks, examples, .. } => {
            Some(BucketReason::ObjectsDamaged { objects: blocks, damaged_blocks, examples })
        }
        _ => None,
    }
}
