//! The coordinator's part while the watch runs: it hears from the hosts, and decides when to end.

use std::sync::mpsc::SyncSender;
use std::sync::{Mutex, MutexGuard, PoisonError};

use iogauge_core::Error;
use iogauge_core::runner::Cancel;
use iogauge_core::units::seconds;
use iogauge_remote::{HostNews, WatchFollower};
use iogauge_study::diagnose::Diagnosis;
use serde_json::Value;

use super::PlannedHost;
use super::followed_host::{FollowedHost, HostState, agent_moment};
use super::messages::{Order, Report, decode, encode};
use crate::commands::watch::TICK;
use crate::commands::watch::plan::WatchPlan;
use crate::commands::watch::state::SharedWatch;

/// A host that comes back with less than this left is not watched again.
const MIN_RESUMED_S: f64 = 1.0;

#[derive(Debug)]
pub enum SaverMessage {
    Diagnosis { target_index: usize, stall_number: u64, diagnosis: Box<Diagnosis> },
    End,
}

pub struct Follower {
    watch: SharedWatch,
    planned_hosts: Vec<PlannedHost>,
    /// This is locked before the watch, never after it.
    followed_hosts: Mutex<Vec<FollowedHost>>,
    diagnosis_saver: SyncSender<SaverMessage>,
}

impl Follower {
    pub fn new(
        watch: SharedWatch,
        planned_hosts: Vec<PlannedHost>,
        diagnosis_saver: SyncSender<SaverMessage>,
    ) -> Follower {
        let mut followed_hosts = Vec::new();
        let mut first_target_index = 0;
        for host in &planned_hosts {
            let end_index = first_target_index + host.plan.targets.len();
            followed_hosts.push(FollowedHost::new(first_target_index..end_index));
            first_target_index = end_index;
        }
        Follower { watch, planned_hosts, followed_hosts: followed_hosts.into(), diagnosis_saver }
    }

    /// Returns when every host has ended. It sets `stop_agents` when they must end early.
    pub fn keep_time_until_end(&self, stop_request: &Cancel, stop_agents: &Cancel) {
        loop {
            if stop_request.is_requested() || self.watch.lock().refusal.is_some() {
                stop_agents.request();
            }
            let mut hosts = self.followed_hosts();
            let is_any_watching =
                hosts.iter().any(|host| !matches!(host.state, HostState::Lost | HostState::Ended));
            let is_any_awaited = hosts.iter().zip(&self.planned_hosts).any(|(host, planned)| {
                host.state == HostState::Lost
                    && planned.can_return
                    && self.remaining_s(&planned.plan).is_none_or(|time_s| time_s > 0.0)
            });
            if !is_any_watching && (!is_any_awaited || stop_agents.is_requested()) {
                for host in hosts.iter_mut() {
                    host.end(&self.watch);
                }
                return stop_agents.request();
            }
            for host in hosts.iter() {
                host.tick_if_lost(&self.watch);
            }
            drop(hosts);
            std::thread::sleep(TICK);
        }
    }

    fn followed_hosts(&self) -> MutexGuard<'_, Vec<FollowedHost>> {
        self.followed_hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remaining_s(&self, plan: &WatchPlan) -> Option<f64> {
        Some(plan.duration_s? - seconds(self.watch.now().ns))
    }

    fn take_report(&self, host_index: usize, report: Report) {
        let host = &mut self.followed_hosts()[host_index];
        match report {
            Report::Observation { target_index, time_ns, unix_time_us, observation } => {
                let agent_time = agent_moment(time_ns, unix_time_us);
                host.observe(&self.watch, target_index, agent_time, &observation);
            }
            Report::Diagnosis { target_index, stall_number, diagnosis } => {
                if let Some((target_index, stall_number)) =
                    host.find_stall(target_index, stall_number)
                {
                    let message = SaverMessage::Diagnosis { target_index, stall_number, diagnosis };
                    let _ = self.diagnosis_saver.try_send(message);
                }
            }
            Report::Remark(text) => {
                self.watch.add_note(&format!("{}: {text}", self.planned_hosts[host_index].name));
            }
        }
    }
}

impl WatchFollower for Follower {
    fn order_for(&self, host_index: usize, is_resumed: bool) -> Result<Option<Value>, Error> {
        let mut plan = self.planned_hosts[host_index].plan.clone();
        if is_resumed {
            plan.duration_s = self.remaining_s(&plan);
            if plan.duration_s.is_some_and(|time_s| time_s < MIN_RESUMED_S) {
                return Ok(None);
            }
        }
        encode(&Order::Watch { plan, is_resumed }).map(Some)
    }

    fn hear(&self, host_index: usize, news: HostNews) -> Result<(), Error> {
        match news {
            HostNews::Report(report) => self.take_report(host_index, decode(report)?),
            HostNews::Ended => self.followed_hosts()[host_index].end(&self.watch),
            HostNews::Refused(refusal) => {
                self.watch.lock().refusal.get_or_insert(refusal);
                self.followed_hosts()[host_index].end(&self.watch);
            }
            HostNews::Lost { reason } => {
                self.followed_hosts()[host_index].lose(&self.watch, reason)
            }
        }
        Ok(())
    }
}
