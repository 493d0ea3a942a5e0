//! The operations that workers counted, with their latencies.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::op_key::OpKey;
use super::running_time::RunningTime;
use crate::histogram::Histogram;
use crate::schema::v1::OpKind;
use crate::schema::v1::bucket::RequestCounts;

/// A tally keeps only this many pauses, and drops the shortest.
const MAX_PAUSES: usize = 1000;

/// The operations of one kind.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// Operations that completed in full.
    pub ops: u64,
    pub bytes: u64,
    /// The time from when each operation was due. It includes operations that were unfinished at
    /// the end of the run.
    pub latency: Histogram,
    /// The time from when each operation was submitted.
    pub service: Histogram,
    /// The latencies of ordinary operations that an unpaced stream had in flight at the end.
    /// They are left out of the figures, but an objective must also hold with them.
    #[serde(skip_serializing_if = "Histogram::is_empty")]
    pub in_flight_at_end: Histogram,
    #[serde(skip_serializing_if = "UncertainOps::is_empty")]
    pub uncertain: UncertainOps,
    /// For the reads of a bucket: the time from when each was due to the first byte of its data.
    #[serde(skip_serializing_if = "Histogram::is_empty")]
    pub first_byte: Histogram,
}

/// Operations whose true latency may be longer than the latency that was recorded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UncertainOps {
    pub ops: u64,
    /// The most that any of them may have taken beyond its recorded latency.
    pub extra_ns: u64,
}

impl UncertainOps {
    /// The `extra_ns` of operations that were never seen to finish.
    pub const UNBOUNDED_NS: u64 = u64::MAX;

    pub fn is_empty(&self) -> bool {
        self.ops == 0
    }

    pub fn add(&mut self, ops: u64, extra_ns: u64) {
        if ops > 0 {
            self.ops = self.ops.saturating_add(ops);
            self.extra_ns = self.extra_ns.max(extra_ns);
        }
    }
}

impl Counts {
    pub fn merge(&mut self, other: &Counts) {
        self.ops = self.ops.saturating_add(other.ops);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.latency.merge(&other.latency);
        self.service.merge(&other.service);
        self.in_flight_at_end.merge(&other.in_flight_at_end);
        self.uncertain.add(other.uncertain.ops, other.uncertain.extra_ns);
        self.first_byte.merge(&other.first_byte);
    }

    /// Counts operations that were never seen to finish. Their latency is the age they had reached.
    pub fn record_never_finished(&mut self, age_ns: u64, ops: u64) {
        self.latency.record(age_ns, ops);
        self.uncertain.add(ops, UncertainOps::UNBOUNDED_NS);
    }

    /// How many operations have a latency but did not complete within the run.
    pub fn unfinished(&self) -> u64 {
        self.latency.count().saturating_sub(self.ops)
    }
}

/// A time in which a worker had operations outstanding and none succeeded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pause {
    /// When the pause began, from the start of the warm-up.
    pub start_ns: u64,
    pub duration_ns: u64,
    /// How many operations failed during the pause.
    pub errors: u64,
}

