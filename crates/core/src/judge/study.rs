//! The kinds of result, each with the data that only that kind has.

use crate::schema::v1::result::{Capacity, Sweep, Watch, XrayFinding};

/// What a result is about.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Study {
    /// Runs that stand by themselves. A capacity search is this until it has its answer.
    #[default]
    Runs,
    /// The fixed tests of `iogauge quick`.
    Quick,
    Sweep(Sweep),
    Capacity(Box<Capacity>),
    Xray(XrayResult),
    /// Storage that was watched, with one run for each target.
    Watch(Watch),
    /// A check of the data that an earlier run kept.
    Verify,
    /// Runs that another tool measured.
    Imported {
        tool: String,
    },
    /// The events of a failover cluster, without any runs.
    ClusterEvents,
}

/// What `xray` concluded.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct XrayResult {
    pub findings: Vec<XrayFinding>,
    /// What it looked for but did not find, and how far it looked.
    pub not_found: Vec<XrayFinding>,
}

impl Study {
    pub fn sweep(&self) -> Option<&Sweep> {
        if let Study::Sweep(sweep) = self { Some(sweep) } else { None }
    }

    pub fn capacity(&self) -> Option<&Capacity> {
        if let Study::Capacity(capacity) = self { Some(capacity) } else { None }
    }

    pub fn xray(&self) -> Option<&XrayResult> {
        if let Study::Xray(xray) = self { Some(xray) } else { None }
    }

    pub fn watch(&self) -> Option<&Watch> {
        if let Study::Watch(watch) = self { Some(watch) } else { None }
    }

    /// The tool that measured the runs, unless that was iogauge.
    pub fn imported_from(&self) -> Option<&str> {
        if let Study::Imported { tool } = self { Some(tool) } else { None }
    }

    /// What a result is about once the runs of a second result are added to it.
    ///
    /// The answer of a capacity search or an x-ray holds only for its own runs, so it is dropped.
    pub fn joined_with(self, next: Study) -> Study {
        match (self, next) {
            (Study::Sweep(sweep), Study::Sweep(next_sweep)) if sweep.axes == next_sweep.axes => {
                Study::Sweep(sweep)
            }
            (imported @ Study::Imported { .. }, _) => imported,
            (Study::Quick, Study::Quick) => Study::Quick,
            (Study::Verify, Study::Verify) => Study::Verify,
            (Study::ClusterEvents, Study::ClusterEvents) => Study::ClusterEvents,
            _ => Study::Runs,
        }
    }
}
