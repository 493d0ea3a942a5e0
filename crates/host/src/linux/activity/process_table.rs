//! Follows which processes exist and which belong to the application, and surveys what they do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use iogauge_core::activity::{Application, ProcessActivity};

use super::places::Places;
use super::task_files::{TaskStatus, numbered_entries, read_short, storage_bytes};
use crate::os::system::{System, number_after};

/// Of the processes outside the application, a survey reports only so many.
const MAX_OTHER_PROCESSES: usize = 12;
/// The open files of only so many processes are looked up in one survey.
const MAX_FILE_SEARCHES: usize = 8;
/// A search finds only the files that are open at that moment, so one that found none on the
/// volumes is repeated, but not in every survey.
const SURVEYS_BETWEEN_FILE_SEARCHES: u64 = 3;

#[derive(Debug)]
pub struct ProcessTable {
    root_id: Option<u32>,
    processes: BTreeMap<u32, Process>,
    surveyed_at: Instant,
    survey_count: u64,
}

#[derive(Debug)]
pub struct Process {
    pub name: String,
    pub is_application: bool,
    pub is_kernel_thread: bool,
    /// Whether it made storage read or write before the latest survey, and since the one before.
    pub does_io: bool,
    parent_id: u32,
    is_zombie: bool,
    /// As of the latest survey.
    totals: Totals,
    volumes: Vec<usize>,
    next_file_search: u64,
}

#[derive(Debug, Clone, Copy, Default)]
struct Totals {
    cpu_ticks: u64,
    major_faults: u64,
    read_bytes: u64,
    write_bytes: u64,
}

impl ProcessTable {
    pub fn new(system: &System, application: Option<u32>) -> ProcessTable {
        // Tools such as `top -H` show the ids of threads, and a thread stands for its process.
        let process_of = |id: u32| {
            let status = read_short(system, &format!("/proc/{id}/status"))?;
            u32::try_from(number_after(&status, "Tgid:")?).ok()
        };
        let mut table = ProcessTable {
            root_id: application.and_then(process_of),
            processes: BTreeMap::new(),
            surveyed_at: Instant::now(),
            survey_count: 0,
        };
        table.refresh(system);
        table
    }

    pub fn application(&self) -> Option<Application> {
        let process_id = self.root_id?;
        let Process { name, parent_id, .. } = self.get(process_id)?;
        let is_worker = self.get(*parent_id).is_some_and(|parent| parent.name == *name);
        let server_process_id = is_worker.then_some(*parent_id);
        Some(Application { process_id, name: name.clone(), server_process_id })
    }

    pub fn has_application_ended(&self) -> bool {
        let is_running = |process: &Process| process.is_application && !process.is_zombie;
        self.root_id.is_some() && !self.processes.values().any(is_running)
    }

    pub fn get(&self, process_id: u32) -> Option<&Process> {
        self.processes.get(&process_id)
    }

    /// The application's processes, and all other programs except iogauge.
    pub fn programs(&self) -> impl Iterator<Item = (u32, &Process)> {
        let own_id = std::process::id();
        self.processes.iter().map(|(id, process)| (*id, process)).filter(move |(id, process)| {
            process.is_application || (!process.is_kernel_thread && *id != own_id)
        })
    }

    /// Adds the processes that have started, and removes those that have ended.
    pub fn refresh(&mut self, system: &System) {
        let running: BTreeSet<u32> = numbered_entries(system, "/proc").collect();
        let ended: Vec<u32> =
            self.processes.keys().copied().filter(|id| !running.contains(id)).collect();
        for process_id in ended {
            self.remove(process_id);
        }
        for process_id in running {
            self.add(system, process_id);
        }
    }

    /// Adds a process and those of its ancestors that are not known yet.
    pub fn add(&mut self, system: &System, process_id: u32) {
        let mut lineage = Vec::new();
        let mut next_id = process_id;
        while self.get(next_id).is_none()
            && let Some(status) = TaskStatus::read(system, &format!("/proc/{next_id}"))
        {
            lineage.push(next_id);
            let parent_id = status.parent_id;
            self.processes.insert(next_id, Process::new(status));
            next_id = parent_id;
        }
        let mut is_application = self.get(next_id).is_some_and(|known| known.is_application);
        for id in lineage.into_iter().rev() {
            // iogauge itself may have been started from the shell that the user named.
            is_application =
                self.root_id == Some(id) || (is_application && id != std::process::id());
            self.processes.entry(id).and_modify(|new| new.is_application = is_application);
        }
    }

    /// The kernel adds an ended process's totals to its parent's, and they must not count again.
    fn remove(&mut self, process_id: u32) {
        let Some(ended) = self.processes.remove(&process_id) else { return };
        if let Some(parent) = self.processes.get_mut(&ended.parent_id) {
            parent.totals.cpu_ticks += ended.totals.cpu_ticks;
            parent.totals.major_faults += ended.totals.major_faults;
            parent.totals.read_bytes += ended.totals.read_bytes;
            parent.totals.write_bytes += ended.totals.write_bytes;
        }
    }

