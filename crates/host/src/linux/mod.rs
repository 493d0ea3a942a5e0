//! The platform contract on Linux, from `/proc`, `/sys` and system calls.

mod activity;
mod affinity;
mod aliases;
mod atomic_writes;
mod backing;
mod block_devices;
mod control_groups;
mod counters;
mod device_mapper;
mod device_stack;
mod exports;
mod extents;
mod file_io;
mod in_use;
mod inspect;
mod io_priority;
mod layers;
mod locks;
mod machine;
mod memory;
mod mounts;
mod multipath;
mod nvme;
mod redundancy;
mod shares;
mod storage;
mod system;
mod thin_pools;
mod trace;
mod write_safety;

#[cfg(test)]
mod tests;

pub use activity::ActivitySampler;
pub use atomic_writes::RWF_ATOMIC;
pub use counters::{DeviceTotals, ThreadCpuClock, UsageMeter};
pub use memory::AlignedMemory;
pub use system::System;
pub use trace::{OperationTimer, Tracer};

use crate::platform::Platform;
pub use crate::unix::children::{ProcessGroup, ServerAccount, ServerProcess};
pub use crate::unix::mapping::FileMapping;

impl crate::platform::Perfmon for System {}

impl Platform for System {
    type AlignedMemory = AlignedMemory;
    type UsageMeter = UsageMeter;
    type ThreadCpuClock = ThreadCpuClock;
    type DeviceTotals = DeviceTotals;
    type Tracer = Tracer;
    type ActivitySampler = ActivitySampler;
    type OperationTimer = OperationTimer;
    type ProcessGroup = ProcessGroup;
    type ServerAccount = ServerAccount;

    fn live() -> Self {
        System::with_root("/")
    }
}
