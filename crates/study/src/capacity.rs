//! Finds the highest offered rate that meets the objectives without a growing backlog.

use iogauge_core::result::{Capacity, Point, Resource, Run};
use iogauge_core::slo::Slo;
use iogauge_core::workload::{OpKind, Stream, Test};
use iogauge_core::{Error, Refusal};

/// The search ends when the loads that pass and fail are this close.
const PRECISION: f64 = 1.02;
/// An answer is rough while they are further apart than this.
const ROUGH: f64 = 1.15;
const MAX_PROBES: usize = 18;
/// The budget is divided into this many probes' time, with the confirmation and the curve.
const SHARES: f64 = 26.0;
const CONFIRMATION_LENGTHS: f64 = 4.0;
/// The rate is what is searched, so the default depth must not be what limits it.
const OPEN_DEPTH: u32 = 256;
const RATE_LIMITS: (f64, f64) = (0.001, 1e9);

/// Runs one test, and returns the index that the run has in the result and the run.
pub type Trial<'a> = dyn FnMut(&Test) -> Result<(usize, Run), Error> + 'a;

#[derive(Debug)]
pub struct Search {
    /// The load at scale 1.
    base: Test,
    /// The users at scale 1, if the workload has rates of its own.
    users: Option<f64>,
    whole_users: bool,
    probe_s: f64,
    left_s: f64,
    points: Vec<(f64, Point)>,
    /// What an application ran out of, at the scales that were too high.
    bottlenecks: Vec<(f64, Resource)>,
    /// The highest scale that passed, and the lowest that cannot.
    bracket: (f64, f64),
}

fn is_flat_out(stream: &Stream) -> bool {
    !stream.is_paced() && stream.think_s.is_none()
}

impl Search {
    /// Checks that a workload can be searched, and opens up its depth. Returns the test to plan.
    pub fn prepare(tests: Vec<Test>) -> Result<Test, Refusal> {
        let Ok([mut test]) = <[Test; 1]>::try_from(tests) else {
            return Err(Refusal::new(
                "capacity searches one test, and this workload has several",
                "pick one with --test NAME",
            ));
        };
        if test.replay().is_some() {
            return Err(Refusal::new(
                "a trace has its own pace, which cannot be searched",
                "make a workload of it with `iogauge capture --from`, or sweep its `speed`",
            ));
        }
        if test.slo.is_empty() {
            return Err(Refusal::new(
                "capacity needs an objective",
                "add one, as in --slo 'p99<5ms'",
            ));
        }
        let has_rates = test.streams.iter().any(|stream| stream.rate_iops.is_some());
        if test.app.is_none() && !has_rates && !test.streams.iter().any(is_flat_out) {
            return Err(Refusal::new(
                "no stream has a rate that could be searched",
                "replace `think` with a `rate`",
            ));
        }
        if test.repeat > 1 {
            return Err(Refusal::new("capacity decides its own runs", "leave `repeat` out")
                .at(test.origins.of("repeat")));
        }
        let is_searched = |stream: &&mut Stream| {
            if has_rates { stream.rate_iops.is_some() } else { is_flat_out(stream) }
        };
        for stream in test
            .streams
            .iter_mut()
            .filter(is_searched)
            .filter(|stream| stream.origins.of("depth").is_none())
        {
            // Large blocks get less, to spare the memory.
            stream.depth = ((64 << 20) / stream.largest_block_bytes())
                .clamp(stream.depth.into(), OPEN_DEPTH.into()) as u32;
        }
        Ok(test)
    }