    /// Returns the time since the survey before, and what the processes did in it.
    pub fn survey(&mut self, system: &System, places: &mut Places) -> (f64, Vec<ProcessActivity>) {
        let now = Instant::now();
        let surveyed_s = (now - std::mem::replace(&mut self.surveyed_at, now)).as_secs_f64();
        let process_ids: Vec<u32> = self.programs().map(|(id, _)| id).collect();
        let mut activities = Vec::new();
        for process_id in process_ids {
            let Some(process) = self.processes.get_mut(&process_id) else { continue };
            let Some(activity) = process.survey(system, process_id) else { continue };
            let has_run = activity.cpu_s > 0.0 || activity.major_faults > 0.0;
            if process.does_io
                || (process.is_application && has_run)
                || self.root_id == Some(process_id)
            {
                activities.push(activity);
            }
        }
        self.survey_count += 1;
        if self.survey_count == 1 {
            return (0.0, Vec::new());
        }

        let bytes =
            |one: &ProcessActivity| one.read_bytes.unwrap_or(0.0) + one.write_bytes.unwrap_or(0.0);
        activities.sort_by(|one, other| bytes(other).total_cmp(&bytes(one)));
        let mut other_count = 0;
        activities.retain(|activity| {
            other_count += usize::from(!activity.is_application);
            activity.is_application || other_count <= MAX_OTHER_PROCESSES
        });
        self.add_volumes(system, places, &mut activities);
        (surveyed_s, activities)
    }

    fn add_volumes(&mut self, system: &System, places: &mut Places, of: &mut [ProcessActivity]) {
        let mut search_count = 0;
        for activity in of {
            let Some(process) = self.processes.get_mut(&activity.process_id) else { continue };
            let is_due =
                process.volumes.is_empty() && self.survey_count >= process.next_file_search;
            let is_of_interest = process.does_io || self.root_id == Some(activity.process_id);
            if is_of_interest && is_due && search_count < MAX_FILE_SEARCHES {
                search_count += 1;
                process.volumes = places.volumes_of_process(system, activity.process_id);
                process.next_file_search = self.survey_count + SURVEYS_BETWEEN_FILE_SEARCHES;
            }
            activity.volumes.clone_from(&process.volumes);
        }
    }
}

impl Process {
    fn new(status: TaskStatus) -> Process {
        Process {
            is_application: false,
            is_kernel_thread: status.is_kernel_thread(),
            does_io: false,
            parent_id: status.parent_id,
            is_zombie: has_exited(&status),
            totals: Totals::default(),
            volumes: Vec::new(),
            next_file_search: 0,
            name: status.name,
        }
    }

    fn survey(&mut self, system: &System, process_id: u32) -> Option<ProcessActivity> {
        let dir = format!("/proc/{process_id}");
        let status = TaskStatus::read(system, &dir)?;
        let bytes = storage_bytes(system, &dir);
        let [read_bytes, write_bytes] =
            bytes.unwrap_or([self.totals.read_bytes, self.totals.write_bytes]);
        let TaskStatus { cpu_ticks, major_faults, .. } = status;
        let totals = Totals { cpu_ticks, major_faults, read_bytes, write_bytes };
        let earlier = std::mem::replace(&mut self.totals, totals);
        let added = |total_of: fn(&Totals) -> u64| {
            total_of(&totals).saturating_sub(total_of(&earlier)) as f64
        };

        self.is_zombie = has_exited(&status);
        self.parent_id = status.parent_id;
        self.name = status.name;
        self.does_io = added(|totals| totals.read_bytes) + added(|totals| totals.write_bytes) > 0.0;
        let major_faults = added(|totals| totals.major_faults);
        let has_swapped_memory = || {
            let status = system.read(format!("{dir}/status")).unwrap_or_default();
            number_after(&status, "VmSwap:").is_some_and(|kib| kib > 0)
        };
        Some(ProcessActivity {
            process_id,
            name: self.name.clone(),
            is_application: self.is_application,
            cpu_s: added(|totals| totals.cpu_ticks)
                / rustix::param::clock_ticks_per_second() as f64,
            major_faults,
            has_swapped_memory: self.is_application && major_faults > 0.0 && has_swapped_memory(),
            read_bytes: bytes.map(|_| added(|totals| totals.read_bytes)),
            write_bytes: bytes.map(|_| added(|totals| totals.write_bytes)),
            volumes: Vec::new(),
        })
    }
}

/// A process whose first thread has exited is shown as a zombie, though its other threads run.
fn has_exited(status: &TaskStatus) -> bool {
    status.state == b'Z' && status.thread_count <= 1
}
