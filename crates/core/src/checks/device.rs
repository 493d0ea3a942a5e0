//! Checks that hold our own counts against the storage's.

use std::collections::BTreeSet;

use super::{Finding, pct};
use crate::environment::{Backing, Device, Target, TargetKind};
use crate::evidence::{DeviceCounts, Evidence, Lane, Tally};
use crate::result::Verdict::{Fail, Pass, Unknown, Warn};
use crate::units::{KIB, MIB, show_bytes, show_throughput};
use crate::workload::{OpKind, Stream};

const JOURNAL_BYTES_PER_OP: u64 = 64 * KIB;

/// Targets that share a device, and so can only be judged together.
struct Group<'a> {
    evidence: &'a Evidence,
    targets: Vec<usize>,
    /// The names of the counters at the bottom of the stack.
    leaves: BTreeSet<&'a str>,
}

fn leaves(target: &Target) -> BTreeSet<&str> {
    match (&target.file_system, target.backing) {
        (Some(fs), Backing::Nfs) => BTreeSet::from([fs.mount_point.as_str()]),
        _ => target.leaf_devices().map(|device| device.name.as_str()).collect(),
    }
}

fn groups(evidence: &Evidence) -> Vec<Group<'_>> {
    let mut groups: Vec<Group<'_>> = Vec::new();
    for (at, target) in evidence.setup.targets.iter().enumerate() {
        if !evidence.setup.lanes.iter().any(|lane| lane.target == at) {
            continue;
        }
        let mut group = Group { evidence, targets: vec![at], leaves: leaves(target) };
        for shared in groups.extract_if(.., |other| !other.leaves.is_disjoint(&leaves(target))) {
            group.targets.extend(shared.targets);
            group.leaves.extend(shared.leaves);
        }
        groups.push(group);
    }
    groups
}

impl<'a> Group<'a> {
    fn members(&self) -> impl Iterator<Item = &'a Target> {
        self.targets.iter().map(|&at| &self.evidence.setup.targets[at])
    }

    fn first(&self) -> &'a Target {
        &self.evidence.setup.targets[self.targets[0]]
    }

    fn streams(&self) -> impl Iterator<Item = &'a Stream> {
        let setup = &self.evidence.setup;
        setup.lanes.iter().filter(|lane| self.has(lane)).filter_map(|lane| setup.stream_of(lane))
    }

    fn has(&self, lane: &Lane) -> bool {
        self.targets.contains(&lane.target)
    }

    fn ours(&self) -> Tally {
        self.evidence.tally(|lane| self.has(lane))
    }

    fn name(&self) -> String {
        match self.first().backing {
            Backing::Nfs => "the NFS server".to_owned(),
            _ => Vec::from_iter(self.leaves.iter().copied()).join(", "),
        }
    }

    /// Bytes read and written by the named devices' own count.
    fn counted(&self, names: &BTreeSet<&str>) -> Option<(u64, u64)> {
        let counters = names.iter().map(|name| self.evidence.measured.usage.devices.get(*name));
        let counters: Vec<&DeviceCounts> = counters.collect::<Option<_>>()?;
        let sum = |part: fn(&DeviceCounts) -> u64| {
            counters.iter().fold(0u64, |sum, c| sum.saturating_add(part(c)))
        };
        (!counters.is_empty()).then(|| (sum(|c| c.read_bytes), sum(|c| c.write_bytes)))
    }

    /// What can be in flight at the edges of the measured time, and so be counted on one side only.
    fn edge_bytes(&self) -> u64 {
        let in_flight = |s: &Stream| {
            (u64::from(s.depth) * u64::from(s.workers)).saturating_mul(s.largest_block_bytes())
        };
        self.streams().map(in_flight).fold(0, u64::saturating_add)
    }
}

pub fn reached_device(evidence: &Evidence) -> Vec<Finding> {
    groups(evidence).iter().flat_map(reached).collect()
}

