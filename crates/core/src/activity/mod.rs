//! What a machine was seen to do while iogauge only watched it.
//!
//! These are facts without verdicts. The `host` crate records them, and `study` diagnoses them.

mod device;
mod programs;
mod trace;

use std::collections::BTreeMap;

pub use device::{DeviceActivity, LimitKind, LimitUse, Operations, Rebuild};
pub use programs::{Place, ProcessActivity, ThreadSighting, ThreadState};
pub use trace::{TimedCall, TimedRequest, Trace};

use crate::schema::v1::environment::Target;

/// What is watched. It does not change while a sampler runs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    pub volumes: Vec<Volume>,
    /// `None` if no process was named, or if the system does not show processes.
    pub application: Option<Application>,
    /// Whether this user may see what the application waits for, or else what every process does.
    pub sees_waits: bool,
    /// Whether the system hides some processes from this user altogether.
    pub hides_processes: bool,
}

/// A file system or a device, with the stack of devices below it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Volume {
    pub target: Target,
    /// The other partitions and logical volumes on the same disks.
    pub sibling_devices: Vec<String>,
    /// Whether the machine swaps to the same disks.
    pub holds_swap: bool,
}

impl Volume {
    /// The keys in [`Snapshot::devices`] that together count all the I/O to the volume.
    pub fn counter_names(&self) -> Vec<String> {
        match self.target.share_counter_name() {
            Some(name) => vec![name.to_owned()],
            None => self.target.top_devices().map(|device| device.name.clone()).collect(),
        }
    }
}

/// The process that the user named. Its descendants belong to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Application {
    pub process_id: u32,
    pub name: String,
    /// Its parent, if that runs the same program. The process is then one worker of a server.
    pub server_process_id: Option<u32>,
}

/// What happened since the snapshot before. Consecutive snapshots can therefore be added up.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snapshot {
    pub duration_s: f64,
    /// The key is a device's name, or the name of a network share's counters.
    pub devices: BTreeMap<String, DeviceActivity>,
    pub rebuilds: Vec<Rebuild>,
    pub limits: Vec<LimitUse>,
    pub machine: MachineActivity,
    /// The time that `processes` covers. A survey of all processes is costly, so a snapshot may
    /// have none, and the next survey then covers a longer time.
    pub surveyed_s: f64,
    /// The application's first process and its others that did anything, and the busiest of the rest.
    pub processes: Vec<ProcessActivity>,
    /// How often the sampler looked at the threads: those of the application, or else all.
    pub look_count: u32,
    pub sightings: Vec<ThreadSighting>,
}

/// The counters of the whole machine. `None` means that the system does not tell.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct MachineActivity {
    /// The share of all cores' time in which they ran a program or the kernel.
    pub cpu_busy_pct: Option<f64>,
    /// The share of all cores' time that the hypervisor gave to other virtual machines.
    pub cpu_steal_pct: Option<f64>,
    /// From pressure stall information: the time in which some thread waited for a CPU.
    pub cpu_pressure_s: Option<f64>,
    pub io_pressure_s: Option<f64>,
    pub memory_pressure_s: Option<f64>,
    pub swapped_in_pages: Option<f64>,
    /// The bytes that went to and from swap.
    pub swapped_bytes: Option<f64>,
    /// The time in which a control group's CPU quota throttled the application.
    pub cpu_throttled_s: Option<f64>,
}
