//! A test: a load, how long it runs, and the objectives that it must meet.

use super::load::Load;
use super::ops::Replay;
use super::origins::Origins;
use super::stream::Stream;
use crate::schema::v1::{Captured, EngineKind, FlexibleTime, Poll, Size};
use crate::stats::{
    MAX_AUTO_DURATION_S, MAX_AUTO_WARMUP_S, MAX_STEADY_ROUNDS, MIN_AUTO_DURATION_S,
    MIN_AUTO_WARMUP_S, MIN_STEADY_ROUNDS, Series, flexible_rate_interval,
};
use crate::units::{TimeRange, seconds};
use crate::workload::slo::Slo;

/// The most runs that one command makes.
pub const MAX_RUNS: u64 = 100_000;
/// Without a `duration`, a run plays at most this much of a profile.
pub const MAX_AUTO_PROFILE_S: f64 = 120.0;

/// A load, with its timing and its objectives. Every key has its final value.
#[derive(Debug, Clone, PartialEq)]
pub struct Test {
    pub name: String,
    pub load: Load,
    /// `None` warms up until the speed is stable.
    pub warmup_s: Option<f64>,
    /// `None` measures until the 95% confidence interval is within 2%.
    pub duration_s: Option<f64>,
    /// Takes the place of `duration_s`, except in the fingerprint. Only `quick` sets it.
    pub flexible_time: Option<FlexibleTime>,
    /// The length of one round, if the warm-up follows the SNIA steady-state rule.
    pub steady_round_s: Option<u64>,
    /// How many times the working set is overwritten sequentially before the first run.
    pub precondition: u32,
    /// How many times the test is run.
    pub repeat: u32,
    pub engine: EngineKind,
    pub poll: Poll,
    /// `None` uses a new seed. Each run records the seed that it used.
    pub seed: Option<u64>,
    /// The service-level objectives.
    pub slo: Vec<Slo>,
    /// How many hosts run the test. `None` if it runs only on the local machine.
    pub host_count: Option<u32>,
    /// It is set if `capture` made the load.
    pub captured: Option<Captured>,
    pub origins: Origins,
}

impl FlexibleTime {
    /// Whether a run whose operations so far are in `series` may end before `max_s`.
    pub fn is_over(&self, series: &Series) -> bool {
        // A short run can miss slow changes, so the earlier it is to end, the calmer it must be.
        let multiple_of_min = series.duration_s() / self.min_s;
        let allowed_pct = (self.settled_pct * multiple_of_min).min(self.max_settled_pct);
        let interval = flexible_rate_interval(series, self.max_s);
        multiple_of_min >= 1.0 && interval.is_some_and(|it| it.half_width_pct() <= allowed_pct)
    }
}

impl Default for Test {
    fn default() -> Self {
        Test {
            name: String::new(),
            load: Load::default(),
            warmup_s: None,
            duration_s: None,
            flexible_time: None,
            steady_round_s: None,
            precondition: 0,
            repeat: 1,
            engine: EngineKind::Auto,
            poll: Poll::Off,
            seed: None,
            slo: Vec::new(),
            host_count: None,
            captured: None,
            origins: Origins::default(),
        }
    }
}

impl Test {
    /// A test of these streams, with every other key at its default.
    pub fn of_streams(streams: Vec<Stream>) -> Test {
        Test { load: Load::Streams(streams), ..Test::default() }
    }

    /// An application has no streams.
    pub fn streams(&self) -> &[Stream] {
        if let Load::Streams(streams) = &self.load { streams } else { &[] }
    }

    pub fn streams_mut(&mut self) -> &mut [Stream] {
        if let Load::Streams(streams) = &mut self.load { streams } else { &mut [] }
    }

    /// Whether the load is a database, a command, or another tool's test of an application.
    pub fn is_application(&self) -> bool {
        !matches!(self.load, Load::Streams(_))
    }

