//! `iogauge watch` on many hosts: each agent watches by itself, and sends reports until it ends.
//!
//! This crate only carries the orders and the reports, and tells when a host is lost or back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use iogauge_core::runner::{Cancel, Event};
use iogauge_core::schema::v1::pods::Pod;
use iogauge_core::workload::Test;
use iogauge_core::{Error, Refusal};
use iogauge_host::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::HostGroup;
use super::host_settings::settings_for_host;
use crate::agent_pool::{AgentPool, HostReply};
use crate::link::MessageSender;
use crate::protocol::{AgentError, HostSettings, Reply, Request};
use crate::transport::Transport;
use crate::transport::kubernetes::PodGroup;

const MIN_RECONNECT_DELAY: Duration = Duration::from_secs(2);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(30);
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, Deserialize)]
pub struct WatchOrder {
    pub settings: HostSettings,
    pub contents: Value,
}

#[derive(Debug)]
pub struct WatchAnswer {
    pub host_name: String,
    /// Whether another agent will be started if this host is lost.
    pub can_return: bool,
    pub contents: Value,
}

/// An agent's way to send reports. Any thread may use it, and it never blocks.
#[derive(Debug, Clone)]
pub struct WatchReporter(pub(crate) MessageSender);

impl WatchReporter {
    pub fn send(&self, report: Value) {
        self.0.send(&Reply::WatchReport(report));
    }
}

#[derive(Debug)]
pub enum HostNews {
    Report(Value),
    /// The agent has watched for the whole duration, or until the coordinator stopped it.
    Ended,
    Refused(Refusal),
    /// Any further report is from a new agent.
    Lost {
        reason: String,
    },
}

/// The coordinator's side of a watch. Several threads call it.
pub trait WatchFollower: Send + Sync {
    /// What a new agent on this host is to do. `None` says that it is too late for one.
    fn order_for(&self, host_index: usize, is_resumed: bool) -> Result<Option<Value>, Error>;

    /// After an error, the host counts as lost.
    fn hear(&self, host_index: usize, news: HostNews) -> Result<(), Error>;
}

#[derive(Debug)]
pub struct WatchAgents {
    /// Its pool is running.
    group: HostGroup,
    /// This comes last, so that the links close before the pods are removed.
    pods: Option<PodGroup>,
}

impl HostGroup {
    pub fn start_watch_agents(mut self) -> Result<WatchAgents, Refusal> {
        self.transport.check_settings(&self.settings)?;
        System::raise_open_file_limit();
        self.pool = Some(self.transport.start_agents(&self.cancel)?);
        Ok(WatchAgents { group: self, pods: None })
    }
}

impl PodGroup {
    /// Starts pods whose volumes have room for `probe`, and their agents.
    pub fn start_watch_agents(mut self, probe: &Test) -> Result<WatchAgents, Refusal> {
        let agents = self.start_pods(std::slice::from_ref(probe))?.start_watch_agents()?;
        Ok(WatchAgents { group: agents.group, pods: Some(self) })
    }
}

impl WatchAgents {
    pub fn pods(&self) -> Vec<Pod> {
        self.pods.as_ref().map(|pods| pods.pods().to_vec()).unwrap_or_default()
    }

    /// Notes for the result about the hosts or the pods.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.group.transport.notes(&Vec::from_iter(self.group.agents()));
        notes.extend(self.pods.iter().flat_map(PodGroup::notes));
        notes
    }

    /// Gives every agent the same order, and returns their answers in the order of the hosts.
    pub fn ask_all(&mut self, contents: &Value) -> Result<Vec<WatchAnswer>, Error> {
        let mut requests = BTreeMap::new();
        for (host_index, settings) in self.host_settings().into_iter().enumerate() {
            let order = WatchOrder { settings, contents: contents.clone() };
            requests.insert(host_index, Request::Watch(order.into()));
        }
        let mut ignore_events = |_: Event<'_>| {};
        let replies =
            self.group.pool_mut()?.ask(requests, &mut ignore_events, &Cancel::default())?;
        let mut answers = Vec::new();
        for (host_index, reply) in replies {
            let host_name = self.group.agents()[host_index].name.clone();
            let Reply::WatchAnswer(contents) = reply else {
                return Err(Error::Failed(format!("{host_name} did not say what it would watch")));
            };
            let can_return = self.group.transport.for_one_host(host_index).is_some();
            answers.push(WatchAnswer { host_name, can_return, contents });
        }
        Ok(answers)
    }

    /// Returns when each of these agents has ended or is lost. The agents that replace lost ones
    /// are followed on threads of their own, until `stop`.
    pub fn follow(&mut self, follower: Arc<dyn WatchFollower>, stop: &Cancel) {
        let hosts = self.host_settings();
        let HostGroup { pool: Some(pool), transport, .. } = &mut self.group else { return };
        follow_pool(pool, &hosts, false, &*follower, stop, |host| {
            let Some(transport) = transport.for_one_host(host.host.index as usize) else { return };
            let lost_host = LostHost {
                transport,
                settings: host.clone(),
                follower: follower.clone(),
                stop: stop.clone(),
            };
            let thread = std::thread::Builder::new().name("iogauge-reconnect".into());
            if let Err(error) = thread.spawn(move || lost_host.keep_reconnecting()) {
                tracing::warn!(%error, "a lost host cannot be watched again");
            }
        });
    }

    /// Closes the links, and removes what the transport made.
    pub fn finish(self) {
        drop(self);
    }

    fn host_settings(&self) -> Vec<HostSettings> {
        let agents = self.group.agents();
        (0..agents.len())
            .map(|index| settings_for_host(&self.group.settings, agents, index))
            .collect()
    }
}

