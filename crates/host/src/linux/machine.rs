//! The machine that a result is measured on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use iogauge_core::environment::Environment;

use super::{System, number_after};
use crate::MemoryPool;

const LIMITS: [&str; 12] = [
    "io.max",
    "cpu.max",
    "memory.max",
    "memory.high",
    "blkio.throttle.read_iops_device",
    "blkio.throttle.write_iops_device",
    "blkio.throttle.read_bps_device",
    "blkio.throttle.write_bps_device",
    "cpu.cfs_quota_us",
    "memory.limit_in_bytes",
    "io.latency",
    "memory.swap.max",
];

impl System {
    /// Everything but the tool's version, the command and the targets.
    pub fn environment(&self) -> Environment {
        let cpuinfo = self.read("/proc/cpuinfo").unwrap_or_default();
        let release = self.read("/etc/os-release").unwrap_or_default();
        let os = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
        let weaknesses = "/sys/devices/system/cpu/vulnerabilities";
        let state = |name: String| Some((name.clone(), self.read(format!("{weaknesses}/{name}"))?));
        let mitigations = self.list(weaknesses).into_iter().filter_map(state);
        Environment {
            hostname: self.read("/proc/sys/kernel/hostname"),
            os: Some(os.unwrap_or("Linux").trim_matches('"').to_owned()),
            kernel: self.read("/proc/sys/kernel/osrelease"),
            arch: std::env::consts::ARCH.to_owned(),
            cpu_model: field(&cpuinfo, "model name").map(str::to_owned),
            cpus: std::thread::available_parallelism().ok().map(|cpus| cpus.get() as u32),
            cpu_governor: self.read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
            mitigations: mitigations.filter(|(_, state)| state != "Not affected").collect(),
            memory_bytes: self.memory_bytes(),
            virtual_machine: self.is_virtual(),
            clock_source: self
                .read("/sys/devices/system/clocksource/clocksource0/current_clocksource"),
            cgroup_limits: self.cgroup_limits(),
            ..Environment::default()
        }
    }

    pub fn memory_bytes(&self) -> Option<u64> {
        number_after(&self.read("/proc/meminfo")?, "MemTotal:").map(|kib| kib * 1024)
    }

    /// The machine's memory, and that of each control group that limits this process.
    pub fn memory_pools(&self) -> Vec<MemoryPool> {
        let available =
            number_after(&self.read("/proc/meminfo").unwrap_or_default(), "MemAvailable:");
        let machine = available
            .zip(self.memory_bytes())
            .map(|(kib, size_bytes)| MemoryPool { free_bytes: kib * 1024, size_bytes });
        let groups = self.cgroup_dirs().into_iter().filter_map(|dir| self.group_memory(&dir));
        machine.into_iter().chain(groups).collect()
    }

    fn group_memory(&self, dir: &Path) -> Option<MemoryPool> {
        // Each name is given for version 2, then for version 1.
        let number = |names: [&str; 2]| -> Option<u64> {
            names.iter().find_map(|name| {
                self.read(dir.join(name)).filter(|text| is_limit(text))?.parse().ok()
            })
        };
        let size_bytes = number(["memory.max", "memory.limit_in_bytes"])?;
        let stat = self.read(dir.join("memory.stat")).unwrap_or_default();
        // The page cache gives way, so it counts as free.
        let cached = ["active_file ", "inactive_file "].map(|name| {
            number_after(&stat, &format!("total_{name}")).or(number_after(&stat, name)).unwrap_or(0)
        });
        let used = number(["memory.current", "memory.usage_in_bytes"]).unwrap_or(0);
        let free_bytes = size_bytes.saturating_sub(used.saturating_sub(cached[0] + cached[1]));
        Some(MemoryPool { free_bytes, size_bytes })
    }

    /// How many processes the kernel has killed for lack of memory since it started.
    pub fn memory_kills(&self) -> Option<u64> {
        number_after(&self.read("/proc/vmstat")?, "oom_kill ")
    }

    /// How many of the machine's threads are waiting for I/O.
    pub fn blocked_threads(&self) -> Option<u64> {
        number_after(&self.read("/proc/stat")?, "procs_blocked ")
    }

    pub fn is_virtual(&self) -> Option<bool> {
        let cpuinfo = self.read("/proc/cpuinfo")?;
        field(&cpuinfo, "flags").map(|flags| flags.split(' ').any(|flag| flag == "hypervisor"))
    }

    /// The directories of this process's control groups, each followed by its parents.
    pub(super) fn cgroup_dirs(&self) -> Vec<PathBuf> {
        let mounts = self.mounts().unwrap_or_default();
        let mut dirs = Vec::new();
        for line in self.read("/proc/self/cgroup").unwrap_or_default().lines() {
            let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
                continue;
            };
            let first = controllers.split(',').next().unwrap_or_default();
            let mount = mounts.iter().find(|mount| match mount.kind.as_str() {
                "cgroup2" => controllers.is_empty(),
                "cgroup" => mount.options.iter().any(|option| option == first),
                _ => false,
            });
            let Some(mount) = mount else { continue };
            let within = Path::new(group).strip_prefix(&mount.root).unwrap_or("".as_ref());
            dirs.extend(within.ancestors().map(|part| mount.point.join(part)));
        }
        dirs
    }

    fn cgroup_limits(&self) -> BTreeMap<String, String> {
        let files =
            self.cgroup_dirs().into_iter().flat_map(|dir| LIMITS.map(|name| dir.join(name)));
        files
            .filter_map(|file| {
                Some((
                    file.to_string_lossy().into_owned(),
                    self.read(&file).filter(|text| is_limit(text))?,
                ))
            })
            .collect()
    }
}

/// Version 1 spells "no limit" as a number just under 2^63.
fn is_limit(value: &str) -> bool {
    !(value.is_empty()
        || value.starts_with("max")
        || value == "-1"
        || value.starts_with("92233720"))
}

fn field<'a>(cpuinfo: &'a str, name: &str) -> Option<&'a str> {
    cpuinfo.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim()))
}
