//! Turns what is seen of one target into events, and into the target's part of the result.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::observation::Observation;
use super::probe_load::held_up_operations;
use super::rolling_objective::{Circumstances, ObjectiveChange, RollingObjective};
use super::stall_tracker::{OpenStall, StallTracker};
use super::timeline::Timeline;
use super::wording::{self, StallSign};
use crate::judge::checks::stalls::MIN_STALL_NS;
use crate::judge::run::Run;
use crate::schema::v1::OpKind;
use crate::schema::v1::evidence::{Sample, Tally, UncertainOps};
use crate::schema::v1::result::{
    Breakdown, Distribution, HistogramDetail, Stall, Status, WatchEvent, WatchEventKind,
    WatchedTarget,
};
use crate::units::{NS_PER_S, seconds};
use crate::workload::{Slo, Test};

/// Something is reported at least once a second. After this long without a report, whatever
/// measures the target must be stuck in the storage.
const MAX_SILENCE_NS: u64 = 3 * NS_PER_S;
/// The result lists this many of the latest stalls.
const MAX_LISTED_STALLS: usize = 1000;

/// One time on two clocks. The first stands still while iogauge is paused, and the second may be set.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    /// From the start of the watch.
    pub ns: u64,
    pub utc: Timestamp,
}

impl Moment {
    /// The time in UTC, as RFC 3339, of a recent time on the first clock.
    pub fn utc_text_of(self, time_ns: u64) -> String {
        let offset = SignedDuration::from_nanos(time_ns as i64 - self.ns as i64);
        format!("{:.3}", self.utc.checked_add(offset).unwrap_or(self.utc))
    }
}

#[derive(Debug)]
pub struct TargetMonitor {
    path: String,
    /// `None` for a target of this machine.
    hostname: Option<String>,
    /// Each stream gives one tally of a sample. There are no streams if the watch is passive.
    probe: Test,
    started_at: String,
    objectives: Vec<RollingObjective>,
    stalls: StallTracker,
    /// When the open stall began, in UTC.
    stall_started_at: String,
    ended_stalls: VecDeque<Stall>,
    totals: Tally,
    sampled_ns: u64,
    timeline: Timeline,
    /// The time of the latest observation of any kind.
    latest_ns: u64,
    run_start_ns: u64,
    last_report_ns: u64,
    /// Whether nothing is measuring, because that failed or has fallen silent.
    is_blind: bool,
    host_lost_since_ns: Option<u64>,
    /// The total of the losses of the host that are over.
    earlier_host_loss_ns: Option<u64>,
    has_ended: bool,
    events: Vec<WatchEvent>,
}

/// What is reported to the monitor.
impl TargetMonitor {
    pub fn new(path: String, probe: Test, slos: &[Slo], window_ns: u64, start: Moment) -> Self {
        let new_objective = |slo: &Slo| RollingObjective::new(slo.clone(), window_ns);
        TargetMonitor {
            path,
            hostname: None,
            probe,
            started_at: start.utc_text_of(0),
            objectives: slos.iter().map(new_objective).collect(),
            stalls: StallTracker::default(),
            stall_started_at: String::new(),
            ended_stalls: VecDeque::new(),
            totals: Tally::default(),
            sampled_ns: 0,
            timeline: Timeline::default(),
            latest_ns: start.ns,
            run_start_ns: start.ns,
            last_report_ns: start.ns,
            is_blind: false,
            host_lost_since_ns: None,
            earlier_host_loss_ns: None,
            has_ended: false,
            events: Vec::new(),
        }
    }

    pub fn on_host(self, hostname: Option<String>) -> Self {
        TargetMonitor { hostname, ..self }
    }

    pub fn observe(&mut self, now: Moment, observation: &Observation) {
        if self.has_ended {
            return;
        }
        // The time of another host is only estimated while it is lost.
        let now = Moment { ns: now.ns.max(self.latest_ns), ..now };
        match observation {
            Observation::Progress => self.last_report_ns = now.ns,
            Observation::Start => self.note_start(now),
            Observation::Wait { stream_index, waited_ns } => {
                self.add_wait(now, *stream_index, *waited_ns);
            }
            Observation::Sample(sample) => self.add_sample(now, sample),
            Observation::Hang => self.add_hang(now),
            Observation::Outage { reason } => self.add_outage(now, reason),
            Observation::Pause { duration_ns } => self.add_pause(now, *duration_ns),
            Observation::Tick => self.check_time(now),
            Observation::CleanEnd => self.close_stall_before(now, u64::MAX),
            Observation::End => self.end(now),
            Observation::HostLost { reason } => self.lose_host(now, reason),
            Observation::HostBack => self.regain_host(now),
        }
        self.latest_ns = now.ns;
    }

