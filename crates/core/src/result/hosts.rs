//! One host's part in a run of many.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::Detail;
use super::{Breakdown, Check, Resource, Status};
use crate::evidence::Evidence;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    pub name: String,
    pub status: Status,
    pub error: Option<String>,
    /// The streams that it ran.
    pub streams: Vec<String>,
    pub duration_s: f64,
    #[serde(flatten)]
    pub ops: Breakdown,
    /// How long after the agreed moment it started.
    pub start_offset_s: Option<f64>,
    /// How far its wall clock was ahead of the coordinator's. No figure depends on that.
    pub clock_offset_s: Option<f64>,
    pub cpu_busy_pct: Option<f64>,
    pub bottleneck: Option<Resource>,
    pub is_straggler: bool,
    pub checks: Vec<Check>,
}

impl Evidence {
    pub fn into_host(self, name: &str) -> Host {
        let ops = Breakdown::of(&self.totals(), self.duration_s(), Detail::Coarse);
        let run = self.assess(Default::default());
        Host {
            name: name.to_owned(),
            status: run.status,
            error: run.error,
            streams: run.test.streams.into_iter().map(|stream| stream.name).collect(),
            duration_s: run.duration_s,
            ops,
            cpu_busy_pct: run.cpu.busy_pct,
            bottleneck: run.bottleneck,
            checks: run.checks,
            ..Host::default()
        }
    }
}