    /// `probe_s` and `warmup_s` are the user's choices; else they follow from the budget.
    pub fn new(mut test: Test, budget_s: f64, probe_s: Option<f64>, warmup_s: Option<f64>) -> Self {
        // An application cannot be seen to miss a limit in a probe that is shorter than it.
        let limits = test.slo.iter().filter(|_| test.app.is_some()).filter_map(Slo::limit_ns);
        let least_s = (2.0 * limits.fold(0.0, f64::max) / 1e9).min(budget_s / 12.0);
        let probe_s = probe_s.unwrap_or_else(|| {
            ((budget_s / SHARES / 1.2).max(least_s) * 10.0).floor().clamp(2.0, 600.0) / 10.0
        });
        test.warmup_s = Some(warmup_s.unwrap_or(probe_s / 5.0));
        let paced = || test.streams.iter().filter(|stream| stream.rate_iops.is_some());
        let (users, whole_users) = (
            paced()
                .map(|stream| stream.users)
                .chain(test.app.as_ref().map(|app| app.users.unwrap_or(1)))
                .max()
                .map(f64::from),
            test.describes_users() || test.app.is_some(),
        );
        Search {
            base: test,
            users,
            whole_users,
            probe_s,
            left_s: budget_s,
            points: Vec::new(),
            bottlenecks: Vec::new(),
            bracket: (0.0, f64::INFINITY),
        }
    }

    /// Searches until it is done, out of time or stopped by an error. `capacity` works after any.
    pub fn run(&mut self, trial: &mut Trial<'_>) -> Result<(), Error> {
        let mut scale = self.find_start(trial)?;
        for _ in 0..MAX_PROBES {
            self.probe(scale, 1.0, trial)?;
            let (low, high) = self.bracket;
            scale = self.allowed(match (low > 0.0, high.is_finite()) {
                (true, true) => (low * high)
                    .sqrt()
                    .max(low + self.users.filter(|_| self.whole_users).map_or(0.0, f64::recip)),
                // Each user of an application is a thread, and a process or a connection.
                (true, false) if self.base.app.is_some() => low * 3.0,
                (true, false) => low * 8.0,
                // Storage that fell behind has shown its limit, and the answer is often just below.
                (false, _) => high * if self.points.len() == 1 { 0.85 } else { 0.3 },
            });
            let is_new = self.points.iter().all(|(tried, _)| *tried != scale);
            // Time for a second confirmation is worth keeping only once the answer is close.
            let confirmations = if high / low > ROUGH { 1.0 } else { 2.0 };
            if !is_new
                || high / low <= PRECISION
                || !self.has_time(1.0 + confirmations * CONFIRMATION_LENGTHS)
            {
                break;
            }
        }
        self.confirm(trial)?;
        for share in [0.5, 0.25, 0.75, 0.1] {
            let scale = self.allowed(self.bracket.0 * share);
            let is_gap =
                self.points.iter().all(|(tried, _)| (tried - scale).abs() > 0.08 * self.bracket.0);
            if self.bracket.0 > 0.0 && is_gap && self.has_time(1.0) {
                let bracket = self.bracket;
                self.probe(scale, 1.0, trial)?;
                self.bracket = bracket;
            }
        }
        Ok(())
    }

    /// A workload without rates gets them from one run flat out.
    fn find_start(&mut self, trial: &mut Trial<'_>) -> Result<f64, Error> {
        if self.users.is_some() {
            return Ok(1.0);
        }
        let (_, run) = self.timed(Test { slo: Vec::new(), ..self.base.clone() }, 1.0, trial)?;
        for (stream, measured) in
            self.base.streams.iter_mut().zip(&run.streams).filter(|(stream, _)| is_flat_out(stream))
        {
            let asked = measured.ops.kinds().filter(|(kind, _)| {
                OpKind::ALL.iter().any(|k| k.is_scheduled() && k.name() == *kind)
            });
            stream.rate_iops =
                Some(asked.filter_map(|(_, stats)| stats.iops).sum::<f64>().max(1.0));
        }
        self.bracket.1 = 1.1;
        Ok(0.85)
    }

