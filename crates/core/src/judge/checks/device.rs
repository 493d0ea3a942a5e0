//! Checks that compare what iogauge counted with what the devices counted.

use super::device_group::{CountedDevices, DeviceBytes, DeviceGroup, device_groups};
use super::layer_traffic::{LayerTraffic, layer_traffic};
use super::redundancy::sync_while_measuring;
use crate::judge::check_id::CheckId;
use crate::judge::evidence::{Evidence, TestTraffic};
use crate::judge::finding::Finding;
use crate::judge::reason::{
    LinkReason, MissedDeviceCause, OtherLoadReason, ReachedDeviceReason, Transfer,
};
use crate::schema::v1::OpKind;
use crate::schema::v1::environment::{Backing, Target};
use crate::schema::v1::evidence::Tally;
use crate::schema::v1::result::Verdict::{Fail, Pass, Unknown, Warn};
use crate::units::{KIB, MIB};
use crate::workload::Stream;

/// `reached-device` warns if a smaller share of the bytes reached the device.
const REACHED_WARN_SHARE: f64 = 0.9;
/// `reached-device` fails if a smaller share of the bytes reached the device.
const REACHED_FAIL_SHARE: f64 = 0.75;
/// `link-rate` allows this multiple of the link's speed, since neither figure is exact.
const LINK_TOLERANCE: f64 = 1.02;
/// `other-load` ignores other I/O up to this rate, however little the test itself did.
const IGNORED_OTHER_BYTES_PER_S: u64 = 256 * KIB;
/// The most that a journalling file system is expected to write for each operation of the test.
const JOURNAL_BYTES_PER_OP: u64 = 64 * KIB;
/// The file systems that overwrite data where it is, unlike those that copy on write.
const IN_PLACE_FILE_SYSTEMS: [&str; 4] = ["ext2", "ext3", "ext4", "xfs"];

pub fn reached_device(evidence: &Evidence) -> Vec<Finding> {
    device_groups(evidence).iter().flat_map(judge_reached_device).collect()
}

fn judge_reached_device(group: &DeviceGroup<'_>) -> Vec<Finding> {
    let finding = |verdict, reason| Finding::new(CheckId::ReachedDevice, verdict, reason);
    let target = group.main_target;
    let path = target.path.clone();
    let storage = target.describe_storage();
    if !target.kind.stores_data() {
        return vec![finding(Fail, ReachedDeviceReason::NullEngine)];
    }
    if target.backing == Backing::Memory {
        return vec![finding(Fail, ReachedDeviceReason::MemoryBacked { path, storage })];
    }
    let Some(bottom) = group.counted_at_bottom() else {
        return vec![finding(Unknown, ReachedDeviceReason::NoCounters { path, storage })];
    };
    let mut findings = judge_transfers(group, &bottom);
    if findings.is_empty() {
        return vec![finding(Unknown, ReachedDeviceReason::NoTransfers)];
    }
    // Mirrors, parity and rebuilds add to the disks' counters, which could hide cache hits.
    if let Some(top) = group.counted_at_top() {
        for (finding, top_finding) in findings.iter_mut().zip(judge_transfers(group, &top)) {
            if top_finding.verdict > finding.verdict {
                *finding = top_finding;
            }
        }
    }

    if let Some(server) = group.server() {
        // The remark takes the worst verdict, so that it is shown whatever that verdict is.
        let worst_verdict = findings.iter().map(|finding| finding.verdict).max().unwrap_or(Pass);
        let remark = ReachedDeviceReason::ServerCache { server: server.to_owned() };
        findings.push(finding(worst_verdict, remark));
    } else if group.evidence.setup.virtual_machine == Some(true) {
        findings.push(finding(Pass, ReachedDeviceReason::VirtualMachine));
    }
    findings
}

/// One finding for each direction in which the test moved data.
fn judge_transfers(group: &DeviceGroup<'_>, devices: &CountedDevices) -> Vec<Finding> {
    let counted = devices.bytes;
    let mut device_read_bytes = counted.read_bytes;
    // Another program's reads could hide the test's cache hits in the device's counter. The counter
    // of this process cannot be inflated that way.
    if group.main_target.backing == Backing::Devices
        && group.streams().all(|stream| stream.io.buffered)
        && let Some(process_read_bytes) = group.evidence.measured.usage.process_read_bytes
    {
        device_read_bytes = device_read_bytes.min(process_read_bytes);
    }
    let tally = group.tally();
    let reads = Transfer::Reads { read_bytes: tally.read_bytes(), device_read_bytes };
    let writes = Transfer::Writes {
        written_bytes: tally.written_bytes(),
        device_written_bytes: counted.written_bytes,
    };
    let transfers = [reads, writes].into_iter().filter(|transfer| transfer.test_bytes() > 0);
    transfers.map(|transfer| judge_transfer(group, devices.name.clone(), transfer)).collect()
}