/// All that some workers counted over some time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub kinds: BTreeMap<OpKey, Counts>,
    /// The queue depth, integrated over time. Dividing it by the duration gives the mean depth.
    pub depth_ns: f64,
    /// How long after it could have started each paced operation did start.
    pub lateness: Histogram,
    /// The time that was spent in a busy loop, waiting for an operation to be due.
    pub spin_ns: u64,
    /// The asynchronous operations that the system finished before it returned from the call.
    #[serde(skip_serializing_if = "is_zero")]
    pub synchronous_ops: u64,
    /// Operations that failed, or that moved fewer bytes than requested.
    pub errors: u64,
    pub pauses: Vec<Pause>,
    /// It is set for a stream that has a start or an end of its own, once that has started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<RunningTime>,
    /// The time that the workers spent dropping the cache between passes, added up.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_drop_ns: u64,
    #[serde(skip_serializing_if = "RequestCounts::is_empty")]
    pub requests: RequestCounts,
    /// For a stream with `priority-shares`: its completed reads and writes again, by their priority.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by_priority: BTreeMap<String, Tally>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Tally {
    pub fn merge(&mut self, other: &Tally) {
        for (key, counts) in &other.kinds {
            self.counts_mut(key.clone()).merge(counts);
        }
        self.depth_ns += other.depth_ns;
        self.lateness.merge(&other.lateness);
        self.spin_ns = self.spin_ns.saturating_add(other.spin_ns);
        self.synchronous_ops = self.synchronous_ops.saturating_add(other.synchronous_ops);
        self.errors = self.errors.saturating_add(other.errors);
        self.add_pauses(&other.pauses);
        self.running = self.running.into_iter().chain(other.running).reduce(RunningTime::merged);
        self.cache_drop_ns = self.cache_drop_ns.saturating_add(other.cache_drop_ns);
        self.requests.merge(&other.requests);
        for (priority, tally) in &other.by_priority {
            self.by_priority.entry(priority.clone()).or_default().merge(tally);
        }
    }

    /// Pauses that overlap become one, because workers that paused together saw the same event.
    pub(crate) fn add_pauses(&mut self, new_pauses: &[Pause]) {
        if new_pauses.is_empty() {
            return;
        }
        let mut all_pauses = std::mem::take(&mut self.pauses);
        all_pauses.extend(new_pauses);
        all_pauses.sort_by_key(|pause| pause.start_ns);
        for pause in all_pauses {
            match self.pauses.last_mut() {
                Some(last) if pause.start_ns - last.start_ns < last.duration_ns => {
                    let joined_ns =
                        (pause.start_ns - last.start_ns).saturating_add(pause.duration_ns);
                    last.duration_ns = last.duration_ns.max(joined_ns);
                    last.errors = last.errors.saturating_add(pause.errors);
                }
                _ => self.pauses.push(pause),
            }
        }
        if self.pauses.len() > MAX_PAUSES {
            self.pauses.sort_by_key(|pause| Reverse(pause.duration_ns));
            self.pauses.truncate(MAX_PAUSES);
            self.pauses.sort_by_key(|pause| pause.start_ns);
        }
    }

    /// The counts of one kind of I/O or of one transaction.
    pub fn of(&self, key: impl Into<OpKey>) -> Counts {
        self.kinds.get(&key.into()).cloned().unwrap_or_default()
    }

    /// The counts of one kind of I/O or of one transaction, which are added if they are missing.
    pub fn counts_mut(&mut self, key: impl Into<OpKey>) -> &mut Counts {
        self.kinds.entry(key.into()).or_default()
    }

    /// Reads and writes together. In an application test, all transactions together.
    pub fn total(&self) -> Counts {
        self.sum(OpKey::is_in_total)
    }

    /// The operations that the workload asks for, without the flushes and commits that follow them.
    pub fn scheduled(&self) -> Counts {
        self.sum(OpKey::is_scheduled)
    }

    /// Every operation once. A commit is left out, because its write and its flush are counted.
    pub fn all_but_commits(&self) -> Counts {
        self.sum(|key| *key != OpKind::Commit && !key.is_step())
    }

    /// The counts of all kinds that `is_included` accepts, added up.
    pub fn sum(&self, is_included: impl Fn(&OpKey) -> bool) -> Counts {
        let mut sum = Counts::default();
        for (key, counts) in &self.kinds {
            if is_included(key) {
                sum.merge(counts);
            }
        }
        sum
    }

    pub(crate) fn read_bytes(&self) -> u64 {
        self.bytes_of(|kind| kind == OpKind::Read)
    }

    /// The data of newly created files counts as written.
    pub(crate) fn written_bytes(&self) -> u64 {
        self.bytes_of(|kind| kind.carries_data())
    }

    fn bytes_of(&self, is_included: impl Fn(OpKind) -> bool) -> u64 {
        self.kinds
            .iter()
            .filter(|(key, _)| key.io_kind().is_some_and(&is_included))
            .fold(0, |sum, (_, counts)| sum.saturating_add(counts.bytes))
    }
}