/// `hosts` has the settings of each of the pool's agents.
fn follow_pool(
    pool: &mut AgentPool,
    hosts: &[HostSettings],
    is_resumed: bool,
    follower: &dyn WatchFollower,
    stop: &Cancel,
    mut on_loss: impl FnMut(&HostSettings),
) {
    let mut lose = |host: &HostSettings, reason: String| {
        let _ = follower.hear(host.host.index as usize, HostNews::Lost { reason });
        on_loss(host);
    };
    let mut watching_indexes = BTreeSet::new();
    for (agent_index, host) in hosts.iter().enumerate() {
        match follower.order_for(host.host.index as usize, is_resumed) {
            Ok(Some(contents)) => {
                let order = WatchOrder { settings: host.clone(), contents };
                pool.agents()[agent_index].send(&Request::Watch(order.into()));
                watching_indexes.insert(agent_index);
            }
            Ok(None) => {}
            Err(error) => lose(host, error.to_single_line()),
        }
    }
    for (agent_index, agent) in pool.agents().iter().enumerate() {
        // The pool tells of each loss only once.
        if let Some(reason) = &agent.loss_message
            && watching_indexes.remove(&agent_index)
        {
            lose(&hosts[agent_index], reason.clone());
        }
    }
    while !watching_indexes.is_empty() {
        let HostReply { host_index: agent_index, reply } =
            pool.next_reply(&mut |_: Event<'_>| {}, stop);
        let host = &hosts[agent_index];
        let news = news_of(reply, &host.host.name, stop);
        let Some(news) = news.filter(|_| watching_indexes.contains(&agent_index)) else { continue };
        let is_last = !matches!(news, HostNews::Report(_));
        let loss_reason = match news {
            HostNews::Lost { reason } => Some(reason),
            news => {
                follower.hear(host.host.index as usize, news).err().map(|it| it.to_single_line())
            }
        };
        if is_last || loss_reason.is_some() {
            watching_indexes.remove(&agent_index);
        }
        if let Some(reason) = loss_reason {
            // An agent that was only slow must not go on probing beside the one that replaces it.
            pool.agents()[agent_index].send(&Request::Cancel);
            lose(host, reason);
        }
    }
}

fn news_of(reply: Reply, host_name: &str, stop: &Cancel) -> Option<HostNews> {
    Some(match reply {
        Reply::WatchReport(report) => HostNews::Report(report),
        Reply::WatchAnswer(_) => HostNews::Ended,
        Reply::Error(AgentError::Interrupted) if stop.is_requested() => HostNews::Ended,
        Reply::Error(AgentError::Interrupted) => {
            HostNews::Lost { reason: "the host was lost: its agent was told to stop".to_owned() }
        }
        Reply::Error(AgentError::Failed(reason)) => HostNews::Lost { reason },
        Reply::Error(AgentError::Refused { cause, fix }) => {
            HostNews::Refused(Refusal::new(format!("on {host_name}, {cause}"), fix))
        }
        _ => return None,
    })
}

struct LostHost {
    /// It starts an agent on this host alone.
    transport: Box<dyn Transport + Send>,
    settings: HostSettings,
    follower: Arc<dyn WatchFollower>,
    stop: Cancel,
}

impl LostHost {
    /// Returns when an agent has watched to the end, or on `stop`.
    fn keep_reconnecting(self) {
        let mut delay = MIN_RECONNECT_DELAY;
        while self.wait(delay) {
            delay = (delay * 2).min(MAX_RECONNECT_DELAY);
            let Ok(mut pool) = self.transport.start_agents(&self.stop) else { continue };
            let start_time = Instant::now();
            let mut is_lost_again = false;
            let hosts = std::slice::from_ref(&self.settings);
            follow_pool(&mut pool, hosts, true, &*self.follower, &self.stop, |_| {
                is_lost_again = true
            });
            if !is_lost_again {
                return;
            }
            if start_time.elapsed() > MAX_RECONNECT_DELAY {
                delay = MIN_RECONNECT_DELAY;
            }
        }
    }

    /// Returns whether the watch still goes on.
    fn wait(&self, delay: Duration) -> bool {
        let deadline = Instant::now() + delay;
        while !self.stop.is_requested() && Instant::now() < deadline {
            std::thread::sleep(STOP_CHECK_INTERVAL);
        }
        !self.stop.is_requested()
    }
}