fn reached(group: &Group<'_>) -> Vec<Finding> {
    let (target, ours) = (group.first(), group.ours());
    let path = &target.path;
    let only = |verdict, message: String| vec![(verdict, message)];
    if target.kind == TargetKind::None {
        return only(
            Fail,
            "The null engine does no I/O: this is the speed of iogauge, not of any storage.".into(),
        );
    }
    if target.backing == Backing::Memory {
        let storage = target.storage();
        return only(
            Fail,
            format!(
                "{path} is memory-backed ({storage}), so this is the speed of RAM. Choose a target on the storage that you want to test."
            ),
        );
    }
    let Some((mut read_bytes, write_bytes)) = group.counted(&group.leaves) else {
        let storage = target.storage();
        return only(
            Unknown,
            format!(
                "Could not check: no device counters were found below {path} ({storage}), so a cache may have served the I/O. Watch the storage's own monitor during a run."
            ),
        );
    };
    if ours.bytes(OpKind::Read) == 0 && ours.bytes(OpKind::Write) == 0 {
        return only(Unknown, "No read or write completed, so there is nothing to compare.".into());
    }
    // Someone else's reads could hide our cache hits; the process's own count cannot.
    if target.backing == Backing::Devices && group.streams().all(|stream| stream.buffered) {
        read_bytes =
            read_bytes.min(group.evidence.measured.usage.process_read_bytes.unwrap_or(u64::MAX));
    }
    let sides = [(OpKind::Read, read_bytes), (OpKind::Write, write_bytes)];
    let used = sides.into_iter().filter(|(kind, _)| ours.bytes(*kind) > 0);
    let mut findings: Vec<_> =
        used.map(|(kind, theirs)| side(group, kind, ours.bytes(kind), theirs)).collect();
    if target.backing == Backing::Nfs {
        let worst = findings.iter().map(|finding| finding.0).max().unwrap_or(Pass);
        findings.push((worst, "The server's own cache was not bypassed.".into()));
    } else if group.evidence.setup.virtual_machine == Some(true) {
        findings.push((
            Pass,
            "In a virtual machine this shows only that the I/O left the guest.".into(),
        ));
    }
    findings
}

fn side(group: &Group<'_>, kind: OpKind, ours: u64, theirs: u64) -> Finding {
    let verb = if kind == OpKind::Read { "read" } else { "wrote" };
    let seen = format!(
        "iogauge {verb} {} and {} {verb} {}",
        show_bytes(ours),
        group.name(),
        show_bytes(theirs)
    );
    let excused = if theirs > 0 { group.edge_bytes().min(ours / 4) } else { 0 };
    let share = theirs.saturating_add(excused) as f64 / ours as f64;
    if share >= 0.9 {
        return (Pass, format!("{seen}."));
    }
    let unwritten =
        group.evidence.setup.lanes.iter().any(|l| group.has(l) && l.unwritten_bytes > Some(0));
    let cause = if group.streams().any(|stream| stream.buffered) {
        "The page cache served the rest. Leave `buffered` out, or use a `size` well above the RAM"
    } else if kind == OpKind::Read && group.streams().any(Stream::trims) {
        "The rest had been trimmed, so the file system made up zeros"
    } else if unwritten && kind == OpKind::Read {
        "The rest was never written, so the file system made up zeros"
    } else {
        "A cache or file system above the device answered the rest, although direct I/O was asked for"
    };
    let reached = pct(theirs as f64 / ours as f64);
    match share {
        ..0.75 => (Fail, format!("Not a device result: {seen} ({reached}). {cause}.")),
        _ => (Warn, format!("Partly cached: {seen} ({reached}). {cause}.")),
    }
}

pub fn data_written(evidence: &Evidence) -> Vec<Finding> {
    let setup = &evidence.setup;
    let finding = |lane: &Lane| {
        let (target, stream) = (setup.targets.get(lane.target)?, setup.stream_of(lane)?);
        let (path, reads) = (&target.path, stream.pct_of(OpKind::Read) > 0.0);
        let share = |bytes: u64| pct(bytes as f64 / lane.size_bytes.max(1) as f64);
        Some(match (target.kind, lane.unwritten_bytes) {
            (TargetKind::None, _) => return None,
            (TargetKind::Directory, _) if stream.append => return None,
            (TargetKind::Directory, Some(0)) => {
                (Pass, "iogauge wrote every block of its files before measuring.".into())
            }
            (_, Some(0)) => {
                (Pass, format!("{path} has no holes or unwritten extents in the working set."))
            }
            (_, Some(bytes)) if reads => (
                Fail,
                format!(
                    "{} of the working set in {path} ({}) was never written, so reads there reach no disk. Write the file first, or name a directory and let iogauge make its own.",
                    share(bytes),
                    show_bytes(bytes)
                ),
            ),
            (_, Some(bytes)) => (
                Warn,
                format!(
                    "{} of the working set in {path} was never written, so the first write to each block also allocates it. Write the file first to measure overwrites.",
                    share(bytes)
                ),
            ),
            (_, None) if !reads => return None,
            (_, None) if setup.test.precondition > 0 => {
                (Pass, format!("Preconditioning wrote all of the working set in {path}."))
            }
            (TargetKind::Device, None) => (
                Unknown,
                format!(
                    "{path} cannot tell which blocks were ever written. New SSDs and thin volumes answer reads of the others without touching the medium, so write it all once first, as `--precondition 1` does."
                ),
            ),
            (_, None) => (
                Unknown,
                format!(
                    "The file system cannot tell whether all of {path} was written. Name a directory and let iogauge make its own files."
                ),
            ),
        })
    };
    setup.lanes.iter().filter_map(finding).collect()
}

