//! Watches one target through the counters of its disks, and adds no load.

use std::collections::BTreeMap;
use std::time::Duration;

use iogauge_core::Refusal;
use iogauge_core::judge::Observation;
use iogauge_core::schema::v1::OpKind;
use iogauge_core::schema::v1::environment::{Device, Target};
use iogauge_core::schema::v1::evidence::{Counts, Sample, Tally};
use iogauge_core::units::NS_PER_S;
use iogauge_host::platform::{CompletedRequests, DeviceQueue};
use iogauge_host::prelude::*;
use iogauge_host::{FileIdentity, UsageMeter};

use super::plan::{WatchedPath, check_still_mounted};
use super::probe::ProbeControl;
use super::state::SharedWatch;

/// The length of a stall is known to within twice this.
const READING_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The disks whose counters stand for a target.
#[derive(Debug)]
pub struct Disks {
    meter: UsageMeter,
    names: Vec<String>,
}

impl Disks {
    /// These are the top devices, unless they keep no times, as some RAID arrays do not.
    pub fn below(target: &Target) -> Result<Disks, Refusal> {
        let meter = UsageMeter::new(&System::live(), std::slice::from_ref(target));
        let queues = meter.read_queues();
        let usable_names = |devices: Vec<&Device>| {
            let is_usable = |device: &&Device| queues.get(&device.name).is_some_and(keeps_times);
            let names = devices.iter().map(|device| device.name.clone()).collect();
            (!devices.is_empty() && devices.iter().all(is_usable)).then_some(names)
        };
        let names = usable_names(target.top_devices().collect())
            .or_else(|| usable_names(target.leaf_devices().collect()));
        match names {
            Some(names) => Ok(Disks { meter, names }),
            None => Err(Refusal::new(
                format!("the system has no counters for a disk below {}", target.path),
                "leave --passive out, so that a probe measures it",
            )),
        }
    }

    /// In the order of `names`.
    fn read(&self) -> Result<Vec<DeviceQueue>, String> {
        let queues: BTreeMap<String, DeviceQueue> = self.meter.read_queues();
        let queue_of = |name: &String| {
            queues.get(name).copied().ok_or_else(|| format!("the device {name} has gone"))
        };
        self.names.iter().map(queue_of).collect()
    }
}

fn keeps_times(queue: &DeviceQueue) -> bool {
    /// So many operations take more than the millisecond in which the times are counted.
    const MANY_OPS: u64 = 10_000;
    queue.reads.wait_ns > 0 || queue.writes.wait_ns > 0 || completed_ops(queue) < MANY_OPS
}

fn completed_ops(queue: &DeviceQueue) -> u64 {
    queue.reads.ops.wrapping_add(queue.writes.ops).wrapping_add(queue.other_ops)
}

/// Since when a disk has had requests and has completed none.
#[derive(Debug, Clone, Copy, Default)]
struct Silence {
    since_ns: Option<u64>,
    completed_ops: u64,
}

impl Silence {
    /// Returns how long the silence has lasted.
    fn update(&mut self, queue: &DeviceQueue, now_ns: u64) -> u64 {
        let completed_ops = completed_ops(queue);
        if queue.in_flight == 0 || completed_ops != self.completed_ops {
            self.since_ns = None;
        }
        self.completed_ops = completed_ops;
        if queue.in_flight == 0 { 0 } else { now_ns - *self.since_ns.get_or_insert(now_ns) }
    }
}

pub struct PassiveWatcher {
    pub watch: SharedWatch,
    pub target_index: usize,
    pub path: WatchedPath,
    pub control: ProbeControl,
}

impl PassiveWatcher {
    /// Returns when the watch is over.
    pub fn run(mut self) {
        while !self.is_over() {
            if let Err(reason) = self.observe() {
                self.watch.observe(self.target_index, &Observation::Outage { reason });
                self.watch.sleep(RETRY_DELAY);
            }
        }
        self.watch.observe(self.target_index, &Observation::End);
    }