    /// The longer run has the last word. Each time it fails, the load drops by a larger step.
    fn confirm(&mut self, trial: &mut Trial<'_>) -> Result<(), Error> {
        for step in [0.97, 0.94, 0.85, 0.7, 0.5] {
            let scale = self.bracket.0;
            let lengths =
                [CONFIRMATION_LENGTHS, 2.0].into_iter().find(|lengths| self.has_time(*lengths));
            let Some(lengths) = lengths.filter(|_| scale > 0.0) else { break };
            if self.probe(scale, lengths, trial)? {
                break;
            }
            self.bracket.0 =
                Some(self.allowed(scale * step)).filter(|lower| *lower < scale).unwrap_or(0.0);
        }
        Ok(())
    }

    fn has_time(&self, lengths: f64) -> bool {
        self.left_s
            >= lengths * self.probe_s
                + (lengths / CONFIRMATION_LENGTHS).ceil() * self.base.warmup_s.unwrap_or(0.0)
    }

    fn offered_iops(&self) -> f64 {
        self.base.streams.iter().filter_map(|stream| stream.rate_iops).sum()
    }

    /// The nearest scale that can be run and measured.
    fn allowed(&self, scale: f64) -> f64 {
        match self.users.filter(|_| self.whole_users) {
            Some(users) => {
                (scale * users + 1e-6).floor().clamp(
                    1.0,
                    self.base.app.as_ref().map_or(1e7, |app| app.kind.most_users().into()),
                ) / users
            }
            None => scale.clamp(
                (5.0 / self.probe_s / self.offered_iops()).min(1.0),
                (RATE_LIMITS.1 / self.offered_iops()).max(1.0),
            ),
        }
    }

    fn timed(
        &mut self,
        mut test: Test,
        lengths: f64,
        trial: &mut Trial<'_>,
    ) -> Result<(usize, Run), Error> {
        test.duration_s = Some(self.probe_s * lengths);
        let (at, run) = trial(&test)?;
        self.left_s -= run.warmup_s + run.duration_s;
        // Steady state, once reached, is not waited for again.
        self.base.steady_round_s = None;
        Ok((at, run))
    }

    /// Returns whether the load passed.
    fn probe(&mut self, scale: f64, lengths: f64, trial: &mut Trial<'_>) -> Result<bool, Error> {
        let mut test = self.base.clone();
        for stream in test.streams.iter_mut().filter(|stream| stream.rate_iops.is_some()) {
            stream.rate_iops =
                stream.rate_iops.map(|rate| (rate * scale).clamp(RATE_LIMITS.0, RATE_LIMITS.1));
            stream.users = if self.whole_users {
                (f64::from(stream.users) * scale).round().max(1.0) as u32
            } else {
                stream.users
            };
        }
        let users = test
            .app
            .as_mut()
            .map(|app| *app.users.insert((self.users.unwrap_or(1.0) * scale).round() as u32));
        let (at, run) = self.timed(test, lengths, trial)?;
        let (missed, latency) = (shortfall(&run), &run.ops.felt().1.latency_ns);
        if missed.is_none() {
            self.bracket.0 = self.bracket.0.max(scale);
        } else {
            // No load above what was completed here can be kept up with. Overload starves
            // streams unevenly, so the one that fared best sets the bound.
            let carried = scale * (completed_shares(&run).fold(0.0, f64::max) * PRECISION).min(1.0);
            self.bracket.1 =
                self.bracket.1.min(if carried > self.bracket.0 { carried } else { scale });
        }
        let passed = missed.is_none();
        let (offered_iops, p99_ns) = (
            users.and(run.ops.total.iops).unwrap_or(self.offered_iops() * scale),
            latency.p99.map(|ns| ns as f64),
        );
        let point = Point {
            run: at,
            users,
            offered_iops,
            iops: run.ops.total.iops,
            mean_ns: latency.mean,
            p99_ns,
            confirms: lengths > 1.0,
            missed,
        };
        self.bottlenecks
            .extend(run.bottleneck.filter(|_| !passed).map(|resource| (scale, resource)));
        self.points.push((scale, point));
        Ok(passed)
    }

