//! Groups the targets that share a device, because a device's counters cannot tell them apart.

use std::collections::{BTreeMap, BTreeSet};

use crate::judge::evidence::Evidence;
use crate::schema::v1::environment::{Backing, Device, Target, TargetKind};
use crate::schema::v1::evidence::{StreamTarget, Tally};
use crate::workload::Stream;

/// One or more targets, and the devices that they share.
pub struct DeviceGroup<'a> {
    pub evidence: &'a Evidence,
    /// The target that stands for the group in a message.
    pub main_target: &'a Target,
    target_indexes: Vec<usize>,
    /// The names of the counters at the bottom of the device stack.
    pub leaf_names: BTreeSet<&'a str>,
}

/// The bytes that some devices counted, added up.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DeviceBytes {
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl DeviceBytes {
    pub fn total(self) -> u64 {
        self.read_bytes.saturating_add(self.written_bytes)
    }

    pub fn plus(self, other: DeviceBytes) -> DeviceBytes {
        self.combine(other, u64::saturating_add)
    }

    /// Neither direction goes below zero.
    pub fn minus(self, other: DeviceBytes) -> DeviceBytes {
        self.combine(other, u64::saturating_sub)
    }

    pub fn at_most(self, other: DeviceBytes) -> DeviceBytes {
        self.combine(other, u64::min)
    }

    fn combine(self, other: DeviceBytes, arithmetic: fn(u64, u64) -> u64) -> DeviceBytes {
        DeviceBytes {
            read_bytes: arithmetic(self.read_bytes, other.read_bytes),
            written_bytes: arithmetic(self.written_bytes, other.written_bytes),
        }
    }
}

/// One set of counters, and what a message calls the devices that keep them.
pub struct CountedDevices {
    pub name: String,
    /// The names by which every process on the machine knows them.
    pub machine_wide_names: BTreeSet<String>,
    pub bytes: DeviceBytes,
}

pub fn device_groups(evidence: &Evidence) -> Vec<DeviceGroup<'_>> {
    let mut groups: Vec<DeviceGroup<'_>> = Vec::new();
    // The devices of an object store are hidden from its clients.
    let targets = evidence.setup.used_targets();
    for (index, target) in targets.filter(|(_, target)| target.kind != TargetKind::Bucket) {
        let leaf_names = leaf_counter_names(target);
        let mut group = DeviceGroup {
            evidence,
            main_target: target,
            target_indexes: vec![index],
            leaf_names: leaf_names.clone(),
        };
        for overlapping in groups.extract_if(.., |other| !other.leaf_names.is_disjoint(&leaf_names))
        {
            group.target_indexes.extend(overlapping.target_indexes);
            group.leaf_names.extend(overlapping.leaf_names);
        }
        groups.push(group);
    }
    groups
}

/// A share has no devices, but counters of its own.
fn leaf_counter_names(target: &Target) -> BTreeSet<&str> {
    match target.share_counter_name() {
        Some(name) => BTreeSet::from([name]),
        None => target.leaf_devices().map(|device| device.name.as_str()).collect(),
    }
}

