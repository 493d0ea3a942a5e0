//! Presents a simulated disk to the runner as a block device.

use std::collections::BTreeMap;
use std::sync::Arc;

use iogauge_core::Error;
use iogauge_core::schema::v1::environment::{Backing, Device, Target, TargetKind};
use iogauge_core::schema::v1::evidence::DeviceCounts;
use iogauge_core::workload::FlushKind;

use super::backend::OpenDisk;
use super::disk::{SECTOR_BYTES, SharedDisk};
use crate::assignment::Assignment;
use crate::capabilities::{Capabilities, IoMethod};
use crate::clock::VirtualClock;
use crate::store::interface::Store;
use crate::worker::BackendFactory;

#[derive(Debug)]
pub struct SimulatedStore {
    target: Target,
    disk: SharedDisk,
    clock: VirtualClock,
}

impl SimulatedStore {
    /// The name serves as the target's path, as its role and as the name of its device.
    pub fn new(name: String, disk: SharedDisk, clock: VirtualClock) -> Self {
        let model = disk.lock().model.clone();
        let device = Device {
            name: name.clone(),
            kind: "disk".into(),
            link_bytes_per_s: model.link_bytes_per_s,
            ..Device::default()
        };
        let target = Target {
            path: name.clone(),
            kind: TargetKind::Device,
            roles: vec![name],
            size_bytes: model.size_bytes,
            alignment_bytes: SECTOR_BYTES as u64,
            backing: Backing::Devices,
            devices: vec![device],
            ..Target::default()
        };
        SimulatedStore { target, disk, clock }
    }
}

impl Store for SimulatedStore {
    fn target(&self) -> &Target {
        &self.target
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // A model that loses its data stands for a faulty disk, which still claims to store it.
            stores_data: true,
            is_one_byte_range: true,
            holds_objects: false,
            serializes_trims: false,
            io_method: IoMethod::OwnBackend { name: "simulated" },
            replaces_targets_for: None,
        }
    }

    fn unwritten_bytes(&self, _: &Assignment) -> Option<u64> {
        Some(0)
    }

    fn open(&self, assignment: &Assignment) -> Result<Arc<dyn BackendFactory>, Error> {
        Ok(Arc::new(OpenDisk {
            disk: self.disk.clone(),
            clock: self.clock.clone(),
            is_write_through: assignment.access.write_through,
        }))
    }

    fn counters(&self) -> BTreeMap<String, DeviceCounts> {
        let counts = self.disk.lock().reported_counts(self.clock.now_ns());
        BTreeMap::from([(self.target.path.clone(), counts)])
    }

    fn flush_call_name(&self, _: FlushKind) -> &'static str {
        "simulated flush"
    }
}
