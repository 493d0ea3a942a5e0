//! The machine and the storage that a result was measured on.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bucket::Bucket;
use super::pods::Pod;
pub use super::stack::{DevicePath, DeviceState, Layer, RaidState, RaidSync, Share, ThinPoolFill};
pub use super::windows::{FileSystemFilter, PowerPlan, WindowsTarget};

/// The machine that ran the tests.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Environment {
    pub tool_version: String,
    /// The command line, with one entry for each argument.
    pub command: Vec<String>,
    pub hostname: Option<String>,
    pub os: Option<String>,
    pub kernel: Option<String>,
    pub arch: String,
    pub cpu_model: Option<String>,
    /// How many logical CPUs iogauge was allowed to use.
    pub cpus: Option<u32>,
    pub cpu_governor: Option<String>,
    /// It is present only on Windows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_plan: Option<PowerPlan>,
    /// The state of each CPU vulnerability that affects this processor.
    pub mitigations: BTreeMap<String, String>,
    pub memory_bytes: Option<u64>,
    pub virtual_machine: Option<bool>,
    pub clock_source: Option<String>,
    /// The limits of iogauge's control groups and of their parents.
    pub cgroup_limits: BTreeMap<String, String>,
    pub targets: Vec<Target>,
    /// It is present only for a test in Kubernetes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<Pod>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TargetKind {
    #[default]
    Directory,
    File,
    Device,
    /// A prefix in a bucket of an object store.
    Bucket,
    /// The target of the null engine, which does no I/O.
    None,
}

impl TargetKind {
    /// Whether I/O on such a target goes to any storage.
    pub fn stores_data(self) -> bool {
        self != TargetKind::None
    }
}

/// Where a target's data is stored, as far as iogauge can follow it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backing {
    Devices,
    Memory,
    Nfs,
    Smb,
    #[default]
    Unknown,
}

/// A directory, file, device or bucket that was tested.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Target {
    /// The path, with symbolic links resolved.
    pub path: String,
    pub kind: TargetKind,
    /// The roles that `--bind` gave to the target.
    pub roles: Vec<String>,
    /// The size of a file or device, or the free space of a directory.
    pub size_bytes: u64,
    /// The offsets and sizes of direct I/O must be multiples of this.
    pub alignment_bytes: u64,
    /// It is present only on Windows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<WindowsTarget>,
    pub file_system: Option<FileSystem>,
    pub backing: Backing,
    /// It is set on an NFS or SMB mount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<Share>,
    /// It is set if the target is in a bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bucket: Option<Box<Bucket>>,
    /// The stack of block devices below the target, from the top down.
    pub devices: Vec<Device>,
}

impl Target {
    /// The devices at the top of the stack, which get the target's I/O first.
    pub fn top_devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| {
            let is_below_another =
                self.devices.iter().any(|other| other.below.contains(&device.name));
            !is_below_another
        })
    }

    /// The devices at the bottom of the stack.
    pub fn leaf_devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| device.below.is_empty())
    }

    /// The NUMA nodes that the target's devices are attached to, as far as they are known.
    pub fn numa_nodes(&self) -> Vec<u32> {
        let nodes: BTreeSet<u32> =
            self.devices.iter().filter_map(|device| device.numa_node).collect();
        nodes.into_iter().collect()
    }

    pub fn device(&self, name: &str) -> Option<&Device> {
        self.devices.iter().find(|device| device.name == name)
    }

    /// The name of a share's counters. The kernel counts NFS for each mount point, and SMB for each
    /// `//server/share`, whichever of its folders are mounted.
    pub fn share_counter_name(&self) -> Option<&str> {
        let file_system = self.file_system.as_ref()?;
        match self.backing {
            Backing::Nfs => Some(&file_system.mount_point),
            Backing::Smb => {
                let source = file_system.source.as_str();
                let slash_after_share = source.match_indices('/').nth(3);
                Some(slash_after_share.map_or(source, |(index, _)| &source[..index]))
            }
            _ => None,
        }
    }

    /// Whether both have the same devices, however far their pools and rebuilds have come.
    pub fn has_same_devices_as(&self, other: &Target) -> bool {
        let without_progress = |device: &Device| Device {
            thin_pool: None,
            raid: device.raid.clone().map(|raid| RaidState { sync_done_pct: None, ..raid }),
            ..device.clone()
        };
        self.devices.iter().map(without_progress).eq(other.devices.iter().map(without_progress))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileSystem {
    /// The type, such as `ext4`, `xfs` or `nfs4`.
    pub kind: String,
    pub mount_point: String,
    /// The device or network share that is mounted.
    pub source: String,
    pub mount_options: Vec<String>,
    /// The unit in which the file system allocates space.
    pub cluster_bytes: Option<u64>,
}

/// A block device. On Windows, it may also be a `volume` on several disks, a `share` or a
/// `cluster-volume`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Device {
    pub name: String,
    /// `disk`, `partition`, `loop`, `dm`, `memory`, or an md level such as `raid1`.
    pub kind: String,
    /// The names of the devices that this device is built on.
    pub below: Vec<String>,
    pub size_bytes: Option<u64>,
    pub logical_sector_bytes: Option<u64>,
    pub physical_sector_bytes: Option<u64>,
    pub scheduler: Option<String>,
    pub rotational: Option<bool>,
    pub write_cache: Option<String>,
    /// Whether the device has poll queues.
    pub polls: Option<bool>,
    pub model: Option<String>,
    pub serial: Option<String>,
    /// The highest throughput of its PCIe link in one direction.
    pub link_bytes_per_s: Option<f64>,
    /// The NUMA node that its controller is attached to.
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub numa_node: Option<u32>,
    /// What the device does with those below it. A disk or a partition has no layer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer: Option<Layer>,
    /// The name that the device has in `/dev/mapper`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raid: Option<RaidState>,
    /// The connections to a multipath disk.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<DevicePath>,
    /// Only root can read this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thin_pool: Option<ThinPoolFill>,
    /// The mode of a caching layer, such as `writeback` or `writethrough`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_mode: Option<String>,
    /// The size of the fast device of dm-cache or bcache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_size_bytes: Option<u64>,
    /// `host-managed` or `host-aware`, if the device is divided into zones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zoned: Option<String>,
}

impl Device {
    /// The name by which its user knows the device, such as `/dev/mapper/vg-data` for `dm-0`.
    pub fn display_name(&self) -> String {
        match &self.volume_name {
            Some(volume_name) => format!("/dev/mapper/{volume_name}"),
            None => self.name.clone(),
        }
    }

    /// The device's layer. In a result that has no `layer`, it follows from the `kind`.
    pub fn known_layer(&self) -> Option<Layer> {
        match self.kind.as_str() {
            _ if self.layer.is_some() => self.layer,
            "dm" => Some(Layer::Other),
            kind if kind.starts_with("raid") => Some(Layer::Raid),
            _ => None,
        }
    }

    pub fn has_mirrors_or_parity(&self) -> bool {
        self.known_layer() == Some(Layer::Raid) && !matches!(self.kind.as_str(), "raid0" | "linear")
    }

    /// Whether the device can lose a member or a path and go on working.
    pub fn has_redundancy(&self) -> bool {
        self.has_mirrors_or_parity() || self.layer == Some(Layer::Multipath) || self.paths.len() > 1
    }

    /// Whether each of its zones can be written only in order, from its start.
    pub fn needs_sequential_writes(&self) -> bool {
        self.zoned.as_deref() == Some("host-managed")
    }
}

impl Device {
    pub const KIND_SHARE: &str = "share";
    pub const KIND_CLUSTER_VOLUME: &str = "cluster-volume";
}