fn judge_transfer(group: &DeviceGroup<'_>, device: String, transfer: Transfer) -> Finding {
    let test_bytes = transfer.test_bytes();
    let device_bytes = transfer.device_bytes();
    // Operations in flight excuse at most a quarter of the bytes, and never an idle device.
    let excused_bytes =
        if device_bytes > 0 { group.max_in_flight_bytes().min(test_bytes / 4) } else { 0 };
    let reached_share = device_bytes.saturating_add(excused_bytes) as f64 / test_bytes as f64;

    let cause = likely_cause(group, transfer);
    let (verdict, reason) = if reached_share >= REACHED_WARN_SHARE {
        (Pass, ReachedDeviceReason::Reached { device, transfer })
    } else if reached_share >= REACHED_FAIL_SHARE {
        (Warn, ReachedDeviceReason::PartlyReached { device, transfer, cause })
    } else {
        (Fail, ReachedDeviceReason::NotReached { device, transfer, cause })
    };
    Finding::new(CheckId::ReachedDevice, verdict, reason)
}

fn likely_cause(group: &DeviceGroup<'_>, transfer: Transfer) -> MissedDeviceCause {
    let is_reading = matches!(transfer, Transfer::Reads { .. });
    let has_unwritten_space = group
        .stream_targets()
        .any(|stream_target| stream_target.unwritten_bytes.is_some_and(|bytes| bytes > 0));
    if group.streams().any(|stream| stream.io.buffered) {
        MissedDeviceCause::PageCache
    } else if is_reading && group.streams().any(Stream::trims) {
        MissedDeviceCause::Trimmed
    } else if is_reading && has_unwritten_space {
        MissedDeviceCause::NeverWritten
    } else {
        MissedDeviceCause::OtherCache
    }
}

pub fn link_rate(evidence: &Evidence) -> Vec<Finding> {
    device_groups(evidence).iter().filter_map(judge_link_rate).collect()
}

/// The check applies only if the link speed of every device is known.
fn judge_link_rate(group: &DeviceGroup<'_>) -> Option<Finding> {
    let mut link_bytes_per_s = 0.0;
    for name in &group.leaf_names {
        let mut devices = group.targets().flat_map(|target| &target.devices);
        link_bytes_per_s += devices.find(|device| device.name == *name)?.link_bytes_per_s?;
    }
    if link_bytes_per_s <= 0.0 {
        return None;
    }
    // A link carries its full speed in each direction.
    let tally = group.tally();
    let busier_direction_bytes = tally.read_bytes().max(tally.written_bytes());
    let achieved_bytes_per_s = busier_direction_bytes as f64 / group.rate_time_s();
    let is_impossible = achieved_bytes_per_s > link_bytes_per_s * LINK_TOLERANCE;
    let reason = LinkReason {
        device: group.device_name(),
        achieved_bytes_per_s,
        link_bytes_per_s,
        is_possible: !is_impossible,
    };
    Some(Finding::new(CheckId::LinkRate, if is_impossible { Fail } else { Pass }, reason))
}

pub fn other_load(evidence: &Evidence) -> Vec<Finding> {
    let is_on_storage =
        |target: &Target| target.kind.stores_data() && target.backing != Backing::Memory;
    let groups = device_groups(evidence);
    let mut findings = Vec::new();
    for group in groups.iter().filter(|group| is_on_storage(group.main_target)) {
        for sync in group.devices().filter_map(|device| sync_while_measuring(evidence, device)) {
            findings.push(Finding::new(CheckId::OtherLoad, Warn, OtherLoadReason::Syncing(sync)));
        }
        findings.push(judge_other_load(group));
    }
    findings
}

/// Neighbours, rebuilds and scrubs show only at the disks. Another user of the target's own volume
/// shows best at the top, where no layer has added to the I/O.
fn judge_other_load(group: &DeviceGroup<'_>) -> Finding {
    let at_bottom = match group.counted_at_bottom() {
        Some(bottom) => judge_extra_bytes(group, bottom, &layer_traffic(group)),
        None => {
            let path = group.main_target.path.clone();
            Finding::new(CheckId::OtherLoad, Unknown, OtherLoadReason::NoCounters { path })
        }
    };
    group
        .counted_at_top()
        .map(|top| judge_extra_bytes(group, top, &LayerTraffic::default()))
        .filter(|at_top| at_top.verdict > at_bottom.verdict)
        .unwrap_or(at_bottom)
}

