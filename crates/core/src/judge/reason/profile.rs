//! The reasons of the checks on a load's profile, and on the capture that it came from.

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum ProfileReason {
    Whole {
        profile_s: f64,
    },
    WorstStretches {
        played_s: f64,
        profile_s: f64,
    },
    /// The run was too short for all of the busiest windows.
    BusierStretchLeftOut {
        played_s: f64,
        profile_s: f64,
        covered_pct: f64,
    },
    /// The load stays as busy as the run was for much longer than the run.
    PeakCutShort {
        played_s: f64,
        profile_s: f64,
    },
    EndedEarly {
        played_s: f64,
        planned_s: f64,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum CaptureReason {
    Sound,
    Saturated,
    /// The I/O of another volume of the application is missing.
    Partial,
    TooShort,
    OnlyAverages {
        resolution_s: f64,
    },
    /// The run went beyond the stretches in which a long capture kept its bursts.
    Condensed,
}