    /// How far the loads that were left untried reach above `scale`, if that makes it a rough answer.
    fn untried_percent(&self, scale: f64) -> Option<f64> {
        let one_user = self.users.filter(|_| self.whole_users).map_or(0.0, f64::recip);
        let ratio = (self.bracket.1 - one_user) / scale;
        (ratio.is_finite() && ratio > ROUGH).then_some(100.0 * (ratio - 1.0))
    }

    pub fn capacity(&self) -> Capacity {
        let mut points = self.points.clone();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let refuted = points
            .iter()
            .find(|(_, point)| point.confirms && point.missed.is_some())
            .map_or(f64::INFINITY, |point| point.0);
        let passed =
            || points.iter().filter(|(scale, point)| point.missed.is_none() && *scale < refuted);
        let answer = passed().rfind(|(_, point)| point.confirms).or_else(|| passed().next_back());
        let above = |(scale, _): &&(f64, Point)| answer.is_none_or(|answer| *scale > answer.0);
        let power = |point: &Point| Some(point.iops? / point.mean_ns?);
        let knee = points
            .iter()
            .map(|(_, point)| point)
            .max_by(|a, b| power(a).partial_cmp(&power(b)).unwrap_or(std::cmp::Ordering::Equal));
        // Each host has its own users of an application.
        let hosts = self.base.app.as_ref().and(self.base.host_count).map_or(1, u64::from);
        Capacity {
            iops: answer.and_then(|(_, point)| point.iops),
            users: self
                .users
                .map(|users| answer.map_or(0, |(scale, _)| hosts * (scale * users + 1e-6) as u64)),
            confirmed: answer.is_some_and(|(_, point)| point.confirms),
            limit: points.iter().filter(above).find_map(|(_, point)| point.missed.clone()),
            untried_percent: answer.and_then(|(scale, _)| self.untried_percent(*scale)),
            bottleneck: self.bottlenecks.iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|own| own.1),
            knee_iops: knee.filter(|_| points.len() >= 3).and_then(|point| point.iops),
            curve: points.into_iter().map(|(_, point)| point).collect(),
        }
    }
}

/// The share of what was due that each paced stream completed.
fn completed_shares(run: &Run) -> impl Iterator<Item = f64> {
    let paced = run.streams.iter().zip(&run.test.streams).filter(|(_, stream)| stream.is_paced());
    let share = |(measured, _): (&iogauge_core::result::StreamResult, _)| {
        let (ops, unfinished) = measured
            .ops
            .kinds()
            .fold((0, 0), |sum, (_, stats)| (sum.0 + stats.ops, sum.1 + stats.unfinished));
        // A few are always in flight.
        (ops as f64 + 3.0) / (ops as f64 + (unfinished as f64).max(3.0))
    };
    paced.map(share)
}

/// Why a load is too high, if it is.
fn shortfall(run: &Run) -> Option<String> {
    let seconds: Vec<(f64, f64)> = run
        .intervals
        .iter()
        .filter(|i| !i.warmup)
        .filter_map(|i| Some((i.start_s, i.ops.total.latency_ns.p50? as f64 / 1e9)))
        .collect();
    // With 1% more due than done, waits grow by 10 ms each second, through both halves of the run.
    let grows = |from: usize, to: usize| {
        seconds[to].1 - seconds[from].1 > 0.01 * (seconds[to].0 - seconds[from].0)
    };
    let is_growing = seconds.len() >= 3
        && grows(0, seconds.len() / 2)
        && grows(seconds.len() / 2, seconds.len() - 1);
    if run.test.app.is_some() && run.ops.errors > 0 {
        return Some("some attempts fail".to_owned());
    }
    // An application's users wait for their answers, so it has no backlog.
    if (is_growing && run.test.app.is_none()) || completed_shares(run).any(|share| share < 0.97) {
        return Some("the backlog grows".to_owned());
    }
    run.objectives
        .iter()
        .find(|objective| !objective.met)
        .map(|objective| format!("{} is missed", objective.slo))
}
