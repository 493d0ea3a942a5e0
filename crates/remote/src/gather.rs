//! One run on many hosts: a common start, and their samples added up as they come.

use std::collections::{BTreeMap, VecDeque};

use iogauge_core::Error;
use iogauge_core::evidence::{Evidence, Lane, Sample, Setup, Tally};
use iogauge_core::result::Status;
use iogauge_core::runner::{Cancel, Event, Sink};
use iogauge_core::workload::Test;

use crate::members::Members;
use crate::wire::{Order, Reply};
use crate::{now_ns, verdicts};

/// Intervals of two hosts that end within this time are the same.
const SLACK_NS: u64 = 400_000_000;

#[derive(Debug, Default)]
pub struct Part {
    /// Totals only, so that the memory does not grow with time.
    pub evidence: Option<Evidence>,
    pub start_offset_s: Option<f64>,
    /// What ended it without an ending of its own.
    pub error: Option<String>,
    is_ready: bool,
    is_over: bool,
    /// For each of its lanes, the whole test's stream.
    streams: Vec<usize>,
    waiting: VecDeque<Sample>,
    /// What it brings to the next common interval.
    pending: Option<Sample>,
}

impl Part {
    fn pending_end_ns(&self) -> Option<u64> {
        self.pending.as_ref().map(|own| own.start_ns + own.duration_ns)
    }

    fn is_complete(&self) -> bool {
        self.evidence.as_ref().is_some_and(|own| own.ending.status == Status::Complete)
    }
}

struct Gathering<'a> {
    members: &'a mut Members,
    sink: &'a mut dyn Sink,
    cancel: &'a Cancel,
    parts: BTreeMap<usize, Part>,
    whole: Evidence,
    start_ns: i64,
    /// Where the common intervals have got to.
    summed_ns: u64,
}

pub fn run(
    members: &mut Members,
    test: Test,
    parts: Vec<(usize, Test)>,
    seed: u64,
    sink: &mut dyn Sink,
    cancel: &Cancel,
) -> Result<Evidence, Error> {
    let hosts = Vec::from_iter(parts.iter().map(|part| part.0));
    members.check(hosts.iter().copied())?;
    parts.into_iter().for_each(|(at, part)| {
        members.send(at, &Order::Run(part.into(), seed ^ (at as u64 + 1) << 44))
    });
    let lanes =
        (0..test.streams.len().max(1)).map(|stream| Lane { stream, ..Lane::default() }).collect();
    let whole = Evidence::new(Setup { test, seed, lanes, is_group: true, ..Setup::default() });
    let mut run = Gathering {
        members,
        sink,
        cancel,
        parts: hosts.iter().map(|&at| (at, Part::default())).collect(),
        whole,
        start_ns: 0,
        summed_ns: 0,
    };
    let started = run.start(&hosts);
    // Those that are ready pass the barrier all the same, or they could never end.
    let lead_ns = 50_000_000
        + 500_000 * hosts.len() as i64
        + hosts
            .iter()
            .map(|&at| run.members.all[at].clock_ns.1.min(1_000_000_000))
            .max()
            .unwrap_or(0);
    run.start_ns = now_ns() + lead_ns;
    run.whole.setup.started_at =
        Some(format!("{:.3}", jiff::Timestamp::now() + jiff::SignedDuration::from_nanos(lead_ns)));
    if started.is_err() {
        run.members.cancel();
    }
    hosts.iter().for_each(|&at| {
        run.members.send(at, &Order::StartAt(run.start_ns + run.members.all[at].clock_ns.0))
    });
    let mut is_announced = false;
    while run.parts.iter().any(|(at, part)| !part.is_over && run.members.all[*at].lost.is_none()) {
        run.take_next();
        if !is_announced
            && started.is_ok()
            && run.parts.values().all(|part| part.evidence.is_some() || part.is_over)
        {
            is_announced = run.announce();
        }
        while is_announced && run.sum_next() {}
    }
    started?;
    let Gathering { members, parts, mut whole, sink, .. } = run;
    whole.ending = verdicts::ending(members, parts, &whole.setup.test, cancel.is_requested());
    sink.event(Event::Ended(&whole.ending));
    Ok(whole)
}

