//! What `cost` prints, and what a planned test would cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the disks must carry, with any headroom.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Need {
    pub size_bytes: u64,
    pub iops: f64,
    pub bytes_per_s: f64,
    pub headroom_pct: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quote {
    #[schemars(extend("const" = "iogauge-cost"))]
    pub format: String,
    pub version: u32,
    /// When the rules and prices were compiled.
    pub prices_date: String,
    pub need: Need,
    /// Cheapest first; those without a price last.
    pub options: Vec<Offer>,
    /// Each kind of disk that cannot meet the need, and the limit in the way.
    pub unmet: Vec<String>,
    pub notes: Vec<String>,
}

/// One disk, or a stripe of equal ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub provider: String,
    /// The vendor's name.
    pub disk: String,
    pub count: u32,
    /// With transactions. Null if a part of the price is unknown.
    pub usd_per_month: Option<f64>,
    /// Where the billing rule is in doubt, the price under the cheaper reading.
    pub usd_per_month_low: Option<f64>,
    /// Null if there is no such charge, or if it is unknown.
    pub transactions_usd_per_month: Option<f64>,
    /// What the need comes closest to: `size`, `iops`, `throughput`, `vm-iops` or `vm-throughput`.
    pub limit: String,
    /// Of each disk, as are the baselines.
    pub size_bytes: u64,
    pub iops: f64,
    pub bytes_per_s: f64,
    /// How long full buckets last at the top rate.
    pub burst_s: Option<f64>,
    /// The top rates of each disk.
    pub burst_iops: Option<f64>,
    pub burst_bytes_per_s: Option<f64>,
    /// Whether the rules, and the prices, were read in the vendor's own text.
    pub rules_verified: bool,
    pub price_verified: bool,
    pub notes: Vec<String>,
}

/// The charges for a planned command on a declared disk.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestCost {
    pub disk: String,
    pub prices_date: String,
    pub price_verified: bool,
    /// As they are billed, preparation included. Unpaced load counts at the disk's limits.
    pub operations: u64,
    /// Null if the price is unknown.
    pub transactions_usd: Option<f64>,
    /// What the disk costs whether it is tested or not.
    pub disk_usd_per_hour: Option<f64>,
    pub warnings: Vec<String>,
}