    /// Whether the streams, or their preconditioning, change anything on their targets.
    pub fn writes(&self) -> bool {
        self.precondition > 0 || self.streams().iter().any(Stream::writes)
    }

    /// The trace that the test replays, if there is one.
    pub fn replay(&self) -> Option<&Replay> {
        self.streams().iter().find_map(Stream::replay)
    }

    pub fn has_profile(&self) -> bool {
        self.profile_s().is_some()
    }

    /// The length of the longest profile of any stream.
    pub fn profile_s(&self) -> Option<f64> {
        let profiles = self.streams().iter().filter_map(Stream::profile);
        profiles.map(|profile| profile.length_ns()).max().map(seconds)
    }

    /// Whether the workload says how many users its rates stand for.
    pub fn describes_users(&self) -> bool {
        self.streams()
            .iter()
            .any(|stream| stream.rate_iops().is_some() && stream.origins.is_set("users"))
    }

    /// Sets the actual size of each working set that was requested in bytes. The other sizes stay
    /// unknown, because they depend on the target or the machine.
    pub fn with_stated_sizes(mut self) -> Test {
        for stream in self.streams_mut() {
            let working_set = &mut stream.working_set;
            working_set.size_bytes = match working_set.size {
                Some(Size::Bytes(bytes)) => Some(bytes),
                _ => None,
            };
        }
        self
    }

    /// The test with its passwords masked, so that it can be shown and saved.
    pub fn without_passwords(mut self) -> Test {
        let line = match &mut self.load {
            Load::Command(command) => Some(&mut command.line),
            Load::Database(database) => database.unused_keys.line.as_mut(),
            Load::Streams(_) | Load::Imported(_) => None,
        };
        if let Some(line) = line {
            *line = line.without_passwords();
        }
        self
    }

    /// How long the measurement of one run is expected to take.
    pub fn duration_range(&self) -> TimeRange {
        if self.has_lifetimes() {
            return self.duration_range_of_lifetimes();
        }
        if let Some(FlexibleTime { min_s, max_s, .. }) = self.flexible_time {
            return TimeRange { min_s, max_s };
        }
        if let Some(duration_s) = self.duration_s {
            return TimeRange::exactly(duration_s);
        }
        if let Some(window_s) = self.load.logon_window_s() {
            // All users stay for as long as their arrival took.
            return TimeRange::exactly((2.0 * window_s).max(MIN_AUTO_DURATION_S));
        }
        if let Some(profile_s) = self.profile_s() {
            let whole_passes = (MIN_AUTO_DURATION_S / profile_s).ceil();
            return TimeRange::exactly((whole_passes * profile_s).min(MAX_AUTO_PROFILE_S));
        }
        let Some(replay) = self.replay() else {
            return TimeRange { min_s: MIN_AUTO_DURATION_S, max_s: MAX_AUTO_DURATION_S };
        };
        match replay.time_s() {
            Some(time_s) => TimeRange::exactly(time_s),
            // A replay that runs flat out can take any time, so this is only an estimate.
            None => TimeRange { min_s: 0.0, max_s: replay.span_s.unwrap_or(MAX_AUTO_DURATION_S) },
        }
    }

    /// How long the warm-up of one run can take.
    pub fn warmup_range(&self) -> TimeRange {
        if let Some(round_s) = self.steady_round_s {
            return TimeRange {
                min_s: round_s as f64 * MIN_STEADY_ROUNDS as f64,
                max_s: round_s as f64 * MAX_STEADY_ROUNDS as f64,
            };
        }
        match self.warmup_s {
            Some(warmup_s) => TimeRange::exactly(warmup_s),
            None if self.has_lifetimes() => TimeRange::exactly(0.0),
            None if self.has_profile() => TimeRange::exactly(MIN_AUTO_WARMUP_S),
            None => TimeRange { min_s: MIN_AUTO_WARMUP_S, max_s: MAX_AUTO_WARMUP_S },
        }
    }
}
