//! How long the two phases of a run last.

use iogauge_core::workload::{FlexibleTime, Test};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RunTiming {
    pub warmup: Warmup,
    pub measured: MeasuredTime,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Warmup {
    /// A duration of zero means no warm-up.
    Fixed { duration_s: f64 },
    /// Until the rate has settled, within the limits for an automatic warm-up.
    UntilSettled,
    /// Rounds of this length, until their rates meet the SNIA rule for a steady state.
    SteadyStateRounds { round_s: u64 },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MeasuredTime {
    Fixed {
        duration_s: f64,
    },
    /// Until the rate is known precisely, within the limits for an automatic duration.
    UntilPrecise,
    /// Until the rate has settled, within the limits that the test was given.
    Flexible(FlexibleTime),
    /// Until the source has nothing left to do, however long that takes.
    UntilSourceStops,
    /// For at least this long, and then until the source says that it has measured enough.
    UntilEnough {
        min_duration_s: f64,
    },
}

impl RunTiming {
    /// The timing that a test of streams asks for.
    pub(crate) fn for_streams(test: &Test) -> RunTiming {
        if test.has_profile() {
            return RunTiming {
                warmup: Warmup::Fixed { duration_s: test.warmup_range().min_s },
                measured: MeasuredTime::Fixed { duration_s: test.duration_range().min_s },
            };
        }
        let warmup = match (test.steady_round_s, test.warmup_s) {
            (Some(round_s), _) => Warmup::SteadyStateRounds { round_s },
            (None, Some(duration_s)) => Warmup::Fixed { duration_s },
            (None, None) if test.has_lifetimes() => Warmup::Fixed { duration_s: 0.0 },
            (None, None) => Warmup::UntilSettled,
        };
        if let Some(time) = test.flexible_time {
            return RunTiming { warmup, measured: MeasuredTime::Flexible(time) };
        }
        let measured = match test.duration_s {
            _ if test.has_unknown_duration() => MeasuredTime::UntilSourceStops,
            _ if test.has_lifetimes() => {
                MeasuredTime::Fixed { duration_s: test.duration_range().max_s }
            }
            Some(duration_s) => MeasuredTime::Fixed { duration_s },
            None if test.replay().is_some() => MeasuredTime::UntilSourceStops,
            None => MeasuredTime::UntilPrecise,
        };
        RunTiming { warmup, measured }
    }
}
