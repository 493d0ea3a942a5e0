//! What `xray` concludes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{show_bytes, show_ns, show_number, show_seconds, show_throughput};

/// The probe whose checks stand for all of an `xray`.
pub const MAIN_PROBE: &str = "sustained-small-reads";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Iops,
    BytesPerS,
    Bytes,
    Ns,
    S,
    Depth,
    Pct,
    #[default]
    Ratio,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Unit::Iops => format!("{} IOPS", show_number(value)),
            Unit::BytesPerS => show_throughput(value),
            Unit::Bytes => show_bytes(value as u64),
            Unit::Ns => show_ns(value),
            Unit::S => show_seconds(value),
            Unit::Depth => format!("depth {}", show_number(value)),
            Unit::Pct => format!("{}%", show_number(value)),
            Unit::Ratio => format!("{}×", show_number((value * 10.0).round() / 10.0)),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Finding {
    pub id: String,
    /// Null for what was not found.
    pub value: Option<f64>,
    pub unit: Option<Unit>,
    /// What was seen, and what it means.
    pub message: String,
    /// Whether data or a decision may be at risk.
    pub warns: bool,
    /// The message's other figures.
    pub details: BTreeMap<String, f64>,
    pub evidence: Option<Curve>,
}

/// Measured points, for a chart.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Curve {
    /// The load, and what was varied.
    pub title: String,
    pub x_unit: Unit,
    pub y_unit: Unit,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Line {
    pub name: String,
    /// Pairs of x and y.
    pub points: Vec<(f64, f64)>,
}
