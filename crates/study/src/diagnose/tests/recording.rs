//! Builds the recording of a machine with one disk, `sda`, that is mounted at `/data`.

use iogauge_core::activity::{
    Application, DeviceActivity, LimitKind, LimitUse, Operations, ProcessActivity, Scope, Snapshot,
    ThreadSighting, ThreadState, Volume,
};
use iogauge_core::schema::v1::environment::{Backing, Device, Target};

use crate::diagnose::threads::{sleeps, waits_for_file};
use crate::diagnose::{Diagnosis, DiagnosisVerdict, of_snapshots};

const SECONDS: usize = 15;
const LOOKS_PER_S: u32 = 20;
pub const PID: u32 = 100;

#[derive(Debug, Clone)]
pub struct Recording {
    pub scope: Scope,
    pub snapshots: Vec<Snapshot>,
}

pub fn operations(per_s: f64, latency_ms: f64) -> Operations {
    Operations { count: per_s, bytes: per_s * 4096.0, wait_s: Some(per_s * latency_ms / 1e3) }
}

pub fn reads(iops: f64, latency_ms: f64) -> DeviceActivity {
    let reads = operations(iops, latency_ms);
    DeviceActivity {
        reads,
        wait_s: reads.wait_s,
        busy_s: reads.wait_s.map(|wait_s| wait_s.min(1.0)),
        ..DeviceActivity::default()
    }
}

impl Recording {
    /// As root, of an application that does nothing on an idle disk.
    pub fn new() -> Recording {
        let disk = Device { name: "sda".into(), ..Device::default() };
        let target = Target {
            path: "/data".into(),
            backing: Backing::Devices,
            devices: vec![disk],
            ..Target::default()
        };
        let scope = Scope {
            volumes: vec![Volume { target, ..Volume::default() }],
            application: Some(Application {
                process_id: PID,
                name: "app".into(),
                server_process_id: None,
            }),
            sees_waits: true,
            hides_processes: false,
        };
        let snapshot = Snapshot {
            duration_s: 1.0,
            surveyed_s: 1.0,
            look_count: LOOKS_PER_S,
            ..Snapshot::default()
        };
        Recording { scope, snapshots: vec![snapshot; SECONDS] }
            .disk(reads(0.0, 0.0))
            .program("app", 0.0, 0.0)
    }

    pub fn each(mut self, mut change: impl FnMut(usize, &mut Snapshot)) -> Recording {
        for (second, snapshot) in self.snapshots.iter_mut().enumerate() {
            change(second, snapshot);
        }
        self
    }

    pub fn disk(self, activity: DeviceActivity) -> Recording {
        self.each(|_, snapshot| {
            snapshot.devices.insert("sda".into(), activity);
        })
    }

    /// Reads whose rate varies by up to 20% from second to second, as that of a real disk does.
    pub fn uneven_reads(self, iops: f64, latency_ms: f64) -> Recording {
        self.each(|second, snapshot| {
            let factor = 0.8 + 0.1 * (second % 5) as f64;
            snapshot.devices.insert("sda".into(), reads(iops * factor, latency_ms));
        })
    }

    /// Adds a process with files on the volume. The name `app` makes it the application's.
    pub fn program(self, name: &str, cpu_s: f64, read_iops: f64) -> Recording {
        let process = ProcessActivity {
            process_id: if name == "app" { PID } else { 200 },
            name: name.into(),
            is_application: name == "app",
            cpu_s,
            read_bytes: Some(read_iops * 4096.0),
            write_bytes: Some(0.0),
            volumes: vec![0],
            ..ProcessActivity::default()
        };
        self.each(|_, snapshot| snapshot.processes.push(process.clone()))
    }

    /// Makes a thread of the application spend this share of every second in a state.
    pub fn thread(self, thread_id: u32, state: ThreadState, share: f64) -> Recording {
        self.each(|_, snapshot| snapshot.sightings.push(sighting(thread_id, state, share)))
    }

    pub fn read_limit(self, iops: f64, used_iops: f64, binds: [bool; 2]) -> Recording {
        let limit = LimitUse {
            file: "/sys/fs/cgroup/app/io.max".into(),
            device: "sda".into(),
            kind: LimitKind::ReadIops,
            limit_per_s: iops,
            used: Some(used_iops),
            binds_application: binds[0],
            binds_others: binds[1],
        };
        self.each(|_, snapshot| snapshot.limits.push(limit.clone()))
    }

    pub fn without_pid(mut self) -> Recording {
        self.scope.application = None;
        self.each(|_, snapshot| {
            for process in &mut snapshot.processes {
                process.is_application = false;
            }
        })
    }

    /// What a user without privileges would have recorded of the same machine.
    pub fn as_user(&self) -> Recording {
        let mut recording = self.clone();
        recording.scope.sees_waits = false;
        recording.each(|_, snapshot| {
            for sighting in &mut snapshot.sightings {
                if waits_for_file(sighting.state) || sighting.state == ThreadState::PageFault {
                    sighting.state = ThreadState::Blocked;
                } else if sleeps(sighting.state) {
                    sighting.state = ThreadState::Asleep;
                }
            }
            for process in &mut snapshot.processes {
                (process.read_bytes, process.write_bytes) = (None, None);
                process.volumes.clear();
            }
        })
    }

    pub fn diagnose(&self) -> Diagnosis {
        of_snapshots(&self.scope, &self.snapshots, None)
    }

    /// Asserts root's verdict and first cause, as in `storage pause`, and that a user gets either
    /// the same verdict or none.
    #[track_caller]
    pub fn gives(&self, expected: &str) -> Diagnosis {
        let diagnosis = self.diagnose();
        assert_eq!(answer(&diagnosis), expected, "{diagnosis:#?}");
        let of_user = self.as_user().diagnose();
        let is_safe = [diagnosis.verdict, DiagnosisVerdict::Unknown].contains(&of_user.verdict);
        assert!(is_safe, "as a user: {of_user:#?}");
        diagnosis
    }
}

pub fn sighting(thread_id: u32, state: ThreadState, share: f64) -> ThreadSighting {
    ThreadSighting {
        process_id: PID,
        thread_id,
        process_name: "app".into(),
        state,
        file: Some("/other/file".into()),
        count: (share * f64::from(LOOKS_PER_S)).round() as u32,
    }
}

/// The verdict, followed by the first cause unless the verdict is unknown.
pub fn answer(diagnosis: &Diagnosis) -> String {
    match diagnosis.verdict {
        DiagnosisVerdict::Unknown => "unknown".to_owned(),
        verdict => format!("{verdict} {}", diagnosis.causes[0].id),
    }
}
