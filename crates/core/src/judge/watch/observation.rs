//! What can be seen of a watched target. An agent sends these to the monitor on its coordinator.

use serde::{Deserialize, Serialize};

use crate::schema::v1::evidence::Sample;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Observation {
    /// Work that is not measured has made progress, such as writing the probe's file.
    Progress,
    /// Measuring starts, or goes on after a break.
    Start,
    /// An operation has been waiting this long, in this stream if the watch has a probe.
    Wait { stream_index: Option<usize>, waited_ns: u64 },
    /// Its times count from the latest `Start`.
    Sample(Box<Sample>),
    /// A run has ended with an operation that had not completed.
    Hang,
    /// Nothing can be measured for this reason, until the next `Start`.
    Outage { reason: String },
    /// iogauge did not run for this long, until now.
    Pause { duration_ns: u64 },
    /// This must come at least once a second, from a thread that never waits for the storage.
    Tick,
    /// The probe's last run has ended with every operation complete, so no stall is going on.
    CleanEnd,
    /// Nothing more will be observed.
    End,
    /// The target's host no longer answers, which says nothing about its storage.
    HostLost { reason: String },
    /// The host is watched again.
    HostBack,
}
