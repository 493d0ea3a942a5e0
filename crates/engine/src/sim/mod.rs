//! A simulated disk on a virtual clock: storage whose truth is known, for tests.
//!
//! The real worker loop, supervisor and checks run on it. A seed fixes the outcome, and a
//! simulated day takes seconds.

mod disk;
mod model;
mod parts;
mod stage;

use std::cell::RefCell;
use std::rc::Rc;

pub use disk::{Disk, Record};
use iogauge_core::environment::{Backing, Device, Target, TargetKind};
use iogauge_core::evidence::{Evidence, Setup};
use iogauge_core::runner::{Cancel, Plan, PlannedTarget, Runner, Sink};
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};
pub use model::{Cache, DiskModel, Incident, Throttle, WriteCache};

use crate::chore::{Trouble, precondition};
use crate::data::Library;
use crate::execute::{execute, lane};
use crate::layout::Layout;
use stage::World;

/// Runs tests on simulated disks, each of which is a block device with its name as a role.
#[derive(Debug)]
pub struct SimRunner {
    world: World,
    layout: Layout,
    library: Library,
    plan: Plan,
}

impl SimRunner {
    pub fn new(models: impl IntoIterator<Item = DiskModel>) -> Self {
        let disks: Vec<Disk> = models
            .into_iter()
            .enumerate()
            .map(|(at, model)| Disk::new(format!("sim{at}"), model))
            .collect();
        let targets: Vec<Target> = disks.iter().map(target).collect();
        let layout = Layout {
            plain_targets: targets.len(),
            targets,
            memory_bytes: Some(1 << 30),
            ..Layout::default()
        };
        let world = World {
            clock: Rc::default(),
            disks: disks.into_iter().map(|disk| Rc::new(RefCell::new(disk))).collect(),
        };
        SimRunner { world, layout, library: Library::default(), plan: Plan::default() }
    }

    /// Puts all the disks under one throttle, as a VM does.
    pub fn share(&mut self, throttle: Throttle) {
        let bucket = Rc::new(RefCell::new(parts::Bucket::new(throttle)));
        self.world.disks.iter().for_each(|disk| disk.borrow_mut().buckets.push(bucket.clone()));
    }

    /// The time on the virtual clock.
    pub fn now_s(&self) -> f64 {
        iogauge_core::units::seconds(self.world.clock.get())
    }

    /// Looks at, or tampers with, one of the disks between runs.
    pub fn with_disk<T>(&self, at: usize, visit: impl FnOnce(&mut Disk) -> T) -> T {
        visit(&mut self.world.disks[at].borrow_mut())
    }
}

fn target(disk: &Disk) -> Target {
    let link_bytes_per_s = disk.model.link_bytes_per_s;
    Target {
        path: disk.name.clone(),
        kind: TargetKind::Device,
        roles: vec![disk.name.clone()],
        size_bytes: disk.model.size_bytes,
        alignment_bytes: 512,
        backing: Backing::Devices,
        devices: vec![Device {
            name: disk.name.clone(),
            kind: "disk".into(),
            link_bytes_per_s,
            ..Device::default()
        }],
        ..Target::default()
    }
}

impl Runner for SimRunner {
    fn plan(&mut self, tests: &[Test]) -> Result<Plan, Refusal> {
        let planned =
            |target: &Target| PlannedTarget { target: target.clone(), ..PlannedTarget::default() };
        self.plan =
            Plan { targets: self.layout.targets.iter().map(planned).collect(), ..Plan::default() };
        for test in tests {
            let placed = self.layout.place(test)?;
            self.plan.buffer_bytes = self.plan.buffer_bytes.max(placed.buffer_bytes());
            self.plan.notes.extend(placed.notes);
            self.plan.tests.push(placed.test);
        }
        Ok(self.plan.clone())
    }

    fn prepare(&mut self, _: &mut dyn Sink, _: &Cancel) -> Result<Plan, Error> {
        Ok(self.plan.clone())
    }

    fn run(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error> {
        let mut placed = self.layout.place(test)?;
        self.library.attach(&mut placed.spots);
        precondition(&self.world, &placed, &mut self.library, sink, cancel)
            .map_err(Trouble::into_error)?;
        let setup = Setup {
            seed,
            lanes: placed.spots.iter().map(|spot| lane(spot, Some(0))).collect(),
            flush_call: Some("simulated flush".into()),
            targets: self.layout.targets.clone(),
            ..Setup::default()
        };
        execute(&self.world, placed, setup, sink, cancel).map(|(evidence, _)| evidence)
    }

    fn teardown(&mut self, _: &mut dyn Sink) -> Result<(), Error> {
        Ok(())
    }
}