    fn note_start(&mut self, now: Moment) {
        self.run_start_ns = now.ns;
        self.extend_blind_time(now);
        self.is_blind = false;
        self.last_report_ns = now.ns;
    }

    fn add_wait(&mut self, now: Moment, stream_index: Option<usize>, waited_ns: u64) {
        self.last_report_ns = now.ns;
        if waited_ns >= MIN_STALL_NS {
            let wait_ns = now.ns.saturating_sub(waited_ns)..now.ns;
            self.add_stalled_time(now, wait_ns, stream_index, StallSign::Wait);
        }
    }

    fn add_sample(&mut self, now: Moment, sample: &Sample) {
        self.is_blind = false;
        self.last_report_ns = now.ns;
        let sample_end_ns = sample.start_ns + sample.duration_ns;
        // The start may have been noted late, but no sample ends in the future.
        let run_start_ns = self.run_start_ns.min(now.ns.saturating_sub(sample_end_ns));
        let end_ns = (run_start_ns + sample_end_ns).min(now.ns);
        self.find_stalls_in(now, sample, run_start_ns, end_ns);

        let mut tally = sample.totals();
        if !tally.pauses.is_empty() {
            // Operations that a run gave up in a stall are counted when the stall ends.
            for counts in tally.kinds.values_mut() {
                if counts.uncertain.extra_ns == UncertainOps::UNBOUNDED_NS {
                    counts.uncertain = UncertainOps::default();
                }
            }
        }
        self.count(tally, sample.duration_ns, now);
        if let Some(stall) = &mut self.stalls.open {
            let is_working =
                |index: &usize| sample.tallies.get(*index).is_some_and(has_only_successes);
            stall.unproven_streams.retain(|index| !is_working(index));
        }
        self.close_stall_before(now, end_ns);
        self.judge_objectives(now);
    }

    fn add_hang(&mut self, now: Moment) {
        self.lose_probe(now, now.ns);
        self.judge_objectives(now);
    }

    fn add_outage(&mut self, now: Moment, reason: &str) {
        self.last_report_ns = now.ns;
        if !self.is_stalled() {
            self.add_stalled_time(now, now.ns..now.ns, None, StallSign::Outage { reason });
        }
        self.lose_probe(now, now.ns);
        let all_streams = self.all_streams();
        if let Some(stall) = &mut self.stalls.open {
            stall.stalled_streams = all_streams;
            if !std::mem::replace(&mut stall.has_reported_outage, true) {
                let stall_number = Some(stall.number);
                let event = self.event(WatchEventKind::Outage, now, now.ns, reason.to_owned());
                self.events.push(WatchEvent { stall_number, ..event });
            }
        }
        for objective in &mut self.objectives {
            objective.add(&Tally { errors: 1, ..Tally::default() }, 0, now.ns);
        }
        self.judge_objectives(now);
    }

    fn add_pause(&mut self, now: Moment, duration_ns: u64) {
        // The runner of a probe knows better which operations the pause makes uncertain.
        if self.is_passive() {
            let mut tally = Tally::default();
            for kind in [OpKind::Read, OpKind::Write] {
                tally.counts_mut(kind).uncertain.add(1, duration_ns);
            }
            for objective in &mut self.objectives {
                objective.add(&tally, duration_ns, now.ns);
            }
        }
        let event = self.event(WatchEventKind::Paused, now, now.ns, wording::pause(duration_ns));
        self.events.push(WatchEvent { duration_s: Some(seconds(duration_ns)), ..event });
    }

    fn check_time(&mut self, now: Moment) {
        if self.is_host_lost() {
            return self.judge_objectives(now);
        }
        if !self.is_blind && now.ns >= self.last_report_ns + MAX_SILENCE_NS {
            self.lose_probe(now, self.last_report_ns + NS_PER_S);
        }
        self.extend_blind_time(now);
        if self.is_stalled() {
            self.judge_objectives(now);
        }
    }

