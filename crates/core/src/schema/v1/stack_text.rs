//! Puts a target's storage into words, such as `ext4 on LUKS on RAID5 (degraded) of vda, vdb, vdc`.

use std::collections::BTreeSet;

use super::environment::{Device, DevicePath, Layer, Target};

/// No real stack is deeper, but a damaged result may list a device below itself.
const MAX_LAYERS: usize = 16;

impl Target {
    /// The storage as its user knows it, from the file system down to the disks or the server.
    pub fn describe_storage(&self) -> String {
        if let Some(bucket) = &self.bucket {
            let server = bucket.server.as_deref().unwrap_or("S3");
            return format!("{server} at {}", bucket.endpoints.join(", "));
        }
        if let Some(share) = &self.share {
            return format!("{} from {}", share.protocol, share.server);
        }
        let top_devices: Vec<&Device> = self.top_devices().collect();
        let stack = StackWalk { target: self, visited: BTreeSet::new() }.describe(&top_devices, 0);
        match &self.file_system {
            Some(file_system) if stack.members.is_empty() => file_system.kind.clone(),
            Some(file_system) => format!("{} on {}", file_system.kind, stack.into_text()),
            None if stack.members.is_empty() => "no device".to_owned(),
            None if stack.layers.is_empty() => format!("device {}", stack.into_text()),
            None => stack.into_text(),
        }
    }
}

/// The layers that some devices have in common, and what differs below those.
#[derive(Default)]
struct StackText {
    /// From the top down. Each ends with the word that joins it to the next, such as `RAID1 of`.
    layers: Vec<String>,
    members: Vec<String>,
}

impl StackText {
    fn into_text(mut self) -> String {
        self.layers.push(self.members.join(", "));
        self.layers.join(" ")
    }
}

struct StackWalk<'a> {
    target: &'a Target,
    /// A device that two layers share is described only once.
    visited: BTreeSet<&'a str>,
}

impl<'a> StackWalk<'a> {
    fn describe(&mut self, devices: &[&'a Device], depth: usize) -> StackText {
        let mut branches = Vec::new();
        for device in devices {
            if depth < MAX_LAYERS && self.visited.insert(&device.name) {
                branches.push(self.describe_one(device, depth));
            }
        }
        branches.retain(|branch| !branch.members.is_empty());
        let Some(first) = branches.first() else { return StackText::default() };

        let have_same_layers = branches.iter().all(|branch| branch.layers == first.layers);
        // Two mirrors of two disks each must not read as one mirror of four.
        let has_several_arrays =
            branches.len() > 1 && branches.iter().any(|branch| is_array(&branch.layers));
        if have_same_layers && !has_several_arrays {
            let layers = first.layers.clone();
            let mut members: Vec<String> =
                branches.into_iter().flat_map(|branch| branch.members).collect();
            members.sort();
            return StackText { layers, members };
        }
        let as_member = |branch: StackText| {
            if branch.layers.is_empty() {
                branch.into_text()
            } else {
                format!("[{}]", branch.into_text())
            }
        };
        StackText { layers: Vec::new(), members: branches.into_iter().map(as_member).collect() }
    }

    fn describe_one(&mut self, device: &'a Device, depth: usize) -> StackText {
        if device.below.is_empty() {
            return StackText { layers: Vec::new(), members: vec![describe_disk(device)] };
        }
        let target = self.target;
        let lower: Vec<&Device> =
            device.below.iter().filter_map(|name| target.device(name)).collect();
        let mut text = self.describe(&lower, depth + 1);
        if let Some(layer) = describe_layer(device) {
            text.layers.insert(0, layer);
        }
        text
    }
}

fn is_array(layers: &[String]) -> bool {
    layers.last().is_some_and(|layer| layer.ends_with(" of"))
}

fn describe_disk(disk: &Device) -> String {
    let mut remarks = Vec::new();
    if disk.paths.len() > 1 {
        let working_paths = || format!("{} paths", disk.paths.len());
        remarks.push(describe_failed_paths(&disk.paths).unwrap_or_else(working_paths));
    }
    if disk.zoned.is_some() {
        remarks.push("zoned".to_owned());
    }
    with_remarks(&disk.name, &remarks)
}

/// `None` for a partition or a plain mapping, which would only make the text longer.
fn describe_layer(device: &Device) -> Option<String> {
    let layer = device.known_layer()?;
    let mut remarks = Vec::from_iter(device.cache_mode.clone());
    remarks.extend(describe_failed_paths(&device.paths));
    if let Some(fill) = device.thin_pool {
        remarks.push(format!("{:.0}% full", fill.data_used_pct));
    }
    if let Some(raid) = &device.raid {
        if raid.missing_members > 0 {
            remarks.push("degraded".to_owned());
        }
        if let Some(sync) = raid.sync {
            remarks.push(format!("{} running", sync.noun()));
        }
    }
    let joining_word = match layer {
        Layer::Linear => return None,
        Layer::Thin => "in",
        Layer::Raid | Layer::Multipath | Layer::Cache | Layer::WriteCache | Layer::Bcache => "of",
        Layer::Lvm | Layer::ThinPool | Layer::Luks | Layer::Crypt | Layer::Other => "on",
    };
    Some(format!("{} {joining_word}", with_remarks(&device.layer_name(), &remarks)))
}

fn describe_failed_paths(paths: &[DevicePath]) -> Option<String> {
    let failed_count = paths.iter().filter(|path| !path.is_working).count();
    (failed_count > 0).then(|| format!("{failed_count} of {} paths down", paths.len()))
}

fn with_remarks(name: &str, remarks: &[String]) -> String {
    if remarks.is_empty() { name.to_owned() } else { format!("{name} ({})", remarks.join(", ")) }
}

impl Device {
    /// What kind of layer the device is, such as `RAID5` or `LUKS`.
    pub fn layer_name(&self) -> String {
        let name = match self.known_layer() {
            None | Some(Layer::Linear) => &self.kind,
            Some(Layer::Raid) => {
                let level = self.raid.as_ref().map_or(&self.kind, |raid| &raid.level);
                return if level.starts_with("raid") {
                    level.to_uppercase()
                } else if level == "dm" {
                    "RAID".to_owned()
                } else {
                    format!("{level} array")
                };
            }
            Some(Layer::Lvm) => "LVM",
            Some(Layer::Thin) => "thin volume",
            Some(Layer::ThinPool) => "thin pool",
            Some(Layer::Luks) => "LUKS",
            Some(Layer::Crypt) => "dm-crypt",
            Some(Layer::Multipath) => "multipath",
            Some(Layer::Cache) => "dm-cache",
            Some(Layer::WriteCache) => "dm-writecache",
            Some(Layer::Bcache) => "bcache",
            Some(Layer::Other) => "device mapper",
        };
        name.to_owned()
    }
}
