//! What the operating system knows and does: targets, device stacks, counters, file I/O, child
//! processes, and the safety rules that protect existing data.
//!
//! This crate is an internal part of the iogauge program. It has no stable API.
//!
//! The traits in [`platform`] state what iogauge needs from an operating system. The folders
//! `linux`, `macos` and `windows` each implement them, and only one of those folders is compiled.
//! Callers import [`prelude`], which brings [`System`] and all the traits into scope.

pub mod clock;
pub mod disk_layout;
pub mod platform;

mod command;
mod device_activity;
mod guard;
mod raw_read;
mod signature;
mod steady_time;
mod telemetry;
mod thin_pool;
mod zfs;

#[cfg(not(target_os = "linux"))]
mod fallback;
#[cfg(any(windows, test))]
mod processor_groups;
#[cfg(unix)]
mod unix;
#[cfg(any(windows, test))]
mod windows_rules;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;

pub use command::{CommandError, find_program, log_tail, run_uninterrupted};
pub use guard::{Consent, TargetLock, authorize_writes, reauthorize_writes};
#[cfg(target_os = "linux")]
pub use os::RWF_ATOMIC;
pub use os::{
    ActivitySampler, AlignedMemory, DeviceTotals, FileMapping, OperationTimer, ProcessGroup,
    ServerAccount, ServerProcess, System, ThreadCpuClock, Tracer, UsageMeter,
};
#[cfg(windows)]
pub use os::{overlapped_at, reopen_file};
pub use platform::{
    Access, Effort, FileFingerprint, FileIdentity, InspectedTarget, MappingRequest, MemoryPool,
    Permission, ProcessOutcome, ResourceUsage, ServerCommand, StopMode, StopSignal, TraceScope,
    TraceSummary,
};
pub use steady_time::steady_time_us;
pub use telemetry::StorageMonitor;
pub use thin_pool::{PlannedWrite, check_thin_pools, reserve_bytes};

/// [`System`], and the traits that must be in scope to call the operating system.
pub mod prelude {
    pub use crate::os::System;
    pub use crate::platform::{
        ActivitySamplerContract as _, AlignedMemoryContract as _, CpuAffinity as _,
        DeviceTotalsContract as _, FileIo as _, FileMappingContract as _, FileMetadata as _,
        IoPriorityControl as _, MachineInfo as _, OperationTimerContract as _, Perfmon as _,
        Platform as _, ProcessControl as _, ProcessGroupContract as _, ServerAccountContract as _,
        ServerProcessContract as _, TargetInspection as _, ThreadCpuClockContract as _,
        TracerContract as _, UsageMeterContract as _,
    };
}