impl Gathering<'_> {
    /// Waits until all are ready, and compares the clocks.
    fn start(&mut self, hosts: &[usize]) -> Result<(), Error> {
        let mut trouble = None;
        while self.parts.values().any(|part| !part.is_ready && !part.is_over) {
            trouble = trouble.or(self.take_next());
        }
        match trouble {
            _ if self.cancel.is_requested() => Err(Error::Interrupted),
            Some(error) => Err(error),
            None => self.members.compare_clocks(hosts, self.sink, &Cancel::default()),
        }
    }

    /// Returns the error, if the reply was one.
    fn take_next(&mut self) -> Option<Error> {
        let (at, reply) = self.members.next(self.sink, self.cancel);
        let (member, part) = (&self.members.all[at], self.parts.get_mut(&at)?);
        let error = reply.error(&member.name);
        match (reply, &mut part.evidence) {
            (Reply::Ready, _) => part.is_ready = true,
            (Reply::Started(setup, at_ns), _) => {
                let stream_of = |lane: &Lane| {
                    self.whole.setup.test.streams.iter().position(|own| {
                        setup.test.streams.get(lane.stream).is_some_and(|its| its.name == own.name)
                    })
                };
                part.streams =
                    setup.lanes.iter().map(|lane| stream_of(lane).unwrap_or(0)).collect();
                part.start_offset_s =
                    Some((at_ns - member.clock_ns.0 - self.start_ns) as f64 / 1e9);
                part.evidence = Some(Evidence::new(*setup));
            }
            (Reply::Interval(sample), Some(evidence)) => {
                evidence.count(&sample);
                part.waiting.push_back(*sample);
            }
            (Reply::Ended(ending), Some(evidence)) => {
                (evidence.ending, part.is_over) = (*ending, true)
            }
            _ if error.is_some() && !part.is_over => {
                (part.error, part.is_over) = (error.as_ref().map(Error::in_a_line), true);
                part.error.iter().for_each(|why| self.sink.event(Event::Notice(why)));
            }
            _ => {}
        }
        error
    }

    fn announce(&mut self) -> bool {
        let setups = || self.parts.values().filter_map(|part| Some(&part.evidence.as_ref()?.setup));
        let (whole, engines) = (
            &mut self.whole.setup,
            std::collections::BTreeSet::from_iter(setups().map(|own| own.engine.as_str())),
        );
        whole.engine = Vec::from_iter(engines).join(" and ");
        whole.notes =
            std::collections::BTreeSet::from_iter(setups().flat_map(|own| own.notes.clone()))
                .into_iter()
                .collect();
        whole.flush_call = setups().find_map(|own| own.flush_call.clone());
        whole.server = setups().find_map(|own| own.server.clone());
        whole.test.app = setups().find_map(|own| own.test.app.clone());
        for stream in &mut whole.test.streams {
            stream.size_bytes = setups()
                .flat_map(|own| &own.test.streams)
                .find(|own| own.name == stream.name)
                .and_then(|own| own.size_bytes);
        }
        self.sink.event(Event::Started(whole));
        true
    }

    /// Adds up the next stretch that all hosts have delivered. Once one has dropped out there is none,
    /// so the totals cover only the time in which all were running.
    fn sum_next(&mut self) -> bool {
        if self.parts.values().any(|part| {
            part.is_over && !part.is_complete() && part.waiting.is_empty() && part.pending.is_none()
        }) {
            self.parts.values_mut().for_each(|part| part.waiting.clear());
            return false;
        }
        let end_ns = self.parts.values().filter_map(Part::pending_end_ns).max();
        let is_behind = |part: &Part| {
            part.pending_end_ns()
                .zip(end_ns)
                .is_none_or(|(own_ns, end_ns)| own_ns + SLACK_NS < end_ns)
        };
        let mut has_moved = false;
        for part in self.parts.values_mut().filter(|part| is_behind(part)) {
            if let Some(next) = part.waiting.pop_front() {
                part.pending.get_or_insert_default().merge(&next);
                has_moved = true;
            }
        }
        match end_ns {
            Some(end_ns)
                if !has_moved
                    && self.parts.values().all(|part| !is_behind(part) || part.is_over) =>
            {
                self.publish(end_ns)
            }
            _ => return has_moved,
        }
        true
    }

    fn publish(&mut self, end_ns: u64) {
        let (start_ns, lanes) =
            (self.summed_ns, vec![Tally::default(); self.whole.setup.lanes.len()]);
        let (mut sum, mut rates) = (
            Sample {
                start_ns,
                duration_ns: end_ns.saturating_sub(start_ns).max(1),
                lanes,
                ..Sample::default()
            },
            Vec::new(),
        );
        self.summed_ns += sum.duration_ns;
        for (at, part) in &mut self.parts {
            let Some(own) = part.pending.take() else { continue };
            own.lanes
                .iter()
                .zip(&part.streams)
                .for_each(|(tally, stream)| sum.lanes[*stream].merge(tally));
            sum.gauges.merge(&own.gauges);
            sum.warmup |= own.warmup;
            sum.usage.process_cpu_ns =
                own.usage.process_cpu_ns.map(|ns| ns + sum.usage.process_cpu_ns.unwrap_or(0));
            sum.ticks = vec![(
                sum.duration_ns,
                sum.ticks.iter().chain(&own.ticks).map(|tick| tick.1).sum(),
            )];
            let ops: u64 = own.ticks.iter().map(|tick| tick.1).sum();
            rates.push((
                self.members.all[*at].name.as_str(),
                ops as f64 * 1e9 / own.duration_ns.max(1) as f64,
            ));
        }
        [Event::Hosts(&rates), Event::Second(&sum), Event::Interval(&sum)]
            .into_iter()
            .for_each(|event| self.sink.event(event));
        self.whole.push(&sum);
    }
}