fn judge_extra_bytes(
    group: &DeviceGroup<'_>,
    counted: CountedDevices,
    layers: &LayerTraffic,
) -> Finding {
    let finding = |verdict, reason| Finding::new(CheckId::OtherLoad, verdict, reason);
    let mut test = TestTraffic::on(group);
    for peer in group.evidence.peer_traffic.iter().filter(|peer| peer.passes_through(&counted)) {
        test.add(peer);
    }
    let test_bytes = DeviceBytes { read_bytes: test.read_bytes, written_bytes: test.written_bytes };
    let extra = counted.bytes.minus(test_bytes).minus(layers.explained);
    let extra_bytes = extra.total();
    let tolerated_bytes = tolerated_extra_bytes(&test, group.evidence.duration_s());

    let device = counted.name;
    if extra_bytes <= tolerated_bytes {
        let reason = match group.server() {
            Some(server) => {
                OtherLoadReason::QuietShare { device, server: server.to_owned(), extra_bytes }
            }
            None => OtherLoadReason::Quiet { device, extra_bytes },
        };
        return finding(Pass, reason);
    }
    let foreign = extra.minus(layers.doubtful);
    if foreign.total() <= tolerated_bytes {
        let layer = layers.doubtful_layer.clone();
        return finding(Unknown, OtherLoadReason::LayerTraffic { device, layer, extra_bytes });
    }
    if foreign.read_bytes <= tolerated_bytes
        && foreign.written_bytes <= test.max_file_system_write_bytes
    {
        let extra_written_bytes = extra.written_bytes;
        return finding(Unknown, OtherLoadReason::ExtraWrites { device, extra_written_bytes });
    }
    let reason = OtherLoadReason::OtherLoad {
        device,
        other_bytes_per_s: foreign.total() as f64 / group.evidence.duration_s(),
        other_pct: 100.0 * foreign.total() as f64 / counted.bytes.total() as f64,
    };
    finding(Warn, reason)
}

impl Evidence {
    /// What this host's run sent to each group of its devices.
    pub(in crate::judge) fn test_traffic(&self) -> Vec<TestTraffic> {
        device_groups(self).iter().map(TestTraffic::on).collect()
    }
}

impl TestTraffic {
    fn on(group: &DeviceGroup<'_>) -> TestTraffic {
        let tally = group.tally();
        let top_devices = group.targets().flat_map(Target::top_devices);
        TestTraffic {
            top_names: top_devices.map(|device| device.name.clone()).collect(),
            leaf_names: group.machine_wide_leaf_names(),
            read_bytes: bytes_read_for_test(group, &tally),
            written_bytes: tally.written_bytes(),
            completed_bytes: tally.total().bytes,
            max_in_flight_bytes: group.max_in_flight_bytes(),
            max_file_system_write_bytes: max_file_system_write_bytes(group, &tally),
        }
    }

    /// Whether these devices counted all of it. If only a part did, nobody knows how large it was.
    fn passes_through(&self, counted: &CountedDevices) -> bool {
        [&self.top_names, &self.leaf_names]
            .iter()
            .any(|names| !names.is_empty() && names.is_subset(&counted.machine_wide_names))
    }

    fn add(&mut self, other: &TestTraffic) {
        self.read_bytes = self.read_bytes.saturating_add(other.read_bytes);
        self.written_bytes = self.written_bytes.saturating_add(other.written_bytes);
        self.completed_bytes = self.completed_bytes.saturating_add(other.completed_bytes);
        self.max_in_flight_bytes =
            self.max_in_flight_bytes.saturating_add(other.max_in_flight_bytes);
        self.max_file_system_write_bytes =
            self.max_file_system_write_bytes.saturating_add(other.max_file_system_write_bytes);
    }
}

/// The page cache reads ahead for a buffered stream, and those reads belong to the test too.
fn bytes_read_for_test(group: &DeviceGroup<'_>, tally: &Tally) -> u64 {
    let is_buffered = group.streams().any(|stream| stream.io.buffered);
    match group.evidence.measured.usage.process_read_bytes {
        Some(process_read_bytes) if is_buffered => tally.read_bytes().max(process_read_bytes),
        _ => tally.read_bytes(),
    }
}

/// Other I/O is tolerated up to a tenth of the test's I/O, or up to a small fixed rate.
fn tolerated_extra_bytes(test: &TestTraffic, duration_s: f64) -> u64 {
    let ignored_bytes = (IGNORED_OTHER_BYTES_PER_S as f64 * duration_s) as u64;
    let tenth_of_test_bytes = test.completed_bytes / 10;
    tenth_of_test_bytes.max(ignored_bytes).max(MIB).saturating_add(test.max_in_flight_bytes)
}

/// The most bytes that the file system itself may have written besides the test's data.
fn max_file_system_write_bytes(group: &DeviceGroup<'_>, tally: &Tally) -> u64 {
    let file_systems = || group.targets().filter_map(|target| target.file_system.as_ref());
    let mut writing_streams = group.streams().filter(|stream| stream.writes()).peekable();
    if file_systems().next().is_none() || writing_streams.peek().is_none() {
        return 0;
    }
    let writes_in_place = file_systems()
        .all(|file_system| IN_PLACE_FILE_SYSTEMS.contains(&file_system.kind.as_str()));
    if !writes_in_place {
        // A copy-on-write file system may multiply writes by any amount.
        return u64::MAX;
    }
    if !writing_streams.any(causes_journal_writes) {
        return 0;
    }
    tally.sum(|key| *key != OpKind::Read).ops.saturating_mul(JOURNAL_BYTES_PER_OP)
}

/// Whether a stream that writes does more than overwrite allocated blocks with direct I/O.
fn causes_journal_writes(stream: &Stream) -> bool {
    stream.io.buffered
        || stream.io.write_through
        || stream.io.flush_every.is_some()
        || stream.is_tree()
        || stream.appends()
        || stream.trims()
}