    fn end(&mut self, now: Moment) {
        self.check_time(now);
        self.has_ended = true;
        self.judge_objectives(now);
    }

    /// Nothing is known of the time after the host's last observation. So a stall is counted only
    /// up to then, and no objective is judged on a window that includes the loss.
    fn lose_host(&mut self, now: Moment, reason: &str) {
        if self.is_host_lost() {
            return;
        }
        let since_ns = self.latest_ns;
        self.host_lost_since_ns = Some(since_ns);
        self.is_blind = false;
        let stall = self.stalls.close();
        if let Some(stall) = &stall {
            self.list_ended_stall(stall);
        }
        for objective in &mut self.objectives {
            objective.abandon_window(since_ns);
        }
        let message = wording::host_lost(reason, stall.as_ref());
        self.events.push(self.event(WatchEventKind::HostLost, now, since_ns, message));
    }

    fn regain_host(&mut self, now: Moment) {
        let Some(since_ns) = self.host_lost_since_ns.take() else { return };
        let lost_ns = now.ns - since_ns;
        *self.earlier_host_loss_ns.get_or_insert(0) += lost_ns;
        self.last_report_ns = now.ns;
        let event = self.event(WatchEventKind::HostBack, now, now.ns, wording::host_back(lost_ns));
        self.events.push(WatchEvent { duration_s: Some(seconds(lost_ns)), ..event });
    }
}