pub fn link_rate(evidence: &Evidence) -> Vec<Finding> {
    let finding = |group: &Group<'_>| {
        let link = |name: &&str| {
            let mut devices = group.members().flat_map(|target| &target.devices);
            devices.find(|device| device.name == *name)?.link_bytes_per_s
        };
        let link = group.leaves.iter().map(link).sum::<Option<f64>>().filter(|link| *link > 0.0)?;
        let ours = group.ours();
        let rate =
            ours.bytes(OpKind::Read).max(ours.bytes(OpKind::Write)) as f64 / evidence.duration_s();
        let seen =
            format!("{} on a link that carries {}", show_throughput(rate), show_throughput(link));
        Some(match rate > link * 1.02 {
            true => (
                Fail,
                format!(
                    "{seen} is impossible, so a cache answered. Use direct I/O and a larger `size`."
                ),
            ),
            false => (Pass, format!("{seen} is plausible.")),
        })
    };
    groups(evidence).iter().filter_map(finding).collect()
}

pub fn other_load(evidence: &Evidence) -> Vec<Finding> {
    let applies = |group: &&Group<'_>| {
        group.first().kind != TargetKind::None && group.first().backing != Backing::Memory
    };
    groups(evidence).iter().filter(applies).map(others).collect()
}

fn others(group: &Group<'_>) -> Finding {
    // Mirrors and parity multiply I/O, so such a stack is judged at its top.
    let multiplies = |device: &Device| {
        !matches!(device.kind.as_str(), "disk" | "loop" | "partition" | "raid0" | "linear")
    };
    let names = match group.members().flat_map(|target| &target.devices).any(multiplies) {
        true => group
            .members()
            .flat_map(Target::top_devices)
            .map(|device| device.name.as_str())
            .collect(),
        false => group.leaves.clone(),
    };
    let Some((read_bytes, write_bytes)) = group.counted(&names) else {
        return (
            Unknown,
            format!("Could not check: no device counters were found below {}.", group.first().path),
        );
    };
    let (ours, name) = (group.ours(), group.name());
    let buffered = group.streams().any(|stream| stream.buffered);
    let read_ahead = group.evidence.measured.usage.process_read_bytes.filter(|_| buffered);
    let extra_read =
        read_bytes.saturating_sub(ours.bytes(OpKind::Read).max(read_ahead.unwrap_or(0)));
    let extra_write = write_bytes.saturating_sub(ours.bytes(OpKind::Write));
    let floor = ((256 * KIB) as f64 * group.evidence.duration_s()).max(MIB as f64);
    let tolerated = (ours.total().bytes / 10).max(floor as u64).saturating_add(group.edge_bytes());
    let extra = extra_read.saturating_add(extra_write);
    if extra <= tolerated {
        return (
            Pass,
            format!("{name} did no notable I/O besides the test's ({}).", show_bytes(extra)),
        );
    }
    // A journal adds some blocks to each operation, but not without limit.
    let journal_bytes =
        ours.sum(|kind| kind != OpKind::Read).ops.saturating_mul(JOURNAL_BYTES_PER_OP);
    if extra_read <= tolerated
        && has_own_writes(group)
        && (extra_write <= journal_bytes || !writes_in_place(group))
    {
        let extra = show_bytes(extra_write);
        return (
            Unknown,
            format!(
                "{name} wrote {extra} more than iogauge asked for. The file system's journal and whole-page writes cannot be told from other load."
            ),
        );
    }
    let rate = show_throughput(extra as f64 / group.evidence.duration_s());
    let share = pct(extra as f64 / read_bytes.saturating_add(write_bytes) as f64);
    (
        Warn,
        format!(
            "Something else moved {rate} on {name}, {share} of its traffic, so the figures may be too low. Stop the other load, or repeat the run when the storage is quiet."
        ),
    )
}

/// Whether the file system adds writes of its own to ours.
fn has_own_writes(group: &Group<'_>) -> bool {
    let in_place = writes_in_place(group);
    let journals = |s: &Stream| {
        s.buffered
            || s.write_through
            || s.flush_every.is_some()
            || s.is_tree()
            || s.append
            || s.trims()
    };
    group.members().any(|target| target.file_system.is_some())
        && group.streams().any(|stream| stream.writes() && (!in_place || journals(stream)))
}

fn writes_in_place(group: &Group<'_>) -> bool {
    group
        .members()
        .filter_map(|target| target.file_system.as_ref())
        .all(|fs| matches!(fs.kind.as_str(), "ext2" | "ext3" | "ext4" | "xfs"))
}
