//! Gives one host's observations to the monitors of its targets, and tells them when it is lost.

use std::ops::Range;

use iogauge_core::judge::{Moment, Observation};
use jiff::Timestamp;

use crate::commands::watch::state::{SharedWatch, WatchState};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum HostState {
    /// Its first agent has not reported yet.
    Starting,
    /// Adding `offset_ns` to the agent's times gives those of the monitors.
    Watching {
        offset_ns: i128,
    },
    Lost,
    Ended,
}

/// The monitors run on the host's clock. So a delay in the network changes no figure, and can
/// never look like a stall.
#[derive(Debug)]
pub struct FollowedHost {
    pub state: HostState,
    /// Its targets' positions among those of all hosts.
    target_indexes: Range<usize>,
    /// The monitors' time at the latest report, and the coordinator's own.
    latest_ns: u64,
    heard_at_ns: u64,
    /// For each target, the stalls before the present agent started.
    earlier_stall_counts: Vec<u64>,
    /// An agent also ends its targets when its host is shut down, so that counts only once it is
    /// known why the agent has ended.
    pending_ends: Vec<(usize, Moment)>,
}

impl FollowedHost {
    pub fn new(target_indexes: Range<usize>) -> FollowedHost {
        FollowedHost {
            state: HostState::Starting,
            target_indexes,
            latest_ns: 0,
            heard_at_ns: 0,
            earlier_stall_counts: Vec::new(),
            pending_ends: Vec::new(),
        }
    }

    /// The arguments are those of the agent's report.
    pub fn observe(
        &mut self,
        watch: &SharedWatch,
        own_target_index: usize,
        agent_time: Moment,
        observation: &Observation,
    ) {
        let Some(target_index) = self.target_indexes.clone().nth(own_target_index) else { return };
        let mut state = watch.lock();
        let offset_ns = match self.state {
            HostState::Watching { offset_ns } => offset_ns,
            HostState::Starting | HostState::Lost => {
                let now = Moment { ns: self.estimate(watch).ns, utc: agent_time.utc };
                self.greet_agent(&mut state, now);
                i128::from(now.ns) - i128::from(agent_time.ns)
            }
            HostState::Ended => return,
        };
        self.state = HostState::Watching { offset_ns };
        self.latest_ns = (i128::from(agent_time.ns) + offset_ns).max(0) as u64;
        self.heard_at_ns = watch.now().ns;
        let now = Moment { ns: self.latest_ns, utc: agent_time.utc };
        if *observation == Observation::End {
            self.pending_ends.push((target_index, now));
        } else {
            state.observe(target_index, now, observation);
        }
    }

    fn greet_agent(&mut self, state: &mut WatchState, now: Moment) {
        if self.state == HostState::Lost {
            self.tell_all_targets(state, now, &Observation::HostBack);
        }
        let monitors = &state.monitors[self.target_indexes.clone()];
        self.earlier_stall_counts = monitors.iter().map(|monitor| monitor.stall_count()).collect();
    }

    /// Turns the agent's index of a target, and its number of a stall, into those of the watch.
    pub fn find_stall(&self, own_target_index: usize, own_number: u64) -> Option<(usize, u64)> {
        let earlier_count = self.earlier_stall_counts.get(own_target_index)?;
        Some((self.target_indexes.start + own_target_index, earlier_count + own_number))
    }

    pub fn lose(&mut self, watch: &SharedWatch, reason: String) {
        if self.state != HostState::Ended {
            self.state = HostState::Lost;
            self.pending_ends.clear();
            let loss = Observation::HostLost { reason };
            self.tell_all_targets(&mut watch.lock(), self.estimate(watch), &loss);
        }
    }

    /// Keeps the time of a host that cannot.
    pub fn tick_if_lost(&self, watch: &SharedWatch) {
        if self.state == HostState::Lost {
            self.tell_all_targets(&mut watch.lock(), self.estimate(watch), &Observation::Tick);
        }
    }

    /// Ends the targets where the agent ended them, or else now.
    pub fn end(&mut self, watch: &SharedWatch) {
        let mut state = watch.lock();
        for (target_index, time) in self.pending_ends.drain(..) {
            state.observe(target_index, time, &Observation::End);
        }
        self.tell_all_targets(&mut state, self.estimate(watch), &Observation::End);
        self.state = HostState::Ended;
    }

    /// The present on the monitors' clock, without word from the host.
    fn estimate(&self, watch: &SharedWatch) -> Moment {
        let now = watch.now();
        Moment { ns: self.latest_ns + now.ns.saturating_sub(self.heard_at_ns), utc: now.utc }
    }

    fn tell_all_targets(&self, state: &mut WatchState, now: Moment, observation: &Observation) {
        for target_index in self.target_indexes.clone() {
            state.observe(target_index, now, observation);
        }
    }
}

pub fn agent_moment(time_ns: u64, unix_time_us: i64) -> Moment {
    Moment { ns: time_ns, utc: Timestamp::from_microsecond(unix_time_us).unwrap_or_default() }
}
