//! Describes the machine that a result is measured on.

use std::collections::BTreeMap;

use iogauge_core::schema::v1::environment::Environment;
use iogauge_core::units::KIB;

use super::system::{System, number_after};
use crate::platform::{MachineInfo, MemoryPool};

impl MachineInfo for System {
    fn environment(&self) -> Environment {
        Environment {
            hostname: self.read("/proc/sys/kernel/hostname"),
            os: Some(self.distribution_name()),
            kernel: self.read("/proc/sys/kernel/osrelease"),
            arch: std::env::consts::ARCH.to_owned(),
            cpu_model: self.cpuinfo_field("model name"),
            cpus: std::thread::available_parallelism().ok().map(|cpus| cpus.get() as u32),
            cpu_governor: self.read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
            mitigations: self.cpu_mitigations(),
            memory_bytes: self.memory_bytes(),
            virtual_machine: self.is_virtual(),
            clock_source: self
                .read("/sys/devices/system/clocksource/clocksource0/current_clocksource"),
            cgroup_limits: self.control_group_limits(),
            ..Environment::default()
        }
    }

    fn boot_id(&self) -> Option<String> {
        self.read("/proc/sys/kernel/random/boot_id")
    }

    fn memory_bytes(&self) -> Option<u64> {
        self.meminfo_bytes("MemTotal:")
    }

    /// The other limits are those of the control groups.
    fn memory_pools(&self) -> Vec<MemoryPool> {
        let mut pools = Vec::new();
        if let Some(free_bytes) = self.meminfo_bytes("MemAvailable:")
            && let Some(size_bytes) = self.memory_bytes()
        {
            pools.push(MemoryPool { free_bytes, size_bytes });
        }
        let group_dirs = self.control_group_dirs();
        pools.extend(group_dirs.iter().filter_map(|dir| self.control_group_memory(dir)));
        pools
    }

    fn out_of_memory_kills(&self) -> Option<u64> {
        number_after(&self.read("/proc/vmstat")?, "oom_kill ")
    }

    fn threads_waiting_for_io(&self) -> Option<u64> {
        number_after(&self.read("/proc/stat")?, "procs_blocked ")
    }

    fn is_virtual(&self) -> Option<bool> {
        let cpu_flags = self.cpuinfo_field("flags")?;
        Some(cpu_flags.split(' ').any(|flag| flag == "hypervisor"))
    }
}

impl System {
    fn distribution_name(&self) -> String {
        let release = self.read("/etc/os-release").unwrap_or_default();
        let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
        name.unwrap_or("Linux").trim_matches('"').to_owned()
    }

    /// The state of each vulnerability that affects the CPU, by its name.
    fn cpu_mitigations(&self) -> BTreeMap<String, String> {
        const VULNERABILITIES_DIR: &str = "/sys/devices/system/cpu/vulnerabilities";
        let mut mitigations = BTreeMap::new();
        for name in self.list(VULNERABILITIES_DIR) {
            if let Some(state) = self.read(format!("{VULNERABILITIES_DIR}/{name}"))
                && state != "Not affected"
            {
                mitigations.insert(name, state);
            }
        }
        mitigations
    }

    /// The value of a field for the first CPU.
    fn cpuinfo_field(&self, name: &str) -> Option<String> {
        self.read("/proc/cpuinfo")?.lines().find_map(|line| {
            let (_padding, value) = line.strip_prefix(name)?.split_once(':')?;
            Some(value.trim().to_owned())
        })
    }

    fn meminfo_bytes(&self, label: &str) -> Option<u64> {
        Some(number_after(&self.read("/proc/meminfo")?, label)? * KIB)
    }
}
