//! A watch of targets on other hosts or in pods.
//!
//! Each agent runs the probes and the diagnoses of its own host, and sends every observation with
//! its time. The coordinator has the monitors, so lines, alerts, metrics and the result work as
//! they do for local targets.

mod agent_side;
mod followed_host;
mod follower;
mod messages;

use std::sync::{Arc, mpsc};
use std::time::Instant;

pub use agent_side::{CoordinatorLink, serve_order};
use follower::{Follower, SaverMessage};
use iogauge_core::Error;
use iogauge_core::runner::Cancel;
use iogauge_remote::{PodPurpose, WatchAgents};
use messages::{Order, decode, encode};

use super::background::BackgroundThread;
use super::plan::{ProbeLoad, WatchPlan, writing_probe};
use super::running::RunningWatch;
use super::{END_TIMEOUT, QUEUE_LENGTH};
use crate::request::{Hosts, RunRequest};
use crate::runners::{create_host_group, create_pod_group, host_settings};
use crate::session::Session;

#[derive(Debug, Clone)]
struct PlannedHost {
    name: String,
    /// With the targets of this host alone, as it names them.
    plan: WatchPlan,
    /// Whether another agent is started when the host is lost.
    can_return: bool,
}

pub struct WatchedHosts {
    agents: WatchAgents,
    hosts: Vec<PlannedHost>,
}

impl WatchedHosts {
    /// Starts the agents, and returns the plan with the targets of all hosts.
    pub fn plan(
        session: &Session,
        request: &RunRequest,
        hosts: &Hosts,
        mut plan: WatchPlan,
        load: ProbeLoad,
    ) -> Result<(WatchPlan, WatchedHosts), Error> {
        let storage = request.storage_options();
        let mut agents = if let Hosts::Pods(options) = hosts {
            let settings = host_settings(request, storage)?;
            let pods = create_pod_group(session, options, settings, PodPurpose::Run)?;
            pods.start_watch_agents(&writing_probe(&load.test, &plan.slos))?
        } else {
            create_host_group(session, request, hosts, storage)?.start_watch_agents()?
        };
        let order = encode(&Order::Plan { plan: plan.clone(), load: Box::new(load) })?;
        let mut hosts = Vec::new();
        for answer in agents.ask_all(&order)? {
            let host = PlannedHost {
                name: answer.host_name,
                plan: decode(answer.contents)?,
                can_return: answer.can_return,
            };
            hosts.push(host);
        }
        let common_notes = plan.notes.clone();
        plan.notes.extend(agents.notes());
        for host in &hosts {
            for mut path in host.plan.targets.iter().cloned() {
                path.target.path = format!("{}:{}", host.name, path.target.path);
                path.hostname = Some(host.name.clone());
                plan.targets.push(path);
            }
            let host_notes = host.plan.notes.iter().filter(|note| !common_notes.contains(note));
            plan.notes.extend(host_notes.map(|note| format!("{}: {note}", host.name)));
        }
        Ok((plan, WatchedHosts { agents, hosts }))
    }

    /// Returns when every target has ended, and the last diagnoses are saved.
    pub fn follow_until_end(
        &mut self,
        running: &RunningWatch,
        stop_request: &Cancel,
    ) -> Result<(), Error> {
        running.watch.lock().outcome.environment.pods = self.agents.pods();
        let (to_saver, saver) = start_diagnosis_saver(running)?;
        let follower =
            Arc::new(Follower::new(running.watch.clone(), self.hosts.clone(), to_saver.clone()));
        let stop_agents = Cancel::default();
        std::thread::scope(|scope| {
            std::thread::Builder::new()
                .spawn_scoped(scope, || follower.keep_time_until_end(stop_request, &stop_agents))
                .map_err(|error| Error::Failed(format!("cannot start a thread: {error}")))?;
            self.agents.follow(follower.clone(), &stop_agents);
            Ok::<(), Error>(())
        })?;
        let _ = to_saver.try_send(SaverMessage::End);
        saver.wait_until(Instant::now() + END_TIMEOUT);
        Ok(())
    }

    /// Ends the agents, and removes any pods.
    pub fn clean_up(self) {
        self.agents.finish();
    }
}

/// The results folder may hang, and the reports of the hosts must not wait for it.
fn start_diagnosis_saver(
    running: &RunningWatch,
) -> Result<(mpsc::SyncSender<SaverMessage>, BackgroundThread), Error> {
    let watch = running.watch.clone();
    let target_count = watch.lock().monitors.len();
    let mut files: Vec<_> = (0..target_count).map(|index| running.diagnosis_files(index)).collect();
    let (sender, messages) = mpsc::sync_channel(QUEUE_LENGTH);
    let thread = BackgroundThread::start("diagnoses", move || {
        while let Ok(SaverMessage::Diagnosis { target_index, stall_number, diagnosis }) =
            messages.recv()
        {
            files[target_index].save_and_announce(&watch, stall_number, *diagnosis);
        }
    })?;
    Ok((sender, thread))
}