    fn is_over(&self) -> bool {
        let deadline_ns = self.watch.lock().deadlines_ns[self.target_index];
        self.control.is_stop_requested() || deadline_ns.is_some_and(|ns| self.watch.now().ns >= ns)
    }

    fn inspect(&mut self) -> Result<(Disks, FileIdentity), Refusal> {
        let inspected = System::live().inspect(&self.path.named_path)?;
        check_still_mounted(&self.path.target, &inspected.description)?;
        if inspected.description.devices != self.path.target.devices {
            self.watch.replace_target(self.target_index, &inspected.description);
        }
        self.path.target = inspected.description;
        Ok((Disks::below(&self.path.target)?, inspected.identity))
    }

    /// Reads the counters until the watch is over, or the path leads somewhere else.
    fn observe(&mut self) -> Result<(), String> {
        let (disks, identity) = self.inspect().map_err(|refusal| refusal.cause)?;
        let mut sample_start = disks.read()?;
        let start_ns = self.watch.now().ns;
        let mut sample_start_ns = start_ns;
        let mut silences = vec![Silence::default(); sample_start.len()];
        self.watch.observe(self.target_index, &Observation::Start);
        loop {
            self.watch.sleep(READING_INTERVAL);
            let queues = disks.read()?;
            let now_ns = self.watch.now().ns;
            let mut waited_ns = 0;
            for (silence, queue) in silences.iter_mut().zip(&queues) {
                waited_ns = waited_ns.max(silence.update(queue, now_ns));
            }
            self.watch
                .observe(self.target_index, &Observation::Wait { stream_index: None, waited_ns });

            let is_over = self.is_over();
            if now_ns < sample_start_ns + NS_PER_S && !is_over {
                continue;
            }
            let sample = Sample {
                start_ns: sample_start_ns - start_ns,
                duration_ns: now_ns - sample_start_ns,
                tallies: vec![tally_between(&sample_start, &queues)],
                ..Sample::default()
            };
            self.watch.observe(self.target_index, &Observation::Sample(Box::new(sample)));
            if is_over && waited_ns == 0 {
                self.watch.observe(self.target_index, &Observation::CleanEnd);
            }
            if is_over || System::identity_at(&self.path.named_path).ok() != Some(identity) {
                return Ok(());
            }
            sample_start = queues;
            sample_start_ns = now_ns;
        }
    }
}

fn tally_between(earlier: &[DeviceQueue], later: &[DeviceQueue]) -> Tally {
    let mut tally = Tally::default();
    for (earlier, later) in earlier.iter().zip(later) {
        add_requests(tally.counts_mut(OpKind::Read), earlier.reads, later.reads);
        add_requests(tally.counts_mut(OpKind::Write), earlier.writes, later.writes);
    }
    tally
}

/// Each request is recorded with the mean latency, so only the mean of the result is true.
fn add_requests(counts: &mut Counts, earlier: CompletedRequests, later: CompletedRequests) {
    let ops = later.ops.saturating_sub(earlier.ops);
    // A counter that has wrapped around says nothing about this sample.
    if let Some(wait_ns) = later.wait_ns.checked_sub(earlier.wait_ns)
        && ops > 0
    {
        counts.ops += ops;
        counts.bytes += later.bytes.saturating_sub(earlier.bytes);
        counts.latency.record(wait_ns / ops, ops);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(in_flight: u64, write_ops: u64) -> DeviceQueue {
        let writes = CompletedRequests { ops: write_ops, ..CompletedRequests::default() };
        DeviceQueue { in_flight, writes, ..DeviceQueue::default() }
    }

    #[test]
    fn only_a_disk_that_has_requests_and_completes_none_is_silent() {
        let mut silence = Silence::default();
        let readings = [(0, 5), (0, 5), (2, 5), (2, 5), (9, 5), (9, 6), (9, 7), (9, 7), (0, 16)];
        let mut waits = Vec::new();
        for (time, (in_flight, write_ops)) in (0..).zip(readings) {
            waits.push(silence.update(&queue(in_flight, write_ops), time));
        }
        assert_eq!(waits, [0, 0, 0, 1, 2, 0, 0, 1, 0]);
    }
}
