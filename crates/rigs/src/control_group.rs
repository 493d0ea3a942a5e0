//! A control group that throttles I/O as a cloud disk does, or limits memory or CPU time as a
//! container does.
//!
//! It uses version 1 of control groups if that is mounted, and otherwise version 2.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::loop_device::LoopDevice;
use crate::temporary;

const VERSION_2_ROOT: &str = "/sys/fs/cgroup";
const VERSION_1_IO_ROOT: &str = "/sys/fs/cgroup/blkio";
const VERSION_1_CPU_ROOT: &str = "/sys/fs/cgroup/cpu";
const VERSION_1_MEMORY_ROOT: &str = "/sys/fs/cgroup/memory";

/// A limit on each device. It applies to reads and to writes separately.
#[derive(Debug, Clone, Copy)]
pub enum IoLimit {
    Iops(u64),
    BytesPerSecond(u64),
}

#[derive(Debug)]
pub struct ControlGroup {
    dir: PathBuf,
}

impl ControlGroup {
    pub fn limit_iops(devices: &[&LoopDevice], iops: u32) -> Result<Self> {
        Self::limit_io(devices, &[IoLimit::Iops(iops.into())])
    }

    pub fn limit_io(devices: &[&LoopDevice], limits: &[IoLimit]) -> Result<Self> {
        let is_version_1 = Path::new(VERSION_1_IO_ROOT).is_dir();
        let group = if is_version_1 {
            Self::create_in(VERSION_1_IO_ROOT)?
        } else {
            Self::create_in_version_2("io")?
        };
        for device in devices {
            let number = device.major_minor()?;
            for &limit in limits {
                let (unit, maximum) = match limit {
                    IoLimit::Iops(iops) => ("iops", iops),
                    IoLimit::BytesPerSecond(bytes_per_s) => ("bps", bytes_per_s),
                };
                if is_version_1 {
                    for direction in ["read", "write"] {
                        let file = format!("blkio.throttle.{direction}_{unit}_device");
                        group.set(&file, &format!("{number} {maximum}"))?;
                    }
                } else {
                    group
                        .set("io.max", &format!("{number} r{unit}={maximum} w{unit}={maximum}"))?;
                }
            }
        }
        Ok(group)
    }

    pub fn limit_memory(bytes: u64) -> Result<Self> {
        let (group, limit_file) = if Path::new(VERSION_1_MEMORY_ROOT).is_dir() {
            (Self::create_in(VERSION_1_MEMORY_ROOT)?, "memory.limit_in_bytes")
        } else {
            (Self::create_in_version_2("memory")?, "memory.max")
        };
        group.set(limit_file, &bytes.to_string())?;
        Ok(group)
    }

    pub fn limit_cpu(core_pct: u32) -> Result<Self> {
        let (group, limit_file) = if Path::new(VERSION_1_CPU_ROOT).is_dir() {
            (Self::create_in(VERSION_1_CPU_ROOT)?, "cpu.cfs_quota_us")
        } else {
            (Self::create_in_version_2("cpu")?, "cpu.max")
        };
        // The quota is in microseconds for each period of 100 ms.
        group.set(limit_file, &(core_pct * 1000).to_string())?;
        Ok(group)
    }

    /// The arguments to put before a command so that it runs in this group.
    pub fn command_prefix(&self) -> Vec<String> {
        const JOIN_AND_RUN: &str = r#"echo $$ > "$0" && exec "$@""#;
        let members_file = self.dir.join("cgroup.procs").to_string_lossy().into_owned();
        vec!["sh".into(), "-c".into(), JOIN_AND_RUN.into(), members_file]
    }

    fn create_in(root: &str) -> Result<Self> {
        // A group's files cannot be deleted, so `drop` removes the directory instead of `tempfile`.
        Ok(ControlGroup { dir: temporary().tempdir_in(root)?.keep() })
    }

    fn create_in_version_2(controller: &str) -> Result<Self> {
        fs::write(format!("{VERSION_2_ROOT}/cgroup.subtree_control"), format!("+{controller}"))?;
        Self::create_in(VERSION_2_ROOT)
    }

    fn set(&self, file: &str, value: &str) -> Result<()> {
        Ok(fs::write(self.dir.join(file), value)?)
    }
}

impl Drop for ControlGroup {
    fn drop(&mut self) {
        const ATTEMPTS: u32 = 50;
        // The group stays busy for a moment after its last process has ended.
        for _ in 0..ATTEMPTS {
            if fs::remove_dir(&self.dir).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
