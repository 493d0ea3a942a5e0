//! What the coordinator and the agents of a watch tell each other. `remote` only carries it.

use iogauge_core::Error;
use iogauge_core::judge::Observation;
use iogauge_study::diagnose::Diagnosis;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::commands::watch::plan::{ProbeLoad, WatchPlan};

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The agent adds its targets to the plan, and answers with that.
    Plan { plan: WatchPlan, load: Box<ProbeLoad> },
    /// The agent sends reports, and answers when its watch is over.
    Watch { plan: WatchPlan, is_resumed: bool },
}

/// Targets are counted among those of the agent's own host, and stalls since the agent started.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Observation {
        target_index: usize,
        /// From the start of the agent's watch.
        time_ns: u64,
        unix_time_us: i64,
        observation: Observation,
    },
    Diagnosis {
        target_index: usize,
        stall_number: u64,
        diagnosis: Box<Diagnosis>,
    },
    Remark(String),
}

pub fn encode(message: &impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(message)
        .map_err(|error| Error::Failed(format!("a message of the watch cannot be sent: {error}")))
}

pub fn decode<T: DeserializeOwned>(message: Value) -> Result<T, Error> {
    serde_json::from_value(message)
        .map_err(|error| Error::Failed(format!("a message of the watch cannot be read: {error}")))
}
