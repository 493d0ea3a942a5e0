//! The lines that describe the machine, the targets and their devices.

use iogauge_core::schema::v1::environment::{
    Device, DevicePath, Environment, Target, TargetKind, WindowsTarget,
};
use iogauge_core::text::{counted, listed};
use iogauge_core::units::show_bytes;

use crate::formatting::optional_text;
use crate::page::Section;

/// For example, `/mnt/data (directory, ext4 on vda, 20 GiB free)`.
pub fn describe_target(target: &Target) -> String {
    let size = show_bytes(target.size_bytes);
    let mut storage = target.describe_storage();
    if let Some(cache) = describe_write_cache(target) {
        storage += &format!(", {cache}");
    }
    let details = match target.kind {
        TargetKind::None => return "none".to_owned(),
        TargetKind::Directory => format!("directory, {storage}, {size} free"),
        TargetKind::File => format!("file of {size}, {storage}"),
        TargetKind::Device => format!("{storage}, {size}"),
        TargetKind::Bucket => optional_text(target.bucket.as_deref(), super::bucket::describe),
    };
    if target.roles.is_empty() {
        format!("{} ({details})", target.path)
    } else {
        format!("{} ({details}), as {}", target.path, target.roles.join(" and "))
    }
}

/// The write cache mode of the disks. With `write back`, a write is durable only after a flush.
fn describe_write_cache(target: &Target) -> Option<String> {
    let disks: Vec<&Device> =
        target.leaf_devices().filter(|device| device.kind == "disk").collect();
    let names_in_mode = |mode: &str| -> Vec<&str> {
        let matching = disks.iter().filter(|disk| disk.write_cache.as_deref() == Some(mode));
        matching.map(|disk| disk.name.as_str()).collect()
    };
    let write_back = names_in_mode("write back");
    if write_back.is_empty() {
        let is_known = !disks.is_empty() && names_in_mode("write through").len() == disks.len();
        is_known.then(|| "write-through cache".to_owned())
    } else if write_back.len() == disks.len() {
        Some("write-back cache".to_owned())
    } else {
        Some(format!("write-back cache on {}", listed(&write_back)))
    }
}

/// The file system and the devices below a target, from the top down.
pub fn write_device_stack(section: &mut Section, target: &Target) {
    if let Some(file_system) = &target.file_system {
        let clusters = optional_text(file_system.cluster_bytes, |bytes| {
            format!(", clusters of {}", show_bytes(bytes))
        });
        let options = file_system.mount_options.join(", ");
        let mount =
            format!("{} from {} ({options}){clusters}", file_system.kind, file_system.source);
        section.fact("Mount", &mount);
    }
    if let Some(facts) = &target.windows {
        write_windows_facts(section, facts);
    }
    for device in &target.devices {
        write_device(section, device);
    }
}

fn write_windows_facts(section: &mut Section, facts: &WindowsTarget) {
    let on_or_off =
        |name: &str, is_on: bool| format!("{name} {}", if is_on { "on" } else { "off" });
    let mut settings = Vec::new();
    settings.extend(facts.bitlocker.map(|is_on| on_or_off("BitLocker", is_on)));
    settings.extend(facts.redirected.map(|is_on| on_or_off("redirected I/O", is_on)));
    if facts.compressed {
        settings.push("compressed".to_owned());
    }
    if facts.encrypted {
        settings.push("encrypted with EFS".to_owned());
    }
    for disk in &facts.disks_without_flushing {
        settings.push(format!("buffer flushing off on {disk}"));
    }
    write_list(section, "Windows", settings);
    write_list(
        section,
        "Filters",
        facts.filters.iter().flatten().map(|filter| filter.name.clone()),
    );
}

fn write_device(section: &mut Section, device: &Device) {
    let sector_sizes = device.logical_sector_bytes.zip(device.physical_sector_bytes);
    let facts = [
        Some(format!("{}: {}", device.name, device.layer_name())),
        device.size_bytes.map(show_bytes),
        device.model.clone(),
        device.serial.as_ref().map(|serial| format!("serial {serial}")),
        sector_sizes.map(|(logical, physical)| {
            format!("sectors of {logical} B logical and {physical} B physical")
        }),
        device.scheduler.as_ref().map(|scheduler| format!("scheduler {scheduler}")),
        device.write_cache.as_ref().map(|mode| format!("cache {mode}")),
        device.zoned.as_ref().map(|model| format!("{model} zones")),
        device.thin_pool.map(|fill| {
            format!(
                "{:.0}% of its data and {:.0}% of its metadata used",
                fill.data_used_pct, fill.metadata_used_pct
            )
        }),
        (!device.paths.is_empty()).then(|| describe_paths(&device.paths)),
    ];
    write_list(section, "Device", facts.into_iter().flatten());
}

fn describe_paths(paths: &[DevicePath]) -> String {
    let describe = |path: &DevicePath| {
        if path.is_working { path.name.clone() } else { format!("{} (down)", path.name) }
    };
    format!("reached through {}", listed(&Vec::from_iter(paths.iter().map(describe))))
}

pub fn write_machine(section: &mut Section, environment: &Environment) {
    let is_virtual = environment.virtual_machine == Some(true);
    let hardware = [
        environment.hostname.clone(),
        environment.cpu_model.clone(),
        environment.cpus.map(|cpu_count| counted(cpu_count.into(), "CPU")),
        environment.memory_bytes.map(|bytes| format!("{} of memory", show_bytes(bytes))),
        is_virtual.then(|| "virtual".to_owned()),
    ];
    write_list(section, "Machine", hardware.into_iter().flatten());

    let version = &environment.tool_version;
    let software = [
        environment.os.clone(),
        environment.kernel.as_ref().map(|kernel| format!("kernel {kernel}")),
        Some(environment.arch.clone()),
        environment.cpu_governor.as_ref().map(|governor| format!("governor {governor}")),
        environment.power_plan.map(|plan| format!("power plan {}", plan.name())),
        (!version.is_empty()).then(|| format!("iogauge {version}")),
    ];
    write_list(section, "System", software.into_iter().flatten());

    let limits = environment
        .cgroup_limits
        .iter()
        .map(|(name, limit)| format!("{name} {}", limit.replace('\n', "; ")));
    write_list(section, "Limits", limits);
}

/// Writes facts on one line, separated by commas. Writes nothing if there are none.
pub fn write_list(section: &mut Section, label: &str, facts: impl IntoIterator<Item = String>) {
    let facts: Vec<String> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
    if !facts.is_empty() {
        section.fact(label, &facts.join(", "));
    }
}