impl<'a> DeviceGroup<'a> {
    pub fn targets(&self) -> impl Iterator<Item = &'a Target> {
        self.target_indexes.iter().filter_map(|&index| self.evidence.setup.targets.get(index))
    }

    fn includes(&self, stream_target: &StreamTarget) -> bool {
        self.target_indexes.contains(&stream_target.target_index)
    }

    pub fn stream_targets(&self) -> impl Iterator<Item = &'a StreamTarget> {
        let all = self.evidence.setup.stream_targets.iter();
        all.filter(|stream_target| self.includes(stream_target))
    }

    /// A stream appears once for each of the group's targets that it works on.
    pub fn streams(&self) -> impl Iterator<Item = &'a Stream> {
        let setup = &self.evidence.setup;
        self.stream_targets().filter_map(|stream_target| setup.stream_of(stream_target))
    }

    /// What iogauge did on the group's targets.
    pub fn tally(&self) -> Tally {
        self.evidence.tally_where(|stream_target| self.includes(stream_target))
    }

    /// The time by which the counts of that tally are divided.
    pub fn rate_time_s(&self) -> f64 {
        self.evidence.rate_time_s_where(|stream_target| self.includes(stream_target))
    }

    /// All the devices below the group's targets, each only once.
    pub fn devices(&self) -> impl Iterator<Item = &'a Device> {
        let all = self.targets().flat_map(|target| &target.devices);
        let by_name: BTreeMap<&str, &Device> =
            all.map(|device| (device.name.as_str(), device)).collect();
        by_name.into_values()
    }

    /// `NFS server` or `SMB server`, if the group is on a share.
    pub fn server(&self) -> Option<&'static str> {
        match self.main_target.backing {
            Backing::Nfs => Some("NFS server"),
            Backing::Smb => Some("SMB server"),
            _ => None,
        }
    }

    /// What a message calls the counters at the bottom of the stack.
    pub fn device_name(&self) -> String {
        let names = Vec::from_iter(self.leaf_names.iter().copied()).join(", ");
        match self.main_target.backing {
            Backing::Nfs => format!("the NFS mount {names}"),
            Backing::Smb => format!("this machine's connection to {names}"),
            _ => names,
        }
    }

    /// What the disks or the share counted.
    pub fn counted_at_bottom(&self) -> Option<CountedDevices> {
        let bytes = self.counted_bytes(&self.leaf_names)?;
        let machine_wide_names = self.machine_wide_leaf_names();
        Some(CountedDevices { name: self.device_name(), machine_wide_names, bytes })
    }

    /// Two containers may have different shares at one mount point, so a share is known by its source.
    pub fn machine_wide_leaf_names(&self) -> BTreeSet<String> {
        match &self.main_target.file_system {
            Some(share) if self.main_target.backing == Backing::Nfs => {
                [share.source.clone()].into()
            }
            _ => self.leaf_names.iter().map(|&name| name.to_owned()).collect(),
        }
    }

    /// What the top of the stack counted, if it has layers. The device mapper does not say reliably
    /// whether its counters are switched off, so counters that stood still are not used.
    pub fn counted_at_top(&self) -> Option<CountedDevices> {
        let is_top =
            |device: &&Device| self.devices().all(|other| !other.below.contains(&device.name));
        let top_devices: Vec<&Device> = self.devices().filter(is_top).collect();
        let names: BTreeSet<&str> = top_devices.iter().map(|device| device.name.as_str()).collect();
        let is_target_below_another = self
            .targets()
            .flat_map(Target::top_devices)
            .any(|device| !names.contains(device.name.as_str()));
        if names == self.leaf_names || is_target_below_another {
            return None;
        }
        let bytes = self.counted_bytes(&names).filter(|bytes| bytes.total() > 0)?;
        let display_names: Vec<String> =
            top_devices.into_iter().map(Device::display_name).collect();
        let machine_wide_names = names.into_iter().map(str::to_owned).collect();
        Some(CountedDevices { name: display_names.join(", "), machine_wide_names, bytes })
    }

    /// What the named devices counted. The value is `None` without names, or if any has no
    /// counters.
    pub fn counted_bytes(&self, device_names: &BTreeSet<&str>) -> Option<DeviceBytes> {
        if device_names.is_empty() {
            return None;
        }
        let mut sum = DeviceBytes::default();
        for name in device_names {
            let counts = self.evidence.measured.usage.devices.get(*name)?;
            sum.read_bytes = sum.read_bytes.saturating_add(counts.read_bytes);
            sum.written_bytes = sum.written_bytes.saturating_add(counts.write_bytes);
        }
        Some(sum)
    }

    /// The most bytes that can be in flight. When measuring starts or stops, that many may have
    /// been counted by the device but not yet by iogauge.
    pub fn max_in_flight_bytes(&self) -> u64 {
        let in_flight_bytes = |stream: &Stream| {
            let ops = u64::from(stream.depth) * u64::from(stream.workers);
            ops.saturating_mul(stream.largest_block_bytes())
        };
        self.streams().map(in_flight_bytes).fold(0, u64::saturating_add)
    }
}