/// What the monitor has concluded.
impl TargetMonitor {
    /// The events since the last call.
    pub fn take_events(&mut self) -> Vec<WatchEvent> {
        std::mem::take(&mut self.events)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_passive(&self) -> bool {
        self.probe.streams().is_empty()
    }

    pub fn is_stalled(&self) -> bool {
        self.stalls.open.is_some()
    }

    pub fn is_host_lost(&self) -> bool {
        self.host_lost_since_ns.is_some()
    }

    pub fn stall_count(&self) -> u64 {
        self.stalls.count
    }

    pub fn hostname(&self) -> Option<&str> {
        self.hostname.as_deref()
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// All that was counted since the start.
    pub fn totals(&self) -> &Tally {
        &self.totals
    }

    pub fn slos(&self) -> impl Iterator<Item = &Slo> {
        self.objectives.iter().map(|objective| &objective.slo)
    }

    pub fn summary(&self) -> WatchedTarget {
        WatchedTarget {
            path: self.path.clone(),
            hostname: self.hostname.clone(),
            is_host_lost: self.is_host_lost(),
            host_lost_s: self.host_loss_ns().map(seconds),
            stall_count: self.stalls.count,
            stalled_s: seconds(self.stalls.total_ns()),
            longest_stall_s: self.stalls.longest_ns().map(seconds),
            is_stalled: self.is_stalled(),
            objectives: self.objectives.iter().map(|it| it.record.clone()).collect(),
        }
    }

    /// The whole watch of this target so far, as one run.
    pub fn to_run(&self, is_stopped_early: bool) -> Run {
        let error = if self.has_ended { self.reason_to_fail() } else { None };
        let status = match &error {
            _ if is_stopped_early || !self.has_ended => Status::Interrupted,
            Some(_) => Status::Failed,
            None => Status::Complete,
        };
        let has_ended_well = self.has_ended && error.is_none();
        let open_stall = self.stalls.open.as_ref().map(|stall| self.to_stall(stall));
        let duration_s = seconds(self.sampled_ns);
        let test = Test { slo: self.slos().cloned().collect(), ..self.probe.clone() };
        let mut run = Run {
            name: format!("watch {}", self.path),
            status,
            error,
            fingerprint: test.fingerprint(),
            test,
            started_at: Some(self.started_at.clone()),
            duration_s,
            ops: Breakdown::from_tally(&self.totals, duration_s, HistogramDetail::Full),
            stalls: self.ended_stalls.iter().cloned().chain(open_stall).collect(),
            objectives: self.objectives.iter().map(|it| it.overall(has_ended_well)).collect(),
            intervals: self.timeline.intervals(),
            ..Run::default()
        };
        if self.is_passive() {
            keep_only_mean_latencies(&mut run.ops);
            for interval in &mut run.intervals {
                keep_only_mean_latencies(&mut interval.ops);
            }
        }
        run
    }
}

impl TargetMonitor {
    /// `None` if the host was never lost.
    fn host_loss_ns(&self) -> Option<u64> {
        let Some(since_ns) = self.host_lost_since_ns else { return self.earlier_host_loss_ns };
        Some(self.earlier_host_loss_ns.unwrap_or(0) + (self.latest_ns - since_ns))
    }

    fn reason_to_fail(&self) -> Option<String> {
        let path = &self.path;
        if self.is_stalled() {
            Some(format!("{path} was still stalled when the watch ended"))
        } else if self.host_loss_ns().is_some() {
            Some(format!("{path} was not watched for the whole time, because its host was lost"))
        } else if !self.is_passive() && self.totals.total().ops == 0 {
            Some(format!("nothing was measured on {path}"))
        } else {
            None
        }
    }

    fn all_streams(&self) -> BTreeSet<usize> {
        (0..self.probe.streams().len()).collect()
    }

    fn find_stalls_in(&mut self, now: Moment, sample: &Sample, run_start_ns: u64, end_ns: u64) {
        let mut waits = Vec::new();
        // A sample that has a pause also has the latencies of the operations that it delayed.
        let mut counted_until_ns = 0;
        for (index, tally) in sample.tallies.iter().enumerate() {
            for pause in &tally.pauses {
                let start_ns = run_start_ns + pause.start_ns;
                let sign = if pause.errors > 0 { StallSign::Errors } else { StallSign::Wait };
                waits.push((start_ns..start_ns + pause.duration_ns, index, sign));
                counted_until_ns = counted_until_ns.max(start_ns + pause.duration_ns);
            }
            // A runner of other hosts reports no waits, but its samples show them too.
            let waited_ns = (tally.depth_ns as u64).min(sample.duration_ns);
            let has_completed_nothing = tally.kinds.values().all(|counts| counts.ops == 0);
            if tally.errors > 0 && tally.pauses.is_empty() {
                waits.push((end_ns..end_ns, index, StallSign::Errors));
            } else if has_completed_nothing && waited_ns >= MIN_STALL_NS {
                waits.push((end_ns.saturating_sub(waited_ns)..end_ns, index, StallSign::Wait));
            }
        }
        waits.sort_by_key(|(wait_ns, ..)| wait_ns.start);
        let mut uncounted_errors: u64 = sample.tallies.iter().map(|tally| tally.errors).sum();
        for (wait_ns, index, sign) in waits {
            self.add_stalled_time(now, wait_ns, Some(index), sign);
            if let Some(stall) = &mut self.stalls.open {
                stall.counted_until_ns = stall.counted_until_ns.max(counted_until_ns.min(end_ns));
                stall.errors += std::mem::take(&mut uncounted_errors);
            }
        }
    }

    fn add_stalled_time(
        &mut self,
        now: Moment,
        wait_ns: Range<u64>,
        stream_index: Option<usize>,
        sign: StallSign<'_>,
    ) {
        if self.stalls.has_counted(&wait_ns) {
            return;
        }
        self.close_stall_before(now, wait_ns.start);
        let earlier_start_ns = self.stalls.open.as_ref().map(|stall| stall.span_ns.start);
        let stall = self.stalls.add(wait_ns);
        stall.stalled_streams.extend(stream_index);
        let stall = stall.clone();
        if earlier_start_ns != Some(stall.span_ns.start) {
            self.stall_started_at = now.utc_text_of(stall.span_ns.start);
        }
        if earlier_start_ns.is_none() {
            let message = wording::stall(sign, &stall);
            self.push_stall_event(WatchEventKind::Stall, now, &stall, message);
            self.judge_objectives(now);
        }
    }

    /// From `since_ns` on, the probe's operations are no longer followed.
    fn lose_probe(&mut self, now: Moment, since_ns: u64) {
        // A stall that is open goes on, however long the run took to give up.
        let open_end_ns = self.stalls.open.as_ref().map(|stall| stall.span_ns.end);
        let wait_ns = open_end_ns.unwrap_or(since_ns).min(now.ns)..now.ns;
        self.add_stalled_time(now, wait_ns, None, StallSign::NoMeasurement);
        let all_streams = self.all_streams();
        if let Some(stall) = &mut self.stalls.open {
            stall.has_broken_probe = true;
            stall.unproven_streams = all_streams;
        }
        self.is_blind = true;
    }

    fn extend_blind_time(&mut self, now: Moment) {
        if self.is_blind {
            self.lose_probe(now, now.ns);
        }
    }

    fn close_stall_before(&mut self, now: Moment, time_ns: u64) {
        if self.is_blind {
            return;
        }
        let Some(mut stall) = self.stalls.close_before(time_ns) else { return };
        let held_up_ns = stall.uncounted_wait_ns();
        if stall.stalled_streams.is_empty() {
            stall.stalled_streams = self.all_streams();
        }
        if held_up_ns > 0 && !self.is_passive() {
            self.count(held_up_operations(&self.probe, &stall.stalled_streams, held_up_ns), 0, now);
        }
        self.list_ended_stall(&stall);
        self.push_stall_event(WatchEventKind::Recovery, now, &stall, wording::recovery(&stall));
    }

    fn list_ended_stall(&mut self, stall: &OpenStall) {
        if self.ended_stalls.len() == MAX_LISTED_STALLS {
            self.ended_stalls.pop_front();
        }
        self.ended_stalls.push_back(self.to_stall(stall));
    }

    fn count(&mut self, mut tally: Tally, duration_ns: u64, now: Moment) {
        tally.pauses.clear();
        self.totals.merge(&tally);
        self.sampled_ns += duration_ns;
        self.timeline.add(&tally, duration_ns, now.ns);
        for counts in tally.kinds.values_mut() {
            counts.service = Default::default();
        }
        for objective in &mut self.objectives {
            objective.add(&tally, duration_ns, now.ns);
        }
    }

    fn judge_objectives(&mut self, now: Moment) {
        let waiting = self.stalls.open.as_ref().map(|stall| {
            let wait_ns = stall.uncounted_wait_ns();
            held_up_operations(&self.probe, &stall.stalled_streams, wait_ns)
        });
        let circumstances =
            Circumstances { now_ns: now.ns, waiting: waiting.as_ref(), is_final: self.has_ended };
        for index in 0..self.objectives.len() {
            let Some(change) = self.objectives[index].judge(circumstances) else { continue };
            let objective = &self.objectives[index];
            let (kind, missed_ns) = match change {
                ObjectiveChange::Missed => (WatchEventKind::ObjectiveMissed, None),
                ObjectiveChange::Recovered { missed_ns } => {
                    (WatchEventKind::ObjectiveRecovered, Some(missed_ns))
                }
            };
            self.events.push(WatchEvent {
                slo: Some(objective.record.slo.clone()),
                value: objective.record.value,
                duration_s: missed_ns.map(seconds),
                ..self.event(kind, now, now.ns, wording::objective_change(change, objective))
            });
        }
    }

    fn event(&self, kind: WatchEventKind, now: Moment, at_ns: u64, message: String) -> WatchEvent {
        let at = now.utc_text_of(at_ns);
        let hostname = self.hostname.clone();
        WatchEvent { at, kind, path: self.path.clone(), hostname, message, ..WatchEvent::default() }
    }

    fn push_stall_event(
        &mut self,
        kind: WatchEventKind,
        now: Moment,
        stall: &OpenStall,
        message: String,
    ) {
        let is_start = kind == WatchEventKind::Stall;
        let at_ns = if is_start { stall.span_ns.start } else { stall.span_ns.end };
        self.events.push(WatchEvent {
            stall_number: Some(stall.number),
            duration_s: Some(seconds(stall.duration_ns())),
            errors: (!is_start).then_some(stall.errors),
            ..self.event(kind, now, at_ns, message)
        });
    }

    fn to_stall(&self, stall: &OpenStall) -> Stall {
        Stall {
            started_at: Some(self.stall_started_at.clone()),
            start_s: seconds(stall.span_ns.start),
            duration_s: seconds(stall.duration_ns()),
            errors: stall.errors,
        }
    }
}

fn has_only_successes(tally: &Tally) -> bool {
    tally.errors == 0 && tally.kinds.values().any(|counts| counts.ops > 0)
}

/// A device's counters give the sum of the latencies, and nothing about how they are spread.
fn keep_only_mean_latencies(ops: &mut Breakdown) {
    for stats in [&mut ops.total, &mut ops.read, &mut ops.write] {
        let mean = stats.latency_ns.mean;
        stats.latency_ns = Distribution { mean, count: Some(stats.ops), ..Distribution::default() };
    }
}
